//! Extracts the definitions of tests from a source file.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::file_role::get_extension;
use super::rust_items::{Item, parse_items};
use crate::text::pattern;

/// Bounds the search for a multi-line decorator, and for the title after a `test.each` table.
const MAX_PREAMBLE_LINE_COUNT: usize = 500;
/// Bounds the text of one definition, so that unbalanced quotes cannot make extraction quadratic.
const MAX_BLOCK_LINE_COUNT: usize = 5000;

/// The source of one test, or of a group such as a `describe` block.
#[derive(Debug, Clone)]
pub struct TestDefinition<'a> {
    /// The function name or title.
    pub name: &'a str,
    /// The whole block, with its decorators or attributes.
    pub text: &'a str,
    /// The byte range of `text` in the file.
    pub range: Range<usize>,
    pub is_group: bool,
}

static PYTHON_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:async\s+)?def\s+(test\w*)"));
static GO_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^func\s+(?:\([^)]*\)\s*)?((?:Test|Fuzz|Example)\w*)\s*\("));
static C_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x)^\s*(?:
            (?:TYPED_)?TEST(?:_[FP])?\s*\(\s*\w+\s*,\s*(\w+)
          | (?:\w*TEST_CASE\w*|SCENARIO)\s*\((?:[^"]*"([^"]*)"|\s*(\w+))
          | (?:static\s+)?(?:void|int)\s+(test_\w+)\s*\([^;]*(?:$|\{)
        )"#,
    )
});
static JVM_METHOD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:void|fun)\s+(?:(\w+)|`([^`]+)`)\s*\("));
static JVM_TEST_MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"@\w*Test|\bvoid\s+test"));
static CMAKE_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*add_test\s*\(\s*(?:NAME\s+)?([^\s)]+)"));
static JAVASCRIPT_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*(?:await\s+)?(?:t\.)?[xf]?(?<function>it|test|specify|describe|suite)(?<modifiers>(?:\.\w+)*)\s*[(`]")
});
static JAVASCRIPT_TITLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\(\s*(?:'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`([^`]*)`)"#));

/// Returns the tests that `source` defines, in source order. The extension of `path` selects the language.
pub fn extract_definitions<'a>(path: &str, source: &'a str) -> Vec<TestDefinition<'a>> {
    let extension = get_extension(path);
    let header_pattern: &Regex = match extension {
        "rs" => return extract_rust_definitions(&parse_items(source), source),
        "py" => &PYTHON_TEST,
        "go" => &GO_TEST,
        "c" | "cc" | "cpp" | "cxx" | "cu" => &C_TEST,
        "java" | "kt" => &JVM_METHOD,
        "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => &JAVASCRIPT_TEST,
        _ if extension == "cmake" || path.ends_with("CMakeLists.txt") => &CMAKE_TEST,
        _ => return Vec::new(),
    };
    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    let mut definitions = Vec::new();
    let mut line_start = 0;
    for (index, line) in lines.iter().enumerate() {
        let header_start = line_start;
        line_start += line.len();
        if is_comment(line) || !header_pattern.is_match(line) {
            continue;
        }
        let Some(header) = header_pattern.captures(line) else { continue };
        let range = header_start - measure_decorators(&lines[..=index])..header_start + measure_block(&lines[index..]);
        let text = &source[range.clone()];
        let name = match header.name("modifiers") {
            Some(modifiers) => find_javascript_title(&source[header_start + modifiers.end()..range.end]),
            None => header.iter().skip(1).flatten().next().map(|name| name.as_str()),
        };
        let is_helper_method = matches!(extension, "java" | "kt") && !JVM_TEST_MARKER.is_match(text);
        let is_group =
            header.name("function").is_some_and(|function| matches!(function.as_str(), "describe" | "suite"))
                || header.name("modifiers").is_some_and(|modifiers| modifiers.as_str().contains("describe"));
        if let Some(name) = name.filter(|_| !is_helper_method) {
            definitions.push(TestDefinition { name, text, range, is_group });
        }
    }
    definitions
}

/// Returns whether `line` is a comment in any supported language.
pub fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("//") || (line.starts_with('#') && !line.starts_with("#[") && !line.starts_with("#!["))
}

/// Returns the byte length of the indented block that `lines[0]` opens, without trailing comments and whitespace.
pub fn measure_block(lines: &[&str]) -> usize {
    let Some(header) = lines.first() else { return 0 };
    let header_indentation = measure_indentation(header);
    let mut open_delimiter = None;
    let mut offset = 0;
    let mut length = 0;
    for (index, line) in lines.iter().enumerate().take(MAX_BLOCK_LINE_COUNT) {
        let content = line.trim();
        let indentation = measure_indentation(line);
        let is_ignored = open_delimiter.is_none() && (content.is_empty() || is_comment(line));
        if !is_ignored {
            let is_bracket = indentation == header_indentation && content.starts_with([')', ']', '}', '{', '`']);
            let is_inside = index == 0 || open_delimiter.is_some() || indentation > header_indentation || is_bracket;
            if !is_inside {
                break;
            }
            length = offset + line.trim_end().len();
            let is_unbalanced = |delimiter: &&str| line.matches(*delimiter).count() % 2 == 1;
            open_delimiter = match open_delimiter {
                Some(delimiter) => Some(delimiter).filter(|delimiter| !is_unbalanced(delimiter)),
                None => ["\"\"\"", "'''", "`"].into_iter().find(is_unbalanced),
            };
        }
        offset += line.len();
    }
    length
}

fn measure_indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Returns the byte length of the decorators or annotations above the last of `lines`.
fn measure_decorators(lines: &[&str]) -> usize {
    let Some((header, preceding_lines)) = lines.split_last() else { return 0 };
    let header_indentation = measure_indentation(header);
    let mut distance = 0;
    let mut length = 0;
    for line in preceding_lines.iter().rev().take(MAX_PREAMBLE_LINE_COUNT) {
        distance += line.len();
        let content = line.trim();
        let is_aligned = measure_indentation(line) == header_indentation;
        let is_continuation = content.is_empty()
            || is_comment(line)
            || measure_indentation(line) > header_indentation
            || (is_aligned && content.starts_with([')', ']']));
        if is_aligned && content.starts_with('@') && !JVM_METHOD.is_match(line) {
            length = distance;
        } else if !is_continuation {
            break;
        }
    }
    length
}

/// `arguments` starts at the first argument list. The title of `test.each(table)(title)` is in the second.
fn find_javascript_title(arguments: &str) -> Option<&str> {
    let later_lists = arguments.match_indices('(').filter(|(index, _)| arguments[..*index].ends_with([')', '`']));
    let mut list_starts = std::iter::once(0).chain(later_lists.map(|(index, _)| index)).take(MAX_PREAMBLE_LINE_COUNT);
    let title = list_starts.find_map(|start| JAVASCRIPT_TITLE.captures(&arguments[start..]))?;
    title.iter().skip(1).flatten().next().map(|title| title.as_str())
}

fn extract_rust_definitions<'a>(items: &[Item<'a>], source: &'a str) -> Vec<TestDefinition<'a>> {
    let mut definitions = Vec::new();
    for item in items {
        if item.is_test_function {
            let range = item.range.clone();
            definitions.push(TestDefinition { name: item.name, text: &source[range.clone()], range, is_group: false });
        }
        definitions.extend(extract_rust_definitions(&item.children, source));
    }
    definitions
}
