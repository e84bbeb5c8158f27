//! The paths that a spec names: its lists of files, which are hints, and its write scope.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::Scope;
use crate::error::{Error, Result};
use crate::plan::document::{Line, heading};
use crate::plan::{paths, values};
use crate::text::{self, pattern};

const MAX_LISTED: usize = 1000;

static FILES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[^\pL]*(?:files?(?: to (?:be )?(?:creat|modif|chang|touch|edit|add|delet|remov|updat).*| changed| touched| affected)?|(?:new|modified|changed|affected) files)[^\pL]*$",
    )
});
static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"`([^`\n]+)`"));
static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(`[^`\n]*`)|\s\([^()]*\)"));
static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:#L[0-9].*|:[~L]?[0-9].*|::.*|\s+[(§].*|[:,;.]+)$"));

/// The first cell of each row, and each bullet, under a heading such as "Files to modify".
pub fn listed(lines: &[Line]) -> Vec<String> {
    let (mut within, mut files) = (None, Vec::new());
    for (index, line) in lines.iter().enumerate() {
        let level = heading(lines, index).map(|(level, _)| level);
        if level.is_some_and(|level| within.is_some_and(|within| level <= within)) {
            within = None;
        }
        if within.is_none() && line.bullet().is_none() && FILES.is_match(line.prose) {
            within = Some(level.unwrap_or(6));
        }
        let row = line.prose.trim_start().strip_prefix('|').and_then(|row| row.split('|').next());
        let item = line.bullet().and_then(|bullet| line.prose[bullet..].split(" — ").next());
        let is_head = || lines.get(index + 1).is_some_and(|next| next.is_table_rule());
        if let Some(entry) = row.or(item).filter(|_| within.is_some() && !is_head()) {
            files.extend(file_names(entry));
        }
    }
    values::distinct(files).into_iter().take(MAX_LISTED).collect()
}

fn code(text: &str) -> Vec<&str> {
    CODE.find_iter(text).map(|span| span.as_str().trim_matches('`')).collect()
}

fn file_names(entry: &str) -> Vec<String> {
    let mut names = code(entry);
    if names.is_empty() {
        let first = entry.split_whitespace().find(|word| word.chars().any(char::is_alphanumeric) && *word != "[x]");
        names.extend(
            first.and_then(|word| word.trim_matches(['*', '[']).trim_matches(paths::QUOTES).split("](").next()),
        );
    }
    let only = names.len() == 1 && entry.trim().starts_with('`');
    let names = names.into_iter().map(|name| PLACE.replace(name.trim(), "").into_owned());
    let names = names.filter(|name| (only || name.contains(['.', '/', '\\'])) && !name.eq_ignore_ascii_case("n/a"));
    names.filter_map(|name| paths::in_repository(&name).ok()).collect()
}

/// The value of a `Write scope:` line.
pub fn scope(written: &str) -> Result<Scope> {
    let written = &*ASIDE.replace_all(written, "$1");
    let mut entries = code(written);
    let lower = CODE.replace_all(written, "").to_lowercase();
    if lower.split([' ', '\n', ',']).any(|word| ["except", "not", "never", "excluding"].contains(&word)) {
        return Err(Error::input("it has an exception, and only inclusions can be listed"));
    }
    if entries.is_empty() {
        let written = written.trim();
        let list = written.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(written);
        let parts = list.split([',', ';', '\n']).flat_map(|part| part.split(" and "));
        entries.extend(parts.map(|part| part.trim().trim_matches(paths::QUOTES)).filter(|part| !part.is_empty()));
        let is_prose =
            |entry: &&&str| entry.contains([' ', '{']) || ["none", "n/a", "tbd"].contains(&&*entry.to_lowercase());
        if let Some(prose) = entries.iter().find(is_prose) {
            let prose = text::one_line(prose, 60);
            return Err(Error::input(format!("`{prose}` is no path; put each path in backticks")));
        }
    }
    if entries.is_empty() {
        return Err(Error::input("it lists no path"));
    }
    let without_stop = |entry: &str| {
        entry.strip_suffix('.').filter(|rest| !rest.is_empty() && !rest.ends_with('.')).unwrap_or(entry).to_owned()
    };
    paths::globs(entries.into_iter().map(|entry| paths::in_repository(&without_stop(entry))).collect::<Result<_>>()?)
}
