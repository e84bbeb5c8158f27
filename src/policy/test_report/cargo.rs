//! Reads the text that `cargo test` and its harness, libtest, print.

use std::collections::{BTreeMap, HashMap};

use super::log::{LogReader, parse_count};
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

/// What libtest appends to the name of a test in a result line.
const MODE_SUFFIXES: [&str; 3] = [" - should panic", " - compile fail", " - compile"];

#[derive(Default)]
pub(super) struct CargoReader {
    /// The id prefix of the test binary that cargo started last.
    target: String,
    run: Option<HarnessRun>,
    /// The doc tests of `target`. rustdoc runs them in several batches, and they are numbered across all of them.
    doc_tests: Vec<DocTest>,
}

/// The output from `running 3 tests` to `test result:`.
#[derive(Default)]
struct HarnessRun {
    expected_count: usize,
    /// The status is `None` if the output of the test separated it from the name.
    tests: BTreeMap<String, Option<TestStatus>>,
    /// True after the result lines, where libtest prints captured output.
    is_in_details: bool,
    /// The test whose captured output is being printed.
    captured_test: Option<String>,
    /// The names in the latest `failures:` list.
    listed_failures: Vec<String>,
    /// The number of unfinished harness runs that tests started.
    nesting_depth: usize,
    /// True if a summary disagreed with the result lines. A later summary can still agree.
    has_mismatch: bool,
    /// True if a summary was taken for that of a nested run.
    has_nested_summary: bool,
}

struct DocTest {
    path: String,
    item: String,
    line_number: usize,
    status: TestStatus,
}

impl LogReader for CargoReader {
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder) {
        if let Some(run) = &mut self.run {
            // A binary that crashes prints no summary.
            let has_exited = line.starts_with("error: test failed") || line.starts_with("error: doctest failed");
            let is_own_exit = has_exited && run.nesting_depth == 0 && (!run.is_in_details || run.has_mismatch);
            if is_own_exit || run.read_line(line, builder) {
                self.finish_run(builder);
            }
        } else if let Some(target) = parse_target(line) {
            self.add_doc_tests(builder);
            self.target = target;
        } else if let Some(expected_count) = parse_run_start(line) {
            builder.add_runner(TestRunner::Cargo);
            self.run = Some(HarnessRun { expected_count, ..HarnessRun::default() });
        } else if is_build_error(line) {
            builder.add_load_error(TestRunner::Cargo);
        }
    }

    fn is_inside_run(&self) -> bool {
        self.run.is_some()
    }

    fn finish(&mut self, builder: &mut ReportBuilder) {
        // That summary may have been the run's own, and then the later binaries were not read.
        if self.run.as_ref().is_some_and(|run| run.has_nested_summary) {
            builder.mark_incomplete();
        }
        self.finish_run(builder);
        self.add_doc_tests(builder);
    }
}

impl CargoReader {
    fn finish_run(&mut self, builder: &mut ReportBuilder) {
        let Some(run) = self.run.take() else { return };
        if run.has_mismatch {
            builder.mark_incomplete();
        }
        for (name, status) in run.tests {
            let Some(status) = status else { continue };
            if let Some(doc_test) = parse_doc_test(&name, status) {
                self.doc_tests.push(doc_test);
                continue;
            }
            let result = TestResult { status, source_name: get_source_name(&name).to_owned(), source_path: None };
            builder.add_test(format!("{} {name}", self.target).trim_start(), result);
        }
    }

    /// Numbers the doc tests of each item in source order, because a line number changes with unrelated edits.
    fn add_doc_tests(&mut self, builder: &mut ReportBuilder) {
        self.doc_tests.sort_by_key(|test| test.line_number);
        let mut counts: HashMap<String, usize> = HashMap::new();
        for test in self.doc_tests.drain(..) {
            let source_path = builder.to_relative_path(&test.path).map(str::to_owned);
            let prefix = format!("{} {} - {}", self.target, test.path, test.item);
            let count = counts.entry(prefix.clone()).or_default();
            *count += 1;
            let item_without_generics = test.item.rsplit("::").next().and_then(|name| name.split('<').next());
            let source_name = item_without_generics.unwrap_or_default().to_owned();
            let id = format!("{} ({count})", prefix.trim_end_matches([' ', '-']).trim_start());
            builder.add_test(&id, TestResult { status: test.status, source_name, source_path });
        }
    }
}

impl HarnessRun {
    /// Returns true if `line` is the summary of this run.
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder) -> bool {
        if parse_run_start(line).is_some() {
            self.nesting_depth += 1;
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            let is_nested = self.nesting_depth > 0;
            self.nesting_depth = self.nesting_depth.saturating_sub(1);
            // Captured output can start a nested run and never end it.
            if (!is_nested || self.is_in_details) && self.apply_summary(summary) {
                self.has_mismatch = false;
                return true;
            }
            self.has_mismatch |= !is_nested;
            self.has_nested_summary |= is_nested;
        } else if let Some(name) = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")) {
            self.captured_test = Some(name.to_owned());
        } else if self.nesting_depth > 0 {
            return false;
        } else if line == "failures:" || line == "successes:" {
            self.is_in_details = true;
            self.listed_failures.clear();
        } else if self.is_in_details {
            self.read_detail(line, builder);
        } else if let Some((name, status)) = parse_result(line) {
            builder.count_memory(name.len());
            self.tests.insert(name.to_owned(), status);
        } else if let Some(name) = parse_stack_overflow(line) {
            builder.count_memory(name.len());
            self.tests.insert(name.to_owned(), Some(TestStatus::Failed));
        }
        false
    }

    fn read_detail(&mut self, line: &str, builder: &mut ReportBuilder) {
        if line.starts_with("Couldn't compile the test.") {
            if let Some(status) = self.captured_test.as_ref().and_then(|name| self.tests.get_mut(name)) {
                *status = Some(TestStatus::Errored);
            }
        } else if let Some(name) = line.strip_prefix("    ").filter(|name| self.tests.contains_key(*name)) {
            builder.count_memory(name.len());
            self.listed_failures.push(name.to_owned());
        }
    }

    /// Returns whether `summary` agrees with the result lines. If so, it completes the missing statuses.
    fn apply_summary(&mut self, summary: &str) -> bool {
        let failed_count = parse_count(summary, "failed");
        let ignored_count = parse_count(summary, "ignored");
        let total_count =
            parse_count(summary, "passed") + parse_count(summary, "measured") + failed_count + ignored_count;
        let has_stopped_early = failed_count > 0 && total_count < self.expected_count;
        if total_count != self.tests.len() || (total_count != self.expected_count && !has_stopped_early) {
            return false;
        }
        if failed_count > 0 {
            for name in self.listed_failures.drain(..) {
                self.tests.entry(name).and_modify(|status| {
                    *status = status.filter(|status| *status == TestStatus::Errored).or(Some(TestStatus::Failed));
                });
            }
        }
        let count_status = |expected| self.tests.values().filter(|status| **status == Some(expected)).count();
        let seen_failed_count = count_status(TestStatus::Failed) + count_status(TestStatus::Errored);
        if seen_failed_count != failed_count || count_status(TestStatus::Skipped) != ignored_count {
            return false;
        }
        for status in self.tests.values_mut() {
            status.get_or_insert(TestStatus::Passed);
        }
        true
    }
}

/// Returns the function name in a test path, without the case that `rstest` appends.
pub(super) fn get_source_name(test_path: &str) -> &str {
    let is_case = |segment: &str| {
        segment.strip_prefix("case_").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    test_path.rsplit("::").find(|segment| !is_case(segment)).unwrap_or(test_path)
}

/// Returns the id prefix for a line such as `Running tests/api.rs (target/debug/build/PACKAGE/HASH/out/api-HASH)`.
fn parse_target(line: &str) -> Option<String> {
    if let Some(crate_name) = line.strip_prefix("   Doc-tests ") {
        return Some(format!("{crate_name} doc"));
    }
    let description = line.strip_prefix("     Running ")?;
    // With `--verbose`, cargo prints the command line and no source path.
    let (source, executable) = match description.strip_prefix('`') {
        Some(command) => ("", command.trim_end_matches('`').split(" --").next()?.trim_end_matches('\'')),
        None => description.strip_suffix(')')?.split_once(" (")?,
    };
    let components: Vec<&str> = executable.rsplit('/').take(5).collect();
    let binary_name = components.first()?.rsplit_once('-')?.0;
    let package = match components[..] {
        [_, "out", _, package, "build"] => package,
        // The layout of older toolchains has no package name.
        _ => binary_name,
    };
    let source = if source.is_empty() { binary_name } else { source.trim_start_matches("unittests ") };
    Some(format!("{package} {source}"))
}

fn parse_run_start(line: &str) -> Option<usize> {
    let (count, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    count.parse().ok().filter(|_| matches!(noun, "test" | "tests"))
}

fn parse_result(line: &str) -> Option<(&str, Option<TestStatus>)> {
    let (name, outcome) = line.strip_prefix("test ")?.split_once(" ...")?;
    let name = MODE_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let status = match outcome.trim_start() {
        "ok" => Some(TestStatus::Passed),
        "FAILED" => Some(TestStatus::Failed),
        outcome if outcome == "ignored" || outcome.starts_with("ignored, ") => Some(TestStatus::Skipped),
        _ => None,
    };
    Some((name.trim_end(), status))
}

/// Returns the test that aborted its binary. libtest names each thread after its test.
fn parse_stack_overflow(line: &str) -> Option<&str> {
    let (name, _) = line.strip_suffix(" has overflowed its stack")?.strip_prefix("thread '")?.split_once('\'')?;
    Some(name).filter(|name| !matches!(*name, "main" | "<unknown>" | "<unnamed>"))
}

/// Parses a name such as `src/lib.rs - parse (line 10)`.
fn parse_doc_test(name: &str, status: TestStatus) -> Option<DocTest> {
    let (location, line_number) = name.strip_suffix(')')?.rsplit_once("(line ")?;
    let (path, item) = location.split_once(" - ")?;
    Some(DocTest {
        path: path.to_owned(),
        item: item.trim().to_owned(),
        line_number: line_number.parse().ok()?,
        status,
    })
}

fn is_build_error(line: &str) -> bool {
    line.starts_with("error: could not compile `")
        || line.starts_with("error: failed to run custom build command for `")
}
