//! Tests that are in the same file as the code: Rust test items and doc tests.

use std::ops::Range;

use super::ChangedFile;
use super::doc_tests::{combine_doc_tests, list_doc_test_lines};
use super::file_role::get_extension;
use super::rust_items::{Item, is_test_only_file, parse_items};

/// Replaces a byte range of the source with `text`.
struct Edit {
    range: Range<usize>,
    text: String,
}

/// Returns `code_source` with its test items and doc tests replaced by those of `test_source`, or `None` if that
/// changes nothing.
pub fn combine_inline_tests(path: &str, code_source: &str, test_source: &str) -> Option<String> {
    let with_doc_tests = combine_doc_tests(path, code_source, test_source);
    combine_test_items(path, with_doc_tests.as_deref().unwrap_or(code_source), test_source).or(with_doc_tests)
}

/// Returns `code_source` with its `#[cfg(test)]` items and `#[test]` functions replaced by those of `test_source`.
///
/// Test items in a module or `impl` block that `code_source` does not have are omitted. Returns `None` if `path` is not
/// a Rust file, or if both sources have the same test items.
fn combine_test_items(path: &str, code_source: &str, test_source: &str) -> Option<String> {
    if get_extension(path) != "rs" || code_source == test_source {
        return None;
    }
    if is_test_only_file(test_source) && (code_source.is_empty() || is_test_only_file(code_source)) {
        return Some(test_source.to_owned());
    }
    let code_items = parse_items(code_source);
    let test_items = parse_items(test_source);
    if list_test_texts(&code_items, code_source) == list_test_texts(&test_items, test_source) {
        return None;
    }
    let mut edits = plan_edits(&code_items, code_source.len(), &test_items.iter().collect::<Vec<_>>(), test_source);
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut combined = String::new();
    let mut offset = 0;
    for edit in edits {
        combined.push_str(&code_source[offset..edit.range.start.max(offset)]);
        combined.push_str(&edit.text);
        offset = edit.range.end.max(offset);
    }
    combined.push_str(&code_source[offset..]);
    Some(combined)
}

/// Returns whether the Rust test items or the Rust or Python doc tests of `file` changed.
pub(super) fn changes_inline_tests(file: &ChangedFile) -> bool {
    let old_text = file.get_old_text();
    let new_text = file.get_new_text();
    let is_rust_test_file =
        get_extension(&file.path) == "rs" && (is_test_only_file(old_text) || is_test_only_file(new_text));
    is_rust_test_file
        || list_doc_test_lines(&file.path, old_text) != list_doc_test_lines(&file.path, new_text)
        || combine_test_items(&file.path, old_text, new_text).is_some()
}

fn list_test_texts<'a>(items: &[Item], source: &'a str) -> Vec<&'a str> {
    let list_item_texts = |item: &Item| {
        if item.is_test_item { vec![&source[item.range.clone()]] } else { list_test_texts(&item.children, source) }
    };
    items.iter().flat_map(list_item_texts).collect()
}

/// Returns the edits for one scope of the code, which has `code_items` and ends at byte offset `scope_end`.
fn plan_edits(code_items: &[Item], scope_end: usize, test_items: &[&Item], test_source: &str) -> Vec<Edit> {
    let mut remaining_items = test_items.to_vec();
    let mut edits = Vec::new();
    for code_item in code_items {
        let is_counterpart =
            |item: &&Item| item.header == code_item.header && item.is_test_item == code_item.is_test_item;
        if code_item.is_test_item {
            let counterpart =
                remaining_items.iter().position(is_counterpart).map(|index| remaining_items.remove(index));
            let text = counterpart.map_or("", |item| &test_source[item.range.clone()]);
            edits.push(Edit { range: code_item.range.clone(), text: text.to_owned() });
        } else if let Some(body_end) = code_item.body_end {
            // A type may have several `impl` blocks with one header. The first receives the test items of all.
            let counterparts = remaining_items.extract_if(.., |item| is_counterpart(item));
            let children: Vec<&Item> = counterparts.flat_map(|item| &item.children).collect();
            edits.extend(plan_edits(&code_item.children, body_end, &children, test_source));
        }
    }
    for item in remaining_items.into_iter().filter(|item| item.is_test_item) {
        let text = &test_source[item.range.clone()];
        // A macro is visible only after its definition.
        let defines_macros = item.header.starts_with("macro_rules") || text.contains("#[macro_use]");
        let offset = code_items.first().filter(|_| defines_macros).map_or(scope_end, |first| first.range.start);
        edits.push(Edit { range: offset..offset, text: format!("\n{text}\n") });
    }
    edits
}
