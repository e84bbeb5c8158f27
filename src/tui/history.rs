//! The commands that were typed in this repository's consoles, in a file that only their owner can read.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use super::text::MASK;
use crate::engine::GateKind;
use crate::home::Home;
use crate::text;

const MOST_RECALLED: usize = 200;

fn file(home: &Home) -> PathBuf {
    home.folder().join("history")
}

/// A line that holds a gate's phrase anywhere, or a secret, is neither kept nor recalled.
fn is_harmless(line: &str) -> bool {
    let words: Vec<&str> = line.split([' ', '"', '\'']).filter(|word| !word.is_empty()).collect();
    let is_phrase = |two: &[&str]| two[0].eq_ignore_ascii_case("onayla") || GateKind::parse(&two.join(" ")).is_some();
    !words.is_empty() && !words.windows(2).any(is_phrase) && MASK.apply(line) == line
}

/// Appends, so that several consoles can, and so that no key waits for the disk.
pub fn keep(home: &Home, line: &str) -> io::Result<()> {
    if !is_harmless(line) {
        return Ok(());
    }
    let mut file = std::fs::File::options().append(true).create(true).mode(0o600).open(file(home))?;
    file.write_all(format!("{line}\n").as_bytes())
}

/// The newest first, each once.
pub fn read(home: &Home) -> Vec<String> {
    let (text, mut lines) = (text::plain(&text::decode(&std::fs::read(file(home)).unwrap_or_default())), Vec::new());
    for line in text.lines().rev().map(str::to_owned) {
        if lines.len() == MOST_RECALLED {
            break;
        } else if !lines.contains(&line) && is_harmless(&line) {
            lines.push(line);
        }
    }
    lines
}
