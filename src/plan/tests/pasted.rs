//! Files that were pasted from a web page, a word processor, a terminal or a chat.

use super::*;
use crate::plan::backlog::{Backlog, Section};
use crate::plan::brief::{Brief, Field};
use crate::plan::spec::{survey, with_status};

const SPEC: &str = "# pkg2 — Soft shadows\n\n**Status:** open (since May)\n**Depends on:** pkg1\nWrite scope: \"src/\"\n\n\
    ## Files to modify\n\n- src/a.rs\n";
const BACKLOG: &str =
    "## Bugs\n\n- [ ] It dies\n  at start\n- [x] It hung\n\n## In Progress\n\n## Queue\n\n1. [ ] Dark mode\n";
const JSON: &str = "{\"workers\": [\n  {\"taskId\": \"A\", \"briefFile\": \"b.md\", \"checks\": [\"make test\"]}\n]}\n";

const PASTED: [fn(&str) -> String; 4] = [
    |text| text.replace(' ', "\u{a0}"),
    |text| text.replace(' ', "\u{202f}"),
    |text| text.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\n")).collect(),
    |text| text.replace('\n', "\n\u{200b}"),
];

fn curly(text: &str) -> String {
    let pairs = text::pattern(r#""([^"]*)""#).replace_all(text, "“$1”");
    text::pattern(r"'([^'\n]*)'").replace_all(&pairs, "‘$1’").into_owned()
}

fn all_forms(text: &str) -> impl Iterator<Item = String> {
    PASTED.map(|pasted| pasted(text)).into_iter().chain([curly(text)])
}

#[test]
fn a_spec_reads_the_same_and_only_its_status_word_is_rewritten() {
    let read = |text: &str| {
        let mut one = survey(&[("pkg1.md".into(), "Status: done".into()), ("pkg2.md".into(), text.into())]).remove(0);
        one.spec.text.clear();
        one
    };
    assert_eq!((read(SPEC).obstacle, read(SPEC).spec.depends), (None, vec!["pkg1".into()]));
    for form in all_forms(SPEC).chain([SPEC.replace("open", "\x1b[32mopen\x1b[0m"), SPEC.replace("open", "“open”")])
    {
        assert_eq!(read(&form), read(SPEC), "{form:?}");
        assert_eq!(with_status(form.as_bytes(), "done").unwrap(), form.replace("open", "done").as_bytes());
    }
}

#[test]
fn a_backlog_reads_the_same_and_an_edit_keeps_its_other_lines() {
    let read = |backlog: &Backlog| [Section::Bugs, Section::Queue].map(|section| backlog.items(section));
    let clean = read(&Backlog::parse(BACKLOG.as_bytes()).unwrap());
    let others = [
        format!("# Bugs and ideas\n\n## Ideas\n\n- Later\n\n{BACKLOG}"),
        BACKLOG.replace("- ", "– "),
        BACKLOG.replace("Bugs", "BUGS").replace("[x]", "[X]"),
    ];
    for form in all_forms(BACKLOG).chain(others) {
        let mut backlog = Backlog::parse(form.as_bytes()).unwrap();
        assert_eq!((&read(&backlog), backlog.doubts()), (&clean, vec![]), "{form:?}");
        backlog.move_item(&clean[1][0].key, Section::InProgress, false, None).unwrap();
        let edited = text::decode(&backlog.to_bytes());
        let kept = |text: &str| -> Vec<String> {
            text.lines().filter(|line| !line.contains("Dark") && !text::tidy(line).is_empty()).map(Into::into).collect()
        };
        assert_eq!(kept(&edited), kept(&form));
    }
}

#[test]
fn a_brief_and_a_role_read_the_same() {
    let fields = |text: &str| Field::ALL.map(|field| Brief::parse(text).field(field).to_owned());
    for form in all_forms(BRIEF).chain([format!("# A title\n<!--\nGoal: say it here\n-->\n{BRIEF}")]) {
        assert_eq!(fields(&form), fields(BRIEF), "{form:?}");
    }
    let role = "---\nname: x\n---\nBuild.\n";
    for (saved, name) in as_saved(role).into_iter().zip(["implementer.md", "Implementer.MD"].into_iter().cycle()) {
        let checkout = Checkout::new();
        checkout.write(&format!(".claude/agents/{name}"), saved);
        assert_eq!(checkout.plan(TASK).unwrap().roles["implementer"].prompt, "Build.");
    }
}

#[test]
fn a_plan_reads_the_same() {
    let checkout = Checkout::new();
    checkout.write("b.md", BRIEF);
    for text in [TASK, JSON] {
        let forms = [
            text.replace(" = ", "\u{a0}=\u{a0}").replace(": ", ":\u{a0}"),
            PASTED[2](text),
            PASTED[3](text),
            PASTED[0](&curly(text)),
            format!("```text\n{text}```\n"),
            format!("# It's a “title”\n// and a comment\n{text}"),
        ];
        for form in forms {
            assert_eq!(checkout.plan(&form), Ok(checkout.plan(text).unwrap()), "{form:?}");
        }
    }
    let goal = "Keep “these”, \u{a0}this # and: True";
    assert_eq!(checkout.plan(TASK.replace("Do it.", goal)).unwrap().tasks[0].goal, goal);
}

#[test]
fn settings_read_the_same() {
    let read = |text| {
        let Config { limits, confine, overnight, places, .. } = Checkout::new().config(text).unwrap();
        (limits, confine, overnight, places)
    };
    for (typed, clean) in [
        ("confine = False", "confine = false"),
        ("overnight.merge = 'Auto'", "overnight.merge = 'auto'"),
        ("places.checks = {kind = 'SSH', hosts = ['a']}", "places.checks = {kind = 'ssh', hosts = ['a']}"),
        ("limits.budget_usd\u{a0}= “50.5”", "limits.budget_usd = 50.5"),
        ("limits.log = '2\u{a0}GB '", "limits.log = '2GB'"),
        ("limits.idle = '1 hour and 30\u{a0}min.'", "limits.idle = '90m'"),
    ] {
        assert_eq!(read(typed), read(clean));
    }
}

#[test]
fn a_time_reads_the_same_in_its_usual_spellings() {
    for spellings in [
        "07:00|7 AM|7:00am|07.00|7.00 a. m.|7:00\u{202f}AM|7a|07:00.",
        "1h30m|1.5h|1,5h|90 min|90\u{a0}Mins|1 hr 30 min|1 hour and 30 minutes|1 hour, 30 minutes|+90m",
        "12:00|noon|12 PM",
        "00:00|Midnight|24:00",
    ] {
        let all = Vec::from_iter(spellings.split('|').map(|typed| time::parse(typed).unwrap()));
        assert!(all.iter().all(|time| *time == all[0]), "{spellings}: {all:?}");
    }
    for ambiguous in ["7", "0700", "7h00", "1.5"] {
        bad_input(time::parse(ambiguous), &["is not a time", "07:00"]);
    }
}

#[test]
fn what_cannot_be_read_for_sure_is_named() {
    let checkout = Checkout::new();
    bad_input(checkout.config("\nagent = \"claude”"), &["line 2", "curly quote"]);
    bad_input(checkout.config("limits.fixes = '2'"), &["without quotes"]);
    fs::remove_file(checkout.project.checkout.join("takim.toml")).unwrap();
    bad_input(checkout.plan(format!("My plan\n{TASK}")), &["line 1", "My plan"]);
    bad_input(checkout.plan("{\"workers\":\n[oops]}"), &["line 2", "not JSON", "[oops]"]);
    for name in ["Takim.toml", "takim.toml.txt"] {
        let checkout = Checkout::new();
        checkout.write(name, "");
        bad_input(checkout.load(), &[name, "Rename it"]);
    }
    for (spec, line) in [(&b"Status: open\ncaf\xe9"[..], "line 2"), (b"S\0t\0a\0", "line 1")] {
        let obstacle = survey(&[("pkg1.md".into(), spec.into())]).remove(0).obstacle.unwrap();
        assert!(obstacle.contains(&format!("{line} is not UTF-8")), "{obstacle}");
    }
    for (backlog, doubt) in [
        (&b"## Queue\n- a\n-\xa0b"[..], "Line 3 of the backlog is not UTF-8"),
        (b"## Queue\n- a\n-[ ] b", "Line 3 of the backlog, under Queue, is no list item"),
        ("## Bugs\n- a\n\n☐ b".as_bytes(), "Line 4 of the backlog, under Bugs, is no list item"),
    ] {
        assert!(Backlog::parse(backlog).unwrap().doubts().concat().starts_with(doubt), "{doubt}");
    }
}
