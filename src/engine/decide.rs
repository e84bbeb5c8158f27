//! What happens next. It depends on the state alone, never on the last event, so recovery is replay and one more call.

use std::cell::Cell;

use jiff::Timestamp;

use super::flow::*;
use super::*;

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// Journal this, apply it and decide again. `Event::Began` is an action to carry out.
    Record(Box<Entry>),
    /// Nothing is due before an outcome, a command or this time.
    Rest(Option<Timestamp>),
}

pub fn decide(state: &State, now: Timestamp) -> Decision {
    let mut deadline = None;
    for run in state.runs.values().filter(|run| !run.state().has_ended()) {
        match next(&Context { state, run, now, reached: Cell::default() }) {
            Err(event) => return Decision::Record(Box::new(Entry { run: run.id.clone(), at: now, event: *event })),
            Ok(until) => deadline = deadline.into_iter().chain(until).min(),
        }
    }
    Decision::Rest(deadline)
}

fn next(cx: &Context) -> Result<Option<Timestamp>, Box<Event>> {
    let run = cx.run;
    let (standing, until) = match &run.ending {
        Some((state, _)) => (end(cx, *state)?, None),
        None if run.started.is_none() => return Ok(None),
        // A run that waits with evidence from journal format 1 is verified again only on a command, which brings its secrets.
        None if run.is_decided && !run.goes_on() && run.candidate().is_some_and(Candidate::predates_clean_checks) => {
            return Ok(None);
        }
        None => go_on(cx)?,
    };
    if standing == run.standing { Ok(until) } else { Err(Box::new(Event::Stands(standing))) }
}

fn go_on(cx: &Context) -> Result<(Standing, Option<Timestamp>), Box<Event>> {
    let run = cx.run;
    if let Some(pause) = run.alarm.and_then(|step| run.step(step).alarm()) {
        return Err(Box::new(Event::Paused(pause)));
    }
    let flow = open(cx).and_then(|()| match &run.approval {
        Some(approval) => Err(cx.merge(approval)),
        None => playbook::play(cx),
    });
    let mut wait = match flow {
        Err(Halt::Emit(event)) => return Err(event),
        Err(Halt::Wait(wait)) => wait,
        Ok(()) => {
            cx.reached.set(Milestone::Verified);
            let refusal =
                run.refusal.iter().map(|why| Hold { cause: Cause::MergeRefused(why.clone()), tasks: Vec::new() });
            Wait { holds: refusal.collect(), ..Wait::default() }
        }
    };
    if let Some(pause) = &run.pause {
        wait.join(Wait {
            holds: vec![Hold { cause: Cause::Paused(pause.clone()), tasks: Vec::new() }],
            ..Wait::default()
        });
    }

    let reached = cx.reached.get();
    let state = match reached {
        _ if run.pause == Some(Pause::Interrupted) => RunState::Interrupted,
        Milestone::Collected if wait.busy => RunState::Collected,
        Milestone::Integrated if wait.busy => RunState::Integrated,
        _ if wait.busy || run.running().next().is_some() => RunState::Running,
        _ if wait.holds.iter().any(|hold| hold.cause.is_pause()) => RunState::Paused,
        Milestone::Verified
            if wait.holds.is_empty() && !run.tasks.iter().any(|task| matches!(task.stage, Stage::Held(_))) =>
        {
            RunState::Verified
        }
        _ => RunState::Blocked,
    };
    Ok((Standing { state, reached, holds: wait.holds }, wait.until))
}

fn open(cx: &Context) -> Flow<()> {
    match cx.need(cx.run.steps.iter().filter(|step| step.action == Action::Open), || Action::Open) {
        Err(halt) => Err(match halt.failure() {
            Some(Cause::Step(step)) => {
                Halt::emit(Event::Ending { state: RunState::Failed, reason: Some(cx.run.step(*step).trouble()) })
            }
            _ => halt,
        }),
        Ok(_) => Ok(()),
    }
}

/// A worktree that cannot be saved stays taken, with all that is in it, so the run ends either way.
fn end(cx: &Context, state: RunState) -> Result<Standing, Box<Event>> {
    let run = cx.run;
    let reached = match state {
        RunState::Merged | RunState::Finished => Milestone::Verified,
        _ => run.standing.reached,
    };
    if run.running().next().is_some() {
        return Ok(Standing { state: RunState::Running, reached: Milestone::None, holds: Vec::new() });
    }
    match run.steps.last() {
        Some(step) if step.action != Action::Release => Err(Box::new(Event::Began(Action::Release))),
        _ => Ok(Standing { state, reached, holds: Vec::new() }),
    }
}
