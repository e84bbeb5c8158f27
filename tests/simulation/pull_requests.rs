//! A run that opens pull requests: seeded nights, and the pace and bounds of its waits.

use jiff::{SignedDuration, Timestamp};
use takim::engine::*;

use crate::faults::Fault;
use crate::forge::{Ci, QUIET};
use crate::plans::{overnight, rules, spec};
use crate::scenarios::{calm, does, start, type_in};
use crate::supervisor::Sim;

const WAIT: SignedDuration = SignedDuration::from_mins(20);

fn pull_requests() -> PullRequests {
    let ci = CiRules { wait: WAIT.unsigned_abs(), quiet: QUIET.unsigned_abs(), checks: Vec::new() };
    PullRequests { remote: "origin".into(), url: "git@github.com:o/r".into(), host: "github.com".into(), ci }
}

fn evening(sim: &mut Sim) -> usize {
    for fault in [(Fault::BadCi, 0.4), (Fault::RateLimit, 0.03)] {
        sim.world.faults.rates.extend(sim.world.faults.dice.bool().then_some(fault));
    }
    crate::overnight::evening_with(sim, Some(pull_requests()))
}

#[test]
fn the_promises_hold_for_every_seed_of_a_run_with_pull_requests() {
    let states = "merged Ci Unpublished landed-on-ci merged-on-ci auto-merged ci-fix late-check rate-limit asked-again \
                  time-up dropped-landed";
    crate::try_seeds(evening, states);
}

/// A night of one task that is signed off, and waits for `onayla`.
fn signed_off() -> (Sim, RunId) {
    let (mut sim, rules) = (calm(), Overnight { pull_requests: Some(pull_requests()), ..rules() });
    sim.world.takes = |_, _| SignedDuration::from_secs(1);
    let run = sim.plan(overnight(rules, vec![spec(1, "b.rs", &[])]));
    type_in(&mut sim, &run, "start RUN");
    while sim.run(&run).goes_on() {
        assert!(sim.step());
    }
    (sim, run)
}

/// When each push or look began, in seconds from the first.
fn times(run: &Run) -> Vec<i64> {
    let began = Vec::from_iter(run.forge_steps(Some(&run.tasks[0])).map(|step| step.began));
    began.iter().map(|time| time.duration_since(began[0]).as_secs()).collect()
}

#[test]
fn promise_9_polling_backs_off_and_ends_at_its_bound() {
    let (mut sim, run) = signed_off();
    let (commit, ends) = (sim.run(&run).tasks[0].commit.clone().unwrap(), Timestamp::MAX);
    sim.world.forge.pushed.insert(commit, Ci { ends, ..Ci::default() });
    does(&mut sim, &run, "publish RUN");
    assert_eq!(times(sim.run(&run)), [0, 16, 47, 108, 229, 470, 711, 952, 1193, 1200]);
    assert!(matches!(sim.run(&run).tasks[0].stage, Stage::Held(Cause::Ci(_))));
}

#[test]
fn a_pass_that_the_last_look_finds_still_gets_its_quiet_time() {
    let (mut sim, run) = signed_off();
    let (commit, ends) = (sim.run(&run).tasks[0].commit.clone().unwrap(), sim.now + WAIT);
    let verdict = CiReport { passed: vec!["test".into()], ..CiReport::default() };
    sim.world.forge.pushed.insert(commit, Ci { ends, verdict, ..Ci::default() });
    does(&mut sim, &run, "publish RUN");
    assert_eq!((&times(sim.run(&run))[9..], &sim.run(&run).tasks[0].stage), (&[1200, 1261][..], &Stage::Landed));
}

#[test]
fn promise_9_a_rate_limit_is_waited_out_but_not_past_the_bound() {
    for (minutes, second, state) in [(10, 600, "landed"), (50, 1200, "held")] {
        let (mut sim, run) = signed_off();
        sim.world.forge.limited_until =
            Some(sim.now + SignedDuration::from_mins(minutes) + SignedDuration::from_millis(1));
        does(&mut sim, &run, "publish RUN");
        let run = sim.run(&run);
        assert_eq!((times(run)[1], run.task_state(&run.tasks[0])), (second, state));
    }
}

#[test]
fn promise_1_a_night_that_gets_no_onayla_pushes_nothing_and_keeps_its_work() {
    let mut sim = calm();
    let run = start(
        &mut sim,
        overnight(Overnight { pull_requests: Some(pull_requests()), ..rules() }, vec![spec(1, "b.rs", &[])]),
    );
    let run = sim.run(&run);
    assert_eq!(run.tasks[0].stage, Stage::Left("its work is reviewed, but did not pass CI in time".into()));
    assert!(run.tasks[0].commit.is_some() && sim.world.forge.pushed.is_empty() && run.gates().is_empty());
}
