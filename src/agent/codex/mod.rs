//! Codex: its command line, its errors and its login.

mod events;
mod provider;
mod rollout;

use std::sync::LazyLock;

use regex::RegexSet;
use serde_json::{Map, Value};

use super::conclude::Failure;
use super::home::Layout;
use super::inspect::{ask, program};
use super::renewal::Renewal;
use super::{Cli, Env, Launch, Start, Turn};
use crate::engine::{Agent, AgentKind, Cut, RoleKind, TurnEnd};
use crate::error::{Context, Error, Result};
use crate::text;

pub const CLI: Cli = Cli {
    kind: AgentKind::Codex,
    layout: Layout {
        variable: "CODEX_HOME",
        folder: ".codex",
        settings: &[".env", "hooks.json", "agents", "prompts", "rules"],
        is_private_entry: Some(is_private_entry),
        beside: None,
        login: "auth.json",
        login_variable: None,
        renewal: Renewal {
            keys: &["tokens", "last_refresh"],
            account: Some("/tokens/account_id"),
            refresh_token: "/tokens/refresh_token",
            max_days_ahead: 1,
            lock_name: None,
            rank: |login| Some(login["last_refresh"].as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond()),
        },
    },
    models: &["gpt-6.3-astra", "gpt-6.2-sol", "gpt-6.2-astra"],
    install: "npm install -g @openai/codex",
    start,
    // `codex exec` reads its input once. Only the experimental app server steers a turn.
    hear: None,
    open: |thread, worktree| {
        let worktree = worktree.canonicalize().unwrap_or_else(|_| worktree.to_owned());
        [
            "resume".into(),
            thread.into(),
            format!("--cd={}", worktree.display()),
            format!("--config={}", distrust(&worktree)),
        ]
        .into()
    },
    parse: events::parse,
    recall: rollout::recall,
    failure,
    silence,
    login,
    hide_from_tools,
    find_provider: provider::find_provider,
    get_confined_arguments: |_| Vec::new(),
};

/// Returns whether an entry of the owner's home is a login, or state that Codex must be able to write.
fn is_private_entry(name: &str) -> bool {
    const NAMES: [&str; 9] = [
        "installation_id",
        "log",
        "memories",
        "packages",
        "secrets",
        "shell_snapshots",
        "tmp",
        "version.json",
        "worktrees",
    ];
    const PARTS: [&str; 8] = ["auth.json", "oauth", "cache", "sessions", "-locks", ".lock", ".sqlite", ".jsonl"];
    name.starts_with('.')
        || name.starts_with("app-server")
        || NAMES.contains(&name)
        || PARTS.iter().any(|part| name.contains(part))
}

fn start(turn: &Turn) -> Result<Start> {
    let mut args = Vec::from(["exec", "--json", "--skip-git-repo-check"].map(String::from));
    let mut flag = |name: &str, value: &str| args.push(format!("--{name}={value}"));
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let writes = turn.role.kind == RoleKind::Writes;
    let sandbox = match (turn.confined, writes) {
        // Its own sandbox cannot start under Landlock: every command would fail, and the turn succeed.
        (true, _) => "danger-full-access",
        (false, true) => "workspace-write",
        (false, false) => "read-only",
    };
    flag("sandbox", sandbox);
    // A resumed thread would work in the folder where it began.
    flag("cd", &turn.worktree.to_string_lossy());
    flag("config", "approval_policy=\"never\"");
    // A login shell would reset PATH.
    flag("config", "allow_login_shell=false");
    flag("config", "features.unbounded_connection_retries=false");
    if !writes {
        // A worktree inherits the trust of its checkout, and a trusted project's MCP servers and hooks run.
        let worktree = turn.worktree.canonicalize().cannot(format_args!("find {}", turn.worktree.display()))?;
        flag("config", &distrust(&worktree));
    }
    if let Some(model) = &turn.agent.model {
        flag("model", model);
    }
    if let Some(effort) = &turn.agent.effort {
        flag("config", &format!("model_reasoning_effort={}", quoted(effort)));
    }
    if let Some(schema) = turn.answer_schema() {
        flag("output-schema", &turn.keep("schema.json", &require_all_properties(schema)?)?.to_string_lossy());
    }
    if let Some(thread) = turn.thread {
        args.extend(["resume".into(), thread.id.clone()]);
    }
    for (number, image) in (1..).zip(turn.images) {
        // Codex splits the flag's value at commas, and goes on without an image that it cannot read.
        let copy = turn.folder.join(format!("image-{number}.png"));
        std::fs::copy(image, &copy).cannot(format_args!("read {}", image.display()))?;
        args.push(format!("--image={}", copy.display()));
    }
    args.push("-".into());
    // The role goes with the prompt: only a command line could add it to the system prompt.
    let names = (1..).zip(turn.images).map(|(number, image)| format!("\nImage #{number}: {}", image.display()));
    Ok(Start { args, env: Env::new(), stdin: turn.role_and_prompt() + &names.collect::<String>() })
}

fn hide_from_tools(turn: &Turn, launch: &mut Launch, mut names: Vec<String>) -> Result<()> {
    // The argument replaces the owner's list.
    let config = provider::read_config(turn.env);
    let owners_patterns = config.get("shell_environment_policy").and_then(|policy| policy.get("exclude")?.as_array());
    names.extend(owners_patterns.into_iter().flatten().filter_map(toml::Value::as_str).map(str::to_owned));
    let argument = format!("--config=shell_environment_policy.exclude={}", toml::Value::from(names));
    // After `exec`, and before `resume`.
    launch.argv.insert(turn.agent.command.len() + 1, argument);
    Ok(())
}

/// Returns `schema` with every top-level property required. Codex sends it in strict mode, which allows no optional one.
fn require_all_properties(schema: &str) -> Result<String> {
    let mut parsed: Map<String, Value> = serde_json::from_str(schema).cannot("parse the answer's JSON Schema")?;
    let properties = parsed.get("properties").and_then(Value::as_object);
    let names: Vec<String> = properties.into_iter().flat_map(Map::keys).cloned().collect();
    if parsed.get("required").and_then(Value::as_array).map_or(0, Vec::len) == names.len() {
        return Ok(schema.to_owned());
    }
    parsed.insert("required".into(), names.into());
    Ok(Value::Object(parsed).to_string())
}

fn distrust(worktree: &std::path::Path) -> String {
    format!("projects={{{}={{trust_level=\"untrusted\"}}}}", toml::Value::from(&*worktree.to_string_lossy()))
}

/// Codex gives its errors no codes. The patterns are anchored, since a server's own words follow Codex's.
fn failure(failure: &Failure) -> TurnEnd {
    static KINDS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new([
            r"^You(.ve hit| have reached) your usage limit",
            r"^Your workspace is out of credits",
            r"^Codex ran out of room",
            r"(?x) ^( unexpected\ status\ 40[123] | Quota\ exceeded | Missing\ environment\ variable
                    | Your\ access\ token | To\ use\ Codex\ with | account\ changed\ while )",
            r"(?xi) ^( unexpected\ status\ (408|429|5\d\d) | exceeded\ retry\ limit | rate\ limit\ exceeded
                     | stream\ disconnected | We.re\ currently\ experiencing | Selected\ model\ is\ at\ capacity
                     | connection\ failed | error\ (sending|while\ reading) | request\ timed\ out )",
        ])
        .expect("valid patterns")
    });
    let message = failure.message.clone();
    match KINDS.matches(&message).iter().next() {
        Some(0) => failure.limit(),
        // It says this also when credits would only be needed because a usage window is full.
        Some(1) if failure.resets.is_some() => failure.limit(),
        Some(2) => TurnEnd::ThreadLost,
        Some(1 | 3) => TurnEnd::Account(message),
        Some(_) => TurnEnd::Server(message),
        None => TurnEnd::Failed(message),
    }
}

fn silence(code: i32, stderr: &str, started: bool) -> Option<TurnEnd> {
    if started {
        // Its answer to SIGTERM.
        (code == 1).then_some(TurnEnd::Cut(Cut::Lost))
    } else if stderr.contains("already has an active writer") {
        Some(TurnEnd::Server("another Codex has the thread open".into()))
    } else {
        stderr.contains("no rollout found").then_some(TurnEnd::ThreadLost)
    }
}

fn login(agent: &Agent, env: &Env) -> Result<String> {
    let is_set = |name: &str| env.get(name).is_some_and(|value| !value.is_empty());
    let logged_out = |hint: String| Error::failed(format!("{} is not logged in", agent.name)).hint(hint);
    // `codex login status` knows nothing of other providers, or of a key in the environment.
    let config = provider::read_config(env);
    match provider::get_provider_name(&config) {
        Some(name @ ("ollama" | "lmstudio")) => return Ok(format!("with {name}, which needs no login")),
        Some(provider::BEDROCK) => return Ok("with Amazon Bedrock, and your AWS credentials".into()),
        _ => {}
    }
    if let Some(provider) = provider::get_provider_table(&config)
        .filter(|provider| provider.get("requires_openai_auth") != Some(&true.into()))
    {
        return match provider.get("env_key").and_then(toml::Value::as_str).map(text::plain) {
            Some(key) if is_set(&key) => Ok(format!("logged in with the API key in {key}")),
            Some(key) => Err(logged_out(format!("Set {key}, which its model provider needs."))),
            None => Ok("with a model provider that needs no login".into()),
        };
    }
    if is_set("CODEX_API_KEY") {
        return Ok("logged in with the API key in CODEX_API_KEY".into());
    }
    let store = config.get("cli_auth_credentials_store").and_then(toml::Value::as_str);
    let is_in_keyring = store == Some("keyring") || (store == Some("auto") && !CLI.get_login_path(env)?.exists());
    if is_in_keyring {
        return Err(logged_out(format!(
            "Jobs cannot reach the keyring. Set `cli_auth_credentials_store = \"file\"` in config.toml, and run `{} login`.",
            program(agent)
        )));
    }
    match ask(agent, &["login", "status"], env)? {
        (true, said) if said.contains("API key") => Ok("logged in with an API key".into()),
        (true, said) if said.contains("ChatGPT") => Ok("logged in with ChatGPT".into()),
        (true, _) => Ok("logged in".into()),
        (false, _) => Err(logged_out(format!("Run `{} login`, or set CODEX_API_KEY.", program(agent)))),
    }
}
