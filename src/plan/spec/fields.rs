//! What a spec says of itself: its labelled lines and its title.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Status, files};
use crate::engine::Scope;
use crate::error::{Error, Result};
use crate::plan::document::{Document, Line, heading};
use crate::plan::paths::QUOTES;
use crate::plan::slug::fold;
use crate::text::{self, pattern};

const DONE: &[&str] = &["done", "implemented", "complete", "completed", "merged", "landed", "shipped", "finished"];
const DEPENDS: &[&str] = &["depends on", "depends", "dependson", "dependencies", "blocked by"];
/// Of all the dependency lines together.
const MAX_DEPENDS_BYTES: usize = 10_000;

/// `**Label:**`, `- Label:`, `## Label:` or `| Label |` at the start of a line.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[^\pL\pN|`(\[]*?([*_]{0,2})(\pL[\pL _-]{0,30}?)(?: \([^()]*\))?([*_]{0,2}) ?[:：]([*_]{0,2})|\s*\|[\s*_]*(\pL[\pL -]{0,30}?)[\s*_:]*\|)",
    )
});
/// A bold label that follows another field on its line.
static LATER_LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\s|·•]+\*\*(\pL[\pL -]{0,30}?)(?::\*\*|\*\*:)"));
static BEFORE_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:~~.*?~~|\[[ xX]\]|:\w+:|[^\pL\pN])*"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\pL\pM\pN]+(?:-+[\pL\pM\pN]+)*\??"));

pub struct Fields<'a> {
    document: &'a Document,
    lines: Vec<Line<'a>>,
    fields: Vec<Field>,
}

struct Field {
    /// In lower case, with spaces between its words.
    label: String,
    line: usize,
    /// What follows the label on its line.
    value: Range<usize>,
    /// Whether the lines below may go on with it.
    runs_on: bool,
}

impl<'a> Fields<'a> {
    pub fn of(document: &'a Document) -> Self {
        let lines = document.lines();
        let mut fields = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            let mut add = |label: &str, value: Range<usize>| {
                let runs_on = value.end == line.prose.len();
                let value = trimmed(&document.prose, line.start + value.start..line.start + value.end);
                let label = fold(label.trim()).replace(['_', '-'], " ");
                fields.push(Field { label, line: index, value, runs_on });
            };
            let Some(parts) = line.prose.contains([':', '：', '|']).then(|| LABEL.captures(line.prose)).flatten()
            else {
                if let Some((_, words)) = heading(&lines, index) {
                    add(words.trim_matches(|c: char| !c.is_alphabetic()), line.prose.len()..line.prose.len());
                }
                continue;
            };
            let mut from = parts[0].len();
            if let Some(label) = parts.get(5) {
                let is_head = lines.get(index + 1).is_some_and(|next| next.is_table_rule());
                if !is_head || line.prose.matches('|').count() <= 3 {
                    add(label.as_str(), from..line.prose[from..].find('|').map_or(line.prose.len(), |at| from + at));
                }
                continue;
            }
            let (mut label, mut end) = (parts.get(2).map_or("", |label| label.as_str()), line.prose.len());
            if parts[3].is_empty() && parts[4].is_empty() {
                end = line.prose.strip_suffix(&parts[1]).map_or(end, str::len).max(from);
            }
            while let Some(next) = LATER_LABEL.captures_at(&line.prose[..end], from) {
                add(label, from..next.get_match().start());
                (label, from) = (next.get(1).map_or("", |label| label.as_str()), next.get_match().end());
            }
            add(label, from..end);
        }
        Self { document, lines, fields }
    }

    /// Where the status is written. A `Status` heading has it on the next line.
    pub fn status_place(&self) -> Option<Range<usize>> {
        let field = self.fields.iter().find(|field| field.label == "status")?;
        let below = || {
            let line = self.below(field).next()?;
            Some(trimmed(&self.document.prose, line.start + line.bullet().unwrap_or(0)..line.end))
        };
        Some(field.value.clone()).filter(|value| !value.is_empty()).or_else(below).or(Some(field.value.clone()))
    }

    /// Where the word that counts is, after any mark or struck-out word.
    pub fn status_word(&self) -> Option<Range<usize>> {
        let place = self.status_place()?;
        let start = place.start + BEFORE_WORD.find(&self.document.prose[place.clone()])?.end();
        Some(start..start + WORD.find(&self.document.prose[start..place.end])?.end())
    }

    /// Returns the status from the word that counts to its end, or all of it if it has no word.
    pub fn get_status_value(&self) -> Option<&'a str> {
        let range = self.status_place()?;
        let start = self.status_word().map_or(range.start, |word| word.start);
        Some(&self.document.prose[start..range.end])
    }

    pub fn status(&self) -> Option<Status> {
        let (place, prose) = (self.status_place()?, &self.document.prose);
        let word = self.status_word().unwrap_or(place.end..place.end);
        let rest = &prose[word.end..place.end];
        // A copied template still has all its choices: `open / in-progress / done`.
        let is_choice = rest.trim_start().starts_with(['/', '|']) && rest.matches(['/', '|']).count() > 1;
        Some(match &*fold(&prose[word]) {
            "open" if !is_choice => Status::Open,
            word if DONE.contains(&word) && !is_choice => Status::Done,
            _ => Status::Other(text::one_line(prose[place].trim_matches(QUOTES), 200)),
        })
    }

    pub fn title(&self) -> Option<String> {
        let top = (0..self.lines.len()).find_map(|index| heading(&self.lines, index).filter(|(level, _)| *level == 1));
        let labelled = self.fields.iter().find(|field| field.label == "title" && !field.value.is_empty());
        let labelled = labelled.map(|field| self.document.prose[field.value.clone()].trim_matches(QUOTES));
        top.map(|(_, words)| words).or(labelled).map(|title| text::one_line(title, 200))
    }

    pub fn dependencies(&self) -> Result<Vec<String>> {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        for field in self.fields.iter().filter(|field| DEPENDS.contains(&&*field.label)) {
            let line = self.whole(field);
            bytes += field.label.len() + line.len();
            if bytes > MAX_DEPENDS_BYTES {
                return Err(Error::input(format!("its dependency lines are longer than {MAX_DEPENDS_BYTES} bytes")));
            }
            lines.push(line);
        }
        Ok(lines)
    }

    pub fn files(&self) -> Vec<String> {
        files::listed(&self.lines)
    }

    /// `None` without a `Write scope:` line.
    pub fn scope(&self) -> Option<Result<Scope>> {
        let written = self.whole(self.fields.iter().find(|field| field.label == "write scope")?);
        Some(files::scope(&written))
    }

    /// A field's value with the lines that go on with it, less their bullets.
    fn whole(&self, field: &Field) -> String {
        let below = self.below(field).map(|line| line.prose[line.bullet().unwrap_or(0)..].trim());
        Vec::from_iter([&self.document.prose[field.value.clone()]].into_iter().chain(below)).join("\n")
    }

    fn below(&self, field: &Field) -> impl Iterator<Item = &Line<'a>> {
        let own = self.lines[field.line];
        let is_empty = field.value.is_empty();
        let rest = self.lines[field.line + 1..].iter().filter(move |_| field.runs_on).take(200);
        let rest = rest.skip_while(move |line| is_empty && (line.prose.is_empty() || line.prose.starts_with("===")));
        rest.take_while(move |line| {
            let is_sibling = own.bullet().is_some() && line.bullet().is_some() && line.indent <= own.indent;
            let is_label = LABEL.is_match(line.prose) && (line.bullet().is_none() && line.indent <= own.indent);
            let ends = line.prose.is_empty() || line.is_rule() || line.prose.starts_with("# ");
            !(ends || line.prose.starts_with("##") || is_sibling || is_label)
        })
    }
}

fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let end = range.start + text[range.clone()].trim_end().len();
    end - text[range].trim().len()..end
}
