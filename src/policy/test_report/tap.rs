//! Reads Test Anything Protocol output, as tape and node-tap print it.

use super::log::LogReader;
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

/// The indentation of each level of subtests.
const INDENT_WIDTH: usize = 4;

#[derive(Default)]
pub(super) struct TapReader {
    has_version_line: bool,
    /// The latest top-level comment, which is how tape names a test. Its test points are assertions.
    tape_test: Option<String>,
    /// The index in `tests` of that test, once it has an assertion.
    tape_test_index: Option<usize>,
    /// The number of the latest top-level test point.
    point_number: usize,
    /// The indentation of the unfinished YAML block.
    yaml_indent: Option<usize>,
    tests: Vec<TapTest>,
}

struct TapTest {
    /// The test, then its parents. A parent's test point follows its subtests.
    names: Vec<String>,
    /// The nesting level of the last of `names`.
    depth: usize,
    status: TestStatus,
}

impl LogReader for TapReader {
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder) {
        if line.starts_with("TAP version ") {
            *self = Self { has_version_line: true, tests: std::mem::take(&mut self.tests), ..Self::default() };
        }
        if !self.has_version_line {
            return;
        }
        let text = line.trim_start_matches(' ');
        let indent = line.len() - text.len();
        if self.yaml_indent.is_some() {
            self.yaml_indent.take_if(|yaml_indent| *yaml_indent == indent && text == "...");
        } else if text == "---" && indent > 0 {
            self.yaml_indent = Some(indent);
        } else if let Some(comment) = line.strip_prefix("# ") {
            self.read_comment(comment, builder);
        } else if let Some((number, name, status)) = parse_test_point(text) {
            if indent > 0 {
                self.add_test_point(name, indent / INDENT_WIDTH, status, builder);
            } else if number == self.point_number + 1 {
                self.point_number = number;
                self.add_top_level_point(name, status, builder);
            }
        }
    }

    fn is_inside_run(&self) -> bool {
        false
    }

    fn finish(&mut self, builder: &mut ReportBuilder) {
        // Other runners print TAP too, and their tests are already in the report.
        if !self.has_version_line || builder.has_any_runner() {
            return;
        }
        builder.add_runner(TestRunner::Tap);
        for mut test in self.tests.drain(..) {
            let source_name = test.names.first().cloned().unwrap_or_default();
            test.names.reverse();
            builder
                .add_test(&test.names.join(" > "), TestResult { status: test.status, source_name, source_path: None });
        }
    }
}

impl TapReader {
    fn read_comment(&mut self, comment: &str, builder: &mut ReportBuilder) {
        self.tape_test_index = None;
        self.tape_test = Some(comment.to_owned()).filter(|comment| !comment.starts_with("Subtest"));
        if let Some(name) = comment.strip_prefix("SKIP ") {
            self.tape_test = None;
            self.add_test_point(name, 0, TestStatus::Skipped, builder);
        }
    }

    fn add_top_level_point(&mut self, name: &str, status: TestStatus, builder: &mut ReportBuilder) {
        let has_subtests = self.tests.last().is_some_and(|test| test.depth > 0);
        let Some(tape_test) = self.tape_test.clone().filter(|_| !has_subtests) else {
            return self.add_test_point(name, 0, status, builder);
        };
        if let Some(test) = self.tape_test_index.and_then(|index| self.tests.get_mut(index)) {
            if test.status != TestStatus::Failed && status != TestStatus::Skipped {
                test.status = status;
            }
        } else {
            self.tape_test_index = Some(self.tests.len());
            self.add_test_point(&tape_test, 0, status, builder);
        }
    }

    /// Adds a leaf test, or names the parent of the preceding subtests.
    fn add_test_point(&mut self, name: &str, depth: usize, status: TestStatus, builder: &mut ReportBuilder) {
        let mut is_leaf = true;
        let mut has_failed_subtest = false;
        for subtest in self.tests.iter_mut().rev().take_while(|test| test.depth > depth) {
            builder.count_memory(name.len());
            if builder.is_incomplete() {
                return;
            }
            subtest.names.push(name.to_owned());
            subtest.depth = depth;
            is_leaf = false;
            has_failed_subtest |= subtest.status == TestStatus::Failed;
        }
        if is_leaf || (status == TestStatus::Failed && !has_failed_subtest) {
            builder.count_memory(name.len());
            self.tests.push(TapTest { names: vec![name.to_owned()], depth, status });
        }
    }
}

/// Parses a line such as `not ok 2 - name # TODO reason`.
fn parse_test_point(text: &str) -> Option<(usize, &str, TestStatus)> {
    let (rest, status) = match text.strip_prefix("not ok ") {
        Some(rest) => (rest, TestStatus::Failed),
        None => (text.strip_prefix("ok ")?, TestStatus::Passed),
    };
    let (description, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
    let (number, name) = description.split_once(' ').unwrap_or((description, ""));
    let is_skipped = directive.get(..4).is_some_and(|word| matches!(&*word.to_ascii_uppercase(), "SKIP" | "TODO"));
    let status = if is_skipped { TestStatus::Skipped } else { status };
    Some((number.parse().ok()?, name.strip_prefix("- ").unwrap_or(name), status))
}
