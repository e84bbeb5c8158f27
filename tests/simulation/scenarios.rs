//! Rules that seeds state poorly, one story each.

use jiff::{SignedDuration, Timestamp};
use takim::engine::*;

use crate::faults::{Fault, Faults};
use crate::owner::{self, Owner};
use crate::plans::{hardware, team};
use crate::supervisor::{SECRETS, Sim};

/// Nothing goes wrong, and every step takes a second.
pub fn calm() -> Sim {
    let mut sim = Sim::new(Faults::none());
    sim.world.takes = |_, _| SignedDuration::from_secs(1);
    sim
}

pub fn type_in(sim: &mut Sim, run: &RunId, line: &str) {
    assert!(Owner::default().type_in(sim, run, &format!("takim {line}"), &SECRETS), "`{line}` is refused");
}

pub fn does(sim: &mut Sim, run: &RunId, line: &str) {
    type_in(sim, run, line);
    sim.settle();
}

pub fn start(sim: &mut Sim, plan: Plan) -> RunId {
    let run = sim.plan(plan);
    does(sim, &run, "start RUN");
    run
}

fn limit(sim: &mut Sim, resets: Option<Timestamp>, times: usize) {
    sim.world.script.insert("claude", vec![TurnEnd::Limit { resets, message: String::new() }; times].into());
}

fn turns<'a>(sim: &'a Sim, run: &RunId, agent: &str) -> Vec<&'a Step> {
    sim.run(run).steps.iter().filter(|step| step.turn().is_some_and(|turn| turn.agent == agent)).collect()
}

fn gates_run(sim: &Sim, run: &RunId) -> usize {
    sim.run(run).steps.iter().filter(|step| matches!(step.action, Action::Hardware { key: Some(_), .. })).count()
}

/// A run whose hardware gate failed once by chance, and would pass from now on.
fn failed_gate() -> (Sim, RunId) {
    let mut sim = calm();
    sim.world.faults.rates.insert(Fault::FlakyGate, 1.0);
    let run = start(&mut sim, Plan { hardware: Some(hardware()), ..team(&["gpu/a.cu"]) });
    sim.world.faults.switch_off();
    (sim, run)
}

fn merge_message(sim: &mut Sim, run: &RunId) -> String {
    does(sim, run, "merge RUN");
    let message =
        |step: &Step| if let Action::Compose { message, .. } = &step.action { Some(message.clone()) } else { None };
    sim.run(run).steps.iter().find_map(message).unwrap()
}

#[test]
fn promise_9_a_limit_with_no_reset_backs_off_from_30_minutes_for_at_most_12_hours() {
    let mut sim = calm();
    limit(&mut sim, None, 99);
    let run = start(&mut sim, team(&["b.rs"]));
    does(&mut sim, &run, "resume RUN --wait");
    let turns = turns(&sim, &run, "claude");
    let minutes = Vec::from_iter(turns.iter().map(|turn| turn.began.duration_since(turns[0].ended.unwrap()).as_mins()));
    assert_eq!(minutes, [0, 30, 90, 210, 450, 690, 720]);
    assert!(matches!(sim.run(&run).holds()[0].cause, Cause::Agent { until: None, waits: false, .. }));
}

#[test]
fn resume_wait_takes_up_the_same_thread_at_the_reset() {
    let mut sim = calm();
    let resets = sim.now + SignedDuration::from_hours(5);
    limit(&mut sim, Some(resets), 1);
    let run = start(&mut sim, team(&["b.rs"]));
    assert_eq!(sim.run(&run).state(), RunState::Paused);
    does(&mut sim, &run, "resume RUN --wait");
    let [first, second] = turns(&sim, &run, "claude")[..] else { panic!("not two turns") };
    assert_eq!((second.began, &second.turn().unwrap().thread), (resets, &first.result().unwrap().thread));
    assert_eq!(sim.run(&run).state(), RunState::Verified);
}

#[test]
fn a_limit_pauses_that_agent_in_another_run_while_other_agents_work_on() {
    let mut sim = calm();
    let resets = sim.now + SignedDuration::from_hours(5);
    limit(&mut sim, Some(resets), 1);
    start(&mut sim, team(&["b.rs"]));
    let mut plan = team(&["c.md", "d.rs"]);
    plan.tasks[1].agent = "script".into();
    let other = sim.plan(plan);
    type_in(&mut sim, &other, "start RUN");
    does(&mut sim, &other, "resume RUN --wait");
    assert_eq!(turns(&sim, &other, "claude")[0].began, resets);
    assert!(turns(&sim, &other, "script")[0].ended.unwrap() < resets);
}

#[test]
fn workers_side_by_side_share_the_budget_and_a_spent_one_stops_dispatch() {
    let mut sim = calm();
    let mut plan = team(&["b.rs", "c.md", "d.rs"]);
    plan.limits.budget_usd = Some(0.75);
    let run = start(&mut sim, plan);
    let caps = Vec::from_iter(turns(&sim, &run, "claude").iter().map(|step| step.turn().unwrap().budget_usd));
    assert_eq!(caps, [Some(0.25); 3]);
    assert_eq!(sim.run(&run).holds()[0].cause, Cause::Budget);
    for usd in ["0", "-1", "inf", "NaN"] {
        assert!(!Owner::default().type_in(&mut sim, &run, &format!("takim resume RUN --budget {usd}"), &[]), "{usd}");
    }
    does(&mut sim, &run, "resume RUN --budget 20");
    assert_eq!(sim.run(&run).state(), RunState::Verified);
}

#[test]
fn promise_3_a_hardware_failure_sticks_through_a_recheck_and_a_moved_base_until_a_retry() {
    let (mut sim, run) = failed_gate();
    does(&mut sim, &run, "integrate RUN --recheck");
    sim.world.commit_to_base("gpu/owner.cu");
    does(&mut sim, &run, "merge RUN");
    assert_eq!((gates_run(&sim, &run), sim.run(&run).state()), (1, RunState::Blocked));
    does(&mut sim, &run, "retry RUN T1");
    assert_eq!((gates_run(&sim, &run), sim.run(&run).state()), (2, RunState::Verified));
}

#[test]
fn promise_1_kabul_is_void_after_a_change() {
    let (mut sim, run) = failed_gate();
    let seen = owner::look(&sim, &run, &GateKind::Accept(TaskId::new("T1"))).unwrap();
    does(&mut sim, &run, "accept RUN T1");
    assert_eq!(sim.run(&run).state(), RunState::Verified);
    sim.world.commit_to_branch(&run, "notes.md");
    does(&mut sim, &run, "merge RUN");
    assert_eq!(sim.run(&run).state(), RunState::Blocked);
    assert!(!owner::approve(&mut sim, &seen));
}

#[test]
fn promise_1_kabul_does_not_cover_a_later_objection() {
    let mut sim = calm();
    sim.world.faults.rates.insert(Fault::SilentJudge, 1.0);
    let run = start(&mut sim, team(&["b.rs"]));
    does(&mut sim, &run, "accept RUN T1");
    does(&mut sim, &run, "integrate RUN --recheck");
    assert!(matches!(sim.run(&run).holds()[..], [Hold { cause: Cause::Verdict(_), .. }]));
}

#[test]
fn the_merge_message_states_the_evidence_and_what_the_owner_accepted() {
    let (mut sim, run) = failed_gate();
    does(&mut sim, &run, "accept RUN T1");
    assert_eq!(
        merge_message(&mut sim, &run),
        "Merge takim/R1: A night's work\n\nT1: Improve gpu/a.cu\n\nChecks passed: test\nThey ran in a clean checkout.\nThe hardware gate FAILED.\n\
         Verifier (codex): pass\nThe owner accepted a failed hardware gate for T1 (kabul).\n"
    );
}

#[test]
fn the_merge_message_drops_an_accepted_failure_once_a_retry_passes() {
    let (mut sim, run) = failed_gate();
    does(&mut sim, &run, "accept RUN T1");
    sim.world.faults.rates.insert(Fault::Idles, 1.0);
    does(&mut sim, &run, "retry RUN T1");
    assert!(merge_message(&mut sim, &run).ends_with("The hardware gate passed.\nVerifier (codex): pass\n"));
}

#[test]
fn promise_7_a_merge_cut_short_by_a_reboot_is_not_taken_for_a_moved_base() {
    let mut sim = calm();
    let run = start(&mut sim, team(&["b.rs"]));
    type_in(&mut sim, &run, "merge RUN");
    sim.step();
    sim.world.faults.rates.insert(Fault::LostOutcome, 1.0);
    sim.step();
    sim.world.faults.switch_off();
    sim.reboot();
    assert_eq!((sim.world.merges.len(), sim.run(&run).state()), (1, RunState::Interrupted));
    sim.refresh(&run);
    does(&mut sim, &run, "resume RUN");
    assert_eq!(sim.run(&run).state(), RunState::Merged);
}
