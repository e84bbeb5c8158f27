//! Claude Code: its command line, its errors and its login.

mod events;
mod provider;

use std::path::Path;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::{Value, json};

use super::conclude::Failure;
use super::helper_relay::get_relay_command;
use super::home::Layout;
use super::inspect::{ask, program};
use super::renewal::Renewal;
use super::{Cli, Env, Launch, Saved, Start, Turn, untrusted};
use crate::engine::{Agent, AgentKind, Cut, RoleKind, TurnEnd};
use crate::error::{Context, Error, Result};
use crate::{files, text};

pub const CLI: Cli = Cli {
    kind: AgentKind::Claude,
    layout: Layout {
        variable: "CLAUDE_CONFIG_DIR",
        folder: ".claude",
        settings: &[
            "settings.json",
            "remote-settings.json",
            "keybindings.json",
            "agents",
            "commands",
            "hooks",
            "output-styles",
            "rules",
        ],
        is_private_entry: None,
        beside: Some(".claude.json"),
        login: ".credentials.json",
        login_variable: Some("CLAUDE_SECURESTORAGE_CONFIG_DIR"),
        renewal: Renewal {
            keys: &["claudeAiOauth"],
            account: None,
            refresh_token: "/claudeAiOauth/refreshToken",
            rank: expiry,
            max_days_ahead: 400,
            lock_name: Some(".oauth_refresh.lock"),
        },
    },
    models: &["claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"],
    install: "npm install -g @anthropic-ai/claude-code",
    start,
    hear: Some(|text| user_line(&json!(text))),
    open: |thread, _| {
        [format!("--resume={thread}"), "--setting-sources=user".into(), "--strict-mcp-config".into()].into()
    },
    parse: events::parse,
    recall,
    failure,
    silence: |_, stderr, _| stderr.contains("No conversation found with session ID").then_some(TurnEnd::ThreadLost),
    login,
    hide_from_tools,
    find_provider: provider::find_provider,
    get_confined_arguments,
};

/// They would take the work out of the worktree, or past the end of the turn.
const NEVER: &str = "EnterWorktree,ExitWorktree,CronCreate,ScheduleWakeup,RemoteTrigger";

fn start(turn: &Turn) -> Result<Start> {
    let mut args = Vec::from(["-p", "--verbose"].map(String::from));
    // Joined by `=`, so that no value is read as a flag and no list swallows what follows.
    let mut flag = |name: &str, value: &str| args.push(format!("--{name}={value}"));
    flag("input-format", "stream-json");
    flag("output-format", "stream-json");
    flag("append-system-prompt-file", &turn.keep("role", &turn.role.prompt)?.to_string_lossy());
    // A resumed thread would keep its first system prompt.
    flag("system-prompt-snapshot", "off");
    let writes = turn.role.kind == RoleKind::Writes;
    // A tool that is not allowed still runs what the CLI knows to be read-only, such as `git diff`.
    let bash = if writes || turn.confined { ",Bash" } else { "" };
    flag("allowedTools", &format!("Read,Grep,Glob,WebFetch,WebSearch{bash}"));
    if writes {
        flag("permission-mode", "acceptEdits");
        flag("disallowedTools", NEVER);
        flag("add-dir", &turn.temp.to_string_lossy());
    } else {
        flag("permission-mode", "dontAsk");
        flag("tools", "Read,Grep,Glob,WebFetch,WebSearch,Bash");
        flag("setting-sources", "user");
    }
    // The cap counts this process alone, though the cost that is reported counts the whole thread. Zero is refused.
    let budget = turn.budget_usd.map(|usd| usd.max(0.0001).to_string());
    let chosen = [
        ("model", turn.agent.model.as_deref()),
        ("effort", turn.agent.effort.as_deref()),
        ("max-budget-usd", budget.as_deref()),
        ("json-schema", turn.answer_schema()),
        ("resume", turn.thread.map(|thread| thread.id.as_str())),
    ];
    for (name, value) in chosen {
        value.inspect(|value| flag(name, value));
    }
    if !writes {
        args.push("--strict-mcp-config".into());
    }
    if turn.confined {
        args.extend(get_confined_arguments(turn.folder));
    }
    Ok(Start { args, env: Env::from([("DISABLE_AUTOUPDATER".into(), "1".into())]), stdin: message(turn)? })
}

/// The CLI's own sandbox cannot start within takim's: every shell command would fail, and the turn succeed.
fn get_confined_arguments(job_directory: &Path) -> Vec<String> {
    let mut settings = json!({"sandbox": {"enabled": false}});
    for name in provider::HELPER_SETTINGS {
        if let Some(command) = get_relay_command(job_directory, name) {
            settings[name] = command.into();
        }
    }
    vec![format!("--settings={settings}")]
}

/// The CLI sources `CLAUDE_ENV_FILE` before each shell command.
fn hide_from_tools(turn: &Turn, launch: &mut Launch, names: Vec<String>) -> Result<()> {
    let owners_script = turn.env.get("CLAUDE_ENV_FILE").map(|path| format!(". {}\n", text::shell_word(path)));
    let quoted_names: Vec<_> = names.iter().map(|name| text::shell_word(name)).collect();
    let script = format!("{}unset {}\n", owners_script.unwrap_or_default(), quoted_names.join(" "));
    let script_path = turn.keep("tool-environment", &script)?;
    launch.env.insert("CLAUDE_ENV_FILE".into(), script_path.to_string_lossy().into_owned());
    Ok(())
}

fn message(turn: &Turn) -> Result<String> {
    let mut content = Vec::new();
    for image in turn.images {
        let png = std::fs::read(image).cannot(format_args!("read {}", image.display()))?;
        let source = json!({"type": "base64", "media_type": "image/png", "data": BASE64_STANDARD.encode(png)});
        content.push(json!({"type": "text", "text": format!("Image: {}", image.display())}));
        content.push(json!({"type": "image", "source": source}));
    }
    // The CLI would run a prompt that starts with a slash as one of its own commands, and refuse an empty one.
    let lead = if matches!(turn.prompt.trim_start().chars().next(), None | Some('/')) { "Your task:\n" } else { "" };
    content.push(json!({"type": "text", "text": format!("{lead}{}", turn.prompt)}));
    Ok(user_line(&content.into()))
}

fn user_line(content: &Value) -> String {
    format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}}))
}

fn expiry(login: &Value) -> Option<i64> {
    let login = &login["claudeAiOauth"];
    login["refreshToken"].as_str().filter(|token| !token.is_empty()).and(login["expiresAt"].as_i64())
}

fn recall(home: &Path, thread: &str) -> Option<Saved> {
    let projects = files::entries(&home.join("projects"));
    let file = projects.map(|project| project.path().join(format!("{thread}.jsonl"))).find(|file| file.exists())?;
    let mut total = None;
    untrusted::each_line(&file, |line| total = events::saved_total(line).or(total)).ok()?;
    Some(Saved { total, ..Saved::default() })
}

fn failure(failure: &Failure) -> TurnEnd {
    // Anchored, since a server's own words follow `API Error:`, and one of those says "not your usage limit".
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"^(You.ve hit your [^:]*limit|You.re out of extra usage|[^:]*(usage|hour|[Ww]eekly) limit (reached|is set))",
        )
    });
    const MALFORMED: &str = "API Error: API returned an empty or malformed response";
    let message = failure.message.clone();
    if failure.is(&["resume_target_not_found", "prompt_too_long"]) || message.starts_with("Prompt is too long") {
        TurnEnd::ThreadLost
    } else if failure.is(&["error_max_budget_usd"]) {
        TurnEnd::Budget
    } else if failure.is(&["aborted_tools", "aborted_streaming"]) {
        TurnEnd::Cut(Cut::Lost)
    } else if failure.is(&["usage_limit_reached"]) || LIMIT.is_match(&message) {
        failure.limit()
    } else if failure.is(&["authentication_failed", "billing_error"]) {
        TurnEnd::Account(message)
    } else if failure.is(&["rate_limit", "server_error", "overloaded"]) || message.starts_with(MALFORMED) {
        TurnEnd::Server(message)
    } else {
        TurnEnd::Failed(message)
    }
}

fn login(agent: &Agent, env: &Env) -> Result<String> {
    let (ok, said) = ask(agent, &["auth", "status"], env)?;
    let program = program(agent);
    if !ok {
        return Err(Error::failed(format!("{} is not logged in", agent.name))
            .hint(format!("Run `{program} auth login`, or set ANTHROPIC_API_KEY.")));
    }
    let json = &said[said.find('{').unwrap_or(0)..];
    let status = serde_json::Deserializer::from_str(json).into_iter::<Value>().next().and_then(|status| status.ok());
    Ok(match status.as_ref().and_then(|status| status["authMethod"].as_str()) {
        Some("api_key") => "logged in with an API key".into(),
        Some("oauth_token") => "logged in with an OAuth token".into(),
        Some(method) => format!("logged in with {}", text::one_line(method, 40)),
        None => "logged in".into(),
    })
}
