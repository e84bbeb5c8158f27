//! A plan as the owner reads it before `baslat`: who works, every command that will run, who verifies, the limits.

use super::commands::{describe_sandbox, grants};
use super::{Page, Tone, commands};
use crate::engine::*;
use crate::text;

pub fn plan(run: &Run) -> Page {
    let (mut page, plan) = (Page::default(), &run.plan);
    page.heading(format!("{}  {}  {}", run.id, plan.playbook.name(), plan.title));
    page.line(
        Tone::Plain,
        format!(
            "Work lands on {}. {} moves only on birlestir, and nothing is pushed {}.",
            run.id.branch(),
            plan.base,
            if plan.pull_requests().is_some() { "without onayla" } else { "to a remote" }
        ),
    );

    plan.warnings.iter().for_each(|warning| page.line(Tone::Warning, warning));
    match &plan.playbook {
        Playbook::Overnight(rules) => overnight(run, rules, &mut page),
        Playbook::Night(rules) => super::pass::plan(run, rules, &mut page),
        _ => workers(plan, &mut page),
    }

    page.heading("Commands that will run");
    page.append(commands(plan));
    if plan.checks.is_empty() {
        page.line(Tone::Warning, "No checks will run, so nothing tests the work. Set `checks` in takim.toml.");
    }
    super::secrets::add_secrets_section(plan, &mut page);
    page.heading("Verification");
    verification(plan, &mut page);
    page.heading("Limits");
    limits(plan, &mut page);
    page
}

fn workers(plan: &Plan, page: &mut Page) {
    page.heading("Workers");
    let row = |task: &TaskPlan| {
        let scope = if task.scope.is_empty() { "read-only".into() } else { task.scope.patterns().join(" ") };
        [task.id.to_string(), task.role.clone(), task.agent.clone(), scope]
    };
    page.table(["task", "role", "agent", "write scope"], plan.tasks.iter().map(row));
    plan.tasks.iter().for_each(|task| page.field(task.id.as_str(), text::one_line(&task.goal, 200)));
}

fn overnight(run: &Run, rules: &Overnight, page: &mut Page) {
    page.heading("Specs, in dependency order");
    let row = |task: &TaskPlan| {
        let spec = task.spec()?;
        let after = (!spec.waits_for.is_empty())
            .then(|| format!("after {}", spec.waits_for.iter().map(TaskId::as_str).collect::<Vec<_>>().join(", ")));
        let carried = spec.carried.as_ref().map(|carried| format!("goes on from {}", carried.run));
        let scope = (task.scope.patterns() != ["."]).then(|| format!("writes {}", task.scope.patterns().join(" ")));
        let runs =
            ["yes".to_owned()].into_iter().chain(after).chain(carried).chain(scope).collect::<Vec<_>>().join("; ");
        Some([
            task.id.to_string(),
            text::shorten(&task.goal, 40),
            spec.obstacle.as_ref().map_or(runs, |why| format!("no: {why}")),
        ])
    };
    match run.plan.tasks.is_empty() {
        true => page.line(Tone::Warning, "No spec is open."),
        false => page.table(["task", "title", "tonight"], run.plan.tasks.iter().filter_map(row)),
    }
    if rules.architect {
        let new = if rules.only.is_empty() { "Specs that it writes run tonight too" } else { "It is bound by --only" };
        page.line(Tone::Plain, format!("An architect picks what goes first. {new}."));
        page.line(Tone::Plain, format!("baslat approves these rules and {}/, not a closed list.", rules.specs));
    }
    shift(run, &rules.shift, page);
    if !rules.status_pages.is_empty() {
        page.field("docs-scribe", rules.status_pages.join(" "));
    }
    if rules.pull_requests.is_some() {
        page.heading("Pull requests");
        super::ci::terms(run, page);
        if !run.may_push {
            page.line(Tone::Warning, format!("After baslat, also type onayla {}. Without it nothing lands.", run.id));
        }
    }
}

fn shift(run: &Run, shift: &Shift, page: &mut Page) {
    page.heading("The night");
    let (start, plan) = (run.started.unwrap_or(run.planned), &run.plan);
    let end = run
        .end
        .or_else(|| crate::plan::time::resolve(&shift.until, shift.timezone.as_deref(), start).ok())
        .unwrap_or(start);
    let last_call = shift.last_call(start, end);
    match shift.until {
        Until::After(span) if run.started.is_none() => {
            page.field("ends", format!("{} after the start", text::duration(span)));
            page.field(
                "last call",
                format!("{} before that", text::duration(end.duration_since(last_call).unsigned_abs())),
            );
        }
        _ => {
            page.field("ends", super::clock(end));
            page.field("last call", super::clock(last_call));
        }
    }
    let agent = plan.roles.get("implementer").and_then(|role| role.agent.as_ref()).unwrap_or(&shift.agent);
    let (implementers, fixers) = (text::count(shift.implementers, "implementer"), text::count(shift.fixers, "fixer"));
    page.field("at once", format!("{implementers} ({agent}) and {fixers}; fixes for each task: {}", plan.limits.fixes));
    page.field(
        "merge",
        match shift.auto_merge {
            true => format!("auto: each task as it lands, if after baslat you also type birlestir {}", run.id),
            false => "in the morning, on birlestir".into(),
        },
    );
}

fn named(agent: &Agent) -> String {
    agent
        .model
        .as_ref()
        .filter(|_| !agent.name.contains(':'))
        .map_or(agent.name.clone(), |model| format!("{} ({model})", agent.name))
}

fn verification(plan: &Plan, page: &mut Page) {
    let role = if plan.shift().is_some() { "reviewer" } else { "verifier" };
    if plan.shift().is_none() && plan.tasks.iter().all(|task| task.scope.is_empty()) {
        return page.line(Tone::Plain, "No task writes, so there will be nothing to verify or merge.");
    }
    if plan.reuse_build {
        page.line(
            Tone::Warning,
            "reuse_build = true: results from a worktree with earlier build output count, with no clean checkout.",
        );
    } else if !plan.checks.is_empty() || plan.hardware.is_some() {
        page.field("checkout", "only results from a clean checkout open the merge gate");
    }
    let judges: Vec<String> = plan.expected_judges(role).into_iter().map(named).collect();
    match &judges[..] {
        [] => page.line(
            Tone::Warning,
            format!("No independent {role}: every model at hand writes. The work will be held for your kabul."),
        ),
        [only] => page.field(role, only),
        _ => page.field(role, format!("the first whose model wrote none of the work, of {}", judges.join(", "))),
    }
    for role in plan.roles.values() {
        role.fallback.iter().for_each(|fallback| page.field("fallback", format!("{fallback}, for the {}", role.name)));
    }
    let Some(hardware) = &plan.hardware else { return };
    let paths = hardware.paths.as_ref().map_or("anything but documentation".into(), |paths| paths.patterns().join(" "));
    page.field("hardware", format!("for changes to {paths}, within {}", text::duration(hardware.limit)));
    if let Some(references) = &hardware.references {
        let look = if hardware.look { ", and a model looks at them" } else { "" };
        page.field(
            "renders",
            format!("SSIM at least {} against {references}/ of the base{look}", hardware.thresholds.ssim),
        );
    }
}

fn limits(plan: &Plan, page: &mut Page) {
    let Limits { worker, idle, checks, .. } = &plan.limits;
    let [worker, idle, checks] = [worker, idle, checks].map(|limit| text::duration(*limit));
    page.field("time", format!("{worker} a worker, {checks} for the checks, {idle} idle"));
    super::budget::add_budget_fields(plan, page);
    plan.agents
        .values()
        .filter(|agent| agent.overage)
        .for_each(|agent| page.field("overage", format!("{} may use paid overage", agent.name)));
    if !plan.protected.is_empty() {
        page.field("protected", plan.protected.join(" "));
    }
    describe_sandbox(plan, page);
    grants(plan, page);
    if plan.confine && plan.sandbox.network == NetworkMode::Isolated {
        let summary = crate::job::describe_network(Some(plan), &crate::process::variables());
        summary.lines.into_iter().for_each(|line| page.field("network", line));
    }
}
