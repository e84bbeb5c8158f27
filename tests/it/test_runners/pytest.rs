//! pytest, with takim's plugin and without it.

use takim::policy::test_report::TestRunner::Pytest;
use takim::policy::test_report::TestStatus::{self, Errored, Failed, Passed, Skipped};

use super::fixture::TestProject;

const MIXED_TESTS: &str = r#"
import pytest

def test_passes(): print("tests/test_a.py::test_printed PASSED")
def test_fails():
    print("tests/test_a.py::test_printed PASSED")
    assert 1 == 2
def test_raises(): raise ValueError("NameError: in the message")
def test_missing_name(): missing()
def test_missing_import(): import missing
def test_missing_attribute(): pytest.missing
def test_wrong_signature(): test_passes(1)
def test_missing_fixture(missing): pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected_failure(): assert False
@pytest.fixture
def broken():
    yield
    assert False
def test_teardown(broken): pass

class TestGroup:
    @pytest.mark.parametrize("text", ["a - b", "c::d"])
    def test_case(self, text): assert text == "c::d" or missing
"#;
const MIXED_RESULTS: [(&str, TestStatus); 13] = [
    ("tests/test_a.py::test_passes", Passed),
    ("tests/test_a.py::test_fails", Failed),
    ("tests/test_a.py::test_raises", Failed),
    ("tests/test_a.py::test_missing_name", Errored),
    ("tests/test_a.py::test_missing_import", Errored),
    ("tests/test_a.py::test_missing_attribute", Errored),
    ("tests/test_a.py::test_wrong_signature", Errored),
    ("tests/test_a.py::test_missing_fixture", Errored),
    ("tests/test_a.py::test_skipped", Skipped),
    ("tests/test_a.py::test_expected_failure", Skipped),
    ("tests/test_a.py::test_teardown", Failed),
    ("tests/test_a.py::TestGroup::test_case[a - b]", Errored),
    ("tests/test_a.py::TestGroup::test_case[c::d]", Passed),
];
const PASSING_TEST: &str = "def test_one(): pass\n";

fn create_project(files: &[(&str, &str)]) -> TestProject {
    let mut project = TestProject::new(files);
    project.site.env.insert("PYTHON".into(), std::env::var("TAKIM_TEST_PYTHON").expect("set by .ci/test"));
    project
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn every_way_to_start_pytest_gives_the_same_results() {
    let mut project = create_project(&[("tests/test_a.py", MIXED_TESTS)]);
    for script in [
        "$PYTHON -m pytest",
        "$PYTHON -m pytest -qq --tb=no -s -W error",
        "$PYTHON -m pytest -v -n 2 --junitxml=report.xml --color=yes",
        "$PYTHON -I -m pytest -q --color=yes",
        "PYTHONPATH=src $PYTHON -m pytest -n 2",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $PYTHON -m pytest -rA",
    ] {
        let run = project.run(script);
        run.assert_tests(Pytest, &MIXED_RESULTS).assert_load_errors(false).assert_exit_code(1);
        run.assert_source("tests/test_a.py::TestGroup::test_case[c::d]", "test_case", Some("tests/test_a.py"));
    }
    assert!(project.get_worktree().join("report.xml").is_file());
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn the_plugin_keeps_the_log_and_the_owners_variables() {
    let mut project = create_project(&[("lib/shared.py", ""), ("test_a.py", "import shared\ndef test_one(): pass\n")]);
    project.site.env.insert("PYTHONPATH".into(), "lib".into());
    project.site.env.insert("PYTEST_ADDOPTS".into(), "-q".into());
    let plain_run = project.run_in_mode("$PYTHON -m pytest", None);
    let run = project.run("$PYTHON -m pytest");
    run.assert_tests(Pytest, &[("test_a.py::test_one", Passed)]);
    assert_eq!(run.log.split(" in ").next(), plain_run.log.split(" in ").next());
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn keep_going_continues_after_a_collection_error_and_a_failure() {
    let mut project = create_project(&[
        ("test_a.py", "import missing\n"),
        ("test_b.py", "def test_one(): assert False\ndef test_two(): pass\n"),
    ]);
    let expected = [("test_b.py::test_one", Failed), ("test_b.py::test_two", Passed)];
    for script in ["$PYTHON -m pytest -x", "$PYTHON -I -m pytest"] {
        assert!(project.run(script).assert_tests(Pytest, &[]).assert_load_errors(true).exit_code != Some(0));
        project.run_keep_going(script).assert_tests(Pytest, &expected).assert_load_errors(true);
    }
    project.write_file("conftest.py", "import missing\n");
    for script in ["$PYTHON -m pytest", "$PYTHON -I -m pytest"] {
        project.run(script).assert_tests(Pytest, &[]).assert_load_errors(true);
    }
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn a_run_without_tests_is_recognised_and_totals_alone_are_not() {
    let mut project = create_project(&[("test_a.py", PASSING_TEST)]);
    for script in ["$PYTHON -m pytest -k absent", "$PYTHON -I -m pytest -k absent"] {
        project.run(script).assert_tests(Pytest, &[]).assert_load_errors(false).assert_exit_code(5);
    }
    assert_eq!(project.run("env -i $PYTHON -m pytest").assert_exit_code(0).report, None);
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn subprojects_and_repeated_runs_have_distinct_ids() {
    let mut project = create_project(&[("api/test_a.py", PASSING_TEST), ("web/test_a.py", PASSING_TEST)]);
    let run = project.run("for name in api web api; do (cd $name && $PYTHON -m pytest); done");
    let ids = ["api/test_a.py::test_one", "api/test_a.py::test_one #2", "web/test_a.py::test_one"];
    run.assert_tests(Pytest, &ids.map(|id| (id, Passed)));
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn runs_that_a_test_starts_are_not_counted() {
    let outer_test = r#"
import subprocess, sys, pytest
def test_outer():
    assert pytest.main(["inner.py"]) == 0
    subprocess.run([sys.executable, "-m", "pytest", "-v", "inner.py"], check=True)
    subprocess.run(["node", "--test", "inner.js"], check=True)
    subprocess.run(["cargo", "test"], check=True)
"#;
    let mut project = create_project(&[
        ("test_a.py", outer_test),
        ("inner.py", PASSING_TEST),
        ("inner.js", "require('node:test').test('inner', () => {});"),
        ("Cargo.toml", "[package]\nname = 'inner'\nedition = '2024'\n"),
        ("src/lib.rs", "#[test] fn inner() {}"),
    ]);
    project.run("$PYTHON -m pytest -s").assert_tests(Pytest, &[("test_a.py::test_outer", Passed)]);
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn a_failed_subtest_or_a_crashed_worker_fails_its_test() {
    let tests = r#"
import os
def test_subtests(subtests):
    for number in (0, 1):
        with subtests.test(number=number): assert number
def test_crash(): os._exit(1)
"#;
    let run = create_project(&[("test_a.py", tests)]).run("$PYTHON -m pytest -n 1");
    run.assert_tests(Pytest, &[("test_a.py::test_subtests", Failed), ("test_a.py::test_crash", Failed)]);
}

#[test]
#[ignore = "needs pytest, pytest-xdist and tox, in TAKIM_TEST_PYTHON"]
fn pytest_is_read_through_tox() {
    let python = std::env::var("TAKIM_TEST_PYTHON").unwrap();
    let ini = format!("[testenv]\nskip_install = true\nallowlist_externals = *\ncommands = {python} -m pytest\n");
    let toml = format!(
        "[env_run_base]\nskip_install = true\nallowlist_externals = ['*']\ncommands = [['{python}', '-m', 'pytest']]\n"
    );
    for configuration in [("tox.ini", ini.as_str()), ("tox.toml", toml.as_str())] {
        let mut project = create_project(&[configuration, ("test_a.py", PASSING_TEST)]);
        project.run("$PYTHON -m tox").assert_exit_code(0).assert_tests(Pytest, &[("test_a.py::test_one", Passed)]);
    }
}
