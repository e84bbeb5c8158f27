//! Appending to the journal.

use std::path::Path;

use rusqlite::{Connection, params};

use super::migration::{MIGRATIONS, migrate_journal};
use super::{FORMAT, Listing, Record, RenderView};
use crate::engine::{Entry, Event, Run};
use crate::error::{Context, Result};

pub(super) const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE events (sequence INTEGER PRIMARY KEY, run TEXT NOT NULL, entry TEXT NOT NULL);
    CREATE INDEX events_by_run ON events (run, sequence);
    CREATE TABLE runs (id TEXT NOT NULL UNIQUE, ended INTEGER, listing TEXT, view TEXT);
    CREATE INDEX runs_by_end ON runs (ended);
";

pub struct Writer(Connection);

impl Writer {
    /// Creates the journal at `path`, or opens it and migrates it from an earlier format.
    ///
    /// The caller holds the repository's lock, so no supervisor of an earlier version is writing. Open the journal for
    /// reading first: that is what reports a newer or damaged journal.
    pub fn open(path: &Path, render_view: RenderView) -> Result<Self> {
        let open = || -> std::result::Result<Connection, Box<dyn std::error::Error>> {
            if !path.exists() {
                // Made aside, so that a journal without a format version can only be a damaged one.
                let new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
                Connection::open(new.path())?.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {FORMAT};"))?;
                new.persist(path)?;
            }
            let mut connection = Connection::open(path)?;
            connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 256;")?;
            migrate_journal(&mut connection, MIGRATIONS, render_view)?;
            Ok(connection)
        };
        open().map(Self).cannot(format_args!("open the journal {}", path.display()))
    }

    /// All or nothing, and on disk when it returns. `ended` are the ended runs that the entries touch, with their views.
    pub fn append(&mut self, entries: &[Entry], ended: &[(&Run, String)]) -> Result<Vec<Record>> {
        let mut append = || -> std::result::Result<Vec<Record>, Box<dyn std::error::Error>> {
            let transaction = self.0.transaction()?;
            let mut records = Vec::new();
            for entry in entries {
                let run = entry.run.as_str();
                if let Event::Planned(_) = entry.event {
                    transaction.execute("INSERT INTO runs (id) VALUES (?)", [run])?;
                }
                let mut insert = transaction.prepare_cached("INSERT INTO events (run, entry) VALUES (?, ?)")?;
                let sequence = insert.insert([run, &serde_json::to_string(entry)?])?;
                records.push(Record { sequence, entry: entry.clone() });
            }
            for (run, view) in ended {
                let (at, listing) = (run.ended.map(|at| at.as_second()), serde_json::to_string(&Listing::of(run))?);
                let update = "UPDATE runs SET ended = ?, listing = ?, view = ? WHERE id = ?";
                transaction.execute(update, params![at, listing, view, run.id.as_str()])?;
            }
            transaction.commit()?;
            Ok(records)
        };
        append().cannot("write to the journal")
    }
}
