//! What a git command leaves when it is killed, as by a power cut: lock files, and a checkout that is half moved.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rustix::process::Pid;

use super::call::{fields, path_of};
use super::{Blob, Git};
use crate::engine::CommitId;
use crate::error::Result;
use crate::files;
use crate::process::end_group;

/// How long to wait for a moment when no git is at work.
const PATIENCE: Duration = Duration::from_secs(5);

impl Git {
    /// Waits for the commands that a killed supervisor left running, which finish cleanly where a kill would leave
    /// lock files. After that, any lock on takim's own refs is stale.
    pub fn recover(&self) {
        let deadline = Instant::now() + self.limit;
        let unseen: Vec<_> = files::entries(&self.running).collect();
        let records = unseen.iter().filter_map(|entry| entry.metadata().ok());
        let began = records.filter_map(|record| record.created().or(record.modified()).ok()).min();
        for entry in &unseen {
            let Ok(file) = File::open(entry.path()) else { continue };
            while fs4::FileExt::try_lock(&file).is_err() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
            let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            let is_ours = |pid: &Pid| {
                std::fs::read_link(format!("/proc/{}/fd/2", pid.as_raw_pid())).is_ok_and(|to| to == entry.path())
            };
            pid.filter(is_ours).into_iter().for_each(end_group);
        }
        began.into_iter().for_each(|began| self.clear_locks(began));
        unseen.iter().for_each(|entry| drop(std::fs::remove_file(entry.path())));
        for folder in ["refs/heads/takim", "refs/takim"] {
            let locks = files::walk(&self.repository.git_dir.join(folder));
            locks
                .iter()
                .filter(|path| path.extension() == Some(OsStr::new("lock")))
                .for_each(|lock| drop(std::fs::remove_file(lock)));
        }
    }

    /// Removes the locks made since a command of ours began that was killed, or that nobody saw end. While any git is
    /// at work in the repository they could be its own, and all of them stay.
    pub(super) fn clear_locks(&self, since: SystemTime) {
        let git_dir = &self.repository.git_dir;
        let is_bulk = |entry: &walkdir::DirEntry| {
            entry.depth() == 1 && ["objects", "lfs", "modules"].iter().any(|name| entry.file_name() == *name)
        };
        let entries = walkdir::WalkDir::new(git_dir).into_iter().filter_entry(|entry| !is_bulk(entry)).flatten();
        let made = |lock: &Path| lock.symlink_metadata().and_then(|lock| lock.modified()).ok();
        let locks: Vec<(PathBuf, SystemTime)> = entries
            .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "lock"))
            .filter_map(|lock| Some((lock.path().to_owned(), made(lock.path()).filter(|made| *made >= since)?)))
            .collect();
        let left = || locks.iter().filter(|(lock, when)| made(lock) == Some(*when));
        let start = Instant::now();
        while left().next().is_some() && start.elapsed() < PATIENCE {
            if !self.is_in_use() {
                return left().for_each(|(lock, _)| drop(std::fs::remove_file(lock)));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// git goes to the top of its work tree before it does anything.
    fn is_in_use(&self) -> bool {
        let git_dir = &self.repository.git_dir;
        let linked = files::entries(&git_dir.join("worktrees"));
        let linked = linked.filter_map(|entry| work_tree_of(&entry.path()));
        let folders: Vec<PathBuf> = linked.chain(self.repository.main_work_tree()).chain([git_dir.clone()]).collect();
        let processes = files::entries(Path::new("/proc")).map(|entry| entry.path());
        processes
            .filter(|process| std::fs::read(process.join("comm")).is_ok_and(|name| name.starts_with(b"git")))
            .filter_map(|process| process.join("cwd").read_link().ok())
            .any(|cwd| folders.iter().any(|folder| cwd.starts_with(folder)))
    }

    /// git would take the files that a killed fast-forward had written for the owner's changes. Those that are
    /// exactly as `to` has them are staged, and those that it had only created are removed. Any other stays in the way.
    pub(super) fn take_up_move(&self, folder: &Path, from: &CommitId, to: &CommitId) -> Result<()> {
        let behind = self.at(folder).args(["diff-index", "--cached", "--name-only", "-z", to.as_str()]).run()?;
        let behind: std::collections::HashSet<PathBuf> = fields(&behind).map(path_of).collect();
        let changed = self.repository.changed_blobs(from.as_str(), to.as_str())?.into_iter();
        let mut written = Vec::new();
        for Blob { path, id, .. } in changed.filter_map(|(_, new)| new).filter(|new| behind.contains(&new.path)) {
            let is_written = match files::lstat_within(folder, &path) {
                Some(file) if file.is_file() && file.len() == 0 => {
                    files::remove(&folder.join(&path)).map(|()| false)?
                }
                Some(file) if file.is_file() => self.at(folder).args(["hash-object", "--"]).arg(&path).line()? == id,
                Some(file) if file.is_symlink() => {
                    let target = folder.join(&path).read_link().unwrap_or_default();
                    self.repository.content(to.as_str(), &path)?.as_deref() == Some(target.as_os_str().as_bytes())
                }
                _ => false,
            };
            written.extend(is_written.then_some(path));
        }
        let stage = self.at(folder).args(["update-index", "--add", "--replace", "-z", "--stdin"]);
        stage.paths(written.iter().map(PathBuf::as_path)).run().map(drop)
    }
}

/// The folder of the linked work tree that has this git folder, if it is still there.
pub(super) fn work_tree_of(git_dir: &Path) -> Option<PathBuf> {
    let pointer = std::fs::read(git_dir.join("gitdir")).ok()?;
    git_dir.join(path_of(pointer.trim_ascii_end())).parent()?.canonicalize().ok()
}
