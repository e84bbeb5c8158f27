//! The last two rows: the awaited phrase with what it approves, and under it the command line or the keys.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{ACCENT, ends};
use crate::engine::{Gate, GateKind, Run};
use crate::standup::{self, Tone};
use crate::text;
use crate::tui::keymap::{Action, BINDINGS, Binding, Mode};
use crate::tui::model::{Model, Point};
use crate::tui::prompt::Prompt;
use crate::tui::text::{BOLD, DIM, put, style};
use crate::tui::verbs::{self, About};

/// Returns where the cursor is.
pub fn draw(model: &Model, buffer: &mut Buffer) -> Option<Position> {
    awaited(model, buffer);
    let row = model.areas.last;
    match (&model.prompt, &model.notice) {
        (Some(prompt), _) => return Some(command_line(model, prompt, buffer)),
        (_, Some((tone, text))) => put(buffer, row, &Line::styled(format!(" {}{text}", tone.mark()), style(*tone)), 0),
        _ if !model.busy.is_empty() => {
            put(buffer, row, &Line::raw(format!(" {} is running…", model.busy.join(", "))), 0)
        }
        _ => hints(model, buffer),
    }
    None
}

fn approves(model: &Model, run: &Run, gate: &Gate) -> String {
    let changes = run.candidate().map(|it| standup::statistics(&it.changes)).unwrap_or_default();
    match &gate.kind {
        GateKind::Start(_) if run.plan.shift().is_some() => {
            format!("Start the {} run: {}", run.plan.playbook.name(), run.plan.title)
        }
        GateKind::Start(_) => format!("Start {}: {}", text::count(run.tasks.len(), "task"), run.plan.title),
        GateKind::Merge(_) if run.awaits_standing_approval() => {
            format!("Merge each task into {} as it lands, unattended", run.plan.base)
        }
        GateKind::Merge(_) if run.refusal.is_some() => {
            format!("The merge was refused, and {} has not moved. ! shows why.", run.plan.base)
        }
        GateKind::Merge(_) => format!("Merge into {}: {changes}", run.plan.base),
        GateKind::Publish(_) => "Push each task, for its pull request and CI".into(),
        GateKind::Accept(task) => {
            let waiver =
                run.holds().iter().filter(|hold| hold.tasks.contains(task)).find_map(|hold| hold.cause.waiver());
            let how = if model.prompt.is_none() && model.item().is_none() { " ! shows why." } else { "" };
            format!("Held for {}.{how}", waiver.map_or("you", |waiver| waiver.name()))
        }
    }
}

fn awaited(model: &Model, buffer: &mut Buffer) {
    let (row, attention) = (model.areas.gate, style(Tone::Warning).bold());
    let gate = model.aimed().or(model.gates_at_hand().next());
    if let Some((run, gate)) = gate.and_then(|(run, gate)| Some((model.runs.get(run)?, gate))) {
        let what = Line::from(vec![Span::styled(" ● ", attention), Span::raw(approves(model, run, gate))]);
        let how = match (&gate.kind, row.width) {
            (_, ..70) => "  ",
            (GateKind::Accept(_), _) => "  To accept, type ",
            _ => "  Type ",
        };
        let phrase = Line::from(vec![Span::raw(how), Span::styled(format!(":{} ", gate.kind.phrase()), BOLD)]);
        let width = (what.width() + phrase.width()).min(row.width.into()) as u16;
        return ends(buffer, Rect { width, ..row }, &what, &phrase);
    }
    let elsewhere = model.runs.keys().find(|run| model.needs_owner(run));
    let (what, style) = match (model.agenda.first(), elsewhere) {
        (Some(Point::Item(item)), _) => (format!(" ● {}", item.title), style(Tone::Warning)),
        (_, Some(run)) => (format!(" ● {run} needs you."), style(Tone::Warning)),
        (Some(Point::Headline(headline)), _) => (format!(" {headline}"), DIM),
        _ => return,
    };
    ends(buffer, row, &Line::styled(what, style), &Line::styled(elsewhere.map_or("", |_| "  ! shows it "), BOLD));
}

fn command_line(model: &Model, prompt: &Prompt, buffer: &mut Buffer) -> Position {
    let (row, line) = (model.areas.last, prompt.input.value());
    let verb = line.split_whitespace().next().and_then(verbs::named);
    let (advice, tone) = match (&model.notice, verb) {
        (Some((tone, notice)), _) => (notice.clone(), style(*tone)),
        _ if prompt.is_search => (String::new(), DIM),
        _ if !prompt.choices.is_empty() => (prompt.choices.join(" "), Style::new()),
        (_, Some(verb)) => {
            let run = model.selected.as_ref().filter(|_| matches!(verb.about, About::Run | About::Task));
            (
                format!(
                    "{}{}  {}",
                    run.map(|run| format!("{}: ", run.short())).unwrap_or_default(),
                    verb.does,
                    verb.usage
                ),
                DIM,
            )
        }
        _ if !line.is_empty() => (String::new(), DIM),
        _ if model.aimed().is_some() => ("type the phrase above, or a command   pgdn scroll   esc back".into(), DIM),
        _ => ("tab lists the commands   up recalls   esc back".into(), DIM),
    };
    let field = Rect { x: row.x + 2, width: row.width - 2, ..row };
    let skip = prompt.input.visual_scroll(usize::from(field.width) - 2);
    put(buffer, row, &Line::styled(if prompt.is_search { " /" } else { " :" }, ACCENT), 0);
    put(buffer, field, &Line::from(vec![Span::raw(line), Span::styled(format!("   {advice}"), tone)]), skip);
    let column = prompt.input.visual_cursor().saturating_sub(skip).min(usize::from(field.width) - 1);
    Position::new(field.x + column as u16, row.y)
}

fn hints(model: &Model, buffer: &mut Buffer) {
    let hint =
        |key: String, does: &str| [Span::styled(format!(" {key}"), BOLD), Span::styled(format!(" {does} "), DIM)];
    let row = model.areas.last;
    if model.sheet.is_some() {
        let keys = [("j/k", "scroll"), ("/", "search"), ("esc", "close")];
        return put(buffer, row, &keys.into_iter().flat_map(|(key, does)| hint(key.into(), does)).collect(), 0);
    }
    let leave =
        if row.width >= 110 && model.runs.values().any(Run::goes_on) { "leave (the run goes on)" } else { "leave" };
    let right: Line = hint("?".into(), "help").into_iter().chain(hint("q".into(), leave)).collect();
    let works = |it: &&Binding| !it.hint.is_empty() && (it.keys[0].1 != Action::Accept || model.may_accept());
    let at = |mode: Mode| BINDINGS.iter().filter(move |it| it.mode == mode).filter(works);
    let is_held = model.item().is_some() || model.workers.get(model.worker).is_some_and(|it| it.state == "held");
    let mut modes = model.modes();
    modes.retain(|mode| *mode != Mode::Anywhere && (*mode != Mode::Task || is_held));
    // Getting around comes first, except where the keys of the mode are what the owner came for.
    let lead = if matches!(modes[0], Mode::Task | Mode::Renders) { 1 } else { 4 };
    let bindings =
        at(Mode::Anywhere).take(lead).chain(modes.into_iter().flat_map(at)).chain(at(Mode::Anywhere).skip(lead));
    let mut left = Line::default();
    for spans in bindings.map(|binding| hint(binding.short_label(), binding.hint)) {
        if left.width() + spans.iter().map(Span::width).sum::<usize>() + right.width() <= row.width.into() {
            left.extend(spans);
        }
    }
    ends(buffer, row, &left, &right);
}
