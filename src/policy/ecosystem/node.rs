//! Detects npm, pnpm and Yarn packages and their workspaces.

use globset::GlobBuilder;
use serde_json::Value;

use super::{Ancestor, DetectedProject, DirectoryCommand, ProjectDirectory, Toolchain};

/// Returns the package in `directory`. A workspace member is installed from the workspace root.
pub fn detect_project(directory: &dyn ProjectDirectory, ancestors: &[Ancestor]) -> Option<DetectedProject> {
    if !directory.has_file("package.json") {
        return None;
    }
    let workspace = ancestors.iter().find(|ancestor| is_workspace_member(ancestor.directory, directory.get_path()));
    let has_tests = has_test_script(directory);
    let is_root = directory.get_path().is_empty();
    if workspace.is_some_and(|workspace| workspace.has_test_command(Toolchain::Node)) || !(has_tests || is_root) {
        return None;
    }
    let install_directory = workspace.map_or(directory, |workspace| workspace.directory);
    let test_command = format!("{} test", detect_package_manager(install_directory));
    Some(DetectedProject {
        toolchain: Toolchain::Node,
        test: has_tests.then(|| DirectoryCommand::new(directory, &test_command)),
        setup: detect_install_command(install_directory)
            .map(|command| DirectoryCommand::new(install_directory, command)),
    })
}

fn read_package(directory: &dyn ProjectDirectory) -> Value {
    serde_json::from_str(&directory.read_file("package.json")).unwrap_or_default()
}

fn has_test_script(directory: &dyn ProjectDirectory) -> bool {
    let package = read_package(directory);
    let script = package["scripts"]["test"].as_str();
    script.is_some_and(|script| !script.is_empty() && !script.contains("no test specified"))
}

fn detect_package_manager(directory: &dyn ProjectDirectory) -> &'static str {
    if directory.has_file("pnpm-lock.yaml") {
        "pnpm"
    } else if directory.has_file("yarn.lock") {
        "yarn"
    } else {
        "npm"
    }
}

fn detect_install_command(directory: &dyn ProjectDirectory) -> Option<&'static str> {
    match detect_package_manager(directory) {
        "pnpm" => Some("pnpm install --frozen-lockfile"),
        "yarn" if directory.has_file(".yarnrc.yml") || directory.read_file("yarn.lock").contains("__metadata:") => {
            Some("yarn install --immutable")
        }
        "yarn" => Some("yarn install --frozen-lockfile"),
        _ if directory.has_file("package-lock.json") => Some("npm ci"),
        _ => {
            let package = read_package(directory);
            let mut keys = package.as_object().into_iter().flat_map(|fields| fields.keys());
            keys.any(|key| key.ends_with("ependencies") || key == "workspaces")
                .then_some("npm install --no-package-lock")
        }
    }
}

fn is_workspace_member(workspace: &dyn ProjectDirectory, member_path: &str) -> bool {
    let relative_path = member_path.strip_prefix(workspace.get_path()).unwrap_or(member_path).trim_start_matches('/');
    let matches_path = |pattern: &str| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(relative_path))
    };
    let patterns = list_workspace_patterns(workspace);
    let is_excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches_path);
    !is_excluded && patterns.iter().any(|pattern| matches_path(pattern))
}

fn list_workspace_patterns(directory: &dyn ProjectDirectory) -> Vec<String> {
    let package = read_package(directory);
    let workspaces = package["workspaces"].as_array().or(package["workspaces"]["packages"].as_array());
    let npm_patterns = workspaces.into_iter().flatten().filter_map(Value::as_str);

    let pnpm_workspace = directory.read_file("pnpm-workspace.yaml");
    let pnpm_section = pnpm_workspace.lines().skip_while(|line| !line.starts_with("packages:"));
    let pnpm_patterns = pnpm_section
        .enumerate()
        .take_while(|(index, line)| *index == 0 || !line.starts_with(char::is_alphabetic))
        .flat_map(|(_, line)| line.trim_start_matches("packages:").split('#').take(1))
        .flat_map(|line| line.split(','))
        .map(|entry| entry.trim_matches([' ', '-', '[', ']', '"', '\'']));
    npm_patterns.chain(pnpm_patterns).map(str::to_owned).collect()
}
