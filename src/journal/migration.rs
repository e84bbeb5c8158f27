//! Migrations: the steps from each earlier journal format to the current one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use serde_json::Value;

use super::{Listing, RenderView};
use crate::engine::{Entry, Run};

type MigrationResult<T> = Result<T, Box<dyn std::error::Error>>;

/// The changes from one format to the next.
pub(super) struct Migration {
    /// Statements that only the writer runs. The reader's queries must work both before and after them.
    sql: &'static str,
    /// Rewrites one serialized `Entry`. The writer stores the result, and a reader applies it in memory.
    upgrade_entry: Option<fn(&mut Value)>,
}

/// The step at index `n` takes format `n + 1` to format `n + 2`.
pub(super) const MIGRATIONS: &[Migration] = &[
    // Format 2 adds enum variants, fields with defaults and `--json` keys, so the entries of format 1 parse unchanged.
    Migration { sql: "", upgrade_entry: None },
];

/// The format that this version writes. It is stored in `PRAGMA user_version`.
pub const FORMAT: i64 = MIGRATIONS.len() as i64 + 1;

/// Returns the steps of `migrations` that a journal in `format` still needs, or `None` if `format` is unknown.
pub(super) fn get_pending_migrations(migrations: &[Migration], format: i64) -> Option<&[Migration]> {
    let applied_count = usize::try_from(format - 1).ok()?;
    migrations.get(applied_count..)
}

/// Parses `entry_json`, which was written before `pending_migrations`.
pub(super) fn parse_entry(entry_json: &str, pending_migrations: &[Migration]) -> serde_json::Result<Entry> {
    let mut upgrades = pending_migrations.iter().filter_map(|migration| migration.upgrade_entry).peekable();
    if upgrades.peek().is_none() {
        return serde_json::from_str(entry_json);
    }
    let mut entry = serde_json::from_str(entry_json)?;
    for upgrade_entry in upgrades {
        upgrade_entry(&mut entry);
    }
    serde_json::from_value(entry)
}

/// Replays a run's stored entries, and returns the run with its current view.
///
/// Returns `None` if an entry does not parse, the run has no plan, or the entries contradict each other.
pub(super) fn rebuild_view(
    entry_rows: &[String],
    pending_migrations: &[Migration],
    render_view: RenderView,
) -> Option<(Run, String)> {
    let entries = entry_rows.iter().map(|entry_json| parse_entry(entry_json, pending_migrations));
    let entries: Vec<Entry> = entries.collect::<Result<_, _>>().ok()?;
    // `Run::step` panics on a step id that is out of range, which a damaged entry can hold.
    let replay_and_render = AssertUnwindSafe(|| {
        let run = Run::replay(&entries)?;
        let view = render_view(&run);
        Some((run, view))
    });
    catch_unwind(replay_and_render).ok().flatten()
}

/// Applies the pending steps of `migrations` and rebuilds the views of ended runs, all in one transaction.
///
/// Writes nothing if the journal is current. Fails, and changes nothing, if its format is unknown or a step fails.
pub(super) fn migrate_journal(
    connection: &mut Connection,
    migrations: &[Migration],
    render_view: RenderView,
) -> MigrationResult<()> {
    let stored_format: i64 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    let latest_format = migrations.len() + 1;
    let pending_migrations = get_pending_migrations(migrations, stored_format)
        .ok_or_else(|| format!("expected a format from 1 to {latest_format}, got {stored_format}"))?;
    if pending_migrations.is_empty() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in pending_migrations {
        transaction.execute_batch(migration.sql)?;
        if let Some(upgrade_entry) = migration.upgrade_entry {
            rewrite_entries(&transaction, upgrade_entry)?;
        }
    }
    rewrite_views(&transaction, render_view)?;
    transaction.execute_batch(&format!("PRAGMA user_version = {latest_format}"))?;
    transaction.commit()?;
    tracing::info!("migrated the journal from format {stored_format} to format {latest_format}");
    Ok(())
}

fn rewrite_entries(transaction: &Transaction, upgrade_entry: fn(&mut Value)) -> MigrationResult<()> {
    let mut select = transaction.prepare("SELECT sequence, entry FROM events")?;
    let rows = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let rows: Vec<(i64, String)> = rows.collect::<Result<_, _>>()?;
    for (sequence, entry_json) in rows {
        let Ok(mut entry) = serde_json::from_str(&entry_json) else {
            tracing::warn!("entry {sequence} is not valid JSON and was not migrated");
            continue;
        };
        upgrade_entry(&mut entry);
        transaction.execute("UPDATE events SET entry = ? WHERE sequence = ?", params![entry.to_string(), sequence])?;
    }
    Ok(())
}

fn rewrite_views(transaction: &Transaction, render_view: RenderView) -> MigrationResult<()> {
    let mut select_run_ids = transaction.prepare("SELECT id FROM runs WHERE ended IS NOT NULL")?;
    let mut select_entries = transaction.prepare("SELECT entry FROM events WHERE run = ? ORDER BY sequence")?;
    let run_ids: Vec<String> = select_run_ids.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for run_id in run_ids {
        let entry_rows: Vec<String> =
            select_entries.query_map([&run_id], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let Some((run, view)) = rebuild_view(&entry_rows, &[], render_view) else {
            tracing::warn!("run {run_id} cannot be replayed and keeps its stored view");
            continue;
        };
        let listing = serde_json::to_string(&Listing::of(&run))?;
        transaction.execute("UPDATE runs SET listing = ?, view = ? WHERE id = ?", [listing, view, run_id])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;
    use serde_json::Value;

    use super::{Migration, get_pending_migrations, migrate_journal, parse_entry};
    use crate::engine::{Event, Run};
    use crate::journal::writer::SCHEMA;

    const OLD_ENTRY: &str = r#"{"run":"R1","at":"2027-01-01T00:00:00Z","event":"first_name"}"#;
    const RENAMES: [Migration; 2] = [
        Migration {
            sql: "CREATE TABLE added (id)",
            upgrade_entry: Some(|entry| rename_event(entry, "first_name", "second_name")),
        },
        Migration { sql: "", upgrade_entry: Some(|entry| rename_event(entry, "second_name", "closed")) },
    ];

    fn rename_event(entry: &mut Value, old_name: &str, new_name: &str) {
        if entry["event"] == old_name {
            entry["event"] = new_name.into();
        }
    }

    fn render_title(run: &Run) -> String {
        run.plan.title.clone()
    }

    fn create_journal(format: i64, entries: &[&str]) -> Connection {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch(&format!("{SCHEMA} PRAGMA user_version = {format};")).unwrap();
        for entry in entries {
            connection.execute("INSERT INTO events (run, entry) VALUES ('R1', ?)", [entry]).unwrap();
        }
        connection
    }

    fn read_format(connection: &Connection) -> i64 {
        connection.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
    }

    fn read_entry(connection: &Connection, sequence: i64) -> String {
        connection.query_row("SELECT entry FROM events WHERE sequence = ?", [sequence], |row| row.get(0)).unwrap()
    }

    fn has_added_table(connection: &Connection) -> bool {
        connection.prepare("SELECT id FROM added").is_ok()
    }

    #[test]
    fn writer_applies_steps_in_order_and_keeps_invalid_entries() {
        let mut connection = create_journal(1, &["not JSON", OLD_ENTRY]);
        migrate_journal(&mut connection, &RENAMES, &render_title).unwrap();
        assert_eq!(read_format(&connection), 3);
        assert!(has_added_table(&connection));
        assert_eq!(read_entry(&connection, 1), "not JSON");
        assert_eq!(parse_entry(&read_entry(&connection, 2), &[]).unwrap().event, Event::Closed);
    }

    #[test]
    fn writer_skips_steps_that_were_applied() {
        let mut connection = create_journal(2, &[OLD_ENTRY]);
        migrate_journal(&mut connection, &RENAMES, &render_title).unwrap();
        assert_eq!(read_format(&connection), 3);
        assert!(!has_added_table(&connection));
        assert!(read_entry(&connection, 1).contains("first_name"));
    }

    #[test]
    fn reader_upgrades_entries_in_memory() {
        assert!(parse_entry(OLD_ENTRY, &[]).is_err());
        let pending_migrations = get_pending_migrations(&RENAMES, 1).unwrap();
        assert_eq!(parse_entry(OLD_ENTRY, pending_migrations).unwrap().event, Event::Closed);
    }

    #[test]
    fn failed_step_rolls_back_earlier_steps() {
        let [first_step, _] = RENAMES;
        let migrations = [first_step, Migration { sql: "DROP TABLE missing", upgrade_entry: None }];
        let mut connection = create_journal(1, &[OLD_ENTRY]);
        assert!(migrate_journal(&mut connection, &migrations, &render_title).is_err());
        assert_eq!(read_format(&connection), 1);
        assert!(!has_added_table(&connection));
        assert_eq!(read_entry(&connection, 1), OLD_ENTRY);
    }

    #[test]
    fn unknown_format_is_refused() {
        for format in [-1, 0, 4] {
            let mut connection = create_journal(format, &[]);
            let error = migrate_journal(&mut connection, &RENAMES, &render_title).unwrap_err();
            assert_eq!(error.to_string(), format!("expected a format from 1 to 3, got {format}"));
            assert_eq!(read_format(&connection), format);
        }
    }
}
