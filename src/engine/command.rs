//! What the owner can ask of a run, and when it is refused.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::retry::{obstacle, sent_back};
use super::*;
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// `typed` is the owner's line, and `shown` the subject of the gate that they were looking at.
    Approve {
        typed: String,
        shown: String,
    },
    /// Verify again: the supervisor has seen that the base or the run branch moved.
    Refresh,
    Pause,
    Resume {
        wait: bool,
        budget_usd: Option<f64>,
        without_secrets: bool,
    },
    Abort {
        reason: Option<String>,
    },
    Drop {
        task: String,
    },
    Retry {
        task: String,
        note: Option<String>,
    },
    /// The supervisor sets `is_heard`, if the agent took the text within its turn.
    Say {
        task: String,
        text: String,
        is_heard: bool,
    },
    TakeOver {
        task: String,
    },
    HandBack {
        task: String,
    },
    /// Integrate and verify again, taking the `covers` tasks as finished by hand.
    Recheck {
        covers: Vec<String>,
    },
}

impl Command {
    /// Whether it can lead to a job being started.
    pub fn starts_work(&self) -> bool {
        match self {
            Self::Approve { typed, .. } => !matches!(GateKind::parse(typed), Some(GateKind::Merge(_))),
            Self::Pause | Self::Abort { .. } => false,
            _ => true,
        }
    }
}

/// The events that carry a command out. `environment` is the caller's, with the names of all secrets now at hand.
pub fn obey(run: &Run, command: Command, environment: Environment) -> Result<Vec<Event>> {
    let at_hand = &environment.secrets;
    let names = match command {
        Command::Resume { without_secrets: true, .. } => at_hand.clone(),
        // The owner may be resuming with the very key whose lack stopped the run.
        Command::Resume { .. } => {
            Vec::from_iter(BTreeSet::from_iter(run.environment.secrets.iter().chain(at_hand).cloned()))
        }
        _ => run.environment.secrets.clone(),
    };
    let missing: Vec<String> = names.iter().filter(|name| !at_hand.contains(name)).cloned().collect();
    let mut events = events(run, command, environment)?;
    if names != run.environment.secrets || missing != run.missing {
        events.push(Event::Secrets { names, missing });
    }
    Ok(events)
}

fn events(run: &Run, command: Command, environment: Environment) -> Result<Vec<Event>> {
    let id = &run.id;
    if let Some((state, _)) = &run.ending {
        return match command {
            Command::Abort { .. } if *state == RunState::Aborted => Ok(Vec::new()),
            Command::Drop { task } if *state == RunState::Merged && run.task(&task)?.landed => {
                Err(revert_instead(run, &[run.task(&task)?]))
            }
            // Its worktrees are still being saved, and the supervisor that this brought up does that.
            Command::Resume { .. } if !run.state().has_ended() => Ok(Vec::new()),
            _ => Err(Error::failed(format!("{id} has ended: it is {}", state.name()))
                .hint(format!("See: takim status {id}"))),
        };
    }
    match command {
        Command::Approve { typed, shown } => approve(run, &typed, &shown, environment).map(|event| vec![event]),
        Command::Resume { .. } if run.started.is_none() => Err(not_started(run)),
        Command::Resume { budget_usd: Some(usd), .. } if !(usd.is_finite() && usd > 0.0) => {
            Err(Error::failed(format!("{usd} is not a budget"))
                .hint("Give the run's new total in dollars, such as 50."))
        }
        Command::Resume { wait, budget_usd, .. } => {
            let again = run.ask_ci_again().filter(|_| run.approval.is_none());
            Ok([Event::Resumed { wait, budget_usd }].into_iter().chain(again).collect())
        }
        _ if run.approval.is_some() => {
            let next = if run.pause.is_some() { "resume" } else { "wait" };
            Err(Error::failed(format!("{id} is being merged")).hint(format!("Next: takim {next} {id}")))
        }
        Command::Abort { reason } => Ok(vec![Event::Ending { state: RunState::Aborted, reason }]),
        _ if run.started.is_none() => Err(not_started(run)),
        Command::Refresh => Ok(vec![Event::Outdated]),
        Command::Pause if run.pause.is_some() || !run.goes_on() => Ok(Vec::new()),
        Command::Pause => Ok(vec![Event::Paused(Pause::Owner)]),
        Command::Drop { task } => drop_task(run, run.task(&task)?),
        Command::Retry { task, note } => {
            let task = run.task(&task)?;
            Ok(vec![Event::Retried { task: task.id().clone(), round: sent_back(run, task, note)? }])
        }
        Command::Say { task, text, is_heard } => steer::say(run, run.task(&task)?, text, is_heard),
        Command::TakeOver { task } => steer::take_over(run, run.task(&task)?),
        Command::HandBack { task } => steer::hand_back(run, run.task(&task)?),
        Command::Recheck { covers } => recheck(run, &covers),
    }
}

pub fn not_started(run: &Run) -> Error {
    Error::gate(format!("{} has not been started", run.id))
        .hint(format!("Run `takim start {0}` and type: baslat {0}", run.id))
}

fn approve(run: &Run, typed: &str, shown: &str, environment: Environment) -> Result<Event> {
    let gate = GateKind::parse(typed).and_then(|kind| run.gate(&kind));
    let gate = gate.ok_or_else(|| Error::gate(format!("that is not a phrase that {} waits for", run.id)))?;
    if gate.subject != shown {
        return Err(void_approval());
    }
    Ok(match gate.kind {
        GateKind::Start(_) => Event::Started(environment),
        GateKind::Publish(_) => Event::StandingPush,
        GateKind::Merge(_) if run.awaits_standing_approval() => Event::StandingApproval,
        GateKind::Merge(_) if run.candidate().is_some_and(Candidate::predates_clean_checks) => Event::Outdated,
        GateKind::Merge(_) => {
            let Candidate { commit, base, .. } = run.candidate().ok_or_else(void_approval)?.clone();
            Event::Approved { commit, base, is_standing: false }
        }
        GateKind::Accept(task) => {
            Event::Accepted(run.offers().into_iter().find(|offer| offer.task == task).ok_or_else(void_approval)?)
        }
    })
}

/// With it go the tasks that were built on it.
fn drop_task(run: &Run, task: &Task) -> Result<Vec<Event>> {
    let mut dropped = vec![task];
    let mut next = 0;
    while let Some(id) = dropped.get(next).map(|task| task.id()) {
        let is_built_on = |other: &&Task| {
            !other.steps.is_empty() && other.plan.spec().is_some_and(|spec| spec.waits_for.contains(id))
        };
        let new: Vec<&Task> = run
            .tasks
            .iter()
            .filter(is_built_on)
            .filter(|other| dropped.iter().all(|it| it.id() != other.id()))
            .collect();
        dropped.extend(new);
        next += 1;
    }
    if task.merged {
        return Err(revert_instead(run, &dropped));
    }
    let dropped = dropped.into_iter().filter(|task| task.stage != Stage::Dropped);
    Ok(dropped.map(|task| Event::Moved { task: task.id().clone(), stage: Stage::Dropped }).collect())
}

/// takim never takes anything out of the base.
fn revert_instead(run: &Run, tasks: &[&Task]) -> Error {
    let commits = |task: &&Task| {
        let commit = task.commit.as_ref().filter(|_| task.landed)?;
        let is_merge = task.footing.as_ref().is_some_and(|footing| footing.parents.len() > 1);
        Some(format!("\n  git revert {}{}   # {}", if is_merge { "-m 1 " } else { "" }, commit.short(), task.id()))
    };
    let commands: String = tasks.iter().rev().filter_map(commits).collect();
    let specs: Vec<&str> =
        tasks.iter().filter(|task| task.landed).filter_map(|task| Some(&*task.plan.spec()?.path)).collect();
    let reopen = if specs.is_empty() {
        String::new()
    } else {
        format!("\nThen set the Status back to open in {}.", specs.join(", "))
    };
    Error::failed(format!("{} is in {} already", tasks[0].id(), run.plan.base))
        .hint(format!("To take it out, revert it there:{commands}{reopen}"))
}

fn recheck(run: &Run, covers: &[String]) -> Result<Vec<Event>> {
    let covered = covers.iter().map(|id| run.task(id)).collect::<Result<Vec<_>>>()?;
    let mut events = vec![Event::Rechecked];
    for task in &run.tasks {
        let stage = match (&task.stage, covered.contains(&task)) {
            (Stage::Open(_), true) if run.steps_of(task).any(Step::is_running) => {
                return Err(Error::failed(format!("{} is still being worked on", task.id()))
                    .hint(format!("Stop it first: takim pause {}", run.id)));
            }
            (Stage::Reported, _) => continue,
            _ if task.merged => continue,
            (_, true) if let Some(refusal) = obstacle(task) => return Err(refusal),
            (_, true) => Stage::ByHand,
            (Stage::Held(Cause::Conflict(_)), _) if task.commit.is_some() && run.plan.shift().is_none() => Stage::Ready,
            _ => continue,
        };
        events.push(Event::Moved { task: task.id().clone(), stage });
    }
    Ok(events)
}
