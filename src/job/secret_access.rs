//! Applies a plan's `SecretPolicy` to a job's variables, and completes the plan's `SecretAccess` from the owner's shell.

use super::environment::{Variables, split};
use crate::agent;
use crate::engine::Plan;
use crate::secret;

/// Returns `variables` without the secrets for whose name `is_passed` is false.
pub fn filter_secrets(variables: &Variables, is_passed: impl Fn(&str) -> bool) -> Variables {
    let (_, secrets) = split(variables);
    let mut filtered = variables.clone();
    filtered.retain(|name, _| !secrets.contains_key(name) || is_passed(name));
    filtered
}

/// Records in `plan` the names of the secrets in `variables`, and those that each CLI's own settings log in with.
pub fn resolve_secret_access(plan: &mut Plan, variables: &Variables) {
    let Some(access) = &mut plan.secret_access else { return };
    let (environment, secrets) = split(variables);
    let is_forge_token = |name: &str, value: &str| {
        secret::is_secret(name, value) && !secrets.contains_key(name) && !environment.public.contains_key(name)
    };
    let forge_tokens = variables.iter().filter(|(name, value)| is_forge_token(name, value));
    access.forge_tokens = forge_tokens.map(|(name, _)| name.clone()).collect();
    access.present = secrets.keys().chain(&access.forge_tokens).cloned().collect();
    access.present.sort();
    for agent in plan.agents.values() {
        let names = access.agents.entry(agent.name.clone()).or_default();
        names.extend(agent::find_provider(agent.kind, variables).variables);
        names.sort();
        names.dedup();
    }
    access.agents.retain(|_, names| !names.is_empty());
}
