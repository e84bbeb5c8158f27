//! What is on record about the run branch. Nothing here says more than a step's outcome does.

use super::refused::note_refused_write;
use super::{Block, Page, Tone};
use crate::engine::*;
use crate::text;

const MOST_CHANGES: usize = 30;

/// Diff statistics, checks, hardware gate and verdict: what `birlestir` rests on.
pub fn evidence(run: &Run) -> Page {
    let mut page = Page::default();
    let Some(candidate) = run.candidate().filter(|candidate| !candidate.changes.is_empty()) else { return page };
    page.heading(format!(
        "Evidence for {} on {} at {}",
        candidate.commit.id.short(),
        run.plan.base,
        candidate.base.short()
    ));
    changes(&candidate.changes, &mut page);
    checks(run, candidate, &mut page);
    page.append(super::test_evidence::describe_candidate_tests(run, candidate));
    hardware(run, candidate, &mut page);
    if run.forge_steps(None).any(|step| step.pull_request().is_some() && step.published() == Some(&candidate.commit.id))
    {
        super::ci::line(run, None, &mut page);
    }
    if run.plan.shift().is_none() {
        verifier(run, candidate, &mut page);
    }
    for given in run.acceptances(candidate) {
        page.line(Tone::Warning, format!("The owner accepted {} for {} (kabul).", given.waiver.name(), given.task));
    }
    page
}

pub fn statistics(changes: &[Change]) -> String {
    let (added, removed) =
        changes.iter().filter_map(|change| change.lines).fold((0, 0), |sum, lines| (sum.0 + lines.0, sum.1 + lines.1));
    format!("{} changed, +{added} -{removed}", text::count(changes.len(), "file"))
}

pub(super) fn changes(changes: &[Change], page: &mut Page) {
    let row = |change: &Change| {
        [change.path.clone(), change.lines.map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"))]
    };
    let more =
        (changes.len() > MOST_CHANGES).then(|| [format!("and {} more", changes.len() - MOST_CHANGES), String::new()]);
    page.table([&statistics(changes), ""], changes.iter().take(MOST_CHANGES).map(row).chain(more));
}

fn checks(run: &Run, candidate: &Candidate, page: &mut Page) {
    if run.checks_for(candidate).is_empty() {
        return page.line(Tone::Warning, "No checks ran: the plan has none.");
    }
    match run.find_check_result(candidate).and_then(Step::evidence) {
        None => page.line(Tone::Plain, "The checks have no result yet."),
        Some(Evidence { ran, failure: Some(failure), .. }) if ran.iter().all(|ran| ran.code == Some(0)) => {
            page.line(Tone::Bad, format!("the checks failed: {failure}"))
        }
        Some(evidence) => evidence.ran.iter().for_each(|ran| {
            let (tone, how) = if ran.code == Some(0) { (Tone::Good, "passed") } else { (Tone::Bad, "failed") };
            page.line(
                tone,
                format!("check {how}{} in {}: {}", whereabouts(evidence), text::duration(ran.took), ran.command),
            );
        }),
    }
}

/// The hardware gate that the run's renders come from: the candidate's, or else the last one.
/// A task that was held by a gate of the merge queue, or landed on one, has that one instead.
pub fn gate_step<'a>(run: &'a Run, task: Option<&TaskId>) -> Option<&'a Step> {
    let of_task = task.and_then(|task| run.task(task.as_str()).ok()).and_then(|task| match &task.stage {
        Stage::Held(Cause::Hardware(hold)) | Stage::Failed(Cause::Hardware(hold)) => Some(hold.gate),
        Stage::Landed if run.task_state(task) == "landed" => super::shift::gate_of(run, task),
        _ => None,
    });
    if let Some(gate) = of_task {
        return Some(run.step(gate));
    }
    let own = run.candidate().and_then(|candidate| run.gate_steps(candidate.hardware.as_ref()?).next_back());
    let is_gate =
        |step: &&Step| matches!(step.action, Action::Hardware { key: Some(_), .. }) && step.evidence().is_some();
    own.filter(is_gate).or_else(|| run.steps.iter().rev().find(is_gate))
}

/// The hardware verifier's turn on `gate`.
pub fn look(run: &Run, gate: StepId) -> Option<&Step> {
    run.turns_on(&Duty::Look { gate }).next_back().filter(|step| step.verdict().is_some())
}

fn hardware(run: &Run, candidate: &Candidate, page: &mut Page) {
    if run.plan.hardware.is_none() {
        return;
    }
    let Some(key) = &candidate.hardware else {
        return page.line(Tone::Plain, "The change did not need the hardware gate: it touches none of its paths.");
    };
    let Some(step) = run.gate_steps(key).next_back().filter(|step| step.evidence().is_some()) else {
        return page.line(Tone::Plain, "The hardware gate has no result yet.");
    };
    gate(run, step, page);
    if run.plan.reuse_build {
        page.line(Tone::Warning, "Its worktree may have had earlier build output (reuse_build = true).");
    }
    if let Action::Hardware { commit, .. } = &step.action
        && *commit != candidate.commit.id
    {
        page.line(Tone::Plain, format!("It ran on {}; what changed since did not need it.", commit.short()));
    }
}

fn whereabouts(evidence: &Evidence) -> String {
    // A machine with no GPU has the one device `default`.
    let device = evidence.device.as_deref().filter(|device| *device != "default");
    let names = Vec::from_iter(evidence.host.as_deref().into_iter().chain(device));
    if names.is_empty() { String::new() } else { format!(" on {}", names.join(", ")) }
}

pub(super) fn gate(run: &Run, step: &Step, page: &mut Page) {
    let (Some(settings), Some(evidence)) = (&run.plan.hardware, step.evidence()) else { return };
    let device = whereabouts(evidence);
    let look = look(run, step.id);
    match (&evidence.failure, look) {
        (Some(failure), _) => page.line(Tone::Bad, format!("hardware gate failed{device}: {failure}")),
        (None, Some(look)) if !look.passes() => {
            page.line(Tone::Bad, format!("hardware gate failed{device}: the look did not pass the renders"))
        }
        (None, None) if settings.look && !evidence.renders.is_empty() => {
            page.line(Tone::Plain, format!("The hardware command passed{device}; nobody has looked at its renders."));
        }
        _ => page.line(Tone::Good, format!("hardware gate passed{device}")),
    }
    renders(&evidence.renders, page);
    look.into_iter().for_each(|look| judged(look, page));
}

pub fn numbers(render: &Render) -> String {
    match (&render.numbers, &render.fault) {
        (Some(Numbers { ssim, delta_e_2000, channel_ratio: [r, g, b] }), _) => {
            format!("SSIM {ssim:.4}, ΔE {delta_e_2000:.2}, gain {r:.2}/{g:.2}/{b:.2}")
        }
        (None, None) => "no reference, so it was not compared".into(),
        (None, Some(_)) => "not compared".into(),
    }
}

fn renders(renders: &[Render], page: &mut Page) {
    for render in renders {
        let tone = match (&render.fault, &render.numbers) {
            (Some(_), _) => Tone::Bad,
            (None, Some(_)) => Tone::Good,
            (None, None) => Tone::Warning,
        };
        let fault = render.fault.as_ref().map(|fault| format!("; {fault}")).unwrap_or_default();
        page.line(tone, format!("{}: {}{fault}", render.name, numbers(render)));
        images(render, ["reference", "render"], page);
    }
}

fn images(render: &Render, [old, new]: [&str; 2], page: &mut Page) {
    for (caption, path) in [(old, &render.reference), (new, &render.candidate), ("difference", &render.difference)] {
        page.0.extend(path.clone().map(|path| Block::Image { caption: caption.to_owned(), path }));
    }
}

fn verifier(run: &Run, candidate: &Candidate, page: &mut Page) {
    let unreviewed = run.standing.holds.iter().any(|hold| hold.cause == Cause::NoReviewer)
        || run.acceptances(candidate).any(|given| given.waiver == Waiver::NoReviewer);
    match run.verifier_steps(candidate).next_back().filter(|step| step.verdict().is_some()) {
        _ if unreviewed => page.line(Tone::Warning, "No independent model verified this."),
        Some(step) => judged(step, page),
        None => page.line(Tone::Plain, "The verifier has no verdict yet."),
    }
}

fn judged(step: &Step, page: &mut Page) {
    let tone = match step.verdict() {
        Some(Verdict::Pass) => Tone::Good,
        Some(Verdict::Warn) => Tone::Warning,
        _ => Tone::Bad,
    };
    page.line(tone, verdict(step));
    page.quote(said(step));
}

/// The summary in a turn's report.
pub(super) fn said(step: &Step) -> &str {
    step.result().map_or("", |result| &result.report.summary)
}

pub(super) fn verdict(step: &Step) -> String {
    let (Some(turn), Some(result)) = (step.turn(), step.result()) else { return step.trouble() };
    let who = [turn.agent.as_str()]
        .into_iter()
        .chain(result.models.iter().map(String::as_str))
        .collect::<Vec<_>>()
        .join(", ");
    match result.report.verdict {
        Some(verdict) => format!("{} ({who}): {}", turn.role, verdict.name()),
        None => format!("{} ({who}) left no verdict, which is a fail", turn.role),
    }
}

pub(super) fn failed_checks(run: &Run, step: StepId) -> (String, Page) {
    let (mut page, evidence) = (Page::default(), run.step(step).evidence().cloned().unwrap_or_default());
    page.quote(&evidence.tail);
    note_refused_write(&evidence.tail, run, &mut page);
    let failure = evidence.failure.as_deref().unwrap_or_default();
    if run.has_earlier_warm_pass(run.step(step)) {
        page.line(
            Tone::Warning,
            "They passed with earlier build output in the worktree, and fail in a clean checkout.",
        );
    }
    let base_failure = run.find_base_failure(run.step(step)).and_then(Step::evidence);
    if let Some(base_failure) = base_failure.and_then(|base| base.failure.as_ref()) {
        page.line(Tone::Warning, format!("The base fails too, so the change may not be the cause: {base_failure}"));
    }
    let attribution = if base_failure.is_some() { "; they fail on the base too" } else { "" };
    (format!("the checks failed{}: {failure}{attribution}", whereabouts(&evidence)), page)
}

/// Explains the failed check `step` of `branch`, which holds no change that is under test.
pub(super) fn failed_base_checks(run: &Run, step: StepId, branch: &str) -> (String, Page) {
    let evidence = run.step(step).evidence().cloned().unwrap_or_default();
    let mut page = failed_checks(run, step).1;
    if evidence.is_command_missing() {
        page.line(
            Tone::Warning,
            "The command is missing or not executable. Install it, or correct `checks` or `setup`.",
        );
    }
    (format!("{branch} fails the checks before any change: {}", evidence.failure.unwrap_or_default()), page)
}

pub(super) fn hardware_hold(run: &Run, hold: &HardwareHold) -> (String, Page) {
    let (mut page, evidence) = (Page::default(), run.step(hold.gate).evidence().cloned().unwrap_or_default());
    page.quote(&evidence.tail);
    note_refused_write(&evidence.tail, run, &mut page);
    if hold.failed {
        renders(&evidence.renders, &mut page);
        hold.look.into_iter().for_each(|look| judged(run.step(look), &mut page));
        match hold.on_base.and_then(|step| run.step(step).evidence()).map(|base| &base.failure) {
            Some(Some(failure)) => {
                page.line(Tone::Warning, format!("The base fails too, so the change may not be the cause: {failure}"))
            }
            Some(None) => page.line(Tone::Plain, "The base passes the same command and thresholds."),
            None => page.line(Tone::Warning, "The hardware gate could not be tried on the base."),
        }
    }
    if let Some(result) = hold.diagnosis.and_then(|step| run.step(step).result()) {
        page.line(Tone::Plain, "The gate-failure-reviewer's finding:");
        page.quote(&result.report.summary);
    }
    if !evidence.changed_references.is_empty() {
        page.line(Tone::Warning, "The change touches reference images. The hardware gate used the base's.");
        for change in &evidence.changed_references {
            let how = match (&change.reference, &change.candidate) {
                (Some(_), Some(_)) => format!("replaced; {}", numbers(change)),
                (None, Some(_)) => "added".into(),
                _ => "removed or unreadable".into(),
            };
            page.line(Tone::Warning, format!("reference {}: {how}", change.name));
            images(change, ["before", "after"], &mut page);
        }
    }
    let failed = format!("the hardware gate failed{}", whereabouts(&evidence));
    let title = match (&evidence.failure, hold.failed) {
        (Some(failure), _) => format!("{failed}: {failure}"),
        (None, true) => format!("{failed}: the numbers are good, but the look did not pass"),
        (None, false) => format!("{} changed", text::count(evidence.changed_references.len(), "reference image")),
    };
    (title, page)
}
