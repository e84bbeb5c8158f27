//! The parts of a standup that an unattended run adds: what landed and on what evidence, and what did not.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{Page, Tone, between, evidence};
use crate::engine::*;
use crate::text;

pub fn shift(run: &Run) -> Page {
    let mut page = Page::default();
    let tasks = || run.tasks_of_work();
    page.heading("Landed");
    let landed_tasks = || tasks().filter(|task| task.landed && !run.is_work_missing(task));
    landed_tasks().for_each(|task| landed(run, task, &mut page));
    if landed_tasks().next().is_none() {
        page.line(Tone::Plain, "Nothing.");
    }

    let mut gates: BTreeMap<StepId, Vec<&str>> = BTreeMap::new();
    for task in tasks().filter(|task| task.landed) {
        gate_of(run, task).into_iter().for_each(|gate| gates.entry(gate).or_default().push(task.id().as_str()));
    }
    if !gates.is_empty() {
        page.heading("Hardware verdicts");
    }
    for (gate, tasks) in gates {
        page.line(Tone::Plain, format!("For {}:", tasks.join(", ")));
        evidence::gate(run, run.step(gate), &mut page);
    }

    let left: Vec<(&Task, &String)> = run
        .tasks
        .iter()
        .filter_map(|task| if let Stage::Left(why) = &task.stage { Some((task, why)) } else { None })
        .collect();
    if !left.is_empty() {
        page.heading("Blocked or unfinished");
    }
    for (task, why) in left {
        let kept = task
            .commit
            .as_ref()
            .filter(|_| !task.plan.is_chore())
            .map(|_| format!(". The next run picks it up from {}", run.branch_of(task)))
            .unwrap_or_default();
        page.line(Tone::Warning, format!("{}: {why}{kept}", task.id()));
    }

    let chores: Vec<&Task> = run.tasks.iter().filter(|task| task.plan.is_chore() && !task.changes.is_empty()).collect();
    if !chores.is_empty() {
        page.heading("Specs and pages written or updated");
    }
    for task in chores {
        let paths: Vec<&str> = task.changes.iter().map(|change| change.path.as_str()).collect();
        page.line(Tone::Plain, format!("{} ({}): {}", task.id(), run.task_state(task), paths.join(", ")));
    }
    page
}

/// A candidate's gate speaks only for those of its tasks that touch the gate's paths.
pub(super) fn gate_of(run: &Run, task: &Task) -> Option<StepId> {
    let is_covered =
        task.changes.iter().any(|change| run.plan.hardware.as_ref().is_some_and(|it| it.covers(&change.path)));
    run.find_landing(task)?.gate.filter(|_| is_covered)
}

pub(super) fn landed(run: &Run, task: &Task, page: &mut Page) {
    let accepted: Vec<Waiver> =
        run.accepted.iter().filter(|given| given.task == *task.id()).map(|given| given.waiver).collect();
    let mut facts = vec![evidence::statistics(&task.changes)];
    match run.find_landing(task) {
        None => facts.push("finished by hand".into()),
        Some(landing) => {
            facts.push(if landing.checks.is_some() { "checks passed" } else { "no checks ran" }.into());
            facts.extend(run.plan.hardware.as_ref().map(|_| match gate_of(run, task) {
                None => "hardware gate not needed".into(),
                Some(_) if accepted.contains(&Waiver::HardwareFailure) => "hardware gate FAILED".into(),
                Some(gate) if run.step(gate).is_good() && evidence::look(run, gate).is_none_or(Step::passes) => {
                    "hardware gate passed".into()
                }
                Some(_) => "hardware gate FAILED in its candidate".into(),
            }));
            facts.push(run.review(task).map_or("no independent review".into(), evidence::verdict));
        }
    }
    facts.extend(accepted.iter().map(|waiver| format!("the owner accepted {} (kabul)", waiver.name())));
    facts.extend(task.merged.then(|| format!("merged into {}", run.plan.base)));
    page.line(
        if accepted.is_empty() { Tone::Good } else { Tone::Warning },
        format!("{}  {}", task.id(), text::one_line(&task.plan.goal, 200)),
    );
    page.line(Tone::Plain, format!("  {}", facts.join("; ")));
}

/// Jobs overlap, so these add up to more than the clock does.
pub fn time_spent(run: &Run, now: Timestamp) -> Page {
    let mut spent =
        ["work", "reviews", "checks", "hardware gate", "GPU queue", "usage limits"].map(|name| (name, Duration::ZERO));
    // For each agent, up to when its limits have been counted.
    let mut counted: BTreeMap<&str, Timestamp> = BTreeMap::new();
    for step in &run.steps {
        let queued = step.evidence().map_or(Duration::ZERO, |evidence| evidence.queued);
        let kind = match &step.action {
            Action::Turn(_) if step.work().is_none() => 1,
            Action::Turn(_) | Action::Prepare { .. } => 0,
            Action::Check { .. } | Action::CompareTests(_) => 2,
            Action::Hardware { .. } => 3,
            _ => continue,
        };
        spent[kind].1 += between(step.began, step.ended.unwrap_or(now)).saturating_sub(queued);
        spent[4].1 += queued;
        if let (Some(turn), Some(TurnEnd::Limit { .. } | TurnEnd::Overage { .. }), Some(hit)) =
            (step.turn(), step.result().map(|it| &it.end), step.ended)
        {
            let is_back = |later: &&Step| later.began >= hit && later.turn().is_some_and(|it| it.agent == turn.agent);
            let gave_up = run.ended.into_iter().chain(run.end).chain([now]).min().unwrap_or(now);
            let back = run.steps[step.id.0 + 1..].iter().find(is_back).map_or(gave_up, |later| later.began);
            let from = counted.get(turn.agent.as_str()).map_or(hit, |counted| hit.max(*counted));
            spent[5].1 += between(from, back);
            counted.insert(&turn.agent, back.max(from));
        }
    }
    let parts: Vec<String> = spent
        .iter()
        .filter(|(_, time)| !time.is_zero())
        .map(|(name, time)| format!("{name} {}", text::duration(*time)))
        .collect();
    let mut page = Page::default();
    if !parts.is_empty() {
        page.line(Tone::Plain, format!("Time: {}", parts.join(", ")));
    }
    page
}
