//! Planning a night: what is listed, what is refused, and what the owner is warned of.

use crate::overnight::*;
use crate::probe::*;
use crate::project::*;

/// The plan's row for a spec.
fn row<'a>(plan: &'a str, id: &str) -> (usize, &'a str) {
    let row = plan.lines().enumerate().find(|(_, line)| line.split_whitespace().next() == Some(id));
    row.unwrap_or_else(|| panic!("no {id} in:\n{plan}"))
}

#[test]
fn the_plan_lists_the_open_specs_in_order_and_says_why_each_other_cannot_run() {
    let project = Project::set_up("[limits]\nbudget_usd = 50", "");
    for (name, lines) in [
        ("pkg1-first", "**Status:** Open, since May\n**Depends on:** **pkg12a** (the textures, see PR #12),\n  pkg2"),
        ("pkg12-other", "**Status:** parked"),
        ("pkg12a-textures", "**Status:** OPEN"),
        ("pkg2-old", "**Status:** Implemented in March"),
        ("pkg3-lost", "**Status:** open\n**Depends on:** pkg99"),
        ("pkg4-hen", "**Status:** open\n**Depends on:** pkg5"),
        ("pkg5-egg", "**Status:** open\n**Depends on:** pkg4"),
        ("pkg6-one", "**Status:** open"),
        ("pkg6-two", "**Status:** open"),
        ("TEMPLATE", "**Status:** open"),
        ("README", "**Status:** open"),
    ] {
        project.write(format!("specs/{name}.md"), &format!("# Title\n\n{lines}\n"));
    }
    let ran = project.commit("Specs").takim(&["overnight", "--until", "8h"]).exits(0);
    let ran = ran.says("45m before that").says("2 implementers (worker) and 1 fixer").says("$50.00");
    let plan = ran.says("in the morning, on birlestir").says("not a closed list").says("run tonight too").out;
    assert!(row(&plan, "pkg12a").0 < row(&plan, "pkg1").0, "{plan}");
    for (id, why) in [
        ("pkg1", "yes; after pkg12a"),
        ("pkg12", "no: its status `parked` is neither"),
        ("pkg3", "no: it depends on pkg99, and no spec has that id"),
        ("pkg4", "no: its dependencies form a cycle"),
        ("pkg6", "no: its id is a duplicate"),
    ] {
        assert!(row(&plan, id).1.contains(why), "{plan}");
    }
    assert!(!["pkg2", "TEMPLATE", "README"].iter().any(|name| plan.contains(name)), "{plan}");
    project.takim(&["overnight", "--until", "1h"]).exits(0).says("15m before that");
}

#[test]
fn specs_that_differ_from_the_bases_stop_planning_with_a_command_that_commits_them() {
    let project = Project::new();
    project.takim(&["overnight"]).exits(1).says("no Markdown file in specs/");
    for text in ["# New\n**Status:** open\n", "# Edited\n**Status:** open\n"] {
        let refusal = project.write("specs/pkg1-a b.md", text).takim(&["overnight"]).exits(1).says("is not committed");
        project.sh(refusal.err.lines().find(|line| line.trim().starts_with("git ")).unwrap());
        project.takim(&["overnight"]).exits(0).says("pkg1");
    }
}

#[test]
fn promise_1_a_plan_is_void_once_its_specs_have_changed() {
    let project = specs(ALONE, &[("pkg1", "")], "");
    let id = project.night_plan(&[]);
    project.write("specs/pkg2-late.md", "**Status:** open\n").commit("Late");
    project.typed(&["start", &id], &format!("baslat {id}")).exits(1).says("have changed since this plan was made");
    assert_eq!(project.status(&id)["state"], "planned");
}

#[test]
fn what_could_spoil_the_night_is_in_the_plan_with_how_to_mend_it() {
    let project = specs("reviewer = 'worker'\nagent = 'worker'", &[("pkg1", "")], "");
    let alone = format!("[agents.worker]\ncommand = ['sh', '{}/worker.sh']\n", project.root.path().display());
    let alone = format!("agent = 'worker'\nchecks = ['true']\n{alone}");
    project.write("takim.toml", &alone).commit("One model");
    let id = project.started(&[("A", "a")]);
    project.wait(&id);
    project.sh("git clone -q . ../upstream; git -C ../upstream commit -q --allow-empty -m Ahead
         git remote add origin ../upstream; git fetch -q; git branch -qu origin/main; echo edit >> b/file");
    let free = fs4::available_space(project.root.path()).unwrap();
    project.write("takim.toml", &format!("{alone}[limits]\nfree_disk = '{}MB'\n", free / 2_000_000));
    let mut holder = project.command(TAKIM).args(["gpu", "run", "--", "sh", "-c", RENDEZVOUS]).spawn().unwrap();
    project.sign("here");
    let ran = project.takim(&["overnight"]).exits(0).says("The base is not clean").says("Commit or stash");
    let ran = ran.says("main is 1 commit behind origin/main").says("git pull").says("The GPU is held by");
    ran.says(&format!("takim cleanup {id}")).says("Make room").says("No independent reviewer");
    project.give_sign("go");
    holder.wait().unwrap();
}

#[test]
fn a_second_unattended_run_is_refused_at_planning_and_at_the_start() {
    let project = specs(ALONE, &[("pkg1", "")], &format!("*) {RENDEZVOUS};;"));
    let (early, id) = (project.night_plan(&[]), project.night(&[]));
    project.takim(&["overnight"]).exits(1).says(&format!("takim abort {id}"));
    project.typed(&["start", &early], &format!("baslat {early}")).exits(1).says("already running unattended");
}

#[test]
fn wishes_that_cannot_be_met_are_refused() {
    let project = specs("checks = []\n[overnight]\nmerge = 'auto'", &[("pkg1", "")], "");
    project.takim(&["overnight", "--only", "pkg7"]).exits(2).says("no unfinished spec pkg7");
    project.takim(&["overnight", "--until", "soon"]).exits(2).says("soon");
    project.takim(&["overnight"]).exits(2).says("refused for a plan with no checks");
}

#[test]
fn the_precondition_runs_first_after_baslat_and_its_failure_ends_the_run() {
    let command = "precondition = 'echo first >> $SHARED/turns; cat $SHARED/fresh'";
    let project = specs(&format!("{ALONE}\n{command}"), &[("pkg1", "")], "");
    let id = project.night_plan(&[]);
    assert!(!project.shared("turns").exists());
    project.start(&id);
    project.wait(&id).says("Failed: the precondition").says("No such file");
    project.give_sign("fresh");
    project.wait(&project.night(&[])).exits(0);
    assert_eq!(project.turns(), ["first", "first", "implementer:pkg1", "reviewer:pkg1"]);
}

#[test]
fn too_many_specs_or_too_large_a_folder_or_backlog_is_refused() {
    let project = Project::set_up("", "");
    project.sh("mkdir -p specs; truncate -s 65M specs/pkg1.md; truncate -s 2M BACKLOG.md");
    project.commit("Large").takim(&["overnight"]).exits(2).says("64 MiB");
    project.takim(&["night"]).exits(2).says("1 MiB");
    project.sh(": > specs/pkg1.md; seq -f specs/pkg%g.md 5001 | xargs touch");
    project.commit("Many").takim(&["overnight"]).exits(2).says("5000 Markdown files");
}
