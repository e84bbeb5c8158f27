//! What each gate shows before it asks for its phrase.

use super::{Page, Tone, evidence, items, plan, shift};
use crate::engine::*;
use crate::text;

pub fn gate(run: &Run, kind: &GateKind) -> Page {
    let mut page = Page::default();
    match kind {
        GateKind::Start(_) => return plan(run),
        GateKind::Publish(_) => {
            page.heading(format!("Publish the work of {} unattended", run.id));
            super::ci::terms(run, &mut page);
            page.line(
                Tone::Warning,
                "Each task is pushed once it is signed off, and CI runs its code with the repository's secrets.",
            );
            page.line(
                Tone::Plain,
                "It uses this shell's gh and git logins, which no job gets. This ends with the run.",
            );
        }
        GateKind::Merge(_) if run.awaits_standing_approval() => {
            page.heading(format!("Merge into {} unattended", run.plan.base));
            page.line(Tone::Warning, "Each task is merged as it lands, once it is signed off and has passed the checks and the hardware gate.");
            page.line(Tone::Plain, "A change of tested behaviour, or a test that turns flaky, waits for you instead.");
            page.line(
                Tone::Plain,
                "This covers no hold, and ends with the night. Without it, you merge in the morning.",
            );
            page.append(plan(run));
        }
        GateKind::Merge(_) if run.plan.shift().is_some() => {
            page.heading(format!("Merge {} into {}: {}", run.id.branch(), run.plan.base, run.plan.title));
            run.tasks
                .iter()
                .filter(|task| task.landed && !task.merged && !task.plan.is_chore())
                .for_each(|task| shift::landed(run, task, &mut page));
            super::pass::built_on(run, &mut page);
            if let Some(PullRequests { remote, url, .. }) = run.plan.pull_requests() {
                page.line(Tone::Warning, format!("This moves {} on {remote} ({url}) too.", run.plan.base));
            }
            for task in run.tasks.iter().filter(|task| matches!(task.stage, Stage::Held(_))) {
                let then = match run.rest_of(task).filter(|_| run.plan.night().is_some()) {
                    Some(Rest::Blocked | Rest::NeedsDiscussion) => "later ones skip it until its text or code changes",
                    _ => "the next one picks it up",
                };
                page.line(
                    Tone::Warning,
                    format!("{} is held, and is not merged. This ends the run; {then}.", task.id()),
                );
            }
            page.append(super::worker_reports::build_gate_claims(run));
            page.append(evidence(run));
            page.append(super::cautions(run));
        }
        GateKind::Merge(_) => {
            page.heading(format!("Merge {} into {}: {}", run.id.branch(), run.plan.base, run.plan.title));
            for task in run.tasks.iter().filter(|task| task.landed) {
                page.field(task.id().as_str(), text::one_line(&task.plan.goal, 200));
            }
            page.append(super::worker_reports::build_gate_claims(run));
            page.append(evidence(run));
            page.append(super::cautions(run));
        }
        GateKind::Accept(task) => {
            for item in items(run).into_iter().filter(|item| item.hold.tasks.contains(task)) {
                let own = run
                    .task(task.as_str())
                    .ok()
                    .filter(|task| matches!(task.stage, Stage::Held(_)))
                    .and_then(|task| task.commit.as_ref());
                let commit = own.or(run.candidate().map(|candidate| &candidate.commit.id));
                // The item of a failing base stands for its held repair too.
                let cause = match run.task(task.as_str()).map(|task| &task.stage) {
                    Ok(Stage::Held(cause)) if matches!(item.hold.cause, Cause::BaseFailure(_)) => cause,
                    _ => &item.hold.cause,
                };
                let Some((waiver, commit)) = cause.waiver().zip(commit) else { continue };
                page.heading(format!("Accept {} for {task}, in {}", waiver.name(), commit.short()));
                page.line(item.tone, item.title);
                page.append(super::explain(run, cause).1);
            }
        }
    }
    page
}
