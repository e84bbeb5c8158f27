//! `BACKLOG.md`: its items, as the owner wrote them.

mod edit;
mod layout;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::document::{Document, Line};
use super::slug::slug;
use super::source::{MAX_BYTES, TOO_LARGE};
use crate::engine::digest;
use crate::error::{Error, Result};
use crate::text::{self, pattern};
use layout::{Entry, Layout};

const MAX_ITEMS: usize = 5000;
const MAX_DOUBTS: usize = 10;
const SHORTEN: &str = "Move old completed items to another file.";

/// What takim adds to an item's first line. It is no part of the item's text, so the key outlives it.
static NOTE: LazyLock<Regex> = LazyLock::new(|| pattern(r" \(takim: (?:[^()\\]|\\.)*\)"));
static MARKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([[:punct:]])|`([^`]*)`|\*\*|~~"));

/// In the order in which a missing one is added.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Bugs,
    Queue,
    InProgress,
    Completed,
}

impl Section {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bugs => "Bugs",
            Self::Queue => "Queue",
            Self::InProgress => "In Progress",
            Self::Completed => "Completed",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// A digest of its text, whatever its section, bullet, checkbox or note.
    pub key: String,
    /// Its first line, as plain text.
    pub title: String,
    /// With its nested lines.
    pub text: String,
    /// Fit for a branch name, and distinct within the file.
    pub slug: String,
    /// Ticked, struck through, or under a subheading such as `Fixed`.
    pub checked: bool,
}

pub struct Backlog {
    document: Document,
    layout: Layout,
    /// One for each of the layout's entries.
    items: Vec<Item>,
}

impl Backlog {
    /// So that a huge file need not be loaded to be refused.
    pub fn check_size(bytes: usize) -> Result<()> {
        if bytes > MAX_BYTES { Err(Error::input(format!("the backlog {TOO_LARGE}")).hint(SHORTEN)) } else { Ok(()) }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::check_size(bytes.len())?;
        let document = Document::new(bytes.to_vec());
        if let Some(line) = document.lines().iter().position(|line| line.text.contains('\0')) {
            let cause = format!("line {} of the backlog holds a NUL, so it is not text", line + 1);
            return Err(Error::input(cause).hint("Save it as UTF-8."));
        }
        let layout = Layout::of(&document.lines());
        if layout.entries.len() > MAX_ITEMS {
            return Err(Error::input(format!("the backlog has more than {MAX_ITEMS} items")).hint(SHORTEN));
        }
        Ok(Self::with_items(document, layout))
    }

    fn of(bytes: Vec<u8>) -> Self {
        let document = Document::new(bytes);
        let layout = Layout::of(&document.lines());
        Self::with_items(document, layout)
    }

    fn with_items(document: Document, layout: Layout) -> Self {
        let lines = document.lines();
        let mut items: Vec<Item> = layout.entries.iter().map(|entry| item(entry, &lines)).collect();

        // Of equals, the one furthest along keeps the plain name, so that working down the list renames none.
        let mut order = Vec::from_iter(0..items.len());
        order.sort_by_key(|index| std::cmp::Reverse(layout.entries[*index].section.max(Section::Queue)));
        let (mut copies, mut slugs) = (HashMap::new(), HashSet::new());
        for index in order {
            let Item { key, slug, .. } = &mut items[index];
            let copy = *copies.entry(key.clone()).and_modify(|copy| *copy += 1).or_insert(1);
            if copy > 1 {
                *key = digest(format!("{key} {copy}").as_bytes())[..key.len()].to_owned();
            }
            while !slugs.insert(slug.clone()) {
                *slug = format!("{slug}-{}", &key[..6]);
            }
        }
        Self { document, layout, items }
    }

    pub fn items(&self, section: Section) -> Vec<Item> {
        let all = self.items.iter().zip(&self.layout.entries);
        all.filter(|(_, entry)| entry.section == section).map(|(item, _)| item.clone()).collect()
    }

    pub fn find(&self, key: &str) -> Option<(Section, &Item)> {
        self.place(key).ok().map(|index| (self.layout.entries[index].section, &self.items[index]))
    }

    pub fn has(&self, section: Section) -> bool {
        self.layout.parts.iter().any(|part| part.section == section)
    }

    /// Where the owner may have written work that is not read as any.
    pub fn doubts(&self) -> Vec<String> {
        let garbled = text::garbled_line(&self.document.saved.bytes).map(|line| {
            format!("Line {line} of the backlog is not UTF-8 text, so it may be misread. Save the file as UTF-8.")
        });
        let read = [Section::Bugs, Section::Queue];
        let missing = (!read.iter().any(|section| self.has(*section)))
            .then(|| "The backlog has no `## Bugs` and no `## Queue`, and work is taken from no other section.".into());
        let empty = Vec::from_iter(read.into_iter().filter(|section| self.layout.open_entries(*section).is_empty()));
        let prose = self.layout.parts.iter().filter(|part| empty.contains(&part.section));
        let prose = prose.filter_map(|part| Some((part.prose?, part.section)));
        let boxes = self.layout.stray_boxes.iter().copied().filter(|(_, section)| read.contains(section));
        let strays = BTreeMap::from_iter(prose.chain(boxes)).into_iter().map(|(line, section)| {
            let (line, name) = (line + 1, section.name());
            format!("Line {line} of the backlog, under {name}, is no list item, so it is not taken. Start an item with `- `.")
        });
        garbled.into_iter().chain(missing).chain(strays).take(MAX_DOUBTS).collect()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.document.saved.bytes.clone()
    }

    fn place(&self, key: &str) -> Result<usize> {
        let place = self.items.iter().position(|item| item.key == key);
        place.ok_or_else(|| Error::failed("the item is no longer in the backlog, or its text has changed"))
    }
}

fn item(entry: &Entry, lines: &[Line]) -> Item {
    let first = lines[entry.lines.start];
    let mut text = NOTE.replace(&first.text[entry.words..], "").into_owned();
    for line in &lines[entry.lines.start + 1..entry.lines.end] {
        let spaces = line.text.bytes().take(first.indent).take_while(|byte| *byte == b' ').count();
        text.extend(["\n", &line.text[spaces..]]);
    }
    let shown = NOTE.replace(&first.prose[entry.words..], "");
    let title = text::one_line(&MARKUP.replace_all(&shown, "$1$2"), 200);
    let is_struck = shown.starts_with("~~") && shown.ends_with("~~");
    Item {
        key: digest(words(&text).as_bytes())[..16].to_owned(),
        slug: Some(slug(&title)).filter(|slug| !slug.is_empty()).unwrap_or("item".into()),
        checked: is_struck
            || entry.is_closed
            || entry.mark.as_ref().is_some_and(|mark| mark.contains(['x', 'X', '✓', '✔', '-'])),
        title,
        text,
    }
}

/// `text` however it is spaced and wrapped, and whether its accents were saved with their letters or apart.
fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ").nfc().collect()
}
