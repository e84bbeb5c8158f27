//! From the owner's files to a plan.

mod agentchef;
mod agents;
pub mod ask;
pub mod backlog;
pub mod brief;
mod budget;
mod checks;
mod config;
mod detection;
mod document;
mod hardware;
pub mod init;
pub mod night;
mod overlap;
pub mod overnight;
mod paths;
mod places;
mod roles;
pub mod route;
mod sandbox;
mod slug;
mod source;
pub mod spec;
mod tasks;
#[cfg(test)]
mod tests;
pub mod time;
mod unattended;
mod values;
mod words;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use budget::exempt_subscription_agents;
pub use config::Config;
pub use detection::detect_commands;
pub use hardware::doubts as hardware_doubts;
pub use unattended::{NightSettings, OvernightSettings};

use crate::engine::{Plan, Playbook, TaskPlan};
use crate::error::Result;
use crate::text;
use source::Source;
use tasks::Draft;

/// Where a plan is made.
#[derive(Debug, Clone)]
pub struct Project {
    pub checkout: PathBuf,
    pub base: String,
}

/// Reads a plan in takim's TOML or AgentChef's JSON.
pub fn from_file(file: &Path, config: &Config, project: &Project) -> Result<Plan> {
    let source = Source::read(file)?.retyped();
    let folders = [file.parent().unwrap_or(Path::new("")), &project.checkout];
    let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        || source.text.trim_start().starts_with('{');
    let draft = if is_json { agentchef::read(&source, &folders)? } else { tasks::read(&source, &folders)? };
    team(draft, &source, config, project)
}

/// A plan with no tasks, whose agents are those that a run would call on first.
pub fn for_rehearsal(config: &Config, project: &Project) -> Result<Plan> {
    let mut plan = assemble("Rehearsal".into(), Vec::new(), Vec::new(), &["verifier"], config, project)?;
    let default = config.agents.default()?;
    plan.reviewers.retain(|name| *name != default.name);
    plan.reviewers.truncate(1);
    plan.agents.retain(|name, _| plan.reviewers.contains(name));
    plan.agents.insert(default.name.clone(), default);
    for name in config.roles.values().flat_map(|role| role.agent.iter().chain(&role.fallback)) {
        plan.agents.insert(name.clone(), config.agents.installed(name)?);
    }
    Ok(plan)
}

fn team(draft: Draft, source: &Source, config: &Config, project: &Project) -> Result<Plan> {
    let tasks = tasks::check(&draft.tasks, source, config, &project.checkout)?;
    let title = draft.title.filter(|title| !title.trim().is_empty());
    let title = title.as_ref().or(tasks.first().map(|task| &task.goal)).map(|title| text::one_line(title, 100));
    let mut plan = assemble(title.unwrap_or_default(), tasks, draft.checks, &["verifier"], config, project)?;
    let roleless = draft.tasks.iter().filter(|task| task.role.is_none() && !task.scope.is_empty());
    let reads_only = |task: &tasks::DraftTask| {
        format!(
            r#"{} names no role, so it only reads and reports. To have it write, add role = "implementer"."#,
            task.id
        )
    };
    plan.warnings.extend(roleless.map(reads_only));
    Ok(Plan { playbook: draft.playbook, ..plan })
}

/// Freezes the settings, and the roles and agents that `tasks` can call on.
fn assemble(
    title: String,
    tasks: Vec<TaskPlan>,
    added_checks: Vec<String>,
    own_roles: &[&str],
    config: &Config,
    project: &Project,
) -> Result<Plan> {
    let mut role_names = [&["fixer"], own_roles].concat();
    role_names.extend(tasks.iter().map(|task| task.role.as_str()));
    if config.hardware.is_some() {
        role_names.extend(["hardware-verifier", "gate-failure-reviewer"]);
    }
    let mut roles = BTreeMap::new();
    for name in role_names {
        roles.insert(name.to_owned(), roles::resolve(name, config, &project.checkout)?);
    }

    let mut agents = BTreeMap::new();
    let of_roles = roles.values().flat_map(|role| role.agent.iter().chain(&role.fallback));
    for name in tasks.iter().map(|task| &task.agent).chain(of_roles) {
        agents.insert(name.clone(), config.agents.installed(name)?);
    }
    let mut reviewers = Vec::new();
    for agent in config.agents.reviewers(roles.get("verifier").and_then(|role| role.agent.as_deref()))? {
        reviewers.push(agent.name.clone());
        agents.insert(agent.name.clone(), agent);
    }

    let commands = checks::resolve_commands(config, project);
    Ok(Plan {
        playbook: Playbook::Team,
        title,
        base: project.base.clone(),
        checkout: project.checkout.clone(),
        tasks,
        secret_access: Some(config.agents.get_secret_access(&agents)),
        agents,
        roles,
        reviewers,
        checks: values::distinct(commands.checks.into_iter().chain(added_checks)),
        docs_checks: config.docs_checks.clone(),
        setup: commands.setup,
        writable: config.writable.clone(),
        protected: config.protected.clone(),
        env_files: Vec::new(),
        notify: config.notify.clone(),
        confine: config.confine,
        sandbox: config.sandbox.clone(),
        reuse_build: config.reuse_build,
        limits: config.limits.clone(),
        hardware: config.hardware.clone(),
        places: config.places.clone(),
        warnings: Vec::from_iter(checks::find_setup_warning(config)),
    })
}
