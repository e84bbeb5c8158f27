//! Action items: each hold with its cause, its evidence and the ways forward.

use super::{Page, Tone, explain};
use crate::engine::*;
use crate::text;

#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    /// One line that names the tasks and the cause.
    pub title: String,
    pub tone: Tone,
    pub hold: Hold,
    /// The evidence, and then the commands.
    pub page: Page,
}

pub fn items(run: &Run) -> Vec<Item> {
    let mut holds = run.holds();
    // A failed repair of the base is part of the base's item, so that the stop has one.
    holds.retain(|hold| find_failed_repair(run).is_none_or(|(task, _)| hold.tasks != [task.id().clone()]));
    holds.splice(..0, super::failure_streak::find_streak_hold(run));
    holds.into_iter().map(|hold| item(run, hold)).collect()
}

/// Returns the held task that tried to repair the base, and why it is held, if the run has stopped for the base.
fn find_failed_repair(run: &Run) -> Option<(&Task, &Cause)> {
    let is_repair = |task: &&Task| {
        let fixes_checks =
            task.plan.is_for(Purpose::Fix) && task.plan.assignment().is_some_and(|fix| fix.item.is_none());
        task.plan.is_base_repair() || fixes_checks
    };
    let repair = run.tasks.iter().rfind(is_repair).filter(|_| run.is_stopped_by_base_failure())?;
    if let Stage::Held(cause) = &repair.stage { Some((repair, cause)) } else { None }
}

fn item(run: &Run, hold: Hold) -> Item {
    let (title, mut page) = explain(run, &hold.cause);
    let is_open_question =
        |task: &Task| hold.tasks.contains(task.id()) && run.rest_of(task) == Some(Rest::NeedsDiscussion);
    let title = if run.tasks.iter().any(is_open_question) { format!("needs-discussion: {title}") } else { title };
    let tasks: Vec<&str> = hold.tasks.iter().map(TaskId::as_str).collect();
    let title = if tasks.is_empty() { title } else { format!("{}: {title}", tasks.join(", ")) };
    for task in run.tasks.iter().filter(|task| hold.tasks.contains(task.id()) && matches!(task.stage, Stage::Held(_))) {
        if let Some(earlier) = task.failures.iter().rfind(|earlier| **earlier != hold.cause) {
            page.line(Tone::Warning, format!("Before this, a fixer had it because {}", explain(run, earlier).0));
        }
        page.append(super::worker_reports::build_question(run, task));
        page.append(kept(run, task));
    }
    let mut hold = hold;
    if let (Cause::BaseFailure(_), Some((repair, cause))) = (&hold.cause, find_failed_repair(run)) {
        let (reason, details) = explain(run, cause);
        page.line(Tone::Warning, format!("{} tried to repair it, and is held: {reason}", repair.id()));
        page.append(details);
        page.append(kept(run, repair));
        hold.tasks.push(repair.id().clone());
    }
    ways_forward(run, &hold, &mut page);
    let tone = if hold.cause.is_pause() || hold.cause == Cause::NoReviewer { Tone::Warning } else { Tone::Bad };
    Item { title: text::one_line(&title, 300), tone, hold, page }
}

/// Where the work of a task that did not land is.
pub(super) fn kept(run: &Run, task: &Task) -> Page {
    let mut page = Page::default();
    match (&task.saved, &task.commit) {
        (Some(saved), _) => {
            page.line(Tone::Plain, format!("The work of {} is kept at {}", task.id(), saved.reference));
            if let Some(private) = &saved.private {
                page.line(Tone::Plain, format!("What may not be in git is in {}", private.display()));
            }
        }
        (_, Some(_)) => page.line(Tone::Plain, format!("The work of {} is on {}", task.id(), run.branch_of(task))),
        _ => {}
    }
    page
}

fn ways_forward(run: &Run, hold: &Hold, page: &mut Page) {
    let (id, branch) = (&run.id, run.id.branch());
    let landed: Vec<&TaskId> =
        run.tasks.iter().filter(|task| task.stage == Stage::Landed && !task.merged).map(Task::id).collect();
    let task = match (hold.tasks.first(), &landed[..]) {
        (Some(task), _) | (None, &[task]) => task.as_str(),
        _ => "TASK",
    };
    let retry_or_drop = |page: &mut Page, retry: &str| {
        page.next(format!("takim retry {id} {task} --note \"…\""), retry);
        page.next(format!("takim drop {id} {task}"), "go on without it");
    };
    match &hold.cause {
        Cause::Agent { waits: true, .. } => page.next(format!("takim resume {id}"), "try now instead"),
        Cause::Agent { until: Some(_), .. } => {
            page.next(format!("takim resume {id} --wait"), "go on at the reset");
            page.next(format!("takim resume {id}"), "try now");
        }
        Cause::TakenOver => {
            page.next(format!("takim takeover {id} {task} --done"), "have the work collected and checked");
            page.next(format!("takim takeover {id} {task}"), "open it again");
            page.next(format!("takim retry {id} {task}"), "give it back to its worker");
        }
        Cause::Budget => page.next(format!("takim resume {id} --budget USD"), "raise the budget and go on"),
        Cause::FailureStreak(task_ids) => super::failure_streak::add_streak_commands(run, task_ids, page),
        Cause::Secrets(_) => {
            page.next(format!("takim resume {id}"), "from a shell that has them");
            page.next(format!("takim resume {id} --without-secrets"), "the jobs do not need them");
        }
        Cause::Agent { .. } | Cause::Paused(_) => page.next(format!("takim resume {id}"), "go on"),
        Cause::Unpublished => page.next(format!("takim publish {id}"), &format!("and type: onayla {id}")),
        Cause::Ci(step) => {
            page.next(format!("takim resume {id}"), "ask GitHub again, with this shell's login");
            match run.step(*step).has_failed_ci() {
                true => retry_or_drop(page, "send it to a fixer"),
                false => page.next(format!("takim drop {id} {task}"), "go on without it"),
            }
            if hold.tasks.is_empty() {
                let after = format!("after repairing {branch}, or merging it on GitHub and pulling");
                page.next(format!("takim integrate {id} --recheck"), &after);
                page.next(format!("takim abort {id}"), "give the run up; its branches and pull requests stay");
            }
        }
        Cause::BaseFailure(_) => {
            if let Some((repair, cause)) = find_failed_repair(run) {
                let repair_id = repair.id();
                if cause.waiver().is_some() {
                    page.next(
                        format!("takim accept {id} {repair_id}"),
                        &format!("accept the repair, by typing: kabul {repair_id}"),
                    );
                }
                page.next(format!("takim retry {id} {repair_id} --note \"…\""), "send the repair back");
            }
            page.next(
                format!("takim integrate {id} --recheck"),
                &format!("after repairing {} yourself", run.plan.base),
            );
            page.next(format!("takim abort {id}"), "give the run up");
        }
        Cause::Outdated => page.next(format!("takim verify {id}"), "verify it on the new commits"),
        Cause::WorkMissing(missing) => super::missing_work::add_recovery_commands(run, missing, page),
        Cause::MergeRefused(_) => page.next(format!("takim merge {id}"), "once that is mended"),
        cause if cause.waiver().is_some() && !hold.tasks.is_empty() => {
            for task in &hold.tasks {
                page.next(format!("takim accept {id} {task}"), &format!("accept it, by typing: kabul {task}"));
            }
            match cause {
                Cause::Hardware(_) => retry_or_drop(page, "send it to a fixer, and run the hardware gate again"),
                _ if run.plan.shift().is_some() => retry_or_drop(page, "send it to a fixer"),
                _ => retry_or_drop(page, "send it back"),
            }
            if matches!(cause, Cause::Verdict(_)) && run.plan.shift().is_none() {
                page.next(
                    format!("takim integrate {id} --recheck"),
                    &format!("ask again, or after repairing {branch}"),
                );
            }
        }
        cause if !hold.tasks.is_empty() => {
            retry_or_drop(
                page,
                if matches!(cause, Cause::Conflict(_)) { "send it to a fixer" } else { "send it back" },
            );
            if matches!(cause, Cause::Rejected(_)) && run.task(task).is_ok_and(|task| task.is_seated) {
                page.next(format!("takim takeover {id} {task}"), "mend it yourself, in its worktree");
            }
            page.next(
                format!("takim integrate {id} --covers {task}"),
                &format!("after finishing it by hand on {branch}"),
            );
        }
        cause => {
            page.next(format!("takim integrate {id} --recheck"), &format!("try again, or after repairing {branch}"));
            // No task answers for bookkeeping, a triage or the owner's own commits.
            if run.plan.shift().is_some() && !run.tasks.iter().any(|task| task.landed) {
                return page.next(format!("takim abort {id}"), "give the run up; the tasks' own branches stay");
            }
            retry_or_drop(
                page,
                if matches!(cause, Cause::BaseConflict(_)) { "send it to a fixer" } else { "send it back" },
            );
        }
    }
}
