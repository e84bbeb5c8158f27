//! What running a project's tools leaves behind, where its ignore rules do not say so. It is nobody's change.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Worktree;
use crate::engine::TreeId;

const LOCK_FILES: [&str; 7] =
    ["Cargo.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "uv.lock", "poetry.lock", "Gemfile.lock"];
/// What npm, pnpm and Yarn leave in a `node_modules` that they have filled.
const INSTALLED: [&str; 4] = [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"];

pub(super) struct Byproducts<'a> {
    worktree: &'a Worktree,
    tree: &'a TreeId,
    folders: HashMap<PathBuf, bool>,
    pub are_there: bool,
}

impl<'a> Byproducts<'a> {
    pub fn new(worktree: &'a Worktree, tree: &'a TreeId) -> Self {
        Self { worktree, tree, folders: HashMap::new(), are_there: false }
    }

    /// Nothing that the project keeps in git is one, nor is a new lock file that is wanted.
    pub fn include(&mut self, path: &Path, is_wanted: impl Fn() -> bool) -> bool {
        let (worktree, tree) = (self.worktree, self.tree);
        let is_new = |path: &Path| worktree.git.repository.mode(tree.as_str(), path).is_ok_and(|mode| mode.is_none());
        // Among the tests, one that no installer made is a fixture.
        let is_fixture = |folder: &Path| {
            folder.ends_with("node_modules")
                && ["test", "fixture"].iter().any(|word| folder.to_string_lossy().contains(word))
                && is_new(&folder.with_file_name("package.json"))
                && !INSTALLED.iter().any(|mark| worktree.folder.join(folder).join(mark).exists())
        };
        let is_cache = |folder: &Path| worktree.is_a_tools(folder) && is_new(folder) && !is_fixture(folder);
        let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        let is_one = folders.any(|it| *self.folders.entry(it.to_owned()).or_insert_with(|| is_cache(it)))
            || (LOCK_FILES.iter().any(|name| path.ends_with(name)) && is_new(path) && !is_wanted());
        self.are_there |= is_one;
        is_one
    }
}
