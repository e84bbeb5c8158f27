//! The Renders tab, and the images under a page that rests on them.

use ratatui::buffer::{Buffer, CellDiffOption};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::{ACCENT, rows};
use crate::engine::Render;
use crate::standup::{self, Tone};
use crate::text;
use crate::tui::images::Gallery;
use crate::tui::layout::first_row;
use crate::tui::model::Model;
use crate::tui::text::{BOLD, DIM, put, style, wrap};
use crate::tui::topic::Topic;

const MOST_LISTED: u16 = 7;

/// The numbers of the render, and of its neighbours where there is room, then the hardware verifier's note.
pub fn lines(model: &Model, area: Rect) -> Vec<Line<'static>> {
    let viewer = &model.viewer;
    let listed = if viewer.alone.is_some() { 1 } else { (area.height.saturating_sub(14) / 3).clamp(1, MOST_LISTED) };
    let line = |(index, (render, is_changed_reference)): (usize, &(Render, bool))| {
        let (tone, verdict) = match (&render.fault, &render.numbers) {
            _ if *is_changed_reference => (Tone::Warning, "a changed reference"),
            (Some(fault), _) => (Tone::Bad, fault.as_str()),
            (None, Some(_)) => (Tone::Good, "matches"),
            (None, None) => (Tone::Warning, ""),
        };
        let (mark, name) = if index == viewer.index { ('▶', ACCENT) } else { (' ', Style::new()) };
        Line::from(vec![
            Span::styled(format!(" {mark} {}/{} {}  ", index + 1, viewer.renders.len(), render.name), name),
            Span::raw(format!("{}  ", standup::numbers(render))),
            Span::styled(format!("{}{verdict}", tone.mark()), style(tone)),
        ])
    };
    let first = first_row(viewer.index, viewer.renders.len(), listed);
    let renders = viewer.renders.iter().enumerate().skip(first).take(listed.into()).map(line);
    let note = viewer.note.iter().map(|note| Line::raw(format!(" │ {}", text::one_line(note, 1000))));
    renders.chain(note).flat_map(|line| wrap(line, area.width.into())).collect()
}

pub fn captions(model: &Model, gallery: &Gallery, buffer: &mut Buffer) {
    let (viewer, is_tab) = (&model.viewer, model.detail.topic == Topic::Renders);
    let images = viewer.images(viewer.alone.filter(|_| is_tab)).into_iter().zip(&model.areas.images);
    for (index, ((caption, path), area)) in images.enumerate().filter(|(_, (_, area))| !area.is_empty()) {
        let more = match viewer.renders.get(viewer.index) {
            _ if is_tab && viewer.zoom > 1 => format!("  ×{}", viewer.zoom),
            Some((render, _)) if !is_tab && index == 0 => {
                format!("  {} ({}/{})", render.name, viewer.index + 1, viewer.renders.len())
            }
            _ => String::new(),
        };
        let is_last = index + 1 == model.areas.images.len();
        let how = if model.prompt.is_some() { "  small: esc, F" } else { "  small: press F" };
        let slow = if is_last && gallery.is_reduced() { how } else { "" };
        let caption = Line::from(vec![Span::styled(caption, BOLD), Span::styled(more, DIM), Span::raw(slow)]);
        put(buffer, Rect { y: area.y - 1, ..*area }, &caption, 0);
        let instead = match gallery.painted.iter().find(|(picture, _)| picture.area == *area) {
            _ if path.is_none() => "there is none",
            Some((_, Err(error))) => &error.message,
            Some(_) => continue,
            None => "…",
        };
        rows(buffer, *area, wrap(Line::styled(instead.to_owned(), DIM), area.width.into()).into_iter());
    }
}

/// Returns the areas that they cover.
pub fn images(model: &Model, gallery: &Gallery, buffer: &mut Buffer) -> Vec<Rect> {
    let painted = gallery.painted.iter().filter_map(|(_, painted)| Some(&painted.as_ref().ok()?.cells));
    let painted = painted.filter(|cells| buffer.area.union(cells.area) == buffer.area).collect::<Vec<_>>();
    for cells in &painted {
        for at in cells.area.positions() {
            let mut cell = cells[at].clone();
            if !model.theme.unicode && cell.diff_option == CellDiffOption::None {
                cell.set_char(' ').set_fg(Color::Reset);
            }
            buffer[at] = cell;
        }
    }
    painted.iter().map(|cells| cells.area).collect()
}
