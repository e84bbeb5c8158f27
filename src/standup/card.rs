//! `agent-log.html`: a card for each pass of the night playbook, newest first.

use std::sync::LazyLock;

use minijinja::{Value, context};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::html::render;
use crate::text::{self, Saved, pattern};

const EMPTY_LOG: &str = include_str!("../../assets/agent-log.html");
const MARKER: &str = "<!-- takim adds each new card below this line -->";

/// Comments, scripts and styles are matched whole, so that a tag within one is not taken for the page's own.
static LANDMARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>|<body\b[^>]*>|</?header\b[^>]*>|</h1>|<!doctype[^>]*>|</head>",
    )
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub date: String,
    pub title: String,
    pub stage: String,
    pub branch: String,
    pub commit: String,
    pub changes: Vec<String>,
    pub qa: String,
    /// Who judged, and what they said.
    pub verdicts: Vec<(String, String)>,
}

/// The log with `card` above the earlier ones. Every byte of `existing` is kept, whatever made it.
pub fn add(existing: Option<&[u8]>, card: &Card) -> Vec<u8> {
    let log = Saved::new(existing.filter(|bytes| !bytes.is_empty()).unwrap_or(EMPTY_LOG.as_bytes()).to_vec());
    let (at, is_marked) = place(&log.text);
    let marker = if is_marked { String::new() } else { format!("\n{MARKER}") };
    let new = format!("{marker}\n{}", html(card)).replace('\n', log.line_break());
    log.spliced(at..at, &log.encode(&new))
}

/// After the marker, or in a log of another make after the page's heading.
fn place(log: &str) -> (usize, bool) {
    let (mut start, mut heading, mut in_header) = (0, None, false);
    for found in LANDMARK.find_iter(log) {
        match &*found.as_str().to_lowercase() {
            MARKER => return (found.end(), true),
            _ if heading.is_some() && !in_header => {}
            "</h1>" => heading = Some(found.end()),
            "</header>" => (heading, in_header) = (heading.map(|_| found.end()), false),
            tag if tag.starts_with("<header") => in_header = true,
            tag if ["<!doctype", "</head>", "<body"].iter().any(|top| tag.starts_with(top)) => start = found.end(),
            _ => {}
        }
    }
    (heading.unwrap_or(start), false)
}

/// In ASCII and with its own styles, so that it reads right in a page of any encoding and look.
fn html(card: &Card) -> String {
    let plain = text::plain;
    let verdicts = card.verdicts.iter().map(|(who, said)| context! { who => plain(who), said => plain(said) });
    let values = context! {
        date => plain(&card.date),
        title => plain(&card.title),
        stage => plain(&card.stage),
        branch => plain(&card.branch),
        commit => plain(&card.commit),
        qa => plain(&card.qa),
        changes => Value::from_iter(card.changes.iter().map(|change| plain(change))),
        verdicts => Value::from_iter(verdicts),
    };
    let ascii = |c: char| if c.is_ascii() { c.to_string() } else { format!("&#{};", u32::from(c)) };
    render(include_str!("../../assets/card.html"), values).chars().map(ascii).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(text: &str) -> Card {
        let text = || text.to_owned();
        let (changes, verdicts) = (vec![text()], vec![(text(), text())]);
        Card {
            date: text(),
            title: text(),
            stage: text(),
            branch: text(),
            commit: text(),
            qa: text(),
            changes,
            verdicts,
        }
    }

    #[test]
    fn the_newest_card_comes_first_and_every_earlier_byte_is_kept() {
        for (head, tail) in [
            (
                &b"<body><script>'</h1>'</script><HEADER><h1>Log</h1><p>\xfe</p></HEADER>"[..],
                &b"\r\n<div><header>old</header></div>"[..],
            ),
            (b"<body><h1>Log</h1>", b"<div><header><h1>old</h1></header></div>"),
            (b"<!DOCTYPE html><body class=x>", b"<p>old"),
            (b"", b"old"),
            EMPTY_LOG.as_bytes().split_at(EMPTY_LOG.find(MARKER).unwrap() + MARKER.len()),
        ] {
            let log = add(Some(&add(Some(&[head, tail].concat()), &card("first"))), &card("second"));
            let added = str::from_utf8(log.strip_prefix(head).unwrap().strip_suffix(tail).unwrap()).unwrap();
            assert!(added.rfind("second").unwrap() < added.find("first").unwrap());
        }
    }

    #[test]
    fn promise_10_a_cards_text_stays_text() {
        let log = |text: &str| String::from_utf8(add(None, &card(text))).unwrap();
        let markup = |log: String| log.matches(['<', '>', '"']).collect::<String>();
        assert_eq!(markup(log(&format!("\"><img src=x>{MARKER}"))), markup(log("words")));
        assert!(log("ş").contains("&#351;"));
    }
}
