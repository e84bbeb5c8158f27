//! A log file, read only where it is looked at. A very long line counts as several, cut at places that depend on the
//! nearby bytes alone, so reading backwards finds the same lines as reading forwards.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use memchr::{memchr, memrchr};
use ratatui::text::{Line, Span};

use super::{DIM, ansi};
use crate::secret::Mask;
use crate::{process, supervisor};

/// A line is cut near each multiple of this that has no line break in as many bytes before it.
const PIECE: u64 = 4096;
/// How far a cut moves back to fall between two words, so that it splits no secret.
const SLACK: u64 = 1024;
const LONGEST: u64 = 2 * PIECE + SLACK;
/// How an agent's log sets off what a tool returned.
const TOOL_OUTPUT: &[u8] = &[b' '; 14];

pub static MASK: LazyLock<Mask> = LazyLock::new(|| {
    let client = supervisor::Client::at(std::path::Path::new("."));
    client.map_or_else(|_| Mask::with_files(&process::variables(), &[]), |client| client.mask())
});

pub struct Log {
    pub path: PathBuf,
    file: Option<File>,
    pub len: u64,
    /// The bytes last read, and where they start.
    window: (u64, Vec<u8>),
}

impl Log {
    pub fn at(path: PathBuf) -> Self {
        Self { path, file: None, len: 0, window: (0, Vec::new()) }
    }

    /// Takes in that the file has appeared, grown or been cut.
    pub fn refresh(&mut self) {
        self.file = self.file.take().or_else(|| File::open(&self.path).ok());
        self.len = self.file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |about| about.len());
        self.window.1.clear();
    }

    /// The newest line that is no tool's output.
    pub fn newest(path: &Path) -> Option<String> {
        let mut log = Self::at(path.to_owned());
        log.refresh();
        let mut end = log.len;
        (0..16).find_map(|_| {
            end = log.start_of(end.checked_sub(1)?);
            let line = log.line(end, true).0?.to_string();
            Some(line[stamp(line.as_bytes())..].to_owned()).filter(|line| !line.trim().is_empty())
        })
    }

    fn bytes(&mut self, range: Range<u64>) -> &[u8] {
        let (start, bytes) = &mut self.window;
        let end = range.end.min(self.len);
        if range.start < *start || end > *start + bytes.len() as u64 {
            *start = range.start.saturating_sub(LONGEST);
            bytes.resize((end + LONGEST).min(self.len).saturating_sub(*start) as usize, 0);
            let read = self.file.as_ref().and_then(|file| file.read_at(bytes, *start).ok());
            bytes.truncate(read.unwrap_or(0));
        }
        let within = |offset: u64| (offset.saturating_sub(*start) as usize).min(bytes.len());
        &bytes[within(range.start.min(end))..within(end)]
    }

    fn cut_near(&mut self, multiple: u64) -> Option<u64> {
        let before = self.bytes(multiple.checked_sub(PIECE)?..multiple);
        let near = before.get((PIECE - SLACK) as usize..PIECE as usize).filter(|_| memchr(b'\n', before).is_none())?;
        let between_words = || near.iter().rposition(|byte| matches!(byte, b' ' | b'"'));
        let between_letters = || near.iter().rposition(|byte| byte & 0xc0 != 0x80);
        let at = memrchr(b'\r', near).or_else(between_words).or_else(between_letters).unwrap_or(0);
        Some(multiple - SLACK + at as u64)
    }

    /// Where the line that holds the byte at `offset` starts.
    pub fn start_of(&mut self, offset: u64) -> u64 {
        let from = offset.saturating_sub(LONGEST);
        let start = memrchr(b'\n', self.bytes(from..offset)).map_or(from, |at| from + at as u64 + 1);
        let mut multiples = (start.div_ceil(PIECE) + 1..=(offset + SLACK) / PIECE).rev();
        multiples.find_map(|n| self.cut_near(n * PIECE).filter(|cut| *cut <= offset)).unwrap_or(start)
    }

    /// The line at `start`, unless it is hidden, and where the next one starts.
    pub fn line(&mut self, start: u64, fold: bool) -> (Option<Line<'static>>, u64) {
        let ahead = self.bytes(start..start + LONGEST);
        let whole = start + memchr(b'\n', ahead).map_or(ahead.len(), |at| at + 1) as u64;
        let cut = (start / PIECE + 1..=whole / PIECE).find_map(|n| self.cut_near(n * PIECE).filter(|cut| *cut > start));
        let end = cut.unwrap_or(whole).max(start + 1);
        // The rest of a long progress bar writes over this part.
        if cut.is_some() && matches!(self.bytes(end..end + 2), [b'\r', next] if *next != b'\n') {
            return (None, end);
        }
        let bytes = self.bytes(start..end);
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        if fold && bytes.starts_with(TOOL_OUTPUT) {
            return (None, end);
        }
        let (time, rest) = bytes.split_at(stamp(bytes));
        let mut line = ansi::line(rest);
        if let Cow::Owned(masked) = MASK.apply(&line.to_string()) {
            line = Line::raw(masked);
        }
        if !time.is_empty() {
            line.spans.insert(0, Span::styled(String::from_utf8_lossy(time).into_owned(), DIM));
        }
        (Some(line), end)
    }
}

/// The length of the time that an agent's line starts with.
pub(super) fn stamp(line: &[u8]) -> usize {
    match line {
        [a, b, b':', c, d, b' ', b' ', ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_digit()) => 7,
        _ => 0,
    }
}
