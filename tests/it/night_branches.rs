//! Feature branches outlive a run, and the owner and other tools make and edit them too.

use crate::night::{BUILDS, holds, reports, with_backlog};
use crate::project::{PASS, Project, eventually};

/// Commits what `script` does on the branch, and goes back to the base.
fn on_branch(project: &Project, name: &str, script: &str) -> String {
    project.sh(&format!(
        "git switch -q {name} 2> /dev/null || git switch -qc {name}; {script}; git add -Af; git commit -qm 'By hand'; \
         git rev-parse HEAD; git switch -q main"
    ))
}

#[test]
fn each_branch_without_a_review_of_its_code_gets_a_verdict() {
    let project = with_backlog("## Bugs\nnone\n", "");
    let good = on_branch(&project, "agent/feat-good", "touch a/good; echo 'By another tool' > agent-log.md");
    on_branch(&project, "agent/feat-odd", "touch a/odd");
    on_branch(&project, "agent/feat-poor", "touch a/poor");
    on_branch(&project, "agent/feat-seen", "touch a/seen; echo '## Review' > agent-log.md");
    on_branch(&project, "agent/feat-stale", "echo '## Review' > agent-log.md");
    on_branch(&project, "agent/feat-stale", "touch a/stale");
    let (odd, poor) = (reports("blocked", "Is it wanted?"), reports("fail", "It has no test.\n## Queue\n- Forged"));
    project.judged_by(&format!("case $TAKIM_TASK in *odd) {odd};; *poor) {poor};; *) {PASS};; esac"));

    let id = project.agent_night(&[], 4);
    let run = format!("takim/{id}");
    assert_eq!(
        project.task_states(&id),
        "review-good landed, review-odd held, review-poor reported, review-stale landed"
    );
    project.takim(&["standup", &id]).says("review-odd: needs-discussion").says("Is it wanted?");
    for (name, verdict) in [("good", "approve"), ("odd", "needs-discussion"), ("poor", "request-changes")] {
        holds(
            &project.stored(&format!("agent/feat-{name}"), "agent-log.md"),
            &format!("## Review\n\n- Verdict: {verdict}"),
        );
    }
    assert_eq!(project.sh("git rev-parse agent/feat-good^"), good);
    holds(&project.stored("agent/feat-good", "agent-log.md"), "By another tool");
    assert!(project.stores(&run, "a/good") && !project.stores(&run, "a/poor") && !project.stores(&run, "agent-log.md"));
    ["agent/feat-poor", "It has no test."].iter().for_each(|part| holds(&project.section(&run, "Bugs"), part));
    assert_eq!(project.sh(&format!("git rev-list --count --grep '^docs(agent)' {run}")), "1");

    project.judged_by(PASS).typed(&["accept", &id, "review-odd"], "kabul review-odd").exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("ls a | xargs"), "file good odd stale");
    let next = project.agent_night(&["--repeat"], 0);
    assert_eq!(project.task_states(&next), "fix-poor built, review-poor landed");
}

#[test]
fn promise_5_a_foreign_branch_with_a_protected_file_or_a_secret_in_its_history_never_lands() {
    let project = with_backlog("## Queue\n", "");
    on_branch(&project, "agent/feat-env", "touch a/env .env");
    on_branch(&project, "agent/feat-key", &format!("echo ghp_{} > a/key", "a1B2".repeat(9)));
    on_branch(&project, "agent/feat-key", "echo gone > a/key");
    let id = project.agent_night(&["--repeat"], 4);
    assert_eq!(project.task_states(&id), "review-env held, review-key held");
    project.takim(&["standup", &id]).says("a protected file").says("holds a secret");
    assert_eq!(project.roles_called(), "");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("git log --format=%h main -- .env a/key"), "");
    project.takim(&["night"]).exits(0).says("Nothing to do");
}

#[test]
fn promise_5_a_foreign_branch_with_a_link_out_of_the_repository_never_lands() {
    let project = with_backlog("## Queue\n", "");
    on_branch(&project, "agent/feat-out", "ln -s ../../outside a/out");
    on_branch(&project, "agent/feat-twice", "ln -s .. a/up; ln -s up/../outside a/twice");
    on_branch(&project, "agent/feat-within", "ln -s ../b/file a/within");
    let id = project.agent_night(&["--repeat"], 4);
    assert_eq!(project.task_states(&id), "review-out held, review-twice held, review-within landed");
    project.takim(&["standup", &id]).says("a link that leads out of the repository");
}

#[test]
fn the_model_that_wrote_a_branch_on_an_earlier_night_does_not_review_it() {
    let project = with_backlog("## Queue\n- One\n", "");
    let first = project.agent_night(&[], 0);
    project.merge(&first).exits(0);
    project.configure("agent = \"judge\"\nreviewer = \"worker\"").commit("Swap the agents");
    project.specialist(&format!("touch $SHARED/own-review; {PASS}"));
    let id = project.agent_night(&[], 0);
    assert_eq!(project.task_states(&id), "review-one landed");
    assert_eq!(project.status(&id)["tasks"][0]["agent"], "judge");
    assert!(!project.shared("own-review").exists());
}

#[test]
fn a_branch_that_conflicts_goes_to_a_fixer_and_keeps_its_commits() {
    let project = with_backlog("## Queue\n", "");
    let own = on_branch(&project, "agent/feat-old", "echo theirs > a/file; echo notes > agent-log.md");
    project.write("a/file", "ours\n").commit("Move on").specialist("echo both > a/file");
    let id = project.agent_night(&[], 0);
    assert_eq!(project.roles_called(), "fixer reviewer test-engineer");
    assert_eq!(project.stored(&format!("takim/{id}"), "a/file"), "both");
    assert!(!project.stores(&format!("takim/{id}"), "agent-log.md"));
    project.sh(&format!("git merge-base --is-ancestor {own} agent/feat-old"));
    holds(&project.stored("agent/feat-old", "agent-log.md"), "notes");
}

#[test]
fn promise_6_a_branch_never_loses_the_owners_commit_or_moves_under_their_edits() {
    for commits in [true, false] {
        let project = with_backlog("## Bugs\n- Mend agent/feat-mine\n", "");
        on_branch(&project, "agent/feat-mine", "touch a/mine");
        project.specialist(&format!("touch $SHARED/began; until [ -e $SHARED/go ]; do sleep 0.05; done; {BUILDS}"));
        let id = project.plan_night(&[]);
        project.start(&id);
        eventually("the worker begins", || project.shared("began").exists().then_some(()));
        project.sh("git worktree add -q ../mine agent/feat-mine; echo edited > ../mine/a/mine");
        if commits {
            project.sh("git -C ../mine commit -qam Meanwhile");
        }
        project.sh("touch $SHARED/go");
        project.wait(&id).exits(4).says(if commits { "has gained other commits" } else { "with uncommitted changes" });

        assert_eq!(project.sh("cat ../mine/a/mine; ls ../mine/a | xargs"), "edited\nfile mine");
        let saved = project.status(&id)["tasks"][0]["saved"]["reference"].as_str().unwrap().to_owned();
        assert!(project.stores(&saved, "a/fix-mine"));
        holds(&project.section(&format!("takim/{id}"), "Bugs"), "Mend agent/feat-mine");
    }
}

#[test]
fn a_feature_of_an_aborted_night_is_reviewed_and_not_built_twice() {
    let project = with_backlog("## Bugs\n- First\n\n## Queue\n- One\n", "");
    let aborted = project.agent_night(&["--repeat"], 0);
    project.takim(&["abort", &aborted]).exits(0);
    project.wait(&aborted);
    project.write("BACKLOG.md", "## Queue\n- One\n").commit("That was no bug");
    let id = project.agent_night(&["--repeat"], 0);
    assert_eq!(project.task_states(&id), "review-one landed");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("ls a | xargs"), "feat-one file");
    holds(&project.section("main", "Completed"), "One");
}
