//! The evidence that a candidate needs: checks, the hardware gate, and a verifier's verdict.

use super::flow::*;
use super::worker::Call;
use super::*;

/// A candidate, and the tasks that answer for it.
pub(super) struct Trial<'a> {
    pub candidate: &'a Candidate,
    pub tasks: Vec<&'a Task>,
    /// Whether it is the merge queue's, on top of the run branch, and not the run branch on top of the base.
    pub is_queued: bool,
    /// The task, if it is verified alone in a spare place.
    pub alone: Option<&'a TaskId>,
    /// Whether only results from a clean checkout count. `reuse_build` overrides it.
    pub requires_clean: bool,
}

impl Run {
    pub(super) fn branch_trial<'a>(&'a self, candidate: &'a Candidate, requires_clean: bool) -> Trial<'a> {
        let tasks = self.tasks.iter().filter(|task| task.stage == Stage::Landed && !task.merged).collect();
        Trial { candidate, tasks, is_queued: false, alone: None, requires_clean }
    }
}

impl<'a> Context<'a> {
    /// The step that passed or whose failure the owner accepted, if the change needs the gate.
    pub fn hardware(&self, trial: &Trial<'a>) -> Flow<Option<StepId>> {
        let candidate = trial.candidate;
        let (Some(settings), Some(key)) = (&self.run.plan.hardware, &candidate.hardware) else { return Ok(None) };
        // In the queue, a retry of one task lifts no other's failure.
        let own = trial.tasks.iter().map(|task| task.retried).max().filter(|_| trial.is_queued);
        let clean = trial.requires_clean && !self.run.plan.reuse_build;
        // A failure stands wherever it ran.
        let counts = |step: &&Step| !clean || step.is_clean() || self.run.has_failed(step);
        let earlier = self.run.gate_steps_since(key, own.unwrap_or(self.run.retried)).filter(counts);
        let (gate, _) = self.need(earlier, || Action::Hardware {
            commit: candidate.commit.id.clone(),
            base: candidate.base.clone(),
            key: Some(key.clone()),
            alone: trial.alone.cloned(),
            clean,
        })?;
        let evidence = gate.evidence().ok_or_else(|| Halt::hold(Cause::Step(gate.id)))?;
        let mut hold = HardwareHold {
            gate: gate.id,
            failed: evidence.failure.is_some(),
            look: None,
            on_base: None,
            diagnosis: None,
        };

        // A look costs money, so only a candidate that can land gets one. An objection stands wherever it was made.
        let is_seen = trial.alone.is_none() || self.run.objection(gate).is_some();
        if !hold.failed && settings.look && !evidence.renders.is_empty() && is_seen {
            let duty = Duty::Look { gate: gate.id };
            let look = match self.run.objection(gate) {
                None => {
                    self.judge("hardware-verifier", duty.clone(), self.run.all_turns_on(&duty).collect(), Vec::new())?
                }
                objection => objection,
            };
            match look {
                Some(look) => (hold.look, hold.failed) = (Some(look.id), !look.passes()),
                None => self.unless_accepted(Cause::NoReviewer, trial, |task| !task.plan.is_chore())?,
            }
        }
        if !hold.failed && evidence.changed_references.is_empty() {
            return Ok(Some(gate.id));
        }
        let is_concerned = |task: &Task| task.changes.iter().any(|change| settings.covers(&change.path));
        if self.unless_accepted(Cause::Hardware(hold.clone()), trial, is_concerned).is_ok() {
            return Ok(Some(gate.id));
        }
        // The queue splits a candidate of several first, and has a task's failure explained while it goes on.
        if hold.failed && !(trial.is_queued && trial.tasks.len() > 1) {
            hold.on_base = optional(self.try_base(trial))?;
        }
        if hold.failed && !trial.is_queued {
            hold.diagnosis = optional(self.diagnose(gate))?;
        }
        self.unless_accepted(Cause::Hardware(hold), trial, is_concerned).map(|()| Some(gate.id))
    }

    fn try_base(&self, trial: &Trial) -> Flow<&'a Step> {
        let base = &trial.candidate.base;
        let earlier = self.run.steps.iter().filter(|step| {
            matches!(&step.action, Action::Hardware { commit, key: None, .. } if commit == base)
                && (step.is_running() || step.id >= self.run.retried)
        });
        let alone = trial.alone.cloned();
        let clean = trial.requires_clean && !self.run.plan.reuse_build;
        let action = Action::Hardware { commit: base.clone(), base: base.clone(), key: None, alone, clean };
        Ok(self.need(earlier, || action)?.0)
    }

    /// A diagnosis is advice and not evidence, so it may come from a model that wrote the work.
    fn diagnose(&self, gate: &Step) -> Flow<&'a Step> {
        let (role, duty) = ("gate-failure-reviewer", Duty::Diagnose { gate: gate.id });
        let writers = self.run.tasks.iter().map(|task| task.plan.agent.as_str());
        let agents = self.judges(role).chain(writers).take(1).collect();
        self.finish(Call { role, agents, turns: self.run.all_turns_on(&duty).collect(), before: Vec::new(), duty })
    }

    pub fn verify(&self, trial: &Trial<'a>) -> Flow<()> {
        let candidate = trial.candidate;
        let duty = Duty::Verify { commit: candidate.commit.clone(), base: candidate.base.clone() };
        let cause = match self.judge("verifier", duty, self.run.all_verifier_steps(candidate).collect(), Vec::new())? {
            Some(turn) if turn.passes() => return Ok(()),
            Some(turn) => Cause::Verdict(turn.id),
            None => Cause::NoReviewer,
        };
        self.unless_accepted(cause, trial, |_| true)
    }

    /// Holds the tasks that `cause` concerns, less those for which the owner has accepted it.
    pub fn unless_accepted(&self, cause: Cause, trial: &Trial, is_concerned: impl Fn(&Task) -> bool) -> Flow<()> {
        let (run, waiver) = (self.run, cause.waiver());
        // On the run branch, what came in by `kabul` is the likely cause, and what passed the queue is not.
        let was_let_in = |task: &Task| {
            !trial.is_queued
                && run
                    .accepted
                    .iter()
                    .any(|given| given.task == *task.id() && given.base.is_none() && Some(given.waiver) == waiver)
        };
        let choices: [&dyn Fn(&Task) -> bool; 3] = [&was_let_in, &is_concerned, &|_| true];
        let chosen = choices.iter().map(|choice| trial.tasks.iter().filter(|task| choice(task)).collect::<Vec<_>>());
        let Some(concerned) = chosen.into_iter().find(|tasks| !tasks.is_empty()) else { return Err(Halt::hold(cause)) };
        let on_branch = |task: &Task| {
            run.acceptances(trial.candidate)
                .any(|given| given.base.is_some() && given.task == *task.id() && Some(given.waiver) == waiver)
        };
        let open = concerned.into_iter().filter(|task| !on_branch(task) && !run.has_accepted(task, &cause));
        let open: Vec<TaskId> = open.map(|task| task.id().clone()).collect();
        if open.is_empty() { Ok(()) } else { Err(Halt::hold_tasks(cause, open)) }
    }
}

impl Run {
    /// The `kabul`s that the run branch rests on at `candidate`.
    pub fn acceptances<'a>(&'a self, candidate: &'a Candidate) -> impl Iterator<Item = &'a Acceptance> {
        self.accepted.iter().filter(|given| match &given.base {
            Some(base) => given.commit == candidate.commit.id && *base == candidate.base,
            None => self
                .task(given.task.as_str())
                .is_ok_and(|task| task.landed && !task.merged && task.commit.as_ref() == Some(&given.commit)),
        })
    }

    /// Whether the owner has accepted this very verdict on the task's own commit.
    pub fn has_accepted(&self, task: &Task, cause: &Cause) -> bool {
        self.accepted.iter().filter(|given| given.task == *task.id() && given.base.is_none()).any(|given| {
            task.commit.as_ref() == Some(&given.commit)
                && Some(given.waiver) == cause.waiver()
                && given.verdict == cause.verdict()
        })
    }
}

impl Step {
    pub fn passes(&self) -> bool {
        matches!(self.verdict(), Some(Verdict::Pass | Verdict::Warn))
    }

    /// Whether it is a check or a hardware command that passed.
    pub fn is_good(&self) -> bool {
        self.evidence().is_some_and(|evidence| evidence.failure.is_none())
    }
}

impl Hardware {
    pub fn is_reference(&self, path: &str) -> bool {
        let rest = self.references.as_ref().and_then(|folder| path.strip_prefix(folder.as_str()));
        rest.is_some_and(|rest| rest.starts_with('/'))
    }

    /// Whether a change to `path` needs the gate.
    pub fn covers(&self, path: &str) -> bool {
        self.is_reference(path) || self.paths.as_ref().map_or(!is_documentation(path), |paths| paths.contains(path))
    }
}
