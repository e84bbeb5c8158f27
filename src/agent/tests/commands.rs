//! Any command as an agent.

use super::*;
use crate::engine::{Report, Verdict};

const REPORT: &str = "takim-report.json";

fn report(bytes: impl AsRef<[u8]>) -> Report {
    Job::new(AgentKind::Command).put(REPORT, bytes).ended(Some(0), None).report
}

#[test]
fn a_command_gets_its_role_its_images_and_no_earlier_report() {
    let job = Job::new(AgentKind::Command);
    job.put(REPORT, r#"{"verdict": "pass"}"#);
    let launch = launch(&Turn { images: &["/a b.png".into(), "/c.png".into()], ..job.turn() }).unwrap();
    assert_eq!(std::fs::read_to_string(launch.stdin).unwrap(), "Role.\n\nPrompt.\n");
    assert_eq!(launch.env["TAKIM_IMAGES"], "/a b.png\n/c.png");
    assert_eq!(job.ended(Some(0), None).report, Report::default());
    std::fs::write(&launch.env["TAKIM_REPORT"], r#"{"verdict": "fail"}"#).unwrap();
    assert_eq!(job.ended(Some(0), None).report.verdict, Some(Verdict::Fail));
}

#[test]
fn the_exit_code_says_how_it_ended() {
    let job = Job::new(AgentKind::Command);
    job.put(REPORT, r#"{"summary": "Quota.", "resume_at": "2027-01-02T03:00:00+03:00"}"#);
    for (exit, cut, end) in [
        (Some(0), None, TurnEnd::Finished),
        (Some(0), Some(Cut::TimedOut), TurnEnd::Cut(Cut::TimedOut)),
        (Some(75), None, TurnEnd::Limit { resets: Some(at("2027-01-02T00:00Z")), message: "Quota.".into() }),
        (Some(3), None, TurnEnd::Failed("exited with 3".into())),
        (None, None, TurnEnd::Cut(Cut::Lost)),
    ] {
        assert_eq!(job.ended(exit, cut).end, end);
    }
}

#[test]
fn a_report_reads_the_same_however_it_was_saved() {
    let json = "\u{feff}{\"verdict\": \" PASS\", \"summary\": \"Güzel.\", \"more\": 1}\r\n";
    let expected = Report { verdict: Some(Verdict::Pass), summary: "Güzel.".into(), ..Report::default() };
    assert_eq!(report(json), expected);
    assert_eq!(report(json.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), expected);
    for pasted in [
        "{“Verdict”:\u{a0}“Pass”, “SUMMARY”: “Güzel.”}",
        "# Report\r```json\r{\"verdict\": \"pass\", \"summary\": \"Güzel.\"}\r```\r",
        "\x1b[1;39m{\x1b[34m\"verdict\"\x1b[0m: \"pass\", \"summary\": \"Güzel.\"}\x1b[0m",
    ] {
        assert_eq!(report(pasted), expected, "{pasted:?}");
    }
}

#[test]
fn a_malformed_report_is_no_verdict_and_says_why() {
    let large = format!(r#"{{"verdict": "pass"}}{}"#, " ".repeat(1 << 20));
    for (json, why) in [("{verdict: pass}", "line 1"), (r#"{"verdict": "ok"}"#, "\"ok\" is not"), (&large, "1 MiB")] {
        let report = report(json);
        assert!(report.verdict.is_none() && report.summary.contains(why), "{report:?}");
    }
}

#[test]
fn a_link_or_a_fifo_is_not_a_report() {
    let (linked, piped) = (Job::new(AgentKind::Command), Job::new(AgentKind::Command));
    linked.put("other", r#"{"verdict": "pass"}"#);
    std::os::unix::fs::symlink("other", linked.folder.path().join(REPORT)).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, piped.folder.path().join(REPORT), rustix::fs::Mode::RWXU).unwrap();
    for (job, why) in [(linked, "a link, not a file"), (piped, "not a regular file")] {
        let report = job.ended(Some(0), None).report;
        assert!(report.verdict.is_none() && report.summary.contains(why), "{report:?}");
    }
}

#[test]
fn a_missing_program_is_named_with_what_to_do() {
    let error = inspect(&agent(AgentKind::Codex), &Env::from([("PATH".into(), "/nonexistent".into())])).unwrap_err();
    assert!(error.in_full().contains("`it`") && error.in_full().contains("npm install"), "{error:?}");
}
