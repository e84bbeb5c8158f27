//! The results that a test runner reported, by test id.

mod builder;
mod cargo;
mod ctest;
mod failure;
mod go;
pub mod hooks;
mod junit;
mod log;
mod nextest;
mod pytest;
mod records;
mod tap;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use builder::ReportBuilder;
pub use junit::read_junit;
pub use log::read_log;
pub use records::read_records;

/// A test runner whose results takim can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestRunner {
    Pytest,
    Cargo,
    Nextest,
    Node,
    Jest,
    Vitest,
    Go,
    Ctest,
    Junit,
    Mocha,
    Tap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    /// The test reached the code under test and rejected its behaviour.
    Failed,
    /// The test failed because a module, symbol, signature or fixture that it uses does not exist.
    Errored,
    /// The test is skipped, ignored, a todo, or expected to fail.
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub status: TestStatus,
    /// The text that names the test in its source file: the function name or the title, without parameters.
    pub source_name: String,
    /// The source file, relative to the worktree, if the runner reports it.
    pub source_path: Option<String>,
}

/// The tests that one command ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestReport {
    /// Empty if the output of the command was not recognised.
    pub runners: BTreeSet<TestRunner>,
    /// The key is the test id, which is the same for the same test in any worktree and on any run.
    pub tests: BTreeMap<String, TestResult>,
    /// True if a test file or target failed to compile or import, so that its tests are missing from `tests`.
    pub has_load_errors: bool,
}

/// Whether a job reads the test results of a command, and how the runner treats a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestCaptureMode {
    /// The runner selects tests, stops and exits exactly as the owner configured it.
    Verdict,
    /// The runner continues after failures and load errors where possible. Its exit code is ignored.
    KeepGoing,
}
