//! The promises, checked against a record of their own: what really ran on which files, and what the owner typed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use takim::engine::*;

use crate::agents::model;
use crate::plans::REFERENCE;
use crate::repository::changed;
use crate::shift;
use crate::world::World;

#[derive(Default)]
pub struct Promises {
    pub records: BTreeMap<RunId, Record>,
    limits: BTreeMap<(RunId, String), Limit>,
    pub clock_went_back: bool,
}

#[derive(Default)]
pub struct Record {
    baslat: bool,
    birlestir: Option<(CommitId, CommitId)>,
    kabul: Vec<(CommitId, CommitId, Waiver)>,
    /// Whether each tree passed its last checks.
    checks: BTreeMap<TreeId, bool>,
    /// The trees whose last checks passed in a clean checkout.
    clean_trees: BTreeSet<TreeId>,
    gates: Vec<GateRun>,
    /// The number of steps at the last retry, and at the last recheck.
    retried: usize,
    rechecked: usize,
    /// Whether the owner has ever asked to wait for a reset.
    waits: bool,
    pub shift: shift::Record,
}

struct GateRun {
    step: StepId,
    key: HardwareKey,
    failed: bool,
    is_clean: bool,
}

struct Limit {
    met: Timestamp,
    resets: Option<Timestamp>,
    /// The runs in which the owner has since asked to try at once.
    tried_in: Vec<RunId>,
}

impl Record {
    pub fn accepts(&self, commit: &CommitId, base: &CommitId, waiver: Waiver) -> bool {
        self.kabul.contains(&(commit.clone(), base.clone(), waiver))
    }

    fn has_failed(&self, key: &HardwareKey) -> bool {
        let sticks =
            |gate: &GateRun| gate.step.0 >= self.retried && (gate.key.diff == key.diff || gate.key.tree == key.tree);
        self.gates.iter().any(|gate| gate.failed && sticks(gate))
    }

    pub fn passed_checks(&self, commit: &CommitId, world: &World) -> bool {
        self.checks.get(&world.git.tree(commit)) == Some(&true)
    }

    pub fn passed_gate(&self, key: &HardwareKey) -> bool {
        !self.has_failed(key) && self.gates.iter().any(|gate| !gate.failed && gate.key.tree == key.tree)
    }

    /// All that the merge gate rests on.
    pub fn assert_verified(&self, run: &Run, commit: &CommitId, base: &CommitId, world: &World) {
        let accepts = |waiver| self.accepts(commit, base, waiver) || self.shift.has_let_in(waiver);
        let paths = changed(world.git.files(base), world.git.files(commit));
        let has_docs_checks = !run.plan.docs_checks.is_empty() && paths.iter().all(|path| path.ends_with(".md"));
        let needs_checks = has_docs_checks || !run.plan.checks.is_empty();
        assert!(world.git.contains(commit, base), "promise 2: what was verified leaves out the base");
        assert!(!needs_checks || self.passed_checks(commit, world), "promise 2: this tree did not pass the checks");
        if needs_checks && !run.plan.reuse_build {
            let is_clean = self.clean_trees.contains(&world.git.tree(commit));
            assert!(is_clean, "promise 2: this tree did not pass the checks in a clean checkout");
            let has_code = !run.plan.checks.is_empty() && paths.iter().any(|path| !path.ends_with(".md"));
            assert!(
                !has_code || !world.fails_clean_checks(commit, base),
                "promise 2: this tree fails in a fresh clone"
            );
        }
        if let (Some(settings), Some(key)) = (&run.plan.hardware, world.git.hardware_key(commit, base))
            && !accepts(Waiver::HardwareFailure)
        {
            assert!(!self.has_failed(&key), "promise 3: a failed hardware gate was overridden");
            assert!(self.passed_gate(&key), "promise 2: this tree did not pass the hardware gate");
            let is_clean_pass = |gate: &GateRun| gate.is_clean && !gate.failed && gate.key.tree == key.tree;
            assert!(
                run.plan.reuse_build || self.gates.iter().any(is_clean_pass),
                "promise 2: this tree did not pass the hardware gate in a clean checkout"
            );
            assert!(
                !paths.contains(REFERENCE) || accepts(Waiver::References),
                "promise 1: a reference changed with no kabul"
            );
            let is_own = |step: &StepId| self.gates.iter().any(|gate| gate.step == *step && gate.key.tree == key.tree);
            let looked = is_passed(run, |duty| matches!(duty, Duty::Look { gate } if is_own(gate)));
            assert!(
                !settings.look || looked || accepts(Waiver::NoReviewer),
                "no independent model looked at the renders"
            );
        }
        self.shift.assert_checked(run, commit, &paths, world);
        let is_judged = run.plan.shift().is_some()
            || is_verified(run, &world.git.tree(commit))
            || accepts(Waiver::Verdict)
            || accepts(Waiver::NoReviewer);
        assert!(is_judged, "promise 1: no independent model passed this tree, and there is no kabul");
        let is_done = |task: &Task| matches!(task.stage, Stage::Landed | Stage::Reported | Stage::Dropped);
        assert!(
            run.plan.shift().is_some() || run.tasks.iter().all(is_done),
            "the run is verified while a task is partial"
        );
        let mut dropped = run.tasks.iter().filter(|task| task.stage == Stage::Dropped);
        let is_landed = |task: &Task| world.landed.contains_key(&(run.id.clone(), task.id().clone()));
        assert!(!dropped.any(is_landed), "promise 2: a dropped task is still on the run branch");
    }
}

pub fn is_verified(run: &Run, tree: &TreeId) -> bool {
    is_passed(run, |duty| matches!(duty, Duty::Verify { commit, .. } if commit.tree == *tree))
}

fn is_passed(run: &Run, is_duty: impl Fn(&Duty) -> bool) -> bool {
    let passes = |result: &TurnResult| {
        result.end == TurnEnd::Finished && matches!(result.report.verdict, Some(Verdict::Pass | Verdict::Warn))
    };
    let mut passed = run.steps.iter().filter(|step| step.result().is_some_and(passes)).filter_map(Step::turn);
    passed.any(|turn| is_duty(&turn.duty) && !has_written(run, &turn.agent))
}

fn has_written(run: &Run, agent: &str) -> bool {
    // In an unattended run a judge answers for some tasks only, which is checked as they land.
    let kept = run.tasks.iter().filter(|task| task.stage != Stage::Dropped && run.plan.shift().is_none());
    let kept = kept.flat_map(|task| run.steps_of(task));
    let mut answered = kept.filter(|step| step.result().is_some_and(|result| result.spent.output_tokens > 0));
    answered.any(|step| step.turn().is_some_and(|turn| run.writes(&turn.role) && model(&turn.agent) == model(agent)))
}

impl Promises {
    /// The owner typed the phrase of an open gate, having seen what it now approves.
    pub fn given(&mut self, run: &RunId, kind: &GateKind, shown: Option<(CommitId, CommitId, Vec<Waiver>)>) {
        let record = self.records.get_mut(run).unwrap();
        match (kind, shown) {
            (GateKind::Merge(_), Some((commit, base, _))) => record.birlestir = Some((commit, base)),
            (GateKind::Accept(_), Some((commit, base, waivers))) => record.kabul.push((commit, base, waivers[0])),
            (GateKind::Merge(_), None) => record.shift.is_standing = true,
            (GateKind::Publish(_), _) => {}
            _ => record.baslat = true,
        }
    }

    /// The run has just moved the base.
    pub fn merged(&mut self, run: &Run, world: &World) {
        let (record, (_, old, new)) = (self.records.get_mut(&run.id).unwrap(), world.merges.last().unwrap());
        let standing = record.shift.standing_approval(run);
        let (commit, base) = standing.or(record.birlestir.take()).expect("promise 1: the base moved with no birlestir");
        assert!(
            base == *old && world.git.files(new) == world.git.files(&commit),
            "promise 1: birlestir was for something else"
        );
        let is_again = |(id, _, merge): &&(RunId, _, _)| {
            *id == run.id && (run.plan.shift().is_none() || world.git.contains(merge, &commit))
        };
        assert_eq!(world.merges.iter().filter(is_again).count(), 1, "promise 7: merged twice");
        record.assert_verified(run, &commit, &base, world);
    }

    pub fn may_begin(&self, run: &Run, action: &Action, at_hand: &BTreeSet<String>, world: &mut World, now: Timestamp) {
        let record = &self.records[&run.id];
        assert!(record.baslat, "promise 1: work began with no baslat");
        super::spending::assert_no_start_after_failures(run, action);
        assert!(
            *action == Action::Release || (run.pause.is_none() && run.ending.is_none()),
            "a stopped run began a step"
        );
        let is_verifier = |action: &Action| matches!(action, Action::Turn(Turn { duty: Duty::Verify { .. }, .. }));
        let is_check = |action: &Action| matches!(action, Action::Check { .. });
        // The verifier has a judge's worktree.
        let overlaps =
            |other: &Action| (is_verifier(other) && is_check(action)) || (is_check(other) && is_verifier(action));
        if run.running().any(|step| overlaps(&step.action)) {
            world.reach("overlapped");
        }
        let shares_worktree = |step: &Step| {
            (step.action.task() == action.task() && !overlaps(&step.action)) || *action == Action::Release
        };
        assert!(!run.running().any(shares_worktree), "promise 6: two steps are in one worktree");
        shift::may_begin(record, run, action, world, now);
        let has = |secret: &str| at_hand.contains(secret) || !run.environment.secrets.iter().any(|name| name == secret);
        match action {
            Action::Check { commit, .. } => {
                assert!(has("NPM_TOKEN"), "the checks began without a secret");
                let is_same = |step: &Step| step.action == *action && step.evidence().is_some();
                assert!(
                    !run.steps[record.rechecked..].iter().any(is_same),
                    "promise 7: {} is checked again",
                    commit.id
                );
            }
            Action::Hardware { commit, base, key: Some(_), .. } => {
                let key = world.git.hardware_key(commit, base).unwrap();
                assert!(!record.has_failed(&key), "promise 3: a failed hardware gate runs again with no retry");
            }
            Action::Turn(turn) => {
                let is_claude = run.plan.agents[&turn.agent].kind == AgentKind::Claude;
                assert!(has("NPM_TOKEN") && (!is_claude || has("ANTHROPIC_API_KEY")), "a turn began without a secret");
                self.may_take_turn(run, turn, world, now);
            }
            _ => {}
        }
    }

    fn may_take_turn(&self, run: &Run, turn: &Turn, world: &mut World, now: Timestamp) {
        super::spending::assert_within_budget(run, turn);
        for ((id, _), limit) in self.limits.iter().filter(|((_, agent), _)| *agent == turn.agent) {
            if limit.tried_in.contains(id)
                || limit.tried_in.contains(&run.id)
                || (*id != run.id && self.clock_went_back)
            {
                continue;
            }
            assert!(
                limit.resets.is_none_or(|resets| resets <= now),
                "{} got a turn before its limit in {id} reset",
                turn.agent
            );
            if *id == run.id {
                assert!(
                    self.records[id].waits || run.is_on_shift(),
                    "{} got a turn after its limit, with no resume",
                    turn.agent
                );
                world.reach("waited-out");
            }
        }
        let Duty::Work { task, .. } = &turn.duty else { return };
        let task = run.task(task.as_str()).unwrap();
        let Some(last) = run.steps_of(task).rfind(|step| step.id >= task.since && step.result().is_some()) else {
            return;
        };
        let (result, is_same) = (last.result().unwrap(), last.turn().unwrap().agent == turn.agent);
        assert!(result.end != TurnEnd::Finished, "promise 7: finished work is done again");
        assert!(
            !is_same || task.plan.is_chore() || turn.thread == result.thread,
            "promise 7: a turn does not take up its thread"
        );
        if !is_same {
            world.reach("fallback");
        }
    }

    /// `run` has the event applied.
    pub fn note(&mut self, run: &Run, event: &Event, world: &mut World) {
        let record = self.records.entry(run.id.clone()).or_default();
        shift::note(record, run, event, world);
        crate::partial_work::check_event(run, event, world);
        match event {
            Event::Retried { .. } => record.retried = run.steps.len(),
            Event::Rechecked => record.rechecked = run.steps.len(),
            Event::MergeRefused(_) => record.birlestir = None,
            Event::Accepted(given) => world.reach(&format!("{:?}", given.waiver)),
            Event::Resumed { wait, .. } => {
                record.waits |= wait;
                self.limits.values_mut().filter(|_| !wait).for_each(|limit| limit.tried_in.push(run.id.clone()));
            }
            Event::Ended { step, .. } => self.ended(run, run.step(*step), world),
            Event::Moved { stage: Stage::Held(Cause::Step(step)), .. } => {
                assert!(limit_in(run.step(*step)).is_none(), "promise 9: a limit spent a retry");
            }
            Event::Stands(standing) if standing.state.has_ended() => {
                let is_merged = world.merges.iter().any(|(id, ..)| *id == run.id);
                let was_cut_short = standing.state == RunState::Aborted && record.shift.is_standing;
                assert!(
                    was_cut_short || is_merged == (standing.state == RunState::Merged),
                    "promise 7: the run ends {:?}",
                    standing.state
                );
                assert!(run.running().next().is_none(), "promise 8: the run has ended, and a job has not");
                let is_dirty = world.worktrees.iter().any(|((id, _), worktree)| *id == run.id && worktree.is_dirty);
                let has_tried = run.steps.last().is_some_and(|step| step.action == Action::Release);
                assert!(!is_dirty || has_tried, "promise 6: the run ended without saving its worktrees");
            }
            _ => {}
        }
    }

    fn ended(&mut self, run: &Run, step: &Step, world: &mut World) {
        let record = self.records.get_mut(&run.id).unwrap();
        match (&step.action, step.outcome.as_ref().unwrap()) {
            (Action::Check { commit, .. }, Outcome::Tested(evidence)) => {
                record.checks.insert(world.git.tree(&commit.id), evidence.failure.is_none());
                if evidence.failure.is_some() {
                    record.clean_trees.remove(&commit.tree);
                } else if evidence.is_clean {
                    record.clean_trees.insert(commit.tree.clone());
                }
                if evidence.is_clean && evidence.failure.is_some() {
                    world.reach("failed-clean");
                }
            }
            (Action::Hardware { commit, base, key: Some(_), .. }, Outcome::Tested(evidence)) => {
                let key = world.git.hardware_key(commit, base).unwrap();
                record.gates.push(GateRun {
                    step: step.id,
                    key,
                    failed: evidence.failure.is_some(),
                    is_clean: evidence.is_clean,
                });
            }
            (_, Outcome::Integrated(Integration { candidate, .. })) => {
                let mut history = world.git.history(&candidate.commit.id);
                assert!(!history.any(|files| files.contains_key(".env")), "promise 5: rejected work has landed");
            }
            (_, Outcome::Outdated) => world.reach("outdated-merge"),
            (Action::Turn(turn), Outcome::Turned { result, .. }) => {
                let key = (run.id.clone(), turn.agent.clone());
                if let Some(resets) = limit_in(step) {
                    self.limits.insert(key, Limit { met: step.ended.unwrap(), resets, tried_in: Vec::new() });
                } else if self.limits.get(&key).is_some_and(|limit| self.clock_went_back || limit.met <= step.began) {
                    self.limits.remove(&key);
                }
                let objects = !matches!(result.report.verdict, Some(Verdict::Pass | Verdict::Warn));
                if let (Duty::Look { gate }, TurnEnd::Finished) = (&turn.duty, &result.end) {
                    record.gates.iter_mut().find(|known| known.step == *gate).unwrap().failed |= objects;
                }
                if matches!(turn.duty, Duty::Verify { .. }) && has_written(run, &turn.agent) {
                    world.reach("alias");
                }
            }
            _ => {}
        }
    }
}

/// If the step's agent could not work, the reset that it named.
fn limit_in(step: &Step) -> Option<Option<Timestamp>> {
    match step.result()?.end {
        TurnEnd::Limit { resets, .. } | TurnEnd::Overage { resets } => Some(resets),
        TurnEnd::Account(_) => Some(None),
        _ => None,
    }
}
