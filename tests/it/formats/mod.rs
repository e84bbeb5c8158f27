//! Compatibility with what released versions stored and printed. `docs/stored-formats.md` describes the fixtures.

mod comparison;
mod coverage;
mod golden_records;
mod gpu_lock_files;
mod json_output;
mod migration;
mod record_types;
mod released_state;
mod schema;
mod upgrade;

use std::path::PathBuf;

/// The fixtures of this format and earlier ones were written by a release, and are never regenerated.
const LATEST_RELEASED_FORMAT: i64 = 1;

fn get_fixture_path(format: i64, relative_path: &str) -> PathBuf {
    PathBuf::from(format!("{}/tests/fixtures/format-{format}/{relative_path}", env!("CARGO_MANIFEST_DIR")))
}

#[track_caller]
fn read_fixture(format: i64, relative_path: &str) -> String {
    let path = get_fixture_path(format, relative_path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}
