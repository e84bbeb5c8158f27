//! From `birlestir` to a moved base.

use std::fmt::Write;

use super::flow::*;
use super::*;
use crate::text;

impl Context<'_> {
    /// Every way out of here uses the approval up.
    pub fn merge(&self, approval: &Approval) -> Halt {
        let Approval { commit, base, since, is_standing } = approval;
        let steps = || self.since(*since);
        let flow = || {
            let composed = steps().filter(|step| matches!(step.action, Action::Compose { .. }));
            let compose = || Action::Compose { commit: commit.clone(), base: base.clone(), message: message(self.run) };
            let (_, Outcome::Composed { merge }) = self.need(composed, compose)? else { return Ok(Event::Outdated) };
            let advanced = steps().filter(|step| matches!(step.action, Action::Advance { .. }));
            Ok(match self.need(advanced, || Action::Advance { base: base.clone(), merge: merge.clone() })? {
                (_, Outcome::Done) if *is_standing => Event::Merged,
                (_, Outcome::Done) => Event::Ending { state: RunState::Merged, reason: None },
                _ => Event::Outdated,
            })
        };
        flow().map_or_else(
            |halt: Halt| match halt.failure() {
                Some(Cause::Step(step)) => Halt::emit(Event::MergeRefused(self.run.step(*step).trouble())),
                _ => halt,
            },
            Halt::emit,
        )
    }
}

/// The merge commit's message states recorded evidence only, and holds no agent's words.
fn message(run: &Run) -> String {
    let mut message = format!("Merge {}: {}\n\n", run.id.branch(), text::one_line(&run.plan.title, 100));
    for task in run.tasks.iter().filter(|task| task.landed && !task.merged) {
        let _ = writeln!(message, "{}: {}", task.id(), text::one_line(&task.plan.goal, 100));
    }
    let Some(candidate) = run.candidate() else { return message };
    let _ = match run.find_check_result(candidate) {
        Some(check) => {
            let commands = text::one_line(&check.get_check_commands().join("; "), 400);
            let checkout = if check.is_clean() { "a clean checkout" } else { "a worktree with earlier build output" };
            writeln!(message, "\nChecks passed: {commands}\nThey ran in {checkout}.")
        }
        None => writeln!(message, "\nNo checks ran."),
    };
    let overridden = run.acceptances(candidate).any(|given| given.waiver == Waiver::HardwareFailure);
    let _ = match (&run.plan.hardware, &candidate.hardware) {
        (None, _) => Ok(()),
        (_, None) => writeln!(message, "The change did not need the hardware gate."),
        _ if overridden => writeln!(message, "The hardware gate FAILED."),
        _ => writeln!(message, "The hardware gate passed."),
    };
    if let Some(step) = run.verifier_steps(candidate).next_back()
        && let (Some(turn), Some(verdict)) = (step.turn(), step.verdict())
    {
        let _ = writeln!(message, "Verifier ({}): {}", turn.agent, verdict.name());
    }
    for given in run.acceptances(candidate) {
        let _ = writeln!(message, "The owner accepted {} for {} (kabul).", given.waiver.name(), given.task);
    }
    message
}
