//! Edits to a backlog. They follow the file's own style, and leave the bytes of every other line alone.

use std::sync::LazyLock;

use regex::Regex;

use super::layout::Entry;
use super::{Backlog, NOTE, Section, words};
use crate::error::{Error, Result};
use crate::text::{self, pattern};

const MAX_ADDED_CHARACTERS: usize = 8000;

/// What could start a heading, an item, a fence, a link or HTML.
static OPENS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[-+*#>=_`~|]|[\\<\[]"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\s*)([0-9]+)([.)](?:\s|$))"));

impl Backlog {
    /// In Completed its box is ticked. `note` goes at the end of its first line, in place of any earlier note.
    pub fn move_item(&mut self, key: &str, to: Section, at_top: bool, note: Option<&str>) -> Result<()> {
        let place = self.place(key)?;
        let entry = &self.layout.entries[place];
        let (saved, lines) = (&self.document.saved, self.document.lines());
        let (first, nested) = (lines[entry.lines.start], &lines[entry.lines.start + 1..entry.lines.end]);
        let rest = self.without(entry).with_section(to);
        let bullet = rest.bullet(to, at_top).unwrap_or_else(|| first.text[..entry.bullet].to_owned());
        let checkbox = match (to, entry.section) {
            (Section::Completed, _) if self.uses_boxes() => self.ticked(),
            (_, Section::Completed) if entry.mark.is_some() => "[ ] ",
            _ => &first.text[entry.bullet..entry.words],
        };
        let mut moved = saved.encode(&format!("{bullet}{checkbox}"));

        // Before a comment that goes on to the next line, the note stays in sight.
        let mut old_note = first.prose.len()..first.prose.len();
        old_note = note.and(NOTE.find_at(first.text, entry.words)).map_or(old_note, |found| found.range());
        moved.extend(saved.part(first.start + entry.words..first.start + old_note.start));
        if let Some(note) = note {
            let note = escaped(&text::one_line(note, 500)).replace('(', "\\(").replace(')', "\\)");
            moved.extend(saved.encode(&format!(" (takim: {note})")));
        }

        // Nested lines stay under the item's words, unless some of them never were.
        let is_aligned =
            nested.iter().all(|line| line.text.is_empty() || line.text.starts_with(&" ".repeat(entry.bullet)));
        let (old, new) = if is_aligned { (entry.bullet, bullet.chars().count()) } else { (0, 0) };
        let mut from = first.start + old_note.end;
        for line in nested.iter().filter(|line| !line.text.is_empty()) {
            moved.extend(saved.part(from..line.start));
            moved.extend(saved.encode(&" ".repeat(new)));
            from = line.start + old;
        }
        moved.extend(saved.part(from..lines[entry.lines.end - 1].before_break));
        let text = self.items[place].text.clone();
        self.adopt(rest.with(to, at_top, &moved), to, &text, Some(place)).map(drop)
    }

    /// Adds `text` as one item at the end of `section`, and returns its key. None of it can become a heading or an item.
    pub fn add(&mut self, section: Section, text: &str) -> Result<String> {
        let text = text::plain(&text::shorten(&text::tidy(text), MAX_ADDED_CHARACTERS));
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let lines = Vec::from_iter(lines.skip_while(|line| !line.contains(char::is_alphanumeric)).map(escaped));
        let rest = Self::of(self.to_bytes()).with_section(section);
        let elsewhere = [Section::Bugs, Section::Queue].into_iter().filter_map(|other| self.bullet(other, true));
        let unnumbered = elsewhere.into_iter().find(|bullet| !NUMBER.is_match(bullet));
        let bullet = rest.bullet(section, false).or(unnumbered).unwrap_or("- ".into());
        let beside = self.layout.open_entries(section).pop();
        let checkbox = match beside.map_or(self.uses_boxes(), |entry| entry.mark.is_some()) {
            true if section == Section::Completed => self.ticked(),
            true => "[ ] ",
            false => "",
        };
        let between = format!("{}{}", self.document.saved.line_break(), " ".repeat(bullet.chars().count()));
        let item = self.document.saved.encode(&format!("{bullet}{checkbox}{}", lines.join(&between)));
        self.adopt(rest.with(section, false, &item), section, &lines.join("\n"), None)
    }

    /// Takes `edited` for its own, and returns the item's key, if it reads as meant: one item is new in `section`, with
    /// the words of `text`, and all but the one that `moved` are as they were.
    /// An open fence can swallow what follows it.
    fn adopt(&mut self, edited: Self, section: Section, text: &str, moved: Option<usize>) -> Result<String> {
        let reading = |backlog: &Self| {
            let all = backlog.items.iter().zip(&backlog.layout.entries);
            Vec::from_iter(all.map(|(item, entry)| (entry.section, words(&item.text), item.checked)))
        };
        let (mut before, mut after) = (reading(self), reading(&edited));
        moved.into_iter().for_each(|place| drop(before.remove(place)));
        let place = before.iter().zip(&after).take_while(|(before, after)| before == after).count();
        let new = (place < after.len()).then(|| after.remove(place));
        let is_it = new.is_some_and(|(at, read, _)| at == section && read == words(text));
        if !is_it || before != after {
            return Err(Error::failed(format!("cannot put the item under {} in the backlog", section.name()))
                .hint("Give the item some words, and close any code fence or comment that is left open."));
        }
        *self = edited;
        Ok(self.items[place].key.clone())
    }

    /// An item between two blank lines takes one of them along.
    fn without(&self, entry: &Entry) -> Self {
        let lines = self.document.lines();
        let is_blank = |index: usize| lines.get(index).is_none_or(|line| line.text.is_empty());
        let takes_blank = is_blank(entry.lines.start - 1) && is_blank(entry.lines.end);
        let before = &lines[entry.lines.start - 1 - usize::from(takes_blank)];
        let last = &lines[entry.lines.end - 1];
        let ends_file = last.before_break == last.end;
        Self::of(self.document.saved.spliced(if ends_file { before.before_break } else { before.end }..last.end, &[]))
    }

    /// `item` is whole lines, without the last one's break.
    fn with(&self, section: Section, at_top: bool, item: &[u8]) -> Self {
        let (lines, entries) = (self.document.lines(), self.layout.open_entries(section));
        let is_loose = matches!(entries[..], [first, second, ..] if lines[second.lines.start - 1].text.is_empty() && first.lines.end + 1 == second.lines.start);
        let breaks =
            |blank: bool| self.document.saved.encode(&self.document.saved.line_break().repeat(1 + usize::from(blank)));
        let after = |line: usize, blank| (lines[line].before_break, [&breaks(blank), item].concat());
        let part = self.layout.parts.iter().find(|part| part.section == section);
        Self::of(match (entries.first().zip(entries.last()), part) {
            (Some((first, _)), _) if at_top => {
                let at = lines[first.lines.start].start;
                self.document.saved.spliced(at..at, &[item, &breaks(is_loose)].concat())
            }
            (Some((_, last)), _) => {
                let (at, new) = after(last.lines.end - 1, is_loose);
                self.document.saved.spliced(at..at, &new)
            }
            (None, Some(part)) => match part.placeholder.map(|line| &lines[line]) {
                Some(none) => self.document.saved.spliced(none.start..none.before_break, item),
                None => {
                    let (at, new) = after(part.last, part.last > part.heading || self.is_airy());
                    self.document.saved.spliced(at..at, &new)
                }
            },
            (None, None) => self.to_bytes(),
        })
    }

    /// Adds the heading if it is missing: before the section that should follow it, or else at the end.
    fn with_section(self, section: Section) -> Self {
        if self.has(section) {
            return self;
        }
        let (lines, parts, eol) = (self.document.lines(), &self.layout.parts, self.document.saved.line_break());
        let next = parts.iter().find(|part| part.section > section);
        let like = next.or(parts.last());
        let is_upper = like.is_some_and(|part| !lines[part.heading].prose.contains(char::is_lowercase));
        let name = if is_upper { section.name().to_uppercase() } else { section.name().into() };
        let heading = format!("{} {name}", "#".repeat(like.map_or(2, |part| part.level)));
        let (at, new) = match (next, lines.last()) {
            (Some(part), _) => (lines[part.heading].start, format!("{heading}{eol}{eol}")),
            (None, Some(last)) if !last.text.is_empty() => (last.before_break, format!("{eol}{eol}{heading}")),
            (None, last) => {
                (last.map_or(0, |last| last.before_break), format!("{}{heading}", last.map_or("", |_| eol)))
            }
        };
        let new = if lines.is_empty() { new + eol } else { new };
        Self::of(self.document.saved.spliced(at..at, &self.document.saved.encode(&new)))
    }

    /// The indent and bullet of the item that a new one would stand beside. No other item is renumbered.
    fn bullet(&self, section: Section, at_top: bool) -> Option<String> {
        let lines = self.document.lines();
        let entries = self.layout.open_entries(section);
        let of = |entry: &&Entry| &lines[entry.lines.start].text[..entry.bullet];
        let (first, last) = (of(entries.first()?), of(entries.last()?));
        let counts_up = entries.len() == 1 || first != last;
        let next = |parts: &regex::Captures| {
            let number = parts[2].parse::<u32>().map_or(1, |number| number + u32::from(counts_up));
            format!("{}{number}{}", &parts[1], &parts[3])
        };
        Some(if at_top { first.to_owned() } else { NUMBER.replace(last, next).into_owned() })
    }

    fn uses_boxes(&self) -> bool {
        self.items.is_empty() || self.layout.entries.iter().any(|entry| entry.mark.is_some())
    }

    fn ticked(&self) -> &'static str {
        if self.layout.entries.iter().any(|entry| entry.mark.as_deref() == Some("X")) { "[X] " } else { "[x] " }
    }

    /// Whether the file leaves a blank line between a heading and its items.
    fn is_airy(&self) -> bool {
        let lines = self.document.lines();
        self.layout.entries.first().is_none_or(|entry| lines[entry.lines.start - 1].text.is_empty())
    }
}

fn escaped(line: &str) -> String {
    NUMBER.replace(&OPENS.replace_all(line, r"\$0"), r"$1$2\$3").into_owned()
}
