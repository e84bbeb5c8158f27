//! The overnight playbook: seeded nights, and the rules that seeds state poorly.

use std::time::Duration;

use jiff::SignedDuration;
use takim::engine::*;

use crate::faults::Fault;
use crate::owner::Owner;
use crate::plans::{self, overnight, rules, spec};
use crate::scenarios::{calm, does, start, type_in};
use crate::supervisor::{SECRETS, Sim};

const STATES: &str = "merged finished aborted failed interrupted paused blocked verified \
    Step NoChange Partial continued Rejected Conflict BaseConflict Checks Hardware Verdict Weakened NoReviewer Agent Secrets Strayed \
    HardwareFailure References Weakening waited-out fallback batch split fix same-failure time-up unfinished carried \
    new-spec Chore(Survey) Chore(FollowUps) Chore(Scribe) auto-merged dropped-landed restored-worktree \
flaky compared requeued BaseRepair BaseFailure NoTests";

fn evening(sim: &mut Sim) -> usize {
    evening_with(sim, None)
}

pub fn evening_with(sim: &mut Sim, pull_requests: Option<PullRequests>) -> usize {
    let mut dice = sim.world.faults.dice.fork();
    let (mut rules, mut tasks, plan) = (Overnight { pull_requests, ..rules() }, Vec::new(), plans::seeded(&mut dice));
    rules.shift.until = Until::After(Duration::from_hours([2, 8, 8, 16][dice.usize(..4)]));
    rules.shift.auto_merge = dice.bool() && !plan.checks.is_empty();
    (rules.shift.implementers, rules.shift.fixers) = (dice.usize(1..=4), dice.usize(1..=2));
    rules.architect = dice.bool();
    rules.status_pages.extend(dice.bool().then(|| "STATUS.md".into()));
    rules.precondition = (dice.u8(..8) == 0).then(|| "fresh".into());
    for number in 1..=dice.usize(1..=7) {
        let file = ["gpu/a.cu", "gpu/e.cu", "b.rs", "c.md", "d.rs", "f.rs", "g.rs"][dice.usize(..7)];
        let mut task = spec(number, file, &Vec::from_iter((1..number).filter(|_| dice.u8(..5) == 0)));
        let Origin::Spec(own) = &mut task.origin else { continue };
        match dice.u8(..12) {
            0..=2 => own.files.clear(),
            3 => own.obstacle = Some("named by --skip".into()),
            4 => {
                let (commit, agents) =
                    (sim.world.edit(sim.world.base.clone(), file), vec![plan.agents["codex"].clone()]);
                own.carried = Some(Box::new(Carried {
                    run: RunId::new("R0"),
                    commit,
                    agents,
                    models: vec!["gpt".into()],
                    failed_gate: None,
                }));
            }
            _ => {}
        }
        tasks.push(task);
    }
    let [checks, hardware] = [[0, 0], [0, 0], [0, 2], [1, 0], [3, 3]][dice.usize(..5)];
    let places = Places { spare: Spare { checks, hardware }, ..Places::default() };
    sim.plan(Plan { playbook: Playbook::Overnight(Box::new(rules)), tasks, places, ..plan });
    if dice.u8(..5) == 0 {
        sim.plan(plans::seeded(&mut dice));
    }
    // Some owners do sleep.
    let meddling = sim.world.faults.rates.entry(Fault::Meddling).or_default();
    *meddling = [0.02, 0.1, 0.3][dice.usize(..3)];
    dice.usize(20..200)
}

#[test]
fn the_promises_hold_for_every_seed_of_an_overnight_run() {
    crate::try_seeds(evening, STATES);
}

/// Many tasks that need the gate, which is slow, and spare places.
fn crowded_evening(sim: &mut Sim) -> usize {
    let mut dice = sim.world.faults.dice.fork();
    let mut plan = renderers(dice.usize(3..=9), dice.usize(1..=3));
    plan.tasks.extend((10..dice.usize(10..13)).map(|number| spec(number, "b.rs", &[])));
    plan.places.spare.checks = dice.usize(..3);
    plan.docs_checks.extend(dice.bool().then(|| "spell".into()));
    if let Playbook::Overnight(rules) = &mut plan.playbook {
        rules.shift.until = Until::After(Duration::from_hours([3, 8, 16][dice.usize(..3)]));
        (rules.shift.auto_merge, rules.architect) = (dice.bool(), dice.u8(..4) == 0);
    }
    sim.plan(plan);
    sim.world.takes = |action, faults| {
        let most = if let Action::Hardware { .. } = action { 3600 } else { action.log().map_or(60, |_| 600) };
        SignedDuration::from_secs(faults.dice.i64(1..most))
    };
    *sim.world.faults.rates.entry(Fault::Meddling).or_default() = [0.02, 0.1][dice.usize(..2)];
    dice.usize(50..250)
}

#[test]
fn the_promises_hold_for_every_seed_with_spare_places() {
    crate::try_seeds(crowded_evening, "merged side-by-side passed-alone batch split fix HardwareFailure auto-merged");
}

fn states(sim: &Sim, run: &RunId) -> Vec<&'static str> {
    sim.run(run).tasks.iter().map(|task| sim.run(run).task_state(task)).collect()
}

fn count(sim: &Sim, run: &RunId, is_counted: fn(&Action) -> bool) -> usize {
    sim.run(run).steps.iter().filter(|step| is_counted(&step.action)).count()
}

fn apart(specs: usize) -> Vec<TaskPlan> {
    (1..=specs).map(|number| spec(number, &format!("{number}.rs"), &[])).collect()
}

fn auto() -> Overnight {
    Overnight { shift: Shift { auto_merge: true, ..rules().shift }, ..rules() }
}

#[test]
fn what_becomes_ready_during_a_verification_shares_the_next_one() {
    let mut sim = calm();
    sim.world.takes = |action, _| SignedDuration::from_secs(if let Action::Check { .. } = action { 3600 } else { 1 });
    let run = start(&mut sim, overnight(rules(), apart(8)));
    assert_eq!(states(&sim, &run), ["landed"; 8]);
    assert_eq!(count(&sim, &run, |action| matches!(action, Action::Check { clean: false, .. })), 2);
    // Those of the base and of the run branch.
    assert_eq!(count(&sim, &run, |action| matches!(action, Action::Check { clean: true, .. })), 2);
}

#[test]
fn work_in_flight_drains_after_last_call_and_is_put_aside_at_the_end() {
    for (minutes, second) in [(230, "landed"), (250, "unfinished")] {
        let mut sim = calm();
        sim.world.takes = match minutes {
            230 => |action, _| SignedDuration::from_secs(if is_work(action) { 230 * 60 } else { 1 }),
            _ => |action, _| SignedDuration::from_secs(if is_work(action) { 250 * 60 } else { 1 }),
        };
        let run = start(&mut sim, overnight(rules(), (1..=3).map(|number| spec(number, "b.rs", &[])).collect()));
        assert_eq!(states(&sim, &run), ["landed", second, "skipped"]);
        assert_eq!(sim.run(&run).state(), RunState::Verified);
    }
}

fn is_work(action: &Action) -> bool {
    matches!(action, Action::Turn(Turn { duty: Duty::Work { .. }, .. }))
}

#[test]
fn a_usage_limit_is_waited_out_with_no_owner_and_spends_no_fix() {
    let mut sim = calm();
    let resets = sim.now + SignedDuration::from_hours(1);
    sim.world.outage = Some(("claude", sim.now..resets));
    let run = start(&mut sim, overnight(rules(), apart(3)));
    assert_eq!(states(&sim, &run), ["landed"; 3]);
    assert!(sim.run(&run).tasks.iter().all(|task| task.failures.is_empty()));
    assert!(sim.run(&run).steps.iter().any(|step| step.began == resets && is_work(&step.action)));
}

#[test]
fn promise_9_the_same_failure_twice_goes_to_the_architect_and_then_to_the_owner() {
    let mut sim = calm();
    sim.world.script.insert("script", [TurnEnd::Failed("no survey tonight".into())].into());
    let mut plan = overnight(Overnight { architect: true, ..rules() }, apart(1));
    plan.roles.get_mut("architect").unwrap().agent = Some("script".into());
    plan.limits.fixes = 9;
    sim.world.faults.rates.insert(Fault::BreaksChecks, 1.0);
    let run = start(&mut sim, plan);
    let run = sim.run(&run);
    let roles = Vec::from_iter(run.steps_of(&run.tasks[0]).filter_map(Step::turn).map(|turn| turn.role.as_str()));
    let round = ["reviewer", "gate-failure-reviewer"];
    assert_eq!(roles, [&["implementer"], &round[..], &["fixer"], &round, &["architect", "fixer"], &round].concat());
    assert!(matches!(run.tasks[0].stage, Stage::Held(Cause::Checks(_))));
}

#[test]
fn promise_1_a_standing_approval_never_merges_what_came_in_by_kabul() {
    for then in ["resume RUN", "integrate RUN --recheck", "retry RUN T1"] {
        let mut sim = calm();
        sim.world.faults.rates.insert(Fault::SilentJudge, 1.0);
        let mut plan = overnight(auto(), apart(2));
        // This keeps the night open.
        plan.tasks[1].agent = "script".into();
        sim.world.outage = Some(("script", sim.now..sim.now + SignedDuration::from_hours(4)));
        let run = sim.plan(plan);
        type_in(&mut sim, &run, "start RUN");
        type_in(&mut sim, &run, "merge RUN");
        while states(&sim, &run)[0] != "held" {
            assert!(sim.step());
        }
        sim.world.faults.switch_off();
        type_in(&mut sim, &run, "accept RUN T1");
        while states(&sim, &run)[0] != "landed" {
            assert!(sim.step());
        }
        does(&mut sim, &run, then);
        assert_eq!((states(&sim, &run), sim.world.merges.len()), (vec!["landed"; 2], 0), "{then}");
    }
}

#[test]
fn promise_1_a_standing_approval_ends_with_the_night() {
    let mut sim = calm();
    sim.world.script.insert("claude", [TurnEnd::Failed("exit 1".into())].into());
    let run = sim.plan(overnight(auto(), apart(2)));
    type_in(&mut sim, &run, "start RUN");
    does(&mut sim, &run, "merge RUN");
    assert_eq!((states(&sim, &run), sim.world.merges.len()), (vec!["held", "landed"], 1));
    does(&mut sim, &run, "retry RUN T1");
    assert_eq!((sim.run(&run).state(), sim.world.merges.len()), (RunState::Verified, 1));
}

#[test]
fn a_dropped_task_comes_back_only_once_it_is_off_the_branch_and_after_its_dependencies() {
    let mut sim = calm();
    let run =
        start(&mut sim, overnight(rules(), vec![spec(1, "b.rs", &[]), spec(2, "d.rs", &[1]), spec(3, "f.rs", &[])]));
    let retries =
        |sim: &mut Sim, task| Owner::default().type_in(sim, &run, &format!("takim retry RUN {task}"), &SECRETS);
    type_in(&mut sim, &run, "drop RUN T1");
    assert!(!retries(&mut sim, "T1"));
    sim.step();
    assert!(!retries(&mut sim, "T2") && retries(&mut sim, "T1"));
}

fn renderers(specs: usize, spare: usize) -> Plan {
    let tasks = (1..=specs).map(|number| spec(number, &format!("gpu/{number}.cu"), &[])).collect();
    let rules = Overnight { shift: Shift { implementers: 8, ..rules().shift }, ..rules() };
    let places = Places { spare: Spare { checks: spare, hardware: spare }, ..Places::default() };
    Plan { hardware: Some(plans::hardware()), places, ..overnight(rules, tasks) }
}

fn gates_take(minutes: i64, action: &Action) -> SignedDuration {
    SignedDuration::from_secs(if let Action::Hardware { .. } = action { minutes * 60 } else { 1 })
}

#[test]
fn with_spare_places_more_lands_in_a_night_of_failures() {
    let [one, eight] = [0, 7].map(|spare| {
        let mut sim = calm();
        sim.world.takes = |action, _| gates_take(60, action);
        sim.world.faults.rates.insert(Fault::BreaksRender, 0.25);
        let run = start(&mut sim, renderers(40, spare));
        states(&sim, &run).iter().filter(|state| **state == "landed").count()
    });
    assert!(eight >= 16 && eight >= 3 * one, "{one} and {eight}");
}

#[test]
fn promise_3_a_failure_is_carried_though_the_night_ends_while_the_base_is_tried() {
    let mut sim = calm();
    sim.world.takes = |action, _| gates_take(300, action);
    sim.world.faults.rates.insert(Fault::BreaksRender, 1.0);
    let run = start(&mut sim, renderers(1, 0));
    assert_eq!(states(&sim, &run), ["unfinished"]);
    let (run, task) = (sim.run(&run), &sim.run(&run).tasks[0]);
    assert!(run.carried(task, task.commit.clone().unwrap()).failed_gate.is_some());
}
