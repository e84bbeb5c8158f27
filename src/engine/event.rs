//! Everything that can happen to a run. This is the journal's format: a change here needs a migration.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub run: RunId,
    pub at: Timestamp,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Planned(Box<Plan>),
    /// The owner typed `baslat`.
    Started(Environment),
    /// Its step has the next free id.
    Began(Action),
    Ended {
        step: StepId,
        outcome: Outcome,
    },
    Moved {
        task: TaskId,
        stage: Stage,
    },
    Paused(Pause),
    /// With `wait`, usage limits are waited out instead of being tried at once.
    Resumed {
        wait: bool,
        budget_usd: Option<f64>,
    },
    /// The names of the run's secrets, and of those whose values are not at hand.
    Secrets {
        names: Vec<String>,
        missing: Vec<String>,
    },
    /// The owner asked for the checks and the verifier to run again.
    Rechecked,
    /// The owner asked for a retry, which is what lets a failed hardware gate run again.
    Retried {
        task: TaskId,
        round: Round,
    },
    /// It is added to the note of the task's round.
    Said {
        task: TaskId,
        text: String,
        how: Delivery,
    },
    /// The base or the run branch moved.
    Outdated,
    /// A chore that the playbook has come up with.
    Added {
        task: TaskPlan,
        start: Start,
    },
    /// A candidate failed, and these halves of it are tried in turn.
    Split([Vec<TaskId>; 2]),
    /// These landed tasks failed in a clean checkout together. They come off the run branch and are queued again.
    Requeued(Vec<TaskId>),
    /// The task passed the checks and the hardware gate by itself, in a spare place.
    PassedAlone(TaskId),
    /// The run's time or its budget is used up, so its jobs are stopped.
    TimeUp,
    /// The night's work is over.
    Closed,
    /// The owner typed `birlestir` ahead, for whatever this run fully verifies.
    StandingApproval,
    /// What has landed so far was merged under the standing approval, and the run goes on.
    Merged,
    /// The owner typed `birlestir`, now or ahead.
    Approved {
        commit: Commit,
        base: CommitId,
        is_standing: bool,
    },
    MergeRefused(String),
    /// The owner typed `kabul`.
    Accepted(Acceptance),
    /// The owner typed `onayla`, for one try at this push.
    Publishing(Publication),
    Published(Published),
    /// The owner typed `onayla` ahead, for the run's own branches.
    StandingPush,
    /// The owner asked for the CI of this held task to be read again.
    AskedAgain(TaskId),
    /// Only the worktrees remain to be saved.
    Ending {
        state: RunState,
        reason: Option<String>,
    },
    Stands(Standing),
    Cleaned,
}

/// The approving client's environment, less the values of its secrets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub public: BTreeMap<String, String>,
    pub secrets: Vec<String>,
}

/// Where a run stands, as `decide` last found it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub state: RunState,
    pub reached: Milestone,
    /// Those of the run as a whole. A task that is held before it lands has its cause in its stage.
    pub holds: Vec<Hold>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    #[default]
    Planned,
    Running,
    Paused,
    Interrupted,
    Blocked,
    Collected,
    Integrated,
    Verified,
    Finished,
    Merged,
    Aborted,
    Failed,
}

/// The last stage that passed whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Milestone {
    #[default]
    None,
    Collected,
    Integrated,
    Verified,
}

impl RunState {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Merged | Self::Aborted | Self::Failed)
    }

    pub fn is_moving(self) -> bool {
        matches!(self, Self::Running | Self::Collected | Self::Integrated)
    }
}
