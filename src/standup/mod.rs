//! Reports, derived from a run's state alone.

mod budget;
pub mod card;
mod cause;
mod cautions;
mod changed_metadata;
mod ci;
mod commands;
mod evidence;
mod failure_streak;
mod gate;
mod html;
mod items;
mod markdown;
mod missing_work;
mod page;
pub mod pass;
mod plan;
mod publication;
mod refused;
mod report;
mod secrets;
mod shift;
mod story;
mod test_evidence;
mod timeline;
mod view;
mod worker_reports;
mod workers;

pub use cause::explain;
use cautions::cautions;
pub use ci::{ci_wait, ci_words};
pub use commands::{commands, to_consent_to};
pub use evidence::{evidence, gate_step, look, numbers, statistics};
pub use gate::gate;
pub use items::{Item, items};
pub use markdown::fenced;
pub use page::{Block, Page, Tone};
pub use plan::plan;
pub use publication::{published, published_evidence};
pub use refused::refused_write;
pub use report::{brief, headline, html, next, standup};
pub use secrets::explain_withheld_secrets;
pub use story::story;
pub use test_evidence::{describe_task_tests, describe_test_warnings};
pub use timeline::{Span, SpanKind, timeline};
pub use view::view;
pub use worker_reports::describe_claim;
pub use workers::{Worker, workers};

/// A time in this machine's zone, with its day, since a limit may reset days away.
fn clock(at: jiff::Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%H:%M on %a %-d %b").to_string()
}

/// Zero if `to` is the earlier.
fn between(from: jiff::Timestamp, to: jiff::Timestamp) -> std::time::Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}
