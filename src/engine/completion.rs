//! Decides whether a writer's work is complete, and whether partial work gets another round.

use serde::{Deserialize, Serialize};

use super::{Action, Cause, Footing, Outcome, Report, Round, Run, Stage, Step, StepId, Task, Verdict};

/// The number of rounds that may follow a partial one before the task is held.
pub const MAX_CONTINUATION_COUNT: usize = 10;

/// How a collected commit differs from the tree that its worker started from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkProgress {
    /// A digest of every change except one to the spec's Status line. `None` if there is no such change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The spec's Status, if the worker edited it to say that the work is incomplete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete_status: Option<String>,
}

impl WorkProgress {
    pub fn is_empty(&self) -> bool {
        self.digest.is_none() && self.incomplete_status.is_none()
    }
}

/// Partial work that gets no further round without the owner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartialWork {
    /// The writer's last turn.
    pub turn: StepId,
    pub stop_reason: PartialStopReason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete_status: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartialStopReason {
    /// The last round changed nothing but the Status line, or restored the files of an earlier round.
    NoProgress,
    /// `MAX_CONTINUATION_COUNT` was reached.
    ContinuationLimit,
}

/// A round whose worker has finished and whose work has been collected.
pub(super) struct FinishedRound<'a> {
    pub run: &'a Run,
    pub task: &'a Task,
    pub round: &'a Round,
    pub footing: &'a Footing,
    pub turn: &'a Step,
    pub collect_step: &'a Step,
}

impl FinishedRound<'_> {
    /// Returns the task's next stage if its work is not complete: another round, or a hold.
    pub fn get_stage_if_incomplete(&self) -> Option<Stage> {
        let report = &self.turn.result()?.report;
        let is_writer = self.run.writes(&self.round.role);
        let has_given_up = matches!(report.verdict, Some(Verdict::Fail | Verdict::Blocked));
        if has_given_up || (is_writer && report.parse_error.is_some()) {
            return Some(Stage::Held(Cause::Step(self.turn.id)));
        }
        if !is_writer || !self.is_partial(report.verdict) {
            return None;
        }

        let stop_reason = if !self.has_progressed() {
            PartialStopReason::NoProgress
        } else if self.round.continuation_count >= MAX_CONTINUATION_COUNT {
            PartialStopReason::ContinuationLimit
        } else {
            return Some(Stage::Open(Round {
                start: self.run.keep(self.task),
                continuation_count: self.round.continuation_count + 1,
                ..self.round.clone()
            }));
        };
        let incomplete_status = get_incomplete_status(self.collect_step).map(str::to_owned);
        Some(Stage::Held(Cause::Partial(PartialWork { turn: self.turn.id, stop_reason, incomplete_status })))
    }

    fn is_partial(&self, verdict: Option<Verdict>) -> bool {
        let has_incomplete_status = get_incomplete_status(self.collect_step).is_some();
        match verdict {
            Some(Verdict::Partial) => true,
            Some(Verdict::Pass) => has_incomplete_status && !self.is_status_superseded(),
            // A worker that changes nothing and reports nothing has not completed partial work.
            None if self.resumes_partial_work() && !self.has_progressed() => true,
            _ => has_incomplete_status,
        }
    }

    fn resumes_partial_work(&self) -> bool {
        self.round.continuation_count > 0 || matches!(self.round.after, Some(Cause::Partial(_)))
    }

    /// Returns whether this round's `pass` is newer than the Status edit. Repeating the `pass` that came with the edit,
    /// on the same files, does not supersede it.
    fn is_status_superseded(&self) -> bool {
        let previous_status = self.get_earlier_collect_steps().next_back().and_then(get_incomplete_status);
        if previous_status != get_incomplete_status(self.collect_step) {
            return false;
        }
        let previous_turn = self.run.get_finished_writer_turns(self.task).rfind(|step| step.id < self.turn.id);
        self.has_progressed() || previous_turn.and_then(Step::verdict) != Some(Verdict::Pass)
    }

    /// Returns whether the files differ from the start's and from those of every earlier round.
    fn has_progressed(&self) -> bool {
        get_digest(self.collect_step)
            .is_some_and(|digest| self.get_earlier_collect_steps().all(|step| get_digest(step) != Some(digest)))
    }

    /// Returns the earlier collections from the same starting tree, whose digests are comparable with this round's.
    fn get_earlier_collect_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.run
            .steps_of(self.task)
            .filter(|step| step.id < self.turn.id)
            .filter(|step| matches!(&step.action, Action::Collect { footing, .. } if footing == self.footing))
            .filter(|step| matches!(step.outcome, Some(Outcome::Collected { .. } | Outcome::Unchanged)))
    }
}

fn get_progress(collect_step: &Step) -> Option<&WorkProgress> {
    match &collect_step.outcome {
        Some(Outcome::Collected { progress, .. }) => Some(progress),
        _ => None,
    }
}

fn get_digest(collect_step: &Step) -> Option<&str> {
    get_progress(collect_step)?.digest.as_deref()
}

fn get_incomplete_status(collect_step: &Step) -> Option<&str> {
    get_progress(collect_step)?.incomplete_status.as_deref()
}

/// What a writer said about its own work. It is shown, and is never evidence.
#[derive(Debug, Clone, Copy)]
pub struct WorkerClaim<'a> {
    pub turn: StepId,
    pub role: &'a str,
    pub report: &'a Report,
}

impl Run {
    /// Returns the task's turns that a writing role finished, oldest first.
    pub fn get_finished_writer_turns<'a>(&'a self, task: &'a Task) -> impl DoubleEndedIterator<Item = &'a Step> {
        self.steps_of(task)
            .filter(|step| step.work().is_some_and(|turn| self.writes(&turn.role)))
            .filter(|step| step.verdict().is_some())
    }

    /// Returns the last report of each role that wrote for `task`, and every earlier caveat, oldest first. A fixer's
    /// report therefore does not hide the implementer's.
    pub fn get_worker_claims<'a>(&'a self, task: &'a Task) -> Vec<WorkerClaim<'a>> {
        let mut claims: Vec<WorkerClaim> = Vec::new();
        for step in self.get_finished_writer_turns(task) {
            let Some((turn, result)) = step.turn().zip(step.result()) else { continue };
            claims.retain(|earlier| {
                let is_distinct_caveat =
                    earlier.report.verdict == Some(Verdict::Warn) && *earlier.report != result.report;
                earlier.role != turn.role || is_distinct_caveat
            });
            claims.push(WorkerClaim { turn: step.id, role: &turn.role, report: &result.report });
        }
        claims.retain(|claim| !claim.report.summary.is_empty() || claim.report.verdict == Some(Verdict::Warn));
        claims
    }

    /// Returns the question of the task's worker, while the task is held.
    pub fn get_open_question<'a>(&'a self, task: &'a Task) -> Option<&'a str> {
        let Stage::Held(_) = task.stage else { return None };
        self.report(task)?.question.as_deref()
    }
}
