//! The merge queue: the tasks that are signed off are verified together on the run branch's tip, and land together.
//! A candidate that fails is split until the culprit stands alone.

use super::flow::*;
use super::verify::Trial;
use super::*;

impl<'a> Context<'a> {
    /// Passes once nothing waits to land. Chores alone are worth a verification only with `flush`.
    pub fn queue(&self, shift: &Shift, flush: bool) -> Flow<()> {
        let run = self.run;
        let is_own = |step: &&Step| step.action.task().is_none();
        // What was begun for a candidate that is no more ends first, since worktrees and logs are shared.
        if run.running().filter(is_own).any(|step| step.id < run.queue) {
            return Err(Halt::busy());
        }
        let assembled =
            || self.since(run.queue).filter(|step| matches!(step.action, Action::Assemble { alone: None, .. }));
        let batch = match assembled().next_back() {
            Some(Step { action: Action::Assemble { land, .. }, .. }) => land.clone(),
            _ => {
                self.keep_up(shift)?;
                self.next_batch(flush)
            }
        };
        if batch.is_empty() {
            return Ok(());
        }
        let tasks: Vec<&Task> = batch.iter().filter_map(|(id, _)| run.task(id.as_str()).ok()).collect();
        self.assembled(assembled(), || Action::Assemble { land: batch.clone(), alone: None })
            .and_then(|(assembly, candidate)| self.land(assembly, candidate, &tasks))
            .map_err(|halt| self.blame(halt, &tasks))
    }

    /// A task that conflicts leaves the queue.
    pub(super) fn assembled(
        &self,
        earlier: impl DoubleEndedIterator<Item = &'a Step>,
        action: impl FnOnce() -> Action,
    ) -> Flow<(StepId, &'a Candidate)> {
        let (step, outcome) = self.need(earlier, action)?;
        let Outcome::Integrated(integration) = outcome else { return Err(Halt::hold(Cause::Step(step.id))) };
        let Some((task, files)) = integration.conflicts.first() else { return Ok((step.id, &integration.candidate)) };
        Err(Halt::emit(Event::Moved { task: task.clone(), stage: Stage::Failed(Cause::Conflict(files.clone())) }))
    }

    fn next_batch(&self, flush: bool) -> Vec<(TaskId, CommitId)> {
        let run = self.run;
        let repair = run.find_base_repair().filter(|repair| run.is_checking_base() && repair.is_under_way());
        let is_free = |task: &&Task| {
            let awaits_repair = repair.is_some_and(|repair| repair.id() != task.id());
            task.stage == Stage::Queued && !run.is_verified_alone(task) && !awaits_repair && self.can_join_batch(task)
        };
        let mut queued: Vec<&Task> = self.run.tasks.iter().filter(is_free).collect();
        // Chores go first, since they may hold the very spec of another task.
        queued.sort_by_key(|task| (!task.plan.is_chore(), task.since, task.landing));
        let among = |ids: &Vec<TaskId>| Vec::from_iter(queued.iter().copied().filter(|task| ids.contains(task.id())));
        match self.run.suspects.iter().map(among).find(|suspects| !suspects.is_empty()) {
            // Those that passed alone ride along, unless that would hide who is to blame.
            Some(suspects) if suspects.len() > 1 && suspects.iter().all(|task| !task.passed_alone) => {
                queued.retain(|task| task.passed_alone || suspects.iter().any(|suspect| suspect.id() == task.id()))
            }
            Some(suspects) => queued = suspects,
            None if !flush && queued.iter().all(|task| task.plan.is_chore()) => queued.clear(),
            None => {}
        }
        // Only on its own can a task's diff be told to be the one that failed before.
        if let Some(first) = queued.iter().position(|task| task.failed_before().is_some()) {
            queued.truncate(first.max(1));
        }
        // Each task of the night playbook has QA of its own.
        queued.truncate(if self.run.plan.night().is_some() { 1 } else { usize::MAX });
        while let Some(prerequisite) = self.find_prerequisite_outside(&queued) {
            queued = vec![prerequisite];
        }
        queued.into_iter().filter_map(|task| Some((task.id().clone(), task.commit.clone()?))).collect()
    }

    fn land(&self, assembly: StepId, candidate: &'a Candidate, tasks: &[&'a Task]) -> Flow<()> {
        if let ([task], Some(key)) = (tasks, &candidate.hardware)
            && let Some((_, failure)) = task.failed_before().filter(|(diff, _)| *diff == key.diff)
        {
            return Err(Halt::hold(Cause::FailedBefore(failure.clone())));
        }
        // Evidence that the owner has since voided must not undo a landing that is under way.
        let landed = || self.since(assembly).filter(|step| matches!(step.action, Action::Land(_)));
        let landing = match landed().next_back() {
            Some(Step { action: Action::Land(landing), .. }) => landing.clone(),
            _ => {
                let requires_clean = self.run.is_queue_clean(tasks);
                let trial = Trial { candidate, tasks: tasks.to_vec(), is_queued: true, alone: None, requires_clean };
                let checks = self.check_in_queue(&trial)?;
                let comparison = self.compare_candidate_tests(&trial)?;
                if let Some(task) = tasks.iter().find(|task| task.plan.stays_on_branch() && !task.landed) {
                    return Err(Halt::emit(Event::Moved { task: task.id().clone(), stage: Stage::Built }));
                }
                let gate = self.hardware(&trial)?;
                let tasks = tasks.iter().map(|task| task.id().clone()).collect();
                Landing {
                    from: candidate.base.clone(),
                    to: candidate.commit.id.clone(),
                    tasks,
                    checks,
                    gate,
                    comparison,
                }
            }
        };
        // Done, the tasks have landed and this candidate is over. So the one outcome left is that the branch had moved.
        self.need(landed(), || Action::Land(landing))?;
        Err(Halt::emit(Event::Outdated))
    }

    pub(super) fn blame(&self, halt: Halt, tasks: &[&Task]) -> Halt {
        let Some(cause) = halt.failure().cloned() else { return halt };
        let stage = match (&cause, tasks) {
            // git's own trouble, as with a run branch that is in the owner's hands, says nothing about any task.
            (Cause::Step(step), _) if self.run.step(*step).action.log().is_none() => return halt,
            (Cause::BaseChecks(_), _) | (_, []) => return halt,
            (Cause::Checks(_) | Cause::NoTests(_) | Cause::Hardware(HardwareHold { failed: true, .. }), [_]) => {
                Stage::Failed(cause)
            }
            (_, [_]) => Stage::Held(cause),
            _ => return Halt::emit(Event::Split(halves(tasks))),
        };
        Halt::emit(Event::Moved { task: tasks[0].id().clone(), stage })
    }

    /// Between candidates: takes dropped tasks off the run branch, and merges under a standing approval.
    fn keep_up(&self, shift: &Shift) -> Flow<()> {
        let run = self.run;
        let merges = shift.auto_merge && run.merges_unattended();
        let integration =
            self.integrate(merges || run.closed || run.plan.night().is_some() || run.is_checking_base())?;
        if !merges || !integration.base_conflicts.is_empty() || integration.candidate.changes.is_empty() {
            return Ok(());
        }
        self.verify_branch(&integration.candidate)?;
        if run.has_branch_warning(&integration.candidate) || !self.is_green(&integration.candidate.commit.id)? {
            return Ok(());
        }
        let Candidate { commit, base, .. } = integration.candidate.clone();
        Err(Halt::emit(Event::Approved { commit, base, is_standing: true }))
    }

    /// Once the night is over: passes if the merge gate is open, as it is for what landed even while tasks are held.
    pub fn morning(&self) -> Flow<()> {
        let integration = self.integrate(true)?;
        if !integration.base_conflicts.is_empty() {
            return Err(Halt::hold(Cause::BaseConflict(integration.base_conflicts.clone())));
        }
        if !integration.candidate.changes.is_empty() {
            return self
                .verify_branch(&integration.candidate)
                .and_then(|()| self.ci(None, &integration.candidate.commit.id));
        }
        if self.run.tasks.iter().any(|task| matches!(task.stage, Stage::Held(_))) {
            return Err(Halt::Wait(Wait::default()));
        }
        let state = if self.run.merge_commit().is_some() { RunState::Merged } else { RunState::Finished };
        Err(Halt::emit(Event::Ending { state, reason: None }))
    }
}

/// The parts in which a failed candidate is tried again, the one more likely to pass first.
fn halves(tasks: &[&Task]) -> [Vec<TaskId>; 2] {
    let ids = |is_in: fn(&Task) -> bool| Vec::from_iter(tasks.iter().filter(|it| is_in(it)).map(|it| it.id().clone()));
    let (chores, work) = (ids(|task| task.plan.is_chore()), ids(|task| !task.plan.is_chore()));
    let (passed, untried) = (ids(|task| task.passed_alone), ids(|task| !task.passed_alone));
    let mut first = match untried.len() {
        _ if !chores.is_empty() && !work.is_empty() => return [chores, work],
        0 => passed,
        1 => return [passed, untried],
        _ => untried,
    };
    let second = first.split_off(first.len() / 2);
    [first, second]
}

impl Run {
    /// A standing approval covers no hold, so it lapses while the branch carries what the owner let in or sent back.
    pub fn merges_unattended(&self) -> bool {
        let is_by_owner = |task: &Task| {
            task.landed
                && !task.merged
                && (task.landing.is_none()
                    || task.stage != Stage::Landed
                    || self.accepted.iter().any(|given| given.task == *task.id())
                    || self.requires_manual_merge(task))
        };
        self.is_standing_given
            && !self.closed
            && self.time_up.is_none()
            && self.refusal.is_none()
            && !self.tasks.iter().any(is_by_owner)
            && self.accepted.iter().all(|given| given.base.is_none())
    }

    /// Returns whether the merge queue verifies `tasks` in a clean checkout. It does where a warm pass would only be
    /// followed by a clean check of the same tree: before an automatic merge, for a repair of the base, and for a night's one task at a time.
    pub(super) fn is_queue_clean(&self, tasks: &[&Task]) -> bool {
        let lands_in_night = self.plan.night().is_some() && tasks.iter().any(|task| !task.plan.stays_on_branch());
        let repairs_base = tasks.iter().any(|task| task.plan.is_base_repair());
        self.requires_clean_queue || lands_in_night || repairs_base || self.merges_unattended()
    }

    pub(super) fn is_landing(&self) -> bool {
        self.running().any(|step| matches!(step.action, Action::Land(_)))
    }
}
