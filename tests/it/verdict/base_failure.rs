//! A failure that the base has too is reported once, and is not attributed to each task.

use super::{EXIT_BLOCKED, build_counted_check, count_lines, list_action_items};
use crate::night::with_backlog;
use crate::overnight::{ALONE, NO_BAD, specs};
use crate::project::Project;

const TWO_SPECS: [(&str, &str); 2] = [("pkg1", ""), ("pkg2", "")];

fn create_failing_base(settings: &str, cases: &str) -> Project {
    let project = specs(&format!("{NO_BAD}\n{settings}"), &TWO_SPECS, cases);
    project.write("a/file", "bad leap year\n").commit("Break the base");
    project
}

#[test]
fn repair_of_the_base_lands_before_any_spec_is_built() {
    let project = create_failing_base(ALONE, "fixer:base-repair) echo good > a/file;;");
    let run_id = project.night(&[]);
    project.see_merged(&run_id);
    assert_eq!(project.turns()[..2], ["fixer:base-repair", "reviewer:base-repair"]);
    assert_eq!(project.states(&run_id), "pkg1 landed, pkg2 landed, base-repair landed");
    assert!(project.sign("fixer-base-repair.prompt").contains("bad leap year"));
}

#[test]
fn failed_repair_stops_the_run_with_one_action_item_until_the_owner_repairs_the_base() {
    let project = create_failing_base(ALONE, "");
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("the base, main, fails the checks").says("bad leap year");
    assert_eq!(list_action_items(&project, &run_id).len(), 1);
    assert_eq!(project.turns(), ["fixer:base-repair"]);

    project.write("a/file", "good\n").commit("Repair the base");
    project.takim(&["drop", &run_id, "base-repair"]).exits(0);
    project.takim(&["integrate", &run_id, "--recheck"]);
    project.see_merged(&run_id);
    assert_eq!(project.states(&run_id), "pkg1 landed, pkg2 landed, base-repair dropped");
}

#[test]
fn base_is_checked_beside_the_architect_which_a_missing_command_stops() {
    let check = "until [ -e $SHARED/surveying ]; do sleep 0.02; done; no-such-runner";
    let architect = "architect:*) touch $SHARED/surveying; exec sleep 3600;;";
    let project = specs(&build_counted_check(check), &TWO_SPECS, architect);
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("exited with 127").says("missing or not executable");
    assert_eq!(list_action_items(&project, &run_id).len(), 1);
    assert_eq!(project.turns(), ["architect:architect-1"]);
    assert_eq!(count_lines(&project, "checks"), 2);
    // The stopped run does not keep the next evening's from being planned.
    project.night_plan(&[]);
}

#[test]
fn night_run_with_a_missing_command_calls_no_agent() {
    let project = with_backlog("## Queue\n\n- [ ] Add a sky\n", "checks = ['./a/file']");
    let run_id = project.agent_night(&["--repeat"], EXIT_BLOCKED);
    let items = list_action_items(&project, &run_id);
    assert_eq!(items.len(), 1);
    assert!(items[0]["cause"].as_str().unwrap().contains("exited with 126"), "{items:?}");
    assert_eq!(project.status(&run_id)["tasks"], serde_json::json!([]));
}

#[test]
fn night_run_whose_repair_fails_has_one_action_item() {
    let project = with_backlog("## Queue\n\n- [ ] Add a sky\n", NO_BAD);
    project.write("a/file", "bad\n").commit("Break the base").specialist("");
    let run_id = project.agent_night(&["--repeat"], EXIT_BLOCKED);
    assert_eq!(list_action_items(&project, &run_id).len(), 1);
    assert_eq!(project.status(&run_id)["tasks"].as_array().unwrap().len(), 1);
}

#[test]
fn team_run_says_whether_its_failure_is_the_bases_too() {
    for (base_content, is_base_failure) in [("bad\n", true), ("good\n", false)] {
        let project = Project::new();
        project.configure(NO_BAD).write("a/file", base_content).commit("Base");
        let run_id = project.worker("echo bad > a/new").started(&[("A", "a")]);
        let output = project.wait(&run_id).exits(EXIT_BLOCKED).out;
        assert_eq!(output.contains("The base fails too"), is_base_failure, "{output}");
    }
}

#[test]
fn repair_that_passes_only_on_the_failed_checks_output_builds_no_spec() {
    let check = "checks = ['test -d gen || { mkdir gen; touch gen/file; false; }']";
    let project = specs(&format!("{check}\n{ALONE}"), &TWO_SPECS, "fixer:*) echo more >> b/file;;");
    let run_id = project.write(".gitignore", "gen/\n").commit("Ignore").night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("fails the checks before any change");
    assert!(project.turns_of("implementer").is_empty());
}

#[test]
fn run_with_no_spec_to_build_does_not_repair_the_base() {
    let project = create_failing_base(ALONE, "");
    let run_id = project.night(&["--skip", "pkg1,pkg2"]);
    project.wait(&run_id).exits(0);
    assert!(!project.shared("turns").exists());
}

#[test]
fn repair_that_the_owner_declares_finished_builds_no_spec_until_the_base_passes() {
    let project = create_failing_base(ALONE, "");
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED);
    let commit_on_run_branch = |content: &str| {
        project.sh(&format!(
            "git switch -q takim/{run_id}; echo {content} > a/file; git commit -qam Repair; git switch -q main"
        ));
    };
    commit_on_run_branch("still bad");
    project.takim(&["integrate", &run_id, "--covers", "base-repair"]).exits(EXIT_BLOCKED).says("still bad");
    assert_eq!(project.turns(), ["fixer:base-repair"]);

    commit_on_run_branch("good");
    project.takim(&["integrate", &run_id, "--recheck"]).exits(0);
    project.see_merged(&run_id);
    assert_eq!(project.turns_of("implementer").len(), 2);
}
