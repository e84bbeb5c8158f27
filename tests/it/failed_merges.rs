//! Merges that overlap, and fast-forwards of the owner's checkout that fail partway.

use std::thread;

use crate::probe::RENDEZVOUS;
use crate::project::{Project, eventually};

/// Modifies, deletes and adds files, changes a mode, and swaps files with directories. git writes `a/zz-slow` last.
const WORKER: &str = "cd a; echo work > file; chmod +x mode; rm -r deleted to-file to-directory; touch to-file
    mkdir -p new/nested to-directory; echo new | tee new/nested/file to-directory/file > zz-slow; ln -s file link";

/// Returns a project with uncommitted changes, and its verified run.
fn create_verified_run() -> (Project, String) {
    let project = Project::new();
    for path in ["a/mode", "a/deleted/file", "a/to-file/file", "a/to-directory"] {
        project.write(path, path);
    }
    project.write(".gitattributes", "zz-slow filter=slow\n").commit("Add files");
    let id = project.worker(WORKER).started(&[("A", "a")]);
    project.wait(&id).exits(0);
    project.sh("echo staged > b/file; git add b; echo edited > b/file; touch a/untracked; chmod 600 a/file
        chmod 700 a/deleted; git update-index --assume-unchanged a/mode; git status");
    (project, id)
}

/// Returns the index entries, and the type, mode, content and modification time of everything in the checkout.
fn describe_checkout(project: &Project) -> String {
    project.sh("git ls-files --stage -v; git diff-files --name-only
        find a b -type d -printf '%p %m\\n' -o -printf '%p %y %m %T@\\n' | sort; find a b -type f | sort | xargs cksum")
}

/// Merges the run `id`, and runs `script` when git has written every file except `a/zz-slow`. Returns the exit code.
fn merge_with_interruption(project: &Project, id: &str, script: &str) -> i32 {
    project.sh(&format!("git config filter.slow.smudge '{RENDEZVOUS}; cat'"));
    thread::scope(|scope| {
        let merge = scope.spawn(|| project.merge(id).code);
        project.sign("here");
        project.sh(script);
        project.give_sign("go");
        merge.join().unwrap()
    })
}

#[test]
fn promise_6_failed_fast_forward_restores_the_index_and_the_files() {
    let mut failures = vec![
        ("touch .git/refs/heads/main.lock", "rm .git/refs/heads/main.lock"),
        ("touch .git/index.lock", "rm .git/index.lock"),
        (
            "git config filter.slow.required true; git config filter.slow.smudge false",
            "git config --remove-section filter.slow",
        ),
    ];
    // Directory permissions do not apply to root.
    if !rustix::process::geteuid().is_root() {
        failures.push(("chmod 500 a", "chmod 755 a"));
    }
    for (break_script, repair_script) in failures {
        let (project, id) = create_verified_run();
        project.sh(break_script);
        let expected = describe_checkout(&project);
        project.merge(&id).exits(4).says("main was not moved").says("is as it was");
        assert_eq!(describe_checkout(&project), expected, "{break_script}");

        project.sh(repair_script);
        project.merge(&id).exits(0);
        assert_eq!(project.sh("git status --porcelain; cat a/file"), "MM b/file\n?? a/untracked\nwork");
    }
}

#[test]
fn promise_6_base_that_moves_during_the_fast_forward_restores_the_checkout_and_is_verified_again() {
    let (project, id) = create_verified_run();
    let expected = describe_checkout(&project);
    let move_base = "git update-ref refs/heads/main $(git commit-tree -p main -m Other 'main^{tree}')";
    assert_eq!(merge_with_interruption(&project, &id, move_base), 3);
    assert_eq!(describe_checkout(&project), expected);
    project.see_merged(&id);
    assert_eq!(project.sh("git log -1 --format=%s main^"), "Other");
}

#[test]
fn promise_6_edit_during_a_failed_fast_forward_is_kept() {
    let (project, id) = create_verified_run();
    assert_eq!(merge_with_interruption(&project, &id, "echo mine > a/file; touch .git/refs/heads/main.lock"), 4);
    assert_eq!(project.sh("git status --porcelain; cat a/file"), " M a/file\nMM b/file\n?? a/untracked\nmine");
}

#[test]
fn promise_7_checkout_is_restored_when_the_base_moved_after_a_crash_in_the_fast_forward() {
    let (project, id) = create_verified_run();
    let expected = describe_checkout(&project);
    project.sh(&format!("git config filter.slow.smudge '{RENDEZVOUS}; cat'"));
    thread::scope(|scope| {
        scope.spawn(|| project.merge(&id));
        project.sign("here");
        project.cut_the_power();
    });
    project.give_sign("go");
    project.sh("git update-ref refs/heads/main $(git commit-tree -p main -m Other 'main^{tree}')");
    project.takim(&["resume", &id]).exits(0);
    project.wait(&id).exits(0).says("ready to merge");
    assert_eq!(describe_checkout(&project), expected);
}

#[test]
fn second_merge_waits_for_the_first_and_is_verified_again() {
    let (project, first_id) = create_verified_run();
    let second_id = project.worker("touch b/second").started(&[("B", "b")]);
    project.wait(&second_id).exits(0);
    project.sh(&format!("git config filter.slow.smudge '{RENDEZVOUS}; cat'"));
    thread::scope(|scope| {
        scope.spawn(|| project.merge(&first_id).exits(0));
        project.sign("here");
        scope.spawn(|| project.merge(&second_id).exits(3).says("verified again"));
        eventually("the second run tries to move the base", || {
            let run = project.replayed(&second_id);
            run.steps.iter().any(|step| matches!(step.action, takim::engine::Action::Advance { .. })).then_some(())
        });
        project.give_sign("go");
    });
    assert_eq!(project.sh("git status --porcelain"), "MM b/file\n?? a/untracked");
    project.see_merged(&second_id);
    assert_eq!(project.sh("cat a/file; ls b | xargs"), "work\nfile second");
}
