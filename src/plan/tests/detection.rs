//! Detection of projects in subdirectories.

use std::process::Command;

use super::{Checkout, TASK};
use crate::plan::detect_commands;

const NODE_PACKAGE: &str = r#"{"scripts": {"test": "jest"}}"#;

fn create_committed_checkout(files: &[(&str, &str)]) -> Checkout {
    let checkout = Checkout::new();
    for (path, content) in files {
        checkout.write(path, content);
    }
    let repository = git2::Repository::init(&checkout.project.checkout).unwrap();
    let mut index = repository.index().unwrap();
    index.add_all(["*"], git2::IndexAddOption::DEFAULT, None).unwrap();
    let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
    let author = git2::Signature::now("Owner", "owner@example.com").unwrap();
    repository.commit(Some("HEAD"), &author, &author, "Initial commit", &tree, &[]).unwrap();
    checkout
}

#[track_caller]
fn assert_detected(files: &[(&str, &str)], checks: &[&str], setup: Option<&str>) {
    let detected = detect_commands(&create_committed_checkout(files).project.checkout);
    assert_eq!(detected.checks, checks);
    assert_eq!(detected.setup.as_deref(), setup);
}

#[test]
fn each_nested_project_gets_a_check_and_a_setup_in_its_own_subshell() {
    assert_detected(
        &[
            ("backend/requirements.txt", ""),
            ("backend/tests/test_app.py", ""),
            ("frontend/package.json", NODE_PACKAGE),
            ("frontend/package-lock.json", ""),
            ("services/api/go.mod", ""),
        ],
        &[
            "(cd backend && .venv/bin/python -m pytest)",
            "(cd frontend && npm test)",
            "(cd services/api && go test ./...)",
        ],
        Some(
            "(cd backend && python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt pytest) \
             && (cd frontend && npm ci)",
        ),
    );
}

#[test]
fn projects_that_a_check_above_covers_get_no_check() {
    assert_detected(&[("Cargo.toml", "[workspace]"), ("crates/a/Cargo.toml", "")], &["cargo test --workspace"], None);
    assert_detected(&[("Makefile", "test:\n"), ("api/go.mod", "")], &["make test"], None);
    assert_detected(&[("package.json", NODE_PACKAGE), ("android/build.gradle", "")], &["npm test"], None);
    assert_detected(
        &[
            ("package.json", r#"{"scripts": {"test": "jest"}, "workspaces": ["packages/*"]}"#),
            ("packages/a/package.json", NODE_PACKAGE),
            ("tool/package.json", NODE_PACKAGE),
        ],
        &["npm test", "(cd tool && npm test)"],
        Some("npm install --no-package-lock"),
    );
}

#[test]
fn members_of_a_workspace_without_a_test_script_are_installed_once_from_its_root() {
    assert_detected(
        &[
            ("package.json", "{}"),
            ("pnpm-lock.yaml", ""),
            ("pnpm-workspace.yaml", "packages:\n  - 'packages/*' # all\n"),
            ("packages/a/package.json", NODE_PACKAGE),
            ("packages/b/package.json", NODE_PACKAGE),
        ],
        &["(cd packages/a && pnpm test)", "(cd packages/b && pnpm test)"],
        Some("pnpm install --frozen-lockfile"),
    );
}

#[test]
fn ignored_untracked_vendored_and_deep_directories_are_skipped() {
    let paths = ["ignored", "vendor/a", "examples/a", "docs", "tests/fixtures/a", ".hidden", "a/b/c/d"]
        .map(|directory| format!("{directory}/go.mod"));
    let mut files: Vec<(&str, &str)> = paths.iter().map(|path| (path.as_str(), "")).collect();
    files.extend([(".gitignore", "ignored/\n"), ("a/b/c/Cargo.toml", "")]);
    let checkout = create_committed_checkout(&files);
    checkout.write("untracked/go.mod", "");
    assert_eq!(detect_commands(&checkout.project.checkout).checks, ["(cd a/b/c && cargo test)"]);
}

#[test]
fn a_directory_name_with_shell_syntax_is_quoted() {
    let name = "-it's $HOME; x";
    let checkout = create_committed_checkout(&[(&format!("{name}/go.mod"), "")]);
    let command = detect_commands(&checkout.project.checkout).checks[0].replace("go test ./...", "pwd");
    let output = Command::new("sh").args(["-c", &command]).current_dir(&checkout.project.checkout).output().unwrap();
    let expected = format!("{}\n", checkout.project.checkout.join(name).display());
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
}

#[test]
fn the_test_dependency_group_is_installed() {
    assert_detected(
        &[("pyproject.toml", "[dependency-groups]\ntest = ['pytest', 'six>=1']")],
        &[".venv/bin/python -m pytest"],
        Some("python3 -m venv .venv && .venv/bin/pip install -q 'six>=1' pytest"),
    );
}

#[test]
fn a_setup_with_system_site_packages_gets_a_warning() {
    let checkout = Checkout::new();
    checkout.config("setup = 'python3 -m venv --system-site-packages .venv'").unwrap();
    assert!(checkout.plan(TASK).unwrap().warnings[0].contains("Remove --system-site-packages"));
    checkout.config("setup = 'python3 -m venv .venv'").unwrap();
    assert!(checkout.plan(TASK).unwrap().warnings.is_empty());
}
