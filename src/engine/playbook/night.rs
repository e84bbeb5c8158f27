//! One careful step a pass: a bug, or else the reviews, or else a feature. Then the bookkeeping.

use crate::engine::flow::*;
use crate::engine::rules::CheckRequest;
use crate::engine::*;

const MOST_PASSES: usize = 200;

impl super::Rules for Night {
    fn play(&self, cx: &Context) -> Flow<()> {
        play(cx, self)
    }

    fn shift(&self) -> Option<&Shift> {
        Some(&self.shift)
    }
}

fn play(cx: &Context, rules: &Night) -> Flow<()> {
    let run = cx.run;
    let end = run.end.unwrap_or(cx.now);
    let is_open = !run.closed && run.time_up.is_none();
    if is_open && cx.now >= end {
        return Err(Halt::emit(Event::TimeUp));
    }
    let due = run.steps.iter().rev().find_map(Step::agenda).map(Agenda::due).unwrap_or_default();
    if is_open && let Some(task) = due.iter().find(|task| run.task(task.id.as_str()).is_err()) {
        return Err(Halt::emit(Event::Added { task: task.clone(), start: task.first_start() }));
    }

    let is_free = !run.tasks.iter().any(Task::is_under_way);
    let may_start = is_open && run.find_failure_streak().is_none();
    let order: Vec<&Task> = run.tasks.iter().filter(|task| is_free && (may_start || task.is_overtime)).collect();
    let mut all = Together::default();
    all.add(cx.crew(&rules.shift, &order))?;
    all.add(cx.queue(&rules.shift, true))?;
    if all.is_idle() {
        all.add(keep_books(cx, rules))?;
    }
    if all.is_idle() && may_start {
        all.add(next_pass(cx, rules))?;
    }
    if is_open && all.is_out_of_money() {
        return Err(Halt::emit(Event::TimeUp));
    }
    all.wake_at(is_open.then_some(end));
    all.finish()?;

    if let Some(task) = run.tasks.iter().find(|task| task.is_unstarted()) {
        let stage = Stage::Left(run.explain_unstarted_task());
        return Err(Halt::emit(Event::Moved { task: task.id().clone(), stage }));
    }
    if !run.closed {
        return Err(Halt::emit(Event::Closed));
    }
    // Whatever its branch holds is an earlier run's to merge.
    if run.tasks.is_empty() {
        return Err(Halt::emit(Event::Ending { state: RunState::Finished, reason: None }));
    }
    if is_overtaken(cx) { Err(Halt::emit(Event::Outdated)) } else { cx.morning() }
}

/// Bookkeeping goes straight onto the run branch, so that neither the hard stop nor checks that fail already can lose
/// it. The merge gate still opens only for a tree that passed.
fn keep_books(cx: &Context, rules: &Night) -> Flow<()> {
    let run = cx.run;
    let is_due = |task: &&Task| !task.steps.is_empty() && run.rest_of(task).is_some() && run.books_of(task).is_none();
    let tasks: Vec<TaskId> = run.tasks.iter().filter(is_due).map(|task| task.id().clone()).collect();
    if !tasks.is_empty() {
        let action = Action::Log { tasks };
        cx.need(cx.since(run.fresh).filter(|step| step.action == action), || action.clone())?;
    }

    let Some(books) = run.steps.iter().rev().find_map(Step::books) else { return Ok(()) };
    let commands = &run.plan.docs_checks;
    let has_passed = run.find_full_check(&books.from).is_some_and(Step::is_good);
    if commands.is_empty() || !is_documentation(&rules.backlog) || !has_passed {
        return Ok(());
    }
    let request = CheckRequest::for_base(books.to.clone(), commands.clone(), true);
    // If these fail, the full checks decide in the morning.
    optional(cx.require_check(CheckRequest { parent: Some(books.from.clone()), ..request })).map(drop)
}

/// Passes if there is none to begin.
fn next_pass(cx: &Context, rules: &Night) -> Flow<()> {
    let run = cx.run;
    let passes = run.steps.iter().filter_map(Step::agenda).count();
    if passes >= if rules.repeat { MOST_PASSES } else { 1 } {
        return Ok(());
    }
    match read(cx) {
        // With something done, the night closes so that it can be merged.
        Err(halt) if halt.failure().is_some() && !run.tasks.is_empty() => Ok(()),
        flow => flow,
    }
}

fn read(cx: &Context) -> Flow<()> {
    let run = cx.run;
    let Integration { base_conflicts, candidate, .. } = cx.integrate(true)?;
    if !base_conflicts.is_empty() {
        return Err(Halt::hold(Cause::BaseConflict(base_conflicts.clone())));
    }
    let (commit, mut failure) = (&candidate.commit, None);
    if !run.plan.checks.is_empty() {
        let step = match run.find_full_check(&commit.tree) {
            // Only takim's own log entries have changed since that check.
            Some(step) if step.get_checked_commit().is_some_and(|checked| checked.tree != commit.tree) => step,
            _ => cx.require_check(CheckRequest::for_base(commit.clone(), run.plan.checks.clone(), true))?,
        };
        if step.evidence().is_some_and(Evidence::is_command_missing) {
            return Err(Halt::hold(Cause::BaseFailure(step.id)));
        }
        failure = (!step.is_good()).then_some(step.id);
    }
    let earlier = cx.since(run.fresh).filter(|step| matches!(step.action, Action::Read { .. }));
    cx.need(earlier, || Action::Read { commit: commit.id.clone(), failure, taken: taken(cx) }).map(drop)
}

/// The branches that no new task may have, and why.
fn taken(cx: &Context) -> Vec<(String, String)> {
    let run = cx.run;
    let mut taken: Vec<_> =
        cx.state.runs.values().filter(|it| it.ending.is_none()).flat_map(Run::taken_branches).collect();
    for task in &run.tasks {
        let branch = run.branch_of(task);
        let turns = run.tasks.iter().filter(|other| run.branch_of(other) == branch).count();
        let has_gap = run.books_of(task).is_some_and(|books| books.gaps.iter().any(|(id, _)| id == task.id()));
        let why = match task.stage {
            Stage::Dropped => "you dropped it",
            _ if has_gap => "its bookkeeping is incomplete",
            // The feature and its review, and as many fixes and their reviews as any task may have.
            _ if turns >= 2 + 2 * run.plan.limits.fixes as usize => "it has had all its fixes for one night",
            _ => continue,
        };
        taken.push((branch, why.into()));
    }
    taken.dedup();
    taken
}

/// Whether a later run that holds this one's work has been merged since this one last looked at the base.
fn is_overtaken(cx: &Context) -> bool {
    let looked = cx.since(cx.run.fresh).rfind(|step| matches!(step.action, Action::Integrate { .. }));
    let later =
        cx.state.runs.values().filter(|other| other.plan.night().is_some_and(|it| it.builds_on.contains(&cx.run.id)));
    let mut merges = later.flat_map(|other| &other.steps).filter(|step| matches!(step.action, Action::Advance { .. }));
    merges.any(|step| step.outcome == Some(Outcome::Done) && looked.is_some_and(|it| Some(it.began) < step.ended))
}
