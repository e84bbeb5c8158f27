//! The last row while the owner types: a gate's phrase, a command or a search.

use std::path::Path;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::errand::Errand;
use super::keymap::Action;
use super::model::Model;
use super::{history, text, verbs};
use crate::engine::{Gate, GateKind, RunId};
use crate::error::Error;
use crate::standup::Tone;

const LONGEST_LINE: usize = 4000;

#[derive(Default)]
pub struct Prompt {
    pub input: Input,
    pub is_search: bool,
    /// What tab last found, where it was more than one thing.
    pub choices: Vec<String>,
    /// How far back in the history the line is from.
    recalled: usize,
}

impl Prompt {
    pub fn command(line: String) -> Self {
        Self { input: Input::new(line), ..Self::default() }
    }

    pub fn search() -> Self {
        Self { is_search: true, ..Self::default() }
    }

    /// A pasted line break enters nothing.
    pub fn paste(&mut self, text: &str) {
        for c in crate::text::one_line(text, LONGEST_LINE).chars() {
            self.input.handle(InputRequest::InsertChar(c));
        }
    }
}

impl Model {
    /// The gate whose phrase the command line holds, or may come to hold. It is on the screen meanwhile.
    pub fn aimed(&self) -> Option<&(RunId, Gate)> {
        let line = self.prompt.as_ref().filter(|prompt| !prompt.is_search)?.input.value().trim_start();
        let (typed, start) = (GateKind::parse(line), line.to_lowercase().chars().take(2).collect::<String>());
        let whole = self.gates_at_hand().find(|(_, gate)| Some(&gate.kind) == typed.as_ref());
        whole.or_else(|| self.gates_at_hand().find(|(_, gate)| gate.kind.phrase().starts_with(&start)))
    }

    pub fn type_key(&mut self, key: KeyEvent) {
        let Some(prompt) = &mut self.prompt else { return };
        prompt.choices.clear();
        match key.code {
            KeyCode::Esc => self.prompt = None,
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.prompt = None,
            KeyCode::Char('l') if key.modifiers == KeyModifiers::CONTROL => self.act(Action::Redraw),
            KeyCode::Char('z') if key.modifiers == KeyModifiers::CONTROL => self.act(Action::Suspend),
            KeyCode::Backspace if prompt.input.value().is_empty() => self.prompt = None,
            KeyCode::Enter => self.enter(),
            KeyCode::PageUp => self.act(Action::Page(-2)),
            KeyCode::PageDown => self.act(Action::Page(2)),
            KeyCode::Tab if !prompt.is_search => self.complete(),
            KeyCode::Up | KeyCode::Down if !prompt.is_search => {
                let back =
                    if key.code == KeyCode::Up { prompt.recalled + 1 } else { prompt.recalled.saturating_sub(1) };
                let lines = [vec![String::new()], history::read(&self.home)].concat();
                if let Some(line) = lines.into_iter().nth(back).filter(|_| back != prompt.recalled) {
                    *prompt = Prompt { recalled: back, ..Prompt::command(line) };
                }
            }
            _ => drop(prompt.input.handle_event(&Event::Key(key))),
        }
    }

    fn complete(&mut self) {
        let Some(line) = self.prompt.as_ref().map(|prompt| prompt.input.value()) else { return };
        let tasks: Vec<&str> = self.run().iter().flat_map(|run| &run.tasks).map(|task| task.id().as_str()).collect();
        let choices = verbs::completions(line, &tasks, |word| files(&self.folder, word));
        let Some(first) = choices.first() else { return };
        let shared =
            |end: &usize| first.get(..*end).is_some_and(|start| choices.iter().all(|it| it.starts_with(start)));
        let (word, start) =
            (line.rfind(' ').map_or(0, |at| at + 1), &first[..(0..=first.len()).rfind(shared).unwrap_or(0)]);
        let line = if start.len() < line.len() - word { line.to_owned() } else { format!("{}{start}", &line[..word]) };
        self.prompt =
            Some(Prompt { choices: if choices.len() > 1 { choices } else { Vec::new() }, ..Prompt::command(line) });
    }

    fn enter(&mut self) {
        let aimed = self.aimed().cloned();
        let Some(prompt) = self.prompt.take() else { return };
        let line = prompt.input.value();
        if prompt.is_search {
            self.look.pattern = text::literal(line).filter(|_| !line.is_empty());
            self.detail.touch();
            let from_end = !self.areas.body.is_empty() && self.detail.pager().is_some_and(text::Pager::follows);
            return self.find(self.look.pattern.clone(), !from_end);
        }
        match (line.trim(), aimed) {
            ("", _) => {}
            ("q" | "quit", _) => self.act(Action::Leave),
            ("help", _) => self.act(Action::Help),
            (_, Some((run, gate))) if GateKind::parse(line).as_ref() == Some(&gate.kind) => {
                self.select(run.clone());
                self.errands.push(Errand::Approve { run, typed: line.to_owned(), shown: gate.subject });
            }
            (_, Some(_)) => {
                self.tell(Tone::Bad, "That is not the phrase, so nothing was approved. The id must be whole.")
            }
            _ if GateKind::parse(line).is_some_and(|kind| !matches!(kind, GateKind::Publish(_))) => {
                self.fail(&Error::gate("no gate waits for that phrase"))
            }
            (line, None) => match verbs::parse(line, self.selected.as_ref()) {
                Ok(call) => {
                    // A command runs even if it cannot be kept.
                    let _ = history::keep(&self.home, line);
                    self.busy.push(call.arguments[0].clone());
                    self.errands.push(Errand::Call(call));
                }
                Err(error) => self.fail(&error),
            },
        }
    }
}

/// The entries of the folder that `word` points into.
fn files(from: &Path, word: &str) -> Vec<String> {
    let folder = &word[..word.rfind('/').map_or(0, |at| at + 1)];
    let name = |entry: std::fs::DirEntry| {
        let end = if entry.file_type().ok()?.is_dir() { '/' } else { ' ' };
        Some(format!("{folder}{}{end}", crate::text::shell_word(entry.file_name().to_str()?)))
    };
    let mut names: Vec<String> = crate::files::entries(&from.join(folder)).take(2000).filter_map(name).collect();
    names.sort();
    names
}
