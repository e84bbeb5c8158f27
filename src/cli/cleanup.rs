//! `takim cleanup`: removing an ended run's worktrees, and listing or deleting the files that were kept from them.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bytesize::ByteSize;
use serde::Serialize;

use super::Here;
use super::args::OfRun;
use crate::error::Result;
use crate::supervisor::Request;
use crate::{files, standup, text};

/// The text output lists this many of the largest entries. `--json` lists all.
const MAX_LISTED_ENTRIES: usize = 30;

/// A file or directory at the top level of what was kept from one worktree.
#[derive(Serialize)]
struct KeptEntry {
    path: String,
    bytes: u64,
    file_count: usize,
}

pub fn run_cleanup(context: &Here, selector: OfRun, should_delete_kept: bool) -> Result<ExitCode> {
    let run_id = context.find(selector, |_| false)?.id;
    context.out.progress(&format!("Removing the worktrees and merged branches of {run_id}…"));
    // The supervisor refuses this for a job, and for a run that has not ended.
    let mut notes = context.client.request(&Request::Cleanup { run: run_id.clone() })?.notes;
    let private_directory = context.client.home.private(&run_id);
    let entries = list_kept_entries(&private_directory);
    if should_delete_kept {
        files::remove(&private_directory)?;
    }
    notes.extend(describe_entries(&entries, if should_delete_kept { "Deleted" } else { "Kept" }));
    if !should_delete_kept && !entries.is_empty() {
        let total_size = ByteSize(entries.iter().map(|entry| entry.bytes).sum());
        notes.push(format!("To delete these files ({total_size}): takim cleanup {run_id} --delete-kept"));
    }

    let mut view = standup::view(&context.client.run(&run_id)?.0, &context.client.home);
    view["cleanup"] = notes.clone().into();
    view["kept_files"] = serde_json::json!(if should_delete_kept { &[] } else { &entries[..] });
    view["deleted_files"] = serde_json::json!(if should_delete_kept { &entries[..] } else { &[] });
    context.out.report(&view, || [vec![format!("{run_id} is cleaned up.")], notes].concat().join("\n  "));
    Ok(ExitCode::SUCCESS)
}

/// Returns the entries of each task's or worktree's directory in `private_directory`, largest first.
fn list_kept_entries(private_directory: &Path) -> Vec<KeptEntry> {
    let paths = files::entries(private_directory).flat_map(|directory| files::entries(&directory.path()));
    let mut entries: Vec<KeptEntry> = paths.map(|entry| measure_entry(entry.path())).collect();
    entries.sort_by(|first, second| second.bytes.cmp(&first.bytes).then_with(|| first.path.cmp(&second.path)));
    entries
}

fn measure_entry(path: PathBuf) -> KeptEntry {
    let file_paths = files::walk(&path);
    let sizes = file_paths.iter().filter_map(|file| file.symlink_metadata().ok()).map(|metadata| metadata.len());
    KeptEntry { path: path.to_string_lossy().into_owned(), bytes: sizes.sum(), file_count: file_paths.len() }
}

fn describe_entries(entries: &[KeptEntry], verb: &str) -> Vec<String> {
    let (listed, omitted) = entries.split_at(entries.len().min(MAX_LISTED_ENTRIES));
    let describe_entry = |entry: &KeptEntry| {
        let path = text::one_line(&entry.path, 1000);
        format!("{verb} {path} ({}, {})", ByteSize(entry.bytes), text::count(entry.file_count, "file"))
    };
    let mut lines: Vec<String> = listed.iter().map(describe_entry).collect();
    if !omitted.is_empty() {
        let omitted_size = ByteSize(omitted.iter().map(|entry| entry.bytes).sum());
        lines.push(format!("{verb} {} ({omitted_size})", text::count(omitted.len(), "smaller path")));
    }
    lines
}
