//! Putting a worktree's files into a run's private directory, without overwriting what is there already.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Move,
    /// A hard link, for a file that its worker may still use, and that is moved before anyone else has the worktree.
    Link,
    Copy,
}

/// Transfers the file or directory at `path` under `worktree` to the same path under `store`. No link is followed.
///
/// A different file at the destination is renamed to `NAME.~N~`. Repeating the call after a crash is safe.
pub fn store_path(worktree: &Path, store: &Path, path: &Path, transfer: Transfer) -> Result<()> {
    if files::lstat_within(worktree, path).is_none() {
        return Ok(());
    }
    let path = path.components().as_path();
    let source = worktree.join(path);
    files::private_folder(store)?;
    let attempt = || {
        let mut directory = store.to_owned();
        for component in path.parent().into_iter().flatten() {
            directory.push(component);
            ensure_directory(&directory)?;
        }
        transfer_entry(&source, &store.join(path), transfer)
    };
    let result = match attempt() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            files::make_writable(source.parent().unwrap_or(worktree));
            files::make_writable(store);
            attempt()
        }
        result => result,
    };
    result.cannot(format_args!("keep {} in {}", source.display(), store.display()))
}

fn transfer_entry(source: &Path, destination: &Path, transfer: Transfer) -> io::Result<()> {
    let metadata = source.symlink_metadata()?;
    if metadata.is_dir() {
        return transfer_directory(source, destination, transfer);
    }
    // A socket or a FIFO has no content.
    let has_content = metadata.is_file() || metadata.is_symlink();
    if has_content && !is_stored(source, &metadata, destination, transfer)? {
        rename_to_backup(destination)?;
        let result = match transfer {
            Transfer::Move => std::fs::rename(source, destination),
            Transfer::Link => std::fs::hard_link(source, destination),
            Transfer::Copy => copy_file(source, &metadata, destination),
        };
        match result {
            Ok(()) => return Ok(()),
            Err(error) if transfer == Transfer::Link || error.kind() == ErrorKind::CrossesDevices => {
                copy_file(source, &metadata, destination)?;
            }
            Err(error) => return Err(error),
        }
    }
    if transfer == Transfer::Move { std::fs::remove_file(source) } else { Ok(()) }
}

fn transfer_directory(source: &Path, destination: &Path, transfer: Transfer) -> io::Result<()> {
    let is_new = destination.symlink_metadata().is_err();
    if transfer == Transfer::Move && is_new && std::fs::rename(source, destination).is_ok() {
        return Ok(());
    }
    ensure_directory(destination)?;
    for entry in source.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        transfer_entry(&entry.path(), &destination.join(entry.file_name()), transfer)?;
    }
    if transfer == Transfer::Move { std::fs::remove_dir(source) } else { Ok(()) }
}

/// Returns whether `destination` has the content of `source` already.
fn is_stored(source: &Path, metadata: &Metadata, destination: &Path, transfer: Transfer) -> io::Result<bool> {
    let Ok(stored) = destination.symlink_metadata() else { return Ok(false) };
    if stored.dev() == metadata.dev() && stored.ino() == metadata.ino() {
        // A copy must not change with the original.
        if transfer == Transfer::Copy {
            std::fs::remove_file(destination)?;
        }
        return Ok(transfer != Transfer::Copy);
    }
    if metadata.is_symlink() {
        return Ok(destination.read_link().ok() == Some(source.read_link()?));
    }
    Ok(stored.is_file() && stored.len() == metadata.len() && has_same_bytes(source, destination).unwrap_or(false))
}

fn has_same_bytes(first_path: &Path, second_path: &Path) -> io::Result<bool> {
    let mut first = BufReader::new(File::open(first_path)?);
    let mut second = BufReader::new(File::open(second_path)?);
    loop {
        let first_bytes = first.fill_buf()?;
        let second_bytes = second.fill_buf()?;
        let length = first_bytes.len().min(second_bytes.len());
        if length == 0 || first_bytes[..length] != second_bytes[..length] {
            return Ok(first_bytes.is_empty() && second_bytes.is_empty());
        }
        first.consume(length);
        second.consume(length);
    }
}

fn copy_file(source: &Path, metadata: &Metadata, destination: &Path) -> io::Result<()> {
    if metadata.is_symlink() {
        return std::os::unix::fs::symlink(source.read_link()?, destination);
    }
    // A partial copy, as on a full disk, must not pass for an earlier version.
    std::fs::copy(source, destination).map(drop).inspect_err(|_| drop(std::fs::remove_file(destination)))
}

fn ensure_directory(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(());
    }
    rename_to_backup(path)?;
    std::fs::create_dir(path)
}

/// Renames whatever is at `path` to the first free `NAME.~N~`.
fn rename_to_backup(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let mut backups = (1u64..).map(|number| path.with_added_extension(format!("~{number}~")));
    let backup: PathBuf = backups.find(|backup| backup.symlink_metadata().is_err()).unwrap_or_default();
    std::fs::rename(path, backup)
}
