//! Passes the lines of a command's log to the readers of text output.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use super::cargo::CargoReader;
use super::ctest::CtestReader;
use super::go::GoReader;
use super::nextest::NextestReader;
use super::pytest::PytestReader;
use super::tap::TapReader;
use super::{ReportBuilder, TestRunner};
use crate::text;

/// The rest of a longer line is skipped.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// A state machine over the text output of one runner.
pub(super) trait LogReader {
    /// Reads one line, which has no escape sequences and no trailing whitespace.
    fn read_line(&mut self, line: &str, builder: &mut ReportBuilder);

    /// While this is true no other reader gets lines, since they are the output of this runner or of its tests.
    fn is_inside_run(&self) -> bool;

    /// Adds the results of a run that the log ends in.
    fn finish(&mut self, builder: &mut ReportBuilder);
}

/// Adds the results in `log` to `builder`. Call it after `read_records`, which decides which readers apply.
pub fn read_log(log: impl BufRead, builder: &mut ReportBuilder) {
    let mut readers: Vec<(TestRunner, Box<dyn LogReader>)> = vec![
        (TestRunner::Cargo, Box::<CargoReader>::default()),
        (TestRunner::Nextest, Box::<NextestReader>::default()),
        (TestRunner::Go, Box::<GoReader>::default()),
        (TestRunner::Ctest, Box::<CtestReader>::default()),
        (TestRunner::Pytest, Box::<PytestReader>::default()),
        // The last, because it applies only if no other runner was recognised.
        (TestRunner::Tap, Box::<TapReader>::default()),
    ];
    readers.retain(|(runner, _)| !builder.has_runner(*runner) && !builder.is_only_nested(*runner));
    let mut active_index = None;
    for_each_line(log, builder, |bytes, builder| {
        let line = decode_line(bytes);
        let mut candidates = active_index.map_or(0..readers.len(), |index| index..index + 1);
        active_index = candidates.find(|index| {
            let reader = &mut readers[*index].1;
            reader.read_line(line.trim_end(), builder);
            reader.is_inside_run()
        });
    });
    for (_, reader) in &mut readers {
        reader.finish(builder);
    }
}

/// Calls `read_line` with each line of `input`, until the report is incomplete. A read error makes it incomplete.
pub(super) fn for_each_line(
    mut input: impl BufRead,
    builder: &mut ReportBuilder,
    mut read_line: impl FnMut(&[u8], &mut ReportBuilder),
) {
    let mut line = Vec::new();
    while !builder.is_incomplete() {
        line.clear();
        match input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
            Ok(0) => return,
            Ok(_) if line.ends_with(b"\n") || input.skip_until(b'\n').is_ok() => read_line(&line, builder),
            _ => builder.mark_incomplete(),
        }
    }
}

fn decode_line(bytes: &[u8]) -> Cow<'_, str> {
    match memchr::memchr2(0x1b, b'\r', bytes) {
        Some(_) => Cow::Owned(text::without_escapes(bytes)),
        None => String::from_utf8_lossy(bytes),
    }
}

/// Returns the number before `label` in a summary such as `3 passed, 1 failed`, or 0 if `label` is absent.
pub(super) fn parse_count(summary: &str, label: &str) -> usize {
    let words: Vec<&str> = summary.split([' ', ',', ';']).collect();
    words.array_windows().find_map(|[count, word]| count.parse().ok().filter(|_| *word == label)).unwrap_or(0)
}
