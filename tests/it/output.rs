//! Where a command's output goes: a terminal, a pipe, a pipe that nobody reads, and a full disk.

use std::process::Stdio;

use takim::cli::manual;

use crate::project::*;
use crate::team::*;
use crate::terminal::Console;

fn on_a_terminal(project: &Project, args: &[&str]) -> Console {
    Console::running(project, &[&["--ctty", TAKIM], args].concat())
}

/// The exit code, with standard output and standard error on a pipe whose reader has gone. A panic gives 101.
fn unread(project: &Project, args: &[&str]) -> Option<i32> {
    let (_, pipe) = std::io::pipe().unwrap();
    let mut command = project.command("timeout");
    command.args(["180", TAKIM]).args(args).stdout(pipe.try_clone().unwrap()).stderr(pipe).status().unwrap().code()
}

#[test]
fn no_command_minds_a_closed_pipe() {
    let mut project = Project::new();
    project.env.insert("TMPDIR".into(), project.shared("").display().to_string());
    project.write("specs/pkg1-a.md", "# A\n\n**Status:** open\n").write("BACKLOG.md", "# Backlog\n").commit("Add");
    let id = project.worker(&format!("seq 100000; {APPEND}")).started(&[("A", "a")]);
    project.wait(&id).exits(0);
    image::RgbImage::new(16, 16).save(project.root.path().join("a.png")).unwrap();
    // In this order, each with the code that it has when it is read.
    let lines = "2; 0 --help; 0 --version; 2 --nonsense; 0 demo; 1 init; 0 doctor; 0 completions zsh; 0 man; \
        2 brief-check a/file; 0 gpu status; 0 gpu run true; 0 gpu release; 0 compare ../a.png ../a.png; \
        0 status; 0 status --json; 0 wait; 0 logs A; 0 logs A --json; 0 watch; 0 collect; 0 integrate; 0 verify; \
        0 standup --format html; 0 start; 3 merge; 1 accept A; 1 publish; 1 say A more; 1 takeover A; 1 retry Z; \
        1 drop Z; 0 pause; 0 resume --all; 0 abort; 0 cleanup; 0 plan ../plan.toml; 0 overnight; 0 night";
    let lines = format!("{lines}; {} show ../a.png", u8::from(!cfg!(feature = "viuer")));
    for line in lines.split("; ") {
        let words = Vec::from_iter(line.split(' '));
        assert_eq!(unread(&project, &words[1..]), words[0].parse().ok(), "{line}");
    }
    for command in manual::commands().iter().skip(1) {
        assert!(lines.contains(&command.get_bin_name().unwrap()["takim".len()..]), "{command} is not tried");
    }
}

#[test]
fn following_ends_when_the_reader_has_gone() {
    let project = Project::new();
    project.worker(&format!("echo first; {HOLD}")).started(&[("A", "a")]);
    await_hold(&project);
    assert_eq!(unread(&project, &["watch"]), Some(0));
    assert_eq!(unread(&project, &["logs", "A", "-f"]), Some(0));
}

#[test]
fn output_that_a_full_disk_refuses_is_an_error() {
    let project = Project::new();
    let mut command = project.command(TAKIM);
    command.arg("status").stdout(std::fs::File::create("/dev/full").unwrap());
    Project::run(command).exits(1).says("cannot write the output: No space left");
}

#[test]
fn waiting_for_a_run_tells_its_events_to_a_terminal_and_nothing_to_a_pipe() {
    let project = Project::new();
    let id = project.worker(&format!("{HOLD}; {APPEND}")).started(&[("A", "a")]);
    await_hold(&project);
    let commands = ["wait", "collect", "integrate", "verify"];
    let piped = commands.map(|command| {
        project.command(TAKIM).args([command, "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let mut terminals = commands.map(|command| on_a_terminal(&project, &[command]));
    for terminal in &mut terminals {
        terminal.shows(&format!("Waiting for {id}. At work")).shows("1 working");
    }
    release(&project);
    for terminal in &mut terminals {
        terminal.until("an event is told", |terminal| terminal.has_sent("  A: committed"));
    }
    for output in piped.map(|child| child.wait_with_output().unwrap()) {
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["id"], *id);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    }
}

#[test]
fn waiting_for_the_gpu_is_told_to_a_terminal_alone() {
    let project = Project::new();
    let mut holder = project.command(TAKIM).args(["gpu", "run", "sh", "-c", HOLD]).spawn().unwrap();
    await_hold(&project);
    let piped = project.command(TAKIM).args(["gpu", "run", "true"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut terminal = on_a_terminal(&project, &["gpu", "run", "true"]);
    terminal.shows("Waiting for the GPU, held by sh -c");
    let queue = || project.takim(&["gpu", "status", "--json"]).json()["queue"].as_array().unwrap().len();
    eventually("both wait", || (queue() == 2).then_some(()));
    release(&project);
    assert_eq!(piped.wait_with_output().unwrap().stderr, b"");
    assert!(holder.wait().unwrap().success());
}

#[test]
fn other_long_commands_say_what_they_do_to_a_terminal_alone() {
    let mut project = Project::new();
    project.env.insert("TMPDIR".into(), project.shared("").display().to_string());
    project.merge(&verified(&project)).exits(0);
    let cases: [(&[&str], &str); 4] = [
        (&["cleanup"], "Removing the worktrees"),
        (&["doctor", "--rehearse"], "Trying a turn of worker"),
        (&["plan", "--ask", "Change a"], "Asking worker"),
        (&["demo", "overnight", "--json"], "Making the sample project"),
    ];
    for (args, progress) in cases {
        project.typed(args, "yes").says(progress);
        let piped = project.takim(args);
        assert!(!piped.out.contains(progress) && !piped.err.contains(progress), "{piped:?}");
    }
}
