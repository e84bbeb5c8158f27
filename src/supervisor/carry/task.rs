//! A task's steps: preparing its worktree, a turn of its worker, and collecting what that left.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Carrier;
use super::changed_files::{affects_tests, find_diff_weakenings, read_changed_files};
use super::progress::measure_progress;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::git::{self, Use, Worktree};
use crate::job::Ask;
use crate::{agent, files, text};

const MOST_NAMED: usize = 5;

/// The uncommitted files of the owner's checkout, and when each was changed.
type Uncommitted = BTreeMap<String, Option<i64>>;

impl Carrier {
    pub(super) async fn prepare(&self, step: StepId, task: TaskId, start: Start) -> Result<Outcome> {
        let plan = &self.run.task(task.as_str())?.plan;
        let writes = self.run.writes(&plan.role) || plan.is_for(Purpose::Review);
        let restore = if let Start::Keep { saved, .. } = &start { saved.clone() } else { None };
        let (mut worktree, footing) = self.blocking(move |it| it.fill(step, &task, start)).await?;
        let prepared = Outcome::Prepared { worktree: worktree.folder.clone(), footing };
        if worktree.slot.sealed.is_some() {
            return Ok(prepared);
        }
        let sets_up = writes && self.run.plan.setup.is_some();
        if sets_up {
            let end = self.site.commands(self.job(step, &worktree.folder, "work"), self.setup(), None).await?;
            if let Err(cut) = self.evidence(step, self.run.plan.setup.as_slice(), &[], end)? {
                return Ok(Outcome::Cut(cut));
            }
        }
        self.blocking(move |it| {
            worktree.seal(sets_up || it.run.plan.checkout.join(".worktreeinclude").exists(), restore)
        })
        .await?;
        Ok(prepared)
    }

    fn fill(&self, step: StepId, task: &TaskId, start: Start) -> Result<(Worktree, Footing)> {
        let holder = self.holder(task);
        let is_kept = matches!(start, Start::Keep { .. });
        if let Some(own) = self.pool().held_by(&holder)?
            && let Some((done_for, footing)) = own.slot.reset.clone()
            && (done_for == step || (is_kept && own.slot.sealed.is_some()))
        {
            return Ok((own, footing));
        }
        let tip = || self.footing(self.git.repository.tip(&self.run.id.branch())?.id);
        let footing = match start {
            Start::Keep { footing, .. } => footing,
            Start::Tip => tip()?,
            Start::Merge(commit) => match tip()? {
                tip if self.git.repository.contains(&tip.parents[0], &commit)? => tip,
                Footing { mut parents, .. } => {
                    let history = super::run_branch::load_base_history(self)?;
                    let git::Merged { tree, conflicts } = match self.run.plan.night() {
                        Some(_) => self.git.merge_without_log(&history, &parents[0], &commit)?,
                        None => history.merge_work(&self.git, &parents[0], &commit)?,
                    };
                    history.require_separable(&self.git, &parents[0], &commit, &conflicts)?;
                    parents.extend(history.is_mergeable(&self.git, &parents[0], &commit)?.then_some(commit));
                    Footing { parents, tree, conflicts }
                }
            },
        };
        Ok((self.worktree(Use::Work, &holder, step, &footing, git::CheckoutMode::Reuse)?, footing))
    }

    /// A role that writes, such as the architect, does not when it is only asked for its view.
    pub(super) fn role_in(&self, turn: &Turn) -> Result<Role> {
        let role = self.run.role(&turn.role)?.clone();
        Ok(if matches!(turn.duty, Duty::Work { .. }) { role } else { Role { kind: RoleKind::Judges, ..role } })
    }

    fn own_worktree(&self, task: &TaskId) -> Result<Worktree> {
        self.pool().held_by(&self.holder(task))?.ok_or_else(|| Error::failed(format!("the worktree of {task} is gone")))
    }

    pub(super) async fn turn(&self, step: StepId, turn: Turn) -> Result<Outcome> {
        let worktree = match (turn.duty.clone(), self.subject(&turn.duty)?) {
            (Duty::Work { task, .. }, _) => self.blocking(move |it| it.own_worktree(&task)).await?,
            (_, Some((commit, _))) => self.check_out_for_judge(step, commit).await?,
            (_, None) => return Err(Error::failed("there is nothing to judge")),
        };
        let (agent, role, asked) = (self.run.agent(&turn.agent)?, &self.role_in(&turn)?, turn.clone());
        let (prompt, images) = self.blocking(move |it| it.prompt(&asked)).await?;
        let mut job = self.job(step, &worktree.folder, if role.kind == RoleKind::Judges { "judge" } else { "work" });
        job.variables
            .extend([("TAKIM_ROLE".into(), role.name.clone()), ("TAKIM_ATTEMPT".into(), turn.attempt.to_string())]);
        let before = job.folder.join("checkout.json");
        if !self.site.confine {
            let before = before.clone();
            self.blocking(move |it| it.note_checkout(&before)).await?;
        }

        let banner = job
            .log
            .metadata()
            .is_ok_and(|log| log.len() > 0)
            .then(|| format!("── {} {}, attempt {} ──", role.name, agent.name, turn.attempt));
        let referenced_paths = &self.list_referenced_paths(&turn.duty);
        let (thread, budget_usd) = (turn.thread.as_ref(), turn.budget_usd);
        let mut result = self
            .site
            .turn(
                job,
                Ask {
                    agent,
                    role,
                    prompt: &prompt,
                    thread,
                    images: &images,
                    referenced_paths,
                    budget_usd,
                    schema: None,
                },
                banner,
            )
            .await?;
        // A night's brief offers `Status: blocked` to its researcher too.
        let is_night_researcher = role.kind == RoleKind::Reads && self.run.plan.night().is_some();
        if role.kind == RoleKind::Writes || is_night_researcher {
            agent::apply_status_line(&mut result.report);
        }

        self.blocking(move |it| {
            let (mut worktree, mut saved) = (worktree, None);
            // The owner's shell may come by before anything else looks here, and its prompt runs git.
            let _ = worktree.mend().inspect_err(|error| tracing::warn!("{error}"));
            if let (Duty::Work { task, footing }, false) = (&turn.duty, it.site.confine) {
                it.uncommit(task, footing)?;
            }
            if !worktree.is_for(Use::Work) {
                worktree.release()?;
            } else if result.end != TurnEnd::Finished && result.end != TurnEnd::Cut(Cut::DiskFull) {
                // The worktree stays the task's, so a failure to save loses nothing, and must not hide the turn's result.
                saved = it.save(&worktree, None).inspect_err(|error| tracing::warn!("{error}")).ok().flatten();
            }
            let strayed = if it.site.confine { Vec::new() } else { it.strayed(&before)? };
            Ok(Outcome::Turned { result, saved, strayed })
        })
        .await
    }

    pub(super) fn collect(&self, task: &TaskId, footing: &Footing) -> Result<Outcome> {
        let (repository, plan, worktree) =
            (&self.git.repository, &self.run.task(task.as_str())?.plan, self.own_worktree(task)?);
        let mut snapshot = self.snapshot(&worktree, footing, Some(plan))?;
        let is_unchanged =
            snapshot.tree == repository.commit(&footing.parents[0])?.commit.tree && footing.parents.len() == 1;
        let named = |paths: &[PathBuf]| {
            Vec::from_iter(
                paths.iter().take(MOST_NAMED).map(|it| self.mask().apply(&it.to_string_lossy()).into_owned()),
            )
        };
        if is_unchanged && self.owes_a_change(self.run.task(task.as_str())?) {
            let ignored = named(&snapshot.ignored).into_iter();
            snapshot.violations.extend(ignored.map(|path| Violation { path, why: "git ignores it".into() }));
        }
        if !snapshot.violations.is_empty() {
            let saved =
                self.save(&worktree, Some(&snapshot))?.ok_or_else(|| Error::failed("the work could not be saved"))?;
            return Ok(Outcome::Rejected { violations: snapshot.violations, saved });
        }
        let private = self.keep_privately(&worktree, &snapshot)?.unwrap_or_default();
        if is_unchanged {
            return Ok(Outcome::Unchanged);
        }
        let paths = named(&snapshot.ignored);
        let ignored = Some(Ignored { more: snapshot.ignored.len() - paths.len(), paths, private, unkept: Vec::new() })
            .filter(|ignored| !ignored.paths.is_empty());
        let Some(branch) = self.run.own_branch(task.as_str()).map(|branch| format!("refs/heads/{branch}")) else {
            let commit = self.collect_lasting(self.run.task(task.as_str())?, &snapshot.tree, footing)?;
            let progress = measure_progress(repository, plan, footing, &commit)?;
            return self.collected(&footing.parents[0], commit, ignored, progress);
        };
        let made = repository.reference(&branch)?.map(|tip| repository.commit(&tip.id)).transpose()?;
        let commit = match made
            .filter(|tip| tip.is_by_takim() && tip.commit.tree == snapshot.tree && tip.parents == footing.parents)
        {
            Some(made) => made.commit.id,
            None => {
                let subject = format!("{task}: {}", text::one_line(&plan.goal, 100));
                let commit = self.git.commit(
                    &snapshot.tree,
                    &footing.parents,
                    &git::task_message(&self.run.id, task, &subject),
                )?;
                self.git.set_ref(&branch, &commit.id).map(|()| commit.id)?
            }
        };
        let progress = measure_progress(repository, plan, footing, &commit)?;
        self.collected(&footing.parents[0], commit, ignored, progress)
    }

    /// Whether having changed nothing would hold it, and for no reason that its worker gave.
    fn owes_a_change(&self, task: &Task) -> bool {
        let gave_up =
            self.run.report(task).is_some_and(|it| matches!(it.verdict, Some(Verdict::Blocked | Verdict::Fail)));
        self.run.writes(&task.plan.role) && !task.plan.is_chore() && !task.landed && !gave_up
    }

    pub(super) fn collected(
        &self,
        parent: &CommitId,
        commit: CommitId,
        ignored: Option<Ignored>,
        progress: WorkProgress,
    ) -> Result<Outcome> {
        let changes = self.git.repository.changes(parent.as_str(), commit.as_str())?;
        let files = read_changed_files(&self.git.repository, parent.as_str(), commit.as_str())?;
        let findings = find_diff_weakenings(&self.run.plan, &files).into_iter();
        let mut weakens: Vec<_> =
            findings.map(|finding| Violation { path: finding.path, why: finding.reason }).collect();
        weakens.extend(self.workflow_changes(&changes));
        let tree = Some(self.git.repository.commit(&commit)?.commit.tree);
        let changes_tests = files.iter().any(|file| affects_tests(&self.run.plan, file));
        Ok(Outcome::Collected { commit, changes, weakens, ignored, progress, tree, changes_tests })
    }

    /// An unconfined worker can commit, and `--covers` would take that for the owner's work. Its files stay as they are.
    fn uncommit(&self, task: &TaskId, footing: &Footing) -> Result<()> {
        let (repository, Some(branch)) = (&self.git.repository, self.run.own_branch(task.as_str())) else {
            return Ok(());
        };
        match repository.branch(&branch)? {
            Some(tip) if tip.id != footing.parents[0] && !repository.commit(&tip.id)?.is_by_takim() => {
                self.git.set_ref(&format!("refs/heads/{branch}"), &footing.parents[0])
            }
            _ => Ok(()),
        }
    }

    fn note_checkout(&self, file: &Path) -> Result<()> {
        file.parent().map(files::private_folder).transpose()?;
        if file.exists() { Ok(()) } else { files::write_json(file, &self.uncommitted()?) }
    }

    /// Without the kernel's help, all that can be done about a worker that leaves its worktree is to notice.
    fn strayed(&self, before: &Path) -> Result<Vec<String>> {
        let (before, after) = (files::read_json::<Uncommitted>(before)?.unwrap_or_default(), self.uncommitted()?);
        let gone = before.keys().filter(|path| !after.contains_key(*path));
        Ok(after
            .iter()
            .filter(|(path, when)| before.get(*path) != Some(when))
            .map(|(path, _)| path)
            .chain(gone)
            .cloned()
            .collect())
    }

    fn uncommitted(&self) -> Result<Uncommitted> {
        let checkout = &self.run.plan.checkout;
        let dated = |path: PathBuf| {
            (
                path.to_string_lossy().into_owned(),
                checkout.join(path).symlink_metadata().ok().as_ref().map(files::modified),
            )
        };
        Ok(self.git.uncommitted(checkout, &["-uall"])?.into_iter().map(dated).collect())
    }
}
