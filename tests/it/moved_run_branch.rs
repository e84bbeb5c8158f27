//! The owner resets, recreates, rewrites or deletes the run branch after tasks have landed on it.

use crate::night::with_backlog;
use crate::overnight::{ALONE, specs};
use crate::probe::RENDEZVOUS;
use crate::project::{Project, eventually};
use crate::team::{APPEND, BOTH};

const MISSING_WORK_MESSAGE: &str = "no longer has the work that landed";

/// Returns a project and its verified team run, in which `A` and then `B` have landed.
fn create_verified_team_run() -> (Project, String) {
    let project = Project::new();
    let id = project.worker(APPEND).started(&BOTH);
    project.wait(&id).exits(0);
    (project, id)
}

/// Returns the state of each task as `status --json` reports it.
fn get_task_states(project: &Project, id: &str) -> Vec<String> {
    let status = project.status(id);
    status["tasks"].as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap().to_owned()).collect()
}

/// Runs the git command that `output` offers for restoring the branch at `commit`.
fn run_restore_command(project: &Project, output: &str, commit: &str) {
    let line = output.lines().find(|line| line.contains("git ") && line.contains(commit)).unwrap();
    let command = &line[line.find("git ").unwrap()..line.find(commit).unwrap() + commit.len()];
    project.sh(command);
}

#[test]
fn moved_team_branch_holds_the_missing_tasks_until_it_is_restored() {
    for (script, expected_states) in [
        ("git branch -f $B $B^", ["landed", "held"]),
        ("git branch -D $B; git branch $B main", ["held", "held"]),
        ("git switch -q $B; git reset -q --hard main", ["held", "held"]),
        ("git switch -qC $B main; git commit -q --allow-empty -m Other; git switch -q main", ["held", "held"]),
    ] {
        let (project, id) = create_verified_team_run();
        let last_tip = project.sh(&format!("git rev-parse takim/{id}"));
        project.sh(&format!("B=takim/{id}; {script}"));
        assert_eq!(get_task_states(&project, &id), expected_states, "{script}");

        project.merge(&id).exits(3);
        let output = project.wait(&id).exits(4).says(MISSING_WORK_MESSAGE).out;
        project.merge(&id).exits(1);
        run_restore_command(&project, &output, &last_tip);
        project.takim(&["integrate", &id, "--recheck"]).exits(0);
        project.see_merged(&id);
        assert_eq!(project.sh("git show main:a/file main:b/file"), "a\nA\nb\nB");
    }
}

#[test]
fn missing_task_can_be_dropped_and_brought_back() {
    let (project, id) = create_verified_team_run();
    project.sh(&format!("git branch -f takim/{id} takim/{id}^"));
    project.takim(&["verify", &id]).exits(4).says(&format!("takim drop {id} B"));
    project.takim(&["drop", &id, "B"]).exits(0);
    project.wait(&id).exits(0).says("1 landed");
    project.worker("true").takim(&["retry", &id, "B"]).exits(0);
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file b/file"), "a\nA\nb\nB");
}

#[test]
fn missing_task_can_be_covered_by_a_commit_that_is_then_checked_too() {
    let (project, id) = create_verified_team_run();
    project.sh(&format!("git switch -qC takim/{id} takim/{id}^; echo mine > b/file; git commit -qam Mine"));
    project.takim(&["verify", &id]).exits(4).says(MISSING_WORK_MESSAGE);
    project.takim(&["integrate", &id, "--covers", "B"]).exits(0);
    project.wait(&id).exits(0).says("2 landed");
    project.sh("git reset -q --hard HEAD^");
    assert_eq!(get_task_states(&project, &id), ["landed", "held"]);
}

#[test]
fn rebased_squashed_or_amended_branch_keeps_its_tasks_landed() {
    let advance_base = "git switch -q main; sed -i '1i top' a/file; git commit -qam Later; git switch -q $B";
    for script in [
        format!("{advance_base}; git rebase -q main; echo repaired > b/file; git commit -qam Repair"),
        "git reset -q --soft main; git commit -qm Squash".to_owned(),
        format!("git reset -q --soft main; git commit -qm Squash; {advance_base}; git rebase -q main"),
        "echo repaired > b/file; git commit -qa --amend -m Amended".to_owned(),
    ] {
        let (project, id) = create_verified_team_run();
        project.sh(&format!("B=takim/{id}; git switch -q $B; {script}; git switch -q main"));
        project.takim(&["verify", &id]).exits(0);
        assert_eq!(get_task_states(&project, &id), ["landed", "landed"], "{script}");
        project.see_merged(&id);
    }
}

#[test]
fn deleted_branch_error_names_its_last_commit() {
    let (project, id) = create_verified_team_run();
    let last_tip = project.sh(&format!("git rev-parse takim/{id}; git branch -qD takim/{id}"));
    let expected_command = format!("git branch takim/{id} {last_tip}");
    project.takim(&["verify", &id]).exits(4).says("was deleted").says(&expected_command);
    project.sh(&expected_command);
    project.takim(&["integrate", &id, "--recheck"]).exits(0);
    project.see_merged(&id);
}

#[test]
fn tasks_are_held_when_git_has_pruned_the_last_tip() {
    let (project, id) = create_verified_team_run();
    let last_tip = project.sh(&format!("git rev-parse takim/{id}"));
    project.comes_to_rest();
    project.sh(&format!(
        "git branch -f takim/{id} main; rm -rf .git/worktrees; git reflog expire --expire=now --all
        git gc -q --prune=now; ! git cat-file -e {last_tip}"
    ));
    project.takim(&["verify", &id]).exits(4).says("git has pruned");
    assert_eq!(get_task_states(&project, &id), ["held", "held"]);
}

#[test]
fn overnight_branch_reset_mid_run_lands_nothing_until_it_is_restored() {
    let project = specs(ALONE, &[("pkg1", ""), ("pkg2", "")], &format!("*:pkg2) {RENDEZVOUS}; touch a/pkg2;;"));
    let id = project.night(&[]);
    project.comes_to(&id, "pkg1 landed");
    let last_tip = project.sh(&format!("git rev-parse takim/{id}; git branch -f takim/{id} main"));
    project.give_sign("go");
    project.comes_to(&id, "pkg1 held");

    let standup = project.takim(&["standup", &id]).says(MISSING_WORK_MESSAGE).says("Nothing.").out;
    assert_eq!(project.sh(&format!("git rev-list --count main..takim/{id}")), "0");
    run_restore_command(&project, &standup, &last_tip);
    project.takim(&["integrate", &id, "--recheck"]);
    project.see_merged(&id);
    assert_eq!(project.sh("ls a | xargs"), "file pkg1 pkg2");
}

#[test]
fn automatic_merge_that_the_owner_undid_is_not_reported_as_merged() {
    let cases = format!("*:pkg2) {RENDEZVOUS}; touch a/pkg2;;");
    let project = specs(&format!("{ALONE}\nmerge = 'auto'"), &[("pkg1", ""), ("pkg2", "")], &cases);
    let id = project.night(&[]);
    project.merge(&id).exits(0);
    eventually("pkg1 is merged", || project.replayed(&id).tasks[0].merged.then_some(()));
    project.sh("git reset -q --hard HEAD^");
    project.give_sign("go");
    project.wait(&id).exits(0).says("its commits were then removed from main");
    assert_eq!(get_task_states(&project, &id), ["unfinished", "landed"]);
    assert_eq!(project.sh("ls a | xargs; git log --format=%s -- a/pkg1"), "file pkg2");
}

#[test]
fn later_night_does_not_build_on_a_branch_that_lost_its_work() {
    let project = with_backlog("## Bugs\n- First\n- Second\n- Third\n", "");
    let first_id = project.agent_night(&["--repeat"], 0);
    let last_tip = project.sh(&format!("git rev-parse takim/{first_id}"));
    project.sh(&format!("git branch -f takim/{first_id} takim/{first_id}~2"));
    assert_eq!(get_task_states(&project, &first_id), ["landed", "landed", "held"]);
    let refusal = project.takim(&["night", "--until", "1h"]).exits(1).says("no longer has the work of fix-third");
    run_restore_command(&project, &refusal.err, &last_tip);
    project.see_merged(&first_id);
    assert_eq!(project.sh("ls a | xargs"), "file fix-first fix-second fix-third");
}
