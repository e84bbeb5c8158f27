//! Bringing the run branch up to date with the owner's drops and repairs, with the base and, in a team run, the tasks.

use super::flow::*;
use super::*;

impl<'a> Context<'a> {
    pub fn integrate(&self, with_base: bool) -> Flow<&'a Integration> {
        let run = self.run;
        let is_team = run.plan.shift().is_none();
        // What was begun for an older state of the run ends first, since worktrees and logs are shared.
        if run.running().any(|step| step.id < run.fresh && (is_team || step.action.task().is_none())) {
            return Err(Halt::busy());
        }
        let at = |stage: Stage| run.tasks.iter().filter(move |task| task.stage == stage);
        let ready = || at(Stage::Ready).filter(|_| is_team);
        // Only the newest one says where the run branch is.
        let is_unlike =
            |step: &&Step| matches!(step.action, Action::Integrate { with_base: had, .. } if had != with_base);
        let first = self.since(run.fresh).rfind(is_unlike).map_or(run.fresh, |step| StepId(step.id.0 + 1));
        let earlier = self.since(first).filter(|step| matches!(step.action, Action::Integrate { .. }));
        let is_off_branch = |task: &Task| task.stage == Stage::Dropped || task.is_requeued;
        let integration = match self.need(earlier, || Action::Integrate {
            land: ready().filter_map(|task| Some((task.id().clone(), task.commit.clone()?))).collect(),
            by_hand: at(Stage::ByHand).map(|task| task.id().clone()).collect(),
            without: run.tasks.iter().filter(|task| is_off_branch(task)).map(|task| task.id().clone()).collect(),
            with_base,
        })? {
            (_, Outcome::Integrated(integration)) => integration,
            (step, _) => return Err(Halt::hold(Cause::Step(step.id))),
        };
        if integration.candidate.predates_clean_checks() {
            return Err(Halt::emit(Event::Outdated));
        }
        let Some(task) = ready().chain(at(Stage::ByHand)).next() else { return Ok(integration) };
        let stage = match integration.conflicts.iter().find(|(id, _)| id == task.id()) {
            Some((_, files)) => Stage::Held(Cause::Conflict(files.clone())),
            None => Stage::Landed,
        };
        Err(Halt::emit(Event::Moved { task: task.id().clone(), stage }))
    }
}
