//! The detail area and its tabs. It has no side borders, so copied text is clean and the terminal can scroll it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{ACCENT, ends, renders, rows};
use crate::tui::model::{Model, Tab};
use crate::tui::terminal::Rows;
use crate::tui::text::{BOLD, DIM, Pager, Text, put};
use crate::tui::topic::Topic;

fn name(model: &Model, tab: Tab) -> &'static str {
    match tab {
        Tab::Log => "Log",
        Tab::Diff => "Diff",
        Tab::Renders => "Renders",
        Tab::Evidence => "Evidence",
        Tab::Brief => "Brief",
        Tab::Standup if model.pane.list().page.is_some() => model.pane.list().name,
        Tab::Standup if model.run().is_some_and(|run| run.started.is_none()) => "Plan",
        Tab::Standup => "Standup",
    }
}

pub fn tab_at(model: &Model, x: u16) -> Option<Tab> {
    let mut end = 0;
    Tab::ALL.into_iter().find(|tab| {
        end += name(model, *tab).len() + 2;
        usize::from(x) <= end
    })
}

/// The detail area's text, if that is all there is in its rows.
pub fn wide_text(model: &Model) -> Option<Rows<'_>> {
    let ([pager], [area]) = (&model.detail.pagers[..], &model.areas.texts[..]) else { return None };
    let lines = pager.rows.iter().map(|(_, line)| line);
    (area.width == model.areas.screen.width && model.areas.images.is_empty() && pager.text.end() > 0).then(|| Rows {
        area: *area,
        lines: lines.collect(),
        left: pager.left,
        theme: model.theme,
    })
}

pub fn draw(model: &Model, buffer: &mut Buffer) {
    bar(model, buffer);
    if wide_text(model).is_some() {
        return;
    }
    if let (Topic::Renders, Some(area)) = (&model.detail.topic, model.areas.texts.first()) {
        rows(buffer, *area, renders::lines(model, model.areas.body).into_iter());
    }
    let is_tiled = model.detail.pagers.len() > 1;
    for (index, (pager, area)) in model.detail.pagers.iter().zip(&model.areas.texts).enumerate() {
        if is_tiled && !area.is_empty() {
            let is_active = index == model.detail.active();
            let row = Rect { y: area.y - 1, ..*area };
            rule(buffer, row, is_active);
            put(buffer, row, &Line::styled(format!(" {} ", pager.title), if is_active { ACCENT } else { BOLD }), 0);
        }
        area.rows().zip(&pager.rows).for_each(|(row, (_, line))| put(buffer, row, line, pager.left));
        if pager.text.end() == 0 {
            put(buffer, *area, &Line::styled("  Nothing yet. Lines appear here as they are written.", DIM), 0);
        }
    }
}

fn rule(buffer: &mut Buffer, row: Rect, is_focused: bool) {
    let (line, style) = if is_focused { ("━", Style::new().cyan()) } else { ("─", DIM) };
    put(buffer, row, &Line::styled(line.repeat(row.width.into()), style), 0);
}

fn bar(model: &Model, buffer: &mut Buffer) {
    let (row, pager) = (model.areas.tabs, model.detail.pager());
    if row.is_empty() {
        return;
    }
    let is_covered = model.sheet.is_some() || model.aimed().is_some();
    rule(buffer, row, model.in_detail || is_covered);
    let tab = |tab: Tab| {
        // Brackets say which tab it is where neither colour nor reverse video shows.
        let (open, close, style) = if tab == model.tab() { ('[', ']', ACCENT) } else { (' ', ' ', Style::new()) };
        Span::styled(format!("{open}{}{close}", name(model, tab)), style)
    };
    let title = pager.map(|pager| pager.title.as_str()).filter(|title| !title.is_empty());
    let mut left: Line = if is_covered { Line::default() } else { Tab::ALL.into_iter().map(tab).collect() };
    if let Some(title) = title {
        left.extend((!is_covered).then(|| Span::styled("─", DIM)));
        left.push_span(Span::styled(format!(" {title} "), if is_covered { ACCENT } else { BOLD }));
    }
    let right = pager.map(|pager| position(model, pager)).unwrap_or_default();
    ends(buffer, Rect { x: row.x + 1, width: row.width - 2, ..row }, &left, &Line::raw(right));
}

fn position(model: &Model, pager: &Pager) -> String {
    let is_log = matches!(pager.text, Text::Log(_));
    let folded = if is_log && model.look.fold { " folded," } else { "" };
    let within = |offset: u64| u128::from(offset.saturating_sub(pager.part.start));
    let percent = within(pager.first()) * 100 / within(pager.end()).max(1);
    match (pager.follows(), is_log, pager.more) {
        (true, ..) if pager.part.end < u64::MAX => format!("{folded} its end "),
        (true, ..) => format!("{folded} following "),
        (_, true, _) => format!("{folded} {percent}%, G follows "),
        _ if model.areas.images_below => " ↓ more, and the renders ".into(),
        (.., true) => " ↓ more ".into(),
        _ => String::new(),
    }
}
