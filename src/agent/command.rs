//! Any command as an agent: a prompt in, and an exit code and a report file out.

use std::io::{ErrorKind, Read};
use std::path::PathBuf;

use super::report::{self, Fields};
use super::{Env, Start, Turn, untrusted};
use crate::engine::{Cut, Report, TurnEnd, TurnResult, Usage};
use crate::error::{Context, Result};
use crate::text;

/// `EX_TEMPFAIL`.
const USAGE_LIMIT: i32 = 75;
const LARGEST_REPORT: u64 = 1 << 20;

fn report_path(turn: &Turn) -> PathBuf {
    turn.temp.join("takim-report.json")
}

pub fn start(turn: &Turn) -> Result<Start> {
    let report = report_path(turn);
    // An earlier turn's verdict must not stand in for this one's silence.
    match std::fs::remove_file(&report) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        removed => removed.cannot(format_args!("remove {}", report.display()))?,
    }
    let images: Vec<_> = turn.images.iter().map(|image| image.to_string_lossy()).collect();
    let env = [("TAKIM_REPORT".into(), report.display().to_string()), ("TAKIM_IMAGES".into(), images.join("\n"))];
    Ok(Start { args: Vec::new(), env: Env::from(env), stdin: turn.role_and_prompt() })
}

pub fn conclude(turn: &Turn, exit: Option<i32>, cut: Option<Cut>) -> TurnResult {
    let left = read(turn).and_then(|json| json.map(|json| Ok((Fields::parse(&json)?, json))).transpose());
    let (report, resets) = match left {
        Ok(None) => (Report::default(), None),
        Ok(Some((fields, json))) if turn.schema.is_some() && !fields.has_summary() => {
            (report::said(&json), fields.resume_at())
        }
        Ok(Some((fields, _))) => (fields.report(), fields.resume_at()),
        Err(parse_error) => (report::create_unparsable_report(parse_error, ""), None),
    };
    let end = match (cut, exit) {
        // A command that is asked to end may well exit 0.
        (Some(cut), _) => TurnEnd::Cut(cut),
        (None, None) => TurnEnd::Cut(Cut::Lost),
        (None, Some(0)) => TurnEnd::Finished,
        (None, Some(USAGE_LIMIT)) => {
            let message = if report.summary.is_empty() { "usage limit (exit 75)" } else { &report.summary };
            TurnEnd::Limit { resets, message: text::one_line(message, 300) }
        }
        (None, Some(code)) => TurnEnd::Failed(format!("exited with {code}")),
    };
    TurnResult { end, thread: None, models: Vec::new(), spent: Usage::default(), report, changed_metadata: Vec::new() }
}

/// `None` if the command left no report, or an empty one.
fn read(turn: &Turn) -> std::result::Result<Option<String>, String> {
    let mut bytes = Vec::new();
    match untrusted::open(&report_path(turn)).and_then(|file| file.take(LARGEST_REPORT + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.to_string()),
        Ok(size) if size as u64 > LARGEST_REPORT => Err("it is larger than 1 MiB".into()),
        Ok(_) => Ok(Some(text::decode(&bytes)).filter(|json| !json.trim().is_empty())),
    }
}
