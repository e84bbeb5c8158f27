//! The known roles, and whose prompt each gets.

use std::path::{Path, PathBuf};

use super::source::{Source, unknown};
use super::{Config, paths};
use crate::engine::{Role, RoleKind};
use crate::error::{Error, Result};
use crate::text;

pub const DEFAULT: &str = "researcher";
pub const IMPLEMENTER: &str = "implementer";
pub const PLANNER: &str = "planner";

pub struct BuiltIn {
    pub name: &'static str,
    pub kind: RoleKind,
    prompt: &'static str,
}

macro_rules! roles {
    ($($kind:ident: $($name:literal),+;)+) => {
        &[$($(BuiltIn {
            name: $name,
            kind: RoleKind::$kind,
            prompt: include_str!(concat!("../../assets/roles/", $name, ".md")),
        }),+),+]
    };
}

const ROLES: &[BuiltIn] = roles! {
    Writes: "implementer", "fixer", "architect", "docs-scribe";
    Writes: "data-engineer", "ml-analyst", "frontend-engineer", "devops-engineer", "security-reviewer", "debugger";
    Reads: "researcher", "planner";
    Judges: "verifier", "reviewer", "hardware-verifier", "gate-failure-reviewer", "test-engineer";
};

fn named(typed: &str) -> Option<&'static BuiltIn> {
    let name = typed.trim().replace(['_', ' '], "-");
    ROLES.iter().find(|role| role.name.eq_ignore_ascii_case(&name))
}

pub fn find(typed: &str) -> Result<&'static BuiltIn> {
    named(typed).ok_or_else(|| unknown("role", typed, &Vec::from_iter(ROLES.iter().map(|role| role.name))))
}

/// The roles that a task may have.
pub fn of_tasks() -> Vec<&'static str> {
    ROLES.iter().filter(|role| role.kind != RoleKind::Judges && role.name != PLANNER).map(|role| role.name).collect()
}

pub fn for_task(typed: &str) -> Result<&'static BuiltIn> {
    let allowed = of_tasks();
    match named(typed) {
        Some(role) if allowed.contains(&role.name) => Ok(role),
        Some(role) => {
            Err(Error::input(format!("takim calls on the role `{}` itself, so no task can have it", role.name)).hint(
                format!("For a task that only reads, use {DEFAULT}. A task's roles are: {}.", allowed.join(", ")),
            ))
        }
        None => Err(unknown("role", typed, &allowed)),
    }
}

/// The project's own prompt for a role.
pub fn file(name: &str, checkout: &Path) -> Option<PathBuf> {
    paths::in_any_case(&checkout.join(".claude/agents"), &format!("{name}.md"))
}

/// A role that only the project has is a specialist, which writes.
pub fn resolve(name: &str, config: &Config, checkout: &Path) -> Result<Role> {
    let (name, kind) = named(name).map_or((name, RoleKind::Writes), |role| (role.name, role.kind));
    let settings = config.roles.get(name).cloned().unwrap_or_default();
    let prompt = match (settings.prompt, file(name, checkout)) {
        (Some(prompt), _) => prompt,
        (None, Some(file)) => read_prompt(&file)?,
        (None, None) => find(name)?.prompt.trim().to_owned(),
    };
    Ok(Role { name: name.into(), kind, prompt, agent: settings.agent, fallback: settings.fallback })
}

/// The file's text without its front matter.
pub fn read_prompt(file: &Path) -> Result<String> {
    let source = Source::read(file)?;
    let lines: Vec<_> = source.text.trim().lines().collect();
    let mut rules = lines.iter().enumerate().filter(|(_, line)| text::tidy(line).trim_end() == "---").map(|(n, _)| n);
    let start = if rules.next() == Some(0) { rules.next().map_or(0, |end| end + 1) } else { 0 };
    match lines[start..].join("\n").trim() {
        "" => Err(Error::input(format!("{} holds no prompt", file.display())).hint("Write one, or remove the file.")),
        prompt => Ok(prompt.to_owned()),
    }
}
