//! Runs the owner's credential helpers outside the sandbox on an agent's behalf. A helper may read any credential
//! store and write any cache, so no list of paths could let it work inside.
//!
//! The agent's setting is replaced by a script that reads a named pipe in the job's directory. No secret is on disk.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::fs::{CWD, Mode, OFlags};

use super::Env;
use super::provider::{Provider, resolve_path};
use crate::error::{Context, Result};
use crate::{files, process, text};

const HELPER_TIMEOUT: Duration = Duration::from_mins(1);
/// The whole answer fits in a pipe's buffer, so writing it never blocks.
const MAX_OUTPUT_BYTES: u64 = 32 << 10;

/// The pipe's first line is the exit code. The lock admits one reader at a time.
const RELAY_SCRIPT: &str = r#"exec 9< "$0" && flock 9 && exec < "$0.pipe" && read -r code || exit 1
if [ "$code" = 0 ]; then exec cat; fi
cat >&2
exit "$code"
"#;

#[derive(Clone)]
pub struct HelperRelay {
    command: String,
    pipe_path: PathBuf,
    env: Env,
}

/// Returns the command that replaces the helper `name`, if a relay for it exists in `job_directory`.
pub(super) fn get_relay_command(job_directory: &Path, name: &str) -> Option<String> {
    let script_path = get_script_path(job_directory, name);
    script_path.exists().then(|| format!("sh {}", text::shell_word(&script_path.to_string_lossy())))
}

fn get_script_path(job_directory: &Path, name: &str) -> PathBuf {
    job_directory.join(format!("helper-{name}"))
}

/// Creates a relay for each helper of `provider`. Returns them, and the variables that the job needs to use them.
pub(super) fn create_relays(provider: &Provider, job_directory: &Path, env: &Env) -> Result<(Vec<HelperRelay>, Env)> {
    let mut relays = Vec::new();
    let mut variables = Env::new();
    for (name, command) in &provider.helpers {
        relays.push(HelperRelay::create(job_directory, name, command, env)?);
    }
    let Some(config) = provider.aws_config.as_ref().and_then(|path| std::fs::read_to_string(path).ok()) else {
        return Ok((relays, variables));
    };
    let mut lines: Vec<String> = config.lines().map(str::to_owned).collect();
    let profile = provider.aws_profile.as_deref().unwrap_or("default");
    if let Some((line_index, command)) = find_credential_process(&config, profile) {
        relays.push(HelperRelay::create(job_directory, "aws", command, env)?);
        let relay_command = get_relay_command(job_directory, "aws").unwrap_or_default();
        lines[line_index] = format!("credential_process = {relay_command}");
        // Static keys stay in the owner's own files.
        lines.retain(|line| !line.contains("aws_secret_access_key") && !line.contains("aws_session_token"));
        let config_path = job_directory.join("aws-config");
        files::write(&config_path, (lines.join("\n") + "\n").as_bytes())?;
        variables.insert("AWS_CONFIG_FILE".into(), config_path.to_string_lossy().into_owned());
    }
    Ok((relays, variables))
}

/// Returns the line index and the command of the `credential_process` of `profile`, following `source_profile`.
fn find_credential_process<'a>(config: &'a str, profile: &'a str) -> Option<(usize, &'a str)> {
    let find_setting = |profile: &str, key: &str| {
        let mut section = "";
        config.lines().enumerate().find_map(|(line_index, line)| {
            if let Some(header) = line.trim().strip_prefix('[') {
                section = header.split(']').next()?.trim().trim_start_matches("profile ").trim();
            }
            let (name, value) = line.split_once('=')?;
            (section == profile && name.trim() == key).then(|| (line_index, value.trim()))
        })
    };
    let profiles = std::iter::successors(Some(profile), |profile| Some(find_setting(profile, "source_profile")?.1));
    // A profile may name itself as its source.
    profiles.take(8).find_map(|profile| find_setting(profile, "credential_process"))
}

impl HelperRelay {
    fn create(job_directory: &Path, name: &str, command: &str, env: &Env) -> Result<Self> {
        files::private_folder(job_directory)?;
        let script_path = get_script_path(job_directory, name);
        let relay = Self { command: command.into(), pipe_path: script_path.with_extension("pipe"), env: env.clone() };
        // An adopted job may already be waiting on its pipe.
        if !relay.pipe_path.exists() {
            files::write(&script_path, RELAY_SCRIPT.as_bytes())?;
            relay.replace_pipe()?;
        }
        Ok(relay)
    }

    fn replace_pipe(&self) -> Result<()> {
        let new_path = self.pipe_path.with_extension("new");
        files::remove(&new_path)?;
        let description = format!("create {}", self.pipe_path.display());
        rustix::fs::mkfifoat(CWD, &new_path, Mode::RUSR | Mode::WUSR).cannot(&description)?;
        std::fs::rename(&new_path, &self.pipe_path).cannot(&description)
    }

    /// Returns the pipe's writing end if the agent is waiting for the helper's output.
    pub fn accept_request(&self) -> Option<File> {
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        rustix::fs::open(&self.pipe_path, flags, Mode::empty()).ok().map(File::from)
    }

    /// Runs the helper in the owner's home directory, sends its output through `pipe`, and returns its standard output.
    pub fn answer_request(&self, mut pipe: File) -> Result<String> {
        // The next request gets a pipe of its own, so that this reader sees the end of the file.
        self.replace_pipe()?;
        let mut command = Command::new("sh");
        command.args(["-c", &self.command]).env_clear().envs(&self.env);
        command.current_dir(resolve_path(&self.env, "", "").unwrap_or_else(|| "/".into()));
        let (exit_code, content) = match process::output_within(command, b"", HELPER_TIMEOUT, MAX_OUTPUT_BYTES) {
            Ok(output) if output.status.success() => (0, output.stdout),
            Ok(output) => (output.status.code().unwrap_or(1), output.stderr),
            Err(error) => (1, format!("cannot run the credential helper: {error}\n").into_bytes()),
        };
        let answer = [format!("{exit_code}\n").as_bytes(), &content].concat();
        pipe.write_all(&answer).cannot("send a credential helper's output")?;
        Ok(if exit_code == 0 { text::decode(&content) } else { String::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::find_credential_process;

    #[test]
    fn only_the_selected_profile_and_its_source_are_relayed() {
        let config = "[default]\nsource_profile = default\n[profile work]\nsource_profile = base\n\
                      [profile base]\ncredential_process = fetch --user=a\n";
        assert_eq!(find_credential_process(config, "work"), Some((5, "fetch --user=a")));
        assert_eq!(find_credential_process(config, "default"), None);
    }
}
