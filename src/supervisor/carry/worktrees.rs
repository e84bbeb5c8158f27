//! Taking worktrees for a run, saving what is in them, and giving them back.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Carrier;
use crate::engine::*;
use crate::error::{Context, Result};
use crate::files;
use crate::git::{self, CheckoutMode, Holder, Pool, Repository, Screen, Snapshot, Use, Worktree};
use crate::supervisor::Client;

impl Carrier {
    pub(super) fn holder(&self, name: impl ToString) -> Holder {
        Holder { run: self.run.id.clone(), name: name.to_string() }
    }

    /// A worktree with the files of `footing`, unless `step` has made it so already and a job may be at work in it.
    pub(super) fn worktree(
        &self,
        kind: Use,
        holder: &Holder,
        step: StepId,
        footing: &Footing,
        mode: CheckoutMode,
    ) -> Result<Worktree> {
        let mut survey = None;
        let mut worktree = self.pool().take(kind, holder, &footing.parents[0], |free| {
            free.mend()?;
            if kind != Use::Work {
                self.preserve_owner_edits(free)?;
                survey = (mode != CheckoutMode::Clean).then(|| free.survey()).transpose()?;
                return Ok(());
            }
            // It was saved when it was given back, but the owner may have been in it since.
            let found = free.survey()?;
            let has_changes = !found.changed.is_empty() || !found.untracked.is_empty();
            // The survey shows neither a staged edit, nor one inside a submodule.
            let has_hidden_changes = || !found.is_complete && free.has_edits_since_release();
            if has_changes || found.head != free.slot.head || has_hidden_changes() {
                // Saving changes the index, so the survey no longer holds.
                return self.preserve_work(free).map(drop);
            }
            let has_moved_files = free.move_ignored_output(&found, &self.get_private_directory(free))?;
            survey = (!has_moved_files).then_some(found);
            Ok(())
        })?;
        match &worktree.slot.reset {
            Some((done_for, _)) if *done_for == step => return Ok(worktree),
            Some(_) if kind == Use::Work => drop(self.preserve_work(&worktree)?),
            _ => {}
        }
        let branch = self.run.own_branch(&holder.name).filter(|_| kind == Use::Work);
        if let Some(tip) =
            branch.iter().find_map(|branch| self.git.repository.branch(branch).transpose()).transpose()?
            && !self.git.repository.contains(&footing.parents[0], &tip.id)?
        {
            self.git.set_ref(&saved_ref(holder, tip.id.short()), &tip.id)?;
        }
        worktree.reset(step, footing, branch.as_deref(), &self.run.plan.checkout, survey, mode)?;
        if kind == Use::Judge {
            // A judge only reads, so even what is written during its turn is the owner's.
            worktree.seal(false, None)?;
        }
        Ok(worktree)
    }

    pub(super) fn step_holder(&self, step: StepId) -> Holder {
        self.holder(format_args!("step {step}"))
    }

    /// Returns the mode for a worktree of the checks or the hardware gate.
    pub(super) fn get_checkout_mode(&self, is_clean_required: bool) -> CheckoutMode {
        if is_clean_required {
            CheckoutMode::Clean
        } else if self.run.plan.reuse_build {
            CheckoutMode::Reuse
        } else {
            CheckoutMode::Warm
        }
    }

    /// Returns a worktree of `commit`, for a job that changes no task's files.
    pub(super) async fn check_out(
        &self,
        kind: Use,
        holder: Holder,
        step: StepId,
        commit: CommitId,
        mode: CheckoutMode,
    ) -> Result<Worktree> {
        self.blocking(move |carrier| carrier.worktree(kind, &holder, step, &carrier.footing(commit)?, mode)).await
    }

    pub(super) async fn check_out_for_judge(&self, step: StepId, commit: CommitId) -> Result<Worktree> {
        self.check_out(Use::Judge, self.step_holder(step), step, commit, CheckoutMode::Reuse).await
    }

    pub(super) async fn give_back(&self, mut worktree: Worktree) -> Result<()> {
        self.blocking(move |_| worktree.release()).await
    }

    pub(super) fn footing(&self, commit: CommitId) -> Result<Footing> {
        Ok(Footing {
            tree: self.git.repository.commit(&commit)?.commit.tree,
            parents: vec![commit],
            conflicts: Vec::new(),
        })
    }

    pub(super) fn protected(&self) -> Result<Protected> {
        Protected::new(&self.run.plan.protected).cannot("read `protected`")
    }

    pub(super) fn snapshot(&self, worktree: &Worktree, footing: &Footing, task: Option<&TaskPlan>) -> Result<Snapshot> {
        let may_write = |path: &str| task.is_some_and(|task| self.run.may_write(task, path));
        let scope = task.map(|_| &may_write as &dyn Fn(&str) -> bool);
        let protected = self.protected()?;
        let screen = Screen { scope, protected: &protected, secrets: &self.mask(), checkout: &self.run.plan.checkout };
        worktree.snapshot(footing, &screen)
    }

    /// Puts what the holder left on a ref of its own, and what may not be in git in the run's private folder.
    /// `None` if there is nothing that its branch does not hold already.
    pub(super) fn save(&self, worktree: &Worktree, snapshot: Option<&Snapshot>) -> Result<Option<Saved>> {
        let (repository, holder) = (&self.git.repository, &worktree.slot.holder);
        let Some((_, footing)) = &worktree.slot.reset else { return Ok(None) };
        let taken = snapshot.is_none().then(|| self.snapshot(worktree, footing, None)).transpose()?;
        let Some(snapshot) = snapshot.or(taken.as_ref()) else { return Ok(None) };
        let Snapshot { tree, violations, head, .. } = snapshot;
        if let Some(head) =
            head.as_ref().filter(|head| worktree.slot.is_free && Some(*head) != worktree.slot.head.as_ref())
        {
            self.git.set_ref(&saved_ref(holder, head.short()), head)?;
        }
        let private = self.keep_privately(worktree, snapshot)?;
        // A free worktree's last holder may be of another run.
        let own = self.run.task(&holder.name).ok().filter(|_| holder.run == self.run.id);
        let branch =
            own.map_or_else(|| holder.run.task_branch(&TaskId::new(&holder.name)), |it| self.run.branch_of(it));
        let collected = repository.branch(&branch)?;
        let collected = collected.map(|tip| repository.commit(&tip.id)).transpose()?.filter(git::Logged::is_by_takim);
        let code = own.and_then(|task| self.run.code_of(task).filter(|_| task.plan.assignment().is_some()));
        let collected = code.map(|code| repository.commit(code)).transpose()?.or(collected);
        if violations.is_empty() && (*tree == footing.tree || collected.is_some_and(|tip| tip.commit.tree == *tree)) {
            return Ok(None);
        }
        let reference = saved_ref(holder, &tree.as_str()[..10]);
        let commit = match repository.reference(&reference)? {
            Some(saved) => saved.id,
            None => {
                let message = git::task_message(&holder.run, &TaskId::new(&holder.name), "Work that did not land");
                let commit = self.git.unsigned(tree, &footing.parents, &message)?.id;
                self.git.set_ref(&reference, &commit).map(|()| commit)?
            }
        };
        Ok(Some(Saved { reference, commit, private }))
    }

    /// Returns the directory that has the files of `snapshot` that are not in its tree, if there are any.
    pub(super) fn keep_privately(&self, worktree: &Worktree, snapshot: &Snapshot) -> Result<Option<PathBuf>> {
        if snapshot.private.is_empty() && snapshot.ignored.is_empty() {
            return Ok(None);
        }
        let directory = self.get_private_directory(worktree);
        worktree.keep_privately(snapshot, &directory)?;
        Ok(Some(directory))
    }

    /// Returns where files from `worktree` are kept. It is named after the task, or else after the worktree.
    fn get_private_directory(&self, worktree: &Worktree) -> PathBuf {
        let holder = &worktree.slot.holder;
        // `cleanup` knows no errand, so it would never list that directory.
        let is_own = super::errand::is_errand(&holder.run) && !super::errand::is_errand(&self.run.id);
        let directory = self.home.private(if is_own { &self.run.id } else { &holder.run });
        match worktree.folder.file_name().filter(|_| !worktree.is_for(Use::Work)) {
            Some(worktree_name) => directory.join(worktree_name),
            None => directory.join(&holder.name),
        }
    }

    /// Saves a worker's worktree that is about to change hands, and moves its ignored output out of it.
    fn preserve_work(&self, worktree: &Worktree) -> Result<Option<Saved>> {
        let saved = self.save(worktree, None)?;
        let directory = self.get_private_directory(worktree);
        if worktree.move_ignored_output(&worktree.survey()?, &directory)? {
            return Ok(saved.map(|saved| Saved { private: Some(directory), ..saved }));
        }
        Ok(saved)
    }

    /// Keeps the owner's commits and files from a worktree of the checks, a judge or the hardware gate.
    fn preserve_owner_edits(&self, worktree: &Worktree) -> Result<()> {
        if let Some(head) = worktree.find_moved_head().filter(|_| worktree.slot.reset.is_some()) {
            let name = worktree.folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let holder = Holder { run: worktree.slot.holder.run.clone(), name };
            self.git.set_ref(&saved_ref(&holder, head.short()), &head)?;
        }
        worktree.move_owner_edits(&self.run.plan.checkout, &self.get_private_directory(worktree))
    }

    /// The worktree of one task, or all of the run's.
    pub(super) fn release(&self, step: StepId, task: Option<&TaskId>) -> Result<Outcome> {
        // After a crash, a worktree that was given back no longer says what was saved of it.
        let folder = self.home.job(&self.run.id, step);
        let note = folder.join("saved.json");
        let mut saved: BTreeMap<TaskId, Saved> = files::read_json(&note)?.unwrap_or_default();
        let mut release = |worktree: &mut Worktree| {
            if worktree.is_for(Use::Work)
                && worktree.is_whole()
                && let Some(kept) = self.preserve_work(worktree)?
            {
                saved.insert(TaskId::new(&worktree.slot.holder.name), kept);
                files::private_folder(&folder).and_then(|()| files::write_json(&note, &saved))?;
            }
            worktree.release()
        };
        let is_due = |it: &Worktree| !it.slot.is_free && task.is_none_or(|task| it.slot.holder.name == task.as_str());
        let mut failure = None;
        for mut worktree in self.own_worktrees()?.into_iter().filter(is_due) {
            if let Err(error) = release(&mut worktree) {
                failure = Some(error.hint(format!("The work is still in {}", worktree.folder.display())));
            }
        }
        failure.map_or(Ok(Outcome::Released { saved: saved.into_iter().collect() }), Err)
    }

    fn own_worktrees(&self) -> Result<Vec<Worktree>> {
        Ok(self.pool().all()?.into_iter().filter(|it| it.slot.holder.run == self.run.id).collect())
    }

    /// Removes the worktrees that the run used last, and those of its branches that the base holds.
    pub fn clean_up(&self) -> Result<Vec<String>> {
        let (mut notes, repository, id) = (Vec::new(), &self.git.repository, &self.run.id);
        for worktree in self.own_worktrees()? {
            let folder = worktree.folder.display();
            let is_strange = !worktree.is_whole() && worktree.folder.symlink_metadata().is_ok();
            self.pool().remove(&worktree, || {
                if !worktree.is_for(Use::Work) {
                    return self.preserve_owner_edits(&worktree);
                }
                let saved = self.preserve_work(&worktree)?;
                notes.extend(saved.map(|saved| format!("Kept the work in {folder} at {}", saved.reference)));
                Ok(())
            })?;
            notes.push(if is_strange {
                format!("Left {folder}: it is no longer the worktree that takim made")
            } else {
                format!("Removed {folder}")
            });
        }
        let base = repository.branch(&self.run.plan.base)?;
        for branch in
            self.run.tasks.iter().filter_map(|task| self.run.own_branch(task.id().as_str())).chain([id.branch()])
        {
            let Some(tip) = repository.branch(&branch)? else { continue };
            let is_merged = base.as_ref().map_or(Ok(false), |base| repository.contains(&base.id, &tip.id))?;
            notes.push(match self.git.checkout_of(&branch)? {
                Some(folder) => format!("Kept {branch}: it is checked out in {}", folder.display()),
                None if !is_merged => format!("Kept {branch}: it has commits that {} has not", self.run.plan.base),
                None => self
                    .git
                    .delete_ref(&format!("refs/heads/{branch}"), &tip.id)
                    .map(|()| format!("Deleted {branch}"))?,
            });
        }
        if let Some(last) = repository.reference(&git::base_ref(id))? {
            self.git.delete_ref(&git::base_ref(id), &last.id)?;
        }
        Ok(notes)
    }
}

fn saved_ref(holder: &Holder, name: &str) -> String {
    format!("refs/takim/saved/{}/{}/{name}", holder.run, holder.name)
}

/// What a task has changed so far, each file with its patch. It reads, and needs no supervisor.
pub fn live_diff(client: &Client, run: &Run, task: &Task) -> Result<Vec<(Change, String)>> {
    const MOST_BYTES: usize = 256 << 10;
    let git = git::Git::new(
        client.checkout.repository.clone(),
        client.home.folder(),
        &Default::default(),
        run.plan.limits.git,
    );
    let holder = Holder { run: run.id.clone(), name: task.id().to_string() };
    let worktree = Pool { git, folder: client.home.worktrees() }.held_by(&holder)?;
    let Some((Worktree { folder, slot, .. }, footing)) = worktree.zip(task.footing.as_ref()) else {
        return Ok(Vec::new());
    };
    let mut changes =
        Repository::unfinished(&slot.git_dir.unwrap_or_default(), &folder, footing.tree.as_str(), MOST_BYTES)?;
    changes.retain(|(change, _)| slot.seeded.get(&change.path) != Some(&None));
    Ok(changes)
}
