//! Finding the files of a worktree that were written after a given time, other than the caches of tools.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::ignored::{BUILD_MARKS, TOOLS_FOLDERS, TOOLS_MARKS, is_compiled};
use super::included_files::is_elf_file;
use crate::files;

/// Cache directories that their tools do not mark with a `CACHEDIR.TAG`.
const CACHE_DIRECTORIES: [&str; 14] = [
    "CMakeFiles",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".angular",
    ".turbo",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".zig-cache",
    ".dart_tool",
];
const CACHE_FILES: [&str; 5] = ["CMakeCache.txt", "build.ninja", ".ninja_deps", ".ninja_log", ".eslintcache"];
/// Where CMake's FetchContent downloads to, in a build directory.
const CMAKE_DOWNLOAD_DIRECTORY: &str = "_deps";
const BUILD_DIRECTORIES: [&str; 2] = ["build", "target"];
/// In a build directory, a file up to this size may be the state of an incremental build, so it also stays there.
const MAX_BUILD_STATE_BYTES: u64 = 1 << 20;

/// Paths relative to the worktree.
#[derive(Default)]
pub struct NewFiles {
    /// Files, and directories that hold nothing else.
    pub movable: Vec<PathBuf>,
    /// Small files in build directories, which the next build may need.
    pub build_state: Vec<PathBuf>,
}

impl NewFiles {
    pub fn is_empty(&self) -> bool {
        self.movable.is_empty() && self.build_state.is_empty()
    }

    fn append(&mut self, other: Self) {
        self.movable.extend(other.movable);
        self.build_state.extend(other.build_state);
    }
}

#[derive(Clone, Copy)]
struct Search<'a> {
    worktree: &'a Path,
    /// A ctime, in nanoseconds since 1970.
    since: i64,
    is_in_build_directory: bool,
    skips_caches: bool,
}

struct SearchResult {
    files: NewFiles,
    /// Whether the searched path may be moved as a whole.
    is_all_movable: bool,
}

/// Returns what was written after `since` at or under the ignored paths `roots` of `worktree`.
pub fn find_new_output<'a>(worktree: &Path, roots: impl Iterator<Item = &'a PathBuf>, since: i64) -> NewFiles {
    let search = Search { worktree, since, is_in_build_directory: false, skips_caches: true };
    let mut files = NewFiles::default();
    for root in roots {
        if let Some(metadata) = files::lstat_within(worktree, root) {
            files.append(search.visit(root.components().as_path(), &metadata).files);
        }
    }
    files
}

/// Returns whether any file of `worktree`, tracked or not, was written after `since`. It does not run git.
pub fn has_new_files(worktree: &Path, since: i64) -> bool {
    let search = Search { worktree, since, is_in_build_directory: false, skips_caches: false };
    !search.visit_entries(Path::new("")).files.is_empty()
}

impl Search<'_> {
    fn visit(self, path: &Path, metadata: &Metadata) -> SearchResult {
        let mut files = NewFiles::default();
        if metadata.is_dir() {
            return self.visit_directory(path, metadata);
        }
        if files::changed(metadata) > self.since && !self.is_cache_file(path) {
            let is_build_state = self.is_in_build_directory && metadata.len() <= MAX_BUILD_STATE_BYTES;
            let list = if is_build_state { &mut files.build_state } else { &mut files.movable };
            list.push(path.to_owned());
        }
        SearchResult { is_all_movable: !files.movable.is_empty(), files }
    }

    fn visit_directory(mut self, path: &Path, metadata: &Metadata) -> SearchResult {
        if self.is_cache_directory(path) {
            return SearchResult { files: NewFiles::default(), is_all_movable: false };
        }
        // `mv` changes the ctime of a directory, but neither its mtime nor the ctimes of its files.
        if files::changed(metadata) > self.since.max(files::modified(metadata)) {
            self.since = i64::MIN;
        }
        self.is_in_build_directory |=
            BUILD_DIRECTORIES.iter().any(|name| path.ends_with(name)) || self.has_marker(path, &BUILD_MARKS);
        let mut result = self.visit_entries(path);
        if result.is_all_movable && !result.files.is_empty() {
            result.files.movable = vec![path.to_owned()];
        }
        result
    }

    fn visit_entries(self, directory: &Path) -> SearchResult {
        let entries: Vec<_> = files::entries(&self.worktree.join(directory)).collect();
        let visit_entry = |entry: &std::fs::DirEntry| {
            let path = directory.join(entry.file_name());
            let metadata = entry.metadata().ok().filter(|_| path != Path::new(".git"))?;
            Some(self.visit(&path, &metadata))
        };
        let mut merged = SearchResult { files: NewFiles::default(), is_all_movable: true };
        for result in entries.par_iter().filter_map(visit_entry).collect::<Vec<_>>() {
            merged.is_all_movable &= result.is_all_movable;
            merged.files.append(result.files);
        }
        merged
    }

    fn is_cache_directory(self, path: &Path) -> bool {
        let has_cache_name = TOOLS_FOLDERS.iter().chain(&CACHE_DIRECTORIES).any(|name| path.ends_with(name));
        let is_cmake_download = self.is_in_build_directory && path.ends_with(CMAKE_DOWNLOAD_DIRECTORY);
        has_cache_name || is_cmake_download || self.has_marker(path, &TOOLS_MARKS)
    }

    fn is_cache_file(self, path: &Path) -> bool {
        // Any program may name its results `*.cache`.
        let is_compiler_output = is_compiled(path) && path.extension().is_some_and(|extension| extension != "cache");
        let is_built_program = || self.is_in_build_directory && is_elf_file(&self.worktree.join(path));
        let has_cache_name = CACHE_FILES.iter().any(|name| path.ends_with(name));
        self.skips_caches && (is_compiler_output || has_cache_name || is_built_program())
    }

    fn has_marker(self, directory: &Path, markers: &[&str]) -> bool {
        markers.iter().any(|marker| self.worktree.join(directory).join(marker).is_file())
    }
}
