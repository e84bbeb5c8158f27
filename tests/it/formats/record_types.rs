//! The types that takim stores as JSON, each with the name of its golden file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use takim::engine::{AgentKind, Entry, Saved, TaskId, TurnResult};
use takim::error::Error;
use takim::git::{Settled, Slot};
use takim::gpu::TicketContent;
use takim::job::{Attach, End, Launch, Placed, Work};
use takim::journal::Listing;

use super::coverage::Coverage;
use super::schema::{Schema, trace_schema};

pub struct RecordType {
    /// The golden file is `records/NAME.jsonl`, with one serialized value on each line.
    pub name: &'static str,
    pub trace_schema: fn() -> Schema,
    /// Deserializes a value and serializes it again.
    pub round_trip: fn(&str) -> serde_json::Result<String>,
}

pub fn list_record_types() -> Vec<RecordType> {
    vec![
        RecordType::new::<Entry>("journal-entry"),
        RecordType::new::<Listing>("journal-listing"),
        // job.json and end.json.
        RecordType::new::<Launch>("job-launch"),
        RecordType::new::<End>("job-end"),
        // result.json, of an agent's turn and of a remote job.
        RecordType::new::<TurnResult>("job-turn-result"),
        RecordType::new::<Result<End, Error>>("job-remote-result"),
        RecordType::new::<Placed>("job-placed"),
        // order.json, for Slurm and on an ssh host.
        RecordType::new::<Work>("job-order-slurm"),
        RecordType::new::<Attach>("job-order-ssh"),
        RecordType::new::<BTreeMap<TaskId, Saved>>("job-saved"),
        RecordType::new::<Vec<PathBuf>>("job-rewritten"),
        RecordType::new::<BTreeMap<String, Option<i64>>>("job-checkout"),
        RecordType::new::<Slot>("worktree-slot"),
        RecordType::new::<Settled>("worktree-settled"),
        RecordType::new::<TicketContent>("gpu-ticket"),
        // untold/RUN and pruned, in the state directory.
        RecordType::new::<Vec<String>>("state-untold"),
        RecordType::new::<i64>("state-pruned"),
        // The commit trailer that names an agent, its kind and its model.
        RecordType::new::<(String, AgentKind, Option<String>)>("commit-agent-trailer"),
    ]
}

impl RecordType {
    fn new<T: Serialize + DeserializeOwned>(name: &'static str) -> Self {
        let round_trip = |json: &str| serde_json::to_string(&serde_json::from_str::<T>(json)?);
        Self { name, trace_schema: trace_schema::<T>, round_trip }
    }

    /// Returns values, as this version serializes them, for all the cases that `coverage` lacks.
    pub fn generate_missing_lines(&self, mut coverage: Coverage) -> Vec<String> {
        let mut lines = Vec::new();
        while let Some(value) = coverage.build_missing_value() {
            let line = (self.round_trip)(&value.to_string()).unwrap_or_else(|error| panic!("{error} in {value}"));
            let previously_missing = coverage.list_missing_cases();
            coverage.add_value(&serde_json::from_str(&line).unwrap());
            assert_ne!(coverage.list_missing_cases(), previously_missing, "{line} covers no missing case");
            lines.push(line);
        }
        lines
    }
}
