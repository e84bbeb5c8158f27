//! What a pass of the night playbook is made from, and what became of its tasks.

use serde::{Deserialize, Serialize};

use super::*;

/// At the root of a task's branch. It never reaches the run branch.
pub const BRANCH_LOG: &str = "agent-log.md";
/// At the root of the run branch.
pub const CARDS: &str = "agent-log.html";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Night {
    pub shift: Shift,
    pub backlog: String,
    /// Of the base's backlog as it was planned from. The plan is void if that has changed by its start.
    pub backlog_digest: String,
    pub repeat: bool,
    /// Paths, and the checks that are added when one of them is touched.
    pub targeted: Vec<(Scope, Vec<String>)>,
    pub routes: Routes,
    /// The unmerged runs that this one holds, newest first. Its branch starts at the first one's.
    pub builds_on: Vec<RunId>,
    /// What the first pass will find if the checks pass.
    pub expected: Agenda,
}

/// In order: the first that fits is chosen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Routes(pub Vec<Route>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub role: String,
    /// Matched at any depth.
    pub paths: Scope,
    pub keywords: Vec<String>,
}

/// The work that each stage has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Agenda {
    pub bug: Option<TaskPlan>,
    pub reviews: Vec<TaskPlan>,
    pub feature: Option<TaskPlan>,
    /// Items and branches that are passed over, and why.
    pub skipped: Vec<(String, String)>,
}

impl Agenda {
    /// The tasks of the first stage that has any.
    pub fn due(&self) -> &[TaskPlan] {
        let stages = [self.bug.as_slice(), &self.reviews, self.feature.as_slice()];
        stages.into_iter().find(|tasks| !tasks.is_empty()).unwrap_or_default()
    }
}

/// A task whose branch outlives the run, and may hold the commits of others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub purpose: Purpose,
    pub branch: String,
    /// The key of its item in the backlog.
    pub item: Option<String>,
    /// Why it goes to its role.
    pub why: String,
    /// The branch's last commit of code, when it was read.
    pub seen: Option<CommitId>,
    /// The same, unless that has landed.
    pub from: Option<CommitId>,
    /// Who wrote `from`, as far as its commits say.
    pub authors: Authors,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Authors {
    pub agents: Vec<Agent>,
    pub models: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Of a bug or of failing checks. It lands.
    Fix,
    /// A fix on a feature's branch, which then needs a new review.
    Amend,
    Review,
    Feature,
}

impl Purpose {
    pub fn stage(self) -> &'static str {
        match self {
            Self::Fix | Self::Amend => "bug triage",
            Self::Review => "code review",
            Self::Feature => "feature",
        }
    }
}

/// What came of bookkeeping.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Books {
    /// The run branch before and after it.
    pub from: TreeId,
    pub to: Commit,
    /// What could not be written for a task.
    pub gaps: Vec<(TaskId, String)>,
}

/// Where a task has come to rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Landed,
    Built,
    ChangesRequested,
    NeedsDiscussion,
    /// Another go would end the same way, so later passes skip it.
    Blocked,
    /// It is taken up again once the run that holds it has ended.
    Held,
    Stopped,
}

impl Rest {
    pub fn name(self) -> &'static str {
        match self {
            Self::Landed => "landed",
            Self::Built => "built",
            Self::ChangesRequested => "request-changes",
            Self::NeedsDiscussion => "needs-discussion",
            Self::Blocked => "blocked",
            Self::Held => "held",
            Self::Stopped => "auto-stopped",
        }
    }
}

impl Plan {
    pub fn night(&self) -> Option<&Night> {
        if let Playbook::Night(night) = &self.playbook { Some(night) } else { None }
    }

    /// The checks, and the targeted ones that `changes` call for.
    pub fn full_checks(&self, changes: &[Change]) -> Vec<String> {
        let targeted = self.night().into_iter().flat_map(|night| &night.targeted);
        let touched = targeted.filter(|(paths, _)| changes.iter().any(|change| paths.contains(&change.path)));
        let mut all = self.checks.clone();
        for check in touched.flat_map(|(_, checks)| checks) {
            if !all.contains(check) {
                all.push(check.clone());
            }
        }
        all
    }
}

impl TaskPlan {
    pub fn assignment(&self) -> Option<&Assignment> {
        if let Origin::Pass(assignment) = &self.origin { Some(assignment) } else { None }
    }

    pub fn is_for(&self, purpose: Purpose) -> bool {
        self.assignment().is_some_and(|it| it.purpose == purpose)
    }

    /// A researcher plans a feature before anyone builds it.
    pub fn first_role(&self) -> &str {
        if self.is_for(Purpose::Feature) && self.first_start() == Start::Tip { "researcher" } else { &self.role }
    }

    /// Whether its work waits on its branch for a later pass to review it.
    pub fn stays_on_branch(&self) -> bool {
        self.is_for(Purpose::Feature) || self.is_for(Purpose::Amend)
    }
}

impl Step {
    pub fn agenda(&self) -> Option<&Agenda> {
        if let Some(Outcome::Read(agenda)) = &self.outcome { Some(agenda) } else { None }
    }

    pub fn books(&self) -> Option<&Books> {
        if let Some(Outcome::Logged(books)) = &self.outcome { Some(books) } else { None }
    }
}

impl Run {
    /// `None` while it is under way.
    pub fn rest_of(&self, task: &Task) -> Option<Rest> {
        let is_review = |step: &StepId| self.step(*step).turn().is_some_and(|turn| turn.role == "reviewer");
        let said = |step: &StepId| self.step(*step).result().and_then(|result| result.report.verdict);
        Some(match &task.stage {
            Stage::Landed => Rest::Landed,
            Stage::Built => Rest::Built,
            Stage::Reported => Rest::ChangesRequested,
            Stage::Left(_) => Rest::Stopped,
            Stage::Held(Cause::Step(step) | Cause::Verdict(step)) if said(step).is_none() => Rest::Held,
            Stage::Held(Cause::NoReviewer) => Rest::Held,
            // A held review is repeated by a later pass, which would land its fixer's partial work.
            Stage::Held(Cause::Partial(_)) if !task.plan.is_for(Purpose::Review) => Rest::Held,
            Stage::Held(Cause::Verdict(step)) if task.plan.is_for(Purpose::Review) && is_review(step) => {
                Rest::NeedsDiscussion
            }
            Stage::Held(_) | Stage::Dropped => Rest::Blocked,
            _ => return None,
        })
    }

    /// The last commit of code on the task's branch that this run knows of.
    pub fn code_of<'a>(&'a self, task: &'a Task) -> Option<&'a CommitId> {
        let collected = self.steps_of(task).rev().find_map(|step| match (&step.action, &step.outcome) {
            (Action::Collect { .. }, Some(Outcome::Collected { commit, .. })) => Some(commit),
            _ => None,
        });
        collected.or(task.plan.assignment()?.seen.as_ref())
    }

    /// The bookkeeping for the stage that the task is at.
    pub fn books_of(&self, task: &Task) -> Option<&Books> {
        let is_for = |step: &&Step| matches!(&step.action, Action::Log { tasks } if tasks.contains(task.id()));
        self.steps[task.since.0..].iter().filter(is_for).find_map(Step::books)
    }

    /// The branches that wait for the owner in this run, or are being worked on.
    pub fn taken_branches(&self) -> impl Iterator<Item = (String, String)> {
        let is_taken = |task: &&Task| matches!(task.stage, Stage::Held(_)) || task.is_under_way();
        let branches = self.tasks.iter().filter(is_taken).filter_map(|task| task.plan.assignment());
        branches.map(|it| (it.branch.clone(), format!("it waits for you in {}", self.id)))
    }
}
