//! What the screen says at 80×24, and that the documentation names the same keys.

use super::*;
use crate::tui::keymap::{BINDINGS, Mode};
use crate::tui::verbs::VERBS;

#[test]
fn an_empty_repository_says_what_to_do_next() {
    Bench::empty().shows(&["1 Runs", "2 Workers", "3 GPU", "4 Standup", "none configured", ":plan --ask", "? help"]);
}

#[test]
fn a_planned_run_opens_on_its_plan_and_starting_shows_the_first_log() {
    let mut bench = Bench::planned("A bluer sky");
    bench.shows(&["[Plan]", "write scope", "Start 2 tasks: A bluer sky", "baslat R20270102-4f3a"]);
    bench.write_log("sky", "painting the sky\n");
    bench.write_log("glass", "cutting glass\n");
    bench.happen([Event::Started(Environment::default()), stands(RunState::Running, Milestone::None, Vec::new())]);
    bench.lacks("baslat").shows(&["[Log]", "painting the sky"]);
    bench
        .keys("j")
        .shows(&["cutting glass"])
        .keys("j")
        .shows(&["painting the sky"])
        .keys("k")
        .shows(&["cutting glass"]);
}

#[test]
fn a_new_gate_rings_and_its_phrase_is_whole_on_every_screen() {
    let mut bench = Bench::running("Sky");
    bench.model.errands.clear();
    bench.integrate("c1", Vec::new());
    assert!(matches!(bench.model.errands[..], [Errand::Bell]));
    assert_eq!(panes::header::title(&bench.model), "! takim: 4f3a needs you");
    for keys in ["", "z", "Z", "?", "\x1b/", "\x1b:pause"] {
        bench.keys(keys).shows(&["Merge into main: 1 file changed, +3 -1", "birlestir R20270102-4f3a"]);
    }
    bench.resize(50, 14);
    bench.shows(&["birlestir R20270102-4f3a"]).resize(40, 10);
    bench.shows(&["Too small"]);
}

#[test]
fn the_documentation_lists_every_key_and_command_as_the_tables_do() {
    let page = include_str!("../../../docs/console.md");
    let keys = |mode: Mode| {
        let rows = BINDINGS.iter().filter(|binding| binding.mode == mode);
        let rows: String =
            rows.map(|it| format!("| {} | {} |\n", it.label(|key| format!("`{key}`")), it.does)).collect();
        format!("| {} | |\n|---|---|\n{rows}\n", mode.name())
    };
    let verbs: String =
        VERBS.iter().map(|it| format!("| `{}` | {} |\n", [it.name, it.usage].join(" ").trim(), it.does)).collect();
    for table in [Mode::ALL.map(keys).concat(), format!("| Command | Does |\n|---|---|\n{verbs}\n")] {
        assert!(page.contains(&table), "docs/console.md should have:\n{table}");
    }
}

#[test]
fn the_mouse_selects_rows_and_tabs_and_scrolls() {
    use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
    let mut bench = Bench::running("A bluer sky");
    bench.write_log("glass", "cutting glass\n".repeat(50));
    let mut point = |kind, at: &str| {
        let text = bench.text();
        let place = |(row, line): (usize, &str)| Some((line[..line.find(at)?].chars().count() as u16, row as u16));
        let (column, row) = text.lines().enumerate().find_map(place).unwrap();
        bench.model.input(Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
    };
    point(MouseEventKind::Down(MouseButton::Left), "glass");
    point(MouseEventKind::ScrollUp, "cutting glass");
    point(MouseEventKind::ScrollUp, "G follows");
    point(MouseEventKind::Down(MouseButton::Left), "Brief");
    bench.shows(&["[Brief]", "glass implementer claude"]);
}

#[test]
fn a_usage_limit_calls_the_owner_only_if_the_run_does_not_wait_it_out() {
    for waits in [true, false] {
        let mut bench = Bench::running("Sky");
        bench.model.errands.clear();
        let cause = Cause::Agent { agent: "claude".into(), end: TurnEnd::Finished, until: None, waits };
        bench.happen([stands(RunState::Running, Milestone::None, vec![Hold { cause, tasks: Vec::new() }])]);
        bench.shows(&["claude hit a usage limit"]);
        let has_rung = matches!(bench.model.errands[..], [Errand::Bell]);
        assert_eq!([has_rung, panes::header::title(&bench.model).starts_with('!')], [!waits; 2]);
    }
}

#[test]
fn the_selected_action_item_stays_selected_when_another_comes_before_it() {
    let mut bench = Bench::running("Sky");
    let hold = |task| Hold { cause: Cause::Conflict(Vec::new()), tasks: vec![TaskId::new(task)] };
    bench.happen([stands(RunState::Running, Milestone::None, vec![hold("glass")])]);
    bench.keys("!").shows(&["x drop"]).lacks("a accept");
    bench.happen([stands(RunState::Running, Milestone::None, vec![hold("sky"), hold("glass")])]);
    bench.keys("x").shows(&[" :drop glass "]).keys("\x1b2").shows(&["✗ sky: conflict"]);
}

#[test]
fn an_open_merge_gate_is_offered_before_a_kabul_that_the_owner_has_not_turned_to() {
    let mut bench = Bench::running("Sky");
    bench.integrate("c1", Vec::new());
    let holds = vec![Hold { cause: Cause::NoReviewer, tasks: vec![TaskId::new("sky")] }];
    bench.happen([stands(RunState::Blocked, Milestone::Verified, holds)]);
    bench.shows(&["▶ sky", ":birlestir R"]).keys("a").shows(&["What kabul sky approves"]);
}

#[test]
fn a_wrapped_value_hangs_clear_of_its_name() {
    let mut bench = Bench::running("Sky");
    bench.keys("?").shows(&["or unwrapped\n                         text in the"]);
}

#[test]
fn the_gpu_pane_gives_the_load_and_whoever_lacks_the_lock() {
    use crate::gpu::{DeviceStatus, Memory, Status, Trespasser};
    let mut bench = Bench::running("Sky");
    let device = DeviceStatus {
        model: Some("H100".into()),
        memory: Some(Memory { used_bytes: 3 << 30, total_bytes: 80 << 30 }),
        load_percent: Some(93),
        without_lock: vec![Trespasser { pid: 4242, command: "python train.py".into() }],
        ..DeviceStatus::default()
    };
    let idle = |n: u32| DeviceStatus { id: n.to_string(), model: Some("H100".into()), ..DeviceStatus::default() };
    let devices = (0..7).map(idle).chain([device]).collect();
    bench.model.receive(Message::Gpu(Ok(Status { devices, queue: Vec::new() })));
    bench.shows(&["! no lock: 4242", "free #0 H100"]).keys("3Z").shows(&["load #7 93%"]).keys("ZG");
    bench.shows(&["[GPU]", "3.0 GiB of 80.0 GiB", "without the lock: python train.py"]);
}

#[test]
fn a_held_task_shows_its_own_renders_and_not_those_of_a_later_gate() {
    let mut bench = Bench::running("Sky");
    for (step, name) in ["failed.png", "later.png"].into_iter().enumerate() {
        let key = Some(HardwareKey { tree: name.into(), diff: name.into() });
        let render = Render {
            name: name.into(),
            candidate: None,
            reference: None,
            difference: None,
            numbers: None,
            fault: None,
        };
        let outcome = Outcome::Tested(Evidence { renders: vec![render], ..Evidence::default() });
        let gate = Action::Hardware {
            commit: CommitId::new(name),
            base: CommitId::new("base"),
            key,
            alone: None,
            clean: false,
        };
        bench.happen([Event::Began(gate), Event::Ended { step: StepId(step), outcome }]);
    }
    let hold = HardwareHold { gate: StepId(0), failed: true, look: None, on_base: None, diagnosis: None };
    bench.happen([Event::Moved { task: TaskId::new("sky"), stage: Stage::Held(Cause::Hardware(hold)) }]);
    bench.keys("2ll").shows(&["failed.png"]).lacks("later.png");
    bench.keys("j").shows(&["later.png"]);
    bench.keys("4lll").shows(&["1/1 failed.png"]).lacks("later.png");
}
