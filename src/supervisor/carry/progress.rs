//! Measures what a worker changed, for the rules that decide whether partial work continues.

use std::path::Path;

use crate::engine::{CommitId, Footing, TaskPlan, WorkProgress, digest};
use crate::error::Result;
use crate::git::Repository;
use crate::plan::spec::{find_incomplete_status_edit, remove_status_line};

/// Compares `commit` with the tree that the worker started from, so a Status that was there already is not its edit.
pub(super) fn measure_progress(
    repository: &Repository,
    task: &TaskPlan,
    footing: &Footing,
    commit: &CommitId,
) -> Result<WorkProgress> {
    let spec_path = task.spec().map(|spec| Path::new(&spec.path));
    let mut change_list = String::new();
    let mut incomplete_status = None;
    for (old_blob, new_blob) in repository.changed_blobs(footing.tree.as_str(), commit.as_str())? {
        let Some(path) = new_blob.as_ref().or(old_blob.as_ref()).map(|blob| blob.path.as_path()) else { continue };
        let content_id = match &new_blob {
            None => "deleted".to_owned(),
            Some(_) if Some(path) == spec_path => {
                let before = repository.content(footing.tree.as_str(), path)?.unwrap_or_default();
                let after = repository.content(commit.as_str(), path)?.unwrap_or_default();
                incomplete_status = find_incomplete_status_edit(&before, &after);
                let remaining_text = remove_status_line(&after);
                if remaining_text == remove_status_line(&before) {
                    continue;
                }
                digest(remaining_text.as_bytes())
            }
            Some(blob) => format!("{} {}", blob.mode, blob.id),
        };
        change_list += &format!("{}\0{content_id}\0", path.display());
    }
    let digest = (!change_list.is_empty()).then(|| digest(change_list.as_bytes()));
    Ok(WorkProgress { digest, incomplete_status })
}
