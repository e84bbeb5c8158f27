//! Specs, chosen by an architect and done as their dependencies land, for as long as the night lasts.

use jiff::Timestamp;

use crate::engine::flow::*;
use crate::engine::*;

/// An architect that always finds one more thing is still bounded by the clock, and by this.
const MOST_SURVEYS: usize = 20;

impl super::Rules for Overnight {
    fn play(&self, cx: &Context) -> Flow<()> {
        play(cx, self)
    }

    fn shift(&self) -> Option<&Shift> {
        Some(&self.shift)
    }
}

fn play(cx: &Context, rules: &Overnight) -> Flow<()> {
    let run = cx.run;
    precondition(cx, rules)?;
    let (last_call, end) = run.hours().unwrap_or((cx.now, cx.now));
    let is_open = !run.closed && run.time_up.is_none();
    let is_early = run.time_up.is_none() && cx.now < last_call;
    if is_early && let Some(task) = run.tasks.iter().find(|task| is_freed(run, task)) {
        let round = Round::new(&task.plan.role, task.plan.first_start(), None);
        return Err(Halt::emit(Event::Moved { task: task.id().clone(), stage: Stage::Open(round) }));
    }
    let is_timed = run.is_timed();
    if is_timed && cx.now >= end {
        return Err(Halt::emit(Event::TimeUp));
    }
    let base_check = cx.check_base(&rules.shift);
    if base_check.as_ref().is_err_and(|halt| matches!(halt.failure(), Some(Cause::BaseFailure(_)))) {
        // The specs stay unstarted, so that they can begin if the owner repairs the base in time.
        return if run.closed { base_check } else { Err(Halt::emit(Event::Closed)) };
    }
    if is_open && let Some(chore) = chore_due(cx, rules, last_call, end, false) {
        return Err(add(run, rules, chore));
    }

    let mut all = Together::default();
    let startable = match base_check {
        Ok(()) => order(cx, is_early && run.find_failure_streak().is_none()),
        Err(_) => Vec::from_iter(run.find_base_repair()),
    };
    all.add(base_check)?;
    all.add(cx.crew(&rules.shift, &startable))?;
    all.add(cx.queue(&rules.shift, false))?;
    all.add(cx.verify_alone())?;
    if all.is_idle() {
        if is_open && let Some(chore) = chore_due(cx, rules, last_call, end, true) {
            return Err(add(run, rules, chore));
        }
        all.add(cx.queue(&rules.shift, true))?;
    }
    if is_open && all.is_out_of_money() {
        return Err(Halt::emit(Event::TimeUp));
    }
    let midway = midway(last_call, end);
    all.wake_at([last_call, midway, end].into_iter().filter(|time| is_timed && *time > cx.now).min());
    all.finish()?;

    if let Some(task) = run.tasks.iter().find(|task| task.is_unstarted()) {
        return Err(Halt::emit(Event::Moved { task: task.id().clone(), stage: Stage::Left(why_unstarted(run, task)) }));
    }
    if run.closed { cx.morning() } else { Err(Halt::emit(Event::Closed)) }
}

fn is_freed(run: &Run, task: &Task) -> bool {
    run.closed && task.was_waiting && run.awaited_by(task).next().is_none()
}

fn precondition(cx: &Context, rules: &Overnight) -> Flow<()> {
    let Some(command) = &rules.precondition else { return Ok(()) };
    let earlier = cx.run.steps.iter().take_while(|step| step.action.task().is_none());
    let earlier: Vec<&Step> = earlier.filter(|step| matches!(step.action, Action::Precondition { .. })).collect();
    let reason = match cx.need(earlier.into_iter(), || Action::Precondition { command: command.clone() }) {
        Ok((_, Outcome::Tested(Evidence { failure: Some(failure), tail, .. }))) => {
            format!("the precondition {failure}\n{tail}")
        }
        Ok(_) => return Ok(()),
        Err(halt) => match halt.failure() {
            Some(Cause::Step(step)) => cx.run.step(*step).trouble(),
            _ => return Err(halt),
        },
    };
    Err(Halt::emit(Event::Ending { state: RunState::Failed, reason: Some(reason.trim_end().to_owned()) }))
}

/// The tasks that may begin: those that the owner asks for, the architect's picks, and then the plan's order.
fn order<'a>(cx: &Context<'a>, is_early: bool) -> Vec<&'a Task> {
    let run = cx.run;
    let architects = || run.tasks.iter().filter(|task| task.plan.origin == Origin::Chore(Chore::Survey));
    // An architect that has to wait for its agent keeps nobody else waiting.
    let is_choosing = architects().any(|task| match task.stage {
        Stage::Open(_) => limit::pause_of(cx.state, run, &task.plan.agent, cx.now).is_none(),
        _ => task.stage == Stage::Ready,
    });
    let picks: Vec<String> = architects().rev().filter_map(|task| run.report(task)).flat_map(picks).collect();
    let may_begin =
        |task: &&Task| task.is_unstarted() && !task.plan.is_chore() && (task.is_overtime || (is_early && !is_choosing));
    let mut order: Vec<&Task> = run.tasks.iter().filter(may_begin).collect();
    if !picks.is_empty() {
        order.sort_by_cached_key(|task| {
            picks.iter().position(|pick| pick.eq_ignore_ascii_case(task.id().as_str())).unwrap_or(usize::MAX)
        });
    }
    order
}

/// The words after the last `Picks:`, or else all of the report's. Those that name no task are passed over.
fn picks(report: &Report) -> Vec<String> {
    let said = report.summary.to_lowercase();
    let named = said.rsplit_once("picks").map_or(said.as_str(), |(_, rest)| rest);
    let words = named
        .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
        .map(|word| word.trim_matches(['.', '_', '-']));
    words.filter(|word| !word.is_empty()).take(200).map(str::to_owned).collect()
}

fn midway(last_call: Timestamp, end: Timestamp) -> Timestamp {
    last_call.checked_add(end.duration_since(last_call) / 2).unwrap_or(end)
}

fn chore_due(cx: &Context, rules: &Overnight, last_call: Timestamp, end: Timestamp, is_idle: bool) -> Option<Chore> {
    let tasks = || cx.run.tasks.iter();
    let done = |chore| tasks().filter(move |task| task.plan.origin == Origin::Chore(chore));
    let last_survey = done(Chore::Survey).next_back();
    let began = |task: &Task| task.steps.first().copied();
    // Asking again with nothing new to tell would be paying for the same answer.
    let has_news = tasks().any(|task| !task.plan.is_chore() && began(task) > last_survey.and_then(began));
    let is_free =
        rules.architect && last_survey.is_none_or(|task| !matches!(task.stage, Stage::Open(_) | Stage::Ready));
    let is_scribe_due =
        (is_idle || cx.now >= midway(last_call, end)) && tasks().any(|task| task.landed && !task.plan.is_chore());
    if is_free
        && cx.now < last_call
        && cx.run.find_failure_streak().is_none()
        && (last_survey.is_none() || (is_idle && has_news && done(Chore::Survey).count() < MOST_SURVEYS))
    {
        Some(Chore::Survey)
    } else if is_free && cx.now >= last_call && has_news && done(Chore::FollowUps).next().is_none() {
        Some(Chore::FollowUps)
    } else {
        (is_scribe_due && !rules.status_pages.is_empty() && done(Chore::Scribe).next().is_none())
            .then_some(Chore::Scribe)
    }
}

fn add(run: &Run, rules: &Overnight, chore: Chore) -> Halt {
    let folders = || [&rules.specs].into_iter().chain(&rules.notes).cloned().collect();
    let (role, goal, paths): (_, _, Vec<String>) = match chore {
        Chore::Survey => ("architect", "Survey the project, and pick what to build next", folders()),
        Chore::FollowUps => ("architect", "File follow-ups from tonight's work", folders()),
        Chore::Scribe => {
            ("docs-scribe", "Bring the status pages up to date with what landed", rules.status_pages.clone())
        }
    };
    let is_new = |id: &String| run.task(id).is_err();
    let id = (1..).map(|number| format!("{role}-{number}")).find(is_new).unwrap_or_default();
    let agent = run.role(role).ok().and_then(|role| role.agent.clone()).unwrap_or(rules.shift.agent.clone());
    // The architect goes on from its own last commit, which may not have landed yet.
    let waiting = run.tasks.iter().rfind(|task| task.plan.role == role && task.stage == Stage::Queued);
    let start = waiting.and_then(|task| task.commit.clone()).map_or(Start::Tip, Start::Merge);
    let (scope, goal) = (paths.try_into().unwrap_or_default(), goal.to_owned());
    let task = TaskPlan {
        id: TaskId::new(id),
        role: role.into(),
        agent,
        scope,
        brief: format!("{goal}."),
        goal,
        origin: Origin::Chore(chore),
    };
    Halt::emit(Event::Added { task, start })
}

fn why_unstarted(run: &Run, task: &Task) -> String {
    match &Vec::from_iter(run.awaited_by(task).map(TaskId::as_str))[..] {
        [] => run.explain_unstarted_task(),
        missing => format!("waits for {}", missing.join(", ")),
    }
}
