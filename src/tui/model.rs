//! All that the console knows and shows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::detail::Detail;
use super::errand::Errand;
use super::images::Viewer;
use super::layout::Areas;
use super::panes::{self, Pane};
use super::prompt::Prompt;
use super::terminal::Theme;
use super::text::Look;
use crate::engine::{Cause, Gate, GateKind, Hold, Run, RunId, RunState, StepId, TaskId};
use crate::error::Error;
use crate::gpu;
use crate::home::Home;
use crate::journal::Listing;
use crate::standup::{self, Item, Page, Tone, Worker};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tab {
    Log,
    Diff,
    Renders,
    Evidence,
    Brief,
    Standup,
}

impl Tab {
    pub const ALL: [Self; 6] = [Self::Log, Self::Diff, Self::Renders, Self::Evidence, Self::Brief, Self::Standup];
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Zoom {
    Detail,
    List,
}

/// A row of the Standup pane.
pub enum Point {
    Gate(GateKind),
    Item(Item),
    Headline(String),
}

impl Point {
    /// Whether it is about the same thing, in whatever words.
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Item(this), Self::Item(other)) => this.hold == other.hold,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// A usage limit that the run waits out by itself is none of them.
pub fn holds_for_owner(run: &Run) -> impl Iterator<Item = Hold> {
    run.holds().into_iter().filter(|hold| !matches!(hold.cause, Cause::Agent { waits: true, .. }))
}

pub struct Model {
    pub home: Home,
    /// Where commands are run from.
    pub folder: PathBuf,
    /// The checkout and its branch, for the header.
    pub checkout: String,
    pub banner: Option<String>,
    pub theme: Theme,
    pub now: Timestamp,

    /// Every run that has not ended, and the ended one that is selected.
    pub runs: BTreeMap<RunId, Run>,
    pub listings: Vec<Listing>,
    pub gates: Vec<(RunId, Gate)>,
    pub gpu: Result<gpu::Status, Error>,
    /// A line for each job on another machine.
    pub elsewhere: Vec<String>,
    /// Of the selected run.
    pub workers: Vec<Worker>,
    pub agenda: Vec<Point>,
    pub viewer: Viewer,
    /// Each working worker's newest line.
    pub doing: BTreeMap<String, String>,

    pub selected: Option<RunId>,
    pub worker: usize,
    /// Until the owner looks around, the first row stays selected, whoever comes to stand in it.
    pub keeps_worker: bool,
    pub point: usize,
    /// The pane that the detail area is about, and whether the keys go to the detail area instead.
    pub pane: Pane,
    pub in_detail: bool,
    /// Each pane keeps its own tab.
    pub tabs: [Tab; Pane::COUNT],
    pub zoom: Option<Zoom>,
    pub tiled: bool,
    /// Shows an agent's own events instead of its log.
    pub raw: bool,
    /// The job whose part of a log was stepped to.
    pub job: Option<StepId>,
    /// Sends images at full size, however slow the link.
    pub full_size: bool,
    pub mouse: bool,
    pub look: Look,
    pub detail: Detail,
    pub areas: Areas,

    pub prompt: Option<Prompt>,
    /// The help or a command's answer, over the whole screen.
    pub sheet: Option<(String, Page)>,
    pub notice: Option<(Tone, String)>,
    /// The verbs that are running.
    pub busy: Vec<String>,
    pub errands: Vec<Errand>,
}

impl Model {
    pub fn new(home: Home, theme: Theme, live: Vec<Run>, ended: Vec<Listing>) -> Self {
        let first = live.iter().find(|run| run.state().is_moving());
        let first = first.or(live.iter().find(|run| run.started.is_some())).or(live.first());
        let first = first.map(|run| run.id.clone()).or(ended.first().map(|run| run.id.clone()));
        let mut model = Self {
            home,
            folder: PathBuf::from("."),
            checkout: String::new(),
            banner: None,
            theme,
            now: Timestamp::now(),
            listings: live.iter().map(Listing::of).chain(ended).collect(),
            runs: live.into_iter().map(|run| (run.id.clone(), run)).collect(),
            gates: Vec::new(),
            gpu: Ok(gpu::Status::default()),
            elsewhere: Vec::new(),
            workers: Vec::new(),
            agenda: Vec::new(),
            viewer: Viewer::default(),
            doing: BTreeMap::new(),
            selected: None,
            worker: 0,
            keeps_worker: false,
            point: 0,
            pane: Pane::RUNS,
            in_detail: false,
            tabs: std::array::from_fn(|pane| if Pane(pane) == Pane::WORKERS { Tab::Log } else { Tab::Standup }),
            zoom: None,
            tiled: false,
            raw: false,
            job: None,
            full_size: false,
            mouse: true,
            look: Look::default(),
            detail: Detail::default(),
            areas: Areas::default(),
            prompt: None,
            sheet: None,
            notice: None,
            busy: Vec::new(),
            errands: Vec::new(),
        };
        first.into_iter().for_each(|run| model.open(run));
        model
    }

    /// Selects a run, at its first worker's log if it is under way and otherwise at its plan or its standup.
    pub fn open(&mut self, id: RunId) {
        self.select(id);
        (self.worker, self.keeps_worker) = (0, false);
        let under_way = self.run().is_some_and(|run| run.started.is_some() && !run.state().has_ended());
        (self.pane, self.in_detail, self.zoom) = (if under_way { Pane::WORKERS } else { Pane::RUNS }, false, None);
        self.tabs[self.pane.0] = if under_way { Tab::Log } else { Tab::Standup };
        self.in_detail = self.run().is_some_and(|run| run.state() == RunState::Planned);
    }

    pub fn select(&mut self, id: RunId) {
        if self.selected.as_ref() != Some(&id) {
            self.runs.retain(|other, run| *other == id || !run.state().has_ended());
            if !self.runs.contains_key(&id) {
                self.errands.push(Errand::Load(id.clone()));
            }
            (self.selected, self.worker, self.point, self.raw, self.job) = (Some(id), 0, 0, false, None);
            (self.workers, self.agenda) = Default::default();
            self.doing.clear();
            self.derive();
        }
    }

    /// Works out again what follows from the runs.
    pub fn derive(&mut self) {
        let gates = |run: &Run| run.gates().into_iter().map(|gate| (run.id.clone(), gate)).collect::<Vec<_>>();
        self.gates = self.runs.values().rev().flat_map(gates).collect();
        let run = self.selected.as_ref().and_then(|id| self.runs.get(id));
        let workers = std::mem::replace(&mut self.workers, run.map(panes::workers::in_order).unwrap_or_default());
        let agenda = std::mem::take(&mut self.agenda);
        if let Some(run) = run {
            let own = self.gates.iter().filter(|(id, gate)| *id == run.id && !matches!(gate.kind, GateKind::Accept(_)));
            self.agenda.extend(standup::items(run).into_iter().map(Point::Item));
            self.agenda.extend(own.map(|(_, gate)| Point::Gate(gate.kind.clone())));
            self.agenda.push(Point::Headline(standup::headline(run)));
        }
        // The selection stays with what was selected, wherever that now stands.
        let worker = workers.get(self.worker).filter(|_| self.keeps_worker || self.prompt.is_some());
        let worker = worker.and_then(|old| self.workers.iter().position(|new| new.name == old.name));
        let point = agenda.get(self.point).filter(|_| self.pane == Pane::STANDUP);
        let point = point.map_or(Some(0), |old| self.agenda.iter().position(|new| new.is_same(old)));
        self.worker = worker.unwrap_or(0);
        self.point = point.unwrap_or(self.point.min(self.agenda.len().saturating_sub(1)));
    }

    pub fn run(&self) -> Option<&Run> {
        self.runs.get(self.selected.as_ref()?)
    }

    pub fn tab(&self) -> Tab {
        self.tabs[self.pane.0]
    }

    /// The action item that the detail area is about.
    pub fn item(&self) -> Option<&Item> {
        match self.agenda.get(self.point) {
            Some(Point::Item(item)) if self.pane == Pane::STANDUP => Some(item),
            _ => None,
        }
    }

    /// The task that the detail area is about.
    pub fn task(&self) -> Option<&TaskId> {
        match self.pane {
            Pane::WORKERS => self.workers.get(self.worker)?.task.as_ref(),
            _ => self.item()?.hold.tasks.first(),
        }
    }

    /// The gates whose phrase is taken now, the nearest first. `kabul` names no run, so it is only the selected run's.
    pub fn gates_at_hand(&self) -> impl Iterator<Item = &(RunId, Gate)> {
        let chosen = self.task().filter(|_| self.keeps_worker);
        let distance = move |(run, gate): &(RunId, Gate)| match (&gate.kind, Some(run) == self.selected.as_ref()) {
            (GateKind::Accept(task), true) if Some(task) == chosen => Some(0),
            (_, true) => Some(1),
            (GateKind::Accept(_), false) => None,
            (_, false) => Some(2),
        };
        (0..3).flat_map(move |far| self.gates.iter().filter(move |gate| distance(gate) == Some(far)))
    }

    /// Whether a run waits at a gate or has an action item.
    pub fn needs_owner(&self, id: &RunId) -> bool {
        self.gates.iter().any(|(run, _)| run == id)
            || self.runs.get(id).is_some_and(|run| holds_for_owner(run).next().is_some())
    }

    pub fn tell(&mut self, tone: Tone, text: impl Into<String>) {
        self.notice = Some((tone, text.into()));
    }

    /// An error that does not fit the last row gets the whole screen.
    pub fn fail(&mut self, error: &Error) {
        let line = format!("{}. {}", error.message, error.hint.as_deref().unwrap_or_default());
        if line.contains('\n') || line.chars().count() + 4 > self.areas.last.width.into() {
            let mut page = Page::default();
            page.line(Tone::Bad, &error.message);
            error.hint.iter().for_each(|hint| page.line(Tone::Plain, hint));
            self.sheet = Some(("That did not work".into(), page));
        } else {
            self.tell(Tone::Bad, line);
        }
    }
}
