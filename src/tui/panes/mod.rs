//! Drawing. A pane draws from the model, and does no I/O.

pub mod detail;
pub mod footer;
pub mod gpu;
pub mod header;
pub mod help;
mod list;
pub mod renders;
mod runs;
mod standup;
pub mod workers;

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::images::Gallery;
use super::layout::SMALLEST;
use super::model::Model;
use super::terminal::Extras;
use super::text::put;
use list::List;
pub use list::Pane;

/// In the order of their numbers. Any after the first four stands under Runs.
const PANES: &[List] = &[runs::PANE, workers::PANE, gpu::PANE, standup::PANE];

const ACCENT: Style = Style::new().cyan().bold();

pub fn draw<'a>(model: &'a Model, gallery: &Gallery, buffer: &mut Buffer) -> Extras<'a> {
    if model.areas.last.is_empty() {
        let lines =
            ["Too small.".to_owned(), format!("takim needs {}x{}.", SMALLEST.0, SMALLEST.1), "q leaves.".into()];
        rows(buffer, buffer.area, lines.into_iter().map(Line::raw));
        model.theme.apply(buffer);
        return Extras::default();
    }
    header::draw(model, buffer);
    Pane::all().for_each(|pane| pane.draw(model, buffer));
    detail::draw(model, buffer);
    let cursor = footer::draw(model, buffer);
    renders::captions(model, gallery, buffer);
    model.theme.apply(buffer);
    let covered = renders::images(model, gallery, buffer);
    Extras { cursor, rows: detail::wide_text(model), pixels: if gallery.is_in_pixels() { covered } else { Vec::new() } }
}

/// How long until a clock on the screen shows another time.
pub fn next_tick(model: &Model) -> Option<Duration> {
    let is_shown = |pane: Pane| !model.areas.panes[pane.0].is_empty();
    let workers = model.workers.iter().filter(|worker| worker.since.is_some() && is_shown(Pane::WORKERS));
    let claims = gpu::claims(model).filter(|_| is_shown(Pane::GPU)).map(|claim| gpu::since(model, claim));
    let wait = |time: Duration| if time.as_secs() < 60 { 1 } else { 60 - time.as_secs() % 60 };
    let seconds = workers.map(|worker| worker.time(model.now)).chain(claims).map(wait).min()?;
    // On the second, so that all clocks share one frame.
    Some(Duration::from_secs(seconds) - Duration::from_nanos(model.now.subsec_nanosecond().unsigned_abs().into()))
}

/// A time on a clock, which has no use for parts of a second.
fn clock(time: Duration) -> String {
    crate::text::duration(Duration::from_secs(time.as_secs()))
}

fn rows<'a>(buffer: &mut Buffer, area: Rect, lines: impl Iterator<Item = Line<'a>>) {
    area.rows().zip(lines).for_each(|(row, line)| put(buffer, row, &line, 0));
}

/// `right` is whole, and `left` has what remains.
fn ends(buffer: &mut Buffer, row: Rect, left: &Line, right: &Line) {
    let width = row.width.min(right.width().try_into().unwrap_or(u16::MAX));
    put(buffer, Rect { width: row.width - width, ..row }, left, 0);
    put(buffer, Rect { x: row.right() - width, width, ..row }, right, 0);
}
