//! The budget as a plan and a standup state it.

use super::Page;
use crate::engine::{Agent, Plan, Run, USD_PER_MILLION_INPUT_TOKENS, USD_PER_MILLION_OUTPUT_TOKENS};

/// Adds what bounds the spending of each of the plan's agents.
pub fn add_budget_fields(plan: &Plan, page: &mut Page) {
    let policy = &plan.limits.spending;
    let Some(budget_usd) = plan.limits.budget_usd else { return page.field("budget", "none") };
    if !policy.charges_tokens {
        return page.field("budget", format!("${budget_usd:.2}; only Claude Code reports cost, so only it counts"));
    }
    let origin = if policy.is_default_budget { " for metered logins, by default" } else { "" };
    page.field("budget", format!("${budget_usd:.2}{origin}; each turn gets a share of what is left"));

    let is_exempt = |agent: &Agent| policy.subscription_agents.contains(&agent.name);
    if let Some(names) = join_agent_names(plan, is_exempt) {
        page.field("subscribed", format!("{names}: bounded by the subscription's own limits, not by the budget"));
    }
    let reports_only_tokens = |agent: &Agent| agent.kind.is_cli() && !agent.kind.reports_cost() && !is_exempt(agent);
    if let Some(names) = join_agent_names(plan, reports_only_tokens) {
        let prices = format!("${USD_PER_MILLION_INPUT_TOKENS} a million in and ${USD_PER_MILLION_OUTPUT_TOKENS} out");
        page.field("tokens", format!("{names}: no cost is reported, so tokens are bounded, counted at {prices}"));
    }
    if let Some(names) = join_agent_names(plan, |agent| !agent.kind.is_cli()) {
        page.field("uncounted", format!("{names}: a command reports no cost or tokens, so only time bounds it"));
    }
}

fn join_agent_names(plan: &Plan, is_included: impl Fn(&Agent) -> bool) -> Option<String> {
    // A reviewer such as `codex:MODEL` is a variant of an agent that is named already.
    let is_variant =
        |name: &str| name.split_once(':').is_some_and(|(base, _)| plan.agents.get(base).is_some_and(&is_included));
    let names: Vec<&str> = plan
        .agents
        .values()
        .filter(|agent| is_included(agent) && !is_variant(&agent.name))
        .map(|agent| agent.name.as_str())
        .collect();
    (!names.is_empty()).then(|| names.join(", "))
}

/// Returns the run's reported cost and how much of its budget is used, or `None` if it has spent nothing.
pub fn describe_spending(run: &Run) -> Option<String> {
    let reported_usd = run.spent().usd;
    let charged_usd = run.get_charged_usd();
    let reported = reported_usd.map(|usd| format!("${usd:.2}"));
    let Some(budget_usd) = run.budget_usd.filter(|_| charged_usd > 0.0) else { return reported };
    let charged = format!("${charged_usd:.2} of ${budget_usd:.2}");
    Some(match reported_usd {
        Some(usd) if (usd - charged_usd).abs() < 0.005 => charged,
        Some(usd) => format!("${usd:.2} reported; about {charged} counts toward the budget"),
        None => format!("about {charged}, estimated from tokens"),
    })
}
