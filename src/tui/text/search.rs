//! Finding the next match, round the end if need be. A log is read in blocks, away from the console's thread.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use ratatui::text::Line;
use regex::bytes::{Regex, RegexBuilder};

const BLOCK: u64 = 256 << 10;
/// Blocks overlap by this much, so a match across two of them is found.
const OVERLAP: u64 = 4 << 10;

#[derive(Debug, Clone)]
pub struct Search {
    pub pattern: Regex,
    /// Forwards, the first offset that may match. Backwards, the first that may not.
    pub from: u64,
    pub forwards: bool,
    pub within: Range<u64>,
}

/// Matches `text` as it is, in any case unless it has a capital.
pub fn literal(text: &str) -> Option<Regex> {
    RegexBuilder::new(&regex::escape(text)).case_insensitive(!text.chars().any(char::is_uppercase)).build().ok()
}

/// What compilers, test runners and takim's own log write when something fails.
pub fn errors() -> Option<Regex> {
    Regex::new(r"(?-u:error(?:\x1b\[[0-9;]*m)*[:\[]|Error\b|ERROR|FAIL|panicked at|Traceback|fatal:|not ok )|✗").ok()
}

impl Search {
    /// The two stretches to look through, in order.
    fn stretches(&self, end: u64) -> [Range<u64>; 2] {
        let (start, end) = (self.within.start.min(end), self.within.end.min(end));
        let from = self.from.min(end).max(start);
        if self.forwards { [from..end, start..from] } else { [start..from, from..end] }
    }

    pub fn in_lines(&self, lines: &[Line]) -> Option<u64> {
        let matches = |index: &u64| self.pattern.is_match(lines[*index as usize].to_string().as_bytes());
        let first = |mut range: Range<u64>| if self.forwards { range.find(matches) } else { range.rfind(matches) };
        self.stretches(lines.len() as u64).into_iter().find_map(first)
    }

    /// Gives up once `wanted` is false.
    pub fn in_file(&self, path: &Path, wanted: impl Fn() -> bool) -> Option<u64> {
        let file = File::open(path).ok()?;
        let mut block = vec![0; (BLOCK + OVERLAP) as usize];
        for stretch in self.stretches(file.metadata().ok()?.len()) {
            let blocks = stretch.end.saturating_sub(stretch.start).div_ceil(BLOCK);
            for n in (0..blocks).take_while(|_| wanted()) {
                let start = stretch.start + BLOCK * if self.forwards { n } else { blocks - 1 - n };
                let read = file.read_at(&mut block, start).ok()?;
                let found = self.pattern.find_iter(&block[..read]).map(|found| start + found.start() as u64);
                let mut found = found.take_while(|at| *at < stretch.end.min(start + BLOCK));
                if let Some(at) = if self.forwards { found.next() } else { found.last() } {
                    return Some(at);
                }
            }
        }
        None
    }
}
