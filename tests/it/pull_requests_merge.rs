//! `birlestir` for a run with pull requests: what reaches the base on GitHub, and what keeps it from there.

use serde_json::{Value, json};

use crate::project::*;
use crate::publish::pushed;
use crate::pull_requests::{approved, on_github};

fn there(project: &Project, what: &str) -> String {
    project.sh(&format!("git -C ../o/r.git rev-parse {what}"))
}

#[test]
#[ignore = "needs gh"]
fn promise_2_a_base_that_moved_on_github_is_taken_in_and_verified_before_anything_is_merged() {
    let (project, hub) = on_github("", &["pkg1", "pkg2"], "");
    let id = approved(&project);
    project.wait(&id).exits(0);
    project
        .sh("git clone -q ../o/r.git ../other; cd ../other; echo theirs > b/file; git commit -qam Theirs; git push -q");
    let (ours, theirs) = (project.sh("git rev-parse main"), there(&project, "main"));
    project.merge(&id).exits(4).says("This moves main on origin").says("git pull origin main");
    assert_eq!((project.sh("git rev-parse main"), there(&project, "main")), (ours, theirs));

    project.sh("git pull -q origin main");
    project.merge(&id).exits(3).says("verified again");
    project.wait(&id).exits(0);
    let tested = project.status(&id)["run_pull_request"].clone();
    project.merge(&id).exits(0).says("Merged into main");
    assert_eq!(there(&project, "main"), project.sh("git rev-parse main"));
    assert_eq!((&tested["commit"], &tested["ci_passed"]), (&json!(there(&project, "main^2")), &json!(true)));
    assert_eq!(there(&project, "main^{tree}"), there(&project, "main^2^{tree}"));
    assert_eq!(project.sh("cat a/pkg1 a/pkg2 b/file"), "work\nwork\ntheirs");
    assert_eq!(hub.api().pulls().iter().filter(|pull| pull["merged_at"].is_string()).count(), 3);
}

#[test]
#[ignore = "needs gh"]
fn promise_2_a_base_that_moves_on_github_at_the_last_moment_is_left_as_it_is() {
    let (project, _hub) = on_github("", &["pkg1"], "");
    let id = approved(&project);
    project.wait(&id).exits(0);
    let race = "cd $HOME/../o/r.git; git update-ref refs/heads/main $(git commit-tree -p main -m Theirs 'main^{tree}')";
    project.write("../ssh.sh", &format!("{race}; cd ../..; eval \"$2\""));
    project.merge(&id).exits(4).says("has commits that yours lacks");
    assert_eq!(project.sh("git -C ../o/r.git log -1 --format=%s main; git log -1 --format=%s"), "Theirs\nSpecs");
}

#[test]
#[ignore = "needs gh"]
fn protection_is_respected_even_where_the_remote_would_take_the_push() {
    let (project, hub) = on_github("", &["pkg1"], "");
    let (id, base) = (approved(&project), there(&project, "main"));
    project.wait(&id).exits(0);
    let is_refused = |why: &str| {
        project.merge(&id).exits(4).says(why).says(&format!("takim merge {id}"));
        assert_eq!([there(&project, "main"), project.sh("git rev-parse main")], [&*base; 2]);
    };
    for (fields, why) in [
        (json!({"mergeable_state": "blocked"}), "blocked by the protection of main"),
        (json!({"mergeable_state": "behind"}), "GitHub calls it behind"),
        (json!({"draft": true}), "is a draft"),
        (json!({"head": {"ref": "theirs", "sha": "0123456789"}}), "head is 0123456789 instead"),
    ] {
        hub.api().pull_fields = fields;
        is_refused(why);
    }
    hub.api().pull_fields = Value::Null;
    let (protected, linear) = (json!({"protected": true}), json!({"required_linear_history": {"enabled": true}}));
    let queue = json!({"data": {"repository": {"mergeQueue": {"id": "Q"}}}});
    for (settings, why) in [
        (json!({"": {"allow_merge_commit": false}}), "only squash or rebase"),
        (json!({"rules/branches/main": [{"type": "deletion"}, {"type": "merge_queue"}]}), "has a merge queue"),
        (json!({"branches/main": protected, "graphql": queue}), "has a merge queue"),
        (json!({"branches/main": protected, "branches/main/protection": linear}), "linear history"),
    ] {
        hub.api().settings = settings;
        is_refused(why);
    }
    project.takim(&["overnight"]).exits(0).says("linear history, so you will have to merge");
    hub.api().settings = json!({"branches/main": protected});
    hub.api().ci = |_| "test:success late:failure";
    is_refused("no longer a pass: failed: late");
    hub.api().ci = |_| "test:success";
    project.write("../o/r.git/hooks/pre-receive", "#!/bin/sh\necho GH006: Protected branch update failed; exit 1");
    project.sh("chmod +x ../o/r.git/hooks/pre-receive");
    is_refused("GH006");
    project.sh("rm ../o/r.git/hooks/pre-receive");
    project.merge(&id).exits(0);
    assert_eq!(there(&project, "main^"), base);
}

#[test]
#[ignore = "needs gh"]
fn a_pull_request_that_the_owner_squashed_there_ends_the_run_once_it_is_pulled() {
    let (project, _hub) = on_github("", &["pkg1"], "");
    let id = approved(&project);
    project.wait(&id).exits(0);
    project.sh(&format!("git push -q origin $(git commit-tree -p main -m Squashed takim/{id}^{{tree}}):main"));
    project.sh("git pull -q origin main");
    project.merge(&id).exits(3);
    project.wait(&id).exits(0).says("nothing to merge");
}

#[test]
#[ignore = "needs gh"]
fn a_run_branch_that_was_rebuilt_gets_a_new_name_and_the_dropped_work_never_reaches_the_base() {
    let (project, hub) = on_github("", &["pkg1", "pkg2"], "");
    let id = approved(&project);
    project.wait(&id).exits(0);
    let before = pushed(&project);
    project.takim(&["drop", &id, "pkg1"]).exits(0);
    project.wait(&id).exits(0);
    assert!(before.lines().all(|line| pushed(&project).contains(line)));
    project.merge(&id).exits(0);
    assert_eq!(there(&project, "main^2"), there(&project, &format!("takim/{id}+2")));
    assert_eq!(project.sh("git -C ../o/r.git log --format=%s main -- a/pkg1"), "");
    let replaced = hub.api().pulls()[2].clone();
    assert!(replaced["state"] == "closed" && replaced["merged_at"].is_null(), "{replaced}");
}

#[test]
#[ignore = "needs gh"]
fn promise_1_merging_there_unattended_takes_both_standing_phrases_and_ci_on_the_run_branch() {
    for (is_green, merges) in [(true, "2"), (false, "0")] {
        let (project, hub) = on_github("merge = 'auto'", &["pkg1"], "*:pkg2) echo more > b/file;;");
        project.write("specs/pkg2-later.md", "**Status:** open\n**Depends on:** pkg1").commit("Later");
        if !is_green {
            hub.api().ci = |look| if look.branch.contains("-pkg") { "test:success" } else { "ext/all:failure" };
        }
        let id = project.night(&[]);
        project.merge(&id).exits(0);
        crate::publish::publish(&project, &id).exits(0);
        let ran = project.wait(&id).says("2 landed");
        if is_green {
            ran.exits(0)
        } else {
            ran.exits(4).says("CI failed: ext/all")
        };
        assert_eq!(project.sh("git -C ../o/r.git rev-list --count --first-parent --merges main"), merges);
    }
}

#[test]
#[ignore = "needs gh"]
fn promise_7_a_power_cut_between_the_two_bases_merges_nothing_twice() {
    let (project, _hub) = on_github("", &["pkg1"], "");
    let id = approved(&project);
    project.wait(&id).exits(0);
    project.write("../o/r.git/hooks/post-receive", &format!("#!/bin/sh\n{}", crate::probe::RENDEZVOUS));
    project.sh("chmod +x ../o/r.git/hooks/post-receive");
    std::thread::scope(|scope| {
        scope.spawn(|| project.merge(&id));
        project.sign("here");
        project.kill_everything();
    });
    let merge = there(&project, "main");
    assert_ne!(project.sh("git rev-parse main"), merge);
    project.takim(&["resume", &id]).exits(0);
    project.wait(&id).exits(0).says("Merged into main");
    assert_eq!([there(&project, "main"), project.sh("git rev-parse main")], [&*merge; 2]);
}

#[test]
#[ignore = "needs gh"]
fn promise_6_uncommitted_files_keep_the_owners_base_where_it_is_and_a_pull_completes_the_merge() {
    let (project, _hub) = on_github("", &["pkg1"], "");
    let id = approved(&project);
    project.wait(&id).exits(0);
    project.write("a/pkg1", "mine").merge(&id).exits(4).says("has the merge, but yours does not");
    assert_eq!(project.sh("cat a/pkg1; rm a/pkg1; git pull -q origin main; cat a/pkg1"), "minework");
    project.merge(&id).exits(3);
    project.wait(&id).exits(0).says("nothing to merge");
}
