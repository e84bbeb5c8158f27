//! Scrolling. A pager keeps a place in its text and the rows on the screen, so its work is that of one screenful.

use std::collections::VecDeque;
use std::ops::Range;

use ratatui::layout::Size;
use ratatui::text::Line;
use regex::bytes::Regex;

use super::{Log, row};

/// Bounds the search for something to show among folded lines.
const MOST_HIDDEN_BYTES: u64 = 1 << 20;
/// Rows kept above a line that is jumped to.
const CONTEXT: usize = 2;

pub enum Text {
    /// Its offsets count bytes.
    Log(Log),
    /// Its offsets count lines.
    Lines(Vec<Line<'static>>),
}

/// The owner's choices, which hold for every pager.
#[derive(Default)]
pub struct Look {
    pub unwrapped: bool,
    pub fold: bool,
    pub pattern: Option<Regex>,
}

/// A line's offset, and one of the rows that it wraps to.
type Mode = (u64, usize);
type Rows = VecDeque<(Mode, Line<'static>)>;

pub struct Pager {
    pub title: String,
    pub text: Text,
    /// The offsets that may be shown.
    pub part: Range<u64>,
    /// `None` follows the end.
    top: Option<Mode>,
    /// The line that a search last stopped at.
    pub mark: Option<u64>,
    /// Columns scrolled out to the left.
    pub left: usize,
    pub rows: Rows,
    /// Whether there are rows below the last one shown.
    pub more: bool,
    size: Size,
    stale: bool,
}

impl Text {
    pub fn end(&self) -> u64 {
        match self {
            Self::Log(log) => log.len,
            Self::Lines(lines) => lines.len() as u64,
        }
    }

    fn start_of(&mut self, offset: u64) -> u64 {
        if let Self::Log(log) = self { log.start_of(offset) } else { offset }
    }

    pub fn line(&mut self, start: u64, fold: bool) -> (Option<Line<'static>>, u64) {
        match self {
            Self::Log(log) => log.line(start, fold),
            Self::Lines(lines) => (lines.get(start as usize).cloned(), start + 1),
        }
    }
}

impl Pager {
    pub fn new(title: String, text: Text) -> Self {
        let top = matches!(text, Text::Lines(_)).then_some((0, 0));
        Self {
            title,
            text,
            part: 0..u64::MAX,
            top,
            mark: None,
            left: 0,
            rows: Rows::new(),
            more: false,
            size: Size::ZERO,
            stale: true,
        }
    }

    pub fn end(&self) -> u64 {
        self.text.end().min(self.part.end)
    }

    pub fn follows(&self) -> bool {
        self.top.is_none()
    }

    pub fn is_scrolled(&self) -> bool {
        self.top != Some((0, 0))
    }

    pub fn first(&self) -> u64 {
        self.rows.front().map_or(0, |((offset, _), _)| *offset)
    }

    /// The text or the look has changed.
    pub fn touch(&mut self) {
        self.stale = true;
    }

    /// Reads what is shown, if that may have changed.
    pub fn fill(&mut self, size: Size, look: &Look) {
        if !self.stale && size == self.size {
            return;
        }
        (self.size, self.stale) = (size, false);
        if let Text::Log(log) = &mut self.text {
            log.refresh();
        }
        let height = usize::from(size.height);
        self.rows = self.top.map(|top| self.rows_from(top, height + 1, look)).unwrap_or_default();
        self.more = self.rows.len() > height;
        self.rows.truncate(height);
        if self.rows.len() < height && (self.rows.is_empty() || self.is_scrolled()) {
            self.rows = self.rows_before((self.end(), 0), height, look);
        }
    }

    pub fn scroll(&mut self, by: isize, look: &Look) {
        self.fill(self.size, look);
        let Some(&(top, _)) = self.rows.front() else { return };
        let (count, height) = (by.unsigned_abs(), usize::from(self.size.height));
        if by < 0 {
            self.top = self.rows_before(top, count, look).front().map(|(place, _)| *place).or(self.top.and(Some(top)));
        } else {
            let ahead = self.rows_from(top, count + height + 1, look);
            self.top = match &self.text {
                Text::Log(_) if ahead.len() <= count + height => None,
                _ => ahead.get(count).or(ahead.back()).map(|(place, _)| *place),
            };
        }
        (self.mark, self.stale) = (None, true);
    }

    /// Puts the line at `offset` at the top. Past the end, a log is followed.
    pub fn go_to(&mut self, offset: u64) {
        self.top = match self.text {
            Text::Log(_) if offset == u64::MAX => None,
            _ => Some((offset.max(self.part.start).min(self.end()), 0)),
        };
        (self.mark, self.stale) = (None, true);
    }

    /// Shows the line that holds `offset`, and marks it.
    pub fn point_at(&mut self, offset: u64, look: &Look) {
        if let Text::Log(log) = &mut self.text {
            log.refresh();
        }
        let line = self.text.start_of(offset.min(self.end())).max(self.part.start);
        let above = self.rows_before((line, 0), CONTEXT.min(usize::from(self.size.height) / 4), look);
        self.top = Some(above.front().map_or((line, 0), |(place, _)| *place));
        (self.mark, self.stale) = (Some(line), true);
    }

    /// The rows of the line at `start`, and where the next line starts.
    fn wrapped(&mut self, start: u64, look: &Look) -> (Rows, u64) {
        let (line, next) = self.text.line(start, look.fold && self.mark != Some(start));
        let Some(mut line) = line else { return (Rows::new(), next) };
        if let Some(pattern) = &look.pattern {
            line = row::highlight(line, pattern);
        }
        if self.mark == Some(start) {
            line.style = line.style.bold().underlined();
        }
        let rows = if look.unwrapped { vec![line] } else { row::wrap(line, self.size.width.into()) };
        (rows.into_iter().enumerate().map(|(index, row)| ((start, index), row)).collect(), next)
    }

    fn rows_from(&mut self, from: Mode, count: usize, look: &Look) -> Rows {
        let (mut rows, mut at) = (Rows::new(), from.0);
        let mut shown = at;
        while rows.len() < count && at < self.end() && at - shown < MOST_HIDDEN_BYTES {
            let (line, next) = self.wrapped(at, look);
            let skip = if at == from.0 { from.1.min(line.len().saturating_sub(1)) } else { 0 };
            shown = if line.is_empty() { shown } else { next };
            rows.extend(line.into_iter().skip(skip));
            at = next;
        }
        rows.truncate(count);
        rows
    }

    fn rows_before(&mut self, until: Mode, count: usize, look: &Look) -> Rows {
        let (mut at, mut shown) = (until.0, until.0);
        let mut rows = if until.1 > 0 { self.wrapped(at, look).0 } else { Rows::new() };
        rows.truncate(until.1);
        while rows.len() < count && at > self.part.start && shown - at < MOST_HIDDEN_BYTES {
            at = self.text.start_of(at - 1).max(self.part.start);
            for row in self.wrapped(at, look).0.into_iter().rev() {
                rows.push_front(row);
                shown = at;
            }
        }
        rows.split_off(rows.len().saturating_sub(count))
    }
}
