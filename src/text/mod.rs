//! Text that came from outside: decoding it, and keeping it harmless on a terminal.

mod retype;
mod saved;

use std::time::Duration;

pub use retype::retype;
pub use saved::{Saved, tidy};

/// UTF-8, or UTF-16 where a byte-order mark says so.
pub fn decode(bytes: &[u8]) -> String {
    decoded(bytes).0
}

/// The first line that holds a NUL, or bytes that `decode` cannot read. Lines count from 1.
pub fn garbled_line(bytes: &[u8]) -> Option<usize> {
    let (text, is_lossy) = decoded(bytes);
    let at = text.find(|c| c == '\0' || (is_lossy && c == char::REPLACEMENT_CHARACTER))?;
    Some(unix_lines(&text[..at]).split('\n').count())
}

fn decoded(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_lossy) = encoding_rs::UTF_8.decode(bytes);
    (text.into_owned(), is_lossy)
}

/// `text` with `\n` for each line end.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// For patterns written in the source, each of which a test compiles.
pub fn pattern(literal: &'static str) -> regex::Regex {
    regex::Regex::new(literal).expect("a valid pattern")
}

/// Whether printing `c` could move the cursor, start an escape sequence or reorder the line.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with every control character but line breaks and tabs written out, such as `\u{1b}`.
pub fn plain(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_control(c) && !matches!(c, '\n' | '\t') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// A program's output as the text that a terminal would be left with: no escape sequences, and of a line that was
/// drawn over after a carriage return only its last form.
pub fn without_escapes(bytes: &[u8]) -> String {
    let mut screen = Screen::default();
    screen.feed(bytes);
    screen.take_all()
}

/// `without_escapes` for output that comes in pieces.
#[derive(Default)]
pub struct Screen {
    parser: vte::Parser,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    text: String,
    /// Where the unfinished line starts.
    start: usize,
    returned: bool,
}

impl Screen {
    pub fn feed(&mut self, bytes: &[u8]) {
        // When the parser finishes a character that the last piece cut, it can drop the byte after it.
        let (cut, bytes) = bytes.split_at(bytes.iter().take(3).take_while(|byte| matches!(byte, 0x80..0xc0)).count());
        for line in [cut].into_iter().chain(bytes.split_inclusive(|byte| *byte == b'\n')) {
            let text = line.strip_suffix(b"\n");
            self.parser.advance(&mut self.lines, text.unwrap_or(line));
            if text.is_some() {
                // A sequence that is never closed swallows one line at most.
                self.parser.advance(&mut self.lines, b"\x18\n");
            }
        }
    }

    /// The finished lines, and the unfinished one too once it is longer than `most` bytes.
    pub fn take_lines(&mut self, most: usize) -> String {
        if self.lines.text.len() - self.lines.start > most {
            return self.take_all();
        }
        let unfinished = self.lines.text.split_off(std::mem::take(&mut self.lines.start));
        std::mem::replace(&mut self.lines.text, unfinished)
    }

    pub fn take_all(&mut self) -> String {
        std::mem::take(&mut self.lines).text
    }
}

impl vte::Perform for Lines {
    fn print(&mut self, c: char) {
        if is_control(c) && c != '\t' {
            return;
        }
        if std::mem::take(&mut self.returned) {
            self.text.truncate(self.start);
        }
        self.text.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                self.text.push('\n');
                (self.start, self.returned) = (self.text.len(), false);
            }
            b'\r' => self.returned = true,
            b'\t' => self.print('\t'),
            _ => {}
        }
    }
}

/// `text` as one plain line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    shorten(&plain(&text.split_whitespace().collect::<Vec<_>>().join(" ")), limit)
}

/// The first `limit` characters, the last being `…` if any were cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// `45s`, `12m`, `1h 30m`.
pub fn duration(span: Duration) -> String {
    match span.as_secs() {
        0 if !span.is_zero() => format!("{}ms", span.as_millis()),
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m", s / 60),
        s if s % 3600 < 60 => format!("{}h", s / 3600),
        s => format!("{}h {}m", s / 3600, s % 3600 / 60),
    }
}

/// `1 file`, `2 files`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `word` as a shell would need it typed.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| plain(word), |quoted| quoted.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_written_out() {
        assert_eq!(plain("a\x1b]0;x\x07\r\nb\u{9b}\u{202e}\t"), "a\\u{1b}]0;x\\u{7}\nb\\u{9b}\\u{202e}\t");
    }

    #[test]
    fn output_is_left_as_a_terminal_would_show_it() {
        let output = b"\x1b[31mred\x1b[0m\r\n10%\r99%\n\x1b]0;never closed\nnext\x1b]52;c;eA==\x07";
        assert_eq!(without_escapes(output), "red\n99%\n\nnext");
    }

    #[test]
    fn a_character_that_comes_in_two_pieces_costs_no_other() {
        for (output, cut, shown) in [("ça€", 1, "ça€"), ("a\r\u{85}\n", 3, "a\n")] {
            let (mut screen, (first, second)) = (Screen::default(), output.as_bytes().split_at(cut));
            [first, second].into_iter().for_each(|piece| screen.feed(piece));
            assert_eq!(screen.take_all(), shown);
        }
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("汉字汉字", 3), "汉字…");
        assert_eq!(shorten("汉字汉", 3), "汉字汉");
    }

    #[test]
    fn utf16_from_windows_reads_as_utf8_does() {
        assert_eq!(decode(b"\xff\xfea\0\x5f\x01"), "aş");
        assert_eq!(decode("\u{feff}aş".as_bytes()), "aş");
    }
}
