//! Comparing the tests that ran on a change with those that ran on the commit that it builds on.
//!
//! A change that edits tests is compared in full before its review. Each candidate of the merge queue, and then the run
//! branch, is compared by test id only, and reports the differences that no earlier comparison explains.

use std::time::Duration;

use crate::engine::flow::{Context, Flow, Halt, optional};
use crate::engine::verify::Trial;
use crate::engine::{
    Action, Candidate, Cause, ComparisonRequest, Landing, Outcome, Run, Stage, Step, StepId, Task, TestComparison,
    TestCounts, TreeId, Violation,
};

impl<'a> Context<'a> {
    /// Returns the stage that `task` moves to if its own change fails the checks, or `None` if it goes on to review.
    pub fn measure_task_tests(&self, task: &'a Task) -> Flow<Option<Stage>> {
        let run = self.run;
        let is_measurable = || run.has_test_results() && !run.is_suite_too_slow();
        let Some(commit) = task.commit.as_ref().filter(|_| task.changes_tests && is_measurable()) else {
            return Ok(None);
        };
        let assemble =
            Action::Assemble { land: vec![(task.id().clone(), commit.clone())], alone: Some(task.id().clone()) };
        let earlier = run.steps_of(task).filter(|step| step.id >= task.retried && step.action == assemble);
        let (_, candidate) = self.assembled(earlier, || assemble.clone())?;
        let trial =
            Trial { candidate, tasks: vec![task], is_queued: true, alone: Some(task.id()), requires_clean: false };
        let result = self.check_in_queue(&trial).and_then(|_| self.compare_tests(&trial, true, Vec::new()));
        let Err(halt) = result else { return Ok(None) };
        match halt.failure() {
            // The merge queue reports a run branch that fails without the task.
            Some(Cause::BaseChecks(_)) => Ok(None),
            Some(cause @ (Cause::Checks(_) | Cause::NoTests(_))) => Ok(Some(Stage::Failed(cause.clone()))),
            _ => Err(halt),
        }
    }

    /// Returns the comparison of a candidate of the merge queue.
    ///
    /// Holds with `Cause::Weakened` if the candidate loses tests that the comparisons of its tasks do not explain.
    pub fn compare_candidate_tests(&self, trial: &Trial<'a>) -> Flow<Option<StepId>> {
        let measurements = trial.tasks.iter().filter_map(|task| self.run.find_task_comparison(task));
        let step = self.compare_tests(trial, false, measurements.map(|step| step.id).collect())?;
        let weakenings = step.and_then(Step::get_comparison).map_or(&[][..], |comparison| &comparison.weakenings);
        if !weakenings.is_empty() {
            self.unless_accepted(Cause::Weakened(weakenings.to_vec()), trial, |_| true)?;
        }
        Ok(step.map(|step| step.id))
    }

    /// Returns the comparison of an unattended run's branch with the base.
    pub fn compare_branch_tests(&self, trial: &Trial<'a>, runs_cross_checks: bool) -> Flow<Option<&'a Step>> {
        let landings = trial.tasks.iter().filter_map(|task| self.run.find_landing(task));
        let mut explained_by: Vec<StepId> = landings.filter_map(|landing| landing.comparison).collect();
        explained_by.sort();
        explained_by.dedup();
        self.compare_tests(trial, runs_cross_checks, explained_by)
    }

    /// Returns the comparison of `trial`, whose checks have passed, or `None` if no results can be compared.
    ///
    /// Holds with `Cause::NoTests` if the base ran tests and `trial` ran none.
    pub fn compare_tests(
        &self,
        trial: &Trial<'a>,
        runs_cross_checks: bool,
        explained_by: Vec<StepId>,
    ) -> Flow<Option<&'a Step>> {
        let run = self.run;
        let commit = &trial.candidate.commit;
        let Some(base) = trial.candidate.get_base_commit() else { return Ok(None) };
        let Some(check) = run.find_full_check(&commit.tree) else { return Ok(None) };
        let is_team = run.plan.shift().is_none();
        let may_have_tests = run.has_test_results() || (is_team && trial.tasks.iter().any(|task| task.changes_tests));
        let has_baseline = run.find_full_check(&base.tree).is_some();
        if !may_have_tests || (!has_baseline && run.is_suite_too_slow()) {
            return Ok(None);
        }
        let Some(baseline) = self.require_baseline(trial, check.get_check_commands(), false)? else { return Ok(None) };
        let count_tests = |step: &Step| step.get_test_counts().map_or(0, TestCounts::total);
        if check.get_test_counts().is_some_and(|counts| counts.total() == 0) && count_tests(baseline) > 0 {
            self.unless_accepted(Cause::NoTests(baseline.id), trial, |_| true)?;
        }
        if baseline.id == check.id || count_tests(check) + count_tests(baseline) == 0 {
            return Ok(None);
        }
        let request = ComparisonRequest {
            base,
            commit: commit.clone(),
            baseline: baseline.id,
            check: check.id,
            runs_cross_checks,
            explained_by,
            task: trial.alone.cloned(),
        };
        let action = Action::CompareTests(request);
        let earlier = run.steps[check.id.0..].iter().filter(|step| step.action == action);
        // If the comparison itself fails, the findings from the diff apply.
        let step = optional(self.need(earlier, || action.clone()).map(|(step, _)| step))?;
        Ok(step.map(|id| run.step(id)))
    }

    /// Checks a candidate of the merge queue. Holds with `Cause::BaseChecks` if the run branch fails without it.
    pub fn check_in_queue(&self, trial: &Trial<'a>) -> Flow<Option<StepId>> {
        // These changes may be the repair of a run branch that fails.
        if self.run.plan.night().is_some() || trial.tasks.iter().any(|task| task.plan.is_base_repair()) {
            return self.check(trial);
        }
        self.check_with_baseline(trial).map_err(|halt| match halt.failure() {
            Some(Cause::Checks(step)) if let Some(base) = self.run.find_base_failure(self.run.step(*step)) => {
                Halt::hold(Cause::BaseChecks(base.id))
            }
            _ => halt,
        })
    }
}

impl Run {
    /// Returns whether the output of any check of the run was recognised.
    pub fn has_test_results(&self) -> bool {
        self.steps.iter().any(|step| step.get_test_counts().is_some())
    }

    /// Returns whether even the fastest passing warm check took longer than `limits.test_comparison`.
    pub fn is_suite_too_slow(&self) -> bool {
        let is_warm_pass = |step: &&Step| matches!(step.action, Action::Check { clean: false, .. }) && step.is_good();
        let results = self.steps.iter().filter(is_warm_pass).filter_map(Step::evidence);
        let durations = results
            .filter(|evidence| evidence.tests.is_some())
            .map(|evidence| evidence.ran.iter().map(|result| result.took).sum::<Duration>());
        durations.min().is_some_and(|fastest| fastest > self.plan.limits.get_test_comparison_timeout())
    }

    /// Returns the full comparison of the task's current commit, from before its review.
    pub fn find_task_comparison<'a>(&'a self, task: &'a Task) -> Option<&'a Step> {
        let mut since_collection =
            self.steps_of(task).rev().take_while(|step| !matches!(step.outcome, Some(Outcome::Collected { .. })));
        since_collection.find(|step| step.get_comparison().is_some())
    }

    /// Returns the last comparison of `candidate` with its base.
    pub fn find_comparison(&self, candidate: &Candidate) -> Option<&Step> {
        let is_of_candidate = |request: &ComparisonRequest| {
            request.commit.tree == candidate.commit.tree && Some(&request.base.tree) == candidate.base_tree.as_ref()
        };
        let mut results = self.steps[self.rechecked.0..].iter().filter(|step| step.get_comparison().is_some());
        results.rfind(|step| step.get_comparison_request().is_some_and(is_of_candidate))
    }

    /// Returns the weakenings in the task's commit: measured if its tests were compared, and otherwise from its diff.
    pub fn get_weakenings<'a>(&'a self, task: &'a Task) -> &'a [Violation] {
        let comparison = self.find_task_comparison(task).and_then(Step::get_comparison);
        comparison.map_or(&task.weakens, |comparison| &comparison.weakenings)
    }

    pub fn find_landing(&self, task: &Task) -> Option<&Landing> {
        if let Action::Land(landing) = &self.step(task.landing?).action { Some(landing) } else { None }
    }

    /// Returns whether the landed `task` changed tested behaviour or may have added a race, so that only the owner
    /// may merge it.
    pub fn requires_manual_merge(&self, task: &Task) -> bool {
        let comparison = self.find_task_comparison(task).and_then(Step::get_comparison);
        let mut flaky_commits =
            self.steps.iter().filter(|step| step.has_new_flake()).filter_map(Step::get_checked_commit);
        comparison.is_some_and(|comparison| comparison.behaviour_change_count > 0)
            || flaky_commits.any(|commit| self.is_candidate_of(task, &commit.tree))
    }

    /// Returns whether `tree` was assembled with any version of the work of `task`.
    fn is_candidate_of(&self, task: &Task, tree: &TreeId) -> bool {
        self.steps.iter().any(|step| match (&step.action, &step.outcome) {
            (Action::Assemble { land, .. }, Some(Outcome::Integrated(integration))) => {
                integration.candidate.commit.tree == *tree && land.iter().any(|(id, _)| id == task.id())
            }
            _ => false,
        })
    }

    /// Returns whether the run branch as a whole has a new flaky test, or a change to its tests that no task explains.
    pub fn has_branch_warning(&self, candidate: &Candidate) -> bool {
        let comparison = self.find_comparison(candidate).and_then(Step::get_comparison);
        self.check_steps(candidate).any(Step::has_new_flake)
            || comparison
                .is_some_and(|comparison| !comparison.weakenings.is_empty() || comparison.behaviour_change_count > 0)
    }
}

impl Step {
    pub fn get_test_counts(&self) -> Option<TestCounts> {
        self.evidence()?.tests
    }

    pub fn get_comparison_request(&self) -> Option<&ComparisonRequest> {
        if let Action::CompareTests(request) = &self.action { Some(request) } else { None }
    }

    pub fn get_comparison(&self) -> Option<&TestComparison> {
        if let Some(Outcome::TestsCompared(comparison)) = &self.outcome { Some(comparison) } else { None }
    }

    fn has_new_flake(&self) -> bool {
        self.evidence().is_some_and(|evidence| evidence.flaky_tests.iter().any(|test| !test.is_preexisting))
    }
}
