//! Asking before anything from `takim.toml` runs outside a run. The file may have come with a clone.

use std::io::IsTerminal;

use super::Here;
use crate::engine::{Plan, digest};
use crate::error::{Error, Result};
use crate::standup::{self, Page};
use crate::{files, job, supervisor};

impl Here {
    /// Returns once the owner has agreed to all that `plan` would run and allow, now or on an earlier day.
    pub fn consent(&self, plan: &Plan, purpose: &str) -> Result<()> {
        let (shown, folder) = (standup::to_consent_to(plan), self.client.home.seen());
        let marks: Vec<_> =
            shown.0.iter().map(|line| folder.join(digest(line.lines().join("\n").as_bytes()))).collect();
        if marks.iter().all(|mark| mark.exists()) {
            return Ok(());
        }
        if job::is_inside(std::process::id()) {
            return Err(supervisor::inside_a_job());
        }
        if !std::io::stdin().is_terminal() {
            return Err(Error::gate(format!(
                "{purpose} would run what takim.toml says, and you have not seen that yet"
            ))
            .hint("Run this command once in a shell, on your own terminal. It shows the commands, and asks."));
        }
        let mut page = Page::default();
        page.heading(format!("takim.toml has these, which {purpose} would run or allow now"));
        page.append(shown);
        if !self.ask(&page, "yes")?.trim().eq_ignore_ascii_case("yes") {
            return Err(Error::gate("that was no yes, so none of it was run"));
        }
        files::private_folder(&folder)?;
        marks.iter().try_for_each(|mark| files::write(mark, b""))
    }
}

/// `plan` with nothing to run or allow.
pub fn bare(plan: &Plan) -> Plan {
    Plan {
        agents: Default::default(),
        checks: Vec::new(),
        docs_checks: Vec::new(),
        setup: None,
        writable: Vec::new(),
        notify: None,
        confine: true,
        hardware: None,
        places: Default::default(),
        ..plan.clone()
    }
}
