//! Whether two scopes share a path. Each becomes an automaton, and a search looks for a path that both accept.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use regex_automata::hybrid::dfa::DFA;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind};

use crate::engine::Scope;

/// Far above what real scopes need. Some globs, such as `*a` and then twenty `?`, would take millions.
const MAX_STATES: usize = 50_000;

/// Paths without hidden names are tried first, since `src/x.rs` is a better example than `src/.rs`.
const SHAPES: [&str; 2] = [r"[^./][^/]*(?:/[^./][^/]*)*", r"[^/]+(?:/[^/]+)*"];

#[derive(Debug, PartialEq)]
pub struct TooIntricate;

/// A shortest path that both scopes hold, whether or not it exists yet.
pub fn example(a: &Scope, b: &Scope, checkout: &Path) -> Result<Option<String>, TooIntricate> {
    if a.is_empty() || b.is_empty() {
        return Ok(None);
    }
    let (a, b) = (automaton(&regex(a, b, checkout)?)?, automaton(&regex(b, a, checkout)?)?);
    for shape in SHAPES {
        if let Some(path) = accepted_by_all([&a, &b, &automaton(shape)?])? {
            return Ok(Some(String::from_utf8_lossy(&path).into_owned()));
        }
    }
    Ok(None)
}

fn regex(scope: &Scope, other: &Scope, checkout: &Path) -> Result<String, TooIntricate> {
    let mut choices = Vec::new();
    for typed in scope.patterns() {
        let pattern = typed.trim_end_matches('/');
        let existing = checkout.join(pattern).symlink_metadata().ok();
        let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build().map_err(|_| TooIntricate)?;
        let name = regex::escape(pattern);
        let named = match &existing {
            _ if pattern == "." => ".+".to_owned(),
            // What exists is meant as a name, even if it looks like a glob, as `app/[id]` does.
            Some(_) => name,
            None if pattern.contains(['*', '?']) => unanchored(glob.regex()).to_owned(),
            None => format!("{name}|{}", unanchored(glob.regex())),
        };
        // If `*.rs` could be a folder, `**/*.rs` and `**/*.md` would share `x.rs/x.md`.
        let as_folder = format!("{pattern}/");
        let is_folder = existing.map_or(Path::new(pattern).extension().is_none(), |found| found.is_dir())
            || other.patterns().iter().chain([typed]).any(|path| path.starts_with(&as_folder));
        choices.push(format!("(?:{named}){}", if is_folder { "(?:/.+)?" } else { "" }));
    }
    Ok(choices.join("|"))
}

fn unanchored(regex: &str) -> &str {
    regex.strip_prefix("(?-u)^").and_then(|rest| rest.strip_suffix('$')).unwrap_or(regex)
}

fn automaton(regex: &str) -> Result<DFA, TooIntricate> {
    // Clearing a full cache would void the states that the search holds, so it must fail instead.
    let config = DFA::config().match_kind(MatchKind::All).cache_capacity(16 << 20).minimum_cache_clear_count(Some(0));
    let syntax = syntax::Config::new().unicode(false).utf8(false);
    DFA::builder().configure(config).syntax(syntax).build(&format!("(?:{regex})$")).map_err(|_| TooIntricate)
}

fn accepted_by_all(automata: [&DFA; 3]) -> Result<Option<Vec<u8>>, TooIntricate> {
    // One byte stands for all that the automata cannot tell apart.
    let mut classes = HashSet::new();
    let bytes = (b'x'..=b'z').chain(b'a'..=b'w').chain(b'!'..=u8::MAX).chain(*b" ");
    let bytes: Vec<_> = bytes.filter(|byte| classes.insert(automata.map(|a| a.byte_classes().get(*byte)))).collect();

    let mut caches = automata.map(DFA::create_cache);
    let anchored = start::Config::new().anchored(Anchored::Yes);
    let first = all(|n| automata[n].start_state(&mut caches[n], &anchored))?;
    let mut seen = HashSet::from([first]);
    let mut queue = VecDeque::from([(first, Vec::new())]);
    while let Some((states, path)) = queue.pop_front() {
        if all(|n| automata[n].next_eoi_state(&mut caches[n], states[n]))?.iter().all(|end| end.is_match()) {
            return Ok(Some(path));
        }
        for &byte in &bytes {
            let next = all(|n| automata[n].next_state(&mut caches[n], states[n], byte))?;
            if !next.iter().any(|state| state.is_dead()) && seen.insert(next) {
                queue.push_back((next, [&path[..], &[byte]].concat()));
            }
        }
        if seen.len() > MAX_STATES {
            return Err(TooIntricate);
        }
    }
    Ok(None)
}

fn all<T, E>(mut step: impl FnMut(usize) -> Result<T, E>) -> Result<[T; 3], TooIntricate> {
    let mut step = |n| step(n).map_err(|_| TooIntricate);
    Ok([step(0)?, step(1)?, step(2)?])
}
