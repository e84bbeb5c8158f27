//! The supervisor's side of a Slurm job. The nodes share its files, so only `sbatch`, `squeue` and `scancel` are needed.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::runner::Work;
use super::{Notice, ORDER, Order, RESULT, SUBCOMMAND, VERSION, cut, output};
use crate::engine::{Cut, Slurm, digest};
use crate::error::{Context, Error, Result};
use crate::job::{End, Job, Site, Variables};
use crate::{files, gpu, process, text};

/// How long the controller may fail to answer, and how long a job may wait for a node.
const SILENCE: Duration = Duration::from_mins(15);
const LONGEST_WAIT: Duration = Duration::from_hours(24);
const CANCELLING: Duration = Duration::from_mins(2);
const OUTPUT: &str = "slurm.out";
const ENDS: [&str; 9] =
    ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"];

struct Batch<'a> {
    folder: &'a Path,
    /// No other job has it, so the job can be found even if its id was never written down.
    name: String,
    variables: &'a Variables,
}

/// `sbatch` hands its whole environment to the controller. `SQUEUE_*` and `SCANCEL_*` could hide the job.
fn program(name: &str, variables: &Variables) -> tokio::process::Command {
    let mut variables = super::public(variables);
    variables.retain(|name, _| name != gpu::VISIBLE && !name.starts_with("SQUEUE_") && !name.starts_with("SCANCEL_"));
    let mut command = tokio::process::Command::new(name);
    command.env_clear().envs(variables).stdout(Stdio::piped());
    command
}

pub async fn inspect(slurm: &Slurm, variables: &Variables) -> Result<String> {
    let tried = output(program("sbatch", variables).args(slurm.options()).args(["--test-only", "--wrap=true"])).await;
    tried.map(|_| format!("it would take a job with {}", slurm.options().join(" ")))
}

pub(super) async fn run(site: &Site, slurm: &Slurm, job: Job, mut order: Order, mut notice: Notice) -> Result<End> {
    let Job { folder, worktree, log, writable, .. } = job;
    let name = format!("takim-{}-{}", order.key(), &digest(folder.as_os_str().as_encoded_bytes())[..8]);
    let batch = Batch { folder: &folder, name, variables: &site.variables };

    // `sbatch` prints into this file, so one that a killed supervisor left running still holds its lock.
    let id = super::lock_file(&folder.join("id"))?;
    let id = tokio::task::spawn_blocking(move || fs4::FileExt::lock(&id).map(|()| id));
    let id = id.await.cannot("wait for sbatch")?.cannot("wait for sbatch")?;
    let was_submitted = id.metadata().is_ok_and(|id| id.len() > 0)
        || folder.join(OUTPUT).exists()
        || (folder.join(ORDER).exists() && batch.look().await?.is_some());
    if !was_submitted {
        if site.is_stopped() || !site.may_start {
            return cut(Cut::Stopped);
        }
        // Slurm shares out the processors.
        order.commands.iter_mut().for_each(|command| command.one_at_a_time = None);
        files::write_json(&folder.join(ORDER), &Work { order, worktree, log, caches: site.caches.clone(), writable })?;
        batch.submit(slurm, id).await?;
    }

    let (start, mut answered) = (Instant::now(), Instant::now());
    let (mut cancelled, by_hand) =
        (None::<Instant>, format!("The job may still be there: scancel --name={}", batch.name));
    let state = loop {
        if site.is_stopped() && cancelled.is_none() {
            batch.cancel().await.map_err(|error| error.hint(&by_hand))?;
            cancelled = Some(Instant::now());
        }
        // A node that has died keeps its job COMPLETING.
        if cancelled.is_some_and(|at| at.elapsed() > CANCELLING) {
            break None;
        }
        match batch.look().await {
            Ok(None) => break None,
            Ok(Some([_, state, _])) if ENDS.contains(&state.as_str()) => break Some(state),
            Ok(Some([id, state, reason])) if state == "PENDING" && super::age(&folder.join(ORDER)) > LONGEST_WAIT => {
                batch.cancel().await?;
                return Err(Error::failed(format!("Slurm job {id} waited a day for a node {reason}")));
            }
            Ok(Some([id, state, reason])) => {
                answered = Instant::now();
                notice.show(&format!("{reason} {}, Slurm job {id}", state.to_lowercase()));
            }
            Err(error) if answered.elapsed() > SILENCE => {
                return Err(error.hint(by_hand));
            }
            Err(_) => notice.show("Slurm does not answer"),
        }
        site.pause((start.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(30))).await;
    };
    batch.conclude(state.as_deref(), site.is_stopped())
}

impl Batch<'_> {
    async fn submit(&self, slurm: &Slurm, id: std::fs::File) -> Result<()> {
        let takim = process::installed_program()?;
        let [takim, folder] = [&takim, self.folder].map(|path| text::shell_word(&path.to_string_lossy()));
        let mut sbatch = program("sbatch", self.variables);
        // A job that Slurm started again would find a worktree that is no longer clean.
        sbatch.args(["--parsable", "--no-requeue", "--nodes=1", "--export=ALL"]).args(slurm.options());
        sbatch.args([format!("--job-name={}", self.name), format!("--output={OUTPUT}")]).current_dir(self.folder);
        sbatch.arg(format!("--wrap=exec {takim} {SUBCOMMAND} {VERSION} batch {folder}")).stdout(id);
        match output(&mut sbatch).await {
            // The controller may have taken the job and failed to say so.
            Err(error) if !matches!(self.look().await, Ok(Some(_))) => Err(error),
            _ => Ok(()),
        }
    }

    /// The job's id, its state, and its node or why it waits. `None` once Slurm has forgotten it.
    async fn look(&self) -> Result<Option<[String; 3]>> {
        let mut squeue = program("squeue", self.variables);
        squeue.args(["--noheader", "--me", "--all", "--states=all", "--format=%i|%T|%R", "--name", &self.name]);
        let listed = output(&mut squeue).await?;
        let fields = |line: &str| Vec::from_iter(line.splitn(3, '|').map(str::to_owned)).try_into().ok();
        Ok(listed.lines().find_map(fields))
    }

    async fn cancel(&self) -> Result<()> {
        output(program("scancel", self.variables).args(["--name", &self.name])).await.map(drop)
    }

    /// When Slurm ends a job it signals the commands too, so a failure that such a job recorded is no verdict.
    fn conclude(&self, state: Option<&str>, is_stopped: bool) -> Result<End> {
        let result = files::read_json::<Result<End>>(&self.folder.join(RESULT))?;
        match (state, result) {
            (None | Some("COMPLETED" | "OUT_OF_MEMORY"), Some(result)) => result,
            _ if is_stopped => cut(Cut::Stopped),
            (None | Some("PREEMPTED" | "NODE_FAIL" | "BOOT_FAIL"), _) => cut(Cut::Lost),
            (Some("TIMEOUT" | "DEADLINE"), _) => {
                Err(Error::failed("its time in Slurm ran out").hint("Raise `time` in [places], and plan again."))
            }
            (Some(state), _) => {
                let said = crate::job::tail(&self.folder.join(OUTPUT), &End::default());
                let unseen =
                    "It left no output. The nodes must see takim, TAKIM_HOME and the repository as they are here.";
                let hint = if said.is_empty() && state != "CANCELLED" { unseen.into() } else { said };
                Err(Error::failed(format!("its Slurm job ended as {state}")).hint(hint))
            }
        }
    }
}
