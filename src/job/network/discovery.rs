//! Finds the proxies, package mirrors and model servers that the owner has configured.

use std::collections::BTreeSet;

use super::configuration_files::read_configuration_files;
use super::proxy_variables::is_standard_proxy_variable;
use crate::job::Variables;
use crate::platform::network::{Endpoint, ServerUrl};
use crate::platform::sandbox::SandboxPolicy;

/// Parts of a normalized setting name, by what the setting configures.
const MIRROR_WORDS: [&str; 14] = [
    "registr",
    "index",
    "mirror",
    "findlinks",
    "goproxy",
    "gosumdb",
    "rustupdistserver",
    "rustupupdateroot",
    "hfendpoint",
    "downloadhost",
    "condachannel",
    "channelalias",
    "repourl",
    "insteadof",
];
const MODEL_URL_WORDS: [&str; 6] = ["baseurl", "apibase", "apiurl", "endpoint", "host", "gateway"];
/// A variable such as `BASE_URL` or `DATABASE_HOST` names the owner's application, and not a model server.
const MODEL_PROVIDERS: [&str; 21] = [
    "anthropic",
    "claude",
    "openai",
    "codex",
    "chatgpt",
    "gemini",
    "vertex",
    "bedrock",
    "qwen",
    "dashscope",
    "opencode",
    "ollama",
    "lmstudio",
    "llm",
    "llama",
    "openrouter",
    "deepseek",
    "mistral",
    "groq",
    "aider",
    "model",
];

#[derive(Default)]
pub struct ConfiguredServers {
    /// Package mirrors and model servers.
    pub services: BTreeSet<Endpoint>,
    /// The proxies that a tool's own setting names. The standard variables are not among them.
    pub tool_proxies: Vec<ServerUrl>,
}

/// Returns the servers in `variables` and in the configuration files that they lead to.
pub fn discover_servers(policy: &SandboxPolicy, variables: &Variables) -> ConfiguredServers {
    let mut servers = ConfiguredServers::default();
    for (name, value) in variables.iter().filter(|(name, _)| !is_standard_proxy_variable(name)) {
        if name.ends_with("_OPTS") || name.ends_with("_OPTIONS") {
            servers.add_java_proxies(value);
        } else {
            servers.add_setting(name, value, policy.runs_agent);
        }
    }
    read_configuration_files(policy, variables, &mut servers);
    servers
}

impl ConfiguredServers {
    /// Adds the servers in `value`, if `name` is that of a proxy, a mirror or (with `includes_models`) a model server.
    pub fn add_setting(&mut self, name: &str, value: &str, includes_models: bool) {
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
        let contains_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if name.ends_with("noproxy") {
            return;
        }
        if name.ends_with("proxy") && !name.ends_with("goproxy") {
            // Without a scheme or a port, a value such as `false` would be taken for a host.
            self.tool_proxies.extend(ServerUrl::parse(value.trim_matches(QUOTES)).filter(|_| value.contains(':')));
        } else if contains_any(&MIRROR_WORDS) {
            self.services.extend(find_endpoints(value));
        } else if includes_models && name == "ollamahost" && !value.contains("://") {
            self.services.extend(Endpoint::parse(value, Some(OLLAMA_PORT)));
        } else if includes_models && contains_any(&MODEL_PROVIDERS) && contains_any(&MODEL_URL_WORDS) {
            self.services.extend(find_endpoints(value));
        }
    }

    /// Adds the proxies in Java system properties such as `https.proxyHost=NAME` and `https.proxyPort=3128`.
    pub fn add_java_proxies(&mut self, properties: &str) {
        for (scheme, default_port) in [("http", "80"), ("https", "443")] {
            let get_property = |name: &str| {
                let (_, remainder) = properties.rsplit_once(&format!("{scheme}.{name}"))?;
                Some(remainder.trim_start_matches([' ', '=']).split_whitespace().next()?.trim_matches(QUOTES))
            };
            if let Some(host) = get_property("proxyHost") {
                let port = get_property("proxyPort").unwrap_or(default_port);
                self.tool_proxies.extend(ServerUrl::parse(&format!("{host}:{port}")));
            }
        }
    }
}

pub const OLLAMA_PORT: u16 = 11434;
const QUOTES: [char; 3] = ['"', '\'', ' '];

/// Returns the server of each URL in `text`.
pub fn find_endpoints(text: &str) -> impl Iterator<Item = Endpoint> {
    let words = text.split(|character: char| character.is_whitespace() || "\"',|=<>".contains(character));
    words.filter(|word| word.contains("://")).filter_map(ServerUrl::parse).map(|url| url.endpoint)
}
