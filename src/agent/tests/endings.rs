//! How a CLI's turn ends, where the real CLIs cannot be made to show it.

use AgentKind::{Claude, Codex};
use serde_json::json;

use super::*;
use crate::engine::Verdict;

const ID: &str = "11111111-1111-4111-8111-111111111111";

fn without_last_line(events: &str) -> &str {
    events.trim_end().rsplit_once('\n').unwrap().0
}

#[test]
fn a_good_final_event_wins_over_the_cut_the_exit_code_and_a_missing_middle() {
    for (kind, events) in [(Claude, CLAUDE), (Codex, CODEX)] {
        let cut_out = format!("{}\n…\n{}", &events[..300], &events[400..]);
        let result = Job::new(kind).put("raw", cut_out).ended(Some(143), Some(Cut::TimedOut));
        assert_eq!(result.end, TurnEnd::Finished);
        assert_eq!(result.report.summary, "The horizon term is applied twice.\nRemoved the second.");
    }
}

#[test]
fn without_a_final_event_nothing_is_success() {
    let lost = TurnEnd::Cut(Cut::Lost);
    for (kind, events, exit, cut, end) in [
        (Claude, CLAUDE, Some(0), None, TurnEnd::Failed("exited with 0 and no result".into())),
        (Claude, CLAUDE, Some(137), None, lost.clone()),
        (Claude, CLAUDE, None, Some(Cut::Stalled), TurnEnd::Cut(Cut::Stalled)),
        (Codex, CODEX, Some(1), None, lost.clone()),
        (Codex, CODEX, None, None, lost),
    ] {
        assert_eq!(Job::new(kind).put("raw", without_last_line(events)).ended(exit, cut).end, end);
    }
    let woken = format!("{CLAUDE}{}", without_last_line(CLAUDE));
    assert_eq!(Job::new(Claude).put("raw", woken).ended(None, None).end, TurnEnd::Cut(Cut::Lost));
}

#[test]
fn a_cli_that_never_started_says_why_and_keeps_the_thread() {
    let mut job = Job::new(Codex);
    job.thread = Some(Thread { id: ID.into(), total: Usage { usd: None, input_tokens: 9, output_tokens: 1 } });
    let result = job.put("stderr", "error: unexpected argument '--x'\n\nUsage: codex\n").ended(Some(2), None);
    assert_eq!(result.end, TurnEnd::Failed("exited with 2: error: unexpected argument '--x'".into()));
    assert_eq!((result.thread, result.spent), (job.thread, Usage::default()));
}

#[test]
fn a_thread_is_lost_if_another_comes_back_and_absent_if_it_was_never_saved() {
    let mut job = Job::new(Codex);
    assert_eq!(job.put("raw", CODEX).ended(Some(0), None).thread, None);
    job.thread = Some(Thread { id: ID.into(), total: Usage { usd: None, input_tokens: 9, output_tokens: 1 } });
    let result = job.ended(Some(0), None);
    assert_eq!((result.end, result.thread, result.spent.input_tokens), (TurnEnd::ThreadLost, None, 3000));
}

#[test]
fn a_sub_agents_limit_and_model_text_are_not_the_turns_limit() {
    let words = json!({"content": [{"type": "text", "text": "You've hit your limit · resets 3am"}]});
    let events = [
        json!({"type": "assistant", "parent_tool_use_id": "t", "error": "rate_limit", "message": words}),
        json!({"type": "assistant", "message": words}),
        json!({"type": "result", "subtype": "error_max_turns", "is_error": true, "errors": ["Too many turns"]}),
    ];
    assert_eq!(Job::new(Claude).events(&events).ended(Some(1), None).end, TurnEnd::Failed("Too many turns".into()));
}

#[test]
fn errors_are_told_apart() {
    let claude = |code: &str, text: &str| {
        let error = json!({"type": "assistant", "error": code, "message": {"model": "<synthetic>"}});
        let result = json!({"type": "result", "subtype": "success", "is_error": true, "result": text});
        Job::new(Claude).events(&[error, result]).ended(Some(1), None).end
    };
    let codex = |text: &str| {
        Job::new(Codex).events(&[json!({"type": "turn.failed", "error": {"message": text}})]).ended(Some(1), None).end
    };
    for (end, expected) in [
        (claude("billing_error", "Credit balance is too low"), "Account"),
        (claude("authentication_failed", "Not logged in · Please run /login"), "Account"),
        (claude("invalid_request", "Prompt is too long · the request is ~250000 tokens"), "ThreadLost"),
        (claude("rate_limit", "API Error: Request rejected (429) · usage limit reached"), "Server"),
        (claude("server_error", "API Error: Repeated 529 Overloaded errors."), "Server"),
        (claude("unknown", "API Error: API returned an empty or malformed response (HTTP 200)"), "Server"),
        (claude("model_not_found", "There's an issue with the selected model (nope)."), "Failed"),
        (codex("account changed while preparing model request"), "Account"),
        (codex("Quota exceeded. Check your plan and billing details."), "Account"),
        (
            codex("Your workspace is out of credits. Ask your workspace owner to refill in order to continue."),
            "Account",
        ),
        (codex("Missing environment variable: `KEY`."), "Account"),
        (codex("Codex ran out of room in the model's context window."), "ThreadLost"),
        (codex("unexpected status 529 <unknown status code>: You've hit your usage limit"), "Server"),
        (codex("Selected model is at capacity. Please try a different model."), "Server"),
        (codex("rate limit exceeded: try again in 2s"), "Server"),
        (codex("unexpected status 404 Not Found: no such model"), "Failed"),
    ] {
        assert!(format!("{end:?}").starts_with(expected), "{end:?} is not {expected}");
    }
}

#[test]
fn a_judges_answer_is_checked_and_capped() {
    let report = |text: &str| {
        let said = json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}});
        Job::new(Codex).events(&[said, json!({"type": "turn.completed"})]).ended(Some(0), None).report
    };
    assert_eq!(report("```json\n{\"verdict\": \"Pass\"}\n```").verdict, Some(Verdict::Pass));
    for text in ["pass", r#"["pass"]"#, r#"{"verdict": "passed"}"#, r#"I would say {"verdict": "pass"}"#] {
        assert_eq!(report(text).verdict, None, "{text}");
    }
    let long = report(&"汉".repeat(30_000)).summary;
    assert!(long.ends_with("汉…") && (65_000..=65_536).contains(&long.len()));
}

#[test]
fn a_model_has_one_spelling() {
    for name in ["Claude-Opus-4-1[1m]", "claude-opus-4-1-20250805", "us.anthropic.claude-opus-4-1-20250805-v1:0"] {
        assert_eq!(conclude::model_name(name), "claude-opus-4-1");
    }
    assert_eq!(conclude::model_name("openai/gpt-5.5-2026-04-23"), "gpt-5.5");
}
