//! What counts toward a run's budget, and how much of it one turn may spend.

use std::collections::BTreeMap;

use crate::engine::flow::{Context, Flow, Halt};
use crate::engine::{AgentKind, Cause, Run, Stage, Step, Task, Usage, estimate_cost_usd};

/// No turn reserves more of the default budget, so that a turn that starts later need not wait for it to end.
const MAX_DEFAULT_BUDGET_FRACTION: f64 = 0.25;
/// A turn waits for a running one to end, instead of starting with less than this fraction of what remains.
const MIN_UNRESERVED_FRACTION: f64 = 0.01;

impl Run {
    /// Returns what counts toward the budget: reported costs, and estimates for the turns that reported none.
    pub fn get_charged_usd(&self) -> f64 {
        let policy = &self.plan.limits.spending;
        let mut priced_usage_by_agent: BTreeMap<&str, Usage> = BTreeMap::new();
        let mut charged_usd = 0.0;
        for step in &self.steps {
            let (Some(turn), Some(result)) = (step.turn(), step.result()) else { continue };
            if turn.budget_usd.is_none() && policy.subscription_agents.contains(&turn.agent) {
                continue;
            }
            let priced_usage = priced_usage_by_agent.entry(&turn.agent).or_default();
            if let Some(reported_usd) = result.spent.usd {
                *priced_usage = [*priced_usage, result.spent].into_iter().sum();
                charged_usd += reported_usd;
            } else if policy.charges_tokens {
                charged_usd += estimate_unpriced_turn(result.spent, *priced_usage);
            }
        }
        charged_usd
    }

    /// Returns whether a subscription pays for the turns of `agent_name`. An API key in the shell that started or
    /// resumed the run overrides the login that the plan found.
    fn is_on_subscription(&self, agent_name: &str) -> bool {
        let has_api_key = self.agent(agent_name).is_ok_and(|agent| {
            let key_variables = agent.kind.list_api_key_variables();
            self.environment.secrets.iter().any(|name| key_variables.contains(&name.as_str()))
        });
        self.plan.limits.spending.subscription_agents.contains(agent_name) && !has_api_key
    }

    /// Returns whether the turns of `agent_name` are stopped at a share of the budget.
    fn takes_budget_share(&self, agent_name: &str) -> bool {
        let is_measured = |kind: AgentKind| {
            if self.plan.limits.spending.charges_tokens { kind.is_cli() } else { kind.reports_cost() }
        };
        self.agent(agent_name).is_ok_and(|agent| is_measured(agent.kind)) && !self.is_on_subscription(agent_name)
    }
}

/// Returns the estimated cost of `usage`. A killed turn's events undercount its output, so the price per input token of
/// `priced_usage`, the agent's earlier turns, applies if it gives more than the nominal prices.
fn estimate_unpriced_turn(usage: Usage, priced_usage: Usage) -> f64 {
    let measured_usd = match priced_usage.usd {
        Some(usd) if priced_usage.input_tokens > 0 => {
            usd * usage.input_tokens as f64 / priced_usage.input_tokens as f64
        }
        _ => 0.0,
    };
    measured_usd.max(estimate_cost_usd(usage))
}

/// Returns what the next turn of `agent_name` may spend, or `None` for no cap. It is an even share of what remains, so
/// that parallel workers cannot each spend all of it.
///
/// Holds with `Cause::Budget` if the budget is spent, and waits if running turns have reserved the rest.
pub(in crate::engine) fn require_budget_share(context: &Context, agent_name: &str) -> Flow<Option<f64>> {
    let run = context.run;
    let Some(budget_usd) = run.budget_usd.filter(|_| !run.is_on_subscription(agent_name)) else { return Ok(None) };
    let remaining_usd = budget_usd - run.get_charged_usd();
    if remaining_usd <= 0.0 {
        return Err(Halt::hold(Cause::Budget));
    }
    if !run.takes_budget_share(agent_name) {
        return Ok(None);
    }
    let reserved_usd: f64 = run.running().filter_map(|step| step.turn()?.budget_usd).sum();
    let unreserved_usd = remaining_usd - reserved_usd;
    if unreserved_usd < remaining_usd * MIN_UNRESERVED_FRACTION {
        return Err(Halt::busy());
    }
    let share_usd = unreserved_usd / count_upcoming_turns(run).max(1) as f64;
    if run.plan.limits.spending.is_default_budget {
        return Ok(Some(share_usd.min(budget_usd * MAX_DEFAULT_BUDGET_FRACTION)));
    }
    Ok(Some(share_usd))
}

/// Returns how many turns may start before a running one ends.
fn count_upcoming_turns(run: &Run) -> usize {
    let is_idle = |task: &&Task| !run.steps_of(task).any(|step| step.is_running() && step.turn().is_some());
    let idle_tasks = run.tasks.iter().filter(is_idle);
    let Some(settings) = run.plan.shift() else {
        let needs_share =
            |task: &&Task| matches!(task.stage, Stage::Open(_)) && run.takes_budget_share(&task.plan.agent);
        return idle_tasks.filter(needs_share).count();
    };
    // An unattended run has many tasks, but runs only so many at once, and one judge beside them.
    let slot_count = settings.implementers + settings.fixers + 1;
    let free_slot_count = slot_count.saturating_sub(run.running().filter_map(Step::turn).count());
    idle_tasks.filter(|task| task.is_under_way() || task.is_unstarted()).take(free_slot_count).count()
}
