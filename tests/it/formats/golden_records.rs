//! Every stored type against its golden values.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::Value;
use takim::engine::{Entry, Event};
use takim::journal::FORMAT;

use super::comparison::{Comparison, find_differences};
use super::coverage::Coverage;
use super::record_types::{RecordType, list_record_types};
use super::{LATEST_RELEASED_FORMAT, get_fixture_path, read_fixture};

/// Returns the golden values of `record_type` in `formats`. A format that added nothing to a type has no file for it.
fn read_golden_lines(record_type: &RecordType, formats: RangeInclusive<i64>) -> Vec<String> {
    let relative_path = format!("records/{}.jsonl", record_type.name);
    let formats_with_file = formats.filter(|format| get_fixture_path(*format, &relative_path).exists());
    let contents: String = formats_with_file.map(|format| read_fixture(format, &relative_path)).collect();
    contents.lines().map(str::to_owned).collect()
}

fn add_golden_values(coverage: &mut Coverage, record_type: &RecordType, formats: RangeInclusive<i64>) {
    for line in read_golden_lines(record_type, formats) {
        coverage.add_value(&serde_json::from_str(&line).unwrap());
    }
}

/// Rewrites the current format's file for `record_type` with the cases that the released formats lack.
fn generate_unreleased_file(record_type: &RecordType) {
    let unreleased_format = LATEST_RELEASED_FORMAT + 1;
    assert_eq!(FORMAT, unreleased_format, "only an unreleased format is generated: add a migration step first");
    let schema = (record_type.trace_schema)();
    let mut coverage = Coverage::new(&schema);
    add_golden_values(&mut coverage, record_type, 1..=LATEST_RELEASED_FORMAT);
    let lines = record_type.generate_missing_lines(coverage);
    let path = get_fixture_path(FORMAT, &format!("records/{}.jsonl", record_type.name));
    takim::files::remove(&path).unwrap();
    if !lines.is_empty() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, lines.join("\n") + "\n").unwrap();
    }
}

#[test]
fn every_stored_variant_and_field_has_a_golden_value() {
    let mut missing_cases = BTreeSet::new();
    for record_type in list_record_types() {
        if std::env::var_os("TAKIM_GENERATE").is_some() {
            generate_unreleased_file(&record_type);
        }
        let schema = (record_type.trace_schema)();
        let mut coverage = Coverage::new(&schema);
        add_golden_values(&mut coverage, &record_type, 1..=FORMAT);
        missing_cases.extend(coverage.list_missing_cases());
    }
    assert!(
        missing_cases.is_empty(),
        "no golden file has these cases: {missing_cases:#?}\n\
         Run: TAKIM_GENERATE=1 cargo test --test it every_stored_variant_and_field"
    );
}

#[test]
fn coverage_reports_a_variant_that_has_no_golden_value() {
    let record_types = list_record_types();
    let entry_type = record_types.iter().find(|record_type| record_type.name == "journal-entry").unwrap();
    let schema = (entry_type.trace_schema)();
    let mut coverage = Coverage::new(&schema);
    for line in read_golden_lines(entry_type, 1..=FORMAT).iter().filter(|line| !line.contains("\"time_up\"")) {
        coverage.add_value(&serde_json::from_str(line).unwrap());
    }
    assert!(coverage.list_missing_cases().iter().any(|case| case.ends_with("::Event: time_up")));
}

#[test]
fn golden_values_round_trip_without_loss() {
    for record_type in list_record_types() {
        let name = record_type.name;
        let lines = read_golden_lines(&record_type, 1..=FORMAT);
        assert!(!lines.is_empty(), "{name} has no golden values");
        for line in lines {
            let serialized =
                (record_type.round_trip)(&line).unwrap_or_else(|error| panic!("{name}: {error} in {line}"));
            let golden: Value = serde_json::from_str(&line).unwrap();
            let differences = find_differences(&golden, &serde_json::from_str(&serialized).unwrap(), Comparison::Exact);
            assert!(differences.is_empty(), "{name}: {differences:#?} in {line}");
        }
    }
}

#[test]
fn released_plans_keep_their_hash() {
    let mut hashes = Vec::new();
    for line in read_fixture(1, "records/journal-entry.jsonl").lines() {
        if let Event::Planned(plan) = serde_json::from_str::<Entry>(line).unwrap().event {
            hashes.push(plan.hash());
        }
    }
    let expected_hashes = read_fixture(1, "plan-hashes.txt");
    assert_eq!(
        hashes,
        expected_hashes.lines().collect::<Vec<_>>(),
        "a new field of `Plan`, or of a type in it, needs `skip_serializing_if` for its default"
    );
}
