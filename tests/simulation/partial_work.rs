//! Checks that partial work never lands, and that it continues only within its limit.

use takim::engine::{Action, CommitId, Event, MAX_CONTINUATION_COUNT, Outcome, Run, Stage, Task, Verdict};

use crate::world::World;

/// `run` has the event applied.
pub fn check_event(run: &Run, event: &Event, world: &mut World) {
    match event {
        Event::Began(Action::Integrate { land, .. } | Action::Assemble { land, .. }) => {
            for (task_id, commit) in land {
                let task = run.task(task_id.as_str()).unwrap();
                assert!(!is_partial_commit(run, task, commit), "the partial work of {task_id} lands");
            }
        }
        Event::Moved { task, stage: Stage::Open(round) } if round.continuation_count > 0 => {
            assert!(round.continuation_count <= MAX_CONTINUATION_COUNT, "promise 9: {task} continues without a limit");
            world.reach("continued");
        }
        _ => {}
    }
}

/// Returns whether `commit` was last collected directly after a writer's turn with the verdict `partial`.
fn is_partial_commit(run: &Run, task: &Task, commit: &CommitId) -> bool {
    let mut earlier_steps = run.steps_of(task).rev().skip_while(
        |step| !matches!(&step.outcome, Some(Outcome::Collected { commit: collected, .. }) if collected == commit),
    );
    let previous_step = earlier_steps.find(|step| !matches!(step.action, Action::Collect { .. }));
    previous_step.is_some_and(|step| {
        step.work().is_some_and(|turn| run.writes(&turn.role)) && step.verdict() == Some(Verdict::Partial)
    })
}
