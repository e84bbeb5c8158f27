//! Reads both versions of the files that a change touches, for the pure functions in `policy`.

use crate::engine::Plan;
use crate::error::Result;
use crate::git::{Blob, Repository};
use crate::policy::test_sources::{ChangedFile, FileRole, changes_tests, classify_file};
use crate::policy::test_weakening::{DiffFinding, find_weakenings, is_check_script};

/// A larger file is represented by its digest.
const MAX_FILE_BYTES: usize = 2 << 20;
/// Once this much content is loaded, the remaining files are represented by their digests.
const MAX_TOTAL_BYTES: usize = 128 << 20;

/// Returns the files whose content differs between the commits or trees `from` and `to`, ordered by path.
///
/// Binary and oversized files and submodules are represented on both sides by a digest. Fails if a commit is unreadable.
pub(super) fn read_changed_files(repository: &Repository, from: &str, to: &str) -> Result<Vec<ChangedFile>> {
    let mut changes = Vec::new();
    for (old, new) in repository.changed_blobs(from, to)? {
        let Some(blob) = old.as_ref().or(new.as_ref()) else { continue };
        let is_mode_change = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.id == new.id);
        if !is_mode_change {
            changes.push((blob.path.to_string_lossy().into_owned(), old, new));
        }
    }
    // Tests and their configuration are loaded first, so that a large generated or vendored tree cannot displace them.
    changes.sort_by_cached_key(|(path, _, _)| classify_file(path) == FileRole::Code);

    let mut remaining_bytes = MAX_TOTAL_BYTES;
    let mut files = Vec::new();
    for (path, old_blob, new_blob) in changes {
        let max_bytes = MAX_FILE_BYTES.min(remaining_bytes / 2);
        let read_side = |commit: &str, blob: &Option<Blob>| match blob {
            Some(blob) => read_text(repository, commit, blob, max_bytes),
            None => Ok(None),
        };
        let mut old = read_side(from, &old_blob)?;
        let mut new = read_side(to, &new_blob)?;
        // Text compared with a digest would look like the removal or addition of every test in the file.
        if old.is_some() != old_blob.is_some() || new.is_some() != new_blob.is_some() {
            old = old_blob.as_ref().map(format_digest);
            new = new_blob.as_ref().map(format_digest);
        }
        remaining_bytes = remaining_bytes.saturating_sub(old.iter().chain(&new).map(String::len).sum());
        files.push(ChangedFile { path, old, new });
    }
    files.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(files)
}

/// Returns the signs in `files` that the change weakens a test, or a check or the hardware gate of `plan`.
pub(super) fn find_diff_weakenings(plan: &Plan, files: &[ChangedFile]) -> Vec<DiffFinding> {
    let hardware_commands = plan.hardware.iter().flat_map(|hardware| hardware.build.iter().chain([&hardware.command]));
    let commands: Vec<&str> = plan.checks.iter().chain(hardware_commands).map(String::as_str).collect();
    find_weakenings(files, &commands)
}

/// Returns whether the change to `file` can alter which tests the checks of `plan` run, or what those assert.
pub(super) fn affects_tests(plan: &Plan, file: &ChangedFile) -> bool {
    changes_tests(file) || is_script_of_checks(plan, file)
}

pub(super) fn is_script_of_checks(plan: &Plan, file: &ChangedFile) -> bool {
    is_check_script(file, &plan.checks.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Returns `None` if `blob` is a submodule, is larger than `max_bytes`, or is not UTF-8 text.
fn read_text(repository: &Repository, commit: &str, blob: &Blob, max_bytes: usize) -> Result<Option<String>> {
    if repository.size(commit, &blob.path)?.is_none_or(|size| size > max_bytes) {
        return Ok(None);
    }
    let content = repository.content(commit, &blob.path)?;
    Ok(content.filter(|bytes| !bytes.contains(&0)).and_then(|bytes| String::from_utf8(bytes).ok()))
}

fn format_digest(blob: &Blob) -> String {
    format!("blob {}", blob.id)
}
