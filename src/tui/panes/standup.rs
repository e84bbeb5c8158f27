//! The Standup pane: the action items, the gate, and where the run stands.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::List;
use crate::engine::{GateKind, Run};
use crate::standup::Tone;
use crate::tui::model::{Model, Point};
use crate::tui::text::style;

pub const PANE: List = List {
    empty: "Nothing to report.",
    cursor: |model| (model.point, model.agenda.len()),
    choose: |model, row| model.point = row,
    ..List::new("Standup", lines)
};

fn lines(model: &Model, shown: Range<usize>, _: u16) -> Vec<Line<'static>> {
    let line = |point: &Point| {
        let (tone, text) = match point {
            Point::Item(item) => (item.tone, format!("{}{}", item.tone.mark(), item.title)),
            Point::Gate(GateKind::Start(_)) => (Tone::Warning, "● The plan waits for you".into()),
            Point::Gate(GateKind::Publish(_)) => (Tone::Warning, "● Publishing waits for you".into()),
            Point::Gate(_) if model.run().is_some_and(Run::awaits_standing_approval) => {
                (Tone::Warning, "● Merging unattended waits for you".into())
            }
            Point::Gate(_) => (Tone::Warning, "● The merge waits for you".into()),
            Point::Headline(text) => (Tone::Plain, text.clone()),
        };
        Line::from(vec![Span::raw(" "), Span::styled(text, style(tone))])
    };
    model.agenda[shown].iter().map(line).collect()
}
