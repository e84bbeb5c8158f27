//! Uses the engine as the supervisor does, under a virtual clock.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use takim::engine::*;

use crate::faults::{Fault, Faults};
use crate::promises::Promises;
use crate::reports;
use crate::world::World;

pub const SECRETS: [&str; 2] = ["ANTHROPIC_API_KEY", "NPM_TOKEN"];

pub struct Sim {
    pub world: World,
    pub state: State,
    pub now: Timestamp,
    pub promises: Promises,
    /// Whether to print the story.
    pub tells: bool,
    /// For comparison: a conductor that notices the end of a job or of a wait only this often.
    pub tick: Option<SignedDuration>,
    journal: Vec<Entry>,
    /// How many entries have been through JSON.
    stored: usize,
    jobs: BTreeMap<(RunId, StepId), Job>,
    deadline: Option<Timestamp>,
    at_hand: BTreeSet<String>,
}

struct Job {
    due: Timestamp,
    cut: Option<Cut>,
}

impl Sim {
    pub fn new(faults: Faults) -> Self {
        let (state, promises, journal, jobs, at_hand) = Default::default();
        let (world, now) = (World::new(faults), "2027-01-02T22:00:00Z".parse().unwrap());
        Self {
            world,
            state,
            now,
            promises,
            tells: false,
            tick: None,
            journal,
            stored: 0,
            jobs,
            deadline: None,
            at_hand,
        }
    }

    pub fn say(&self, line: std::fmt::Arguments) {
        if self.tells {
            println!("{} {line}", self.now.strftime("%d %H:%M:%S"));
        }
    }

    pub fn run(&self, id: &RunId) -> &Run {
        &self.state.runs[id]
    }

    pub fn any_run(&mut self) -> RunId {
        self.world.faults.pick(&Vec::from_iter(self.state.runs.keys())).clone()
    }

    pub fn plan(&mut self, plan: Plan) -> RunId {
        let id = RunId::new(format!("R{}", self.state.runs.len() + 1));
        self.transact(&id, vec![Event::Planned(Box::new(plan))]);
        id
    }

    pub fn command(&mut self, id: &RunId, command: Command, secrets: &[&str]) -> takim::error::Result<()> {
        self.at_hand.extend(secrets.iter().map(|name| name.to_string()));
        let environment = Environment { secrets: Vec::from_iter(self.at_hand.clone()), ..Environment::default() };
        let events = obey(self.run(id), command.clone(), environment);
        self.say(format_args!("{id} {command:?}{}", if events.is_ok() { "" } else { " is refused" }));
        events.map(|events| self.transact(id, events))
    }

    /// What the supervisor does first when the owner asks to merge or verify.
    pub fn refresh(&mut self, id: &RunId) {
        let run = self.run(id);
        let has_moved = |candidate: &Candidate| self.world.has_moved(id, &candidate.commit.id, &candidate.base);
        if run.ending.is_none() && run.candidate().is_some_and(has_moved) {
            let names = run.environment.secrets.clone();
            let missing = names.iter().filter(|name| !self.at_hand.contains(*name)).cloned().collect();
            self.transact(id, vec![Event::Secrets { names, missing }, Event::Outdated]);
        }
    }

    /// Ends the next job or passes the next deadline. False if there is neither.
    pub fn step(&mut self) -> bool {
        let is_live = |id: &RunId| self.run(id).pause != Some(Pause::Interrupted);
        let live = self.jobs.iter().filter(|((id, _), _)| is_live(id));
        let next = live.map(|(key, job)| (job.due, key.clone(), job.cut)).min_by_key(|(due, ..)| *due);
        let Some((due, (id, step), cut)) =
            next.filter(|(due, ..)| self.deadline.is_none_or(|deadline| *due <= deadline))
        else {
            let Some(deadline) = self.deadline else { return false };
            self.now = self.now.max(deadline);
            self.rest();
            return true;
        };
        self.now = self.now.max(due);
        let run = &self.state.runs[&id];
        let (action, merges) = (&run.step(step).action, self.world.merges.len());
        let outcome = self.world.carry_out(run, action, cut, self.now);
        if self.world.merges.len() > merges {
            self.promises.merged(run, &self.world);
        }
        if action.log().is_none() && self.world.faults.strikes(Fault::LostOutcome) {
            self.say(format_args!("{id} step {step} has its effect, and the supervisor dies"));
            self.crash();
            if self.world.faults.dice.bool() {
                self.reboot();
            }
        } else {
            self.jobs.remove(&(id.clone(), step));
            self.transact(&id, vec![Event::Ended { step, outcome }]);
        }
        true
    }

    /// Goes on until nothing happens without the owner.
    pub fn settle(&mut self) {
        assert!((0..2000).any(|_| !self.step()), "promise 9: the runs never come to rest");
        for run in self.state.runs.values() {
            reports::has_ended_or_says_why(run);
        }
    }

    pub fn crash(&mut self) {
        for entry in &mut self.journal[self.stored..] {
            *entry = serde_json::from_str(&serde_json::to_string(entry).unwrap()).unwrap();
        }
        self.stored = self.journal.len();
        let mut state = State::default();
        self.journal.iter().for_each(|entry| state.apply(entry));
        assert!(state == self.state, "promise 7: the journal replays to another state");
        self.state = state;
    }

    pub fn reboot(&mut self) {
        self.say(format_args!("the machine reboots"));
        self.at_hand.clear();
        self.jobs.values_mut().for_each(|job| job.cut = Some(Cut::Lost));
        let lost = self.state.runs.values().filter_map(|run| Some((run.id.clone(), run.secrets_lost()?)));
        for (run, event) in Vec::from_iter(lost) {
            self.record(Entry { run, at: self.now, event });
        }
        for id in Vec::from_iter(self.state.runs.values().filter(|run| run.goes_on()).map(|run| run.id.clone())) {
            match self.run(&id) {
                Run { ending: Some(_), .. } => self.world.reach("ending-interrupted"),
                Run { approval: Some(_), .. } => self.world.reach("merge-interrupted"),
                _ => {}
            }
            self.record(Entry { run: id, at: self.now, event: Event::Paused(Pause::Interrupted) });
        }
        self.rest();
    }

    /// Jobs run on a clock that does not jump.
    pub fn jump(&mut self, by: SignedDuration) {
        self.say(format_args!("the clock jumps by {by:#}"));
        self.now += by;
        self.jobs.values_mut().for_each(|job| job.due += by);
        self.promises.clock_went_back |= by.is_negative();
        self.rest();
    }

    fn noticed(&self, at: Timestamp) -> Timestamp {
        let Some(tick) = self.tick.map(|tick| tick.as_secs()) else { return at };
        Timestamp::from_second((at.as_second() / tick + 1) * tick).unwrap()
    }

    fn transact(&mut self, id: &RunId, events: Vec<Event>) {
        self.now += SignedDuration::from_millis(1);
        events.into_iter().for_each(|event| self.record(Entry { run: id.clone(), at: self.now, event }));
        self.rest();
    }

    fn rest(&mut self) {
        let first = self.journal.len();
        self.deadline = loop {
            // At a night's end, each task is put aside.
            let tasks: usize = self.state.runs.values().map(|run| run.tasks.len()).sum();
            assert!(self.journal.len() < first + 200 + tasks, "promise 9: decide does not come to rest");
            match decide(&self.state, self.now) {
                Decision::Record(entry) => self.record(*entry),
                Decision::Rest(deadline) => break deadline.map(|deadline| self.noticed(deadline)),
            }
        };
        assert!(self.deadline.is_none_or(|deadline| deadline > self.now), "promise 9: a deadline has already passed");
        for ((id, step), job) in &mut self.jobs {
            let run = &self.state.runs[id];
            if job.cut.is_none() && run.stops(run.step(*step)) {
                *job = Job { due: job.due.min(self.now + SignedDuration::from_secs(5)), cut: Some(Cut::Stopped) };
            }
        }
        let changed = self.journal[first..].iter().filter(|entry| matches!(entry.event, Event::Stands(_)));
        for id in BTreeSet::from_iter(changed.map(|entry| &entry.run)) {
            reports::claim_only_the_record(&self.state.runs[id], &self.promises, &mut self.world, self.now);
        }
    }

    fn record(&mut self, entry: Entry) {
        if self.tells {
            self.say(format_args!("{} {}", entry.run, takim::text::shorten(&format!("{:?}", entry.event), 330)));
        }
        if let (Event::Began(action), Some(run)) = (&entry.event, self.state.runs.get(&entry.run)) {
            self.promises.may_begin(run, action, &self.at_hand, &mut self.world, self.now);
            let due = self.now + (self.world.takes)(action, &mut self.world.faults);
            let is_job = action.log().is_some() && !matches!(action, Action::Prepare { .. });
            let due = if is_job { self.noticed(due) } else { due };
            self.jobs.insert((entry.run.clone(), StepId(run.steps.len())), Job { due, cut: None });
        }
        self.state.apply(&entry);
        let run = &self.state.runs[&entry.run];
        self.promises.note(run, &entry.event, &mut self.world);
        takim::standup::story(run, &entry.event);
        self.journal.push(entry);
        if self.world.faults.strikes(Fault::Crash) {
            self.crash();
        }
    }
}
