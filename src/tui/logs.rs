//! Which logs the Log tab shows, and which job's part of one. A part's bounds come from the jobs' own records, so no
//! line that a worker prints can pass for one.

use std::ops::Range;

use super::layout;
use super::model::Model;
use super::topic::Topic;
use crate::engine::{Action, Cause, Run, Step, StepId};
use crate::job;
use crate::standup::Tone;

impl Model {
    /// The job that the selected action item is about.
    fn failed_job(&self) -> Option<StepId> {
        match &self.item()?.hold.cause {
            Cause::Step(step) | Cause::NoChange(step) | Cause::Checks(step) | Cause::Verdict(step) => Some(*step),
            Cause::BaseChecks(step) | Cause::BaseFailure(step) => Some(*step),
            Cause::Hardware(hold) => Some(hold.gate),
            _ => None,
        }
    }

    /// The row of the worker whose log the keys go to.
    fn logging(&self, run: &Run) -> usize {
        let of_task = || Some(self.item()?.hold.tasks.first()?.as_str());
        let name = self.failed_job().and_then(|step| run.step(step).action.log()).or_else(of_task);
        self.workers.iter().position(|worker| Some(worker.name.as_str()) == name).unwrap_or(self.worker)
    }

    /// The jobs that wrote to a worker's log, or those of them that have raw events, and which one is looked at.
    fn jobs<'a>(&self, run: &'a Run, row: usize, raw: bool) -> (Vec<&'a Step>, Option<usize>) {
        let name = self.workers.get(row).map(|worker| worker.name.as_str());
        let has_events = |agent: &str| run.agent(agent).is_ok_and(|agent| agent.kind.is_cli());
        let is_job = |step: &&Step| match &step.action {
            action if name.is_none() || action.log() != name => false,
            Action::Turn(turn) => !raw || has_events(&turn.agent),
            Action::Prepare { .. } => !raw && run.plan.setup.is_some(),
            _ => !raw,
        };
        let jobs: Vec<&Step> = run.steps.iter().filter(is_job).collect();
        let chosen = self.job.or(self.failed_job());
        let at = jobs.iter().position(|step| Some(step.id) == chosen);
        let last = jobs.len().checked_sub(1).filter(|_| raw);
        (jobs, at.or(last))
    }

    pub fn logs(&self, run: &Run) -> Topic {
        let log = |row: usize| {
            let name = &self.workers[row].name;
            if self.raw
                && let (jobs, Some(at)) = self.jobs(run, row, true)
            {
                let raw = self.home.job(&run.id, jobs[at].id).join(job::RAW);
                return (format!("raw {}/{} of {name}", at + 1, jobs.len()), raw);
            }
            let title = match self.job.or(self.failed_job()).map(|_| self.jobs(run, row, false)) {
                Some((jobs, Some(at))) => format!("job {}/{} of {name}", at + 1, jobs.len()),
                _ => name.clone(),
            };
            (title, self.home.log(&run.id, name))
        };
        let (across, down) = if self.tiled { layout::most_tiles(self.areas.body) } else { (1, 1) };
        let (active, count) = (self.logging(run), usize::from(across * down));
        Topic::Logs((0..self.workers.len()).skip(active / count * count).take(count).map(log).collect(), active % count)
    }

    /// The bytes of the log that the job which is looked at wrote. `None` for a whole file.
    pub fn part_of_log(&self) -> Option<Range<u64>> {
        let run = self.run()?;
        let row = self.logging(run);
        let ((jobs, at), is_raw) = (self.jobs(run, row, false), self.raw && self.jobs(run, row, true).1.is_some());
        let at = at.filter(|_| !is_raw)?;
        // A job is recorded before it writes, so with no record yet the length that was read first is where it starts.
        let len = self.home.log(&run.id, &self.workers[row].name).metadata().map_or(0, |log| log.len());
        let start = |from: usize| jobs[from..].iter().find_map(|step| job::log_start(&self.home.job(&run.id, step.id)));
        Some(start(at).unwrap_or(len)..if at + 1 == jobs.len() { u64::MAX } else { start(at + 1).unwrap_or(len) })
    }

    pub fn toggle_raw(&mut self) {
        if self.raw || self.run().is_some_and(|run| self.jobs(run, self.logging(run), true).1.is_some()) {
            self.raw = !self.raw;
        } else {
            self.tell(Tone::Plain, "This log is raw already: only Claude Code's and Codex's are translated.");
        }
    }

    /// The whole log counts as its last job, since that is what its end shows.
    pub fn step_job(&mut self, by: isize) {
        let Some(run) = self.run() else { return };
        let of = |raw| Some(self.jobs(run, self.logging(run), raw)).filter(|(jobs, _)| !jobs.is_empty());
        let Some((jobs, at)) = of(self.raw).or_else(|| of(false)) else { return };
        match at.unwrap_or(jobs.len() - 1).checked_add_signed(by).map(|next| jobs.get(next)) {
            Some(Some(step)) => self.job = Some(step.id),
            Some(None) if self.job.is_some() && self.failed_job().is_none() => self.job = None,
            Some(None) => self.tell(Tone::Plain, "No later job wrote to this log."),
            None => self.tell(Tone::Plain, "No earlier job wrote to this log."),
        }
    }
}
