//! A Markdown file as lines, with its code and comments told from its prose.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::text::{Saved, pattern};

#[derive(Debug, Clone)]
pub struct Document {
    pub saved: Saved,
    /// The text with blanks in place of fenced code and comments. The offsets are the same.
    pub prose: String,
    code: Vec<Range<usize>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    /// Where its line break starts.
    pub before_break: usize,
    /// Where the next line starts.
    pub end: usize,
    /// In columns.
    pub indent: usize,
    /// Without the spaces and line break at its end.
    pub text: &'a str,
    pub prose: &'a str,
    pub is_code: bool,
}

static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ {0,3}(?:(#{1,6})\s+|(#{2,6}))(.*?)(?:\s+#+)?$"));
static TRAILING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?mR)\t[ \t]*$"));
static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+•◦▪●–]|[0-9]{1,9}[.)])(?:\s+|$)"));

impl Document {
    pub fn new(bytes: Vec<u8>) -> Self {
        let saved = Saved::new(bytes);
        let (prose, code) = prose(&saved.text);
        Self { saved, prose, code }
    }

    pub fn lines(&self) -> Vec<Line<'_>> {
        let mut end = 0;
        let lines = self.saved.text.split_inclusive('\n').map(|line| {
            let (start, text) = (end, line.trim_end());
            end += line.len();
            let next_code = self.code.get(self.code.partition_point(|code| code.end <= start));
            Line {
                start,
                before_break: start + line.trim_end_matches(['\r', '\n']).len(),
                end,
                indent: text.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum(),
                text,
                prose: self.prose[start..end].trim_end(),
                is_code: next_code.is_some_and(|code| code.start < end),
            }
        });
        lines.collect()
    }
}

/// With the places of the fenced code.
fn prose(text: &str) -> (String, Vec<Range<usize>>) {
    let mut bytes = text.as_bytes().to_vec();
    let (mut seen, mut code) = (0, Vec::new());
    // The parser takes a fence with a tab after it for code.
    let spaced = TRAILING.replace_all(text, |found: &regex::Captures| found[0].replace('\t', " "));
    for (event, range) in Parser::new(&spaced).into_offset_iter() {
        let mut hidden = Vec::new();
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                code.push(range.clone());
                hidden.push(range);
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let from = range.start.max(seen).min(range.end);
                for start in text[from..range.end].match_indices("<!--").map(|(at, _)| from + at) {
                    if start >= seen {
                        seen = text[start..range.end].find("-->").map_or(range.end, |at| start + at + 3);
                        hidden.push(start..seen);
                    }
                }
            }
            _ => {}
        }
        for range in hidden {
            bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
    }
    (String::from_utf8_lossy(&bytes).into_owned(), code)
}

/// The level and the words of the heading on line `index`, written with `#` or underlined.
pub fn heading<'a>(lines: &[Line<'a>], index: usize) -> Option<(usize, &'a str)> {
    let line = lines[index];
    if let Some(parts) = line.prose.trim_start().starts_with('#').then(|| HEADING.captures(line.prose)).flatten() {
        return Some((parts.get(1).or(parts.get(2))?.len(), parts.get(3)?.as_str()));
    }
    let under = lines.get(index + 1)?.prose;
    let level = ['=', '-'].iter().position(|mark| under.len() >= 3 && under.chars().all(|c| c == *mark))?;
    let stands_alone = index == 0 || lines[index - 1].prose.is_empty();
    (stands_alone && !line.prose.is_empty() && line.indent < 2 && line.bullet().is_none())
        .then_some((level + 1, line.prose))
}

impl Line<'_> {
    /// Three or more of `-`, `*`, `_` or `=`, and nothing else.
    pub fn is_rule(&self) -> bool {
        let only = |mark| self.prose.chars().all(|c| c == mark || c == ' ') && self.prose.matches(mark).count() >= 3;
        ['-', '*', '_', '='].into_iter().any(only)
    }

    /// The line under a table's head.
    pub fn is_table_rule(&self) -> bool {
        self.prose.contains('|') && self.prose.contains('-') && self.prose.chars().all(|c| "|-: ".contains(c))
    }

    /// The length of a list item's indent, its bullet or number, and the space after it.
    pub fn bullet(&self) -> Option<usize> {
        let found = BULLET.find(self.text).filter(|_| BULLET.is_match(self.prose) && !self.is_rule())?;
        Some(found.end().min(self.prose.len()))
    }
}
