//! The job wrapper: commands, confinement, processes, limits and logs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rustix::process::Signal;
use takim::engine::{Agent, AgentKind, Cut};
use takim::job::{self, Command};

use crate::job_site::{LONG, Site, appears, block_on, codes, is_alive, kill, sh, until};

const SECOND: Duration = Duration::from_secs(1);

/// Every way of outliving a parent. It ends once each has written its pid.
const LEFTOVERS: &str = r#"
    echo $PPID > wrapper
    nohup sleep 600 > /dev/null & echo $! > nohup
    setsid sh -c 'echo $$ > session; exec sleep 600' &
    (sh -c 'echo $$ > forked; cd /; exec env -i sleep 600' &)
    sh -c 'trap "" TERM; echo $$ > deaf; while :; do sleep 600; done' &
    sh -c 'trap : TERM; echo $$ > respawner; while :; do sleep 600 & echo $! >> spawned; wait; done' &
    sh -c 'echo $$ > stopped; kill -STOP $$' &
    for file in session forked deaf respawner spawned stopped; do until [ -s $file ]; do sleep 0.01; done; done
"#;

fn leftovers(site: &Site) -> Vec<u32> {
    let files = ["nohup", "session", "forked", "deaf", "respawner", "spawned", "stopped"];
    let pids = files.map(|name| fs::read_to_string(site.spec.worktree.join(name)).unwrap()).concat();
    pids.lines().map(|pid| pid.parse().unwrap()).filter(|pid| is_alive(*pid)).collect()
}

fn claude() -> Option<Agent> {
    let (name, command) = ("claude".into(), vec!["claude".into()]);
    Some(Agent { name, kind: AgentKind::Claude, command, model: None, effort: None, overage: false })
}

const SAID: &str = r#"{"type":"assistant","message":{"content":[{"type":"text","text":"Removing the second term."}]}}"#;
const RESULT: &str = r#"{"type":"result","subtype":"success","is_error":false,"result":"Done."}"#;

#[test]
fn commands_run_in_order_until_one_fails_and_add_to_the_log() {
    let mut site = Site::new("");
    fs::write(&site.spec.log, "before\n").unwrap();
    fs::write(site.path("prompt"), "asked\n").unwrap();
    site.spec.stdin = Some(site.path("prompt"));
    let second = Command { banner: Some("$ second".into()), ..sh("cat; exit 3") };
    site.spec.commands = vec![sh("cat; echo two > /dev/stderr; printf three"), second, sh("echo never")];
    let end = site.run();
    assert_eq!((codes(&end), end.cut, end.fault, end.log_from), (vec![Some(0), Some(3)], None, None, 7));
    assert_eq!(site.log(), "before\nasked\ntwo\nthree\n$ second\nasked\n");
}

#[test]
fn a_job_gets_only_its_environment_and_no_file_holds_it() {
    let mut site = Site::new("env > env; takim --version");
    site.env.insert("API_KEY".into(), "made-up-secret".into());
    assert_eq!(codes(&site.run()), [Some(0)]);
    assert!(site.log().starts_with("takim "));
    let env = fs::read_to_string(site.spec.worktree.join("env")).unwrap();
    assert!(env.contains("API_KEY=made-up-secret\n") && !env.contains("CARGO"));
    assert!(env.contains(&format!("TMPDIR={}\n", site.spec.temp.display())));
    for file in fs::read_dir(&site.folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        assert!(!fs::read_to_string(file).unwrap().contains("made-up-secret"));
    }
}

#[test]
fn what_keeps_a_command_from_starting_is_a_fault_that_names_it() {
    let mut site = Site::new("");
    site.spec.commands[0].argv = vec!["no-such-program".into()];
    let end = site.run();
    assert!(end.exits.is_empty() && end.fault.unwrap().contains("no-such-program"));

    let mut site = Site::new("echo ran");
    site.spec.writable = Some(vec![site.path("missing")]);
    let fault = site.run().fault.unwrap();
    assert!(fault.contains("missing") && fault.contains("`writable`"), "{fault}");
    assert_eq!(site.log(), "");
}

#[test]
fn promise_5_a_job_writes_only_in_its_own_folders() {
    let script = r#"
        echo a > mine && mkdir -p a/b && mv mine a/b && mktemp > /dev/null && ln -s ../outside/file link || exit 1
        for attempt in 'echo x > ../outside/new' 'echo x > ../outside/file' 'truncate -s0 ../outside/file' \
            'rm ../outside/file' 'mv ../outside/file .' 'ln ../outside/file hard' 'echo x > link' 'mkdir ../new' \
            'echo x > ../log' 'echo x > ../job/stop' 'rm ../job/bin/takim'
        do sh -c "$attempt" 2> /dev/null && echo "allowed: $attempt"; done; true"#;
    let site = Site::new(script);
    fs::write(site.path("outside/file"), "owner's").unwrap();
    assert_eq!((codes(&site.run()), site.log()), (vec![Some(0)], String::new()));
    assert_eq!(fs::read_to_string(site.path("outside/file")).unwrap(), "owner's");
}

#[test]
fn promise_5_a_reader_cannot_write_its_worktree_and_an_unconfined_job_can() {
    for (writable, code) in [(Some(Vec::new()), 1), (None, 0)] {
        let mut site = Site::new("touch file");
        site.spec.writable = writable;
        assert_eq!(codes(&site.run()), [Some(code)]);
    }
}

#[test]
fn trying_confinement_leaves_the_caller_free() {
    assert!(takim::platform::sandbox::detect_support().unwrap().abi >= 3);
    tempfile::NamedTempFile::new().unwrap();
}

#[test]
fn promise_8_all_of_a_jobs_processes_end_with_it_and_no_other() {
    let (site, neighbour) = (Site::new(LEFTOVERS), Site::new("echo $$ > pid; exec sleep 600"));
    neighbour.start();
    let other_job = neighbour.pid("pid");
    let mut owners = std::process::Command::new("sleep").arg("600").current_dir(&site.spec.worktree).spawn().unwrap();
    let end = site.run();
    let survived = [other_job, owners.id()].map(is_alive);
    owners.kill().and_then(|()| owners.wait()).unwrap();
    assert_eq!((codes(&end), end.cut, leftovers(&site), survived), (vec![Some(0)], None, vec![], [true, true]));
}

#[test]
fn promise_8_a_process_that_keeps_changing_its_pid_ends_too() {
    let site = Site::new("echo 'trap \"\" TERM; echo >> hops; sh hop &' > hop; exec 9> held; flock 9; sh hop");
    let end = site.run();
    assert_eq!((codes(&end), end.fault), (vec![Some(0)], None));
    // Each of its generations has the lock.
    fs::File::open(site.spec.worktree.join("held")).unwrap().try_lock().unwrap();
}

#[test]
fn promise_8_what_a_killed_wrapper_left_is_ended_on_adoption() {
    let site = Site::new(&format!("{LEFTOVERS} echo $$ > main; exec sleep 600"));
    fs::write(&site.spec.log, "before\n").unwrap();
    site.start();
    let main = site.pid("main");
    kill(site.pid("wrapper"), Signal::KILL);
    until(|| !is_alive(main));
    assert!(job::is_inside(site.pid("forked")));
    let end = site.adopt();
    assert_eq!((end.cut, end.log_from, leftovers(&site)), (Some(Cut::Lost), 7, vec![]));
    assert_eq!(site.adopt(), end);
}

#[test]
fn promise_7_a_live_job_is_adopted_and_never_started_twice() {
    let site = Site::new("echo once; echo $$ > pid; until [ -e go ]; do sleep 0.01; done");
    assert_eq!(block_on(job::adopt(&site.folder, async {})).unwrap(), None);
    std::thread::scope(|scope| {
        let runs = [(); 4].map(|()| scope.spawn(|| site.run()));
        site.pid("pid");
        let adopted = scope.spawn(|| site.adopt());
        site.touch("go");
        let end = adopted.join().unwrap();
        assert_eq!((codes(&end), end.cut), (vec![Some(0)], None));
        assert!(runs.into_iter().all(|run| run.join().unwrap() == end));
        assert_eq!(site.run(), end);
    });
    assert_eq!(site.log(), "once\n");
}

#[test]
fn a_stop_is_polite_first_and_keeps_the_last_words() {
    let mut site = Site::new("trap 'echo saved; exit 0' TERM; touch up; while :; do sleep 0.05 & wait; done");
    site.spec.commands.push(sh("echo never"));
    let end = site.run_until(appears(&site.spec.worktree.join("up")));
    assert_eq!((codes(&end), end.cut, site.log()), (vec![Some(0)], Some(Cut::Stopped), "saved\n".into()));
}

#[test]
fn a_stop_ends_a_job_that_ignores_it() {
    let site = Site::new("trap '' TERM; touch up; sleep 600");
    let end = site.run_until(appears(&site.spec.worktree.join("up")));
    assert_eq!((codes(&end), end.cut), (vec![None], Some(Cut::Stopped)));
}

#[test]
fn a_wrapper_that_someone_else_ends_is_lost() {
    let site = Site::new("echo $PPID > wrapper; sleep 600");
    site.start();
    kill(site.pid("wrapper"), Signal::TERM);
    let end = site.adopt();
    assert_eq!((end.exits.len(), end.cut), (1, Some(Cut::Lost)));
}

#[test]
fn a_job_is_inside_even_without_its_tag_and_the_owner_is_not() {
    let site = Site::new("(setsid prlimit --locks=7 sh -c 'echo $$ > untagged; exec sleep 600' &); sleep 600");
    site.start();
    let untagged = site.pid("untagged");
    assert!(job::is_inside(untagged) && job::is_inside(u32::MAX) && !job::is_inside(std::process::id()));
    assert_eq!(site.stop().cut, Some(Cut::Stopped));
    assert!(!is_alive(untagged));
}

#[test]
fn the_wall_limit_is_shared_by_commands_without_their_own() {
    let mut site = Site::new("");
    site.spec.wall = SECOND;
    site.spec.commands = vec![Command { wall: Some(LONG), ..sh("sleep 1.2") }];
    site.spec.commands.extend(std::iter::repeat_n(sh("sleep 0.4"), 4));
    let end = site.run();
    assert_eq!((end.exits[0].code, end.cut), (Some(0), Some(Cut::TimedOut)));
}

#[test]
fn a_quiet_job_stalls_though_it_ticks_over() {
    let mut site = Site::new("while :; do sleep 0.5; done");
    site.spec.idle = 2 * SECOND;
    assert_eq!(site.run().cut, Some(Cut::Stalled));
}

#[test]
fn a_quiet_job_that_works_is_not_idle() {
    let mut site = Site::new("while :; do head -c 1000000 /dev/zero | cksum > /dev/null; done");
    (site.spec.idle, site.spec.wall) = (SECOND, 3 * SECOND);
    assert_eq!(site.run().cut, Some(Cut::TimedOut));
}

#[test]
fn waiting_for_a_turn_counts_toward_no_limit() {
    let mut site = Site::new("echo ran");
    site.spec.commands[0].one_at_a_time = Some(site.path("turn"));
    (site.spec.wall, site.spec.idle) = (3 * SECOND, 3 * SECOND);
    let turn = fs::File::create(site.path("turn")).unwrap();
    turn.lock().unwrap();
    site.start();
    // A job with a longer limit is the clock.
    let mut timer = Site::new("sleep 600");
    timer.spec.wall = 4 * SECOND;
    assert_eq!((timer.run().cut, site.log()), (Some(Cut::TimedOut), String::new()));
    turn.unlock().unwrap();
    let end = site.adopt();
    assert_eq!((codes(&end), end.cut), (vec![Some(0)], None));
    assert!(end.queued > end.exits[0].took);
}

#[test]
fn a_job_can_be_stopped_while_it_waits_for_a_turn() {
    let mut site = Site::new("echo ran");
    site.spec.commands[0].one_at_a_time = Some(site.path("turn"));
    let turn = fs::File::create(site.path("turn")).unwrap();
    turn.lock().unwrap();
    site.start();
    let end = site.stop();
    assert_eq!((codes(&end), end.cut), (vec![], Some(Cut::Stopped)));
}

#[test]
fn a_log_past_its_cap_loses_only_its_middle() {
    let mut site = Site::new("seq 1000000");
    site.spec.log_bytes = 20_000;
    let earlier = "an earlier job\n".repeat(2000);
    fs::write(&site.spec.log, &earlier).unwrap();
    let inode = site.spec.log.metadata().unwrap().ino();
    site.run();
    let log = site.log();
    let part = log.strip_prefix(&earlier).unwrap();
    let (start, rest) = part.split_once("[takim: ").unwrap();
    let (lost, newest) = rest.split_once(" bytes were cut here]\n").unwrap();
    let whole: String = (1..=1_000_000).map(|n| format!("{n}\n")).collect();
    assert!(part.len() <= 20_000 && start.len() > 1000 && newest.len() > 1000);
    assert!(whole.starts_with(start) && start.ends_with('\n') && whole.ends_with(&format!("\n{newest}")));
    assert_eq!(start.len() + lost.parse::<usize>().unwrap() + newest.len(), whole.len());
    assert_eq!(site.spec.log.metadata().unwrap().ino(), inode);
}

#[test]
fn a_log_with_no_line_breaks_keeps_to_its_cap() {
    let mut site = Site::new("head -c 5000000 /dev/zero; printf end");
    site.spec.log_bytes = 20_000;
    site.run();
    assert!(site.log().len() <= 20_000 && site.log().ends_with("\0end"));
}

#[test]
fn a_job_does_not_start_on_a_disk_with_too_little_free() {
    let mut site = Site::new("echo ran");
    site.spec.free_disk_bytes = u64::MAX;
    let end = site.run();
    assert_eq!((codes(&end), end.cut), (vec![], Some(Cut::DiskFull)));
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_filling_disk_is_reported_even_if_nothing_more_can_be_written() {
    for free_disk_bytes in [16 << 20, 0] {
        let mut site = Site::new("trap '' TERM; cat /dev/zero");
        let disk = site.path("outside");
        let mount =
            std::process::Command::new("mount").args(["-t", "tmpfs", "-osize=32m", "tmpfs"]).arg(&disk).status();
        assert!(mount.unwrap().success());
        (site.folder, site.spec.log) = (disk.join("job"), disk.join("log"));
        site.spec.free_disk_bytes = free_disk_bytes;
        let (cut, left) = (site.run().cut, fs4::available_space(&disk).unwrap());
        fs::remove_file(&site.spec.log).unwrap();
        let later = site.adopt().cut;
        std::process::Command::new("umount").arg("-l").arg(&disk).status().unwrap();
        assert_eq!((cut, later, left > 0), (Some(Cut::DiskFull), Some(Cut::DiskFull), free_disk_bytes > 0));
    }
}

#[test]
fn an_event_stream_is_kept_as_it_came_and_logged_readably() {
    let mut site = Site::new(&format!("echo warning >&2; printf %s '{SAID}'"));
    site.spec.events = claude();
    site.run();
    assert_eq!(fs::read_to_string(site.folder.join(job::RAW)).unwrap(), SAID);
    assert_eq!(fs::read_to_string(site.folder.join(job::STDERR)).unwrap(), "warning\n");
    let log = site.log();
    assert!(log.contains("warning\n") && log.contains("Removing the second term.") && !log.contains('{'), "{log}");
}

#[test]
fn an_event_stream_past_its_cap_keeps_whole_lines_and_a_long_result() {
    let result = RESULT.replace("Done.", &"long ".repeat(10_000));
    let mut site = Site::new(&format!("yes '{SAID}' | head -5000; echo '{result}'"));
    (site.spec.events, site.spec.log_bytes) = (claude(), 20_000);
    site.run();
    let raw = fs::read_to_string(site.folder.join(job::RAW)).unwrap();
    assert!(raw.len() < 20_000 + result.len() && raw.ends_with(&format!("\n{result}\n")));
    assert_eq!(raw.lines().filter(|line| *line != SAID).count(), 2);
}

#[test]
fn an_endless_line_goes_to_the_raw_file_alone() {
    let mut site = Site::new(&format!("head -c 20000000 /dev/zero; echo; echo '{SAID}'"));
    site.spec.events = claude();
    site.run();
    assert!(site.folder.join(job::RAW).metadata().unwrap().len() > 20_000_000);
    assert!(site.log().len() < 200 && site.log().contains("Removing the second term."));
}

#[test]
fn hanging_after_the_result_is_no_stall_and_hanging_before_it_is() {
    for (line, cut) in [(RESULT, None), (SAID, Some(Cut::Stalled))] {
        let mut site = Site::new(&format!("echo '{line}'; exec sleep 600"));
        (site.spec.events, site.spec.idle) = (claude(), SECOND);
        let end = site.run();
        assert_eq!((codes(&end), end.cut), (vec![None], cut));
        assert!(end.exits[0].took < LONG);
    }
}

#[test]
fn an_agent_that_goes_into_paid_overage_is_ended() {
    let event = r#"{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","isUsingOverage":true}}"#;
    let mut site = Site::new(&format!("echo '{event}'; exec sleep 600"));
    site.spec.events = claude();
    let end = site.run();
    assert_eq!((codes(&end), end.cut), (vec![None], None));
}
