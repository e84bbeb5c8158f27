//! Briefs: finding the seven fields in one that a person wrote, and composing one.

use std::path::Path;
use std::sync::LazyLock;

use super::document::{Document, heading};
use super::slug::fold;
use super::source::Source;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Goal,
    Evidence,
    Scope,
    Boundaries,
    DoneWhen,
    ReturnFormat,
    UsersWords,
}

impl Field {
    pub const ALL: [Self; 7] = [
        Self::Goal,
        Self::Evidence,
        Self::Scope,
        Self::Boundaries,
        Self::DoneWhen,
        Self::ReturnFormat,
        Self::UsersWords,
    ];

    /// English, Turkish, and then the short forms that AgentChef's briefs use.
    fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Goal => &["Goal", "Hedef"],
            Self::Evidence => &["Evidence", "Kanıt"],
            Self::Scope => &["Write scope", "Yazma kapsamı", "Scope", "Kapsam"],
            Self::Boundaries => &["Boundaries", "Sınırlar"],
            Self::DoneWhen => &["Done when", "Bitti kriteri"],
            Self::ReturnFormat => &["Return format", "Dönüş biçimi", "Dönüş"],
            Self::UsersWords => &["User's words", "Kullanıcının özgün cümlesi", "User words"],
        }
    }

    pub fn name(self) -> &'static str {
        self.labels()[0]
    }

    /// `Goal`, `Hedef`, `Goal (Hedef)` and `Goal / Hedef` are all the goal.
    fn labelled(label: &str) -> Option<Self> {
        static LABELS: LazyLock<Vec<(String, Field)>> = LazyLock::new(|| {
            let of = |field: Field| field.labels().iter().map(move |label| (letters(label), field));
            Field::ALL.into_iter().flat_map(of).collect()
        });
        let named = |typed: &str| {
            let typed = letters(typed);
            LABELS.iter().find(|(label, _)| *label == typed).map(|(_, field)| *field)
        };
        let field = named(label.split(['(', '/']).next().filter(|label| label.len() < 80)?)?;
        let other = label.split_once('/').filter(|_| !label.contains('('));
        other.is_none_or(|(_, other)| named(other) == Some(field)).then_some(field)
    }
}

fn letters(label: &str) -> String {
    fold(label).replace(|c: char| !c.is_alphanumeric(), "")
}

#[derive(Debug, Clone, PartialEq)]
pub struct Brief {
    /// All of it, with whatever else its author wrote.
    pub text: String,
    fields: [String; 7],
}

impl Brief {
    pub fn read(file: &Path) -> Result<Self> {
        Ok(Self::parse(&Source::read(file)?.text))
    }

    pub fn parse(text: &str) -> Self {
        let mut fields: [String; 7] = Default::default();
        // The field being read, and the level of the deepest heading that ends it.
        let mut open: Option<(Field, usize)> = None;
        let document = Document::new(text.into());
        let lines = document.lines();
        for (index, line) in lines.iter().enumerate() {
            let mut content = line.prose.trim();
            // A rule under a field's one line of text would make an underlined heading of it.
            let level = heading(&lines, index).filter(|_| content.starts_with('#')).map(|(level, _)| level);
            if line.is_code {
                content = line.text.trim();
            // A label that comes again is content, as when the return format lists "Evidence".
            } else if let Some((field, rest)) = label(content).filter(|(field, _)| fields[*field as usize].is_empty()) {
                (open, content) = (Some((field, level.unwrap_or(6))), rest);
            } else if level.zip(open).is_some_and(|(level, (_, deepest))| level <= deepest) {
                open = None;
            }
            if let Some((field, _)) = open.filter(|_| !says_nothing(content)) {
                fields[field as usize].extend([content, "\n"]);
            }
        }
        Self { text: text.trim().to_owned(), fields }
    }

    /// `fields` are in the order of `Field::ALL`.
    pub(super) fn compose(fields: [String; 7]) -> Self {
        let sections = Field::ALL.map(|field| format!("## {}\n\n{}", field.name(), fields[field as usize]));
        Self { text: sections.join("\n\n"), fields }
    }

    pub fn field(&self, field: Field) -> &str {
        self.fields[field as usize].trim()
    }

    /// The fields that are absent or empty.
    pub fn missing(&self) -> Vec<Field> {
        Field::ALL.into_iter().filter(|field| self.field(*field).is_empty()).collect()
    }

    /// Names each missing field.
    pub fn check(&self, file: &Path) -> Result<()> {
        let missing = self.missing();
        let Some(first) = missing.first() else { return Ok(()) };
        let names = Vec::from_iter(missing.iter().map(|field| format!("{} ({})", field.name(), field.labels()[1])));
        Err(Error::input(format!("{} is missing: {}", file.display(), names.join(", ")))
            .hint(format!("Give each a heading with text under it, or a line such as \"{}: …\".", first.name())))
    }
}

/// A blank line, a rule, an underline, an empty bullet or a code fence.
fn says_nothing(line: &str) -> bool {
    let is_fence = line.starts_with("~~~") || (line.starts_with("```") && !line.trim_start_matches('`').contains('`'));
    is_fence || (line != "**" && line.chars().all(|c| c.is_whitespace() || "-=_*+#".contains(c)))
}

/// The field that `line` starts, and the rest of the line.
fn label(line: &str) -> Option<(Field, &str)> {
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || "#-+•◦▪●–.)".contains(c));
    let line = line.strip_prefix("* ").unwrap_or(line).trim_start();
    let inner = line.trim_start_matches(['*', '_']);
    let emphasis = &line[..line.len() - inner.len()];
    let colon = [':', '：'];
    if !emphasis.is_empty()
        && let Some((head, rest)) = inner.split_once(emphasis)
        && !(head.ends_with(' ') && rest.ends_with(emphasis))
        && let Some(field) = Field::labelled(head)
    {
        let rest = rest.trim_start();
        let rest = if rest.starts_with('(') { rest.split_once(colon).map_or(rest, |(_, rest)| rest) } else { rest };
        return Some((field, rest.trim_start_matches([':', '：', '-', '–', '—']).trim()));
    }
    let inner = inner.strip_suffix(emphasis).unwrap_or(inner);
    let (head, rest) = inner.split_once(colon).unwrap_or((inner, ""));
    Some((Field::labelled(head)?, rest.trim()))
}
