//! Whether an agent is there and logged in, found out without asking a model anything.

use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use super::{Env, cli};
use crate::engine::Agent;
use crate::error::{Context, Error, Result};
use crate::{process, text};

const PATIENCE: Duration = Duration::from_secs(20);

/// Such as `2.1.358, logged in with an API key`. Only a turn can tell whether the server accepts the login.
pub fn inspect(agent: &Agent, env: &Env) -> Result<String> {
    let cli = cli(agent.kind);
    let program = program(agent);
    let path = which::which_in(program, env.get("PATH"), ".").map_err(|_| {
        Error::failed(format!("the agent {} needs `{}`, which is not installed", agent.name, text::plain(program)))
            .hint(match cli {
                Some(cli) => format!("Put it on PATH, or install it: {}", cli.install),
                None => format!("Put it on PATH, or correct `command` under [agents.{}] in takim.toml.", agent.name),
            })
    })?;
    // A command is never run here: it would start working.
    let Some(cli) = cli else { return Ok(path.display().to_string()) };
    let (ok, said) = ask(agent, &["--version"], env)?;
    let version = said.split_whitespace().find(|word| ok && word.starts_with(|c: char| c.is_ascii_digit()));
    let version = version.ok_or_else(|| {
        Error::failed(format!("`{program} --version` gave no version: {}", text::one_line(&said, 200)))
            .hint(format!("Install it again: {}", cli.install))
    })?;
    Ok(format!("{}, {}", text::one_line(version, 40), (cli.login)(agent, env)?))
}

pub fn program(agent: &Agent) -> &str {
    agent.command.first().map_or("", String::as_str)
}

/// Runs the agent's CLI: whether it succeeded, and all that it printed.
pub fn ask(agent: &Agent, args: &[&str], env: &Env) -> Result<(bool, String)> {
    let shown = format!("`{} {}`", program(agent), args.join(" "));
    let mut command = Command::new(program(agent));
    command.args(agent.command.iter().skip(1)).args(args).env_clear().envs(env);
    let output = match process::output_within(command, b"", PATIENCE, 1 << 16) {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            return Err(Error::failed(format!("{shown} did not answer in {}", text::duration(PATIENCE)))
                .hint("Run it yourself to see what it waits for."));
        }
        output => output.cannot(format_args!("run {shown}"))?,
    };
    Ok((output.status.success(), text::decode(&[output.stdout, output.stderr].join(&b'\n'))))
}
