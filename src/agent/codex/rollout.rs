//! Codex's file on a thread. It alone names the models, the tokens of a failed turn and the exact reset time.

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use walkdir::WalkDir;

use super::events::Tokens;
use crate::agent::{Saved, untrusted};

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    payload: Payload<'a>,
}

#[derive(Deserialize)]
struct Payload<'a> {
    r#type: Option<&'a str>,
    model: Option<String>,
    info: Option<Info>,
    thread_token_usage: Option<Tokens>,
    rate_limits: Option<Windows>,
}

#[derive(Deserialize)]
struct Info {
    total_token_usage: Tokens,
}

#[derive(Deserialize)]
struct Windows {
    primary: Option<Window>,
    secondary: Option<Window>,
}

#[derive(Deserialize)]
struct Window {
    used_percent: f64,
    resets_at: Option<i64>,
}

pub fn recall(home: &Path, thread: &str) -> Option<Saved> {
    // They lie in folders by year, month and day, and the newest are tried first.
    let all = WalkDir::new(home.join("sessions")).max_depth(4).sort_by(|a, b| b.file_name().cmp(a.file_name()));
    let ending = format!("-{thread}.jsonl");
    let file = all.into_iter().flatten().find(|it| it.file_name().to_string_lossy().ends_with(&ending))?.into_path();
    let (mut saved, mut asked) = (Saved::default(), None);
    let read = untrusted::each_line(&file, |line| {
        let Ok(Line { r#type, payload }) = serde_json::from_slice(line) else { return };
        match payload.r#type.unwrap_or(r#type) {
            "task_started" => saved = Saved { total: saved.total, ..Saved::default() },
            "turn_context" => asked = payload.model,
            // Written as soon as an answer is complete. `token_count` waits for the commands that it starts.
            "token_usage_record" => {
                saved.models.extend(payload.model.filter(|model| !saved.models.contains(model)));
                saved.total = payload.thread_token_usage.map(Tokens::usage).or(saved.total);
            }
            "token_count" => {
                saved.total = payload.info.map(|info| info.total_token_usage.usage()).or(saved.total);
                let windows = payload.rate_limits.into_iter().flat_map(|windows| [windows.primary, windows.secondary]);
                let full = windows.flatten().filter(|window| window.used_percent >= 100.0);
                saved.resets = full.filter_map(|window| Timestamp::from_second(window.resets_at?).ok()).max();
            }
            _ => {}
        }
    });
    if saved.models.is_empty() {
        saved.models.extend(asked);
    }
    read.ok().map(|()| saved)
}
