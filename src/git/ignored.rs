//! What git ignores in a worktree: caches to keep warm, and work that must not be lost.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::call::{Finished, fields, path_of};
use super::{Survey, Worktree};
use crate::error::{Error, Result};
use crate::files;

/// An ignored file of one of these kinds counts as a build cache, as an ignored folder does.
const COMPILED: [&str; 13] =
    ["o", "a", "so", "lo", "la", "d", "pch", "gch", "pyc", "class", "ptx", "cache", "tsbuildinfo"];
pub(super) const TOOLS_FOLDERS: [&str; 3] = ["__pycache__", "node_modules", ".nyc_output"];
/// Cargo, pytest, mypy and ruff put the first in their folders, and a virtual environment has the second.
pub(super) const TOOLS_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// These builds know what they made from which file.
pub(super) const BUILD_MARKS: [&str; 2] = ["CMakeCache.txt", "build.ninja"];
pub(super) const OUTPUT_FOLDERS: [&str; 6] = ["build", "dist", "out", "target", "coverage", "htmlcov"];

pub(super) fn is_compiled(path: &Path) -> bool {
    path.extension().is_some_and(|extension| COMPILED.iter().any(|kind| extension == *kind))
}

/// Whether the owner could have expected an ignored file in git. Hidden files, logs and build output are no news.
pub(super) fn could_be_work(path: &Path) -> bool {
    let is_usual = |name: &str| {
        name.starts_with('.') || name.ends_with(".egg-info") || name.ends_with(".log") || OUTPUT_FOLDERS.contains(&name)
    };
    !path.iter().any(|name| is_usual(&name.to_string_lossy()))
}

impl Worktree {
    /// Those of `paths` that the checkout's rules ignore.
    pub(super) fn ignored_in<'a>(
        &self,
        checkout: &Path,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<HashSet<PathBuf>> {
        // git refuses a path that leads through a link, and would read a leading `:` as its own.
        let is_plain = |path: &&PathBuf| {
            !path.ancestors().skip(1).any(|it| it.file_name().is_some() && checkout.join(it).is_symlink())
        };
        let paths = Vec::from_iter(paths.filter(is_plain).map(|path| Path::new(".").join(path)));
        if paths.is_empty() || !checkout.join(".git").exists() {
            return Ok(HashSet::new());
        }
        let ask = self.git.at(checkout).env("GIT_LITERAL_PATHSPECS", "0").args([
            "check-ignore",
            "--no-index",
            "-z",
            "--stdin",
        ]);
        match ask.paths(paths.iter().map(PathBuf::as_path)).finish()? {
            Finished { code: Some(0 | 1), output, .. } => {
                Ok(fields(&output).filter_map(|it| it.get(2..)).map(path_of).collect())
            }
            Finished { complaint, .. } => Err(Error::failed(format!("git check-ignore: {complaint}"))),
        }
    }

    pub(super) fn is_a_tools(&self, folder: &Path) -> bool {
        TOOLS_FOLDERS.iter().any(|name| folder.ends_with(name))
            || TOOLS_MARKS.iter().any(|mark| self.folder.join(folder).join(mark).is_file())
    }

    /// Returns the ignored files that the worker wrote and that could be work: first those outside ignored directories,
    /// and then the others by size.
    pub(super) fn list_ignored_work(&self, survey: &Survey) -> Vec<PathBuf> {
        let roots = self.find_ignored_output(survey).movable.into_iter().filter(|path| could_be_work(path));
        let mut paths: Vec<PathBuf> = roots
            .flat_map(|root| files::walk(&self.folder.join(root)))
            .filter_map(|file| Some(file.strip_prefix(&self.folder).ok()?.to_owned()))
            .collect();
        let loose_files: HashSet<&PathBuf> = survey.loose.iter().collect();
        paths.sort_by_cached_key(|path| {
            let get_size = || self.folder.join(path).symlink_metadata().map_or(0, |file| file.len());
            ((!loose_files.contains(path)).then(get_size), path.clone())
        });
        paths
    }
}
