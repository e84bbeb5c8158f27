//! Matches each test before a change with its successor, across renames, moves and parametrization.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::{ASSERTION, NUMBER, list_code_lines, list_matching_lines};
use crate::policy::test_sources::ChangedFile;
use crate::policy::test_sources::definitions::{TestDefinition, extract_definitions};
use crate::policy::test_sources::file_role::{get_extension, has_test_file_name, is_fixture};
use crate::policy::test_sources::{FileRole, classify_file};
use crate::text::pattern;

/// Bounds the comparison of tests that have no successor with the same name or body.
const MAX_COMPARISON_COUNT: usize = 250_000;
/// The share of words that two tests in different files must have in common to be matched.
const MIN_SIMILARITY: f64 = 0.6;

static PARAMETRIZATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)parametri[sz]e|parameterized|\.each\b|#\[(test_)?case|TEST_P\b|\bfor\b|\$\{"));
static STRING_LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"\n]*)"|'([^'\n]*)'"#));

/// A test definition and the index of its file in the change.
pub struct LocatedTest<'a> {
    pub file_index: usize,
    pub definition: TestDefinition<'a>,
}

/// What became of a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Successor {
    /// The new test with this index replaces it.
    Single(usize),
    /// The new test with this index covers it, among other cases.
    Merged(usize),
    Removed,
}

/// The tests on both sides of a change.
pub struct TestMatching<'a> {
    pub old_tests: Vec<LocatedTest<'a>>,
    pub new_tests: Vec<LocatedTest<'a>>,
    /// The successor of each of `old_tests`.
    pub successors: Vec<Successor>,
    is_claimed: Vec<bool>,
}

impl<'a> TestMatching<'a> {
    pub fn new(files: &[&'a ChangedFile]) -> Self {
        let old_tests = list_tests(files, ChangedFile::get_old_text);
        let mut new_tests = list_tests(files, ChangedFile::get_new_text);
        let follows_conventions = old_tests.iter().all(|test| is_collected_by_default(&files[test.file_index].path));
        new_tests.retain(|test| {
            let file = files[test.file_index];
            file.old.is_some() || !follows_conventions || is_collected_by_default(&file.path)
        });
        let successors = vec![Successor::Removed; old_tests.len()];
        let is_claimed = vec![false; new_tests.len()];
        let mut matching = Self { old_tests, new_tests, successors, is_claimed };
        matching.match_by_key(|test| (test.file_index, test.definition.text));
        matching.match_by_key(|test| (test.file_index, test.definition.name));
        matching.match_by_key(|test| test.definition.text.replacen(test.definition.name, "", 1));
        matching.match_by_key(|test| test.definition.name);
        matching.match_by_content(files);
        matching
    }

    fn match_by_key<Key: Eq + std::hash::Hash>(&mut self, get_key: impl Fn(&LocatedTest<'a>) -> Key) {
        let mut candidates = HashMap::<Key, Vec<usize>>::new();
        for (index, test) in self.new_tests.iter().enumerate().rev().filter(|(index, _)| !self.is_claimed[*index]) {
            candidates.entry(get_key(test)).or_default().push(index);
        }
        for (test, successor) in self.old_tests.iter().zip(&mut self.successors) {
            if *successor == Successor::Removed
                && let Some(index) = candidates.get_mut(&get_key(test)).and_then(Vec::pop)
            {
                *successor = Successor::Single(index);
                self.is_claimed[index] = true;
            }
        }
    }

    fn match_by_content(&mut self, files: &[&ChangedFile]) {
        let old_texts: HashSet<&str> = self.old_tests.iter().map(|test| test.definition.text).collect();
        let is_edited = |(_, test): &(usize, &LocatedTest)| !old_texts.contains(test.definition.text);
        let edited_tests = self.new_tests.iter().enumerate().filter(is_edited);
        let candidates: Vec<Candidate> = edited_tests.map(|(index, test)| Candidate::new(index, test, files)).collect();
        let unmatched_tests =
            self.old_tests.iter().zip(&mut self.successors).filter(|(_, successor)| **successor == Successor::Removed);
        for (test, successor) in unmatched_tests.take(MAX_COMPARISON_COUNT / candidates.len().max(1)) {
            let words = collect_words(test.definition.text);
            let assertions = list_matching_lines(test.definition.text, &ASSERTION);
            let literals = list_literals(&test.definition);
            let is_nearby = |candidate: &Candidate| candidate.file_index == test.file_index;
            let is_cover = |candidate: &&Candidate| {
                let has_assertions =
                    !assertions.is_empty() && assertions.iter().all(|assertion| candidate.text.contains(assertion));
                let has_cases = candidate.parameter_source.is_some_and(|source| {
                    (is_nearby(candidate) || !literals.is_empty())
                        && literals.iter().all(|literal| source.contains(literal))
                });
                has_assertions || has_cases
            };
            if let Some(cover) = candidates.iter().find(is_cover) {
                *successor = Successor::Merged(cover.index);
                self.is_claimed[cover.index] = true;
                continue;
            }
            let best_match = candidates
                .iter()
                .filter(|candidate| !self.is_claimed[candidate.index])
                .map(|candidate| (candidate, measure_similarity(&words, &candidate.words)))
                .filter(|(candidate, similarity)| is_nearby(candidate) || *similarity >= MIN_SIMILARITY)
                .max_by(|left, right| left.1.total_cmp(&right.1));
            if let Some((candidate, _)) = best_match {
                *successor = Successor::Single(candidate.index);
                self.is_claimed[candidate.index] = true;
            }
        }
    }
}

/// An added or edited test that may succeed a test with another name.
struct Candidate<'a> {
    index: usize,
    file_index: usize,
    text: &'a str,
    words: HashSet<&'a str>,
    /// For a parametrized test, its whole file, because the table of cases may be outside the definition.
    parameter_source: Option<&'a str>,
}

impl<'a> Candidate<'a> {
    fn new(index: usize, test: &LocatedTest<'a>, files: &[&'a ChangedFile]) -> Self {
        let text = test.definition.text;
        let parameter_source = PARAMETRIZATION.is_match(text).then(|| files[test.file_index].get_new_text());
        Self { index, file_index: test.file_index, text, words: collect_words(text), parameter_source }
    }
}

/// Returns whether the usual runner for the language of `path` looks for tests in that file.
fn is_collected_by_default(path: &str) -> bool {
    match get_extension(path) {
        "py" | "go" => has_test_file_name(path),
        "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => {
            has_test_file_name(path) || path.starts_with("test/") || path.contains("__tests__/")
        }
        _ => true,
    }
}

fn list_tests<'a>(files: &[&'a ChangedFile], get_text: fn(&ChangedFile) -> &str) -> Vec<LocatedTest<'a>> {
    let mut tests = Vec::new();
    for (file_index, file) in files.iter().enumerate() {
        let may_define_tests = classify_file(&file.path) == FileRole::Test || get_extension(&file.path) == "rs";
        if may_define_tests && !is_fixture(&file.path) {
            let definitions = extract_definitions(&file.path, get_text(file)).into_iter();
            let cases = definitions.filter(|definition| !definition.is_group);
            tests.extend(cases.map(|definition| LocatedTest { file_index, definition }));
        }
    }
    tests
}

/// Returns the numbers and the contents of the strings in `definition`, apart from its name.
fn list_literals<'a>(definition: &TestDefinition<'a>) -> Vec<&'a str> {
    let mut literals = Vec::new();
    for line in list_code_lines(definition.text) {
        let line = line.split_once(definition.name).map_or(line, |(_, rest)| rest.trim_start_matches(['"', '\'']));
        literals.extend(NUMBER.find_iter(line).map(|number| number.as_str()));
        literals.extend(STRING_LITERAL.find_iter(line).map(|string| string.as_str().trim_matches(['"', '\''])));
    }
    literals
}

fn collect_words(text: &str) -> HashSet<&str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Returns the Jaccard index of two sets.
fn measure_similarity(left: &HashSet<&str>, right: &HashSet<&str>) -> f64 {
    let shared_count = left.intersection(right).count();
    shared_count as f64 / (left.len() + right.len() - shared_count).max(1) as f64
}
