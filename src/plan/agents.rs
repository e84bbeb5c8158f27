//! The agents that a project can call on, which of them are installed, and who may review.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::paths;
use super::source::{Source, unknown};
use super::values::{Filled, strings};
use crate::agent::{clis, install, other_models};
use crate::engine::{Agent, AgentKind, SecretAccess};
use crate::error::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [agents.fast]")]
pub struct AgentTable {
    kind: Option<String>,
    command: Option<Vec<String>>,
    model: Option<Filled>,
    effort: Option<Filled>,
    #[serde(default)]
    overage: bool,
    #[serde(default)]
    secrets: Vec<Filled>,
}

#[derive(Debug, Clone)]
pub struct Agents {
    /// Those that `takim.toml` lists, in its order, and then the CLIs that it does not.
    all: Vec<Agent>,
    /// For each listed agent, the secret variables that it alone gets.
    secrets: BTreeMap<String, Vec<String>>,
    pub worker: Option<String>,
    pub reviewer: Option<String>,
    checkout: PathBuf,
    path: OsString,
}

impl Agents {
    pub fn new(
        tables: BTreeMap<Spanned<String>, AgentTable>,
        source: &Source,
        checkout: &Path,
        path: OsString,
    ) -> Result<Self> {
        let mut tables: Vec<_> = tables.into_iter().collect();
        tables.sort_by_key(|(name, _)| name.span().start);
        if let Some((name, _)) = tables.get(100) {
            return Err(source.error(name.span().start, "more than 100 agents are listed"));
        }
        let mut agents = Self {
            all: Vec::new(),
            secrets: BTreeMap::new(),
            worker: None,
            reviewer: None,
            checkout: checkout.into(),
            path,
        };
        for (name, mut table) in tables {
            if let Ok(twin) = agents.find(name.get_ref()) {
                let cause = format!("the agents `{}` and `{name}` differ only in letter case", twin.name);
                return Err(source.error(name.span().start, cause));
            }
            let secrets = strings(std::mem::take(&mut table.secrets));
            let agent = table.check(name.get_ref()).map_err(|error| source.locate(&name, error))?;
            agents.secrets.insert(agent.name.clone(), secrets);
            agents.all.push(agent);
        }
        for name in clis().map(AgentKind::name) {
            if agents.find(name).is_err() {
                agents.all.push(AgentTable::default().check(name)?);
            }
        }
        Ok(agents)
    }

    fn find(&self, name: &str) -> Result<&Agent> {
        self.all.iter().find(|agent| agent.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let error = unknown("agent", name, &Vec::from_iter(self.all.iter().map(|agent| agent.name.as_str())));
            let hint = format!("{} Add one with [agents.NAME] in takim.toml.", error.hint.clone().unwrap_or_default());
            error.hint(hint)
        })
    }

    /// The proper name of the agent that the owner typed, if they typed one.
    pub fn named(&self, typed: &Option<Spanned<String>>, source: &Source) -> Result<Option<String>> {
        let Some(typed) = typed else { return Ok(None) };
        Ok(Some(self.find(typed.get_ref()).map_err(|error| source.locate(typed, error))?.name.clone()))
    }

    fn is_installed(&self, agent: &Agent) -> bool {
        agent.command.first().is_some_and(|program| which::which_in(program, Some(&self.path), &self.checkout).is_ok())
    }

    pub fn installed(&self, name: &str) -> Result<Agent> {
        let agent = self.find(name)?;
        if self.is_installed(agent) {
            return Ok(agent.clone());
        }
        let program = agent.command.first().map_or("", String::as_str);
        let hint = match install(program) {
            Some(install) => format!("Name another agent, or install it: {install}"),
            None => format!("Install it, or correct `command` under [agents.{name}] in takim.toml. Then: takim doctor"),
        };
        Err(Error::failed(format!("the agent `{name}` is not installed: found no program `{program}`")).hint(hint))
    }

    /// Returns the configured secrets of each agent that has any, and of the reviewers that are derived from it.
    pub fn get_secret_access(&self, reviewers: &BTreeMap<String, Agent>) -> SecretAccess {
        let mut agents = self.secrets.clone();
        for reviewer in reviewers.values().filter(|reviewer| self.find(&reviewer.name).is_err()) {
            let candidates = || self.all.iter().filter(|agent| agent.kind == reviewer.kind && self.is_installed(agent));
            let origin = candidates().find(|agent| agent.name == reviewer.kind.name()).or(candidates().next());
            let secrets = origin.and_then(|agent| self.secrets.get(&agent.name));
            agents.insert(reviewer.name.clone(), secrets.cloned().unwrap_or_default());
        }
        agents.retain(|_, secrets| !secrets.is_empty());
        SecretAccess { agents, ..SecretAccess::default() }
    }

    /// Who works where nothing else says.
    pub fn default(&self) -> Result<Agent> {
        if let Some(name) = &self.worker {
            return self.installed(name);
        }
        let names = Vec::from_iter(clis().map(AgentKind::name));
        let stock = names.iter().filter_map(|name| self.find(name).ok());
        stock.chain(&self.all).find(|agent| self.is_installed(agent)).cloned().ok_or_else(|| {
            let installs = Vec::from_iter(names.iter().filter_map(|name| install(name))).join("\n    ");
            Error::failed(format!("no agent is installed: found neither `{}`", names.join("` nor `"))).hint(format!(
                "List any command under [agents.NAME] in takim.toml, or install one of them:\n    {installs}"
            ))
        })
    }

    /// Who may judge, best first. `verifier` is the agent that the owner chose for that role.
    pub fn reviewers(&self, verifier: Option<&str>) -> Result<Vec<Agent>> {
        let chosen = verifier.into_iter().chain(self.reviewer.as_deref()).map(|name| self.installed(name));
        let mut reviewers = Vec::<Agent>::new();
        let installed: Vec<_> = self.all.iter().filter(|agent| self.is_installed(agent)).cloned().collect();
        for agent in chosen.collect::<Result<Vec<_>>>()?.iter().chain(&installed) {
            if !reviewers.contains(agent) {
                reviewers.push(agent.clone());
            }
        }
        for (cli, kind) in clis().map(|kind| (kind.name(), kind)) {
            let of_kind = || installed.iter().filter(|agent| agent.kind == kind);
            let Some(like) = of_kind().find(|agent| agent.name == cli).or(of_kind().next()) else { continue };
            for model in other_models(kind) {
                if !of_kind().any(|agent| agent.model.as_deref() == Some(model)) {
                    let name = format!("{cli}:{}", model.trim_start_matches(&format!("{cli}-")));
                    reviewers.push(Agent { name, model: Some(model.to_string()), effort: None, ..like.clone() });
                }
            }
        }
        Ok(reviewers)
    }
}

impl AgentTable {
    fn check(self, name: &str) -> Result<Agent> {
        let refuse = |fault: &str, hint: &str| Err(Error::input(format!("the agent `{name}` {fault}")).hint(hint));
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) {
            return refuse("cannot be named so", "Use letters, digits, `.`, `_` and `-`.");
        }
        let kinds = || clis().chain([AgentKind::Command]);
        let named = |name: &str| kinds().find(|kind| kind.name().eq_ignore_ascii_case(name.trim()));
        let kind = match self.kind.as_deref() {
            None => named(name).unwrap_or(AgentKind::Command),
            Some(kind) => {
                named(kind).ok_or_else(|| unknown("kind", kind, &Vec::from_iter(kinds().map(AgentKind::name))))?
            }
        };
        let mut command = self.command.unwrap_or_else(|| Vec::from_iter(kind.is_cli().then(|| kind.name().into())));
        let Some(program) = command.first_mut().filter(|program| !program.trim().is_empty()) else {
            let hint = r#"Give it kind = "claude", kind = "codex", or command = ["program", "argument"]."#;
            return refuse("has no program to run", hint);
        };
        *program = paths::expand(program)?.to_string_lossy().into_owned();
        if !kind.is_cli() && (self.model.is_some() || self.effort.is_some()) {
            let hint = r#"Add kind = "claude" or kind = "codex", or pass it among the command's arguments."#;
            return refuse("is a plain command, which takes no `model` or `effort`", hint);
        }
        Ok(Agent {
            name: name.to_owned(),
            kind,
            command,
            model: self.model.map(|model| model.0),
            effort: self.effort.map(|effort| effort.0.to_lowercase()),
            overage: self.overage,
        })
    }
}
