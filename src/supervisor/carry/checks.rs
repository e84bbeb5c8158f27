//! The checks, on the exact commit, in a worktree that no agent has written in.

use std::path::{Path, PathBuf};

use super::Carrier;
use super::test_results::{CheckReports, count_tests, record_flaky_tests, write_reports};
use crate::engine::{CommitId, Evidence, Outcome, StepId, TreeId, is_documentation};
use crate::error::Result;
use crate::git::{Use, Worktree};
use crate::policy::test_report::TestCaptureMode;
use crate::{files, job, text, visual};

const RESULTS: [&str; 12] = ["json", "yaml", "csv", "tsv", "txt", "log", "xml", "html", "svg", "snap", "lock", "sum"];

/// The fields of `Action::Check` that its job needs.
pub(super) struct CheckJob {
    pub commit: CommitId,
    pub commands: Vec<String>,
    pub is_clean_required: bool,
    pub parent: Option<TreeId>,
    pub rerun_of: Option<StepId>,
}

pub(super) async fn run_checks(carrier: &Carrier, step: StepId, check: CheckJob) -> Result<Outcome> {
    let mode = carrier.get_checkout_mode(check.is_clean_required);
    let worktree = carrier.check_out(Use::Checks, carrier.step_holder(step), step, check.commit.clone(), mode).await?;
    let build_command =
        |script: &String| job::Command { test_capture: Some(TestCaptureMode::Verdict), ..job::Command::shell(script) };
    let commands = carrier.setup().into_iter().chain(check.commands.iter().map(build_command)).collect();
    let end = carrier.run_in_place(carrier.check_job(step, &worktree.folder), commands, &worktree, mode, None).await;
    let (end, worktree) = carrier.unless_failed(end, worktree).await?;
    carrier.blocking(move |carrier| conclude_check(carrier, step, &check, worktree, end)).await
}

fn conclude_check(
    carrier: &Carrier,
    step: StepId,
    check: &CheckJob,
    mut worktree: Worktree,
    mut end: job::End,
) -> Result<Outcome> {
    let rewritten = carrier.rewritten(step, &worktree, &check.commit, &end.rewritten);
    let rewritten = worktree.release().and(rewritten)?;
    let setup = carrier.run.plan.setup.as_slice();
    let reports = CheckReports::new(&check.commands, setup.len(), std::mem::take(&mut end.test_reports));
    let mut evidence = match carrier.evidence(step, setup, &check.commands, end)? {
        Ok(evidence) => unless_rewritten(evidence, &rewritten),
        Err(cut) => return Ok(Outcome::Cut(cut)),
    };
    evidence.tests = count_tests(&reports.merge(&check.commands));
    if evidence.tests.is_some() {
        write_reports(carrier, step, &reports)?;
    }
    if let (Some(failed_check), None) = (check.rerun_of, &evidence.failure) {
        evidence = record_flaky_tests(carrier, evidence, failed_check, &check.commit, check.parent.as_ref())?;
    }
    Ok(Outcome::Tested(evidence))
}

impl Carrier {
    /// The files of the change that the job changed again, here or `elsewhere`, as `ruff --fix` does. Any other file is
    /// as the base has it, so the checks treat it as they do there.
    fn rewritten(
        &self,
        step: StepId,
        worktree: &Worktree,
        commit: &CommitId,
        elsewhere: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        // After a crash, a worktree that was given back no longer shows them.
        let note = self.home.job(&self.run.id, step).join("rewritten.json");
        if let Some(noted) = files::read_json(&note)? {
            return Ok(noted);
        }
        let repository = &self.git.repository;
        let fork = repository.merge_base(&repository.tip(&self.run.plan.base)?.id, commit)?;
        let changed = repository.changed_blobs(fork.as_str(), commit.as_str())?.into_iter();
        let mut work = Vec::from_iter(changed.filter_map(|(_, new)| Some(new?.path)));
        work.retain(|path| is_code(path));
        let here = if worktree.is_touched(&work)? { worktree.rewritten()? } else { Vec::new() };
        work.retain(|path| here.contains(path) || elsewhere.contains(path));
        if !work.is_empty() {
            files::write_json(&note, &work)?;
        }
        Ok(work)
    }
}

/// Tests and installers write the other kinds anew on every run, so that no change to one could ever pass.
fn is_code(path: &Path) -> bool {
    let (name, kind) = (path.to_string_lossy(), path.extension().unwrap_or_default());
    !is_documentation(&name) && !visual::is_image(&name) && !RESULTS.iter().any(|result| kind == *result)
}

fn unless_rewritten(evidence: Evidence, rewritten: &[PathBuf]) -> Evidence {
    let (None, [first, ..]) = (&evidence.failure, rewritten) else { return evidence };
    let first = text::one_line(&first.to_string_lossy(), 120);
    let all = Vec::from_iter(rewritten.iter().take(30).map(|path| path.to_string_lossy())).join("\n");
    Evidence {
        failure: Some(format!("they rewrote {first}, so what passed is not what would be merged")),
        tail: format!(
            "{all}\nRun the checks, and keep what they change. A file that changes every time must go back as it was."
        ),
        ..evidence
    }
}
