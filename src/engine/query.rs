//! Questions about a run.

use super::*;
use crate::error::{Error, Result};

impl Run {
    pub fn state(&self) -> RunState {
        self.standing.state
    }

    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[id.0]
    }

    pub fn running(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.is_running())
    }

    pub fn steps_of<'a>(&'a self, task: &'a Task) -> impl DoubleEndedIterator<Item = &'a Step> {
        task.steps.iter().map(|id| self.step(*id))
    }

    /// By its id, in any letter case.
    pub fn task(&self, id: &str) -> Result<&Task> {
        self.tasks.iter().find(|task| task.id().as_str().eq_ignore_ascii_case(id)).ok_or_else(|| {
            let ids: Vec<&str> = self.tasks.iter().map(|task| task.id().as_str()).collect();
            Error::failed(format!("{} has no task {id}", self.id)).hint(format!("Its tasks are {}.", ids.join(", ")))
        })
    }

    pub fn role(&self, name: &str) -> Result<&Role> {
        self.plan.roles.get(name).ok_or_else(|| Error::failed(format!("the plan has no role {name}")))
    }

    pub fn agent(&self, name: &str) -> Result<&Agent> {
        self.plan.agents.get(name).ok_or_else(|| Error::failed(format!("the plan has no agent {name}")))
    }

    pub fn writes(&self, role: &str) -> bool {
        self.role(role).is_ok_and(|role| role.kind == RoleKind::Writes)
    }

    pub fn spent(&self) -> Usage {
        spent(self.steps.iter())
    }

    /// The run branch as last integrated, unless something has changed since.
    pub fn candidate(&self) -> Option<&Candidate> {
        self.steps[self.fresh.0..].iter().rev().find_map(|step| match (&step.action, &step.outcome) {
            (Action::Integrate { .. }, Some(Outcome::Integrated(integration))) => Some(&integration.candidate),
            _ => None,
        })
    }

    pub(super) fn has_integrated_since(&self, first: StepId) -> bool {
        let is_done = |step: &Step| matches!(step.outcome, Some(Outcome::Integrated(_)));
        self.steps[first.0..].iter().any(|step| matches!(step.action, Action::Integrate { .. }) && is_done(step))
    }

    /// The specs that `task` depends on, and that have not landed.
    pub fn awaited_by<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a TaskId> {
        let all = task.plan.spec().into_iter().flat_map(|spec| &spec.waits_for);
        all.filter(|id| !self.task(id.as_str()).is_ok_and(|task| task.landed))
    }

    /// The commit that the base was moved to.
    pub fn merge_commit(&self) -> Option<&CommitId> {
        self.steps.iter().rev().find_map(|step| match (&step.action, &step.outcome) {
            (Action::Advance { merge, .. }, Some(Outcome::Done)) => Some(merge),
            _ => None,
        })
    }

    /// Everything that waits, with each held task first.
    pub fn holds(&self) -> Vec<Hold> {
        if self.state().has_ended() {
            return Vec::new();
        }
        // A merge that was cut short has to be seen through before anything can be done about a task.
        let is_merging = self.approval.is_some() && self.pause.is_some();
        let held = self.tasks.iter().filter(|_| !is_merging).filter_map(|task| match &task.stage {
            Stage::Held(cause) => Some(Hold { cause: cause.clone(), tasks: vec![task.id().clone()] }),
            _ => None,
        });
        held.chain(self.standing.holds.iter().cloned()).collect()
    }

    /// Whether the run will change with nobody acting on it. Such a run needs a supervisor.
    pub fn goes_on(&self) -> bool {
        // Whatever holds an unattended run up, its end comes, and opens the merge gate for what landed.
        let has_end = self.is_timed() && self.pause.is_none();
        let waits = |hold: &Hold| match hold.cause {
            Cause::Agent { waits: true, .. } => true,
            Cause::Secrets(_) | Cause::Unpublished | Cause::BaseFailure(_) => false,
            _ => has_end,
        };
        self.state().is_moving() || self.standing.holds.iter().any(waits)
    }

    /// Whether the job of a running step should be ended.
    pub fn stops(&self, step: &Step) -> bool {
        // The owner has dropped its task, or begun another round of it.
        let is_overtaken =
            |id: &TaskId| self.task(id.as_str()).is_ok_and(|task| step.id < task.since && step.action.log().is_some());
        let is_late = self.time_up.is_some_and(|time_up| step.id < time_up);
        let is_unwanted_turn = step.turn().is_some() && self.is_stopped_by_base_failure();
        self.pause.is_some()
            || self.ending.is_some()
            || is_late
            || is_unwanted_turn
            || step.action.task().is_some_and(is_overtaken)
    }

    /// The task's state, as the interface names it.
    pub fn task_state(&self, task: &Task) -> &'static str {
        let hold = self.standing.holds.iter().find(|hold| hold.tasks.contains(task.id()));
        match &task.stage {
            Stage::Landed if hold.is_some_and(|hold| hold.cause.waiver().is_some()) => "held",
            Stage::Landed if self.is_work_missing(task) => "held",
            Stage::Landed => "landed",
            Stage::Built => "built",
            Stage::Reported => "reported",
            Stage::Dropped => "dropped",
            Stage::Left(_) if task.steps.is_empty() => "skipped",
            Stage::Left(_) => "unfinished",
            _ if self.state().has_ended() => "stopped",
            Stage::Held(_) => "held",
            Stage::Ready | Stage::Failed(_) if hold.is_some() => "paused",
            Stage::Ready if self.ci_wait(Some(task)).is_some() => "in CI",
            Stage::Ready if self.plan.shift().is_some() => "reviewing",
            Stage::Ready | Stage::ByHand => "collected",
            Stage::Failed(_) => "diagnosing",
            Stage::Queued if self.is_verified_alone(task) || self.on_trial().contains(&task.id()) => "verifying",
            Stage::Queued => "queued",
            Stage::Open(_) => match self.steps_of(task).next_back().filter(|step| step.is_running()) {
                _ if self.started.is_none() => "planned",
                _ if self.state() == RunState::Interrupted => "interrupted",
                Some(Step { action: Action::Prepare { .. }, .. }) => "preparing",
                Some(Step { action: Action::Collect { .. }, .. }) => "collecting",
                Some(_) => "working",
                None if self.is_taken_over(task) => "taken over",
                None if hold.is_some() => "paused",
                None => "waiting",
            },
        }
    }

    pub fn branch_of(&self, task: &Task) -> String {
        task.plan.assignment().map_or_else(|| self.id.task_branch(task.id()), |it| it.branch.clone())
    }

    /// The task's branch if it is the run's own, to reset and to delete. One that outlives the run is not.
    pub fn own_branch(&self, task: &str) -> Option<String> {
        self.task(task).ok().filter(|task| task.plan.assignment().is_none()).map(|task| self.branch_of(task))
    }

    /// The independent verdict on the task's commit.
    pub fn review<'a>(&'a self, task: &'a Task) -> Option<&'a Step> {
        self.judgement(task, "reviewer")
    }

    pub fn judgement<'a>(&'a self, task: &'a Task, role: &str) -> Option<&'a Step> {
        let is_on_it = |turn: &Turn| {
            turn.role == role
                && matches!(&turn.duty, Duty::Review { commit, .. } if Some(commit) == task.commit.as_ref())
        };
        self.steps_of(task)
            .rfind(|step| step.verdict().is_some() && step.turn().is_some_and(is_on_it) && self.is_independent(step))
    }

    /// The tasks of the merge queue's present candidate.
    pub fn on_trial(&self) -> Vec<&TaskId> {
        let batch = self.steps[self.queue.0..].iter().rev().find_map(|step| match &step.action {
            Action::Assemble { land, alone: None } => Some(land),
            _ => None,
        });
        batch.into_iter().flatten().map(|(id, _)| id).collect()
    }

    /// The task's last report.
    pub fn report<'a>(&'a self, task: &'a Task) -> Option<&'a Report> {
        self.steps_of(task)
            .rev()
            .filter(|step| step.work().is_some())
            .find_map(Step::result)
            .map(|result| &result.report)
    }

    /// A run that would go on but has no supervisor and no keeper is interrupted, though no journal says so yet.
    pub fn find_abandoned(&mut self) {
        if self.goes_on() {
            self.pause = Some(Pause::Interrupted);
            self.standing.state = RunState::Interrupted;
            self.standing.holds = vec![Hold { cause: Cause::Paused(Pause::Interrupted), tasks: Vec::new() }];
        }
    }
}

pub fn spent<'a>(steps: impl Iterator<Item = &'a Step>) -> Usage {
    steps.filter_map(Step::result).map(|result| result.spent).sum()
}
