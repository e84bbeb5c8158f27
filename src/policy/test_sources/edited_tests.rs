//! Determines whether a change added, removed or edited the definition of a given test.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::ChangedFile;
use super::definitions::extract_definitions;
use super::doc_tests::list_doc_test_lines;
use super::file_role::get_extension;
use super::rust_items::{Item, parse_items};
use crate::text::pattern;

/// A part of a JavaScript title that the runner replaces with a value, or that is an escape sequence.
static TITLE_PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"%[a-zA-Z#]|\$\{[^}]*\}|\$[\w.#]+|\\."));

/// The tests whose definitions a change added, removed or edited. A lookup does not read the files again.
#[derive(Debug, Default)]
pub struct EditedTestIndex {
    paths_by_name: HashMap<String, HashSet<String>>,
    title_patterns_by_path: HashMap<String, Vec<Regex>>,
}

impl EditedTestIndex {
    /// Parses both versions of each of `files` once.
    pub fn new<'a>(files: impl IntoIterator<Item = &'a ChangedFile>) -> Self {
        let mut index = Self::default();
        for file in files {
            let old_tests = group_definitions(&file.path, file.get_old_text());
            let new_tests = group_definitions(&file.path, file.get_new_text());
            let names: HashSet<&str> = old_tests.keys().chain(new_tests.keys()).copied().collect();
            for name in names.into_iter().filter(|name| old_tests.get(name) != new_tests.get(name)) {
                index.paths_by_name.entry(name.to_owned()).or_default().insert(file.path.clone());
                if let Some(title_pattern) = compile_title_pattern(name) {
                    index.title_patterns_by_path.entry(file.path.clone()).or_default().push(title_pattern);
                }
            }
        }
        index
    }

    /// Returns the same result as [`is_test_edited`].
    pub fn is_test_edited(&self, source_name: &str, source_path: Option<&str>) -> bool {
        let matches_name = list_lookup_names(source_name)
            .filter_map(|name| self.paths_by_name.get(name))
            .any(|paths| source_path.is_none_or(|path| paths.contains(path)));
        let title_patterns = source_path.and_then(|path| self.title_patterns_by_path.get(path));
        matches_name || title_patterns.into_iter().flatten().any(|title_pattern| title_pattern.is_match(source_name))
    }
}

/// Returns whether `files` add, remove or change the definition of the test with function name or title `source_name`.
///
/// A Rust doc test has the name of the item that it documents. A title with placeholders matches only if `source_path`
/// is given. Each call searches `files`, so use [`EditedTestIndex`] for many lookups.
pub fn is_test_edited(files: &[ChangedFile], source_name: &str, source_path: Option<&str>) -> bool {
    let may_define_test = |file: &&ChangedFile| match source_path {
        Some(path) => file.path == path,
        None => list_lookup_names(source_name)
            .any(|name| file.get_old_text().contains(name) || file.get_new_text().contains(name)),
    };
    EditedTestIndex::new(files.iter().filter(may_define_test)).is_test_edited(source_name, source_path)
}

/// Returns `source_name`, and the function name in `test_add[1-2]`, `TestAdd/case` or `Suite.Add`.
fn list_lookup_names(source_name: &str) -> impl Iterator<Item = &str> {
    let qualified_name = source_name.split(['[', '/', '(']).next().filter(|name| !name.contains(' '));
    let function_name = qualified_name.and_then(|name| name.rsplit(['.', ':']).next());
    std::iter::once(source_name).chain(function_name.filter(|name| !name.is_empty() && *name != source_name))
}

/// Returns the trimmed lines of the definitions with each name.
fn group_definitions<'a>(path: &str, source: &'a str) -> HashMap<&'a str, Vec<&'a str>> {
    let mut lines_by_name = HashMap::<_, Vec<_>>::new();
    for definition in extract_definitions(path, source) {
        lines_by_name.entry(definition.name).or_default().extend(definition.text.lines().map(str::trim));
    }
    if get_extension(path) == "rs" && source.contains("```") {
        add_doc_tests(&parse_items(source), source, &mut lines_by_name);
    }
    lines_by_name
}

fn add_doc_tests<'a>(items: &[Item<'a>], source: &'a str, lines_by_name: &mut HashMap<&'a str, Vec<&'a str>>) {
    for item in items {
        let own_end = item.children.first().map_or(item.range.end, |child| child.range.start);
        let test_lines = list_doc_test_lines("lib.rs", &source[item.range.start..own_end]);
        if !test_lines.is_empty() {
            lines_by_name.entry(item.name).or_default().extend(test_lines);
        }
        add_doc_tests(&item.children, source, lines_by_name);
    }
}

fn compile_title_pattern(title: &str) -> Option<Regex> {
    let fragments: Vec<String> = TITLE_PLACEHOLDER.split(title).map(regex::escape).collect();
    if fragments.len() < 2 {
        return None;
    }
    Regex::new(&format!("(?s)^{}$", fragments.join(".*"))).ok()
}
