//! The rules that decide which evidence a tree needs, and to whom a failure belongs.

mod base_check;
mod budget;
mod checks;
mod failure_streak;
mod requeue;
mod test_comparison;

pub(super) use budget::require_budget_share;
pub(super) use checks::CheckRequest;
pub use failure_streak::DEFAULT_MAX_CONSECUTIVE_FAILURES;
