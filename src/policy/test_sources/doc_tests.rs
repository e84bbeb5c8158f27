//! Doc tests: the code blocks of Rust's doc comments, and the `>>>` examples of Python's docstrings.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::file_role::get_extension;
use crate::text::pattern;

static ITEM_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(pub(\([^)]*\))? |async |const |unsafe )*(fn|struct|enum|trait|mod|type|macro_rules!|def|class) (?<name>\w+)",
    )
});

struct DocTest<'a> {
    /// The name of the documented item. It is empty for a module's own documentation.
    owner: &'a str,
    /// Line indexes, without the closing fence.
    lines: Range<usize>,
}

/// Returns the trimmed lines of the doc tests in `source`, without comment markers. Rust's include their opening fences.
pub(super) fn list_doc_test_lines<'a>(path: &str, source: &'a str) -> Vec<&'a str> {
    let lines: Vec<&str> = source.lines().collect();
    let test_lines = list_doc_tests(path, &lines).into_iter().flat_map(|test| &lines[test.lines]);
    test_lines.map(|line| strip_doc_comment(line).unwrap_or(line.trim())).collect()
}

/// Returns `code_source` with each doc test replaced by the one that `test_source` has at the same position of the same
/// item, or `None` if that changes nothing.
pub(super) fn combine_doc_tests(path: &str, code_source: &str, test_source: &str) -> Option<String> {
    let mut lines: Vec<&str> = code_source.lines().collect();
    let test_lines: Vec<&str> = test_source.lines().collect();
    let mut counterparts = list_doc_tests(path, &test_lines);
    let mut replacements = Vec::new();
    for test in list_doc_tests(path, &lines) {
        if let Some(index) = counterparts.iter().position(|counterpart| counterpart.owner == test.owner) {
            replacements.push((test.lines, &test_lines[counterparts.remove(index).lines]));
        }
    }
    replacements.retain(|(range, replacement)| lines[range.clone()] != **replacement);
    if replacements.is_empty() {
        return None;
    }
    for (range, replacement) in replacements.into_iter().rev() {
        lines.splice(range, replacement.iter().copied());
    }
    Some(lines.join("\n") + "\n")
}

fn list_doc_tests<'a>(path: &str, lines: &[&'a str]) -> Vec<DocTest<'a>> {
    match get_extension(path) {
        "rs" => list_rust_doc_tests(lines),
        "py" => list_python_doc_tests(lines),
        _ => Vec::new(),
    }
}

fn strip_doc_comment(line: &str) -> Option<&str> {
    let line = line.trim_start();
    line.strip_prefix("///").or(line.strip_prefix("//!")).map(str::trim)
}

fn find_item_name(line: &str) -> Option<&str> {
    Some(ITEM_NAME.captures(line)?.name("name")?.as_str())
}

fn list_rust_doc_tests<'a>(lines: &[&'a str]) -> Vec<DocTest<'a>> {
    let mut tests = Vec::new();
    let mut index = 0;
    while index < lines.len() {
        let Some(tags) = strip_doc_comment(lines[index]).and_then(|comment| comment.strip_prefix("```")) else {
            index += 1;
            continue;
        };
        let is_content = |line: &&&str| strip_doc_comment(line).is_some_and(|comment| !comment.starts_with("```"));
        let end = index + 1 + lines[index + 1..].iter().take_while(is_content).count();
        let is_rust = tags.trim_start_matches('`').split(',').map(str::trim).any(|tag| {
            matches!(tag, "" | "rust" | "ignore" | "no_run" | "should_panic" | "compile_fail")
                || tag.starts_with("edition")
        });
        if is_rust {
            let documents_module = lines[index].trim_start().starts_with("//!");
            let owner = if documents_module { None } else { lines[end..].iter().find_map(|line| find_item_name(line)) };
            tests.push(DocTest { owner: owner.unwrap_or_default(), lines: index..end });
        }
        index = end + 1;
    }
    tests
}

fn list_python_doc_tests<'a>(lines: &[&'a str]) -> Vec<DocTest<'a>> {
    let ends_example = |line: &str| line.is_empty() || line.starts_with("\"\"\"") || line.starts_with("'''");
    let mut tests = Vec::new();
    let mut owner = "";
    let mut index = 0;
    while index < lines.len() {
        if lines[index].trim_start().starts_with(">>>") {
            let end = index + lines[index..].iter().take_while(|line| !ends_example(line.trim())).count();
            tests.push(DocTest { owner, lines: index..end });
            index = end;
        } else {
            owner = find_item_name(lines[index]).unwrap_or(owner);
            index += 1;
        }
    }
    tests
}

#[cfg(test)]
mod tests {
    use super::combine_doc_tests;

    #[test]
    fn edited_doc_test_is_swapped_and_the_code_and_other_doc_tests_stay() {
        let rust = |example: &str, body: &str| {
            format!(
                "//! ```\n//! intro();\n//! ```\n/// ```\n/// {example}\n/// ```\n#[inline]\npub fn add() {{ {body} }}\n"
            )
        };
        let new_item = "/// ```\n/// other();\n/// ```\nfn other() {}\n";
        let combined = combine_doc_tests("lib.rs", &(rust("loose();", "new") + new_item), &rust("strict();", "old"));
        assert_eq!(combined, Some(rust("strict();", "new") + new_item));
        assert_eq!(combine_doc_tests("lib.rs", &rust("same();", "new"), &rust("same();", "old")), None);

        let python =
            |example: &str, body: &str| format!("def add():\n    '''\n    >>> {example}\n    3\n    '''\n    {body}\n");
        let combined = combine_doc_tests("calc.py", &python("add(3, 0)", "new"), &python("add(1, 2)", "old"));
        assert_eq!(combined, Some(python("add(1, 2)", "new")));
    }
}
