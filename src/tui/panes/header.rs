//! The first row, the banner under it, and the window's title.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::text::{Line, Span};

use super::{ACCENT, ends, runs};
use crate::engine::Run;
use crate::git::Checkout;
use crate::text;
use crate::tui::model::Model;
use crate::tui::text::{BOLD, DIM, put, style};

pub fn checkout(checkout: &Checkout) -> String {
    let within_home =
        crate::home::of_user().and_then(|home| Some(Path::new("~").join(checkout.folder.strip_prefix(home).ok()?)));
    let folder = within_home.unwrap_or_else(|| checkout.folder.clone());
    let is_long = folder.as_os_str().len() > 24;
    let folder = folder.file_name().filter(|_| is_long).map_or(folder.as_path(), Path::new);
    format!("{}  {}", folder.display(), checkout.branch.as_deref().unwrap_or("detached"))
}

pub fn title(model: &Model) -> String {
    let waiting = model.runs.values().rev().find(|run| model.needs_owner(&run.id));
    let title = match (waiting, model.run()) {
        (Some(run), _) => format!("! takim: {} needs you", run.id.short()),
        (_, Some(run)) => format!("takim: {} {}", run.id.short(), run.state().name()),
        _ => "takim".into(),
    };
    text::one_line(&title, 80)
}

/// The next time that matters to an unattended run.
fn hours(run: &Run, now: Timestamp) -> Option<String> {
    let (last_call, end) = run.hours().filter(|_| run.is_on_shift() && run.time_up.is_none())?;
    let (words, at) = match now < last_call {
        _ if last_call == end => ("hard stop", end),
        true => ("last call", last_call),
        false => ("last call passed, ends", end),
    };
    Some(format!("  {words} {}", at.to_zoned_datetime(TimeZone::system()).strftime("%H:%M")))
}

pub fn draw(model: &Model, buffer: &mut Buffer) {
    let mut left = Line::from(vec![Span::styled(" takim  ", ACCENT), Span::raw(&model.checkout)]);
    let mut right = Line::default();
    if let Some(run) = model.run() {
        let spent = run.spent().to_string();
        right.extend([
            Span::styled(format!("  {}  ", run.id), BOLD),
            Span::raw(format!("{}  ", run.plan.playbook.name())),
            Span::styled(run.state().name(), style(runs::tone(run.state())).bold()),
            Span::raw(hours(run, model.now).unwrap_or_default()),
            Span::raw(if spent.is_empty() { " ".into() } else { format!("  {spent} ") }),
        ]);
        if model.areas.header.width >= 110 {
            left.push_span(Span::styled(format!("   {}", text::one_line(&run.plan.title, 200)), DIM));
        }
    }
    ends(buffer, model.areas.header, &left, &right);
    if let Some(banner) = &model.banner {
        put(buffer, model.areas.banner, &Line::styled(format!(" {banner}"), DIM.italic()), 0);
    }
}
