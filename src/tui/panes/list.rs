//! What a pane is, and the frame that each is drawn in.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use super::{ACCENT, PANES, ends, rows};
use crate::standup::Page;
use crate::tui::model::Model;
use crate::tui::text::{BOLD, DIM, put};

/// A place in `PANES`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pane(pub usize);

pub struct List {
    pub name: &'static str,
    /// What to do next, while it has no rows.
    pub empty: &'static str,
    /// The rows in a range, for a width. Without a cursor the range is empty, and all rows are wanted.
    pub lines: fn(&Model, Range<usize>, u16) -> Vec<Line<'static>>,
    /// The selected row, and how many there are to select.
    pub cursor: fn(&Model) -> (usize, usize),
    pub choose: fn(&mut Model, usize),
    /// Stands in the detail area's last tab, in place of the standup.
    pub page: Option<fn(&Model) -> Page>,
}

impl List {
    /// With no row to select.
    pub const fn new(name: &'static str, lines: fn(&Model, Range<usize>, u16) -> Vec<Line<'static>>) -> Self {
        Self { name, empty: "", lines, cursor: |_| (0, 0), choose: |_, _| {}, page: None }
    }
}

impl Pane {
    pub const RUNS: Self = Self(0);
    pub const WORKERS: Self = Self(1);
    pub const GPU: Self = Self(2);
    pub const STANDUP: Self = Self(3);
    pub const COUNT: usize = PANES.len();

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    pub fn list(self) -> &'static List {
        &PANES[self.0]
    }

    /// The rows that fit in `height`, with the selected one near the middle.
    pub fn shown(self, model: &Model, height: u16) -> Range<usize> {
        let (selected, len) = model.cursor(self);
        // The most urgent item comes first, and must not stay scrolled away.
        let selected = if self == Self::STANDUP && model.pane != self { 0 } else { selected };
        let first = crate::tui::layout::first_row(selected, len, height);
        first..len.min(first + usize::from(height))
    }

    pub(super) fn draw(self, model: &Model, buffer: &mut Buffer) {
        let area = model.areas.panes[self.0];
        if area.height < 3 {
            return;
        }
        let (is_current, inner) = (model.pane == self, area.inner(Margin::new(1, 1)));
        let (is_focused, (selected, len)) = (is_current && !model.in_detail, model.cursor(self));
        let has_mark = len > 0 && (self != Self::STANDUP || is_current);
        let (List { name, empty, lines, .. }, shown) = (self.list(), self.shown(model, inner.height));
        let (border, style) =
            if is_focused { (BorderType::Thick, Style::new().cyan()) } else { (BorderType::Plain, DIM) };
        Block::bordered().border_type(border).border_style(style).render(area, buffer);
        let title = Line::styled(format!("{} {name} ", self.0 + 1), if is_focused { ACCENT } else { BOLD });
        put(buffer, Rect { y: area.y, ..inner }, &title, 0);
        if len > inner.height.into() {
            let place = Line::styled(format!(" {}/{len} ", if has_mark { selected + 1 } else { 1 }), DIM);
            ends(buffer, Rect { y: area.y, ..inner }, &Line::default(), &place);
        }
        let lines = lines(model, shown.clone(), inner.width);
        if lines.is_empty() {
            return put(buffer, inner, &Line::styled(format!(" {empty}"), DIM), 0);
        }
        let marked = lines.into_iter().zip(shown.start..).map(|(mut line, row)| {
            let is_selected = has_mark && row == selected;
            line.spans.insert(0, Span::styled(if is_selected { "▶" } else { " " }, DIM));
            if is_selected && is_current {
                line.spans.iter_mut().take(2).for_each(|span| span.style = ACCENT);
            }
            line
        });
        rows(buffer, inner, marked);
    }
}
