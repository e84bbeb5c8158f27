//! The steps that reach GitHub. They run in the supervisor with the owner's login, and start no job.

use super::Carrier;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::forge::{Answer, GitHub, Proposal, Refusal, Why};
use crate::git::{Git, Remote};
use crate::secret::Mask;
use crate::standup;

/// What git says of a network that may come back.
const OUTAGES: [&str; 6] =
    ["Could not resolve", "timed out", "Connection refused", "Connection reset", "unreachable", "returned error: 5"];

struct Forge<'a> {
    carrier: &'a Carrier,
    rules: &'a PullRequests,
    github: GitHub,
    git: Git,
    mask: Mask,
}

impl Carrier {
    pub(super) fn propose(&self, step: StepId, task: Option<&TaskId>, commit: &CommitId) -> Result<Outcome> {
        let (forge, task) = (self.forge()?, task.map(|task| self.run.task(task.as_str())).transpose()?);
        forge.outcome(forge.propose(step, task, commit).map(Outcome::Proposed))
    }

    pub(super) fn poll(&self, commit: &CommitId, pull: &PullRequest) -> Result<Outcome> {
        let forge = self.forge()?;
        forge.outcome(forge.ci(pull, commit).map(Outcome::Polled))
    }

    /// Moves the base on GitHub, and then the owner's with `move_own`.
    pub(super) fn merge_there(&self, merge: &CommitId, move_own: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(PullRequests { remote, .. }) = self.run.plan.pull_requests() else { return move_own() };
        let (forge, base) = (self.forge()?, &self.run.plan.base);
        forge.merge(merge).map_err(|refusal| forge.masked(refusal))?;
        move_own().map_err(|error| {
            Error::failed(format!("{base} on {remote} has the merge, but yours does not: {}", error.in_full()))
                .hint(format!("Then, on {base}: git pull {remote} {base}"))
        })
    }

    /// A workflow runs on GitHub with the repository's secrets as soon as it is pushed, and decides what CI is.
    pub(super) fn workflow_changes(&self, changes: &[Change]) -> Vec<Violation> {
        let is_workflow = |path: &str| [".github/workflows/", ".github/actions/"].iter().any(|it| path.starts_with(it));
        let changed = changes.iter().filter(|it| self.run.plan.pull_requests().is_some() && is_workflow(&it.path));
        changed.map(|it| Violation { path: it.path.clone(), why: "it changes what CI runs on GitHub".into() }).collect()
    }

    fn forge(&self) -> Result<Forge<'_>> {
        let rules = self.run.plan.pull_requests().filter(|_| self.run.may_push);
        let found = rules.and_then(|it| Some((it, GitHub::of(&it.url, Some(&it.host), &self.login)?)));
        let (rules, github) = found.ok_or_else(|| Error::failed("this run may not push"))?;
        let mut git = Git::new(self.git.repository.clone(), self.home.folder(), &self.login, self.run.plan.limits.git);
        git.stop = self.git.stop.clone();
        let mask = Mask::with_files(
            &self.site.variables.clone().into_iter().chain(self.login.clone()).collect(),
            &self.site.env_files,
        );
        Ok(Forge { carrier: self, rules, github, git, mask })
    }
}

impl Forge<'_> {
    fn propose(&self, step: StepId, task: Option<&Task>, commit: &CommitId) -> Answer<PullRequest> {
        let run = &*self.carrier.run;
        // This comes first, so that nothing is pushed where no pull request could follow.
        let required = self.github.required(&run.plan.base)?;
        let branch = self.branch(step, task)?;
        self.push(&branch, commit)?;
        let title =
            task.map_or_else(|| format!("Merge {}", run.id.branch()), |it| format!("{}: {}", it.id(), it.plan.goal));
        let proposal = Proposal::new(&title, &standup::published_evidence(run, task), &run.plan.base, &self.mask);
        let (number, url) = self.github.propose(&branch, commit, &proposal)?;
        if let Some(replaced) = run.pull_request(task).filter(|old| old.branch != branch) {
            self.github.close(replaced.number)?;
        }
        Ok(PullRequest { number, url, branch, required })
    }

    /// Nothing is forced, so work that was rebuilt without a commit that went out, as after `drop`, gets a new name.
    fn branch(&self, step: StepId, task: Option<&Task>) -> Result<String> {
        let run = &*self.carrier.run;
        let commits = Vec::from_iter(run.forge_steps(task).filter(|it| it.id <= step).filter_map(Step::published));
        let mut number = 1;
        for pair in commits.windows(2) {
            number += usize::from(!self.git.repository.contains(pair[1], pair[0])?);
        }
        let own = task.map_or_else(|| run.id.branch(), |task| run.id.task_branch(task.id()));
        Ok(if number == 1 { own } else { format!("{own}+{number}") })
    }

    fn ci(&self, pull: &PullRequest, commit: &CommitId) -> Answer<CiReport> {
        self.github.ci(pull, commit, &self.rules.ci.checks, &self.mask)
    }

    /// A push that is not forced goes through only while GitHub's base is in the merge commit's history. GitHub's own
    /// merge cannot be pinned to a base, so it could make a tree that nothing has tested.
    fn merge(&self, merge: &CommitId) -> Answer<()> {
        let (run, remote) = (&*self.carrier.run, &self.rules.remote);
        let base = &run.plan.base;
        let (approval, pull) = run.approval.as_ref().zip(run.pull_request(None)).ok_or_else(void_approval)?;
        let (commit, tip) = (&approval.commit.id, self.github.tip(base)?);
        let moved = || {
            Error::failed(format!("{base} on {remote} has commits that yours lacks"))
                .hint(format!("On {base}: git pull {remote} {base}. The result is then verified again."))
        };
        if tip == *merge {
            return Ok(());
        } else if !self.git.repository.contains(merge, &tip).unwrap_or(false) {
            return Err(moved().into());
        }
        if let Some(why) = self.github.obstacle(base)? {
            let next = format!("Merge {} there yourself, and then on {base}: git pull {remote} {base}", pull.url);
            return Err(Error::failed(format!("{why}, so takim cannot put the tested commit there")).hint(next).into());
        }
        let pull = PullRequest { required: self.github.required(base)?, ..pull.clone() };
        let report = self.ci(&pull, commit)?;
        if !report.is_green() {
            let error =
                Error::failed(format!("CI on {} is no longer a pass: {}", pull.url, standup::ci_words(&report)));
            return Err(error.hint(format!("To wait for it again: takim integrate {} --recheck", run.id)).into());
        }
        self.github.confirm_mergeable(&pull, commit, base)?;
        self.push(base, merge).map_err(|refusal| match self.github.tip(base) {
            Ok(now) if now != tip && now != *merge => moved().into(),
            _ => refusal,
        })
    }

    fn push(&self, branch: &str, commit: &CommitId) -> Answer<()> {
        let (plan, PullRequests { remote: name, url, .. }) = (&self.carrier.run.plan, self.rules);
        let approved = Remote { name: name.clone(), url: url.clone() };
        if self.git.remote(Some(name), &plan.base)? != approved {
            let error = Error::failed(format!("{name} no longer leads to {url}, which is what onayla was for"));
            return Err(error.hint(format!("Put it back: git remote set-url {name} {url}")).into());
        }
        self.git.push(&plan.checkout, &approved, branch, commit).map_err(|error| {
            let is_passing = OUTAGES.iter().any(|words| error.message.contains(words));
            Refusal { error, why: if is_passing { Why::Passing(None) } else { Why::Lasting } }
        })
    }

    fn outcome(&self, answer: Answer<Outcome>) -> Result<Outcome> {
        answer.or_else(|refusal| match refusal.why {
            Why::Passing(until) => Ok(Outcome::Later { why: self.masked(refusal).message, until }),
            _ => Err(self.masked(refusal)),
        })
    }

    fn masked(&self, Refusal { error, .. }: Refusal) -> Error {
        Error { message: self.mask.apply_with_shapes(&error.message), ..error }
    }
}
