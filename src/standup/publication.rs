//! The evidence that goes out with a published commit, and where the commit went.

use super::{Page, Tone, evidence, shift};
use crate::engine::*;
use crate::text;

/// For the run branch, or for one task's own commit.
pub fn published_evidence(run: &Run, task: Option<&Task>) -> Page {
    let mut page = Page::default();
    page.heading(format!("{}: {}", run.id, run.plan.title));
    let is_meant = |other: &&Task| task.map_or(other.landed && !other.merged, |task| task.id() == other.id());
    for task in run.tasks.iter().filter(is_meant) {
        if task.landed && run.plan.shift().is_some() {
            shift::landed(run, task, &mut page);
        } else {
            let goal = text::one_line(&task.plan.goal, 200);
            page.field(task.id().as_str(), format!("{goal} ({})", run.task_state(task)));
        }
    }
    if let Some(task) = task {
        evidence::changes(&task.changes, &mut page);
        run.review(task)
            .iter()
            .filter(|_| !task.landed)
            .for_each(|step| page.line(Tone::Plain, evidence::verdict(step)));
        page.line(Tone::Warning, "This is the task's own commit. Checks run on its merge with the run's other work.");
    }
    if task.is_none_or(|task| task.landed) {
        page.append(evidence(run));
    }
    page.without_images()
}

pub fn published(Published { publication, pull_request }: &Published) -> String {
    let Publication { remote, branch, commit, .. } = publication;
    let pull_request = pull_request.as_ref().map(|url| format!(", and its pull request is {url}"));
    format!("{} was pushed to {branch} on {remote}{}", commit.short(), pull_request.unwrap_or_default())
}
