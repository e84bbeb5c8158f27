//! Reading a journal of format 1, and migrating it.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::path::Path;

use rusqlite::Connection;
use serde_json::Value;
use takim::journal::{FORMAT, Writer};

use super::released_state::ReleasedState;
use crate::project::Project;

/// Makes the stored views differ from a replay, as they do whenever `--json` has gained a key.
const REMOVE_VIEW_KEY: &str = "UPDATE runs SET view = json_remove(view, '$.evidence') WHERE view IS NOT NULL";

fn execute_sql(project: &Project, sql: &str) {
    Connection::open(project.journal_file()).unwrap().execute_batch(sql).unwrap();
}

fn read_format(journal_path: &Path) -> i64 {
    Connection::open(journal_path).unwrap().query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

fn list_runs(project: &Project) -> Vec<Value> {
    project.takim(&["status", "--json"]).exits(0).json()["runs"].as_array().unwrap().clone()
}

fn find_listed_run(project: &Project, run_id: &str) -> Value {
    list_runs(project).into_iter().find(|run| run["id"] == run_id).unwrap()
}

#[track_caller]
fn assert_list_matches_replay(state: &ReleasedState) {
    let runs = list_runs(&state.project);
    for run_id in state.run_ids.values() {
        assert_eq!(runs.iter().find(|run| run["id"] == **run_id), Some(&state.project.status(run_id)));
    }
}

fn start_supervisor_and_wait_for_exit(project: &Project) {
    project.plan(&[("new", "src/new/")]);
    project.comes_to_rest();
}

#[test]
fn reader_replays_ended_runs_and_does_not_write() {
    let state = ReleasedState::restore(1, "team");
    execute_sql(&state.project, REMOVE_VIEW_KEY);
    let original_bytes = std::fs::read(state.project.journal_file()).unwrap();

    assert_list_matches_replay(&state);
    state.project.takim(&["status"]).exits(0).says(&state.run_ids["merged"]);

    assert!(std::fs::read(state.project.journal_file()).unwrap() == original_bytes);
    assert_eq!(read_format(&state.project.journal_file()), 1);
}

#[test]
fn supervisor_migrates_and_stores_current_views() {
    let state = ReleasedState::restore(1, "team");
    let project = &state.project;
    execute_sql(project, REMOVE_VIEW_KEY);

    start_supervisor_and_wait_for_exit(project);
    assert_eq!(read_format(&project.journal_file()), FORMAT);
    assert_list_matches_replay(&state);

    // The list no longer replays, so it does not notice a changed entry.
    let merged_id = &state.run_ids["merged"];
    let expected = project.status(merged_id);
    let change_title = "UPDATE events SET entry = json_replace(entry, '$.event.planned.title', 'changed')";
    execute_sql(project, change_title);
    assert_eq!(project.status(merged_id)["title"], "changed");
    assert_eq!(find_listed_run(project, merged_id), expected);
}

#[test]
fn ended_run_that_cannot_be_replayed_keeps_its_view_and_does_not_block_migration() {
    let state = ReleasedState::restore(1, "team");
    let project = &state.project;
    let aborted_id = &state.run_ids["aborted"];
    let merged_id = &state.run_ids["merged"];
    execute_sql(project, REMOVE_VIEW_KEY);
    execute_sql(project, &format!("UPDATE events SET entry = 'not JSON' WHERE run = '{aborted_id}'"));
    let assert_both_runs_are_listed = || {
        assert_eq!(find_listed_run(project, aborted_id)["state"], "aborted");
        assert_eq!(find_listed_run(project, merged_id), project.status(merged_id));
    };

    assert_both_runs_are_listed();
    start_supervisor_and_wait_for_exit(project);
    assert_eq!(read_format(&project.journal_file()), FORMAT);
    assert_both_runs_are_listed();
}

#[test]
fn panic_while_rendering_one_run_does_not_block_migration() {
    let state = ReleasedState::restore(1, "team");
    let journal_path = state.project.journal_file();
    let writer = Writer::open(&journal_path, &|run| {
        assert_ne!(run.id.as_str(), state.run_ids["aborted"], "this panic is expected");
        serde_json::json!({"id": run.id, "state": "rendered"}).to_string()
    });
    drop(writer.unwrap());

    assert_eq!(read_format(&journal_path), FORMAT);
    assert_eq!(find_listed_run(&state.project, &state.run_ids["aborted"])["state"], "aborted");
    assert_eq!(find_listed_run(&state.project, &state.run_ids["merged"])["state"], "rendered");
}

#[test]
fn crash_during_migration_leaves_format_1_unchanged() {
    let state = ReleasedState::restore(1, "team");
    let project = &state.project;
    let journal_path = project.journal_file();
    let crashed_path = project.shared("journal.sqlite");
    let read_views = |path: &Path| -> String {
        Connection::open(path).unwrap().query_row("SELECT group_concat(view) FROM runs", [], |row| row.get(0)).unwrap()
    };
    let original_views = read_views(&journal_path);

    // The last call copies the files as a crash would leave them, after the other run's view has been rewritten. That
    // view is larger than SQLite's page cache, so uncommitted pages are in the write-ahead log.
    let writer = Writer::open(&journal_path, &|_| {
        for extension in ["sqlite", "sqlite-wal"] {
            std::fs::copy(journal_path.with_extension(extension), crashed_path.with_extension(extension)).unwrap();
        }
        " ".repeat(8 << 20)
    });
    drop(writer.unwrap());

    assert!(crashed_path.with_extension("sqlite-wal").metadata().unwrap().len() > 1 << 20);
    assert_eq!(read_format(&crashed_path), 1);
    assert_eq!(read_views(&crashed_path), original_views);
}

#[test]
fn older_supervisor_receives_no_plan_and_keeps_its_format() {
    let state = ReleasedState::restore(1, "team");
    let project = &state.project;
    let listener = UnixListener::bind(project.state_folder().join("supervisor.sock")).unwrap();
    // It greets each client as the released supervisor does, until the test ends.
    let (request_sender, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = String::new();
            let _ = client.write_all(b"takim\n").and_then(|()| client.read_to_string(&mut request));
            let _ = request_sender.send(request);
        }
    });

    project.takim(&["plan", "../plan.toml"]).exits(1).says("older takim");
    assert_eq!(requests.recv().unwrap(), "");
    assert_list_matches_replay(&state);
    assert_eq!(read_format(&project.journal_file()), 1);
}
