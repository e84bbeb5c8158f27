//! What must hold for any bytes in one of the owner's files.

use std::collections::HashSet;
use std::fmt::Debug;

use takim::plan::backlog::{Backlog, Item, Section};
use takim::plan::brief::{Brief, Field};
use takim::plan::spec::{Status, survey, with_status};
use takim::plan::time;
use takim::text;

use crate::damage::utf16;

const SECTIONS: [Section; 4] = [Section::Bugs, Section::Queue, Section::InProgress, Section::Completed];

pub const SPECS: &[&str] = &[
    include_str!("../../assets/demo/overnight/specs/pkg4-shadows.md"),
    "---\ntitle: \"Sky\"\nstatus: 'OPEN'\n---\n**Depends on:** pkg1–pkg3 (soft), [a](pkg2-a.md)\nWrite scope: `src/*.{c,h}`, `b/`\n",
    "Sky\n===\n\n## Status\n\n- ~~done~~ open — again\n\n| **Depends** | pkg1 |\n\n### Files to create\n- `a.rs:12` — x\n",
];
pub const BACKLOGS: &[&str] = &[
    include_str!("../../assets/demo/night/BACKLOG.md"),
    "Bugs\n----\n_None yet._\n\n**Queue**\n9. [X] a (takim: b)\n10. c <!-- d -->\n    ```\n    - e\n    ```\n\n### Fixed\n* ~~f~~\n* f",
];
pub const BRIEFS: &[&str] =
    &[include_str!("../../examples/plans/briefs/tonemap.md"), include_str!("../../examples/plans/briefs/bellek.md")];
pub const SETTINGS: &[&str] = &[
    include_str!("../../examples/config/renderer.toml"),
    include_str!("../../examples/plans/agentchef.json"),
    "a = \"\"\"\n# “b” \\\n\"\"\"\nc = '''\n// ’d’\n''''\n'e#' = [true, \"\\\"#\u{a0}\"] # it's\n",
];
pub const TIMES: &[&str] = &["07:00", "7 a.m.", "12.30pm", "1h30m", "1.5 hours", "PT2M", "2027-01-05T07:00:00+03:00"];

fn is_one_harmless_line(line: &str) {
    assert!(!line.contains(text::is_control), "{line:?}");
}

fn reads_as_on_windows<T: PartialEq + Debug>(bytes: &[u8], read: impl Fn(&[u8]) -> T) {
    let clean = text::unix_lines(&text::decode(bytes));
    assert_eq!(read(clean.trim_start_matches('\u{feff}').as_bytes()), {
        read(&utf16(&clean.trim_start_matches('\u{feff}').replace('\n', "\r\n")))
    });
}

pub fn spec(bytes: &[u8]) {
    let read =
        |bytes: &[u8]| survey(&[("pkg1.md".into(), b"Status: done".into()), ("pkg4.md".into(), bytes.into())]).pop();
    reads_as_on_windows(bytes, read);
    let Some(surveyed) = read(bytes) else { return };
    let spec = surveyed.spec;
    [&spec.title].into_iter().chain(&surveyed.obstacle).for_each(|line| is_one_harmless_line(line));
    for path in spec.files.iter().chain(spec.scope.iter().flat_map(|scope| scope.patterns())) {
        assert!(path.split('/').all(|part| !["", "..", ".git"].contains(&part)), "{path}");
    }
    if spec.status != Status::Open {
        return;
    }
    let done = with_status(bytes, "done").expect("an open spec has a status");
    assert_eq!(read(&done), None, "it is not done");
    let (mark, word) =
        if bytes.starts_with(b"\xff\xfe") { (&bytes[..2], &b"d\0o\0n\0e\0"[..]) } else { (&[][..], &b"done"[..]) };
    let is_the_change = |at: usize| {
        let old = done[at..].strip_prefix(word).and_then(|after| bytes.strip_prefix(&done[..at])?.strip_suffix(after));
        let old = old.map(|old| text::tidy(&text::decode(&[mark, old].concat())));
        old.is_some_and(|old| {
            old.matches(char::is_alphanumeric).count() == 4
                && !old.contains(|c: char| c.is_ascii() && !c.is_alphabetic())
        })
    };
    assert!((0..done.len()).any(is_the_change), "more than the word changed: {}", done.escape_ascii());
}

fn items(backlog: &Backlog) -> Vec<(Section, Item)> {
    SECTIONS
        .into_iter()
        .flat_map(|section| backlog.items(section).into_iter().map(move |item| (section, item)))
        .collect()
}

pub fn backlog(bytes: &[u8]) {
    reads_as_on_windows(bytes, |bytes| Backlog::parse(bytes).map(|backlog| (items(&backlog), backlog.doubts())));
    let Ok(mut backlog) = Backlog::parse(bytes) else { return };
    let before = items(&backlog);
    let (mut keys, mut slugs) = (HashSet::new(), HashSet::new());
    for (_, item) in &before {
        is_one_harmless_line(&item.title);
        assert!(keys.insert(&item.key) && slugs.insert(&item.slug), "{item:?}");
        assert!(git2::Reference::is_valid_name(&format!("refs/heads/fix/{}", item.slug)), "{item:?}");
    }

    let mut random = fastrand::Rng::with_seed(bytes.iter().map(|byte| u64::from(*byte)).sum());
    let (to, words) = (SECTIONS[random.usize(..4)], text::decode(&bytes[random.usize(..=bytes.len())..]));
    let moved = random.choice(&before).filter(|_| random.u8(..4) > 0);
    let edited = match moved {
        Some((_, item)) => backlog.move_item(&item.key, to, random.bool(), random.bool().then_some(&words)),
        None => backlog.add(to, &words).map(drop),
    };
    let saved = backlog.to_bytes();
    if edited.is_err() {
        return assert_eq!(saved, bytes, "a refused edit changed the file");
    }
    // Equal items swap keys as they move, so they are compared by their words.
    let seen =
        |(section, item): &(Section, Item)| (*section, String::from_iter(item.text.split_whitespace()), item.checked);
    let mut after = Vec::from_iter(items(&Backlog::parse(&saved).expect("an edited backlog")).iter().map(seen));
    for other in before.iter().filter(|other| Some(*other) != moved).map(seen) {
        let place = after.iter().position(|item| *item == other);
        after.remove(place.unwrap_or_else(|| panic!("{other:?} is not in {}", saved.escape_ascii())));
    }
    let is_it =
        |words: &String, checked: bool| moved.map_or(!checked || to == Section::Completed, |it| seen(it).1 == *words);
    assert!(
        matches!(&after[..], [(section, words, checked)] if *section == to && is_it(words, *checked)),
        "{}",
        saved.escape_ascii()
    );
}

pub fn brief(bytes: &[u8]) {
    reads_as_on_windows(bytes, |bytes| {
        let brief = Brief::parse(&text::decode(bytes));
        assert_eq!(
            brief.check("b.md".as_ref()).is_ok(),
            Field::ALL.iter().all(|field| !brief.field(*field).is_empty())
        );
        Field::ALL.map(|field| brief.field(field).to_owned())
    });
}

pub fn settings(bytes: &[u8]) {
    let typed = text::unix_lines(&text::decode(bytes));
    let retyped = text::retype(&typed);
    assert_eq!(retyped.matches('\n').count(), typed.matches('\n').count());
    if let Ok(table) = typed.parse::<toml::Table>() {
        assert_eq!(retyped.parse::<toml::Table>().map(|table| table.to_string()), Ok(table.to_string()));
    }
    if let Ok(value) = typed.parse::<serde_json::Value>() {
        assert_eq!(retyped.parse::<serde_json::Value>().ok(), Some(value));
    }
}

pub fn time(bytes: &[u8]) {
    let (typed, now) = (text::tidy(&text::decode(bytes)), jiff::Timestamp::from_second(1_799_000_000).expect("a time"));
    let until = time::parse(&typed).inspect_err(|error| is_one_harmless_line(&error.message)).ok();
    if !typed.contains('\x1b') {
        assert_eq!(until, time::parse(&format!("\u{a0}{} ", typed.to_ascii_uppercase())).ok());
    }
    let end = until.and_then(|until| time::resolve(&until, Some("America/New_York"), now).ok());
    assert!(end.is_none_or(|end| end > now));
}
