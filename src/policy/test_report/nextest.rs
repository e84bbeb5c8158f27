//! Reads the status lines that `cargo nextest run` prints.

use std::collections::BTreeMap;

use super::cargo::get_source_name;
use super::log::{LogReader, parse_count};
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

/// nextest right-aligns the first word of its own lines in a column of this width.
const LABEL_WIDTH: usize = 12;

#[derive(Default)]
pub(super) struct NextestReader {
    /// The latest status of each test of the current run, by binary id and name.
    tests: Option<BTreeMap<String, TestStatus>>,
}

impl LogReader for NextestReader {
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder) {
        let Some((label, rest)) = split_label(line) else { return };
        let Some(tests) = &mut self.tests else {
            if label == "Starting" && rest.contains(" across ") && rest.contains(" binar") {
                builder.add_runner(TestRunner::Nextest);
                self.tests = Some(BTreeMap::new());
            }
            return;
        };
        let Some((_, description)) = rest.strip_prefix('[').and_then(|rest| rest.split_once("] ")) else { return };
        if label == "Summary" {
            let passed_count = tests.values().filter(|status| **status == TestStatus::Passed).count();
            if passed_count != parse_count(description, "passed") {
                builder.mark_incomplete();
            }
            self.finish(builder);
        } else if let Some(status) = parse_status(label) {
            let id = strip_counter(description);
            builder.count_memory(id.len());
            tests.insert(id.to_owned(), status);
        }
    }

    fn is_inside_run(&self) -> bool {
        self.tests.is_some()
    }

    fn finish(&mut self, builder: &mut ReportBuilder) {
        for (id, status) in self.tests.take().unwrap_or_default() {
            let name = id.split_once(' ').map_or(id.as_str(), |(_, name)| name);
            let source_name = get_source_name(name).to_owned();
            builder.add_test(&id, TestResult { status, source_name, source_path: None });
        }
    }
}

/// Splits a line at the label column. The output of a test is indented, so a nested run's lines do not match.
fn split_label(line: &str) -> Option<(&str, &str)> {
    let (label, rest) = line.split_at_checked(LABEL_WIDTH)?;
    Some((label.trim_start(), rest.strip_prefix(' ')?))
}

/// Returns `None` for a label that is no result, such as `SLOW`.
fn parse_status(label: &str) -> Option<TestStatus> {
    // A retry has a label such as `TRY 2 PASS`.
    let outcome = label.strip_prefix("TRY ").and_then(|rest| rest.split_once(' ')).map_or(label, |(_, rest)| rest);
    match outcome {
        "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" => Some(TestStatus::Passed),
        "SKIP" => Some(TestStatus::Skipped),
        "XFAIL" => Some(TestStatus::Errored),
        "FAIL" | "FAIL + LEAK" | "FL+LK" | "LEAK-FAIL" | "LKFAIL" | "TIMEOUT" | "TMT" | "ABORT" => {
            Some(TestStatus::Failed)
        }
        "SEGV" | "ABRT" | "KILL" | "TERM" | "ILL" | "BUS" | "FPE" => Some(TestStatus::Failed),
        _ => (outcome.starts_with("SIG") || outcome.starts_with("ABORT SIG")).then_some(TestStatus::Failed),
    }
}

/// Removes a progress counter such as `(2/4)`.
fn strip_counter(description: &str) -> &str {
    description.strip_prefix('(').and_then(|rest| rest.split_once(") ")).map_or(description, |(_, id)| id)
}
