//! Telling that nothing in a worktree has changed since takim last looked, in half the time that git takes to find
//! what has. Any doubt counts as a change, and is left to git.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Worktree;
use crate::engine::TreeId;
use crate::files::{self, changed};

/// A worktree that held the files of `tree`, as did its index, and nothing else but `caches`.
#[derive(Serialize, Deserialize)]
pub struct Settled {
    pub tree: TreeId,
    pub caches: BTreeSet<PathBuf>,
    /// By the file system's own clock, from before the look.
    since: i64,
    index: (u64, i64),
}

impl Worktree {
    /// A file that is lost or torn costs only time, so it is written with no sync.
    pub(super) fn note(&self) -> PathBuf {
        self.folder.with_extension("settled")
    }

    /// Forgets the last look, and gives the time at which the next begins.
    pub(super) fn unsettle(&self) -> Option<i64> {
        std::fs::write(self.note(), " ").ok()?;
        self.note().metadata().ok().as_ref().map(files::modified)
    }

    pub(super) fn settle(&self, since: i64, tree: &TreeId, caches: BTreeSet<PathBuf>) -> Option<()> {
        let settled = Settled { tree: tree.clone(), caches, since, index: self.index()? };
        std::fs::write(self.note(), serde_json::to_vec(&settled).ok()?).ok()
    }

    /// What the last look found, if that still holds.
    pub(super) fn settled(&self) -> Option<Settled> {
        let settled: Settled = files::read_json(&self.note()).ok()??;
        let is_older = |time: i64| time < settled.since;
        (self.index() == Some(settled.index)
            && is_older(changed(&self.folder.symlink_metadata().ok()?))
            && !is_older(jiff::Timestamp::now().as_nanosecond().try_into().ok()?)
            && settled.holds_in(&self.folder, Path::new("")))
        .then_some(settled)
    }

    fn index(&self) -> Option<(u64, i64)> {
        let index = self.git_dir().ok()?.join("index").metadata().ok()?;
        Some((index.ino(), changed(&index)))
    }
}

impl Settled {
    /// An empty folder is in no tree, so it never holds there.
    fn holds_in(&self, root: &Path, folder: &Path) -> bool {
        let Ok(entries) = root.join(folder).read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>) else {
            return false;
        };
        let holds = |entry: &std::fs::DirEntry| {
            let (path, Ok(file)) = (|| folder.join(entry.file_name()), entry.metadata()) else { return false };
            let is_old = changed(&file) < self.since;
            (is_old && !file.is_dir()) || self.caches.contains(&path()) || (is_old && self.holds_in(root, &path()))
        };
        !entries.is_empty() && entries.par_iter().all(holds)
    }
}
