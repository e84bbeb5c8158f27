//! The commits that were once on the base and no longer are, and merges that leave them out.
//!
//! takim records each tip of the base that it sees. The reflog adds the tips in between, if it exists. The records are
//! commit ids in the state directory and not refs, so they do not keep a removed commit from being pruned.

use std::collections::HashSet;
use std::path::PathBuf;

use super::landing::base_ref;
use super::{Git, Logged, Merged};
use crate::engine::{CommitId, RunId, digest};
use crate::error::{Error, Result};
use crate::files;

/// The commits that the owner has removed from one base branch by a reset, a rebase or an amend.
pub struct BaseHistory {
    base: String,
    removed_commits: HashSet<CommitId>,
}

impl Git {
    /// Records that `commit` is the tip of the branch `base`. Fails if the state directory cannot be written.
    pub fn record_base_tip(&self, base: &str, commit: &CommitId) -> Result<()> {
        let directory = self.get_tip_directory(base);
        let record = directory.join(commit.as_str());
        if record.exists() {
            return Ok(());
        }
        files::private_folder(&directory)?;
        files::write(&record, b"")
    }

    fn get_tip_directory(&self, base: &str) -> PathBuf {
        self.base_tips.join(digest(base.as_bytes()))
    }
}

impl BaseHistory {
    /// Returns the history of the branch `base` as it applies to `run`. Fails if there is no such branch.
    pub fn load(git: &Git, base: &str, run: Option<&RunId>) -> Result<Self> {
        let repository = &git.repository;
        let current_tip = repository.tip(base)?.id;
        let records = files::entries(&git.get_tip_directory(base));
        let mut former_tips: HashSet<CommitId> =
            records.map(|record| CommitId::new(record.file_name().to_string_lossy())).collect();
        former_tips.extend(read_reflog(git, base)?);
        if let Some(run) = run {
            former_tips.extend(repository.reference(&base_ref(run))?.map(|commit| commit.id));
        }

        let commits = list_unreachable_commits(git, &current_tip, &former_tips)?;
        if let Some(run) = run {
            let manual_merges = find_manual_merges(&commits, run);
            former_tips.retain(|tip| !manual_merges.contains(tip));
        }
        let mut reachable = former_tips;
        let mut removed_commits = HashSet::new();
        for logged in commits.into_iter().rev() {
            if reachable.contains(&logged.commit.id) {
                reachable.extend(logged.parents);
                removed_commits.insert(logged.commit.id);
            }
        }
        Ok(Self { base: base.to_owned(), removed_commits })
    }

    /// Returns whether `commit` was on the base and no longer is.
    pub fn is_removed(&self, commit: &CommitId) -> bool {
        self.removed_commits.contains(commit)
    }

    /// Returns the newest removed commits among those that `commit` has and `tip` lacks.
    pub fn find_removed_ancestors(&self, git: &Git, tip: &CommitId, commit: &CommitId) -> Result<Vec<CommitId>> {
        if self.removed_commits.is_empty() {
            return Ok(Vec::new());
        }
        let commits = git.repository.log(&[tip], commit)?;
        Ok(select_newest(&commits, |logged| self.is_removed(&logged.commit.id)))
    }

    /// Returns whether `commit` may become a parent of a commit on `tip`. It may not if its history has a commit that
    /// was removed from the base, or if it is a task's commit whose parent was taken off the run branch.
    pub fn is_mergeable(&self, git: &Git, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        Ok(self.find_excluded_commits(git, tip, commit)?.is_empty())
    }

    /// Returns the tree of `tip` with the changes of `commit`, without those of the commits that must not come back.
    pub fn merge_work(&self, git: &Git, tip: &CommitId, commit: &CommitId) -> Result<Merged> {
        let excluded_commits = self.find_excluded_commits(git, tip, commit)?;
        git.merge_excluding(tip, commit, &excluded_commits)
    }

    /// Fails if one of `conflicts`, from merging `commit` into `tip`, is in a file that a removed commit changed. The
    /// conflicted file would hold the removed content, and a fixer could not tell it from the work of `commit`.
    pub fn require_separable(&self, git: &Git, tip: &CommitId, commit: &CommitId, conflicts: &[String]) -> Result<()> {
        if conflicts.is_empty() {
            return Ok(());
        }
        for removed in self.find_removed_ancestors(git, tip, commit)? {
            let restored = git.merge(tip, &removed)?;
            let changes = git.repository.changes(tip.as_str(), restored.tree.as_str())?;
            let restored_paths = changes.into_iter().map(|change| change.path).chain(restored.conflicts);
            let mut paths: Vec<String> = restored_paths.filter(|path| conflicts.contains(path)).collect();
            paths.sort();
            paths.dedup();
            if !paths.is_empty() {
                let base = &self.base;
                let message = format!(
                    "{} depends on {}, which was removed from {base}, in {}",
                    commit.short(),
                    removed.short(),
                    paths.join(", ")
                );
                let hint = format!("Move the work by hand: git rebase --onto {base} {removed} {commit}");
                return Err(Error::failed(message).hint(hint));
            }
        }
        Ok(())
    }

    /// Returns the ancestors of `commit` whose changes a merge into `tip` must leave out.
    fn find_excluded_commits(&self, git: &Git, tip: &CommitId, commit: &CommitId) -> Result<Vec<CommitId>> {
        let repository = &git.repository;
        let mut excluded_commits = self.find_removed_ancestors(git, tip, commit)?;
        if !excluded_commits.is_empty() {
            // The run branch that `commit` started from has been rebuilt on the new base, with other commit ids.
            let commits = repository.log(&[tip], commit)?;
            excluded_commits.extend(select_newest(&commits, Logged::is_run_branch_commit));
        }
        let logged = repository.commit(commit)?;
        if logged.is_task_work()
            && let Some(parent) = logged.parents.first()
            && !repository.contains(tip, parent)?
        {
            excluded_commits.push(parent.clone());
        }
        Ok(excluded_commits)
    }
}

/// Returns every commit id in the reflog of `branch`, or none if the reflog is disabled or unreadable.
fn read_reflog(git: &Git, branch: &str) -> Result<Vec<CommitId>> {
    git.repository.read(|repository| {
        let name = format!("refs/heads/{branch}");
        // libgit2 creates a reflog that it is asked to read, and git would then start appending to it.
        if !repository.reference_has_log(&name).unwrap_or(false) {
            return Ok(Vec::new());
        }
        let Ok(reflog) = repository.reflog(&name) else { return Ok(Vec::new()) };
        let ids = reflog.iter().flat_map(|entry| [entry.id_old(), entry.id_new()]);
        Ok(ids.filter(|id| !id.is_zero()).map(|id| CommitId::new(id.to_string())).collect())
    })
}

/// Returns the commits that `former_tips` have and `current_tip` lacks, parents first. Pruned tips are skipped.
fn list_unreachable_commits(git: &Git, current_tip: &CommitId, former_tips: &HashSet<CommitId>) -> Result<Vec<Logged>> {
    git.repository.read(|repository| {
        let parse_id = |id: &CommitId| git2::Oid::from_str_ext(id.as_str(), repository.object_format());
        let mut walk = repository.revwalk()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
        for tip in former_tips {
            if let Ok(commit) = parse_id(tip).and_then(|id| repository.find_commit(id)) {
                walk.push(commit.id())?;
            }
        }
        walk.hide(parse_id(current_tip)?)?;
        walk.map(|id| Ok(super::repository::logged(&repository.find_commit(id?)?))).collect()
    })
}

/// Returns those of `commits` that have work of `run` and no merge commit of `run` in their history. An owner who
/// merges the run branch by hand to try it, and then resets the base, has not rejected the run's work.
fn find_manual_merges(commits: &[Logged], run: &RunId) -> HashSet<CommitId> {
    let merge_subject = format!("Merge {}: ", run.branch());
    let with_merge = find_descendants(commits, |logged| logged.message.starts_with(&merge_subject));
    let with_work = find_descendants(commits, |logged| logged.is_of_run(run));
    &with_work - &with_merge
}

/// Returns those of `commits`, which has parents first, that match or that have an ancestor that does.
fn find_descendants(commits: &[Logged], is_match: impl Fn(&Logged) -> bool) -> HashSet<CommitId> {
    let mut descendants = HashSet::new();
    for logged in commits {
        if is_match(logged) || logged.parents.iter().any(|parent| descendants.contains(parent)) {
            descendants.insert(logged.commit.id.clone());
        }
    }
    descendants
}

/// Returns those of `commits` that match and that are not the parent of another match.
fn select_newest(commits: &[Logged], is_match: impl Fn(&Logged) -> bool) -> Vec<CommitId> {
    let matches: Vec<&Logged> = commits.iter().filter(|logged| is_match(logged)).collect();
    let parents: HashSet<&CommitId> = matches.iter().flat_map(|logged| &logged.parents).collect();
    matches.iter().map(|logged| &logged.commit.id).filter(|id| !parents.contains(id)).cloned().collect()
}
