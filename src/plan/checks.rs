//! Chooses a plan's checks and setup, and refuses or warns about those that cannot verify a change.

use super::detection::{DetectedCommands, detect_commands};
use super::{Config, Project};
use crate::engine::Plan;
use crate::error::{Error, Result};

/// Returns the commands in `config`. If it has no `checks`, the detected commands fill in what it omits.
pub(super) fn resolve_commands(config: &Config, project: &Project) -> DetectedCommands {
    let commands = match &config.checks {
        Some(checks) => DetectedCommands { checks: checks.clone(), setup: None },
        None => detect_commands(&project.checkout),
    };
    DetectedCommands { setup: config.setup.clone().or(commands.setup), ..commands }
}

/// Fails if the unattended `plan` has no checks and `config` does not say `checks = []`.
pub(super) fn require_checks(plan: &Plan, config: &Config) -> Result<()> {
    if !plan.checks.is_empty() || config.checks.is_some() {
        return Ok(());
    }
    Err(Error::input("an unattended run needs checks: takim.toml has no `checks`, and no test command was detected")
        .hint(
            "Add the command that tests this project at the top of takim.toml:\n  checks = [\"make test\"]\n\
             To land work without any check, write instead:\n  checks = []",
        ))
}

/// Returns a warning if the configured `setup` creates a venv that sees the owner's packages.
pub(super) fn find_setup_warning(config: &Config) -> Option<String> {
    config.setup.as_ref().filter(|setup| setup.contains("--system-site-packages")).map(|_| {
        "`setup` creates a venv that sees your installed packages, so the checks can pass with an undeclared \
         dependency. Remove --system-site-packages from `setup` in takim.toml."
            .into()
    })
}
