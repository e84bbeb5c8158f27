//! The programs that work: their command lines, and what their output means.

mod claude;
mod codex;
mod command;
mod conclude;
mod event;
mod helper_relay;
mod home;
mod inspect;
mod login;
mod login_backup;
mod provider;
mod reader;
mod renewal;
mod renewal_lock;
mod report;
mod reset;
mod subscription;
#[cfg(test)]
mod tests;
mod token_meter;
mod untrusted;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

pub use helper_relay::HelperRelay;
pub use home::{LOGIN_BACKUP_DIRECTORY, LentHome, owners_homes};
pub use inspect::inspect;
pub use login::{Login, read_login_version};
pub use provider::{Provider, find_provider};
pub use reader::{Reader, Signal};
pub use report::apply_status_line;
pub use subscription::has_subscription;
pub use token_meter::TokenMeter;

use crate::engine::{Agent, AgentKind, Cut, Role, RoleKind, Thread, TurnEnd, TurnResult, Usage};
use crate::error::{Error, Result};
use crate::{files, secret};

/// The CLIs that exist without being listed.
const CLIS: &[Cli] = &[claude::CLI, codex::CLI];

type Env = BTreeMap<String, String>;

/// One turn of an agent. `launch` and `conclude` must be given the same.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub agent: &'a Agent,
    pub role: &'a Role,
    pub prompt: &'a str,
    pub thread: Option<&'a Thread>,
    pub worktree: &'a Path,
    /// The job's folder, which the job can read but not write.
    pub folder: &'a Path,
    /// The job's `TMPDIR`.
    pub temp: &'a Path,
    /// PNG files.
    pub images: &'a [PathBuf],
    /// What this turn may spend.
    pub budget_usd: Option<f64>,
    /// A JSON Schema for the answer, without `$schema`. Codex needs every property required and no others allowed.
    pub schema: Option<&'a str>,
    /// Whether the kernel confines the job. If so, it alone keeps a role that cannot write out of the worktree.
    pub confined: bool,
    /// The job's environment.
    pub env: &'a BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub argv: Vec<String>,
    /// On top of the turn's.
    pub env: BTreeMap<String, String>,
    pub stdin: PathBuf,
}

/// All that differs between one CLI and another.
struct Cli {
    kind: AgentKind,
    layout: home::Layout,
    /// Strongest first, spelled as in `TurnResult::models`.
    models: &'static [&'static str],
    install: &'static str,
    start: fn(&Turn) -> Result<Start>,
    /// Where the CLI takes messages on standard input during a turn: the line that says a text.
    hear: Option<fn(&str) -> String>,
    /// What opens a thread in the CLI's own interface, in a worktree whose settings a worker may have written.
    open: fn(&str, &Path) -> Vec<String>,
    parse: fn(&[u8], event::Emit),
    /// Reads the thread's file in the CLI's home. `None` if there is none to resume.
    recall: fn(&Path, &str) -> Option<Saved>,
    /// Why a turn failed, from the CLI's final event.
    failure: fn(&conclude::Failure) -> TurnEnd,
    /// Why a turn left no final event, where its exit code, its standard error or its having started tells.
    silence: fn(i32, &str, bool) -> Option<TurnEnd>,
    /// How it is logged in.
    login: fn(&Agent, &Env) -> Result<String>,
    /// Keeps the named variables from the shell commands that the model runs.
    hide_from_tools: fn(&Turn, &mut Launch, Vec<String>) -> Result<()>,
    find_provider: fn(&Env) -> Provider,
    /// Returns the arguments that adapt the owner's settings to a confined job, given the job's directory.
    get_confined_arguments: fn(&Path) -> Vec<String>,
}

/// What starts a turn, after the agent's own command.
struct Start {
    args: Vec<String>,
    env: Env,
    stdin: String,
}

/// What a CLI keeps about a thread beyond what it prints.
#[derive(Default)]
struct Saved {
    total: Option<Usage>,
    /// Those of the last turn.
    models: Vec<String>,
    /// When the usage window that is full resets.
    resets: Option<Timestamp>,
}

/// `None` for a plain command, which has no events.
fn cli(kind: AgentKind) -> Option<&'static Cli> {
    CLIS.iter().find(|cli| cli.kind == kind)
}

/// In order of preference.
pub fn clis() -> impl Iterator<Item = AgentKind> {
    CLIS.iter().map(|cli| cli.kind)
}

/// Writes the turn's input into its folder, and says how to start it in its worktree.
pub fn launch(turn: &Turn) -> Result<Launch> {
    let start = cli(turn.agent.kind).map_or(command::start as fn(&Turn) -> _, |cli| cli.start)(turn)?;
    Ok(Launch {
        argv: [turn.agent.command.clone(), start.args].concat(),
        env: start.env,
        stdin: turn.keep("prompt", &start.stdin)?,
    })
}

/// Changes `launch` so that the model's shell commands, and so the project's tests, get neither the CLI's keys nor
/// the location of its login. Variables for which `is_shared` is true stay.
pub fn hide_login_from_tools(turn: &Turn, launch: &mut Launch, is_shared: impl Fn(&str) -> bool) -> Result<()> {
    let Some(cli) = cli(turn.agent.kind) else { return Ok(()) };
    let provider_variables = find_provider(cli.kind, turn.env).variables;
    let is_login = |name: &String| AgentKind::reading(name) == Some(cli.kind) || provider_variables.contains(name);
    let keys =
        turn.env.iter().filter(|(name, value)| is_login(name) && secret::is_secret(name, value) && !is_shared(name));
    let mut names: Vec<String> = keys.map(|(name, _)| name.clone()).collect();
    if turn.confined {
        names.push(cli.layout.login_variable.unwrap_or(cli.layout.variable).to_owned());
    }
    if names.is_empty() { Ok(()) } else { (cli.hide_from_tools)(turn, launch, names) }
}

/// What came of a turn, from the files that its job left. `exit` is `None` if a signal ended it, or nothing did.
pub fn conclude(turn: &Turn, exit: Option<i32>, cut: Option<Cut>, now: Timestamp) -> TurnResult {
    match cli(turn.agent.kind) {
        Some(cli) => conclude::conclude(cli, turn, exit, cut, now),
        None => command::conclude(turn, exit, cut),
    }
}

/// What to write to the agent's standard input to say `text` during its turn, if it listens.
pub fn message(kind: AgentKind, text: &str) -> Option<String> {
    Some(cli(kind)?.hear?(text))
}

/// The command that opens `thread` in the agent's own interface.
pub fn interactive(agent: &Agent, thread: &Thread, worktree: &Path) -> Option<Vec<String>> {
    let model = agent.model.iter().map(|model| format!("--model={model}"));
    Some(agent.command.iter().cloned().chain((cli(agent.kind)?.open)(&thread.id, worktree)).chain(model).collect())
}

/// Returns the arguments that `interactive` needs besides when it runs confined, as the job in `job_directory`.
pub fn get_confined_arguments(kind: AgentKind, job_directory: &Path) -> Vec<String> {
    cli(kind).map(|cli| (cli.get_confined_arguments)(job_directory)).unwrap_or_default()
}

/// Models for a reviewer on the same CLI, strongest first, spelled as in `TurnResult::models`.
pub fn other_models(kind: AgentKind) -> &'static [&'static str] {
    cli(kind).map_or(&[], |cli| cli.models)
}

/// The command that installs the CLI whose program this is.
pub fn install(program: &str) -> Option<&'static str> {
    CLIS.iter().find(|cli| cli.kind.name() == program).map(|cli| cli.install)
}

impl Cli {
    fn get_login_path(&self, env: &Env) -> Result<PathBuf> {
        let moved_directory = self.layout.login_variable.and_then(|name| env.get(name)).filter(|path| !path.is_empty());
        let directory = moved_directory.map_or_else(|| self.home(env), |path| Ok(PathBuf::from(path)))?;
        Ok(directory.join(self.layout.login))
    }

    fn home(&self, env: &Env) -> Result<PathBuf> {
        let home::Layout { variable, folder, .. } = self.layout;
        let path = |name| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = path(variable).or_else(|| Some(path("HOME")?.join(folder)));
        home.filter(|home| home.is_absolute()).ok_or_else(|| {
            Error::failed("cannot tell where the agent keeps its login and threads")
                .hint(format!("Set HOME or {variable} to an absolute path."))
        })
    }
}

impl Turn<'_> {
    /// The schema that the answer must fit.
    fn answer_schema(&self) -> Option<&str> {
        self.schema.or(match self.role.kind {
            RoleKind::Judges => Some(report::JUDGE_SCHEMA),
            RoleKind::Writes => Some(report::WRITER_SCHEMA),
            RoleKind::Reads => None,
        })
    }

    fn role_and_prompt(&self) -> String {
        format!("{}\n\n{}\n", self.role.prompt.trim_end(), self.prompt.trim_end())
    }

    /// Writes a file in the job's folder.
    fn keep(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        files::write(&path, content.as_bytes())?;
        Ok(path)
    }
}
