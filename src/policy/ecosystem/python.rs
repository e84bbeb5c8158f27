//! Detects pytest projects, and the isolated environment that each one needs.

use super::{Ancestor, DetectedProject, DirectoryCommand, ProjectDirectory, Toolchain};
use crate::text;

const TEST_EXTRAS: [&str; 4] = ["test", "tests", "testing", "dev"];
const TEST_REQUIREMENTS_FILES: [&str; 6] = [
    "requirements/tests.txt",
    "requirements/test.txt",
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements-dev.txt",
    "requirements/dev.txt",
];

/// Returns the Python project in `directory`.
///
/// With `has_other_language`, a file such as `test_x.py` may be only a script, so the project must also have a package,
/// a lock file or a requirements file.
pub fn detect_project(
    directory: &dyn ProjectDirectory,
    ancestors: &[Ancestor],
    has_other_language: bool,
) -> Option<DetectedProject> {
    let has_tests = uses_pytest(directory);
    let is_root = directory.get_path().is_empty();
    // pytest collects tests from subdirectories.
    if ancestors.iter().any(|ancestor| ancestor.has_test_command(Toolchain::Python)) || !(has_tests || is_root) {
        return None;
    }
    let is_uv_workspace = |ancestor: &Ancestor| {
        ancestor.directory.has_file("uv.lock")
            && ancestor.directory.read_file("pyproject.toml").contains("[tool.uv.workspace]")
    };
    let (test_command, setup_command) = if directory.has_file("uv.lock") || ancestors.iter().any(is_uv_workspace) {
        ("uv run pytest", "uv sync --locked".to_owned())
    } else if directory.has_file("poetry.lock") {
        ("poetry run pytest", "poetry install".to_owned())
    } else {
        let mut requirements = list_pip_requirements(directory);
        if !has_tests || (has_other_language && requirements.is_empty()) {
            return None;
        }
        requirements.push("pytest".into());
        // The venv does not see the owner's packages, so an import that the project does not declare fails.
        let setup_command = format!("python3 -m venv .venv && .venv/bin/pip install -q {}", requirements.join(" "));
        (".venv/bin/python -m pytest", setup_command)
    };
    Some(DetectedProject {
        toolchain: Toolchain::Python,
        test: has_tests.then(|| DirectoryCommand::new(directory, test_command)),
        setup: Some(DirectoryCommand::new(directory, &setup_command)),
    })
}

fn uses_pytest(directory: &dyn ProjectDirectory) -> bool {
    let is_test_file =
        |name: String| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
    ["pytest.ini", "conftest.py"].iter().any(|name| directory.has_file(name))
        || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(|name| directory.read_file(name).contains("pytest"))
        || [".", "tests", "test"].iter().flat_map(|name| directory.list_entries(name)).any(is_test_file)
}

/// Returns the arguments of `pip install` for the dependencies that the project declares.
fn list_pip_requirements(directory: &dyn ProjectDirectory) -> Vec<String> {
    let pyproject: toml::Table = directory.read_file("pyproject.toml").parse().unwrap_or_default();
    let get_project_field = |name: &str| pyproject.get("project").and_then(|project| project.get(name));
    let is_package = get_project_field("dependencies").is_some()
        || pyproject.contains_key("build-system")
        || directory.has_file("setup.py");
    let mut requirements = Vec::new();
    if is_package {
        let extras = get_project_field("optional-dependencies");
        let extra = TEST_EXTRAS.into_iter().find(|name| extras.and_then(|extras| extras.get(name)).is_some());
        requirements.push(extra.map_or("-e .".into(), |extra| format!("-e '.[{extra}]'")));
    }
    let runtime_file = Some("requirements.txt").filter(|name| directory.has_file(name));
    let test_file = TEST_REQUIREMENTS_FILES.into_iter().find(|name| directory.has_file(name));
    requirements.extend(runtime_file.into_iter().chain(test_file).map(|name| format!("-r {name}")));
    // The pip that comes with many Python versions has no `--group` option.
    let groups = pyproject.get("dependency-groups");
    let test_group = TEST_EXTRAS.into_iter().find_map(|name| groups?.get(name)?.as_array());
    let group_requirements = test_group.into_iter().flatten().filter_map(toml::Value::as_str);
    requirements.extend(group_requirements.filter(|requirement| *requirement != "pytest").map(text::shell_word));
    requirements
}
