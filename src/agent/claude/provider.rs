//! Claude Code's providers: Bedrock, Vertex, Foundry, an Anthropic profile, and helper commands.

use serde_json::Value;

use super::CLI;
use crate::agent::Env;
use crate::agent::provider::{Provider, resolve_path};

/// The settings whose value is a shell command that prints or renews credentials.
pub const HELPER_SETTINGS: [&str; 5] =
    ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "proxyAuthHelper"];

pub fn find_provider(shell_env: &Env) -> Provider {
    let settings_text = CLI.home(shell_env).ok().and_then(|home| std::fs::read(home.join("settings.json")).ok());
    let settings: Value = serde_json::from_slice(&settings_text.unwrap_or_default()).unwrap_or_default();
    let mut env = shell_env.clone();
    for (name, value) in settings["env"].as_object().into_iter().flatten() {
        env.insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    let is_enabled = |name: &str| env.get(name).is_some_and(|value| !matches!(value.as_str(), "" | "0" | "false"));

    let mut provider = Provider::default();
    provider.helpers.extend(HELPER_SETTINGS.iter().filter_map(|name| Some((*name, settings[name].as_str()?.into()))));
    provider.aws_profile = env.get("AWS_PROFILE").cloned();
    if ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"]
        .into_iter()
        .any(is_enabled)
    {
        provider.add_aws(&env);
    }
    if is_enabled("CLAUDE_CODE_USE_VERTEX") {
        let default_path = ".config/gcloud/application_default_credentials.json";
        provider.variables.push("GOOGLE_APPLICATION_CREDENTIALS".into());
        provider.readable_paths.extend(resolve_path(&env, "GOOGLE_APPLICATION_CREDENTIALS", default_path));
    }
    if is_enabled("CLAUDE_CODE_USE_FOUNDRY") {
        provider.variables.push("AZURE_CLIENT_SECRET".into());
    }
    // The CLI renews a profile under `credentials.lock`, which it creates in this directory itself.
    let config_home = resolve_path(&env, "XDG_CONFIG_HOME", ".config");
    let explicit_directory = env.get("ANTHROPIC_CONFIG_DIR").map(std::path::PathBuf::from);
    let profile_directory = explicit_directory.or(config_home.map(|directory| directory.join("anthropic")));
    if let Some(directory) = profile_directory.filter(|directory| directory.join("configs").is_dir()) {
        provider.login_directory = Some(directory.join("credentials"));
        provider.writable_paths.push(directory);
    }
    provider
}
