//! The Runs pane: those that go on, then those that have ended.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::List;
use crate::engine::RunState;
use crate::journal::Listing;
use crate::standup::Tone;
use crate::tui::model::Model;
use crate::tui::text::{DIM, style};

pub const PANE: List = List {
    empty: ":plan makes one",
    cursor: |model| {
        let selected = model.listings.iter().position(|run| Some(&run.id) == model.selected.as_ref());
        (selected.unwrap_or(0), model.listings.len())
    },
    choose: |model, row| model.select(model.listings[row].id.clone()),
    ..List::new("Runs", lines)
};

pub fn tone(state: RunState) -> Tone {
    match state {
        RunState::Merged | RunState::Finished | RunState::Verified => Tone::Good,
        RunState::Paused | RunState::Interrupted | RunState::Blocked => Tone::Warning,
        RunState::Failed => Tone::Bad,
        _ => Tone::Plain,
    }
}

fn lines(model: &Model, shown: Range<usize>, width: u16) -> Vec<Line<'static>> {
    let line = |run: &Listing| {
        let state = match run.state {
            state if model.needs_owner(&run.id) => Span::styled(format!("● {}", state.name()), style(Tone::Warning)),
            state if state.is_moving() => Span::raw(format!("{}/{} landed", run.landed, run.tasks)),
            state => Span::styled(state.name(), style(tone(state))),
        };
        let title = Span::styled(if width > 36 { format!("  {}", run.title) } else { String::new() }, DIM);
        let (id, playbook) = (Span::raw(format!(" {} ", run.id.short())), format!("{} ", run.playbook));
        // The playbook gives way to the state, beside the row's mark.
        let has_room = id.width() + playbook.len() + state.width() < width.into();
        Line::from(vec![id, Span::styled(if has_room { playbook } else { String::new() }, DIM), state, title])
    };
    model.listings[shown].iter().map(line).collect()
}
