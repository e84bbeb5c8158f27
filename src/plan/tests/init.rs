//! Finding a project's test command, and the first `takim.toml`.

use super::*;
use crate::plan::init::template_with;

const NODE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);

/// The project's files, its test command and its setup.
type Case = (&'static [(&'static str, &'static str)], Option<&'static str>, Option<&'static str>);

#[test]
fn the_template_loads_and_holds_what_was_found() {
    let cases: &[Case] = &[
        (&[], None, None),
        (&[("Cargo.toml", "[package]")], Some("cargo test"), None),
        (&[("Cargo.toml", "[workspace]")], Some("cargo test --workspace"), None),
        (&[NODE], Some("npm test"), None),
        (&[NODE, ("package-lock.json", "")], Some("npm test"), Some("npm ci")),
        (&[NODE, ("pnpm-lock.yaml", "")], Some("pnpm test"), Some("pnpm install --frozen-lockfile")),
        (&[NODE, ("yarn.lock", ""), (".yarnrc.yml", "")], Some("yarn test"), Some("yarn install --immutable")),
        (&[("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#)], None, None),
        (
            &[("tests/test_a.py", "")],
            Some(".venv/bin/python -m pytest"),
            Some("python3 -m venv .venv && .venv/bin/pip install -q pytest"),
        ),
        (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], Some("uv run pytest"), Some("uv sync --locked")),
        (&[("pyproject.toml", "[project]")], None, None),
        (
            &[
                ("pyproject.toml", "[build-system]\n[project.optional-dependencies]\ntest = ['pytest']"),
                ("requirements/tests.txt", ""),
            ],
            Some(".venv/bin/python -m pytest"),
            Some("python3 -m venv .venv && .venv/bin/pip install -q -e '.[test]' -r requirements/tests.txt pytest"),
        ),
        (
            &[("package.json", r#"{"scripts": {"test": "tape"}, "devDependencies": {}}"#)],
            Some("npm test"),
            Some("npm install --no-package-lock"),
        ),
        (&[NODE, ("yarn.lock", "__metadata:")], Some("yarn test"), Some("yarn install --immutable")),
        (
            &[("pyproject.toml", "[project]\ndependencies = ['six']"), ("tests/test_a.py", "")],
            Some(".venv/bin/python -m pytest"),
            Some("python3 -m venv .venv && .venv/bin/pip install -q -e . pytest"),
        ),
        (&[("go.mod", "")], Some("go test ./..."), None),
        (&[("gradlew", "")], Some("./gradlew test"), None),
        (&[("pom.xml", "")], Some("mvn -B test"), None),
        (&[("Makefile", "all test: a\r\n\tx\r\n")], Some("make test"), None),
        (&[("Makefile", "test := 1\n# test:\ncheck:\n")], Some("make check"), None),
        (&[("CMakeLists.txt", "project(a)")], None, None),
        (
            &[("CMakeLists.txt", "include(CTest)")],
            Some("cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"),
            None,
        ),
    ];
    for (files, test, setup) in cases {
        let checkout = Checkout::new();
        for (name, content) in *files {
            checkout.write(name, content);
        }
        assert_eq!(detect_commands(&checkout.project.checkout).checks, test.as_slice(), "{files:?}");
        let config = checkout.config(template_with(&checkout.project.checkout, &[])).unwrap();
        assert_eq!(config.checks, test.map(|command| vec![command.to_owned()]));
        assert_eq!(config.setup.as_deref(), *setup, "{files:?}");
    }
}

#[test]
fn the_template_names_the_installed_agents() {
    let checkout = Checkout::new();
    let agents = |installed| checkout.config(template_with(&checkout.project.checkout, installed)).unwrap().agents;
    let (both, one) = (agents(&["claude", "codex"]), agents(&["codex"]));
    assert_eq!((both.worker.as_deref(), both.reviewer.as_deref()), (Some("claude"), Some("codex")));
    assert_eq!((one.worker.as_deref(), one.reviewer), (Some("codex"), None));
}

#[test]
fn a_project_in_two_languages_gets_a_check_for_each() {
    let checkout = Checkout::new();
    for (name, content) in [("Cargo.toml", "[package]"), NODE, ("tests/test_script.py", ""), ("Makefile", "test:")] {
        checkout.write(name, content);
    }
    let config = checkout.config(template_with(&checkout.project.checkout, &[])).unwrap();
    assert_eq!(config.checks.unwrap(), ["cargo test", "npm test"]);
}
