//! Port ranges and Landlock's TCP rules, where namespaces are forbidden.

use std::net::TcpListener;

use takim::platform::sandbox::SandboxMode;

use super::fixture::{HostServer, NetworkJob};
use crate::job_site::{appears, codes};

#[test]
fn range_of_another_job_is_closed_before_its_server_starts() {
    let script = "echo $TAKIM_PORT_FIRST > first; wait_until test -s peer; assert_fails get 127.0.0.1:$(cat peer)";
    let early_job = NetworkJob::new(SandboxMode::LandlockOnly, script);
    assert!(early_job.run_until(appears(&early_job.site.path("worktree/first"))).is_none());
    let script = "serve $TAKIM_PORT_LAST; echo $TAKIM_PORT_LAST > last; wait_until test -e go";
    let late_job = NetworkJob::new(SandboxMode::LandlockOnly, script);
    assert!(late_job.run_until(appears(&late_job.site.path("worktree/last"))).is_none());
    let late_port = late_job.site.pid("last");
    let early_first_port = early_job.site.pid("first");
    assert!(!(early_first_port..early_first_port + 32).contains(&late_port));
    early_job.write_file("worktree/peer", &late_port.to_string());
    early_job.assert_succeeded(&early_job.site.adopt());
}

#[test]
fn job_reaches_own_server_on_ephemeral_port_and_renames_across_directories() {
    let script = r#"python3 -c '
import os, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
os.makedirs("a/file"); os.mkdir("b"); os.rename("a/file", "b/file")'"#;
    NetworkJob::new(SandboxMode::LandlockOnly, script).run_successfully();
}

#[test]
fn denied_connection_without_port_in_output_names_setting() {
    let server = HostServer::start();
    let mut job = NetworkJob::new(
        SandboxMode::LandlockOnly,
        r#"python3 -c 'import os, socket; socket.create_connection(("127.0.0.1", os.environ["TARGET"]))'"#,
    );
    job.set_variable("TARGET", &server.port.to_string());
    assert_eq!(codes(&job.run()), [Some(1)]);
    assert!(job.site.log().contains("`host_ports = ["), "{}", job.site.log());
}

#[test]
fn port_conflict_names_range_of_job() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!("python3 -m http.server --bind 127.0.0.1 {}", listener.local_addr().unwrap().port());
    let job = NetworkJob::new(SandboxMode::LandlockOnly, &script);
    assert_eq!(codes(&job.run()), [Some(1)]);
    assert!(job.site.log().contains("`$TAKIM_PORT_FIRST`"), "{}", job.site.log());
}
