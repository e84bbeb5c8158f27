//! Moving the base, whatever the owner has done to it or to their checkout meanwhile.

use crate::project::*;
use crate::team::*;

fn with_counted_checks() -> Project {
    let project = Project::new();
    project
        .configure(r#"checks = ["git rev-parse 'HEAD^{tree}' >> $SHARED/checked; test ! -e b/bad"]"#)
        .commit("Check");
    project
}

#[track_caller]
fn merges_after_a_second_check(project: &Project, id: &str) {
    project.wait(id).exits(0);
    project.merge(id).exits(0);
    assert_eq!(project.sh("sed 1d $SHARED/checked"), project.sh("git rev-parse 'main^{tree}'"));
}

#[test]
fn promise_2_a_base_that_moved_before_the_prompt_is_verified_again() {
    let project = with_counted_checks();
    let id = verified(&project);
    let ran = project.write("b/file", "later\n").commit("Later").merge(&id).exits(3).says("verified again");
    assert!(!ran.out.contains("To approve"));
    merges_after_a_second_check(&project, &id);
    assert_eq!(project.sh("cat a/file b/file"), "a\nA\nlater");
}

#[test]
fn promise_1_a_base_that_moves_under_the_prompt_voids_the_phrase() {
    let project = with_counted_checks();
    let id = verified(&project);
    let commit = || _ = project.write("b/file", "later\n").commit("Later");
    project.typed_after(&["merge", &id], &format!("birlestir {id}"), commit).exits(3).says("nothing was merged");
    project.wait(&id).exits(0);
    assert_eq!(project.sh("git log -1 --format=%s main"), "Later");
    merges_after_a_second_check(&project, &id);
}

#[test]
fn promise_1_a_run_branch_that_moves_under_the_prompt_voids_the_phrase() {
    let project = with_counted_checks();
    let id = verified(&project);
    let commit = || _ = project.sh(&format!("git switch -q takim/{id}; touch b/bad; git add .; git commit -qm Bad"));
    project.typed_after(&["merge", &id], &format!("birlestir {id}"), commit).exits(3);
    project.wait(&id).exits(4).says("the checks failed");
    assert_eq!(project.sh("git log -1 --format=%s main"), "Check");
}

#[test]
fn promise_2_verify_does_not_report_a_verdict_that_the_base_has_outrun() {
    let project = with_counted_checks();
    let id = verified(&project);
    project.write("b/bad", "").commit("Bad").takim(&["verify", &id]).exits(4).says("the checks failed");
    project.merge(&id).exits(1);
}

#[test]
fn promise_2_what_the_owner_amended_or_rewound_away_does_not_come_back() {
    for rewrite in ["git rm -q b/regret; git commit -q --amend --allow-empty -m Better", "git reset -q --hard HEAD^"] {
        let project = with_counted_checks();
        let id = verified(project.write("b/regret", "").commit("Regret"));
        project.sh(rewrite);
        project.merge(&id).exits(3);
        merges_after_a_second_check(&project, &id);
        assert_eq!(project.sh("ls b; cat a/file; git log --oneline --grep Regret main"), "file\na\nA");
    }
}

#[test]
fn a_base_that_moved_into_conflict_goes_to_a_fixer() {
    let project = Project::new();
    let id = verified(&project);
    project.write("a/file", "a\nowner\n").commit("Later").merge(&id).exits(3);
    project.wait(&id).exits(4).says("conflicts with the run branch").says("a/file").says("send it to a fixer");
    project.worker("test $TAKIM_ROLE = fixer && echo both > a/file").takim(&["retry", &id, "A"]).exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("cat a/file"), "both");
}

#[test]
fn two_runs_merge_one_after_the_other() {
    let project = Project::new();
    let (first, second) = (verified(&project), project.started(&[("B", "b")]));
    project.wait(&second).exits(0);
    project.merge(&first).exits(0);
    project.takim(&["verify", &second]).exits(0).says("1 file changed");
    project.merge(&second).exits(0);
    assert_eq!(project.sh("cat a/file b/file"), "a\nA\nb\nB");
}

#[test]
fn a_base_that_is_checked_out_elsewhere_or_nowhere_moves_and_this_checkout_stays() {
    for (leave, look) in
        [("true", "git show main:a/file"), ("git worktree add -q ../other main", "cat ../other/a/file")]
    {
        let project = Project::new();
        let id = verified(&project);
        project.sh(&format!("git switch -qc side; {leave}; echo mine > a/file"));
        project.merge(&id).exits(0);
        assert_eq!(project.sh(&format!("{look}; cat a/file; git log --format=%s HEAD")), "a\nA\nmine\nStart");
    }
}

#[test]
fn promise_6_the_owners_other_changes_survive_the_merge() {
    let project = Project::new();
    project.sh("echo staged > b/file; git add b; echo edited > b/file; touch a/untracked");
    project.merge(&verified(&project)).exits(0);
    assert_eq!(project.sh("git status -s; git show :b/file; cat b/file"), "MM b/file\n?? a/untracked\nstaged\nedited");
}

#[test]
fn promise_6_an_edited_untracked_or_ignored_file_in_the_way_stops_the_merge() {
    for (path, prepare, mend) in [
        ("a/file", "git config merge.autoStash true", "git checkout a"),
        ("a/new", "true", "rm a/new"),
        ("a/new", "echo new > .git/info/exclude", "rm a/new"),
    ] {
        let project = Project::new();
        let id = project.worker(&format!("{APPEND}; echo theirs > a/new")).started(&[("A", "a")]);
        project.wait(&id).exits(0);
        project.write(path, "mine").sh(prepare);
        project.merge(&id).exits(4).says("main was not moved").says(path);
        assert_eq!(project.sh(&format!("git log --format=%s main; git stash list; cat {path}")), "Start\nmine");
        project.sh(mend);
        project.takim(&["merge", &id]).exits(3);
        project.merge(&id).exits(0);
        assert_eq!(project.sh("cat a/new"), "theirs");
    }
}

#[test]
fn promise_1_no_hook_runs_and_nothing_is_pushed() {
    let project = Project::new();
    project.sh(r#"git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main
        for hook in pre-commit prepare-commit-msg commit-msg post-commit pre-merge-commit post-merge post-checkout \
            reference-transaction post-index-change pre-auto-gc
        do printf '#!/bin/sh\ntouch %s\nexit 1\n' $SHARED/$hook > .git/hooks/$hook; chmod +x .git/hooks/$hook; done"#);
    let id = verified(&project);
    project.merge(&id).exits(0);
    project.takim(&["cleanup", &id]).exits(0);
    assert_eq!(project.sh("ls $SHARED; git -C ../remote log --all --format=%s"), "Start");
}

#[test]
fn promise_6_the_base_does_not_move_under_the_owners_own_merge_or_rebase() {
    for (begin, end) in [("merge side", "merge --abort"), ("rebase side", "rebase --abort")] {
        let project = Project::new();
        project.sh("git switch -qc side; echo side > b/file; git commit -qam Side; git switch -q main");
        let id = verified(project.write("b/file", "main\n").commit("Main"));
        project.sh(&format!("git {begin} || echo resolved > b/file"));
        project.merge(&id).exits(4).says("main was not moved");
        assert_eq!(project.sh(&format!("cat b/file; git add b; git {end}")), "resolved");
        project.merge(&id).exits(0);
    }
}

#[test]
fn a_base_that_is_gone_is_named_and_not_made_again() {
    let project = Project::new();
    let id = verified(&project);
    project.sh("git branch -m trunk");
    project.merge(&id).exits(1).says("main");
    assert_eq!(project.sh("git branch --list main; git branch -m main"), "");
    project.merge(&id).exits(0);
}

#[test]
fn a_run_is_not_reported_as_verified_once_its_base_has_moved() {
    let project = Project::set_up("", "echo work > a/file");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0);
    project.write("b/file", "moved\n").commit("Move the base");
    let status = project.status(&id);
    assert!(status["state"] == "blocked" && status["gate"].is_null(), "{status:#}");
    project.takim(&["status"]).says("must be verified again");
    assert!(!project.wait(&id).exits(4).says(&format!("takim verify {id}")).out.contains("ready to merge"));
    project.takim(&["verify", &id]).exits(0);
    project.see_merged(&id);
}
