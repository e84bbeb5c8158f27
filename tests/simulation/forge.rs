//! A model of GitHub and its CI, and the rules of a run that opens pull requests.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use takim::engine::*;

use crate::faults::Fault;
use crate::world::World;

pub const QUIET: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub struct Forge {
    /// The runs for which the owner typed `onayla`.
    pub approved: BTreeSet<RunId>,
    pub pushed: BTreeMap<CommitId, Ci>,
    pub limited_until: Option<Timestamp>,
    /// How many tries each wait has had, since the owner last asked.
    tries: BTreeMap<(RunId, Option<TaskId>, CommitId), usize>,
}

#[derive(Default)]
pub struct Ci {
    /// Until then it is pending.
    pub ends: Timestamp,
    pub verdict: CiReport,
    /// Whether the first look after that misses a failing check, which registers late.
    pub hides_failure: bool,
}

impl World {
    pub fn ask_github(&mut self, action: &Action, now: Timestamp) -> Outcome {
        if self.faults.strikes(Fault::RateLimit) {
            self.forge.limited_until = Some(now + SignedDuration::from_mins(self.faults.dice.i64(1..40)));
        }
        if let Some(until) = self.forge.limited_until.filter(|until| now < *until) {
            self.reach("rate-limit");
            return Outcome::Later { why: "the rate limit is used up".into(), until: Some(until) };
        } else if self.faults.strikes(Fault::Login) {
            return Outcome::Error("the login has expired".into());
        }
        let names = |name: &str| vec![name.to_owned()];
        let green = CiReport { passed: names("test"), ..CiReport::default() };
        match action {
            Action::Propose { commit, .. } => {
                let verdict = match self.faults.strikes(Fault::BadCi).then(|| self.faults.dice.u8(..8)) {
                    None => green,
                    Some(0) => CiReport { pending: names("slow"), ..green },
                    Some(1) => CiReport { missing: names("required"), ..green },
                    Some(2) => CiReport { cancelled: names("lint"), ..green },
                    Some(3) => CiReport { other_head: Some(self.base.clone()), ..green },
                    Some(4) => CiReport { skipped: names("test"), ..CiReport::default() },
                    _ => CiReport { failed: vec![("lint".into(), "\x1b[31mwrong".into())], ..green },
                };
                let (ends, hides_failure) = (now + QUIET * self.faults.dice.i32(0..4), self.faults.dice.bool());
                self.forge.pushed.entry(commit.clone()).or_insert(Ci { ends, verdict, hides_failure });
                Outcome::Proposed(PullRequest {
                    number: 1,
                    url: "pull/1".into(),
                    branch: "b".into(),
                    required: Vec::new(),
                })
            }
            Action::Poll { commit, .. } => {
                let ci = self.forge.pushed.get_mut(commit).expect("CI is read for a commit that was not pushed");
                if now < ci.ends {
                    return Outcome::Polled(CiReport { pending: names("test"), ..CiReport::default() });
                } else if std::mem::take(&mut ci.hides_failure) && !ci.verdict.failed.is_empty() {
                    self.reach("late-check");
                    return Outcome::Polled(green);
                }
                Outcome::Polled(ci.verdict.clone())
            }
            _ => unreachable!(),
        }
    }

    fn has_passed_ci(&self, commit: &CommitId) -> bool {
        let green = CiReport { passed: vec!["test".into()], ..CiReport::default() };
        self.forge.pushed.get(commit).is_some_and(|ci| ci.verdict == green)
    }
}

pub fn may_begin(run: &Run, action: &Action, world: &mut World) {
    let is_on = run.plan.pull_requests().is_some();
    match action {
        Action::Propose { task, commit } | Action::Poll { task, commit, .. } => {
            assert!(is_on && world.forge.approved.contains(&run.id), "promise 1: GitHub is reached with no onayla");
            assert!(
                !world.git.history(commit).any(|files| files.contains_key(".env")),
                "promise 5: rejected work goes out"
            );
            let own = task.as_ref().map(|task| run.task(task.as_str()).unwrap().commit.as_ref());
            assert!(
                own.unwrap_or(run.candidate().map(|it| &it.commit.id)) == Some(commit),
                "another's commit is pushed"
            );
            let tries = world.forge.tries.entry((run.id.clone(), task.clone(), commit.clone())).or_default();
            *tries += 1;
            assert!(*tries < 60, "promise 9: a wait for CI has no end");
        }
        Action::Land(landing) if is_on => {
            for task in landing.tasks.iter().map(|id| run.task(id.as_str()).unwrap()).filter(|it| !it.plan.is_chore()) {
                assert!(
                    world.has_passed_ci(task.commit.as_ref().unwrap()),
                    "{} lands with no CI on its head",
                    task.id()
                );
                world.reach("landed-on-ci");
            }
        }
        Action::Compose { commit, .. } if is_on => {
            assert!(world.has_passed_ci(&commit.id), "promise 2: a commit is merged that did not pass CI");
            world.reach("merged-on-ci");
        }
        _ => {}
    }
}

pub fn note(event: &Event, world: &mut World) {
    match event {
        Event::Resumed { .. } | Event::Rechecked => world.forge.tries.clear(),
        Event::AskedAgain(_) => world.reach("asked-again"),
        Event::Moved { stage: Stage::Open(Round { after: Some(Cause::Ci(_)), .. }), .. } => world.reach("ci-fix"),
        _ => {}
    }
}
