//! Where everything is on the screen.

use ratatui::layout::Rect;

use super::model::{Model, Zoom};
use super::panes::{self, Pane};
use super::text::Pager;
use super::topic::Topic;

pub const SMALLEST: (u16, u16) = (50, 14);
/// From this width on, the panes stand in three columns.
const WIDE: u16 = 120;

/// An area that is not shown is empty.
#[derive(Default)]
pub struct Areas {
    pub screen: Rect,
    pub header: Rect,
    pub banner: Rect,
    pub panes: [Rect; Pane::COUNT],
    pub tabs: Rect,
    pub body: Rect,
    /// One for each pager, or the one for a render's numbers. A tile has its title in the row above.
    pub texts: Vec<Rect>,
    /// Each has its caption in the row above.
    pub images: Vec<Rect>,
    /// Whether the page has images that show once it is scrolled.
    pub images_below: bool,
    pub gate: Rect,
    pub last: Rect,
}

/// Cuts `rows` off the top of `area`.
fn take_rows(area: &mut Rect, rows: u16) -> Rect {
    let top = Rect { height: rows.min(area.height), ..*area };
    (area.y, area.height) = (top.bottom(), area.height - top.height);
    top
}

fn take_columns(area: &mut Rect, columns: u16) -> Rect {
    let left = Rect { width: columns.min(area.width), ..*area };
    (area.x, area.width) = (left.right(), area.width - left.width);
    left
}

/// `count` areas in rows of `across`, with a row above each and a column between.
fn grid(area: Rect, count: u16, across: u16) -> Vec<Rect> {
    let down = count.div_ceil(across);
    let cell = |n: u16| {
        let (width, row) = (area.width.saturating_sub(across - 1) / across, n / across);
        let (top, bottom) = (area.height * row / down, area.height * (row + 1) / down);
        let mut cell = Rect::new(area.x + n % across * (width + 1), area.y + top, width, bottom - top);
        take_rows(&mut cell, 1);
        cell
    };
    (0..count).map(cell).collect()
}

/// How many logs can be read side by side, and one above the other.
pub fn most_tiles(body: Rect) -> (u16, u16) {
    ((body.width / 39).clamp(1, 3), (body.height / 5).clamp(1, 3))
}

impl Areas {
    pub fn of(model: &Model, screen: Rect) -> Self {
        let (mut areas, mut rest) = (Self { screen, ..Self::default() }, screen);
        if screen.width < SMALLEST.0 || screen.height < SMALLEST.1 {
            return areas;
        }
        let covered = model.sheet.is_some() || model.aimed().is_some();
        areas.header = take_rows(&mut rest, 1);
        areas.banner = take_rows(&mut rest, model.banner.is_some().into());
        let height = rest.height - 2;
        let mut middle = take_rows(&mut rest, height);
        (areas.gate, areas.last) = (take_rows(&mut rest, 1), rest);
        match model.zoom {
            _ if covered => {}
            Some(Zoom::Detail) => {}
            Some(Zoom::List) => areas.panes[model.pane.0] = take_rows(&mut middle, height),
            None if screen.height < 22 => areas.panes[model.pane.0] = take_rows(&mut middle, 5),
            None => areas.panes = panes(model, &mut middle),
        }
        (areas.tabs, areas.body) = (take_rows(&mut middle, 1), middle);
        areas.divide_body(model);
        areas
    }

    fn divide_body(&mut self, model: &Model) {
        let mut rest = self.body;
        let is_own = model.aimed().is_none_or(|(run, _)| Some(run) == model.selected.as_ref());
        match (&model.detail.topic, model.detail.pagers.len() as u16) {
            (Topic::Renders, _) => {
                let rows = panes::renders::lines(model, rest).len() as u16;
                let rows = rows.min((rest.height / 3).max(2));
                self.texts = vec![take_rows(&mut rest, rows)];
                let count = if model.viewer.alone.is_some() { 1 } else { 3 };
                self.images = grid(rest, count, count);
            }
            (_, count @ 2..) => {
                let across = (1..=count).find(|across| across * across >= count).unwrap_or(1);
                let (most_across, most_down) = most_tiles(rest);
                self.texts = grid(rest, count, across.max(count.div_ceil(most_down)).min(most_across));
            }
            _ if model.detail.has_images() && is_own && rest.height >= 16 => {
                // A third of the width, at 4:3, in cells that are twice as high as wide.
                let room = rest.height - (rest.width / 8 + 1).min(rest.height * 2 / 5);
                let text = model.detail.height(rest.width);
                // Where both do not fit, the verdicts come first and the images a page down.
                self.images_below = text > room && !model.detail.pager().is_some_and(Pager::is_scrolled);
                let rows = if self.images_below { rest.height } else { room.min(text.saturating_add(1)) };
                self.texts = vec![take_rows(&mut rest, rows)];
                self.images = if self.images_below { Vec::new() } else { grid(rest, 3, 3) };
            }
            _ => self.texts = vec![rest],
        }
    }
}

fn panes(model: &Model, middle: &mut Rect) -> [Rect; Pane::COUNT] {
    let gpu = (Pane::GPU.list().lines)(model, 0..0, middle.width).len() as u16 + 2;
    let (placed, mut panes) = (four_panes(model, middle, gpu), [Rect::ZERO; Pane::COUNT]);
    panes[..placed.len()].copy_from_slice(&placed);
    let (mut column, sharing) = (placed[Pane::RUNS.0], [Pane::RUNS.0].into_iter().chain(placed.len()..Pane::COUNT));
    let rows = column.height.div_ceil(sharing.clone().count() as u16);
    sharing.for_each(|pane| panes[pane] = take_rows(&mut column, rows));
    panes
}

/// Runs, Workers, GPU and Standup.
fn four_panes(model: &Model, middle: &mut Rect, gpu: u16) -> [Rect; 4] {
    if middle.width >= WIDE {
        let mut top = take_rows(middle, (middle.height / 4).clamp(7, 13).max((gpu + 3).min(middle.height / 3)));
        let (runs, right) = (take_columns(&mut top, (middle.width / 5).clamp(26, 48)), middle.width / 4 + 2);
        let workers = top.width - right;
        let (workers, gpu) = (take_columns(&mut top, workers), gpu.min(top.height - 3));
        return [runs, workers, take_rows(&mut top, gpu), top];
    }
    let mut right = take_rows(middle, (middle.height / 3).clamp(9, 14));
    let mut left = take_columns(&mut right, (middle.width / 3).min(25));
    let standup = (model.agenda.len() as u16).clamp(1, right.height - 8) + 2;
    let (runs, workers) = (left.height - gpu.min(left.height - 3), right.height - standup);
    [take_rows(&mut left, runs), take_rows(&mut right, workers), left, right]
}

/// The first row to show of a list, so that the selected one is near the middle.
pub fn first_row(selected: usize, len: usize, height: u16) -> usize {
    selected.saturating_sub(usize::from(height) / 2).min(len.saturating_sub(height.into()))
}
