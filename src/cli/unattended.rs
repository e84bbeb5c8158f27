//! What `takim overnight` and `takim night` look at before the owner leaves.

use std::process::ExitCode;

use bytesize::ByteSize;

use super::Here;
use super::planning::GIT_LIMIT;
use crate::engine::{Plan, Run};
use crate::error::{Error, Result};
use crate::git::Pool;
use crate::plan::Project;
use crate::{agent, gpu, job, process, supervisor, text};

/// How far back unfinished work is looked for.
const EARLIER_RUNS: usize = 30;

impl Here {
    pub fn propose_unattended(&self, mut plan: Plan) -> Result<ExitCode> {
        plan.warnings.extend(self.warnings(&plan)?);
        self.report(&self.propose(plan)?);
        Ok(ExitCode::SUCCESS)
    }

    /// The unattended runs before this one, newest first. None of them may still be at work.
    pub fn earlier_runs(&self) -> Result<Vec<Run>> {
        let journal = self.client.journal()?;
        let mut runs = self.client.live(&journal)?;
        supervisor::alone(&runs)?;
        for ended in journal.ended(u32::MAX)?.into_iter().filter(|run| run.playbook != "team").take(EARLIER_RUNS) {
            runs.push(journal.run(&ended.id)?);
        }
        runs.retain(|run| run.plan.shift().is_some() && run.started.is_some());
        runs.sort_by_key(|run| std::cmp::Reverse(run.started));
        Ok(runs)
    }

    /// What the run reads comes from git, so the owner would be approving something other than what they see.
    pub fn must_be_committed(&self, project: &Project, path: &str) -> Result<()> {
        let changed = self.uncommitted(&project.checkout, &["-uall", "--", path])?;
        let Some(first) = changed.iter().find(|it| *it == path || crate::engine::is_documentation(it)) else {
            return Ok(());
        };
        let path = text::shell_word(path);
        Err(Error::failed(format!("{first} is not committed as it is in your checkout, and the run reads it from git"))
            .hint(format!("Commit it, and plan again:\n  git -C {} add -- {path} && git -C {0} commit -m \"Update the plans\" -- {path}", text::shell_word(&project.checkout.to_string_lossy()))))
    }

    /// What could spoil the night, each with how to mend it.
    fn warnings(&self, plan: &Plan) -> Result<Vec<String>> {
        let (repository, mut found) = (&self.client.checkout.repository, Vec::new());
        if let Some((upstream, behind @ 1..)) = repository.behind_upstream(&plan.base)? {
            found.push(format!(
                "{} is {} behind {upstream}, as last fetched. Run: git pull",
                plan.base,
                text::count(behind, "commit")
            ));
        }
        for holder in gpu::lock_status().unwrap_or_default().devices.into_iter().filter_map(|device| device.holder) {
            found.push(format!(
                "The GPU is held by {} ({}), and hardware gates will queue behind it. See: takim gpu status",
                holder.label, holder.user
            ));
        }
        let (git, _scratch) = self.git(GIT_LIMIT)?;
        let mut holders: Vec<_> = Pool { git, folder: self.client.home.worktrees() }
            .all()?
            .into_iter()
            .filter(|it| !it.slot.is_free)
            .map(|it| it.slot.holder.run)
            .collect();
        holders.sort();
        holders.dedup();
        found.extend(holders.iter().map(|run| {
            format!("{run} still has worktrees, so tonight's start cold. Merge or abort it, then: takim cleanup {run}")
        }));
        let (free, floor) = job::free_disk(self.client.home.folder(), plan.limits.free_disk_bytes);
        if free < floor.saturating_mul(4) {
            found.push(format!(
                "Only {} of disk is free, and the run pauses below {}. Make room.",
                ByteSize(free),
                ByteSize(floor)
            ));
        }
        let mut used: Vec<_> = plan
            .shift()
            .iter()
            .filter_map(|shift| plan.agents.get(&shift.agent))
            .chain(plan.expected_judges("reviewer").into_iter().take(1))
            .collect();
        used.dedup_by_key(|agent| agent.kind);
        found.extend(
            used.into_iter()
                .filter(|agent| agent.is_stock())
                .filter_map(|agent| agent::inspect(agent, &process::variables()).err())
                .map(|error| error.in_full()),
        );
        Ok(found)
    }
}
