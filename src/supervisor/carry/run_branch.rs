//! Opening the run branch for a step, and checking it against what the journal records as landed.

use super::Carrier;
use crate::engine::{CommitId, Outcome, TaskId};
use crate::error::{Error, Result};
use crate::git::{self, BaseHistory, Branch};

/// Returns the run branch. Fails if the owner deleted it, with the command that recreates it.
pub(super) fn open_run_branch(carrier: &Carrier) -> Result<Branch<'_>> {
    let run = &carrier.run;
    let repository = &carrier.git.repository;
    let name = run.id.branch();
    if repository.branch(&name)?.is_none()
        && let Some(first_tip) = repository.reference(&git::base_ref(&run.id))?
    {
        let last_tip = run.get_last_branch_tip().unwrap_or(&first_tip.id);
        let hint = format!("Restore it: git branch {name} {last_tip}\nOr give the run up: takim abort {}", run.id);
        return Err(Error::failed(format!("the run branch {name} was deleted at {}", last_tip.short())).hint(hint));
    }
    Branch::open(&carrier.git, &run.id, &run.plan.base)
}

/// Returns the outcome that ends the step if `tip` lacks the work of a landed task that is not in `ignored_tasks`.
pub(super) fn check_landed_work(
    carrier: &Carrier,
    tip: &CommitId,
    ignored_tasks: &[TaskId],
) -> Result<Option<Outcome>> {
    let run = &carrier.run;
    let Some(missing) = git::find_missing_work(&carrier.git, run, Some(tip), ignored_tasks)? else { return Ok(None) };
    tracing::warn!("{} lacks the work of the landed tasks {:?}", run.id.branch(), missing.tasks);
    if let Some(last_tip) = &missing.last_tip {
        // No branch has the commit, so git could prune it before the owner restores it.
        carrier.git.save_branch_tip(&run.id, last_tip)?;
    }
    Ok(Some(Outcome::WorkMissing(missing)))
}

/// Returns the commits that the owner has removed from the run's base.
pub(super) fn load_base_history(carrier: &Carrier) -> Result<BaseHistory> {
    BaseHistory::load(&carrier.git, &carrier.run.plan.base, Some(&carrier.run.id))
}
