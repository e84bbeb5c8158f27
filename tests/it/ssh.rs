//! The console through a real `sshd` on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::Child;

use rustix::process::Signal;

use crate::probe::*;
use crate::project::*;
use crate::terminal::Console;

pub struct Server(Child);

impl Server {
    /// It lets this user in with the project's own key, and `../ssh_config` leads to it.
    fn start(project: &Project) -> Self {
        Self::with(project, "")
    }

    /// With more lines for `sshd_config`.
    pub fn with(project: &Project, settings: &str) -> Self {
        let root = project.root.path().display().to_string();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        project.sh("for key in host client; do ssh-keygen -q -t ed25519 -N '' -f ../$key; done; [ $(id -u) != 0 ] || mkdir -p /run/sshd");
        project.write(
            "../sshd_config",
            &format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host\nAuthorizedKeysFile {root}/client.pub\nPidFile none\n\
                 StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n{settings}"
            ),
        );
        project.write(
            "../ssh_config",
            &format!(
                "Host box second\nHostName 127.0.0.1\nPort {port}\nIdentityFile {root}/client\nIdentitiesOnly yes\nBatchMode yes\n\
                 UserKnownHostsFile {root}/known_hosts\nStrictHostKeyChecking accept-new\nEscapeChar none\n"
            ),
        );
        let server = Self(
            project
                .command("/usr/sbin/sshd")
                .env_remove("TAKIM_HOME")
                .args(["-D", "-e", "-f", &format!("{root}/sshd_config")])
                .spawn()
                .unwrap(),
        );
        eventually("sshd listens", || TcpStream::connect(("127.0.0.1", port)).ok());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn attach(project: &Project) -> Console {
    let variables: String = project.env.iter().map(|(name, value)| format!(" {name}='{value}'")).collect();
    let remote = format!("cd '{}' && exec env -i TERM=xterm-256color{variables} '{TAKIM}'", project.repo.display());
    Console::running(project, &["--ctty", "ssh", "-t", "-F", "../ssh_config", "box", &remote])
}

#[test]
#[ignore = "needs sshd"]
fn a_run_started_over_ssh_outlives_the_connection_and_is_merged_over_the_next() {
    let project =
        Project::set_up("", &format!("echo before the cut; {RENDEZVOUS}; echo after the cut; echo new >> a/file"));
    let (_server, id) = (Server::start(&project), project.plan(&[("A", "a")]));

    let mut first = attach(&project);
    first.shows(&format!(":baslat {id}")).types(&format!(":baslat {id}\r")).shows("\nbefore the cut");
    send(first.child.id() as i32, Signal::KILL);
    first.child.wait().unwrap();
    eventually("the console has ended", || project.pids(TAKIM).is_empty().then_some(()));
    project.give_sign("go");
    project.wait(&id).exits(0);

    let mut second = attach(&project);
    second.shows(&format!(":birlestir {id}")).types("2L").shows("\nbefore the cut\nafter the cut");
    second.types(&format!(":birlestir {id}\r")).shows("Merged into main").types("q").ends_well();
    assert_eq!(project.sh("cat a/file"), "a\nnew");
}
