//! Running the checks or the hardware gate in the place that the plan gives them.

use std::path::PathBuf;

use super::Carrier;
use crate::engine::{Cut, Place};
use crate::error::{Error, Result};
use crate::git::{CheckoutMode, Worktree};
use crate::job::{Command, End, Job, Subject};

impl Carrier {
    /// Runs `commands` on the commit that `worktree` was reset to with `mode`. With `artifacts` it is the hardware gate.
    pub(super) async fn run_in_place(
        &self,
        job: Job,
        commands: Vec<Command>,
        worktree: &Worktree,
        mode: CheckoutMode,
        artifacts: Option<PathBuf>,
    ) -> Result<End> {
        let places = &self.run.plan.places;
        let place = if artifacts.is_some() { &places.hardware } else { &places.checks };
        let mut end = match place {
            None => self.site.commands(job, commands, None).await?,
            Some(place) => {
                let commit = worktree.slot.head.clone().ok_or_else(|| Error::failed("the worktree has no commit"))?;
                let holder = worktree.slot.holder.clone();
                let subject =
                    Subject { home: &self.home, git: &self.git, commit, holder, checkout_mode: mode, artifacts };
                self.site.commands_in(place, job, commands, subject).await?
            }
        };
        // Only an ssh host has a worktree of its own.
        if !matches!(place, Some(Place::Ssh(_))) {
            end.is_clean = worktree.slot.is_clean;
        }
        if mode == CheckoutMode::Clean && !end.is_clean && !end.exits.is_empty() && end.cut != Some(Cut::Lost) {
            let host = end.host.unwrap_or_default();
            return Err(Error::failed(format!("the takim on {host} did not make a clean checkout"))
                .hint("Install this version of takim there."));
        }
        Ok(end)
    }

    /// A place that is down fails one job after another, and each would keep a worktree.
    pub(super) async fn unless_failed(&self, end: Result<End>, worktree: Worktree) -> Result<(End, Worktree)> {
        match end {
            Ok(end) => Ok((end, worktree)),
            Err(error) => self.give_back(worktree).await.and(Err(error)),
        }
    }
}
