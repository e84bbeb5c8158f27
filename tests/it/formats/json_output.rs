//! Repeats the commands whose `--json` output a released binary recorded, on the same state.

use serde::Deserialize;
use serde_json::Value;

use super::comparison::{Comparison, find_differences};
use super::released_state::ReleasedState;
use super::{LATEST_RELEASED_FORMAT, read_fixture};
use crate::project::Project;

#[derive(Deserialize)]
struct RecordedCommand {
    arguments: Vec<String>,
    /// Typed on a terminal, for a gate.
    phrase: Option<String>,
    exit_code: i32,
    /// False if the output holds new ids, times or facts about the machine.
    is_deterministic: bool,
    documents: Vec<Value>,
}

fn run_command(project: &Project, command: &RecordedCommand) -> Vec<Value> {
    let arguments: Vec<&str> = ["--json"].into_iter().chain(command.arguments.iter().map(String::as_str)).collect();
    let result = match &command.phrase {
        Some(phrase) => project.typed(&arguments, phrase),
        None => project.takim(&arguments),
    };
    let output = result.exits(command.exit_code).out;
    output.lines().filter(|line| line.starts_with('{')).map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn assert_output_is_compatible(scenario: &str) {
    for format in 1..=LATEST_RELEASED_FORMAT {
        let mut state = ReleasedState::restore(format, scenario);
        // `demo` leaves its project in the temporary directory.
        let temporary_directory = state.project.env["SHARED"].clone();
        state.project.env.insert("TMPDIR".to_owned(), temporary_directory);
        // `say` needs a worker that is still running after its retry.
        let worker_path = state.project.shared("worker.sh");
        let worker_script = std::fs::read_to_string(&worker_path).unwrap_or_default();
        state.project.write(&worker_path, &format!("[ $TAKIM_TASK != crash ] || exec sleep 3600\n{worker_script}"));
        for line in state.relocate_text(&read_fixture(format, &format!("json/{scenario}.jsonl"))).lines() {
            let command: RecordedCommand = serde_json::from_str(line).unwrap();
            assert!(!command.documents.is_empty(), "{:?} has no golden output", command.arguments);
            let comparison = if command.is_deterministic { Comparison::Output } else { Comparison::Types };
            let actual_documents = run_command(&state.project, &command);
            // A stream may gain documents, so each golden one is compared with its closest match.
            for golden in &command.documents {
                let candidates = actual_documents.iter().map(|actual| find_differences(golden, actual, comparison));
                assert_eq!(candidates.min_by_key(Vec::len), Some(Vec::new()), "takim {:?}", command.arguments);
            }
        }
    }
}

#[test]
fn team_run_output_keeps_released_keys_and_values() {
    assert_output_is_compatible("team");
}

#[test]
fn overnight_run_output_keeps_released_keys_and_values() {
    assert_output_is_compatible("overnight");
}

#[test]
fn night_run_output_keeps_released_keys_and_values() {
    assert_output_is_compatible("night");
}

#[test]
fn hardware_gate_and_publication_output_keeps_released_keys_and_values() {
    assert_output_is_compatible("hardware");
}

#[test]
fn pull_request_output_keeps_released_keys_and_values() {
    assert_output_is_compatible("pull-requests");
}

#[test]
fn output_of_commands_without_a_run_keeps_released_keys_and_values() {
    assert_output_is_compatible("no-runs");
}
