//! One piece of work, and the stage that it is at.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub plan: TaskPlan,
    pub stage: Stage,
    /// The first step that can belong to this stage.
    pub since: StepId,
    pub steps: Vec<StepId>,
    pub worktree: Option<PathBuf>,
    pub footing: Option<Footing>,
    /// Its last collected commit.
    pub commit: Option<CommitId>,
    /// What its collected commits changed.
    pub changes: Vec<Change>,
    /// Whether any of its work is on the run branch.
    pub landed: bool,
    pub saved: Option<Saved>,
    pub weakens: Vec<Violation>,
    /// Whether its last collected commit changes tests, or the configuration that selects them.
    pub changes_tests: bool,
    /// Whether it was taken off the run branch to be verified in a clean checkout, and has not landed since.
    pub is_requeued: bool,
    /// Whether it holds a worktree.
    pub is_seated: bool,
    /// Each failure since the owner last sent it back.
    pub failures: Vec<Cause>,
    /// Verdicts before this step no longer answer for it.
    pub retried: StepId,
    /// The owner asked for it after the night's end, so the clock does not stop it.
    pub is_overtime: bool,
    /// Whether it has passed by itself since it joined the merge queue.
    pub passed_alone: bool,
    /// Whether it was left for want of a dependency.
    pub was_waiting: bool,
    /// The step that landed it from the merge queue.
    pub landing: Option<StepId>,
    /// Whether the base has it, under a standing approval.
    pub merged: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Open(Round),
    /// Collected, and waiting to land.
    Ready,
    /// Signed off, and in the merge queue.
    Queued,
    /// It goes to a fixer or to the owner, once the cause is found.
    Failed(Cause),
    /// It does not land in this run, for this reason. What there is of it is on its branch.
    Left(String),
    /// The owner finished it by hand, and it waits to land.
    ByHand,
    Landed,
    /// It passed QA, and waits on its branch for a later pass to review it.
    Built,
    /// A role that only reads has left its report.
    Reported,
    Held(Cause),
    Dropped,
}

/// One go at a task, which may take several turns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub role: String,
    pub start: Start,
    /// What went wrong last time.
    pub after: Option<Cause>,
    /// What the owner has said about it.
    pub note: Option<String>,
    pub hands: Hands,
    /// The number of consecutive rounds before this one that left the work partial.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub continuation_count: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Who works in a round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hands {
    Worker,
    Owner,
    /// The owner has left the worktree, and what is in it is collected.
    Returned,
}

/// How the owner's words reach a worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    WithinTurn,
    Resumed,
    NextTurn,
}

impl Round {
    pub fn new(role: &str, start: Start, after: Option<&Cause>) -> Self {
        Self {
            role: role.to_owned(),
            start,
            after: after.cloned(),
            note: None,
            hands: Hands::Worker,
            continuation_count: 0,
        }
    }
}

impl Task {
    pub fn new(plan: TaskPlan) -> Self {
        let start = plan.first_start();
        Self::starting(plan, start)
    }

    pub fn starting(plan: TaskPlan, start: Start) -> Self {
        let round = Round::new(plan.first_role(), start, None);
        Self {
            stage: plan.spec().and_then(|spec| spec.obstacle.clone()).map_or(Stage::Open(round), Stage::Left),
            plan,
            since: StepId::default(),
            weakens: Vec::new(),
            changes_tests: false,
            is_requeued: false,
            is_seated: false,
            failures: Vec::new(),
            retried: StepId::default(),
            is_overtime: false,
            passed_alone: false,
            was_waiting: false,
            landing: None,
            merged: false,
            steps: Vec::new(),
            worktree: None,
            footing: None,
            commit: None,
            changes: Vec::new(),
            landed: false,
            saved: None,
        }
    }

    pub fn id(&self) -> &TaskId {
        &self.plan.id
    }

    /// The hardware failure that its work brought from an earlier run, unless the owner has asked for a retry since.
    pub fn failed_before(&self) -> Option<&(String, String)> {
        self.plan.spec()?.carried.as_ref()?.failed_gate.as_ref().filter(|_| self.retried == StepId::default())
    }

    pub fn is_unstarted(&self) -> bool {
        self.steps.is_empty() && matches!(self.stage, Stage::Open(_))
    }

    /// Whether it has begun, and may yet land without the owner.
    pub fn is_under_way(&self) -> bool {
        !self.steps.is_empty() && matches!(self.stage, Stage::Open(_) | Stage::Ready | Stage::Queued | Stage::Failed(_))
    }

    pub(super) fn enter(&mut self, stage: Stage, since: StepId) {
        if let Stage::Failed(cause) = &stage {
            self.failures.push(cause.clone());
        }
        self.landed = stage == Stage::Landed || (self.landed && stage != Stage::Dropped);
        self.is_requeued &= !matches!(stage, Stage::Landed | Stage::ByHand);
        (self.stage, self.since, self.passed_alone, self.was_waiting) = (stage, since, false, false);
    }

    pub(super) fn note(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Prepared { worktree, footing } => {
                (self.worktree, self.footing) = (Some(worktree.clone()), Some(footing.clone()));
            }
            Outcome::Collected { commit, changes, weakens, changes_tests, .. } => {
                self.changes_tests = *changes_tests;
                self.weakens.clone_from(weakens);
                (self.commit, self.saved) = (Some(commit.clone()), None);
                self.changes.retain(|old| changes.iter().all(|new| new.path != old.path));
                self.changes.extend_from_slice(changes);
            }
            Outcome::Released { saved } => {
                self.saved = saved.first().map(|(_, saved)| saved.clone()).or(self.saved.take())
            }
            Outcome::Turned { saved: Some(saved), .. } | Outcome::Rejected { saved, .. } => {
                self.saved = Some(saved.clone());
            }
            _ => {}
        }
    }
}
