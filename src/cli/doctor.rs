//! `takim doctor`: whether a run can work here, and a rehearsal of the night.

use std::process::ExitCode;
use std::time::Instant;

use bytesize::ByteSize;
use serde::Serialize;

use super::{Here, Output, consent};
use crate::engine::{Agent, Plan, Role, RoleKind};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::plan::{self, Config};
use crate::standup::Tone;
use crate::supervisor::{self, Errand, Login};
use crate::{git, job, process, text};

#[derive(Serialize)]
struct Finding {
    name: String,
    ok: bool,
    /// `ok`, `warn` or `fail`.
    status: &'static str,
    detail: String,
    hint: Option<String>,
}

struct Doctor {
    out: Output,
    findings: Vec<Finding>,
}

pub fn run(rehearse: bool, quick: bool, out: Output) -> Result<ExitCode> {
    let mut doctor = Doctor { out, findings: Vec::new() };
    let variables = process::variables();
    doctor.check("execution", supervisor::may_work(&variables).map(|()| "runs may start".into()));
    doctor.check("git", git::version());
    let project = Here::new(None, out).and_then(|here| Ok((here.project()?, here)));
    doctor.check(
        "repository",
        described(&project, |(project, _)| format!("{}, on {}", project.checkout.display(), project.base)),
    );
    let mut settings = None;
    if let Ok((project, here)) = &project {
        doctor.check(
            "journal",
            here.client.journal().and_then(|journal| journal.live()).map(|runs| text::count(runs.len(), "open run")),
        );
        let config = Config::load(&project.checkout);
        let is_there = project.checkout.join("takim.toml").exists();
        let found = if is_there { "takim.toml is valid" } else { "there is no takim.toml, so the defaults hold" };
        let plan = config.clone().map(|config| plan::for_rehearsal(&config, project));
        let is_safe = plan.iter().flatten().try_for_each(|plan| here.may_write(plan));
        doctor.check("config", config.and(is_safe.clone()).map(|_| found.into()));
        match plan {
            Ok(Ok(plan)) => settings = is_safe.is_ok().then_some(plan),
            Ok(Err(error)) => doctor.check("agents", Err(error)),
            Err(_) => {}
        }
    }
    if let (Ok((_, here)), Some(plan)) = (&project, &settings) {
        if rehearse {
            let tried = Plan { docs_checks: Vec::new(), hardware: None, ..plan.clone() };
            here.consent(&tried, "the rehearsal")?;
        }
        doctor.settings(&here.client.home, plan);
        doctor.places(here, plan, &variables)?;
    }
    doctor.machine(settings.as_ref());
    if rehearse && let (Ok((_, here)), Some(plan)) = (&project, &settings) {
        doctor.rehearse(here, plan, quick);
    }

    let failed = doctor.findings.iter().filter(|finding| !finding.ok).count();
    out.report(&serde_json::json!({"ok": failed == 0, "checks": doctor.findings}), || match (failed, rehearse) {
        (0, false) => "A run can work here. To try it out before you leave: takim doctor --rehearse".into(),
        (0, true) => "The rehearsal went well. Next: takim plan --ask \"REQUEST\", or takim plan FILE".into(),
        _ => format!("{} failed.", text::count(failed, "check")),
    });
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn described<T>(result: &Result<T>, describe: impl FnOnce(&T) -> String) -> Result<String> {
    result.as_ref().map(describe).map_err(Error::clone)
}

impl Doctor {
    fn check(&mut self, name: &str, result: Result<String>) {
        match result {
            Ok(detail) => self.note(name, Tone::Good, detail, None),
            Err(error) => self.note(name, Tone::Bad, error.message, error.hint),
        }
    }

    fn note(&mut self, name: &str, tone: Tone, detail: String, hint: Option<String>) {
        if !self.out.json {
            let hint =
                hint.iter().flat_map(|hint| hint.lines()).map(|line| format!("\n{:18}{line}", "")).collect::<String>();
            self.out.say(&format!("{}{name:<15} {detail}{hint}", tone.mark()));
        }
        let status = match tone {
            Tone::Bad => "fail",
            Tone::Warning => "warn",
            _ => "ok",
        };
        self.findings.push(Finding { name: name.to_owned(), ok: tone != Tone::Bad, status, detail, hint });
    }

    fn settings(&mut self, home: &Home, plan: &Plan) {
        for agent in plan.agents.values() {
            let name = format!("agent {}", agent.name);
            // A cloned repository's takim.toml can name any program, and the owner has approved none yet.
            match agent.is_stock().then(|| job::inspect_agent(home, plan, agent, &process::variables())) {
                Some(found) => self.check(&name, found),
                None => {
                    self.note(&name, Tone::Good, format!("{}; only a rehearsal runs it", agent.command.join(" ")), None)
                }
            }
        }
        match plan.reviewers.first() {
            Some(reviewer) => self.note("reviewer", Tone::Good, reviewer.clone(), None),
            None => self.note(
                "reviewer",
                Tone::Warning,
                "none is independent, so work will be held".into(),
                Some("Install or list a second agent.".into()),
            ),
        }
        match &plan.checks[..] {
            [] => self.note(
                "checks",
                Tone::Warning,
                "none are set or found".into(),
                Some("Set `checks` in takim.toml. Unattended runs are refused unless it is set, even to [].".into()),
            ),
            checks => self.note("checks", Tone::Good, checks.join("; "), None),
        }
    }

    fn places(&mut self, here: &Here, plan: &Plan, variables: &job::Variables) -> Result<()> {
        let contacted = Plan { places: plan.places.clone(), ..consent::bare(plan) };
        if let Err(refusal) = here.consent(&contacted, "checking the other machines") {
            self.note("places", Tone::Warning, format!("not contacted: {refusal}"), refusal.hint);
            return Ok(());
        }
        for (_, place) in plan.places.named() {
            job::inspect(place, variables)?.into_iter().for_each(|(name, found)| self.check(&name, found));
        }
        Ok(())
    }

    fn machine(&mut self, plan: Option<&Plan>) {
        match crate::platform::sandbox::detect_support() {
            _ if plan.is_some_and(|plan| !plan.confine) => {
                self.note("confinement", Tone::Warning, "switched off in takim.toml".into(), None)
            }
            Ok(support) => {
                let mut detail = match &support.namespace_error {
                    None => format!("Landlock {} refused a write, and namespaces work", support.abi),
                    Some(error) => format!("Landlock {} refused a write; no namespaces ({error})", support.abi),
                };
                if support.gaps.is_empty() {
                    self.note("confinement", Tone::Good, detail, None);
                } else {
                    detail.push_str(", but:");
                    self.note("confinement", Tone::Warning, detail, Some(support.gaps.join("\n")));
                }
            }
            Err(_) => self.check("confinement", supervisor::may_confine(true).map(|()| String::new())),
        }
        let network = job::describe_network(plan, &process::variables());
        let tone = if network.is_isolated { Tone::Good } else { Tone::Warning };
        network.lines.into_iter().for_each(|line| self.note("network", tone, line, None));
        self.check(
            "disk",
            Home::all().and_then(|home| {
                let (free, floor) = job::free_disk(&home, plan.and_then(|plan| plan.limits.free_disk_bytes));
                let found =
                    format!("{} free in {}; a run pauses below {}", ByteSize(free), home.display(), ByteSize(floor));
                if free < floor {
                    Err(Error::failed(found).hint("Make room, or set TAKIM_HOME to another disk."))
                } else {
                    Ok(found)
                }
            }),
        );
        self.check(
            "logout",
            if Login::of_this_process().ends_runs() {
                Err(Error::failed("systemd ends your processes at logout (KillUserProcesses=yes)")
                    .hint("Let runs outlive it: loginctl enable-linger"))
            } else {
                Ok("nothing was found that would end a run at logout".into())
            },
        );
    }

    fn rehearse(&mut self, here: &Here, plan: &Plan, quick: bool) {
        let mut try_out = |name: &str, what: &str, errand: Errand| {
            self.out.progress(&format!("Trying {what}…"));
            let start = Instant::now();
            let result = here.is_safe(plan).and_then(|()| {
                let env_files = here.find_env_files(&plan.checkout)?;
                here.client.errand(&Plan { env_files, ..plan.clone() }, errand)
            });
            self.check(name, result.map(|_| format!("{what} worked, in {}", text::duration(start.elapsed()))));
        };
        match quick || plan.checks.is_empty() {
            true => try_out("try worktree", "a worktree and its setup", Errand::Checks(Vec::new())),
            false => try_out("try checks", "a worktree, its setup and the checks", Errand::Checks(plan.checks.clone())),
        }
        for agent in plan.agents.values() {
            try_out(&format!("try {}", agent.name), &format!("a turn of {}", agent.name), tiny_turn(agent));
        }
        if plan.notify.is_some() {
            try_out("try notify", "the notifier", Errand::Notify);
        }
    }
}

fn tiny_turn(agent: &Agent) -> Errand {
    // A command knows only the roles that the interface names.
    let name = if !agent.kind.is_cli() { "researcher" } else { "rehearsal" };
    let role = Role {
        name: name.into(),
        kind: RoleKind::Reads,
        prompt: "Answer briefly.".into(),
        agent: None,
        fallback: None,
    };
    if agent.kind.is_cli() {
        return Errand::RunTool { agent: Box::new(agent.clone()), role };
    }
    let prompt = "This is a rehearsal. Use no tool, and answer with the one word: ready".to_owned();
    Errand::Ask { agent: Box::new(agent.clone()), role, prompt, schema: None }
}
