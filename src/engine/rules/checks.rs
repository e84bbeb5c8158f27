//! Running the checks on a tree: in a warm or a clean checkout, and once more after a failure.

use crate::engine::flow::{Context, Flow, Halt, optional};
use crate::engine::verify::Trial;
use crate::engine::{Action, Candidate, Cause, Commit, Evidence, Outcome, Run, Step, StepId, Task, TaskId, TreeId};

pub struct CheckRequest {
    pub commit: Commit,
    /// The tree that the change builds on. `None` if `commit` is itself a base.
    pub parent: Option<TreeId>,
    pub commands: Vec<String>,
    /// Whether only a result from a clean checkout is accepted. `reuse_build` overrides it.
    pub requires_clean: bool,
    /// The task that owns the step, if it is not the run's own.
    pub task: Option<TaskId>,
    /// A failure from before this step is run again, because a worker has since found nothing to change.
    pub rerun_before: StepId,
}

impl CheckRequest {
    /// Returns a request to check `commit`, which contains no change that is under test.
    pub fn for_base(commit: Commit, commands: Vec<String>, requires_clean: bool) -> Self {
        Self { commit, parent: None, commands, requires_clean, task: None, rerun_before: StepId::default() }
    }
}

impl<'a> Context<'a> {
    /// Returns the step that passed, or `None` if the plan has no checks for `trial`.
    ///
    /// Holds with `Cause::Checks` once the tree has failed twice.
    pub fn check(&self, trial: &Trial<'a>) -> Flow<Option<StepId>> {
        let commands = select_commands(self.run, trial);
        if commands.is_empty() {
            return Ok(None);
        }
        let last_collections = trial.tasks.iter().filter_map(|task| self.run.find_last_collection(task));
        let step = self.require_check(CheckRequest {
            commit: trial.candidate.commit.clone(),
            parent: trial.candidate.base_tree.clone(),
            commands,
            requires_clean: trial.requires_clean,
            task: trial.alone.cloned(),
            rerun_before: last_collections.max().unwrap_or_default(),
        })?;
        if step.is_good() { Ok(Some(step.id)) } else { Err(Halt::hold(Cause::Checks(step.id))) }
    }

    /// Returns the check that decides `request`: a pass, or a failure that has been run again.
    pub fn require_check(&self, request: CheckRequest) -> Flow<&'a Step> {
        let run = self.run;
        let requires_clean = request.requires_clean && !run.plan.reuse_build;
        let attempts = run.list_check_attempts(&request.commit.tree, &request.commands, requires_clean);
        let last_failure = match attempts.iter().copied().rfind(|step| step.evidence().is_some()) {
            Some(pass) if pass.is_good() => return Ok(pass),
            last_result => last_result,
        };
        // A warm rerun could pass on what the failed clean run left. A third run rules out stale build output.
        let reruns_clean = last_failure.is_some_and(|failure| failure.is_clean() || failure.is_rerun());
        // Whether the change edited a flaky test depends on the parent, so under another one the rerun is judged anew.
        let is_edited_flake = |step: &Step| step.evidence().is_some_and(Evidence::has_edited_flake);
        let has_other_parent =
            |step: &Step| request.parent.is_some() && step.get_parent_tree() != request.parent.as_ref();
        let is_final = |step: &Step| match is_edited_flake(step) {
            true => !has_other_parent(step),
            false => step.is_rerun() && step.id >= request.rerun_before,
        };
        let rerun_of =
            last_failure.and_then(|step| if is_edited_flake(step) { step.get_repeated_check() } else { Some(step.id) });
        let action = Action::Check {
            commit: request.commit,
            commands: request.commands,
            alone: request.task,
            clean: requires_clean || (reruns_clean && !run.plan.reuse_build),
            parent: request.parent.clone(),
            rerun_of,
        };
        let (step, _) = self.need(attempts.iter().copied(), || action.clone())?;
        if is_final(step) { Ok(step) } else { Err(self.begin(action)) }
    }

    /// Returns the check of the commit that `trial` builds on, and runs `commands` there if there is none.
    ///
    /// Returns `None` if that check ends in an error of its own.
    pub fn require_baseline(
        &self,
        trial: &Trial<'a>,
        commands: &[String],
        requires_clean: bool,
    ) -> Flow<Option<&'a Step>> {
        let Some(base) = trial.candidate.get_base_commit() else { return Ok(None) };
        let is_sufficient = |step: &&Step| step.is_good() && (!requires_clean || step.is_clean());
        if let Some(step) = self.run.find_full_check(&base.tree).filter(is_sufficient) {
            return Ok(Some(step));
        }
        let request = CheckRequest::for_base(base, commands.to_vec(), requires_clean);
        let step = optional(self.require_check(CheckRequest { task: trial.alone.cloned(), ..request }))?;
        Ok(step.map(|id| self.run.step(id)))
    }

    /// Like `check`, but after a failure it also checks the commit that `trial` builds on, for the report.
    pub fn check_with_baseline(&self, trial: &Trial<'a>) -> Flow<Option<StepId>> {
        let result = self.check(trial);
        if let Some(failure) = get_failed_check(&result) {
            let failure = self.run.step(failure);
            let requires_clean = trial.requires_clean || self.run.has_earlier_warm_pass(failure);
            self.require_baseline(trial, failure.get_check_commands(), requires_clean)?;
        }
        result
    }

    /// Checks a team's run branch. If it fails in a clean checkout after a warm pass, the hold names the first task whose
    /// own commit fails there too, so that the owner can drop it and merge the rest.
    pub fn check_team_branch(&self, trial: &Trial<'a>) -> Flow<()> {
        let result = self.check_with_baseline(trial);
        let Some(failure) = get_failed_check(&result) else { return result.map(drop) };
        let failure = self.run.step(failure);
        if !self.run.has_earlier_warm_pass(failure) || self.run.find_base_failure(failure).is_some() {
            return result.map(drop);
        }
        for task in &trial.tasks {
            let Some(commit) = self.run.find_collected_commit(task) else { continue };
            let request = CheckRequest::for_base(commit, failure.get_check_commands().to_vec(), true);
            let parent = trial.candidate.base_tree.clone();
            let step = optional(self.require_check(CheckRequest { parent, ..request }))?;
            if step.is_some_and(|id| !self.run.step(id).is_good()) {
                return Err(Halt::hold_tasks(Cause::Checks(failure.id), vec![task.id().clone()]));
            }
        }
        result.map(drop)
    }
}

fn get_failed_check<T>(result: &Flow<T>) -> Option<StepId> {
    match result.as_ref().err()?.failure()? {
        Cause::Checks(step) => Some(*step),
        _ => None,
    }
}

/// Returns the commands for `trial`. In the merge queue, `docs_checks` apply only on top of a tree that has passed.
fn select_commands(run: &Run, trial: &Trial) -> Vec<String> {
    let candidate = trial.candidate;
    let has_passing_parent = || {
        let tip = run.candidate().filter(|tip| tip.commit.id == candidate.base);
        tip.is_some_and(|tip| tip.changes.is_empty() || run.check_steps(tip).next_back().is_some_and(Step::is_good))
    };
    // The night playbook's work may be a fix for a base that fails.
    if trial.is_queued && (run.plan.night().is_some() || !has_passing_parent()) {
        run.plan.full_checks(&candidate.changes)
    } else {
        run.checks_for(candidate)
    }
}

impl Run {
    /// Returns the checks of `tree` that the owner has not voided with a recheck, oldest first.
    fn list_checks_of<'a>(&'a self, tree: &TreeId) -> impl DoubleEndedIterator<Item = &'a Step> {
        let is_on_tree = move |step: &&Step| step.get_checked_commit().is_some_and(|commit| commit.tree == *tree);
        self.steps[self.rechecked.0..].iter().filter(is_on_tree)
    }

    /// Returns the steps that count as attempts to run `commands` on `tree`, oldest first.
    fn list_check_attempts(&self, tree: &TreeId, commands: &[String], requires_clean: bool) -> Vec<&Step> {
        let is_attempt = |step: &&Step| {
            let is_equivalent = step.get_check_commands() == commands
                || step.is_running()
                || (step.is_good() && self.is_substitute_pass(step, requires_clean));
            is_equivalent && (!requires_clean || step.is_clean())
        };
        self.list_checks_of(tree).filter(is_attempt).collect()
    }

    /// Returns whether a pass of other commands is accepted, as `docs_checks` are on top of a tree that passed.
    fn is_substitute_pass(&self, step: &Step, requires_clean: bool) -> bool {
        let full_check = step.get_checked_commit().and_then(|commit| self.find_full_check(&commit.tree));
        let is_accepted = |check: &Step| check.is_good() && (!requires_clean || check.is_clean());
        self.plan.shift().is_some() && full_check.is_some_and(is_accepted)
    }

    /// Returns the last result of the full checks on `tree`, or on a tree that differs only by documentation that
    /// passed `docs_checks`, or by takim's own log entries.
    pub fn find_full_check(&self, tree: &TreeId) -> Option<&Step> {
        let mut tree = tree;
        // The bound ends a cycle, which a change and its revert would form.
        for _ in 0..self.steps.len() {
            let is_full = |step: &&Step| step.get_check_commands().starts_with(&self.plan.checks);
            let results = || self.list_checks_of(tree).filter(|step| step.evidence().is_some());
            if let Some(step) = results().rfind(is_full) {
                return Some(step);
            }
            let docs_parent = results().filter(|step| step.is_good()).find_map(Step::get_parent_tree);
            let log_commit = || self.steps.iter().filter_map(Step::books).find(|books| books.to.tree == *tree);
            tree = docs_parent.or_else(|| Some(&log_commit()?.from)).filter(|parent| *parent != tree)?;
        }
        None
    }

    /// Returns the failed check of the tree that the failed check `step` builds on.
    pub fn find_base_failure(&self, step: &Step) -> Option<&Step> {
        let result = self.list_checks_of(step.get_parent_tree()?).rfind(|check| check.evidence().is_some());
        result.filter(|check| !check.is_good())
    }

    /// Returns whether what the check or hardware gate `step` ran on had passed it before, in a warm worktree.
    pub fn has_earlier_warm_pass(&self, step: &Step) -> bool {
        let has_same_subject = |earlier: &Step| match (&earlier.action, &step.action) {
            (Action::Check { commit: first, .. }, Action::Check { commit: second, .. }) => first.tree == second.tree,
            (Action::Hardware { key: Some(first), .. }, Action::Hardware { key: Some(second), .. }) => {
                first.tree == second.tree
            }
            _ => false,
        };
        let is_warm_pass = |earlier: &Step| earlier.is_good() && !earlier.is_clean();
        step.is_clean()
            && self.steps[..step.id.0].iter().any(|earlier| is_warm_pass(earlier) && has_same_subject(earlier))
    }

    /// Returns the last check of `candidate` that has a result.
    pub fn find_check_result(&self, candidate: &Candidate) -> Option<&Step> {
        self.check_steps(candidate).rfind(|step| step.evidence().is_some())
    }

    /// Returns whether the checks and the hardware gate that `candidate` needs have results from a clean checkout.
    pub fn has_clean_evidence(&self, candidate: &Candidate) -> bool {
        let check = self.find_check_result(candidate);
        let gate = candidate.hardware.as_ref().map(|key| self.gate_steps(key).next_back());
        let is_clean_result = |step: Option<&Step>| step.and_then(Step::evidence).is_some_and(|result| result.is_clean);
        let needs_check = !self.checks_for(candidate).is_empty();
        (needs_check || gate.is_some()) && (!needs_check || is_clean_result(check)) && gate.is_none_or(is_clean_result)
    }

    fn find_last_collection(&self, task: &Task) -> Option<StepId> {
        self.steps_of(task).rfind(|step| matches!(step.action, Action::Collect { .. })).map(|step| step.id)
    }

    fn find_collected_commit(&self, task: &Task) -> Option<Commit> {
        self.steps_of(task).rev().find_map(|step| match &step.outcome {
            Some(Outcome::Collected { commit, tree: Some(tree), .. }) => {
                Some(Commit { id: commit.clone(), tree: tree.clone() })
            }
            _ => None,
        })
    }
}

impl Step {
    pub fn get_checked_commit(&self) -> Option<&Commit> {
        if let Action::Check { commit, .. } = &self.action { Some(commit) } else { None }
    }

    /// Returns an empty list unless the step is a check.
    pub fn get_check_commands(&self) -> &[String] {
        if let Action::Check { commands, .. } = &self.action { commands } else { &[] }
    }

    fn get_parent_tree(&self) -> Option<&TreeId> {
        if let Action::Check { parent, .. } = &self.action { parent.as_ref() } else { None }
    }

    /// Returns the failed check that this step runs again.
    pub fn get_repeated_check(&self) -> Option<StepId> {
        if let Action::Check { rerun_of, .. } = self.action { rerun_of } else { None }
    }

    fn is_rerun(&self) -> bool {
        self.get_repeated_check().is_some()
    }

    /// Returns whether the step ran in a clean checkout or, until it has a result, whether it was asked to.
    pub fn is_clean(&self) -> bool {
        let is_requested =
            matches!(self.action, Action::Check { clean: true, .. } | Action::Hardware { clean: true, .. });
        self.evidence().map_or(is_requested, |evidence| evidence.is_clean)
    }
}

impl Evidence {
    fn has_edited_flake(&self) -> bool {
        self.flaky_tests.iter().any(|test| test.is_edited)
    }

    /// Returns whether the shell could not find or execute the command that failed.
    pub fn is_command_missing(&self) -> bool {
        matches!(self.ran.last().and_then(|result| result.code), Some(126 | 127))
    }
}

impl Candidate {
    /// Returns `None` for a candidate from journal format 1, which did not record the base's tree.
    pub fn get_base_commit(&self) -> Option<Commit> {
        Some(Commit { id: self.base.clone(), tree: self.base_tree.clone()? })
    }

    /// Returns whether the candidate is from journal format 1, whose checks never required a clean checkout.
    pub fn predates_clean_checks(&self) -> bool {
        self.base_tree.is_none()
    }
}
