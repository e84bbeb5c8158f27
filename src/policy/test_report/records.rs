//! Reads the JSON lines that takim's hooks write: the results of pytest, node's runner, Jest, Vitest and Mocha.

use std::io::BufRead;

use serde::Deserialize;

use super::failure::classify_failure;
use super::log::for_each_line;
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Record {
    /// A shim started a runner whose results are in the log.
    Invocation {
        runner: TestRunner,
        is_nested: bool,
    },
    Run {
        runner: TestRunner,
    },
    LoadError {
        runner: TestRunner,
    },
    Test(TestRecord),
}

#[derive(Deserialize)]
struct TestRecord {
    runner: TestRunner,
    /// The absolute path of the test file.
    path: String,
    /// The enclosing classes or suites, then the test.
    names: Vec<String>,
    source_name: Option<String>,
    status: TestStatus,
    /// The exception of a failed test, as `Type: text`.
    message: Option<String>,
}

/// Adds every record to `builder`. A damaged record makes the report incomplete.
pub fn read_records(records: impl BufRead, builder: &mut ReportBuilder) {
    for_each_line(records, builder, |line, builder| match serde_json::from_slice(line) {
        Ok(Record::Invocation { runner, is_nested }) => builder.add_invocation(runner, is_nested),
        Ok(Record::Run { runner }) => builder.add_runner(runner),
        Ok(Record::LoadError { runner }) => builder.add_load_error(runner),
        Ok(Record::Test(test)) => add_test(test, builder),
        Err(_) => builder.mark_incomplete(),
    });
}

fn add_test(test: TestRecord, builder: &mut ReportBuilder) {
    let source_path = builder.to_relative_path(&test.path).filter(|path| !path.is_empty());
    let file_name = test.path.rsplit('/').next().filter(|name| !name.is_empty());
    let separator = if test.runner == TestRunner::Pytest { "::" } else { " > " };
    let parts: Vec<&str> = source_path.or(file_name).into_iter().chain(test.names.iter().map(String::as_str)).collect();
    let status = match test.status {
        TestStatus::Failed => classify_failure(test.message.as_deref().unwrap_or_default()),
        status => status,
    };
    let source_name = test.source_name.or_else(|| test.names.last().cloned()).unwrap_or_default();
    let result = TestResult { status, source_name, source_path: source_path.map(str::to_owned) };
    builder.add_runner(test.runner);
    builder.add_test(&parts.join(separator), result);
}
