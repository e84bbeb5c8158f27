//! What the bookkeeping says of a pass: an entry for its branch's log, and a card.

use super::{qa, reason, verdicts};
use crate::engine::*;
use crate::plan::night::log::{self, Entry};
use crate::standup::card::Card;
use crate::standup::evidence::{self, said};
use crate::text;

const MOST_CHANGES: usize = 40;

/// A code review's verdict, by the name that the log has for it.
fn review_verdict(step: &Step) -> Option<&'static str> {
    Some(match step.result()?.report.verdict? {
        Verdict::Pass => log::APPROVE,
        Verdict::Fail => Rest::ChangesRequested.name(),
        Verdict::Warn | Verdict::Blocked | Verdict::Partial => Rest::NeedsDiscussion.name(),
    })
}

pub fn log_entry(run: &Run, task: &Task, assignment: &Assignment, rest: Rest, date: &str) -> Entry {
    let is_review = assignment.purpose == Purpose::Review;
    let verdict = run.review(task).filter(|_| is_review).and_then(review_verdict);
    let heading = match assignment.purpose {
        Purpose::Review if verdict.is_some() => log::REVIEW,
        Purpose::Review => "No verdict",
        Purpose::Fix | Purpose::Amend => log::FIX,
        Purpose::Feature => "Feature",
    };
    // A review that did not get to its end says nothing about whether the branch is finished.
    let status = if is_review && matches!(rest, Rest::Held | Rest::Stopped) { "awaits review" } else { rest.name() };
    let fields = [
        (log::VERDICT, verdict),
        (log::STATUS, Some(status)),
        ("Date", Some(date)),
        ("Run", Some(run.id.as_str())),
        (log::CODE, run.code_of(task).map(CommitId::as_str)),
        (log::ITEM, assignment.item.as_deref()),
    ];
    let turn_of =
        |writes: bool| run.steps_of(task).rfind(|it| it.work().is_some_and(|it| run.writes(&it.role) == writes));
    let mut quotes = vec![
        ("What", task.plan.goal.clone()),
        ("Reason", if rest == Rest::ChangesRequested { String::new() } else { reason(run, task) }),
        ("The researcher's plan", turn_of(false).map(said).unwrap_or_default().to_owned()),
        (log::WORKER_REPORT, turn_of(true).map(said).unwrap_or_default().to_owned()),
        ("QA", qa(run, task)),
    ];
    quotes.extend(verdicts(run, task).map(|step| ("Judged", format!("{}\n{}", evidence::verdict(step), said(step)))));
    Entry {
        heading: heading.into(),
        fields: fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect(),
        quotes: quotes.into_iter().map(|(caption, words)| (caption.into(), words)).collect(),
    }
}

pub fn card(run: &Run, task: &Task, assignment: &Assignment, rest: Rest, date: &str) -> Card {
    let change = |change: &Change| match change.lines {
        Some((added, removed)) => format!("{} +{added} -{removed}", change.path),
        None => change.path.clone(),
    };
    let more = task.changes.len().checked_sub(MOST_CHANGES + 1).map(|more| format!("and {} more", more + 1));
    let judged = |step: &Step| {
        let (turn, plain) = (step.turn()?, step.verdict()?.name());
        let is_review = assignment.purpose == Purpose::Review && turn.role == "reviewer";
        let verdict = review_verdict(step).filter(|_| is_review).unwrap_or(plain);
        Some((format!("{} ({})", turn.role, turn.agent), format!("{verdict}: {}", text::shorten(said(step), 2000))))
    };
    let why = Some(reason(run, task)).filter(|why| !why.is_empty() && rest != Rest::ChangesRequested);
    let why = why.map(|why| (rest.name().to_owned(), text::shorten(&why, 2000)));
    Card {
        date: date.to_owned(),
        title: task.plan.goal.clone(),
        stage: format!("{}: {}", assignment.purpose.stage(), rest.name()),
        branch: assignment.branch.clone(),
        commit: run.code_of(task).map_or("", CommitId::short).to_owned(),
        changes: task.changes.iter().take(MOST_CHANGES).map(change).chain(more).collect(),
        qa: qa(run, task),
        verdicts: verdicts(run, task).filter_map(judged).chain(why).collect(),
    }
}
