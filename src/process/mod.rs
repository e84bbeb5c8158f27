//! The machine's processes as `/proc` shows them, and the trees that takim answers for.

mod bounded;
mod own;
mod reaper;
mod tag;
mod tree;

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::event::{PollFd, Timespec};
use rustix::process::{Pid, PidfdFlags, Signal};

use crate::error::{Error, Result};
use crate::files;
pub use bounded::{end_group, ends_within, output_within};
pub use own::{OWN_PROGRAM, event_loop, hidden, installed_program, variables};
pub use reaper::Reaper;
pub use tag::Tag;

/// A busy machine may never show the same processes twice.
const LISTINGS: usize = 32;

pub fn command(argv: &[OsString]) -> Result<Command> {
    let (program, arguments) = argv.split_first().ok_or_else(|| Error::failed("cannot run an empty command"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// Returns when one of `fds` is ready, a signal has come, or `timeout` has passed.
pub fn poll(fds: &mut [PollFd], timeout: Option<Duration>) {
    let timeout = timeout.and_then(|span| Timespec::try_from(span).ok());
    // Every caller looks again at what it waits for, so an early return is harmless.
    let _ = rustix::event::poll(fds, timeout.as_ref());
}

/// A process at the moment when it was read.
#[derive(Debug, Clone, Copy)]
pub struct Process {
    pub pid: u32,
    parent: u32,
    pub group: i32,
    /// Clock ticks since boot. With the pid, it names one process for good.
    started: u64,
    own_ticks: u64,
    children_ticks: u64,
    ignored_signals: u64,
    pub runnable: bool,
    ended: bool,
}

impl Process {
    pub fn read(pid: u32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name comes before, in brackets, and may hold any bytes.
        let rest = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let state = *fields.first()?;
        Some(Self {
            pid,
            parent: field(4)?.try_into().ok()?,
            group: field(5).and_then(|group| group.try_into().ok()).unwrap_or(0),
            started: field(22)?,
            own_ticks: field(14)? + field(15)?,
            children_ticks: field(16)? + field(17)?,
            ignored_signals: field(33)?,
            runnable: state == "R",
            // A process whose first thread has ended looks like a zombie while its other threads work on.
            ended: matches!(state, "Z" | "X") && field(20)? <= 1,
        })
    }

    /// Visits every process, then those that started meanwhile, so that none hides by forking and ending.
    fn visit_all(mut visit: impl FnMut(Self)) {
        let mut seen = HashSet::new();
        for _ in 0..LISTINGS {
            let entries = files::entries(Path::new("/proc"));
            let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            let new: Vec<u32> = pids.filter(|pid| seen.insert(*pid)).collect();
            if new.is_empty() {
                break;
            }
            new.into_iter().rev().filter_map(Self::read).for_each(&mut visit);
        }
    }

    /// This process, its parent, and so on, as far as they can be read.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |child| {
            let parent = |child: Self| Self::read(child.parent).filter(|parent| parent.started <= child.started);
            // A parent that has just ended has handed its children on.
            parent(*child).or_else(|| parent(Self::read(child.pid)?))
        })
    }

    pub fn arguments(self) -> Vec<OsString> {
        let line = std::fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        let words = line.strip_suffix(b"\0").into_iter().flat_map(|line| line.split(|byte| *byte == 0));
        words.map(|word| OsString::from_vec(word.to_vec())).collect()
    }

    /// Processor time used by it and by the children that it has waited for.
    pub fn cpu(self) -> Duration {
        from_ticks(self.own_ticks + self.children_ticks)
    }

    pub fn children_cpu(self) -> Duration {
        from_ticks(self.children_ticks)
    }

    pub fn ignores(self, signal: i32) -> bool {
        self.ignored_signals >> (signal - 1) & 1 == 1
    }

    /// Reaches this process or none, never a later one with the same pid.
    pub fn signal(self, signal: Signal) {
        if let Some(handle) = self.handle() {
            let _ = rustix::process::pidfd_send_signal(handle, signal);
        }
    }

    fn handle(self) -> Option<OwnedFd> {
        let pid = Pid::from_raw(self.pid.try_into().ok()?)?;
        let handle = rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok()?;
        (Self::read(self.pid)?.started == self.started).then_some(handle)
    }
}

fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}
