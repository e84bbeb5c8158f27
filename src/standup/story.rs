//! A run's events, a line each.

use crate::engine::*;
use crate::text;

/// `run` has the entry applied. Bookkeeping has no line.
pub fn story(run: &Run, event: &Event) -> Option<String> {
    let of = |action: &Action| action.task().map(|task| format!("{task}: ")).unwrap_or_default();
    let line = match event {
        Event::Planned(plan) => format!("planned: {}", plan.title),
        Event::Started(_) => "started by baslat".into(),
        Event::Began(action @ Action::Turn(Turn { thread: Some(_), .. })) => {
            format!("{}{} resumes its thread", of(action), action.name())
        }
        Event::Began(Action::Vacate { .. } | Action::Land(_) | Action::Survey { .. } | Action::Poll { .. }) => {
            return None;
        }
        Event::Began(Action::CompareTests(request)) if !request.runs_cross_checks => return None,
        Event::Began(Action::Integrate { .. }) if run.is_on_shift() => return None,
        Event::Began(action) => format!("{}{} began", of(action), action.name()),
        Event::Ended { step, outcome } => {
            let step = run.step(*step);
            let result = match outcome {
                Outcome::Tested(Evidence { failure: Some(failure), .. }) => {
                    format!("{} failed: {failure}", step.action.name())
                }
                Outcome::Tested(_) => format!("{} passed", step.action.name()),
                Outcome::Turned {
                    result:
                        TurnResult {
                            end: TurnEnd::Finished, report: Report { verdict: None, parse_error: None, .. }, ..
                        },
                    ..
                } => {
                    format!("{} finished", step.action.name())
                }
                Outcome::Turned { .. } | Outcome::Cut(_) | Outcome::Error(_) => step.trouble(),
                Outcome::Done if let Action::Land(landing) = &step.action => {
                    format!("{} landed", landing.tasks.iter().map(TaskId::as_str).collect::<Vec<_>>().join(", "))
                }
                Outcome::Proposed(pull) => format!("pushed to {}, for {}", pull.branch, pull.url),
                Outcome::Polled(_) | Outcome::Later { .. } => {
                    let task = step.action.task().and_then(|task| run.task(task.as_str()).ok());
                    let before = run.forge_steps(task).rfind(|earlier| earlier.id < step.id).and_then(super::ci::said);
                    format!("CI: {}", super::ci::said(step).filter(|said| Some(said) != before.as_ref())?)
                }
                Outcome::Collected { commit, changes, .. } => {
                    format!("committed {}: {}", commit.short(), super::statistics(changes))
                }
                _ => return None,
            };
            format!("{}{result}", of(&step.action))
        }
        Event::Moved { task, stage: Stage::Held(cause) } => format!("{task}: held: {}", super::explain(run, cause).0),
        Event::Moved { task, stage: Stage::Open(Round { continuation_count: count @ 1.., .. }) } => {
            format!("{task}: the work is partial, and continues in round {}", count + 1)
        }
        Event::Moved { task, stage: Stage::Landed } => format!("{task}: landed"),
        Event::Moved { task, stage: Stage::Built } => format!("{task}: built, and waits on its branch for a review"),
        Event::Moved { task, stage: Stage::Dropped } => format!("{task}: dropped by the owner"),
        Event::Moved { task, stage: Stage::ByHand } => format!("{task}: finished by hand"),
        Event::Moved { task, stage: Stage::Left(why) } => format!("{task}: left: {why}"),
        Event::Moved { task, stage: Stage::Failed(cause) } => format!("{task}: {}", super::explain(run, cause).0),
        Event::Added { task, .. } => format!("{}: {}", task.id, task.goal),
        Event::Split(_) => "the candidate failed, and is split to find the culprit".into(),
        Event::Requeued(tasks) => format!(
            "the run branch fails in a clean checkout, so {} go through the merge queue again",
            tasks.iter().map(TaskId::as_str).collect::<Vec<_>>().join(", ")
        ),
        Event::PassedAlone(task) => format!("{task}: passed alone, and waits for a candidate"),
        Event::TimeUp => "the run's time or budget is up".into(),
        Event::Closed => "the night's work is over".into(),
        Event::StandingApproval => "birlestir, for whatever the run fully verifies".into(),
        Event::Merged => format!("what has landed is merged into {}", run.plan.base),
        Event::Said { task, how: Delivery::WithinTurn, .. } => {
            format!("{task}: the worker gets your words within its turn")
        }
        Event::Said { task, how: Delivery::Resumed, .. } => {
            let has_thread = run
                .task(task.as_str())
                .ok()?
                .steps
                .last()
                .and_then(|step| run.step(*step).turn())
                .and_then(|turn| run.agent(&turn.agent).ok());
            match has_thread.is_some_and(|agent| !agent.kind.is_cli()) {
                true => {
                    format!("{task}: the worker is stopped, and run again with your words on the work that it has done")
                }
                false => format!("{task}: the worker is stopped, and its thread resumed with your words"),
            }
        }
        Event::Said { task, .. } => format!("{task}: the worker gets your words when its next turn starts"),
        Event::Retried { task, round: Round { hands: Hands::Owner, .. } } => format!("{task}: taken over by the owner"),
        Event::Retried { task, round: Round { hands: Hands::Returned, .. } } => {
            format!("{task}: handed back by the owner")
        }
        Event::Retried { task, round } => format!("{task}: sent to the {} by the owner", round.role),
        Event::Resumed { .. } => "resumed".into(),
        Event::Rechecked => "the owner asked to check again".into(),
        Event::Outdated => "the base or the run branch moved, so it is verified again".into(),
        Event::Approved { commit, .. } => format!("birlestir for {}", commit.id.short()),
        Event::Accepted(given) => format!("{}: kabul for {}", given.task, given.waiver.name()),
        Event::Stands(standing) => {
            let holds = standing.holds.iter().map(|hold| super::explain(run, &hold.cause).0);
            [format!("the run is {}", standing.state.name())].into_iter().chain(holds).collect::<Vec<_>>().join("; ")
        }
        Event::Publishing(it) => format!("onayla for {} to {} on {}", it.commit.short(), it.branch, it.remote),
        Event::StandingPush => "onayla, for the run's own branches".into(),
        Event::AskedAgain(task) => format!("{task}: the owner asked for its CI to be read again"),
        Event::Published(published) => super::published(published),
        Event::Cleaned => "cleaned up".into(),
        Event::Moved { .. }
        | Event::Paused(_)
        | Event::Secrets { .. }
        | Event::MergeRefused(_)
        | Event::Ending { .. } => return None,
    };
    Some(text::one_line(&line, 400))
}
