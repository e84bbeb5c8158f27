//! Reads server addresses from the configuration files of package managers and agent CLIs.

use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use serde_json::Value;

use super::discovery::{ConfiguredServers, OLLAMA_PORT, find_endpoints};
use crate::job::Variables;
use crate::platform::network::{Endpoint, ServerUrl};
use crate::platform::sandbox::SandboxPolicy;

const MAX_FILE_BYTES: u64 = 1 << 20;
const LM_STUDIO_PORT: u16 = 1234;

#[derive(Clone, Copy, PartialEq)]
enum FileFormat {
    /// Lines of `key = value` under `[section]` or `key: value`, as in INI, TOML and YAML.
    ToolSettings,
    MavenSettings,
    JavaProperties,
    /// Lines as in `ToolSettings`, which may also name model servers.
    AgentSettings,
    AgentJson,
    CodexToml,
}

/// A path that starts with `$NAME` is relative to that variable. `$CHECKOUT` is the owner's checkout, and `$CONFIG`
/// is `XDG_CONFIG_HOME`.
const FILES: [(FileFormat, &[&str]); 6] = [
    (
        FileFormat::ToolSettings,
        &[
            "$CARGO_HOME/config.toml",
            "$CARGO_HOME/config",
            "$HOME/.cargo/config.toml",
            "$HOME/.cargo/config",
            "$CHECKOUT/.cargo/config.toml",
            "$NPM_CONFIG_USERCONFIG",
            "$npm_config_userconfig",
            "$NPM_CONFIG_GLOBALCONFIG",
            "$HOME/.npmrc",
            "$CHECKOUT/.npmrc",
            "/etc/npmrc",
            "/usr/etc/npmrc",
            "/usr/local/etc/npmrc",
            "$CONFIG/pnpm/rc",
            "$CONFIG/pnpm/config.yaml",
            "$CHECKOUT/pnpm-workspace.yaml",
            "$HOME/.yarnrc",
            "$HOME/.yarnrc.yml",
            "$CHECKOUT/.yarnrc.yml",
            "$HOME/.bunfig.toml",
            "$PIP_CONFIG_FILE",
            "$CONFIG/pip/pip.conf",
            "$HOME/.pip/pip.conf",
            "/etc/pip.conf",
            "/etc/xdg/pip/pip.conf",
            "$CHECKOUT/requirements.txt",
            "$UV_CONFIG_FILE",
            "$CONFIG/uv/uv.toml",
            "/etc/uv/uv.toml",
            "$CHECKOUT/uv.toml",
            "$CHECKOUT/pyproject.toml",
            "$GOENV",
            "$CONFIG/go/env",
            "$GIT_CONFIG_GLOBAL",
            "$HOME/.gitconfig",
            "$CONFIG/git/config",
            "/etc/gitconfig",
            "$CHECKOUT/.git/config",
            "$HOME/.curlrc",
        ],
    ),
    (
        FileFormat::MavenSettings,
        &["$HOME/.m2/settings.xml", "/etc/maven/settings.xml", "$MAVEN_HOME/conf/settings.xml"],
    ),
    (FileFormat::JavaProperties, &["$CHECKOUT/gradle.properties", "$CHECKOUT/.mvn/jvm.config", "$HOME/.mavenrc"]),
    (
        FileFormat::AgentSettings,
        &["$HOME/.gemini/.env", "$HOME/.qwen/.env", "$HOME/.aider.conf.yml", "$CODEX_HOME/.env"],
    ),
    (
        FileFormat::AgentJson,
        &[
            "$CLAUDE_CONFIG_DIR/settings.json",
            "$HOME/.claude/settings.json",
            "$CHECKOUT/.claude/settings.json",
            "/etc/claude-code/managed-settings.json",
            "$OPENCODE_CONFIG",
            "$CONFIG/opencode/opencode.json",
            "$CHECKOUT/opencode.json",
            "$HOME/.qwen/settings.json",
        ],
    ),
    (FileFormat::CodexToml, &["$CODEX_HOME/config.toml", "$HOME/.codex/config.toml", "/etc/codex/config.toml"]),
];

/// Adds the servers in every known file to `servers`. A file that is missing or malformed adds none.
pub fn read_configuration_files(policy: &SandboxPolicy, variables: &Variables, servers: &mut ConfiguredServers) {
    for (format, templates) in FILES {
        let is_agent_file = matches!(format, FileFormat::AgentSettings | FileFormat::AgentJson | FileFormat::CodexToml);
        if is_agent_file && !policy.runs_agent {
            continue;
        }
        let paths = templates.iter().filter_map(|template| expand_path(template, policy, variables));
        for text in paths.filter_map(|path| read_text(&path)) {
            match format {
                FileFormat::ToolSettings | FileFormat::AgentSettings => read_lines(&text, is_agent_file, servers),
                FileFormat::MavenSettings => read_maven_settings(&text, servers),
                FileFormat::JavaProperties => servers.add_java_proxies(&Vec::from_iter(list_lines(&text)).join("\n")),
                FileFormat::AgentJson => {
                    read_agent_value("", &serde_json::from_str(&text).unwrap_or_default(), servers)
                }
                FileFormat::CodexToml => read_agent_value("", &toml::from_str(&text).unwrap_or_default(), servers),
            }
        }
    }
}

fn expand_path(template: &str, policy: &SandboxPolicy, variables: &Variables) -> Option<PathBuf> {
    let Some(template) = template.strip_prefix('$') else { return Some(template.into()) };
    let (name, relative_path) = template.split_once('/').unwrap_or((template, ""));
    let get_path = |name: &str| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = match name {
        "CHECKOUT" => policy.checkout.clone()?,
        "CONFIG" => get_path("XDG_CONFIG_HOME").or_else(|| Some(get_path("HOME")?.join(".config")))?,
        _ => get_path(name)?,
    };
    Some(if relative_path.is_empty() { base } else { base.join(relative_path) })
}

fn read_text(path: &Path) -> Option<String> {
    // A FIFO at `path` must not block the start of a job.
    let file = rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, rustix::fs::Mode::empty()).ok()?;
    let mut bytes = Vec::new();
    std::fs::File::from(file).take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Returns the lines of `text` without their comments.
fn list_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
    lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
}

fn read_lines(text: &str, includes_models: bool, servers: &mut ConfiguredServers) {
    let mut section = "";
    let mut key = "";
    for line in list_lines(text) {
        if line.starts_with('[') {
            section = line;
            key = "";
            continue;
        }
        // A line without a key continues the list of the previous key.
        let value = match split_key_and_value(line) {
            Some((line_key, value)) => {
                key = line_key;
                value
            }
            None => line,
        };
        if key.eq_ignore_ascii_case("insteadof") {
            // git's `[url "MIRROR"] insteadOf = ORIGINAL`.
            servers.services.extend(find_endpoints(section));
        } else if key == "url" && section.contains("tool.poetry.source") {
            servers.services.extend(find_endpoints(value));
        } else if key == "url" && !section.starts_with("[remote") && !section.starts_with("[submodule") {
            servers.add_setting(section, value, includes_models);
        } else {
            servers.add_setting(key, value, includes_models);
        }
    }
}

fn split_key_and_value(line: &str) -> Option<(&str, &str)> {
    if line.starts_with(['{', '"', '\'']) && !line.contains("registry\"") {
        return None;
    }
    let (key, value) = line.strip_prefix("export ").unwrap_or(line).split_once(['=', ' ']).unwrap_or((line, ""));
    let is_list_item = key.contains("://") || key == "-";
    (!is_list_item).then(|| (key.trim_end_matches(':'), value.trim_start_matches([' ', '\t', '='])))
}

fn read_maven_settings(text: &str, servers: &mut ConfiguredServers) {
    let mut chunks = text.split("<!--");
    let first_chunk = chunks.next();
    let after_comments = chunks.filter_map(|chunk| Some(chunk.split_once("-->")?.1));
    let text: String = first_chunk.into_iter().chain(after_comments).collect();
    // Maven's stock settings have a blocked mirror at `http://0.0.0.0/`, which is never contacted.
    let repositories =
        ["mirror", "repository", "pluginRepository"].into_iter().flat_map(|name| list_elements(&text, name));
    for repository in repositories.filter(|repository| list_elements(repository, "blocked") != ["true"]) {
        servers.services.extend(list_elements(repository, "url").into_iter().flat_map(find_endpoints));
    }
    for proxy in list_elements(&text, "proxy") {
        let get_child = |name| list_elements(proxy, name).first().copied();
        if let Some(host) = get_child("host").filter(|_| get_child("active") != Some("false")) {
            servers.tool_proxies.extend(ServerUrl::parse(&format!("{host}:{}", get_child("port").unwrap_or("8080"))));
        }
    }
}

/// Returns the trimmed content of each XML element called `name`.
fn list_elements<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let end_tag = format!("</{name}>");
    xml.split(&format!("<{name}>")).skip(1).filter_map(|chunk| Some(chunk.split_once(&end_tag)?.0.trim())).collect()
}

/// `key_path` is the keys that lead to `value`, joined by dots. MCP servers, hooks and permission rules also hold
/// URLs, which stay closed.
fn read_agent_value(key_path: &str, value: &Value, servers: &mut ConfiguredServers) {
    let key = key_path.rsplit('.').next().unwrap_or_default();
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| !name.starts_with("mcp")) {
                read_agent_value(&format!("{key_path}.{name}"), field, servers);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| read_agent_value(key_path, item, servers)),
        Value::String(text) => match (key, text.as_str()) {
            ("model_provider" | "oss_provider", "ollama" | "oss") => {
                servers.services.insert(Endpoint::new("localhost", OLLAMA_PORT));
            }
            ("model_provider" | "oss_provider", "lmstudio") => {
                servers.services.insert(Endpoint::new("localhost", LM_STUDIO_PORT));
            }
            ("base_url" | "baseURL" | "baseUrl", _) => servers.services.extend(find_endpoints(text)),
            _ => servers.add_setting(key, text, true),
        },
        _ => {}
    }
}
