//! Classifies a path by the naming conventions of each toolchain.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// What a file contributes to a test run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileRole {
    /// Product code, documentation, and any file that has no other role.
    Code,
    /// A test file, or a fixture, snapshot, helper or build file in a test directory.
    Test,
    /// A file that only configures a test runner.
    RunnerConfig,
    /// A file that builds the code and may also select tests.
    Manifest,
}

static RUNNER_CONFIG_PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(^|/)(
            \.?pytest\.(ini|toml) | \.coveragerc | \.config/nextest\.toml
          | (jest|vitest|playwright|cypress|ava|web-test-runner)([.-][\w-]+)*\.config\.([cm]?[jt]s|json)
          | vitest\.(workspace|projects)\.\w+ | karma\.conf\.\w+ | \.mocharc(\.\w+)? | mocha\.opts | jasmine\.json
          | \.taprc | \.nycrc(\.\w+)? | \.c8rc(\.json)? | CTest(Config|Custom)\.cmake(\.in)?
          | junit-platform\.properties | testng\.xml | phpunit\.xml(\.dist)? | \.rspec
        )$",
    )
});
static MANIFEST_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(
            package\.json | vite\.config\.[cm]?[jt]s | pyproject\.toml | setup\.(cfg|py) | tox\.(ini|toml) | noxfile\.py
          | Cargo\.toml | go\.(mod|work) | (GNUm|M|m)akefile | CMakeLists\.txt | meson\.build
          | pom\.xml | (build|settings)\.gradle(\.kts)?
        )$",
    )
});
static TEST_FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(
            (test_.*|.*_test|tests)\.py
          | (.*[._-](test|spec|cy)|.*\.test-d|test-.*)\.[cm]?[jt]sx?
          | .*_test\.go
          | (tests|.*_tests?)\.rs
          | (test[_-].*|.*[_.-](unit)?tests?|tests?|.*[a-z0-9]Tests?)\.(c|cc|cpp|cxx|cu)
          | .*[a-z0-9]Tests?\.(java|kt|scala|cs)
          | .*_(test|spec)\.rb | (test[_-].*|.*[_-]test)\.sh | .*\.bats
        )$",
    )
});
static TEST_SUPPORT_FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(
            conftest\.py | .*\.(snap|golden|ambr) | .*\.snapshot
          | (setupTests|(jest|vitest)\.setup)\.[cm]?[jt]sx? | test_?(utils?|helpers?|support)\.(rs|go|h|hpp)
        )$",
    )
});
static TEST_DIRECTORY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(
            [Tt]ests? | __tests?__ | (unit|integration|e2e|functional|acceptance)[_-]?[Tt]ests? | e2e | cypress
          | androidTest | testFixtures | test[_-]?(utils?|helpers?|support|suite)
        )$",
    )
});
static FIXTURE_DIRECTORY_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(test[_-]?(data|fixtures)|__(fixtures|snapshots|mocks)__|proptest-regressions)$"));
/// `spec/` holds tests in JavaScript and Ruby projects, and specifications in others.
static SPEC_DIRECTORY_TEST_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|/)specs?/((.*/)?fixtures/.*|.*\.([cm]?[jt]sx?|rb))$"));

/// Returns the role of the file at `path`, which is relative to the repository root.
pub fn classify_file(path: &str) -> FileRole {
    let file_name = get_file_name(path);
    if is_fixture(path) {
        FileRole::Test
    } else if RUNNER_CONFIG_PATH.is_match(path) {
        FileRole::RunnerConfig
    } else if has_test_file_name(path) || TEST_SUPPORT_FILE_NAME.is_match(file_name) || is_in_test_directory(path) {
        FileRole::Test
    } else if is_manifest_name(file_name) {
        FileRole::Manifest
    } else {
        FileRole::Code
    }
}

/// Returns the last component of `path`.
pub fn get_file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, file_name)| file_name)
}

/// Returns the text after the last dot of the file name, or an empty string.
pub fn get_extension(path: &str) -> &str {
    get_file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Returns whether `file_name` is the name of a build manifest.
pub fn is_manifest_name(file_name: &str) -> bool {
    MANIFEST_NAME.is_match(file_name)
}

/// Returns whether the file name alone marks `path` as a file that defines tests.
pub fn has_test_file_name(path: &str) -> bool {
    // Below the root, `test.js` is as likely to implement a `test` subcommand.
    let is_root_test = matches!(path.split_once('.'), Some(("test" | "tests", "js" | "mjs" | "cjs" | "ts" | "py")));
    is_root_test || path == "src/test.rs" || TEST_FILE_NAME.is_match(get_file_name(path))
}

/// Returns whether `path` is input data of tests, even if it is named like a test or a manifest.
pub fn is_fixture(path: &str) -> bool {
    let is_below_test_directory = find_test_directory(path).is_some();
    list_directories(path).any(|directory| {
        FIXTURE_DIRECTORY_NAME.is_match(directory)
            || (is_below_test_directory && matches!(directory, "fixtures" | "fixture" | "snapshots"))
    })
}

/// Returns the name of the outermost directory of `path` that conventionally holds tests.
pub fn find_test_directory(path: &str) -> Option<&str> {
    list_directories(path).find(|directory| {
        TEST_DIRECTORY_NAME.is_match(directory)
            || (matches!(*directory, "spec" | "specs") && SPEC_DIRECTORY_TEST_PATH.is_match(path))
    })
}

fn list_directories(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit_once('/').into_iter().flat_map(|(directory, _)| directory.split('/'))
}

fn is_in_test_directory(path: &str) -> bool {
    let Some(directory) = find_test_directory(path) else { return false };
    let file_name = get_file_name(path);
    // A Python package named `test` below the root, such as `django/test`, is usually a library.
    let is_python_library = directory == "test"
        && !path.starts_with("test/")
        && get_extension(path) == "py"
        && !file_name.starts_with("helper");
    let is_java_product = path.starts_with("src/main/") || path.contains("/src/main/");
    !is_python_library && !is_java_product && file_name != "README.md"
}
