//! Arguments, output and exit codes.

mod args;
mod brief_check;
mod cleanup;
mod consent;
mod demo;
mod doctor;
mod examples;
mod gates;
mod gpu;
mod here;
mod images;
mod init;
mod logs;
pub mod manual;
mod night;
mod output;
mod overnight;
mod planning;
mod publish;
mod reports;
mod skill;
mod steering;
mod systemd;
mod takeover;
mod team;
mod unattended;

use std::process::ExitCode;

use clap::FromArgMatches;

use crate::engine::{self, Milestone};
use crate::error::Result;
use crate::tui;
use args::{Args, Command};
use here::Here;
pub use output::{Output, PARTIAL};

pub fn main() -> ExitCode {
    if let Some(code) = crate::job::hidden_main().or_else(crate::supervisor::hidden_main) {
        return code;
    }
    let args = Args::from_arg_matches(&manual::command().get_matches()).unwrap_or_else(|error| error.exit());
    let out = Output { json: args.json };
    run(args, out).and_then(|code| output::arrived().map(|()| code)).unwrap_or_else(|error| out.fail(&error))
}

fn run(args: Args, out: Output) -> Result<ExitCode> {
    let here = || Here::new(args.run.clone(), out);
    let Some(command) = args.command else { return console(&here()?, args.graphics) };
    match command {
        Command::Demo { playbook } => demo::run(playbook, args.graphics, out),
        Command::Init { systemd: true, .. } => systemd::install(out),
        Command::Init { skill: true, .. } => here()?.install_skill(),
        Command::Init { .. } => here()?.init(),
        Command::Doctor { rehearse, quick } => doctor::run(rehearse, quick, out),
        Command::Plan { ask: Some(request), .. } => here()?.plan_request(&request),
        Command::Plan { file, plan_file, .. } => here()?.plan_file(&file.or(plan_file).unwrap_or_default()),
        Command::Overnight(args) => here()?.overnight(args),
        Command::Night(args) => here()?.night(args),
        Command::BriefCheck { file } => brief_check::run(&file, out),
        Command::Start(of) => here()?.start(of),
        Command::Merge(of) => here()?.merge(of),
        Command::Accept(of) => here()?.accept(of),
        Command::Publish(args) => here()?.publish(args),
        Command::Status(of) => here()?.status(of),
        Command::Wait(of) => here()?.wait(of),
        Command::Logs { of, follow, raw } => here()?.logs(of, follow, raw),
        Command::Watch(of) => here()?.watch(of),
        Command::Collect(of) => here()?.reach(of, Milestone::Collected, None),
        Command::Integrate { of, recheck, covers } => {
            let recheck = (recheck || !covers.is_empty()).then_some(engine::Command::Recheck { covers });
            here()?.reach(of, Milestone::Integrated, recheck)
        }
        Command::Verify(of) => here()?.reach(of, Milestone::Verified, None),
        Command::Pause(of) => here()?.pause(of),
        Command::Resume { all: true, without_secrets, .. } => steering::resume_all(without_secrets, out),
        Command::Resume { of, wait, budget, without_secrets, .. } => here()?.resume(of, wait, budget, without_secrets),
        Command::Abort { of, reason } => here()?.abort(of, reason),
        Command::Cleanup { of, delete_kept } => cleanup::run_cleanup(&here()?, of, delete_kept),
        Command::Drop(of) => here()?.on_task(of, |task| engine::Command::Drop { task }),
        Command::Retry { of, note } => here()?.on_task(of, |task| engine::Command::Retry { task, note }),
        Command::Say { words } => here()?.say(words),
        Command::Takeover { of, done } => here()?.takeover(of, done),
        Command::Standup { of, format } => here()?.standup(of, format),
        Command::Gpu(command) => gpu::run(command, out),
        Command::Show { image } => images::show(&image),
        Command::Compare(args) => images::compare(&args, out),
        Command::Completions { shell } => manual::completions(shell, out),
        Command::Man { folder } => manual::man(folder.as_deref(), out),
        Command::Render(args) => demo::tracer::render(&args),
    }
}

fn console(here: &Here, graphics: tui::Graphics) -> Result<ExitCode> {
    let named = here.named.as_ref().map(|_| here.find(args::OfRun { run: None }, |_| true)).transpose()?;
    let options = tui::Options { run: named.map(|run| run.id), graphics, banner: None };
    tui::run(here.client.clone(), options).map(|()| ExitCode::SUCCESS)
}
