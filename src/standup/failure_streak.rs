//! The action item of an unattended run that has stopped starting tasks, because several in a row failed.

use super::{Page, Tone};
use crate::engine::{Cause, Hold, Run, Stage, Task, TaskId};

/// Returns the hold to report, while the streak keeps the run from starting tasks.
pub fn find_streak_hold(run: &Run) -> Option<Hold> {
    let task_ids = run.find_failure_streak().filter(|_| run.ending.is_none() && run.approval.is_none())?;
    let would_continue = run.plan.night().is_some_and(|night| night.repeat);
    let has_effect = would_continue || run.tasks_of_work().any(was_never_started);
    has_effect.then(|| Hold { cause: Cause::FailureStreak(task_ids), tasks: Vec::new() })
}

fn was_never_started(task: &Task) -> bool {
    let has_obstacle = task.plan.spec().is_some_and(|spec| spec.obstacle.is_some());
    task.steps.is_empty() && matches!(task.stage, Stage::Open(_) | Stage::Left(_)) && !has_obstacle
}

/// Returns the item's title, and adds its evidence to `page`.
pub fn describe_streak(task_ids: &[TaskId], page: &mut Page) -> String {
    let names: Vec<&str> = task_ids.iter().map(TaskId::as_str).collect();
    page.line(Tone::Plain, format!("{} failed with no landing between them.", names.join(", ")));
    page.line(Tone::Plain, "They may share a cause. The next run picks up what was not started.");
    page.line(Tone::Plain, "To change this limit, set consecutive_failures under [limits] in takim.toml.");
    format!("{} tasks in a row were held after all their attempts, so no more were started", task_ids.len())
}

pub fn add_streak_commands(run: &Run, task_ids: &[TaskId], page: &mut Page) {
    if let Some(task_id) = task_ids.first() {
        page.next(format!("takim retry {} {task_id} --note \"…\"", run.id), "send one back, once the cause is fixed");
    }
}
