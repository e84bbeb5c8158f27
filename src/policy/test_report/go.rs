//! Reads the output of `go test -v` and `go test -json`.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::log::LogReader;
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

/// The started tests of one package by name. The status is `None` until the test finishes.
type PackageTests = BTreeMap<String, Option<TestStatus>>;

#[derive(Default)]
pub(super) struct GoReader {
    /// Text output names the package only after its tests.
    text_tests: PackageTests,
    /// True if the current package printed that it has no tests to run.
    is_empty_package: bool,
    /// JSON output interleaves packages.
    json_tests: HashMap<String, PackageTests>,
}

/// One line of `go test -json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TestEvent {
    action: String,
    package: String,
    test: Option<String>,
    output: Option<String>,
}

impl LogReader for GoReader {
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder) {
        if let Some(name) = line.strip_prefix("=== RUN   ") {
            builder.count_memory(name.len());
            self.text_tests.entry(name.to_owned()).or_default();
        } else if let Some((name, status)) = parse_result(line) {
            // A result without a `=== RUN` line is text that a test printed.
            if let Some(current) = self.text_tests.get_mut(name) {
                merge_status(current, status);
            }
        } else if line == "testing: warning: no tests to run" {
            self.is_empty_package = true;
        } else if line.starts_with(r#"{"Time":"#) {
            if let Ok(event) = serde_json::from_str(line) {
                self.read_event(event, builder);
            }
        } else {
            self.read_package_result(line, builder);
        }
    }

    fn is_inside_run(&self) -> bool {
        !self.text_tests.is_empty()
    }

    fn finish(&mut self, builder: &mut ReportBuilder) {
        // Without the line that names their package, these tests have no ids.
        if !self.text_tests.is_empty() {
            builder.mark_incomplete();
        }
        for (package, mut tests) in self.json_tests.drain() {
            tests.retain(|_, status| status.is_some());
            add_package(&package, &tests, builder);
        }
    }
}

impl GoReader {
    /// Reads a line such as `ok  <tab>example.com/app<tab>0.01s`.
    fn read_package_result(&mut self, line: &str, builder: &mut ReportBuilder) {
        let Some((outcome @ ("ok  " | "FAIL" | "?   "), rest)) = line.split_once('\t') else { return };
        if is_build_failure(rest) {
            builder.add_load_error(TestRunner::Go);
            return;
        }
        let Some((package, details)) = rest.split_once('\t') else { return };
        let tests = std::mem::take(&mut self.text_tests);
        let is_empty_package = std::mem::take(&mut self.is_empty_package) || details.contains("[no test");
        if !tests.is_empty() || is_empty_package {
            add_package(package, &tests, builder);
        } else if outcome == "FAIL" && builder.has_top_level_runner(TestRunner::Go) {
            // The shim added `-v`, so the package failed before its first test, in `init` or `TestMain`.
            builder.add_load_error(TestRunner::Go);
        } else if !builder.has_top_level_runner(TestRunner::Go) {
            builder.mark_incomplete();
        }
    }

    fn read_event(&mut self, event: TestEvent, builder: &mut ReportBuilder) {
        let status = match event.action.as_str() {
            "run" => None,
            "pass" => Some(TestStatus::Passed),
            "fail" => Some(TestStatus::Failed),
            "skip" => Some(TestStatus::Skipped),
            _ => {
                if event.test.is_none() && event.output.is_some_and(|output| is_build_failure(output.trim_end())) {
                    builder.add_load_error(TestRunner::Go);
                }
                return;
            }
        };
        let Some(name) = event.test else {
            add_package(&event.package, &self.json_tests.remove(&event.package).unwrap_or_default(), builder);
            return;
        };
        builder.count_memory(name.len() + event.package.len());
        let tests = self.json_tests.entry(event.package).or_default();
        match (status, tests.get_mut(&name)) {
            (Some(status), Some(current)) => merge_status(current, status),
            (None, None) => drop(tests.insert(name, None)),
            _ => {}
        }
    }
}

/// With `-count`, a test that fails once has failed.
fn merge_status(current: &mut Option<TestStatus>, status: TestStatus) {
    if *current != Some(TestStatus::Failed) {
        *current = Some(status);
    }
}

/// Adds the leaf tests, and each parent that failed although none of its subtests did.
fn add_package(package: &str, tests: &PackageTests, builder: &mut ReportBuilder) {
    builder.add_runner(TestRunner::Go);
    // A test without a result was running when its binary exited or timed out.
    let get_status = |status: &Option<TestStatus>| status.unwrap_or(TestStatus::Failed);
    for (name, status) in tests {
        let status = get_status(status);
        // `0` is the character after `/`.
        let mut subtests = tests.range(format!("{name}/")..format!("{name}0")).peekable();
        let is_leaf = subtests.peek().is_none();
        let has_own_failure = status == TestStatus::Failed && subtests.all(|(_, other)| get_status(other) != status);
        if is_leaf || has_own_failure {
            let source_name = name.split('/').next().unwrap_or_default().to_owned();
            builder.add_test(&format!("{package} {name}"), TestResult { status, source_name, source_path: None });
        }
    }
}

/// Parses a line such as `--- PASS: TestName (0.00s)`, which can follow unterminated output of the test.
fn parse_result(line: &str) -> Option<(&str, TestStatus)> {
    let (rest, _) = line.strip_suffix("s)")?.rsplit_once(" (")?;
    let (prefix, name) = rest.rsplit_once(": ")?;
    let status = match prefix.rsplit_once("--- ")?.1 {
        "PASS" => TestStatus::Passed,
        "FAIL" => TestStatus::Failed,
        "SKIP" => TestStatus::Skipped,
        _ => return None,
    };
    Some((name, status))
}

fn is_build_failure(line: &str) -> bool {
    line.ends_with(" [build failed]") || line.ends_with(" [setup failed]")
}
