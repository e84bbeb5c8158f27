//! A file that the owner keeps: read as tidy text, and edited as the bytes that it was saved in.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use regex::{Captures, Regex};

use super::{decode, pattern};

/// What comes along, unseen, with text from a web page, a terminal or an old Mac.
static UNTIDY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\x1b\[[0-9;:]*[mK]|[\u{ad}\u{200b}\u{2060}\u{feff}])|([\p{Zs}-- ])|\r\n|(\r)"));

#[derive(Debug, Clone)]
pub struct Saved {
    pub bytes: Vec<u8>,
    pub text: String,
    encoding: &'static Encoding,
    /// The length of the byte-order mark.
    mark: usize,
    /// For each byte of `text`, where its character is in `bytes`.
    places: OnceLock<Vec<Range<usize>>>,
}

/// `text` without colour codes and characters of no width, with plain spaces, and with `\n` for a lone `\r`.
pub fn tidy(text: &str) -> String {
    UNTIDY.replace_all(text, tidied).into_owned()
}

fn tidied(found: &Captures) -> &'static str {
    ["", " ", "\n"].into_iter().zip(1..).find(|(_, group)| found.get(*group).is_some()).map_or("\r\n", |(tidy, _)| tidy)
}

impl Saved {
    pub fn new(bytes: Vec<u8>) -> Self {
        let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
        Self { text: tidy(&decode(&bytes)), bytes, encoding, mark, places: OnceLock::new() }
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        match self.encoding {
            encoding if encoding == UTF_8 => text.into(),
            encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    /// The bytes that a part of `text` was saved as.
    pub fn part(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[self.place(range.start)..self.place(range.end)]
    }

    /// The file with `new` in place of a part of `text`.
    pub fn spliced(&self, range: Range<usize>, new: &[u8]) -> Vec<u8> {
        [&self.bytes[..self.place(range.start)], new, &self.bytes[self.place(range.end)..]].concat()
    }

    /// The file with `new` in place of a word of `text`. Any colour codes round the word stay.
    pub fn with_word(&self, word: Range<usize>, new: &str) -> Option<Vec<u8>> {
        let places = self.places().get(word)?;
        Some([&self.bytes[..places.first()?.start], &self.encode(new), &self.bytes[places.last()?.end..]].concat())
    }

    /// What the file ends its first line with.
    pub fn line_break(&self) -> &'static str {
        match self.text.find('\n') {
            Some(at) if self.text[..at].ends_with('\r') => "\r\n",
            Some(at) if self.part(at..at + 1).contains(&b'\r') => "\r",
            _ => "\n",
        }
    }

    /// Where an offset of `text` is in `bytes`. What was tidied away stays on its own line.
    fn place(&self, offset: usize) -> usize {
        match offset.checked_sub(1) {
            None => self.mark,
            Some(before) if self.text.as_bytes()[before] == b'\n' => self.places()[before].end,
            Some(_) => self.places().get(offset).map_or(self.bytes.len(), |place| place.start),
        }
    }

    fn places(&self) -> &[Range<usize>] {
        self.places.get_or_init(|| {
            let decoded = decode(&self.bytes);
            let mut undecoded = self.bytes[self.mark..].utf8_chunks().flat_map(|chunk| {
                let invalid = Some(chunk.invalid().len()).filter(|length| *length > 0);
                chunk.valid().chars().map(char::len_utf8).chain(invalid)
            });
            let mut untidy = UNTIDY.captures_iter(&decoded).filter(|found| &found[0] != "\r\n").peekable();
            let (mut places, mut end) = (Vec::with_capacity(self.text.len()), self.mark);
            for (at, c) in decoded.char_indices() {
                let saved = if self.encoding == UTF_8 { undecoded.next().unwrap_or(0) } else { 2 * c.len_utf16() };
                let place = end..self.bytes.len().min(end + saved);
                end = place.end;
                untidy.next_if(|found| found.get_match().end() <= at);
                let found = untidy.peek().filter(|found| found.get_match().start() <= at);
                places.extend(std::iter::repeat_n(place, found.map_or(c.len_utf8(), |found| tidied(found).len())));
            }
            places
        })
    }
}
