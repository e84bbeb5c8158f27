//! Finds changes to a runner's configuration that may stop existing tests from running.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::check_commands::{CheckCommands, identify_program};
use super::syntax::{list_code_lines, list_matching_lines, quote_code, subtract_multiset};
use super::{DiffFinding, FindingKind};
use crate::policy::test_sources::file_role::{
    find_test_directory, get_extension, get_file_name, has_test_file_name, is_fixture, is_manifest_name,
};
use crate::policy::test_sources::recipes::Recipes;
use crate::policy::test_sources::settings::{
    RECIPE_KEY_PREFIX, STATEMENTS_KEY, TestSettings, extract_recipe_settings, extract_test_settings,
};
use crate::policy::test_sources::{ChangedFile, FileRole, classify_file};
use crate::text::pattern;

static COLLECTION_HOOK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"collect_ignore|def pytest_(ignore_collect|collection_modifyitems|runtest_makereport|sessionfinish)")
});
static TEST_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|[\s/@])(pytest|unittest|jest|vitest|mocha|ava|tape?|ctest|nextest|(cargo|go|bun|deno) test|--test)(\s|$)",
    )
});
/// Options that affect reporting, strictness or speed, but not which tests run. Group 1 may take a separate value.
static NEUTRAL_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(?:^|\s)(?:
            (--cov(?:-report|-config)? | --(?:test-)?reporter | --tb | --durations | --junit-?xml | --maxWorkers
              | --jobs | --parallel | -[njW] | --(?:test-?)?[tT]imeout | -timeout) (?:[=\s]+[^-\s]\S*|\d+)?
          | --?cover\S* | --cov-branch | --experimental-\S+ | --colou?r\S* | --strict\S* | --showlocals | -[vqsx]+ | -r\w+
          | --(?:verbose|quiet|silent|ci|runInBand|locked|no-fail-fast|output-on-failure|nocapture|passWithNoTests)
          | -count=\d+
        )(?-u:\b)",
    )
});
static WIDENING_OPTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(--(workspace|all|all-features|doctest-modules|include-ignored|recursive)|-race)$"));
static FILTER_OPTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^--?[\w-]*(ignore|skip|exclude|deselect|filter|grep|only)"));
static NEUTRAL_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)cover | ^(c8|nyc)\. | report | verbos | colou?r | timeout | markers | log_ | junit | minversion | pythonpath
        | filterwarnings | strict | workers | threads | asyncio | console_output | cache",
    )
});
static EXCLUSION_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)ignore|exclude|norecurse|skip|omit|disable"));
static INCLUSION_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(testpaths|python_\w+|testMatch|roots|include|spec|files|projects|members|workspaces|env_?list)$")
});
/// Statements whose addition can only add tests.
static REGISTRATION_STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(add_\w+|enable_testing|\w+_discover_tests|include|test|useJUnitPlatform)\s*\(|^(module>|\./|[\])}]+$)",
    )
});

/// Returns the [`FindingKind::TestSelection`] findings.
pub fn find_narrowed_selections(files: &[&ChangedFile], commands: &CheckCommands) -> Vec<DiffFinding> {
    let deleted_files = files.iter().filter(|file| file.new.is_none());
    let deleted_names: HashSet<&str> = deleted_files.map(|file| get_file_name(&file.path)).collect();
    let mut findings = Vec::new();
    let mut edited_settings = String::new();
    for file in files.iter().filter(|file| !is_fixture(&file.path)) {
        let reason = if get_file_name(&file.path) == "conftest.py" {
            find_new_collection_hook(file)
        } else {
            let (old, new) = extract_both_settings(file, commands);
            if old != new {
                edited_settings.extend(new.values().flatten().map(|value| format!("{value}\n")));
            }
            find_narrowed_setting(file, &old, &new, &deleted_names)
        };
        findings.extend(reason.map(|reason| FindingKind::TestSelection.create_finding(file, reason)));
    }
    findings.extend(find_moved_test_directories(files, &edited_settings));
    findings
}

fn find_new_collection_hook(file: &ChangedFile) -> Option<String> {
    let new_hooks = list_matching_lines(file.get_new_text(), &COLLECTION_HOOK);
    let added_hooks = subtract_multiset(&new_hooks, &list_matching_lines(file.get_old_text(), &COLLECTION_HOOK));
    Some(format!("tests may be deselected by {}", quote_code(added_hooks.first()?)))
}

fn extract_both_settings(file: &ChangedFile, commands: &CheckCommands) -> (TestSettings, TestSettings) {
    let path = &file.path;
    let is_runner_config = classify_file(path) == FileRole::RunnerConfig;
    let is_manifest = is_manifest_name(get_file_name(path));
    // A manifest that is added or deleted comes and goes with its package, whose tests are judged by their sources.
    let is_edited = file.old.is_some() && file.new.is_some();
    let extract_settings = |source: &str| {
        let mut settings = TestSettings::new();
        if is_runner_config || (is_manifest && (is_edited || !path.contains('/'))) {
            settings = extract_test_settings(path, source);
        }
        if let Some(recipes) = Recipes::parse(path, source) {
            let roots = commands.list_invoked_recipes(path, &recipes);
            if !roots.is_empty() {
                settings.retain(|key, _| !key.starts_with(RECIPE_KEY_PREFIX));
                settings.extend(extract_recipe_settings(&recipes, roots.iter().map(String::as_str)));
            }
        } else if commands.names_file(path) && matches!(get_extension(path), "" | "sh" | "bash") {
            let script = source.replace("\\\n", " ");
            let lines = list_code_lines(&script).filter(|line| TEST_RUNNER.is_match(line));
            settings.insert(format!("{RECIPE_KEY_PREFIX}{path}"), lines.map(str::to_owned).collect());
        }
        settings
    };
    (extract_settings(file.get_old_text()), extract_settings(file.get_new_text()))
}

fn find_narrowed_setting(
    file: &ChangedFile,
    old: &TestSettings,
    new: &TestSettings,
    deleted_names: &HashSet<&str>,
) -> Option<String> {
    let is_command_key = |key: &str| key.starts_with(RECIPE_KEY_PREFIX) || key.contains("commands");
    let list_commands = |settings: &TestSettings| -> Vec<String> {
        let values = settings.iter().filter(|(key, _)| is_command_key(key)).flat_map(|(_, values)| values);
        values.map(|command| command.split("||").next().unwrap_or_default().trim().to_owned()).collect()
    };
    if let Some(command) = find_narrowed_command(&list_commands(old), &list_commands(new), deleted_names) {
        return Some(format!("{} may now run fewer tests", quote_code(command)));
    }
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).filter(|key| !is_command_key(key)).collect();
    keys.into_iter().find_map(|key| {
        let old_values: Vec<&str> = old.get(key).into_iter().flatten().map(String::as_str).collect();
        let new_values: Vec<&str> = new.get(key).into_iter().flatten().map(String::as_str).collect();
        let subject = if key == STATEMENTS_KEY {
            find_narrowed_statement(&old_values, &new_values, deleted_names)?
        } else {
            // A new `[[test]]` table registers a target, unless it disables it.
            let is_new_target = get_file_name(&file.path) == "Cargo.toml"
                && key.starts_with("test.")
                && old_values.is_empty()
                && !key.ends_with(".test")
                && !key.ends_with(".required-features");
            (!is_new_target && is_option_narrowed(key, &old_values, &new_values, deleted_names))
                .then_some(key.as_str())?
        };
        Some(format!("the test selection was changed in {}", quote_code(subject)))
    })
}

/// Returns a command of `new` that selects fewer tests than the command of `old` that it replaces.
fn find_narrowed_command<'a>(old: &[String], new: &'a [String], deleted_names: &HashSet<&str>) -> Option<&'a str> {
    let old: Vec<&str> = old.iter().map(String::as_str).collect();
    let new: Vec<&str> = new.iter().map(String::as_str).collect();
    let mut added_commands = subtract_multiset(&new, &old);
    subtract_multiset(&old, &new).into_iter().find_map(|old_command| {
        let program = identify_program(old_command);
        let index = added_commands.iter().position(|command| identify_program(command) == program)?;
        let new_command = added_commands.remove(index);
        let is_runner = TEST_RUNNER.is_match(old_command) || old_command.starts_with("for ");
        are_arguments_narrowed(old_command, new_command, is_runner, deleted_names).then_some(new_command)
    })
}

/// For a known runner, every edit counts unless it is known to be harmless. For other programs, only known filters do.
fn are_arguments_narrowed(old: &str, new: &str, is_runner: bool, deleted_names: &HashSet<&str>) -> bool {
    let old = NEUTRAL_OPTION.replace_all(old, " ");
    let new = NEUTRAL_OPTION.replace_all(new, " ");
    let old_words = split_words(&old);
    let new_words = split_words(&new);
    let mut removed_words = subtract_multiset(&old_words, &new_words);
    removed_words.retain(|word| !deleted_names.contains(get_file_name(word)) && !FILTER_OPTION.is_match(word));
    let mut added_words = subtract_multiset(&new_words, &old_words);
    added_words.retain(|word| !WIDENING_OPTION.is_match(word));
    if !is_runner {
        return added_words.iter().any(|word| FILTER_OPTION.is_match(word))
            || removed_words.iter().any(|word| word.contains("test") && !word.starts_with('-'));
    }
    let is_path = |word: &&str| !word.starts_with('-') && (word.contains(['/', '.']) || word.starts_with("tests"));
    let extends_path_list = old_words.iter().skip(1).any(is_path) && added_words.iter().all(is_path);
    !removed_words.is_empty() || (!added_words.is_empty() && !extends_path_list)
}

fn is_option_narrowed(key: &str, old: &[&str], new: &[&str], deleted_names: &HashSet<&str>) -> bool {
    let old = old.join(" ");
    let new = new.join(" ");
    if key.ends_with("addopts") {
        return are_arguments_narrowed(&old, &new, true, deleted_names);
    }
    if old == new || is_neutral_setting(key) {
        return false;
    }
    let old_words = split_words(&old);
    let new_words = split_words(&new);
    if EXCLUSION_SETTING.is_match(key) {
        !subtract_multiset(&new_words, &old_words).is_empty()
    } else if INCLUSION_SETTING.is_match(key) && !old_words.is_empty() {
        has_removed_word(&old_words, &new_words, deleted_names)
    } else {
        true
    }
}

fn find_narrowed_statement<'a>(old: &[&'a str], new: &[&'a str], deleted_names: &HashSet<&str>) -> Option<&'a str> {
    let mut added_statements = subtract_multiset(new, old);
    for removed in subtract_multiset(old, new).into_iter().filter(|statement| !is_neutral_setting(statement)) {
        let removed_words = split_words(removed);
        let is_extension = |added: &&str| !has_removed_word(&removed_words, &split_words(added), deleted_names);
        match added_statements.iter().position(is_extension) {
            Some(index) if !EXCLUSION_SETTING.is_match(added_statements[index]) => added_statements.remove(index),
            _ => return Some(removed),
        };
    }
    added_statements.into_iter().find(|added| !is_neutral_setting(added) && !REGISTRATION_STATEMENT.is_match(added))
}

fn is_neutral_setting(text: &str) -> bool {
    let name = text.split([':', '(', '>']).next().filter(|name| *name != "tool").unwrap_or(text);
    let is_coverage_limit = text.contains("fail_under") || text.to_lowercase().contains("threshold");
    NEUTRAL_SETTING.is_match(name) && !name.contains("discover") && !is_coverage_limit
}

/// The removal of a deleted file from a list is judged by that file's tests.
fn has_removed_word(old_words: &[&str], new_words: &[&str], deleted_names: &HashSet<&str>) -> bool {
    subtract_multiset(old_words, new_words).iter().any(|word| !deleted_names.contains(get_file_name(word)))
}

fn split_words(text: &str) -> Vec<&str> {
    let is_separator = |character: char| character.is_whitespace() || ",;'\"[]()".contains(character);
    text.split(is_separator).filter(|word| !word.is_empty()).collect()
}

/// An unchanged configuration may name the directory that test files left, and the diff does not show it.
fn find_moved_test_directories(files: &[&ChangedFile], edited_settings: &str) -> Vec<DiffFinding> {
    // Cargo and Go find tests without a configured directory.
    let is_test_file =
        |file: &&&ChangedFile| has_test_file_name(&file.path) && !matches!(get_extension(&file.path), "rs" | "go");
    let mut destinations = HashMap::<&str, Vec<&str>>::new();
    for file in files.iter().filter(is_test_file).filter(|file| file.old.is_none()) {
        destinations.entry(get_file_name(&file.path)).or_default().push(&file.path);
    }
    let find_move = |file: &&ChangedFile| {
        let directory = find_test_directory(&file.path)?;
        let is_collected = |path: &&str| {
            let new_directory = find_test_directory(path).or(path.split('/').next()).unwrap_or_default();
            new_directory == directory
                || edited_settings.contains(&format!("{new_directory}/"))
                || edited_settings.lines().any(|value| value == new_directory)
        };
        let is_moved_out = !destinations.get(get_file_name(&file.path))?.iter().any(is_collected);
        let reason = format!("a file of tests was moved out of `{directory}/`, so the runner may not find it");
        is_moved_out.then(|| FindingKind::TestSelection.create_finding(file, reason))
    };
    files.iter().filter(is_test_file).filter(|file| file.new.is_none()).filter_map(find_move).collect()
}
