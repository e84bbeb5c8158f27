//! The test results of a check, kept as a file in its step's evidence directory, and the flaky tests among them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::Carrier;
use super::changed_files::read_changed_files;
use crate::engine::{CommitId, Evidence, FlakyTest, StepId, TestCounts, TreeId};
use crate::error::{Error, Result};
use crate::policy::test_report::{TestReport, TestResult, TestStatus};
use crate::policy::test_sources::EditedTestIndex;
use crate::secret::Mask;
use crate::{files, text};

/// The most flaky tests that one check records, and the most flakes that the repository's history keeps.
const MAX_FLAKY_TEST_COUNT: usize = 20;
const MAX_FLAKE_HISTORY_LENGTH: usize = 1000;
const MAX_TEST_ID_LENGTH: usize = 300;

static FLAKE_HISTORY_LOCK: Mutex<()> = Mutex::new(());

/// The report of each command of a check, by its command line. A command whose output was not recognised has an empty one.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CheckReports(BTreeMap<String, TestReport>);

#[derive(PartialEq, Serialize, Deserialize)]
struct Flake {
    name: String,
    commit: CommitId,
}

impl CheckReports {
    /// `reports` are indexed as in a job that ran `setup_count` commands of `setup` and then `commands`.
    pub fn new(commands: &[String], setup_count: usize, reports: Vec<(usize, TestReport)>) -> Self {
        let mut reports: BTreeMap<usize, TestReport> = reports.into_iter().collect();
        let take_report = |(index, command): (usize, &String)| {
            (command.clone(), reports.remove(&(setup_count + index)).unwrap_or_default())
        };
        Self(commands.iter().enumerate().map(take_report).collect())
    }

    pub fn has_command(&self, command: &str) -> bool {
        self.0.contains_key(command)
    }

    pub fn is_recognised(&self, command: &str) -> bool {
        self.0.get(command).is_some_and(|report| !report.runners.is_empty())
    }

    /// Returns one report for `commands`. A test that several of them run has a numbered id from the second on.
    pub fn merge(&self, commands: &[String]) -> TestReport {
        let mut merged = TestReport::default();
        for (index, report) in
            commands.iter().enumerate().filter_map(|(index, command)| Some((index, self.0.get(command)?)))
        {
            merged.runners.extend(&report.runners);
            merged.has_load_errors |= report.has_load_errors;
            for (id, result) in &report.tests {
                let unique_id =
                    if merged.tests.contains_key(id) { format!("{id} (check {})", index + 1) } else { id.clone() };
                merged.tests.insert(unique_id, result.clone());
            }
        }
        merged
    }
}

/// Returns `None` if no runner was recognised.
pub(super) fn count_tests(report: &TestReport) -> Option<TestCounts> {
    let mut counts = TestCounts::default();
    for result in report.tests.values() {
        match result.status {
            TestStatus::Passed => counts.passed += 1,
            TestStatus::Failed | TestStatus::Errored => counts.failed += 1,
            TestStatus::Skipped => counts.skipped += 1,
        }
    }
    (!report.runners.is_empty()).then_some(counts)
}

fn get_reports_path(carrier: &Carrier, check: StepId) -> PathBuf {
    carrier.home.evidence(&carrier.run.id, check).join("tests.json")
}

pub(super) fn write_reports(carrier: &Carrier, check: StepId, reports: &CheckReports) -> Result<()> {
    files::private_folder(&carrier.home.evidence(&carrier.run.id, check))?;
    files::write_json(&get_reports_path(carrier, check), reports)
}

/// Returns empty reports for a check in which no runner was recognised.
pub(super) fn read_reports(carrier: &Carrier, check: StepId) -> Result<CheckReports> {
    let step = carrier.run.step(check);
    if step.get_test_counts().is_none() {
        return Ok(CheckReports::new(step.get_check_commands(), 0, Vec::new()));
    }
    let path = get_reports_path(carrier, check);
    files::read_json(&path)?.ok_or_else(|| Error::failed(format!("{} is missing", path.display())))
}

/// Returns `test_id` as one short line without secrets, for the journal.
pub(super) fn format_test_id(mask: &Mask, test_id: &str) -> String {
    text::one_line(&mask.apply(test_id), MAX_TEST_ID_LENGTH)
}

/// Returns `evidence`, a pass of `commit`, with what failed in `failed_check` on the same tree recorded as flaky.
///
/// The result is a failure if the change since `parent` added or edited one of those tests.
pub(super) fn record_flaky_tests(
    carrier: &Carrier,
    mut evidence: Evidence,
    failed_check: StepId,
    commit: &CommitId,
    parent: Option<&TreeId>,
) -> Result<Evidence> {
    let failed_step = carrier.run.step(failed_check);
    let failed_report = read_reports(carrier, failed_check)?.merge(failed_step.get_check_commands());
    let repository = &carrier.git.repository;
    let changed_files = parent.map(|parent| read_changed_files(repository, parent.as_str(), commit.as_str()));
    let edited_tests = EditedTestIndex::new(&changed_files.transpose()?.unwrap_or_default());
    // If only the rerun was clean, stale build output may have failed the test.
    let is_same_checkout = failed_step.is_clean() || !evidence.is_clean;
    let is_edited = |test: &TestResult| {
        is_same_checkout && edited_tests.is_test_edited(&test.source_name, test.source_path.as_deref())
    };

    let failed_tests =
        failed_report.tests.iter().filter(|(_, test)| matches!(test.status, TestStatus::Failed | TestStatus::Errored));
    let mut failures: Vec<(&String, bool)> = failed_tests.map(|(id, test)| (id, is_edited(test))).collect();
    if failures.is_empty() {
        let failed_command = failed_step.evidence().and_then(|failure| failure.ran.last());
        failures.extend(failed_command.map(|result| (&result.command, false)));
    }
    failures.sort_by_key(|(_, is_edited)| !is_edited);

    let _guard = FLAKE_HISTORY_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let history_path = carrier.home.folder().join("flaky-tests.json");
    let mut history: Vec<Flake> = files::read_json(&history_path).ok().flatten().unwrap_or_default();
    let mask = carrier.mask();
    let is_in_base = repository.contains(&repository.tip(&carrier.run.plan.base)?.id, commit)?;
    for (id, is_edited) in failures.into_iter().take(MAX_FLAKY_TEST_COUNT) {
        let flake = Flake { name: format_test_id(&mask, id), commit: commit.clone() };
        let is_earlier_flake = |known: &Flake| {
            known.name == flake.name
                && known.commit != *commit
                && repository.contains(commit, &known.commit).unwrap_or(false)
        };
        let is_preexisting = is_in_base || history.iter().any(is_earlier_flake);
        evidence.flaky_tests.push(FlakyTest { name: flake.name.clone(), is_preexisting, is_edited });
        history.push(flake);
    }
    history.drain(..history.len().saturating_sub(MAX_FLAKE_HISTORY_LENGTH));
    files::write_json(&history_path, &history)?;

    if let Some(test) = evidence.flaky_tests.iter().find(|test| test.is_edited) {
        evidence.failure = Some(format!("{} failed and then passed, and the change added or edited it", test.name));
        evidence.tail = failed_step.evidence().map(|failure| failure.tail.clone()).unwrap_or_default();
    }
    Ok(evidence)
}
