//! Mirrors a CLI's renewal lock between the owner's directory and the jobs', so that one side renews at a time.
//! The lock is a directory. Its holder refreshes its modification time, and others break it once that is old.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

const STALE_AGE: Duration = Duration::from_mins(1);

/// A lock that takim holds at `path` for as long as a CLI holds `source`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct MirroredLock {
    path: PathBuf,
    source: PathBuf,
    /// Tells this lock from one that a CLI has created in its place.
    identity: (u64, Option<SystemTime>),
}

impl MirroredLock {
    /// Takes the lock `path` if `source` is held and `path` is free.
    pub fn acquire(source: &Path, path: &Path) -> Option<Self> {
        if !is_held(source) {
            return None;
        }
        std::fs::create_dir(path).ok()?;
        Some(Self { path: path.into(), source: source.into(), identity: read_identity(path)? })
    }

    pub fn is_source_held(&self) -> bool {
        is_held(&self.source)
    }

    /// Keeps the lock from going stale. It costs no file system event that the watcher subscribes to.
    pub fn refresh(&self) {
        if self.is_own() {
            let _ = File::open(&self.path).and_then(|directory| directory.set_modified(SystemTime::now()));
        }
    }

    pub fn release(self) {
        if self.is_own() {
            let _ = std::fs::remove_dir(&self.path);
        }
    }

    fn is_own(&self) -> bool {
        read_identity(&self.path) == Some(self.identity)
    }
}

fn is_held(path: &Path) -> bool {
    let modified = path.symlink_metadata().and_then(|metadata| metadata.modified());
    // The CLI rounds the time up, so it may be in the future.
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < STALE_AGE)
}

fn read_identity(path: &Path) -> Option<(u64, Option<SystemTime>)> {
    let metadata = path.symlink_metadata().ok()?;
    Some((metadata.ino(), metadata.created().ok()))
}
