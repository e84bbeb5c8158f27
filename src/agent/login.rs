//! The copy of the owner's login that jobs use. Both CLIs save a renewed login by renaming a new file over the old,
//! which takes the right to write a whole folder. The old login is then void, so the copy and the owner's are kept alike.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::login_backup::save_backup;
use super::renewal::Renewal;
use super::renewal_lock::MirroredLock;
use super::{Env, cli, untrusted};
use crate::engine::{AgentKind, digest};
use crate::error::{Context, Result};
use crate::files;

const LARGEST: u64 = 1 << 20;

pub(super) struct LoginPaths {
    pub owners: PathBuf,
    /// All jobs share it, so that the CLI's own lock lets one of them renew it at a time.
    pub copy: PathBuf,
    /// In the job's home, for a CLI that looks for its login only there. It may save a renewed one in the link's place.
    pub link: Option<PathBuf>,
    pub backup_directory: PathBuf,
}

pub struct Login {
    paths: LoginPaths,
    /// Where the owner's CLI takes its lock. `paths.owners` is elsewhere if their file is a symbolic link.
    owners_directory: PathBuf,
    renewal: &'static Renewal,
    /// The copy's folder, under a shared lock while a job needs it.
    in_use: File,
}

/// Shared by all jobs of a repository, in a file that no job can write.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SyncState {
    mirrored_lock: Option<MirroredLock>,
    /// Whether the copy is a job's renewal, and so outranks a login that the owner's CLI blanks on losing the race.
    is_renewed_by_job: bool,
}

/// Returns a digest of the refresh token in the owner's login file, which changes with each renewal.
pub fn read_login_version(kind: AgentKind, env: &Env) -> Option<String> {
    let cli = cli(kind)?;
    let content = std::fs::read(cli.get_login_path(env).ok()?).ok()?;
    let token = cli.layout.renewal.get_refresh_token(&content).filter(|token| !token.is_empty())?;
    Some(digest(token.as_bytes()))
}

impl Login {
    pub(super) fn lend(mut paths: LoginPaths, renewal: &'static Renewal) -> Result<Self> {
        let folder = paths.copy.parent().unwrap_or(&paths.copy);
        files::private_folder(folder)?;
        let in_use = File::open(folder).and_then(|file| file.lock_shared().map(|()| file)).cannot("lend the login")?;
        let owners_directory = paths.owners.parent().unwrap_or(&paths.owners).to_owned();
        paths.owners = paths.owners.canonicalize().unwrap_or(paths.owners);
        let login = Self { paths, owners_directory, renewal, in_use };
        login.synchronize().map(|_| login)
    }

    /// Where a new login or a renewal lock may turn up.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        let files = [&self.paths.owners, &self.paths.copy].into_iter().chain(&self.paths.link);
        let directories = files.filter_map(|file| file.parent()).chain([self.owners_directory.as_path()]);
        directories.filter(|directory| directory.is_dir())
    }

    fn get_copy_directory(&self) -> &Path {
        self.paths.copy.parent().unwrap_or(&self.paths.copy)
    }

    /// Passes a renewed login and the renewal lock on. Returns whether takim now holds a lock, which must be refreshed.
    pub fn synchronize(&self) -> Result<bool> {
        self.update_state(|state| {
            // Read first: once a CLI has released its lock, its renewed login is in its file.
            let finished_lock = state.mirrored_lock.take_if(|lock| !lock.is_source_held());
            let is_idle = state.mirrored_lock.is_none() && finished_lock.is_none();
            if is_idle {
                state.mirrored_lock = self.mirror_lock();
            }
            let result = self.synchronize_files(state);
            if let Some(lock) = finished_lock {
                lock.release();
            }
            state.mirrored_lock.iter().for_each(MirroredLock::refresh);
            result.map(|()| state.mirrored_lock.is_some())
        })
    }

    /// For when the job has ended. The last one takes the copy away.
    pub fn give_back(self) -> Result<()> {
        self.update_state(|state| {
            self.synchronize_files(state)?;
            if self.in_use.try_lock().is_err() {
                return Ok(());
            }
            state.mirrored_lock.take().into_iter().for_each(MirroredLock::release);
            // A job that was killed while it renewed has left its lock.
            let lock_path = self.renewal.lock_name.map(|name| self.get_copy_directory().join(name));
            lock_path.iter().chain([&self.paths.copy]).try_for_each(|path| files::remove(path))
        })
    }

    fn update_state<T>(&self, update: impl FnOnce(&mut SyncState) -> Result<T>) -> Result<T> {
        let directory = self.get_copy_directory();
        // Claude Code would take `FOLDER.lock` for a lock of its own, and never renew.
        let guard = File::create(directory.with_extension("turn")).and_then(|file| file.lock().map(|()| file));
        let _guard = guard.cannot("lend the login")?;
        let state_path = directory.with_extension("state");
        let previous_state: SyncState = files::read_json(&state_path)?.unwrap_or_default();
        let mut state = previous_state.clone();
        let result = update(&mut state);
        if state != previous_state {
            files::write_json(&state_path, &state)?;
        }
        result
    }

    fn mirror_lock(&self) -> Option<MirroredLock> {
        let lock_name = self.renewal.lock_name?;
        let owners_lock = self.owners_directory.join(lock_name);
        let jobs_lock = self.get_copy_directory().join(lock_name);
        MirroredLock::acquire(&jobs_lock, &owners_lock).or_else(|| MirroredLock::acquire(&owners_lock, &jobs_lock))
    }

    /// The owner gets a login that a job has renewed. In all else theirs wins, unless it is blank or half written.
    fn synchronize_files(&self, state: &mut SyncState) -> Result<()> {
        let LoginPaths { owners: owners_path, copy: copy_path, link, .. } = &self.paths;
        // What was last lent, noted where no job can write. Unchanged, it must not undo the owner's switch of accounts.
        let digest_path = self.get_copy_directory().with_extension("json");
        let lent_digest: Option<String> = files::read_json(&digest_path)?;
        let copy = read(copy_path);
        let Some(mut owners) = read(owners_path) else {
            files::remove(copy_path)?;
            return link.iter().try_for_each(|link| files::link(copy_path, link));
        };
        let was_renewed_by_job = state.is_renewed_by_job;
        for candidate in copy.iter().chain(&link.as_deref().and_then(read)) {
            let is_new = Some(digest(candidate)) != lent_digest;
            let is_restoration = was_renewed_by_job && self.renewal.is_blank(&owners);
            if let Some(renewed) = self.renewal.merge(&owners, candidate).filter(|_| is_new || is_restoration) {
                let name = self.get_copy_directory().file_name().unwrap_or_default().to_string_lossy();
                save_backup(&self.paths.backup_directory, &name, &owners)?;
                files::write(owners_path, &renewed)?;
                owners = renewed;
                // A login is restored once. If the CLI blanks it again, the vendor has revoked it.
                state.is_renewed_by_job = is_new;
            }
        }
        if let Some(lent) = self.renewal.remove_other_logins(&owners).filter(|lent| !self.renewal.is_blank(lent)) {
            if copy.as_ref() != Some(&lent) {
                files::write(copy_path, &lent)?;
            }
            if lent_digest != Some(digest(&lent)) {
                files::write_json(&digest_path, &digest(&lent))?;
            }
        }
        link.iter().try_for_each(|link| files::link(copy_path, link))
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let mut login = Vec::new();
    untrusted::open(path).ok()?.take(LARGEST).read_to_end(&mut login).ok()?;
    Some(login)
}
