//! The warning about modes and timestamps that changed while a job ran without namespaces.

use std::collections::BTreeSet;

use super::{Page, Tone};
use crate::engine::{Outcome, Run};

pub(super) fn describe_changed_metadata(run: &Run) -> Page {
    let mut page = Page::default();
    // Jobs that run in parallel each see the same change.
    let mut reported_changes = BTreeSet::new();
    for step in &run.steps {
        let changes = match &step.outcome {
            Some(Outcome::Turned { result, .. }) => &result.changed_metadata[..],
            _ => step.evidence().map_or(&[][..], |evidence| &evidence.changed_metadata),
        };
        let new_changes =
            Vec::from_iter(changes.iter().map(String::as_str).filter(|change| reported_changes.insert(*change)));
        if !new_changes.is_empty() {
            let job_name = step.action.log().unwrap_or("a job");
            let warning = format!(
                "Your files changed while {job_name} ran: {}. Unless you did that, restore them: without user namespaces the sandbox cannot prevent it.",
                new_changes.join(", ")
            );
            page.line(Tone::Warning, warning);
        }
    }
    page
}
