//! A model of the checks: stale build output, flaky results, and the comparison of tests.

use takim::engine::{
    Action, CommitId, ComparisonRequest, Evidence, FlakyTest, Outcome, Ran, Run, TestComparison, TestCounts, Violation,
};

use crate::faults::Fault;
use crate::world::World;

/// The content of a file that fails the checks anywhere, and of one that fails them only in a clean checkout.
pub const CHECK_FLAWS: [&str; 2] = ["broken", "stale"];
/// The same for the hardware gate.
pub const GATE_FLAWS: [&str; 2] = ["ugly", "dim"];

impl World {
    /// Returns a result that fails for a flaw in the change, or by chance.
    pub fn run_command(
        &mut self,
        commit: &CommitId,
        command: &str,
        flaws: [&str; 2],
        flaky: Fault,
        clean: bool,
    ) -> Evidence {
        // A worktree with no earlier build output is clean without being asked.
        let is_clean = clean || self.faults.strikes(Fault::FreshWorktree);
        let visible_flaws = if is_clean { &flaws[..] } else { &flaws[..1] };
        let base = self.git.fork(commit, &self.base);
        let is_flawed = |(path, content): (&String, &String)| {
            visible_flaws.iter().any(|flaw| content.starts_with(flaw)) && base.get(path) != Some(content)
        };
        let fails = self.git.files(commit).iter().any(is_flawed) || self.faults.strikes(flaky);
        let tail = if self.faults.strikes(flaky) { "it hung" } else { "it broke" };
        Evidence {
            ran: vec![Ran { command: command.into(), code: Some(fails.into()), took: Default::default() }],
            tail: tail.into(),
            failure: fails.then(|| format!("{command} exited with 1")),
            is_clean,
            ..Evidence::default()
        }
    }

    pub fn run_checks(&mut self, action: &Action) -> Outcome {
        let Action::Check { commit, commands, clean, parent, rerun_of, .. } = action else { panic!("{action:?}") };
        let mut evidence = self.run_command(&commit.id, &commands[0], CHECK_FLAWS, Fault::FlakyCheck, *clean);
        if self.faults.rates.contains_key(&Fault::CountedTests) {
            let has_no_tests = self.git.files(&commit.id).values().any(|content| content.starts_with("testless"));
            evidence.tests = Some(TestCounts { passed: if has_no_tests { 0 } else { 5 }, ..TestCounts::default() });
        }
        if rerun_of.is_some() && evidence.failure.is_none() {
            let is_preexisting = parent.is_none() || self.faults.dice.bool();
            evidence.flaky_tests.push(FlakyTest { name: "test_timer".into(), is_preexisting, is_edited: false });
            self.reach("flaky");
        }
        Outcome::Tested(evidence)
    }

    pub fn compare_tests(&mut self, run: &Run, request: &ComparisonRequest) -> Outcome {
        let is_weakened = run.plan.shift().is_some() && self.faults.strikes(Fault::Weakens);
        let changes_behaviour = request.runs_cross_checks && self.faults.strikes(Fault::ChangesBehaviour);
        self.reach("compared");
        Outcome::TestsCompared(TestComparison {
            weakenings: Vec::from_iter(is_weakened.then(|| Violation { path: "test_a".into(), why: "skipped".into() })),
            behaviour_changes: Vec::from_iter(changes_behaviour.then(|| "test_b".into())),
            behaviour_change_count: changes_behaviour.into(),
            ..TestComparison::default()
        })
    }

    /// Returns whether `commit` adds a file that fails the checks in a clean checkout.
    pub fn fails_clean_checks(&self, commit: &CommitId, base: &CommitId) -> bool {
        let is_flawed = |(path, content): (&String, &String)| {
            CHECK_FLAWS.iter().any(|flaw| content.starts_with(flaw)) && self.git.files(base).get(path) != Some(content)
        };
        self.git.files(commit).iter().any(is_flawed)
    }
}
