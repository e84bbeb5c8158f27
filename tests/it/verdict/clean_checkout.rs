//! Only a clean checkout opens the merge gate, and a slow project pays for few of them.

use serde_json::json;

use super::{
    AUTO_MERGE, EXIT_BLOCKED, WAIT_FOR_APPROVAL, assert_passes_in_fresh_clone, count_lines, list_action_items,
    start_with_standing_approval,
};
use crate::overnight::{ALONE, specs};
use crate::project::{PASS, Project};

/// Generates one ignored file for each line of `schema`, and needs `gen/user`. It logs each cold build.
const BUILD_SCRIPT: &str = "[ -d gen ] || echo cold >> $SHARED/builds
mkdir -p gen && for name in $(cat schema); do touch gen/$name; done && test -e gen/user";
const BUILD_CHECK: &str = "checks = ['sh build.sh']";
/// Passes only while `gen/user` is left from an earlier commit.
const BREAK_SCHEMA: &str = "echo account > schema";

fn add_generator(project: &Project) -> &Project {
    project.write("build.sh", BUILD_SCRIPT).write("schema", "user\n").write(".gitignore", "gen/\n").commit("Generator")
}

/// Returns a project whose check worktree has the output of an earlier run.
fn create_warm_project(settings: &str) -> Project {
    let project = Project::new();
    add_generator(project.configure(settings)).worker("echo first >> b/file");
    project.see_merged(&project.started(&[("FIRST", "b")]));
    project
}

#[test]
fn promise_2_team_run_that_passes_only_warm_is_held_for_the_responsible_task() {
    let project = create_warm_project(BUILD_CHECK);
    project.worker(&format!("case $TAKIM_TASK in GOOD) echo more >> a/file;; *) {BREAK_SCHEMA};; esac"));
    let run_id = project.started(&[("GOOD", "a"), ("STALE", "schema")]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("fail in a clean checkout");
    assert_eq!(list_action_items(&project, &run_id)[0]["tasks"], json!(["STALE"]));
    assert_eq!(project.status(&run_id)["gate"], json!(null));

    project.takim(&["drop", &run_id, "STALE"]).exits(0);
    project.wait(&run_id).exits(0);
    assert_eq!(project.status(&run_id)["evidence"]["clean"], true);
    project.merge(&run_id).exits(0).says("passed in a clean checkout");
    assert_passes_in_fresh_clone(&project, "sh build.sh && grep -q more a/file");
}

#[test]
fn reuse_build_accepts_a_warm_pass_and_says_so_in_plan_and_gate() {
    let project = create_warm_project(&format!("{BUILD_CHECK}\nreuse_build = true"));
    let run_id = project.worker(BREAK_SCHEMA).plan(&[("STALE", "schema")]);
    project.typed(&["start", &run_id], &format!("baslat {run_id}")).exits(0).says("reuse_build = true");
    project.wait(&run_id).exits(0);
    assert_eq!(project.status(&run_id)["evidence"]["clean"], false);
    project.merge(&run_id).exits(0).says("earlier build output (reuse_build = true)");
    assert_eq!(count_lines(&project, "builds"), 1);
}

#[test]
fn team_run_overlaps_its_clean_check_with_the_verifier() {
    let project = create_warm_project(BUILD_CHECK);
    let wait_for = |name: &str| format!("until [ -e $SHARED/{name} ]; do sleep 0.02; done");
    let cold_build = format!("[ -d gen ] || {{ touch $SHARED/building; {}; }}", wait_for("verifying"));
    project.write("build.sh", &format!("{cold_build}\n{BUILD_SCRIPT}")).commit("Wait for the verifier");
    project.judge(&format!("touch $SHARED/verifying; {}; {PASS}", wait_for("building")));
    project.see_merged(&project.worker("echo more >> a/file").started(&[("A", "a")]));
}

#[test]
fn overnight_run_pays_for_two_cold_builds() {
    let chain = [("pkg1", ""), ("pkg2", "**Depends on:** pkg1"), ("pkg3", "**Depends on:** pkg2")];
    let project = specs(&format!("{BUILD_CHECK}\n{ALONE}"), &chain, "");
    let run_id = add_generator(&project).night(&[]);
    project.see_merged(&run_id);
    assert_eq!(project.states(&run_id), "pkg1 landed, pkg2 landed, pkg3 landed");
    assert_eq!(count_lines(&project, "builds"), 2);
}

#[test]
fn promise_2_overnight_task_that_passes_only_warm_comes_off_and_the_rest_merge() {
    let after = |id: &str| format!("**Depends on:** {id}");
    let specs_in_order = [("pkg1", ""), ("pkg2", &after("pkg1")), ("pkg3", &after("pkg2")), ("pkg4", &after("pkg1"))];
    let cases = format!("implementer:pkg2) {BREAK_SCHEMA};;");
    let project = specs(&format!("{BUILD_CHECK}\n{ALONE}"), &specs_in_order, &cases);
    let run_id = add_generator(&project).night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED);
    assert_eq!(project.states(&run_id), "pkg1 landed, pkg2 held, pkg3 unfinished, pkg4 landed");
    assert_eq!(project.turns_of("implementer").len(), 4);

    project.merge(&run_id).exits(0);
    assert_passes_in_fresh_clone(&project, "sh build.sh && test -e a/pkg1 && test -e a/pkg4 && test ! -e a/pkg3");
    assert_eq!(project.sh("grep -l done specs/*"), "specs/pkg1-work.md\nspecs/pkg4-work.md");
}

#[test]
fn requeued_task_lands_again_with_its_dependant_once_a_fixer_repairs_it() {
    let cases = format!("implementer:pkg1) {BREAK_SCHEMA};; fixer:pkg1) echo user >> schema;;");
    let project = specs(&format!("{BUILD_CHECK}\n{ALONE}"), &[("pkg1", ""), ("pkg2", "**Depends on:** pkg1")], &cases);
    let run_id = add_generator(&project).night(&[]);
    project.see_merged(&run_id);
    assert_eq!(project.turns_of("fixer"), ["pkg1"]);
    assert_passes_in_fresh_clone(&project, "sh build.sh && test -e gen/account && test -e a/pkg2");
}

#[test]
fn promise_2_automatic_merge_needs_a_clean_pass() {
    let cases = format!("implementer:pkg1) {WAIT_FOR_APPROVAL}; {BREAK_SCHEMA};;");
    let project = specs(&format!("{BUILD_CHECK}\n{AUTO_MERGE}"), &[("pkg1", "")], &cases);
    let run_id = start_with_standing_approval(add_generator(&project));
    project.wait(&run_id).exits(EXIT_BLOCKED);
    assert_eq!(project.states(&run_id), "pkg1 held");
    assert_passes_in_fresh_clone(&project, "sh build.sh");
}

const BUILDING_GATE: &str = "[hardware]\nbuild = 'sh build.sh'\ncommand = 'true'\nlook = false";

#[test]
fn promise_2_team_hardware_gate_builds_in_a_clean_checkout() {
    let project = create_warm_project(BUILDING_GATE);
    let run_id = project.worker(BREAK_SCHEMA).started(&[("STALE", "schema")]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("the hardware gate failed");
}

#[test]
fn promise_2_overnight_task_that_passes_only_a_warm_hardware_gate_comes_off() {
    let settings = format!("{ALONE}\n{BUILDING_GATE}\n[limits]\nfixes = 0");
    let cases = format!("implementer:pkg2) {BREAK_SCHEMA};;");
    let project = specs(&settings, &[("pkg1", ""), ("pkg2", "**Depends on:** pkg1")], &cases);
    let run_id = add_generator(&project).night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED);
    assert_eq!(project.states(&run_id), "pkg1 landed, pkg2 held");
    project.merge(&run_id).exits(0);
    assert_passes_in_fresh_clone(&project, "sh build.sh && test -e a/pkg1");
}

#[test]
fn promise_2_no_state_of_an_earlier_check_reaches_a_clean_one() {
    for state in ["$XDG_CACHE_HOME/tool", "ignored/empty", "$CARGO_TARGET_DIR./ignored"] {
        // It passes if the base created the state, or while the state is left.
        let check = format!("if [ -e create ]; then mkdir -p {state}; fi; test -d {state}");
        let mut project = Project::new();
        project.env.insert("CARGO_TARGET_DIR".into(), project.shared("").display().to_string());
        project.configure(&format!("checks = [{check:?}]")).write("create", "").write(".gitignore", "ignored/\n");
        project.commit("State").see_merged(&project.worker("echo first >> b/file").started(&[("FIRST", "b")]));
        let run_id = project.worker("rm create").started(&[("A", "create")]);
        project.wait(&run_id).exits(EXIT_BLOCKED).says("the checks failed");
    }
}

#[test]
fn clean_check_keeps_download_stores_and_runs_setup_afresh_with_ci_set() {
    let setup = "mkdir -p gen && echo $CI >> gen/setups && mkdir -p $npm_config_cache $XDG_CACHE_HOME/go-build \
                 && echo x | tee -a $npm_config_cache/downloads >> $XDG_CACHE_HOME/go-build/objects";
    let check =
        "echo $CI $(cat gen/setups $npm_config_cache/downloads $XDG_CACHE_HOME/go-build/objects) >> $SHARED/seen";
    let project = create_warm_project(&format!("setup = {setup:?}\nchecks = [{check:?}]"));
    project.see_merged(&project.worker("echo more >> a/file").started(&[("A", "a")]));
    let expected = ["true true x x", "true true true x x x x", "true true x x x x x x"];
    assert_eq!(project.sign("seen").lines().collect::<Vec<_>>(), expected);
}

#[test]
fn promise_2_worktreeinclude_brings_configuration_and_no_build_output() {
    let project = Project::new();
    let included = "*_pb2.py\nbuild/\ngen/\ndata/\ntool\nmain.o\n.env\nlocal_settings.py\n";
    let check = "find . -type f ! -newer a/file -mtime +365 | LC_ALL=C sort > $SHARED/included";
    project
        .configure(&format!("checks = [{check:?}]"))
        .write(".gitignore", included)
        .write(".worktreeinclude", included);
    for path in ["a/user_pb2.py", "build/app", "gen/user.py", "main.o", "data/scene.json", ".env", "local_settings.py"]
    {
        project.write(path, "x\n");
    }
    project.commit("Include").sh("cp /bin/true tool");
    let run_id = project.worker("ls build/app && echo more >> a/file").plan(&[("A", "a")]);
    project.takim(&["status", &run_id]).says("names 5 files of build output");
    project.start(&run_id);
    project.see_merged(&run_id);
    assert_eq!(project.sh("cat $SHARED/included"), "./.env\n./data/scene.json\n./local_settings.py");
}

#[test]
fn run_branch_with_the_owners_commits_is_held_instead_of_requeued() {
    let cases =
        format!("implementer:pkg1) {BREAK_SCHEMA};; implementer:pkg2) {WAIT_FOR_APPROVAL}; echo work > a/pkg2;;");
    let project = specs(&format!("{BUILD_CHECK}\n{ALONE}"), &[("pkg1", ""), ("pkg2", "**Depends on:** pkg1")], &cases);
    let run_id = add_generator(&project).night(&[]);
    project.comes_to(&run_id, "pkg2 working");
    project.sh(&format!("git switch -q takim/{run_id}; echo team >> schema; git commit -qam Edit; git switch -q main"));
    project.give_sign("approved");
    project.wait(&run_id).exits(EXIT_BLOCKED).says("fail in a clean checkout");
    assert_eq!(project.states(&run_id), "pkg1 landed, pkg2 landed");
}

#[test]
fn team_run_attributes_a_clean_failure_to_a_base_that_also_passes_only_warm() {
    let project = create_warm_project(BUILD_CHECK);
    project.write("schema", "account\n").commit("Break the base");
    let run_id = project.worker("echo more >> a/file").started(&[("A", "a")]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("The base fails too");
    assert_eq!(list_action_items(&project, &run_id)[0]["tasks"], json!([]));
}
