//! The rule that an unattended run starts no new task after several in a row have failed.

use crate::engine::{Cause, Run, Stage, StepId, Task, TaskId, Verdict};

pub const DEFAULT_MAX_CONSECUTIVE_FAILURES: usize = 3;

impl Run {
    /// Returns the tasks that have been held after all their attempts since a task last landed, oldest first, if they
    /// reach the plan's limit. Retrying or dropping one takes it out of the count.
    pub fn find_failure_streak(&self) -> Option<Vec<TaskId>> {
        let limit = self.plan.limits.consecutive_failures.filter(|_| self.plan.shift().is_some())?;
        let last_success = self.tasks_of_work().filter_map(get_success_step).max();
        let is_in_streak = |task: &&Task| Some(task.since) > last_success && has_exhausted_attempts(self, task);
        let mut failed_tasks: Vec<&Task> = self.tasks_of_work().filter(is_in_streak).collect();
        failed_tasks.sort_by_key(|task| task.since);
        (failed_tasks.len() >= limit).then(|| failed_tasks.iter().map(|task| task.id().clone()).collect())
    }

    /// Returns the reason to record for a task that was ready to start, and never did.
    pub(in crate::engine) fn explain_unstarted_task(&self) -> String {
        match self.find_failure_streak() {
            Some(task_ids) => format!("not started, since {} tasks in a row were held", task_ids.len()),
            None if self.budget_usd.is_some_and(|budget_usd| self.get_charged_usd() >= budget_usd) => {
                "not started, since the budget is spent".into()
            }
            None => "its turn did not come in time".into(),
        }
    }
}

/// Returns the step at which `task` landed, or passed QA in a pass of the night playbook.
fn get_success_step(task: &Task) -> Option<StepId> {
    if task.stage == Stage::Built { Some(task.since) } else { task.landing }
}

/// Returns whether `task` is held because its work failed, as opposed to waiting for the owner's decision or answer.
fn has_exhausted_attempts(run: &Run, task: &Task) -> bool {
    let Stage::Held(cause) = &task.stage else { return false };
    let is_blocked =
        |step: &StepId| run.step(*step).result().is_some_and(|result| result.report.verdict == Some(Verdict::Blocked));
    match cause {
        Cause::Hardware(hold) => hold.failed,
        Cause::Step(step) | Cause::NoChange(step) => !is_blocked(step),
        Cause::Partial(_) | Cause::Rejected(_) => true,
        // Only a failure that a fixer could have been given is in this list.
        _ => task.failures.last() == Some(cause),
    }
}
