//! Reads the progress lines that `ctest` prints.

use super::log::LogReader;
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

#[derive(Default)]
pub(super) struct CtestReader {
    run: Option<CtestRun>,
}

struct CtestRun {
    /// The build directory relative to the worktree, or empty if it is outside.
    directory: String,
    /// The number, name and latest status of each finished test.
    tests: Vec<(usize, String, TestStatus)>,
    /// The `M` in the `N/M` of the first result line.
    total_count: Option<usize>,
}

struct ResultLine<'a> {
    /// `N/M`. With `--repeat`, only one attempt of a test has it.
    progress: Option<(usize, usize)>,
    number: usize,
    name: &'a str,
    status: TestStatus,
}

impl LogReader for CtestReader {
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder) {
        let Some(run) = &mut self.run else {
            if let Some(directory) = line.strip_prefix("Test project ").filter(|path| path.starts_with('/')) {
                let directory = builder.to_relative_path(directory).unwrap_or_default().to_owned();
                self.run = Some(CtestRun { directory, tests: Vec::new(), total_count: None });
            }
            return;
        };
        let has_all_results = run.total_count.is_some_and(|count| count <= run.tests.len());
        let is_summary = line.contains("% tests passed") && has_all_results;
        let is_empty_run = line.starts_with("No tests were found") && run.tests.is_empty();
        if is_empty_run {
            builder.add_runner(TestRunner::Ctest);
        }
        // The last two end `--stop-on-failure` and `--show-only`.
        if is_summary || is_empty_run || line == "Errors while running CTest" || line.starts_with("Total Tests: ") {
            self.finish(builder);
        } else if let Some(result) = parse_result(line) {
            builder.count_memory(line.len());
            run.add_result(&result);
        }
    }

    fn is_inside_run(&self) -> bool {
        self.run.is_some()
    }

    fn finish(&mut self, builder: &mut ReportBuilder) {
        let Some(mut run) = self.run.take() else { return };
        // Parallel tests finish in any order, and the order decides the suffix of a duplicate name.
        run.tests.sort_by_key(|(number, _, _)| *number);
        for (_, name, status) in run.tests {
            let result = TestResult { status, source_name: get_source_name(&name).to_owned(), source_path: None };
            builder.add_runner(TestRunner::Ctest);
            builder.add_test(format!("{} {name}", run.directory).trim_start(), result);
        }
    }
}

impl CtestRun {
    fn add_result(&mut self, result: &ResultLine) {
        /// The number of latest tests that a repeated attempt can belong to.
        const MAX_PARALLEL_TESTS: usize = 256;
        let mut recent_tests = self.tests.iter_mut().rev().take(MAX_PARALLEL_TESTS);
        if let Some((_, _, status)) = recent_tests.find(|test| test.0 == result.number && test.1 == result.name) {
            *status = result.status;
            return;
        }
        // A line that a test printed does not continue the sequence.
        let is_next = result.progress.is_none_or(|(index, total_count)| {
            index <= self.tests.len() + 1 && *self.total_count.get_or_insert(total_count) == total_count
        });
        if is_next {
            self.tests.push((result.number, result.name.to_owned(), result.status));
        }
    }
}

/// Parses a line such as `1/3 Test #1: name .......***Failed    0.01 sec`.
fn parse_result(line: &str) -> Option<ResultLine<'_>> {
    let (progress, rest) = line.strip_suffix(" sec")?.split_once(" Test ")?;
    let progress = match progress.trim() {
        "" => None,
        progress => {
            progress.split_once('/').and_then(|(index, total)| index.parse().ok().zip(total.parse().ok())).map(Some)?
        }
    };
    let (number, rest) = rest.trim_start().strip_prefix('#')?.split_once(": ")?;
    let (padded_name, status) = match rest.split_once(".***") {
        Some((name, outcome)) if outcome.starts_with("Skipped") || outcome.starts_with("Not Run (Disabled)") => {
            (name, TestStatus::Skipped)
        }
        // The executable or a fixture is missing.
        Some((name, outcome)) if outcome.starts_with("Not Run") => (name, TestStatus::Errored),
        Some((name, _)) => (name, TestStatus::Failed),
        None => match rest.rsplit_once(".   Passed") {
            Some((name, _)) => (name, TestStatus::Passed),
            // A test that was killed by a signal other than the ones that ctest names.
            None => (rest.rsplit_once("..")?.0, TestStatus::Failed),
        },
    };
    Some(ResultLine {
        progress,
        number: number.parse().ok()?,
        name: padded_name.trim_end_matches('.').trim_end(),
        status,
    })
}

/// Returns `Name` for GoogleTest's `Prefix/Suite.Name/0`, and any other name unchanged.
fn get_source_name(name: &str) -> &str {
    match name.split_once('.') {
        Some((suite, test)) if !suite.contains(' ') => test.split(['/', '<']).next().unwrap_or(test),
        _ => name,
    }
}
