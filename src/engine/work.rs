//! A task from its worktree to its commit.

use super::completion::FinishedRound;
use super::flow::*;
use super::worker::Call;
use super::*;

impl<'a> Context<'a> {
    /// Takes every open task as far as it can go. Passes once none is open.
    pub fn work(&self) -> Flow<()> {
        let mut all = Together::default();
        for task in &self.run.tasks {
            let Stage::Open(round) = &task.stage else { continue };
            all.add(self.for_task(task, self.round(task, round).map(Some)))?;
        }
        all.finish()
    }

    pub fn round(&self, task: &'a Task, round: &'a Round) -> Flow<Stage> {
        let id = task.id();
        let steps = || self.run.steps_of(task).filter(|step| step.id >= task.since);
        // The last round's job may still be ending, in the same worktree.
        if self.run.steps_of(task).any(|step| step.id < task.since && step.is_running()) {
            return Err(Halt::busy());
        }

        let prepared = steps().filter(|step| matches!(step.action, Action::Prepare { .. }));
        let footing = match self
            .need(prepared, || Action::Prepare { task: id.clone(), start: self.run.start_of(task, round) })?
        {
            (_, Outcome::Prepared { footing, .. }) => footing,
            (step, _) => return Err(Halt::hold(Cause::Step(step.id))),
        };

        let turn = match round.hands {
            Hands::Worker => Some(self.turn(task, round, footing)?),
            Hands::Owner => return Err(Halt::hold(Cause::TakenOver)),
            Hands::Returned => None,
        };

        let collected = steps().filter(|step| matches!(step.action, Action::Collect { .. }));
        let (step, outcome) =
            self.need(collected, || Action::Collect { task: id.clone(), footing: footing.clone() })?;
        let incomplete_stage = turn.and_then(|turn| {
            FinishedRound { run: self.run, task, round, footing, turn, collect_step: step }.get_stage_if_incomplete()
        });
        Ok(match outcome {
            Outcome::Rejected { violations, .. } => Stage::Held(Cause::Rejected(violations.clone())),
            _ if let Some(stage) = incomplete_stage => stage,
            Outcome::Collected { .. } => Stage::Ready,
            _ if !self.run.writes(&round.role) || task.plan.is_chore() => Stage::Reported,
            // Adding nothing does not undo what an earlier round landed.
            _ if task.landed => Stage::Landed,
            _ => Stage::Held(Cause::NoChange(turn.unwrap_or(step).id)),
        })
    }

    fn turn(&self, task: &'a Task, round: &'a Round, footing: &Footing) -> Flow<&'a Step> {
        let id = task.id();
        let role = self.run.role(&round.role).ok();
        let chosen = role.filter(|role| role.name != task.plan.role).and_then(|role| role.agent.as_deref());
        let fallback = role.and_then(|role| role.fallback.as_deref());
        let is_own = |step: &&Step| step.id >= task.since && step.work().is_some() && step.action.task() == Some(id);
        // A researcher's turn is no attempt at the work.
        let is_alike =
            |step: &&Step| step.work().is_some_and(|turn| self.run.writes(&turn.role) == self.run.writes(&round.role));
        let (turns, before) = match task.plan.is_chore() {
            true => self.run.thread_of(task, &round.role).partition(is_own),
            false => self.run.steps_of(task).filter(is_alike).partition(is_own),
        };
        self.finish(Call {
            duty: Duty::Work { task: id.clone(), footing: footing.clone() },
            role: &round.role,
            agents: [chosen.unwrap_or(&task.plan.agent)].into_iter().chain(fallback).collect(),
            turns,
            before,
        })
    }
}

impl Run {
    /// A retry may come before the last round's worktree is given back, and only that step saves what is in it.
    fn start_of(&self, task: &Task, round: &Round) -> Start {
        let before = self.steps_of(task).rfind(|step| !matches!(step.action, Action::Prepare { .. }));
        match (&round.start, before.and_then(|step| step.outcome.as_ref())) {
            (Start::Keep { footing, .. }, Some(Outcome::Released { saved }))
                if let Some((_, saved)) = saved.first() =>
            {
                Start::Keep { footing: footing.clone(), saved: Some(saved.commit.clone()) }
            }
            (start, _) => start.clone(),
        }
    }
}
