//! The lock that serializes takim's merges in one repository, across runs and across supervisors.

use std::fs::File;
use std::time::{Duration, Instant};

use super::Git;
use crate::error::{Context, Error, Result};
use crate::text;

/// Crash recovery deletes files that end in `.lock`, and this one must keep its inode.
const LOCK_FILE_NAME: &str = "takim-merge.flock";
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The holder may run a push, a fast-forward and a rollback, each with the timeout of one git command.
const TIMEOUT_MULTIPLIER: u32 = 3;

/// Releases the lock when it is dropped, or when its process ends.
pub struct MergeLock {
    _file: File,
}

impl Git {
    /// Waits until no other merge is in progress in this repository. Fails if the wait times out.
    pub fn acquire_merge_lock(&self) -> Result<MergeLock> {
        let path = self.repository.git_dir.join(LOCK_FILE_NAME);
        // In a shared repository the file may belong to another user, and a local `flock` needs only read access.
        let file = File::options().append(true).create(true).open(&path);
        let file = file.or_else(|error| File::open(&path).or(Err(error)));
        let file = file.cannot(format_args!("open {}", path.display()))?;
        let timeout = self.limit.saturating_mul(TIMEOUT_MULTIPLIER);
        let start = Instant::now();
        loop {
            match fs4::FileExt::try_lock(&file) {
                Ok(()) => return Ok(MergeLock { _file: file }),
                Err(fs4::TryLockError::WouldBlock) if start.elapsed() < timeout => std::thread::sleep(POLL_INTERVAL),
                Err(fs4::TryLockError::WouldBlock) => {
                    let message = format!("another merge has held {} for {}", path.display(), text::duration(timeout));
                    return Err(Error::failed(message).hint("Merge again when it has finished."));
                }
                Err(error) => return Err(error).cannot(format_args!("lock {}", path.display())),
            }
        }
    }
}
