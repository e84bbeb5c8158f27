//! The commands that report: what they print, and how they exit.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::project::*;
use crate::team::*;

/// Runs takim, and releases the script that holds once takim has printed `text`. Gives what it printed after that.
fn after_seeing(project: &Project, args: &[&str], text: &str) -> String {
    let mut child = project.command("timeout").args(["180", TAKIM]).args(args).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains(text)), "no {text:?}");
    release(project);
    let rest = lines.collect::<Vec<_>>().join("\n");
    assert!(child.wait().unwrap().success());
    rest
}

#[test]
fn the_json_of_a_run_follows_it_through_each_stage() {
    let project = Project::new();
    assert_eq!(project.takim(&["status", "--json"]).exits(0).json(), json!({"supervisor": null, "runs": []}));
    project.configure(&format!("checks = ['{HOLD}']")).commit("Check");
    project.judge(&format!("until [ -e $SHARED/judge ]; do sleep 0.02; done; {PASS}"));
    let id = project.worker(&format!("echo working; {APPEND}")).plan(&[("A", "a")]);
    let stands = |run: Value| json!([run["state"], run["gate"], run["tasks"][0]["state"]]);
    let reach = |command: &str| stands(project.takim(&[command, &id, "--json"]).exits(0).json());
    assert_eq!(reach("status"), json!(["planned", format!("baslat {id}"), "planned"]));
    project.start(&id);
    await_hold(&project);
    assert_eq!(reach("collect"), json!(["collected", null, "landed"]));
    let all = project.takim(&["status", "--json"]).exits(0).json();
    assert!(project.processes().iter().any(|(pid, _)| all["supervisor"] == *pid) && all["runs"][0]["id"] == *id);
    release(&project);
    assert_eq!(reach("integrate"), json!(["integrated", null, "landed"]));
    project.write(project.shared("judge"), "");
    for command in ["verify", "wait", "collect", "integrate", "verify", "standup"] {
        assert_eq!(reach(command), json!(["verified", format!("birlestir {id}"), "landed"]), "{command}");
    }
    project.merge(&id).exits(0);
    for command in ["wait", "collect", "integrate", "verify", "merge", "cleanup"] {
        assert_eq!(reach(command), json!(["merged", null, "landed"]), "{command}");
    }
    let run = project.status(&id);
    assert_eq!([&run["playbook"], &run["branch"]], ["team", &format!("takim/{id}")]);
    assert_eq!(project.sh(&format!("cat {}", run["tasks"][0]["log"])), "working");
    assert_eq!(project.takim(&["status", "--json"]).json()["runs"], json!([run]));
}

#[test]
fn a_run_is_named_by_its_end_by_an_option_or_not_at_all_from_any_folder() {
    let project = Project::new();
    project.takim(&["wait"]).exits(1).says("no runs yet").says("takim plan");
    let id = verified(&project);
    let end = &id[id.len() - 4..];
    for args in [format!("wait {end}"), format!("wait --run {end}"), format!("--run {id} wait"), "wait".into()] {
        assert!(project.sh(&format!("cd a; {TAKIM} {args}")).contains(&id));
    }
    for name in ["nothing", "%", ""] {
        project.takim(&["wait", name]).exits(1).says("has no run").says("takim status");
    }
    project.takim(&["logs", &id, "Z"]).exits(1).says("Z");
    let (first, second) = (project.plan(&[("B", "b")]), project.plan(&[("B", "b")]));
    project.takim(&["start"]).exits(1).says("2 runs fit").says(&first).says(&second);
    project.takim(&["merge"]).exits(3).says(&format!("birlestir {id}"));
    project.takim(&["status"]).exits(0).says(&id).says(&format!("takim start {first}"));
    project.takim(&["abort", &first, "--run", &second]).exits(2);
    assert_eq!(project.status(&first)["state"], "planned");
}

#[test]
fn logs_follows_a_worker_until_it_is_done() {
    let project = Project::new();
    let id =
        project.worker(&format!("echo first; {HOLD}; echo second >&2; printf last; {APPEND}")).started(&[("A", "a")]);
    assert_eq!(after_seeing(&project, &["logs", &id, "A", "-f"], "first"), "second\nlast");
    assert_eq!(project.takim(&["logs", "A", "-f"]).exits(0).out.trim_end(), "first\nsecond\nlast");
}

#[test]
fn promise_10_a_log_is_plain_unless_raw_and_hides_secrets_either_way() {
    let mut project = Project::set_up("[sandbox]\nsecrets = ['DEPLOY_TOKEN']", "");
    project.env.insert("DEPLOY_TOKEN".into(), "made-up-for-this-test".into());
    let id = project.worker(r"printf '\033[31mred\033[0m %s\n' $DEPLOY_TOKEN").started(&[("A", "a")]);
    assert!(!project.wait(&id).exits(4).out.contains("made-up"));
    assert_eq!(project.takim(&["logs", "A"]).out, "red [$DEPLOY_TOKEN]\n");
    assert_eq!(project.takim(&["logs", "A", "--raw"]).out, "\x1b[31mred\x1b[0m [$DEPLOY_TOKEN]\n");
    assert_eq!(project.takim(&["logs", "A", "--json"]).json(), json!({"line": "red [$DEPLOY_TOKEN]"}));
}

#[test]
fn watch_tells_events_as_they_happen_and_ends_at_the_gate() {
    let project = Project::new();
    let id = project.worker(&format!("{HOLD}; {APPEND}")).started(&[("A", "a")]);
    let rest = after_seeing(&project, &["watch", &id], "started by baslat");
    let at = ["A: committed", "A: landed", "checks passed", "is verified", "birlestir"].map(|text| rest.find(text));
    assert!(at[0].is_some() && at.is_sorted(), "{rest}");
    let lines = project.takim(&["watch", &id, "--json"]).exits(0).out;
    let events: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&events[0]["state"], &events[events.len() - 1]["state"]], ["planned", "verified"]);
}

#[test]
fn init_finds_the_test_command_and_overwrites_nothing() {
    let project = Project::new();
    project.write("Makefile", "test:\n\ttrue\n").sh("rm takim.toml");
    assert!(project.sh(&format!("cd a; {TAKIM} init")).contains("takim doctor"));
    project.sh(r#"grep -x 'checks = \["make test"\]' takim.toml; echo '# mine' >> takim.toml"#);
    project.takim(&["init"]).exits(1).says("exists");
    project.sh("grep mine takim.toml");
    project.takim(&["doctor"]).exits(1).says("takim.toml is valid").says("no agent is installed");
}

#[test]
fn doctor_names_each_check_and_runs_nothing_of_the_projects_unless_it_rehearses() {
    let project = Project::new();
    project.worker("touch $SHARED/worker").configure("checks = ['echo broken; false']");
    let doctor = project.takim(&["doctor", "--json"]).exits(0).json();
    let names: Vec<&Value> = doctor["checks"].as_array().unwrap().iter().map(|check| &check["name"]).collect();
    for name in ["execution", "git", "agent worker", "agent judge", "confinement", "disk"] {
        assert!(names.contains(&&json!(name)), "{name}");
    }
    assert_eq!(project.sh("ls $SHARED"), "");
    project.agree(&["doctor", "--rehearse", "--quick"]).exits(0);
    project.agree(&["doctor", "--rehearse"]).exits(1).says("broken");
    assert_eq!(project.sh("ls $SHARED"), "worker");
    project.configure("chekcs = []").takim(&["doctor"]).exits(1).says("checks");
}

#[test]
fn the_demo_catches_a_broken_render_and_merges_once_it_is_fixed() {
    let mut project = Project::new();
    project.env.insert("TMPDIR".into(), project.shared("").display().to_string());
    project.env.insert("DEMO_PACE".into(), "0".into());
    project.takim(&["demo"]).exits(0).says("scripted");
    project.repo = project.sh("dirname $(find $SHARED -name takim.toml)").into();
    let id = project.takim(&["status", "--json"]).json()["runs"][0]["id"].as_str().unwrap().to_owned();
    project.start(&id);
    project.wait(&id).exits(4).says("TASK-3: the hardware gate failed");
    project.takim(&["retry", "TASK-3"]).exits(0);
    project.wait(&id).exits(0).says("hardware gate passed");
    project.merge(&id).exits(0);
}

#[test]
fn a_request_in_place_of_a_plan_file_points_to_ask() {
    Project::new().takim(&["plan", "add a helper"]).exits(2).says("takim plan --ask 'add a helper'");
}
