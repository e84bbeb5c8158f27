//! The owner removes a commit from the base while an older branch still has it.

use crate::night::with_backlog;
use crate::overnight::{ALONE, report, specs};
use crate::probe::RENDEZVOUS;
use crate::project::Project;
use crate::team::{APPEND, HOLD, await_hold, release, verified};

const RESET: &str = "git reset -q --hard HEAD^";
const AMEND: &str = "git rm -q export.csv; git commit -q --amend --allow-empty -m Amended";
const DELETE_REFLOG: &str = "git config core.logAllRefUpdates false; rm -rf .git/logs";

/// Commits `export.csv` to the base, and returns the commit.
fn commit_export(project: &Project) -> String {
    project.write("export.csv", "name,phone\n").commit("Add an export by mistake").sh("git rev-parse HEAD")
}

/// Rewrites the base with `script`, and leaves no reflog from which the old tip could be read.
fn rewrite_base(project: &Project, script: &str) {
    project.sh(&format!("{DELETE_REFLOG}; {script}"));
}

#[track_caller]
fn assert_export_is_absent(project: &Project, removed_commit: &str) {
    assert!(!project.sh("git rev-list main").contains(removed_commit), "main has the removed commit");
    assert_eq!(project.sh("git log --full-history -m --format=%s main -- export.csv"), "");
}

#[test]
fn feature_branch_lands_without_the_removed_commit() {
    // The first night is either still unmerged, so that the second builds on it, or aborted.
    for (script, is_aborted) in [(RESET, false), (AMEND, false), (RESET, true)] {
        let project = with_backlog("## Queue\n- One\n", "");
        let removed_commit = commit_export(&project);
        let first_id = project.agent_night(&[], 0);
        if is_aborted {
            project.takim(&["abort", &first_id]).exits(0);
            project.wait(&first_id);
        }
        rewrite_base(&project, script);
        let second_id = project.agent_night(&[], 0);
        assert_eq!(project.task_states(&second_id), "review-one landed");
        project.merge(&second_id).exits(0);
        assert_eq!(project.sh("ls a | xargs"), "feat-one file");
        assert_export_is_absent(&project, &removed_commit);
    }
}

#[test]
fn owner_commit_on_a_feature_branch_lands_without_the_removed_commit() {
    let project = with_backlog("## Bugs\n- First\n\n## Queue\n- One\n", "");
    let removed_commit = commit_export(&project);
    project.agent_night(&[], 0);
    project.agent_night(&[], 0);
    project.sh("git switch -q agent/feat-one; touch a/mine; git add a; git commit -qm Mine; git switch -q main");
    rewrite_base(&project, RESET);
    let id = project.agent_night(&[], 0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("ls a | xargs"), "feat-one file fix-first mine");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn owner_branches_bring_only_their_own_work_or_are_skipped_or_held() {
    let project = with_backlog("## Queue\n", "");
    project.write("key", &format!("ghp_{}\n", "a1B2".repeat(9)));
    let removed_commit = commit_export(&project);
    project.sh(&format!(
        "git branch agent/feat-empty
        git switch -qc agent/feat-own; touch a/one; git add a; git commit -qm One; touch a/two; git add a
        git commit -qm Two; git switch -qc agent/feat-dependent main; echo row >> export.csv; git commit -qam Row
        git switch -q main; {RESET}"
    ));
    project.takim(&["night", "--until", "1h"]).says("agent/feat-empty").says("was removed from main");
    let id = project.agent_night(&[], 4);
    assert_eq!(project.task_states(&id), "review-dependent held, review-own landed");
    project.takim(&["standup", &id]).says("which was removed from main, in export.csv").says("git rebase --onto main");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("ls a | xargs"), "file one two");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn carried_overnight_work_lands_without_the_removed_commit() {
    let project = specs(ALONE, &[("pkg1", ""), ("pkg2", "")], "");
    let removed_commit = commit_export(&project);
    let first_id = project.judges(&format!("*:pkg1) {};;", report("blocked", "Ask the owner."))).night(&[]);
    project.wait(&first_id).exits(4);
    project.merge(&first_id).exits(0);
    rewrite_base(&project, &format!("git rebase -q --onto {removed_commit}^ {removed_commit}"));
    project.judges("").works("*:pkg1) echo rest >> a/pkg1;;");
    project.see_merged(&project.night(&[]));
    assert_eq!(project.sh("cat a/pkg1 a/pkg2"), "work\nrest\nwork");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn held_task_is_retried_without_the_removed_commit() {
    let project = specs(ALONE, &[("pkg1", "")], "fixer:*) echo rest >> a/pkg1;;");
    let removed_commit = commit_export(&project);
    let id = project.judges(&format!("*:pkg1) {};;", report("blocked", "Ask the owner."))).night(&[]);
    project.wait(&id).exits(4);
    rewrite_base(&project, AMEND);
    project.judges("").takim(&["retry", &id, "pkg1"]).exits(0);
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/pkg1"), "work\nrest");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn team_task_that_was_working_lands_without_the_removed_commit() {
    let project = Project::new();
    let removed_commit = commit_export(&project);
    let id = project.worker(&format!("{HOLD}; {APPEND}")).started(&[("A", "a")]);
    await_hold(&project);
    rewrite_base(&project, RESET);
    release(&project);
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file"), "a\nA");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn overnight_task_that_was_working_lands_without_the_removed_commit() {
    let project = specs(ALONE, &[("pkg1", "")], &format!("*:pkg1) {RENDEZVOUS}; touch a/pkg1;;"));
    let removed_commit = commit_export(&project);
    let id = project.night(&[]);
    project.sign("here");
    rewrite_base(&project, AMEND);
    project.give_sign("go");
    project.see_merged(&id);
    assert_eq!(project.sh("ls a | xargs"), "file pkg1");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn task_finished_by_hand_lands_without_the_removed_commit() {
    let project = Project::new();
    let removed_commit = commit_export(&project);
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(4);
    let worktree = project.status(&id)["tasks"][0]["worktree"].to_string();
    project.sh(&format!("cd {worktree}; echo mine > a/file; git commit -qam Mine"));
    rewrite_base(&project, RESET);
    project.takim(&["integrate", &id, "--covers", "A"]).exits(0);
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file"), "mine");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn owner_merge_of_the_old_base_does_not_restore_the_removed_commit() {
    let project = Project::new();
    let id = verified(&project);
    let removed_commit = commit_export(&project);
    project.sh(&format!("git switch -q takim/{id}; git merge -q --no-edit main; git switch -q main"));
    project.takim(&["verify", &id]).exits(0);
    rewrite_base(&project, RESET);
    project.takim(&["verify", &id]).exits(0);
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file"), "a\nA");
    assert_export_is_absent(&project, &removed_commit);
}

#[test]
fn trial_merge_of_the_run_branch_does_not_remove_its_work() {
    let project = Project::new();
    let id = verified(&project);
    project.sh(&format!("git merge -q --no-ff --no-edit takim/{id}; {RESET}"));
    project.write("b/file", "later\n").commit("Later").takim(&["verify", &id]).exits(0);
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file"), "a\nA");
}
