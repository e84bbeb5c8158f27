//! Where a run's time went.

use std::time::Duration;

use jiff::Timestamp;

use crate::engine::{Action, RoleKind, Run, Step, TaskId};

#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    /// A task's id, a log's name, or `git`.
    pub lane: String,
    pub kind: SpanKind,
    pub label: String,
    pub began: Timestamp,
    pub ended: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpanKind {
    Work,
    Checks,
    Hardware,
    GpuQueue,
    Review,
    Git,
}

impl SpanKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Checks => "checks",
            Self::Hardware => "hardware",
            Self::GpuQueue => "GPU queue",
            Self::Review => "review",
            Self::Git => "git",
        }
    }
}

impl Span {
    pub fn took(&self) -> Duration {
        super::between(self.began, self.ended)
    }
}

/// The run's steps, in the order in which they began.
pub fn timeline(run: &Run, now: Timestamp) -> Vec<Span> {
    // When an interrupted step stopped is not known, so it gets no time that the journal cannot vouch for.
    let last_known = run.steps.iter().map(|step| step.ended.unwrap_or(step.began)).max();
    let horizon = last_known.filter(|_| !run.state().is_moving()).unwrap_or(now);
    run.steps.iter().flat_map(|step| spans(run, step, horizon)).collect()
}

fn spans(run: &Run, step: &Step, horizon: Timestamp) -> Vec<Span> {
    let judges = |role| run.plan.roles.get(role).is_some_and(|role| role.kind == RoleKind::Judges);
    let whole = Span {
        lane: step.action.task().map(TaskId::as_str).or(step.action.log()).unwrap_or("git").to_owned(),
        kind: match &step.action {
            Action::Turn(turn) if judges(&turn.role) => SpanKind::Review,
            Action::Turn(_) => SpanKind::Work,
            Action::Check { .. } | Action::CompareTests(_) => SpanKind::Checks,
            Action::Hardware { .. } => SpanKind::Hardware,
            _ => SpanKind::Git,
        },
        label: step.action.name(),
        began: step.began,
        ended: step.ended.unwrap_or(horizon).max(step.began),
    };
    let Some(evidence) = step.evidence().filter(|evidence| !evidence.queued.is_zero()) else { return vec![whole] };

    // The journal has the wait's length and not its start. It follows the build.
    let build = run.plan.hardware.as_ref().and_then(|hardware| hardware.build.as_ref());
    let built = evidence.ran.first().filter(|ran| Some(&ran.command) == build).map(|ran| ran.took).unwrap_or_default();
    let after = |time: Duration| whole.began.checked_add(time).map_or(whole.ended, |at| at.min(whole.ended));
    let (began, ended) = (after(built), after(built + evidence.queued));
    let queue = Span { kind: SpanKind::GpuQueue, label: "waiting for the GPU".into(), began, ended, ..whole.clone() };
    let parts = [Span { ended: began, ..whole.clone() }, queue, Span { began: ended, ..whole }];
    parts.into_iter().filter(|span| span.ended > span.began).collect()
}
