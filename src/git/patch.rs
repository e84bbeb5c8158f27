//! Diffs as text, for a person or a model to read.

use std::path::Path;

use git2::DiffOptions;

use super::Repository;
use super::repository::{LARGEST_TEXT, Read, path_of, tree};
use crate::engine::Change;
use crate::error::{Context, Result};

impl Repository {
    /// The unified diff, of one file or of all, cut after about `most` bytes. The flag says whether it is whole.
    pub fn patch(&self, from: &str, to: &str, path: Option<&str>, most: usize) -> Result<(String, bool)> {
        self.read(|git| {
            let mut out = Vec::new();
            let printed = diff(git, from, to, path)?.print(git2::DiffFormat::Patch, |_, _, line| {
                if matches!(line.origin(), '+' | '-' | ' ') {
                    out.push(line.origin() as u8);
                }
                out.extend(line.content().iter().take(most));
                out.len() < most
            });
            Ok((String::from_utf8_lossy(&out).into_owned(), printed.is_ok()))
        })
    }

    /// What is in a worktree now against `from`, file by file, for showing only. Each patch has `most` bytes at most.
    pub fn unfinished(git_dir: &Path, folder: &Path, from: &str, most: usize) -> Result<Vec<(Change, String)>> {
        let read = || {
            let mut git = git2::Repository::open_bare(git_dir)?;
            git.set_workdir(folder, false)?;
            let mut options = DiffOptions::new();
            options.include_untracked(true).recurse_untracked_dirs(true).show_untracked_content(true);
            options.ignore_submodules(true).include_typechange(true).max_size(LARGEST_TEXT);
            let diff = git.diff_tree_to_workdir_with_index(Some(&tree(&git, from)?), Some(&mut options))?;
            let file = |index| {
                let (change, patch) = change(&diff, index)?;
                let text = patch.and_then(|mut patch| patch.to_buf().ok());
                let text = text.map(|text| String::from_utf8_lossy(&text[..text.len().min(most)]).into_owned());
                Some((change, text.unwrap_or_default()))
            };
            Ok::<_, git2::Error>((0..diff.deltas().len()).filter_map(file).collect())
        };
        read().cannot(format_args!("read {}", folder.display()))
    }
}

fn diff<'a>(git: &'a git2::Repository, from: &str, to: &str, path: Option<&str>) -> Read<git2::Diff<'a>> {
    let mut options = DiffOptions::new();
    options.include_typechange(true).max_size(LARGEST_TEXT).disable_pathspec_match(true);
    if let Some(path) = path {
        options.pathspec(path)?;
    }
    git.diff_tree_to_tree(Some(&tree(git, from)?), Some(&tree(git, to)?), Some(&mut options))
}

fn change<'a>(diff: &git2::Diff<'a>, index: usize) -> Option<(Change, Option<git2::Patch<'a>>)> {
    // A blob that a partial clone never fetched has no line count.
    let patch = git2::Patch::from_diff(diff, index).ok().flatten();
    let text = patch.as_ref().filter(|patch| !patch.delta().flags().is_binary());
    let lines = text.and_then(|patch| patch.line_stats().ok()).map(|(_, added, removed)| (added, removed));
    Some((Change { path: path_of(&diff.get_delta(index)?).to_string_lossy().into_owned(), lines }, patch))
}
