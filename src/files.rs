//! The one way to write a file atomically, and ways to handle folders in which a job may have left links.

use std::fs::{DirEntry, File, Metadata};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Result};

/// Readers see the old content or the new, never a part. The file is private to its user.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().cannot(format_args!("write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &serde_json::to_vec(value).cannot(format_args!("write {}", path.display()))?)
}

/// `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => {
            read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).cannot(format_args!("read {}", path.display()))
        }
    }
}

/// Opens a regular file for reading, and waits on no FIFO. `NOFOLLOW` in `flags` refuses a link too.
pub fn open_regular(path: &Path, flags: OFlags) -> std::io::Result<File> {
    let flags = flags | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags, Mode::empty()).map(File::from) {
        Ok(file) if file.metadata()?.is_file() => Ok(file),
        Ok(_) => Err(std::io::Error::other("not a regular file")),
        Err(rustix::io::Errno::LOOP) => Err(std::io::Error::other("a link, not a file")),
        Err(error) => Err(error.into()),
    }
}

pub fn last_bytes(mut file: &File, most: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    file.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

/// What is in `folder`, as far as it can be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// `path` with links and `..` resolved. Its end need not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}

pub fn private_folder(path: &Path) -> Result<()> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .cannot(format_args!("create {}", path.display()))
}

/// Makes `at` a link to `to`, whatever was there, and with no moment in which a file there is missing.
pub fn link(to: &Path, at: &Path) -> Result<()> {
    if at.read_link().is_ok_and(|now| now == to) {
        return Ok(());
    }
    if at.symlink_metadata().is_ok_and(|there| there.is_dir()) {
        remove(at)?;
    }
    let new = tempfile::Builder::new()
        .make_in(at.parent().unwrap_or(Path::new(".")), |new| std::os::unix::fs::symlink(to, new));
    new.and_then(|new| Ok(new.persist(at)?)).cannot(format_args!("link {}", at.display()))
}

/// A path to `name` in an open folder. It stays in that folder whatever becomes of the folder's name.
pub fn within(folder: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}

/// A socket's path may have 107 bytes at most, so it is reached through a descriptor of its folder.
pub fn at_socket<T>(folder: &Path, name: &str, act: impl FnOnce(&Path) -> std::io::Result<T>) -> std::io::Result<T> {
    act(&within(&File::open(folder)?, name))
}

/// Removes a file, a link or a whole folder, and follows no link. It is no fault if there is none.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(file) if file.is_dir() => std::fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            std::fs::remove_dir_all(path)
        }),
        Ok(_) => std::fs::remove_file(path),
    }
    .cannot(format_args!("remove {}", path.display()))
}

/// Lets their user write in `path` and the folders under it, and follows no link. Go and Bazel leave read-only folders,
/// which otherwise only root could empty.
pub fn make_writable(path: &Path) {
    let Some(folder) = path.symlink_metadata().ok().filter(Metadata::is_dir) else { return };
    if folder.mode() & 0o700 != 0o700 {
        let _ = std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(folder.mode() | 0o700));
    }
    entries(path)
        .filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()))
        .for_each(|entry| make_writable(&entry.path()));
}

/// `path` itself, or all that is under it but the folders. No link is followed.
pub fn walk(path: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path).collect()
}

/// Whether `path` leads from `root` through real folders only.
pub fn is_real_folder(root: &Path, path: &Path) -> bool {
    let mut here = root.to_owned();
    path.components().all(|part| {
        here.push(part);
        here.symlink_metadata().is_ok_and(|file| file.is_dir())
    })
}

/// What is at `path`, unless the way to it from `root` leads through a link.
pub fn lstat_within(root: &Path, path: &Path) -> Option<Metadata> {
    is_real_folder(root, path.parent()?).then(|| root.join(path.components().as_path()).symlink_metadata().ok())?
}

/// Makes `path` under `root` a real folder, replacing any link that a job put in the way.
pub fn real_folder(root: &Path, path: &Path) -> Result<()> {
    let mut here = root.to_owned();
    for part in path.components() {
        here.push(part);
        if !here.symlink_metadata().is_ok_and(|file| file.is_dir()) {
            remove(&here)?;
            std::fs::create_dir(&here).cannot(format_args!("create {}", here.display()))?;
        }
    }
    Ok(())
}

/// Copies the file or link at `path` under `from` to the same place under `to`. A hard link would write through.
pub fn copy_into(from: &Path, to: &Path, path: &Path) -> Result<()> {
    real_folder(to, path.parent().unwrap_or(Path::new("")))?;
    let (from, to) = (from.join(path), to.join(path));
    remove(&to)?;
    let copy = || match from.symlink_metadata()? {
        link if link.is_symlink() => std::os::unix::fs::symlink(from.read_link()?, &to),
        file if file.is_file() => std::fs::copy(&from, &to).map(drop),
        _ => Ok(()),
    };
    copy().cannot(format_args!("copy {}", from.display()))
}

/// In nanoseconds since 1970.
pub fn modified(file: &Metadata) -> i64 {
    nanoseconds(file.mtime(), file.mtime_nsec())
}

/// As `modified`, but no program can set it back. A folder's moves on whenever a name in it comes or goes.
pub fn changed(file: &Metadata) -> i64 {
    nanoseconds(file.ctime(), file.ctime_nsec())
}

fn nanoseconds(seconds: i64, part: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(part)
}
