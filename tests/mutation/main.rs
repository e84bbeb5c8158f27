//! The parsers that we wrote, on real files with seeded damage.
//! `TAKIM_SEEDS=100000` runs more seeds, and `TAKIM_SEED=n` replays one.

mod agents;
mod damage;
mod files;
mod test_reports;

use std::panic::catch_unwind;

fn holds(samples: &[&str], property: fn(&[u8])) {
    let number = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().expect(name));
    let seeds = number("TAKIM_SEED").map_or(0..number("TAKIM_SEEDS").unwrap_or(300), |seed| seed..seed + 1);
    let samples = Vec::from_iter(samples.iter().map(|sample| sample.as_bytes().to_vec()));
    for seed in seeds {
        let input = damage::damaged(&samples, &mut fastrand::Rng::with_seed(seed));
        assert!(catch_unwind(|| property(&input)).is_ok(), "TAKIM_SEED={seed}: b\"{}\"", input.escape_ascii());
    }
}

#[test]
fn a_spec_reads_the_same_in_any_encoding_and_a_rewrite_changes_only_its_status_word() {
    holds(files::SPECS, files::spec);
}

#[test]
fn a_backlog_reads_the_same_in_any_encoding_and_an_edit_changes_only_its_item() {
    holds(files::BACKLOGS, files::backlog);
}

#[test]
fn a_brief_reads_the_same_in_any_encoding() {
    holds(files::BRIEFS, files::brief);
}

#[test]
fn valid_toml_and_json_keep_their_meaning_when_retyped() {
    holds(files::SETTINGS, files::settings);
}

#[test]
fn a_time_is_refused_or_lies_ahead_in_any_letter_case() {
    holds(files::TIMES, files::time);
}

#[test]
fn promise_10_no_event_puts_a_control_character_in_the_log() {
    holds(agents::EVENTS, agents::events);
}

#[test]
fn a_limit_never_lifts_in_the_past() {
    holds(agents::LIMITS, agents::limit);
}

#[test]
fn a_report_has_a_verdict_only_if_it_holds_that_word() {
    holds(agents::REPORTS, agents::report);
}

#[test]
fn promise_10_output_is_harmless_however_it_is_cut_up() {
    holds(agents::OUTPUTS, agents::output);
}

#[test]
fn test_reports_are_deterministic_and_their_ids_have_no_worktree_path() {
    holds(test_reports::OUTPUTS, test_reports::check_readers);
}
