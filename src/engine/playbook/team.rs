//! Up to four independent tasks at once. What is verified is their integrated result, and any failure stops and asks.

use crate::engine::flow::*;
use crate::engine::*;

pub struct Team;

impl super::Rules for Team {
    fn play(&self, cx: &Context) -> Flow<()> {
        let run = cx.run;
        let held = || {
            run.tasks.iter().filter_map(|task| if let Stage::Held(cause) = &task.stage { Some(cause) } else { None })
        };
        cx.work()?;
        if held().all(|cause| matches!(cause, Cause::Conflict(_))) {
            cx.reached.set(Milestone::Collected);
        }

        let integration = cx.integrate(true)?;
        if !integration.base_conflicts.is_empty() {
            return Err(Halt::hold(Cause::BaseConflict(integration.base_conflicts.clone())));
        }
        if held().next().is_some() {
            return Err(Halt::Wait(Wait::default()));
        }
        let candidate = &integration.candidate;
        if candidate.changes.is_empty() {
            return Err(Halt::emit(Event::Ending { state: RunState::Finished, reason: None }));
        }

        // After `--recheck` the owner may suspect the warm worktree itself.
        let trial = run.branch_trial(candidate, run.rechecked > StepId::default());
        cx.check_team_branch(&trial)?;
        cx.compare_tests(&trial, true, Vec::new())?;
        cx.reached.set(Milestone::Integrated);
        let clean_trial = run.branch_trial(candidate, true);
        cx.hardware(&clean_trial)?;
        let mut all = Together::default();
        all.add(cx.check_team_branch(&clean_trial))?;
        all.add(cx.verify(&trial))?;
        all.finish()
    }
}
