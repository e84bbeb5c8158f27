//! Text that has the screen's whole width. It is compared by the line, never by the cell, and the terminal scrolls
//! the lines that only moved.

use std::collections::VecDeque;
use std::io;

use crossterm::cursor::MoveTo;
use crossterm::queue;
use crossterm::terminal::{Clear, ClearType};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::Theme;
use super::screen::changes;
use crate::tui::text::put;

pub struct Rows<'a> {
    pub area: Rect,
    pub lines: Vec<&'a Line<'static>>,
    /// Columns scrolled out to the left.
    pub left: usize,
    pub theme: Theme,
}

/// What the terminal has. `None` is a blank row.
#[derive(Default)]
pub struct Shown {
    pub area: Rect,
    left: usize,
    lines: VecDeque<Option<Line<'static>>>,
}

impl Shown {
    pub fn blank(rows: &Rows) -> Self {
        Self { area: rows.area, left: rows.left, lines: vec![None; rows.area.height.into()].into() }
    }

    pub fn fits(&self, rows: &Rows) -> bool {
        (self.area, self.left) == (rows.area, rows.left)
    }

    pub fn turn_into(&mut self, rows: &Rows, out: &mut Vec<u8>) -> io::Result<()> {
        self.scroll(rows, out)?;
        for (y, index) in (rows.area.y..).zip(0..self.lines.len()) {
            let (old, new) = (&mut self.lines[index], rows.lines.get(index).copied());
            if old.as_ref() != new {
                if old.is_some() {
                    queue!(out, MoveTo(0, y), Clear(ClearType::UntilNewLine))?;
                }
                new.into_iter().try_for_each(|line| rows.write(line, y, old.is_some(), out))?;
                *old = new.cloned();
            }
        }
        Ok(())
    }

    fn scroll(&mut self, rows: &Rows, out: &mut Vec<u8>) -> io::Result<()> {
        let (height, region) = (self.lines.len(), rows.area.top()..rows.area.bottom());
        for by in 0..height.saturating_sub(2) {
            // The last row that stays may have been half written.
            let moved = |old: usize, new: usize| {
                (0..height - by - 1).all(|y| self.lines[old + y].as_ref() == rows.lines.get(new + y).copied())
            };
            if moved(by, 0) {
                self.lines.drain(..by);
                self.lines.resize(height, None);
                return CrosstermBackend::new(out).scroll_region_up(region, by as u16);
            }
            if moved(0, by) {
                self.lines.truncate(height - by);
                (0..by).for_each(|_| self.lines.push_front(None));
                return CrosstermBackend::new(out).scroll_region_down(region, by as u16);
            }
        }
        Ok(())
    }
}

impl Rows<'_> {
    /// Onto a blank row.
    fn write(&self, line: &Line, y: u16, is_cursor_there: bool, out: &mut Vec<u8>) -> io::Result<()> {
        if let [span] = &line.spans[..]
            && (line.style.patch(span.style), self.left) == Default::default()
            && span.content.len() <= self.area.width.into()
            && span.content.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        {
            if !is_cursor_there {
                queue!(out, MoveTo(0, y))?;
            }
            out.extend(span.content.trim_end().bytes());
            return Ok(());
        }
        let mut row = Buffer::empty(Rect::new(0, 0, self.area.width, 1));
        let area = row.area;
        put(&mut row, area, line, self.left);
        self.theme.apply(&mut row);
        changes(&vec![Cell::EMPTY; row.content.len()], &row.content, y, out)
    }
}
