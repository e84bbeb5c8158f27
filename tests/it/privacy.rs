//! Another user of the machine can neither read nor command a run.

use std::os::unix::process::CommandExt;

use crate::probe::*;
use crate::project::*;

const NOBODY: u32 = 65534;

fn as_nobody(project: &Project, script: &str) -> Ran {
    let mut command = project.command("sh");
    command.args(["-c", script]).uid(NOBODY).gid(NOBODY);
    Project::run(command)
}

/// With a copy of takim that every user can run, as `../takim-for-all`.
fn open_to_all(worker: &str) -> Project {
    let project = Project::set_up("", worker);
    project.sh(&format!(
        "install {TAKIM} ../takim-for-all; mkdir -m 1777 $TAKIM_HOME; chmod -R a+rX ..
        git config --global safe.directory '*'"
    ));
    project
}

#[test]
#[ignore = "needs root, to be two users"]
fn another_user_reads_and_commands_nothing_whatever_the_umask() {
    let project = open_to_all(&format!("echo $TMPDIR > $SHARED/temp; echo output; {RENDEZVOUS}"));
    project.write("../plan.toml", "[[task]]\nid = 'A'\ngoal = 'Look'\n");
    // The supervisor keeps the umask of the command that starts it.
    let script = format!(
        "umask 0; id=$({TAKIM} plan ../plan.toml --json | grep -o 'R20[0-9]*-[0-9a-f]*' | head -1)
        echo baslat $id | script -qec '{TAKIM} start' /dev/null > /dev/null; echo $id"
    );
    let id = project.sh(&script);
    project.sign("here");
    assert!(project.sh(&format!("cat /proc/{}/status", project.pid(SUPERVISOR))).contains("Umask:\t0000"));
    let folders = format!("{} {}", project.state_folder().display(), project.sign("temp").trim());
    assert_eq!(as_nobody(&project, &format!("find {folders} -readable -o -writable -o -executable")).out, "");
    for command in [format!("status {id}"), format!("logs {id} A"), format!("abort {id}")] {
        as_nobody(&project, &format!("../takim-for-all {command}")).exits(1).says("belongs to another user");
    }

    // Even with the way to them open, the sockets serve their own user alone.
    project.sh("chmod 755 $TAKIM_HOME/*");
    let knock = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('supervisor.sock'); print(s.recv(9))";
    as_nobody(&project, &format!("cd $TAKIM_HOME/*; python3 -c \"{knock}\"")).exits(0).says("b''");
    assert_eq!(project.status(&id)["state"], "running");
    assert_eq!(project.sh("stat -c %a $TAKIM_HOME/*"), "700");
}

#[test]
#[ignore = "needs root, to be two users"]
fn a_state_folder_that_another_user_made_first_is_refused() {
    let project = open_to_all("");
    project.plan(&[("A", "a")]);
    project.comes_to_rest();
    let folder = project.state_folder();
    for make in ["mkdir -m 777", "ln -s $SHARED"] {
        project.sh(&format!("rm -r {}", folder.display()));
        as_nobody(&project, &format!("{make} {}", folder.display())).exits(0);
        project.takim(&["plan", "../plan.toml"]).exits(1).says("belongs to another user");
        assert_eq!(project.sh(&format!("ls -A {}/", folder.display())), "");
    }
}
