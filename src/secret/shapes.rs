//! Finds the byte ranges of text that has the shape of a known token, for redaction.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{KNOWN, SHAPES};

const PRIVATE_KEY_HEADER: &str = r"-----BEGIN (?:[A-Z0-9]+ )*PRIVATE KEY(?: BLOCK)?-----";
/// A shorter run of base64 is taken for a word, unless the key's footer follows it.
const MIN_KEY_LINE_LENGTH: usize = 16;

/// All shapes in one pass. `starts_word` replaces their leading `\b`, which fails after an escape such as JSON's `\n`.
static ANY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let token_patterns = SHAPES[1..].iter().map(|(_, pattern)| pattern.trim_start_matches(r"\b"));
    let patterns: Vec<&str> = token_patterns.chain([PRIVATE_KEY_HEADER]).collect();
    Regex::new(&format!("(?-u){}", patterns.join("|"))).expect("valid patterns")
});

/// Returns the range of each token and of each line of a private key's body, with a description of its kind.
pub fn find_shapes(text: &[u8]) -> Vec<(Range<usize>, &'static str)> {
    let mut ranges = Vec::new();
    for found in ANY_SHAPE.find_iter(text) {
        if found.as_bytes().starts_with(b"-----") {
            ranges.extend(find_key_lines(text, found.end()).into_iter().map(|range| (range, SHAPES[0].0)));
        } else if starts_word(&text[..found.start()]) {
            let shape = KNOWN.iter().find(|(_, pattern)| pattern.is_match(found.as_bytes()));
            ranges.extend(shape.map(|(description, _)| (found.range(), *description)));
        }
    }
    ranges
}

fn starts_word(preceding: &[u8]) -> bool {
    match preceding {
        [.., b'\\', b'n' | b'r' | b't'] => true,
        // The end of a colour sequence.
        [.., b'[' | b'0'..=b'9', b'm'] => true,
        [.., byte] => !byte.is_ascii_alphanumeric() && *byte != b'_',
        [] => true,
    }
}

/// Returns the lines of base64 that follow a key's header, which ends at `offset`.
fn find_key_lines(text: &[u8], offset: usize) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = skip_line_breaks(text, offset);
    loop {
        let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let end = start + text[start..].iter().take_while(is_base64).count();
        let next_start = skip_line_breaks(text, end);
        let is_last_line = end > start && text[next_start..].starts_with(b"-----END");
        if end - start < MIN_KEY_LINE_LENGTH && !is_last_line {
            return lines;
        }
        lines.push(start..end);
        start = next_start;
    }
}

/// Skips white space, and line breaks that are escaped as in JSON.
fn skip_line_breaks(text: &[u8], mut offset: usize) -> usize {
    loop {
        let backslash_count = text[offset..].iter().take_while(|byte| **byte == b'\\').count();
        offset += match text.get(offset + backslash_count) {
            Some(b'n' | b'r') if backslash_count > 0 => backslash_count + 1,
            Some(byte) if backslash_count == 0 && byte.is_ascii_whitespace() => 1,
            _ => return offset,
        };
    }
}

#[cfg(test)]
mod tests {
    use crate::secret::Mask;

    #[test]
    fn tokens_are_redacted_after_escapes_but_not_inside_words() {
        let token = format!("ghp_{}", "a1".repeat(18));
        let mask = Mask::default();
        assert_eq!(mask.apply(&format!(r"a {token} b\n{token}")), r"a [a GitHub token] b\n[a GitHub token]");
        let word = format!("task-{}", "a1".repeat(18));
        assert_eq!(mask.apply(&word), word);
    }

    #[test]
    fn private_key_body_is_redacted_and_json_stays_valid() {
        let kind = "PRIVATE KEY";
        let key = format!("-----BEGIN {kind}-----\n{}\nAb==\n-----END {kind}-----\nnext line", "Qz09".repeat(16));
        let expected =
            format!("-----BEGIN {kind}-----\n[a private key]\n[a private key]\n-----END {kind}-----\nnext line");
        assert_eq!(Mask::default().apply(&key), expected);
        let json = serde_json::to_string(&key).unwrap();
        assert_eq!(serde_json::from_str::<String>(&Mask::default().apply(&json)).unwrap(), expected);
    }
}
