//! What the engine can ask for. Each action is safe to carry out again after a crash.

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Make the run branch at the base's tip.
    Open,
    /// Give the task a worktree, and run `setup` in it.
    Prepare {
        task: TaskId,
        start: Start,
    },
    Turn(Turn),
    /// Screen and commit what is in the task's worktree.
    Collect {
        task: TaskId,
        footing: Footing,
    },
    /// Bring the run branch up to date with the tasks and the base.
    Integrate {
        land: Vec<(TaskId, CommitId)>,
        by_hand: Vec<TaskId>,
        without: Vec<TaskId>,
        with_base: bool,
    },
    Check {
        commit: Commit,
        commands: Vec<String>,
        /// The task, if this verifies one alone in a spare place.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        alone: Option<TaskId>,
        /// Whether all that earlier checks left is removed first.
        #[serde(default, skip_serializing_if = "is_default")]
        clean: bool,
        /// The tree that the change builds on. `None` if `commit` is a base.
        #[serde(default, skip_serializing_if = "is_default")]
        parent: Option<TreeId>,
        /// The failed check of the same tree that this one repeats.
        #[serde(default, skip_serializing_if = "is_default")]
        rerun_of: Option<StepId>,
    },
    CompareTests(ComparisonRequest),
    /// The hardware gate, with the references of `base`. `key` is `None` when the base itself is tried.
    Hardware {
        commit: CommitId,
        base: CommitId,
        key: Option<HardwareKey>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        alone: Option<TaskId>,
        /// Whether all that earlier builds left is removed first.
        #[serde(default, skip_serializing_if = "is_default")]
        clean: bool,
    },
    /// Merge these onto the run branch's tip, with their Status lines, and move nothing.
    Assemble {
        land: Vec<(TaskId, CommitId)>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        alone: Option<TaskId>,
    },
    /// Move the run branch to a verified candidate.
    Land(Landing),
    /// Save what is left in the task's worktree, and give it back.
    Vacate {
        task: TaskId,
    },
    /// Read the specs as an architect's commit has them.
    Survey {
        task: TaskId,
        commit: CommitId,
    },
    /// Read the backlog at `commit`, and the feature branches. With `failure`, those checks are the only work.
    Read {
        commit: CommitId,
        failure: Option<StepId>,
        /// Branches to pass over, and why.
        taken: Vec<(String, String)>,
    },
    /// Screen the commits that a task's branch had before the run. With `merges`, they become the task's commit.
    Adopt {
        task: TaskId,
        commit: CommitId,
        merges: bool,
    },
    /// Commit the bookkeeping for these tasks, to their branches and to the run branch.
    Log {
        tasks: Vec<TaskId>,
    },
    /// Push a task's commit, or with `None` the run branch's, and open or update its pull request.
    Propose {
        task: Option<TaskId>,
        commit: CommitId,
    },
    /// Look at that commit's CI, once.
    Poll {
        task: Option<TaskId>,
        commit: CommitId,
        pull: PullRequest,
    },
    /// The owner's own command, in their checkout.
    Precondition {
        command: String,
    },
    /// Make the merge commit, and move nothing.
    Compose {
        commit: Commit,
        base: CommitId,
        message: String,
    },
    /// Move the base to the merge commit.
    Advance {
        base: CommitId,
        merge: CommitId,
    },
    /// Save what is left in the run's worktrees, and give them back.
    Release,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub from: CommitId,
    pub to: CommitId,
    pub tasks: Vec<TaskId>,
    /// The evidence that it rests on. `None` where there was no such step to pass.
    pub checks: Option<StepId>,
    pub gate: Option<StepId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comparison: Option<StepId>,
}

/// What a task's worktree holds when a round of work starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// The run branch.
    Tip,
    /// The run branch merged with this commit, conflict markers and all.
    Merge(CommitId),
    /// What the last round left. `saved` restores it if the worktree is gone.
    Keep { footing: Footing, saved: Option<CommitId> },
}

/// What a task's changes are measured from, and what its commit is built on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Footing {
    pub parents: Vec<CommitId>,
    pub tree: TreeId,
    /// Files with conflicts. They count as within the task's scope.
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub duty: Duty,
    pub role: String,
    pub agent: String,
    pub thread: Option<Thread>,
    /// From 1.
    pub attempt: usize,
    /// Whether it takes up a turn that was cut short.
    pub continues: bool,
    pub budget_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Duty {
    Work {
        task: TaskId,
        footing: Footing,
    },
    Verify {
        commit: Commit,
        base: CommitId,
    },
    /// Sign off a task's own diff.
    Review {
        task: TaskId,
        commit: CommitId,
    },
    /// Say why a task's commit failed, and what to do about it.
    Consult {
        task: TaskId,
        commit: CommitId,
        failure: Box<Cause>,
    },
    /// Look at the renders of a hardware gate.
    Look {
        gate: StepId,
    },
    /// Find why a hardware gate failed.
    Diagnose {
        gate: StepId,
    },
}

impl Action {
    pub fn task(&self) -> Option<&TaskId> {
        match self {
            Self::Prepare { task, .. }
            | Self::Collect { task, .. }
            | Self::Vacate { task }
            | Self::Adopt { task, .. }
            | Self::Survey { task, .. } => Some(task),
            Self::Check { alone, .. } | Self::Hardware { alone, .. } | Self::Assemble { alone, .. } => alone.as_ref(),
            Self::Turn(turn) => turn.duty.task(),
            Self::CompareTests(request) => request.task.as_ref(),
            Self::Propose { task, .. } | Self::Poll { task, .. } => task.as_ref(),
            _ => None,
        }
    }

    /// The name of the log that its job writes, if it has a job.
    pub fn log(&self) -> Option<&str> {
        match self {
            Self::Prepare { task, .. } => Some(task.as_str()),
            Self::Turn(turn) => Some(turn.duty.task().map_or(&turn.role, TaskId::as_str)),
            Self::Check { alone, .. } => Some(alone.as_ref().map_or("checks", TaskId::as_str)),
            Self::Hardware { alone, .. } => Some(alone.as_ref().map_or("hardware", TaskId::as_str)),
            Self::CompareTests(request) if request.runs_cross_checks => {
                Some(request.task.as_ref().map_or("checks", TaskId::as_str))
            }
            Self::Precondition { .. } => Some("precondition"),
            _ => None,
        }
    }

    /// As the subject of a sentence.
    pub fn name(&self) -> String {
        match self {
            Self::Open => "making the run branch".into(),
            Self::Prepare { .. } => "preparing the worktree".into(),
            Self::Turn(turn) => format!("the {} ({})", turn.role, turn.agent),
            Self::Collect { .. } => "collecting the work".into(),
            Self::Integrate { .. } => "integrating".into(),
            Self::Check { rerun_of: Some(_), .. } => "the rerun of the checks".into(),
            Self::Check { .. } => "the checks".into(),
            Self::CompareTests(_) => "comparing the tests".into(),
            Self::Hardware { key: Some(_), .. } => "the hardware gate".into(),
            Self::Hardware { key: None, .. } => "the hardware gate on the base".into(),
            Self::Assemble { .. } => "assembling a candidate".into(),
            Self::Land(_) => "landing".into(),
            Self::Vacate { .. } => "giving the worktree back".into(),
            Self::Survey { .. } => "reading the specs".into(),
            Self::Read { .. } => "reading the backlog".into(),
            Self::Adopt { .. } => "screening the branch".into(),
            Self::Log { .. } => "the bookkeeping".into(),
            Self::Precondition { .. } => "the precondition".into(),
            Self::Propose { .. } => "publishing".into(),
            Self::Poll { .. } => "reading CI".into(),
            Self::Compose { .. } => "making the merge commit".into(),
            Self::Advance { .. } => "moving the base".into(),
            Self::Release => "saving the worktrees".into(),
        }
    }
}

impl Duty {
    pub fn task(&self) -> Option<&TaskId> {
        match self {
            Self::Work { task, .. } | Self::Review { task, .. } | Self::Consult { task, .. } => Some(task),
            _ => None,
        }
    }
}
