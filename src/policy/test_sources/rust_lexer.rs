//! Splits Rust source into the tokens needed to find the boundaries of items.

/// A word, literal, doc comment or single punctuation character.
#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The byte offset of `text` in the source.
    pub start: usize,
}

impl Token<'_> {
    /// Returns the byte offset after the token.
    pub fn get_end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Returns whether this is a doc comment for the item that follows it.
    pub fn is_outer_doc_comment(&self) -> bool {
        is_outer_doc_comment(self.text)
    }
}

/// Returns the tokens of `source`, without whitespace and without comments other than outer doc comments.
///
/// An unterminated literal or comment extends to the end of `source`.
pub fn tokenize(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => measure_block_comment(rest),
            '"' => measure_quoted_literal(rest, b'"'),
            '\'' => measure_character_or_lifetime(rest),
            _ if is_word_character(first) => measure_word_or_raw_string(rest),
            _ => first.len_utf8(),
        };
        let text = &rest[..length];
        let is_comment = text.starts_with("//") || text.starts_with("/*");
        if !first.is_whitespace() && (!is_comment || is_outer_doc_comment(text)) {
            tokens.push(Token { text, start });
        }
        start += length;
    }
    tokens
}

/// Returns the index of the bracket that closes `tokens[open_index]`, or the last index if there is none.
pub fn find_closing_bracket(tokens: &[Token], open_index: usize) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().skip(open_index) {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return index;
        }
    }
    tokens.len().saturating_sub(1)
}

fn is_outer_doc_comment(text: &str) -> bool {
    let is_line_comment = text.starts_with("///") && !text.starts_with("////");
    let is_block_comment = text.starts_with("/**") && !text.starts_with("/***") && text != "/**/";
    is_line_comment || is_block_comment
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn measure_block_comment(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut depth = 0;
    let mut index = 0;
    while index < bytes.len() {
        match &bytes[index..] {
            [b'/', b'*', ..] => depth += 1,
            [b'*', b'/', ..] => depth -= 1,
            _ => {
                index += 1;
                continue;
            }
        }
        index += 2;
        if depth == 0 {
            return index;
        }
    }
    text.len()
}

fn measure_quoted_literal(text: &str, quote: u8) -> usize {
    let mut index = 1;
    while let Some(&byte) = text.as_bytes().get(index) {
        if byte == quote {
            return index + 1;
        }
        index += if byte == b'\\' { 2 } else { 1 };
    }
    text.len()
}

/// For a lifetime, returns the length of the apostrophe alone.
fn measure_character_or_lifetime(text: &str) -> usize {
    let is_character = text.starts_with("'\\") || text.chars().nth(2) == Some('\'');
    if is_character { measure_quoted_literal(text, b'\'') } else { 1 }
}

fn measure_word_or_raw_string(text: &str) -> usize {
    let word_length = text.find(|character| !is_word_character(character)).unwrap_or(text.len());
    let (word, rest) = text.split_at(word_length);
    if !matches!(word, "r" | "br" | "cr") {
        return word_length;
    }
    let after_hashes = rest.trim_start_matches('#');
    let Some(content) = after_hashes.strip_prefix('"') else { return word_length };
    let terminator = format!("\"{}", &rest[..rest.len() - after_hashes.len()]);
    content.find(&terminator).map_or(text.len(), |index| text.len() - content.len() + index + terminator.len())
}
