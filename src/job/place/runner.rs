//! The process that sees one job through on another machine, with the wrapper, confinement and GPU lock of any job.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::stream::Attach;
use super::{ORDER, Order, RESULT, far};
use crate::engine::{Cut, Footing, SecretPolicy, StepId};
use crate::error::{Context, Error, Result};
use crate::git::{Git, Pool, Repository, Use};
use crate::home::Home;
use crate::job::{self, End, Job, Site, Variables};
use crate::{files, process};

/// An order, and the folders on the machine that carries it out.
#[derive(Serialize, Deserialize)]
pub struct Work {
    pub order: Order,
    pub worktree: PathBuf,
    pub log: PathBuf,
    pub caches: PathBuf,
    pub writable: Vec<PathBuf>,
}

impl Work {
    /// The flag says whether `stop` came.
    async fn run(self, folder: &Path, stop: impl Future<Output = ()>) -> (Result<End>, bool) {
        let Self { order, worktree, log, caches, writable } = self;
        let (stopper, stopped) = watch::channel(false);
        let site = Site {
            caches,
            checkout: None,
            variables: own_variables(),
            secret_policy: SecretPolicy { shared: order.secrets, ..SecretPolicy::default() },
            env_files: Vec::new(),
            confine: order.confine,
            writable: order.writable.into_iter().filter(|folder| folder.exists()).collect(),
            sandbox: order.sandbox,
            limits: order.limits,
            stop: stopped,
            may_start: true,
        };
        let (label, variables) = (order.label, order.variables);
        let job =
            Job { folder: folder.join("job"), label, worktree, log, cache: job::CHECKS_CACHE, writable, variables };
        let pass_on = async {
            stop.await;
            stopper.send_replace(true);
            std::future::pending().await
        };
        let end =
            tokio::select! { biased; never = pass_on => never, end = site.commands(job, order.commands, None) => end };
        (end, site.is_stopped())
    }
}

fn own_variables() -> Variables {
    let (environment, secrets) = job::split(&process::variables());
    environment.public.into_iter().chain(secrets).collect()
}

/// A Slurm job's script. One that Slurm ends leaves no result.
pub fn batch(folder: &Path) -> Result<()> {
    let work: Work = files::read_json(&folder.join(ORDER))?.ok_or_else(|| {
        Error::failed(format!("this node cannot see {}", folder.display())).hint("Set TAKIM_HOME to a shared folder.")
    })?;
    process::event_loop()?.block_on(async {
        let mut told = signal(SignalKind::terminate()).cannot("listen for signals")?;
        match work.run(folder, async { told.recv().await.unwrap_or_default() }).await {
            (_, true) => Err(Error::failed("the job was told to end")),
            (end, false) => {
                let host = Some(rustix::system::uname().nodename().to_string_lossy().into_owned());
                files::write_json(&folder.join(RESULT), &end.map(|end| End { host, ..end }))
            }
        }
    })
}

/// A job that came over ssh. It outlives a connection, but not the patience that its caller gave it.
pub fn guest(name: &str, key: &str) -> Result<()> {
    rustix::process::setsid().cannot("leave the connection's session")?;
    let folder = far::job_folder(name, key)?;
    files::write_json(&folder.join(RESULT), &host(&far::guest_folder(name)?, &folder))
}

fn host(guest: &Path, folder: &Path) -> Result<End> {
    let attach = files::read_json(&folder.join(ORDER))?.ok_or_else(|| Error::failed("the order is gone"))?;
    let Attach { mut order, patience, .. } = attach;
    let git = Git::new(Repository { git_dir: guest.join("repository.git") }, guest, &own_variables(), order.limits.git);
    let tree = git.repository.commit(&order.commit)?.commit.tree;
    let footing = Footing { tree, parents: vec![order.commit.clone()], conflicts: Vec::new() };

    let mut writable = Vec::new();
    if let Some(artifacts) = order.variables.get_mut("TAKIM_ARTIFACTS") {
        writable.push(folder.join("artifacts"));
        files::private_folder(&writable[0])?;
        *artifacts = writable[0].to_string_lossy().into_owned();
    }
    for lock in order.commands.iter_mut().filter_map(|command| command.one_at_a_time.as_mut()) {
        *lock = Home::all()?.join("build.lock");
    }

    // Here each job has a process of its own, and the pool takes turns only within one.
    let turn = super::lock_file(&guest.join("pool.lock"))?;
    fs4::FileExt::lock(&turn).cannot("lock the worktrees")?;
    let kind = if writable.is_empty() { Use::Checks } else { Use::Hardware };
    let pool = Pool { git, folder: guest.join("worktrees") };
    let mut worktree = pool.take(kind, &order.holder, &order.commit, |free| free.mend())?;
    drop(turn);

    // No checkout is here to take `.worktreeinclude` files from.
    let reset = worktree
        .slot
        .reset
        .is_none()
        .then(|| worktree.reset(StepId(0), &footing, None, folder, None, order.checkout_mode));
    let end = reset.transpose().and_then(|_| {
        let (log, caches) = (folder.join("log"), guest.join("cache"));
        let work = Work { order, worktree: worktree.folder.clone(), log, caches, writable };
        let stop = async {
            while !folder.join(far::STOP).exists() && super::age(&folder.join(far::HEARD)) < patience {
                tokio::time::sleep(far::LOOK_EVERY).await;
            }
        };
        match process::event_loop()?.block_on(work.run(folder, stop)) {
            (Ok(End { cut: Some(Cut::Stopped), .. }), true) if !folder.join(far::STOP).exists() => {
                super::cut(Cut::Lost)
            }
            // The supervisor would look at its own disk, find room, and start the job again at once.
            (Ok(End { cut: Some(Cut::DiskFull), .. }), _) => Err(Error::failed("the disk is full")),
            (Ok(end), _) if kind == Use::Checks => Ok(End { rewritten: worktree.rewritten()?, ..end }),
            (end, _) => end,
        }
    });
    let end = end.map(|end| End { is_clean: worktree.slot.is_clean, ..end });
    worktree.release().and(end)
}
