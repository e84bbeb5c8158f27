//! Where a backlog's sections and items are, by line.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Section;
use crate::plan::document::{Line, heading};
use crate::plan::slug::fold;
use crate::text::pattern;

static PARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[()\[\]—–:/|&]| - | and "));
static BOLD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\*\*([^*]+)\*\*:?$"));
static CLOSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[^\pL]*(?:(?:already|recently) )?(?:fixed|resolved|closed|done|completed|won.?t ?fix)(?: bugs| items)?[^\pL]*$",
    )
});
static BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[([ xX✓✔~/-]?| [xX] ?|[xX] )\](?:\s+|$|\b)"));
static STRAY_BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ ?[-*+]?(?:\[ ?\]|☐)"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[^\pL\pN]*(?:(?:currently )?(?:none|nothing|empty|n/a|no (?:known |open )?(?:bugs|issues|items))(?: (?:yet|known|open|here|so far|currently|for now|right now|at the moment|reported|in progress))*|(?:현재 )?없음|(?:şimdilik |henüz )?yok)?[^\pL\pN]*$",
    )
});

#[derive(Default)]
pub struct Layout {
    pub parts: Vec<Part>,
    pub entries: Vec<Entry>,
    /// Lines such as `-[ ] Fix it` or `☐ Fix it`, which are meant as items and are none.
    pub stray_boxes: Vec<(usize, Section)>,
}

/// One heading of a section. A file may have several for the same section.
pub struct Part {
    pub section: Section,
    pub heading: usize,
    pub level: usize,
    /// The last line with text before any subheading or rule.
    pub last: usize,
    /// A line that says there is nothing here.
    pub placeholder: Option<usize>,
    /// The first line of text that belongs to no item.
    pub prose: Option<usize>,
}

pub struct Entry {
    pub section: Section,
    pub lines: Range<usize>,
    /// Where in its first line the bullet ends, and where the checkbox does.
    pub bullet: usize,
    pub words: usize,
    /// What is between the checkbox's brackets.
    pub mark: Option<String>,
    /// It stands under a subheading such as `Fixed`.
    pub is_closed: bool,
}

impl Layout {
    pub fn of(lines: &[Line]) -> Self {
        let mut layout = Self::default();
        let headings = headings(lines);
        let named = |index: usize| headings[index].and_then(|(level, words)| Some((section(words)?, level)));
        let mut highest = [usize::MAX; 4];
        for (section, level) in (0..lines.len()).filter_map(named) {
            highest[section as usize] = highest[section as usize].min(level);
        }

        let (mut within, mut in_entry, mut is_divided) = (false, false, false);
        let mut closed_at = None;
        for (index, line) in lines.iter().enumerate() {
            let open = layout.entries.last_mut().filter(|_| in_entry);
            let is_nested = open.as_ref().is_some_and(|entry| line.indent > lines[entry.lines.start].indent + 1);
            if let Some((level, words)) = headings[index].filter(|_| !is_nested) {
                closed_at = closed_at.filter(|closed| level > *closed);
                let is_below = within && layout.parts.last().is_some_and(|part| level > part.level);
                // `### Bugs` under `## Completed` only groups what is done, if there is a higher `Bugs`.
                let starts = named(index).filter(|(section, _)| !is_below || level == highest[*section as usize]);
                let last = index + usize::from(!line.prose.contains(['#', '*']));
                layout.parts.extend(starts.map(|(section, _)| Part {
                    section,
                    heading: index,
                    level,
                    last,
                    placeholder: None,
                    prose: None,
                }));
                closed_at =
                    closed_at.or((is_below && CLOSED.is_match(words)).then_some(level)).filter(|_| starts.is_none());
                (within, in_entry, is_divided) = (starts.is_some() || is_below, false, starts.is_none());
                continue;
            }
            let Some(part) = layout.parts.last_mut().filter(|part| within && index > part.last) else { continue };
            layout.stray_boxes.extend(STRAY_BOX.is_match(line.prose).then_some((index, part.section)));
            is_divided |= line.is_rule();
            if !line.text.is_empty() && !is_divided {
                part.last = index;
            }
            if let Some(entry) = open {
                let is_adjacent = entry.lines.end == index;
                let is_comment = line.prose.is_empty() && !line.is_code;
                if line.text.is_empty() || (is_comment && !(is_nested && is_adjacent)) {
                    continue;
                }
                if is_nested || line.is_code || (is_adjacent && line.bullet().is_none() && !line.is_rule()) {
                    entry.lines.end = index + 1;
                    continue;
                }
            }
            let bullet = line.bullet();
            let checkbox = bullet
                .and_then(|bullet| BOX.captures(&line.text[bullet..line.text.floor_char_boundary(line.prose.len())]));
            let words = bullet.unwrap_or(0) + checkbox.as_ref().map_or(0, |found| found[0].len());
            let is_placeholder =
                !line.prose.is_empty() && !line.is_rule() && PLACEHOLDER.is_match(&line.prose[words..]);
            if is_placeholder
                && closed_at.is_none()
                && line.prose == line.text
                && (bullet.is_some() || line.prose.contains(char::is_alphabetic))
            {
                part.placeholder.get_or_insert(index);
            }
            let entry = bullet.filter(|_| !is_placeholder).map(|bullet| {
                let mark = checkbox.map(|found| found[1].to_owned());
                Entry {
                    section: part.section,
                    lines: index..index + 1,
                    bullet,
                    words,
                    mark,
                    is_closed: closed_at.is_some(),
                }
            });
            if bullet.is_none() && !is_placeholder && closed_at.is_none() && line.prose.contains(char::is_alphabetic) {
                part.prose.get_or_insert(index);
            }
            in_entry = entry.is_some();
            layout.entries.extend(entry);
        }
        layout
    }

    /// Those that a new item may stand beside. Under `Fixed` it would never be taken.
    pub fn open_entries(&self, section: Section) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| entry.section == section && !entry.is_closed).collect()
    }
}

/// For each line. A title such as `# Bugs and ideas` is none, where a `## Bugs` comes after it.
fn headings<'a>(lines: &[Line<'a>]) -> Vec<Option<(usize, &'a str)>> {
    let mut headings = Vec::from_iter((0..lines.len()).map(|index| heading_or_bold(lines, index)));
    let mut all = headings.iter_mut().filter(|heading| heading.is_some());
    if let Some(first) = all.next()
        && let Some((1, title)) = *first
    {
        let rest = Vec::from_iter(all.filter_map(|heading| *heading));
        let named = section(title);
        if rest.iter().all(|(level, _)| *level > 1) && rest.iter().any(|(_, words)| section(words) == named) {
            *first = None;
        }
    }
    headings
}

fn heading_or_bold<'a>(lines: &[Line<'a>], index: usize) -> Option<(usize, &'a str)> {
    let bold = || Some((6, BOLD.captures(lines[index].prose)?.get(1)?.as_str()));
    heading(lines, index).or_else(|| bold().filter(|(_, words)| section(words).is_some()))
}

/// `🐛 BUGS (3)`, `In-progress` and `완료 / Completed` each name one.
fn section(heading: &str) -> Option<Section> {
    PARTS.split(&fold(heading)).find_map(|part| {
        let words = part.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
        Some(match &*String::from_iter(words) {
            "bugs" | "knownbugs" | "openbugs" => Section::Bugs,
            "queue" | "featurequeue" | "taskqueue" => Section::Queue,
            "inprogress" => Section::InProgress,
            "completed" | "done" => Section::Completed,
            _ => return None,
        })
    })
}
