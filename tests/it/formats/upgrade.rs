//! Runs that the released binary left waiting are retried and merged by the current one.

use takim::journal::Journal;

use super::released_state::ReleasedState;
use crate::project::Project;

/// Makes the scenario's worker succeed, and sends `task` back to it.
fn repair_and_retry(project: &Project, run_id: &str, task: &str) {
    assert_eq!(project.status(run_id)["state"], "blocked");
    project.give_sign("repaired");
    project.takim(&["retry", run_id, task]).exits(0);
}

/// `verify` repeats the checks if the released verdict no longer opens the merge gate.
#[track_caller]
fn verify_and_merge(project: &Project, run_id: &str) {
    project.wait(run_id).exits(0);
    project.takim(&["verify", run_id]).exits(0);
    project.see_merged(run_id);
    assert!(!Journal::open(&project.journal_file()).unwrap().needs_migration());
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[test]
fn verified_team_run_merges() {
    let ReleasedState { project, run_ids, .. } = ReleasedState::restore(1, "team");
    verify_and_merge(&project, &run_ids["verified"]);
    assert_eq!(project.stored("main", "src/verified/result"), "complete");
}

#[test]
fn team_run_held_by_failed_check_is_retried_and_merges() {
    let ReleasedState { project, run_ids, .. } = ReleasedState::restore(1, "team");
    repair_and_retry(&project, &run_ids["broken"], "broken");
    verify_and_merge(&project, &run_ids["broken"]);
    assert_eq!(project.stored("main", "src/broken/result"), "repaired");
}

#[test]
fn team_run_held_by_failed_worker_is_retried_in_its_worktree_and_merges() {
    let ReleasedState { project, run_ids, .. } = ReleasedState::restore(1, "team");
    let run_id = &run_ids["crash"];
    // This file is in no saved commit, so it reaches the base only from the released binary's worktree.
    let worktree = project.status(run_id)["tasks"][0]["worktree"].as_str().unwrap().to_owned();
    project.write(format!("{worktree}/src/crash/unsaved"), "unsaved\n");

    repair_and_retry(&project, run_id, "crash");
    verify_and_merge(&project, run_id);
    assert_eq!(project.sh("cd src/crash; cat draft unsaved result"), "draft\nunsaved\nrepaired");
}

#[test]
fn planned_team_run_starts_and_merges() {
    let ReleasedState { project, run_ids, .. } = ReleasedState::restore(1, "team");
    project.start(&run_ids["planned"]);
    verify_and_merge(&project, &run_ids["planned"]);
    assert_eq!(project.stored("main", "src/planned/result"), "complete");
}

#[test]
fn team_run_with_passed_hardware_gate_merges() {
    let ReleasedState { project, run_ids, .. } = ReleasedState::restore(1, "hardware");
    verify_and_merge(&project, &run_ids["unchanged"]);
    assert_eq!(project.stored("main", "src/unchanged/result"), "complete");
}

#[test]
fn overnight_run_with_landed_and_held_tasks_is_retried_and_merges() {
    let ReleasedState { project, run_ids, .. } = ReleasedState::restore(1, "overnight");
    let run_id = &run_ids["overnight"];
    assert!(project.task_states(run_id).starts_with("pkg1 landed, pkg2 held"));
    repair_and_retry(&project, run_id, "pkg2");
    verify_and_merge(&project, run_id);
    assert_eq!(project.sh("cat src/pkg1/result src/pkg2/result"), "complete\nrepaired");
    assert!(project.stored("main", "specs/pkg2-held.md").contains("**Status:** done"));
}

#[test]
fn night_run_with_held_feature_is_retried_and_merges() {
    let ReleasedState { project, run_ids, .. } = ReleasedState::restore(1, "night");
    let task = "feat-add-a-broken-sky";
    repair_and_retry(&project, &run_ids["night"], task);
    verify_and_merge(&project, &run_ids["night"]);
    assert_eq!(project.stored(&format!("agent/{task}"), &format!("src/{task}/result")), "repaired");
    assert!(project.section("main", "Completed").contains("Add a broken sky"));
}
