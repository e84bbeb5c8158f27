//! The GPU lock, through `takim gpu` in a shell and in a job.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::fs::inotify;
use rustix::process::Signal;
use serde_json::{Value, json};
use takim::engine::Cut;

use crate::job_site::{Site, TAKIM, codes, is_alive, kill, pid_in, sh, until};

const NOBODY: u32 = 65534;

/// A lock folder of its own, and a folder to work in.
struct Machine {
    root: tempfile::TempDir,
    gpus: &'static str,
}

/// A `takim gpu run` that does not outlive its test.
struct Run(Child);

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Run {
    fn code(mut self) -> Option<i32> {
        until(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

/// A script that writes its pid, its tenant's pid and its device, and goes on until the file `NAME.go` exists or the
/// test is over.
fn holding(name: &str) -> String {
    format!(
        "echo $CUDA_VISIBLE_DEVICES > {name}.device; echo $PPID > {name}.tenant; echo $$ > {name}
         while [ -e {name} ] && [ ! -e {name}.go ]; do sleep 0.01; done"
    )
}

impl Machine {
    fn new(gpus: &'static str) -> Self {
        Self { root: tempfile::tempdir().unwrap(), gpus }
    }

    /// Opens it to all users, with a copy of takim that they can run.
    fn shared(gpus: &'static str) -> Self {
        let machine = Self::new(gpus);
        fs::set_permissions(machine.path(""), PermissionsExt::from_mode(0o777)).unwrap();
        // Copied by another process, or a thread that forks meanwhile would keep the file busy.
        assert!(Command::new("install").arg(TAKIM).arg(machine.path("takim")).status().unwrap().success());
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn env(&self) -> [(String, String); 3] {
        let locks = self.path("locks").display().to_string();
        [("PATH", "/usr/bin:/bin".into()), ("TAKIM_LOCK_DIR", locks), ("TAKIM_GPUS", self.gpus.into())]
            .map(|(name, value)| (name.into(), value))
    }

    fn gpu(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(Some(self.path("takim")).filter(|copy| copy.exists()).unwrap_or(TAKIM.into()));
        command.arg("gpu").args(arguments).env_clear().envs(self.env()).current_dir(self.path(""));
        command.stdin(Stdio::null()).stderr(Stdio::piped());
        command
    }

    fn sh(&self, script: &str) -> Command {
        self.gpu(&["run", "--", "sh", "-c", script])
    }

    fn status(&self) -> Value {
        serde_json::from_slice(&self.gpu(&["status", "--json"]).output().unwrap().stdout).unwrap()
    }

    fn queue(&self) -> Vec<Value> {
        self.status()["queue"].as_array().unwrap().iter().map(|waiter| waiter["pid"].clone()).collect()
    }

    fn hold(&self, name: &str) -> Run {
        let run = Run(self.sh(&holding(name)).spawn().unwrap());
        self.pid(name);
        run
    }

    fn enqueue(&self, command: &mut Command) -> Run {
        let run = Run(command.spawn().unwrap());
        until(|| self.queue().contains(&json!(run.0.id())));
        run
    }

    fn pid(&self, name: &str) -> u32 {
        pid_in(&self.path(name))
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn let_go(&self, name: &str) {
        fs::write(self.path(&format!("{name}.go")), "").unwrap();
    }

    fn job(&self, script: &str) -> Site {
        let mut site = Site::new(script);
        site.env.extend(self.env());
        site
    }

    fn gate(&self, script: &str) -> Site {
        let mut site = self.job(script);
        site.spec.commands[0].gpu = true;
        site
    }
}

fn answer(command: &mut Command, input: &str) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[test]
fn input_output_and_the_exit_code_pass_through() {
    let machine = Machine::new("a");
    let ran = answer(&mut machine.sh("cat; echo $CUDA_VISIBLE_DEVICES >&2; exit 7"), "in");
    assert_eq!((text(&ran.stdout), text(&ran.stderr), ran.status.code()), ("in", "a\n", Some(7)));
    assert_eq!(machine.sh("kill -KILL $$").output().unwrap().status.code(), Some(137));
    let missing = machine.gpu(&["run", "no-such-program", "--json"]).output().unwrap();
    assert!(missing.status.code() == Some(127) && text(&missing.stderr).contains("no-such-program"));
    assert_eq!(machine.status()["devices"][0]["holder"], Value::Null);
}

#[test]
fn the_lock_works_with_whatever_gpus_the_machine_has() {
    let machine = Machine::new("");
    let holder = machine.hold("first");
    assert_eq!(machine.status()["devices"][0]["holder"]["pid"], holder.0.id());
    assert!(!takim::job::is_inside(machine.pid("first")));
}

#[test]
fn promise_4_one_that_sees_no_gpu_waits_for_those_that_do() {
    let machine = Machine::new("a");
    let _holder = machine.hold("first");
    let blind = machine.enqueue(machine.sh("test -e first.go").env("TAKIM_GPUS", "default"));
    machine.let_go("first");
    assert_eq!(blind.code(), Some(0));
}

#[test]
fn settings_that_would_split_the_lock_are_refused() {
    let machine = Machine::new("a");
    for (name, value) in [("TAKIM_LOCK_DIR", "locks"), ("TAKIM_GPUS", "../a"), ("CUDA_VISIBLE_DEVICES", "1")] {
        let ran = machine.sh("true").env(name, value).output().unwrap();
        assert!(ran.status.code() == Some(2) && text(&ran.stderr).contains(name), "{ran:?}");
    }
}

#[test]
fn promise_4_each_device_has_one_holder_and_a_choosy_waiter_blocks_nobody() {
    let machine = Machine::new("a,b");
    let _holders = [machine.hold("first"), machine.hold("second")];
    let only_a = machine.enqueue(machine.sh(&holding("third")).env("CUDA_VISIBLE_DEVICES", "0"));
    let _any = machine.enqueue(&mut machine.sh(&holding("fourth")));
    machine.let_go("second");
    machine.pid("fourth");
    assert_eq!(machine.queue(), [only_a.0.id()]);
    machine.let_go("first");
    machine.pid("third");
    let devices = ["first", "second", "third", "fourth"].map(|name| machine.read(&format!("{name}.device")));
    assert_eq!(devices.concat(), "a\nb\na\nb\n");
}

#[test]
fn a_nested_run_does_not_wait_for_itself() {
    let machine = Machine::new("a");
    let nested = machine.gpu(&["run", "--", "env", "-i", TAKIM, "gpu", "run", "/bin/sh", "-c", "exit 5"]).spawn();
    assert_eq!(Run(nested.unwrap()).code(), Some(5));
    assert_eq!(codes(&machine.job("takim gpu run takim gpu run sh -c 'exit 5'").run()), [Some(5)]);
    assert_eq!(codes(&machine.gate("takim gpu run sh -c 'exit 5'").run()), [Some(5)]);
}

#[test]
fn a_signal_reaches_the_command_and_ends_a_wait() {
    let machine = Machine::new("a");
    let holder = Run(machine.sh(&format!("trap 'exit 9' USR1; {}", holding("first"))).spawn().unwrap());
    machine.pid("first");
    let waiter = machine.enqueue(&mut machine.sh("touch ran"));
    kill(waiter.0.id(), Signal::TERM);
    assert_eq!((waiter.code(), machine.queue()), (Some(143), vec![]));
    kill(holder.0.id(), Signal::USR1);
    assert_eq!(holder.code(), Some(9));
    assert!(machine.sh("test ! -e ran").status().unwrap().success());
}

#[test]
fn under_nohup_a_hang_up_ends_neither_the_wait_nor_the_command() {
    let machine = Machine::new("a");
    let _holder = machine.hold("first");
    let mut nohup = Command::new("nohup");
    nohup.args([TAKIM, "gpu", "run", "sh", "-c", "kill -HUP $$; exit 5"]).envs(machine.env()).stdout(Stdio::null());
    let waiter = machine.enqueue(nohup.stderr(Stdio::null()));
    kill(waiter.0.id(), Signal::HUP);
    machine.let_go("first");
    assert_eq!(waiter.code(), Some(5));
}

#[test]
fn a_command_has_the_terminal_and_gets_ctrl_c_once() {
    let machine = Machine::new("a");
    let script = r#"$SIG{INT} = sub { $n++; print "interrupted\n" }; $SIG{TERM} = sub { print "counted $n\n"; exit };
        open TTY, "/dev/tty"; print "read " . <TTY>; select undef, undef, undef, 0.01 while 1"#;
    let pty = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(TAKIM);
    command.args(["gpu", "run", "--", "perl", "-e", script]);
    machine.env().into_iter().for_each(|(name, value)| command.env(name, value));
    let mut run = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let (mut keys, mut screen) = (pty.master.take_writer().unwrap(), pty.master.try_clone_reader().unwrap());
    let mut seen = Vec::new();
    let mut expect = |words: &str| {
        while !seen.ends_with(words.as_bytes()) {
            seen.push(0);
            let at = seen.len() - 1;
            screen.read_exact(&mut seen[at..]).unwrap_or_else(|_| panic!("no {words:?} in {:?}", text(&seen)));
        }
    };
    keys.write_all(b"typed\n").unwrap();
    expect("read typed");
    // Stopped, takim could pass its copy on only after the command has counted the terminal's.
    let pid = run.process_id().unwrap();
    kill(pid, Signal::STOP);
    keys.write_all(b"\x03").unwrap();
    expect("interrupted");
    kill(pid, Signal::CONT);
    kill(pid, Signal::TERM);
    expect("counted 1");
    assert!(run.wait().unwrap().success());
}

#[test]
fn promise_4_the_lock_outlasts_the_command_whatever_is_killed() {
    for (kill_run, kill_tenant) in [(false, false), (true, false), (false, true), (true, true)] {
        let machine = Machine::new("a");
        // The leftover closes what it inherited, and takes its time to end.
        let leftover = "exec 9> busy; flock 9; trap \"sleep 0.2; exit\" TERM; echo $$ > leftover; sleep 600 & wait";
        let script = format!("(setsid sh -c '{leftover}' <&- >&- 2>&- &); {}", holding("first"));
        let holder = Run(machine.sh(&script).spawn().unwrap());
        let [_, _, tenant] = ["leftover", "first", "first.tenant"].map(|name| machine.pid(name));
        let next = machine.enqueue(&mut machine.sh("flock -n busy true"));
        if kill_tenant {
            kill(holder.0.id(), Signal::STOP);
            kill(tenant, Signal::KILL);
        }
        kill(holder.0.id(), if kill_run { Signal::KILL } else { Signal::CONT });
        if !kill_run && !kill_tenant {
            machine.let_go("first");
        }
        assert_eq!(next.code(), Some(0), "{kill_run} {kill_tenant}");
        assert!(!is_alive(machine.pid("first")));
    }
}

#[test]
#[ignore = "needs root, to be two users"]
fn promise_4_fifty_contenders_of_two_users_never_overlap_and_are_served_in_order() {
    let machine = Machine::shared("a");
    let seed = fastrand::u64(..);
    let mut random = fastrand::Rng::with_seed(seed);
    for file in ["busy", "log"] {
        fs::write(machine.path(file), "").unwrap();
        fs::set_permissions(machine.path(file), PermissionsExt::from_mode(0o666)).unwrap();
    }
    let first = machine.hold("first");
    let mut runs = Vec::new();
    for n in 0..50 {
        let repository = machine.path(&format!("repository{}", n % 5));
        fs::create_dir_all(&repository).unwrap();
        // A child that outlives the script shares the witness lock, so that it counts as an overlap too.
        let script = "exec 9< ../busy; flock -n 9 || echo overlap >> ../log; echo $0 >> ../log; sleep 600 & cd ..";
        let mut command = machine.sh(&format!("{script}; {}", holding(&n.to_string())));
        command.arg(n.to_string()).current_dir(repository).uid(if random.bool() { NOBODY } else { 0 }).process_group(0);
        runs.push(Some(machine.enqueue(&mut command)));
    }
    for _ in 0..10 {
        runs[random.usize(..50)] = None;
    }
    let living: Vec<_> = runs.iter().flatten().map(|run| json!(run.0.id())).collect();
    until(|| machine.queue() == living);
    drop(first);
    let mut order = String::new();
    for (n, run) in runs.into_iter().enumerate().filter_map(|(n, run)| Some((n, run?))) {
        order += &format!("{n}\n");
        match (machine.pid(&n.to_string()), random.u8(..6)) {
            (command, 0) => kill(command, Signal::KILL),
            (_, 1) => kill(run.0.id(), Signal::KILL),
            (_, 2) => kill(machine.pid(&format!("{n}.tenant")), Signal::KILL),
            (_, 3) => {
                rustix::process::kill_process_group(rustix::process::Pid::from_child(&run.0), Signal::KILL).unwrap()
            }
            _ => machine.let_go(&n.to_string()),
        }
        run.code();
    }
    assert_eq!(machine.read("log"), order, "seed {seed}");
}

#[test]
#[ignore = "needs root, to be two users"]
fn promise_8_another_users_command_is_waited_for_and_never_signalled() {
    let machine = Machine::shared("a");
    let theirs = Run(machine.sh(&holding("first")).uid(NOBODY).spawn().unwrap());
    let command = machine.pid("first");
    let refused = answer(&mut machine.gpu(&["release"]), "y\n");
    assert!(refused.status.code() == Some(1) && text(&refused.stdout).contains("nobody"), "{refused:?}");
    kill(theirs.0.id(), Signal::STOP);
    kill(machine.pid("first.tenant"), Signal::KILL);
    drop(theirs);
    let next = machine.enqueue(&mut machine.sh("test -e first.go"));
    assert_eq!(machine.status()["devices"][0]["holder"]["user"], "nobody");
    assert!(is_alive(command));
    machine.let_go("first");
    assert_eq!(next.code(), Some(0));
}

#[test]
#[ignore = "needs root, to be two users"]
fn promise_4_what_another_user_does_to_the_folder_frees_no_device_and_ends_no_command() {
    let machine = Machine::shared("a");
    // Whoever comes first owns the device's file, and may delete it.
    assert!(machine.sh("true").uid(NOBODY).status().unwrap().success());
    let (holder, command) = (machine.hold("first"), machine.pid("first"));
    let abuse = r#"cd locks; rm device-a; cp held-* held-0-forged; mkfifo held-fifo; ln -s ../victim waiting-link
        truncate -s 100G held-huge waiting-huge; mkdir held-folder; sed 's/"a"/"\\u001b[2J"/' held-0-forged > held-escape"#;
    assert!(
        Command::new("sh").args(["-ec", abuse]).current_dir(machine.path("")).uid(NOBODY).status().unwrap().success()
    );
    let next = machine.enqueue(&mut machine.sh("test -e first.go"));
    assert!(!machine.gpu(&["status"]).output().unwrap().stdout.contains(&0x1b));
    assert!(is_alive(command));
    machine.let_go("first");
    assert_eq!((holder.code(), next.code()), (Some(0), Some(0)));
    assert!(!machine.path("victim").exists());
}

#[test]
fn release_ends_the_holder_only_after_a_yes_and_never_for_a_job() {
    let machine = Machine::new("a");
    let holder = machine.hold("first");
    let declined = answer(&mut machine.gpu(&["release"]), "");
    assert!(declined.status.code() == Some(1) && text(&declined.stdout).contains("sh -c echo"));
    assert_eq!(codes(&machine.job("echo y | takim gpu release").run()), [Some(1)]);
    assert!(is_alive(machine.pid("first")));
    let released = answer(&mut machine.gpu(&["release", "--json"]), "y\n");
    assert_eq!(serde_json::from_slice::<Value>(&released.stdout).unwrap()["released"]["pid"], holder.0.id());
    assert!(!is_alive(machine.pid("first")));
    assert_eq!(holder.code(), Some(143));
    assert!(answer(&mut machine.gpu(&["release"]), "").status.success());
}

#[test]
fn promise_10_what_is_planted_in_the_folder_is_not_followed_or_printed_raw() {
    let machine = Machine::new("a");
    assert!(machine.sh("true").status().unwrap().success());
    let locks = machine.path("locks");
    assert_eq!(locks.metadata().unwrap().permissions().mode() & 0o7777, 0o1777);
    symlink("/dev/zero", locks.join("held-link")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, locks.join("waiting-0"), 0o666.into()).unwrap();
    fs::write(locks.join("held-text"), "not a ticket").unwrap();
    let ticket = json!({"label": "a\u{1b}[2J\nfree", "pid": 1, "tenant": 1, "tag": 1u64 << 60, "devices": ["b"],
        "since": "2027-01-02T00:00:00Z"});
    fs::write(locks.join("held-forged"), ticket.to_string()).unwrap();
    let forged = fs::File::open(locks.join("held-forged")).unwrap();
    forged.lock().unwrap();
    assert_eq!(machine.status()["devices"][1]["holder"]["label"], "a\\u{1b}[2J free");
    assert_eq!(Run(machine.sh("true").spawn().unwrap()).code(), Some(0));

    symlink(machine.path("victim"), locks.join("device-c")).unwrap();
    let ran = machine.sh("true").env("TAKIM_GPUS", "c").output().unwrap();
    assert!(ran.status.code() == Some(1) && text(&ran.stderr).contains("device-c"));
    assert!(!machine.path("victim").exists());
}

#[test]
fn the_folder_has_events_when_the_status_changes_and_none_when_it_is_read() {
    let machine = Machine::new("a");
    let holder = machine.hold("first");
    let waiter = machine.enqueue(&mut machine.sh("true"));
    let events = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    let changes = inotify::WatchFlags::MOVED_TO | inotify::WatchFlags::DELETE | inotify::WatchFlags::CLOSE_WRITE;
    inotify::add_watch(&events, machine.path("locks"), changes).unwrap();
    let changed = || rustix::io::read(&events, &mut [0; 4096]).is_ok();
    let shown = machine.gpu(&["status"]).output().unwrap().stdout;
    let [held, queued] = [&holder, &waiter].map(|run| text(&shown).find(&format!("pid {}", run.0.id())).unwrap());
    assert!(held < queued && !changed());
    drop(waiter);
    until(changed);
}

#[test]
fn promise_5_a_gpu_command_in_a_job_is_the_callers_and_stays_confined() {
    let script = r#"
        sh -c 'echo cuda > /proc/self/comm' 2> /dev/null && echo "granted without the lock"
        mkdir sub; cd sub; echo in | WORD=given takim gpu run -- sh -c '
            echo cuda > /proc/self/comm && echo $(cat) $WORD $CUDA_VISIBLE_DEVICES ${PWD##*/} > ../seen
            touch ../../outside/file 2> /dev/null; echo out; exit 7' > ../out"#;
    let machine = Machine::new("a");
    let mut site = machine.job(script);
    site.folder = site.path(&"deep".repeat(40));
    assert_eq!((codes(&site.run()), site.log()), (vec![Some(7)], String::new()));
    let read = |name| fs::read_to_string(site.spec.worktree.join(name)).unwrap();
    assert_eq!(read("seen") + &read("out"), "in given a sub\nout\n");
    assert!(!site.path("outside/file").exists());
}

#[test]
fn promise_5_a_callers_environment_does_not_act_before_confinement() {
    let machine = Machine::new("a");
    let site = machine.job("LD_DEBUG=libs LD_DEBUG_OUTPUT=$PWD/../outside/loader takim gpu run true > /dev/null");
    assert_eq!(codes(&site.run()), [Some(0)]);
    assert_eq!(fs::read_dir(site.path("outside")).unwrap().count(), 0);
}

#[test]
fn a_jobs_gpu_command_gets_its_callers_signals_and_ends_with_its_caller() {
    let machine = Machine::new("a");
    let command = "trap \"touch signalled\" USR1; echo $$ > command; while :; do sleep 0.01; done";
    let site = machine.job(&format!("takim gpu run sh -c '{command}' & echo $! > caller; sleep 600"));
    site.start();
    let [caller, command] = ["caller", "command"].map(|name| site.pid(name));
    assert_eq!(machine.status()["devices"][0]["holder"]["label"], site.spec.label);
    assert!(takim::job::is_inside(command));
    kill(caller, Signal::USR1);
    until(|| site.spec.worktree.join("signalled").exists());
    kill(caller, Signal::KILL);
    assert_eq!(Run(machine.sh("true").spawn().unwrap()).code(), Some(0));
    assert!(!is_alive(command));
    assert_eq!(site.stop().cut, Some(Cut::Stopped));
}

#[test]
fn time_queued_for_the_gpu_counts_toward_no_limit() {
    let machine = Machine::new("a");
    let _holder = machine.hold("first");
    let mut sites = [machine.gate("echo $CUDA_VISIBLE_DEVICES"), machine.job("takim gpu run true")];
    for site in &mut sites {
        (site.spec.wall, site.spec.idle) = (Duration::from_secs(4), Duration::from_secs(4));
        site.start();
    }
    until(|| machine.queue().len() == 2);
    // A job with a longer limit is the clock.
    let mut timer = Site::new("sleep 600");
    timer.spec.wall = Duration::from_secs(5);
    assert_eq!(timer.run().cut, Some(Cut::TimedOut));
    machine.let_go("first");
    for end in sites.each_ref().map(Site::adopt) {
        assert_eq!((codes(&end), end.cut), (vec![Some(0)], None));
        assert!(end.queued > end.exits[0].took);
    }
    assert_eq!((sites[0].log().as_str(), sites[0].adopt().device.as_deref()), ("a\n", Some("a")));
}

#[test]
fn a_job_that_waits_on_itself_still_meets_its_limit() {
    let machine = Machine::new("a");
    let mut site = machine.job("takim gpu run sleep 600 & takim gpu run sleep 600");
    site.spec.wall = Duration::from_secs(2);
    assert_eq!(site.run().cut, Some(Cut::TimedOut));
    assert_eq!(machine.status(), Machine::new("a").status());
}

#[test]
fn a_gate_holds_the_gpu_only_for_its_gpu_command() {
    let machine = Machine::new("a");
    let mut site = machine.gate("exit 0");
    site.spec.commands.push(sh(&holding("after")));
    site.start();
    site.pid("after");
    assert_eq!(Run(machine.sh("true").spawn().unwrap()).code(), Some(0));
    site.touch("after.go");
    assert_eq!(codes(&site.adopt()), [Some(0), Some(0)]);
}

#[test]
fn a_gate_that_is_stopped_in_the_queue_leaves_it() {
    let machine = Machine::new("a");
    let _holder = machine.hold("first");
    let site = machine.gate("true");
    site.start();
    until(|| machine.queue().len() == 1);
    let end = site.stop();
    assert_eq!((codes(&end), end.cut, machine.queue()), (vec![], Some(Cut::Stopped), vec![]));
}

#[test]
fn a_gate_that_is_ended_or_cannot_run_has_not_failed() {
    let machine = Machine::new("a");
    let site = machine.gate(&holding("gate"));
    site.start();
    site.pid("gate");
    assert!(answer(&mut machine.gpu(&["release"]), "y\n").status.success());
    assert_eq!(site.adopt().cut, Some(Cut::Stopped));

    let site = machine.gate(&holding("gate"));
    site.start();
    kill(site.pid("gate.tenant"), Signal::KILL);
    assert_eq!(site.adopt().cut, Some(Cut::Lost));

    let mut site = machine.gate("");
    site.spec.commands[0].argv = vec!["no-such-program".into()];
    assert!(site.run().fault.unwrap().contains("no-such-program"));
}

#[test]
fn promise_4_a_killed_wrappers_gate_ends_before_the_next_holder_starts() {
    let machine = Machine::new("a");
    let site = machine.gate(&format!("exec 9> busy; flock 9; trap '' TERM; {}", holding("gate")));
    site.start();
    site.pid("gate");
    let next = machine.enqueue(machine.sh("flock -n busy true").current_dir(&site.spec.worktree));
    let wrapper = machine.status()["devices"][0]["holder"]["pid"].as_u64().unwrap();
    kill(wrapper.try_into().unwrap(), Signal::KILL);
    assert_eq!(next.code(), Some(0));
    assert_eq!(site.adopt().cut, Some(Cut::Lost));
}
