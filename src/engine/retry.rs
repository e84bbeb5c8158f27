//! Sending a task back: who gets it, and what they start from.

use super::*;
use crate::error::{Error, Result};

pub(super) fn sent_back(run: &Run, task: &Task, note: Option<String>) -> Result<Round> {
    let keep = || run.keep(task);
    let merge = || task.commit.clone().map_or_else(keep, Start::Merge);
    let own = task.plan.role.as_str();
    let last_role = run.steps_of(task).rev().find_map(Step::work).map_or(own, |turn| &turn.role);
    let failure = run.standing.holds.iter().map(|hold| &hold.cause).find(|cause| !cause.is_pause());
    let (role, start, after) = match (&task.stage, failure) {
        _ if task.merged => {
            return Err(Error::failed(format!("{} is in {} already", task.id(), run.plan.base))
                .hint("Ask for what is still to do in a later run."));
        }
        (Stage::Open(round), _) if run.is_taken_over(task) => (round.role.as_str(), keep(), round.after.as_ref()),
        _ if let Some(refusal) = obstacle(task) => return Err(refusal),
        (Stage::Left(_) | Stage::Dropped, _) if task.steps.is_empty() => (own, task.plan.first_start(), None),
        (Stage::Left(_) | Stage::Built, _) => (own, merge(), None),
        (Stage::Dropped, _) if let Some(missing) = run.awaited_by(task).next() => {
            return Err(Error::failed(format!("{} is built on {missing}, which has not landed", task.id()))
                .hint(format!("First: takim retry {} {missing}", run.id)));
        }
        (Stage::Dropped, _) if task.landing.is_some() && !run.has_integrated_since(task.since) => {
            return Err(still_at_work(run, task));
        }
        (
            Stage::Held(
                cause @ (Cause::Checks(_)
                | Cause::NoTests(_)
                | Cause::Ci(_)
                | Cause::Hardware(_)
                | Cause::Verdict(_)
                | Cause::Weakened(_)
                | Cause::NoReviewer),
            ),
            _,
        ) => ("fixer", merge(), Some(cause)),
        (Stage::Ready, _) if run.plan.shift().is_some() => return Err(still_at_work(run, task)),
        (Stage::Open(_) | Stage::ByHand | Stage::Queued | Stage::Failed(_), _) => return Err(still_at_work(run, task)),
        (Stage::Held(cause @ Cause::Conflict(_)), _) => ("fixer", merge(), Some(cause)),
        // A round whose worktree was never prepared has left nothing to keep.
        (Stage::Held(cause @ Cause::Step(step)), _) if let Action::Prepare { start, .. } = &run.step(*step).action => {
            (last_role, start.clone(), Some(cause))
        }
        (Stage::Held(cause), _) => (last_role, keep(), Some(cause)),
        (Stage::Ready | Stage::Reported, _) => (last_role, keep(), None),
        (Stage::Dropped, _) => (own, merge(), None),
        (Stage::Landed, Some(Cause::BaseConflict(_))) => {
            ("fixer", run.candidate().map_or(Start::Tip, |candidate| Start::Merge(candidate.base.clone())), failure)
        }
        (Stage::Landed, Some(Cause::Hardware(_) | Cause::Ci(_))) => ("fixer", Start::Tip, failure),
        (Stage::Landed, _) => (own, Start::Tip, failure),
    };
    Ok(Round { note, ..Round::new(role, start, after) })
}

pub(super) fn obstacle(task: &Task) -> Option<Error> {
    let why = task.plan.spec()?.obstacle.as_ref()?;
    Some(Error::failed(format!("{} cannot run in this plan: {why}", task.id())).hint("Mend that, and plan again."))
}

fn still_at_work(run: &Run, task: &Task) -> Error {
    let next = if run.goes_on() { "wait" } else { "resume" };
    Error::failed(format!("{} is still being worked on", task.id())).hint(format!("Next: takim {next} {}", run.id))
}

/// The newest commit that holds the task's work on its present footing.
pub(super) fn last_left(run: &Run, task: &Task) -> Option<CommitId> {
    for step in run.steps_of(task).rev() {
        match (&step.action, &step.outcome) {
            (Action::Prepare { start: Start::Tip | Start::Merge(_), .. }, Some(Outcome::Prepared { .. })) => break,
            (_, Some(Outcome::Released { saved })) if let Some((_, saved)) = saved.first() => {
                return Some(saved.commit.clone());
            }
            (_, Some(Outcome::Collected { commit, .. })) => return Some(commit.clone()),
            (_, Some(Outcome::Turned { saved: Some(saved), .. } | Outcome::Rejected { saved, .. })) => {
                return Some(saved.commit.clone());
            }
            _ => {}
        }
    }
    None
}
