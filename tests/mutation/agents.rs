//! What must hold for any bytes from an agent or a program.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;
use takim::agent::{self, Reader, Turn};
use takim::engine::{Agent, AgentKind, Role, RoleKind, TurnEnd, TurnResult};
use takim::text::{self, Screen};

const CLIS: [AgentKind; 2] = [AgentKind::Claude, AgentKind::Codex];

pub const EVENTS: &[&str] =
    &[include_str!("../../src/agent/tests/claude.jsonl"), include_str!("../../src/agent/tests/codex.jsonl")];
pub const LIMITS: &[&str] = &[
    "Claude AI usage limit reached|1750708800",
    "You've hit your weekly limit · resets Jun 28 at 7:03pm (Europe/Madrid)",
    "You've hit your usage limit. Try again in 4 days 20 hours 9 minutes.",
    "You've hit your usage limit. Upgrade or try again at 10 de jul. de 2026, 11:52.",
    "You've hit your limit · resets 12pm",
];
pub const REPORTS: &[&str] = &[
    "{\n\"verdict\": \"pass\",\n\"summary\": \"It matches.\"\n}\n",
    "```json\n{\"Verdict\": \"FAIL\", \"summary\": [1], \"resume_at\": \"2027-01-02T03:00:00Z\"}\n```",
];
pub const OUTPUTS: &[&str] = &[
    "\x1b[1;38;2;1;2;3m汉字\x1b[0m\r\n10%\r99%\x1b[K\n\ta\x08\x1b]52;c;eA==\x07\x1bPq#0\x1b\\\x1b[9C\x1b[2G\u{202e}\n",
];

fn is_harmless(text: &str) {
    assert!(!text.contains(|c| text::is_control(c) && !matches!(c, '\n' | '\t')), "{text:?}");
}

fn of_kind(kind: AgentKind) -> Agent {
    Agent { name: "it".into(), kind, command: vec!["it".into()], model: None, effort: None, overage: false }
}

/// What comes of a judge's turn that left `bytes` in `file`.
fn concluded(kind: AgentKind, file: &str, bytes: &[u8]) -> TurnResult {
    let (temp, now) = (tempfile::tempdir().expect("a folder"), Timestamp::from_second(1_750_680_000).expect("a time"));
    let folder = temp.path();
    std::fs::write(folder.join(file), bytes).expect("a file");
    let turn = Turn {
        agent: &of_kind(kind),
        role: &Role { name: "r".into(), kind: RoleKind::Judges, prompt: String::new(), agent: None, fallback: None },
        prompt: "",
        thread: None,
        worktree: folder,
        folder,
        temp: folder,
        images: &[],
        budget_usd: None,
        schema: None,
        confined: true,
        env: &BTreeMap::from([("HOME".into(), folder.display().to_string()), ("TZ".into(), "UTC".into())]),
    };
    let result = agent::conclude(&turn, Some(0), None, now);
    if let TurnEnd::Limit { resets, message } = &result.end {
        is_harmless(message);
        assert!(resets.is_none_or(|resets| resets > now), "{resets:?}");
    }
    result
}

pub fn events(bytes: &[u8]) {
    for kind in CLIS {
        let (mut reader, mut log) = (Reader::new(&of_kind(kind)), Vec::new());
        for line in bytes.split(|byte| *byte == b'\n') {
            reader.read(line, &mut log);
        }
        is_harmless(&String::from_utf8(log).expect("a log in UTF-8"));
        let result = concluded(kind, "raw", bytes);
        result.models.iter().for_each(|model| is_harmless(model));
        assert!(result.spent.usd.is_none_or(|usd| usd >= 0.0), "{:?}", result.spent);
    }
}

pub fn limit(bytes: &[u8]) {
    let message = text::decode(bytes);
    let events = [
        json!({"type": "result", "is_error": true, "result": message}),
        json!({"type": "turn.failed", "error": {"message": message}}),
    ];
    for (kind, event) in CLIS.into_iter().zip(events) {
        assert_ne!(concluded(kind, "raw", event.to_string().as_bytes()).end, TurnEnd::Finished);
    }
}

pub fn report(bytes: &[u8]) {
    let (report, written) = (concluded(AgentKind::Command, "takim-report.json", bytes).report, text::decode(bytes));
    assert!(report.verdict.is_none_or(|verdict| text::tidy(&written).to_lowercase().contains(verdict.name())));
}

pub fn output(bytes: &[u8]) {
    let (whole, decoded) = (text::without_escapes(bytes), text::decode(bytes));
    [&whole, &text::plain(&decoded), &text::one_line(&decoded, 20)].into_iter().for_each(|text| is_harmless(text));
    assert_eq!(whole.matches('\n').count(), bytes.iter().filter(|byte| **byte == b'\n').count());
    let (mut screen, mut pieces) = (Screen::default(), String::new());
    for piece in bytes.chunks(1 + bytes.len() % 7) {
        screen.feed(piece);
        pieces += &screen.take_lines(usize::MAX);
    }
    assert_eq!(pieces + &screen.take_all(), whole);
}
