//! The GPU pane: who holds each device and for how long, who waits, and what the driver says.

use std::time::Duration;

use ratatui::text::{Line, Span};

use super::{List, Pane, clock};
use crate::gpu::{Claim, DeviceStatus};
use crate::standup::{Page, Tone, Worker};
use crate::tui::model::Model;
use crate::tui::text::{DIM, style};

pub const PANE: List = List { page: Some(page), ..List::new("GPU", |model, _, _| lines(model)) };

fn devices(model: &Model) -> &[DeviceStatus] {
    model.gpu.as_ref().map_or(&[], |status| &status.devices)
}

fn queue(model: &Model) -> &[Claim] {
    model.gpu.as_ref().map_or(&[], |status| &status.queue)
}

fn holders(model: &Model) -> impl Iterator<Item = &Claim> {
    devices(model).iter().filter_map(|device| device.holder.as_ref())
}

pub fn claims(model: &Model) -> impl Iterator<Item = &Claim> {
    holders(model).chain(queue(model))
}

pub fn since(model: &Model, claim: &Claim) -> Duration {
    model.now.duration_since(claim.since).try_into().unwrap_or_default()
}

pub fn shows_load(model: &Model) -> bool {
    !model.areas.panes[Pane::GPU.0].is_empty() && devices(model).iter().any(|device| load(device).is_some())
}

/// The worker's name, if the claim is from the selected run.
fn worker<'a>(model: &Model, claim: &'a Claim) -> Option<&'a str> {
    claim.label.strip_prefix(model.selected.as_ref()?.as_str())?.strip_prefix(' ')
}

/// A worker's state and time, while it holds a device or waits for one.
pub fn of_worker(model: &Model, of: &Worker) -> Option<(&'static str, Duration)> {
    let mut claims =
        holders(model).map(|claim| ("on GPU", claim)).chain(queue(model).iter().map(|claim| ("queued", claim)));
    let found = claims.find(|(_, claim)| of.since.is_some() && worker(model, claim) == Some(&of.name));
    found.map(|(state, claim)| (state, since(model, claim)))
}

fn name(model: &Model, claim: &Claim) -> String {
    let label = worker(model, claim).unwrap_or(&claim.label);
    if claim.own { label.to_owned() } else { format!("{}: {label}", claim.user) }
}

fn load(device: &DeviceStatus) -> Option<String> {
    let memory = device.memory.map(|it| it.to_string());
    let parts: Vec<String> =
        [device.load_percent.map(|load| format!("{load}%")), memory].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join("  "))
}

fn is_configured(model: &Model) -> bool {
    model.run().is_some_and(|run| run.plan.hardware.is_some())
        || devices(model).iter().any(|device| device.model.is_some())
        || claims(model).next().is_some()
        || !model.elsewhere.is_empty()
}

fn lines(model: &Model) -> Vec<Line<'static>> {
    let row = |name: &str, text: String| {
        Line::from(vec![Span::raw(""), Span::styled(format!("{name:<5}"), DIM), Span::raw(text)])
    };
    let warning =
        |text: String| Line::from(vec![Span::raw(""), Span::styled(format!("! {text}"), style(Tone::Warning))]);
    if let Err(error) = &model.gpu {
        return vec![warning(error.message.clone())];
    }
    if !is_configured(model) {
        return vec![row("none configured", String::new())];
    }
    // The selected run's own lines need no run id.
    let brief = |line: &str| Some(line.strip_prefix(model.selected.as_ref()?.as_str())?.trim_start().to_owned());
    let mut lines = Vec::from_iter(
        model
            .elsewhere
            .iter()
            .map(|line| Line::from(vec![Span::raw(""), Span::raw(brief(line).unwrap_or(line.clone()))])),
    );
    // The pane may be cut short, so what matters most comes first.
    let of = |device: &DeviceStatus, text: String| format!("{}{text}", number(model, device));
    for (device, holder) in devices(model).iter().filter_map(|device| Some((device, device.holder.as_ref()?))) {
        lines.push(row("held", of(device, format!("{} {}", clock(since(model, holder)), name(model, holder)))));
    }
    let strays = devices(model).iter().flat_map(|device| &device.without_lock);
    lines.extend(strays.map(|it| warning(format!("no lock: {} {}", it.pid, it.command))));
    if !queue(model).is_empty() {
        lines.push(row("next", queue(model).iter().map(|claim| name(model, claim)).collect::<Vec<_>>().join(", ")));
    }
    let free = devices(model).iter().filter(|device| device.holder.is_none());
    lines.extend(free.map(|device| row("free", of(device, device.model.clone().unwrap_or_default()))));
    if lines.is_empty() {
        lines.push(row("free", String::new()));
    }
    lines.extend(devices(model).iter().filter_map(|device| Some(row("load", of(device, load(device)?)))));
    lines
}

/// Tells a device from the others, if there are any.
fn number(model: &Model, device: &DeviceStatus) -> String {
    let index = devices(model).iter().position(|other| other.id == device.id).filter(|_| devices(model).len() > 1);
    index.map(|index| format!("#{index} ")).unwrap_or_default()
}

/// The same at length, for the detail area.
fn page(model: &Model) -> Page {
    let mut page = Page::default();
    let whole = |claim: &Claim| {
        format!("{}, of {} (process {}), for {}", claim.label, claim.user, claim.pid, clock(since(model, claim)))
    };
    model.gpu.as_ref().err().into_iter().for_each(|error| page.line(Tone::Bad, error.in_full()));
    if !is_configured(model) {
        page.line(Tone::Plain, "No hardware gate is configured for this run. [hardware] in takim.toml adds one.");
    }
    for device in devices(model) {
        let name = device.model.as_deref().unwrap_or("Device");
        page.heading(format!("{}{name} {}", number(model, device), device.id));
        page.field("holder", device.holder.as_ref().map_or("nobody".into(), whole));
        load(device).into_iter().for_each(|load| page.field("load", load));
        for it in &device.without_lock {
            page.line(Tone::Warning, format!("Process {} uses it without the lock: {}", it.pid, it.command));
        }
    }
    if !model.elsewhere.is_empty() {
        page.heading("On other machines");
        model.elsewhere.iter().for_each(|line| page.line(Tone::Plain, line));
    }
    page.heading("Queue");
    queue(model).iter().zip(1..).for_each(|(claim, place)| page.field(&format!("{place}."), whole(claim)));
    if queue(model).is_empty() {
        page.line(Tone::Plain, "Nobody waits. To take a turn from a shell: takim gpu run -- COMMAND");
    }
    page
}
