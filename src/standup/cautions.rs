//! What the owner should know of finished work before merging it, and that no evidence shows.

use std::collections::BTreeMap;

use super::{Page, Tone};
use crate::engine::*;

pub fn cautions(run: &Run) -> Page {
    let mut page = super::test_evidence::describe_test_warnings(run);
    page.append(super::changed_metadata::describe_changed_metadata(run));
    let is_measured = run.candidate().is_some_and(|candidate| run.find_comparison(candidate).is_some());
    // A later round may have put back what an earlier one removed, or added what it left out.
    let is_changed = |path: &str| run.candidate().is_some_and(|it| it.changes.iter().any(|change| change.path == path));
    for task in run.tasks.iter().filter(|task| task.landed || task.stage == Stage::Built) {
        let (mut signs, mut left_out) = (BTreeMap::new(), None);
        for step in run.steps_of(task) {
            if let Some(Outcome::Collected { weakens, ignored, .. }) = &step.outcome {
                signs.extend(weakens.iter().map(|sign| (&sign.path, &sign.why)));
                left_out = ignored.as_ref().or(left_out);
            }
        }
        // An unattended run has held these for `kabul` already.
        let is_shown = run.plan.shift().is_none() && !is_measured;
        for (path, why) in signs.into_iter().filter(|(path, _)| is_shown && is_changed(path)) {
            page.line(Tone::Warning, format!("{} seems to weaken a test or check, in {path}: {why}.", task.id()));
        }
        let Some(Ignored { paths, more, private, unkept }) = left_out else { continue };
        let wrote = format!("{} wrote files that git ignores, so no commit has", task.id());
        let mut kept = Vec::from_iter(paths.iter().filter(|path| !is_changed(path)).cloned());
        if !kept.is_empty() {
            kept.extend((*more > 0).then(|| format!("and {more} more")));
            page.line(Tone::Warning, format!("{wrote} {}. They are kept in {}", kept.join(", "), private.display()));
        }
        if !unkept.is_empty() {
            let next = "They are too large to keep: copy them from its worktree before `takim cleanup`.";
            page.line(Tone::Warning, format!("{wrote} {}. {next}", unkept.join(", ")));
        }
    }
    page
}
