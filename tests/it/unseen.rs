//! What passes beside git: ignored files, warm caches, `.env`, and what the checks themselves change.

use crate::hardware::*;
use crate::project::*;
use crate::team::*;

#[test]
fn promise_6_work_that_git_ignores_is_named_at_the_gate_and_outlives_cleanup() {
    let work = "mkdir a/data a/dist; echo mine | tee a/data/table.py a/pot.obj a/dist/out a/data/x.o b/x.obj > a/file
        touch -d yesterday a/data/table.py; truncate -s 2G a/data/huge; mkdir a/data/b; touch a/data/b/CMakeCache.txt";
    let project = Project::set_up("setup = 'mkdir vendor; touch vendor/lib'", work);
    project.write(".gitignore", "data/\ndist/\nvendor/\n*.obj\n").commit("Ignore");
    let id = project.started(&[("A", "a")]);
    let named = "A wrote files that git ignores, so no commit has a/pot.obj, a/data/table.py.";
    project.wait(&id).exits(0).says(named);
    project.merge(&id).exits(0).says(named).says("a/data/huge. They are too large to keep");
    project.takim(&["cleanup", &id]).exits(0);
    let kept = project.sh("cd $TAKIM_HOME/*/runs/*/private/A; find . -type f | sort | xargs");
    assert_eq!(kept, "./a/data/table.py ./a/dist/out ./a/pot.obj ./b/x.obj");
}

#[test]
fn work_that_is_all_ignored_is_held_as_that_and_named_no_more_once_it_lands() {
    let project = Project::set_up("", "mkdir -p a/data; echo mine > a/data/table.py");
    let id = project.write(".gitignore", "data/\n").commit("Ignore").started(&[("A", "a")]);
    project.wait(&id).exits(4).says("a/data/table.py (git ignores it)").says("private/A");
    project.worker("echo '!data/' > a/.gitignore").takim(&["retry", &id, "A"]).exits(0);
    assert!(!project.wait(&id).exits(0).out.contains("git ignores"));
    project.see_merged(&id);
    assert_eq!(project.sh("git show main:a/data/table.py"), "mine");
}

#[test]
fn promise_5_a_worker_that_overwrites_the_ignore_rules_commits_nothing_that_they_hid() {
    let work =
        "echo '*.log' > .gitignore; echo more >> a/local.yml; mkdir -p a/tests/node_modules; touch a/tests/node_modules/m
        mkdir linked; echo new | tee linked/new :odd .own.json";
    let project = Project::set_up("setup = 'mkdir out; touch out/built'", work);
    project
        .write(".gitignore", "out/\n*.yml\n*.csv\n*.json\nlinked\n")
        .write(".worktreeinclude", "*.yml\n*.csv\n")
        .commit("Ignore");
    project.write("a/local.yml", "mine\n").write("b/people.csv", "mine\n").sh("ln -s b linked");
    let id = project.write(".own.json", "mine\n").started(&[("A", ".")]);
    project.wait(&id).exits(0);
    let landed = project.sh(&format!("git diff --name-only main takim/{id} | xargs"));
    assert_eq!(landed, ".gitignore .own.json :odd a/tests/node_modules/m linked/new");
}

#[test]
fn promise_2_a_reused_worktree_has_no_folder_and_no_line_end_that_a_new_clone_would_lack() {
    for work in ["rm -r a/old", "echo '* text eol=crlf' > .gitattributes"] {
        let check = "checks = ['test -d a/old && mkdir -p a/old/__pycache__ && touch a/old/__pycache__/x && grep -qx b b/file']";
        let project = Project::set_up(check, APPEND);
        project.write(".gitignore", "__pycache__/\n").write("a/old/x.py", "").commit("Package");
        project.see_merged(&project.started(&[("A", "a")]));
        project.wait(&project.worker(work).started(&[("A", ".")])).exits(4).says("the checks failed");
    }
}

#[test]
fn what_tests_left_outside_the_scope_holds_a_task_only_until_the_owner_ignores_it() {
    let project = Project::set_up("", "mkdir -p report; echo x | tee report/index > :odd; echo work > a/file");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(4).says("report/index: outside the write scope").says("takim takeover");
    project.write(".gitignore", "report/\n:odd\n").commit("Ignore");
    project.takim(&["retry", &id, "A"]).exits(0);
    project.see_merged(&id);
    assert_eq!(project.sh("git ls-files report; cat a/file"), "work");
}

#[test]
fn promise_2_no_tree_passes_on_what_was_built_from_a_file_that_it_lacks() {
    let build = "mkdir -p dist; echo >> dist/runs; wc -l < dist/runs >> $SHARED/runs; cp a/* dist; test -e dist/util";
    let project = Project::set_up(&format!("checks = ['{build}']"), "echo $TAKIM_RUN > a/file");
    project.write(".gitignore", "dist/\n").write("a/util", "needed\n").commit("Build");
    (0..2).for_each(|_| project.see_merged(&project.started(&[("A", "a")])));
    // The first worktree is new. The second run checks with its output, and then without.
    assert_eq!(project.sign("runs"), "1\n2\n1\n");
    project.wait(&project.worker("rm a/util").started(&[("A", "a")])).exits(4).says("the checks failed");
}

#[test]
fn promise_2_packages_and_objects_are_kept_for_a_warm_check_and_never_for_the_deciding_one() {
    let build = "echo :$(ls -d .venv x.o) >> $SHARED/kept; mkdir -p .venv; touch .venv/pyvenv.cfg x.o";
    let project = Project::set_up(&format!("checks = ['{build}']"), "");
    project.write(".gitignore", ".venv\n*.o\n").commit("Ignore");
    for changed in ["file", "requirements-dev.txt", "x.h"] {
        project.see_merged(&project.worker(&format!("echo more >> a/{changed}")).started(&[("A", "a")]));
    }
    assert_eq!(project.sign("kept"), ":\n:.venv x.o\n:\n:.venv x.o\n:\n");
}

pub const FORMATS: &str = "checks = ['sed -i s/bad/good/ a/file; date +%N | tee a/timing.json > b/file; chmod +x a/file', 'grep -q good a/file']";

#[test]
fn promise_2_checks_that_rewrite_the_work_have_not_passed_it() {
    let project = Project::set_up(FORMATS, "echo bad | tee a/timing.json > a/file");
    let id = project.started(&[("A", "a")]);
    let said = project.wait(&id).exits(4).says("they rewrote a/file").out;
    assert!(!said.contains("check passed") && !said.contains("b/file"), "{said}");
    project.worker("cat > $SHARED/told; echo good > a/file").takim(&["retry", &id, "A"]).exits(0);
    project.see_merged(&id);
    assert!(project.sign("told").contains("keep what they change"));
}

#[test]
fn a_failure_far_above_the_end_of_the_log_is_shown_with_it() {
    let check = "checks = ['seq 50; printf \"not %s 51 the sky\\n\" ok; seq 52 200; exit 1']";
    let project = Project::set_up(check, APPEND);
    project.wait(&project.started(&[("A", "a")])).exits(4).says("not ok 51 the sky").says("│ 200\n");
}

#[test]
fn a_team_runs_gate_says_that_a_test_was_removed() {
    let project = Project::set_up("", "rm a/test_sky.py");
    project.write("a/test_sky.py", "def test_sky():\n    assert sky()\n").commit("Test");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0).says("A seems to weaken a test or check, in a/test_sky.py");
}

#[test]
fn a_plan_says_what_the_run_will_not_see() {
    let project = renderer(RENDER, "");
    let plan = |from: &str, to: &str| {
        project.sh(&format!("git checkout -q takim.toml; sed -i \"s|{from}|{to}|\" takim.toml"));
        project.write("../plan.toml", "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Do.'");
        project.takim(&["plan", "../plan.toml"])
    };
    assert!(!plan("'a'", "'*.png'").exits(0).says("changes to **/*.png").out.contains("\n!"));
    plan("'a'", "'src'").exits(0).says("`src` in [hardware] `paths` matches no file");
    plan("'reference'", "'references'").exits(2).says("Did you mean reference?");
    plan("'reference'", "'golden'").exits(0).says("no render will be compared");
    project.sh("cp -r reference golden; echo edit > b/file");
    plan("'reference'", "'golden'").exits(2).says("Commit the images");
    plan("'a'", "'a'").exits(0).says("will not see 1 uncommitted file, such as b/file");
}
