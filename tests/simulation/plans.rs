//! Plans to simulate. Each task writes the first file of its scope.

use std::time::Duration;

use fastrand::Rng;
use takim::engine::*;

pub const REFERENCE: &str = "refs/a.png";

/// Claude writes one task for each file, and Codex judges.
pub fn team(files: &[&str]) -> Plan {
    let agent = |name: &str, kind, model: Option<&str>| {
        let (command, model) = (vec![name.to_owned()], model.map(str::to_owned));
        (name.to_owned(), Agent { name: name.into(), kind, command, model, effort: None, overage: false })
    };
    let role = |name: &str, kind| {
        (name.to_owned(), Role { name: name.into(), kind, prompt: String::new(), agent: None, fallback: None })
    };
    let task = |(index, file): (usize, &&str)| TaskPlan {
        origin: Origin::Plan,
        id: TaskId::new(format!("T{}", index + 1)),
        role: "implementer".into(),
        agent: "claude".into(),
        scope: scope(&[file, REFERENCE][..if file.starts_with("gpu/") { 2 } else { 1 }]),
        goal: format!("Improve {file}"),
        brief: String::new(),
    };
    Plan {
        warnings: Vec::new(),
        playbook: Playbook::Team,
        title: "A night's work".into(),
        base: "main".into(),
        checkout: "/checkout".into(),
        tasks: files.iter().enumerate().map(task).collect(),
        agents: [
            agent("claude", AgentKind::Claude, None),
            agent("best", AgentKind::Claude, Some("best")),
            agent("sonnet", AgentKind::Claude, Some("sonnet")),
            agent("codex", AgentKind::Codex, None),
            agent("script", AgentKind::Command, None),
        ]
        .into(),
        roles: [
            role("implementer", RoleKind::Writes),
            role("architect", RoleKind::Writes),
            role("docs-scribe", RoleKind::Writes),
            role("reviewer", RoleKind::Judges),
            role("test-engineer", RoleKind::Judges),
            role("fixer", RoleKind::Writes),
            role("researcher", RoleKind::Reads),
            role("verifier", RoleKind::Judges),
            role("hardware-verifier", RoleKind::Judges),
            role("gate-failure-reviewer", RoleKind::Judges),
        ]
        .into(),
        reviewers: vec!["codex".into()],
        checks: vec!["test".into()],
        docs_checks: Vec::new(),
        setup: None,
        writable: Vec::new(),
        protected: Vec::new(),
        env_files: Vec::new(),
        notify: None,
        confine: true,
        sandbox: SandboxSettings { secrets: vec!["NPM_TOKEN".into()], ..SandboxSettings::default() },
        secret_access: Some(SecretAccess::default()),
        reuse_build: false,
        limits: Limits::default(),
        hardware: None,
        places: Places::default(),
    }
}

pub fn hardware() -> Hardware {
    Hardware {
        build: None,
        command: "render".into(),
        paths: Some(scope(&["gpu"])),
        references: Some("refs".into()),
        thresholds: Thresholds::default(),
        image_thresholds: Default::default(),
        look: true,
        limit: Duration::from_mins(90),
    }
}

pub fn seeded(dice: &mut Rng) -> Plan {
    let mut agents = ["claude", "best", "sonnet", "codex", "script"].map(str::to_owned);
    let mut files = ["gpu/a.cu", "b.rs", "c.md", "d.rs"];
    dice.shuffle(&mut files[usize::from(dice.clone().bool())..]);
    let mut plan = team(&files[..dice.usize(1..=4)]);
    for task in &mut plan.tasks {
        task.agent = ["claude", "claude", "claude", "codex", "script"][dice.usize(..5)].into();
        if dice.u8(..8) == 0 {
            (task.role, task.scope) = ("researcher".into(), Scope::default());
        }
    }
    for role in plan.roles.values_mut() {
        role.agent = (dice.u8(..5) == 0).then(|| agents[dice.usize(..5)].clone());
        role.fallback = (dice.u8(..3) == 0).then(|| agents[dice.usize(..5)].clone());
    }
    dice.shuffle(&mut agents);
    plan.reviewers = agents[..dice.usize(..=5)].to_vec();
    plan.checks.truncate(dice.usize(..8));
    plan.docs_checks.extend(dice.bool().then(|| "spell".into()));
    plan.setup = dice.bool().then(|| "setup".into());
    plan.confine = dice.bool();
    plan.reuse_build = dice.u8(..8) == 0;
    plan.limits.budget_usd = (dice.u8(..4) == 0).then(|| f64::from(dice.u8(1..8)));
    // A fork of a copy leaves the other choices of each seed as they are.
    let mut spending_rng = dice.clone().fork();
    plan.limits.spending = SpendingPolicy {
        is_default_budget: spending_rng.bool(),
        charges_tokens: spending_rng.u8(..4) > 0,
        subscription_agents: (spending_rng.u8(..4) == 0).then(|| "codex".to_owned()).into_iter().collect(),
    };
    plan.limits.consecutive_failures = spending_rng.bool().then(|| spending_rng.usize(1..=3));
    plan.hardware = (dice.u8(..3) > 0).then(|| Hardware { look: dice.u8(..4) > 0, ..hardware() });
    plan
}

/// A spec that writes `file` and says so, after the specs with these numbers.
pub fn spec(number: usize, file: &str, after: &[usize]) -> TaskPlan {
    let id = |number: &usize| TaskId::new(format!("T{number}"));
    let (path, waits_for) = (format!("specs/T{number}.md"), after.iter().map(id).collect());
    let spec = SpecTask { path, waits_for, files: vec![file.to_owned()], ..SpecTask::default() };
    TaskPlan { id: id(&number), origin: Origin::Spec(Box::new(spec)), ..team(&[file]).tasks.remove(0) }
}

/// Eight hours with the default caps, and neither an architect nor a scribe.
pub fn rules() -> Overnight {
    let (until, last_call) = (Until::After(Duration::from_hours(8)), Duration::from_mins(45));
    let agent = "claude".into();
    Overnight {
        shift: Shift { until, timezone: None, last_call, auto_merge: false, implementers: 2, fixers: 1, agent },
        specs: "specs".into(),
        specs_digest: String::new(),
        notes: None,
        status_pages: Vec::new(),
        architect: false,
        precondition: None,
        only: Vec::new(),
        excluded: Default::default(),
        carried: Default::default(),
        pull_requests: None,
    }
}

pub fn overnight(rules: Overnight, tasks: Vec<TaskPlan>) -> Plan {
    Plan { playbook: Playbook::Overnight(Box::new(rules)), tasks, ..team(&[]) }
}

fn scope(patterns: &[&str]) -> Scope {
    Vec::from_iter(patterns.iter().map(|pattern| pattern.to_string())).try_into().unwrap()
}
