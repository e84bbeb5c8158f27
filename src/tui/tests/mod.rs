//! The console without a terminal: runs are built from events, and frames go to an emulator.

mod any_bytes;
mod logs;
mod screens;
mod typing;

use crossterm::event::{Event as Input, KeyCode};
use jiff::Timestamp;
use ratatui::layout::Rect;
use tempfile::TempDir;

use super::errand::{Errand, Message};
use super::images::Gallery;
use super::model::Model;
use super::panes;
use super::terminal::{Screen, Theme};
use crate::engine::*;
use crate::home::Home;
use crate::journal::Record;

const RUN: &str = "R20270102-4f3a";

struct Bench {
    model: Model,
    screen: Screen,
    terminal: vt100::Parser,
    area: Rect,
    _home: TempDir,
}

fn plan(words: &str) -> Plan {
    let task = |id: &str| TaskPlan {
        origin: Origin::Plan,
        id: TaskId::new(id),
        role: "implementer".into(),
        agent: "claude".into(),
        scope: serde_json::from_str(r#"["src/"]"#).unwrap(),
        goal: words.into(),
        brief: words.into(),
    };
    Plan {
        warnings: Vec::new(),
        playbook: Playbook::Team,
        title: words.into(),
        base: "main".into(),
        checkout: "/project".into(),
        tasks: vec![task("sky"), task("glass")],
        agents: Default::default(),
        roles: Default::default(),
        reviewers: Vec::new(),
        checks: vec![words.into()],
        docs_checks: Vec::new(),
        setup: None,
        writable: Vec::new(),
        protected: Vec::new(),
        notify: None,
        confine: true,
        sandbox: SandboxSettings::default(),
        secret_access: None,
        reuse_build: false,
        limits: Limits::default(),
        hardware: None,
        env_files: Vec::new(),
        places: Default::default(),
    }
}

fn stands(state: RunState, reached: Milestone, holds: Vec<Hold>) -> Event {
    Event::Stands(Standing { state, reached, holds })
}

impl Bench {
    fn empty() -> Self {
        let home = TempDir::new().unwrap();
        let theme = Theme { colour: true, unicode: true };
        let model = Model::new(Home::at(home.path().into()), theme, Vec::new(), Vec::new());
        let mut bench =
            Self { model, screen: Screen::default(), terminal: Default::default(), area: Rect::ZERO, _home: home };
        bench.resize(80, 24);
        bench
    }

    fn planned(words: &str) -> Self {
        let mut bench = Self::empty();
        bench.happen([Event::Planned(Box::new(plan(words)))]);
        bench
    }

    fn running(words: &str) -> Self {
        let mut bench = Self::planned(words);
        bench.happen([Event::Started(Environment::default()), stands(RunState::Running, Milestone::None, Vec::new())]);
        bench
    }

    /// Lands both tasks as `commit`. With no holds, the run is then verified.
    fn integrate(&mut self, commit: &str, holds: Vec<Hold>) {
        let candidate = Candidate {
            has_owner_commits: false,
            base_tree: Some(TreeId::new("base")),
            commit: Commit { id: CommitId::new(commit), tree: TreeId::new("tree") },
            base: CommitId::new("base"),
            changes: vec![Change { path: "src/sky.rs".into(), lines: Some((3, 1)) }],
            hardware: None,
        };
        let outcome = Outcome::Integrated(Integration { conflicts: Vec::new(), base_conflicts: Vec::new(), candidate });
        let (state, reached) = match holds[..] {
            [] => (RunState::Verified, Milestone::Verified),
            _ => (RunState::Blocked, Milestone::Integrated),
        };
        self.happen([
            Event::Began(Action::Integrate {
                land: Vec::new(),
                by_hand: Vec::new(),
                without: Vec::new(),
                with_base: true,
            }),
            Event::Ended { step: StepId(self.model.run().unwrap().steps.len()), outcome },
            Event::Moved { task: TaskId::new("sky"), stage: Stage::Landed },
            Event::Moved { task: TaskId::new("glass"), stage: Stage::Landed },
            stands(state, reached, holds),
        ]);
    }

    fn happen(&mut self, events: impl IntoIterator<Item = Event>) {
        let record = |event| Record { sequence: 0, entry: Entry { run: RunId::new(RUN), at: Timestamp::now(), event } };
        self.model.receive(Message::Batch(events.into_iter().map(record).collect()));
        self.frame();
    }

    fn write_log(&mut self, name: &str, bytes: impl AsRef<[u8]>) {
        let run = RunId::new(RUN);
        std::fs::create_dir_all(self.model.home.logs(&run)).unwrap();
        std::fs::write(self.model.home.log(&run, name), bytes).unwrap();
        self.model.detail.touch();
    }

    fn resize(&mut self, columns: u16, rows: u16) {
        (self.area, self.terminal) = (
            Rect::new(0, 0, columns, rows),
            vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0),
        );
        self.screen.forget();
        self.model.settle(self.area);
    }

    fn press(&mut self, key: KeyCode) {
        self.model.input(Input::Key(key.into()));
        if let Some(Errand::Search(path, search)) = self.model.errands.pop_if(|it| matches!(it, Errand::Search(..))) {
            self.model.receive(Message::Found(path.clone(), search.in_file(&path, || true)));
        }
    }

    fn keys(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.press(match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            });
        }
        self
    }

    fn frame(&mut self) -> Vec<u8> {
        self.model.settle(self.area);
        self.model.fill();
        let frame =
            self.screen.frame(self.area, |buffer| panes::draw(&self.model, &Gallery::default(), buffer)).unwrap();
        self.terminal.process(&frame);
        frame
    }

    fn text(&mut self) -> String {
        self.frame();
        let rows = self.terminal.screen().rows(0, self.area.width);
        rows.map(|row| row.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    fn shows(&mut self, words: &[&str]) -> &mut Self {
        let text = self.text();
        words.iter().for_each(|words| assert!(text.contains(words), "no {words:?} in\n{text}"));
        self
    }

    #[track_caller]
    fn lacks(&mut self, words: &str) -> &mut Self {
        let text = self.text();
        assert!(!text.contains(words), "{words:?} in\n{text}");
        self
    }
}
