//! The steps of an unattended run's own: the merge queue's candidates, the specs, and the owner's precondition.

use std::path::Path;

use super::Carrier;
use super::run_branch::{check_landed_work, open_run_branch};
use crate::engine::*;
use crate::error::{Error, Result};
use crate::git::{self, Branch};
use crate::job;
use crate::plan::{overnight, spec};

impl Carrier {
    pub(super) fn assemble(&self, land: &[(TaskId, CommitId)]) -> Result<Outcome> {
        let mut branch = open_run_branch(self)?;
        if let Some(outcome) = check_landed_work(self, &branch.tip.id, &[])? {
            return Ok(outcome);
        }
        let (from, mut conflicts) = (branch.tip.id.clone(), Vec::new());
        for (task, commit) in land {
            let files = branch.land(task, commit, &self.landing_subject(task)?)?;
            if files.is_empty() {
                self.mark_done(&mut branch, task)?;
            } else {
                conflicts.push((task.clone(), files));
            }
        }
        // An architect may have rewritten the spec of a task that has landed meanwhile.
        let rewritten = |path: &String| {
            land.iter()
                .filter_map(|(id, _)| self.run.task(id.as_str()).ok())
                .flat_map(|task| &task.changes)
                .any(|it| it.path == *path)
        };
        for task in self
            .run
            .tasks
            .iter()
            .filter(|task| task.landed && task.plan.spec().is_some_and(|spec| rewritten(&spec.path)))
        {
            self.mark_done(&mut branch, task.id())?;
        }
        // The rest are assembled again without the first conflict, and those after it may then have none.
        let candidate = self.candidate(branch.tip, from.clone(), &from)?;
        Ok(Outcome::Integrated(Integration { conflicts, base_conflicts: Vec::new(), candidate }))
    }

    /// The Status line rides along, in a commit that comes off the branch again with its task.
    pub(super) fn mark_done(&self, branch: &mut Branch, task: &TaskId) -> Result<()> {
        let Some(path) = self.run.task(task.as_str())?.plan.spec().map(|spec| Path::new(&spec.path)) else {
            return Ok(());
        };
        let old = self.git.repository.content(branch.tip.id.as_str(), path)?;
        let Some(new) =
            old.as_ref().and_then(|old| spec::with_status(old, "done")).filter(|new| Some(new) != old.as_ref())
        else {
            return Ok(());
        };
        branch.rewrite(&[(path, Some(&new))], &git::task_message(&self.run.id, task, &format!("Mark {task} as done")))
    }

    pub(super) fn land(&self, landing: &Landing) -> Result<Outcome> {
        let (repository, name) = (&self.git.repository, self.run.id.branch());
        let tip = repository.tip(&name)?.id;
        if !repository.contains(&tip, &landing.to)? {
            if tip != landing.from {
                return Ok(Outcome::Outdated);
            }
            self.git.move_branch(&name, &landing.from, &landing.to)?;
        }
        Ok(Outcome::Done)
    }

    pub(super) fn survey(&self, commit: &CommitId) -> Result<Outcome> {
        let rules = self.run.plan.overnight().ok_or_else(|| Error::failed("the plan has no specs"))?;
        let mut files = self.git.repository.documents(commit, &rules.specs)?;
        // What landed tonight can still be dropped, so it is read as open, and stays a dependency.
        let landed = self.run.tasks.iter().filter(|task| task.landing.is_some()).filter_map(|task| task.plan.spec());
        let landed: Vec<&String> = landed.map(|spec| &spec.path).collect();
        for (_, text) in files.iter_mut().filter(|(path, _)| landed.contains(&path)) {
            *text = spec::with_status(text, "open").unwrap_or_else(|| text.clone());
        }
        Ok(Outcome::Surveyed(overnight::tasks(spec::survey(&files), rules, &self.run.plan)))
    }

    pub(super) async fn precondition(&self, step: StepId, command: String) -> Result<Outcome> {
        let job = self.job(step, &self.run.plan.checkout, "checks");
        let end = self.site.read_only_commands(job, vec![job::Command::shell(&command)], None).await?;
        Ok(self.evidence(step, &[], &[command], end)?.map_or_else(Outcome::Cut, Outcome::Tested))
    }

    /// An unattended run's plan rests on the specs and on the other runs as they were when it was made.
    pub fn confirm_fresh(&self, others: &[Run]) -> Result<()> {
        let (run, repository) = (&self.run, &self.git.repository);
        let Some(shift) = run.plan.shift() else { return Ok(()) };
        let again = |why: String| {
            Err(Error::failed(why).hint(format!("Give this plan up with `takim abort {}`, and plan again.", run.id)))
        };
        alone(others)?;
        if let Some(other) =
            others.iter().find(|other| other.plan.shift().is_some() && other.started > Some(run.planned))
        {
            return again(format!("{} has run since this plan was made", other.id));
        }
        if matches!(shift.until, Until::At(end) if end <= jiff::Timestamp::now()) {
            return again("the plan's end time has passed".into());
        }
        if let Some(why) = self.stale_night(others)? {
            return again(why);
        }
        let Some(rules) = run.plan.overnight() else { return Ok(()) };
        if overnight::fingerprint(&repository.documents(&repository.tip(&run.plan.base)?.id, &rules.specs)?)
            != rules.specs_digest
        {
            return again(format!("the specs in {}/ have changed since this plan was made", rules.specs));
        }
        Ok(())
    }
}

/// Two unattended runs would take the same work.
pub fn alone(others: &[Run]) -> Result<()> {
    others.iter().find(|other| other.is_on_shift()).map_or(Ok(()), |Run { id, .. }| {
        Err(Error::failed(format!("{id} is already running unattended on this repository"))
            .hint(format!("Wait for it, or end it: takim abort {id}")))
    })
}
