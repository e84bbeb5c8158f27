//! The step that compares the tests of a change with those of the commit that it builds on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Carrier;
use super::changed_files::{affects_tests, find_diff_weakenings, read_changed_files};
use super::cross_check::{CrossCheckError, CrossCheckRunner, build_hybrid_commit};
use super::test_results::{format_test_id, read_reports};
use crate::engine::{Commit, ComparisonRequest, Outcome, Plan, StepId, TestComparison, Violation};
use crate::error::{Error, Result};
use crate::policy::test_comparison::{
    CrossCheckFindings, CrossCheckReports, TestDelta, Weakening, WeakeningKind, judge_cross_checks,
};
use crate::policy::test_report::{TestReport, TestResult, TestRunner, TestStatus};
use crate::policy::test_sources::{ChangedFile, EditedTestIndex, FileRole, classify_file};
use crate::policy::test_weakening::{DiffFinding, FindingKind};
use crate::{files, text};

/// The most weakenings and behaviour changes that the journal lists for one comparison.
const MAX_LISTED_TEST_COUNT: usize = 50;
const JAVASCRIPT_EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
/// A test file of one of these types that no recognised runner can have run is judged by its diff.
const SCRIPT_EXTENSIONS: &[&str] =
    &["sh", "bash", "bats", "py", "rs", "go", "rb", "c", "cc", "cpp", "cu", "java", "kt"];

/// The results of the two checks that are compared, for the commands that both ran.
struct CheckResults {
    base: TestReport,
    change: TestReport,
    /// Up to the last one that runs tests.
    commands: Vec<String>,
    test_commands: Vec<String>,
}

pub(super) async fn compare_tests(carrier: &Carrier, step: StepId, request: ComparisonRequest) -> Result<Outcome> {
    let (results, changed_files) = {
        let request = request.clone();
        carrier.blocking(move |carrier| read_inputs(carrier, &request)).await?
    };
    let mut delta = TestDelta::compute(&results.base, &results.change);
    let mut findings = CrossCheckFindings::default();
    let mut fallback_reason = None;
    if results.change.runners.is_empty() {
        fallback_reason = Some("the test runner's output is no longer recognised".into());
    } else if changed_files.iter().any(|file| affects_tests(&carrier.run.plan, file)) {
        let timeout = text::duration(carrier.run.plan.limits.get_test_comparison_timeout());
        if carrier.run.is_suite_too_slow() {
            fallback_reason = Some(format!("the suite takes longer than limits.test_comparison ({timeout})"));
        } else {
            match run_cross_checks(carrier, step, &request, &results, &changed_files, &mut delta).await {
                Ok(cross_check_findings) => findings = cross_check_findings,
                Err(CrossCheckError::TimedOut) => {
                    fallback_reason =
                        Some(format!("the comparison took longer than limits.test_comparison ({timeout})"));
                }
                Err(CrossCheckError::Interrupted(cut)) => return Ok(Outcome::Cut(cut)),
                Err(CrossCheckError::Failed(error)) => return Err(error),
            }
        }
        if findings.is_inconclusive {
            fallback_reason = Some("a removed or edited test could not be run on the other side's code".into());
        } else if !carrier.run.step(request.baseline).is_good() {
            fallback_reason = Some("the base fails its checks, so some of its tests may not have run".into());
        } else if results.base.runners.is_empty() {
            fallback_reason = Some("the test runner's output on the base is not recognised".into());
        }
    }
    let summarize = move |carrier: &Carrier| {
        let mut comparison = summarize_results(carrier, step, &request, &results, delta, findings)?;
        if !request.is_first_comparison() {
            return Ok(Outcome::TestsCompared(comparison));
        }
        let needs_whole_diff = fallback_reason.is_some();
        comparison.weakenings.extend(inspect_diff(carrier, &request, &results, changed_files, needs_whole_diff)?);
        Ok(Outcome::TestsCompared(TestComparison { fallback_reason, ..comparison }))
    };
    carrier.blocking(summarize).await
}

/// Returns no changed files for a comparison by id only.
fn read_inputs(carrier: &Carrier, request: &ComparisonRequest) -> Result<(CheckResults, Vec<ChangedFile>)> {
    let base_reports = read_reports(carrier, request.baseline)?;
    let change_reports = read_reports(carrier, request.check)?;
    let mut commands = carrier.run.step(request.check).get_check_commands().to_vec();
    commands.retain(|command| base_reports.has_command(command));
    let runs_tests = |command: &String| base_reports.is_recognised(command) || change_reports.is_recognised(command);
    commands.truncate(commands.iter().rposition(runs_tests).map_or(0, |index| index + 1));
    let results = CheckResults {
        base: base_reports.merge(&commands),
        change: change_reports.merge(&commands),
        test_commands: commands.iter().filter(|command| runs_tests(command)).cloned().collect(),
        commands,
    };
    let read_files =
        || read_changed_files(&carrier.git.repository, request.base.id.as_str(), request.commit.id.as_str());
    Ok((results, request.runs_cross_checks.then(read_files).transpose()?.unwrap_or_default()))
}

async fn run_cross_checks(
    carrier: &Carrier,
    step: StepId,
    request: &ComparisonRequest,
    results: &CheckResults,
    changed_files: &[ChangedFile],
    delta: &mut TestDelta,
) -> std::result::Result<CrossCheckFindings, CrossCheckError> {
    let build_hybrid = |code_commit: Commit, test_commit: Commit| {
        carrier.blocking(move |carrier| build_hybrid_commit(carrier, &code_commit, &test_commit))
    };
    let new_tests_commit = build_hybrid(request.base.clone(), request.commit.clone()).await?;
    let old_tests_commit = build_hybrid(request.commit.clone(), request.base.clone()).await?;
    let mut runner = CrossCheckRunner {
        carrier,
        step,
        commands: &results.commands,
        test_commands: &results.test_commands,
        remaining_time: carrier.run.plan.limits.get_test_comparison_timeout(),
    };
    // A change to tests alone has both combinations on record already.
    let find_known_report = |commit: &Commit| {
        let known = [(&request.base, &results.base), (&request.commit, &results.change)];
        known.into_iter().find(|(checked, _)| checked.tree == commit.tree).map(|(_, report)| report.clone())
    };

    let mut old_tests_on_change = match find_known_report(&old_tests_commit) {
        Some(report) => report,
        None => runner.run_tests("old-tests-on-new-code", &old_tests_commit).await?,
    };
    // Any failure here is held against the change, so a flaky one gets a second run.
    let has_failures = |report: &TestReport| !report.list_ids(TestStatus::Failed).is_empty();
    if has_failures(&old_tests_on_change) && find_known_report(&old_tests_commit).is_none() {
        let rerun = runner.run_tests("old-tests-on-new-code-again", &old_tests_commit).await?;
        old_tests_on_change.tests.extend(rerun.tests.into_iter().filter(|(_, test)| test.status == TestStatus::Passed));
    }
    // The comparisons of the tasks have run the new tests already.
    if !request.is_first_comparison() && !has_failures(&old_tests_on_change) {
        return Ok(CrossCheckFindings::default());
    }

    let new_tests_on_base = match find_known_report(&new_tests_commit) {
        Some(report) => report,
        None => runner.run_tests("new-tests-on-old-code", &new_tests_commit).await?,
    };
    if request.is_first_comparison() {
        delta.record_cross_check(delta.list_new_tests(&results.base, &results.change), &new_tests_on_base);
    }
    let reports = CrossCheckReports {
        base: &results.base,
        change: &results.change,
        new_tests_on_base: &new_tests_on_base,
        old_tests_on_change: &old_tests_on_change,
    };
    let edited_tests = EditedTestIndex::new(changed_files);
    let is_edited = |test: &TestResult| edited_tests.is_test_edited(&test.source_name, test.source_path.as_deref());
    Ok(judge_cross_checks(&reports, is_edited))
}

fn get_delta_path(carrier: &Carrier, comparison: StepId) -> PathBuf {
    carrier.home.evidence(&carrier.run.id, comparison).join("test-delta.json")
}

/// Stores `delta` for later comparisons, and returns what the journal records of it.
fn summarize_results(
    carrier: &Carrier,
    step: StepId,
    request: &ComparisonRequest,
    results: &CheckResults,
    mut delta: TestDelta,
    mut findings: CrossCheckFindings,
) -> Result<TestComparison> {
    let read_delta = |comparison: &StepId| {
        let path = get_delta_path(carrier, *comparison);
        files::read_json(&path)?.ok_or_else(|| Error::failed(format!("{} is missing", path.display())))
    };
    let explained: Vec<TestDelta> = request.explained_by.iter().map(read_delta).collect::<Result<_>>()?;
    explained.iter().for_each(|part| delta.inherit_cross_check(part));
    findings.weakenings.retain(|weakening| !delta.reported.contains(&weakening.test_id));
    findings.behaviour_changes.retain(|id| !delta.reported.contains(id));
    delta.reported.extend(findings.weakenings.iter().map(|weakening| weakening.test_id.clone()));
    delta.reported.extend(findings.behaviour_changes.iter().cloned());
    files::private_folder(&carrier.home.evidence(&carrier.run.id, step))?;
    files::write_json(&get_delta_path(carrier, step), &delta)?;

    let mut weakenings = findings.weakenings;
    let measured_ids: BTreeSet<String> = weakenings.iter().map(|weakening| weakening.test_id.clone()).collect();
    let is_repeat = |found: &Weakening| found.kind == WeakeningKind::Removed && measured_ids.contains(&found.test_id);
    weakenings.extend(
        delta.find_weakenings(&results.base, &results.change, &explained).into_iter().filter(|found| !is_repeat(found)),
    );

    let mask = carrier.mask();
    let to_violation = |weakening: &Weakening| Violation {
        path: format_test_id(&mask, &weakening.test_id),
        why: weakening.kind.describe().to_owned(),
    };
    let mut listed: Vec<Violation> = weakenings.iter().take(MAX_LISTED_TEST_COUNT).map(to_violation).collect();
    if results.change.runners.is_empty() && !weakenings.is_empty() {
        let why = format!(
            "their output is no longer recognised, so {} cannot be accounted for",
            text::count(weakenings.len(), "test")
        );
        listed = vec![Violation { path: "the checks".into(), why }];
    } else if weakenings.len() > listed.len() {
        listed.insert(1, Violation { path: text::count(weakenings.len(), "test"), why: "weakened in total".into() });
    }
    let new_test_count = delta.list_new_tests(&results.base, &results.change).len();
    let is_cross_checked = new_test_count > 0 && !delta.cross_checked.is_empty();
    let behaviour_changes = findings.behaviour_changes.iter().take(MAX_LISTED_TEST_COUNT);
    Ok(TestComparison {
        new_test_count,
        new_failing_count: is_cross_checked.then_some(delta.failing_on_base.len()),
        new_unloadable_count: delta.unloadable_on_base.len(),
        weakenings: listed,
        behaviour_changes: behaviour_changes.map(|id| format_test_id(&mask, id)).collect(),
        behaviour_change_count: findings.behaviour_changes.len(),
        fallback_reason: None,
    })
}

/// Returns the weakenings in the diff: all of them with `needs_whole_diff`, and otherwise those that no result can show.
fn inspect_diff(
    carrier: &Carrier,
    request: &ComparisonRequest,
    results: &CheckResults,
    mut changed_files: Vec<ChangedFile>,
    needs_whole_diff: bool,
) -> Result<Vec<Violation>> {
    let plan = &carrier.run.plan;
    let mut findings = find_diff_weakenings(plan, &changed_files);
    if !needs_whole_diff {
        findings.retain(|finding| finding.kind == FindingKind::CheckCommand);
        changed_files.retain(|file| is_unmeasured_test_file(plan, &results.change.runners, &file.path));
        let unmeasured = find_diff_weakenings(plan, &changed_files);
        findings.extend(unmeasured.into_iter().filter(|finding| finding.kind != FindingKind::CheckCommand));
    }
    let changes = carrier.git.repository.changes(request.base.id.as_str(), request.commit.id.as_str())?;
    let to_violation = |finding: DiffFinding| Violation { path: finding.path, why: finding.reason };
    Ok(findings.into_iter().map(to_violation).chain(carrier.workflow_changes(&changes)).collect())
}

/// Returns whether `path` is a test that the hardware gate runs, or one in a language that none of `runners` runs.
fn is_unmeasured_test_file(plan: &Plan, runners: &BTreeSet<TestRunner>, path: &str) -> bool {
    let gate_words = plan.hardware.iter().flat_map(|hardware| shlex::split(&hardware.command).unwrap_or_default());
    let is_run_by_gate = gate_words.into_iter().any(|word| Path::new(path).starts_with(word.trim_start_matches("./")));
    let extension = Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let is_script = SCRIPT_EXTENSIONS.contains(&extension) || JAVASCRIPT_EXTENSIONS.contains(&extension);
    let can_run = |runner: &TestRunner| match runner {
        TestRunner::Pytest => extension == "py",
        TestRunner::Cargo | TestRunner::Nextest => extension == "rs",
        TestRunner::Go => extension == "go",
        TestRunner::Ctest | TestRunner::Junit => true,
        _ => JAVASCRIPT_EXTENSIONS.contains(&extension),
    };
    classify_file(path) == FileRole::Test && (is_run_by_gate || (is_script && !runners.iter().any(can_run)))
}
