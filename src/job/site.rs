//! The one way to start a job for a run: with the run's environment, confinement and limits.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

use super::environment::Variables;
use super::login::Credentials;
use super::secret_access::filter_secrets;
use super::{Command, End, RAW, STDERR, Spec, check_environment, imports, isolation, limits, login, tail, temp, tools};
use crate::agent::{self, LentHome};
use crate::engine::{
    Agent, Cut, Limits, Plan, Role, RoleKind, SandboxSettings, SecretPolicy, Thread, TurnEnd, TurnResult,
};
use crate::error::Result;
use crate::files;
use crate::home::Home;
use crate::platform::sandbox::SandboxPolicy;
use crate::secret::Mask;

/// The `Job::cache` of checks and hardware gates.
pub const CHECKS_CACHE: &str = "checks";

/// What all the jobs of a run share.
#[derive(Clone)]
pub struct Site {
    pub caches: PathBuf,
    /// The owner's, unless that is on another machine.
    pub checkout: Option<PathBuf>,
    /// With every secret, so that all are masked. A job gets those that `secret_policy` passes.
    pub variables: Variables,
    pub secret_policy: SecretPolicy,
    pub env_files: Vec<PathBuf>,
    pub confine: bool,
    pub writable: Vec<PathBuf>,
    pub sandbox: SandboxSettings,
    pub limits: Limits,
    /// Turns true when the job should end.
    pub stop: watch::Receiver<bool>,
    /// False to adopt a job that was started, and start none.
    pub may_start: bool,
}

pub struct Job {
    pub folder: PathBuf,
    pub label: String,
    pub worktree: PathBuf,
    pub log: PathBuf,
    /// Workers and checks have caches apart, so that no worker can prepare what a check will find.
    pub cache: &'static str,
    pub writable: Vec<PathBuf>,
    pub variables: Variables,
}

pub struct Ask<'a> {
    pub agent: &'a Agent,
    pub role: &'a Role,
    pub prompt: &'a str,
    pub thread: Option<&'a Thread>,
    pub images: &'a [PathBuf],
    /// Other paths in takim's state directory that `prompt` names. The sandbox hides the rest of it.
    pub referenced_paths: &'a [PathBuf],
    pub budget_usd: Option<f64>,
    pub schema: Option<&'a str>,
}

impl Command {
    pub fn shell(script: &str) -> Self {
        let banner = format!("$ {}", crate::text::one_line(script, 400));
        Self { argv: ["sh", "-c", script].map(str::to_owned).into(), banner: Some(banner), ..Self::default() }
    }
}

impl Site {
    pub fn new(home: &Home, plan: &Plan, variables: Variables) -> Self {
        Self {
            caches: home.folder().join("cache"),
            checkout: Some(plan.checkout.clone()),
            variables,
            secret_policy: SecretPolicy::from_plan(plan),
            env_files: plan.env_files.clone(),
            confine: plan.confine,
            writable: plan.writable.clone(),
            sandbox: plan.sandbox.clone(),
            limits: plan.limits.clone(),
            stop: watch::channel(false).1,
            may_start: true,
        }
    }

    pub fn mask(&self) -> Mask {
        Mask::with_files(&self.variables, &self.env_files)
    }

    /// Runs commands that may write in the worktree, or waits for them if they were started before.
    pub async fn commands(&self, mut job: Job, commands: Vec<Command>, stdin: Option<PathBuf>) -> Result<End> {
        job.writable.push(job.worktree.clone());
        self.read_only_commands(job, commands, stdin).await
    }

    pub async fn read_only_commands(&self, job: Job, commands: Vec<Command>, stdin: Option<PathBuf>) -> Result<End> {
        let end = match self.adopt(&job).await? {
            Some(end) => end,
            None => {
                let (mut spec, variables) = self.spec(&job, self.limits.checks)?;
                (spec.commands, spec.stdin) = (commands, stdin);
                super::run(&job.folder, &spec, &variables, self.stopped()).await?
            }
        };
        self.scrub(self.mask(), vec![(job.log, end.log_from)]).await;
        temp::remove(&job.folder);
        Ok(end)
    }

    /// Runs one turn of an agent, or waits for it if it was started before.
    pub async fn turn(&self, mut job: Job, ask: Ask<'_>, banner: Option<String>) -> Result<TurnResult> {
        // A command's report is in its temp folder, which is gone once the turn has been concluded.
        let concluded = job.folder.join("result.json");
        if let Some(result) = files::read_json(&concluded)? {
            temp::remove(&job.folder);
            return Ok(result);
        }
        let Ask { agent, role, prompt, thread, images, referenced_paths, budget_usd, schema } = ask;
        job.writable.extend((role.kind == RoleKind::Writes).then(|| job.worktree.clone()));
        let login_version = agent::read_login_version(agent.kind, &self.variables);
        let credentials = self.lend_credentials(&mut job, agent, &role.name)?;
        let (mut spec, mut env) = self.spec(&job, self.limits.worker)?;
        spec.sandbox.readable.extend([images, referenced_paths, &credentials.readable_paths].concat());
        let (temp, own) = (spec.temp.clone(), env.clone());
        let (worktree, folder, confined) = (&job.worktree, &job.folder, self.confine);
        let turn = agent::Turn {
            agent,
            role,
            prompt,
            thread,
            worktree,
            folder,
            temp: &temp,
            images,
            budget_usd,
            schema,
            confined,
            env: &own,
        };
        let run = async {
            if let Some(end) = self.adopt(&job).await? {
                return Ok(end);
            }
            let mut launch = agent::launch(&turn)?;
            agent::hide_login_from_tools(&turn, &mut launch, |name| self.secret_policy.is_shared(name))?;
            env.extend(launch.env);
            spec.sandbox.runs_agent = true;
            spec.listens = agent::message(agent.kind, "").is_some();
            spec.commands = vec![Command { argv: launch.argv, banner, ..Command::default() }];
            (spec.stdin, spec.events) = (Some(launch.stdin), (agent.kind.is_cli()).then(|| agent.clone()));
            super::run(folder, &spec, &env, self.stopped()).await
        };
        let run = super::token_limit::enforce_token_limit(agent::TokenMeter::for_turn(&turn), folder, run);
        let (end, helper_outputs) = login::serve_credentials(credentials, run).await;
        let end = end?;

        let mut result = agent::conclude(&turn, end.exits.last().and_then(|exit| exit.code), end.cut, Timestamp::now());
        result.changed_metadata = end.changed_metadata.clone();
        if let Some(fault) = end.fault.clone().filter(|_| result.end != TurnEnd::Finished) {
            result.end = TurnEnd::Failed(fault);
        }
        if result.report.summary.is_empty() && (schema.is_none() || result.end != TurnEnd::Finished) {
            result.report.summary = tail(&job.log, &end);
        }
        if let (TurnEnd::Account(_), Some(version)) = (&result.end, &login_version)
            && login::wait_for_renewal(agent.kind, &self.variables, version).await
        {
            result.end = TurnEnd::LoginRenewed;
        }
        let mask = self.mask().with_helper_outputs(&helper_outputs);
        if let TurnEnd::Failed(text)
        | TurnEnd::Server(text)
        | TurnEnd::Account(text)
        | TurnEnd::Limit { message: text, .. } = &mut result.end
        {
            *text = mask.apply(text).into_owned();
        }
        result.report.summary = mask.apply(&result.report.summary).into_owned();
        for text in [&mut result.report.question, &mut result.report.parse_error].into_iter().flatten() {
            *text = mask.apply(text).into_owned();
        }
        self.scrub(mask, vec![(job.log.clone(), end.log_from), (folder.join(RAW), 0), (folder.join(STDERR), 0)]).await;
        if files::write_json(&concluded, &result).is_ok() {
            temp::remove(folder);
        }
        Ok(result)
    }

    /// Gives `job` the keys, the login and the provider's files of `agent`.
    ///
    /// Each role of a run has a home of its own, so that no worker can prepare what its reviewer will find.
    pub(super) fn lend_credentials(&self, job: &mut Job, agent: &Agent, role: &str) -> Result<Credentials> {
        let (_, mut secrets) = super::split(&self.variables);
        secrets.retain(|name, _| {
            self.secret_policy.is_passed_to_agent(name, agent) && !self.secret_policy.is_shared(name)
        });
        job.variables.extend(secrets);
        if !self.confine {
            return Ok(Credentials::default());
        }
        let kind = agent.kind;
        let folder = job.folder.with_file_name(format!("home-{kind:?}-{role}").to_lowercase().replace('/', "-"));
        let backups = self.caches.with_file_name(agent::LOGIN_BACKUP_DIRECTORY);
        let home = LentHome::at(&folder, &self.caches.join("logins"), &backups, kind, &self.variables)?;
        let Some(mut home) = home else { return Ok(Credentials::default()) };
        let relays = home.add_provider(&job.folder, &backups, kind, &self.variables)?;
        job.variables.extend(home.variables);
        job.writable.extend(home.writable);
        Ok(Credentials { login: Some(home.login), relays, readable_paths: home.readable })
    }

    /// Whoever reads these files later may not have the secrets to mask them with.
    async fn scrub(&self, mask: Mask, files: Vec<(PathBuf, u64)>) {
        let mask = mask.distinctive();
        let scrub = move || {
            for (file, from) in files.iter().filter(|(file, _)| file.exists()) {
                let _ = mask.scrub(file, *from).inspect_err(|error| tracing::warn!("{}: {error}", file.display()));
            }
        };
        let _ = tokio::task::spawn_blocking(scrub).await;
    }

    pub fn is_disk_full(&self, path: &Path) -> bool {
        limits::is_full(path, limits::free_disk(path, self.limits.free_disk_bytes).1)
    }

    /// `None` if the job is still to be started.
    async fn adopt(&self, job: &Job) -> Result<Option<End>> {
        let unstarted = || {
            let log_from = job.log.metadata().map_or(0, |log| log.len());
            (*self.stop.borrow() || !self.may_start).then(|| End {
                cut: Some(Cut::Stopped),
                log_from,
                ..End::default()
            })
        };
        Ok(super::adopt(&job.folder, self.stopped()).await?.or_else(unstarted))
    }

    pub(super) async fn stopped(&self) {
        if self.stop.clone().wait_for(|stop| *stop).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    pub(super) fn spec(&self, job: &Job, wall: Duration) -> Result<(Spec, Variables)> {
        files::private_folder(&job.folder)?;
        job.log.parent().map(files::private_folder).transpose()?;
        let mut variables = filter_secrets(&self.variables, |name| self.secret_policy.is_shared(name));
        let temp = temp::make(&job.folder)?;
        let cache = self.caches.join(job.cache);
        let mut sandbox = SandboxPolicy::default();
        if self.confine {
            tools::redirect(&mut variables, &cache, &temp, &job.worktree, &self.sandbox)?;
            sandbox = isolation::prepare_sandbox(self, job, &temp, &mut variables)?;
        }
        let mut writable = [&self.writable[..], &job.writable, &[cache]].concat();
        // The precondition shares the cache, but runs read-only in the owner's checkout.
        if job.cache == CHECKS_CACHE && job.writable.contains(&job.worktree) {
            check_environment::keep_builds_in_worktree(&mut variables);
            if self.confine {
                writable.push(check_environment::redirect_cache_home(&mut variables, &job.worktree)?);
            }
        }
        self.checkout.iter().for_each(|checkout| imports::redirect(&mut variables, checkout, &job.worktree));
        variables.extend(job.variables.clone());
        let spec = Spec {
            label: job.label.clone(),
            worktree: job.worktree.clone(),
            temp,
            commands: Vec::new(),
            stdin: None,
            listens: false,
            log: job.log.clone(),
            events: None,
            writable: self.confine.then_some(writable),
            sandbox,
            wall,
            idle: self.limits.idle,
            log_bytes: self.limits.log_bytes,
            free_disk_bytes: limits::free_disk(&job.worktree, self.limits.free_disk_bytes).1,
        };
        Ok((spec, variables))
    }
}
