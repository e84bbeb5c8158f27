//! The gates in a shell: show what is being approved, print the phrase, and read one line from the terminal.

use std::io::{BufRead, IsTerminal, Read};
use std::process::ExitCode;

use super::Here;
use super::args::{OfRun, OfTask};
use super::here::exit_code;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::{job, process, standup, supervisor};

impl Here {
    pub fn start(&self, of: OfRun) -> Result<ExitCode> {
        let run = self.find(of, |run| run.started.is_none())?;
        let id = &run.id;
        if run.started.is_none() {
            supervisor::may_work(&process::variables())?;
            self.pass(&run, GateKind::Start(id.clone()))?;
        }
        let verb = if run.started.is_some() { "was started before" } else { "has started, and goes on when you leave" };
        let run = self.client.run(id)?.0;
        self.report_as(&run, || format!("{id} {verb}.\n\n{}", standup::next(&run).to_text()));
        Ok(ExitCode::SUCCESS)
    }

    pub fn merge(&self, of: OfRun) -> Result<ExitCode> {
        let mut run = self.find(of, |run| run.gate(&GateKind::Merge(run.id.clone())).is_some())?;
        let (id, kind) = (run.id.clone(), GateKind::Merge(run.id.clone()));
        if run.is_on_shift() && run.plan.shift().is_some_and(|shift| shift.auto_merge) {
            if !run.is_standing_given {
                self.pass(&run, kind)?;
            }
            return self.report_briefly(&id);
        }
        let moved = |run: &Run| {
            Error::gate(format!(
                "{} or the run branch has moved, so nothing was merged, and {id} is being verified again",
                run.plan.base
            ))
            .hint(format!("Next: takim wait {id}, and then takim merge {id}"))
        };
        if run.gate(&kind).is_some() {
            let shown = run.fresh;
            let lacks_clean_check = run.candidate().is_some_and(Candidate::predates_clean_checks);
            self.client.refresh(&id)?;
            run = self.client.run(&id)?.0;
            if lacks_clean_check {
                self.out.progress("An earlier takim verified this run, so it is checked again in a clean checkout.");
                run = self.until(&id, |_| false)?;
            } else if run.fresh != shown {
                return Err(moved(&run));
            }
        }
        if run.ending.as_ref().is_none_or(|(state, _)| *state != RunState::Merged) && run.approval.is_none() {
            self.pass(&run, kind)?;
        }
        let after = self.until(&id, |run| run.approval.is_none())?;
        if after.fresh != run.fresh {
            return Err(moved(&after));
        }
        self.report_as(&after, || standup::brief(&after).to_text());
        Ok(exit_code(&after))
    }

    pub fn accept(&self, of: OfTask) -> Result<ExitCode> {
        let (of, task) = of.split();
        let run = self.find(of, |run| {
            run.task(&task).is_ok_and(|task| run.gate(&GateKind::Accept(task.id().clone())).is_some())
        })?;
        let task = run.task(&task)?.id().clone();
        let was_given = run.accepted.iter().any(|given| given.task == task)
            && run.holds().iter().all(|hold| !hold.tasks.contains(&task) || hold.cause.is_pause());
        let kind = GateKind::Accept(task);
        if run.gate(&kind).is_some() || !was_given {
            self.pass(&run, kind)?;
        }
        self.report_briefly(&run.id)
    }

    pub fn pass(&self, run: &Run, kind: GateKind) -> Result<()> {
        if job::is_inside(std::process::id()) {
            return Err(supervisor::inside_a_job());
        }
        let gate = run.gate(&kind).ok_or_else(|| closed(run, &kind))?;
        let phrase = kind.phrase();
        let typed = self.ask(&standup::gate(run, &kind), &phrase)?;
        if GateKind::parse(&typed) != Some(kind) {
            return Err(not_the_phrase(&phrase));
        }
        self.client.command(&run.id, Command::Approve { typed, shown: gate.subject }).map(drop)
    }

    /// The line that the owner types, once shown `page`.
    pub fn ask(&self, page: &standup::Page, phrase: &str) -> Result<String> {
        self.out.say(&format!("{}\n\nTo approve, type:  {phrase}", page.to_text()));
        if !std::io::stdin().is_terminal() {
            return Err(Error::gate("the phrase must be typed on a terminal")
                .hint(format!("The owner runs this command, or opens `takim`, and types: {phrase}")));
        }
        let mut typed = String::new();
        let _ = std::io::stdin().lock().take(4096).read_line(&mut typed);
        // The terminal's late answer to a console that has lent it is no part of what was typed.
        Ok(crate::text::without_escapes(typed.as_bytes()))
    }
}

fn closed(run: &Run, kind: &GateKind) -> Error {
    let (id, state) = (&run.id, run.state());
    let next = format!("See: takim {} {id}", if run.goes_on() { "wait" } else { "status" });
    match kind {
        _ if state == RunState::Planned => not_started(run),
        GateKind::Accept(task) if !state.has_ended() => {
            Error::failed(format!("{task} has no hold that kabul can release"))
                .hint(format!("A failed check or a rejected change can only be mended or dropped. {next}"))
        }
        _ => Error::failed(format!("{id} is {}, so that gate is not open", state.name())).hint(next),
    }
}
