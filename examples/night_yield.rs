//! How many tasks land in a simulated eight-hour night with a one-hour usage limit: with the real engine, and with the
//! same engine and durations when a job's end is noticed only on a ten-minute tick.
//!
//! `cargo run --example night_yield -- [WORK REVIEW CHECKS GATE]`, each a mean in minutes.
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

use std::process::ExitCode;
use std::sync::OnceLock;

use jiff::SignedDuration;
use simulation::*;
use takim::engine::*;

const NIGHTS: usize = 20;
const SPECS: usize = 60;
static MINUTES: OnceLock<[f64; 4]> = OnceLock::new();

/// A task's turn takes from half to one and a half times the mean, and the same whichever conductor starts it.
fn takes(action: &Action, _: &mut faults::Faults) -> SignedDuration {
    let [work, review, checks, gate] = *MINUTES.get().unwrap();
    let spread = |task: Option<&TaskId>| {
        0.5 + fastrand::Rng::with_seed(u64::from_str_radix(&repository::hash(task), 16).unwrap()).f64()
    };
    SignedDuration::from_secs_f64(match action {
        Action::Turn(Turn { duty: Duty::Work { .. }, .. }) => 60.0 * work * spread(action.task()),
        Action::Turn(_) => 60.0 * review * spread(action.task()),
        Action::Check { .. } => 60.0 * checks,
        Action::Hardware { .. } => 60.0 * gate,
        _ => 1.0,
    })
}

/// Every third spec needs the GPU, and every fourth depends on the one before it. Nothing fails.
fn landed(night: usize, tick: Option<SignedDuration>) -> usize {
    let mut sim = supervisor::Sim::new(faults::Faults::none());
    let hours = |hours| sim.now + SignedDuration::from_hours(hours);
    sim.world.outage = Some(("claude", hours(3)..hours(4)));
    (sim.world.takes, sim.tick) = (takes, tick);
    let spec = |number: usize| {
        let file = if number.is_multiple_of(3) { format!("gpu/{number}.cu") } else { format!("{number}.rs") };
        plans::spec(number, &file, number.is_multiple_of(4).then_some(number - 1).as_slice())
    };
    let specs = (1..=SPECS).map(|number| spec(night * SPECS + number)).collect();
    let run = sim.plan(Plan { hardware: Some(plans::hardware()), ..plans::overnight(plans::rules(), specs) });
    assert!(owner::Owner::default().type_in(&mut sim, &run, "takim start RUN", &supervisor::SECRETS));
    sim.settle();
    sim.run(&run).tasks.iter().filter(|task| task.landed).count()
}

fn main() -> ExitCode {
    let minutes = |word: String| word.parse().ok().filter(|minutes| (0.1..=480.0).contains(minutes));
    let minutes = match std::env::args().skip(1).map(minutes).collect::<Option<Vec<f64>>>().as_deref() {
        Some([]) => [30.0, 4.0, 8.0, 15.0],
        Some(&[work, review, checks, gate]) => [work, review, checks, gate],
        _ => {
            eprintln!("Give nothing, or four numbers of minutes from 0.1 to 480: WORK REVIEW CHECKS GATE");
            return ExitCode::from(2);
        }
    };
    let [work, review, checks, gate] = *MINUTES.get_or_init(|| minutes);
    println!("{NIGHTS} nights of 8 hours, each with {SPECS} specs, 2 implementers and a usage limit of 1 hour");
    println!("minutes: work {work}, review {review}, checks {checks}, hardware gate {gate}");
    for (name, tick) in [("takim", None), ("ten-minute tick", Some(SignedDuration::from_mins(10)))] {
        let mut counts = Vec::from_iter((0..NIGHTS).map(|night| landed(night, tick)));
        counts.sort_unstable();
        let mean = counts.iter().sum::<usize>() as f64 / NIGHTS as f64;
        println!("{name:<16} {mean:.1} tasks landed a night ({} to {})", counts[0], counts[NIGHTS - 1]);
    }
    ExitCode::SUCCESS
}
