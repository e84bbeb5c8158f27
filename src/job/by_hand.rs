//! A program on the owner's terminal, in a worker's worktree and under a worker's rules: a build script, a hook or a
//! `.git` that the worker left there runs as soon as anyone works there.

use std::process::ExitStatus;

use super::call::Call;
use super::folder::{Folder, Launch};
use super::network::JobNetwork;
use super::{Job, Site, login, temp, trampoline};
use crate::engine::Agent;
use crate::error::{Context, Error, Result};
use crate::process::Tag;
use crate::{agent, gpu, process};

impl Site {
    /// `thread` is the agent and the role, where `argv` opens a thread.
    pub fn by_hand(&self, mut job: Job, argv: &[String], thread: Option<(&Agent, &str)>) -> Result<ExitStatus> {
        job.writable.push(job.worktree.clone());
        let credentials =
            thread.map(|(agent, role)| self.lend_credentials(&mut job, agent, role)).transpose()?.unwrap_or_default();
        let confined_agent = thread.filter(|_| self.confine);
        let extra_arguments = confined_agent.map(|(agent, _)| agent::get_confined_arguments(agent.kind, &job.folder));
        let argv = [argv, &extra_arguments.unwrap_or_default()].concat();
        let (mut spec, mut variables) = self.spec(&job, self.limits.worker)?;
        // No wrapper is there to take the GPU lock for it.
        if let Some(writable) = &mut spec.writable {
            writable.extend(Some(gpu::folder()).filter(|directory| directory.exists()));
        }
        spec.sandbox.runs_agent = true;
        let directory = Folder::new(&job.folder);
        let mut network = JobNetwork::start(&directory, &spec, &variables)?;
        network.prepare_command()?;
        variables.extend(network.variables.clone());
        spec.sandbox.readable.extend_from_slice(&credentials.readable_paths);
        variables.insert("PWD".into(), job.worktree.to_string_lossy().into_owned());
        variables.insert("TMPDIR".into(), spec.temp.to_string_lossy().into_owned());
        let call = Call {
            argv: argv.iter().map(Into::into).collect(),
            cwd: job.worktree.clone(),
            env: variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        };
        directory.record_launch(&Launch { spec, tag: Tag::for_job(), log_from: 0 })?;
        let (ended, end) = tokio::sync::oneshot::channel();
        let run = move || {
            let status = trampoline::build_foreground_command(&directory, &call, true).status();
            trampoline::fault(&directory).map_or(status.cannot("start the takeover"), Err)
        };
        std::thread::spawn(move || ended.send(run()));
        let (status, _) = process::event_loop()?.block_on(login::serve_credentials(credentials, end));
        temp::remove(&job.folder);
        status.map_err(|_| Error::failed("the takeover broke off"))?
    }
}
