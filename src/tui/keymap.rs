//! The one table of keys. It feeds the input handler, the help, the hints in the last row and `docs/console.md`.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::images::Side;
use super::model::Tab;
use super::panes::Pane;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Leave,
    Help,
    Command,
    Attend,
    Focus(Pane),
    NextPane(isize),
    Move(isize),
    /// To the first or the last row.
    MoveToEnd(bool),
    Sideways(isize),
    Open,
    Back,
    Show(Tab),
    NextTab(isize),
    Zoom,
    ZoomList,
    Mouse,
    FullSize,
    Redraw,
    Suspend,
    Scroll(isize),
    /// In halves of the detail area.
    Page(isize),
    Top,
    Bottom,
    Search,
    Match(bool),
    Wrap,
    Copy,
    Error(bool),
    Fold,
    Raw,
    Tile,
    /// To another job, file or render.
    Step(isize),
    Flip,
    Alone(Option<Side>),
    Magnify(bool),
    Accept,
    /// Starts a command line with this verb and the selected task.
    Prefill(&'static str),
}

/// Where a key works.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Anywhere,
    Task,
    Text,
    Log,
    Diff,
    Renders,
}

impl Mode {
    pub const ALL: [Self; 6] = [Self::Anywhere, Self::Task, Self::Text, Self::Log, Self::Diff, Self::Renders];

    pub fn name(self) -> &'static str {
        match self {
            Self::Anywhere => "Anywhere",
            Self::Task => "On a worker or an action item",
            Self::Text => "In a log, a diff or a page",
            Self::Log => "In a log",
            Self::Diff => "In a diff",
            Self::Renders => "In the Renders tab",
        }
    }
}

pub struct Binding {
    pub mode: Mode,
    /// Keys that do the same are set apart by spaces.
    pub keys: &'static [(&'static str, Action)],
    pub does: &'static str,
    /// For the last row. Empty for a key that only the help shows.
    pub hint: &'static str,
}

const fn bind(mode: Mode, keys: &'static [(&'static str, Action)], does: &'static str, hint: &'static str) -> Binding {
    Binding { mode, keys, does, hint }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Action::*;
    use Mode::{Anywhere, Diff, Log, Renders, Task, Text};
    &[
        bind(Anywhere, &[(":", Command)], "type a gate's phrase or a command", "command"),
        bind(Anywhere, &[("!", Attend)], "go to the next thing that needs you", ""),
        bind(Anywhere, &[("j down", Move(1)), ("k up", Move(-1))], "move in the focused pane", "move"),
        bind(Anywhere, &[("<", MoveToEnd(false)), (">", MoveToEnd(true))], "its first or last row", ""),
        bind(Anywhere, &[("tab", NextPane(1)), ("shift-tab", NextPane(-1))], "next or previous pane", "pane"),
        bind(Anywhere, &[("1", Focus(Pane::RUNS)), ("2", Focus(Pane::WORKERS)), ("3", Focus(Pane::GPU)), ("4", Focus(Pane::STANDUP))], "Runs, Workers, GPU or Standup pane", ""),
        bind(Anywhere, &[("enter", Open), ("esc", Back)], "into the detail area, and back", ""),
        bind(Anywhere, &[("l right", Sideways(1)), ("h left", Sideways(-1))], "next or previous tab; pans a zoomed image or unwrapped text in the focused detail area", "tab"),
        bind(Anywhere, &[("]", NextTab(1)), ("[", NextTab(-1))], "next or previous tab", ""),
        bind(Anywhere, &[("L", Show(Tab::Log)), ("D", Show(Tab::Diff)), ("R", Show(Tab::Renders)), ("E", Show(Tab::Evidence)), ("B", Show(Tab::Brief)), ("S", Show(Tab::Standup))], "Log, Diff, Renders, Evidence, Brief or Standup tab", ""),
        bind(Anywhere, &[("z", Zoom), ("Z", ZoomList)], "zoom the detail area, or the focused pane, which then pages and searches", "zoom"),
        bind(Anywhere, &[("m", Mouse)], "leave the mouse to the terminal, to select text, or take it back", ""),
        bind(Anywhere, &[("F", FullSize)], "send images at full size however slow the link, or stop that", ""),
        bind(Anywhere, &[("ctrl-l", Redraw)], "draw everything anew, and ask the terminal again how it draws images", ""),
        bind(Anywhere, &[("ctrl-z", Suspend)], "suspend", ""),
        bind(Anywhere, &[("?", Help)], "help", ""),
        bind(Anywhere, &[("q ctrl-c", Leave)], "leave; the run goes on", ""),
        bind(Task, &[("a", Accept)], "show what kabul would accept, and open the command line", "accept"),
        bind(Task, &[("r", Prefill("retry"))], "start a retry command", "retry"),
        bind(Task, &[("x", Prefill("drop"))], "start a drop command", "drop"),
        bind(Text, &[("J", Scroll(1)), ("K", Scroll(-1))], "scroll a line, from any pane", ""),
        bind(Text, &[("space pgdn ctrl-f", Page(2))], "a page down", ""),
        bind(Text, &[("pgup ctrl-b", Page(-2))], "a page up", ""),
        bind(Text, &[("ctrl-d", Page(1)), ("ctrl-u", Page(-1))], "scroll half a page", ""),
        bind(Text, &[("g home", Top), ("G end", Bottom)], "to the top, or to the end, where a log is followed", ""),
        bind(Text, &[("/", Search)], "search; a followed log is searched from its end", "search"),
        bind(Text, &[("n", Match(true)), ("N", Match(false))], "next match below or above", ""),
        bind(Text, &[("w", Wrap)], "wrap long lines, or cut them", ""),
        bind(Text, &[("y", Copy)], "copy the lines on the screen", ""),
        bind(Log, &[("e", Error(true)), ("ctrl-e", Error(false))], "next error below or above", "error"),
        bind(Log, &[("t", Tile)], "all workers at once, tiled", "tile"),
        bind(Log, &[("o", Fold)], "fold tool output", ""),
        bind(Log, &[("v", Raw)], "the agent's raw events", ""),
        bind(Log, &[(",", Step(-1)), (".", Step(1))], "an earlier or later attempt or other job, alone; esc goes back", "attempt"),
        bind(Diff, &[(",", Step(-1)), (".", Step(1))], "previous or next file", "file"),
        bind(Renders, &[("f", Flip)], "flip between candidate and reference, in place", "flip"),
        bind(Renders, &[("d", Alone(Some(Side::Difference))), ("s", Alone(None))], "the difference alone, or all three side by side", "difference/all"),
        bind(Renders, &[("+ =", Magnify(true)), ("-", Magnify(false))], "zoom in or out; h j k l then pan", "closer"),
        bind(Renders, &[(",", Step(-1)), (".", Step(1))], "previous or next render", "render"),
    ]
};

impl Binding {
    /// Each action's keys, such as `j, down / k, up`.
    pub fn label(&self, key: impl Fn(&str) -> String) -> String {
        let keys = |(keys, _): &(&str, Action)| keys.split(' ').map(&key).collect::<Vec<_>>().join(" ");
        self.keys.iter().map(keys).collect::<Vec<_>>().join(" / ")
    }

    /// Such as `j/k`.
    pub fn short_label(&self) -> String {
        let firsts: Vec<&str> = self.keys.iter().filter_map(|(keys, _)| keys.split(' ').next()).collect();
        if firsts.iter().all(|key| key.len() == 1) { firsts.join("/") } else { firsts[0].to_owned() }
    }
}

pub fn action(key: KeyEvent, modes: &[Mode]) -> Option<Action> {
    let name = name(key)?;
    let mut keys = BINDINGS.iter().filter(|binding| modes.contains(&binding.mode)).flat_map(|binding| binding.keys);
    keys.find(|(keys, _)| keys.split(' ').any(|key| key == name)).map(|(_, action)| *action)
}

fn name(key: KeyEvent) -> Option<String> {
    let name = match key.code {
        KeyCode::Char(_) if key.modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => return Some(format!("ctrl-{c}")),
        KeyCode::Char(' ') => "space",
        KeyCode::Char(c) => return Some(c.into()),
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Up => "up",
        KeyCode::Down => "down",
        KeyCode::Left => "left",
        KeyCode::Right => "right",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        _ => return None,
    };
    Some(name.into())
}
