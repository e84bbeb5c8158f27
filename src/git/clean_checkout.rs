//! Resetting a worktree of the checks or the hardware gate, so that it holds nothing from an earlier commit or check.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Survey, Use, Worktree};
use crate::engine::TreeId;
use crate::error::Result;
use crate::files;

/// Python validates bytecode by size and whole seconds, and pytest can select tests by their last result. Both caches
/// are cheap to rebuild, so even a warm worktree loses them.
const DISPOSABLE_CACHES: [&str; 2] = ["__pycache__", ".pytest_cache"];

/// What a worktree keeps or receives besides the files of its commit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckoutMode {
    /// Its earlier build output, and all that `.worktreeinclude` names.
    #[default]
    Reuse,
    /// Its earlier build output, and the configuration that `.worktreeinclude` names.
    Warm,
    /// Only the configuration that `.worktreeinclude` names.
    Clean,
}

/// Returns the `XDG_CACHE_HOME` of the checks that run in `worktree`. It is outside the worktree, and is cleared with it.
pub fn get_cache_directory(worktree: &Path) -> PathBuf {
    worktree.with_extension("cache")
}

impl Worktree {
    pub(super) fn runs_checks(&self) -> bool {
        self.is_for(Use::Checks) || self.is_for(Use::Hardware)
    }

    /// Removes every file but `.git`, and the worktree's cache directory.
    pub(super) fn remove_all_files(&self) -> Result<()> {
        files::make_writable(&self.folder);
        for entry in files::entries(&self.folder).filter(|entry| entry.file_name() != ".git") {
            files::remove(&entry.path())?;
        }
        files::remove(&get_cache_directory(&self.folder))?;
        self.git()?.args(["read-tree", "--empty"]).run().map(drop)
    }

    /// Returns whether `.gitattributes` may differ in `next_tree`. git would leave the other files' line ends as they are.
    pub(super) fn changes_attributes(&self, next_tree: &TreeId) -> bool {
        let Some(head) = &self.slot.head else { return false };
        let Ok(changes) = self.git.repository.changed_blobs(head.as_str(), next_tree.as_str()) else { return true };
        changes
            .into_iter()
            .flat_map(|(old, new)| [old, new])
            .flatten()
            .any(|blob| blob.path.ends_with(".gitattributes"))
    }

    /// Removes the disposable caches, and returns whether no other output of an earlier check is left to keep warm.
    pub(super) fn remove_disposable_caches(&self, survey: &Survey) -> Result<bool> {
        let is_disposable = |cache: &&PathBuf| DISPOSABLE_CACHES.iter().any(|name| cache.ends_with(name));
        let (disposable, kept): (Vec<_>, Vec<_>) = survey.caches.iter().partition(is_disposable);
        for cache in disposable {
            files::remove(&self.folder.join(cache))?;
        }
        // The links lead to download stores, which stay.
        let has_cached_state =
            files::entries(&get_cache_directory(&self.folder)).any(|entry| !entry.path().is_symlink());
        // The survey does not look into submodules.
        let has_submodules = self.folder.join(".gitmodules").exists();
        Ok(kept.is_empty() && !has_cached_state && !has_submodules)
    }
}
