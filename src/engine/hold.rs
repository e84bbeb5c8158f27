//! Why something waits for the owner, or for an agent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub cause: Cause,
    /// The tasks that wait on it.
    pub tasks: Vec<TaskId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The step ended in an error, was cut too often, or its worker failed or gave up.
    Step(StepId),
    /// A writing role changed nothing in this turn.
    NoChange(StepId),
    /// The work is partial, and has stopped making progress or used all its rounds.
    Partial(PartialWork),
    Rejected(Vec<Violation>),
    Conflict(Vec<String>),
    BaseConflict(Vec<String>),
    Checks(StepId),
    /// The checks exit 0 and run no test. The step is the check of the base, which ran some.
    NoTests(StepId),
    /// The run branch fails the checks without the tasks that wait to land.
    BaseChecks(StepId),
    /// The base fails the checks and has not been repaired, so the run has stopped.
    BaseFailure(StepId),
    /// CI failed or came to no pass, or GitHub refused. The step is the last try.
    Ci(StepId),
    /// The standing `onayla` has not been given.
    Unpublished,
    /// A failed hardware gate, or one that passed with changed references.
    Hardware(HardwareHold),
    /// The same diff failed the hardware gate in an earlier run, in this way.
    FailedBefore(String),
    /// The change seems to loosen an existing test, threshold or gate.
    Weakened(Vec<Violation>),
    /// The verifier or the reviewer did not pass the work.
    Verdict(StepId),
    /// Every model that could judge wrote some of the work.
    NoReviewer,
    MergeRefused(String),
    /// The base or the run branch has moved since the run was verified. Only reports find this.
    Outdated,
    /// The owner moved the run branch, and it lacks the work of landed tasks.
    WorkMissing(MissingWork),
    /// `until` is when the agent should be back, and `waits` whether the run then goes on by itself.
    Agent {
        agent: String,
        end: TurnEnd,
        until: Option<Timestamp>,
        waits: bool,
    },
    Budget,
    /// These tasks failed one after another, so the run starts no more. Only reports find this.
    FailureStreak(Vec<TaskId>),
    /// The owner is at work in the task's worktree.
    TakenOver,
    Secrets(Vec<String>),
    Paused(Pause),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HardwareHold {
    pub gate: StepId,
    pub failed: bool,
    pub look: Option<StepId>,
    pub on_base: Option<StepId>,
    pub diagnosis: Option<StepId>,
}

/// Why a whole run stands still until `resume`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    Owner,
    /// The run's processes were gone, as after a reboot.
    Interrupted,
    DiskFull,
    /// These files of the owner's checkout changed while an unconfined worker ran.
    Strayed(Vec<String>),
}

/// What `kabul` can release. Failed checks and rejected changes are not among them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiver {
    HardwareFailure,
    References,
    Weakening,
    Verdict,
    NoReviewer,
}

impl Cause {
    pub fn waiver(&self) -> Option<Waiver> {
        match self {
            Self::Hardware(hold) if hold.failed => Some(Waiver::HardwareFailure),
            Self::Hardware(_) => Some(Waiver::References),
            Self::Weakened(_) | Self::NoTests(_) => Some(Waiver::Weakening),
            Self::Verdict(_) => Some(Waiver::Verdict),
            Self::NoReviewer => Some(Waiver::NoReviewer),
            _ => None,
        }
    }

    /// The step whose verdict a `kabul` would be about.
    pub fn verdict(&self) -> Option<StepId> {
        match self {
            Self::Verdict(step) | Self::Hardware(HardwareHold { gate: step, failed: true, .. }) => Some(*step),
            _ => None,
        }
    }

    /// Whether the work is sound and only has to wait.
    pub fn is_pause(&self) -> bool {
        matches!(
            self,
            Self::Agent { .. }
                | Self::Budget
                | Self::TakenOver
                | Self::Secrets(_)
                | Self::Paused(_)
                | Self::Unpublished
                | Self::WorkMissing(_)
        )
    }
}

impl Waiver {
    pub fn name(self) -> &'static str {
        match self {
            Self::HardwareFailure => "a failed hardware gate",
            Self::References => "changed reference images",
            Self::Weakening => "a weakened test or check",
            Self::Verdict => "a judge's objection",
            Self::NoReviewer => "the lack of an independent review",
        }
    }
}

/// The owner's `kabul`, bound to what they were shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub task: TaskId,
    pub waiver: Waiver,
    pub verdict: Option<StepId>,
    /// The run branch and its base, or with no base the task's own commit.
    pub commit: CommitId,
    pub base: Option<CommitId>,
}
