//! What a job's limits are measured with: its own clock, its signs of life, and the free disk.

use std::path::Path;
use std::time::{Duration, Instant};

use super::Spec;
use crate::process::Tag;

/// The job's time, which stands still while the job is queued.
///
/// `Instant` is `CLOCK_MONOTONIC`, so a suspended machine and a jump of the date do not count either.
pub struct Clock {
    start: Instant,
    queued_before: Duration,
    queued_since: Option<Instant>,
}

impl Clock {
    pub fn start() -> Self {
        Self { start: Instant::now(), queued_before: Duration::ZERO, queued_since: None }
    }

    pub fn now(&self) -> Duration {
        self.queued_since.unwrap_or_else(Instant::now).duration_since(self.start).saturating_sub(self.queued_before)
    }

    pub fn queued(&self) -> Duration {
        self.queued_before + self.queued_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn set_queued(&mut self, queued: bool) {
        self.queued_before = self.queued();
        self.queued_since = queued.then(Instant::now);
    }

    /// How long until the job's time is `then`, if it is moving.
    pub fn until(&self, then: Duration) -> Option<Duration> {
        self.queued_since.is_none().then(|| then.saturating_sub(self.now()))
    }
}

/// A tree is at work if it uses this part of one core over the idle limit. An event loop that ticks over uses less.
const BUSY_PART: u32 = 30;
const LOOKS_PER_LIMIT: u32 = 8;

/// How long a command has neither printed nor worked. The processes are looked at only while it is quiet.
pub struct Quiet {
    since: Duration,
    looked: Duration,
    /// The tree's processor time at the first look.
    baseline: Option<Duration>,
}

impl Quiet {
    pub fn since(now: Duration) -> Self {
        Self { since: now, looked: now, baseline: None }
    }

    pub fn next_look(&self, limit: Duration) -> Duration {
        self.looked.saturating_add(limit / LOOKS_PER_LIMIT).min(self.since.saturating_add(limit))
    }

    pub fn has_lasted(&mut self, limit: Duration, now: Duration, tag: Tag) -> bool {
        if now < self.next_look(limit) {
            return false;
        }
        self.looked = now;
        let tree = tag.tree();
        let is_wrapper = |pid| pid == std::process::id();
        let cpu = tree.iter().map(|it| if is_wrapper(it.pid) { it.children_cpu() } else { it.cpu() }).sum();
        if self.baseline.get_or_insert(cpu).abs_diff(cpu) > limit / BUSY_PART {
            (self.since, self.baseline) = (now, Some(cpu));
        }
        if now - self.since < limit {
            return false;
        }
        // On a crowded machine, wanting the processor is as good as using it.
        let starved = tree.iter().any(|it| it.runnable && !is_wrapper(it.pid));
        if starved {
            self.since += limit / LOOKS_PER_LIMIT;
        }
        !starved
    }
}

/// The free disk is looked at after this long, or this much output.
const DISK_PERIOD: Duration = Duration::from_secs(5);
const DISK_BYTES: usize = 4 << 20;

/// When the free disk is next looked at.
pub struct DiskWatch {
    looked: Instant,
    pub written: usize,
}

impl DiskWatch {
    pub fn start() -> Self {
        Self { looked: Instant::now(), written: 0 }
    }

    pub fn due_in(&self) -> Duration {
        if self.written >= DISK_BYTES { Duration::ZERO } else { DISK_PERIOD.saturating_sub(self.looked.elapsed()) }
    }
}

pub fn is_disk_full(spec: &Spec) -> bool {
    [&spec.log, &spec.worktree].iter().any(|path| is_full(path, spec.free_disk_bytes))
}

/// Whether the disk of `path` has less than `free_bytes` left, or nothing at all.
pub fn is_full(path: &Path, free_bytes: u64) -> bool {
    let free = path.ancestors().find_map(|path| fs4::available_space(path).ok());
    free.is_some_and(|free| free < free_bytes.max(1))
}

/// What is free on the disk of `path`, and the floor below which a run pauses.
pub fn free_disk(path: &Path, configured: Option<u64>) -> (u64, u64) {
    let disk = path.ancestors().find_map(|path| fs4::statvfs(path).ok());
    let (free, total) = disk.map_or((u64::MAX, u64::MAX), |disk| (disk.available_space(), disk.total_space()));
    (free, configured.unwrap_or((total / 20).min(512 << 20)))
}
