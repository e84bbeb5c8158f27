//! Checks and hardware gates on other machines. There, takim runs them as it would here.

mod far;
mod hosts;
mod near;
mod runner;
mod slurm;
mod ssh;
mod stream;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Command, End, Job, Site, Variables};
use crate::engine::{CommitId, Cut, Limits, Place, SandboxSettings};
use crate::error::{Context, Error, Result};
use crate::git::{CheckoutMode, Git, Holder};
use crate::home::Home;
use crate::{files, process, text};
pub use near::Placed;
pub use runner::Work;
pub use stream::Attach;

pub(super) const SUBCOMMAND: &str = "__place";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// In a job's folder, on either side.
const ORDER: &str = "order.json";
const RESULT: &str = "result.json";

/// What a job in another place works on.
pub struct Subject<'a> {
    pub home: &'a Home,
    pub git: &'a Git,
    pub commit: CommitId,
    pub holder: Holder,
    pub checkout_mode: CheckoutMode,
    /// Where a hardware gate's images go.
    pub artifacts: Option<PathBuf>,
}

/// All that the other machine is told. Of the environment it holds only the job's own variables.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    holder: Holder,
    label: String,
    commit: CommitId,
    commands: Vec<Command>,
    variables: Variables,
    confine: bool,
    writable: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "crate::engine::is_default")]
    sandbox: SandboxSettings,
    limits: Limits,
    #[serde(default)]
    checkout_mode: CheckoutMode,
    /// The names of the other machine's own secrets that the job gets. `None` passes all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secrets: Option<Vec<String>>,
}

/// The line in the GPU pane for one job, for as long as this lives.
struct Notice {
    file: PathBuf,
    label: String,
    shown: String,
}

impl Site {
    /// As `commands`, in `place`.
    pub async fn commands_in(
        &self,
        place: &Place,
        job: Job,
        commands: Vec<Command>,
        subject: Subject<'_>,
    ) -> Result<End> {
        let order = Order {
            holder: subject.holder.clone(),
            label: job.label.clone(),
            commit: subject.commit.clone(),
            commands,
            variables: job.variables.clone(),
            confine: self.confine,
            writable: self.writable.clone(),
            sandbox: self.sandbox.clone(),
            limits: self.limits.clone(),
            checkout_mode: subject.checkout_mode,
            secrets: self.secret_policy.shared.clone(),
        };
        for folder in
            [Some(&*job.folder), job.log.parent(), Some(subject.home.places().as_path())].into_iter().flatten()
        {
            files::private_folder(folder)?;
        }
        let file = subject.home.places().join(order.key());
        let notice = Notice { file, label: job.label.clone(), shown: String::new() };
        match place {
            Place::Ssh(ssh) => near::run(self, ssh, &job, order, &subject, notice).await,
            Place::Slurm(slurm) => slurm::run(self, slurm, job, order, notice).await,
        }
    }

    fn is_stopped(&self) -> bool {
        *self.stop.borrow()
    }

    /// Ends early when the job is first told to stop.
    async fn pause(&self, time: Duration) {
        let was_stopped = self.is_stopped();
        tokio::select! {
            () = tokio::time::sleep(if was_stopped { time.min(Duration::from_millis(200)) } else { time }) => {}
            () = self.stopped(), if !was_stopped => {}
        }
    }
}

impl Order {
    fn key(&self) -> String {
        format!("{}-{}", self.holder.run, self.holder.name.replace(' ', "-"))
    }
}

impl Notice {
    fn show(&mut self, state: &str) {
        let line = text::one_line(&format!("{}: {state}", self.label), 200);
        if line != self.shown && files::write(&self.file, line.as_bytes()).is_ok() {
            self.shown = line;
        }
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.file);
    }
}

/// A line for each of the repository's jobs that is in another place, led by its label.
pub fn elsewhere(home: &Home) -> Vec<String> {
    let is_whole = |file: &&PathBuf| !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    let files = files::walk(&home.places());
    let mut lines = Vec::from_iter(files.iter().filter(is_whole).filter_map(|file| std::fs::read_to_string(file).ok()));
    lines.sort();
    lines
}

/// Each host or partition of `place`, and what was found there with the environment that a run would have.
pub fn inspect(place: &Place, variables: &Variables) -> Result<Vec<(String, Result<String>)>> {
    Ok(process::event_loop()?.block_on(async {
        match place {
            Place::Slurm(slurm) => vec![("slurm".into(), slurm::inspect(slurm, variables).await)],
            Place::Ssh(ssh) => {
                let mut found = Vec::new();
                let ask = |host| (host, ssh::Host::new(ssh, host, variables).hello());
                for (host, hello) in Vec::from_iter(ssh.hosts.iter().map(String::as_str).map(ask)) {
                    found.push((format!("host {host}"), hello.await.and_then(ssh::Hello::described)));
                }
                found
            }
        }
    }))
}

pub(super) fn main(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let arguments = Vec::from_iter(arguments.map(|argument| argument.to_string_lossy().into_owned()));
    let done = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [VERSION, "hello"] => far::hello(),
        [VERSION, "receive", format, name] => far::receive(format, name),
        [VERSION, "attach", name] => far::attach(name),
        [VERSION, "guest", name, key] => runner::guest(name, key),
        [VERSION, "batch", folder] => runner::batch(Path::new(folder)),
        _ => Err(Error::failed(format!("it has takim {VERSION}, and needs the version of the machine that calls it"))),
    };
    let Err(error) = done else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "{}", error.in_full());
    ExitCode::FAILURE
}

fn cut(cut: Cut) -> Result<End> {
    Ok(End { cut: Some(cut), ..End::default() })
}

/// The owner's variables without their secrets, which `ssh` or `sbatch` might pass on.
fn public(variables: &Variables) -> Variables {
    super::split(variables).0.public
}

fn lock_file(path: &Path) -> Result<File> {
    File::options().read(true).append(true).create(true).open(path).cannot(format_args!("open {}", path.display()))
}

fn age(path: &Path) -> Duration {
    path.metadata().and_then(|file| file.modified()).ok().and_then(|at| at.elapsed().ok()).unwrap_or_default()
}

/// What a program prints if it exits 0 within a minute.
async fn output(command: &mut tokio::process::Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let running = command.stdin(std::process::Stdio::null()).stderr(std::process::Stdio::piped()).kill_on_drop(true);
    let running = running.spawn().cannot(format_args!("run {program}"))?.wait_with_output();
    let ended = tokio::time::timeout(Duration::from_mins(1), running).await;
    let ended = ended.cannot(format_args!("wait for {program}"))?.cannot(format_args!("run {program}"))?;
    if !ended.status.success() {
        let said = text::one_line(&text::without_escapes(&ended.stderr), 400);
        return Err(Error::failed(if said.is_empty() {
            format!("{program} ended with {}", ended.status)
        } else {
            said
        }));
    }
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}
