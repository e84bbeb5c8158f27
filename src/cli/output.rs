//! Printing for a person or a script, and exit codes.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use serde::Serialize;

use crate::error::{Context, Error, Kind, Result};
use crate::text;

/// Exit code 4: a worker failed or is paused, a conflict, a failed check or verdict.
pub const PARTIAL: u8 = 4;

/// Why standard output takes no more.
static REFUSED: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` under `--json`, and otherwise the text, made harmless for a terminal.
    pub fn report(self, value: &impl Serialize, text: impl FnOnce() -> String) {
        if self.json {
            line(&serde_json::to_string(value).unwrap_or_default());
        } else {
            self.say(&text());
        }
    }

    /// Text for a person. Under `--json` it goes to standard error, so that standard output stays one document.
    pub fn say(self, text: &str) {
        let text = text::plain(text.trim_end());
        if self.json { aside(&text) } else { line(&text) }
    }

    /// What a long command is doing, for a person who is watching. A pipe gets none of it.
    pub fn progress(self, text: &str) {
        if io::stderr().is_terminal() {
            aside(&text::plain(text));
        }
    }

    pub fn fail(self, error: &Error) -> ExitCode {
        if self.json {
            self.report(&serde_json::json!({"error": error.message, "hint": error.hint}), String::new);
        }
        complain(error)
    }
}

/// Prints the error on standard error alone, for when standard output has its JSON document or is another program's.
pub fn complain(error: &Error) -> ExitCode {
    aside(&text::plain(&format!("takim: {}", error.in_full())));
    ExitCode::from(match error.kind {
        Kind::Failed => 1,
        Kind::Input => 2,
        Kind::Gate => 3,
    })
}

/// Writes the bytes as they are. A command finishes its work even if nobody reads of it.
pub fn print(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        let _ = REFUSED.set(error);
    }
}

/// Whether there is any use in printing more.
pub fn is_read() -> bool {
    REFUSED.get().is_none()
}

/// A reader that has gone, as after `| head`, is no fault. A full disk is.
pub fn arrived() -> Result<()> {
    REFUSED.get().filter(|error| error.kind() != ErrorKind::BrokenPipe).map_or(Ok(()), Err).cannot("write the output")
}

fn line(text: &str) {
    print(format!("{text}\n").as_bytes());
}

fn aside(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
