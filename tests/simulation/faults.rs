//! What can go wrong, and how often. Each seed switches on its own few faults, so that rare ones get their turn.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::SignedDuration;

use crate::supervisor::Sim;

macro_rules! faults {
    ($($name:ident $rate:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Fault { $($name,)* BadCi, RateLimit }
        const RATES: &[(Fault, f64)] = &[$((Fault::$name, $rate),)*];
    };
}

faults! {
    Crash 0.01, LostOutcome 0.15, Reboot 0.04, ClockJump 0.03, BaseMoves 0.06, BranchMoves 0.02, Meddling 0.2,
    BareShell 0.6,
    GitError 0.05, MergeRefused 0.3, DiskFull 0.03, LostJob 0.15, Stall 0.05, LostWorktree 0.5,
    Limit 0.2, Overage 0.05, Login 0.05, Server 0.25, LostThread 0.15, AgentFails 0.06, Strays 0.03,
    Idles 0.15, GivesUp 0.1, PartialWork 0.3, OutOfScope 0.15, BreaksChecks 0.2, BreaksRender 0.3, ChangesReference 0.3,
    FlakyCheck 0.25, FlakyGate 0.35, SilentJudge 0.15, Objection 0.3, Weakens 0.15, NewSpec 0.5,
    StaleCache 0.25, FreshWorktree 0.2, CountedTests 1.0, ChangesTests 0.5, ChangesBehaviour 0.3, RemovesTests 0.05,
}

pub struct Faults {
    pub dice: Rng,
    pub rates: BTreeMap<Fault, f64>,
}

impl Faults {
    pub fn none() -> Self {
        Self { dice: Rng::with_seed(0), rates: BTreeMap::new() }
    }

    pub fn seeded(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let share = 0.15 + 0.5 * dice.f64();
        let rates =
            RATES.iter().copied().filter(|(fault, _)| *fault == Fault::Meddling || dice.f64() < share).collect();
        Self { dice, rates }
    }

    pub fn strikes(&mut self, fault: Fault) -> bool {
        self.rates.get(&fault).is_some_and(|rate| self.dice.f64() < *rate)
    }

    pub fn switch_off(&mut self) {
        self.rates.clear();
    }

    pub fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.dice.usize(..from.len())].clone()
    }
}

/// The faults that come from outside any step.
pub fn disturb(sim: &mut Sim) {
    if sim.world.faults.strikes(Fault::Reboot) {
        sim.reboot();
    }
    if sim.world.faults.strikes(Fault::ClockJump) {
        let minutes = sim.world.faults.dice.i64(-120..600);
        sim.jump(SignedDuration::from_mins(minutes));
    }
    if sim.world.faults.strikes(Fault::BaseMoves) {
        let path = sim.world.faults.pick(&["notes.md", "owner.rs", "gpu/owner.cu", "gpu/a.cu", "b.rs"]);
        sim.say(format_args!("the owner commits {path} to the base"));
        sim.world.commit_to_base(path);
    }
    if sim.world.faults.strikes(Fault::BranchMoves) {
        let run = sim.any_run();
        let path = sim.world.faults.pick(&["notes.md", "gpu/a.cu", "b.rs"]);
        // With no task that writes there would be none to answer for the change.
        if sim.run(&run).tasks.iter().any(|task| !task.plan.scope.is_empty()) {
            sim.say(format_args!("the owner commits {path} to the branch of {run}"));
            sim.world.commit_to_branch(&run, path);
        }
    }
}
