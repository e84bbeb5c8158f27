//! The Workers pane: what each is doing now, for how long, and at what cost.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{List, clock, gpu};
use crate::engine::Run;
use crate::standup::{self, Tone, Worker};
use crate::text;
use crate::tui::model::{Model, Point};
use crate::tui::text::{DIM, style};

const ROLE: usize = 1;
const AGENT: usize = 2;
const COST: usize = 5;
/// Columns give way until what a worker is doing has this much room.
const ROOM_FOR_DOING: usize = 20;

pub const PANE: List = List {
    empty: "Tasks appear here as a run takes them up.",
    cursor: |model| (model.worker, model.workers.len()),
    choose: |model, row| model.worker = row,
    ..List::new("Workers", lines)
};

/// An unattended run may have hundreds of tasks, so those at work come first and those that are over come last.
pub fn in_order(run: &Run) -> Vec<Worker> {
    let mut workers = standup::workers(run);
    if run.plan.shift().is_some() {
        workers.sort_by_key(|worker| match worker.state {
            _ if worker.task.is_none() && run.state().is_moving() => 2,
            _ if worker.task.is_none() => 5,
            "held" | "taken over" | "verifying" | "queued" => 1,
            "waiting" | "planned" | "unfinished" => 3,
            "landed" | "built" | "reported" | "dropped" | "skipped" | "stopped" => 4,
            _ => 0,
        });
    }
    workers
}

fn lines(model: &Model, shown: Range<usize>, width: u16) -> Vec<Line<'static>> {
    let workers = &model.workers[shown];
    let rows: Vec<[(String, Style); 6]> = workers.iter().map(|worker| cells(model, worker)).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].0.width()).max().unwrap_or(0);
    let mut widths: [usize; 6] = std::array::from_fn(widest);
    // A job with no task is named for its role, and has both columns for that.
    let tasks = workers.iter().zip(&rows).filter(|(worker, _)| worker.task.is_some());
    let task = tasks.map(|(_, row)| row[0].0.width()).max().unwrap_or(0);
    widths[ROLE] = (task + widths[ROLE]).saturating_sub(widths[0]).max(widths[ROLE].min(1));
    for column in [ROLE, AGENT, COST] {
        if widths.iter().map(|width| width + 1).sum::<usize>() + ROOM_FOR_DOING > width.into() {
            widths[column] = 0;
        }
    }
    let line = |(row, worker): (&[(String, Style); 6], &Worker)| {
        let (mut line, mut end) = (Line::default(), 0);
        for (column, (text, style)) in row.iter().enumerate().filter(|(column, _)| widths[*column] > 0) {
            end += widths[column] + 1;
            let pad_to = if column == 0 && widths[ROLE] > 0 { task + 1 } else { end };
            let cell = format!(" {text}");
            let padding = pad_to.saturating_sub(line.width() + cell.width());
            line.push_span(Span::styled(cell + &" ".repeat(padding), *style));
        }
        line.extend([Span::raw(" "), doing(model, worker)]);
        line
    };
    rows.iter().zip(workers).map(line).collect()
}

fn cells(model: &Model, worker: &Worker) -> [(String, Style); 6] {
    let (state, time) = gpu::of_worker(model, worker).unwrap_or((worker.state, worker.time(model.now)));
    [
        (text::shorten(&worker.name, 24), Style::new()),
        (worker.task.as_ref().map(|_| text::shorten(&worker.role, 18)).unwrap_or_default(), DIM),
        (text::shorten(&worker.agent, 14), DIM),
        (format!("{}{state}", worker.tone.mark()), style(worker.tone)),
        (if time.is_zero() { String::new() } else { format!("{:>3}", clock(time)) }, Style::new()),
        (worker.spent.to_string(), DIM),
    ]
}

/// Why it waits for the owner, its newest line, or its goal.
fn doing(model: &Model, worker: &Worker) -> Span<'static> {
    let hold = model.agenda.iter().find_map(|point| match point {
        Point::Item(item) if item.hold.tasks.contains(worker.task.as_ref()?) => Some(item),
        _ => None,
    });
    let goal = || Some(&model.run()?.task(&worker.name).ok()?.plan.goal);
    match (hold, model.doing.get(&worker.name).filter(|_| worker.since.is_some())) {
        (Some(item), _) => {
            Span::styled(item.title.split_once(": ").map_or("", |(_, cause)| cause).to_owned(), style(Tone::Warning))
        }
        _ if let Some(wait) =
            model.run().and_then(|run| crate::standup::ci_wait(run, Some(run.task(&worker.name).ok()?))) =>
        {
            Span::raw(wait)
        }
        (_, Some(line)) => Span::raw(text::one_line(line, 200)),
        _ => Span::styled(goal().map(|goal| text::one_line(goal, 200)).unwrap_or_default(), DIM),
    }
}
