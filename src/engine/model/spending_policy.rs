//! How a run's budget applies to its agents, and the nominal prices of tokens for which no cost is reported.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::engine::Usage;

pub const DEFAULT_BUDGET_USD: f64 = 100.0;
/// The input count includes cached tokens, which are most of a turn's and cost about a tenth of the list price.
pub const USD_PER_MILLION_INPUT_TOKENS: f64 = 1.0;
pub const USD_PER_MILLION_OUTPUT_TOKENS: f64 = 20.0;

/// The default value is the behaviour of plans from journal format 1: only reported cost counts, for every agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SpendingPolicy {
    /// Whether the budget is `DEFAULT_BUDGET_USD` because `takim.toml` sets none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_default_budget: bool,
    /// Whether a turn that reports no cost is charged for its tokens.
    #[serde(default, skip_serializing_if = "is_default")]
    pub charges_tokens: bool,
    /// The agents that the budget does not apply to, because a subscription's own limits bound them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subscription_agents: BTreeSet<String>,
}

/// Returns the cost of the tokens of `usage` at the nominal prices.
pub fn estimate_cost_usd(usage: Usage) -> f64 {
    let input_cost = usage.input_tokens as f64 * USD_PER_MILLION_INPUT_TOKENS;
    let output_cost = usage.output_tokens as f64 * USD_PER_MILLION_OUTPUT_TOKENS;
    (input_cost + output_cost) / 1e6
}
