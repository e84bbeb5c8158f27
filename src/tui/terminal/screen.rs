//! From one frame to the next in few bytes. Unlike ratatui's own diff, this writes through short gaps, where moving
//! the cursor would cost more.

use std::io;

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::queue;
use crossterm::terminal::{Clear, ClearType};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell, CellDiffOption};
use ratatui::layout::{Position, Rect};
use ratatui::style::Color;
use unicode_width::UnicodeWidthStr;

use super::rows::{Rows, Shown};

/// About what a move of the cursor costs.
const SHORTEST_GAP: usize = 8;

/// What a frame has besides its cells.
#[derive(Default)]
pub struct Extras<'a> {
    pub cursor: Option<Position>,
    /// They stand in place of the cells there.
    pub rows: Option<Rows<'a>>,
    /// Where the terminal holds pixels, which text does not reliably erase.
    pub pixels: Vec<Rect>,
}

#[derive(Default)]
pub struct Screen {
    shown: Buffer,
    next: Buffer,
    /// Whether `next` still holds an old frame.
    is_soiled: bool,
    rows: Shown,
    cursor: Option<Position>,
    pixels: Vec<Rect>,
}

impl Screen {
    /// The next frame is sent whole.
    pub fn forget(&mut self) {
        (self.shown, self.rows) = Default::default();
    }

    /// Does part of the next frame's work, for when the last one has been sent and nobody waits.
    pub fn prepare(&mut self) {
        if std::mem::take(&mut self.is_soiled) {
            self.next.reset();
        }
    }

    /// The bytes that turn the last frame into the one that `draw` makes.
    pub fn frame<'a>(&mut self, area: Rect, draw: impl FnOnce(&mut Buffer) -> Extras<'a>) -> io::Result<Vec<u8>> {
        self.prepare();
        self.next.resize(area);
        let Extras { cursor, rows, pixels } = draw(&mut self.next);
        let mut out = Vec::new();
        if self.shown.area != area || self.pixels.iter().any(|old| !pixels.contains(old)) {
            queue!(out, Clear(ClearType::All))?;
            (self.shown, self.rows) = (Buffer::empty(area), rows.as_ref().map(Shown::blank).unwrap_or_default());
        } else if !rows.as_ref().is_some_and(|rows| self.rows.fits(rows)) {
            let old = std::mem::replace(&mut self.rows, rows.as_ref().map(Shown::blank).unwrap_or_default());
            for y in (0..area.height).filter(|y| has(old.area, *y) || has(self.rows.area, *y)) {
                queue!(out, MoveTo(0, y), Clear(ClearType::UntilNewLine))?;
                (0..area.width).for_each(|x| self.shown[(x, y)].reset());
            }
        }
        rows.iter().try_for_each(|rows| self.rows.turn_into(rows, &mut out))?;
        for y in (0..area.height).filter(|y| !has(self.rows.area, *y)) {
            changes(row(&self.shown, y), row(&self.next, y), y, &mut out)?;
        }
        (self.pixels, self.is_soiled) = (pixels, true);
        std::mem::swap(&mut self.shown, &mut self.next);
        self.finish(cursor, out)
    }

    /// As `frame`, if nothing but `rows` has changed. `None` if a whole frame is needed all the same.
    pub fn rows_alone(&mut self, rows: &Rows) -> Option<io::Result<Vec<u8>>> {
        let mut out = Vec::new();
        self.rows.fits(rows).then(|| self.rows.turn_into(rows, &mut out).and_then(|()| self.finish(self.cursor, out)))
    }

    fn finish(&mut self, cursor: Option<Position>, mut out: Vec<u8>) -> io::Result<Vec<u8>> {
        match cursor {
            Some(at) if !out.is_empty() || cursor != self.cursor => queue!(out, MoveTo(at.x, at.y), Show)?,
            None if self.cursor.is_some() => queue!(out, Hide)?,
            _ => {}
        }
        self.cursor = cursor;
        Ok(out)
    }
}

fn has(area: Rect, y: u16) -> bool {
    (area.top()..area.bottom()).contains(&y)
}

fn row(buffer: &Buffer, y: u16) -> &[Cell] {
    let width = usize::from(buffer.area.width);
    &buffer.content[usize::from(y) * width..][..width]
}

fn width(cell: &Cell) -> usize {
    match cell.diff_option {
        CellDiffOption::ForcedWidth(width) => width.get().into(),
        _ if cell.symbol().len() == 1 => 1,
        _ => cell.symbol().width().max(1),
    }
}

fn is_plain(cell: &Cell) -> bool {
    (cell.fg, cell.bg, cell.diff_option) == (Color::Reset, Color::Reset, CellDiffOption::None)
        && cell.modifier.is_empty()
}

pub(super) fn changes(old: &[Cell], new: &[Cell], y: u16, out: &mut Vec<u8>) -> io::Result<()> {
    if old == new {
        return Ok(());
    }
    let blank_from = new.iter().rposition(|cell| *cell != Cell::EMPTY).map_or(0, |x| x + width(&new[x])).min(new.len());
    // The columns to write, and how many of them end with a cell that changed.
    let (mut run, mut needed, mut x) = (Vec::new(), 0, 0);
    while x < blank_from {
        let end = (x + width(&new[x])).min(new.len());
        let (is_image, is_covered) =
            (new[x].diff_option != CellDiffOption::None, new[x].diff_option == CellDiffOption::Skip);
        if !is_covered && old[x..end] != new[x..end] {
            run.push(x);
            needed = run.len();
        } else if needed > 0 && !is_image && run.len() - needed < SHORTEST_GAP {
            run.push(x);
        } else {
            write(new, &run[..needed], y, out)?;
            (run, needed) = (Vec::new(), 0);
        }
        x = end;
    }
    write(new, &run[..needed], y, out)?;
    if old[blank_from..].iter().any(|cell| *cell != Cell::EMPTY) {
        queue!(out, MoveTo(blank_from as u16, y), Clear(ClearType::UntilNewLine))?;
    }
    Ok(())
}

fn write(cells: &[Cell], columns: &[usize], y: u16, out: &mut Vec<u8>) -> io::Result<()> {
    let Some(&first) = columns.first() else { return Ok(()) };
    // The backend ends each call by resetting the colours, which is a seventh of a log's line.
    if columns.iter().all(|&x| is_plain(&cells[x])) {
        queue!(out, MoveTo(first as u16, y))?;
        columns.iter().for_each(|&x| out.extend(cells[x].symbol().as_bytes()));
        return Ok(());
    }
    CrosstermBackend::new(out).draw(columns.iter().map(|&x| (x as u16, y, &cells[x])))
}
