//! A failed check runs once more on the same tree before a fixer is paid for it.

use super::{
    AUTO_MERGE, EXIT_BLOCKED, WAIT_FOR_APPROVAL, build_counted_check, count_lines, start_with_standing_approval,
};
use crate::overnight::{ALONE, specs};

/// Returns a check that fails the first `failure_count` times that it runs with the work of pkg1.
fn build_flaky_check(failure_count: usize) -> String {
    build_counted_check(&format!(
        "[ -e a/pkg1 ] || exit 0; echo x >> $SHARED/attempts; \
         [ $(wc -l < $SHARED/attempts) -gt {failure_count} ] || {{ echo FAIL test_timer; exit 1; }}"
    ))
}

fn build_waiting_worker() -> String {
    format!("implementer:pkg1) {WAIT_FOR_APPROVAL}; echo work > a/pkg1;;")
}

#[test]
fn check_that_passes_its_rerun_lands_with_no_fixer_and_is_not_merged_automatically() {
    let project = specs(&format!("{}\n{AUTO_MERGE}", build_flaky_check(1)), &[("pkg1", "")], &build_waiting_worker());
    let run_id = start_with_standing_approval(&project);
    project.wait(&run_id).exits(0).says("Flaky").says("FAIL test_timer").says("not merged automatically");
    assert_eq!(project.turns(), ["implementer:pkg1", "reviewer:pkg1"]);
    assert_eq!(project.status(&run_id)["state"], "verified");
    project.merge(&run_id).exits(0).says("Flaky");
}

#[test]
fn check_that_also_flakes_on_the_base_does_not_stop_an_automatic_merge() {
    let check = build_counted_check("[ $(($(wc -l < $SHARED/checks) % 2)) = 0 ]");
    let project = specs(&format!("{check}\n{AUTO_MERGE}"), &[("pkg1", "")], &build_waiting_worker());
    let run_id = start_with_standing_approval(&project);
    project.wait(&run_id).exits(0).says("flaky without this run's changes too");
    assert_eq!(project.status(&run_id)["state"], "merged");
    assert_eq!(count_lines(&project, "checks"), 4);
}

#[test]
fn failure_is_run_again_when_its_fixer_changes_nothing() {
    let project = specs(&format!("{}\n{ALONE}", build_flaky_check(2)), &[("pkg1", "")], "");
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(0).says("Flaky");
    assert_eq!(project.turns_of("fixer"), ["pkg1"]);
    assert_eq!(count_lines(&project, "attempts"), 3);
}

/// Fails the first time that it runs with the work of pkg1.
const FLAKY_TEST: &str = "test('timer', () => {
  if (!fs.existsSync('a/pkg1') || fs.existsSync(process.env.SHARED + '/failed')) return;
  fs.writeFileSync(process.env.SHARED + '/failed', '');
  throw new Error('timed out');
});
";
const IMPORTS: &str = "const test = require('node:test');\nconst fs = require('node:fs');\ntest('smoke', () => {});\n";

#[test]
#[ignore = "needs node"]
fn flaky_test_is_named_unless_the_change_added_it_and_then_the_tree_fails() {
    for is_added_by_change in [false, true] {
        let addition = if is_added_by_change { FLAKY_TEST } else { "test('other', () => {});\n" };
        let existing = if is_added_by_change { "" } else { FLAKY_TEST };
        let cases = "implementer:pkg1) echo work > a/pkg1; cat $SHARED/addition >> main.test.js;;";
        let project = specs(&format!("checks = ['node --test']\n{ALONE}"), &[("pkg1", "")], cases);
        project.write(project.shared("addition"), addition);
        let run_id = project.write("main.test.js", &format!("{IMPORTS}{existing}")).commit("Tests").night(&[]);
        if is_added_by_change {
            project.wait(&run_id).exits(EXIT_BLOCKED).says("timer failed and then passed, and the change added");
            assert_eq!(project.states(&run_id), "pkg1 held");
        } else {
            project.wait(&run_id).exits(0).says("timer failed, and then passed on the same tree");
            assert!(project.turns_of("fixer").is_empty());
        }
    }
}

#[test]
fn promise_3_failed_hardware_gate_is_not_run_again() {
    let gate = "[hardware]\ncommand = '[ ! -e a/pkg1 ] || { echo x >> $SHARED/gates; false; }'\nlook = false";
    let project = specs(&format!("{ALONE}\n{gate}"), &[("pkg1", "")], "");
    project.wait(&project.night(&[])).exits(EXIT_BLOCKED);
    assert_eq!(count_lines(&project, "gates"), 1);
}

#[test]
#[ignore = "needs node"]
fn flake_in_an_earlier_round_of_a_task_still_stops_its_automatic_merge() {
    let cases = format!(
        "implementer:pkg1) {WAIT_FOR_APPROVAL}; echo work > a/pkg1; echo \"test('other', () => {{}});\" >> main.test.js;; \
         fixer:pkg1) echo comment >> a/pkg1;;"
    );
    let project = specs(&format!("checks = ['node --test']\n{AUTO_MERGE}"), &[("pkg1", "")], &cases);
    let objection = crate::overnight::report("fail", "Add a comment.");
    project.judges(&format!("reviewer:*) grep -q comment a/pkg1 && {} || {objection};;", crate::project::PASS));
    project.write("main.test.js", &format!("{IMPORTS}{FLAKY_TEST}")).commit("Tests");
    let run_id = start_with_standing_approval(&project);
    project.wait(&run_id).exits(0).says("Flaky");
    assert_eq!(project.turns_of("fixer"), ["pkg1"]);
    assert_eq!(project.status(&run_id)["state"], "verified");
}
