//! What a job can reach on loopback.

use takim::engine::NetworkMode;
use takim::job::Command;
use takim::platform::sandbox::SandboxMode;

use super::fixture::{BOTH_MODES, HostServer, NetworkJob};
use crate::job_site::{appears, codes, is_alive, sh, until};

#[test]
fn promise_5_host_service_is_closed_and_log_names_port_and_setting() {
    for mode in BOTH_MODES {
        let server = HostServer::start();
        let mut job = NetworkJob::new(mode, &format!("get {}", server.get_url()));
        job.site.spec.sandbox.host_ports = vec![9];
        assert_eq!(codes(&job.run()), [Some(7)], "{mode:?}: {}", job.site.log());
        assert_eq!(server.get_requests(), [""; 0]);
        assert!(job.site.log().contains(&format!("`host_ports = [9, {}]`", server.port)), "{}", job.site.log());
    }
}

#[test]
fn closed_port_is_named_although_client_error_omits_it() {
    let server = HostServer::start();
    let job = NetworkJob::new(SandboxMode::Namespaces, &format!("get {} 2>/dev/null", server.get_url()));
    job.run();
    assert!(job.site.log().contains(&format!("`host_ports = [{}]`", server.port)), "{}", job.site.log());
}

#[test]
fn failure_without_connection_to_host_service_gets_no_note() {
    for mode in BOTH_MODES {
        let _server = HostServer::start();
        let job = NetworkJob::new(mode, "echo failed; exit 1");
        assert_eq!(codes(&job.run()), [Some(1)]);
        assert_eq!(job.site.log(), "failed\n");
    }
}

#[test]
fn direct_connection_to_another_machine_names_host_network_setting() {
    // The namespace has no route, so no packet is sent.
    let script = "test $(grep -c : /proc/net/dev) = 1; python3 -c 'import socket; socket.create_connection((\"203.0.113.7\", 22))'";
    let job = NetworkJob::new(SandboxMode::Namespaces, script);
    job.run();
    assert!(job.site.log().contains("`network = \"host\"`"), "{}", job.site.log());
}

#[test]
fn host_ports_opens_only_listed_port() {
    for mode in BOTH_MODES {
        let open_server = HostServer::start();
        let closed_server = HostServer::start();
        let script = format!(
            "get {}; get http://localhost:{}; assert_fails get {}",
            open_server.get_url(),
            open_server.port,
            closed_server.get_url()
        );
        let mut job = NetworkJob::new(mode, &script);
        job.site.spec.sandbox.host_ports = vec![open_server.port];
        job.run_successfully();
        assert_eq!(open_server.get_requests().len(), 2);
        assert_eq!(closed_server.get_requests().len(), 0);
    }
}

#[test]
fn host_network_reaches_services_and_sets_no_proxy() {
    for mode in BOTH_MODES {
        let server = HostServer::start();
        let mut job = NetworkJob::new(mode, &format!("get {}; test -z \"$HTTPS_PROXY\"", server.get_url()));
        job.site.spec.sandbox.network = NetworkMode::Host;
        assert_eq!(job.run_successfully(), "host\n");
    }
}

#[test]
fn parallel_jobs_bind_same_port_and_each_reaches_own_server() {
    let host_server = HostServer::start();
    let port = host_server.port;
    let jobs = ["first", "second"].map(|name| {
        let script =
            format!("echo {name} > name; serve {port}; touch ready; wait_until test -e go; get localhost:{port}/name");
        let job = NetworkJob::new(SandboxMode::Namespaces, &script);
        assert!(job.run_until(appears(&job.site.path("worktree/ready"))).is_none(), "{}", job.site.log());
        (name, job)
    });
    for (name, job) in &jobs {
        job.site.touch("go");
        job.assert_succeeded(&job.site.adopt());
        assert_eq!(job.site.log(), format!("{name}\n"));
    }
    assert_eq!(host_server.get_requests().len(), 0);
}

#[test]
fn job_cannot_reach_server_of_another_job() {
    for mode in BOTH_MODES {
        let script = "port=${TAKIM_PORT_FIRST:-3000}; serve $port; echo $port > port; wait_until test -e go";
        let serving_job = NetworkJob::new(mode, script);
        assert!(serving_job.run_until(appears(&serving_job.site.path("worktree/port"))).is_none());
        let port = serving_job.site.pid("port");
        NetworkJob::new(mode, &format!("assert_fails get 127.0.0.1:{port}")).run_successfully();
    }
}

#[test]
fn bridge_outlives_supervisor_and_ends_with_job() {
    let server = HostServer::start();
    let script = format!("echo $PPID > wrapper; wait_until test -e go; get {}", server.get_url());
    let mut job = NetworkJob::new(SandboxMode::Namespaces, &script);
    job.site.spec.sandbox.host_ports = vec![server.port];
    assert!(job.run_until(appears(&job.site.path("worktree/wrapper"))).is_none());
    let wrapper_pid = job.site.pid("wrapper");
    let children = std::fs::read_to_string(format!("/proc/{wrapper_pid}/task/{wrapper_pid}/children")).unwrap();
    assert_eq!(children.split_whitespace().count(), 1, "the command is the wrapper's only child");
    job.site.touch("go");
    job.assert_succeeded(&job.site.adopt());
    assert_eq!(job.site.log(), "host\n");
    until(|| !is_alive(wrapper_pid));
}

#[test]
fn gpu_run_reaches_own_job_server_and_no_host_service() {
    for mode in BOTH_MODES {
        let server = HostServer::start();
        let script = format!(
            "port=${{TAKIM_PORT_FIRST:-3000}}; echo own > name; serve $port
             takim gpu run -- curl --silent 127.0.0.1:$port/name
             assert_fails takim gpu run -- curl --silent {}",
            server.get_url()
        );
        assert_eq!(NetworkJob::new(mode, &script).run_successfully(), "own\n");
        assert_eq!(server.get_requests().len(), 0);
    }
}

#[test]
fn every_command_of_job_has_forwarded_ports_also_after_gpu_command() {
    for mode in BOTH_MODES {
        let server = HostServer::start();
        let mut job = NetworkJob::new(mode, "");
        let command = sh(&format!("curl --silent {}", server.get_url()));
        job.site.spec.commands = vec![Command { gpu: true, ..command.clone() }, command.clone(), command];
        job.site.spec.sandbox.host_ports = vec![server.port];
        assert_eq!(job.run_successfully(), "host\n".repeat(3));
    }
}
