//! Corrects a report about a run whose branch the owner moved after the supervisor last looked at it.

use super::Client;
use crate::engine::{Action, Cause, Hold, Milestone, MissingWork, Run, RunState};
use crate::error::Result;
use crate::git::{self, Git};

/// Adds a hold to `run`, which is a copy for display, if its branch lacks the work of a landed task.
pub(super) fn report_missing_work(client: &Client, run: &mut Run) {
    // While one of these runs, the branch may be ahead of the journal.
    let is_rebuilding = run.running().any(|step| matches!(step.action, Action::Integrate { .. } | Action::Log { .. }));
    let is_merging = run.approval.is_some();
    if run.ending.is_some() || is_rebuilding || is_merging {
        return;
    }
    let Ok(Some(missing)) = find_missing_work(client, run) else { return };
    let standing = &mut run.standing;
    standing.holds.retain(|hold| !matches!(hold.cause, Cause::Outdated | Cause::WorkMissing(_)));
    standing.holds.push(Hold { tasks: missing.tasks.clone(), cause: Cause::WorkMissing(missing) });
    if standing.reached == Milestone::Verified {
        standing.reached = Milestone::Collected;
    }
    if standing.state == RunState::Verified {
        standing.state = RunState::Blocked;
    }
}

fn find_missing_work(client: &Client, run: &Run) -> Result<Option<MissingWork>> {
    let repository = &client.checkout.repository;
    let variables = crate::process::variables();
    let git = Git::new(repository.clone(), client.home.folder(), &variables, run.plan.limits.git);
    let tip = repository.branch(&run.id.branch())?.map(|commit| commit.id);
    let missing = git::find_missing_work(&git, run, tip.as_ref(), &[])?;
    // A repository with neither the branch nor its last commit has nothing to compare the journal with.
    Ok(missing.filter(|missing| tip.is_some() || missing.last_tip.is_some()))
}
