//! The steps that read the backlog, and that take work from and put work on a branch that outlives the run.

use super::Carrier;
use super::run_branch::load_base_history;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::git;
use crate::plan::night::{self, Reader};
use crate::text;

impl Carrier {
    pub(super) fn night(&self) -> Result<&Night> {
        self.run.plan.night().ok_or_else(|| Error::failed("the plan has no backlog"))
    }

    /// Makes the run branch where last night's ends, if that is not merged.
    pub(super) fn build_on_earlier(&self) -> Result<()> {
        let (repository, id) = (&self.git.repository, &self.run.id);
        let Some(earlier) = self.run.plan.night().and_then(|night| night.builds_on.first()) else { return Ok(()) };
        if let Some(earlier_base) = repository.reference(&git::base_ref(earlier))? {
            self.git.record_base_tip(&self.run.plan.base, &earlier_base.id)?;
        }
        match (repository.branch(&id.branch())?, repository.branch(&earlier.branch())?) {
            (None, Some(tip)) => self.git.set_ref(&format!("refs/heads/{}", id.branch()), &tip.id),
            _ => Ok(()),
        }
    }

    /// Why a night's plan no longer shows what would happen. `others` are the runs that have not ended.
    pub(super) fn stale_night(&self, others: &[Run]) -> Result<Option<String>> {
        let (repository, plan) = (&self.git.repository, &self.run.plan);
        let Some(rules) = plan.night() else { return Ok(None) };
        let is_live = |id: &&RunId| others.iter().any(|other| other.id == **id && other.ending.is_none());
        if let Some(ended) = rules.builds_on.iter().find(|id| !is_live(id)) {
            return Ok(Some(format!("{ended}, which this plan builds on, has ended")));
        }
        let backlog = night::backlog(repository, &repository.tip(&plan.base)?.tree, &rules.backlog)?;
        Ok((digest(&backlog.to_bytes()) != rules.backlog_digest)
            .then(|| format!("{} has changed since this plan was made", rules.backlog)))
    }

    pub(super) fn read(&self, tip: &CommitId, failure: Option<StepId>, taken: &[(String, String)]) -> Result<Outcome> {
        let ids = Vec::from_iter(self.run.tasks.iter().map(|task| task.id().clone()));
        let history = load_base_history(self)?;
        let reader = Reader {
            git: &self.git,
            history: &history,
            plan: &self.run.plan,
            night: self.night()?,
            tip,
            taken,
            ids: &ids,
        };
        let agenda = match failure.and_then(|step| self.run.step(step).evidence()) {
            Some(evidence) => reader.for_failure(evidence)?,
            None => reader.agenda(&self.git.repository.commit(tip)?.commit.tree)?,
        };
        Ok(Outcome::Read(Box::new(agenda)))
    }

    pub(super) fn adopt(&self, task: &TaskId, commit: &CommitId, merges: bool) -> Result<Outcome> {
        let (repository, task) = (&self.git.repository, self.run.task(task.as_str())?);
        let tip = repository.tip(&self.run.id.branch())?;
        let history = load_base_history(self)?;
        if merges && history.is_removed(commit) {
            return Err(Error::failed(night::describe_removed_branch(commit, &self.run.plan.base)));
        }
        let violations = self.git.screen(&history, &tip.id, commit, &self.protected()?, &self.mask())?;
        if !violations.is_empty() {
            let saved = Saved { reference: self.run.branch_of(task), commit: commit.clone(), private: None };
            return Ok(Outcome::Rejected { violations, saved });
        }
        if !merges {
            return Ok(Outcome::Done);
        }
        let git::Merged { tree, conflicts } = self.git.merge_without_log(&history, &tip.id, commit)?;
        if !conflicts.is_empty() {
            return Ok(Outcome::Conflicted(conflicts));
        } else if tree == tip.tree {
            return Ok(Outcome::Unchanged);
        }
        let side = history.is_mergeable(&self.git, &tip.id, commit)?.then(|| commit.clone());
        let parents = Vec::from_iter([tip.id.clone()].into_iter().chain(side));
        let adopted = self.git.commit(&tree, &parents, &self.work_message(task, commit))?.id;
        // No branch holds it, and a hold may outlast git's patience with such commits.
        self.git.set_ref(&format!("refs/takim/saved/{}/{}/reviewed", self.run.id, task.id()), &adopted)?;
        self.collected(&tip.id, adopted, None, WorkProgress::default())
    }

    /// Commits `tree` to the task's branch, which loses no commit by it.
    pub(super) fn collect_lasting(&self, task: &Task, tree: &TreeId, footing: &Footing) -> Result<CommitId> {
        let (name, parent) = (self.run.branch_of(task), &footing.parents[0]);
        let made = self.git.lasting(&name)?.map(|branch| branch.code);
        let work = match made.filter(|it| it.is_by_takim() && it.commit.tree == *tree && it.parents == footing.parents)
        {
            Some(made) => made.commit,
            None => self.git.commit(tree, &footing.parents, &self.work_message(task, parent))?,
        };
        let message = git::task_message(&self.run.id, task.id(), &format!("Join the new work to {name}"));
        self.git.put_work(&name, &work, self.run.code_of(task), &message)?;
        Ok(work.id)
    }

    /// It names who wrote the work, for the reviewer of a later night to be none of them.
    fn work_message(&self, task: &Task, on: &CommitId) -> String {
        let kind = if task.plan.is_for(Purpose::Fix) || task.plan.is_for(Purpose::Amend) { "fix" } else { "feat" };
        let subject = format!("{kind}: {}", text::one_line(&task.plan.goal, 100));
        let Carried { agents, models, .. } = self.run.carried(task, on.clone());
        git::task_message(&self.run.id, task.id(), &subject) + &git::author_trailers(&agents, &models)
    }
}
