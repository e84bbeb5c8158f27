//! Promise 9 for money: an account of the budget and of consecutive failures that is independent of the engine's.

use takim::engine::{Action, AgentKind, Cause, Run, Stage, StepId, Task, Turn};

/// What the simulation's 1,000 input and 1,000 output tokens cost at the nominal prices.
const USD_PER_UNPRICED_TURN: f64 = 0.021;

/// Panics if `turn` may not begin within the budget of `run`.
pub fn assert_within_budget(run: &Run, turn: &Turn) {
    let Some(budget_usd) = run.budget_usd else { return };
    let policy = &run.plan.limits.spending;
    if policy.subscription_agents.contains(&turn.agent) {
        return assert_eq!(turn.budget_usd, None, "a subscription's turn has a cap");
    }
    let mut spent_usd = 0.0;
    for step in &run.steps {
        let (Some(earlier_turn), Some(result)) = (step.turn(), step.result()) else { continue };
        if !policy.subscription_agents.contains(&earlier_turn.agent) {
            let is_charged = policy.charges_tokens && result.spent.input_tokens > 0;
            spent_usd += result.spent.usd.unwrap_or(if is_charged { USD_PER_UNPRICED_TURN } else { 0.0 });
        }
    }
    assert!(spent_usd < budget_usd + 1e-9, "promise 9: a turn began past the budget");

    let kind = run.plan.agents[&turn.agent].kind;
    let needs_cap = kind == AgentKind::Claude || (policy.charges_tokens && kind == AgentKind::Codex);
    assert_eq!(turn.budget_usd.is_some(), needs_cap, "promise 9: the cap of a turn of {}", turn.agent);
    let reserved_usd: f64 = run.running().filter_map(|step| step.turn()?.budget_usd).sum();
    let fits = turn.budget_usd.is_none_or(|cap_usd| spent_usd + reserved_usd + cap_usd < budget_usd + 1e-9);
    assert!(fits, "promise 9: the caps exceed the budget");
}

/// Panics if `action` starts a spec although the limit on tasks that failed the checks in a row is reached.
pub fn assert_no_start_after_failures(run: &Run, action: &Action) {
    let Some(limit) = run.plan.limits.consecutive_failures else { return };
    let is_new_spec = |task: &Task| task.steps.is_empty() && task.plan.spec().is_some() && !task.is_overtime;
    if !action.task().is_some_and(|id| run.task(id.as_str()).is_ok_and(is_new_spec)) {
        return;
    }
    let last_landing: Option<StepId> = run.tasks_of_work().filter_map(|task| task.landing).max();
    let has_failed = |task: &&Task| match &task.stage {
        Stage::Held(cause @ Cause::Checks(_)) => task.failures.contains(cause) && Some(task.since) > last_landing,
        _ => false,
    };
    let failure_count = run.tasks_of_work().filter(has_failed).count();
    assert!(failure_count < limit, "promise 9: a spec started after {failure_count} failures in a row");
}
