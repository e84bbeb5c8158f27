//! Tasks that landed according to the journal, and whose commits the owner has since removed from a branch.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Action, Cause, CommitId, Outcome, Run, RunId, Stage, StepId, Task, TaskId};
use crate::text;

/// Landed tasks whose work is on neither the run branch nor the base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MissingWork {
    pub tasks: Vec<TaskId>,
    /// The last tip of the run branch that had their work. `None` if git has pruned that commit.
    pub last_tip: Option<CommitId>,
    /// The current tip, if it has commits that are in neither `last_tip` nor the base.
    pub diverged_tip: Option<CommitId>,
    /// The work tree in which the run branch is checked out.
    pub checkout: Option<PathBuf>,
}

impl MissingWork {
    /// Returns the shell command that moves the branch of `run` to `commit`.
    pub fn format_restore_command(&self, run: &RunId, commit: &CommitId) -> String {
        match &self.checkout {
            Some(checkout) => format!("git -C {} reset --keep {commit}", text::shell_word(&checkout.to_string_lossy())),
            None => format!("git branch -f {} {commit}", run.branch()),
        }
    }
}

impl Run {
    /// Returns the tip of the run branch after the last step that updated it, or `None` before the first such step.
    pub fn get_last_branch_tip(&self) -> Option<&CommitId> {
        self.steps.iter().rev().find_map(|step| match (&step.action, step.outcome.as_ref()?) {
            (Action::Integrate { .. }, Outcome::Integrated(integration)) => Some(&integration.candidate.commit.id),
            (Action::Land(landing), Outcome::Done) => Some(&landing.to),
            (_, Outcome::Logged(books)) => Some(&books.to.id),
            _ => None,
        })
    }

    /// Returns whether a hold reports that the run branch lacks the work of `task`.
    pub fn is_work_missing(&self, task: &Task) -> bool {
        let mut holds = self.standing.holds.iter();
        holds.any(|hold| matches!(&hold.cause, Cause::WorkMissing(missing) if missing.tasks.contains(task.id())))
    }

    /// Returns the tasks whose merge the owner removed from the base, and that have not landed again.
    pub fn list_tasks_removed_from_base(&self) -> Vec<TaskId> {
        let removals = self.steps.iter().filter_map(|step| match &step.outcome {
            Some(Outcome::RemovedFromBase(tasks)) => Some(tasks),
            _ => None,
        });
        let is_unlanded = |id: &&TaskId| self.task(id.as_str()).is_ok_and(|task| !task.landed);
        removals.flatten().filter(is_unlanded).cloned().collect()
    }

    /// Records that the base no longer has the work of the merged tasks `task_ids`.
    pub(super) fn mark_removed_from_base(&mut self, task_ids: &[TaskId]) {
        let next_step = StepId(self.steps.len());
        let reason = format!("it was merged, and its commits were then removed from {}", self.plan.base);
        for task in self.tasks.iter_mut().filter(|task| task_ids.contains(task.id())) {
            task.landed = false;
            task.merged = false;
            task.landing = None;
            task.enter(Stage::Left(reason.clone()), next_step);
        }
    }
}
