//! Taking what no commit holds out of a worktree, before it is reset or removed.

use std::path::{Path, PathBuf};

use super::Worktree;
use super::new_files::{NewFiles, find_new_output, has_new_files};
use super::private_store::{Transfer, store_path};
use super::worktree::Survey;
use crate::engine::CommitId;
use crate::error::Result;
use crate::files;

impl Worktree {
    /// Returns the time after which a change to a file is a worker's or the owner's, and no output of `setup` or a check.
    fn get_baseline_time(&self) -> Option<i64> {
        self.slot.sealed.or_else(|| self.get_release_time())
    }

    /// No job has written in a free worktree since its record was last written.
    fn get_release_time(&self) -> Option<i64> {
        self.slot.is_free.then(|| self.recorded().ok())?
    }

    /// Returns whether the owner has written a file since the worktree was released.
    pub fn has_edits_since_release(&self) -> bool {
        self.get_release_time().is_some_and(|since| has_new_files(&self.folder, since))
    }

    /// Returns the commit that the owner has made or checked out since the worktree was released.
    pub fn find_moved_head(&self) -> Option<CommitId> {
        self.head().filter(|head| self.slot.is_free && Some(head) != self.slot.head.as_ref())
    }

    /// Returns the ignored output of the worker and the owner.
    pub(super) fn find_ignored_output(&self, survey: &Survey) -> NewFiles {
        let Some(since) = self.get_baseline_time() else { return NewFiles::default() };
        find_new_output(&self.folder, survey.loose.iter().chain(&survey.caches), since)
    }

    /// Moves the ignored output of a worker's worktree into `store`. Returns whether there was any.
    pub fn move_ignored_output(&self, survey: &Survey, store: &Path) -> Result<bool> {
        self.store_files(&self.find_ignored_output(survey), store)
    }

    /// Moves what the owner wrote in a worktree of the checks, a judge or the hardware gate into `store`.
    pub fn move_owner_edits(&self, checkout: &Path, store: &Path) -> Result<()> {
        let Some(since) = self.get_baseline_time().filter(|since| has_new_files(&self.folder, *since)) else {
            return Ok(());
        };
        if let Some(head) = &self.slot.head {
            // The survey compares with the index, and would miss an edit that is staged.
            self.git()?.args(["read-tree", "--reset", head.as_str()]).run()?;
        }
        let survey = self.survey()?;
        let mut edits = self.find_ignored_output(&survey);
        edits.movable.extend(self.list_new_changes(&survey, checkout, since)?);
        self.store_files(&edits, store).map(drop)
    }

    fn list_new_changes(&self, survey: &Survey, checkout: &Path, since: i64) -> Result<Vec<PathBuf>> {
        let new_untracked = find_new_output(&self.folder, survey.untracked.iter(), since);
        let mut paths = survey.changed.clone();
        paths.extend(self.changes_in_submodules(checkout)?);
        paths.retain(|path| files::lstat_within(&self.folder, path).is_some_and(|file| files::changed(&file) > since));
        paths.extend(new_untracked.movable);
        paths.extend(new_untracked.build_state);
        Ok(paths)
    }

    fn store_files(&self, new_files: &NewFiles, store: &Path) -> Result<bool> {
        for path in &new_files.movable {
            tracing::info!("moving {} to {}", self.folder.join(path).display(), store.display());
            store_path(&self.folder, store, path, Transfer::Move)?;
        }
        for path in &new_files.build_state {
            store_path(&self.folder, store, path, Transfer::Copy)?;
        }
        Ok(!new_files.is_empty())
    }
}
