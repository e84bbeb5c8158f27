//! Landing on the run branch, the checks, and the ways forward from a conflict or a failure.

use crate::project::*;
use crate::team::*;

/// The owner changes `a/file` on the base while task `A` is at work on it.
fn conflicted(project: &Project) -> String {
    let id = project.worker(&format!("{HOLD}; {APPEND}")).started(&[("A", "a")]);
    await_hold(project);
    project.write("a/file", "a\nowner\n").commit("Meanwhile");
    release(project);
    project.takim(&["integrate", &id]).exits(4).says("conflict").says("a/file").says("send it to a fixer");
    id
}

/// Task `B` breaks the check.
fn failing(project: &Project) -> String {
    project
        .configure(r#"checks = ["true", "seq 5000; ! grep -H B b/file", "! grep -q B b/file || touch $SHARED/third"]"#)
        .commit("Check");
    let id = project.worker(APPEND).judge(&format!("touch $SHARED/judged; {PASS}")).started(&BOTH);
    let ran = project.takim(&["integrate", &id]).exits(4).says("the checks failed").says("b/file:B").says("--recheck");
    assert!(ran.out.lines().count() < 200, "more than the end of the log");
    id
}

#[test]
fn promise_2_the_checks_see_the_commit_and_nothing_else() {
    let project = Project::new();
    project.configure(r#"checks = ["git rev-parse HEAD > $SHARED/seen; git status -s --ignored >> $SHARED/seen"]"#);
    project.write(".gitignore", "*.o\n").commit("Check").write("b/file", "uncommitted");
    let id = project.worker(&format!("{APPEND}; touch a/helps.o")).started(&[("A", "a")]);
    project.wait(&id).exits(0);
    assert_eq!(project.sh("cat $SHARED/seen"), project.sh(&format!("git rev-parse takim/{id}")));
}

#[test]
fn promise_2_what_one_check_run_changed_does_not_help_the_next() {
    let project = Project::new();
    project.configure(r#"checks = ["test -e new || grep fixed b/file || { touch new; echo fixed > b/file; false; }"]"#);
    let id = project.commit("Check").worker(APPEND).started(&[("A", "a")]);
    project.wait(&id).exits(4);
    project.takim(&["integrate", &id, "--recheck"]).exits(4);
}

#[test]
fn promise_2_a_failed_check_stops_the_run_and_cannot_be_accepted() {
    let project = Project::new();
    let id = failing(&project);
    project.takim(&["collect", &id]).exits(0);
    project.takim(&["verify", &id]).exits(4);
    project.merge(&id).exits(1);
    kabul(&project, &id, "B").exits(1);
    assert_eq!(project.sh("ls $SHARED"), "");
}

#[test]
fn the_owner_can_repair_the_run_branch_and_check_again() {
    let project = Project::new();
    let id = failing(&project);
    project.sh(&format!("git switch -q takim/{id}; echo repaired > b/file; git commit -qam Repair"));
    project.takim(&["integrate", &id, "--recheck"]).exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("git show main:a/file main:b/file"), "a\nA\nrepaired");
}

#[test]
fn a_retry_after_a_failed_check_is_told_why_and_builds_on_the_run_branch() {
    let project = Project::new();
    let id = failing(&project);
    project.worker("grep b/file:B && cp a/file b/seen && echo mended > b/file");
    project.takim(&["retry", &id, "B"]).exits(0);
    project.wait(&id).exits(0);
    assert_eq!(project.sh(&format!("git show takim/{id}:b/seen takim/{id}:b/file")), "a\nA\nmended");
}

#[test]
fn nothing_of_a_dropped_task_is_in_the_merged_history() {
    let project = Project::new();
    let id = failing(&project);
    for _ in 0..2 {
        project.takim(&["drop", &id, "B"]).exits(0);
    }
    project.wait(&id).exits(0).says("1 file changed");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("git log -m --format= --name-only main^..main | sort -u"), "a/file");
    assert!(!project.sh("git log --format=%B main").contains("Change b"));
    assert_eq!(project.sh(&format!("git show takim/{id}-B:b/file")), "b\nB");
}

#[test]
fn dropping_every_task_leaves_nothing_to_merge() {
    let project = Project::new();
    let id = verified(&project);
    project.takim(&["drop", "A"]).exits(0);
    project.wait(&id).exits(0).says("nothing to merge");
    project.merge(&id).exits(1);
}

#[test]
fn a_conflict_goes_to_a_fixer_who_may_leave_no_markers() {
    let project = Project::new();
    let id = conflicted(&project);
    project.worker("").takim(&["retry", &id, "A"]).exits(0);
    project.wait(&id).exits(4).says("still has conflict markers");
    project.worker(r#"test $TAKIM_ROLE = fixer && grep -q Conflicts && sed -i '/^[<=>]/d' a/file"#);
    project.takim(&["retry", &id, "A"]).exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("cat a/file"), "a\nowner\nA");
}

#[test]
fn the_owner_can_resolve_a_conflict_by_merging_on_the_run_branch() {
    let project = Project::new();
    let id = conflicted(&project);
    project.takim(&["integrate", &id, "--recheck"]).exits(4).says("a/file");
    project.sh(&format!(
        "git switch -q takim/{id}; git merge takim/{id}-A || echo both > a/file; git commit -qam Both; git switch -q main"
    ));
    project.takim(&["integrate", &id, "--recheck"]).exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("cat a/file"), "both");
}

#[test]
fn a_task_can_be_finished_by_hand_on_the_run_branch_or_in_its_worktree() {
    for in_worktree in [false, true] {
        let project = Project::new();
        let id = project.started(&[("A", "a")]);
        project.wait(&id).exits(4);
        project.takim(&["integrate", &id, "--covers", "A"]).exits(1).says("no commit of yours");
        project.takim(&["integrate", &id, "--covers", "Z"]).exits(1).says("Z");
        let go = match in_worktree {
            true => format!("cd {}", project.status(&id)["tasks"][0]["worktree"]),
            false => format!("git switch -q takim/{id}"),
        };
        project.sh(&format!("{go}; echo by hand > a/file; git commit -qam 'By hand'"));
        for _ in 0..2 {
            project.takim(&["integrate", &id, "--covers", "A"]).exits(0);
            project.wait(&id).exits(0).says("1 landed");
        }
        project.merge(&id).exits(0);
        assert_eq!(project.sh("git show main:a/file"), "by hand");
    }
}

#[test]
fn dropping_a_task_at_work_ends_its_worker_and_keeps_what_it_left() {
    let project = Project::new();
    let id = project.worker(&format!("{APPEND}; if [ $TAKIM_TASK = A ]; then {HOLD}; fi")).started(&BOTH);
    await_hold(&project);
    project.takim(&["retry", &id, "A"]).exits(1).says("still being worked on");
    project.takim(&["drop", &id, "A"]).exits(0);
    project.wait(&id).exits(0).says("1 file changed").says("kept at");
    assert_eq!(saved(&project, &id, "a/file"), "a\nA");
}

#[test]
fn a_dropped_task_can_be_brought_back() {
    let project = Project::new();
    let id = failing(&project);
    project.takim(&["drop", &id, "B"]).exits(0);
    project.wait(&id).exits(0);
    project.worker("sed -i s/B/mended/ b/file").takim(&["retry", &id, "B"]).exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("cat b/file"), "b\nmended");
}

#[test]
fn promise_6_a_drop_keeps_the_owners_repair_and_waits_while_the_run_branch_is_checked_out() {
    let project = Project::new();
    let id = failing(&project);
    project
        .sh(&format!("git switch -q takim/{id}; touch repair; git add .; git commit -qm Repair; echo mine > b/file"));
    project.takim(&["drop", &id, "B"]).exits(0);
    project.wait(&id).exits(4).says("checked out").says("--recheck");
    assert_eq!(project.sh("cat b/file; git switch -qf main"), "mine");
    project.takim(&["integrate", &id, "--recheck"]).exits(0);
    assert_eq!(project.sh(&format!("git diff --name-only main takim/{id}")), "a/file\nrepair");
}

#[test]
fn promise_6_what_the_owner_left_uncommitted_in_a_tasks_worktree_is_kept() {
    let project = Project::new();
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(4);
    project.sh(&format!("echo by hand > {}/a/file", project.status(&id)["tasks"][0]["worktree"]));
    project.takim(&["drop", &id, "A"]).exits(0);
    project.wait(&id).exits(0);
    project.takim(&["cleanup", &id]).exits(0);
    assert_eq!(saved(&project, &id, "a/file"), "by hand");
}

#[test]
fn with_no_checks_the_plan_the_gate_the_standup_and_the_merge_commit_say_so() {
    let project = Project::new();
    project.sh("sed -i /^checks/d takim.toml");
    let id = project.commit("No checks").worker(APPEND).plan(&[("A", "a")]);
    project.typed(&["start", &id], &format!("baslat {id}")).exits(0).says("No checks will run");
    project.wait(&id).exits(0);
    project.merge(&id).exits(0).says("No checks ran");
    project.takim(&["standup", &id]).exits(0).says("No checks ran");
    assert!(project.sh("git log -1 --format=%B").contains("No checks ran"));
}

#[test]
fn docs_checks_stand_in_only_for_a_change_to_documentation_alone() {
    let project = Project::new();
    project.configure("checks = [\"false\"]\ndocs_checks = [\"true\"]").commit("Check");
    for (file, code) in [("a/notes.md", 0), ("a/notes.md a/notes.txt", 4)] {
        project.wait(&project.worker(&format!("touch {file}")).started(&[("A", "a")])).exits(code);
    }
}
