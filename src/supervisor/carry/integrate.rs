//! The steps that move the run branch and the base.

use super::Carrier;
use super::run_branch::{check_landed_work, open_run_branch};
use crate::engine::*;
use crate::error::{Error, Result};
use crate::git::{self, Blob, Branch};
use crate::text;

pub fn has_moved(repository: &crate::git::Repository, run: &Run, commit: &Commit, base: &CommitId) -> Result<bool> {
    Ok(repository.tip(&run.plan.base)?.id != *base || repository.branch(&run.id.branch())?.as_ref() != Some(commit))
}

impl Carrier {
    pub(super) fn open(&self) -> Result<Outcome> {
        self.build_on_earlier()?;
        open_run_branch(self)?.publish()?;
        let (Some(shift), Some(start)) = (self.run.plan.shift(), self.run.started) else { return Ok(Outcome::Done) };
        crate::plan::time::resolve(&shift.until, shift.timezone.as_deref(), start).map(Outcome::OpenUntil)
    }

    pub(super) fn integrate(
        &self,
        land: &[(TaskId, CommitId)],
        by_hand: &[TaskId],
        without: &[TaskId],
        with_base: bool,
    ) -> Result<Outcome> {
        let repository = &self.git.repository;
        let removed_tasks = git::find_tasks_removed_from_base(repository, &self.run)?;
        if !removed_tasks.is_empty() {
            return Ok(Outcome::RemovedFromBase(removed_tasks));
        }
        let mut landing = open_run_branch(self)?;
        landing.remove(&[without, &self.run.list_tasks_removed_from_base()].concat())?;
        if let Some(outcome) = check_landed_work(self, &landing.tip.id, without)? {
            return Ok(outcome);
        }
        // The base first, so that a conflict is laid at a task's door; and again after, in case a fixer resolved it.
        let take_in_base = |landing: &mut Branch| if with_base { landing.take_in_base() } else { Ok(Vec::new()) };
        take_in_base(&mut landing)?;
        let mut commits = land.to_vec();
        for task in by_hand {
            commits.extend(self.hand_commit(task)?.map(|commit| (task.clone(), commit)));
        }
        let mut conflicts = Vec::new();
        for (task, commit) in commits {
            let files = landing.land(&task, &commit, &self.landing_subject(&task)?)?;
            conflicts.extend((!files.is_empty()).then_some((task, files)));
        }
        for task in by_hand.iter().filter(|task| conflicts.iter().all(|(other, _)| other != *task)) {
            self.mark_done(&mut landing, task)?;
        }
        let base_conflicts = take_in_base(&mut landing)?;
        landing.publish()?;

        let fork = repository.merge_base(&landing.base.id, &landing.tip.id)?;
        let has_owner_commits = with_base && self.has_owner_commits(&landing.base.id, &landing.tip.id)?;
        let candidate = Candidate { has_owner_commits, ..self.candidate(landing.tip, landing.base.id, &fork)? };
        Ok(Outcome::Integrated(Integration { conflicts, base_conflicts, candidate }))
    }

    fn has_owner_commits(&self, base: &CommitId, tip: &CommitId) -> Result<bool> {
        Ok(self.git.repository.log(&[base], tip)?.iter().any(|commit| !commit.is_by_takim()))
    }

    pub(super) fn landing_subject(&self, task: &TaskId) -> Result<String> {
        Ok(format!("Land {task}: {}", text::one_line(&self.run.task(task.as_str())?.plan.goal, 100)))
    }

    /// `fork` is the newest commit that `commit` and `base` share.
    pub(super) fn candidate(&self, commit: Commit, base: CommitId, fork: &CommitId) -> Result<Candidate> {
        let changes = self.git.repository.changes(fork.as_str(), commit.id.as_str())?;
        let base_tree = Some(self.git.repository.commit(&base)?.commit.tree);
        Ok(Candidate {
            hardware: self.hardware_key(fork, &commit.id)?,
            commit,
            base,
            base_tree,
            has_owner_commits: false,
            changes,
        })
    }

    /// The tip of a task's branch, if the owner committed there.
    fn hand_commit(&self, task: &TaskId) -> Result<Option<CommitId>> {
        let repository = &self.git.repository;
        let Some(branch) = self.run.own_branch(task.as_str()) else { return Ok(None) };
        let Some(tip) = repository.branch(&branch)? else { return Ok(None) };
        let is_new = !repository.contains(&repository.tip(&self.run.id.branch())?.id, &tip.id)?;
        Ok((is_new && !repository.commit(&tip.id)?.is_by_takim()).then_some(tip.id))
    }

    /// `--covers` is the owner's word that they finished a task, so there has to be a commit of theirs.
    pub fn confirm_by_hand(&self, task: &str) -> Result<()> {
        let (repository, task, branch) = (&self.git.repository, self.run.task(task)?, self.run.id.branch());
        let base = repository.tip(&self.run.plan.base)?.id;
        if self.has_owner_commits(&base, &repository.tip(&branch)?.id)? || self.hand_commit(task.id())?.is_some() {
            return Ok(());
        }
        let worktree = task.worktree.as_ref().map(|folder| format!(", or in {}", folder.display())).unwrap_or_default();
        Err(Error::failed(format!("no commit of yours covers {}", task.id())).hint(format!(
            "Commit the work on {branch}{worktree}. To go on without it: takim drop {} {}",
            self.run.id,
            task.id()
        )))
    }

    fn hardware_key(&self, base: &CommitId, commit: &CommitId) -> Result<Option<HardwareKey>> {
        let Some(hardware) = &self.run.plan.hardware else { return Ok(None) };
        let covered = |blob: &Blob| hardware.covers(&blob.path.to_string_lossy());
        let name = |blob: &Blob| format!("{} {:o} {}\0", blob.id, blob.mode, blob.path.display());
        let changed = self.git.repository.changed_blobs(base.as_str(), commit.as_str())?;
        let diff: String = changed
            .into_iter()
            .flat_map(|(old, new)| [old, new])
            .flatten()
            .filter(covered)
            .map(|blob| name(&blob))
            .collect();
        if diff.is_empty() {
            return Ok(None);
        }
        let files: String =
            self.git.repository.blobs(commit.as_str())?.into_iter().filter(covered).map(|blob| name(&blob)).collect();
        Ok(Some(HardwareKey { tree: digest(files.as_bytes()), diff: digest(diff.as_bytes()) }))
    }

    /// Whether the base or the run branch is no longer where `commit` and `base` say.
    pub fn has_moved(&self, commit: &Commit, base: &CommitId) -> Result<bool> {
        has_moved(&self.git.repository, &self.run, commit, base)
    }

    pub(super) fn compose(&self, commit: &Commit, base: &CommitId, message: &str) -> Result<Outcome> {
        if self.has_moved(commit, base)? {
            return Ok(Outcome::Outdated);
        }
        Ok(Outcome::Composed { merge: self.git.compose(base, commit, message)?.id })
    }

    pub(super) fn advance(&self, base: &CommitId, merge: &CommitId) -> Result<Outcome> {
        let (repository, branch) = (&self.git.repository, &self.run.plan.base);
        let _merge_lock = self.git.acquire_merge_lock()?;
        self.git.restore_interrupted_checkout(branch)?;
        let tip = repository.tip(branch)?.id;
        if !repository.contains(&tip, merge)? {
            if tip != *base {
                return Ok(Outcome::Outdated);
            }
            if let Err(error) = self.merge_there(merge, || self.git.move_branch(branch, base, merge)) {
                let tip = repository.tip(branch)?.id;
                // With pull requests the remote may have the merge already, which the error says.
                let has_lost_race =
                    tip != *base && !repository.contains(&tip, merge)? && self.run.plan.pull_requests().is_none();
                if !has_lost_race {
                    return Err(error);
                }
                tracing::info!("{branch} moved to {tip} during the merge: {}", error.in_full());
                return self.git.restore_interrupted_checkout(branch).map(|()| Outcome::Outdated);
            }
        }
        // The merge is done, so a failure to record it must not be reported as a refusal.
        if let Err(error) = self.git.record_base_tip(branch, merge) {
            tracing::warn!("{error}");
        }
        // Commits that were signed only now have new ids. The merge is done, so a failure here is only untidy.
        if let (Some(signed), Ok(run)) =
            (repository.commit(merge)?.parents.pop(), repository.tip(&self.run.id.branch()))
            && signed != run.id
            && repository.commit(&signed)?.commit.tree == run.tree
        {
            let _ = self.git.move_branch(&self.run.id.branch(), &run.id, &signed);
        }
        Ok(Outcome::Done)
    }
}
