//! The rules of a run that nobody attends, and what its tasks are made from.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::*;

/// What the unattended playbooks share. Their tasks are signed off one by one, and land through the merge queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub until: Until,
    /// `None` is the machine's.
    pub timezone: Option<String>,
    /// How long before the end nothing new starts. It is never more than a quarter of the run.
    pub last_call: Duration,
    /// Whether a standing `birlestir` may be given.
    pub auto_merge: bool,
    /// How many may work at once.
    pub implementers: usize,
    pub fixers: usize,
    /// Who takes a task whose role names no agent.
    pub agent: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Overnight {
    pub shift: Shift,
    /// Folders of the repository, without a trailing slash.
    pub specs: String,
    /// Of the specs as they were planned from. The plan is void if they have changed by its start.
    pub specs_digest: String,
    pub notes: Option<String>,
    pub status_pages: Vec<String>,
    pub architect: bool,
    pub precondition: Option<String>,
    /// With any, no other spec runs.
    pub only: Vec<TaskId>,
    /// Specs that do not run tonight, and why.
    pub excluded: BTreeMap<TaskId, String>,
    /// Work that earlier runs left unfinished.
    pub carried: BTreeMap<TaskId, Carried>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<PullRequests>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    pub run: RunId,
    pub commit: CommitId,
    /// Who wrote it, so that none of them signs it off.
    pub agents: Vec<Agent>,
    pub models: Vec<String>,
    /// The digest of a diff of it that failed the hardware gate, and what failed.
    #[serde(default)]
    pub failed_gate: Option<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Plan,
    Spec(Box<SpecTask>),
    /// Bookkeeping by the architect or the docs-scribe. It changes documentation only, and rides along with other work.
    Chore(Chore),
    /// From a pass of the night playbook.
    Pass(Box<Assignment>),
    /// The one attempt of an overnight run to make a failing base pass the checks.
    BaseRepair,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SpecTask {
    pub path: String,
    pub waits_for: Vec<TaskId>,
    /// The files that it expects to touch. Two specs that share one do not run together.
    pub files: Vec<String>,
    /// Why it cannot run tonight.
    pub obstacle: Option<String>,
    pub carried: Option<Box<Carried>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    Survey,
    FollowUps,
    Scribe,
}

impl Shift {
    pub fn last_call(&self, start: Timestamp, end: Timestamp) -> Timestamp {
        let quarter = Duration::try_from(end.duration_since(start)).unwrap_or_default() / 4;
        end.checked_sub(self.last_call.min(quarter)).unwrap_or(end)
    }
}

impl Overnight {
    /// Why the owner's `--only` or `--skip`, or an earlier run, keeps a spec out of this one.
    pub fn exclusion(&self, id: &TaskId) -> Option<String> {
        let is_left_out = !self.only.is_empty() && !self.only.contains(id);
        self.excluded.get(id).cloned().or_else(|| is_left_out.then(|| "not named by --only".into()))
    }
}

impl Plan {
    pub fn overnight(&self) -> Option<&Overnight> {
        if let Playbook::Overnight(overnight) = &self.playbook { Some(overnight) } else { None }
    }
}

impl TaskPlan {
    pub fn spec(&self) -> Option<&SpecTask> {
        if let Origin::Spec(spec) = &self.origin { Some(spec) } else { None }
    }

    pub fn first_start(&self) -> Start {
        let carried = self.spec().and_then(|spec| Some(&spec.carried.as_ref()?.commit));
        carried.or_else(|| self.assignment()?.from.as_ref()).cloned().map_or(Start::Tip, Start::Merge)
    }

    pub fn is_chore(&self) -> bool {
        matches!(self.origin, Origin::Chore(_))
    }
}

impl Run {
    /// The tasks that are no bookkeeping.
    pub fn tasks_of_work(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| !task.plan.is_chore())
    }

    /// Whether `task` may change `path`.
    pub fn may_write(&self, task: &TaskPlan, path: &str) -> bool {
        let rules = self.plan.overnight();
        let in_specs =
            rules.is_some_and(|rules| path.strip_prefix(&rules.specs).is_some_and(|rest| rest.starts_with('/')));
        let is_spec = in_specs && is_documentation(path);
        match &task.origin {
            Origin::Plan => task.scope.contains(path),
            Origin::Spec(spec) => path == spec.path || (task.scope.contains(path) && !is_spec),
            Origin::BaseRepair => !is_spec,
            Origin::Pass(_) => {
                ![BRANCH_LOG, CARDS].contains(&path) && self.plan.night().is_some_and(|night| night.backlog != path)
            }
            Origin::Chore(Chore::Scribe) => task.scope.contains(path),
            Origin::Chore(_) => {
                let is_excluded = |other: &Task| {
                    other.plan.spec().is_some_and(|spec| spec.path == path)
                        && rules.is_some_and(|rules| rules.exclusion(other.id()).is_some())
                };
                task.scope.contains(path) && is_documentation(path) && !self.tasks.iter().any(is_excluded)
            }
        }
    }

    /// When nothing new starts any more, and when the run's time is up.
    pub fn hours(&self) -> Option<(Timestamp, Timestamp)> {
        Some((self.plan.shift()?.last_call(self.started?, self.end?), self.end?))
    }

    /// Whether it is an unattended run whose night is not over.
    pub fn is_on_shift(&self) -> bool {
        self.plan.shift().is_some() && self.started.is_some() && !self.closed && self.ending.is_none()
    }

    /// Whether its end is still to come, and will stop something. A night that closed early takes up what waited for a
    /// hold once that lands, and the clock holds for those too.
    pub fn is_timed(&self) -> bool {
        let is_on_the_clock = |task: &Task| task.is_under_way() && !task.is_overtime;
        let has_reopened = self.closed && self.ending.is_none() && self.tasks.iter().any(is_on_the_clock);
        self.time_up.is_none() && (self.is_on_shift() || has_reopened)
    }

    /// For a supervisor that starts with no secrets: the end of a stalled night sets it going with no command.
    pub fn secrets_lost(&self) -> Option<Event> {
        let names = &self.environment.secrets;
        ((self.is_on_shift() || self.is_timed()) && !self.goes_on() && self.missing != *names)
            .then(|| Event::Secrets { names: names.clone(), missing: names.clone() })
    }

    /// Whether the end of the night stops `task`. What the owner has asked for since then goes on.
    pub fn is_out_of_time(&self, task: &Task) -> bool {
        self.time_up.is_some() && !task.is_overtime
    }
}
