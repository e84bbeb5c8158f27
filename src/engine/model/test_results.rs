//! What the journal records about tests. The full list of test ids is a file in the step's evidence directory.

use serde::{Deserialize, Serialize};

use crate::engine::{Commit, StepId, TaskId, Violation};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl TestCounts {
    pub fn total(self) -> usize {
        self.passed + self.failed + self.skipped
    }
}

/// A test that failed and then passed on the same tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlakyTest {
    /// The test id, or the failed command if the runner's output names no failed test.
    pub name: String,
    /// Whether it has also flaked without the change under test.
    pub is_preexisting: bool,
    /// Whether the change under test added or edited it. The check has then failed.
    pub is_edited: bool,
}

/// A request to compare the tests that ran on `commit` with those that ran on `base`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ComparisonRequest {
    pub base: Commit,
    pub commit: Commit,
    /// The check that ran on `base`.
    pub baseline: StepId,
    /// The check that ran on `commit`.
    pub check: StepId,
    /// Whether the tests of each commit also run against the code of the other.
    pub runs_cross_checks: bool,
    /// Earlier comparisons of parts of the change. The differences that they found are not reported again.
    pub explained_by: Vec<StepId>,
    /// The task, if its change is compared before its review.
    pub task: Option<TaskId>,
}

impl ComparisonRequest {
    /// Returns whether this is the full comparison of a change, and not a later one of several changes together.
    pub fn is_first_comparison(&self) -> bool {
        self.runs_cross_checks && self.explained_by.is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TestComparison {
    /// The number of passing tests that the base does not have.
    pub new_test_count: usize,
    /// `None` unless the new tests ran against the base's code.
    pub new_failing_count: Option<usize>,
    /// How many of `new_failing_count` fail because they do not compile or import there.
    pub new_unloadable_count: usize,
    /// `path` is a test id or a file.
    pub weakenings: Vec<Violation>,
    /// The first ids of the tests whose old and new versions each fail on the other's code.
    pub behaviour_changes: Vec<String>,
    pub behaviour_change_count: usize,
    /// Why the diff was inspected in addition to the results.
    pub fallback_reason: Option<String>,
}
