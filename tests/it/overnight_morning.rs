//! The end of a night and what follows: unfinished work, holds, drops, merging, and the saved standup.

use crate::overnight::*;
use crate::probe::*;
use crate::project::*;

#[test]
fn promise_6_at_the_end_unfinished_work_is_saved_and_the_next_run_goes_on_from_it() {
    let cases = format!(
        "implementer:*) echo half > a/half; {RENDEZVOUS};; *:architect-2) echo '**Status:** open' > specs/pkg3-next.md;;"
    );
    let project = specs("[overnight]\nimplementers = 1", &[("pkg1", ""), ("pkg2", "")], &cases);
    let id = project.night(&["--until", "24s"]);
    project.wait(&id).exits(0).says("pkg1: auto-stopped").says("pkg2: its turn did not come");
    assert!(project.sign("architect-architect-2.prompt").contains("It is last call."));
    assert_eq!(project.turns_of("implementer"), ["pkg1"]);
    assert_eq!(project.sh(&format!("git show takim/{id}-pkg1:a/half")), "half");

    project.works("*:pkg1) echo rest >> a/half;;");
    project.takim(&["overnight"]).exits(0).says(&format!("goes on from {id}"));
    project.see_merged(&project.night(&[]));
    assert_eq!(project.sh("cat a/half"), "half\nrest");
}

#[test]
fn a_spec_that_waits_in_an_unmerged_run_is_not_started_again() {
    let all = [("pkg1", ""), ("pkg2", ""), ("pkg3", "**Depends on:** pkg1"), ("pkg4", "")];
    let project = specs("", &all, &format!("*:pkg2) ;; architect:*) {};;", report("pass", "Picks: pkg1, pkg2")));
    let first = project.night(&["--only", "pkg1,pkg2"]);
    project.wait(&first).exits(4).says("pkg2: the worker changed nothing");
    project.sh("rm $SHARED/turns");
    let ran = project.wait(&project.night(&[])).exits(0).says(&format!("waits in {first} to be merged"));
    ran.says(&format!("it waits for you in {first}")).says("it depends on pkg1, which does not run tonight");
    assert_eq!(project.turns_of("implementer"), ["pkg4"]);
}

#[test]
fn a_spec_that_the_owner_finished_by_hand_is_marked_done() {
    let project = specs(ALONE, &[("pkg1", "")], "*:pkg1) ;;");
    let id = project.night(&[]);
    project.wait(&id).exits(4).says("the worker changed nothing");
    project.sh(&format!("git switch -q takim/{id}; echo mine > a/file; git commit -qam Mine; git switch -q main"));
    project.takim(&["integrate", &id, "--covers", "pkg1"]).exits(0);
    project.see_merged(&id);
    project.takim(&["overnight"]).says("No spec is open");
}

#[test]
fn a_hold_that_comes_back_after_a_fix_says_what_the_fix_was_for() {
    let settings = format!("checks = ['test -e test_sky.py']\n{ALONE}");
    let project = specs(&settings, &[("pkg1", "")], "implementer:pkg1) rm test_sky.py;;");
    let id = project.write("test_sky.py", "def test_sky(): pass\n").commit("Test").night(&[]);
    project.wait(&id).exits(4).says("a file of tests was removed");
    project.typed(&["accept", &id, "pkg1"], "kabul pkg1").exits(0);
    project.wait(&id).exits(4).says("a fixer had it because the checks failed: `test -e test_sky.py`");
}

#[test]
fn promise_1_a_weakened_test_is_held_whatever_the_reviewer_says_until_kabul() {
    let project = specs(ALONE, &[("pkg1", ""), ("pkg2", "")], "*:pkg1) sed -i s/0.3/0.1/ test_sky.py;;");
    let id = project.write("test_sky.py", "def test_sky():\n    assert ssim > 0.3\n").commit("Test").night(&[]);
    project.wait(&id).exits(4).says("a threshold was changed").says("kabul pkg1");
    assert_eq!(project.status(&id)["gate"], format!("birlestir {id}"));
    project.takim(&["accept", &id, "pkg1"]).exits(3);
    project.typed(&["accept", &id, "pkg1"], "kabul pkg1").exits(0);
    project.see_merged(&id);
    assert!(project.sh("git log -1 --format=%B").contains("accepted a weakened test or check for pkg1"));
    project.sh("grep 0.1 test_sky.py");
}

#[test]
fn promise_2_drop_takes_a_task_and_its_dependants_off_the_branch_and_verifies_again() {
    // The second survey comes after pkg1 is marked as done.
    let cases = "*:architect-2) printf '**Status:** open\\n**Depends on:** pkg1\\n' > specs/pkg4-new.md;;";
    let all = [("pkg1", ""), ("pkg2", "**Depends on:** pkg1"), ("pkg3", "")];
    let project = specs("checks = ['echo $(ls a) > $SHARED/checked']", &all, cases);
    let id = project.night(&[]);
    project.wait(&id).exits(0).says("4 landed");
    project.takim(&["drop", &id, "pkg1"]).exits(0);
    project.wait(&id).exits(0).says("1 landed").says("3 dropped");
    assert_eq!(project.sign("checked"), "file pkg3\n");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("git log --format= --name-only main^..main -- a"), "a/pkg3");
    assert_eq!(project.sh("grep -l 'Status:.. done' specs/*"), "specs/pkg3-work.md");
}

#[test]
fn promise_1_with_auto_each_task_is_merged_as_it_lands_but_only_after_birlestir_and_never_a_hold() {
    let all = [("pkg1", ""), ("pkg2", ""), ("pkg3", "")];
    let project = specs(&format!("{ALONE}\nmerge = 'auto'"), &all, &format!("*:pkg2) {RENDEZVOUS}; touch a/pkg2;;"));
    let id = project.judges(&format!("*:pkg3) {};;", report("blocked", "Ask the owner."))).night(&[]);
    project.comes_to(&id, "pkg1 landed, pkg2 working, pkg3 held");
    assert_eq!(project.sh("ls a"), "file");
    project.merge(&id).exits(0).says("covers no hold");
    eventually("pkg1 is merged", || project.replayed(&id).tasks[0].merged.then_some(()));
    let refusal = project.takim(&["drop", &id, "pkg1"]).exits(1).says("pkg1 is in main already");
    project.write("b/file", "the owner's\n").commit("Meanwhile").give_sign("go");
    project.wait(&id).exits(4);
    assert_eq!(project.sh("echo $(ls a) $(cat b/file)"), "file pkg1 pkg2 the owner's");

    project.typed(&["accept", &id, "pkg3"], "kabul pkg3").exits(0);
    project.wait(&id).exits(0);
    assert!(!project.repo.join("a/pkg3").exists());
    project.merge(&id).exits(0);
    project.sh(refusal.err.lines().find(|line| line.contains("git revert")).unwrap());
    assert_eq!(project.sh("echo $(ls a)"), "file pkg2 pkg3");
}

#[test]
fn a_dated_standup_is_saved_for_the_notification_and_the_next_architect() {
    let project = specs("notify = 'cat > $SHARED/new; mv $SHARED/new $SHARED/told'", &[("pkg1", "")], "");
    let id = project.night(&[]);
    let told = project.sign("told");
    let html = told.lines().find_map(|line| line.strip_prefix("The standup: ")).unwrap();
    let markdown = html.replace(".html", ".md");
    assert!(regex::Regex::new(&format!(r"/standups/\d{{4}}-\d\d-\d\d-{id}\.html$")).unwrap().is_match(html), "{html}");
    project.sh(&format!("grep 'Work on pkg1' {html}; grep 'ready to merge' {markdown}"));
    project.merge(&id).exits(0);
    project.comes_to_rest();
    project.works(
        "architect:*) sed -n 's/^A recent standup: //p' $SHARED/architect-*-1.prompt | xargs cat > $SHARED/read;;",
    );
    project.wait(&project.night(&[])).exits(0);
    assert!(project.sign("read").contains("Merged into main"));
}

#[test]
fn a_team_run_with_no_notifier_saves_its_standup_too() {
    let project = Project::set_up("", "exit 1");
    project.wait(&project.started(&[("A", "a")])).exits(4);
    project.comes_to_rest();
    project.sh("grep -l 'Action items' $TAKIM_HOME/*/standups/*.md; ls $TAKIM_HOME/*/standups/*.html");
}

#[test]
fn promise_3_a_hardware_failure_sticks_to_its_diff_in_the_next_run_too() {
    let settings =
        format!("[limits]\nfixes = 0\n{ALONE}\n[hardware]\ncommand = 'test ! -e a/pkg1 || test -e $SHARED/lucky'");
    let project = specs(&settings, &[("pkg1", ""), ("pkg2", "")], "");
    let first = project.night(&[]);
    project.wait(&first).exits(4);
    project.merge(&first).exits(0);
    project.give_sign("lucky");
    let second = project.night(&[]);
    project.wait(&second).exits(4).says("failed the hardware gate in an earlier run");
    assert!(project.sign("implementer-pkg1.prompt").contains("The work so far failed it"));
    project.takim(&["retry", &second, "pkg1"]).exits(0);
    project.see_merged(&second);
    assert_eq!(project.sh("cat a/pkg1"), "work");
}

#[test]
fn dependants_start_once_a_hold_is_released_before_last_call() {
    let project = specs(ALONE, &[("pkg1", ""), ("pkg2", "**Depends on:** pkg1"), ("pkg3", "**Depends on:** pkg2")], "");
    let id = project.judges(&format!("*:pkg1) {};;", report("blocked", "Ask the owner."))).night(&[]);
    project.wait(&id).exits(4).says("pkg2: waits for pkg1");
    project.typed(&["accept", &id, "pkg1"], "kabul pkg1").exits(0);
    project.wait(&id).exits(0);
    assert_eq!(project.states(&id), "pkg1 landed, pkg2 landed, pkg3 landed");
}

#[test]
fn a_landed_spec_stays_done_when_the_architect_writes_it_again() {
    let project =
        specs("", &[("pkg1", "")], "architect:*) printf '**Status:** open\\n%s\\n' $TAKIM_TASK > specs/pkg9-new.md;;");
    project.see_merged(&project.night(&[]));
    assert_eq!(project.sh("cat specs/pkg9-new.md"), "**Status:** done\narchitect-2");
}
