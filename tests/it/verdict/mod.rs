//! Promise 2: what "verified" rests on, and to whom a failure is attributed.

mod base_failure;
mod clean_checkout;
mod flaky_checks;
mod test_comparison;

use crate::project::Project;

const EXIT_BLOCKED: i32 = 4;
/// Settings for an overnight run with no architect that merges each task as it lands.
const AUTO_MERGE: &str = "[overnight]\narchitect = false\nmerge = \"auto\"";

/// Returns a check that appends a line to the shared file `checks` for each run, and then runs `script`.
fn build_counted_check(script: &str) -> String {
    format!("checks = [{:?}]", format!("echo run >> $SHARED/checks; {script}"))
}

fn count_lines(project: &Project, shared_file: &str) -> usize {
    project.sign(shared_file).lines().count()
}

/// Starts an overnight run with a standing `birlestir`. The workers must wait for the shared file `approved`.
fn start_with_standing_approval(project: &Project) -> String {
    let run_id = project.night(&[]);
    project.merge(&run_id).exits(0);
    project.give_sign("approved");
    run_id
}

const WAIT_FOR_APPROVAL: &str = "until [ -e $SHARED/approved ]; do sleep 0.02; done";

/// Asserts that `script` exits 0 in a new clone of `main`.
#[track_caller]
fn assert_passes_in_fresh_clone(project: &Project, script: &str) {
    project.sh(&format!("cd $(mktemp -d -p ..) && git clone -q ../repo . && {script}"));
}

fn list_action_items(project: &Project, run_id: &str) -> Vec<serde_json::Value> {
    project.status(run_id)["action_items"].as_array().unwrap().clone()
}
