//! Running one commit's tests against another commit's code.

use std::collections::HashMap;
use std::time::Duration;

use super::Carrier;
use super::changed_files::{is_script_of_checks, read_changed_files};
use super::test_results::CheckReports;
use crate::engine::{Commit, Cut, StepId};
use crate::error::{Error, Result};
use crate::git::{FileEdit, Use};
use crate::job;
use crate::policy::test_report::{TestCaptureMode, TestReport};
use crate::policy::test_sources::{ChangedFile, FileRole, changes_test_selection, classify_file, combine_inline_tests};

/// Why a cross-check has no result.
pub(super) enum CrossCheckError {
    TimedOut,
    /// The job was stopped or lost, so the step must run again.
    Interrupted(Cut),
    Failed(Error),
}

impl From<Error> for CrossCheckError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct CrossCheckRunner<'a> {
    pub carrier: &'a Carrier,
    pub step: StepId,
    /// The checks up to the last one that runs tests. An earlier one may build what that one needs.
    pub commands: &'a [String],
    /// Those of `commands` whose output is recognised.
    pub test_commands: &'a [String],
    pub remaining_time: Duration,
}

/// Returns a commit with the code of `code_commit`, and with the tests and the runner's configuration of `test_commit`.
pub(super) fn build_hybrid_commit(carrier: &Carrier, code_commit: &Commit, test_commit: &Commit) -> Result<Commit> {
    let repository = &carrier.git.repository;
    let files = read_changed_files(repository, code_commit.id.as_str(), test_commit.id.as_str())?;
    let files_by_path: HashMap<&str, &ChangedFile> = files.iter().map(|file| (file.path.as_str(), file)).collect();
    let mut edits = Vec::new();
    for (old_blob, new_blob) in repository.changed_blobs(code_commit.id.as_str(), test_commit.id.as_str())? {
        let path = old_blob.as_ref().or(new_blob.as_ref()).map(|blob| blob.path.to_string_lossy());
        let Some(file) = path.and_then(|path| files_by_path.get(path.as_ref())) else { continue };
        let is_taken_whole = match classify_file(&file.path) {
            FileRole::Test | FileRole::RunnerConfig => true,
            // Without its manifest a project would not build at all.
            FileRole::Manifest => new_blob.is_some() && changes_test_selection(file),
            FileRole::Code => new_blob.is_some() && is_script_of_checks(&carrier.run.plan, file),
        };
        if is_taken_whole {
            edits.extend(new_blob.map(FileEdit::Put).or(old_blob.map(FileEdit::Remove)));
        } else if let (Some(blob), Some(code_source), Some(test_source)) = (old_blob, &file.old, &file.new) {
            let combined = combine_inline_tests(&file.path, code_source, test_source);
            edits.extend(combined.map(|content| FileEdit::Write(blob.path, content)));
        }
    }
    carrier.git.commit_overlay(code_commit, edits, "Run one commit's tests against another's code")
}

impl CrossCheckRunner<'_> {
    /// Returns the results of the tests of `commit`. `name` must be unique within the step, and is part of a path.
    pub async fn run_tests(&mut self, name: &str, commit: &Commit) -> std::result::Result<TestReport, CrossCheckError> {
        let mut carrier = self.carrier.clone();
        carrier.site.limits.checks = self.remaining_time;
        let holder = carrier.holder(format_args!("step {} {name}", self.step));
        let mode = carrier.get_checkout_mode(false);
        let worktree = carrier.check_out(Use::Checks, holder, self.step, commit.id.clone(), mode).await?;
        let mut job = carrier.check_job(self.step, &worktree.folder);
        job.folder.push(name);
        let mut commands = carrier.setup();
        let setup_count = commands.len();
        commands.extend(self.commands.iter().map(|command| build_tolerant_command(name, command)));

        let end = carrier.run_in_place(job, commands, &worktree, mode, None).await;
        let (end, worktree) = carrier.unless_failed(end, worktree).await?;
        carrier.give_back(worktree).await?;
        match (end.cut, end.fault) {
            (Some(Cut::TimedOut | Cut::Stalled), _) => return Err(CrossCheckError::TimedOut),
            (Some(cut), _) => return Err(CrossCheckError::Interrupted(cut)),
            (None, Some(fault)) => return Err(Error::failed(fault).into()),
            (None, None) => {}
        }
        self.remaining_time = self.remaining_time.saturating_sub(end.exits.iter().map(|exit| exit.took).sum());
        let reports = CheckReports::new(self.commands, setup_count, end.test_reports);
        let mut report = reports.merge(self.commands);
        // `setup` or a build failed before the runner started.
        report.has_load_errors |= !self.test_commands.iter().all(|command| reports.is_recognised(command));
        Ok(report)
    }
}

/// Returns a command that runs `script` and exits 0, so that the job goes on to the next check.
fn build_tolerant_command(name: &str, script: &str) -> job::Command {
    let command = job::Command::shell(script);
    job::Command {
        argv: ["sh", "-c", r#"sh -c "$0" || true"#, script].map(str::to_owned).into(),
        banner: command.banner.as_ref().map(|banner| format!("{banner}   # {name}: failures here are expected")),
        test_capture: Some(TestCaptureMode::KeepGoing),
        ..command
    }
}
