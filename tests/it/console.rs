//! The console on a pseudo-terminal, with a real supervisor and real runs.

use rustix::process::{Pid, Signal, WaitOptions};

use crate::project::*;
use crate::terminal::Console;

const WAITS: &str =
    r#"echo "at work on $TAKIM_TASK"; echo new >> a/file; until [ -e $SHARED/go ]; do sleep 0.05; done"#;

#[test]
fn promise_1_a_run_goes_through_both_gates_in_the_console_and_outlasts_it() {
    let project = Project::new();
    project
        .worker(WAITS)
        .write("../plan.toml", "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Add'");
    let before = project.sh("git rev-parse main");
    let mut console = Console::open(&project);
    console.shows("No runs yet").types(":plan ../plan.toml\r").shows(":baslat R");
    let id = project.takim(&["status", "--json"]).json()["runs"][0]["id"].as_str().unwrap().to_owned();

    console.types(&format!(":baslat {}\r", &id[10..])).shows("nothing was approved");
    assert_eq!(project.status(&id)["state"], "planned");
    console.types(":").shows("Commands that will run").types(&format!("baslat {id}\r")).shows("\nat work on A");
    console.types("D").shows("+new").types("q").ends_well();

    let mut console = Console::open(&project);
    console.shows("\nat work on A");
    project.write(project.shared("go"), "");
    console.shows(&format!(":birlestir {id}")).until("the title tells", |console| console.has_sent("needs you\x07"));
    // The same byte ends each title.
    let count = |console: &Console, bytes: &str| String::from_utf8_lossy(&console.sent).matches(bytes).count();
    console.until("the bell rings", |console| count(console, "\x07") > count(console, "\x1b]"));
    console.types("!D").shows("the whole run").shows("+new").types(":").shows("verifier (judge): pass");
    assert_eq!(project.sh("git rev-parse main"), before);
    project.write("a/file", "in the way\n");
    console.types(&format!("birlestir {id}\r")).shows("The merge was refused");
    project.sh("git checkout a/file");
    console.types(&format!(":birleştir {id}\r")).shows("Merged into main");
    assert_eq!(project.sh("cat a/file"), "a\nnew");
    console.types(":cleanup\r").shows("cleanup: done").types("q").ends_well();
    Console::open(&project).shows("Merged into main");
}

#[test]
fn a_closed_terminal_ends_the_console_with_or_without_a_signal_and_the_run_goes_on() {
    let project = Project::new();
    let id = project.worker(WAITS).started(&[("A", "a")]);
    for setsid in [&["--ctty"][..], &[]] {
        let mut console = Console::open_with(&project, setsid);
        console.shows("\nat work on A").types("\x1b[");
        let Console { terminal, mut child, .. } = console;
        drop(terminal);
        eventually("the console ends", || child.try_wait().unwrap());
    }
    project.write(project.shared("go"), "").wait(&id).exits(0);
}

#[test]
fn the_terminal_is_restored_after_a_signal_and_while_suspended() {
    let project = Project::new();
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let mut console = Console::open(&project);
        assert!(!console.shows("No runs yet").is_as_it_was());
        send(console.child.id() as i32, signal);
        console.ends_well();
    }
    let mut console = Console::open(&project);
    console.shows("No runs yet").types("\x1a").until("the terminal is restored", Console::is_as_it_was);
    let stop = rustix::process::waitpid(Some(Pid::from_child(&console.child)), WaitOptions::UNTRACED).unwrap();
    assert!(stop.unwrap().1.stopped());
    send(console.child.id() as i32, Signal::CONT);
    console.shows("No runs yet").types("?").shows("Help").types("qq").ends_well();
}

#[test]
fn a_frozen_console_delays_nothing_and_one_outlives_its_supervisor() {
    let project = Project::new();
    let id = project.worker(WAITS).started(&[("A", "a")]);
    let (mut frozen, mut console) = (Console::open(&project), Console::open(&project));
    send(frozen.shows("\nat work on A").child.id() as i32, Signal::STOP);
    console.shows("\nat work on A");
    send(project.takim(&["status", "--json"]).json()["supervisor"].as_i64().unwrap() as i32, Signal::KILL);
    project.write(project.shared("go"), "");
    console.shows(&format!(":birlestir {id}"));
    send(frozen.child.id() as i32, Signal::CONT);
    frozen.shows(&format!(":birlestir {id}"));
}

#[test]
fn promise_10_a_flood_ends_on_its_newest_line_with_no_secret_and_no_escape_sequence() {
    let mut project = Project::set_up("[sandbox]\nsecrets = ['MY_TOKEN']", "");
    project.env.insert("MY_TOKEN".into(), "hunter2-hunter2".into());
    let flood = r#"seq 5000000; printf '\033]0;owned\007\033[2J%s is the end\n' $MY_TOKEN; sleep 600"#;
    project.worker(&format!("{WAITS}; {flood}")).started(&[("A", "a")]);
    let mut console = Console::open(&project);
    console.shows("\nat work on A");
    project.write(project.shared("go"), "");
    console.shows("\n5000000\n[$MY_TOKEN] is the end").types("/1234567\r").shows("\n1234568\n");
    assert!(!console.has_sent("owned") && !console.has_sent("hunter2"));
}

/// Its gate renders `$SHARED/sky.png`, which is darker than the reference.
fn with_failing_gate() -> Project {
    let project = Project::new();
    std::fs::create_dir(project.repo.join("reference")).unwrap();
    for (path, grey) in [(project.repo.join("reference/sky.png"), 200), (project.shared("sky.png"), 90)] {
        image::RgbImage::from_pixel(32, 24, [grey; 3].into()).save(path).unwrap();
    }
    let hardware =
        "[hardware]\ncommand = 'cp $SHARED/sky.png $TAKIM_ARTIFACTS'\nreferences = 'reference'\nlook = false";
    project.configure(hardware).commit("Add a gate");
    project
}

#[test]
fn the_gpu_pane_names_the_holder_and_a_failed_render_is_drawn_erased_and_accepted() {
    let project = with_failing_gate();
    project.worker("echo new >> a/file");
    let mut console = Console::open(&project);
    console.graphics = "\x1b[?62;4c\x1b[6;8;4t";
    console.shows("none configured");
    let mut holder = project.command(TAKIM);
    let mut holder = holder.args(["gpu", "run", "--", "cat"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    console.shows("held ");
    let id = project.started(&[("A", "a")]);
    console.shows("next hardware").shows("queued");
    drop(holder.stdin.take());
    assert!(holder.wait().unwrap().success());

    console.shows(":kabul A");
    assert!(!console.has_sent("\x1b[16t"));
    console.types("R").shows("sky.png").until("a sixel image is sent", |console| console.has_sent("\x1bP"));
    console.sent.clear();
    console.types("L").until("the images are erased", |console| console.has_sent("\x1b[2J"));
    console.types("!a").shows("Accept a failed hardware gate for A").shows("candidate");
    console.types("kabul A\r").shows(&format!(":birlestir {id}"));
}

#[test]
fn a_changed_reference_is_shown_before_and_after_in_iterm2s_protocol() {
    let project = with_failing_gate();
    project.worker("cp $SHARED/sky.png reference");
    project.wait(&project.started(&[("A", "reference")])).exits(4);
    let mut console = Console::running(&project, &["--ctty", TAKIM, "--graphics", "iterm2"]);
    console.shows(":kabul A").types("F!R").shows("! a changed").shows("before").shows("after");
    console.until("three images are sent", |it| images(it).len() >= 3).sent.clear();
    console.types("f").until("the new reference is sent", |it| images(it).iter().any(|it| it[(0, 0)].0 == [90; 3]));
    console.types("f").until("the old one is sent", |it| images(it).iter().any(|it| it[(0, 0)].0 == [200; 3]));
}

/// Those that were sent whole in iTerm2's protocol.
fn images(console: &Console) -> Vec<image::RgbImage> {
    use base64::prelude::*;
    let decode = |sequence: &str| {
        let (keys, file) = sequence.split_once('\x07')?.0.split_once(':')?;
        let file = BASE64_STANDARD.decode(file).unwrap();
        let image = image::load_from_memory(&file).unwrap().to_rgb8();
        let size = format!("size={};width={}px;height={}px", file.len(), image.width(), image.height());
        assert!(keys.contains("inline=1") && keys.contains(&size), "{keys}");
        Some(image)
    };
    String::from_utf8_lossy(&console.sent).split("\x1b]1337;File=").skip(1).filter_map(decode).collect()
}

#[test]
fn a_diff_of_many_files_is_listed_whole_and_any_of_them_opens() {
    let project = Project::new();
    project.worker("for n in $(seq 1000 1499); do echo line-$n > a/new$n; done; printf 'a\\0b' > a/binary");
    project.wait(&project.started(&[("A", "a")])).exits(0);
    let mut console = Console::open(&project);
    console.shows(":birlestir").types("Dz").shows("501 files changed").shows("binary  a/binary");
    console.types("/new1400\r").shows("a/new1401").types(".").shows("+line-1400").types(",").shows("+line-1399");
}
