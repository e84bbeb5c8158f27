//! The folder of locks. Every user can write to it, so no link in it is followed and no file in it is written twice.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, OFlags, RenameFlags};

use crate::error::{Context, Error, Result};

/// On every distribution's local disk and open to all users, unlike `/run/lock`. No job can write here.
const DEFAULT: &str = "/var/tmp/takim-gpu";

/// The folder of locks, made if it is missing.
///
/// The status may have changed when a file in it is moved in, deleted, or closed after writing. Reading the status
/// does none of these.
pub fn folder() -> PathBuf {
    let path = path();
    // Whatever is wrong with it, taking the lock reports.
    let _ = make(&path);
    path
}

fn path() -> PathBuf {
    std::env::var_os("TAKIM_LOCK_DIR").filter(|path| !path.is_empty()).map_or_else(|| DEFAULT.into(), PathBuf::from)
}

/// It appears with its final mode, so that no other user ever finds it closed.
fn make(path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| path.is_absolute() && !path.exists()) else { return Ok(()) };
    std::fs::create_dir_all(parent)?;
    let new = tempfile::tempdir_in(parent)?;
    std::fs::set_permissions(&new, Permissions::from_mode(0o1777))?;
    match rustix::fs::renameat_with(CWD, new.path(), CWD, path, RenameFlags::NOREPLACE) {
        Err(rustix::io::Errno::EXIST) => Ok(()),
        moved => Ok(moved.map(|()| drop(new.keep()))?),
    }
}

pub struct Folder {
    handle: File,
    path: PathBuf,
}

impl Folder {
    pub fn make() -> Result<Self> {
        let doing = format!("create the GPU lock's folder {}", path().display());
        make(&path()).cannot(&doing)?;
        Self::open()?.ok_or(ErrorKind::NotFound).cannot(&doing)
    }

    /// `None` if the lock has never been taken.
    pub fn open() -> Result<Option<Self>> {
        let path = path();
        if path.is_relative() {
            return Err(Error::input(format!("TAKIM_LOCK_DIR is the relative path {}", path.display()))
                .hint("Make it absolute, so that every folder and worktree finds the same lock."));
        }
        // Anyone could have put a link in the default's place.
        let flags = if path == Path::new(DEFAULT) { OFlags::DIRECTORY | OFlags::NOFOLLOW } else { OFlags::DIRECTORY };
        match File::options().read(true).custom_flags(flags.bits().cast_signed()).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
            Err(error) => Err(unusable(&path, &error)),
            Ok(handle) => Ok(Some(Self { handle, path })),
        }
    }

    fn entry(&self, name: &str) -> PathBuf {
        crate::files::within(&self.handle, name)
    }

    /// Sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        let entries = std::fs::read_dir(self.entry("")).map_err(|error| unusable(&self.path, &error))?;
        let mut names: Vec<_> = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }

    /// Opens a plain file for reading, which is enough to lock it.
    pub fn read(&self, name: &str) -> io::Result<File> {
        crate::files::open_regular(&self.entry(name), OFlags::NOFOLLOW)
    }

    /// Adds a file that all users can read. It is whole and locked before any of them sees it.
    pub fn publish(&self, name: &str, content: &[u8]) -> Result<File> {
        self.try_publish(name, content).map_err(|error| unusable(&self.path, &error))
    }

    fn try_publish(&self, name: &str, content: &[u8]) -> io::Result<File> {
        let mut new = tempfile::NamedTempFile::new_in(self.entry(""))?;
        new.write_all(content)?;
        fs4::FileExt::lock(new.as_file())?;
        new.as_file().set_permissions(Permissions::from_mode(0o644))?;
        Ok(new.persist_noclobber(self.entry(name))?)
    }

    /// The file whose lock is the device's. It is never removed.
    pub fn device_file(&self, id: &str) -> Result<File> {
        let name = format!("device-{id}");
        let file = self.read(&name).or_else(|_| match self.try_publish(&name, b"") {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            made => {
                drop(made);
                self.read(&name)
            }
        });
        file.map_err(|error| unusable(&self.path.join(name), &error))
    }

    /// Another user's file stays, since the folder is sticky.
    pub fn remove(&self, name: &str) {
        let _ = std::fs::remove_file(self.entry(name));
    }
}

fn unusable(path: &Path, error: &io::Error) -> Error {
    Error::failed(format!("cannot use {} for the GPU lock: {error}", path.display())).hint(
        "The lock needs a real folder with mode 1777 and no links in it. Mend it, or set TAKIM_LOCK_DIR for all users.",
    )
}
