//! Checks that the tasks which the journal records as landed or merged are still on the run branch or the base.
//!
//! The owner may rebase, amend or squash those commits, so a commit counts as present if a branch has it in its
//! history, has a copy of it with the same author, date and subject, or already has its changes. Nothing here writes.

use std::collections::HashSet;

use super::repository::tree;
use super::{Git, Logged, Repository};
use crate::engine::{Action, CommitId, MissingWork, Outcome, Run, Stage, Task, TaskId};
use crate::error::Result;

/// Above the priority of the object stores on disk, so that a trial merge writes its blobs to memory.
const MEMORY_STORE_PRIORITY: i32 = 1000;

/// Returns the landed tasks of `run` whose work is in neither `tip` nor the base, or `None` if there are none.
/// `tip` is the run branch, or `None` if it was deleted. Tasks in `ignored_tasks` are not checked.
pub fn find_missing_work(
    git: &Git,
    run: &Run,
    tip: Option<&CommitId>,
    ignored_tasks: &[TaskId],
) -> Result<Option<MissingWork>> {
    let repository = &git.repository;
    let is_checked =
        |task: &&Task| task.landed && !task.merged && task.stage != Stage::ByHand && !ignored_tasks.contains(task.id());
    let landed_tasks: Vec<&Task> = run.tasks.iter().filter(is_checked).collect();
    let Some(last_tip) = run.get_last_branch_tip().filter(|_| !landed_tasks.is_empty()) else { return Ok(None) };
    let base = repository.tip(&run.plan.base)?.id;
    let tip = tip.unwrap_or(&base);

    let last_tip = Some(last_tip).filter(|commit| repository.commit(commit).is_ok());
    let tasks = match last_tip {
        Some(last_tip) if repository.contains(tip, last_tip)? => return Ok(None),
        Some(last_tip) => list_missing_tasks(repository, run, &landed_tasks, last_tip, &[tip, &base])?,
        None => list_tasks_without_trailer(repository, run, &landed_tasks, &base, tip)?,
    };
    if tasks.is_empty() {
        return Ok(None);
    }
    let known_commits: Vec<&CommitId> = last_tip.into_iter().chain([&base]).collect();
    let has_diverged = !repository.log(&known_commits, tip)?.is_empty();
    Ok(Some(MissingWork {
        tasks,
        last_tip: last_tip.cloned(),
        diverged_tip: has_diverged.then(|| tip.clone()),
        checkout: git.checkout_of(&run.id.branch())?,
    }))
}

/// Returns the tasks of `run` that were merged automatically, and whose work the base no longer has.
pub fn find_tasks_removed_from_base(repository: &Repository, run: &Run) -> Result<Vec<TaskId>> {
    let base = repository.tip(&run.plan.base)?.id;
    let mut removed_tasks = Vec::new();
    for task in run.tasks.iter().filter(|task| task.merged) {
        let merge = run.steps[task.since.0..].iter().find_map(|step| match (&step.action, &step.outcome) {
            (Action::Advance { base, merge }, Some(Outcome::Done)) => Some((base, merge)),
            _ => None,
        });
        let Some((old_base, merge)) = merge else { continue };
        let is_present = match repository.commit(merge) {
            Ok(_) if repository.contains(&base, merge)? => true,
            Ok(logged) => {
                let merged_tip = logged.parents.last().unwrap_or(merge);
                let mut commits = repository.list_first_parents(&[old_base], merged_tip)?;
                commits.retain(|commit| commit.is_of_task(&run.id, task.id()));
                let search = CommitSearch::new(repository, merged_tip, &base)?;
                are_all_present(&commits, &[search])?
            }
            Err(_) => repository.log(&[], &base)?.iter().any(|commit| commit.is_of_task(&run.id, task.id())),
        };
        if !is_present {
            removed_tasks.push(task.id().clone());
        }
    }
    Ok(removed_tasks)
}

/// Returns those of `tasks` that have a commit in `last_tip` that none of `tips` has.
fn list_missing_tasks(
    repository: &Repository,
    run: &Run,
    tasks: &[&Task],
    last_tip: &CommitId,
    tips: &[&CommitId],
) -> Result<Vec<TaskId>> {
    let last_base = repository.reference(&super::base_ref(&run.id))?.map(|commit| commit.id);
    let base = repository.tip(&run.plan.base)?.id;
    let base_commits: Vec<&CommitId> = last_base.iter().chain([&base]).collect();
    let branch_commits = repository.list_first_parents(&base_commits, last_tip)?;
    let searches = tips.iter().map(|tip| CommitSearch::new(repository, last_tip, tip)).collect::<Result<Vec<_>>>()?;

    let mut missing_tasks = Vec::new();
    for task in tasks {
        let is_own = |commit: &&Logged| commit.is_of_task(&run.id, task.id());
        let mut commits: Vec<&Logged> = branch_commits.iter().filter(is_own).collect();
        if commits.is_empty() || was_finished_by_hand(run, task) {
            // The owner wrote, merged or squashed the work, and nothing says which of their commits has it.
            commits.extend(branch_commits.iter().filter(|commit| !commit.is_by_takim()));
        }
        if !are_all_present(commits, &searches)? {
            missing_tasks.push(task.id().clone());
        }
    }
    Ok(missing_tasks)
}

fn was_finished_by_hand(run: &Run, task: &Task) -> bool {
    let mut actions = run.steps.iter().map(|step| &step.action);
    actions.any(|action| matches!(action, Action::Integrate { by_hand, .. } if by_hand.contains(task.id())))
}

/// Returns those of `tasks` that no commit between `base` and `tip` names. This is all that can be checked once git has
/// pruned the last known tip.
fn list_tasks_without_trailer(
    repository: &Repository,
    run: &Run,
    tasks: &[&Task],
    base: &CommitId,
    tip: &CommitId,
) -> Result<Vec<TaskId>> {
    let commits = repository.log(&[base], tip)?;
    let is_unnamed = |id: &&TaskId| !commits.iter().any(|commit| commit.is_of_task(&run.id, id));
    Ok(tasks.iter().map(|task| task.id()).filter(is_unnamed).cloned().collect())
}

/// Returns whether each of `commits` is found by one of `searches`.
fn are_all_present<'a>(commits: impl IntoIterator<Item = &'a Logged>, searches: &[CommitSearch]) -> Result<bool> {
    for commit in commits {
        let results = searches.iter().map(|search| search.has_work(commit)).collect::<Result<Vec<bool>>>()?;
        if !results.contains(&true) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What a rebase or a cherry-pick preserves of a commit: its author, author date and subject.
type CommitIdentity = ([String; 3], String);

fn get_identity(logged: &Logged) -> CommitIdentity {
    (logged.author.clone(), logged.message.lines().next().unwrap_or_default().to_owned())
}

/// Looks for the commits of `old_tip` in `new_tip`.
struct CommitSearch<'a> {
    repository: &'a Repository,
    old_tip: &'a CommitId,
    new_tip: &'a CommitId,
    /// Of the commits that only `new_tip` has.
    new_identities: HashSet<CommitIdentity>,
}

impl<'a> CommitSearch<'a> {
    fn new(repository: &'a Repository, old_tip: &'a CommitId, new_tip: &'a CommitId) -> Result<Self> {
        let new_identities = repository.log(&[old_tip], new_tip)?.iter().map(get_identity).collect();
        Ok(Self { repository, old_tip, new_tip, new_identities })
    }

    /// Returns whether `new_tip` has the work that `logged` added to its first parent.
    fn has_work(&self, logged: &Logged) -> Result<bool> {
        let commit = &logged.commit.id;
        let has_copy = |logged: &Logged| self.new_identities.contains(&get_identity(logged));
        if has_copy(logged) || self.repository.contains(self.new_tip, commit)? {
            return Ok(true);
        }
        let Some(parent) = logged.parents.first() else { return Ok(false) };
        // `git rebase` drops merge commits, and copies the commits that they merged.
        let mut merged_commits = self.repository.log(&[parent], commit)?;
        merged_commits.retain(|merged| merged.parents.len() == 1);
        let mut has_merged_commits = !merged_commits.is_empty();
        for merged in &merged_commits {
            has_merged_commits &= has_copy(merged) || self.repository.contains(self.new_tip, &merged.commit.id)?;
        }
        Ok(has_merged_commits || self.has_changes(parent, commit)?)
    }

    /// Returns whether `new_tip` has the changes from `parent` to `commit`, as it does after a squash.
    fn has_changes(&self, parent: &CommitId, commit: &CommitId) -> Result<bool> {
        let rewritten = self.repository.changed_blobs(self.old_tip.as_str(), self.new_tip.as_str())?;
        let rewritten_blobs = rewritten.iter().flat_map(|(old, new)| old.iter().chain(new));
        let rewritten_paths: HashSet<_> = rewritten_blobs.map(|blob| &blob.path).collect();
        let changed = self.repository.changed_blobs(parent.as_str(), commit.as_str())?;
        let mut changed_blobs = changed.iter().flat_map(|(old, new)| old.iter().chain(new));
        if changed_blobs.all(|blob| !rewritten_paths.contains(&blob.path)) {
            return Ok(true);
        }
        self.repository.read(|repository| {
            let object_store = repository.odb()?;
            object_store.add_new_mempack_backend(MEMORY_STORE_PRIORITY)?;
            let ancestor = tree(repository, parent.as_str())?;
            let ours = tree(repository, self.new_tip.as_str())?;
            let theirs = tree(repository, commit.as_str())?;
            let index = repository.merge_trees(&ancestor, &ours, &theirs, None)?;
            if index.has_conflicts() {
                return Ok(false);
            }
            Ok(repository.diff_tree_to_index(Some(&ours), Some(&index), None)?.deltas().len() == 0)
        })
    }
}
