//! Finds the projects in a checkout, at its root and in subdirectories, and builds their check and setup commands.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::source::Source;
use crate::git::{self, Checkout};
use crate::policy::ecosystem::{
    Ancestor, DetectedProject, DirectoryCommand, PROJECT_MARKERS, ProjectDirectory, detect_projects,
};
use crate::{files, text};

const MAX_DEPTH: usize = 3;
const MAX_DIRECTORY_COUNT: usize = 2000;
/// Directories whose projects are not the repository's own, or are not meant to be tested.
const SKIPPED_DIRECTORY_NAMES: &str = "node_modules vendor vendored third_party third-party thirdparty 3rdparty \
    external extern deps example examples sample samples demo demos template templates doc docs documentation website \
    fixture fixtures testdata test tests e2e bench benches benchmark benchmarks fuzz build dist target venv";

/// The commands that apply when `takim.toml` has no `checks`.
#[derive(Debug, Default)]
pub struct DetectedCommands {
    /// One test command for each project.
    pub checks: Vec<String>,
    /// The command that installs the dependencies of all projects.
    pub setup: Option<String>,
}

struct CheckoutDirectory {
    absolute_path: PathBuf,
    relative_path: String,
}

/// Returns the commands for the projects at the root of `checkout` and in its committed subdirectories.
pub fn detect_commands(checkout: &Path) -> DetectedCommands {
    let mut examined: Vec<(CheckoutDirectory, Vec<DetectedProject>)> = Vec::new();
    for relative_path in std::iter::once(String::new()).chain(list_project_subdirectories(checkout)) {
        let ancestors: Vec<Ancestor> = examined
            .iter()
            .filter(|(directory, _)| Path::new(&relative_path).starts_with(&directory.relative_path))
            .map(|(directory, projects)| Ancestor { directory, projects })
            .collect();
        let directory = CheckoutDirectory { absolute_path: checkout.join(&relative_path), relative_path };
        let projects = detect_projects(&directory, &ancestors);
        examined.push((directory, projects));
    }
    let projects = || examined.iter().flat_map(|(_, projects)| projects);
    let checks = projects().filter_map(|project| project.test.as_ref()).map(format_command).collect();
    let setup_commands = projects().filter_map(|project| project.setup.as_ref()).map(format_command);
    let setup_commands = super::values::distinct(setup_commands);
    DetectedCommands { checks, setup: (!setup_commands.is_empty()).then(|| setup_commands.join(" && ")) }
}

fn format_command(DirectoryCommand { directory, command }: &DirectoryCommand) -> String {
    if directory.is_empty() {
        return command.clone();
    }
    // `cd` would take a leading hyphen for an option.
    let prefix = if directory.starts_with('-') { "./" } else { "" };
    format!("(cd {} && {command})", text::shell_word(&format!("{prefix}{directory}")))
}

/// Returns the subdirectories in which a project marker is committed, parents first.
///
/// It reads the commit, because a worktree has no untracked or ignored directory. Without a commit, it returns none.
fn list_project_subdirectories(checkout: &Path) -> Vec<String> {
    let Ok(Checkout { repository, branch, .. }) = Checkout::discover(checkout) else { return Vec::new() };
    let revision = branch.map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
    let mut queue = VecDeque::from([(PathBuf::new(), revision)]);
    let mut subdirectories = Vec::new();
    for _ in 0..MAX_DIRECTORY_COUNT {
        let Some((path, tree_id)) = queue.pop_front() else { break };
        let entries = repository.entries(&tree_id).unwrap_or_default();
        let depth = path.components().count();
        let has_marker = entries.iter().any(|entry| PROJECT_MARKERS.iter().any(|name| entry.path == Path::new(name)));
        if has_marker && depth > 0 {
            subdirectories.push(path.to_string_lossy().into_owned());
        }
        if depth < MAX_DEPTH {
            let children = entries.into_iter().filter(|entry| entry.mode == git::FOLDER && is_searched(&entry.path));
            queue.extend(children.map(|entry| (path.join(entry.path), entry.id)));
        }
    }
    subdirectories
}

fn is_searched(directory_name: &Path) -> bool {
    let Some(name) = directory_name.to_str() else { return false };
    let is_skipped = SKIPPED_DIRECTORY_NAMES.split_whitespace().any(|skipped| name.eq_ignore_ascii_case(skipped));
    !is_skipped && !name.starts_with(['.', '_']) && !name.contains(text::is_control)
}

impl ProjectDirectory for CheckoutDirectory {
    fn get_path(&self) -> &str {
        &self.relative_path
    }

    fn has_file(&self, name: &str) -> bool {
        self.absolute_path.join(name).is_file()
    }

    fn read_file(&self, name: &str) -> String {
        Source::read(&self.absolute_path.join(name)).map(|source| source.text).unwrap_or_default()
    }

    fn list_entries(&self, name: &str) -> Vec<String> {
        let entries = files::entries(&self.absolute_path.join(name));
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }
}
