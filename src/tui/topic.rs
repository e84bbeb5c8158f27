//! What the detail area should show, given what is selected.

use std::path::PathBuf;

use super::model::{Model, Point, Tab};
use super::panes::Pane;
use super::text::Compared;
use super::verbs;
use crate::engine::{Gate, GateKind, Run, RunId, Stage, Task};
use crate::standup::{self, Block, Item, Page, Tone};

#[derive(Clone, PartialEq)]
pub enum Topic {
    /// Titles and files, and the one that the keys go to.
    Logs(Vec<(String, PathBuf)>, usize),
    Page(String, Page),
    Diff(String, RunId, Compared),
    Renders,
}

fn note(title: &str, text: &str) -> Topic {
    Topic::Page(title.to_owned(), Page(vec![Block::Line(Tone::Plain, text.to_owned())]))
}

impl Model {
    pub fn topic(&self) -> Topic {
        if let Some((run, gate)) = self.aimed().and_then(|(run, gate)| Some((self.runs.get(run)?, gate))) {
            return Topic::Page(format!("What {} approves", gate.kind.phrase()), standup::gate(run, &gate.kind));
        }
        if let Some((title, page)) = &self.sheet {
            return Topic::Page(title.clone(), page.clone());
        }
        if let (Some(page), Tab::Standup) = (self.pane.list().page, self.tab()) {
            return Topic::Page(String::new(), page(self));
        }
        match (self.run(), self.tab()) {
            (None, _) if self.selected.is_some() => note("", "Reading the run…"),
            (None, _) => Topic::Page(String::new(), welcome()),
            (Some(run), Tab::Log) if run.started.is_none() => {
                note("", "Nothing has run yet. Press S for the plan, and : to type its phrase.")
            }
            (Some(run), Tab::Log) => self.logs(run),
            (Some(run), Tab::Diff) => self.diff(run),
            (Some(_), Tab::Renders) if !self.viewer.renders.is_empty() => Topic::Renders,
            (Some(run), Tab::Renders) if run.plan.hardware.is_some() => {
                note("", "No renders yet. They appear here once the hardware gate has run.")
            }
            (Some(_), Tab::Renders) => note("", "This run has no hardware gate. [hardware] in takim.toml adds one."),
            (Some(run), Tab::Evidence) => self.evidence(run),
            (Some(run), Tab::Brief) => self.brief(run),
            (Some(run), Tab::Standup) => self.report(run),
        }
    }

    /// Shows the renders of the task whose `kabul` is being typed, or else of the selected one.
    pub fn load_renders(&mut self) {
        let (run, task) = match self.aimed() {
            Some((run, Gate { kind: GateKind::Accept(task), .. })) => (Some(run), Some(task.clone())),
            Some((run, _)) => (Some(run), None),
            None => (self.selected.as_ref(), self.task().cloned()),
        };
        let run = run.cloned();
        self.viewer.load(run.and_then(|id| self.runs.get(&id)), task.as_ref());
    }

    fn task_in<'a>(&self, run: &'a Run) -> Option<&'a Task> {
        run.task(self.task()?.as_str()).ok()
    }

    fn diff(&self, run: &Run) -> Topic {
        let trees = |from: &dyn ToString, to: &dyn ToString| Compared::Trees(from.to_string(), to.to_string());
        let Some(task) = self.task_in(run) else {
            return match run.candidate() {
                Some(it) => Topic::Diff("the whole run".into(), run.id.clone(), trees(&it.base, &it.commit.id)),
                None => note("the whole run", "Nothing has landed yet. For a task's diff, select it under Workers."),
            };
        };
        let (id, commit) = (task.id(), task.saved.as_ref().map(|saved| &saved.commit).or(task.commit.as_ref()));
        let is_open = matches!(task.stage, Stage::Open(_)) && task.worktree.is_some() && !run.state().has_ended();
        match task.footing.as_ref().zip(commit) {
            _ if is_open => Topic::Diff(format!("{id}, as it stands"), run.id.clone(), Compared::Worktree(id.clone())),
            Some((footing, commit)) => Topic::Diff(id.to_string(), run.id.clone(), trees(&footing.tree, commit)),
            None => note(id.as_str(), "This task has changed nothing."),
        }
    }

    fn evidence(&self, run: &Run) -> Topic {
        let mut page = Page::default();
        if let Some(task) = self.task_in(run) {
            let items = self.agenda.iter().filter_map(|it| if let Point::Item(item) = it { Some(item) } else { None });
            items.filter(|item| item.hold.tasks.contains(task.id())).for_each(|item| page.append(in_full(item)));
            if let Some(report) = run.report(task).filter(|report| !report.summary.is_empty()) {
                page.heading(format!("What the worker on {} says, which is no evidence", task.id()));
                page.quote(&report.summary);
            }
        }
        page.append(standup::evidence(run));
        if page.0.is_empty() {
            return note("", "No evidence yet. The checks and the verdict appear here once work has landed.");
        }
        Topic::Page(self.task().map(ToString::to_string).unwrap_or_default(), for_console(page, &run.id))
    }

    fn brief(&self, run: &Run) -> Topic {
        let mut page = Page::default();
        let judge = self.workers.get(self.worker).filter(|worker| self.pane == Pane::WORKERS && worker.task.is_none());
        if let Some(worker) = judge {
            page.quote(run.role(&worker.role).map_or("", |role| &role.prompt));
            if page.0.is_empty() {
                page = standup::commands(&run.plan);
            }
            return Topic::Page(worker.name.clone(), page);
        }
        for task in run.tasks.iter().filter(|task| self.task().is_none_or(|id| id == task.id())) {
            page.heading(format!("{}  {}  {}", task.id(), task.plan.role, task.plan.agent));
            page.quote(&task.plan.brief);
        }
        Topic::Page(self.task().map_or("all tasks".into(), ToString::to_string), page)
    }

    fn report(&self, run: &Run) -> Topic {
        let (title, page) = match self.agenda.get(self.point).filter(|_| self.pane == Pane::STANDUP) {
            Some(Point::Gate(kind)) => (format!("what {} approves", kind.phrase()), standup::gate(run, kind)),
            Some(Point::Item(item)) => {
                let mut page = in_full(item);
                let renders = if self.viewer.renders.is_empty() { "" } else { ", R the renders" };
                page.line(Tone::Plain, format!("L shows the log{renders} and D the diff."));
                (format!("action item {}", self.point + 1), page)
            }
            _ if run.started.is_none() => (run.id.to_string(), standup::plan(run)),
            _ => (run.id.to_string(), standup::standup(run, self.now)),
        };
        Topic::Page(title, for_console(page, &run.id))
    }
}

fn in_full(item: &Item) -> Page {
    let mut page = Page(vec![Block::Line(item.tone, item.title.clone())]);
    page.append(item.page.clone());
    page
}

/// A report's next commands are a shell's. Here they are shown as they are typed here.
fn for_console(mut page: Page, run: &RunId) -> Page {
    if matches!(&page.0[..], [.., Block::Heading(_), Block::Next(command, _)] if verbs::as_typed(command, run).is_none())
    {
        page.0.truncate(page.0.len() - 2);
    }
    for block in &mut page.0 {
        let Block::Next(command, does) = block else { continue };
        if let Some(task) = command.strip_prefix(&format!("takim accept {run} ")) {
            (*command, *does) = (format!(":kabul {task}"), "accept it".into());
        } else if let Some(typed) = verbs::as_typed(command, run) {
            *command = typed;
        }
    }
    page
}

fn welcome() -> Page {
    let mut page = Page::default();
    page.heading("No runs yet in this repository");
    page.next(":plan --ask WHAT YOU WANT", "an agent splits it into tasks");
    page.next(":plan FILE", "plan from a file");
    page.next(":overnight --until 07:00", "plan a night of the open specs");
    page.next(":night", "plan a pass over BACKLOG.md");
    page.next(":doctor", "check that a run can work");
    page.line(Tone::Plain, "Nothing starts until you have read the plan and typed its phrase.");
    page.line(Tone::Plain, "To look around first, leave with q and run: takim demo");
    page
}
