//! The owner's hand in a task: a word to its worker, or taking its place for a while.

use super::*;
use crate::error::{Error, Result};

/// `is_heard` says that the agent took the text within its turn. Otherwise a turn that is under way is ended, and its
/// thread is resumed with the text.
pub(super) fn say(run: &Run, task: &Task, text: String, is_heard: bool) -> Result<Vec<Event>> {
    if text.trim().is_empty() {
        return Err(Error::input("there is nothing to say"));
    }
    let round = match &task.stage {
        Stage::Open(round) if round.hands == Hands::Worker => round,
        _ => {
            return Err(Error::failed(format!("{} has no worker now: it is {}", task.id(), run.task_state(task)))
                .hint(format!("To send it back with your words: takim retry {} {} --note \"…\"", run.id, task.id())));
        }
    };
    let mut turns = run.steps_of(task).filter(|step| step.id >= task.since && step.work().is_some());
    let is_past_hearing = turns.next_back().is_some_and(|turn| turn.is_running() || turn.verdict().is_some());
    let how = match (is_heard, is_past_hearing) {
        (true, _) => Delivery::WithinTurn,
        (false, true) => Delivery::Resumed,
        (false, false) => Delivery::NextTurn,
    };
    let again =
        Event::Moved { task: task.id().clone(), stage: Stage::Open(Round { start: run.keep(task), ..round.clone() }) };
    Ok((how == Delivery::Resumed)
        .then_some(again)
        .into_iter()
        .chain([Event::Said { task: task.id().clone(), text, how }])
        .collect())
}

pub(super) fn take_over(run: &Run, task: &Task) -> Result<Vec<Event>> {
    let role = run.steps_of(task).rev().find_map(Step::work).map_or(&task.plan.role, |turn| &turn.role).clone();
    let round = match &task.stage {
        Stage::Open(round) if round.hands == Hands::Owner => return Ok(Vec::new()),
        Stage::Open(round) if !run.steps_of(task).any(|step| step.id >= task.since && step.work().is_some()) => {
            round.clone()
        }
        Stage::Open(round) => Round { start: run.keep(task), ..round.clone() },
        // Where a worker would be sent, the owner goes.
        _ => Round { role, ..retry::sent_back(run, task, None)? },
    };
    Ok(vec![Event::Retried { task: task.id().clone(), round: Round { hands: Hands::Owner, ..round } }])
}

pub(super) fn hand_back(run: &Run, task: &Task) -> Result<Vec<Event>> {
    let Stage::Open(round @ Round { hands: Hands::Owner, .. }) = &task.stage else {
        return Err(
            Error::failed(format!("{} is not taken over", task.id())).hint(format!("See: takim status {}", run.id))
        );
    };
    let start = if run.is_taken_over(task) { run.keep(task) } else { round.start.clone() };
    Ok(vec![Event::Retried {
        task: task.id().clone(),
        round: Round { start, hands: Hands::Returned, ..round.clone() },
    }])
}

impl Run {
    /// Whether the task's worktree is ready for the owner, with no job left in it.
    pub fn is_taken_over(&self, task: &Task) -> bool {
        self.standing.holds.iter().any(|hold| hold.cause == Cause::TakenOver && hold.tasks.contains(task.id()))
    }

    /// The start of a round that goes on from the task's worktree as it is.
    pub(super) fn keep(&self, task: &Task) -> Start {
        match &task.footing {
            Some(footing) => Start::Keep { footing: footing.clone(), saved: retry::last_left(self, task) },
            None => task.plan.first_start(),
        }
    }
}
