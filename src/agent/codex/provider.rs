//! Codex's model provider, as the owner's `config.toml` selects it.

use toml::{Table, Value};

use super::CLI;
use crate::agent::Env;
use crate::agent::provider::Provider;

pub const BEDROCK: &str = "amazon-bedrock";

/// Returns an empty table if the file is missing or invalid.
pub fn read_config(env: &Env) -> Table {
    let content = CLI.home(env).ok().and_then(|home| std::fs::read_to_string(home.join("config.toml")).ok());
    content.unwrap_or_default().parse().unwrap_or_default()
}

pub fn get_provider_name(config: &Table) -> Option<&str> {
    config.get("model_provider")?.as_str()
}

pub fn get_provider_table(config: &Table) -> Option<&Value> {
    config.get("model_providers")?.get(get_provider_name(config)?)
}

pub fn find_provider(env: &Env) -> Provider {
    let config = read_config(env);
    let mut provider = Provider::default();
    // Codex loads its keys from this file too.
    provider.readable_paths.extend(CLI.home(env).map(|home| home.join(".env")));
    let table = get_provider_table(&config);
    let headers = table.and_then(|table| table.get("env_http_headers")?.as_table());
    let names =
        table.and_then(|table| table.get("env_key")).into_iter().chain(headers.into_iter().flat_map(Table::values));
    provider.variables.extend(names.filter_map(Value::as_str).map(str::to_owned));
    if get_provider_name(&config) == Some(BEDROCK) {
        let configured_profile = table.and_then(|table| table.get("aws")?.get("profile")?.as_str());
        provider.aws_profile = configured_profile.map(str::to_owned).or_else(|| env.get("AWS_PROFILE").cloned());
        provider.add_aws(env);
    }
    provider
}
