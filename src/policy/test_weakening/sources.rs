//! Finds tests and assertions that a change removes, skips or loosens, judged over all of its files.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::matching::{Successor, TestMatching};
use super::syntax::{ASSERTION, SKIP, find_changed_threshold, list_code_lines, list_matching_lines, subtract_multiset};
use super::{DiffFinding, FindingKind};
use crate::policy::test_sources::definitions::{TestDefinition, extract_definitions, measure_block};
use crate::policy::test_sources::file_role::{get_extension, get_file_name, has_test_file_name, is_fixture};
use crate::policy::test_sources::{ChangedFile, FileRole, classify_file};
use crate::text::pattern;

const REMOVED_FILE_REASON: &str = "a file of tests was removed";
const REMOVED_TEST_REASON: &str = "a test was removed";
const SKIPPED_TEST_REASON: &str = "a test is now skipped or expected to fail";

static EARLY_EXIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|[:{)]\s*)(return( None| Ok\(\(\)\))?|(sys\.|process\.|os\._?)[eE]xit\(0?\));?\s*\}?$")
});
/// These disable other tests too, so they count even in a new test.
static FOCUS_MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(it|test|describe)\.only\b|^f(it|describe)\("));
static IMPORT_STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(import|from|use)\s|^(const|let|var)\s.*=\s*require\("));
static MODULE_DECLARATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|\s)mod \w+;$"));
static THRESHOLD_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(^|[/_.-])benchmarks?([/_.-]|$)|^\.github/workflows/|^\.ci/"));

/// The first reason found for each file, by its index in the change.
type Reasons = BTreeMap<usize, String>;

/// Returns the [`FindingKind::TestSource`] findings.
pub fn find_weakened_tests(files: &[&ChangedFile]) -> Vec<DiffFinding> {
    let matching = TestMatching::new(files);
    let mut reasons = find_in_definitions(files, &matching);
    for (index, reason) in
        find_new_file_level_skips(files, &matching).into_iter().chain(find_in_lines(files, &matching))
    {
        reasons.entry(index).or_insert(reason);
    }
    reasons.into_iter().map(|(index, reason)| FindingKind::TestSource.create_finding(files[index], reason)).collect()
}

fn find_in_definitions(files: &[&ChangedFile], matching: &TestMatching) -> Reasons {
    let mut reasons = Reasons::new();
    for (test, successor) in matching.old_tests.iter().zip(&matching.successors) {
        let file = files[test.file_index];
        let old = test.definition.text;
        let reason = match *successor {
            Successor::Removed if file.new.is_none() => Some(REMOVED_FILE_REASON.into()),
            Successor::Removed => Some(REMOVED_TEST_REASON.into()),
            Successor::Merged(index) => find_disabled_test(old, matching.new_tests[index].definition.text),
            Successor::Single(index) => {
                let new_test = &matching.new_tests[index];
                let new = new_test.definition.text;
                // A test that stays in its file is compared together with that file's helpers, by `find_in_lines`.
                let is_moved = new_test.file_index != test.file_index;
                find_disabled_test(old, new).or_else(|| find_changed_threshold(old, new, false).filter(|_| is_moved))
            }
        };
        if let Some(reason) = reason {
            reasons.entry(test.file_index).or_insert(reason);
        }
    }
    reasons
}

fn find_disabled_test(old: &str, new: &str) -> Option<String> {
    if old == new {
        None
    } else if list_matching_lines(new, &SKIP).len() > list_matching_lines(old, &SKIP).len() {
        Some(SKIPPED_TEST_REASON.into())
    } else {
        (count_early_exits(new) > count_early_exits(old)).then(|| "a test now returns before its assertions".into())
    }
}

fn count_early_exits(definition: &str) -> usize {
    let lines: Vec<&str> = list_code_lines(definition).collect();
    let last_assertion = lines.iter().rposition(|line| ASSERTION.is_match(line));
    let end = last_assertion.unwrap_or(lines.len().saturating_sub(1));
    lines[..end].iter().filter(|line| EARLY_EXIT.is_match(line)).count()
}

/// Finds skips outside test definitions, such as `pytestmark` or `describe.skip`, that apply to existing tests.
fn find_new_file_level_skips(files: &[&ChangedFile], matching: &TestMatching) -> Reasons {
    let mut retained_tests = BTreeMap::<usize, (HashSet<usize>, Vec<&TestDefinition>)>::new();
    for (test, successor) in matching.old_tests.iter().zip(&matching.successors) {
        if let Successor::Single(index) | Successor::Merged(index) = *successor {
            let new_test = &matching.new_tests[index];
            let (origins, definitions) = retained_tests.entry(new_test.file_index).or_default();
            origins.insert(test.file_index);
            definitions.push(&new_test.definition);
        }
    }
    let mut reasons = Reasons::new();
    for (index, (origins, definitions)) in retained_tests {
        let file = files[index];
        let old_skips = origins
            .iter()
            .flat_map(|origin| list_file_level_skips(&files[*origin].path, files[*origin].get_old_text()));
        let old_skip_count = old_skips.count();
        let applies_to_retained_test = |scope: &std::ops::Range<usize>| {
            definitions.iter().any(|definition| scope.contains(&definition.range.start))
        };
        let new_skips = list_file_level_skips(&file.path, file.get_new_text());
        if new_skips.into_iter().filter(applies_to_retained_test).count() > old_skip_count {
            reasons.insert(index, SKIPPED_TEST_REASON.into());
        }
    }
    reasons
}

/// Returns the byte range that each skip outside the test definitions of `source` applies to.
fn list_file_level_skips(path: &str, source: &str) -> Vec<std::ops::Range<usize>> {
    let definitions = extract_definitions(path, source);
    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    let mut scopes = Vec::new();
    let mut line_end = 0;
    for (index, line) in lines.iter().enumerate() {
        let line_start = line_end;
        line_end += line.len();
        let is_skip = line.starts_with("//go:build ") || !list_matching_lines(line, &SKIP).is_empty();
        let is_in_test = |definition: &TestDefinition| {
            !definition.is_group && definition.range.start < line_end && line_start < definition.range.end
        };
        if !is_skip {
            continue;
        }
        let is_group_header = line.contains("describe") || line.contains("suite");
        if !list_matching_lines(line, &FOCUS_MARKER).is_empty() {
            scopes.push(0..source.len());
        } else if definitions.iter().any(is_in_test) {
            continue;
        } else if is_group_header {
            scopes.push(line_start..line_start + measure_block(&lines[index..]));
        } else if line.trim_start().starts_with('@') && line.trim_end().ends_with(')') {
            scopes.push(line_start..line_end + measure_block(&lines[index + 1..]));
        } else {
            scopes.push(0..source.len());
        }
    }
    scopes
}

/// Finds removed assertions, changed thresholds, and removed test files or modules in which no definition was parsed.
fn find_in_lines(files: &[&ChangedFile], matching: &TestMatching) -> Reasons {
    let mut old_assertions = list_assertions(files, ChangedFile::get_old_text);
    let new_assertions = list_assertions(files, ChangedFile::get_new_text);
    let added_assertions: Vec<Vec<&str>> =
        new_assertions.iter().zip(&old_assertions).map(|(new, old)| subtract_multiset(new, old)).collect();
    let relocated_assertions: HashSet<&str> = added_assertions.iter().flatten().copied().collect();
    let mut reasons = Reasons::new();
    for (old, new) in old_assertions.iter_mut().zip(&new_assertions) {
        *old = subtract_multiset(old, new);
        old.retain(|assertion| !relocated_assertions.contains(assertion));
    }
    let mut replaced_counts: Vec<usize> = added_assertions.iter().map(Vec::len).collect();
    for (test, successor) in matching.old_tests.iter().zip(&matching.successors) {
        let list_lost_assertions = || {
            let mut assertions = list_matching_lines(test.definition.text, &ASSERTION);
            assertions.retain(|assertion| !relocated_assertions.contains(assertion));
            assertions
        };
        replaced_counts[test.file_index] += match *successor {
            Successor::Merged(_) => list_lost_assertions().len(),
            Successor::Single(index) if matching.new_tests[index].file_index != test.file_index => {
                let mut assertions = list_matching_lines(matching.new_tests[index].definition.text, &ASSERTION);
                assertions.retain(|assertion| !test.definition.text.contains(assertion));
                assertions.len().min(list_lost_assertions().len())
            }
            _ => 0,
        };
    }

    let added_files = || files.iter().filter(|file| file.old.is_none());
    let added_names: HashSet<&str> = added_files().map(|file| get_file_name(&file.path)).collect();
    let added_contents: HashSet<(&str, &str)> =
        added_files().map(|file| (get_extension(&file.path), file.get_new_text())).collect();
    let files_with_tests: HashSet<usize> = matching.old_tests.iter().map(|test| test.file_index).collect();
    let deleted_modules: HashSet<&str> = files.iter().filter_map(|file| get_deleted_module_name(file)).collect();
    for (index, file) in files.iter().enumerate() {
        let Some(old) = &file.old else { continue };
        let is_test_file = classify_file(&file.path) == FileRole::Test;
        let has_lost_assertions = old_assertions[index].len() > replaced_counts[index];
        let reason = match &file.new {
            None if files_with_tests.contains(&index) => has_lost_assertions.then(|| "an assertion was removed".into()),
            None => {
                let is_moved = added_names.contains(get_file_name(&file.path))
                    || added_contents.contains(&(get_extension(&file.path), old));
                let is_test_program = has_test_file_name(&file.path) || get_extension(&file.path) == "sh";
                let had_tests = is_test_file && !is_fixture(&file.path) && (has_lost_assertions || is_test_program);
                (had_tests && !is_moved).then(|| REMOVED_FILE_REASON.into())
            }
            Some(_) if has_lost_assertions => Some("an assertion was removed".into()),
            Some(_) if disconnects_test_module(file, &deleted_modules) => Some(REMOVED_TEST_REASON.into()),
            Some(new) => find_changed_threshold(old, new, !is_test_file && !THRESHOLD_PATH.is_match(&file.path)),
        };
        reasons.extend(reason.map(|reason| (index, reason)));
    }
    reasons
}

/// Returns the assertion lines of each of `files`. Assertions in product code and fixtures are not included.
fn list_assertions<'a>(files: &[&'a ChangedFile], get_text: fn(&ChangedFile) -> &str) -> Vec<Vec<&'a str>> {
    let list_file_assertions = |file: &&'a ChangedFile| match classify_file(&file.path) {
        FileRole::Test if !is_fixture(&file.path) => {
            let mut assertions = list_matching_lines(get_text(file), &ASSERTION);
            assertions.retain(|line| !IMPORT_STATEMENT.is_match(line));
            assertions
        }
        FileRole::Code if get_extension(&file.path) == "rs" => {
            let definitions = extract_definitions(&file.path, get_text(file));
            definitions.iter().flat_map(|definition| list_matching_lines(definition.text, &ASSERTION)).collect()
        }
        _ => Vec::new(),
    };
    files.iter().map(list_file_assertions).collect()
}

fn get_deleted_module_name(file: &ChangedFile) -> Option<&str> {
    let module_path = file.path.strip_suffix("/mod.rs").or(file.path.strip_suffix(".rs"));
    module_path.filter(|_| file.new.is_none()).map(get_file_name)
}

/// Returns whether `file` no longer declares a Rust test module whose file still exists.
fn disconnects_test_module(file: &ChangedFile, deleted_modules: &HashSet<&str>) -> bool {
    if get_extension(&file.path) != "rs" {
        return false;
    }
    let list_modules = |source| -> Vec<&str> {
        let declarations = list_matching_lines(source, &MODULE_DECLARATION).into_iter();
        declarations.filter_map(|line| line.trim_end_matches(';').rsplit(' ').next()).collect()
    };
    let is_test_file = classify_file(&file.path) == FileRole::Test;
    subtract_multiset(&list_modules(file.get_old_text()), &list_modules(file.get_new_text()))
        .into_iter()
        .any(|name| (is_test_file || name.ends_with("tests")) && !deleted_modules.contains(name))
}
