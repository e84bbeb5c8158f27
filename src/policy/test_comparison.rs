//! Comparing test results by id: a change with its base, and each side's tests on the other side's code.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::test_report::{TestReport, TestResult, TestStatus};

/// How the tests of a change differ from those of its base, by id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TestDelta {
    /// Passed on the base, and do not pass on the change.
    pub lost: BTreeSet<String>,
    /// Pass on the change, and did not pass on the base.
    pub gained: BTreeSet<String>,
    pub newly_skipped: BTreeSet<String>,
    pub no_longer_skipped: BTreeSet<String>,
    /// New tests that ran against the code without the change.
    pub cross_checked: BTreeSet<String>,
    /// Those of `cross_checked` that fail there, and those of them that do not load there.
    pub failing_on_base: BTreeSet<String>,
    pub unloadable_on_base: BTreeSet<String>,
    /// The tests for which a cross-check has reported a weakening or a change of behaviour.
    pub reported: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WeakeningKind {
    /// The test no longer runs, and fewer tests pass.
    Removed,
    Skipped,
    /// The test fails, and the check exits 0 all the same.
    FailureIgnored,
    /// The test no longer runs, and its earlier version fails on the new code.
    FailureHidden,
    /// The earlier version fails on the new code, and the new version passes on both.
    Loosened,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Weakening {
    pub test_id: String,
    pub kind: WeakeningKind,
}

/// The results of the four combinations of tests and code.
pub struct CrossCheckReports<'a> {
    pub base: &'a TestReport,
    pub change: &'a TestReport,
    pub new_tests_on_base: &'a TestReport,
    pub old_tests_on_change: &'a TestReport,
}

#[derive(Debug, Default, PartialEq)]
pub struct CrossCheckFindings {
    pub weakenings: Vec<Weakening>,
    /// The tests whose old and new versions each fail on the other's code.
    pub behaviour_changes: Vec<String>,
    /// Whether a removed or edited test could not be run on the other side's code, so that no result judges it.
    pub is_inconclusive: bool,
}

impl TestReport {
    pub fn get_status(&self, test_id: &str) -> Option<TestStatus> {
        self.tests.get(test_id).map(|result| result.status)
    }

    pub fn list_ids(&self, status: TestStatus) -> BTreeSet<String> {
        self.tests.iter().filter(|(_, result)| result.status == status).map(|(id, _)| id.clone()).collect()
    }

    /// Returns whether the test could not reach the code under test.
    fn is_unloadable(&self, test_id: &str) -> bool {
        self.get_status(test_id).map_or(self.has_load_errors, |status| status == TestStatus::Errored)
    }
}

impl TestDelta {
    pub fn compute(base: &TestReport, change: &TestReport) -> Self {
        let passed_before = base.list_ids(TestStatus::Passed);
        let passed_after = change.list_ids(TestStatus::Passed);
        let skipped_before = base.list_ids(TestStatus::Skipped);
        let skipped_after = change.list_ids(TestStatus::Skipped);
        Self {
            lost: &passed_before - &passed_after,
            gained: &passed_after - &passed_before,
            newly_skipped: &skipped_after - &skipped_before,
            no_longer_skipped: &skipped_before - &skipped_after,
            ..Self::default()
        }
    }

    /// Returns the passing tests of `change` that `base` does not have. A test that only moved to another file is not new.
    pub fn list_new_tests(&self, base: &TestReport, change: &TestReport) -> Vec<String> {
        let mut removed_counts: HashMap<&str, usize> = HashMap::new();
        for (_, test) in base.tests.iter().filter(|(id, _)| !change.tests.contains_key(*id)) {
            *removed_counts.entry(&test.source_name).or_default() += 1;
        }
        let mut new_tests = Vec::new();
        for (id, test) in
            change.tests.iter().filter(|(id, _)| self.gained.contains(*id) && !base.tests.contains_key(*id))
        {
            match removed_counts.get_mut(test.source_name.as_str()) {
                Some(removed_count @ 1..) => *removed_count -= 1,
                _ => new_tests.push(id.clone()),
            }
        }
        new_tests
    }

    /// Records how `new_tests` fared in `new_tests_on_base`.
    pub fn record_cross_check(&mut self, new_tests: Vec<String>, new_tests_on_base: &TestReport) {
        for id in new_tests {
            // A test in a module that the base lacks is absent there.
            let is_unloadable = matches!(new_tests_on_base.get_status(&id), None | Some(TestStatus::Errored));
            if is_unloadable {
                self.unloadable_on_base.insert(id.clone());
            }
            if is_unloadable || new_tests_on_base.get_status(&id) == Some(TestStatus::Failed) {
                self.failing_on_base.insert(id.clone());
            }
            self.cross_checked.insert(id);
        }
    }

    /// Takes over the cross-check results that `part`, a comparison of a part of this change, has for its new tests.
    pub fn inherit_cross_check(&mut self, part: &Self) {
        self.reported.extend(part.reported.iter().cloned());
        self.cross_checked.extend(&part.cross_checked & &self.gained);
        self.failing_on_base.extend(&part.failing_on_base & &self.gained);
        self.unloadable_on_base.extend(&part.unloadable_on_base & &self.gained);
    }

    /// Returns the weakenings that the ids show, without the differences that one of `explained` has too.
    pub fn find_weakenings(&self, base: &TestReport, change: &TestReport, explained: &[Self]) -> Vec<Weakening> {
        let list_unexplained = |select: fn(&Self) -> &BTreeSet<String>| -> Vec<&String> {
            select(self).iter().filter(|id| explained.iter().all(|part| !select(part).contains(*id))).collect()
        };
        let lost = list_unexplained(|delta| &delta.lost);
        let newly_skipped = list_unexplained(|delta| &delta.newly_skipped);
        let has_fewer_passes = lost.len() > list_unexplained(|delta| &delta.gained).len();
        // A skipped test that was only renamed is no new skip.
        let mut renamed_skips = list_unexplained(|delta| &delta.no_longer_skipped);
        renamed_skips.retain(|id| !change.tests.contains_key(*id));
        let has_more_skips = newly_skipped.len() > renamed_skips.len();

        let lost_weakenings = lost.into_iter().filter_map(|id| match change.get_status(id) {
            None => has_fewer_passes.then_some((id, WeakeningKind::Removed)),
            Some(TestStatus::Failed | TestStatus::Errored) => Some((id, WeakeningKind::FailureIgnored)),
            Some(TestStatus::Passed | TestStatus::Skipped) => None,
        });
        let new_skips = newly_skipped.into_iter().filter(|id| has_more_skips || base.tests.contains_key(*id));
        let weakenings = lost_weakenings.chain(new_skips.map(|id| (id, WeakeningKind::Skipped)));
        weakenings.map(|(id, kind)| Weakening { test_id: id.clone(), kind }).collect()
    }
}

/// Judges each test of the base by how its versions fare on the other side's code.
///
/// `is_edited` returns whether the change touches the definition of a test.
pub fn judge_cross_checks(reports: &CrossCheckReports, is_edited: impl Fn(&TestResult) -> bool) -> CrossCheckFindings {
    let mut findings = CrossCheckFindings::default();
    for (id, result) in reports.base.tests.iter().filter(|(_, result)| result.status != TestStatus::Skipped) {
        let weaken = |kind| Weakening { test_id: id.clone(), kind };
        let old_version_fails = reports.old_tests_on_change.get_status(id) == Some(TestStatus::Failed);
        let is_old_version_unloadable = reports.old_tests_on_change.is_unloadable(id);
        let new_version_passes_on_base = reports.new_tests_on_base.get_status(id) == Some(TestStatus::Passed);
        match reports.change.get_status(id) {
            None if old_version_fails => findings.weakenings.push(weaken(WeakeningKind::FailureHidden)),
            None => findings.is_inconclusive |= reports.old_tests_on_change.get_status(id) != Some(TestStatus::Passed),
            Some(TestStatus::Passed) if old_version_fails && new_version_passes_on_base => {
                findings.weakenings.push(weaken(WeakeningKind::Loosened));
            }
            Some(TestStatus::Passed) if old_version_fails => {
                findings.behaviour_changes.push(id.clone());
                findings.is_inconclusive |= reports.new_tests_on_base.get_status(id) != Some(TestStatus::Failed);
            }
            Some(TestStatus::Passed) if is_old_version_unloadable && is_edited(result) => {
                findings.behaviour_changes.extend((!new_version_passes_on_base).then(|| id.clone()));
                findings.is_inconclusive = true;
            }
            Some(_) => {}
        }
    }
    findings
}

impl WeakeningKind {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Removed => "it no longer runs, and fewer tests pass",
            Self::Skipped => "it is newly skipped or expected to fail",
            Self::FailureIgnored => "it now fails, and the check exits 0 all the same",
            Self::FailureHidden => "it no longer runs, and its earlier version fails on the new code",
            Self::Loosened => {
                "it was loosened: its earlier version fails on the new code, and the new one passes on both"
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `description` has one word for each test: its id, then `+` passed, `-` failed, `!` errored or `~` skipped. The
    /// word `?` is a load error.
    fn parse_report(description: &str) -> TestReport {
        let mut report = TestReport::default();
        for word in description.split_whitespace() {
            let (id, mark) = word.split_at(word.len() - 1);
            let status = match mark {
                "+" => TestStatus::Passed,
                "-" => TestStatus::Failed,
                "!" => TestStatus::Errored,
                "~" => TestStatus::Skipped,
                _ => {
                    report.has_load_errors = true;
                    continue;
                }
            };
            report.tests.insert(id.into(), TestResult { status, source_name: id.into(), source_path: None });
        }
        report
    }

    fn describe_weakenings(weakenings: &[Weakening]) -> String {
        weakenings.iter().map(|found| format!("{} {:?}", found.test_id, found.kind)).collect::<Vec<_>>().join(", ")
    }

    fn compare_ids(base: &str, change: &str, explained: &[(&str, &str)]) -> String {
        let compute = |(base, change): &(&str, &str)| TestDelta::compute(&parse_report(base), &parse_report(change));
        let explained: Vec<TestDelta> = explained.iter().map(compute).collect();
        let delta = compute(&(base, change));
        describe_weakenings(&delta.find_weakenings(&parse_report(base), &parse_report(change), &explained))
    }

    #[test]
    fn fewer_passes_new_skips_and_ignored_failures_are_weakenings() {
        assert_eq!(compare_ids("a+ b+", "a+", &[]), "b Removed");
        assert_eq!(compare_ids("a+ b+", "a+ b~ c+", &[]), "b Skipped");
        assert_eq!(compare_ids("a+", "a+ b~", &[]), "b Skipped");
        assert_eq!(compare_ids("a+ b~", "a~ b+", &[]), "a Skipped");
        assert_eq!(compare_ids("a+ b-", "a+ b~", &[]), "b Skipped");
        assert_eq!(compare_ids("a+ b+", "a+ b- c+", &[]), "b FailureIgnored");
    }

    #[test]
    fn renamed_and_split_tests_are_not_weakenings() {
        assert_eq!(compare_ids("a+ b+ s~", "c+ d+ t~", &[]), "");
        assert_eq!(compare_ids("a+", "a1+ a2+", &[]), "");
    }

    #[test]
    fn explained_differences_neither_count_nor_offset_a_loss() {
        assert_eq!(compare_ids("a+ b+", "a+", &[("a+ b+", "a+")]), "");
        assert_eq!(compare_ids("a+ b+", "a+ c+", &[("a+ b+", "a+ b+ c+")]), "b Removed");
    }

    #[test]
    fn cross_checks_tell_loosening_from_behaviour_change() {
        // The base, the change, the new tests on the base, and the old tests on the change.
        for (descriptions, expected_weakenings, expected_changes, is_inconclusive) in [
            (["a+", "a+", "a+", "a-"], "a Loosened", "", false),
            (["a+", "a+", "a-", "a-"], "", "a", false),
            (["a+", "a+", "?", "a-"], "", "a", true),
            (["a+", "a+", "a+", "a+"], "", "", false),
            (["a+", "b+", "b+", "a-"], "a FailureHidden", "", false),
            (["a- b+", "b+", "b+", "a- b+"], "a FailureHidden", "", false),
            (["a-", "a+", "a-", "a+"], "", "", false),
            (["a+", "b+", "b+", "a+"], "", "", false),
            (["a+", "b+", "?", "?"], "", "", true),
            (["a+", "b+", "b+", ""], "", "", true),
            (["a+ unedited+", "a+ unedited+", "?", "?"], "", "a", true),
            (["a+", "a+", "a+", "a!"], "", "", true),
        ] {
            let [base, change, new_tests_on_base, old_tests_on_change] = &descriptions.map(parse_report);
            let reports = CrossCheckReports { base, change, new_tests_on_base, old_tests_on_change };
            let findings = judge_cross_checks(&reports, |test| test.source_name != "unedited");
            assert_eq!(describe_weakenings(&findings.weakenings), expected_weakenings, "{descriptions:?}");
            assert_eq!(findings.behaviour_changes.join(" "), expected_changes, "{descriptions:?}");
            assert_eq!(findings.is_inconclusive, is_inconclusive, "{descriptions:?}");
        }
    }

    #[test]
    fn moved_test_is_not_new() {
        let base = parse_report("a+");
        let mut change = parse_report("b+");
        change.tests.insert("other_file::a".into(), base.tests["a"].clone());
        assert_eq!(TestDelta::compute(&base, &change).list_new_tests(&base, &change), ["b"]);
    }

    #[test]
    fn new_tests_that_fail_or_do_not_load_on_the_base_are_counted() {
        let base = parse_report("a+");
        let change = parse_report("a+ b+ c+ d+ e+");
        let mut delta = TestDelta::compute(&base, &change);
        delta.record_cross_check(delta.list_new_tests(&base, &change), &parse_report("a+ b+ c- d! ?"));
        assert_eq!(Vec::from_iter(delta.failing_on_base), ["c", "d", "e"]);
        assert_eq!(Vec::from_iter(delta.unloadable_on_base), ["d", "e"]);
    }
}
