//! Measuring a running turn's tokens against its share of the budget, for a CLI that has no cap of its own.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use super::conclude::share;
use super::event::Event;
use super::{Cli, Turn, cli, untrusted};
use crate::engine::{Usage, estimate_cost_usd};

/// The thread's id is among the first events.
const MAX_HEADER_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct TokenMeter {
    cli: &'static Cli,
    cli_home: PathBuf,
    events_file: PathBuf,
    /// The thread's totals before this turn.
    initial_total: Usage,
    budget_usd: f64,
}

impl TokenMeter {
    /// Returns `None` if `turn` has no budget, or its CLI enforces the budget itself.
    pub fn for_turn(turn: &Turn) -> Option<Self> {
        let cli = cli(turn.agent.kind).filter(|cli| !cli.kind.reports_cost())?;
        Some(Self {
            cli,
            cli_home: cli.home(turn.env).ok()?,
            events_file: turn.folder.join("raw"),
            initial_total: turn.thread.map(|thread| thread.total).unwrap_or_default(),
            budget_usd: turn.budget_usd?,
        })
    }

    /// Returns the turn's tokens so far, from the CLI's file on the thread, or `None` if it has recorded none yet.
    pub fn read_usage(&self) -> Option<Usage> {
        let total = (self.cli.recall)(&self.cli_home, &self.read_thread_id()?)?.total?;
        Some(share(total, self.initial_total))
    }

    /// Returns whether `usage` is worth at least the turn's share of the budget.
    pub fn exhausts_budget(&self, usage: Usage) -> bool {
        estimate_cost_usd(usage) >= self.budget_usd
    }

    fn read_thread_id(&self) -> Option<String> {
        let header = BufReader::new(untrusted::open(&self.events_file).ok()?.take(MAX_HEADER_BYTES));
        let mut thread_id = None;
        for line in header.split(b'\n').map_while(Result::ok) {
            (self.cli.parse)(&line, &mut |event| {
                if let Event::Started { thread } = event {
                    thread_id = Some(thread.to_owned());
                }
            });
        }
        thread_id
    }
}
