//! Checks and the hardware gate over a real `sshd` on loopback. The host has a home and a GPU lock of its own.

use rustix::process::Signal;

use crate::hardware::*;
use crate::overnight::ALONE;
use crate::probe::*;
use crate::project::*;
use crate::ssh::Server;
use crate::team::*;

/// Dropped in this order, so that nothing starts the host's processes again.
struct Pair {
    near: Project,
    _server: Server,
    far: Project,
}

/// `gone` is a host that is never there, and `box` is not while `$SHARED/down` exists.
fn pair(command: &str, settings: &str) -> Pair {
    let (mut near, far) = (renderer(command, &format!("look = false\n{settings}")), Project::new());
    let own = ["TAKIM_HOME", "TAKIM_LOCK_DIR", "HOME"].map(|name| format!("{name}={}", far.env[name])).join(" ");
    let server = Server::with(
        &near,
        &format!(
            "AcceptEnv *\nSetEnv {own} SHARED={} TAKIM_GPUS=far0 HOSTS_TOKEN=only-on-the-host\n",
            near.env["SHARED"]
        ),
    );
    let root = near.root.path().display().to_string();
    near.write(
        "../bin/ssh",
        &format!(
            "#!/bin/sh\ncase \"$*\" in *' gone '*) exit 255;; esac\n[ ! -e $SHARED/down ] || exit 255\n\
             exec /usr/bin/ssh -F {root}/ssh_config -o 'SendEnv=MY_*' \"$@\"\n"
        ),
    );
    near.sh("chmod +x ../bin/ssh");
    near.env.insert("PATH".into(), format!("{root}/bin:{}", near.env["PATH"]));
    Pair { near, _server: server, far }
}

fn place(name: &str, more: &str) -> String {
    format!("[places.{name}]\nkind = 'ssh'\nhosts = ['gone', 'box']\ntakim = '{TAKIM}'\n{more}\n")
}

/// A run whose gate is under way on the host, and waits there for `release`.
fn held(more: &str) -> (Pair, String) {
    let pair = pair(
        &format!("echo started >> $SHARED/starts; echo before; {HOLD}; echo after; {RENDER}"),
        &place("hardware", more),
    );
    let id = pair.near.worker(APPEND).started(&[("A", "a")]);
    await_hold(&pair.near);
    pair.far.takim(&["gpu", "status"]).says(&format!("held by {id} hardware"));
    (pair, id)
}

fn is_clean(far: &Project) {
    far.comes_to_rest();
    assert!(!far.takim(&["gpu", "status"]).exits(0).out.contains("held"));
    far.sh(r#"! grep -l '"is_free":false' $TAKIM_HOME/guests/*/worktrees/*.json"#);
}

#[test]
#[ignore = "needs sshd"]
fn promise_2_a_host_tests_the_exact_commit_confined_and_without_the_owners_secrets() {
    let command = format!(
        "git rev-parse HEAD^{{tree}} > $SHARED/tree; env > $SHARED/env; touch $HOME/escaped; \
         ln -s $SHARED/other.png $TAKIM_ARTIFACTS/link.png; {RENDER}"
    );
    let mut pair = pair(&command, &(place("hardware", "") + &place("checks", "")));
    pair.near
        .env
        .extend([("MY_API_TOKEN", "hunter2hunter2"), ("MY_COLOUR", "blue")].map(|(a, b)| (a.to_owned(), b.to_owned())));
    let Pair { near, far, .. } = &pair;
    near.agree(&["doctor"]).exits(1).says("cannot use gone").says(&format!("takim {}, git", env!("CARGO_PKG_VERSION")));

    let id = near.worker(APPEND).plan(&[("A", "a")]);
    near.typed(&["start", &id], &format!("baslat {id}")).exits(0).says("hardware: gone or box over ssh");
    near.wait(&id).exits(0);
    assert_eq!(near.status(&id)["evidence"]["hardware"]["renders"].as_array().unwrap().len(), 1);
    near.merge(&id).exits(0).says("check passed on box").says("gate passed on box, far0").says("SSIM 1.0000");
    assert_eq!(near.sign("tree").trim(), near.sh("git rev-parse main^{tree}"));
    assert!(near.sign("env").contains("MY_COLOUR=blue") && !near.sign("env").contains("hunter2"));
    assert!(!near.sign("env").contains("HOSTS_TOKEN"));
    far.sh("test ! -e $HOME/escaped");

    // The next run finds the same worktrees, and a wrong image fails as it would here.
    let id = near.worker(BREAK).started(&[("A", "a")]);
    near.wait(&id).exits(4).says("sky.png: SSIM").says("The base passes");
    is_clean(far);
    assert_eq!(
        far.sh("cd $TAKIM_HOME/guests/*; echo worktrees/*[0-9]/ $(ls jobs)"),
        "worktrees/checks-1/ worktrees/hardware-1/"
    );
}

#[test]
#[ignore = "needs sshd"]
fn a_hosts_own_secret_stays_there_though_it_is_printed_in_pieces() {
    let command = format!("printf key=only-on; {HOLD}; echo -the-host $HOSTS_TOKEN; printf only; exit 1");
    let pair = pair(&command, &place("hardware", "[sandbox]\nsecrets = ['HOSTS_TOKEN']"));
    let (near, id) = (&pair.near, pair.near.worker(APPEND).started(&[("A", "a")]));
    let log = || near.takim(&["logs", &id, "hardware"]).out;
    eventually("the log is streamed", || log().contains("\nkey=").then_some(()));
    release(near);
    near.wait(&id).exits(4);
    assert!(log().contains("\nkey=[$HOSTS_TOKEN] [$HOSTS_TOKEN]\nonly"), "{}", log());
    near.sh("! grep -r only-on-the-host $TAKIM_HOME");
}

#[test]
#[ignore = "needs sshd"]
fn promise_2_checks_that_rewrite_the_work_on_a_host_have_not_passed_it() {
    let pair = pair(RENDER, &place("checks", ""));
    pair.near.configure(&format!("{}\n{}", crate::unseen::FORMATS, place("checks", "")));
    let id = pair.near.worker("echo bad > a/file").started(&[("A", "a")]);
    pair.near.wait(&id).exits(4).says("failed on box: they rewrote a/file");
}

#[test]
#[ignore = "needs sshd"]
fn promise_7_a_cut_connection_and_a_killed_supervisor_attach_again_to_the_same_job() {
    let (pair, id) = held("");
    let Pair { near, far, .. } = &pair;
    let log = || near.takim(&["logs", &id, "hardware"]).out;
    eventually("the log is streamed", || log().contains("\nbefore\n").then_some(()));
    let first = near.pid("/usr/bin/ssh");
    send(first, Signal::KILL);
    eventually("it attaches again", || near.pids("/usr/bin/ssh").into_iter().find(|pid| *pid != first));
    near.kill_and_see_replaced(SUPERVISOR);
    release(near);
    near.wait(&id).exits(0);
    assert_eq!(near.sign("starts"), "started\n");
    let log = log();
    assert!(log.matches("\nbefore\n").count() == 1 && log.contains("dropped") && log.contains("\nafter"), "{log}");
    is_clean(far);
}

#[test]
#[ignore = "needs sshd"]
fn promise_8_abort_ends_the_job_on_the_host() {
    let (pair, id) = held("");
    pair.near.takim(&["abort", &id]).exits(0);
    is_clean(&pair.far);
    assert_eq!(gates(&pair.near), [0, 0]);
}

#[test]
#[ignore = "needs sshd"]
fn promise_8_a_host_that_hears_nothing_ends_the_job_and_that_is_no_verdict() {
    let (pair, id) = held("patience = '15s'");
    pair.near.cut_the_power();
    is_clean(&pair.far);
    release(&pair.near);
    pair.near.takim(&["resume", &id]);
    pair.near.wait(&id).exits(0);
    assert_eq!(pair.near.sign("starts"), "started\nstarted\n");
}

#[test]
#[ignore = "needs sshd"]
fn promise_9_with_no_host_to_be_had_the_run_is_held_and_says_why() {
    let pair = pair(RENDER, &place("hardware", "patience = '1s'"));
    pair.near.give_sign("down");
    let id = pair.near.worker(APPEND).started(&[("A", "a")]);
    assert!(!pair.near.wait(&id).exits(4).says("cannot use box").out.contains("kabul"));
}

#[test]
#[ignore = "needs sshd"]
fn promise_3_a_second_host_verifies_waiting_tasks_alone_and_a_failure_there_sticks() {
    let command = format!(
        "echo $TAKIM_TASK $(ls a) >> $SHARED/starts; if [ ! -e $SHARED/held ]; then {HOLD}; fi; {RENDER}; ! grep -q bad a/*"
    );
    let pool = "[places.hardware]\nkind = 'ssh'\nhosts = ['box', 'second']";
    let pair = pair(&command, &format!("{pool}\ntakim = '{TAKIM}'\n[limits]\nfixes = 0\n{ALONE}"));
    let near = &pair.near;
    // The second host is the same server with other folders.
    let own = ["TAKIM_HOME", "TAKIM_LOCK_DIR"].map(|name| format!("{name}=${name}-2")).join(" ");
    near.write("../bin/far", &format!("#!/bin/sh\n[ -z \"$SECOND\" ] || export {own}\nexec {TAKIM} \"$@\"\n"));
    near.sh(&format!(
        "chmod +x ../bin/far; sed -i \"s|{TAKIM}|$(realpath ../bin/far)|\" takim.toml; \
         printf 'Host second\\nSetEnv SECOND=1\\n' >> ../ssh_config"
    ));
    (1..=4).for_each(|n| _ = near.write(format!("specs/pkg{n}-work.md"), "**Status:** open\n"));
    let late = "until [ -e $SHARED/held ]; do sleep 0.02; done";
    near.works(&format!("*:pkg2) {late}; echo bad > a/pkg2;; *:pkg[34]) {late}; echo work > a/$TAKIM_TASK;;"));
    let id = near.judges("").commit("Specs").night_plan(&[]);
    near.typed(&["start", &id], &format!("baslat {id}")).exits(0).says("2 for the hardware gate");

    // All of this happens while the first host is still at its first gate.
    near.comes_to(&id, "pkg1 verifying, pkg2 held");
    eventually("the others pass alone", || {
        near.replayed(&id).tasks[2..].iter().all(|it| it.passed_alone).then_some(())
    });
    near.takim(&["logs", &id, "pkg3"]).says("cp a/*.png");
    release(near);
    near.wait(&id).exits(4).says("3 landed").says("The base passes").says("failed on second, far0");
    let starts = near.sign("starts");
    assert_eq!(starts.matches("file pkg2").count(), 1, "{starts}");
    assert!(starts.starts_with("hardware file pkg1 sky.png\n"), "{starts}");
    assert!(starts.ends_with("hardware file pkg1 pkg3 pkg4 sky.png\n"), "{starts}");
    near.merge(&id).exits(0);
    assert_eq!(near.sh("echo $(ls a)"), "file pkg1 pkg3 pkg4 sky.png");
}

#[test]
fn a_place_that_cannot_work_is_refused_with_its_line() {
    for (table, complaint) in [
        ("[places.checks]\nkind = 'ssh'", "needs `hosts`"),
        ("[places.checks]\nkind = 'ssh'\nhosts = ['-oProxyCommand']", "may not start with -"),
        ("[places.checks]\nkind = 'ssh'\nhosts = ['box']\ntakim = 'a b'", "may hold only"),
        ("[places.checks]\nkind = 'slurm'", "needs `time`"),
        ("[places.checks]\nkind = 'local'\nat_once = 0", "must be from 1 to 64"),
        ("[places.checks]\nkind = 'slurm'\nhosts = ['box']", "are for kind = \"ssh\""),
        ("[places.hardware]\nkind = 'slurm'\ntime = '1h'", "no hardware gate"),
    ] {
        Project::set_up(table, "").takim(&["doctor"]).exits(1).says("takim.toml, line ").says(complaint);
    }
    let project = Project::new();
    project.takim(&["__place", "0.0.0", "hello"]).exits(1).says(concat!("it has takim ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn promise_2_a_commit_that_would_not_arrive_whole_is_not_sent() {
    let project = Project::set_up(&place("checks", ""), APPEND);
    project.write("b/.gitattributes", "*.exr filter=lfs\n").commit("Large files");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(4).says("LFS files cannot be sent over ssh");
}
