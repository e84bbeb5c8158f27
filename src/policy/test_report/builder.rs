//! Collects the results of every reader into one report, with unique and stable test ids.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{TestReport, TestResult, TestRunner};

/// The approximate memory that the readers of one command may allocate.
const MAX_MEMORY_BYTES: usize = 256 << 20;
/// The approximate memory of one stored entry, without its text.
const ENTRY_OVERHEAD_BYTES: usize = 200;

#[derive(Default)]
pub struct ReportBuilder {
    /// The absolute paths of the worktree, with and without symbolic links resolved.
    worktree_paths: Vec<String>,
    temp_path: String,
    report: TestReport,
    /// The last suffix that each duplicated id received.
    duplicate_counts: HashMap<String, usize>,
    /// The runners that a test started, and those that the command started.
    nested_runners: BTreeSet<TestRunner>,
    top_level_runners: BTreeSet<TestRunner>,
    /// The source names of the tests that were not read from JUnit XML. Filled on first use.
    native_names: Option<HashSet<String>>,
    memory_bytes: usize,
    is_incomplete: bool,
}

impl ReportBuilder {
    /// `worktree_paths` and `temp_path` differ between runs, so they are removed from test ids.
    pub fn new(mut worktree_paths: Vec<String>, temp_path: String) -> Self {
        // One path can be a suffix of the other, as with `/home` and `/mnt/home`.
        worktree_paths.sort_by_key(|path| std::cmp::Reverse(path.len()));
        worktree_paths.dedup();
        Self { worktree_paths, temp_path, ..Self::default() }
    }

    /// Returns `None` if no runner was recognised, or if some tests ran whose ids are unknown.
    pub fn finish(self) -> Option<TestReport> {
        (!self.is_incomplete && !self.report.runners.is_empty()).then_some(self.report)
    }

    /// Records that some results cannot be read, so that no partial report is returned.
    pub fn mark_incomplete(&mut self) {
        self.is_incomplete = true;
    }

    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    pub(super) fn add_runner(&mut self, runner: TestRunner) {
        self.report.runners.insert(runner);
    }

    pub(super) fn has_runner(&self, runner: TestRunner) -> bool {
        self.report.runners.contains(&runner)
    }

    pub(super) fn has_any_runner(&self) -> bool {
        !self.report.runners.is_empty()
    }

    pub(super) fn add_load_error(&mut self, runner: TestRunner) {
        self.add_runner(runner);
        self.report.has_load_errors = true;
    }

    pub(super) fn add_invocation(&mut self, runner: TestRunner, is_nested: bool) {
        let runners = if is_nested { &mut self.nested_runners } else { &mut self.top_level_runners };
        runners.insert(runner);
    }

    /// Returns whether the command started `runner` through its shim.
    pub(super) fn has_top_level_runner(&self, runner: TestRunner) -> bool {
        self.top_level_runners.contains(&runner)
    }

    /// Returns whether only tests started `runner`, so that its output in the log is not a result of the command.
    pub(super) fn is_only_nested(&self, runner: TestRunner) -> bool {
        self.nested_runners.contains(&runner) && !self.has_top_level_runner(runner)
    }

    /// Counts one stored entry with `text_bytes` of text. The report is incomplete once the limit is exceeded.
    pub(super) fn count_memory(&mut self, text_bytes: usize) {
        self.memory_bytes += text_bytes + ENTRY_OVERHEAD_BYTES;
        self.is_incomplete |= self.memory_bytes > MAX_MEMORY_BYTES;
    }

    /// Adds a test. The second test with the same `id` gets the suffix ` #2`.
    pub(super) fn add_test(&mut self, id: &str, result: TestResult) {
        self.count_memory(id.len() + result.source_name.len() + result.source_path.as_ref().map_or(0, String::len));
        if self.is_incomplete {
            return;
        }
        let stable_id = self.remove_unstable_paths(id);
        let mut unique_id = stable_id.clone();
        while self.report.tests.contains_key(&unique_id) {
            let count = self.duplicate_counts.entry(stable_id.clone()).or_insert(1);
            *count += 1;
            unique_id = format!("{stable_id} #{count}");
        }
        let source_name = self.remove_unstable_paths(&result.source_name);
        self.report.tests.insert(unique_id, TestResult { source_name, ..result });
    }

    /// Returns `path` relative to the worktree, or `None` if it is an absolute path outside the worktree.
    pub(super) fn to_relative_path<'a>(&self, path: &'a str) -> Option<&'a str> {
        if !path.starts_with('/') {
            return Some(path.strip_prefix("./").unwrap_or(path));
        }
        self.worktree_paths.iter().find_map(|root| match path.strip_prefix(root.as_str())? {
            "" => Some(""),
            rest => rest.strip_prefix('/'),
        })
    }

    /// Returns the source names of the tests that were added before the first call.
    pub(super) fn get_native_names(&mut self) -> &HashSet<String> {
        let tests = &self.report.tests;
        self.native_names.get_or_insert_with(|| tests.values().map(|test| test.source_name.clone()).collect())
    }

    fn remove_unstable_paths(&self, text: &str) -> String {
        let mut text = text.to_owned();
        let replacements = self.worktree_paths.iter().map(|path| (path, ".")).chain([(&self.temp_path, "$TMPDIR")]);
        for (path, replacement) in replacements {
            if !path.is_empty() && text.contains(path.as_str()) {
                text = text.replace(path.as_str(), replacement);
            }
        }
        text
    }
}
