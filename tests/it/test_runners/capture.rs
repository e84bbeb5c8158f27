//! The behaviour of the capture that is the same for every runner.

use std::time::Duration;

use takim::job::Command;
use takim::policy::test_report::TestCaptureMode;
use takim::policy::test_report::TestRunner::{Cargo, Node};
use takim::policy::test_report::TestStatus::Passed;

use super::fixture::TestProject;
use crate::job_site::{appears, sh};

const NODE_TEST: &str = "require('node:test').test('works', () => {});";

/// Returns a script that prints the output of a libtest binary with `test_count` passing tests.
fn get_libtest_script(test_count: usize) -> String {
    format!(
        "echo 'running {test_count} tests'; seq -f 'test module::tests::a_test_with_a_long_name_%g ... ok' {test_count}
        echo 'test result: ok. {test_count} passed; 0 failed; 0 ignored; 0 measured; 0 filtered out'"
    )
}

fn capture_command(script: &str) -> Command {
    Command { test_capture: Some(TestCaptureMode::Verdict), ..sh(script) }
}

#[test]
fn each_report_has_the_index_and_the_tests_of_its_own_command() {
    let mut project = TestProject::new(&[("a.test.js", NODE_TEST)]);
    project.site.spec.commands = vec![
        sh("node --test && test -z \"$NODE_OPTIONS$PYTHONPATH\""),
        capture_command("rm -rf \"$TMPDIR\"/*; node --test"),
        capture_command("true"),
        capture_command(&format!("{}; node --test; exit 1", get_libtest_script(2))),
    ];
    let reports = project.site.run().test_reports;
    let summaries = reports.iter().map(|(index, report)| (*index, Vec::from_iter(&report.runners), report.tests.len()));
    assert_eq!(Vec::from_iter(summaries), [(1, vec![&Node], 1), (3, vec![&Cargo, &Node], 3)]);
}

#[test]
fn a_stopped_command_reports_the_tests_that_finished() {
    let mut project = TestProject::new(&[("a.test.js", NODE_TEST)]);
    project.site.spec.commands = vec![capture_command("node --test; touch finished; sleep 600")];
    let end = project.site.run_until(appears(&project.get_worktree().join("finished")));
    assert_eq!(end.test_reports[0].1.tests["a.test.js > works"].status, Passed);
}

#[test]
fn a_command_that_times_out_reports_the_tests_that_finished() {
    let mut project = TestProject::new(&[]);
    project.site.spec.wall = Duration::from_secs(3);
    let run = project.run("printf 'running 2 tests\ntest first ... ok\ntest second ... '; sleep 600");
    assert_eq!(run.assert_tests(Cargo, &[("first", Passed)]).exit_code, None);
}

#[test]
fn a_log_whose_middle_was_cut_gives_no_report() {
    let mut project = TestProject::new(&[]);
    project.site.spec.log_bytes = 64 << 10;
    let script = get_libtest_script(1);
    project.site.spec.commands =
        vec![capture_command(&format!("{script}; seq 100000; {script}")), capture_command(&script)];
    let reports = project.site.run().test_reports;
    assert!(project.site.log().contains("bytes were cut here"));
    assert_eq!(Vec::from_iter(reports.iter().map(|(index, report)| (*index, report.tests.len()))), [(1, 1)]);
}

#[test]
fn a_report_of_100_000_tests_is_complete() {
    assert_eq!(TestProject::new(&[]).run(&get_libtest_script(100_000)).get_report().tests.len(), 100_000);
}

#[test]
fn a_shim_passes_on_arguments_variables_and_the_exit_code() {
    let script =
        r#"env 'INPUT_A-B=x y' node -p 'process.exitCode = 7, process.env["INPUT_A-B"] + process.argv[1]' ' *'"#;
    assert_eq!(TestProject::new(&[]).run(script).assert_exit_code(7).log, "x y *\n");
}

#[test]
fn a_program_that_is_not_installed_gets_no_shim() {
    let mut project = TestProject::new(&[]);
    project.site.env.insert("PATH".into(), "/missing".into());
    let mut command = capture_command("command -v cargo || command -v node || command -v go || command -v ctest");
    command.argv[0] = "/bin/sh".into();
    project.site.spec.commands = vec![command];
    assert_ne!(project.site.run().exits[0].code, Some(0));
    assert_eq!(project.site.log(), "");
}
