//! The command line, and what it takes to open a gate.

use super::*;

impl Bench {
    /// What has been asked for that could change a run.
    fn sent(&mut self) -> Vec<String> {
        let sent = |errand| match errand {
            Errand::Approve { typed, shown, .. } => Some(format!("{typed} for {shown}")),
            Errand::Call(call) => Some(call.arguments.join("|")),
            _ => None,
        };
        self.model.errands.drain(..).filter_map(sent).collect()
    }

    fn line(&self) -> &str {
        self.model.prompt.as_ref().unwrap().input.value()
    }
}

fn held() -> Bench {
    let mut bench = Bench::running("Sky");
    bench.integrate("c1", vec![Hold { cause: Cause::NoReviewer, tasks: vec![TaskId::new("glass")] }]);
    bench
}

#[test]
fn promise_1_only_the_whole_phrase_approves_and_it_carries_what_was_shown() {
    let mut bench = Bench::running("Sky");
    bench.integrate("c1", Vec::new());
    bench.keys(":birlestir\n:birlestir 4f3a\n:merge\n:baslat R20270102-4f3a\n:kabul sky\n:");
    bench.model.input(Input::Paste("BİRLEŞTİR R20270102-4f3a\n".into()));
    assert_eq!(bench.sent(), [""; 0]);
    bench.shows(&["Evidence for c1", "src/sky.rs"]).keys("\n");
    assert_eq!(bench.sent(), ["BİRLEŞTİR R20270102-4f3a for c1 onto base"]);
}

#[test]
fn promise_1_a_change_to_what_is_approved_clears_the_line() {
    let mut bench = Bench::running("Sky");
    bench.integrate("c1", Vec::new());
    bench.keys(":birlestir R20270102-4f3a");
    bench.integrate("c2", Vec::new());
    bench.shows(&["has changed", "Evidence for c2"]).keys("\n");
    assert_eq!(bench.sent(), [""; 0]);
}

#[test]
fn promise_1_no_phrase_is_completed_recalled_or_prefilled() {
    let mut bench = held();
    for start in ["k", "kabul ", "kabul gl", "b"] {
        assert_eq!(bench.keys(&format!("\x1b:{start}\t")).line(), start);
    }
    assert_eq!(bench.keys("\x1b!a").shows(&["What kabul glass approves"]).line(), "");
    bench.keys("kabul glass\n:pause\n:kabul glas\n:");
    assert_eq!(bench.sent().len(), 2);
    [KeyCode::Up; 3].into_iter().for_each(|key| bench.press(key));
    assert_eq!(bench.line(), "pause");
}

#[test]
fn promise_1_the_next_console_recalls_commands_but_no_phrase_in_one() {
    let mut bench = held();
    bench
        .keys(":pause\n:resume\n:say sky type başlat R20270102-4f3a\n:ONAYLA sky\n:brilestir R20270102-4f3a\n:pause\n");
    assert!(bench.sent().contains(&"publish|R20270102-4f3a|sky".into()));
    let file = bench.model.home.folder().join("history");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "pause\nresume\npause\n");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077, 0);

    let mut next = held();
    next.model.home = bench.model.home.clone();
    next.keys(":");
    let recalled = [KeyCode::Up, KeyCode::Up, KeyCode::Up, KeyCode::Down, KeyCode::Down].map(|key| {
        next.press(key);
        next.line().to_owned()
    });
    assert_eq!(recalled, ["pause", "resume", "resume", "pause", ""]);
}

#[test]
fn promise_1_a_window_too_small_to_show_a_gate_takes_no_phrase() {
    let mut bench = Bench::planned("Sky");
    bench.resize(30, 8);
    assert_eq!(bench.keys(":baslat R20270102-4f3a\n").sent(), [""; 0]);
}

#[test]
fn no_single_key_changes_a_run() {
    for key in (' '..='~').chain(['\n', '\t']) {
        assert_eq!(held().keys(&format!("!{key}")).sent(), [""; 0]);
    }
}

#[test]
fn commands_are_completed_and_go_to_the_selected_run() {
    let mut bench = held();
    bench.keys(":ret\tGL\t--n\tit's too dark\n!x\n:takim abort R20270101-0000 --reason \"a b\"\n:drop\n");
    bench.shows(&["name the task"]);
    let expected = [
        "retry|R20270102-4f3a|glass|--note|it's too dark",
        "drop|R20270102-4f3a|glass",
        "abort|R20270101-0000|--reason|a b",
    ];
    assert_eq!(bench.sent(), expected);
}

#[test]
fn words_after_a_task_are_its_note_or_its_message() {
    let parsed =
        |line| crate::tui::verbs::parse(line, Some(&RunId::new("R20270102-4f3a"))).unwrap().arguments.join("|");
    assert_eq!(parsed("retry sky flip the sun back"), "retry|R20270102-4f3a|sky|--note|flip the sun back");
    assert_eq!(parsed("say sky don't use --note here"), "say|R20270102-4f3a|sky|don't use --note here");
}
