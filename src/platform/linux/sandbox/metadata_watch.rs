//! Detecting changed modes and timestamps, which Landlock alone cannot prevent.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files;

/// Bounds the time that a snapshot adds to a job's start. A recursive `chmod` shows in any entry.
const MAX_ENTRIES_PER_DIRECTORY: usize = 200;
const MAX_REPORTED_CHANGES: usize = 20;
const PERMISSION_BITS: u32 = 0o7777;

/// The metadata of some paths and of their direct children, at one time.
pub struct MetadataSnapshot(Vec<(PathBuf, Metadata)>);

impl MetadataSnapshot {
    pub fn capture(watched_paths: &[PathBuf]) -> Self {
        let mut paths = watched_paths.to_vec();
        for directory in watched_paths {
            paths.extend(files::entries(directory).take(MAX_ENTRIES_PER_DIRECTORY).map(|entry| entry.path()));
        }
        paths.sort();
        paths.dedup();
        Self(paths.into_iter().filter_map(|path| path.metadata().ok().map(|metadata| (path, metadata))).collect())
    }

    /// Returns a line for each file whose mode has changed since, or whose modification time has been set back.
    pub fn list_changes(&self) -> Vec<String> {
        let mut changes = Vec::from_iter(self.0.iter().filter_map(|(path, before)| describe_change(path, before)));
        if changes.len() > MAX_REPORTED_CHANGES {
            let omitted_count = changes.split_off(MAX_REPORTED_CHANGES).len();
            changes.push(format!("and {omitted_count} more"));
        }
        changes
    }
}

fn describe_change(path: &Path, before: &Metadata) -> Option<String> {
    // A file that was replaced is the owner's doing: a job cannot replace one.
    let after = path.metadata().ok().filter(|after| after.ino() == before.ino())?;
    let old_mode = before.mode() & PERMISSION_BITS;
    let new_mode = after.mode() & PERMISSION_BITS;
    if old_mode != new_mode {
        return Some(format!("{} (mode {old_mode:o} became {new_mode:o})", path.display()));
    }
    let is_set_back = files::modified(&after) < files::modified(before);
    is_set_back.then(|| format!("{} (modification time set back)", path.display()))
}
