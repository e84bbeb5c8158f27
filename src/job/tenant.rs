//! The GPU tenant: a process that queues for one command, runs it, and holds the device until all it started has ended.
//!
//! Its standard input is a socket to its caller. If the caller dies, it ends the command. In a job, the wrapper starts
//! it and reads its notes too, on standard output.

use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};
use signal_hook::consts::SIGTERM;

use super::call::{Call, FROM_TERMINAL, Note};
use super::folder::Folder;
use super::trampoline;
use crate::error::{Context, Result};
use crate::gpu::{self, Device, Lease, Vacancy, Waiter};
use crate::process::{self, Process, Reaper};

pub const SUBCOMMAND: &str = "__gpu";

struct Tenant {
    job: Option<Folder>,
    caller: UnixStream,
    caller_pid: u32,
    caller_gone: bool,
    /// The signal that the caller passed on last, until it is dealt with.
    passed: Option<u8>,
    reaper: Reaper,
}

/// Starts a tenant for whoever is at the other end of `caller`.
pub fn command(job: Option<&Folder>, caller: UnixStream) -> Command {
    let mut command = process::hidden(process::OWN_PROGRAM, SUBCOMMAND);
    command.args(job.map(Folder::path)).stdin(OwnedFd::from(caller)).stdout(Stdio::null()).stderr(Stdio::null());
    // Out of reach of the terminal's signals, and of a kill of the caller's whole group.
    command.process_group(0);
    command
}

pub fn main(job: Option<Folder>) -> Option<ExitCode> {
    let caller = UnixStream::from(rustix::stdio::stdin().try_clone_to_owned().ok()?);
    let last = Tenant::new(job, caller.try_clone().ok()?).and_then(Tenant::serve);
    tell(&caller, &last.unwrap_or_else(Note::Failed));
    Some(ExitCode::SUCCESS)
}

fn tell(caller: &UnixStream, note: &Note) {
    note.send(std::io::stdout());
    note.send(caller);
}

impl Tenant {
    fn new(job: Option<Folder>, caller: UnixStream) -> Result<Self> {
        rustix::thread::set_name(c"takim-gpu").cannot("name the GPU tenant")?;
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM)).cannot("tie the tenant to its parent")?;
        let peer = rustix::net::sockopt::socket_peercred(&caller).cannot("tell who asks for the GPU")?;
        let caller_pid = peer.pid.as_raw_pid().cast_unsigned();
        Ok(Self { job, caller, caller_pid, caller_gone: false, passed: None, reaper: Reaper::new(&[SIGTERM])? })
    }

    fn serve(mut self) -> Result<Note> {
        let (call, stdio) = Call::receive(&self.caller).cannot("read the command for the GPU")?;
        let label = match &self.job {
            Some(job) => job.launched()?.spec.label,
            // Every user can read a ticket.
            None => {
                let text = |it: &std::ffi::OsString| it.to_string_lossy().into_owned();
                let variables: super::Variables =
                    call.env.iter().map(|(name, value)| (text(name), text(value))).collect();
                crate::secret::Mask::with_files(&variables, &[]).apply_with_shapes(&text(&call.argv.join(" ".as_ref())))
            }
        };
        // A caller in a job can choose among the job's devices, and no others.
        let callers = call.env.iter().rfind(|(name, _)| name == gpu::VISIBLE).map(|(_, list)| list.clone());
        let visible = std::env::var_os(gpu::VISIBLE).into_iter().chain(callers);
        let devices = gpu::allowed(&visible.map(|list| list.to_string_lossy().into_owned()).collect::<Vec<_>>())?;
        let waiter = Waiter::join(&label, self.caller_pid, &devices)?;
        let Some(vacancy) = self.await_vacancy(&waiter, devices)? else {
            let wait_status = self.passed.map_or(SIGTERM, |passed| (passed & !FROM_TERMINAL).into());
            return Ok(Note::Ended { wait_status, released: self.passed.is_none() });
        };
        let lease = waiter.take(vacancy)?;
        let ran = self.run(call, stdio, &lease);
        let released = self.reaper.told_to_end();
        while !self.reaper.sweep(lease.tag())? {
            process::poll(&mut [PollFd::new(&self.reaper, PollFlags::IN)], None);
        }
        lease.release();
        if let Some(error) = ran.err().or_else(|| trampoline::fault(self.job.as_ref()?)) {
            return Ok(Note::CannotRun(error));
        }
        Ok(Note::Ended { wait_status: self.reaper.status().map_or(SIGTERM, ExitStatusExt::into_raw), released })
    }

    /// `None` if the command is no longer wanted.
    fn await_vacancy(&mut self, waiter: &Waiter, devices: Vec<Device>) -> Result<Option<Vacancy>> {
        let mut vacancy = devices.iter().find_map(|device| waiter.vacancy(device).transpose()).transpose()?;
        let mut waits = Vec::new();
        if vacancy.is_none() {
            tell(&self.caller, &Note::Queued);
            waits.extend(devices.into_iter().map(|device| self.reaper.background(waiter.await_vacancy(device))));
        }
        self.step(Some(Duration::ZERO));
        while self.is_wanted() && self.passed.is_none() {
            vacancy = vacancy.map(Ok).or_else(|| waits.iter().find_map(|wait| wait.try_recv().ok())).transpose()?;
            if vacancy.is_some() {
                return Ok(vacancy);
            }
            self.step(None);
        }
        Ok(None)
    }

    /// Returns when the command has exited or must be ended.
    fn run(&mut self, mut call: Call, [stdin, stdout, stderr]: [OwnedFd; 3], lease: &Lease) -> Result<()> {
        let visible = lease.device().visible().map(|id| (gpu::VISIBLE.into(), id.into()));
        call.env.extend(visible.clone());
        let mut command = match &self.job {
            Some(job) => trampoline::command(job, &call, true),
            None => {
                // The folder and the environment are the caller's already. In its group, the terminal is too.
                let group = Process::read(self.caller_pid).map_or(0, |caller| caller.group);
                let mut command = process::command(&call.argv)?;
                command.envs(visible).process_group(group);
                command
            }
        };
        tell(&self.caller, &Note::Started { device: lease.device().to_string(), tag: lease.tag() });
        let child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
        let child = child.cannot(format_args!("run {}", command.get_program().display()))?;
        drop(command);
        self.reaper.watch(&child);
        // Until the child is reaped, its pid can be no other process's or group's.
        let pid = Pid::from_child(&child);
        while self.reaper.status().is_none() && self.is_wanted() {
            if let Some(passed) = self.passed.take() {
                self.pass_on(passed, pid);
            }
            self.step(None);
        }
        Ok(())
    }

    fn pass_on(&self, passed: u8, command: Pid) {
        let Some(signal) = Signal::from_named_raw((passed & !FROM_TERMINAL).into()) else { return };
        let _ = match self.job {
            Some(_) => rustix::process::kill_process_group(command, signal),
            None if passed & FROM_TERMINAL != 0 => Ok(()),
            None => rustix::process::kill_process(command, signal),
        };
    }

    fn is_wanted(&self) -> bool {
        !self.caller_gone && !self.reaper.told_to_end()
    }

    /// Waits until something happens.
    fn step(&mut self, timeout: Option<Duration>) {
        let mut fds = [self.caller.as_fd(), self.reaper.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        process::poll(&mut fds, timeout);
        if !fds[0].revents().is_empty() {
            let mut signal = [0];
            self.passed = self.caller.read_exact(&mut signal).ok().map(|()| signal[0]);
            self.caller_gone = self.passed.is_none();
        }
        self.reaper.reap();
    }
}
