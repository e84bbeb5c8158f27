//! The budget in `takim.toml`, and which of a plan's agents it applies to.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::values::UpTo;
use crate::agent;
use crate::engine::{Agent, Plan};

/// The value of `budget_usd`: an amount, or `None` for `"none"`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct BudgetSetting(pub Option<f64>);

impl TryFrom<toml::Value> for BudgetSetting {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        if value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("none")) {
            return Ok(Self(None));
        }
        match UpTo::<1_000_000>::try_from(value) {
            Ok(amount) => Ok(Self(Some(amount.0))),
            Err(message) => Err(format!("{message}, or \"none\"")),
        }
    }
}

/// Exempts from the budget the agents of `plan` that are logged in with a subscription, given the shell's `variables`.
///
/// A budget that the owner has set still applies to the cost that an agent reports. A custom `command` is not run
/// before the owner has approved it, so its login counts as metered.
pub fn exempt_subscription_agents(plan: &mut Plan, variables: &BTreeMap<String, String>) {
    if plan.limits.budget_usd.is_none() {
        return;
    }
    let policy = &mut plan.limits.spending;
    let is_default_budget = policy.is_default_budget;
    let may_be_exempt = |agent: &&Agent| {
        let has_explicit_cap = !is_default_budget && agent.kind.reports_cost();
        agent.is_stock() && !agent.overage && !has_explicit_cap
    };
    for kind in agent::clis() {
        let candidates: Vec<&Agent> =
            plan.agents.values().filter(|agent| agent.kind == kind).filter(may_be_exempt).collect();
        if candidates.first().is_some_and(|candidate| agent::has_subscription(candidate, variables)) {
            policy.subscription_agents.extend(candidates.iter().map(|candidate| candidate.name.clone()));
        }
    }
}
