//! The wrapper: one process for each job, which runs its commands, keeps their output and ends all that they start.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::call::{Call, Note};
use super::folder::{Folder, Launch};
use super::inbox::Inbox;
use super::limits::{Clock, DiskWatch, Quiet, is_disk_full};
use super::log::LogPosition;
use super::output::Output;
use super::tenants::Tenants;
use super::test_capture::{self, TestCapture};
use super::{Command, End, Exit, Spec, trampoline};
use crate::agent::Signal;
use crate::engine::Cut;
use crate::error::{Context, Result};
use crate::platform::sandbox::MetadataSnapshot;
use crate::process::{self, Reaper, Tag};

pub const SUBCOMMAND: &str = "__job";

/// How long an agent may stay idle after its result.
const LINGER: Duration = Duration::from_secs(30);

struct Wrapper<'a> {
    folder: &'a Folder,
    spec: &'a Spec,
    tag: Tag,
    reaper: Reaper,
    output: Output,
    clock: Clock,
    quiet: Quiet,
    disk: DiskWatch,
    tenants: Tenants,
    inbox: Option<Inbox>,
    /// The first reason from outside to end the job. It counts only if it cuts something short.
    interrupt: Option<Cut>,
    end: &'a mut End,
}

pub fn main(folder: &Folder) -> ExitCode {
    let mut end = End::default();
    if let Err(error) = folder.launched().and_then(|launch| wrap(folder, &launch, &mut end)) {
        end.fault.get_or_insert(error.in_full());
    }
    if folder.record_end(&end).is_err() {
        folder.mark_disk_full();
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn wrap(folder: &Folder, launch: &Launch, end: &mut End) -> Result<()> {
    let Launch { spec, tag, log_from } = launch;
    end.log_from = *log_from;
    rustix::process::setsid().cannot("give the job a session")?;
    rustix::thread::set_name(c"takim-job").cannot("name the wrapper")?;
    // The wrapper wears the tag itself, so that no process of the job is ever without it.
    tag.wear()?;
    if is_disk_full(spec) {
        end.cut = Some(Cut::DiskFull);
        return Ok(());
    }
    let mut wrapper = Wrapper {
        folder,
        spec,
        tag: *tag,
        reaper: Reaper::new(&[SIGTERM, SIGHUP, SIGINT])?,
        output: Output::open(folder, spec)?,
        clock: Clock::start(),
        quiet: Quiet::since(Duration::ZERO),
        disk: DiskWatch::start(),
        tenants: Tenants::listen(folder)?,
        inbox: None,
        interrupt: None,
        end,
    };
    let metadata_before = MetadataSnapshot::capture(&spec.sandbox.watched);
    let result = wrapper.run_all();
    wrapper.end.changed_metadata = metadata_before.list_changes();
    wrapper.end.queued = wrapper.clock.queued();
    wrapper.end.device = wrapper.tenants.device;
    result
}

impl Wrapper<'_> {
    fn run_all(&mut self) -> Result<()> {
        let path = self.folder.path_with_takim()?;
        let mut shared_wall = self.spec.wall;
        for command in &self.spec.commands {
            let exit = self.run(command, &path, command.wall.unwrap_or(shared_wall))?;
            self.end.exits.extend(exit);
            let Some(Exit { code: Some(0), took }) = exit else {
                // A command that fails on a full disk, or as the machine shuts down, is not to blame.
                self.look_at_disk();
                self.end.cut = self.end.cut.or(self.interrupt);
                break;
            };
            if self.end.cut.is_some() || self.end.fault.is_some() {
                break;
            }
            if command.wall.is_none() {
                shared_wall = shared_wall.saturating_sub(took);
            }
        }
        Ok(())
    }

    /// `None` if the job was interrupted before the command started.
    fn run(&mut self, command: &Command, path: &OsString, wall: Duration) -> Result<Option<Exit>> {
        let _turn = command.one_at_a_time.clone().map(|file| self.take_turn(file)).transpose()?;
        self.step(Some(Duration::ZERO));
        if self.interrupt.is_some() {
            return Ok(None);
        }
        if let Some(banner) = &command.banner {
            self.write(|output| output.say(banner));
        }
        // A capture that cannot be prepared, as on a full disk, leaves the command to run without a report.
        let capture = command.test_capture.and_then(|mode| {
            Some((TestCapture::prepare(self.spec, mode, path).ok()?, self.output.get_log_position().ok()?))
        });
        let started = self.clock.now();
        self.spawn(command, path, capture.as_ref().map_or(&[], |(capture, _)| &capture.variables))?;
        self.tenants.open = true;
        let cut = self.watch(started.saturating_add(wall));
        (self.tenants.open, self.inbox) = (false, None);
        self.end.cut = self.end.cut.or(cut);
        let took = self.clock.now() - started;
        while !self.reaper.sweep(self.tag)? {
            self.step(None);
        }
        self.write(Output::drain);
        if let Some((capture, log_start)) = &capture {
            self.add_test_report(capture, log_start, took);
        }
        self.tenants.serve()?;
        self.clock.set_queued(false);
        let exit = |status: Option<ExitStatus>| Exit { code: status.and_then(|status| status.code()), took };
        if !command.gpu {
            return trampoline::fault(self.folder).map_or(Ok(Some(exit(self.reaper.status()))), Err);
        }
        // A command that was ended under it has not failed.
        let (status, cut) = match self.tenants.outcome.take() {
            Some(Note::CannotRun(error) | Note::Failed(error)) => return Err(error),
            Some(Note::Ended { wait_status, released }) => {
                (Some(ExitStatus::from_raw(wait_status)), released.then_some(Cut::Stopped))
            }
            _ => (None, Some(Cut::Lost)),
        };
        self.end.cut = self.end.cut.or(cut.map(|cut| self.interrupt.unwrap_or(cut)));
        Ok(self.tenants.device.is_some().then(|| exit(status)))
    }

    /// Adds the report of the command that has just ended, unless the log has lost some of its output.
    fn add_test_report(&mut self, capture: &TestCapture, log_start: &LogPosition, duration: Duration) {
        let Ok(log_end) = self.output.get_log_position() else { return };
        if log_end.cut_bytes != log_start.cut_bytes || self.end.fault.is_some() {
            return;
        }
        if let Some(report) = capture.read_report(log_start.offset..log_end.offset, duration) {
            test_capture::add_report(&mut self.end.test_reports, self.end.exits.len(), report);
        }
    }

    fn spawn(&mut self, command: &Command, path: &OsString, variables: &[(&str, OsString)]) -> Result<()> {
        let Spec { worktree, temp, stdin, .. } = self.spec;
        let stdin = stdin.as_deref().unwrap_or(Path::new("/dev/null"));
        let mut stdin = File::open(stdin).cannot(format_args!("read {}", stdin.display()))?;
        if self.spec.listens {
            let (inbox, reader) = Inbox::open(self.folder.path(), stdin).cannot("make the agent's inbox")?;
            (self.inbox, stdin) = (Some(inbox), reader);
        }
        let [stdout, stderr] = self.output.new_pipes().cannot("make a pipe")?;
        let own = [("PATH", path.as_os_str()), ("TMPDIR", temp.as_os_str()), ("PWD", worktree.as_os_str())];
        let own = own.into_iter().chain(variables.iter().map(|(name, value)| (*name, value.as_os_str())));
        let env = std::env::vars_os().chain(own.map(|(name, value)| (name.into(), value.into()))).collect();
        let call = Call { argv: command.argv.iter().map(Into::into).collect(), cwd: worktree.clone(), env };
        let child = if command.gpu {
            self.tenants.call(&call, [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()])
        } else {
            trampoline::command(self.folder, &call, false).stdin(stdin).stdout(stdout).stderr(stderr).spawn()
        };
        self.reaper.watch(&child.cannot(format_args!("run {}", command.argv.first().map_or("", String::as_str)))?);
        Ok(())
    }

    /// Returns when the command has exited or must be ended.
    fn watch(&mut self, deadline: Duration) -> Option<Cut> {
        self.quiet = Quiet::since(self.clock.now());
        while self.reaper.status().is_none() && self.end.fault.is_none() {
            let finished = match self.output.signal() {
                Signal::Stop => return None,
                Signal::Finished => true,
                Signal::Going => false,
            };
            self.inbox.take_if(|_| finished);
            let idle = if finished { self.spec.idle.min(LINGER) } else { self.spec.idle };
            let now = self.clock.now();
            if self.interrupt.is_some() {
                return self.interrupt;
            } else if now >= deadline {
                return (!finished).then_some(Cut::TimedOut);
            } else if self.quiet.has_lasted(idle, now, self.tag) {
                return (!finished).then_some(Cut::Stalled);
            }
            self.step(self.clock.until(deadline.min(self.quiet.next_look(idle))));
        }
        None
    }

    /// `None` if the job was interrupted while it waited.
    fn take_turn(&mut self, path: PathBuf) -> Result<Option<File>> {
        let locked = self.reaper.background(move || {
            let file = File::options().create(true).append(true).open(&path);
            file.and_then(|file| fs4::FileExt::lock(&file).map(|()| file))
                .cannot(format_args!("lock {}", path.display()))
        });
        self.clock.set_queued(true);
        let turn = loop {
            match locked.try_recv() {
                Ok(file) => break file.map(Some),
                Err(_) if self.interrupt.is_some() => break Ok(None),
                Err(_) => self.step(None),
            }
        };
        self.clock.set_queued(false);
        turn
    }

    /// Waits until something happens, for at most `timeout`, and deals with it.
    fn step(&mut self, timeout: Option<Duration>) {
        let stop_pipe = rustix::stdio::stdin();
        let sources = [stop_pipe, self.reaper.as_fd()].into_iter().chain(self.output.pipes());
        let sources = sources.chain(self.tenants.sources());
        let mut fds: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        process::poll(&mut fds, Some(self.disk.due_in().min(timeout.unwrap_or(Duration::MAX))));
        let ready = |fd: &PollFd| !fd.revents().is_empty();
        let (stopped, woken) = (ready(&fds[0]), ready(&fds[1]));
        let gpu_news = fds[2 + self.output.pipes().count()..].iter().any(ready);
        if let Some(moved @ 1..) = self.write(Output::pump) {
            self.quiet = Quiet::since(self.clock.now());
            self.disk.written += moved;
        }
        if gpu_news {
            if let Err(error) = self.tenants.serve() {
                self.end.fault.get_or_insert(error.in_full());
            }
            self.clock.set_queued(self.tenants.are_queued());
        }
        if woken {
            self.reaper.reap();
        }
        if stopped {
            let _ = rustix::io::read(stop_pipe, &mut [0; 64]);
            self.interrupt.get_or_insert(Cut::Stopped);
        }
        if self.reaper.told_to_end() {
            self.interrupt.get_or_insert(Cut::Lost);
        }
        if self.disk.due_in().is_zero() {
            self.look_at_disk();
        }
    }

    fn look_at_disk(&mut self) {
        self.disk = DiskWatch::start();
        if is_disk_full(self.spec) {
            // A job that is being ended may have its last words, but not the rest of the disk.
            if self.interrupt.is_some() {
                self.output.close_pipes();
                self.end.cut = self.end.cut.or(self.interrupt);
            }
            self.interrupt.get_or_insert(Cut::DiskFull);
        }
    }

    /// Output that cannot be kept ends the job, whatever its command goes on to do.
    fn write<T>(&mut self, write: impl FnOnce(&mut Output) -> io::Result<T>) -> Option<T> {
        let error = match write(&mut self.output) {
            Ok(written) => return Some(written),
            Err(error) => error,
        };
        self.output.close_pipes();
        if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) {
            self.interrupt.get_or_insert(Cut::DiskFull);
            self.end.cut.get_or_insert(Cut::DiskFull);
        } else {
            self.end.fault.get_or_insert(format!("cannot write {}: {error}", self.spec.log.display()));
        }
        None
    }
}
