//! Finds the items of a Rust file, and tells test items from the others.

use std::ops::Range;

use super::rust_lexer::{Token, find_closing_bracket, tokenize};

/// Items nested deeper than this are not parsed, which bounds the recursion.
const MAX_NESTING_DEPTH: usize = 32;
const ITEM_KEYWORDS: [&str; 10] = ["fn", "mod", "impl", "trait", "struct", "enum", "union", "use", "static", "type"];

/// An item in a file, an inline module, an `impl` block or a trait.
#[derive(Debug)]
pub struct Item<'a> {
    /// The byte range in the source, including attributes and doc comments.
    pub range: Range<usize>,
    /// The tokens between the attributes and the body, which identify the item across versions of the file.
    pub header: String,
    /// The word after the item's keyword.
    pub name: &'a str,
    /// Whether it has `#[test]` or an equivalent attribute.
    pub is_test_function: bool,
    /// Whether it exists only for tests.
    pub is_test_item: bool,
    pub children: Vec<Item<'a>>,
    /// The byte offset of the closing brace, for an item that can have children.
    pub body_end: Option<usize>,
}

/// Returns the top-level items of `source`. Invalid source gives a best-effort result.
pub fn parse_items(source: &str) -> Vec<Item<'_>> {
    parse_scope(&tokenize(source), 0)
}

/// Returns whether `source` starts with `#![cfg(test)]`, possibly after other inner attributes.
pub fn is_test_only_file(source: &str) -> bool {
    let tokens = tokenize(source);
    let mut index = 0;
    while starts_with_tokens(&tokens[index..], &["#", "!", "["]) {
        let end = find_closing_bracket(&tokens, index + 2);
        if requires_test_configuration(&tokens[index + 3..=end]) {
            return true;
        }
        index = end + 1;
    }
    false
}

fn parse_scope<'a>(mut tokens: &[Token<'a>], depth: usize) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    while !tokens.is_empty() {
        let token_count = if starts_with_tokens(tokens, &["#", "!", "["]) {
            find_closing_bracket(tokens, 2) + 1
        } else {
            let (item, token_count) = parse_item(tokens, depth);
            items.push(item);
            token_count
        };
        tokens = &tokens[token_count..];
    }
    items
}

/// Returns the item at the start of `tokens`, which must not be empty, and its token count.
fn parse_item<'a>(tokens: &[Token<'a>], depth: usize) -> (Item<'a>, usize) {
    let mut attributes = Vec::new();
    let mut header_start = 0;
    while let Some(token) = tokens.get(header_start) {
        if starts_with_tokens(&tokens[header_start..], &["#", "["]) {
            let end = find_closing_bracket(tokens, header_start + 1);
            attributes.push(&tokens[header_start + 2..=end]);
            header_start = end;
        } else if !token.is_outer_doc_comment() {
            break;
        }
        header_start += 1;
    }

    let header_end = find_token(tokens, header_start, &["{", ";"]);
    let header: Vec<&str> = tokens.iter().take(header_end).skip(header_start).map(|token| token.text).collect();
    let find_word = |words: &[&str]| header.iter().position(|word| words.contains(word));
    let assignment_index = find_word(&["="]).unwrap_or(header.len());
    let type_index = find_word(&[":"]).unwrap_or(assignment_index);
    let keyword_index = find_word(&ITEM_KEYWORDS).filter(|index| *index < type_index).or(find_word(&["const"]));
    let keyword = keyword_index.map_or("", |index| header[index]);
    let name = keyword_index.and_then(|index| header.get(index + 1).copied()).unwrap_or_default();

    let has_body = tokens[header_end].text == "{" && !matches!(keyword, "use" | "static" | "type" | "const");
    let last_index =
        if has_body { find_closing_bracket(tokens, header_end) } else { find_token(tokens, header_end, &[";"]) };
    let is_scope = has_body && matches!(keyword, "mod" | "impl" | "trait") && last_index > header_end;
    let children = if is_scope && depth < MAX_NESTING_DEPTH {
        parse_scope(&tokens[header_end + 1..last_index], depth + 1)
    } else {
        Vec::new()
    };

    let is_test_function = attributes.iter().any(|attribute| is_test_attribute(attribute));
    let is_test_module = keyword == "mod"
        && name.split('_').any(|word| matches!(word, "test" | "tests"))
        && children.iter().any(|child| child.is_test_function);
    let is_conditional = attributes.iter().any(|attribute| requires_test_configuration(attribute));
    let item = Item {
        range: tokens[0].start..tokens[last_index].get_end(),
        header: header.join(" "),
        name,
        is_test_function,
        is_test_item: is_test_function || is_test_module || is_conditional,
        children,
        body_end: is_scope.then_some(tokens[last_index].start),
    };
    (item, last_index + 1)
}

/// Returns the index of the first of `texts` outside brackets from `start`, or the last index if there is none.
fn find_token(tokens: &[Token], start: usize, texts: &[&str]) -> usize {
    let mut index = start;
    while let Some(token) = tokens.get(index) {
        if texts.contains(&token.text) {
            return index;
        }
        if matches!(token.text, "(" | "[" | "{") {
            index = find_closing_bracket(tokens, index);
        }
        index += 1;
    }
    tokens.len() - 1
}

fn starts_with_tokens(tokens: &[Token], texts: &[&str]) -> bool {
    tokens.iter().take(texts.len()).map(|token| token.text).eq(texts.iter().copied())
}

/// `attribute` is the tokens after `#[`.
fn is_test_attribute(attribute: &[Token]) -> bool {
    let last_segment = attribute.iter().take_while(|token| !matches!(token.text, "(" | "]" | "=")).last();
    last_segment.is_some_and(|token| {
        matches!(token.text, "test" | "bench" | "rstest" | "test_case" | "quickcheck") || token.text.ends_with("_test")
    })
}

/// Recognises `cfg(test)` and `cfg(all(…, test, …))`. `attribute` is the tokens after `#[`.
fn requires_test_configuration(attribute: &[Token]) -> bool {
    starts_with_tokens(attribute, &["cfg", "(", "test", ")"])
        || (starts_with_tokens(attribute, &["cfg", "(", "all", "("])
            && attribute[find_token(attribute, 4, &["test"])].text == "test")
}
