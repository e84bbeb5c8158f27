//! Looking into a project's run from outside: its journal, its processes, and the signs that its scripts leave.

use std::path::PathBuf;

use rustix::process::Signal;
use takim::engine::{Run, RunId};
use takim::journal::Journal;

use crate::project::*;

/// A line of a script that makes `$SHARED/here`, and then waits for `$SHARED/go`.
pub const RENDEZVOUS: &str = "touch $SHARED/here; until [ -e $SHARED/go ]; do sleep 0.02; done";

pub const SUPERVISOR: &str = "takim __supervisor";
pub const KEEPER: &str = "takim __keeper";
pub const WRAPPER: &str = "takim __job";

impl Project {
    /// With those settings committed, and that worker.
    pub fn set_up(settings: &str, worker: &str) -> Self {
        let project = Self::new();
        project.configure(settings).worker(worker).sh("git commit -qam Settings --allow-empty");
        project
    }

    /// What takim keeps for this repository.
    pub fn state_folder(&self) -> PathBuf {
        let paths = std::fs::read_dir(&self.env["TAKIM_HOME"]).unwrap().map(|entry| entry.unwrap().path());
        paths.into_iter().find(|path| path.is_dir()).unwrap()
    }

    pub fn journal_file(&self) -> PathBuf {
        self.state_folder().join("journal.sqlite")
    }

    pub fn replayed(&self, id: &str) -> Run {
        Journal::open(&self.journal_file()).unwrap().run(&RunId::new(id)).unwrap()
    }

    /// The content of a file in `$SHARED`, once there is one.
    #[track_caller]
    pub fn sign(&self, name: &str) -> String {
        eventually(name, || std::fs::read_to_string(self.shared(name)).ok())
    }

    pub fn give_sign(&self, name: &str) {
        self.write(self.shared(name), "");
    }

    /// This project's processes whose command line starts so, less the forks of them that have yet to run a program.
    pub fn pids(&self, start: &str) -> Vec<i32> {
        let all: Vec<i32> =
            self.processes().into_iter().filter(|(_, line)| line.starts_with(start)).map(|(pid, _)| pid).collect();
        let parent = |pid: &i32| -> Option<i32> {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            status.split_once("PPid:")?.1.split_whitespace().next()?.parse().ok()
        };
        all.iter().copied().filter(|pid| parent(pid).is_some_and(|parent| !all.contains(&parent))).collect()
    }

    #[track_caller]
    pub fn pid(&self, start: &str) -> i32 {
        eventually(start, || self.pids(start).pop())
    }

    /// Kills the supervisor or the keeper, and waits for the next one.
    #[track_caller]
    pub fn kill_and_see_replaced(&self, start: &str) {
        let old = self.pid(start);
        send(old, Signal::KILL);
        eventually("another takes its place", || self.pids(start).into_iter().find(|new| *new != old));
        // A supervisor answers only once it and its keeper have met.
        self.plan(&[("idle", "b")]);
    }

    /// git goes before its parent, or the kernel would send it SIGHUP, and it would tidy up.
    pub fn cut_the_power(&self) {
        self.processes().iter().for_each(|(pid, _)| send(*pid, Signal::STOP));
        let gits = self.processes().into_iter().filter(|(_, line)| line.starts_with("git "));
        gits.for_each(|(pid, _)| send(pid, Signal::KILL));
        self.kill_everything();
    }

    #[track_caller]
    pub fn comes_to_rest(&self) {
        eventually("no process is left", || self.processes().is_empty().then_some(()));
    }

    /// Sees the run verified, and merges it.
    #[track_caller]
    pub fn see_merged(&self, id: &str) {
        self.wait(id).exits(0);
        self.merge(id).exits(0);
        assert_eq!(self.status(id)["state"], "merged");
    }

    /// A file of the work that was saved for the run's first task.
    #[track_caller]
    pub fn saved_file(&self, id: &str, path: &str) -> String {
        let status = self.status(id);
        let reference = status["tasks"][0]["saved"]["reference"].as_str().unwrap_or_else(|| panic!("{status:#}"));
        self.sh(&format!("git show {reference}:{path}"))
    }
}
