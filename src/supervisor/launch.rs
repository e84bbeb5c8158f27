//! Starting the supervisor, away from the terminal and the login that asked for it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Context, Error, Result};
use crate::git::Repository;
use crate::home::Home;
use crate::{files, process};

pub const SUBCOMMAND: &str = "__supervisor";

/// Returns once a supervisor listens: this one, or another that won the repository's lock.
pub fn supervisor(home: &Home, repository: &Repository) -> Result<()> {
    files::private_folder(home.folder()).and_then(|()| home.keep_private())?;
    // A pipe or a lock that the caller inherited would stay open for the whole run, and reach its jobs.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let own = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    let start = |mut command: Command| -> Result<()> {
        command.arg(home.folder()).arg(&repository.git_dir);
        let child = command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = child.cannot("start the supervisor")?;
        let mut line = String::new();
        let _ = child.stdout.take().map(|out| BufReader::new(out).read_line(&mut line));
        std::thread::spawn(move || child.wait());
        serde_json::from_str(&line).map_err(|_| Error::failed("the supervisor stopped as it started"))?
    };
    if Login::of_this_process().can_leave() {
        let mut scope = Command::new("systemd-run");
        scope.args(["--user", "--scope", "--quiet", "--collect", "--"]).arg(&own).arg(SUBCOMMAND);
        if start(scope).is_ok() {
            return Ok(());
        }
    }
    start(process::hidden(process::OWN_PROGRAM, SUBCOMMAND))
}

/// What systemd would do to this process at logout.
#[derive(Debug, PartialEq)]
pub struct Login {
    in_session: bool,
    /// The user's own service manager stays after logout, so a scope under it does too.
    lingers: bool,
}

impl Login {
    pub fn of_this_process() -> Self {
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self {
            in_session: groups.contains("/session-"),
            lingers: std::env::var("USER").is_ok_and(|user| Path::new("/var/lib/systemd/linger").join(user).exists()),
        }
    }

    fn can_leave(&self) -> bool {
        self.in_session && self.lingers
    }

    pub fn ends_runs(&self) -> bool {
        self.in_session && !self.lingers && kills_at_logout(&logind_settings())
    }
}

/// The main file and then its drop-ins, in the order in which they override each other.
fn logind_settings() -> String {
    let roots = ["/usr/lib/systemd", "/run/systemd", "/etc/systemd"].map(Path::new);
    let drop_ins = roots.iter().flat_map(|root| files::entries(&root.join("logind.conf.d")));
    let mut drop_ins: Vec<PathBuf> = drop_ins.map(|entry| entry.path()).collect();
    drop_ins.sort_by_key(|path| path.file_name().map(ToOwned::to_owned));
    let files = roots.iter().map(|root| root.join("logind.conf")).chain(drop_ins);
    files.filter_map(|path| std::fs::read_to_string(path).ok()).collect::<Vec<_>>().join("\n")
}

/// Distributions build different defaults in, and show theirs as a commented line.
fn kills_at_logout(settings: &str) -> bool {
    let last = |key: &str| {
        settings
            .lines()
            .rev()
            .find_map(|line| Some(line.trim().strip_prefix(key)?.trim_start().strip_prefix('=')?.trim()))
    };
    last("KillUserProcesses")
        .or(last("#KillUserProcesses"))
        .is_some_and(|value| matches!(value, "yes" | "true" | "on" | "1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_wins_over_the_built_in_default() {
        assert!(kills_at_logout("[Login]\n#KillUserProcesses=yes\n"));
        assert!(kills_at_logout("#KillUserProcesses=no\nKillUserProcesses=no\nKillUserProcesses = yes\n"));
        assert!(!kills_at_logout("KillUserProcesses=no\n#KillUserProcesses=yes\n"));
        assert!(!kills_at_logout(""));
    }
}
