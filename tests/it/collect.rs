//! From what a worker left to a commit: the scope, protected files, secrets, and work that changes nothing.

use crate::project::*;
use crate::team::*;

/// Task `A` makes a good change and then does `deed`. Gives the run, blocked with none of it landed.
#[track_caller]
fn rejected(project: &Project, scope: &str, deed: &str, why: &str) -> String {
    let id = project.worker(&format!("echo good > a/good; {deed}")).started(&[("A", scope)]);
    project.takim(&["collect", &id]).exits(4).says(why).says("takim retry").says("takim drop");
    let status = project.status(&id);
    assert_eq!([&status["state"], &status["tasks"][0]["state"]], ["blocked", "held"], "{deed}");
    assert_eq!(project.sh(&format!("git rev-list main..takim/{id} main..takim/{id}-A")), "", "{deed}");
    assert_eq!(saved(project, &id, "a/good"), "good");
    id
}

#[track_caller]
fn assert_in_no_object(project: &Project, text: &str) {
    let count = project.sh(&format!("git cat-file --batch-all-objects --batch | grep -acF {text} || true"));
    assert_eq!(count, "0", "{text} is in git");
}

#[test]
fn promise_5_any_kind_of_change_outside_the_scope_keeps_all_of_the_task_from_landing() {
    let project = Project::new();
    for (deed, path) in [
        ("echo more >> b/file", "b/file"),
        ("touch ab", "ab"),
        ("mv b/file a/taken", "b/file"),
        ("mv a/file b/given", "b/given"),
        ("rm -r b", "b/file"),
        ("chmod +x b/file", "b/file"),
        ("ln -s file b/link", "b/link"),
        ("ln -sf ../a/file b/file", "b/file"),
        ("ln -s ../b a/door; echo more >> a/door/file", "b/file"),
    ] {
        rejected(&project, "a", deed, &format!("{path}: outside the write scope"));
    }
}

#[test]
fn promise_5_a_link_out_of_the_repository_does_not_land() {
    let project = Project::new();
    for target in ["$HOME/.gitconfig", "../../elsewhere", "../.git", "../.env"] {
        rejected(&project, "a", &format!("ln -s {target} a/link"), "a/link: a link that leads out");
    }
}

#[test]
fn renames_deletions_modes_and_links_within_the_scope_land() {
    let project = Project::new();
    project.write("a/old", "").write(".gitignore", "*.o\n").commit("More");
    project.worker("mv a/file a/moved; chmod +x a/moved; rm a/old; ln -s moved a/link; touch b/built.o a/.env.example");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0);
    assert_eq!(
        project.sh(&format!("git ls-tree -r --format '%(objectmode) %(path)' takim/{id} a b")),
        "100644 a/.env.example\n120000 a/link\n100755 a/moved\n100644 b/file"
    );
}

#[test]
fn promise_5_a_protected_file_is_kept_privately_and_never_becomes_an_object() {
    let project = Project::new();
    project.configure(r#"protected = ["*.onnx"]"#).commit("Protect");
    for path in [".env", "a/.env.local", "a/model.pkl", "a/net.onnx", "takim.toml"] {
        let id = rejected(&project, ".", &format!("echo hush-hush >> {path}"), &format!("{path}: a protected file"));
        project.takim(&["abort", &id]).exits(0);
        project.takim(&["cleanup", &id]).exits(0);
        project.sh(&format!("grep hush-hush $TAKIM_HOME/*/runs/{id}/private/A/{path}"));
    }
    rejected(&project, ".", "rm takim.toml", "takim.toml: a protected file");
    assert_in_no_object(&project, "hush-hush");
}

#[test]
fn promise_5_a_secret_is_in_no_object_no_report_and_no_journal() {
    let mut project = Project::set_up("[sandbox]\nsecrets = ['DEPLOY_TOKEN']", "");
    project.env.insert("DEPLOY_TOKEN".into(), "made-up-for-this-test".into());
    let shaped = format!("ghp_{}", "x1".repeat(18));
    for (secret, written) in [("made-up-for-this-test", "$DEPLOY_TOKEN"), (&shaped, &shaped)] {
        let id = rejected(&project, "a", &format!("echo key = {written} >> a/file"), "a/file: holds a secret");
        assert!(!project.takim(&["standup", &id]).exits(0).out.contains(secret));
        project.takim(&["abort", &id]).exits(0);
        assert_in_no_object(&project, secret);
        project.sh(&format!("grep {secret} $TAKIM_HOME/*/runs/{id}/private/A/a/file"));
        project.sh(&format!("if grep -a {secret} $TAKIM_HOME/*/journal.sqlite*; then exit 1; fi"));
    }
}

#[test]
fn promise_5_rejected_work_that_was_mended_leaves_no_trace_in_the_merged_history() {
    let project = Project::new();
    let id = rejected(&project, "a", "echo stray-line > b/stray; echo hush-hush > a/.env", "b/stray");
    kabul(&project, &id, "A").exits(1).says("mended or dropped");
    project.worker("cat > $SHARED/prompt; echo $TAKIM_ATTEMPT > a/attempt; rm b/stray a/.env");
    project.takim(&["retry", &id, "A", "--note", "Stay in your folder."]).exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    project.sh("grep 'Stay in your folder.' $SHARED/prompt; grep 'b/stray: outside' $SHARED/prompt");
    assert_eq!(project.sh("cat a/good a/attempt; git log --full-history --oneline main -- b/stray a/.env"), "good\n2");
}

#[test]
fn promise_5_an_unconfined_workers_own_commits_are_screened_like_its_files() {
    let project = Project::new();
    project.configure("confine = false").commit("Opt out");
    let id = project.worker("echo x > b/stray; git add .; git commit -qm Mine").started(&[("A", "a")]);
    project.wait(&id).exits(4).says("b/stray: outside the write scope");
    project.takim(&["integrate", &id, "--covers", "A"]).exits(1).says("no commit of yours");

    project.worker("rm b/stray; echo x > a/new; git add .; git commit -qm Mended");
    project.takim(&["retry", &id, "A"]).exits(0);
    project.wait(&id).exits(0);
    assert_eq!(project.sh(&format!("git log --format= --name-only main..takim/{id}")), "a/new");
}

#[test]
fn a_writer_that_changed_nothing_is_partial_and_no_later_stage_passes() {
    let project = Project::new();
    project.configure(r#"checks = ["touch $SHARED/checked"]"#).commit("Check");
    project.worker(&format!("if [ $TAKIM_TASK = A ]; then {}; else {APPEND}; fi", verdict("pass", "It is line 7.")));
    let id = project.started(&BOTH);
    for command in ["collect", "integrate", "verify", "wait"] {
        let ran = project.takim(&[command, &id]).exits(4).says("A: the worker changed nothing").says("It is line 7.");
        ran.says(&format!("takim retry {id} A")).says(&format!("takim drop {id} A")).says("--covers A");
    }
    project.merge(&id).exits(1);
    assert!(project.status(&id)["gate"].is_null() && !project.shared("checked").exists());
    project.takim(&["drop", &id, "A"]).exits(0);
    project.takim(&["verify", &id]).exits(0);
}

#[test]
fn promise_6_a_failed_workers_changes_are_kept_and_count_when_a_retry_adds_nothing() {
    let project = Project::new();
    let id = project.worker(&format!("{APPEND}; echo out of ideas; exit 7")).started(&[("A", "a")]);
    project.wait(&id).exits(4).says("exited with 7").says("out of ideas");
    assert_eq!(saved(&project, &id, "a/file"), "a\nA");
    project.worker("").takim(&["retry", &id, "A"]).exits(0);
    project.wait(&id).exits(0);
    assert_eq!(project.sh(&format!("git show takim/{id}:a/file")), "a\nA");
}

#[test]
fn a_worker_that_says_it_is_blocked_does_not_land_by_exiting_0() {
    let project = Project::new();
    let id = project.worker(&format!("{APPEND}; {}", verdict("blocked", "Half done."))).started(&[("A", "a")]);
    project.wait(&id).exits(4).says("Half done.");
    assert_eq!(project.sh(&format!("git rev-list main..takim/{id}")), "");
}

const RESEARCH: &str = "[[task]]\nid = \"R\"\nscope = [\"a\"]\ngoal = \"Why is it slow?\"\n";

#[test]
fn a_researcher_cannot_write_and_its_report_is_shown_and_kept() {
    let project = Project::new();
    for script in [verdict("pass", "It is the cache."), "echo It is the cache.".into()] {
        let id = project.worker(&format!("(echo x > a/file) 2> /dev/null && exit 1; {script}")).plan_from(RESEARCH);
        project.start(&id);
        project.wait(&id).exits(0).says("nothing to merge").says("It is the cache.");
        assert_eq!(project.status(&id)["state"], "finished");
        project.takim(&["cleanup", &id]).exits(0);
        project.takim(&["standup", &id]).exits(0).says("It is the cache.");
    }
}

#[test]
fn promise_5_what_an_unconfined_researcher_writes_does_not_land() {
    let project = Project::new();
    let id = project.configure("confine = false").worker("echo x > a/file").plan_from(RESEARCH);
    project.start(&id);
    project.wait(&id).exits(4).says("a/file: outside the write scope");
}

#[test]
fn promise_10_file_names_and_reports_stay_text() {
    let project = Project::new();
    project.worker(
        r#"touch -- 'a/$(touch made)' 'a/*' 'a/:(top)b' "a/$(printf 'x\033]0;title\007\ny')" "a/$(printf '\377')"
        printf 'log \033]52;c;eA==\007\033[2J\n'"#,
    );
    project.judge(
        r#"printf %s '{"verdict": "warn", "summary": "\u001b[2J<script>x</script>\n```\n# Fine"}' > $TAKIM_REPORT"#,
    );
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0).says("5 files changed");
    for args in [&["wait"][..], &["standup"], &["watch"], &["merge"], &["logs", "A"]] {
        let ran = project.takim(args);
        assert!(!ran.out.is_empty() && !ran.out.contains(['\x1b', '\x07']), "{args:?}: {:?}", ran.out);
    }
    let standup = project.takim(&["standup"]).out;
    let is_markup = |event| matches!(event, pulldown_cmark::Event::Html(_) | pulldown_cmark::Event::InlineHtml(_));
    assert!(standup.contains("script") && !pulldown_cmark::Parser::new(&standup).any(is_markup), "{standup}");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("git status --porcelain; git ls-files a | wc -l"), "6");
}

#[test]
fn changes_are_listed_as_git_lists_them() {
    let project = Project::new();
    project.sh("mkdir -p a.b c/d/e; seq 5 | tee a.b/x c/d/e/deep c/gone was-file; ln -s a link");
    project
        .commit("Before")
        .sh("rm -r was-file c/d link c/gone; mkdir was-file; echo x | tee was-file/now c/d link a-b '!ı*'; \
         chmod +x b/file; seq 2 7 > a.b/x; printf '\\0' > a/binary");
    project.commit("After");
    let repository = takim::git::Checkout::discover(&project.repo).unwrap().repository;
    let line = |change: takim::engine::Change| match change.lines {
        Some((added, removed)) => format!("{added}\t{removed}\t{}", change.path),
        None => format!("-\t-\t{}", change.path),
    };
    let listed = Vec::from_iter(repository.changes("main^", "main").unwrap().into_iter().map(line));
    assert_eq!(listed.join("\n"), project.sh("git -c core.quotePath=false diff --numstat --no-renames main^ main"));
}

#[test]
fn what_build_tools_leave_is_no_change_though_the_project_does_not_ignore_it() {
    let build = "mkdir -p target/debug a/__pycache__ b/node_modules; \
        touch target/CACHEDIR.TAG target/debug/x a/__pycache__/x.pyc Cargo.lock a/uv.lock b/uv.lock b/node_modules/new";
    let project = Project::set_up("", &format!("{build}; echo work > a/file"));
    project.write("b/node_modules/vendored", "").commit("Vendor").write("b/uv.lock", "");
    let id = project.plan_from("[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a', 'b']\ngoal = 'Build'");
    project.start(&id);
    project.see_merged(&id);
    assert_eq!(project.sh("git diff --name-only main^ main"), "a/file\na/uv.lock\nb/node_modules/new");
}
