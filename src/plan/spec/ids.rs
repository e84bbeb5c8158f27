//! Specs' ids: in file names, and among the words of a dependency line.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::plan::values;
use crate::text::pattern;

const MAX_RANGE: u64 = 100;

static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((?:\pL+[-_]?)?)([0-9]+)((?:\.[0-9]+)*[a-zA-Z]{0,2})(?:[^\pL\pN]|$)"));
static DATED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\pL+[-_])?20[0-9]{2}-?[01][0-9]-?[0-3][0-9](?:[^0-9]|$)"));
static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\]\((?:[^():]*/)?([^()/:]+)\.md(?:#[^()]*)?\)"));
static UNRELATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)~~.*?~~|https?://\S+|#[0-9]+|\b(?:prs?|pull requests?|issues?|versions?) #?[0-9]+(?:(?:,| and) #?[0-9]+)*\b",
    )
});
/// After these words, a sentence names specs that are not needed.
static NO_NEED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:^|[;—\n])[\s*_]*(?:related|see also|(?:composes|coordinates?) with|(?:un)?blocks|enables|land order)\b",
    )
});
static NONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[^\pL\pN]*(?:none|nothing|n/a|no dependencies|yok)\b"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\pL\pN]+(?:[._-][\pL\pN]+)*|[,;\n]"));
static RANGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b((?:\pL+[-_]?)?)([0-9]+)(–|-|\.\.+|…| through | to )((?:\pL+[-_]?)?)([0-9]+)\b"));

/// The id that `name` starts with, if that has a number. A date is no id, since many specs share one.
pub fn numbered(name: &str) -> Option<&str> {
    let parts = NUMBERED.captures(name).filter(|_| !DATED.is_match(name))?;
    Some(&name[..parts.get(3)?.end()])
}

/// What ids of one series share: `pkg` for `pkg27a`.
pub fn series(id: &str) -> String {
    id.chars().take_while(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()
}

/// Sorts `pkg2` before `pkg10`. It is the same for `PKG-04` and `pkg4`.
pub fn natural(id: &str) -> Vec<(String, usize, String)> {
    let (mut rest, mut parts) = (id, Vec::new());
    while !rest.is_empty() {
        let (letters, after) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        let (digits, after) = after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len()));
        let number = digits.trim_start_matches('0');
        let size = if digits.is_empty() { 0 } else { number.len() + 1 };
        parts.push((letters.trim_end_matches(['-', '_']).to_lowercase(), size, number.to_owned()));
        rest = after;
    }
    parts
}

/// The ids of one folder.
pub struct Ids {
    exact: HashMap<String, usize>,
    loose: HashMap<Vec<(String, usize, String)>, usize>,
    series: HashSet<String>,
}

impl Ids {
    pub fn new(ids: &[&str]) -> Self {
        Self {
            exact: ids.iter().map(|id| id.to_lowercase()).zip(0..).collect(),
            loose: ids.iter().map(|id| natural(id)).zip(0..).collect(),
            series: ids.iter().filter_map(|id| numbered(id)).map(series).collect(),
        }
    }

    /// Its place among the ids given to `new`.
    pub fn find(&self, id: &str) -> Option<usize> {
        self.exact.get(&id.to_lowercase()).or_else(|| self.loose.get(&natural(id))).copied()
    }

    /// The ids that a dependency line names, as written.
    pub fn named_in(&self, line: &str) -> Vec<String> {
        let line = without_asides(&LINK.replace_all(line, ", $1 "));
        let line = UNRELATED.replace_all(&line, " ");
        let sentences = line.split(". ").map(|sentence| NO_NEED.split(sentence).next().unwrap_or_default());
        let line = Vec::from_iter(sentences).join(". ");
        if NONE.is_match(&line) {
            return Vec::new();
        }
        let line = RANGE.replace_all(&line, |parts: &regex::Captures| self.range(parts).unwrap_or(parts[0].to_owned()));
        let (mut named, mut in_list) = (Vec::new(), true);
        for word in WORD.find_iter(&line).map(|word| word.as_str()) {
            let word = word.strip_suffix(".md").unwrap_or(word);
            let id = match numbered(word) {
                // Among prose, a plain number is more likely a count, a year or a version.
                Some(id) if id.starts_with(|c| matches!(c, '1'..='9')) && !in_list => None,
                Some(id) if id.contains('.') && series(id).is_empty() => self.find(id).map(|_| id),
                Some(id) => self.series.contains(&series(id)).then_some(id),
                None => self.find(word).map(|_| word),
            };
            in_list = id.is_some() || [",", ";", "\n", "and", "spec", "specs", "task"].contains(&&*word.to_lowercase());
            named.extend(id.map(str::to_owned));
        }
        values::distinct(named)
    }

    /// `pkg10–pkg14` as its two ends, and the known ids between them.
    fn range(&self, parts: &regex::Captures) -> Option<String> {
        let (prefix, width) = (&parts[1], parts[2].len());
        let (first, last): (u64, u64) = (parts[2].parse().ok()?, parts[5].parse().ok()?);
        let is_repeated = parts[4].eq_ignore_ascii_case(prefix) && (!prefix.is_empty() || parts[5].len() == width);
        let is_range = is_repeated || (parts[4].is_empty() && &parts[3] == "–");
        if !is_range || !(1..=MAX_RANGE).contains(&last.checked_sub(first)?) {
            return None;
        }
        let all = (first..=last).map(|number| (number, format!("{prefix}{number:0width$}")));
        let named = all.filter(|(number, id)| [first, last].contains(number) || self.find(id).is_some());
        Some(Vec::from_iter(named.map(|(_, id)| id)).join(" "))
    }
}

/// `text` less what is in parentheses. One that is never closed hides nothing.
fn without_asides(text: &str) -> String {
    let (mut kept, mut open) = (String::new(), Vec::new());
    for c in text.chars() {
        if c == '(' {
            open.push(kept.len());
        }
        kept.push(c);
        if let Some(start) = (c == ')').then(|| open.pop()).flatten() {
            kept.replace_range(start.., " ");
        }
    }
    kept
}
