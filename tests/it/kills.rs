//! Seeded runs in which real processes get SIGKILL at random moments. `TAKIM_KILLS` says how many runs, and
//! `TAKIM_KILLS_FROM` the first seed. A seed fixes the victims and the events that they die after, not the scheduler.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use takim::engine::{Action, Step, TurnEnd};
use takim::journal::Journal;

use crate::probe::*;
use crate::project::*;

/// Each attempt leaves a file of its own, says so, and leaves a process behind.
const WORKER: &str = r#"file=$TAKIM_TASK/left-by-$TAKIM_ATTEMPT
echo work > $file; echo $file >> $SHARED/left
setsid sleep 600 & sleep 0.05"#;
const AGENT: &str = "sh /";
const GIT: &str = "git -c core.hooksPath";
const EVERYTHING: &str = "everything";

struct Night<'a> {
    project: &'a Project,
    id: String,
    random: Rng,
    /// How many kills may have cut a job short.
    cuts: usize,
}

impl Night<'_> {
    fn events(&self) -> i64 {
        Journal::open(&self.project.journal_file()).unwrap().last_sequence().unwrap()
    }

    fn goes_on(&self) -> bool {
        self.project.replayed(&self.id).goes_on()
    }

    /// Kills one of `victims`, a moment after the journal has reached `event`.
    fn strike(&mut self, event: i64, victims: &[&str]) {
        let (project, victim) = (self.project, victims[self.random.usize(..victims.len())]);
        let is_there = || self.events() >= event && (victim == EVERYTHING || !project.pids(victim).is_empty());
        eventually("the run gets there", || (is_there() || !self.goes_on()).then_some(()));
        // Most git commands are over in a few milliseconds.
        std::thread::sleep(Duration::from_micros(self.random.u64(..if victim == GIT { 1000 } else { 20_000 })));
        let state = project.replayed(&self.id).running().next().map_or("resting".into(), |step| step.action.name());
        let (pids, pick) = (project.pids(victim), self.random.usize(..));
        if victim == EVERYTHING {
            project.cut_the_power();
            println!("kill: {victim}, {state}");
            self.cuts += 1;
            if project.status(&self.id)["state"] == "interrupted" {
                project.takim(&["resume", &self.id]);
            }
        } else if let Some(pid) = pids.get(pick % pids.len().max(1)) {
            send(*pid, Signal::KILL);
            println!("kill: {victim}, {state}");
            self.cuts += usize::from([WRAPPER, AGENT].contains(&victim));
            // Losing the supervisor and its keeper together is a reboot, which has its own turn.
            let has = |name: &str| project.pids(name).iter().any(|new| new != pid);
            eventually("both are back", || (has(SUPERVISOR) && has(KEEPER) || !self.goes_on()).then_some(()));
        }
    }
}

fn night(seed: u64) {
    println!("seed {seed}");
    let project = &Project::set_up(r#"checks = ["git rev-parse 'HEAD^{tree}' >> $SHARED/checked"]"#, WORKER);
    project.write("b/file", "the owner's own\n").write("notes", "untracked\n");
    let before = project.sh("git rev-parse main");
    let id = project.started(&[("a", "a"), ("b", "b")]);
    let mut night = Night { project, id: id.clone(), random: Rng::with_seed(seed), cuts: 0 };
    for _ in 0..4 {
        let event = night.events() + night.random.i64(0..7);
        night.strike(event, &[SUPERVISOR, KEEPER, WRAPPER, AGENT, GIT, EVERYTHING]);
    }
    project.wait(&id).exits(0);
    assert_eq!(project.sh("git rev-parse main"), before);

    let (verified, further) = (night.events(), night.random.i64(1..7));
    std::thread::scope(|scope| {
        scope.spawn(|| project.merge(&id));
        eventually("the approval", || (night.events() > verified).then_some(()));
        night.strike(verified + further, &[SUPERVISOR, SUPERVISOR, KEEPER, GIT, EVERYTHING, EVERYTHING]);
    });
    project.wait(&id).exits(0).says("Merged into main");
    project.takim(&["cleanup", &id]).exits(0);
    project.comes_to_rest();

    assert_eq!(project.sh("git worktree list | wc -l"), "1");
    assert_eq!(project.sh("git rev-parse main^1"), before, "one merge");
    assert!(project.sign("checked").contains(&project.sh("git rev-parse 'main^{tree}'")));
    assert_eq!(project.sh("git status --porcelain; cat b/file"), " M b/file\n?? notes\nthe owner's own");
    assert_eq!(project.sh("git fsck --strict --no-dangling 2>&1; find .git -name '*.lock'"), "");
    let left = project.sign("left");
    left.lines().for_each(|file| assert_eq!(project.sh(&format!("git show main:{file}")), "work"));
    assert_eq!(left.lines().count(), BTreeSet::from_iter(left.lines()).len(), "an attempt ran twice: {left}");
    let run = project.replayed(&id);
    // A supervisor that dies between recording a job and starting it leaves a turn in which nothing ran.
    let had_wrapper = |step: &&Step| project.state_folder().join(format!("runs/{id}/jobs/{}/bin", step.id)).exists();
    for task in &run.tasks {
        let ends: Vec<_> =
            run.steps_of(task).filter(had_wrapper).filter_map(|step| Some(&step.result()?.end)).collect();
        assert_eq!(ends.iter().position(|end| **end == TurnEnd::Finished), Some(ends.len() - 1));
        assert!(ends.len() <= 1 + night.cuts, "{ends:?}");
    }
    let checks = run.steps.iter().filter(|step| matches!(step.action, Action::Check { .. }));
    assert!(project.sign("checked").lines().count() <= checks.count());
}

#[test]
fn promise_7_random_kills_lose_no_work_repeat_none_and_merge_once() {
    let number = |name: &str, usual: u64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let first = number("TAKIM_KILLS_FROM", 0);
    let failed = |seed: &u64| std::panic::catch_unwind(|| night(*seed)).is_err();
    assert_eq!(Vec::from_iter((first..first + number("TAKIM_KILLS", 5)).filter(failed)), [0; 0], "seeds that failed");
}
