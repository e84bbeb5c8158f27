//! Extracts the settings that select and run tests from a manifest or a runner configuration.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::definitions::{is_comment, measure_block};
use super::file_role::{FileRole, classify_file, get_extension, get_file_name};
use super::recipes::Recipes;
use crate::text::pattern;

/// The key prefix of a setting whose values are the commands of a script or a Makefile target.
pub const RECIPE_KEY_PREFIX: &str = "recipe ";
/// The key of the lines or statements of a file that has no key-value syntax.
pub const STATEMENTS_KEY: &str = "statements";

/// The values of each setting by its dotted key. A list has one value for each element.
pub type TestSettings = BTreeMap<String, Vec<String>>;

static TEST_RECIPE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[:_-]|unit|py|doc)(tests?|check)($|[:_-])"));
static PACKAGE_TEST_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(jest|vitest|mocha|ava|tap|c8|nyc|workspaces)(\.|$)"));
static PYTHON_TEST_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(tool[.:])?(pytest|coverage|nosetests)[.:] | ^tool\..*\.(scripts|tasks)\..*test
        | ^(tool\.)?(tox|testenv|env).*(commands|env_?list|set_?env|change_?dir|ignore_\w+)",
    )
});
static CARGO_TEST_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^test\. | ^package\.autotests$ | ^(lib|bin|example|bench)\.(.*\.)?(test|doctest|harness)$
        | ^workspace\.(members|default-members|exclude)$",
    )
});
static CMAKE_STATEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+\s*\((?:[^()]|\([^()]*\))*\)"));
static CMAKE_TEST_STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\w*test\w*\s*\(|^(add_subdirectory|include|option|set|list|if|foreach|set_property)\s*\(.*test")
});
static MAVEN_TEST_ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?sx)<artifactId>maven-(surefire|failsafe)-plugin<.*?</plugin>
        | <(skipTests|skipITs|maven\.test\.[\w.]+|testSourceDirectory|module)>[^<]*",
    )
});
static TEST_BLOCK_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*(tests?\s*[:{(.]|tasks\b.*([Tt]est)\b|def test|(test_suite|cmdclass)\s*=|session\.run\(.*test)"#)
});

/// Returns the test settings in `source`, which is the content of the manifest or runner configuration at `path`.
pub fn extract_test_settings(path: &str, source: &str) -> TestSettings {
    let file_name = get_file_name(path);
    let is_runner_config = classify_file(path) == FileRole::RunnerConfig;
    let mut settings = match get_extension(path) {
        "json" => flatten_document(serde_json::from_str(source).ok(), source),
        "toml" => flatten_document(toml::from_str(source).ok(), source),
        "ini" | "cfg" | "coveragerc" => parse_ini(source),
        _ if is_runner_config => {
            let lines = source.lines().filter(|line| !is_comment(line));
            create_statement_settings(lines.map(|line| line.trim_end().trim_end_matches(',')))
        }
        _ => extract_test_statements(file_name, source),
    };
    if !is_runner_config {
        let key_pattern: &Regex = match file_name {
            "package.json" => &PACKAGE_TEST_KEY,
            "Cargo.toml" => &CARGO_TEST_KEY,
            _ => &PYTHON_TEST_KEY,
        };
        settings.retain(|key, _| key == STATEMENTS_KEY || key_pattern.is_match(key));
    }
    if let Some(recipes) = Recipes::parse(path, source) {
        let test_names = recipes.commands.keys().map(String::as_str).filter(|name| TEST_RECIPE_NAME.is_match(name));
        settings.extend(extract_recipe_settings(&recipes, test_names));
    }
    settings
}

/// Returns the commands of the recipes that `roots` run, with variables expanded.
///
/// The file prerequisites of a target are represented as a command named `prerequisites`.
pub fn extract_recipe_settings<'a>(recipes: &Recipes, roots: impl IntoIterator<Item = &'a str>) -> TestSettings {
    let mut settings = TestSettings::new();
    for name in recipes.find_reachable_names(roots) {
        let files = recipes.file_prerequisites.get(name).filter(|files| !files.is_empty());
        let prerequisites = files.map(|files| format!("prerequisites {}", files.join(" ")));
        let commands = recipes.get_commands(name).iter().chain(&prerequisites);
        let expanded_commands = commands.map(|command| recipes.expand_variables(command));
        settings.insert(format!("{RECIPE_KEY_PREFIX}{name}"), expanded_commands.collect());
    }
    settings
}

fn create_statement_settings<'a>(statements: impl Iterator<Item = &'a str>) -> TestSettings {
    let normalized = statements.map(|statement| statement.split_whitespace().collect::<Vec<_>>().join(" "));
    let values: Vec<String> = normalized.filter(|statement| !statement.is_empty()).collect();
    if values.is_empty() { TestSettings::new() } else { TestSettings::from([(STATEMENTS_KEY.to_owned(), values)]) }
}

fn extract_test_statements(file_name: &str, source: &str) -> TestSettings {
    match file_name {
        "CMakeLists.txt" => {
            let code = source.lines().filter(|line| !is_comment(line)).collect::<Vec<_>>().join(" ");
            let statements = CMAKE_STATEMENT.find_iter(&code).map(|statement| statement.as_str());
            create_statement_settings(statements.filter(|statement| CMAKE_TEST_STATEMENT.is_match(statement)))
        }
        "pom.xml" => {
            let elements = MAVEN_TEST_ELEMENT.find_iter(source).flat_map(|element| element.as_str().split('<'));
            let is_value = |tag: &&str| !tag.starts_with("version>") && !tag.trim_end().ends_with('>');
            create_statement_settings(elements.filter(is_value))
        }
        "GNUmakefile" | "makefile" | "Makefile" | "go.mod" => TestSettings::new(),
        _ => {
            let lines: Vec<&str> = source.split_inclusive('\n').collect();
            let header_indexes = (0..lines.len()).filter(|index| TEST_BLOCK_HEADER.is_match(lines[*index]));
            let blocks = header_indexes.flat_map(|index| {
                let mut remaining_bytes = measure_block(&lines[index..]);
                lines[index..].iter().copied().take_while(move |line| {
                    let is_inside = remaining_bytes > 0;
                    remaining_bytes = remaining_bytes.saturating_sub(line.len());
                    is_inside
                })
            });
            create_statement_settings(blocks.map(|line| line.trim_end().trim_end_matches(',')))
        }
    }
}

/// A `document` that could not be parsed is compared by the lines of its `source`.
fn flatten_document(document: Option<Value>, source: &str) -> TestSettings {
    let Some(document) = document else { return create_statement_settings(source.lines()) };
    let mut settings = TestSettings::new();
    flatten_value("", &document, &mut settings);
    settings
}

fn flatten_value(key: &str, value: &Value, settings: &mut TestSettings) {
    let join_key = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                flatten_value(&join_key(name), field, settings);
            }
        }
        Value::Array(elements) => {
            for element in elements {
                // An element of `[[test]]` is identified by its name.
                let element_key = element["name"].as_str().map_or_else(|| key.to_owned(), join_key);
                flatten_value(&element_key, element, settings);
            }
        }
        Value::String(text) => settings.entry(key.to_owned()).or_default().push(text.clone()),
        _ => settings.entry(key.to_owned()).or_default().push(value.to_string()),
    }
}

fn parse_ini(source: &str) -> TestSettings {
    let mut settings = TestSettings::new();
    let mut section = "";
    let mut key = String::new();
    for line in source.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let mut value = line.trim();
        if let Some(name) = line.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
            continue;
        }
        if let Some((name, rest)) = line.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t'])) {
            key = format!("{section}.{}", name.trim());
            value = rest.trim();
        }
        if !value.is_empty() {
            settings.entry(key.clone()).or_default().push(value.to_owned());
        }
    }
    settings
}
