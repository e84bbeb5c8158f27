//! The rows of a worker table: each task, then each job that belongs to the run as a whole.

use std::time::Duration;

use jiff::Timestamp;

use super::Tone;
use crate::engine::*;

#[derive(Debug, Clone, PartialEq)]
pub struct Worker {
    /// A task's id, or `checks`, `hardware` or a judge's role. It also names the log.
    pub name: String,
    pub task: Option<TaskId>,
    pub role: String,
    pub agent: String,
    pub state: &'static str,
    pub tone: Tone,
    /// When the step that is running began.
    pub since: Option<Timestamp>,
    /// The time of the steps that have ended.
    pub took: Duration,
    pub spent: Usage,
}

pub fn workers(run: &Run) -> Vec<Worker> {
    let mut workers = Vec::new();
    for task in &run.tasks {
        let state = run.task_state(task);
        let worker = Worker::new(run, task.id().as_str(), state, run.steps_of(task).collect());
        let or_planned = |actual: String, planned: &String| if actual.is_empty() { planned.clone() } else { actual };
        workers.push(Worker {
            task: Some(task.id().clone()),
            role: or_planned(worker.role, &task.plan.role),
            agent: or_planned(worker.agent, &task.plan.agent),
            ..worker
        });
    }
    let own = || run.steps.iter().filter(|step| step.action.task().is_none());
    for name in own().filter_map(|step| step.action.log()) {
        if workers[run.tasks.len()..].iter().all(|worker| worker.name != name) {
            let steps: Vec<&Step> = own().filter(|step| step.action.log() == Some(name)).collect();
            workers.push(Worker::new(run, name, job_state(run, &steps), steps));
        }
    }
    workers
}

fn job_state(run: &Run, steps: &[&Step]) -> &'static str {
    let on_base = |step: &&&Step| matches!(step.action, Action::Hardware { key: None, .. }) && !step.is_running();
    let on_base = |step: &&&Step| on_base(step) || (!step.is_running() && is_auxiliary_check(run, step));
    let Some(step) = steps.iter().rfind(|step| !on_base(step)).or(steps.last()) else { return "waiting" };
    let is_diagnosis = matches!(step.turn(), Some(Turn { duty: Duty::Diagnose { .. }, .. }));
    match (step.evidence(), step.verdict()) {
        _ if step.is_running() && run.state() == RunState::Interrupted => "interrupted",
        _ if step.is_running() => "working",
        _ if step.get_comparison().is_some() => "passed",
        (Some(Evidence { failure: None, .. }), _) | (_, Some(Verdict::Pass)) if !is_diagnosis => "passed",
        (_, Some(_)) if is_diagnosis => "reported",
        (_, Some(Verdict::Warn)) => "warned",
        (None, None) if run.state().has_ended() || (step.cut() == Some(Cut::Stopped) && run.pause.is_none()) => {
            "stopped"
        }
        (None, None) if run.holds().iter().all(|hold| hold.cause != Cause::Step(step.id)) => "paused",
        _ => "failed",
    }
}

/// Returns whether `step` only explains the run branch's result: it is a comparison, or a check of the base or of one task.
fn is_auxiliary_check(run: &Run, step: &Step) -> bool {
    let is_other_tree = |commit: &Commit| run.candidate().is_some_and(|candidate| candidate.commit.tree != commit.tree);
    step.get_comparison_request().is_some()
        || (run.standing.reached > Milestone::None && step.get_checked_commit().is_some_and(is_other_tree))
}

impl Worker {
    fn new(run: &Run, name: &str, state: &'static str, steps: Vec<&Step>) -> Self {
        let turn = steps
            .iter()
            .rev()
            .find_map(|step| if step.is_running() || step.action.task().is_none() { step.turn() } else { step.work() });
        // A code review has no worker but its reviewer.
        let turn = turn.or_else(|| steps.iter().find_map(|step| step.turn()));
        let took = |step: &&Step| Some(step.ended?.duration_since(step.began).unsigned_abs());
        Self {
            name: name.to_owned(),
            task: None,
            role: turn.map(|turn| turn.role.clone()).unwrap_or_default(),
            agent: turn.map(|turn| turn.agent.clone()).unwrap_or_default(),
            state,
            tone: match state {
                "landed" | "built" | "reported" | "passed" => Tone::Good,
                "held" | "failed" => Tone::Bad,
                "paused" | "interrupted" | "warned" | "taken over" | "unfinished" => Tone::Warning,
                _ => Tone::Plain,
            },
            since: steps.last().filter(|step| step.is_running() && run.state().is_moving()).map(|step| step.began),
            took: steps.iter().filter_map(took).sum(),
            spent: spent(steps.into_iter()),
        }
    }

    pub fn time(&self, now: Timestamp) -> Duration {
        self.took + self.since.map(|since| super::between(since, now)).unwrap_or_default()
    }
}
