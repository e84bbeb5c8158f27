//! Carrying out one step. Any of them may be a repeat after a crash, at any point of the first go.

mod books;
mod changed_files;
mod checks;
mod chore;
mod cross_check;
mod errand;
mod forge;
mod hardware;
mod integrate;
mod lasting;
mod place;
mod progress;
mod prompt;
mod queue;
mod report_prompt;
mod run_branch;
mod task;
mod test_comparison;
mod test_results;
mod worktrees;

use std::path::Path;
use std::sync::Arc;

use crate::engine::*;
use crate::error::{Context, Error, Result};
use crate::git::{self, Git, Pool};
use crate::home::Home;
use crate::job::{self, End, Job, Site};
use crate::secret::Mask;
use crate::text;
pub use errand::{Errand, abandon_errands, stand_in};
pub use integrate::has_moved;
pub use queue::alone;
pub use worktrees::live_diff;

/// What the steps of one run are carried out with.
#[derive(Clone)]
pub struct Carrier {
    /// As it was when the step began, or was taken up again.
    pub run: Arc<Run>,
    pub home: Home,
    pub git: Git,
    pub site: Site,
    /// The owner's whole environment, for `gh` and for pushing. No job gets it.
    pub login: job::Variables,
}

impl Carrier {
    pub async fn carry_out(mut self, step: StepId) -> Outcome {
        let action = &self.run.step(step).action;
        // A job that has been started watches the disk itself, and a merge that was approved needs next to nothing.
        let may_wait = !matches!(action, Action::Compose { .. } | Action::Advance { .. } | Action::Release);
        if may_wait {
            self.git.stop = self.site.stop.clone();
        }
        let is_full =
            || [self.home.folder(), &self.git.repository.git_dir].iter().any(|path| self.site.is_disk_full(path));
        if may_wait && !self.home.job(&self.run.id, step).exists() && is_full() {
            return Outcome::Cut(Cut::DiskFull);
        }
        match self.attempt(step, action.clone()).await {
            Ok(outcome) => outcome,
            Err(error) if may_wait && (is_full() || error.message.contains("No space left on device")) => {
                Outcome::Cut(Cut::DiskFull)
            }
            Err(_) if may_wait && *self.site.stop.borrow() => Outcome::Cut(Cut::Stopped),
            Err(error) if error.message.contains(git::KILLED) => Outcome::Cut(Cut::Lost),
            Err(error) => Outcome::Error(self.mask().apply(&error.in_full()).into_owned()),
        }
    }

    async fn attempt(&self, step: StepId, action: Action) -> Result<Outcome> {
        match action {
            Action::Open => self.blocking(Self::open).await,
            Action::Prepare { task, start } => self.prepare(step, task, start).await,
            Action::Turn(turn) => self.turn(step, turn).await,
            Action::Collect { task, footing } => self.blocking(move |it| it.collect(&task, &footing)).await,
            Action::Assemble { land, .. } => self.blocking(move |it| it.assemble(&land)).await,
            Action::Land(landing) => self.blocking(move |it| it.land(&landing)).await,
            Action::Vacate { task } => self.blocking(move |it| it.release(step, Some(&task))).await,
            Action::Survey { commit, .. } => self.blocking(move |it| it.survey(&commit)).await,
            Action::Read { commit, failure, taken } => self.blocking(move |it| it.read(&commit, failure, &taken)).await,
            Action::Adopt { task, commit, merges } => self.blocking(move |it| it.adopt(&task, &commit, merges)).await,
            Action::Log { tasks } => self.blocking(move |it| it.keep_books(step, &tasks)).await,
            Action::Propose { task, commit } => self.blocking(move |it| it.propose(step, task.as_ref(), &commit)).await,
            Action::Poll { commit, pull, .. } => self.blocking(move |it| it.poll(&commit, &pull)).await,
            Action::Precondition { command } => self.precondition(step, command).await,
            Action::Integrate { land, by_hand, without, with_base } => {
                self.blocking(move |it| it.integrate(&land, &by_hand, &without, with_base)).await
            }
            Action::Check { commit, commands, clean, parent, rerun_of, .. } => {
                let check =
                    checks::CheckJob { commit: commit.id, commands, is_clean_required: clean, parent, rerun_of };
                checks::run_checks(self, step, check).await
            }
            Action::CompareTests(request) => test_comparison::compare_tests(self, step, request).await,
            Action::Hardware { commit, base, clean, .. } => self.hardware(step, commit, base, clean).await,
            Action::Compose { commit, base, message } => {
                self.blocking(move |it| it.compose(&commit, &base, &message)).await
            }
            Action::Advance { base, merge } => self.blocking(move |it| it.advance(&base, &merge)).await,
            Action::Release => self.blocking(move |it| it.release(step, None)).await,
        }
    }

    /// git and files never hold up the event loop.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let carrier = self.clone();
        tokio::task::spawn_blocking(move || work(&carrier)).await.cannot("finish the step")?
    }

    fn pool(&self) -> Pool {
        Pool { git: self.git.clone(), folder: self.home.worktrees() }
    }

    fn mask(&self) -> Mask {
        self.site.mask()
    }

    fn job(&self, step: StepId, worktree: &Path, cache: &'static str) -> Job {
        let (id, action) = (&self.run.id, &self.run.step(step).action);
        let name = action.log().unwrap_or_default();
        let variables = [("TAKIM_RUN", id.as_str()), ("TAKIM_TASK", name)];
        Job {
            folder: self.home.job(id, step),
            label: format!("{id} {name}"),
            worktree: worktree.to_owned(),
            log: self.home.log(id, name),
            cache,
            writable: Vec::new(),
            variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
        }
    }

    /// Returns the job of a check or a hardware gate.
    fn check_job(&self, step: StepId, worktree: &Path) -> Job {
        let mut job = self.job(step, worktree, job::CHECKS_CACHE);
        job.variables.insert("CI".into(), "true".into());
        job
    }

    /// What a job of `setup` and then `commands` showed. `Ok(Err(_))` if it was cut short through no fault of theirs.
    fn evidence(
        &self,
        step: StepId,
        setup: &[String],
        commands: &[String],
        end: End,
    ) -> Result<std::result::Result<Evidence, Cut>> {
        if let Some(cut @ (Cut::Stopped | Cut::Lost | Cut::DiskFull)) = end.cut {
            return Ok(Err(cut));
        }
        if let Some(fault) = end.fault {
            return Err(Error::failed(fault));
        }
        let ran = setup.iter().chain(commands).zip(&end.exits);
        let mut ran: Vec<Ran> =
            ran.map(|(command, exit)| Ran { command: command.clone(), code: exit.code, took: exit.took }).collect();
        let is_whole = ran.len() == setup.len() + commands.len();
        let last = ran.last_mut().ok_or_else(|| Error::failed("the job ran nothing"))?;
        let how = match (end.cut, last.code) {
            (Some(Cut::Stalled), _) => "stalled".to_owned(),
            (Some(_), _) => "ran past its time limit".into(),
            (None, Some(0)) if is_whole => {
                return Ok(Ok(Evidence {
                    ran: ran.split_off(setup.len()),
                    host: end.host,
                    device: end.device,
                    queued: end.queued,
                    is_clean: end.is_clean,
                    changed_metadata: end.changed_metadata,
                    ..Evidence::default()
                }));
            }
            (None, Some(code)) => format!("exited with {code}"),
            (None, None) => "was ended by a signal".into(),
        };
        // A command that is asked to end may well exit 0.
        last.code = last.code.filter(|_| end.cut.is_none());
        let failure = format!("`{}` {how}", text::one_line(&last.command, 120));
        let log = self.home.log(&self.run.id, self.run.step(step).action.log().unwrap_or_default());
        let tail = self.mask().apply(&job::failure_and_tail(&log, &end)).into_owned();
        // A change can break `setup` as it can break a check. For any other job that is no verdict.
        if ran.len() <= setup.len() && !matches!(self.run.step(step).action, Action::Check { .. }) {
            return Err(Error::failed(format!("setup {failure}")).hint(tail));
        }
        let ran = ran.split_off(setup.len().min(ran.len() - 1));
        Ok(Ok(Evidence {
            ran,
            failure: Some(failure),
            tail,
            host: end.host,
            device: end.device,
            queued: end.queued,
            is_clean: end.is_clean,
            changed_metadata: end.changed_metadata,
            ..Evidence::default()
        }))
    }

    fn setup(&self) -> Vec<job::Command> {
        self.run.plan.setup.iter().map(|setup| job::Command::shell(setup)).collect()
    }
}
