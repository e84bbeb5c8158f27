//! Where takim keeps what belongs to one repository.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::engine::{RunId, StepId, digest};
use crate::error::{Context, Error, Result};

/// The folder that an environment variable names. An empty one counts as not set.
pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The user's home folder. `std::env::home_dir` would go on to look the user up, which can crash a static binary.
pub fn of_user() -> Option<PathBuf> {
    folder_in("HOME")
}

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// `git_dir` is the one that all the repository's work trees share.
    pub fn of(git_dir: &Path) -> Result<Self> {
        let project = if git_dir.ends_with(".git") { git_dir.parent().unwrap_or(git_dir) } else { git_dir };
        // Build tools run in here, and some of them trip over spaces and the like.
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
        let home = Self(Self::all()?.join(format!("{name}-{}", &digest(git_dir.as_os_str().as_bytes())[..8])));
        home.keep_private().map(|()| home)
    }

    /// Its name can be foreseen, so in a shared folder another user could make it first, with a journal or a socket
    /// of theirs in it. And a copy or a `chmod -R` can leave it open.
    pub fn keep_private(&self) -> Result<()> {
        let (Ok(entry), Ok(folder)) = (self.0.symlink_metadata(), self.0.metadata()) else { return Ok(()) };
        if [entry.uid(), folder.uid()].iter().any(|owner| *owner != rustix::process::geteuid().as_raw()) {
            return Err(Error::failed(format!("{} belongs to another user", self.0.display()))
                .hint("Set TAKIM_HOME to a folder of your own."));
        }
        if folder.mode() & 0o077 == 0 {
            return Ok(());
        }
        std::fs::set_permissions(&self.0, PermissionsExt::from_mode(0o700))
            .cannot(format_args!("make {} private", self.0.display()))
    }

    /// The folder that holds every repository's home.
    pub fn all() -> Result<PathBuf> {
        let root = folder_in("TAKIM_HOME")
            .or_else(|| Some(folder_in("XDG_STATE_HOME")?.join("takim")))
            .or_else(|| Some(of_user()?.join(".local/state/takim")))
            .ok_or_else(|| Error::failed("there is no home folder to keep runs in").hint("Set HOME, or TAKIM_HOME."))?;
        std::path::absolute(root).cannot("find TAKIM_HOME")
    }

    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.sqlite")
    }

    /// Dated copies of the standups.
    pub fn standups(&self) -> PathBuf {
        self.0.join("standups")
    }

    /// A mark for each line of `takim.toml` that the owner has agreed to run outside a run.
    pub fn seen(&self) -> PathBuf {
        self.0.join("seen")
    }

    /// For each run with a notification under way, what the owner knew before it.
    pub fn untold(&self) -> PathBuf {
        self.0.join("untold")
    }

    /// A line for each job that is on another machine.
    pub fn places(&self) -> PathBuf {
        self.0.join("places")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    pub fn run(&self, run: &RunId) -> PathBuf {
        self.0.join("runs").join(run.as_str())
    }

    pub fn logs(&self, run: &RunId) -> PathBuf {
        self.run(run).join("logs")
    }

    /// `name` is a task's id, or what `Action::log` gives.
    pub fn log(&self, run: &RunId, name: &str) -> PathBuf {
        self.logs(run).join(format!("{name}.log"))
    }

    pub fn jobs(&self, run: &RunId) -> PathBuf {
        self.run(run).join("jobs")
    }

    pub fn job(&self, run: &RunId, step: StepId) -> PathBuf {
        self.jobs(run).join(step.to_string())
    }

    pub fn evidence(&self, run: &RunId, step: StepId) -> PathBuf {
        self.run(run).join("evidence").join(step.to_string())
    }

    /// For files that a worker left and that may not be in git.
    pub fn private(&self, run: &RunId) -> PathBuf {
        self.run(run).join("private")
    }
}
