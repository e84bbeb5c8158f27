//! The help, the completions, the man pages and `docs/commands.md`, which all come from one definition.

use clap::{Arg, Command};
use takim::cli::manual;

use crate::project::*;

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or("takim")
}

/// Each example in the command's help, and what it does.
fn examples(command: &Command) -> Vec<(String, String)> {
    let help = command.get_after_help().unwrap().to_string();
    let lines = Vec::from_iter(help.lines().skip(1).take_while(|line| !line.is_empty()).map(str::trim));
    lines.chunks(2).map(|pair| (pair[0].to_owned(), pair[1].to_owned())).collect()
}

#[test]
fn every_command_has_examples_that_parse_as_that_command_and_every_argument_is_explained() {
    for command in manual::commands() {
        assert!(!examples(&command).is_empty(), "{} needs an example in src/cli/examples.rs", name(&command));
        for (line, _) in examples(&command) {
            let matches = manual::command().try_get_matches_from(shlex::split(&line).unwrap());
            let matches = matches.unwrap_or_else(|error| panic!("{line}\n{error}"));
            let called = std::iter::successors(Some(("takim", &matches)), |(_, matches)| matches.subcommand());
            assert!(Vec::from_iter(called.map(|(name, _)| name)).join(" ").starts_with(name(&command)), "{line}");
        }
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{} {argument} has no help", name(&command));
        }
    }
    Project::new().takim(&["gpu", "run", "--help"]).exits(0).says("Examples:\n  takim gpu run -- make");
}

fn row(argument: &Arg) -> String {
    let mut meaning = argument.get_help().unwrap().to_string();
    if argument.get_action().takes_values() {
        let values =
            Vec::from_iter(argument.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())));
        if !values.is_empty() && !argument.is_hide_possible_values_set() {
            meaning += &format!(": {}", values.join(", "));
        }
        for default in argument.get_default_values() {
            meaning += &format!(". The default is `{}`", default.display());
        }
    }
    let short = argument.get_short().map(|letter| format!("`-{letter}`, ")).unwrap_or_default();
    format!("| {short}`{argument}` | {meaning} |\n")
}

fn section(mut command: Command) -> String {
    let (usage, is_first) = (command.render_usage().to_string(), name(&command) == "takim");
    let mut text = format!("\n## {}\n\n{}.\n\n", name(&command), command.get_about().unwrap());
    text += &format!("`{}`\n\n", usage.trim_start_matches("Usage: "));
    let own = command.get_arguments().filter(|argument| is_first || !argument.is_global_set());
    let rows: String = own.filter(|argument| is_first || argument.get_id() != "help").map(row).collect();
    if !rows.is_empty() {
        text += &format!("| Argument | Meaning |\n|---|---|\n{rows}\n");
    }
    let examples = examples(&command);
    let width = examples.iter().map(|(line, _)| line.len()).max().unwrap();
    let lines: String = examples.iter().map(|(line, purpose)| format!("{line:width$}  # {purpose}\n")).collect();
    format!("{text}```sh\n{lines}```\n")
}

#[test]
fn the_page_of_commands_is_what_the_help_says() {
    let mut page = "<!-- Generated from src/cli by: TAKIM_GENERATE=1 cargo test --test it the_page_of_commands -->\n\n\
        # Commands\n\n\
        Commands work from any folder of the repository. The options of `takim` itself go with every command.\n\
        [A team run](team.md#for-scripts) has the exit codes and the JSON.\n"
        .to_owned();
    page.extend(manual::commands().into_iter().filter(|it| name(it) == "takim" || !it.has_subcommands()).map(section));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("TAKIM_GENERATE").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is stale. Run: TAKIM_GENERATE=1 cargo test --test it the_page_of_commands"
    );
}

#[test]
fn bash_completes_commands_options_and_values_and_no_shell_offers_a_hidden_command() {
    let project = Project::new();
    project.write("../takim.bash", &project.takim(&["completions", "bash"]).exits(0).out);
    let complete = |words: &str| {
        let ask = r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _takim takim "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}""#;
        project.sh(&format!("bash -c '. ../takim.bash; COMP_WORDS=({words}); {ask}; echo ${{COMPREPLY[@]}}'"))
    };
    assert_eq!(complete("takim over"), "overnight");
    assert_eq!(complete("takim doctor --re"), "--rehearse");
    assert_eq!(complete("takim gpu status --j"), "--json");
    assert_eq!(complete("takim standup --format h"), "html");
    for shell in ["bash", "zsh", "fish"] {
        assert!(!project.takim(&["completions", shell]).exits(0).says("brief-check").out.contains("__render"));
    }
}

#[test]
fn each_command_has_a_man_page_with_its_examples() {
    let project = Project::new();
    let written = project.takim(&["man", "../new/man1", "--json"]).exits(0).json();
    assert_eq!(written["paths"].as_array().unwrap().len(), manual::commands().len());
    let page = |name: &str| std::fs::read_to_string(project.root.path().join("new/man1").join(name)).unwrap();
    assert_eq!(project.takim(&["man"]).exits(0).says(r"takim\-plan(1)").out, page("takim.1"));
    assert!(page("takim-gpu-run.1").contains(".SH EXAMPLES\n.TP\ntakim gpu run \\-\\- make"));
    project.takim(&["man", "a/file"]).exits(1).says("cannot write the man pages in a/file");
}
