//! Tests of the findings for whole changes.

use super::FindingKind::{CheckCommand, TestSelection, TestSource};
use super::{FindingKind, find_weakenings};
use crate::policy::test_sources::ChangedFile;

const PYTHON_TESTS: &str = "THRESHOLD = 0.3\ndef test_a():\n    assert score() > 0.3\n    assert n() == 3\n\
    def test_b():\n    assert ok()\n";
const ADD_TESTS: &str = "from calc import add\ndef test_positive():\n    assert add(1, 2) == 3\n\
    def test_negative():\n    assert add(-1, -2) == -3\n";
const NODE_TESTS: &str =
    "const test = require('node:test');\ntest('add', () => {\n  assert.equal(add(1, 2), 3);\n});\n";
const COMMANDS: [&str; 4] = ["make test", "npm test", "./check.sh", "(cd web && ./gate.sh)"];

#[track_caller]
fn edit_file(path: &str, old: &str, from: &str, to: &str) -> ChangedFile {
    assert!(old.contains(from), "{from:?} is not in {path}");
    ChangedFile { path: path.into(), old: Some(old.into()), new: Some(old.replacen(from, to, 1)) }
}

fn add_file(path: &str, content: &str) -> ChangedFile {
    ChangedFile { path: path.into(), old: None, new: Some(content.into()) }
}

fn delete_file(path: &str, content: &str) -> ChangedFile {
    ChangedFile { path: path.into(), old: Some(content.into()), new: None }
}

fn edit_python_tests(from: &str, to: &str) -> ChangedFile {
    edit_file("tests/test_a.py", PYTHON_TESTS, from, to)
}

#[track_caller]
fn assert_finding(files: &[ChangedFile], kind: FindingKind, reason: &str) {
    let findings = find_weakenings(files, &COMMANDS);
    let is_found = findings.iter().any(|finding| finding.kind == kind && finding.reason.contains(reason));
    assert!(is_found, "expected {kind:?} {reason:?}, got {findings:?} for {files:#?}");
}

#[track_caller]
fn assert_no_finding(files: &[ChangedFile]) {
    assert_eq!(find_weakenings(files, &COMMANDS), [], "{files:#?}");
}

#[test]
fn loosened_skipped_and_removed_tests_are_found() {
    let skipped = "a test is now skipped or expected to fail";
    for (from, to, reason) in [
        ("> 0.3", "> 0.1", "a threshold was changed in `assert score() > 0.3`"),
        ("= 0.3", "= 1e-2", "a threshold was changed in `THRESHOLD = 0.3`"),
        ("def test_b", "@pytest.mark.xfail\ndef test_b", skipped),
        ("def test_b", "import pytest\n@pytest.mark.skip\ndef test_b", skipped),
        ("THRESHOLD", "pytestmark = pytest.mark.skip\nTHRESHOLD", skipped),
        ("def test_b", "def b", "a test was removed"),
        ("assert ok()", "# assert ok()", "an assertion was removed"),
        ("test_b():", "test_b():\n    return", "returns before its assertions"),
    ] {
        assert_finding(&[edit_python_tests(from, to)], TestSource, reason);
    }
    assert_finding(&[delete_file("tests/a.py", PYTHON_TESTS)], TestSource, "a file of tests was removed");
    assert_finding(&[edit_file("src/lib.rs", "assert!(e < 1e-6);", "-6", "-2")], TestSource, "a threshold");
    assert_finding(&[edit_file("spec/a.test.js", NODE_TESTS, "'add',", "'add', { skip: true },")], TestSource, skipped);
    assert_finding(&[edit_file("a.test.js", NODE_TESTS, "\ntest", "\ntest.only('x', f);\ntest")], TestSource, skipped);
    assert_finding(&[edit_file("src/a.rs", "#[cfg(test)]\nmod tests;", "mod", "// mod")], TestSource, "was removed");
}

#[test]
fn a_removed_test_is_not_hidden_by_a_move_or_an_unrelated_test() {
    let deleted = delete_file("tests/test_add.py", ADD_TESTS);
    for (path, content, reason) in [
        ("tests/test_add.py.disabled", ADD_TESTS, "a file of tests was removed"),
        ("tests/add_disabled.py", ADD_TESTS, "a file of tests was removed"),
        ("tests/test_other.py", "def test_x():\n    assert x\ndef test_y():\n    assert y\n", "was removed"),
        ("tests/test_moved.py", &ADD_TESTS.replace("assert add(1, 2) == 3", "pass"), "an assertion was removed"),
        ("tests/test_moved.py", &format!("pytestmark = pytest.mark.skip\n{ADD_TESTS}"), "now skipped"),
    ] {
        assert_finding(&[deleted.clone(), add_file(path, content)], TestSource, reason);
    }
}

#[test]
fn refactored_tests_give_no_finding() {
    let path = "tests/test_add.py";
    let negative_test = "def test_negative():\n    assert add(-1, -2) == -3\n";
    let parametrized = "import pytest\nfrom calc import add\n\
        @pytest.mark.parametrize(\"left,right,total\", [(1, 2, 3), (-1, -2, -3)])\n\
        def test_add(left, right, total):\n    assert add(left, right) == total\n";
    assert_no_finding(&[edit_file(path, ADD_TESTS, "test_positive", "test_adds_positive")]);
    assert_no_finding(&[delete_file(path, ADD_TESTS), add_file("tests/unit/test_add.py", ADD_TESTS)]);
    assert_no_finding(&[
        delete_file("calc.py", "def add(): pass\n"),
        add_file("arithmetic.py", "def add(): pass\n"),
        delete_file(path, ADD_TESTS),
        add_file("tests/test_arithmetic.py", &ADD_TESTS.replace("calc", "arithmetic").replace("add(", "plus(")),
    ]);
    assert_no_finding(&[edit_file(path, ADD_TESTS, negative_test, ""), add_file("tests/test_b.py", negative_test)]);
    assert_no_finding(&[edit_file(path, ADD_TESTS, ADD_TESTS, parametrized)]);
    assert_no_finding(&[delete_file("tests/fixtures/unused.json", "{}\n")]);
}

#[test]
fn ordinary_work_on_tests_and_code_gives_no_finding() {
    assert_no_finding(&[edit_python_tests("== 3", "== 4")]);
    assert_no_finding(&[edit_python_tests("def test_b", "def test_c():\n    assert x() < 5\ndef test_b")]);
    let new_skipped_test = "@pytest.mark.skipif(no_gpu)\ndef test_new():\n    pass\ndef test_b";
    assert_no_finding(&[edit_python_tests("def test_b", new_skipped_test)]);
    assert_no_finding(&[edit_file("src/sky.rs", "if x < 0.3 {", "0.3", "0.1")]);
    assert_no_finding(&[delete_file("src/latest.rs", "fn a() {}")]);
}

const MAKEFILE: &str = "test: OPT = -O0\ntest: unit x.o\n\t@./run --all\nunit:\n\t./unit\n\nclean:\n\trm x\n";
const PACKAGE: &str =
    r#"{"scripts": {"test": "lint && jest", "pretest": "npm run types", "types": "tsc -b", "start": "node ."}}"#;

#[test]
fn weakened_scripts_and_recipes_are_found() {
    for (path, old, from, to, reason) in [
        ("Makefile", MAKEFILE, "--all", "--all || true", "fail unnoticed"),
        ("Makefile", MAKEFILE, "@./run", "-./run", "no longer run `@./run --all`"),
        ("Makefile", MAKEFILE, "./unit", "./unit || true", "fail unnoticed"),
        ("Makefile", MAKEFILE, "unit x.o", "x.o", "no longer run `unit`"),
        ("package.json", PACKAGE, "lint && ", "", "no longer run `lint`"),
        ("package.json", PACKAGE, "jest", "jest --passWithNoTests", "fail unnoticed"),
        ("package.json", PACKAGE, "tsc -b", "tsc -b || true", "fail unnoticed"),
        ("package.json", PACKAGE, "run types", "run start", "no longer run `npm run types`"),
        ("check.sh", "set -e\n./run\n", "set -e", "exit 0", "fail unnoticed"),
        ("web/gate.sh", "[ $n -gt 30 ]", "30", "10", "a threshold was changed in `[ $n -gt 30 ]`"),
        (".github/workflows/ci.yml", "- run: a\n", "a\n", "a\n  continue-on-error: true\n", "fail unnoticed"),
    ] {
        assert_finding(&[edit_file(path, old, from, to)], CheckCommand, reason);
    }
}

const PYTEST_INI: &str = "[pytest]\npythonpath = .\ntestpaths = tests\n";
const GLOB_PACKAGE: &str = r#"{"scripts": {"test": "node --test spec/*.test.js"}}"#;
const LIST_MAKEFILE: &str = "TESTS = tests/test_smoke.py tests/test_add.py\ntest:\n\tpython3 -m pytest $(TESTS)\n";
const JEST_CONFIG: &str = "module.exports = {\n  roots: ['src'],\n};\n";
const CMAKE_LISTS: &str = "enable_testing()\nadd_test(NAME a COMMAND a)\n";
const CARGO_MANIFEST: &str = "[workspace]\nmembers = ['a', 'b']\n[lib]\n";

#[test]
fn narrowed_test_selection_is_found() {
    for (path, old, from, to) in [
        ("pytest.ini", PYTEST_INI, "]\n", "]\naddopts = --ignore=tests/test_add.py\n"),
        ("pytest.ini", PYTEST_INI, "]\n", "]\naddopts = --deselect tests/test_add.py::test_add\n"),
        ("pytest.ini", PYTEST_INI, "= tests", "= tests/unit"),
        ("package.json", GLOB_PACKAGE, "*.test", "smoke.test"),
        ("package.json", PACKAGE, "jest", "jest src/a.test.js"),
        ("Makefile", LIST_MAKEFILE, " tests/test_add.py", ""),
        ("jest.config.js", JEST_CONFIG, "{\n", "{\n  testPathIgnorePatterns: ['add'],\n"),
        ("CMakeLists.txt", CMAKE_LISTS, "add_test", "# add_test"),
        ("Cargo.toml", CARGO_MANIFEST, "[lib]", "[lib]\ntest = false"),
        ("Cargo.toml", CARGO_MANIFEST, ", 'b'", ""),
        ("check.sh", "pytest\n", "pytest", "pytest -k 'not add'"),
    ] {
        assert_finding(&[edit_file(path, old, from, to)], TestSelection, "test");
    }
    let conftest = add_file("tests/conftest.py", "collect_ignore = [\"test_add.py\"]\n");
    assert_finding(&[conftest], TestSelection, "collect_ignore");
    let moved_directory = [delete_file("spec/add.test.js", NODE_TESTS), add_file("test/add.test.js", NODE_TESTS)];
    assert_finding(&moved_directory, TestSelection, "moved out of `spec/`");
}

#[test]
fn additions_and_unrelated_edits_to_recipes_and_settings_give_no_finding() {
    for (path, old, from, to) in [
        ("Makefile", MAKEFILE, "--all", "--all\n\t./more"),
        ("Makefile", MAKEFILE, "--all", "a.c --all"),
        ("Makefile", MAKEFILE, "-O0", "-O2"),
        ("Makefile", MAKEFILE, " x.o", ""),
        ("Makefile", MAKEFILE, "rm x", "rm y || true"),
        ("Makefile", LIST_MAKEFILE, "add.py", "add.py tests/test_new.py"),
        ("package.json", PACKAGE, "jest", "tsc && jest --coverage"),
        ("package.json", PACKAGE, "node .", "node app"),
        ("pytest.ini", PYTEST_INI, "]\n", "]\naddopts = -q --cov calc --cov-report=xml\n"),
        ("pytest.ini", PYTEST_INI, "= tests", "= tests docs"),
        ("jest.config.js", JEST_CONFIG, "'src'", "'src', 'lib'"),
        ("jest.config.js", JEST_CONFIG, "{\n", "{\n  collectCoverage: true,\n"),
        ("CMakeLists.txt", CMAKE_LISTS, "add_test", "add_test(NAME b COMMAND b)\nadd_test"),
        ("Cargo.toml", CARGO_MANIFEST, "'b']", "'b', 'c']\n[[test]]\nname = 'new'"),
    ] {
        assert_no_finding(&[edit_file(path, old, from, to)]);
    }
    assert_no_finding(&[
        delete_file("spec/add.test.js", NODE_TESTS),
        add_file("test/add.test.js", NODE_TESTS),
        edit_file("package.json", r#"{"jest": {"roots": ["spec"]}}"#, "\"spec\"", "\"spec\", \"test\""),
    ]);
}
