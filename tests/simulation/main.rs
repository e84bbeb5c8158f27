//! The real `decide` and `obey` under a virtual clock, against a model of git, agents and an owner.
//! `TAKIM_SEEDS=100000` runs more seeds, and `TAKIM_SEED=n` replays one and prints its story.
#![allow(clippy::unwrap_used)]

mod agents;
mod backlog;
mod checks;
mod faults;
mod forge;
mod night;
mod overnight;
mod owner;
mod partial_work;
mod plans;
mod promises;
mod pull_requests;
mod queue;
mod reports;
mod repository;
mod scenarios;
mod shift;
mod spending;
mod supervisor;
mod world;

use std::collections::BTreeMap;

use faults::Faults;
use owner::Owner;
use rayon::prelude::*;
use supervisor::Sim;

/// What the seeds must reach, or they would prove little.
const STATES: &str = "merged finished aborted failed interrupted paused blocked verified collected integrated \
    Step NoChange Partial continued Rejected Conflict BaseConflict Checks Hardware Verdict NoReviewer MergeRefused Agent Budget Secrets \
    Owner Interrupted DiskFull Strayed HardwareFailure References fallback alias another-runs-limit waited-out \
    stale-phrase wrong-phrase outdated-merge restored-worktree ending-interrupted merge-interrupted \
flaky compared NoTests failed-clean overlapped";

/// Plans some runs, and says for how many steps things go wrong.
type Evening = fn(&mut Sim) -> usize;

fn teams(sim: &mut Sim) -> usize {
    for _ in 0..[1, 1, 2, 3][sim.world.faults.dice.usize(..4)] {
        let plan = plans::seeded(&mut sim.world.faults.dice);
        sim.plan(plan);
    }
    sim.world.faults.dice.usize(20..120)
}

fn night(evening: Evening, seed: u64, tells: bool) -> Sim {
    let mut sim = Sim::new(Faults::seeded(seed));
    sim.tells = tells;
    let mut owner = Owner::default();
    for _ in 0..evening(&mut sim) {
        faults::disturb(&mut sim);
        owner.meddle(&mut sim);
        if !sim.step() && !owner.follow(&mut sim, true) {
            break;
        }
    }
    sim.settle();

    sim.world.faults.switch_off();
    for commands in 0.. {
        assert!(commands < 200, "promise 9: following the action items brings no end");
        if !owner.follow(&mut sim, commands > 30) {
            break;
        }
        sim.settle();
    }
    sim.crash();
    sim
}

#[test]
fn the_promises_hold_for_every_seed() {
    try_seeds(teams, STATES);
}

fn try_seeds(evening: Evening, states: &str) {
    let number = |name: &str| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    if let Some(seed) = number("TAKIM_SEED") {
        night(evening, seed, true);
        return;
    }
    let seeds = number("TAKIM_SEEDS").unwrap_or(1000);
    let tally = std::sync::Mutex::new(BTreeMap::<String, u64>::new());
    let failure = |seed| match std::panic::catch_unwind(|| night(evening, seed, false)) {
        Ok(sim) => {
            let mut tally = tally.lock().unwrap();
            sim.world.reached.into_iter().for_each(|state| *tally.entry(state).or_default() += 1);
            None
        }
        Err(panic) => {
            let why = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Some(format!("replay with TAKIM_SEED={seed}: {}", why.unwrap_or_default()))
        }
    };
    let failures: Vec<String> = (0..seeds).into_par_iter().filter_map(failure).take_any(20).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    let tally = tally.into_inner().unwrap();
    println!("seeds that reached each state: {tally:?}");
    let missed: Vec<&str> = states.split_whitespace().filter(|state| !tally.contains_key(*state)).collect();
    assert!(seeds < 1000 || missed.is_empty(), "no seed reached {missed:?}");
}
