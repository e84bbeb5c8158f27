//! What can come of an action.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Prepared {
        worktree: PathBuf,
        footing: Footing,
    },
    /// `strayed` names files of the owner's checkout that changed while an unconfined worker ran.
    Turned {
        result: TurnResult,
        saved: Option<Saved>,
        strayed: Vec<String>,
    },
    /// `weakens` are the places where it seems to loosen an existing test, threshold or check.
    Collected {
        commit: CommitId,
        changes: Vec<Change>,
        weakens: Vec<Violation>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ignored: Option<Ignored>,
        /// The tree of `commit`.
        #[serde(default, skip_serializing_if = "is_default")]
        tree: Option<TreeId>,
        /// Whether the commit changes tests, or the configuration that selects them.
        #[serde(default, skip_serializing_if = "is_default")]
        changes_tests: bool,
        #[serde(default, skip_serializing_if = "WorkProgress::is_empty")]
        progress: WorkProgress,
    },
    /// An unattended run is open, and ends at this time.
    OpenUntil(Timestamp),
    /// Every spec that is not done.
    Surveyed(Vec<TaskPlan>),
    Read(Box<Agenda>),
    Logged(Books),
    Proposed(PullRequest),
    Polled(CiReport),
    /// GitHub cannot answer now, and should not be asked before `until`.
    Later {
        why: String,
        until: Option<Timestamp>,
    },
    Conflicted(Vec<String>),
    Unchanged,
    Rejected {
        violations: Vec<Violation>,
        saved: Saved,
    },
    Integrated(Integration),
    Tested(Evidence),
    TestsCompared(TestComparison),
    Composed {
        merge: CommitId,
    },
    /// The base or the run branch is no longer where the approval saw it.
    Outdated,
    /// The run branch lacks the work of landed tasks, so the step changed nothing.
    WorkMissing(MissingWork),
    /// The base no longer has the work of these merged tasks. The step changed nothing, and runs again.
    RemovedFromBase(Vec<TaskId>),
    Released {
        saved: Vec<(TaskId, Saved)>,
    },
    Cut(Cut),
    Error(String),
}

/// Files that a worker wrote within its scope, and that are in no commit because git ignores them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ignored {
    /// The first few of those that are kept in `private`, and how many more are.
    pub paths: Vec<String>,
    pub more: usize,
    pub private: PathBuf,
    /// The first few that were too large to keep.
    pub unkept: Vec<String>,
}

/// Where work that did not land is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub reference: String,
    pub commit: CommitId,
    /// Holds the files that may not be in git, if there were any.
    pub private: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    /// Lines added and removed. `None` for a binary file.
    pub lines: Option<(usize, usize)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub path: String,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Integration {
    /// The tasks that did not land, and their conflicting files.
    pub conflicts: Vec<(TaskId, Vec<String>)>,
    /// Files in which the base conflicts with the run branch. With any, `candidate` does not contain its base.
    pub base_conflicts: Vec<String>,
    pub candidate: Candidate,
}

/// The run branch's tip, as it would be merged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub commit: Commit,
    pub base: CommitId,
    /// The tree of `base`. Journal format 1 did not record it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base_tree: Option<TreeId>,
    /// Whether the run branch has commits that takim did not make. It is determined only when the base is merged in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_owner_commits: bool,
    pub changes: Vec<Change>,
    /// `None` if nothing that the hardware gate covers changed.
    pub hardware: Option<HardwareKey>,
}

/// What a hardware verdict is bound to: digests over the gate's paths and references.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HardwareKey {
    /// Of those files in the tree. A pass holds for every tree with this digest.
    pub tree: String,
    /// Of the changes to them. A failure sticks to it as well, wherever the base goes.
    pub diff: String,
}

/// The verdict of the checks or of a hardware gate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub ran: Vec<Ran>,
    pub failure: Option<String>,
    /// The end of the log, if it failed.
    pub tail: String,
    /// `None` is the supervisor's own machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub device: Option<String>,
    pub queued: Duration,
    pub renders: Vec<Render>,
    /// References that the change replaces, adds or removes: the base's as `reference`, the new one as `candidate`.
    pub changed_references: Vec<Render>,
    /// Whether the worktree held nothing from an earlier commit or check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_clean: bool,
    /// `None` if no test runner's output was recognised.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests: Option<TestCounts>,
    /// The tests that failed in the previous run on this tree, and passed in this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky_tests: Vec<FlakyTest>,
    /// The owner's files whose mode or timestamp changed meanwhile, where the sandbox cannot prevent that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_metadata: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub command: String,
    pub code: Option<i32>,
    pub took: Duration,
}
