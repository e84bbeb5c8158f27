//! A backup of the files and index entries that a fast-forward is about to change in one of the owner's checkouts.
//!
//! `git merge --ff-only` writes the files, then the index, then the ref, and undoes nothing if a later part fails. The
//! backup is on disk, so it can also be restored after a crash. A path is restored only if it holds what git wrote.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{File, Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::call::{fields, path_of};
use super::{Blob, Git};
use crate::engine::{CommitId, digest};
use crate::error::{Context, Result};
use crate::files;

const MANIFEST_FILE_NAME: &str = "manifest.json";

/// The backup for the checkout in which one branch is checked out.
pub(super) struct CheckoutBackup<'a> {
    git: &'a Git,
    checkout: &'a Path,
    /// Holds the manifest, and a copy of each file that is named by its index in the manifest.
    directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    from: CommitId,
    to: CommitId,
    paths: Vec<PathRecord>,
    /// The directories on the way to `paths`, with their modes. `None` is a directory that did not exist.
    directories: Vec<(Vec<u8>, Option<u32>)>,
}

/// One path that differs between `from` and `to`, as it was before the fast-forward.
#[derive(Serialize, Deserialize)]
struct PathRecord {
    /// Bytes, since a file name need not be UTF-8.
    path: Vec<u8>,
    /// `None` if there was no regular file or symlink.
    file: Option<FileVersion>,
    index_entry: Option<IndexEntry>,
}

/// Changes whenever a file is written or replaced.
#[derive(PartialEq, Serialize, Deserialize)]
struct FileVersion {
    inode: u64,
    change_time: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct IndexEntry {
    /// From `git ls-files -v`: `S` is skip-worktree, and lower case is assume-unchanged.
    tag: char,
    /// The mode, object id and stage, as `git update-index --index-info` reads them.
    info: String,
}

impl<'a> CheckoutBackup<'a> {
    pub fn new(git: &'a Git, checkout: &'a Path, branch: &str) -> Self {
        let key = digest(&[checkout.as_os_str().as_bytes(), b"\0", branch.as_bytes()].concat());
        Self { git, checkout, directory: git.moving.join(format!("{key}-backup")) }
    }

    /// Saves every path that differs between `from` and `to`. Fails if a file cannot be copied.
    pub fn save(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.discard()?;
        files::private_folder(&self.directory)?;
        let changed = self.git.repository.changed_blobs(from.as_str(), to.as_str())?;
        let mut index_entries = self.read_index()?;
        let mut paths = Vec::new();
        let mut directories = BTreeSet::new();
        for blob in changed.iter().filter_map(|(old, new)| old.as_ref().or(new.as_ref())) {
            let file = self.get_file_version(&blob.path);
            if file.is_some() {
                copy_file(&self.checkout.join(&blob.path), &self.get_copy_path(paths.len()))?;
            }
            // The path itself is a directory if it is a submodule, or if a file replaces a directory.
            directories.extend(blob.path.ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty()));
            paths.push(PathRecord { path: get_bytes(&blob.path), file, index_entry: index_entries.remove(&blob.path) });
        }
        let get_mode = |path: &Path| Some(files::lstat_within(self.checkout, path).filter(Metadata::is_dir)?.mode());
        let directories = directories.into_iter().map(|path| (get_bytes(path), get_mode(path))).collect();
        let manifest = Manifest { from: from.clone(), to: to.clone(), paths, directories };
        files::write_json(&self.directory.join(MANIFEST_FILE_NAME), &manifest)
    }

    /// Deletes the backup, if there is one.
    pub fn discard(&self) -> Result<()> {
        // A crash must not leave a manifest without its copies.
        files::remove(&self.directory.join(MANIFEST_FILE_NAME))?;
        files::remove(&self.directory)
    }

    /// Undoes what the fast-forward wrote, and deletes the backup. Does nothing if there is no backup. On failure the
    /// backup stays, and calling this again continues the work.
    pub fn restore(&self) -> Result<()> {
        let Some(manifest) = files::read_json::<Manifest>(&self.directory.join(MANIFEST_FILE_NAME))? else {
            return Ok(());
        };
        let repository = &self.git.repository;
        let head = CommitId::new(self.git.at(self.checkout).args(["rev-parse", "HEAD"]).line()?);
        // After a crash the fast-forward may have succeeded, or git may have pruned its target since.
        if repository.commit(&manifest.to).is_err() || repository.contains(&head, &manifest.to)? {
            return self.discard();
        }
        let changed = repository.changed_blobs(manifest.from.as_str(), manifest.to.as_str())?;
        let new_blobs: HashMap<PathBuf, Blob> =
            changed.into_iter().filter_map(|(_, new)| new).map(|blob| (blob.path.clone(), blob)).collect();

        // Where HEAD has the new version, the owner has committed what git wrote.
        let uncommitted = repository.changed_blobs(head.as_str(), manifest.to.as_str())?;
        let uncommitted_blobs = uncommitted.iter().flat_map(|(old, new)| old.iter().chain(new));
        let uncommitted_paths: HashSet<&PathBuf> = uncommitted_blobs.map(|blob| &blob.path).collect();
        let mut records = BTreeMap::new();
        for (copy_index, record) in manifest.paths.iter().enumerate() {
            if uncommitted_paths.contains(&path_of(&record.path)) {
                records.insert(copy_index, record);
            }
        }

        let has_restored_index = self.restore_index(&records, &new_blobs)?;
        self.remove_written_files(&records, &new_blobs, &manifest.to)?;
        self.remove_created_directories(&manifest);
        let has_restored_files = self.restore_files(&records, &manifest)?;
        if has_restored_index || has_restored_files {
            self.refresh_index(&records)?;
        }
        self.discard()
    }

    /// Resets the index entries that have the version in `new_blobs`. Returns whether there were any.
    fn restore_index(
        &self,
        records: &BTreeMap<usize, &PathRecord>,
        new_blobs: &HashMap<PathBuf, Blob>,
    ) -> Result<bool> {
        let index_entries = self.read_index()?;
        let mut removals = Vec::new();
        let mut additions = Vec::new();
        for record in records.values() {
            let path = path_of(&record.path);
            let current_info = index_entries.get(&path).map(|entry| &entry.info);
            let new_info = new_blobs.get(&path).map(|blob| format!("{:o} {} 0", blob.mode, blob.id));
            let old_info = record.index_entry.as_ref().map(|entry| &entry.info);
            if current_info != new_info.as_ref() || current_info == old_info {
                continue;
            }
            match &record.index_entry {
                Some(entry) => additions.push((path, entry)),
                None => removals.push(path),
            }
        }
        if !removals.is_empty() {
            let call = self.git.at(self.checkout).args(["update-index", "--force-remove", "-z", "--stdin"]);
            call.paths(removals.iter().map(PathBuf::as_path)).run()?;
        }
        if !additions.is_empty() {
            let lines =
                additions.iter().map(|(path, entry)| [entry.info.as_bytes(), b"\t", &get_bytes(path), b"\0"].concat());
            let input: Vec<u8> = lines.flatten().collect();
            self.git.at(self.checkout).args(["update-index", "-z", "--index-info"]).input(input).run()?;
            self.set_index_flag("--skip-worktree", &additions, |tag| tag.eq_ignore_ascii_case(&'S'))?;
        }
        Ok(!removals.is_empty() || !additions.is_empty())
    }

    /// Updates the inode numbers that the index caches, since git takes a mismatch for a local change.
    fn refresh_index(&self, records: &BTreeMap<usize, &PathRecord>) -> Result<()> {
        let index_entries = self.read_index()?;
        let entries = records.values().filter_map(|record| Some((path_of(&record.path), record.index_entry.as_ref()?)));
        let entries: Vec<_> = entries.filter(|(path, _)| index_entries.contains_key(path)).collect();
        // `--refresh` skips assume-unchanged entries, and `--really-refresh` would clear that flag on edited files.
        self.set_index_flag("--no-assume-unchanged", &entries, |tag| tag.is_ascii_lowercase())?;
        self.git.at(self.checkout).args(["update-index", "-q", "--refresh"]).finish()?;
        self.set_index_flag("--assume-unchanged", &entries, |tag| tag.is_ascii_lowercase())
    }

    fn set_index_flag(&self, flag: &str, entries: &[(PathBuf, &IndexEntry)], has_flag: fn(char) -> bool) -> Result<()> {
        let flagged = entries.iter().filter(|(_, entry)| has_flag(entry.tag));
        let paths: Vec<&Path> = flagged.map(|(path, _)| path.as_path()).collect();
        if !paths.is_empty() {
            self.git.at(self.checkout).args(["update-index", flag, "-z", "--stdin"]).paths(paths.into_iter()).run()?;
        }
        Ok(())
    }

    fn remove_written_files(
        &self,
        records: &BTreeMap<usize, &PathRecord>,
        new_blobs: &HashMap<PathBuf, Blob>,
        to: &CommitId,
    ) -> Result<()> {
        for record in records.values() {
            let path = path_of(&record.path);
            let version = self.get_file_version(&path);
            if version.is_some()
                && version != record.file
                && let Some(blob) = new_blobs.get(&path)
                && self.is_written_by_git(blob, to)?
            {
                files::remove(&self.checkout.join(&path))?;
            }
        }
        Ok(())
    }

    /// Returns whether the file at `blob.path` is `blob`, or the part of it that fitted on a full disk.
    fn is_written_by_git(&self, blob: &Blob, to: &CommitId) -> Result<bool> {
        let path = self.checkout.join(&blob.path);
        let stored = self.git.repository.content(to.as_str(), &blob.path)?.unwrap_or_default();
        if let Ok(target) = path.read_link() {
            return Ok(target.as_os_str().as_bytes() == stored);
        }
        let is_short_enough = path.metadata().is_ok_and(|metadata| metadata.len() <= stored.len() as u64);
        if is_short_enough && std::fs::read(&path).is_ok_and(|content| stored.starts_with(&content)) {
            return Ok(true);
        }
        // A filter or a line ending conversion changed it on the way out of the repository.
        let hashed = self.git.at(self.checkout).args(["hash-object", "--"]).arg(&blob.path).finish()?;
        if hashed.output.trim_ascii_end() == blob.id.as_bytes() {
            return Ok(true);
        }
        let mut path_option = std::ffi::OsString::from("--path=");
        path_option.push(&blob.path);
        let call = self.git.at(self.checkout).args(["cat-file", "--filters"]).arg(path_option).arg(&blob.id);
        let filtered = call.finish()?.output;
        Ok(std::fs::read(&path).is_ok_and(|content| filtered.starts_with(&content)))
    }

    fn remove_created_directories(&self, manifest: &Manifest) {
        for (path, _) in manifest.directories.iter().rev().filter(|(_, mode)| mode.is_none()) {
            let path = path_of(path);
            if files::is_real_folder(self.checkout, &path) {
                // This fails for a directory that has other files in it, which then stays.
                let _ = std::fs::remove_dir(self.checkout.join(path));
            }
        }
    }

    /// Puts back the directories and the tracked files that are gone. Returns whether it put back any file.
    fn restore_files(&self, records: &BTreeMap<usize, &PathRecord>, manifest: &Manifest) -> Result<bool> {
        let index_entries = self.read_index()?;
        let is_vacant = |path: &Path| {
            let has_parent = path.parent().is_some_and(|parent| files::is_real_folder(self.checkout, parent));
            has_parent && files::lstat_within(self.checkout, path).is_none()
        };
        let tracked_paths = records.values().map(|record| path_of(&record.path));
        let tracked_paths: Vec<PathBuf> = tracked_paths.filter(|path| index_entries.contains_key(path)).collect();
        let needed_directories: HashSet<&Path> = tracked_paths.iter().flat_map(|path| path.ancestors()).collect();
        for (path, mode) in &manifest.directories {
            let path = path_of(path);
            if let Some(mode) = mode
                && needed_directories.contains(path.as_path())
                && is_vacant(&path)
            {
                let directory = self.checkout.join(&path);
                std::fs::create_dir(&directory)
                    .and_then(|()| std::fs::set_permissions(&directory, Permissions::from_mode(*mode)))
                    .cannot(format_args!("create {}", directory.display()))?;
            }
        }
        let mut has_restored_files = false;
        for (copy_index, record) in records {
            let path = path_of(&record.path);
            if record.file.is_some() && index_entries.contains_key(&path) && is_vacant(&path) {
                copy_file(&self.get_copy_path(*copy_index), &self.checkout.join(&path))?;
                has_restored_files = true;
            }
        }
        Ok(has_restored_files)
    }

    fn read_index(&self) -> Result<HashMap<PathBuf, IndexEntry>> {
        let output = self.git.at(self.checkout).args(["ls-files", "--stage", "-v", "-z"]).run()?;
        let parse_entry = |line: &[u8]| {
            let tab_index = line.iter().position(|byte| *byte == b'\t')?;
            let info = String::from_utf8_lossy(line.get(2..tab_index)?).into_owned();
            Some((path_of(&line[tab_index + 1..]), IndexEntry { tag: char::from(line[0]), info }))
        };
        Ok(fields(&output).filter_map(parse_entry).collect())
    }

    fn get_file_version(&self, path: &Path) -> Option<FileVersion> {
        let metadata = files::lstat_within(self.checkout, path)?;
        let is_copyable = metadata.is_file() || metadata.is_symlink();
        is_copyable.then(|| FileVersion { inode: metadata.ino(), change_time: files::changed(&metadata) })
    }

    fn get_copy_path(&self, copy_index: usize) -> PathBuf {
        self.directory.join(copy_index.to_string())
    }
}

fn get_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().to_vec()
}

/// Copies a symlink, or a regular file with its mode and modification time, and flushes the file to disk.
fn copy_file(source: &Path, destination: &Path) -> Result<()> {
    let copy = || -> std::io::Result<()> {
        let metadata = source.symlink_metadata()?;
        if metadata.is_symlink() {
            return std::os::unix::fs::symlink(source.read_link()?, destination);
        }
        std::fs::copy(source, destination)?;
        let file = File::open(destination)?;
        file.set_modified(metadata.modified()?)?;
        file.sync_all()
    };
    copy().cannot(format_args!("copy {} to {}", source.display(), destination.display()))
}
