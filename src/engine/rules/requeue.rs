//! Verifying an unattended run's branch in a clean checkout, and finding the task that only passed in a warm one.
//!
//! The tasks that landed on warm results come off the run branch and go through the merge queue again, which from then
//! on uses clean checkouts. The queue's bisection isolates the failing task, and the rest land again.

use super::CheckRequest;
use crate::engine::flow::{Context, Flow, Halt};
use crate::engine::verify::Trial;
use crate::engine::{Action, Candidate, Cause, Event, Landing, Outcome, Run, Stage, Step, StepId, Task};

impl<'a> Context<'a> {
    /// Passes once the run branch as a whole has clean evidence.
    pub fn verify_branch(&self, candidate: &'a Candidate) -> Flow<()> {
        let trial = self.run.branch_trial(candidate, true);
        let select_check = |landing: &Landing| landing.checks;

        let checked = self.check(&trial);
        if matches!(get_failure(&checked), Some(Cause::Checks(_))) {
            if self.fails_clean_after_warm_pass()? {
                self.requeue_warm_landings(candidate, select_check)?;
            }
            return self.report_branch_failure(&trial);
        }
        checked?;

        let compared = self.compare_branch_tests(&trial, false);
        let comparison = compared.as_ref().ok().copied().flatten().and_then(Step::get_comparison);
        let has_lost_tests = comparison.is_some_and(|comparison| !comparison.weakenings.is_empty());
        if has_lost_tests || matches!(get_failure(&compared), Some(Cause::NoTests(_))) {
            self.requeue_warm_landings(candidate, select_check)?;
        }
        // One task may have loosened the test of what another one then broke.
        let is_combined = trial.tasks.iter().filter(|task| !task.plan.is_chore()).count() > 1;
        let changes_tests = trial.tasks.iter().any(|task| task.changes_tests);
        if compared?.is_some() && is_combined && changes_tests && !self.run.is_suite_too_slow() {
            self.compare_branch_tests(&trial, true)?;
        }

        let gate = candidate.hardware.as_ref().and_then(|key| self.run.gate_steps(key).next_back());
        if gate.is_some_and(|gate| self.run.has_failed(gate) && self.run.has_earlier_warm_pass(gate)) {
            self.requeue_warm_landings(candidate, |landing| landing.gate)?;
        }
        self.hardware(&trial).map(drop)
    }

    /// Returns whether each task that `task` builds on has landed, or can land before it.
    pub fn can_join_batch(&self, task: &Task) -> bool {
        let can_land = |other: &Task| other.stage == Stage::Queued && self.can_join_batch(other);
        self.run.list_unlanded_prerequisites(task).into_iter().all(can_land)
    }

    /// Returns a task that has to land before `batch`, because a member builds on it and it is not ahead of that member.
    pub fn find_prerequisite_outside(&self, batch: &[&'a Task]) -> Option<&'a Task> {
        batch.iter().enumerate().find_map(|(index, task)| {
            let is_ahead = |other: &Task| batch[..index].iter().any(|earlier| earlier.id() == other.id());
            self.run.list_unlanded_prerequisites(task).into_iter().find(|other| !is_ahead(other))
        })
    }

    /// Holds the run for the failed checks of its branch, and attributes them to the base if no task has landed.
    fn report_branch_failure(&self, trial: &Trial<'a>) -> Flow<()> {
        let run = self.run;
        let result = self.check_with_baseline(trial);
        match get_failure(&result) {
            Some(Cause::Checks(step))
                if !run.tasks_of_work().any(|task| task.landed)
                    && let Some(base) = run.find_base_failure(run.step(*step)) =>
            {
                Err(Halt::hold(Cause::BaseFailure(base.id)))
            }
            _ => result.map(drop),
        }
    }

    /// Returns whether the last landing passed only in a warm worktree. The run branch differs from that landing if
    /// the owner has committed since, and such a commit is not a task's fault.
    fn fails_clean_after_warm_pass(&self) -> Flow<bool> {
        let run = self.run;
        let last_check = run.list_unmerged_landings().last().and_then(|(_, landing)| landing.checks);
        let Some(warm_check) = last_check.map(|id| run.step(id)).filter(|check| !check.is_clean()) else {
            return Ok(false);
        };
        let Some(commit) = warm_check.get_checked_commit() else { return Ok(false) };
        let commands = if run.plan.checks.is_empty() { warm_check.get_check_commands() } else { &run.plan.checks };
        let step = self.require_check(CheckRequest::for_base(commit.clone(), commands.to_vec(), true))?;
        Ok(!step.is_good())
    }

    /// Requeues the tasks from the first landing whose `select_evidence` step is not clean. Passes if there is none.
    fn requeue_warm_landings(
        &self,
        candidate: &Candidate,
        select_evidence: fn(&Landing) -> Option<StepId>,
    ) -> Flow<()> {
        let run = self.run;
        let is_warm = |landing: &Landing| select_evidence(landing).is_some_and(|id| !run.step(id).is_clean());
        let landings = run.list_unmerged_landings();
        let tasks: Vec<&Task> =
            landings.into_iter().skip_while(|(_, landing)| !is_warm(landing)).map(|(task, _)| task).collect();
        // The owner's commits may build on the tasks, which then could not come off.
        let is_allowed = run.plan.overnight().is_some() && !run.plan.reuse_build && !candidate.has_owner_commits;
        if !is_allowed || tasks.is_empty() || !tasks.iter().all(|task| run.can_land_again(task)) {
            return Ok(());
        }
        Err(Halt::emit(Event::Requeued(tasks.iter().map(|task| task.id().clone()).collect())))
    }
}

fn get_failure<T>(result: &Flow<T>) -> Option<&Cause> {
    result.as_ref().err()?.failure()
}

impl Run {
    /// Returns the tasks that the merge queue landed and the base does not have, in the order of their landings.
    fn list_unmerged_landings(&self) -> Vec<(&Task, &Landing)> {
        let unmerged = self.tasks.iter().filter(|task| task.landed && !task.merged);
        let mut landings: Vec<_> = unmerged.filter_map(|task| Some((task, self.find_landing(task)?))).collect();
        landings.sort_by_key(|(task, _)| task.landing);
        landings
    }

    /// Returns whether the commit of `task` holds all of its work. That of a task that landed twice does not.
    fn can_land_again(&self, task: &Task) -> bool {
        let is_landing_of_task = |step: &&Step| {
            step.outcome == Some(Outcome::Done)
                && matches!(&step.action, Action::Land(landing) if landing.tasks.contains(task.id()))
        };
        task.stage == Stage::Landed && self.steps.iter().filter(is_landing_of_task).count() == 1
    }

    /// Returns the tasks that `task` builds on, and that a requeue has taken off the run branch.
    pub(in crate::engine) fn list_unlanded_prerequisites<'a>(&'a self, task: &'a Task) -> Vec<&'a Task> {
        if !self.requires_clean_queue {
            return Vec::new();
        }
        let dependencies = self.awaited_by(task).filter_map(|id| self.task(id.as_str()).ok());
        let repair = self.find_base_repair().filter(|repair| repair.id() != task.id());
        repair.into_iter().chain(dependencies).filter(|other| other.is_requeued).collect()
    }
}
