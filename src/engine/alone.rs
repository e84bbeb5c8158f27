//! What spare places do while the merge queue verifies its candidate: each verifies a waiting task alone, on the run
//! branch's tip. That lands nothing. It finds the culprits side by side, so that the candidate of the rest passes.

use super::flow::*;
use super::verify::Trial;
use super::*;

impl<'a> Context<'a> {
    /// Passes once no task is being verified alone.
    pub fn verify_alone(&self) -> Flow<()> {
        let (run, spare, mut all) = (self.run, self.run.plan.places.spare, Together::default());
        let queued = || run.tasks.iter().filter(|task| task.stage == Stage::Queued && !run.is_out_of_time(task));
        let begun: Vec<&Task> = queued().filter(|task| run.is_verified_alone(task)).collect();
        for task in &begun {
            all.add(self.try_alone(task))?;
        }
        if begun.len() < spare.checks.max(spare.hardware) {
            // With no candidate under way, the queue takes every task itself, or has the run branch to see to first.
            let batch = run.on_trial();
            let waits = |task: &&Task| !batch.is_empty() && !batch.contains(&task.id()) && !run.has_begun(task);
            let next = queued().filter(waits).filter(|task| gains(run, task)).min_by_key(|task| task.since);
            next.into_iter().try_for_each(|task| all.add(self.try_alone(task)))?;
        }
        all.finish()
    }

    fn try_alone(&self, task: &'a Task) -> Flow<()> {
        let id = task.id();
        let is_assembly = |step: &&Step| step.id >= task.since && matches!(step.action, Action::Assemble { .. });
        let land = Vec::from_iter(task.commit.clone().map(|commit| (id.clone(), commit)));
        let flow = || {
            let assemble = || Action::Assemble { land, alone: Some(id.clone()) };
            let candidate = self.assembled(self.run.steps_of(task).filter(is_assembly), assemble)?.1;
            let requires_clean = self.run.is_queue_clean(&[task]);
            let trial = Trial { candidate, tasks: vec![task], is_queued: true, alone: Some(id), requires_clean };
            self.check_in_queue(&trial)?;
            self.hardware(&trial)?;
            Err(Halt::emit(Event::PassedAlone(id.clone())))
        };
        // Its own step that no flow waits for any more, as when another's evidence has answered, ends first.
        match self.run.steps_of(task).any(Step::is_running) {
            true => Err(Halt::busy()),
            false => match flow().map_err(|halt| self.blame(halt, &[task])) {
                Err(halt) if matches!(halt.failure(), Some(Cause::BaseChecks(_))) => Err(halt),
                result => self.for_task(task, result),
            },
        }
    }
}

/// Whether it would use a spare place, and has no earlier verdict that only the queue knows how to honour.
fn gains(run: &Run, task: &Task) -> bool {
    let spare = run.plan.places.spare;
    let needs_gate = |hardware: &Hardware| task.changes.iter().any(|change| hardware.covers(&change.path));
    (spare.checks > 0 || run.plan.hardware.as_ref().is_some_and(needs_gate))
        && !task.plan.is_chore()
        && !run.requires_clean_queue
        && task.failed_before().is_none()
        && run.accepted.iter().all(|given| given.task != *task.id())
}

impl Run {
    /// Whether that has begun and come to no end. No candidate takes the task meanwhile, or a pass there could
    /// overtake a failure here.
    pub(super) fn is_verified_alone(&self, task: &Task) -> bool {
        task.stage == Stage::Queued && !task.passed_alone && self.has_begun(task)
    }

    /// Whether `action` has to wait for a place.
    pub(super) fn lacks_place(&self, action: &Action) -> bool {
        let runs_checks = |action: &Action| match action {
            Action::CompareTests(request) => request.runs_cross_checks,
            _ => matches!(action, Action::Check { .. }),
        };
        let is_gate = |action: &Action| matches!(action, Action::Hardware { .. });
        let count_running =
            |is_kind: &dyn Fn(&Action) -> bool| self.running().filter(|step| is_kind(&step.action)).count();
        let spare = self.plan.places.spare;
        (runs_checks(action) && count_running(&runs_checks) > spare.checks)
            || (is_gate(action) && count_running(&is_gate) > spare.hardware)
    }

    /// The tasks of the candidate that a hardware gate of the merge queue ran on.
    pub(super) fn tried_by(&self, gate: StepId) -> Option<&[(TaskId, CommitId)]> {
        let owner = self.step(gate).action.task();
        let earlier = self.steps[..gate.0].iter().rev().filter(|step| step.action.task() == owner);
        earlier.map(|step| &step.action).find_map(|action| match action {
            Action::Assemble { land, .. } => Some(Some(&land[..])),
            Action::Integrate { .. } => Some(None),
            _ => None,
        })?
    }
}
