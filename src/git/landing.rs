//! The run branch: one first-parent commit for each landing, so that a task can be taken off it again.

use std::path::Path;

use super::{BaseHistory, Git, Logged, Merged};
use crate::engine::{Commit, CommitId, RunId, TaskId};
use crate::error::{Error, Result};

/// Trailers. A commit with none of them is the owner's own.
const TASK: &str = "Takim-Task";
const LANDS: &str = "Takim-Lands";
const BASE: &str = "Takim-Base";
/// The task that a night's bookkeeping commit names. It is no real task, so the commit stays when one is dropped.
pub const BOOKKEEPING: &str = "bookkeeping";

pub fn task_message(run: &RunId, task: &TaskId, subject: &str) -> String {
    format!("{subject}\n\n{TASK}: {run} {task}\n")
}

impl Logged {
    fn has(&self, trailer: &str, value: &str) -> bool {
        self.trailers(trailer).any(|found| value.is_empty() || found == value)
    }

    pub fn is_by_takim(&self) -> bool {
        self.has(TASK, "") || self.has(BASE, "")
    }

    pub(super) fn is_of_task(&self, run: &RunId, task: &TaskId) -> bool {
        self.has(TASK, &format!("{run} {task}"))
    }

    pub(super) fn is_of_run(&self, run: &RunId) -> bool {
        self.trailers(TASK).any(|value| value.split(' ').next() == Some(run.as_str()))
    }

    /// Returns whether this is a task's own commit, whose difference from its first parent is all of its work.
    pub(super) fn is_task_work(&self) -> bool {
        self.has(TASK, "") && !self.has(LANDS, "")
    }

    /// Returns whether takim made this commit directly on a run branch.
    pub(super) fn is_run_branch_commit(&self) -> bool {
        let is_bookkeeping = self.trailers(TASK).any(|value| value.split(' ').nth(1) == Some(BOOKKEEPING));
        is_bookkeeping || self.has(LANDS, "") || self.has(BASE, "")
    }
}

impl Git {
    /// Keeps `tip`, a former tip of the branch of `run`, from being pruned.
    pub fn save_branch_tip(&self, run: &RunId, tip: &CommitId) -> Result<()> {
        self.set_ref(&format!("refs/takim/saved/{run}/branch-{}", tip.short()), tip)
    }
}

/// The run branch as it is being built. No ref moves before `publish`.
pub struct Branch<'a> {
    git: &'a Git,
    run: &'a RunId,
    was: Commit,
    pub tip: Commit,
    pub base: Commit,
    history: BaseHistory,
}

/// The files in conflict. None means that it was done.
pub type Conflicts = Vec<String>;

impl<'a> Branch<'a> {
    /// Makes the run branch at the base's tip if there is none.
    pub fn open(git: &'a Git, run: &'a RunId, base_name: &str) -> Result<Self> {
        let base = git.repository.tip(base_name)?;
        git.record_base_tip(base_name, &base.id)?;
        if let Some(last_base) = git.repository.reference(&base_ref(run))? {
            // `publish` is about to replace the ref, and an older takim recorded the tip nowhere else.
            git.record_base_tip(base_name, &last_base.id)?;
        } else if git.repository.branch(&run.branch())?.is_none() {
            git.set_ref(&format!("refs/heads/{}", run.branch()), &base.id)?;
        }
        let tip = git.repository.tip(&run.branch())?;
        let history = BaseHistory::load(git, base_name, Some(run))?;
        Ok(Self { git, run, was: tip.clone(), tip, base, history })
    }

    /// Rebuilds the branch without the work of `tasks`, and without what the owner has since taken out of the base.
    pub fn remove(&mut self, tasks: &[TaskId]) -> Result<()> {
        let repository = &self.git.repository;
        let removed_commits = self.history.find_removed_ancestors(self.git, &self.base.id, &self.tip.id)?;
        let rewritten = !removed_commits.is_empty();
        if tasks.is_empty() && !rewritten {
            return Ok(());
        }
        let line = self.first_parents()?;
        self.tip = match line.first().and_then(|first| first.parents.first()) {
            _ if rewritten => self.base.clone(),
            Some(fork) => repository.commit(fork)?.commit,
            None => return Ok(()),
        };
        for logged in line {
            let merged = logged.parents.get(1).map(|merged| repository.commit(merged)).transpose()?;
            let is_of = |task| merged.iter().chain([&logged]).any(|commit| commit.is_of_task(self.run, task));
            let comes_off = tasks.iter().any(is_of) || (rewritten && logged.has(BASE, ""));
            if !comes_off {
                self.replay(&logged, &removed_commits)?;
            }
        }
        Ok(())
    }

    /// Adds the changes of `logged` to the tip. `removed_commits` are those that the rebuild takes off the branch.
    fn replay(&mut self, logged: &Logged, removed_commits: &[CommitId]) -> Result<()> {
        let commit = &logged.commit.id;
        // A merge of the old base has removed commits behind its second parent.
        let mut excluded_commits = self.history.find_removed_ancestors(self.git, &self.tip.id, commit)?;
        let is_in_position = |parent: &&CommitId| **parent == self.tip.id && excluded_commits.is_empty();
        let Some(parent) = logged.parents.first().filter(|parent| !is_in_position(parent)) else {
            self.tip = logged.commit.clone();
            return Ok(());
        };
        excluded_commits.push(parent.clone());
        let merged = self.git.merge_excluding(&self.tip.id, commit, &excluded_commits)?;
        if !merged.conflicts.is_empty() {
            return Err(self.describe_replay_conflict(commit, &merged.conflicts, removed_commits));
        }
        let mut parents = vec![self.tip.id.clone()];
        for side in &logged.parents[1..] {
            // A side that grew out of a removed commit would bring that commit back.
            let fork = self.git.repository.merge_base(parent, side)?;
            let has_fork = self.git.repository.contains(&self.tip.id, &fork)?;
            if has_fork && self.history.find_removed_ancestors(self.git, &self.tip.id, side)?.is_empty() {
                parents.push(side.clone());
            }
        }
        self.tip = self.git.copy_commit(logged, &merged.tree, &parents)?;
        Ok(())
    }

    fn describe_replay_conflict(&self, commit: &CommitId, conflicts: &[String], removed_commits: &[CommitId]) -> Error {
        let branch = self.run.branch();
        let message =
            format!("{} builds on what has to come off {branch}, in {}", commit.short(), conflicts.join(", "));
        Error::failed(message).hint(match removed_commits.last() {
            Some(removed) => format!(
                "{} was removed from the base. Drop the task of {}, or rebase the branch by hand: \
                 git rebase --onto {} {removed} {branch}",
                removed.short(),
                commit.short(),
                self.base.id
            ),
            None => "Drop the task of that commit too, or rebase the branch by hand.".to_owned(),
        })
    }

    /// Does nothing if the commit has landed already.
    pub fn land(&mut self, task: &TaskId, commit: &CommitId, subject: &str) -> Result<Conflicts> {
        let repository = &self.git.repository;
        if repository.contains(&self.tip.id, commit)?
            || self.first_parents()?.iter().any(|it| it.has(LANDS, commit.as_str()))
        {
            return Ok(Conflicts::new());
        }
        let message = format!("{}{LANDS}: {commit}\n", task_message(self.run, task, subject));
        let side = self.history.is_mergeable(self.git, &self.tip.id, commit)?.then_some(commit);
        self.add(self.history.merge_work(self.git, &self.tip.id, commit)?, side, &message)
    }

    pub fn take_in_base(&mut self) -> Result<Conflicts> {
        let (repository, base) = (&self.git.repository, self.base.id.clone());
        if repository.contains(&base, &self.tip.id)? {
            self.tip = self.base.clone();
        }
        if repository.contains(&self.tip.id, &base)? {
            return Ok(Conflicts::new());
        }
        let message = format!("Merge the base into {}\n\n{BASE}: {base}\n", self.run.branch());
        self.add(self.git.merge(&self.tip.id, &base)?, Some(&base), &message)
    }

    /// Commits new content for some files, or with `None` their removal.
    pub fn rewrite(&mut self, files: &[(&Path, Option<&[u8]>)], message: &str) -> Result<()> {
        let tree = self.git.tree_with(&self.tip.tree, files)?;
        self.add(Merged { tree, conflicts: Vec::new() }, None, message).map(drop)
    }

    fn add(&mut self, merged: Merged, side: Option<&CommitId>, message: &str) -> Result<Conflicts> {
        if merged.conflicts.is_empty() {
            let parents: Vec<CommitId> = [&self.tip.id].into_iter().chain(side).cloned().collect();
            self.tip = self.git.commit(&merged.tree, &parents, message)?;
        }
        Ok(merged.conflicts)
    }

    pub fn publish(&self) -> Result<()> {
        let repository = &self.git.repository;
        if !repository.contains(&self.tip.id, &self.was.id)? {
            self.git.save_branch_tip(self.run, &self.was.id)?;
        }
        if self.tip != self.was {
            self.git.move_branch(&self.run.branch(), &self.was.id, &self.tip.id)?;
        }
        self.git.set_ref(&base_ref(self.run), &repository.merge_base(&self.base.id, &self.tip.id)?)
    }

    /// The branch's own commits, oldest first.
    fn first_parents(&self) -> Result<Vec<Logged>> {
        let mut commits = self.git.repository.list_first_parents(&[&self.base.id], &self.tip.id)?;
        commits.retain(|logged| !self.history.is_removed(&logged.commit.id));
        Ok(commits)
    }
}

pub fn base_ref(run: &RunId) -> String {
    format!("refs/takim/base/{run}")
}
