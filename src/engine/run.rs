//! A run is the sum of its events.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::*;

/// The runs that have not ended.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    pub runs: BTreeMap<RunId, Run>,
}

impl State {
    pub fn apply(&mut self, entry: &Entry) {
        if let Some(run) = self.runs.get_mut(&entry.run) {
            run.apply(entry);
        } else if let Some(run) = Run::replay([entry]) {
            self.runs.insert(run.id.clone(), run);
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub id: RunId,
    pub plan: Plan,
    pub planned: Timestamp,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub standing: Standing,
    pub environment: Environment,
    pub tasks: Vec<Task>,
    pub steps: Vec<Step>,
    pub pause: Option<Pause>,
    /// The last `resume` that asked to try at once.
    pub resumed: Option<Timestamp>,
    pub missing: Vec<String>,
    pub budget_usd: Option<f64>,
    pub limited: BTreeMap<String, Limited>,
    /// A step whose outcome calls for a pause that has not happened yet.
    pub alarm: Option<StepId>,
    /// Steps before these no longer answer for the run branch, the checks and the hardware gate.
    pub fresh: StepId,
    pub rechecked: StepId,
    pub retried: StepId,
    /// Steps before this one belong to no candidate of the merge queue any more.
    pub queue: StepId,
    /// The parts of failed candidates that are still to be tried, next first.
    pub suspects: Vec<Vec<TaskId>>,
    /// When an unattended run's time is up, and the first step after it was.
    pub end: Option<Timestamp>,
    pub time_up: Option<StepId>,
    pub closed: bool,
    pub is_standing_given: bool,
    pub approval: Option<Approval>,
    pub refusal: Option<String>,
    pub accepted: Vec<Acceptance>,
    pub ending: Option<(RunState, Option<String>)>,
    pub cleaned: bool,
    pub published: Vec<Published>,
    /// Whether the standing `onayla` was given.
    pub may_push: bool,
    /// A wait for CI starts afresh from this step.
    pub asked_again: StepId,
    /// Whether a warm pass has turned out false, so that the merge queue uses clean checkouts.
    pub requires_clean_queue: bool,
    /// Whether the last event was a change of status, so that no command or outcome awaits a decision.
    pub is_decided: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Approval {
    pub commit: Commit,
    pub base: CommitId,
    pub since: StepId,
    pub is_standing: bool,
}

impl Run {
    /// `None` unless the first entry is a plan.
    pub fn replay<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let Entry { run: id, at, event: Event::Planned(plan) } = entries.next()? else { return None };
        let mut run = Self {
            id: id.clone(),
            plan: (**plan).clone(),
            planned: *at,
            started: None,
            ended: None,
            standing: Standing::default(),
            environment: Environment::default(),
            tasks: plan.tasks.iter().cloned().map(Task::new).collect(),
            steps: Vec::new(),
            pause: None,
            resumed: None,
            missing: Vec::new(),
            budget_usd: plan.limits.budget_usd,
            limited: BTreeMap::new(),
            alarm: None,
            fresh: StepId::default(),
            rechecked: StepId::default(),
            retried: StepId::default(),
            queue: StepId::default(),
            suspects: Vec::new(),
            end: None,
            time_up: None,
            closed: false,
            is_standing_given: false,
            approval: None,
            refusal: None,
            accepted: Vec::new(),
            ending: None,
            cleaned: false,
            published: Vec::new(),
            may_push: false,
            asked_again: StepId::default(),
            requires_clean_queue: false,
            is_decided: false,
        };
        entries.for_each(|entry| run.apply(entry));
        Some(run)
    }
}
