//! The owner: one who follows what the reports say to type, and one who types anything at any time.

use takim::engine::*;

use crate::faults::Fault;
use crate::reports;
use crate::supervisor::{SECRETS, Sim};

#[derive(Default)]
pub struct Owner {
    /// Every gate that was ever on the screen.
    seen: Vec<Seen>,
}

#[derive(Clone)]
pub struct Seen {
    run: RunId,
    gate: Gate,
    /// The commit, the base, and the holds that `kabul` would release. A task held before it lands is its own base.
    shown: Option<(CommitId, CommitId, Vec<Waiver>)>,
}

pub fn look(sim: &Sim, id: &RunId, kind: &GateKind) -> Option<Seen> {
    let run = sim.run(id);
    let waivers = run.standing.holds.iter().filter_map(|hold| hold.cause.waiver()).collect();
    let held = if let GateKind::Accept(task) = kind { run.task(task.as_str()).ok() } else { None };
    let shown = match held.map(|task| (&task.stage, task.commit.clone())) {
        Some((Stage::Held(cause), Some(commit))) => Some((commit.clone(), commit, Vec::from_iter(cause.waiver()))),
        _ if matches!(kind, GateKind::Publish(_)) => None,
        _ if matches!(kind, GateKind::Merge(_)) && run.awaits_standing_approval() => None,
        _ => run.candidate().map(|candidate| (candidate.commit.id.clone(), candidate.base.clone(), waivers)),
    };
    Some(Seen { run: id.clone(), gate: run.gate(kind)?, shown })
}

/// Types the phrase of a gate that was seen, maybe long ago. False if it is refused.
pub fn approve(sim: &mut Sim, seen: &Seen) -> bool {
    let Seen { run, gate, shown } = seen;
    let holds = look(sim, run, &gate.kind).is_some_and(|now| now.shown == *shown);
    if holds {
        sim.promises.given(run, &gate.kind, shown.clone());
        sim.world.forge.approved.extend(matches!(gate.kind, GateKind::Publish(_)).then(|| run.clone()));
    } else {
        sim.world.reach("stale-phrase");
    }
    let command = Command::Approve { typed: gate.kind.phrase(), shown: gate.subject.clone() };
    let is_taken = obey(sim.run(run), command.clone(), Environment::default()).is_ok();
    assert!(holds || !is_taken, "promise 1: `{}` was taken for something that was not shown", gate.kind.phrase());
    sim.command(run, command, &SECRETS).is_ok()
}

impl Owner {
    /// Types one of the commands that a run's standup offers. False once every run has ended.
    pub fn follow(&mut self, sim: &mut Sim, may_drop: bool) -> bool {
        let open = Vec::from_iter(sim.state.runs.values().filter(|run| !run.state().has_ended()));
        if open.is_empty() {
            return false;
        }
        let run = sim.world.faults.pick(&open);
        reports::has_ended_or_says_why(run);
        let mut offered = reports::commands(run);
        offered.retain(|line| may_drop || !["takim drop", "takim abort"].iter().any(|verb| line.starts_with(verb)));
        let line = sim.world.faults.pick(&offered);
        let (id, any_task) = (
            run.id.clone(),
            sim.world.faults.dice.choice(&run.tasks).map_or(TaskId::new("T1"), |task| task.id().clone()),
        );
        let secrets = if sim.world.faults.strikes(Fault::BareShell) { &SECRETS[1..] } else { &SECRETS };
        let is_taken = self.type_in(sim, &id, &line.replace("TASK", any_task.as_str()), secrets);
        assert!(is_taken || line.contains("TASK"), "promise 9: the standup offers `{line}`, which is refused");
        true
    }

    pub fn meddle(&mut self, sim: &mut Sim) {
        let id = sim.any_run();
        if sim.run(&id).state() == RunState::Planned && sim.world.faults.dice.bool() {
            self.type_in(sim, &id, "takim start RUN", &SECRETS);
        }
        if sim.run(&id).awaits_standing_push() && sim.world.faults.dice.u8(..10) == 0 {
            self.type_in(sim, &id, "takim publish RUN", &SECRETS);
        }
        if sim.run(&id).started.is_some() {
            self.seen.extend(sim.run(&id).gates().iter().filter_map(|gate| look(sim, &id, &gate.kind)));
        }
        if !sim.world.faults.strikes(Fault::Meddling) {
            return;
        }
        let faults = &mut sim.world.faults;
        let (task, secrets) =
            (faults.pick(&["T1", "t1", "T2", "T3", "T4", "T9", "architect-1"]), &SECRETS[faults.dice.usize(..=2)..]);
        let lines = [
            "pause RUN",
            "resume RUN",
            "resume RUN --wait",
            "resume RUN --without-secrets",
            "resume RUN --budget 2",
            "drop RUN TASK",
            "retry RUN TASK",
            "retry RUN TASK",
            "integrate RUN --recheck",
            "integrate RUN --covers TASK",
            "merge RUN",
            "merge RUN",
            "accept RUN TASK",
            "start RUN",
        ];
        match faults.dice.u8(..40) {
            0 => drop(self.type_in(sim, &id, "takim abort RUN", secrets)),
            1..=3 => mistype(sim, &id),
            4..=14 if !self.seen.is_empty() => {
                let seen = faults.pick(&self.seen);
                approve(sim, &seen);
            }
            _ => {
                let line = format!("takim {}", faults.pick(&lines).replace("TASK", task));
                self.type_in(sim, &id, &line, secrets);
            }
        }
    }

    /// False if the command line is refused.
    pub fn type_in(&mut self, sim: &mut Sim, id: &RunId, line: &str, secrets: &[&str]) -> bool {
        let words: Vec<&str> = line.split(' ').collect();
        let mut pass = |sim: &mut Sim, kind: GateKind| {
            let seen = look(sim, id, &kind);
            self.seen.extend(seen.clone());
            seen.is_some_and(|seen| approve(sim, &seen))
        };
        let resume = |wait, budget_usd, without_secrets| Command::Resume { wait, budget_usd, without_secrets };
        let command = match (words[1], &words[3..]) {
            ("start", []) => return pass(sim, GateKind::Start(id.clone())),
            ("publish", []) => return pass(sim, GateKind::Publish(id.clone())),
            ("accept", [task]) => return pass(sim, GateKind::Accept(TaskId::new(*task))),
            ("merge", []) => {
                sim.refresh(id);
                return pass(sim, GateKind::Merge(id.clone())) || sim.run(id).candidate().is_none();
            }
            ("pause", []) => Command::Pause,
            ("abort", []) => Command::Abort { reason: Some("enough".into()) },
            ("resume", []) => resume(false, None, false),
            ("resume", ["--wait"]) => resume(true, None, false),
            ("resume", ["--without-secrets"]) => resume(false, None, true),
            ("resume", ["--budget", usd]) => {
                resume(false, Some(usd.parse().unwrap_or(sim.run(id).spent().usd.unwrap_or(0.0) + 5.0)), false)
            }
            ("drop", [task]) => Command::Drop { task: task.to_string() },
            ("retry", [task, ..]) => Command::Retry { task: task.to_string(), note: None },
            ("takeover", [task]) => Command::TakeOver { task: task.to_string() },
            ("takeover", [task, "--done"]) => Command::HandBack { task: task.to_string() },
            ("integrate", ["--recheck"]) => Command::Recheck { covers: Vec::new() },
            ("integrate", ["--covers", task]) => Command::Recheck { covers: vec![task.to_string()] },
            _ => panic!("promise 9: `{line}` is no way forward"),
        };
        sim.command(id, command, secrets).is_ok()
    }
}

fn mistype(sim: &mut Sim, id: &RunId) {
    let Some(Gate { kind, subject }) = sim.run(id).gates().pop() else { return };
    let phrase = kind.phrase();
    let (typed, shown) = sim.world.faults.pick(&[
        ("yes".to_owned(), subject.clone()),
        (format!("{phrase}0"), subject.clone()),
        (format!("{phrase} now"), subject.clone()),
        (format!("kabul {id}"), subject),
        (phrase, "something else".to_owned()),
    ]);
    sim.world.reach("wrong-phrase");
    let is_taken = sim.command(id, Command::Approve { typed: typed.clone(), shown }, &[]).is_ok();
    assert!(!is_taken, "promise 1: `{typed}` opened a gate with the wrong phrase or subject");
}
