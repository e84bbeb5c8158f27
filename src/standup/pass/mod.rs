//! What the night playbook reports of its passes: in the plan and in the standup.

mod books;

pub use books::{card, log_entry};

use super::evidence::said;
use super::{Page, Tone, clock, evidence, explain};
use crate::engine::*;
use crate::text;

const MOST_SKIPPED: usize = 20;

pub(super) fn plan(run: &Run, night: &Night, page: &mut Page) {
    built_on(run, page);
    page.heading("The first pass");
    let due = night.expected.due();
    for (task, assignment) in due.iter().filter_map(|task| Some((task, task.assignment()?))) {
        page.field("stage", format!("{}: {}", assignment.purpose.stage(), task.goal));
        let goes_on =
            if assignment.from.is_some() && !task.is_for(Purpose::Review) { ", going on from its work" } else { "" };
        page.field("branch", format!("{}{goes_on}", assignment.branch));
        match assignment.purpose {
            Purpose::Review => page.field("goes to", "a reviewer that wrote none of it"),
            _ => page.field("goes to", format!("{} ({}): {}", task.role, task.agent, assignment.why)),
        }
    }
    if due.is_empty() {
        page.line(Tone::Plain, "Nothing to do, so no agent is called.");
    }
    if !run.plan.checks.is_empty() {
        page.line(Tone::Plain, "The checks run first. If they fail, the pass fixes them instead.");
    }
    skipped(&night.expected, page);

    page.heading("The night");
    let end = run
        .end
        .or_else(|| crate::plan::time::resolve(&night.shift.until, night.shift.timezone.as_deref(), run.planned).ok());
    let stop = match (night.shift.until, &night.shift.timezone) {
        (Until::After(span), _) if run.started.is_none() => format!("{} after the start", text::duration(span)),
        (Until::TimeOfDay(time), Some(zone)) => {
            format!("{} in {zone}, which here is {}", time.strftime("%H:%M"), end.map(clock).unwrap_or_default())
        }
        _ => end.map(clock).unwrap_or_default(),
    };
    page.field("hard stop", stop);
    let passes = match night.repeat {
        true => format!("until nothing is left. baslat approves {} as it then is, not a closed list", night.backlog),
        false => "one".into(),
    };
    page.field("passes", passes);
    page.field("QA", format!("a test-engineer and the checks; fixes for each task: {}", run.plan.limits.fixes));
}

pub(super) fn built_on(run: &Run, page: &mut Page) {
    let earlier = Vec::from_iter(run.plan.night().into_iter().flat_map(|night| &night.builds_on).map(RunId::as_str));
    if !earlier.is_empty() {
        page.line(Tone::Plain, format!("It builds on {}, and merging it merges that work too.", earlier.join(", ")));
    }
}

fn skipped(agenda: &Agenda, page: &mut Page) {
    for (what, why) in agenda.skipped.iter().take(MOST_SKIPPED) {
        page.line(Tone::Warning, format!("Skipped {}: {why}", text::one_line(what, 80)));
    }
    if agenda.skipped.len() > MOST_SKIPPED {
        page.line(Tone::Warning, format!("Skipped {} more", agenda.skipped.len() - MOST_SKIPPED));
    }
}

pub(super) fn passes(run: &Run) -> Page {
    let mut page = Page::default();
    page.heading("Passes");
    built_on(run, &mut page);
    for (task, assignment) in run.tasks.iter().filter_map(|task| Some((task, task.plan.assignment()?))) {
        let rest = run.rest_of(task);
        let tone = match rest {
            Some(Rest::Landed | Rest::Built) => Tone::Good,
            Some(_) => Tone::Warning,
            None => Tone::Plain,
        };
        let state = rest.map_or(run.task_state(task), Rest::name);
        page.line(tone, format!("{}  {}, {state}: {}", task.id(), assignment.purpose.stage(), task.plan.goal));
        page.field("branch", &assignment.branch);
        if assignment.purpose != Purpose::Review {
            page.field("went to", format!("{}: {}", task.plan.role, assignment.why));
        }
        if rest.is_some() {
            let verdicts = verdicts(run, task).map(evidence::verdict);
            page.field("QA", Vec::from_iter([qa(run, task)].into_iter().chain(verdicts)).join("; "));
        }
        let is_last = run.tasks.iter().rfind(|other| run.branch_of(other) == assignment.branch) == Some(task);
        match rest {
            Some(Rest::Built) if is_last => page.field("next", "a later pass reviews the branch, and lands it"),
            Some(Rest::Stopped) => page.field("next", "the next pass continues it"),
            Some(Rest::ChangesRequested) => page.quote(&reason(run, task)),
            _ => {}
        }
        let gaps = run.books_of(task).into_iter().flat_map(|books| &books.gaps);
        gaps.filter(|(id, _)| id == task.id()).for_each(|(_, gap)| page.line(Tone::Bad, gap));
    }

    let Some(last) = run.steps.iter().rfind(|step| matches!(step.action, Action::Read { .. })) else { return page };
    let is_red = matches!(last.action, Action::Read { failure: Some(_), .. })
        && !last
            .agenda()
            .is_some_and(|it| it.due().iter().any(|it| run.task(it.id.as_str()).is_ok_and(|it| it.landed)));
    match last.agenda() {
        _ if is_red && run.closed => {
            let kept = if run.tasks.is_empty() {
                String::new()
            } else {
                format!(" The bookkeeping is kept on {}, and the next night builds on it.", run.id.branch())
            };
            page.line(Tone::Bad, format!("The checks failed before any change, and no fix landed.{kept}"));
        }
        Some(agenda) if agenda.due().is_empty() && run.tasks.is_empty() => {
            page.line(Tone::Plain, "There was nothing to do, and no agent was called.");
        }
        None if matches!(last.outcome, Some(Outcome::Error(_))) => page.line(Tone::Bad, last.trouble()),
        _ => {}
    }
    last.agenda().into_iter().for_each(|agenda| skipped(agenda, &mut page));
    page
}

/// The judges' turns on the task's present commit.
fn verdicts<'a>(run: &'a Run, task: &'a Task) -> impl Iterator<Item = &'a Step> {
    ["reviewer", "test-engineer"].into_iter().filter_map(|role| run.judgement(task, role))
}

/// What the checks showed of the task's present commit.
fn qa(run: &Run, task: &Task) -> String {
    let is_its = |(id, commit): &(TaskId, CommitId)| id == task.id() && Some(commit) == task.commit.as_ref();
    let tried = run.steps.iter().rev().find_map(|step| match (&step.action, &step.outcome) {
        (Action::Assemble { land, .. }, Some(Outcome::Integrated(it))) if land.iter().any(is_its) => Some(it),
        _ => None,
    });
    let tried = tried.filter(|it| it.conflicts.is_empty());
    let evidence = tried.and_then(|it| run.check_steps(&it.candidate).rev().find_map(Step::evidence));
    match evidence {
        None => "no checks ran on it".into(),
        Some(Evidence { failure: Some(failure), .. }) => format!("the checks failed: {failure}"),
        Some(Evidence { ran, .. }) => {
            format!("the checks passed: {}", Vec::from_iter(ran.iter().map(|ran| ran.command.as_str())).join(", "))
        }
    }
}

/// Why the task is where it is, in the words of whoever stopped it.
pub fn reason(run: &Run, task: &Task) -> String {
    match &task.stage {
        Stage::Held(Cause::Step(step)) if run.step(*step).verdict().is_some() => said(run.step(*step)).to_owned(),
        Stage::Held(cause) => explain(run, cause).0,
        Stage::Left(why) => why.clone(),
        Stage::Dropped => "dropped by the owner".into(),
        Stage::Reported => run.review(task).map(said).unwrap_or_default().to_owned(),
        _ => String::new(),
    }
}
