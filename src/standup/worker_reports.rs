//! Shows what writers reported about their own work: summaries, caveats, partial work and questions.

use super::{Page, Tone};
use crate::engine::{
    Cause, MAX_CONTINUATION_COUNT, PartialStopReason, PartialWork, Run, Stage, StepId, Task, Verdict, WorkerClaim,
};
use crate::text;

const MAX_SUMMARY_LENGTH: usize = 1500;
const MAX_CAVEAT_LENGTH: usize = 6000;

/// Returns the claims about every task that has not been dropped.
pub(super) fn build_standup_claims(run: &Run) -> Page {
    build_claims(run, run.tasks.iter().filter(|task| task.stage != Stage::Dropped))
}

/// Returns the claims about the work that a merge would take, or record as built.
pub(super) fn build_gate_claims(run: &Run) -> Page {
    let is_in_merge = |task: &&Task| (task.landed && !task.merged) || task.stage == Stage::Built;
    build_claims(run, run.tasks.iter().filter(is_in_merge))
}

fn build_claims<'a>(run: &'a Run, tasks: impl Iterator<Item = &'a Task>) -> Page {
    let mut page = Page::default();
    for task in tasks {
        for claim in run.get_worker_claims(task) {
            let has_caveat = matches!(claim.report.verdict, Some(Verdict::Warn | Verdict::Partial));
            let is_routine_chore = task.plan.is_chore() && !has_caveat;
            let is_in_action_item = !task.landed && !run.state().has_ended() && get_held_turn(task) == Some(claim.turn);
            if is_routine_chore || is_in_action_item {
                continue;
            }
            if page.0.is_empty() {
                page.heading("What the workers report (not verified)");
            }
            let tone = if has_caveat { Tone::Warning } else { Tone::Plain };
            page.line(tone, format!("{}: the {}", task.id(), describe_claim(&claim)));
            let max_length = if has_caveat { MAX_CAVEAT_LENGTH } else { MAX_SUMMARY_LENGTH };
            page.quote(&text::shorten(&claim.report.summary, max_length));
        }
    }
    page
}

/// Returns the turn whose summary the task's action item quotes.
fn get_held_turn(task: &Task) -> Option<StepId> {
    match task.stage {
        Stage::Held(Cause::Step(turn) | Cause::NoChange(turn) | Cause::Partial(PartialWork { turn, .. })) => Some(turn),
        _ => None,
    }
}

/// Returns the role and its verdict as a clause without its article: `fixer reports it complete`.
pub fn describe_claim(claim: &WorkerClaim) -> String {
    let predicate = match claim.report.verdict {
        Some(Verdict::Pass) => "reports it complete",
        Some(Verdict::Warn) => "reports it complete, with a caveat",
        Some(Verdict::Partial) => "reports it partial",
        Some(Verdict::Blocked) => "reports it blocked",
        Some(Verdict::Fail) => "reports that it failed",
        None => "gave no verdict, and ended with",
    };
    format!("{} {predicate}", claim.role)
}

/// Returns the title and the evidence of a hold for partial work.
pub(super) fn explain_partial_work(run: &Run, partial_work: &PartialWork) -> (String, Page) {
    let mut page = Page::default();
    if let Some(status) = &partial_work.incomplete_status {
        page.line(Tone::Plain, "The worker set the spec's Status to:");
        page.quote(status);
    }
    let summary = run.step(partial_work.turn).result().map_or("", |result| &result.report.summary);
    if !summary.is_empty() {
        page.line(Tone::Plain, "The worker's last report:");
        page.quote(summary);
    }
    let title = match partial_work.stop_reason {
        PartialStopReason::NoProgress => "the work is partial, and its last round made no progress".to_owned(),
        PartialStopReason::ContinuationLimit => {
            format!("the work is still partial after {} rounds, which is the limit", MAX_CONTINUATION_COUNT + 1)
        }
    };
    (title, page)
}

/// Returns the question of a held task's worker, or an empty page.
pub(super) fn build_question(run: &Run, task: &Task) -> Page {
    let mut page = Page::default();
    if let Some(question) = run.get_open_question(task) {
        page.line(Tone::Warning, format!("The worker of {} asks:", task.id()));
        page.quote(question);
    }
    page
}
