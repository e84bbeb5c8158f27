//! The journal: every event of a repository's runs, in SQLite. The supervisor writes, and anyone reads.

mod migration;
mod writer;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, Params};
use serde::{Deserialize, Serialize};

use crate::engine::{Entry, Run, RunId, RunState};
use crate::error::{Error, Result};
pub use migration::FORMAT;
use migration::{MIGRATIONS, Migration};
pub use writer::Writer;

/// Serializes a run as `--json` prints it. Callers supply it, because reports are a layer above the journal.
pub type RenderView<'a> = &'a dyn Fn(&Run) -> String;

/// An entry's place in the journal, across runs.
pub type Sequence = i64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub sequence: Sequence,
    pub entry: Entry,
}

/// A run in a list. It is stored when the run ends, so that listing old runs replays none of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub id: RunId,
    pub playbook: String,
    pub title: String,
    pub state: RunState,
    pub landed: usize,
    pub tasks: usize,
}

impl Listing {
    pub fn of(run: &Run) -> Self {
        let tasks = || run.tasks_of_work();
        Self {
            id: run.id.clone(),
            playbook: run.plan.playbook.name().to_owned(),
            title: run.plan.title.clone(),
            state: run.state(),
            landed: tasks().filter(|task| task.landed).count(),
            tasks: tasks().count(),
        }
    }
}

/// Reads the journal as it was when it was opened, so open one for each look. No journal reads as an empty one.
///
/// A journal in an earlier format reads as if it had been migrated, and is never written.
pub struct Journal {
    path: PathBuf,
    connection: Option<Connection>,
    pending_migrations: &'static [Migration],
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self> {
        let mut journal = Self { path: path.to_owned(), connection: None, pending_migrations: &[] };
        if !path.exists() {
            return Ok(journal);
        }
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .and_then(|connection| connection.execute_batch("BEGIN").map(|()| connection));
        journal.connection = Some(connection.map_err(|cause| journal.unreadable(cause))?);
        let stored_format: i64 = journal.rows("PRAGMA user_version", [])?.pop().unwrap_or(0);
        if stored_format > FORMAT {
            return Err(Error::failed(format!(
                "{} has format {stored_format}, from a newer takim; this one reads format {FORMAT}",
                path.display()
            ))
            .hint("It was left as it is. Upgrade takim."));
        }
        journal.pending_migrations = migration::get_pending_migrations(MIGRATIONS, stored_format)
            .ok_or_else(|| journal.unreadable("it has no format version"))?;
        Ok(journal)
    }

    /// Returns whether the journal is in an earlier format, which the next `Writer::open` migrates.
    pub fn needs_migration(&self) -> bool {
        !self.pending_migrations.is_empty()
    }

    pub fn last_sequence(&self) -> Result<Sequence> {
        Ok(self.rows("SELECT coalesce(max(sequence), 0) FROM events", [])?.pop().unwrap_or(0))
    }

    pub fn records_after(&self, sequence: Sequence) -> Result<Vec<Record>> {
        // Both queries read the same snapshot, so their rows correspond.
        let sequences = self.rows("SELECT sequence FROM events WHERE sequence > ? ORDER BY sequence", [sequence])?;
        let entry_rows = self.rows("SELECT entry FROM events WHERE sequence > ? ORDER BY sequence", [sequence])?;
        let entries = self.parse_entries(&entry_rows)?;
        Ok(sequences.into_iter().zip(entries).map(|(sequence, entry)| Record { sequence, entry }).collect())
    }

    pub fn entries(&self, run: &RunId) -> Result<Vec<Entry>> {
        self.parse_entries(&self.read_entry_rows(run.as_str())?)
    }

    pub fn run(&self, id: &RunId) -> Result<Run> {
        Run::replay(&self.entries(id)?).ok_or_else(|| self.unreadable(format_args!("{id} has no plan")))
    }

    /// The runs that have not ended, newest first.
    pub fn live(&self) -> Result<Vec<Run>> {
        let ids: Vec<String> = self.rows("SELECT id FROM runs WHERE ended IS NULL ORDER BY rowid DESC", [])?;
        ids.into_iter().map(|id| self.run(&RunId::new(id))).collect()
    }

    /// At most `most` ended runs, newest first.
    pub fn ended(&self, most: u32) -> Result<Vec<Listing>> {
        self.json("SELECT listing FROM runs WHERE ended IS NOT NULL ORDER BY rowid DESC LIMIT ?", [most])
    }

    /// Returns the `--json` form of every ended run, newest first.
    ///
    /// A current journal replays nothing. In an earlier format the stored views lack newer keys, so each run is
    /// replayed and passed to `render_view`. A run that cannot be replayed keeps its stored view.
    pub fn ended_views(&self, render_view: RenderView) -> Result<Vec<String>> {
        let mut views = self.rows("SELECT view FROM runs WHERE ended IS NOT NULL ORDER BY rowid DESC", [])?;
        if !self.needs_migration() {
            return Ok(views);
        }
        let run_ids: Vec<String> = self.rows("SELECT id FROM runs WHERE ended IS NOT NULL ORDER BY rowid DESC", [])?;
        for (run_id, view) in run_ids.iter().zip(&mut views) {
            let entry_rows = self.read_entry_rows(run_id)?;
            if let Some((_, current_view)) = migration::rebuild_view(&entry_rows, self.pending_migrations, render_view)
            {
                *view = current_view;
            }
        }
        Ok(views)
    }

    /// The runs that ended within these two times, in seconds since 1970.
    pub fn ended_between(&self, from: i64, to: i64) -> Result<Vec<RunId>> {
        let ids = self.rows::<String>("SELECT id FROM runs WHERE ended BETWEEN ? AND ?", [from, to])?;
        Ok(ids.into_iter().map(RunId::new).collect())
    }

    pub fn ids_ending_with(&self, suffix: &str) -> Result<Vec<RunId>> {
        let query = "SELECT id FROM runs WHERE lower(substr(id, -length(?1))) = lower(?1) ORDER BY id";
        Ok(self.rows::<String>(query, [suffix])?.into_iter().map(RunId::new).collect())
    }

    fn read_entry_rows(&self, run_id: &str) -> Result<Vec<String>> {
        self.rows("SELECT entry FROM events WHERE run = ? ORDER BY sequence", [run_id])
    }

    fn parse_entries(&self, entry_rows: &[String]) -> Result<Vec<Entry>> {
        let entries = entry_rows.iter().map(|entry_json| migration::parse_entry(entry_json, self.pending_migrations));
        entries.collect::<serde_json::Result<_>>().map_err(|cause| self.unreadable(cause))
    }

    fn json<T: serde::de::DeserializeOwned>(&self, query: &str, params: impl Params) -> Result<Vec<T>> {
        let rows: Vec<String> = self.rows(query, params)?;
        rows.iter().map(|row| serde_json::from_str(row).map_err(|cause| self.unreadable(cause))).collect()
    }

    fn rows<T: rusqlite::types::FromSql>(&self, query: &str, params: impl Params) -> Result<Vec<T>> {
        let Some(connection) = &self.connection else { return Ok(Vec::new()) };
        let rows =
            connection.prepare_cached(query).and_then(|mut query| query.query_map(params, |row| row.get(0))?.collect());
        rows.map_err(|cause| self.unreadable(cause))
    }

    fn unreadable(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed(format!("the journal {} is damaged or cannot be read: {cause}", self.path.display())).hint(
            "It was left as it is. Restore it from a backup, or move it away to start a new one; \
             the runs' work is on the takim/ branches either way.",
        )
    }
}
