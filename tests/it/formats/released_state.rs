//! Restores a repository and its state directory, as a released binary left them, into a test's directory.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::Connection;
use takim::engine::digest;

use super::get_fixture_path;
use crate::project::Project;

/// The directory in which `generate-states.py` runs each scenario.
const FIXTURE_ROOT: &str = "/tmp/takim-fixture";

pub struct ReleasedState {
    pub project: Project,
    /// The id of each run, by its name in the scenario.
    pub run_ids: BTreeMap<String, String>,
    /// Pairs of a path in the archive and the corresponding path in `project`, longest first.
    path_replacements: [(String, String); 2],
}

impl ReleasedState {
    /// Extracts the archive of `scenario` and rewrites its absolute paths. It does not run takim.
    pub fn restore(format: i64, scenario: &str) -> Self {
        let project = Project::new();
        let root = project.root.path().canonicalize().unwrap();
        std::fs::remove_dir_all(&project.repo).unwrap();
        let mut extract = project.command("tar");
        extract.current_dir(&root).args(["--no-same-owner", "-xzf"]);
        extract.arg(get_fixture_path(format, &format!("states/{scenario}.tar.gz")));
        Project::run(extract).exits(0);

        let old_root = format!("{FIXTURE_ROOT}/{scenario}");
        let new_root = root.to_str().unwrap().to_owned();
        let old_state_directory = get_state_directory(&old_root, &old_root);
        let new_state_directory = get_state_directory(&new_root, &new_root);
        let extracted_state_directory = get_state_directory(&new_root, &old_root);
        let state = Self {
            run_ids: serde_json::from_slice(&std::fs::read(root.join("run-ids.json")).unwrap()).unwrap(),
            path_replacements: [(old_state_directory, new_state_directory.clone()), (old_root, new_root)],
            project,
        };
        if !state.run_ids.is_empty() {
            std::fs::rename(extracted_state_directory, new_state_directory).unwrap();
            state.relocate_files(&root);
            state.relocate_journal();
        }
        state
    }

    /// Returns `text` with the archive's paths replaced by the project's.
    pub fn relocate_text(&self, text: &str) -> String {
        self.path_replacements
            .iter()
            .fold(text.to_owned(), |text, (old_path, new_path)| text.replace(old_path, new_path))
    }

    /// Rewrites takim's records and git's worktree links. Logs stay unchanged, because records hold offsets into them.
    fn relocate_files(&self, root: &Path) {
        for path in takim::files::walk(root) {
            let is_record = path.extension().is_some_and(|extension| extension == "json");
            let is_worktree_link = path.ends_with(".git") || path.ends_with("gitdir");
            if is_record || is_worktree_link {
                let content = std::fs::read_to_string(&path).unwrap();
                std::fs::write(&path, self.relocate_text(&content)).unwrap();
            }
        }
    }

    fn relocate_journal(&self) {
        let journal = Connection::open(self.project.journal_file()).unwrap();
        for (old_path, new_path) in &self.path_replacements {
            journal.execute("UPDATE events SET entry = replace(entry, ?, ?)", [old_path, new_path]).unwrap();
            journal.execute("UPDATE runs SET view = replace(view, ?, ?)", [old_path, new_path]).unwrap();
        }
    }
}

/// Returns the state directory, under `root`, of the repository in `repository_root`. Its name is a stored format too.
fn get_state_directory(root: &str, repository_root: &str) -> String {
    let git_directory = format!("{repository_root}/repo/.git");
    format!("{root}/takim/repo-{}", &digest(git_directory.as_bytes())[..8])
}
