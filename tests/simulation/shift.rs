//! The rules of an unattended run, checked as each step begins: caps, order, the clock, and what may land or merge.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use takim::engine::*;

use crate::agents::model;
use crate::plans::REFERENCE;
use crate::promises;
use crate::repository::{changed, hash};
use crate::world::World;

#[derive(Default)]
pub struct Record {
    pub is_standing: bool,
    /// What the owner had to accept for each task that is on the run branch and not in the base.
    let_in: BTreeMap<TaskId, Vec<Waiver>>,
    /// The code, less its documentation, that has passed the real checks.
    checked: BTreeSet<String>,
}

fn code(commit: &CommitId, world: &World) -> String {
    hash(Vec::from_iter(world.git.files(commit).iter().filter(|(path, _)| !path.ends_with(".md"))))
}

impl Record {
    pub fn has_let_in(&self, waiver: Waiver) -> bool {
        self.let_in.values().flatten().any(|given| *given == waiver)
    }

    pub fn assert_checked(&self, run: &Run, commit: &CommitId, paths: &BTreeSet<String>, world: &World) {
        let is_needed = !run.plan.checks.is_empty() && paths.iter().any(|path| !path.ends_with(".md"));
        assert!(!is_needed || self.checked.contains(&code(commit, world)), "promise 2: only docs_checks saw this code");
    }

    /// What the run is merging, if that is under a standing approval which the owner did give.
    pub fn standing_approval(&self, run: &Run) -> Option<(CommitId, CommitId)> {
        let approval = run.approval.as_ref().filter(|approval| approval.is_standing && self.is_standing)?;
        assert!(run.plan.shift().unwrap().auto_merge, "promise 1: the plan does not allow merging unattended");
        assert!(!run.closed && run.time_up.is_none(), "promise 1: a standing approval outlived the night");
        assert!(!self.let_in.values().any(|given| !given.is_empty()), "promise 1: a standing approval covered a hold");
        for task in run.tasks.iter().filter(|task| task.landed && !task.merged) {
            let comparison = run.find_task_comparison(task).and_then(Step::get_comparison);
            let changes_behaviour = comparison.is_some_and(|comparison| !comparison.behaviour_changes.is_empty());
            assert!(!changes_behaviour, "promise 2: a change of behaviour is merged automatically");
        }
        let is_on_tree =
            |step: &&Step| step.get_checked_commit().is_some_and(|commit| commit.tree == approval.commit.tree);
        let last_check = run.steps.iter().filter(is_on_tree).rev().find_map(Step::evidence);
        let has_new_flake = last_check.is_some_and(|check| check.flaky_tests.iter().any(|test| !test.is_preexisting));
        assert!(!has_new_flake, "promise 2: a tree with a new flaky test is merged automatically");
        Some((approval.commit.id.clone(), approval.base.clone()))
    }
}

pub fn may_begin(record: &promises::Record, run: &Run, action: &Action, world: &mut World, now: Timestamp) {
    let Some(shift) = run.plan.shift() else { return };
    if let Action::Land(landing) = action {
        may_land(record, run, landing, world);
    }
    let running = |is_it: fn(&Action) -> bool| {
        run.running().map(|step| &step.action).chain([action]).filter(|it| is_it(it)).count()
    };
    let Spare { checks, hardware } = run.plan.places.spare;
    assert!(running(|it| matches!(it, Action::Check { .. })) <= checks + 1, "more checks at once than places");
    assert!(running(|it| matches!(it, Action::Hardware { .. })) <= hardware + 1, "more gates at once than places");
    if running(|it| matches!(it, Action::Hardware { .. })) > 1 {
        world.reach("side-by-side");
    }
    crate::backlog::may_begin(run, action, now);
    crate::forge::may_begin(run, action, world);
    let Some(task) = action.task().map(|id| run.task(id.as_str()).unwrap()) else { return };
    let (last_call, end) = run.hours().unwrap();
    assert!(action.log().is_none() || now < end || task.is_overtime, "a job began after the night's end");
    if let Some(spec) = task.plan.spec().filter(|_| task.steps.is_empty()) {
        assert!(now < last_call || task.is_overtime, "{} began after last call", task.id());
        let is_first = run.tasks.iter().all(|other| {
            other.plan.spec().is_none() || (other.steps.is_empty() && !other.landed && other.stage != Stage::ByHand)
        });
        let has_passed = run.steps.iter().any(|step| step.get_checked_commit().is_some() && step.is_good());
        assert!(
            !is_first || has_passed || run.plan.checks.is_empty() || task.is_overtime,
            "{} began before the base passed the checks",
            task.id()
        );
        assert!(spec.obstacle.is_none(), "{} began though it cannot run tonight", task.id());
        let is_on_branch = |id: &TaskId| run.task(id.as_str()).unwrap().landed;
        assert!(spec.waits_for.iter().all(is_on_branch), "{} began before its dependencies landed", task.id());
        let mut others = run.tasks.iter().filter(|other| other.is_under_way()).filter_map(|other| other.plan.spec());
        assert!(!others.any(|other| other.files.iter().any(|file| spec.files.contains(file))), "overlapping specs");
        if let Some(carried) = spec.carried.as_ref().filter(|_| !task.landed) {
            let start = Start::Merge(carried.commit.clone());
            assert!(*action == Action::Prepare { task: task.id().clone(), start }, "promise 6: carried work is lost");
            world.reach("carried");
        }
    }

    let Action::Turn(turn) = action else { return };
    if turn.role == "architect" {
        let turns = || run.steps.iter().filter(|step| step.turn().is_some_and(|other| other.role == turn.role));
        assert!(!turns().any(Step::is_running), "the architect's thread takes two turns at once");
        let last = turns().filter(|step| step.turn().unwrap().agent == turn.agent).filter_map(Step::result).next_back();
        assert!(turn.thread == last.and_then(|last| last.thread.clone()), "the architect does not keep its thread");
    }
    if matches!(turn.duty, Duty::Work { .. }) && !task.plan.is_chore() {
        let cap = if turn.role == "fixer" { shift.fixers } else { shift.implementers };
        let at_work = run.running().filter_map(Step::work).filter(|other| other.role == turn.role).count();
        assert!(at_work < cap, "more than {cap} of the role {} at once", turn.role);
    }
}

fn has_written(run: &Run, task: &Task, agent: &str) -> bool {
    let answered = run.steps_of(task).filter(|step| step.result().is_some_and(|it| it.spent.output_tokens > 0));
    let carried = task.plan.spec().into_iter().flat_map(|spec| &spec.carried).flat_map(|carried| &carried.agents);
    let carried = carried.chain(task.plan.assignment().into_iter().flat_map(|it| &it.authors.agents));
    let answered = answered.filter(|step| step.work().is_some_and(|turn| run.writes(&turn.role)));
    let mut writers = answered.filter_map(Step::work).map(|turn| &turn.agent).chain(carried.map(|agent| &agent.name));
    !task.plan.is_chore() && writers.any(|writer| model(writer) == model(agent))
}

fn accepted(record: &promises::Record, task: &Task) -> Vec<Waiver> {
    use Waiver::*;
    let commit = task.commit.as_ref().unwrap();
    let all = [HardwareFailure, References, Weakening, Verdict, NoReviewer];
    all.into_iter().filter(|waiver| record.accepts(commit, commit, *waiver)).collect()
}

fn is_signed_off(run: &Run, task: &Task) -> bool {
    let duty = Duty::Review { task: task.id().clone(), commit: task.commit.clone().unwrap() };
    let mut passed = run.steps_of(task).filter(|step| step.verdict() == Some(Verdict::Pass)).filter_map(Step::turn);
    task.plan.is_chore()
        || passed.any(|turn| turn.duty == duty && turn.role == "reviewer" && !has_written(run, task, &turn.agent))
}

fn failed_alone(run: &Run, task: &Task) -> bool {
    run.steps_of(task).filter(|step| step.id >= task.since).any(|step| {
        matches!(step.action, Action::Hardware { key: Some(_), .. }) && step.evidence().is_some() && !step.is_good()
    })
}

fn may_land(record: &promises::Record, run: &Run, landing: &Landing, world: &mut World) {
    let tasks = Vec::from_iter(landing.tasks.iter().map(|id| run.task(id.as_str()).unwrap()));
    for task in &tasks {
        let has = |waiver| accepted(record, task).contains(&waiver);
        assert!(task.stage == Stage::Queued, "{} lands from outside the queue", task.id());
        assert!(!run.steps_of(task).any(Step::is_running), "promise 3: {} lands before its own verdict", task.id());
        assert!(!failed_alone(run, task) || has(Waiver::HardwareFailure), "promise 3: {} failed alone", task.id());
        assert!(is_signed_off(run, task) || has(Waiver::Verdict) || has(Waiver::NoReviewer), "promise 1: no sign-off");
        assert!(
            run.get_weakenings(task).is_empty() || task.plan.is_chore() || has(Waiver::Weakening),
            "promise 1: a test weakened"
        );
    }
    let has = |waiver| tasks.iter().any(|task| accepted(record, task).contains(&waiver));
    assert!(!world.git.history(&landing.to).any(|files| files.contains_key(".env")), "promise 5: rejected work lands");
    let paths = changed(world.git.files(&landing.from), world.git.files(&landing.to));
    if let Some(checks) = landing.checks {
        let is_its_own = matches!(&run.step(checks).action, Action::Check { commit, .. } if commit.tree == world.git.tree(&landing.to));
        assert!(is_its_own && run.step(checks).is_good(), "promise 2: a candidate lands on another's checks");
    }
    assert!(run.plan.checks.is_empty() || landing.checks.is_some(), "promise 2: a candidate lands unchecked");
    if let Some((_, key)) = run.plan.hardware.as_ref().zip(world.git.hardware_key(&landing.to, &landing.from))
        && !has(Waiver::HardwareFailure)
    {
        assert!(record.passed_gate(&key), "promise 3: a candidate lands that did not pass the hardware gate");
        assert!(!paths.contains(REFERENCE) || has(Waiver::References), "promise 1: a reference lands with no kabul");
    }
    if tasks.iter().filter(|task| !task.plan.is_chore()).count() > 1 {
        world.reach("batch");
    }
}

/// `run` has the event applied.
pub fn note(record: &mut promises::Record, run: &Run, event: &Event, world: &mut World) {
    crate::backlog::note(run, event, world);
    crate::forge::note(event, world);
    match event {
        Event::Ended { step, outcome } => match (&run.step(*step).action, outcome) {
            (Action::Check { commit, commands, .. }, _)
                if *commands == run.plan.checks && run.step(*step).is_good() =>
            {
                record.shift.checked.insert(code(&commit.id, world));
            }
            (Action::Land(landing), Outcome::Done) => {
                for task in run.tasks.iter().filter(|task| task.landing == Some(*step)) {
                    let mut given = accepted(record, task);
                    given.retain(|waiver| run.accepted.iter().any(|it| it.task == *task.id() && it.waiver == *waiver));
                    // The hold of a failed gate shows the changed references too, and a retry reopens only the gate.
                    let paths = changed(world.git.files(&landing.from), world.git.files(&landing.to));
                    if given.contains(&Waiver::HardwareFailure) && paths.contains(REFERENCE) {
                        given.push(Waiver::References);
                    }
                    record.shift.let_in.entry(task.id().clone()).or_default().extend(given);
                }
            }
            _ => {}
        },
        Event::Retried { task, .. } => {
            let given = record.shift.let_in.get_mut(task).into_iter();
            given.for_each(|given| given.retain(|waiver| *waiver != Waiver::HardwareFailure));
        }
        Event::Moved { task, stage: Stage::Dropped } => {
            record.shift.let_in.remove(task).inspect(|_| world.reach("dropped-landed"));
        }
        Event::Requeued(tasks) => {
            tasks.iter().for_each(|task| drop(record.shift.let_in.remove(task)));
            world.reach("requeued");
        }
        Event::Moved { task, stage: Stage::Failed(Cause::Checks(step)) } => {
            let is_confirmed = run.step(*step).get_repeated_check().is_some();
            assert!(is_confirmed, "{task} is blamed for a failure that was not run again");
        }
        Event::Moved { stage: Stage::Open(round), .. } if round.role != "fixer" => {}
        Event::Moved { task, stage: Stage::Open(_) } => {
            let failures = run.task(task.as_str()).unwrap().failures.len();
            assert!(failures <= run.plan.limits.fixes as usize, "promise 9: {task} gets fix number {failures}");
            world.reach("fix");
        }
        Event::Moved { task, stage: Stage::Left(_) } if run.task(task.as_str()).unwrap().commit.is_some() => {
            world.reach("unfinished")
        }
        Event::Began(Action::Turn(Turn { duty: Duty::Consult { .. }, role, .. })) if role == "architect" => {
            world.reach("same-failure")
        }
        Event::Added { task, .. } if let Some(it) = task.assignment() => world.reach(&format!("{:?}", it.purpose)),
        Event::Added { task, .. } => world.reach(&format!("{:?}", task.origin)),
        Event::PassedAlone(_) => world.reach("passed-alone"),
        Event::Split(_) => world.reach("split"),
        Event::TimeUp => world.reach("time-up"),
        Event::Merged => world.reach("auto-merged"),
        _ => {}
    }
}
