//! The one way to run the `git` program: no hooks, no prompts, an explicit git folder and a time limit.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::Repository;
use super::call::Call;
use super::commit::Committer;
use crate::error::{Error, Result};

/// A worker can edit hooks, and git's background work would outlive the time limit.
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    // The journal must not name a commit that a power cut took away.
    "core.fsync=loose-object,reference",
    "core.fsyncMethod=batch",
];

#[derive(Clone)]
pub struct Git {
    pub repository: Repository,
    /// Its whole path. Given a bare name and a new `PATH`, the standard library forks, which copies the supervisor.
    program: PathBuf,
    pub(super) variables: Arc<BTreeMap<String, String>>,
    pub(super) limit: Duration,
    /// Holds a locked file for each command that is running.
    pub(super) running: PathBuf,
    /// Holds a backup for each checkout that is being moved.
    pub(super) moving: PathBuf,
    /// Holds a file for each tip of a base that takim has seen.
    pub(super) base_tips: PathBuf,
    pub(super) filters_at_home: Arc<std::sync::OnceLock<Vec<String>>>,
    pub(super) committer: Arc<Committer>,
    /// Turns true when the step should end.
    pub stop: watch::Receiver<bool>,
}

/// Whether a variable would point git at another repository, index or time than the one meant.
pub fn misleads_git(name: &str) -> bool {
    let kept = [
        "CONFIG_GLOBAL",
        "CONFIG_SYSTEM",
        "CONFIG_NOSYSTEM",
        "EXEC_PATH",
        "SSH",
        "SSL_",
        "AUTHOR_NAME",
        "AUTHOR_EMAIL",
        "COMMITTER_NAME",
        "COMMITTER_EMAIL",
    ];
    name.strip_prefix("GIT_").is_some_and(|rest| !kept.iter().any(|kept| rest.starts_with(kept)))
}

impl Git {
    /// `home` is a folder of takim's own.
    pub fn new(repository: Repository, home: &Path, variables: &BTreeMap<String, String>, limit: Duration) -> Self {
        let program = which::which_in("git", variables.get("PATH"), "/").unwrap_or("git".into());
        let variables =
            variables.iter().filter(|(name, _)| !misleads_git(name)).map(|(name, value)| (name.clone(), value.clone()));
        Self {
            repository,
            program,
            variables: Arc::new(variables.collect()),
            limit,
            running: home.join("git"),
            moving: home.join("moving"),
            base_tips: home.join("base-tips"),
            filters_at_home: Arc::default(),
            committer: Arc::default(),
            stop: watch::channel(false).1,
        }
    }

    /// For what needs no work tree.
    pub fn plumbing(&self) -> Call<'_> {
        self.at(&self.repository.git_dir).arg("--git-dir=.")
    }

    /// In a work tree whose `.git` a job could have rewritten.
    pub fn within(&self, git_dir: &Path, folder: &Path) -> Call<'_> {
        // takim's worktrees are whole even where the owner's is sparse: checks must see all of the tree.
        let call = self.at(folder).args(["-c", "core.sparseCheckout=false", "-c", "index.sparse=false"]);
        call.arg("--git-dir").arg(git_dir).arg("--work-tree").arg(folder)
    }

    /// In one of the owner's own work trees.
    pub fn at(&self, folder: &Path) -> Call<'_> {
        let mut command = Command::new(&self.program);
        command.arg0("git").current_dir(folder).env_clear().envs(self.variables.iter()).process_group(0);
        command.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_LITERAL_PATHSPECS", "1"),
            ("LANGUAGE", "en"),
        ]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        Call::new(self, command)
    }
}

/// git's version, if it is new enough for `merge-tree --write-tree`.
pub fn version() -> Result<String> {
    let missing = |_| Error::failed("git is not installed").hint("Install git 2.38 or later.");
    let version = String::from_utf8_lossy(&Command::new("git").arg("version").output().map_err(missing)?.stdout)
        .trim()
        .to_owned();
    let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|part| part.parse().ok()).collect();
    if numbers[..] < [2, 38][..] {
        return Err(Error::failed(format!("{version} is too old")).hint("Install git 2.38 or later."));
    }
    Ok(version)
}
