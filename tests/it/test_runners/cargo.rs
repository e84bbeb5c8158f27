//! `cargo test` and `cargo nextest`.

use takim::policy::test_report::TestRunner::{Cargo, Nextest};
use takim::policy::test_report::TestStatus::{self, Errored, Failed, Passed, Skipped};

use super::fixture::TestProject;

const LIBRARY: &str = r#"
/// ```
/// assert!(true);
/// ```
/// ```compile_fail
/// missing();
/// ```
/// ```
/// first::missing();
/// ```
pub fn documented() {}

mod tests {
    #[test] fn passes() { println!("test printed ... ok"); }
    #[test] fn fails() { println!("test printed ... ok\n        PASS [   0.001s] first printed\nrunning 1 test"); panic!(); }
    #[test] #[ignore = "slow"] fn ignored() {}
    #[test] #[should_panic] fn panics() { panic!(); }
}
"#;
const PASSING_TEST: &str = "#[test] fn works() {}";
const UNIT_RESULTS: [(&str, TestStatus); 4] = [
    ("first src/lib.rs tests::passes", Passed),
    ("first src/lib.rs tests::fails", Failed),
    ("first src/lib.rs tests::ignored", Skipped),
    ("first src/lib.rs tests::panics", Passed),
];

fn create_workspace() -> TestProject {
    TestProject::new(&[
        ("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['first', 'second']\n"),
        ("first/Cargo.toml", "[package]\nname = 'first'\nedition = '2024'\n"),
        ("first/src/lib.rs", LIBRARY),
        ("first/tests/api.rs", PASSING_TEST),
        ("second/Cargo.toml", "[package]\nname = 'second'\nedition = '2024'\n"),
        ("second/tests/api.rs", PASSING_TEST),
    ])
}

fn create_package(library: &str) -> TestProject {
    TestProject::new(&[("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n"), ("src/lib.rs", library)])
}

#[test]
fn cargo_stops_at_the_first_failing_binary_unless_the_mode_is_keep_going() {
    let mut project = create_workspace();
    for script in ["cargo test", "cargo test -q", "cargo --quiet --color always t -- --color always --show-output"] {
        project.run(script).assert_tests(Cargo, &UNIT_RESULTS).assert_load_errors(false).assert_exit_code(101);
    }
    let other_results = [
        ("first tests/api.rs works", Passed),
        ("second tests/api.rs works", Passed),
        ("first doc first/src/lib.rs - documented (1)", Passed),
        ("first doc first/src/lib.rs - documented (2)", Passed),
        ("first doc first/src/lib.rs - documented (3)", Errored),
    ];
    let run = project.run_keep_going("cargo test --workspace");
    run.assert_tests(Cargo, &[&UNIT_RESULTS[..], &other_results].concat());
    run.assert_source("first src/lib.rs tests::fails", "fails", None);
    run.assert_source("first doc first/src/lib.rs - documented (1)", "documented", Some("first/src/lib.rs"));

    project.write_file("first/src/lib.rs", &format!("\n\n\n{LIBRARY}"));
    assert_eq!(project.run_keep_going("cargo test --no-fail-fast").report, run.report);
}

#[test]
fn uncaptured_output_is_read_unless_it_imitates_a_result() {
    let mut project = create_package(
        r#"#[test] fn fails() { println!("text"); panic!(); }
        #[test] fn passes() { println!("text"); }
        #[test] #[ignore] fn imitates() { println!("\ntest printed ... ok"); }"#,
    );
    let expected =
        [("app src/lib.rs fails", Failed), ("app src/lib.rs passes", Passed), ("app src/lib.rs imitates", Skipped)];
    project.run("cargo test --lib -- --no-capture --test-threads 1").assert_tests(Cargo, &expected);
    assert_eq!(project.run("cargo test --lib -- --no-capture --ignored").report, None);
    assert_eq!(project.run("cargo test --lib -- --format terse").report, None);
}

#[test]
fn cargo_reports_zero_tests_a_compile_error_and_a_crash() {
    let mut project = create_package("");
    project.run("cargo test").assert_tests(Cargo, &[]).assert_load_errors(false).assert_exit_code(0);
    assert_eq!(project.run("cargo build -q").assert_exit_code(0).report, None);

    project.write_file("src/lib.rs", "#[test] fn works() { missing(); }");
    project.run("cargo test -q").assert_tests(Cargo, &[]).assert_load_errors(true).assert_exit_code(101);

    project.write_file("src/lib.rs", "#[test] fn first() {}\n#[test] fn recurses() { recurses(); }");
    let expected = [("app src/lib.rs first", Passed), ("app src/lib.rs recurses", Failed)];
    project.run("cargo test -- --test-threads 1").assert_tests(Cargo, &expected);
}

#[test]
fn runs_that_a_rust_test_starts_are_not_counted() {
    let mut project = create_package(
        r#"use std::process::Command;
        #[test] #[ignore] fn inner() {}
        #[test] fn outer() {
            assert!(Command::new(std::env::current_exe().unwrap()).arg("--ignored").status().unwrap().success());
            assert!(Command::new("node").args(["--test", "inner.js"]).status().unwrap().success());
        }"#,
    );
    project.write_file("inner.js", "require('node:test').test('inner', () => {});");
    let expected = [("app src/lib.rs inner", Skipped), ("app src/lib.rs outer", Passed)];
    project.run("cargo test --lib -- --test-threads 1").assert_tests(Cargo, &expected);
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_stops_at_the_first_failure_unless_the_mode_is_keep_going() {
    let mut project = create_workspace();
    let expected = [
        ("first tests::passes", Passed),
        ("first tests::fails", Failed),
        ("first tests::ignored", Skipped),
        ("first tests::panics", Passed),
        ("first::api works", Passed),
        ("second::api works", Passed),
    ];
    let run = project.run("cargo nextest run -j 1");
    assert!(!run.assert_exit_code(100).get_report().tests.contains_key("first::api works"));

    project.write_file(".config/nextest.toml", "[profile.default.junit]\npath = '../../../junit.xml'\n");
    for options in ["", "--fail-fast --color always", "--max-fail 1 --retries 1"] {
        let run = project.run_keep_going(&format!("cargo nextest run -j 1 {options}"));
        run.assert_tests(Nextest, &expected).assert_source("first tests::fails", "fails", None);
    }

    project.write_file("second/tests/api.rs", "missing!();");
    assert!(project.run("cargo nextest run").assert_load_errors(true).get_report().tests.is_empty());
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_reports_zero_tests_and_a_crash_but_not_totals_alone() {
    let mut project = create_package("");
    project.run("cargo nextest run").assert_tests(Nextest, &[]).assert_exit_code(4);

    project.write_file("src/lib.rs", "#[test] fn aborts() { std::process::abort(); }\n#[test] fn works() {}");
    let expected = [("app aborts", Failed), ("app works", Passed)];
    project.run_keep_going("cargo nextest run").assert_tests(Nextest, &expected);
    project.run_keep_going("cargo nextest run --retries 1").assert_tests(Nextest, &expected);
    assert_eq!(project.run("cargo nextest run --no-fail-fast --status-level fail").report, None);
}
