//! Reads pytest's text output, for a run that cannot import the plugin in `hooks/pytest_plugin.py`.

use std::collections::BTreeMap;

use super::failure::classify_failure;
use super::log::{LogReader, parse_count};
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

/// The sections that follow the result lines. They contain the captured output of tests.
const DETAIL_SECTIONS: [&str; 5] = ["ERRORS", "FAILURES", "PASSES", "warnings summary", "short test summary info"];
const SUMMARY_WORDS: [&str; 8] = ["passed", "failed", "skipped", "deselected", "xfailed", "xpassed", "error", "errors"];

#[derive(Default)]
pub(super) struct PytestReader {
    /// The status of each test of the current run, by node id.
    tests: BTreeMap<String, TestStatus>,
    /// The test whose uncaptured output precedes its status.
    running_test: Option<String>,
    /// The number of `PASSED` lines. A test that then fails in teardown also counts in pytest's summary.
    passed_count: usize,
    is_in_details: bool,
    /// True if a summary disagreed with the result lines. A later summary can still agree.
    has_mismatch: bool,
}

impl LogReader for PytestReader {
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder) {
        let title = line.trim_matches(['=', ' ']);
        if is_summary(title) {
            self.read_summary(title, builder);
        } else if line.starts_with('=') && DETAIL_SECTIONS.contains(&title) {
            self.is_in_details = true;
        } else if self.is_in_details {
            self.read_detail(line, builder);
        } else if line.starts_with("ImportError while loading conftest '") {
            builder.add_load_error(TestRunner::Pytest);
        } else if let Some((node_id, word)) = self.parse_result(line) {
            builder.count_memory(node_id.len());
            self.passed_count += usize::from(word == "PASSED");
            self.tests.extend(parse_status(word).map(|status| (node_id, status)));
        }
    }

    fn is_inside_run(&self) -> bool {
        self.is_in_details || !self.tests.is_empty()
    }

    fn finish(&mut self, builder: &mut ReportBuilder) {
        let run = std::mem::take(self);
        if run.has_mismatch {
            builder.mark_incomplete();
        }
        for (node_id, status) in run.tests {
            let without_parameters = node_id.split('[').next().unwrap_or_default();
            let source_name = without_parameters.rsplit("::").next().unwrap_or_default().to_owned();
            let source_path = node_id.split("::").next().map(str::to_owned);
            builder.add_runner(TestRunner::Pytest);
            builder.add_test(&node_id, TestResult { status, source_name, source_path });
        }
    }
}

impl PytestReader {
    fn read_summary(&mut self, summary: &str, builder: &mut ReportBuilder) {
        let has_failures = self.tests.values().any(|status| matches!(status, TestStatus::Failed | TestStatus::Errored));
        let misses_failures = parse_count(summary, "failed") > 0 && !has_failures;
        self.has_mismatch = parse_count(summary, "passed") != self.passed_count || misses_failures;
        if !self.has_mismatch || !self.is_inside_run() {
            builder.add_runner(TestRunner::Pytest);
            self.finish(builder);
        }
    }

    /// Reads a line such as `FAILED tests/test_a.py::test_b - NameError: name 'x' is not defined`.
    fn read_detail(&mut self, line: &str, builder: &mut ReportBuilder) {
        if line.starts_with('_') && line.trim_start_matches('_').starts_with(" ERROR collecting ") {
            builder.add_load_error(TestRunner::Pytest);
        }
        let Some(rest) = line.strip_prefix("FAILED ").or_else(|| line.strip_prefix("ERROR ")) else { return };
        // The parameters in a node id can contain the separator.
        let separator = if rest.split(" - ").next().is_some_and(|id| id.contains('[')) { "] - " } else { " - " };
        if let Some(index) = rest.find(separator) {
            let (node_id, message) = rest.split_at(index + separator.len() - " - ".len());
            if let Some(status) = self.tests.get_mut(node_id).filter(|status| **status != TestStatus::Passed) {
                let message = &message[" - ".len()..];
                // For a missing fixture, the message is absent or is the location of the test.
                if *status == TestStatus::Failed || !message.starts_with("file ") {
                    *status = classify_failure(message);
                }
            }
        }
    }

    /// Returns the node id and the status word of a result line.
    fn parse_result<'a>(&mut self, line: &'a str) -> Option<(String, &'a str)> {
        // pytest-xdist prints `[gw0] [ 50%] PASSED tests/test_a.py::test_b`.
        if let Some((_, rest)) = line.strip_prefix("[gw").and_then(|rest| rest.split_once("] ")) {
            let rest = rest.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(rest, |(_, rest)| rest);
            let (word, node_id) = rest.split_once(' ')?;
            return parse_status(word).map(|_| (node_id.to_owned(), word));
        }
        let rest = match split_node_id(line) {
            Some((node_id, rest)) => {
                self.running_test = Some(node_id.to_owned());
                rest
            }
            None => line,
        };
        self.running_test.as_ref()?;
        let word = rest.split_whitespace().next().filter(|word| parse_status(word).is_some())?;
        Some((self.running_test.take()?, word))
    }
}

/// Splits a line that starts with a node id, such as `tests/test_a.py::test_b[x y] PASSED`.
fn split_node_id(line: &str) -> Option<(&str, &str)> {
    let first_word = line.split(' ').next()?;
    let (path, _) = first_word.split_once("::")?;
    if !path.contains('.') {
        return None;
    }
    if !first_word.contains('[') {
        return Some(line.split_at(first_word.len()));
    }
    let is_before_status = |index: &usize| line[*index..].split_whitespace().next().and_then(parse_status).is_some();
    let mut ends = line.match_indices("] ").map(|(index, _)| index + 1);
    let end = ends.clone().find(is_before_status).or_else(|| ends.next()).unwrap_or(line.len());
    Some(line.split_at(end))
}

fn parse_status(word: &str) -> Option<TestStatus> {
    match word {
        "PASSED" => Some(TestStatus::Passed),
        "FAILED" => Some(TestStatus::Failed),
        // The message in the short summary can change this to `Failed`.
        "ERROR" => Some(TestStatus::Errored),
        "SKIPPED" | "XFAIL" | "XPASS" => Some(TestStatus::Skipped),
        _ => None,
    }
}

/// Returns whether `title` has the form `1 failed, 2 passed in 0.12s` or `no tests ran in 0.01s`.
fn is_summary(title: &str) -> bool {
    let mut words = title.split([' ', ',']);
    let starts_with_count = words.next().is_some_and(|word| word.parse::<usize>().is_ok())
        && words.next().is_some_and(|word| SUMMARY_WORDS.contains(&word));
    if !starts_with_count && !title.starts_with("no tests ran in ") {
        return false;
    }
    let duration = title.rsplit_once(" in ").and_then(|(_, rest)| rest.split(' ').next()?.strip_suffix('s'));
    duration.is_some_and(|seconds| seconds.parse::<f64>().is_ok())
}
