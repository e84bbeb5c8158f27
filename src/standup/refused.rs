//! Telling from a log that the sandbox refused an access, and which setting would allow it.

use std::path::{Path, PathBuf};

use super::{Page, Tone};
use crate::engine::{Plan, Run};
use crate::home::{self, Home};
use crate::{job, process};

const REFUSAL_PHRASES: [&str; 4] = ["permission denied", "eacces", "read-only file system", "erofs"];

pub(super) fn note_refused_write(log: &str, run: &Run, page: &mut Page) {
    refused_write(log, &run.plan).into_iter().for_each(|advice| page.line(Tone::Warning, advice));
    if let Some(advice) = super::explain_withheld_secrets(log, &run.plan, &run.environment.secrets) {
        page.line(Tone::Warning, advice);
    }
}

/// Returns advice on the read or write that `log` complains of. The sandbox leaves no other trace.
pub fn refused_write(log: &str, plan: &Plan) -> Option<String> {
    if !plan.confine {
        return None;
    }
    // A closed port gives the same "Permission denied" as a refused write.
    let network_note = job::find_network_note(log).map(str::to_owned);
    explain_hidden_path(log, plan).or(network_note).or_else(|| explain_refused_write(log))
}

fn explain_hidden_path(log: &str, plan: &Plan) -> Option<String> {
    let mut hidden_paths = job::list_credential_paths(&process::variables(), &plan.sandbox);
    hidden_paths.extend(plan.sandbox.secret_files.iter().cloned());
    let is_named =
        |path: &PathBuf| mentions_path(log, &path.to_string_lossy()) || mentions_path(log, &abbreviate_home(path));
    let path =
        hidden_paths.iter().find(|path| is_named(path) && path.exists() && !job::is_readable(&plan.sandbox, path))?;
    Some(format!(
        "The sandbox hides {}. If jobs need it, add `readable = [{}]` under [sandbox] in takim.toml and plan again.",
        path.display(),
        toml::Value::from(abbreviate_home(path))
    ))
}

/// Returns whether `log` has `path` or a path under it, and not just a longer file name.
fn mentions_path(log: &str, path: &str) -> bool {
    let continues_name = |character: char| character.is_alphanumeric() || "-_".contains(character);
    log.match_indices(path).any(|(index, _)| !log[index + path.len()..].starts_with(continues_name))
}

fn abbreviate_home(path: &Path) -> String {
    match home::of_user().and_then(|home_directory| path.strip_prefix(home_directory).ok()) {
        Some(relative_path) => format!("~/{}", relative_path.display()),
        None => path.display().to_string(),
    }
}

fn explain_refused_write(log: &str) -> Option<String> {
    let lines: Vec<&str> = log.lines().collect();
    let is_refusal = |line: &&str| REFUSAL_PHRASES.iter().any(|phrase| line.to_lowercase().contains(phrase));
    let line_index = lines.iter().position(is_refusal)?;
    let is_path = |word: &&str| word.len() > 1 && word.starts_with('/') && !word.contains("/bin/");
    let mut nearby_lines = lines[line_index.saturating_sub(4)..=line_index].iter().rev();
    let path = nearby_lines.find_map(|line| line.split([' ', '\'', '"', '`', '‘', '’', ':', ',']).rfind(is_path))?;
    if Home::all().is_ok_and(|state_directory| Path::new(path).starts_with(state_directory)) {
        return Some(format!(
            "The sandbox may have refused access to {path}. Of takim's state, a job can use only its own worktree and caches."
        ));
    }
    let advice = "If jobs need it, add its folder to `writable` in takim.toml and plan again.";
    let home_advice = " Your home cannot be added: start a command that insists on it with `HOME=$TMPDIR`.";
    let home_advice = if path.contains("/.") { home_advice } else { "" };
    Some(format!("Confinement may have refused a write to {path}. {advice}{home_advice}"))
}
