//! Telling the owner, and rehearsing the night before they leave.

use rustix::process::Signal;

use crate::probe::*;
use crate::project::*;

const NOTIFY: &str = "notify = 'cat >> $SHARED/told'";

#[track_caller]
fn is_told(project: &Project, news: &str) {
    eventually(news, || project.sign("told").contains(news).then_some(()));
}

#[test]
fn the_owner_is_told_once_each_of_a_limit_a_hold_an_open_gate_and_the_end() {
    let project = Project::set_up(NOTIFY, "case $TAKIM_ATTEMPT in 1) exit 75;; 2) exit 1;; esac; echo work > a/file");
    let id = project.started(&[("A", "a")]);
    is_told(&project, "hit a usage limit");
    project.takim(&["resume", &id]);
    is_told(&project, &format!("takim retry {id} A"));
    project.takim(&["retry", &id, "A"]).exits(0);
    is_told(&project, &format!("birlestir {id}"));
    project.comes_to_rest();
    project.merge(&id).exits(0);
    is_told(&project, "Merged into main");
    project.comes_to_rest();
    assert_eq!(project.sh(&format!("grep -c '^takim {id}' $SHARED/told")), "4", "{}", project.sign("told"));
}

#[test]
fn the_owner_is_told_of_an_abort_and_of_a_run_that_a_reboot_interrupted() {
    let project = Project::set_up(NOTIFY, RENDEZVOUS);
    let id = project.started(&[("A", "a")]);
    project.sign("here");
    project.kill_everything();
    project.takim(&["abort", &id]).exits(0);
    is_told(&project, "interrupted");
    is_told(&project, "Aborted");
}

#[test]
fn the_owner_is_told_of_a_run_whose_supervisor_keeps_dying() {
    let project = Project::set_up(NOTIFY, RENDEZVOUS);
    let id = project.started(&[("A", "a")]);
    project.sign("here");
    eventually("the keeper gives up", || {
        let supervisor = project.takim(&["status", "--json"]).json()["supervisor"].as_i64();
        supervisor.into_iter().for_each(|pid| send(pid as i32, Signal::KILL));
        project.pids(KEEPER).is_empty().then_some(())
    });
    is_told(&project, &format!("takim resume {id}"));
}

#[test]
fn promise_7_a_message_that_a_crash_cut_off_is_sent_again() {
    let project = Project::set_up(&format!("notify = '{RENDEZVOUS}; cat >> $SHARED/told'"), "echo work > a/file");
    let id = project.started(&[("A", "a")]);
    project.sign("here");
    project.wait(&id).exits(0);
    // With the keeper left, nobody has to ask.
    project.kill_and_see_replaced(SUPERVISOR);
    project.kill_everything();
    project.give_sign("go");
    project.plan(&[("B", "b")]);
    is_told(&project, &format!("birlestir {id}"));
    project.comes_to_rest();
    project.plan(&[("B", "b")]);
    project.comes_to_rest();
    assert_eq!(project.sh(&format!("grep -c '^takim {id}' $SHARED/told")), "1");
}

#[test]
fn a_failing_or_hanging_notifier_affects_nothing() {
    for notifier in ["exit 1", "sleep 600"] {
        let project = Project::set_up(&format!("notify = 'touch $SHARED/told; {notifier}'"), "echo work > a/file");
        let id = project.started(&[("A", "a")]);
        project.sign("told");
        project.see_merged(&id);
    }
}

#[test]
fn a_rehearsal_tries_setup_the_checks_each_agent_and_the_notifier_and_leaves_no_run() {
    let settings = format!("{NOTIFY}\nsetup = 'touch $SHARED/setup'\nchecks = ['touch $SHARED/check']");
    let project = Project::set_up(&settings, "touch $SHARED/worker");
    project.judge("touch $SHARED/judge");
    project.takim(&["doctor"]).exits(0);
    assert_eq!(project.sh("ls $SHARED"), "");
    project.agree(&["doctor", "--rehearse", "--quick"]).exits(0);
    assert_eq!(project.sh("ls $SHARED"), "judge\nsetup\ntold\nworker");
    project.agree(&["doctor", "--rehearse"]).exits(0).says("The rehearsal went well");
    assert!(project.shared("check").exists());
    assert_eq!(project.takim(&["status", "--json"]).json()["runs"], serde_json::json!([]));
    assert_eq!(project.sh("git for-each-ref --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn a_rehearsal_names_each_thing_that_would_fail_in_the_night() {
    let project = Project::set_up("notify = 'echo no route; exit 1'\nchecks = ['touch $HOME/outside']", "exit 75");
    let ran = project.agree(&["doctor", "--rehearse"]).exits(1).says("3 checks failed");
    ran.says("/home/outside").says("`writable`").says("worker hit a usage limit").says("no route");
}
