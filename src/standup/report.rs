//! The whole picture of a run.

use jiff::Timestamp;

use super::{Block, Page, Tone, evidence, items, plan, shift, workers};
use crate::engine::*;
use crate::text;

/// Action items first, then the workers, the evidence, the reports and the cost.
pub fn standup(run: &Run, now: Timestamp) -> Page {
    if run.state() == RunState::Planned {
        let mut page = plan(run);
        page.append(next(run));
        return page;
    }
    let mut page = Page::default();
    page.heading(title(run));
    page.line(Tone::Plain, headline(run));
    run.published.iter().for_each(|published| page.line(Tone::Plain, super::published(published)));

    let items = items(run);
    if !items.is_empty() {
        page.heading("Action items");
    }
    for item in items {
        page.line(item.tone, item.title);
        page.append(item.page);
    }

    if run.plan.night().is_some() {
        page.append(super::pass::passes(run));
    }
    if run.plan.shift().is_some() {
        page.append(shift::shift(run));
        page.append(super::ci::pull_requests(run));
    }

    page.heading("Workers");
    let row = |worker: super::Worker| {
        let time = Some(worker.time(now)).filter(|time| !time.is_zero()).map(text::duration).unwrap_or_default();
        [worker.name, worker.role, worker.agent, worker.state.to_owned(), time, worker.spent.to_string()]
    };
    page.table(
        ["task", "role", "agent", "state", "time", "cost"],
        workers(run).into_iter().filter(|worker| worker.state != "skipped").map(row),
    );
    cost(run, &mut page);
    page.append(shift::time_spent(run, now));
    for task in run.tasks.iter().filter(|task| matches!(run.task_state(task), "stopped" | "dropped")) {
        page.append(items::kept(run, task));
    }
    if run.plan.checks.is_empty() && run.candidate().is_none_or(|candidate| candidate.changes.is_empty()) {
        page.line(Tone::Warning, "No checks ran: the plan has none.");
    }

    for task in run.tasks.iter().filter(|task| task.stage == Stage::Reported && task.plan.origin == Origin::Plan) {
        page.heading(format!("Report of {}", task.id()));
        page.quote(
            run.report(task)
                .map(|report| report.summary.as_str())
                .filter(|said| !said.is_empty())
                .unwrap_or("(it left none)"),
        );
    }
    page.append(super::worker_reports::build_standup_claims(run));
    if !run.is_on_shift() {
        page.append(evidence(run));
    }
    page.append(super::cautions(run));
    page.append(next(run));
    page
}

/// The standup as one page, with its renders and its timeline.
pub fn html(run: &Run, now: Timestamp) -> String {
    standup(run, now).to_html(&format!("Standup of {}", run.id), &super::timeline(run, now))
}

/// Where the run stands and what to type next, with no evidence: no log and no agent's words.
pub fn brief(run: &Run) -> Page {
    let mut page = Page::default();
    page.heading(title(run));
    page.line(Tone::Plain, headline(run));
    for item in items(run) {
        page.line(item.tone, item.title);
        let is_refusal = matches!(item.hold.cause, Cause::MergeRefused(_));
        page.0.extend(item.page.0.into_iter().filter(|block| is_refusal || matches!(block, Block::Next(..))));
    }
    page.0.extend(next(run).0.into_iter().filter(|block| matches!(block, Block::Next(..)) && run.refusal.is_none()));
    page
}

fn title(run: &Run) -> String {
    format!("{}  {}  {}  {}", run.id, run.plan.playbook.name(), run.state().name(), run.plan.title)
}

/// Where the run stands, in a sentence.
pub fn headline(run: &Run) -> String {
    let states_now: Vec<&str> = run
        .tasks
        .iter()
        .filter(|task| !task.plan.is_chore() || matches!(task.stage, Stage::Held(_)))
        .map(|task| run.task_state(task))
        .collect();
    let count = |state: &str| states_now.iter().filter(|now| **now == state).count();
    let states = [
        "landed",
        "built",
        "reported",
        "collected",
        "verifying",
        "queued",
        "in CI",
        "reviewing",
        "diagnosing",
        "working",
        "waiting",
        "paused",
        "held",
        "unfinished",
        "skipped",
        "dropped",
        "stopped",
    ];
    let counts: Vec<String> =
        states.iter().filter(|state| count(state) > 0).map(|state| format!("{} {state}", count(state))).collect();
    let reason = run
        .ending
        .as_ref()
        .and_then(|(_, reason)| reason.as_ref())
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default();
    let sentence = match run.state() {
        RunState::Planned if run.plan.night().is_some() => return "Planned, and not started.".into(),
        RunState::Planned => return format!("{} planned, and not started.", text::count(run.tasks.len(), "task")),
        RunState::Merged => {
            format!("Merged into {} as {}", run.plan.base, run.merge_commit().map_or("", CommitId::short))
        }
        RunState::Finished => "Finished, with nothing to merge".into(),
        RunState::Aborted => format!("Aborted{reason}"),
        RunState::Failed => format!("Failed{reason}"),
        RunState::Verified => format!("Verified, and ready to merge into {}", run.plan.base),
        RunState::Blocked => "Waits for you".into(),
        RunState::Paused => "Paused".into(),
        RunState::Interrupted => "Interrupted".into(),
        _ if let Some(wait) = super::ci_wait(run, None) => format!("Now: CI on the run branch ({wait})"),
        _ => match run.running().find(|step| step.action.task().is_none()) {
            Some(step) => format!("Now: {}", step.action.name()),
            None => "At work".into(),
        },
    };
    if sentence.contains('\n') {
        sentence
    } else if counts.is_empty() {
        format!("{sentence}.")
    } else {
        format!("{sentence}. {}.", counts.join(", "))
    }
}

fn cost(run: &Run, page: &mut Page) {
    let spent = run.spent();
    let unpriced = run.steps.iter().filter(|step| step.result().is_some_and(|result| result.spent.usd.is_none()));
    let mut silent: Vec<&str> = unpriced.filter_map(Step::turn).map(|turn| turn.agent.as_str()).collect();
    silent.sort_unstable();
    silent.dedup();
    let parts = [
        super::budget::describe_spending(run),
        (spent.input_tokens > 0).then(|| format!("{} tokens in, {} out", spent.input_tokens, spent.output_tokens)),
        (!silent.is_empty()).then(|| format!("no cost reported for turns of {}", silent.join(", "))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if !parts.is_empty() {
        page.line(Tone::Plain, format!("Cost: {}", parts.join("; ")));
    }
}

/// The next command, where no action item gives one.
pub fn next(run: &Run) -> Page {
    let (mut page, id) = (Page::default(), &run.id);
    if run.awaits_standing_push() {
        page.heading("Next");
        page.next(format!("takim publish {id}"), &format!("nothing lands until you type: onayla {id}"));
        if run.awaits_standing_approval() {
            page.next(format!("takim merge {id}"), &format!("to merge each task as it lands, type: birlestir {id}"));
        }
        return page;
    }
    let (command, does) = match (run.state(), run.awaited()) {
        (RunState::Planned, Some(phrase)) => ("start", format!("or in the console, and type: {phrase}")),
        (_, Some(phrase)) if run.awaits_standing_approval() => {
            ("merge", format!("to merge each task as it lands, type: {phrase}"))
        }
        (_, Some(phrase)) => ("merge", format!("or in the console, and type: {phrase}")),
        _ if run.goes_on() => ("wait", "or watch it in the console: takim".into()),
        (state, _) if state.has_ended() && run.started.is_some() && !run.cleaned => {
            ("cleanup", "remove its worktrees, which keep build caches warm".into())
        }
        _ => return page,
    };
    page.heading("Next");
    page.next(format!("takim {command} {id}"), &does);
    page
}
