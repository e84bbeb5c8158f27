//! The journal's format: one that was written earlier still reads, and one that cannot be read is left alone.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::project::*;

fn alter(journal: &Path, sql: &str) {
    Connection::open(journal).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn a_newer_or_damaged_journal_is_refused_and_left_byte_for_byte() {
    let project = Project::new();
    let id = project.plan(&[("A", "a")]);
    project.comes_to_rest();
    let (file, plan) = (project.journal_file(), project.root.path().join("plan.toml"));
    let sound = std::fs::read(&file).unwrap();
    let altered = |sql: &str| {
        std::fs::write(&file, &sound).unwrap();
        alter(&file, sql);
        std::fs::read(&file).unwrap()
    };
    for (bytes, said) in [
        (altered("PRAGMA user_version = 999"), "from a newer takim"),
        (altered("UPDATE events SET entry = '{}'"), "is damaged"),
        (sound[..sound.len() / 2].to_vec(), "is damaged"),
        (b"not a database".repeat(1000), "is damaged"),
        (Vec::new(), "is damaged"),
    ] {
        std::fs::write(&file, &bytes).unwrap();
        for command in [&["status"][..], &["plan", plan.to_str().unwrap()], &["abort", &id], &["doctor"]] {
            project.takim(command).exits(1).says(said).says("left as it is");
        }
        project.comes_to_rest();
        assert!(std::fs::read(&file).unwrap() == bytes, "{said}");
    }
}

#[test]
fn neither_a_new_run_nor_the_list_of_runs_replays_an_old_one() {
    let project = Project::set_up("", "echo $TAKIM_RUN > a/file");
    let old = project.started(&[("A", "a")]);
    project.see_merged(&old);
    project.comes_to_rest();
    alter(&project.journal_file(), "UPDATE events SET entry = 'no replay gets past this'");
    project.takim(&["status", &old]).exits(1);

    project.takim(&["status"]).exits(0).says(&old);
    project.takim(&["status", "--json"]).exits(0).says(&old);
    project.see_merged(&project.started(&[("A", "a")]));
}

/// What must never change about each run. It is read twice: from the list, and by replaying the run.
fn essentials(project: &Project) -> Value {
    let of = |run: &Value| {
        let each =
            |list: &str, key: &str| Vec::from_iter(run[list].as_array().unwrap().iter().map(|it| it[key].clone()));
        json!({
            "id": run["id"], "state": run["state"], "gate": run["gate"], "merge_commit": run["merge_commit"],
            "tasks": each("tasks", "state"), "commits": each("tasks", "commit"), "next": each("action_items", "next"),
            "tree": run["evidence"]["tree"], "accepted": run["evidence"]["accepted"],
        })
    };
    let listed = project.takim(&["status", "--json"]).exits(0).json();
    let runs = listed["runs"].as_array().unwrap().iter().map(of);
    runs.inspect(|run| assert_eq!(*run, of(&project.status(run["id"].as_str().unwrap())))).collect()
}

/// The fixtures hold real runs in a released format, so they are never regenerated.
fn still_reads(name: &str, states: &[&str]) {
    let fixture = |kind: &str| PathBuf::from(format!("{}/tests/fixtures/{name}.{kind}", env!("CARGO_MANIFEST_DIR")));
    let project = Project::set_up("agent = 'other'\n[agents.other]\ncommand = ['sh', '-c', 'echo work > a/file']", "");
    project.plan(&[("A", "a")]);
    project.comes_to_rest();
    std::fs::copy(fixture("sqlite"), project.journal_file()).unwrap();
    let expected: Value = serde_json::from_slice(&std::fs::read(fixture("json")).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(expected.as_array().unwrap().iter().map(|run| run["state"].as_str().unwrap())), states);
    assert_eq!(essentials(&project), expected);
    project.see_merged(&project.started(&[("A", "a")]));
}

#[test]
fn a_journal_of_format_1_still_reads_and_takes_new_runs() {
    still_reads("journal-1", &["planned", "paused", "blocked", "aborted", "merged"]);
}

#[test]
fn a_journal_of_format_1_with_unattended_runs_still_reads() {
    still_reads("journal-1-unattended", &["blocked", "merged"]);
}
