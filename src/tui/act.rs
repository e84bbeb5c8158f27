//! What each key does. None of them changes a run: that takes a typed line.

use super::errand::Errand;
use super::keymap::Action;
use super::model::{Model, Point, Tab, Zoom};
use super::panes::Pane;
use super::prompt::Prompt;
use super::topic::Topic;
use super::{panes, text};
use crate::engine::GateKind;
use crate::standup::Tone;

const PAN_COLUMNS: isize = 8;

fn around(index: usize, by: isize, len: usize) -> usize {
    (index as isize + by).rem_euclid(len.max(1) as isize) as usize
}

impl Model {
    pub fn act(&mut self, action: Action) {
        let is_image = self.detail.topic == Topic::Renders;
        let is_close = self.in_detail && is_image && self.viewer.zoom > 1;
        let ((selected, len), is_list) = (self.cursor(self.pane), self.areas.body.is_empty());
        match action {
            Action::Leave => self.errands.push(Errand::Leave),
            Action::Suspend => self.errands.push(Errand::Suspend),
            Action::Redraw => {
                self.reread_worktree();
                self.errands.push(Errand::Redraw);
            }
            Action::Mouse => {
                self.mouse = !self.mouse;
                self.tell(
                    Tone::Plain,
                    if self.mouse { "The mouse scrolls and clicks." } else { "The mouse selects text." },
                );
            }
            Action::FullSize => {
                self.full_size = !self.full_size;
                let how =
                    if self.full_size { "at full size, and keys wait for them" } else { "as large as the link allows" };
                self.tell(Tone::Plain, format!("Images are sent {how}."));
            }
            Action::Help => self.sheet = Some(("Help".into(), panes::help::page(self))),
            Action::Command => self.prompt = Some(Prompt::default()),
            Action::Search => self.prompt = Some(Prompt::search()),
            Action::Prefill(verb) => self.prompt = self.task().map(|task| Prompt::command(format!("{verb} {task} "))),
            Action::Accept if self.may_accept() => self.act(Action::Command),
            Action::Accept => self.tell(Tone::Warning, "This task has nothing that kabul could accept."),
            Action::Attend => self.attend(),

            Action::Focus(pane) => {
                (self.job, self.pane, self.in_detail) = (self.job.filter(|_| self.pane == pane), pane, false);
                self.zoom = self.zoom.filter(|zoom| *zoom == Zoom::List);
            }
            Action::NextPane(by) => self.act(Action::Focus(Pane(around(self.pane.0, by, Pane::COUNT)))),
            Action::Open => (self.in_detail, self.zoom) = (true, self.zoom.filter(|zoom| *zoom == Zoom::Detail)),
            Action::Back => {
                self.errands.push(Errand::StopSearch);
                if self.look.pattern.take().is_none() && self.job.take().is_none() && self.zoom.take().is_none() {
                    self.in_detail = false;
                }
                self.detail.pagers.iter_mut().for_each(|pager| pager.mark = None);
                self.detail.touch();
            }
            Action::Zoom => self.zoom = (self.zoom != Some(Zoom::Detail)).then_some(Zoom::Detail),
            Action::ZoomList => {
                (self.zoom, self.in_detail) = ((self.zoom != Some(Zoom::List)).then_some(Zoom::List), false)
            }
            Action::Show(tab) => self.tabs[self.pane.0] = tab,
            Action::NextTab(by) => self.act(Action::Show(Tab::ALL[around(self.tab() as usize, by, Tab::ALL.len())])),

            Action::Move(by) if is_close => self.viewer.pan(0, by),
            Action::Move(by) if self.in_detail && is_image => self.viewer.step(by),
            Action::Move(by) if self.in_detail || len == 0 => self.act(Action::Scroll(by)),
            Action::Move(by) => self.choose(around(selected, by, len)),
            Action::MoveToEnd(last) => self.choose(if last { len.saturating_sub(1) } else { 0 }),
            Action::Top | Action::Bottom if is_list => self.act(Action::MoveToEnd(action == Action::Bottom)),
            Action::Page(halves) if is_list => {
                let rows = halves * (self.areas.panes[self.pane.0].height as isize - 2) / 2;
                self.choose(selected.saturating_add_signed(rows).min(len.saturating_sub(1)));
            }
            Action::Sideways(by) if is_close => self.viewer.pan(by, 0),
            Action::Sideways(by) => match self.detail.pager_mut().filter(|_| self.in_detail && self.look.unwrapped) {
                Some(pager) => pager.left = pager.left.saturating_add_signed(by * PAN_COLUMNS),
                None => self.act(Action::NextTab(by)),
            },
            Action::Scroll(by) => {
                let active = self.detail.active();
                self.detail.pagers.get_mut(active).into_iter().for_each(|pager| pager.scroll(by, &self.look));
            }
            Action::Page(halves) => {
                let height = self.areas.texts.get(self.detail.active()).map_or(0, |area| area.height as isize);
                self.act(Action::Scroll(halves * (height - 1).max(2) / 2));
            }
            Action::Top => self.detail.pager_mut().into_iter().for_each(|pager| pager.go_to(0)),
            Action::Bottom => self.detail.pager_mut().into_iter().for_each(|pager| pager.go_to(u64::MAX)),
            Action::Match(forwards) => self.find(self.look.pattern.clone(), forwards),
            Action::Error(forwards) => self.find(text::errors(), forwards),
            Action::Wrap => {
                self.look.unwrapped = !self.look.unwrapped;
                self.detail.pagers.iter_mut().for_each(|pager| pager.left = 0);
                self.detail.touch();
            }
            Action::Fold => {
                self.look.fold = !self.look.fold;
                self.detail.touch();
            }
            Action::Copy => self.copy(),
            Action::Tile => self.tiled = !self.tiled,
            Action::Raw => self.toggle_raw(),
            Action::Step(by) => match &self.detail.topic {
                Topic::Renders => self.viewer.step(by),
                Topic::Diff(..) => self.step_file(by > 0),
                _ => self.step_job(by),
            },
            Action::Flip => self.viewer.flip(),
            Action::Alone(side) => self.viewer.alone = side,
            Action::Magnify(closer) => {
                self.viewer.magnify(closer);
                self.in_detail |= closer;
            }
        }
    }

    pub fn may_accept(&self) -> bool {
        self.gates_at_hand().any(|(_, gate)| matches!(&gate.kind, GateKind::Accept(task) if Some(task) == self.task()))
    }

    /// Goes round the action items and gates of all runs.
    fn attend(&mut self) {
        let next = if self.pane == Pane::STANDUP { self.point + 1 } else { 0 };
        if matches!(self.agenda.get(next), Some(Point::Gate(_) | Point::Item(_))) {
            self.point = next;
        } else {
            let (selected, len) = self.cursor(Pane::RUNS);
            let mut others = (1..=len).map(|ahead| &self.listings[(selected + ahead) % len].id);
            let Some(run) = others.find(|run| self.needs_owner(run)).cloned() else {
                return self.tell(Tone::Plain, "Nothing needs you now.");
            };
            self.select(run);
            self.point = 0;
        }
        self.job = None;
        self.act(Action::Focus(Pane::STANDUP));
        self.act(Action::Show(Tab::Standup));
    }

    /// Whole lines, however they are wrapped or cut.
    fn copy(&mut self) {
        let Some(pager) = self.detail.pager_mut() else { return };
        let mut starts: Vec<u64> = pager.rows.iter().map(|((start, _), _)| *start).collect();
        starts.dedup();
        let lines: Vec<String> =
            starts.iter().filter_map(|at| Some(pager.text.line(*at, false).0?.to_string())).collect();
        self.tell(
            Tone::Plain,
            format!("Sent {} to the terminal's clipboard.", crate::text::count(lines.len(), "line")),
        );
        self.errands.push(Errand::Copy(crate::text::plain(&lines.join("\n"))));
    }
}
