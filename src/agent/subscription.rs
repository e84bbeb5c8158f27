//! Finding out whether an agent's login is a subscription, without a request to a model.

use serde_json::Value;

use super::inspect::ask;
use super::{Env, codex};
use crate::engine::{Agent, AgentKind};

/// Returns whether the CLI of `agent` is known to use a subscription. Any other login counts as metered.
pub fn has_subscription(agent: &Agent, env: &Env) -> bool {
    let is_set = |name: &&str| env.get(*name).is_some_and(|value| !value.is_empty());
    if agent.kind.list_api_key_variables().iter().any(is_set) {
        return false;
    }
    match agent.kind {
        AgentKind::Claude => has_claude_subscription(agent, env),
        AgentKind::Codex => has_codex_subscription(agent, env),
        AgentKind::Command => false,
    }
}

fn has_claude_subscription(agent: &Agent, env: &Env) -> bool {
    let Ok((true, output)) = ask(agent, &["auth", "status"], env) else { return false };
    let json = &output[output.find('{').unwrap_or(0)..];
    let Some(Ok(status)) = serde_json::Deserializer::from_str(json).into_iter::<Value>().next() else { return false };
    let has_api_key = status["apiKeySource"].is_string();
    match status["authMethod"].as_str() {
        Some("claude.ai") => !has_api_key,
        // A gateway's bearer token in `settings.json` is reported as this method too.
        Some("oauth_token") => !has_api_key && env.contains_key("CLAUDE_CODE_OAUTH_TOKEN"),
        _ => false,
    }
}

fn has_codex_subscription(agent: &Agent, env: &Env) -> bool {
    let Ok(home) = codex::CLI.home(env) else { return false };
    // `codex login status` reports the stored login even if another model provider is in use.
    let config = std::fs::read_to_string(home.join("config.toml")).unwrap_or_default();
    let config: toml::Table = config.parse().unwrap_or_default();
    let has_other_provider = config.get("model_provider").is_some_and(|provider| provider.as_str() != Some("openai"));
    !has_other_provider
        && matches!(ask(agent, &["login", "status"], env), Ok((true, output)) if output.contains("ChatGPT"))
}
