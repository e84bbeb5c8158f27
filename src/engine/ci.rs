//! Pull requests as a run opens them by itself, and GitHub's CI as a further check. Each look at CI is a step, so the
//! wait, its bound and its pace all come from the journal.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::flow::*;
use super::*;

/// Where a standing `onayla` lets the run push.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PullRequests {
    pub remote: String,
    /// With no login in it.
    pub url: String,
    pub host: String,
    pub ci: CiRules,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CiRules {
    /// For one commit, from its push.
    pub wait: Duration,
    /// How long a verdict must stay the same to count, since checks register late.
    pub quiet: Duration,
    /// Checks that must be there, on top of those that GitHub requires.
    pub checks: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub branch: String,
    /// The checks that the base's protection names.
    pub required: Vec<String>,
}

/// One look at a commit's checks, by name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CiReport {
    pub passed: Vec<String>,
    /// Skipped or neutral, which GitHub holds against no commit.
    pub skipped: Vec<String>,
    pub pending: Vec<String>,
    pub missing: Vec<String>,
    /// Ended with no verdict.
    pub cancelled: Vec<String>,
    /// Each with the end of its log.
    pub failed: Vec<(String, String)>,
    /// The pull request's head, if that is another commit.
    pub other_head: Option<CommitId>,
}

impl CiReport {
    pub fn is_green(&self) -> bool {
        self.is_complete() && self.cancelled.is_empty() && !self.passed.is_empty() && self.failed.is_empty()
    }

    fn is_complete(&self) -> bool {
        self.pending.is_empty() && self.missing.is_empty() && self.other_head.is_none()
    }
}

impl CiRules {
    /// Doubles from a quarter of the quiet time to four times it.
    fn pause_after(&self, tries: usize) -> Duration {
        self.quiet.saturating_mul(1 << tries.saturating_sub(1).min(4)) / 4
    }
}

impl Plan {
    pub fn pull_requests(&self) -> Option<&PullRequests> {
        self.overnight()?.pull_requests.as_ref()
    }
}

impl Step {
    /// The commit that it pushes, or whose CI it reads.
    pub fn published(&self) -> Option<&CommitId> {
        if let Action::Propose { commit, .. } | Action::Poll { commit, .. } = &self.action {
            Some(commit)
        } else {
            None
        }
    }

    pub fn pull_request(&self) -> Option<&PullRequest> {
        if let Some(Outcome::Proposed(pull)) = &self.outcome { Some(pull) } else { None }
    }

    pub fn ci(&self) -> Option<&CiReport> {
        if let Some(Outcome::Polled(report)) = &self.outcome { Some(report) } else { None }
    }

    pub fn has_failed_ci(&self) -> bool {
        self.ci().is_some_and(|report| !report.failed.is_empty())
    }
}

impl Run {
    /// Whether `onayla` would now let the run push its own branches.
    pub fn awaits_standing_push(&self) -> bool {
        self.plan.pull_requests().is_some() && self.started.is_some() && self.ending.is_none() && !self.may_push
    }

    /// The pushes and looks for a task, or with `None` for the run branch.
    pub fn forge_steps<'a>(&'a self, task: Option<&'a Task>) -> impl DoubleEndedIterator<Item = &'a Step> {
        let own = task.into_iter().flat_map(|task| self.steps_of(task));
        let all = if task.is_none() && self.may_push { &self.steps[..] } else { &[] };
        own.chain(all.iter().filter(|step| step.action.task().is_none())).filter(|step| step.published().is_some())
    }

    pub fn pull_request<'a>(&'a self, task: Option<&'a Task>) -> Option<&'a PullRequest> {
        self.forge_steps(task).rev().find_map(Step::pull_request)
    }

    pub fn has_passed_ci(&self, task: Option<&Task>, commit: &CommitId) -> bool {
        self.steady_ci(task, commit).is_some_and(CiReport::is_green)
    }

    /// The newest report on `commit`, if it has been the same for the quiet time.
    fn steady_ci<'a>(&'a self, task: Option<&'a Task>, commit: &CommitId) -> Option<&'a CiReport> {
        let counts = |step: &&Step| step.published() == Some(commit) && (task.is_some() || step.id >= self.rechecked);
        let mut looks = self.forge_steps(task).rev().filter(counts).filter(|step| step.ci().is_some());
        let last = looks.next()?;
        let first = looks.take_while(|step| step.ci() == last.ci()).last()?;
        last.ci().filter(|_| {
            self.plan.pull_requests().zip(first.ended).is_some_and(|(it, seen)| last.began >= after(seen, it.ci.quiet))
        })
    }

    /// The newest step of a wait for CI that is still on.
    pub fn ci_wait<'a>(&'a self, task: Option<&'a Task>) -> Option<&'a Step> {
        let commit = match task {
            Some(task) => task.commit.as_ref().filter(|_| task.stage == Stage::Ready)?,
            None => &self.candidate()?.commit.id,
        };
        let step = self.forge_steps(task).next_back().filter(|step| step.published() == Some(commit))?;
        (self.ending.is_none() && !self.has_passed_ci(task, commit)).then_some(step)
    }

    /// `resume` has CI read again for the tasks that it holds: the owner may have logged in, or run a check again.
    pub(super) fn ask_ci_again(&self) -> impl Iterator<Item = Event> {
        let held = self.tasks.iter().filter(|task| matches!(task.stage, Stage::Held(Cause::Ci(_))));
        held.map(|task| Event::AskedAgain(task.id().clone()))
    }
}

impl<'a> Context<'a> {
    /// Between sign-off and the merge queue.
    pub fn with_ci(&self, task: &'a Task, stage: Stage) -> Flow<Stage> {
        let Some(commit) = task.commit.as_ref().filter(|_| stage == Stage::Queued) else { return Ok(stage) };
        let Err(halt) = self.ci(Some(task), commit) else { return Ok(stage) };
        match halt.failure() {
            Some(cause @ Cause::Ci(step)) if self.run.step(*step).has_failed_ci() => Ok(Stage::Failed(cause.clone())),
            _ => Err(halt),
        }
    }

    /// For merging unattended. CI that does not pass on the run branch must not keep later tasks from landing.
    pub fn is_green(&self, commit: &CommitId) -> Flow<bool> {
        match self.ci(None, commit) {
            Err(halt) if halt.failure().is_some() => Ok(false),
            flow => flow.map(|()| true),
        }
    }

    /// Passes once CI has passed on this very commit, or if the plan has no pull requests.
    pub fn ci(&self, task: Option<&'a Task>, commit: &CommitId) -> Flow<()> {
        let run = self.run;
        let Some(PullRequests { ci: rules, .. }) = run.plan.pull_requests() else { return Ok(()) };
        if run.has_passed_ci(task, commit) {
            return Ok(());
        } else if !run.may_push {
            return Err(Halt::hold(Cause::Unpublished));
        } else if run.forge_steps(task).any(Step::is_running) {
            return Err(Halt::busy());
        }
        let own = || run.forge_steps(task).filter(|step| step.published() == Some(commit));
        let begin = || {
            let (task, commit) = (task.map(|task| task.id().clone()), commit.clone());
            self.begin(match own().rev().find_map(Step::pull_request) {
                Some(pull) => Action::Poll { task, commit, pull: pull.clone() },
                None => Action::Propose { task, commit },
            })
        };
        let since = task.map_or(run.rechecked, |task| task.since).max(run.asked_again);
        let tries: Vec<&Step> = own().filter(|step| step.id >= since).collect();
        let (Some(first), Some(last), None) = (tries.first(), tries.last(), &run.pause) else { return Err(begin()) };

        let is_green = last.ci().is_some_and(CiReport::is_green);
        let (ended, end) = (last.ended.unwrap_or(last.began), after(first.began, rules.wait));
        let is_given_up = |report: &CiReport| report.is_complete() && !report.cancelled.is_empty();
        let is_over = match &last.outcome {
            Some(Outcome::Error(_)) => true,
            Some(Outcome::Polled(report)) => {
                !report.failed.is_empty() || run.steady_ci(task, commit).is_some_and(is_given_up)
            }
            _ => false,
        };
        // There is one look at the end, and one more if that is the first to find a pass.
        if is_over || tries.iter().filter(|step| step.began >= end).count() > usize::from(is_green) {
            return Err(Halt::hold(Cause::Ci(last.id)));
        }
        let paced = after(ended, rules.pause_after(tries.len()));
        let due = match &last.outcome {
            _ if is_green => after(ended, rules.quiet),
            Some(Outcome::Later { until: Some(until), .. }) => paced.max(*until).min(end),
            _ => paced.min(end),
        };
        Err(if due <= self.now {
            begin()
        } else {
            Halt::Wait(Wait { busy: true, until: Some(due), holds: Vec::new() })
        })
    }
}

fn after(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}
