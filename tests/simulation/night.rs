//! The night playbook: seeded nights, and the nights that seeds state poorly.

use std::time::Duration;

use takim::engine::*;

use crate::backlog::Item;
use crate::faults::{Fault, Faults};
use crate::owner::Owner;
use crate::plans;
use crate::supervisor::{SECRETS, Sim};

const STATES: &str = "merged finished aborted interrupted paused blocked verified \
    Step NoChange Partial continued Rejected BaseConflict Checks Hardware Verdict Weakened NoReviewer Agent waited-out fix time-up \
    Fix Amend Review Feature dropped-landed logged-landed logged-built logged-request-changes logged-needs-discussion \
    logged-blocked logged-held logged-auto-stopped";

fn playbook(hours: u64, repeat: bool) -> Playbook {
    let until = Until::After(Duration::from_hours(hours));
    Playbook::Night(Box::new(Night {
        shift: Shift { until, last_call: Duration::ZERO, implementers: 1, ..plans::rules().shift },
        backlog: "BACKLOG.md".into(),
        backlog_digest: String::new(),
        repeat,
        targeted: Vec::new(),
        routes: Routes(Vec::new()),
        builds_on: Vec::new(),
        expected: Agenda::default(),
    }))
}

fn evening(sim: &mut Sim) -> usize {
    let mut dice = sim.world.faults.dice.fork();
    let plan = plans::seeded(&mut dice);
    for file in ["gpu/a.cu", "b.rs", "c.md", "d.rs", "f.rs"] {
        let Some(due) = [Purpose::Fix, Purpose::Review, Purpose::Feature].get(dice.usize(..5)) else { continue };
        let mut item = Item::new(file, *due);
        if *due == Purpose::Review {
            item.code = Some(sim.world.edit(sim.world.base.clone(), if dice.u8(..8) == 0 { ".env" } else { file }));
            if dice.bool() {
                item.authors = Authors { agents: vec![plan.agents["codex"].clone()], models: vec!["gpt".into()] };
            }
        }
        // Few seeds get as far as a review that requests changes, so one branch starts from such a review.
        if *due == Purpose::Review && file == "b.rs" {
            item.due = Some(Purpose::Amend);
        }
        sim.world.backlog.items.push(item);
    }
    sim.plan(Plan { playbook: playbook([1, 3, 8, 16][dice.usize(..4)], dice.u8(..4) > 0), tasks: Vec::new(), ..plan });
    *sim.world.faults.rates.entry(Fault::Meddling).or_default() = [0.02, 0.1, 0.3][dice.usize(..3)];
    dice.usize(20..200)
}

#[test]
fn the_promises_hold_for_every_seed_of_a_night_run() {
    crate::try_seeds(evening, STATES);
}

fn calm_night(items: Vec<Item>, repeat: bool, objects: bool) -> Run {
    let mut sim = Sim::new(Faults::none());
    sim.world.backlog.items = items;
    sim.world.faults.rates.extend(objects.then_some((Fault::Objection, 1.0)));
    let id = sim.plan(Plan { playbook: playbook(48, repeat), ..plans::team(&[]) });
    assert!(Owner::default().type_in(&mut sim, &id, "takim start RUN", &SECRETS));
    sim.settle();
    sim.run(&id).clone()
}

fn purposes(run: &Run) -> Vec<Purpose> {
    run.tasks.iter().map(|task| task.plan.assignment().unwrap().purpose).collect()
}

#[test]
fn a_pass_does_the_first_stage_that_has_work_and_repeat_goes_on() {
    use Purpose::*;
    let items = || vec![Item::new("a.rs", Feature), Item::new("b.rs", Feature), Item::new("c.rs", Fix)];
    assert_eq!(purposes(&calm_night(items(), false, false)), [Fix]);
    let run = calm_night(items(), true, false);
    assert_eq!((purposes(&run), run.state()), (vec![Fix, Feature, Review, Feature, Review], RunState::Verified));
}

#[test]
fn promise_9_a_night_whose_judges_always_object_ends_before_its_hard_stop() {
    let run = calm_night(vec![Item::new("a.rs", Purpose::Feature), Item::new("b.rs", Purpose::Fix)], true, true);
    assert!(run.closed && run.time_up.is_none() && run.tasks.iter().all(|task| !task.landed));
}

#[test]
fn with_nothing_to_do_no_agent_is_called() {
    let run = calm_night(Vec::new(), true, false);
    assert_eq!(run.state(), RunState::Finished);
    assert!(run.steps.iter().all(|step| step.turn().is_none()));
}
