//! Why a task or a run is held, with the evidence.

use jiff::Timestamp;

use super::refused::note_refused_write;
use super::{Page, Tone, clock, evidence};
use crate::engine::*;
use crate::text;

const MOST_FILES: usize = 20;

/// A cause in one line, and its evidence. The next worker on the task is told the same.
pub fn explain(run: &Run, cause: &Cause) -> (String, Page) {
    let (title, mut page) = cause_itself(run, cause);
    for step in run.steps.iter().filter(|step| step.verdict().is_some()) {
        if let (Some(Turn { duty: Duty::Consult { failure, .. }, role, .. }), Some(result)) =
            (step.turn(), step.result())
            && **failure == *cause
        {
            page.line(Tone::Plain, format!("The {role}'s finding:"));
            page.quote(&result.report.summary);
        }
    }
    (title, page)
}

fn cause_itself(run: &Run, cause: &Cause) -> (String, Page) {
    let mut page = Page::default();
    let said = |step: &StepId| evidence::said(run.step(*step));
    let title = match cause {
        Cause::Step(step) => {
            let trouble = run.step(*step).trouble();
            let (first, rest) = trouble.split_once('\n').unwrap_or((&trouble, ""));
            page.quote(rest);
            page.quote(said(step));
            note_refused_write(&format!("{trouble}\n{}", said(step)), run, &mut page);
            first.to_owned()
        }
        Cause::NoChange(step) => {
            page.quote(said(step));
            note_refused_write(said(step), run, &mut page);
            "the worker changed nothing".into()
        }
        Cause::Partial(partial_work) => return super::worker_reports::explain_partial_work(run, partial_work),
        Cause::Rejected(violations) => {
            page.quote(&list(violations.iter().map(|violation| format!("{}: {}", violation.path, violation.why))));
            let first = violations.first().map(|first| format!("{} ({})", first.path, first.why)).unwrap_or_default();
            format!("none of it lands, because of {first}{}", if violations.len() > 1 { " and more" } else { "" })
        }
        Cause::FailedBefore(failure) => {
            format!("its diff is the one that failed the hardware gate in an earlier run: {failure}")
        }
        Cause::Weakened(signs) => {
            page.quote(&list(signs.iter().map(|sign| format!("{}: {}", sign.path, sign.why))));
            format!("it seems to weaken an existing test or check, in {}", signs.first().map_or("", |sign| &sign.path))
        }
        Cause::Conflict(files) => {
            page.quote(&list(files.iter().cloned()));
            format!("conflict with the run branch in {}", text::count(files.len(), "file"))
        }
        Cause::BaseConflict(files) => {
            page.quote(&list(files.iter().cloned()));
            format!("{} has moved, and conflicts with the run branch", run.plan.base)
        }
        Cause::Checks(step) => return evidence::failed_checks(run, *step),
        Cause::NoTests(baseline) => {
            let test_count = run.step(*baseline).get_test_counts().map_or(0, TestCounts::total);
            format!("the checks exit 0 but report no tests, where the base has {test_count}")
        }
        Cause::BaseChecks(step) => return evidence::failed_base_checks(run, *step, &run.id.branch()),
        Cause::BaseFailure(step) => {
            return evidence::failed_base_checks(run, *step, &format!("the base, {},", run.plan.base));
        }
        Cause::Ci(step) => return super::ci::hold(run, *step),
        Cause::Unpublished => "nothing is pushed, and so nothing lands, until you type onayla".into(),
        Cause::Hardware(hold) => return evidence::hardware_hold(run, hold),
        Cause::Verdict(step) => {
            page.quote(said(step));
            evidence::verdict(run.step(*step))
        }
        Cause::NoReviewer => "no independent review: every model at hand wrote some of the work".into(),
        Cause::MergeRefused(why) => {
            page.quote(why);
            format!("{} was not moved", run.plan.base)
        }
        Cause::Agent { agent, end, until, waits } => agent_pause(agent, end, *until, *waits, &mut page),
        Cause::Outdated => format!("{} or the run branch has moved, so it must be verified again", run.plan.base),
        Cause::WorkMissing(missing) => super::missing_work::describe_missing_work(run, missing, &mut page),
        Cause::TakenOver => "you have taken it over".into(),
        Cause::Budget => {
            format!("the budget of ${:.2} is spent (${:.2})", run.budget_usd.unwrap_or(0.0), run.get_charged_usd())
        }
        Cause::FailureStreak(task_ids) => super::failure_streak::describe_streak(task_ids, &mut page),
        Cause::Secrets(names) => format!("secrets that the run started with are missing: {}", names.join(", ")),
        Cause::Paused(Pause::Owner) => "paused by the owner".into(),
        Cause::Paused(Pause::Interrupted) => "interrupted: the run's processes are gone, as after a reboot".into(),
        Cause::Paused(Pause::DiskFull) => "paused: the disk is nearly full (see free_disk under [limits])".into(),
        Cause::Paused(Pause::Strayed(files)) => {
            page.quote(&list(files.iter().cloned()));
            "paused: your checkout changed while an unconfined worker ran".into()
        }
    };
    (title, page)
}

fn agent_pause(agent: &str, end: &TurnEnd, until: Option<Timestamp>, waits: bool, page: &mut Page) -> String {
    let back = until
        .map(|until| format!(", {} {}", if waits { "goes on at" } else { "back at" }, clock(until)))
        .unwrap_or_default();
    match end {
        TurnEnd::Account(message) => {
            page.quote(message);
            format!("{agent} cannot work: its login or its credit needs you")
        }
        TurnEnd::Overage { .. } => {
            page.line(Tone::Plain, format!("Later runs may use it with `overage = true` under [agents.{agent}]."));
            format!("{agent} went into paid overage and was paused{back}")
        }
        _ => {
            if let TurnEnd::Limit { message, .. } = end {
                page.quote(message);
            }
            format!("{agent} hit a usage limit{back}")
        }
    }
}

fn list(lines: impl ExactSizeIterator<Item = String>) -> String {
    let more = lines.len().checked_sub(MOST_FILES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    lines.take(MOST_FILES).map(|line| text::one_line(&line, 400)).chain(more).collect::<Vec<_>>().join("\n")
}
