//! The action item for landed tasks that the run branch no longer has.

use super::{Page, Tone};
use crate::engine::{MissingWork, Run};

/// Returns the title of the action item, and adds its evidence to `page`.
pub(super) fn describe_missing_work(run: &Run, missing: &MissingWork, page: &mut Page) -> String {
    let branch = run.id.branch();
    match &missing.last_tip {
        Some(last_tip) => page.line(Tone::Plain, format!("The last commit of {branch} with that work is {last_tip}.")),
        None => page.line(Tone::Plain, format!("git has pruned the last commit of {branch} with that work.")),
    }
    if let Some(tip) = missing.diverged_tip.as_ref().filter(|_| missing.last_tip.is_some()) {
        page.line(Tone::Warning, format!("Restoring it takes the newer commits, up to {tip}, off the branch."));
    }
    format!("{branch} was moved or deleted, and no longer has the work that landed")
}

/// Adds the commands that restore the work, give it up, or confirm that the owner has rewritten it.
pub(super) fn add_recovery_commands(run: &Run, missing: &MissingWork, page: &mut Page) {
    let id = &run.id;
    if let Some(last_tip) = &missing.last_tip {
        page.next(missing.format_restore_command(id, last_tip), "restore the branch");
        page.next(format!("takim integrate {id} --recheck"), "then go on");
    }
    let task = match &missing.tasks[..] {
        [task] => task.as_str(),
        _ => "TASK",
    };
    page.next(format!("takim drop {id} {task}"), "go on without it");
    page.next(format!("takim integrate {id} --covers {task}"), "if a commit of yours on the branch replaces it");
}
