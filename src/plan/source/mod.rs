//! A file that the owner wrote: reading it, and errors that point into it.

mod json;
mod toml;

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use ::toml::Spanned;
pub use json::Object;

use crate::error::{Error, Result};
use crate::text;

/// Of any one file that the owner wrote.
pub const MAX_BYTES: usize = 1 << 20;
pub const TOO_LARGE: &str = "is larger than the limit of 1 MiB";

pub struct Source {
    name: String,
    /// With `\n` line ends.
    pub text: String,
}

impl Source {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            // Opening a FIFO waits for a writer. A shell's pipe, such as /dev/stdin, has one.
            let kind = file.metadata()?.file_type();
            if !(kind.is_file() || (kind.is_fifo() && file.starts_with("/dev"))) {
                return Err(std::io::Error::other("it is not a regular file"));
            }
            let mut bytes = Vec::new();
            File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = read().map_err(|cause| Error::input(format!("cannot read {}: {cause}", file.display())))?;
        Self::new(file.display(), &bytes)
    }

    pub fn new(name: impl Display, bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::input(format!("{name} {TOO_LARGE}")).hint("Shorten it."));
        }
        if let Some(line) = text::garbled_line(bytes) {
            let cause = format!("{name}, line {line}: this is not UTF-8 text, or holds a NUL");
            return Err(Error::input(cause).hint("Save the file as UTF-8."));
        }
        Ok(Self { name: name.to_string(), text: text::unix_lines(&text::decode(bytes)) })
    }

    /// For a file that is all TOML or JSON.
    #[must_use]
    pub fn retyped(self) -> Self {
        Self { text: text::retype(&self.text), ..self }
    }

    /// A count from 1 to `most`.
    pub fn cap(&self, key: &str, typed: Option<Spanned<i64>>, most: usize) -> Result<Option<usize>> {
        let Some(typed) = typed else { return Ok(None) };
        let within = usize::try_from(*typed.get_ref()).ok().filter(|cap| (1..=most).contains(cap));
        within.map(Some).ok_or_else(|| self.error(typed.span().start, format!("`{key}` must be from 1 to {most}")))
    }

    /// An error on the line that holds the byte `at`.
    pub fn error(&self, at: usize, cause: impl Display) -> Error {
        let line = self.text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
        Error::input(format!("{}, line {line}: {cause}", self.name))
    }

    /// A parser's complaint with its line shown, since the parser's words alone seldom say what to mend.
    fn syntax_error(&self, at: usize, cause: &str) -> Error {
        let start = self.text[..self.text.floor_char_boundary(at)].rfind('\n').map_or(0, |end| end + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        let shown = format!("{}\n    {}", text::one_line(cause, 300), text::one_line(line, 100));
        let hint = line.contains(['“', '”']).then(|| "If a curly quote closes a string here, retype it as \".".into());
        Error { hint, ..self.error(start, shown.trim_end()) }
    }

    /// Gives an error about `value` its place.
    pub fn locate<T>(&self, value: &Spanned<T>, error: Error) -> Error {
        Error { hint: error.hint, ..self.error(value.span().start, error.message) }
    }
}

/// Names the nearest of `known`, and lists them all.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> Error {
    let name = text::one_line(name, 60);
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(&"");
    Error::input(format!("unknown {what} `{name}`; the nearest is `{nearest}`"))
        .hint(format!("The {what}s here are: {}.", known.join(", ")))
}
