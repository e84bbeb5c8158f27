//! The `{verdict, summary, question}` that an agent leaves, checked here whatever its CLI promised.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::{Map, Value};

use crate::engine::{Report, Verdict};
use crate::text;

pub const JUDGE_SCHEMA: &str = include_str!("../../assets/report.schema.json");
pub const WRITER_SCHEMA: &str = include_str!("../../assets/writer-report.schema.json");
const MAX_TEXT_BYTES: usize = 64 << 10;
const FIELD_NAMES: [&str; 4] = ["verdict", "summary", "question", "resume_at"];
const VERDICTS: [Verdict; 5] = [Verdict::Pass, Verdict::Warn, Verdict::Partial, Verdict::Fail, Verdict::Blocked];

pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(&text::retype(&text::unix_lines(json)))
            .map(Self)
            .map_err(|error| format!("it is not a JSON object: {error}"))
    }

    /// Returns the report, which has a `parse_error` and no verdict if a field is invalid.
    pub fn report(&self) -> Report {
        self.validate_report().unwrap_or_else(|parse_error| {
            let summary = match self.get("summary") {
                Some(Value::String(summary)) => summary.clone(),
                other => other.map(Value::to_string).unwrap_or_default(),
            };
            create_unparsable_report(parse_error, &summary)
        })
    }

    fn validate_report(&self) -> Result<Report, String> {
        let verdict = self.parse_verdict()?;
        let summary = self.get_text("summary")?;
        let question = self.get_text("question")?;
        Ok(match verdict {
            _ if question.is_empty() => Report { verdict, ..said(summary) },
            Some(Verdict::Blocked) => Report { verdict, question: Some(truncate_text(question)), ..said(summary) },
            // Nothing waits for the answer, but the owner should still read the question.
            _ => Report { verdict, ..said(&format!("{summary}\n\n{question}")) },
        })
    }

    fn parse_verdict(&self) -> Result<Option<Verdict>, String> {
        let Some(value) = self.get("verdict") else {
            // A verdict under another name, such as `status`, must not be read as silence.
            let is_known = |key: &str| FIELD_NAMES.iter().any(|name| key.trim().eq_ignore_ascii_case(name));
            return match self.0.keys().find(|key| !is_known(key)) {
                Some(key) => Err(format!("it has no `verdict`, and an unknown field `{}`", text::one_line(key, 200))),
                None => Ok(None),
            };
        };
        let word = value.as_str().unwrap_or_default().trim();
        match VERDICTS.into_iter().find(|verdict| word.eq_ignore_ascii_case(verdict.name())) {
            Some(verdict) => Ok(Some(verdict)),
            None => Err(format!(
                "the verdict {} is not pass, warn, partial, fail or blocked",
                text::one_line(&value.to_string(), 200)
            )),
        }
    }

    /// Returns the trimmed string in the field `name`, which is empty if the field is missing or null.
    fn get_text(&self, name: &str) -> Result<&str, String> {
        let actual_type = match self.get(name) {
            None | Some(Value::Null) => return Ok(""),
            Some(Value::String(value)) => return Ok(value.trim()),
            Some(Value::Bool(_)) => "a boolean",
            Some(Value::Number(_)) => "a number",
            Some(Value::Array(_)) => "an array",
            Some(Value::Object(_)) => "an object",
        };
        Err(format!("`{name}` is {actual_type}, not a string"))
    }

    pub fn has_summary(&self) -> bool {
        self.get("summary").is_some()
    }

    pub fn resume_at(&self) -> Option<Timestamp> {
        self.get("resume_at")?.as_str()?.trim().parse().ok()
    }

    fn get(&self, name: &str) -> Option<&Value> {
        let in_any_case =
            || self.0.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value);
        self.0.get(name).or_else(in_any_case).filter(|value| !value.is_null())
    }
}

/// A report with no verdict.
pub fn said(summary: &str) -> Report {
    Report { summary: truncate_text(summary.trim()), ..Report::default() }
}

/// Returns a report with no verdict, whose summary is `parse_error` and then what could be read of the original.
pub fn create_unparsable_report(parse_error: String, readable_text: &str) -> Report {
    let summary = format!("Cannot read the report: {parse_error}.\n\n{readable_text}");
    Report { parse_error: Some(parse_error), ..said(&summary) }
}

/// Parses the final answer of a CLI's writer. Prose is a report with no verdict, and malformed JSON is unparsable.
pub fn parse_writer_answer(answer: &str) -> Report {
    static JSON_REPORT: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"(?i)^\s*\{|\{\s*"verdict"\s*:"#));
    let json = unfenced(answer);
    match Fields::parse(json) {
        Ok(fields) => fields.report(),
        Err(parse_error) if JSON_REPORT.is_match(json) => create_unparsable_report(parse_error, answer),
        Err(_) => said(answer),
    }
}

/// Applies a last line `Status: blocked` or `Status: partial` of the summary, unless the verdict says more.
pub fn apply_status_line(report: &mut Report) {
    let last_line = report.summary.trim_end().lines().next_back().unwrap_or_default();
    let status_line = last_line.replace(['*', '`', '.', ' '], "").to_ascii_lowercase();
    report.verdict = match (status_line.as_str(), report.verdict) {
        (_, Some(Verdict::Fail | Verdict::Blocked)) => return,
        _ if report.parse_error.is_some() => return,
        ("status:blocked", _) => Some(Verdict::Blocked),
        ("status:partial", _) => Some(Verdict::Partial),
        _ => return,
    };
}

fn truncate_text(text: &str) -> String {
    match text.len() {
        ..=MAX_TEXT_BYTES => text.to_owned(),
        _ => format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES - '…'.len_utf8())]),
    }
}

/// `answer` without the Markdown fence that a model may have put round it.
pub fn unfenced(answer: &str) -> &str {
    let inside = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(answer, |inside| inside.trim_start_matches(char::is_alphabetic))
}
