//! A run as `--json` prints it.

use serde_json::{Value, json};

use super::{Block, items};
use crate::engine::*;
use crate::home::Home;

pub fn view(run: &Run, home: &Home) -> Value {
    let task = |task: &Task| {
        let worker = run.steps_of(task).rev().find_map(Step::work).or_else(|| run.steps_of(task).find_map(Step::turn));
        json!({
            "id": task.id(),
            "state": run.task_state(task),
            "role": worker.map_or(&task.plan.role, |turn| &turn.role),
            "agent": worker.map_or(&task.plan.agent, |turn| &turn.agent),
            "scope": task.plan.scope,
            "waits_for": task.plan.spec().map_or(&[][..], |spec| &spec.waits_for),
            "reason": if let Stage::Left(why) = &task.stage { Some(why) } else { None },
            "branch": run.branch_of(task),
            "worktree": task.worktree,
            "log": home.log(&run.id, task.id().as_str()),
            "attempts": worker.map_or(0, |turn| turn.attempt),
            "commit": task.commit,
            "pull_request": super::ci::view(run, Some(task)),
            "saved": task.saved,
            "test_comparison": run.find_task_comparison(task).and_then(Step::get_comparison),
            "report": run.report(task),
            "question": run.get_open_question(task),
            "spent": spent(run.steps_of(task)),
        })
    };
    let item = |item: super::Item| {
        let is_next = |block: &Block| matches!(block, Block::Next(..));
        let (next, evidence): (Vec<Block>, Vec<Block>) = item.page.0.into_iter().partition(is_next);
        let next =
            next.into_iter().filter_map(|block| if let Block::Next(command, _) = block { Some(command) } else { None });
        json!({
            "cause": item.title,
            "tasks": item.hold.tasks,
            "evidence": super::Page(evidence).to_text(),
            "next": next.collect::<Vec<_>>(),
        })
    };
    json!({
        "id": run.id,
        "playbook": run.plan.playbook.name(),
        "title": run.plan.title,
        "state": run.state(),
        "base": run.plan.base,
        "branch": run.id.branch(),
        "gate": run.awaited(),
        "tasks": run.tasks_of_work().map(task).collect::<Vec<_>>(),
        "chores": run.tasks.iter().filter(|task| task.plan.is_chore()).map(task).collect::<Vec<_>>(),
        "expected": run.plan.night().map(|night| night.expected.due().iter().filter_map(expected).collect::<Vec<_>>()),
        "builds_on": run.plan.night().map(|night| &night.builds_on),
        "warnings": run.plan.warnings,
        "last_call": run.hours().map(|(last_call, _)| last_call),
        "until": run.end,
        "action_items": items(run).into_iter().map(item).collect::<Vec<_>>(),
        "checks": run.plan.checks,
        "evidence": run.candidate().map(|candidate| evidence(run, candidate)),
        "merge_commit": run.merge_commit(),
        "published": run.published,
        "run_pull_request": super::ci::view(run, None),
        "spent": run.spent(),
    })
}

fn expected(task: &TaskPlan) -> Option<Value> {
    let Assignment { purpose, branch, why, .. } = task.assignment()?;
    Some(json!({"id": task.id, "stage": purpose.stage(), "role": task.role, "why": why, "branch": branch}))
}

fn evidence(run: &Run, candidate: &Candidate) -> Value {
    let gate = candidate.hardware.as_ref().and_then(|key| run.gate_steps(key).next_back());
    let check = run.find_check_result(candidate);
    let comparison = run.find_comparison(candidate);
    let baseline = comparison.and_then(Step::get_comparison_request).map(|request| run.step(request.baseline));
    let judge = |step: &Step| {
        let (turn, result) = (step.turn()?, step.result()?);
        Some(
            json!({"agent": turn.agent, "models": result.models, "verdict": step.verdict()?, "summary": result.report.summary}),
        )
    };
    json!({
        "commit": candidate.commit.id,
        "tree": candidate.commit.tree,
        "base": candidate.base,
        "checks": check.and_then(Step::evidence).map(|checks| &checks.ran),
        "clean": run.has_clean_evidence(candidate),
        "tests": check.and(run.find_full_check(&candidate.commit.tree)).and_then(Step::get_test_counts),
        "base_tests": baseline.and_then(Step::get_test_counts),
        "test_comparison": comparison.and_then(Step::get_comparison),
        "flaky_tests": check.and_then(Step::evidence).map_or(&[][..], |checks| &checks.flaky_tests),
        "needs_hardware": candidate.hardware.is_some(),
        "hardware": gate.and_then(Step::evidence),
        "look": gate.and_then(|gate| super::look(run, gate.id)).and_then(judge),
        "verifier": run.verifier_steps(candidate).next_back().and_then(judge),
        "accepted": run.acceptances(candidate).collect::<Vec<_>>(),
    })
}
