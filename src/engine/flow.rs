//! The rules are written as straight-line code that runs again from the top after every event. `need` answers from
//! the journal when a step is done, and otherwise halts the code: to begin the step, to wait for it, or to hold.

use std::cell::Cell;

use jiff::Timestamp;

use super::*;

/// How often a job is started again after it was killed.
pub(super) const MOST_LOSSES: usize = 5;

pub(super) type Flow<T> = Result<T, Halt>;

pub(super) enum Halt {
    Emit(Box<Event>),
    Wait(Wait),
}

#[derive(Default)]
pub(super) struct Wait {
    /// Something is under way, or will be without the owner.
    pub busy: bool,
    pub until: Option<Timestamp>,
    pub holds: Vec<Hold>,
}

impl Wait {
    pub fn join(&mut self, other: Self) {
        self.busy |= other.busy;
        self.until = self.until.into_iter().chain(other.until).min();
        for hold in other.holds {
            match self.holds.iter_mut().find(|known| known.cause == hold.cause) {
                Some(known) => known.tasks.extend(hold.tasks),
                None => self.holds.push(hold),
            }
        }
    }
}

impl Halt {
    pub fn emit(event: Event) -> Self {
        Self::Emit(Box::new(event))
    }

    pub fn busy() -> Self {
        Self::Wait(Wait { busy: true, ..Wait::default() })
    }

    pub fn hold(cause: Cause) -> Self {
        Self::hold_tasks(cause, Vec::new())
    }

    pub fn hold_tasks(cause: Cause, tasks: Vec<TaskId>) -> Self {
        let until = if let Cause::Agent { until, waits: true, .. } = cause { until } else { None };
        Self::Wait(Wait { busy: false, until, holds: vec![Hold { cause, tasks }] })
    }

    /// The cause, if this is a failure and not a pause.
    pub fn failure(&self) -> Option<&Cause> {
        let Self::Wait(wait) = self else { return None };
        wait.holds.iter().map(|hold| &hold.cause).find(|cause| !cause.is_pause())
    }
}

pub(super) struct Context<'a> {
    pub state: &'a State,
    pub run: &'a Run,
    pub now: Timestamp,
    pub reached: Cell<Milestone>,
}

impl<'a> Context<'a> {
    pub fn since(&self, first: StepId) -> impl DoubleEndedIterator<Item = &'a Step> + use<'a> {
        self.run.steps[first.0..].iter()
    }

    /// The last of `earlier`, once it has come to an outcome of its own. With none, `action` begins.
    pub fn need(
        &self,
        earlier: impl DoubleEndedIterator<Item = &'a Step>,
        action: impl FnOnce() -> Action,
    ) -> Flow<(&'a Step, &'a Outcome)> {
        let mut earlier = earlier.rev();
        let Some(step) = earlier.next() else { return Err(self.begin(action())) };
        match step.outcome.as_ref().ok_or_else(Halt::busy)? {
            Outcome::Cut(Cut::Stopped | Cut::DiskFull) => Err(self.begin(action())),
            Outcome::Cut(Cut::Lost) if earlier.filter(|step| step.cut() == Some(Cut::Lost)).count() < MOST_LOSSES => {
                Err(self.begin(action()))
            }
            Outcome::Cut(_) | Outcome::Error(_) => Err(Halt::hold(Cause::Step(step.id))),
            Outcome::WorkMissing(missing) => {
                Err(Halt::hold_tasks(Cause::WorkMissing(missing.clone()), missing.tasks.clone()))
            }
            outcome => Ok((step, outcome)),
        }
    }

    pub fn begin(&self, action: Action) -> Halt {
        if let Some(pause) = &self.run.pause {
            return Halt::hold(Cause::Paused(pause.clone()));
        }
        // The steps of one task share a log, and the run's own also a worktree and the run branch. That holds even if
        // the step under way is no longer needed.
        let is_conflicting = |step: &Step| step.action.task() == action.task() && !can_overlap(&step.action, &action);
        let is_taken = self.run.running().any(is_conflicting);
        if is_taken || self.run.lacks_place(&action) {
            return Halt::busy();
        }
        let missing: Vec<String> = self.run.missing.iter().filter(|name| self.uses(&action, name)).cloned().collect();
        if missing.is_empty() { Halt::emit(Event::Began(action)) } else { Halt::hold(Cause::Secrets(missing)) }
    }

    /// Returns whether the job of `action` waits for `secret`, since it would fail for the wrong reason without it.
    /// That is a secret that the job gets. Where the plan passes all of them, a model vendor's key matters only to that
    /// vendor's CLI and to commands that act as agents.
    fn uses(&self, action: &Action, secret: &str) -> bool {
        let policy = SecretPolicy::from_plan(&self.run.plan);
        let is_passed = match action {
            Action::Turn(turn) => {
                self.run.agent(&turn.agent).is_ok_and(|agent| policy.is_passed_to_agent(secret, agent))
            }
            _ => policy.is_shared(secret),
        };
        if !is_passed {
            return false;
        }
        let vendor = AgentKind::reading(secret).filter(|_| policy.shared.is_none());
        match action {
            Action::Turn(turn) => self
                .run
                .agent(&turn.agent)
                .is_ok_and(|agent| !agent.kind.is_cli() || vendor.is_none_or(|vendor| vendor == agent.kind)),
            Action::Prepare { .. } => vendor.is_none() && self.run.plan.setup.is_some(),
            Action::Check { .. } | Action::Hardware { .. } | Action::Precondition { .. } => vendor.is_none(),
            Action::CompareTests(request) => vendor.is_none() && request.runs_cross_checks,
            _ => false,
        }
    }

    /// Moves `task` to the stage that `flow` came to, or holds it if that failed. `None` leaves it as it is.
    pub fn for_task(&self, task: &Task, flow: Flow<Option<Stage>>) -> Flow<()> {
        let moved = |stage| Halt::emit(Event::Moved { task: task.id().clone(), stage });
        let mut halt = match flow {
            Ok(stage) => return stage.map_or(Ok(()), |stage| Err(moved(stage))),
            Err(halt) => halt.failure().map(|cause| moved(Stage::Held(cause.clone()))).unwrap_or(halt),
        };
        if let Halt::Wait(wait) = &mut halt {
            wait.holds.iter_mut().for_each(|hold| hold.tasks.push(task.id().clone()));
        }
        Err(halt)
    }
}

/// Returns whether one action is a check and the other a verifier's turn. They have a worktree and a log each.
fn can_overlap(first: &Action, second: &Action) -> bool {
    let is_check = |action: &Action| matches!(action, Action::Check { .. });
    let is_verifier = |action: &Action| matches!(action, Action::Turn(Turn { duty: Duty::Verify { .. }, .. }));
    (is_check(first) && is_verifier(second)) || (is_verifier(first) && is_check(second))
}

/// Flows side by side: one that waits keeps no other from going on.
#[derive(Default)]
pub(super) struct Together(Option<Wait>);

impl Together {
    pub fn add(&mut self, flow: Flow<()>) -> Flow<()> {
        match flow {
            Err(Halt::Wait(wait)) => self.0.get_or_insert_default().join(wait),
            other => return other,
        }
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_none()
    }

    /// Whether all that could still be done would need more budget.
    pub fn is_out_of_money(&self) -> bool {
        self.0.as_ref().is_some_and(|wait| !wait.busy && wait.holds.iter().any(|hold| hold.cause == Cause::Budget))
    }

    pub fn wake_at(&mut self, until: Option<Timestamp>) {
        self.0.iter_mut().for_each(|wait| wait.join(Wait { until, ..Wait::default() }));
    }

    pub fn finish(self) -> Flow<()> {
        self.0.map_or(Ok(()), |wait| Err(Halt::Wait(wait)))
    }
}

/// For a step that only explains a failure: if it fails as well, the failure is dealt with without it.
pub(super) fn optional(flow: Flow<&Step>) -> Flow<Option<StepId>> {
    match flow {
        Ok(step) => Ok(Some(step.id)),
        Err(halt) if halt.failure().is_some() => Ok(None),
        Err(halt) => Err(halt),
    }
}
