//! How many tasks land in a simulated eight-hour night with 64 implementers, as the GPUs grow from 1 to 16. Every
//! task needs the hardware gate.
//!
//! `cargo run --release --example night_scale`
#![allow(clippy::unwrap_used, dead_code)]

#[path = "../tests/simulation"]
mod simulation {
    pub mod agents;
    pub mod backlog;
    pub mod checks;
    pub mod faults;
    pub mod forge;
    pub mod owner;
    pub mod partial_work;
    pub mod plans;
    pub mod promises;
    pub mod queue;
    pub mod reports;
    pub mod repository;
    pub mod shift;
    pub mod spending;
    pub mod supervisor;
    pub mod world;
}

use jiff::SignedDuration;
use simulation::*;
use takim::engine::*;

const IMPLEMENTERS: usize = 64;
/// More than they can finish in a night.
const SPECS: usize = 9 * IMPLEMENTERS;
const NIGHTS: u64 = 5;

/// A task takes from 30 to 90 minutes.
fn takes(action: &Action, _: &mut faults::Faults) -> SignedDuration {
    let seed = u64::from_str_radix(&repository::hash(action.task()), 16).unwrap();
    SignedDuration::from_secs(match action {
        Action::Turn(Turn { duty: Duty::Work { .. }, .. }) => fastrand::Rng::with_seed(seed).i64(1800..5400),
        Action::Turn(_) => 4 * 60,
        Action::Check { .. } => 5 * 60,
        Action::Hardware { .. } => 15 * 60,
        _ => 1,
    })
}

/// The tasks that landed, and the share of the GPUs' time that was used. `broken` of all changes fail the gate.
fn night(spare: Spare, broken: f64, seed: u64) -> [f64; 2] {
    let mut sim = supervisor::Sim::new(faults::Faults::none());
    sim.world.takes = takes;
    sim.world.faults.dice.seed(seed);
    sim.world.faults.rates.insert(faults::Fault::BreaksRender, broken);
    let specs = (1..=SPECS).map(|number| plans::spec(number, &format!("gpu/{number}.cu"), &[]));
    let mut rules = plans::rules();
    (rules.shift.implementers, rules.shift.fixers) = (IMPLEMENTERS, 8);
    let (hardware, places) = (Some(plans::hardware()), Places { spare, ..Places::default() });
    let id = sim.plan(Plan { hardware, places, ..plans::overnight(rules, specs.collect()) });
    assert!(owner::Owner::default().type_in(&mut sim, &id, "takim start RUN", &supervisor::SECRETS));

    let length = SignedDuration::from_hours(8);
    let end = sim.now + length;
    while sim.now < end - SignedDuration::from_secs(1) && sim.run(&id).time_up.is_none() && sim.step() {}
    let run = sim.run(&id);
    let gates = run.steps.iter().filter(|step| matches!(step.action, Action::Hardware { .. }));
    let used: f64 = gates.map(|gate| gate.ended.unwrap_or(end).duration_since(gate.began).as_secs_f64()).sum();
    let landed = run.tasks.iter().filter(|task| task.landed).count();
    [landed as f64, used / length.as_secs_f64() / (spare.hardware + 1) as f64]
}

fn mean(spare: Spare, broken: f64) -> String {
    use rayon::prelude::*;
    let nights: Vec<[f64; 2]> = (0..NIGHTS).into_par_iter().map(|seed| night(spare, broken, seed)).collect();
    let [landed, used] = [0, 1].map(|index| nights.iter().map(|night| night[index]).sum::<f64>() / NIGHTS as f64);
    format!("{landed:.0} ({:.0}%)", 100.0 * used)
}

fn main() {
    println!("Tasks landed, and how busy the GPUs were. Minutes: work 30 to 90, review 4, checks 5, gate 15.\n");
    println!("| GPUs | Nothing fails | 2% fail the gate | 10% fail | 10% fail, checks one at a time |");
    println!("|--:|--:|--:|--:|--:|");
    for gpus in [1, 2, 4, 8, 16] {
        let all = Spare { checks: gpus - 1, hardware: gpus - 1 };
        let cases = [(all, 0.0), (all, 0.02), (all, 0.1), (Spare { checks: 0, ..all }, 0.1)];
        println!("| {gpus} | {} |", cases.map(|(spare, broken)| mean(spare, broken)).join(" | "));
    }
}
