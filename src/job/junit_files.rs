//! Finds the XML files that a command wrote in its worktree, without walking dependencies or build output.

use std::collections::VecDeque;
use std::fs::DirEntry;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::files;

/// The search is breadth-first, and stops after this many directory entries.
const MAX_ENTRY_COUNT: usize = 500_000;
const DEPENDENCY_DIRECTORIES: [&str; 5] = ["node_modules", "site-packages", "__pycache__", "venv", "vendor"];
/// Inside these, only subdirectories whose name contains one of `REPORT_WORDS` are searched.
const OUTPUT_DIRECTORIES: [&str; 2] = ["target", "build"];
const REPORT_WORDS: [&str; 4] = ["report", "result", "junit", "logs"];

/// Returns the paths, relative to `worktree` and sorted, of the `.xml` files written after `start_time`.
pub(super) fn find_new_xml_files(worktree: &Path, start_time: SystemTime) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut directories = VecDeque::from([PathBuf::new()]);
    let mut entry_count = 0;
    while let Some(directory) = directories.pop_front() {
        let is_output_directory = OUTPUT_DIRECTORIES.iter().any(|name| directory.ends_with(name));
        for entry in files::entries(&worktree.join(&directory)).take(MAX_ENTRY_COUNT - entry_count) {
            entry_count += 1;
            // This is the type of a link itself, so no link is followed.
            let Ok(file_type) = entry.file_type() else { continue };
            let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
            if file_type.is_dir() && should_search(&name, is_output_directory) {
                directories.push_back(directory.join(entry.file_name()));
            } else if file_type.is_file() && name.ends_with(".xml") && is_written_after(&entry, start_time) {
                paths.push(directory.join(entry.file_name()));
            }
        }
    }
    paths.sort();
    paths
}

fn should_search(name: &str, is_in_output_directory: bool) -> bool {
    if is_in_output_directory || name.starts_with('.') {
        return REPORT_WORDS.iter().any(|word| name.contains(word));
    }
    !DEPENDENCY_DIRECTORIES.contains(&name)
}

/// A moved file has an old modification time, and a file dated in the future has an old change time.
fn is_written_after(entry: &DirEntry, start_time: SystemTime) -> bool {
    entry.metadata().is_ok_and(|metadata| {
        let change_time = Duration::new(metadata.ctime().max(0).cast_unsigned(), metadata.ctime_nsec() as u32);
        metadata.modified().is_ok_and(|time| time > start_time) && SystemTime::UNIX_EPOCH + change_time > start_time
    })
}
