//! From keys, pastes and the mouse to actions.

use crossterm::event::{Event, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Margin, Position};

use super::keymap::{self, Action, Mode};
use super::model::Model;
use super::panes::{self, Pane};
use super::topic::Topic;

const WHEEL_ROWS: isize = 3;

impl Model {
    pub fn input(&mut self, event: Event) {
        // The key before may have come in the same read, and this one acts on what that one would have shown.
        self.settle(self.areas.screen);
        self.fill();
        match event {
            // With no room to show what a line would approve, none is taken.
            Event::Key(key) if self.areas.last.is_empty() => {
                let action = keymap::action(key, &[Mode::Anywhere]);
                action
                    .filter(|it| matches!(it, Action::Leave | Action::Suspend))
                    .into_iter()
                    .for_each(|it| self.act(it));
            }
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            Event::Paste(text) => self.prompt.iter_mut().for_each(|prompt| prompt.paste(&text)),
            Event::Mouse(mouse) => self.point_at(mouse),
            _ => {}
        }
    }

    /// Whose keys work now, the most particular first.
    pub fn modes(&self) -> Vec<Mode> {
        let mut modes = Vec::from_iter(self.task().filter(|_| self.sheet.is_none()).map(|_| Mode::Task));
        modes.extend(match self.detail.topic {
            Topic::Logs(..) => &[Mode::Log, Mode::Text][..],
            Topic::Diff(..) => &[Mode::Diff, Mode::Text],
            Topic::Page(..) => &[Mode::Text],
            Topic::Renders => &[Mode::Renders],
        });
        modes.push(Mode::Anywhere);
        modes
    }

    fn key(&mut self, key: KeyEvent) {
        self.notice = None;
        if self.prompt.is_some() {
            return self.type_key(key);
        }
        let action = keymap::action(key, &self.modes());
        self.keeps_worker = match action {
            Some(Action::MoveToEnd(false)) if self.pane == Pane::WORKERS => false,
            Some(Action::Command | Action::Help | Action::Leave | Action::Back | Action::Redraw)
            | Some(Action::Tile | Action::Zoom | Action::ZoomList | Action::Focus(_) | Action::NextPane(_))
            | None => self.keeps_worker,
            Some(_) => true,
        };
        match (action, self.sheet.is_some()) {
            (None, _) => {}
            (Some(Action::Move(by)), true) => self.act(Action::Scroll(by)),
            (Some(Action::Leave | Action::Help | Action::Back | Action::Open), true) => self.sheet = None,
            (Some(action), _) => {
                use Action::*;
                if matches!(action, Command | Attend | Focus(_) | NextPane(_) | Sideways(_) | NextTab(_) | Show(_)) {
                    self.sheet = None;
                }
                self.act(action);
            }
        }
    }

    fn point_at(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let pane = Pane::all().find(|pane| self.areas.panes[pane.0].contains(at));
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::Down(MouseButton::Left) if self.prompt.is_none() && self.sheet.is_none() => 0,
            _ => return,
        };
        self.keeps_worker = true;
        match (pane, wheel) {
            (None, 0) if self.areas.tabs.contains(at) => {
                panes::detail::tab_at(self, at.x).into_iter().for_each(|tab| self.act(Action::Show(tab)));
            }
            (None, 0) if self.areas.gate.contains(at) => self.act(Action::Attend),
            (None, 0) => {
                let tile = self.areas.texts.iter().position(|area| area.contains(at));
                match tile.filter(|tile| *tile != self.detail.active() && self.pane == Pane::WORKERS) {
                    Some(tile) => self.choose((self.worker + tile).saturating_sub(self.detail.active())),
                    None => self.in_detail |= self.areas.body.contains(at),
                }
            }
            (None, _) if self.detail.topic == Topic::Renders => self.act(Action::Magnify(wheel < 0)),
            (None, _) => {
                let under = self.areas.texts.iter().position(|area| area.contains(at)).unwrap_or(self.detail.active());
                self.detail.pagers.get_mut(under).into_iter().for_each(|it| it.scroll(wheel * WHEEL_ROWS, &self.look));
            }
            (Some(_), _) if self.prompt.is_some() => {}
            (Some(pane), _) => {
                let rows = self.areas.panes[pane.0].inner(Margin::new(1, 1));
                let first = pane.shown(self, rows.height).start;
                self.act(Action::Focus(pane));
                self.choose(match wheel {
                    0 if rows.contains(at) => first + usize::from(at.y - rows.y),
                    _ => self.cursor(pane).0.saturating_add_signed(wheel),
                });
            }
        }
    }

    /// A pane's selected row, and how many it has.
    pub fn cursor(&self, pane: Pane) -> (usize, usize) {
        (pane.list().cursor)(self)
    }

    /// Selects a row of the focused pane.
    pub fn choose(&mut self, row: usize) {
        if row < self.cursor(self.pane).1 {
            self.job = None;
            (self.pane.list().choose)(self, row);
        }
    }
}
