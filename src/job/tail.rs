//! The end of a job's output, and its first failure, for its evidence or its summary.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::End;
use crate::{files, text};

const TAIL_BYTES: u64 = 6000;
const TAIL_LINES: usize = 30;
/// How far back a failure is looked for, and how much of it is shown.
const SEARCHED_BYTES: u64 = 4 << 20;
const FAILURE_LINES: usize = 10;

/// How TAP, Jest, Go, pytest, Rust and C compilers begin to say what failed.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"^\s*(not ok |(--- )?FAIL\b|[●✖✗] |E   |error(\[\w+\])?: |thread '.*panicked at|\S+:\d+: (fatal )?error: )",
    )
});

/// The last lines of a job's part of a log, without colours.
pub fn tail(log: &Path, end: &End) -> String {
    let lines = last_lines(log, end, TAIL_BYTES);
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

/// As `tail`, after the first failure if that came earlier: many test runners end with passes or a table.
pub fn failure_and_tail(log: &Path, end: &End) -> String {
    let (lines, tail) = (last_lines(log, end, SEARCHED_BYTES), tail(log, end));
    let earlier = &lines[..lines.len().saturating_sub(tail.lines().count())];
    let Some(first) = earlier.iter().position(|line| FAILURE.is_match(line)) else { return tail };
    let shown = earlier[first..].iter().take(FAILURE_LINES).map(|line| text::shorten(line, 300));
    let gap = (earlier.len() - first > FAILURE_LINES).then(|| "…".to_owned());
    Vec::from_iter(shown.chain(gap).chain([tail])).join("\n")
}

fn last_lines(log: &Path, end: &End, most: u64) -> Vec<String> {
    let read = || -> std::io::Result<(Vec<u8>, bool)> {
        let file = std::fs::File::open(log)?;
        let own = file.metadata()?.len().saturating_sub(end.log_from);
        Ok((files::last_bytes(&file, own.min(most))?, own > most))
    };
    let (bytes, is_cut) = read().unwrap_or_default();
    // A cut line could begin in the middle of a secret, which masking would then miss.
    text::without_escapes(&bytes).trim_end().lines().skip(is_cut.into()).map(str::to_owned).collect()
}
