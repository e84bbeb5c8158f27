//! Finds signs in a diff that a change weakens a test or a check. Findings about tests are the fallback for when test
//! results cannot be measured.

mod check_commands;
mod matching;
mod selection;
mod sources;
mod syntax;
#[cfg(test)]
mod tests;

use super::test_sources::ChangedFile;
use crate::engine::is_documentation;
use crate::policy::test_sources::file_role::get_extension;
use check_commands::CheckCommands;

/// What a finding is about, which determines whether measured test results supersede it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FindingKind {
    /// A weakened check that no test result can show. It always counts.
    CheckCommand,
    /// A test or assertion that was removed, skipped or loosened.
    TestSource,
    /// A change to the runner's configuration that may deselect tests.
    TestSelection,
}

/// One sign of weakening.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiffFinding {
    pub path: String,
    pub reason: String,
    pub kind: FindingKind,
}

/// Returns the findings for the whole change `files`, ordered by path, with at most one of each kind for a path.
///
/// `commands` are the command lines of the checks and of the hardware gate.
pub fn find_weakenings(files: &[ChangedFile], commands: &[&str]) -> Vec<DiffFinding> {
    let files: Vec<&ChangedFile> = files.iter().filter(|file| !is_documentation(&file.path)).collect();
    let commands = CheckCommands::new(commands);
    let mut findings = check_commands::find_weakened_checks(&files, &commands);
    findings.extend(sources::find_weakened_tests(&files));
    findings.extend(selection::find_narrowed_selections(&files, &commands));
    findings.sort_by(|left, right| left.path.cmp(&right.path));
    // A threshold in a test file that a command names is found by two rules.
    findings.dedup_by(|later, earlier| later.path == earlier.path && later.reason == earlier.reason);
    findings
}

/// Returns whether `file` is a shell script that one of `commands` names. Such a script selects the tests that run.
pub fn is_check_script(file: &ChangedFile, commands: &[&str]) -> bool {
    let is_script = match get_extension(&file.path) {
        "sh" | "bash" => true,
        "" => file.get_old_text().starts_with("#!"),
        _ => false,
    };
    is_script && CheckCommands::new(commands).names_file(&file.path)
}

impl FindingKind {
    fn create_finding(self, file: &ChangedFile, reason: String) -> DiffFinding {
        DiffFinding { path: file.path.clone(), reason, kind: self }
    }
}
