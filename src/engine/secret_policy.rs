//! Decides whether a job gets a secret variable.

use std::collections::BTreeMap;

use super::{Agent, AgentKind, Plan};

/// Proxy and mirror addresses, in upper case. They are secrets if they contain a password. Without one, a download
/// would fail or silently go to the public registry.
const DOWNLOAD_SETTINGS: [&str; 18] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "FTP_PROXY",
    "CARGO_HTTP_PROXY",
    "GOPROXY",
    "HF_ENDPOINT",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_PROXY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "YARN_NPM_REGISTRY_SERVER",
];

#[derive(Debug, Clone, Default)]
pub struct SecretPolicy {
    /// The secrets that every job gets. `None` passes all of them.
    pub shared: Option<Vec<String>>,
    /// As `SecretAccess::agents`.
    pub agents: BTreeMap<String, Vec<String>>,
}

impl SecretPolicy {
    /// Returns the policy of `plan`. One without `secret_access` was approved when every job got every secret, and
    /// keeps those terms, since its `[sandbox] secrets` can no longer be edited.
    pub fn from_plan(plan: &Plan) -> Self {
        match &plan.secret_access {
            Some(access) => Self { shared: Some(plan.sandbox.secrets.clone()), agents: access.agents.clone() },
            None => Self::default(),
        }
    }

    pub fn is_shared(&self, secret_name: &str) -> bool {
        let Some(shared) = &self.shared else { return true };
        shared.iter().any(|name| name == secret_name) || is_download_setting(secret_name)
    }

    pub fn is_passed_to_agent(&self, secret_name: &str, agent: &Agent) -> bool {
        let is_listed = self.agents.get(&agent.name).is_some_and(|names| names.iter().any(|name| name == secret_name));
        is_listed || self.is_shared(secret_name) || get_login_vendor(secret_name) == Some(agent.kind)
    }

    /// `notify` is the owner's own unconfined command, and may be a script that reads any variable. It gets every
    /// secret except an agent's key.
    pub fn is_passed_to_notifier(&self, secret_name: &str) -> bool {
        let is_listed = self.agents.values().flatten().any(|name| name == secret_name);
        self.is_shared(secret_name) || (!is_listed && AgentKind::reading(secret_name).is_none())
    }
}

fn is_download_setting(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_cargo_index = name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX");
    is_cargo_index || DOWNLOAD_SETTINGS.contains(&name.as_str())
}

/// Returns the CLI that may log in with `secret_name`. An organization's admin key and a webhook's secret are no login.
fn get_login_vendor(secret_name: &str) -> Option<AgentKind> {
    let is_login = !secret_name.contains("ADMIN") && !secret_name.contains("WEBHOOK");
    AgentKind::reading(secret_name).filter(|_| is_login)
}
