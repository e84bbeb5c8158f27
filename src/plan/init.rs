//! The first `takim.toml` of a project.

use std::path::Path;

use super::detection::detect_commands;
use crate::agent::clis;

/// A short, commented `takim.toml` for this project and machine.
pub fn template(checkout: &Path) -> String {
    template_with(checkout, &Vec::from_iter(clis().map(|cli| cli.name()).filter(|cli| which::which(cli).is_ok())))
}

pub(super) fn template_with(checkout: &Path, installed: &[&str]) -> String {
    let line = |found: Option<String>, example: &str| found.unwrap_or_else(|| format!("# {example}"));
    let agent = line(installed.first().map(|cli| format!("agent = {cli:?}")), r#"agent = "claude""#);
    let reviewer = line(installed.get(1).map(|cli| format!("reviewer = {cli:?}")), r#"reviewer = "codex""#);
    let detected = detect_commands(checkout);
    let checks = line(
        Some(detected.checks).filter(|all| !all.is_empty()).map(|all| format!("checks = {all:?}")),
        "No test command was found. Until you name one, team runs are unchecked and unattended runs are refused.\n\
         # `checks = []` allows unattended runs with no checks.\n# checks = [\"make test\"]",
    );
    let setup = line(detected.setup.map(|command| format!("setup = {command:?}")), r#"setup = "make deps""#);
    let installed = if installed.is_empty() { "neither claude nor codex".into() } else { installed.join(", ") };
    format!(
        r#"# takim's settings for this project. Every key is optional. `takim doctor` checks them.

# Who works, and who verifies the work. Installed here: {installed}.
{agent}
{reviewer}

# Each must exit 0 before work can be merged.
{checks}

# Prepares a fresh worktree.
{setup}

# Folders that jobs may write, besides their own worktree and the build caches.
# writable = ["/data/cache"]

# Gets a message on standard input when a run needs you.
# notify = "curl -d @- ntfy.example/me"

# [limits]
# worker = "60m"
# budget_usd = 100
"#
    )
}
