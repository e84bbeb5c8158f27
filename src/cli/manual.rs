//! What takim tells of its own commands: the help, `takim completions` and `takim man`.

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::builder::{Resettable, Styles};
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::args::Args;
use super::{Output, examples};
use crate::error::{Context, Result};
use crate::text;

/// The command line, with examples under the help of each command.
pub fn command() -> Command {
    with_examples(Args::command(), "takim")
}

fn with_examples(command: Command, name: &str) -> Command {
    let header = *Styles::default().get_header();
    let mut help = format!("{header}Examples:{header:#}");
    for (line, purpose) in examples::of(name) {
        let _ = write!(help, "\n  {line}\n      {purpose}");
    }
    if let Some(closing) = command.get_after_help() {
        let _ = write!(help, "\n\n{closing}");
    }
    command.after_help(help).mut_subcommands(|member| {
        let name = format!("{name} {}", member.get_name());
        if member.is_hide_set() { member } else { with_examples(member, &name) }
    })
}

pub fn completions(shell: Shell, out: Output) -> Result<ExitCode> {
    // clap_complete would offer hidden commands too.
    let all = Args::command();
    let mut shown = Command::new("takim")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "takim", &mut script);
    let script = String::from_utf8_lossy(&script);
    out.report(&serde_json::json!({"script": script}), || script.to_string());
    Ok(ExitCode::SUCCESS)
}

pub fn man(folder: Option<&Path>, out: Output) -> Result<ExitCode> {
    let mut pages = commands().into_iter().map(page).collect::<Result<Vec<_>>>()?;
    let Some(folder) = folder else {
        let (_, first) = pages.swap_remove(0);
        out.report(&serde_json::json!({"page": first}), || first.clone());
        return Ok(ExitCode::SUCCESS);
    };
    let paths = Vec::from_iter(pages.iter().map(|(name, _)| folder.join(name).display().to_string()));
    std::fs::create_dir_all(folder)
        .and_then(|()| pages.iter().try_for_each(|(name, page)| std::fs::write(folder.join(name), page)))
        .cannot(format_args!("write the man pages in {}", folder.display()))?;
    out.report(&serde_json::json!({"paths": paths}), || {
        format!("Wrote {} in {}.", text::count(paths.len(), "man page"), folder.display())
    });
    Ok(ExitCode::SUCCESS)
}

/// takim itself, and then each command that the help lists.
pub fn commands() -> Vec<Command> {
    fn with_members(command: &Command) -> Vec<Command> {
        let members = command.get_subcommands().filter(|member| !member.is_hide_set());
        [command.clone()].into_iter().chain(members.flat_map(with_members)).collect()
    }
    let mut takim = command().disable_help_subcommand(true);
    takim.build();
    with_members(&takim)
}

/// Its file's name and its text. The examples get a section of their own, since man would run the help's lines together.
fn page(command: Command) -> Result<(String, String)> {
    let mut section = Roff::new();
    section.control("SH", ["EXAMPLES"]);
    for (line, purpose) in examples::of(command.get_bin_name().unwrap_or("takim")) {
        section.control("TP", []).text([roman(line)]).text([roman(purpose)]);
    }
    let man = Man::new(command.after_help(Resettable::Reset)).source(concat!("takim ", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render(&mut page).and_then(|()| section.to_writer(&mut page)).cannot("make a man page")?;
    Ok((man.get_filename(), String::from_utf8_lossy(&page).into_owned()))
}
