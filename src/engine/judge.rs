//! Choosing a judge after the work, from the models that wrote none of it.

use super::flow::*;
use super::worker::Call;
use super::*;

impl<'a> Context<'a> {
    /// The finished turn of an independent judge, or `None` if there can be none. `turns` were taken for this
    /// duty, and `before` for earlier ones whose thread may be taken up.
    pub fn judge(
        &self,
        role: &'a str,
        duty: Duty,
        turns: Vec<&'a Step>,
        before: Vec<&'a Step>,
    ) -> Flow<Option<&'a Step>> {
        let written = Written::of(self.run, &duty);
        // An alias or a default can hide that a judge is the writer, so its turn is checked on what really ran.
        let (dependent, turns): (Vec<&Step>, _) =
            turns.into_iter().partition(|step| step.result().is_some_and(|result| written.by_any(&result.models)));
        let is_independent = |name: &&str| {
            self.run.agent(name).is_ok_and(|agent| !written.may_be_by(agent))
                && !dependent.iter().any(|step| step.turn().is_some_and(|turn| turn.agent == *name))
        };
        let Some(first) = self.judges(role).find(is_independent) else { return Ok(None) };
        let fallback = self.run.role(role).ok().and_then(|role| role.fallback.as_deref()).filter(is_independent);
        let agents = [first].into_iter().chain(fallback).collect();
        let turns =
            turns.into_iter().filter(|step| step.turn().is_some_and(|turn| is_independent(&turn.agent.as_str())));
        self.finish(Call { duty, role, agents, turns: turns.collect(), before: [before, dependent].concat() }).map(Some)
    }

    /// Best first.
    pub fn judges(&self, role: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.run.plan.judges(role)
    }
}

impl Run {
    /// Whether a judge's turn was taken by a model that wrote none of the work.
    pub(super) fn is_independent(&self, step: &Step) -> bool {
        let Some(turn) = step.turn() else { return false };
        let written = Written::of(self, &turn.duty);
        self.agent(&turn.agent).is_ok_and(|agent| !written.may_be_by(agent))
            && !step.result().is_some_and(|result| written.by_any(&result.models))
    }
}

impl Run {
    /// A task's commit, for a later run to go on from.
    pub fn carried(&self, task: &Task, commit: CommitId) -> Carried {
        let mut written = Written { agents: Vec::new(), models: Vec::new() };
        written.add(self, task);
        written.agents.dedup();
        let (agents, models) =
            (written.agents.into_iter().cloned().collect(), written.models.into_iter().map(str::to_owned).collect());
        let blamed = task.failures.iter().filter_map(|cause| match cause {
            Cause::Hardware(hold) => Some(self.step(hold.gate)),
            _ => None,
        });
        // The night may have ended between a gate's failure and the task's being told.
        let is_own = |gate: &&Step| matches!(self.tried_by(gate.id), Some([(id, _)]) if id == task.id());
        let own = self.steps[task.retried.0..].iter().filter(|gate| self.has_failed(gate)).filter(is_own);
        let failed = blamed.chain(own).max_by_key(|gate| gate.id).and_then(|gate| {
            let Action::Hardware { key: Some(key), .. } = &gate.action else { return None };
            Some((key.diff.clone(), gate.evidence()?.failure.clone().unwrap_or("the renders look wrong".into())))
        });
        let failed_gate = failed.or_else(|| task.failed_before().cloned());
        Carried { run: self.id.clone(), commit, agents, models, failed_gate }
    }
}

impl Plan {
    fn judges<'a>(&'a self, role: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let chosen = self.roles.get(role).and_then(|role| role.agent.as_ref());
        chosen.into_iter().chain(&self.reviewers).map(String::as_str)
    }

    /// Who can be expected to judge in `role`, best first, if each task is done by the agent planned for it.
    pub fn expected_judges(&self, role: &str) -> Vec<&Agent> {
        let writes = |task: &&TaskPlan| self.roles.get(&task.role).is_some_and(|role| role.kind == RoleKind::Writes);
        let names = self
            .tasks
            .iter()
            .filter(writes)
            .map(|task| &task.agent)
            .chain(self.shift().map(|shift| &shift.agent).filter(|_| self.tasks.is_empty()));
        let agents = names.filter_map(|name| self.agents.get(name)).collect();
        let written = Written { agents, models: Vec::new() };
        let mut judges: Vec<&Agent> = Vec::new();
        for agent in self.judges(role).filter_map(|name| self.agents.get(name)) {
            if !written.may_be_by(agent) && !judges.contains(&agent) {
                judges.push(agent);
            }
        }
        judges
    }
}

/// Who wrote the work that is to be judged.
struct Written<'a> {
    agents: Vec<&'a Agent>,
    models: Vec<&'a str>,
}

impl<'a> Written<'a> {
    fn of(run: &'a Run, duty: &Duty) -> Self {
        let batch = if let Duty::Look { gate } = duty { run.tried_by(*gate) } else { None };
        let is_judged = |task: &&Task| match (duty.task(), batch) {
            _ if task.plan.is_chore() => false,
            (Some(id), _) => task.id() == id,
            (None, Some(batch)) => batch.iter().any(|(id, _)| id == task.id()),
            (None, None) if run.plan.shift().is_some() => task.landed,
            (None, None) => task.stage != Stage::Dropped,
        };
        let mut written = Self { agents: Vec::new(), models: Vec::new() };
        run.tasks.iter().filter(is_judged).for_each(|task| written.add(run, task));
        written
    }

    fn add(&mut self, run: &'a Run, task: &'a Task) {
        for carried in task.plan.spec().into_iter().flat_map(|spec| &spec.carried) {
            self.agents.extend(&carried.agents);
            self.models.extend(carried.models.iter().map(String::as_str));
        }
        if let Some(Assignment { authors, .. }) = task.plan.assignment() {
            self.agents.extend(&authors.agents);
            self.models.extend(authors.models.iter().map(String::as_str));
        }
        for step in run.steps_of(task) {
            let Some(turn) = step.work().filter(|turn| run.writes(&turn.role)) else { continue };
            self.agents.extend(run.agent(&turn.agent));
            self.models.extend(step.result().into_iter().flat_map(|result| &result.models).map(String::as_str));
        }
    }

    fn by_any(&self, models: &[String]) -> bool {
        models.iter().any(|model| self.models.contains(&model.as_str()))
    }

    /// What can be told before the agent runs.
    fn may_be_by(&self, agent: &Agent) -> bool {
        let same_choice = |writer: &&Agent| {
            writer.name == agent.name
                || (agent.kind.is_cli() && writer.kind == agent.kind && writer.model == agent.model)
        };
        // An alias is one word of the full name: `opus` in `claude-opus-5-6`.
        let same_model = |full: &&str| {
            agent.model.as_deref().is_some_and(|model| model == *full || full.split('-').any(|word| word == model))
        };
        self.agents.iter().any(same_choice) || self.models.iter().any(same_model)
    }
}
