//! Whole runs, on a machine that allows namespaces and on one that forbids them.

use takim::platform::sandbox::SandboxMode;

use super::fixture::{BOTH_MODES, HostServer};
use crate::project::Project;
use crate::sandbox::fixture::SandboxProject;

/// The worker and the check both send a request to `server`.
fn create_project(server: &HostServer, sandbox_settings: &str) -> Project {
    let request = format!("curl --silent --show-error {}", server.get_url());
    let project = Project::new();
    project.worker(&format!("{request}; echo work > a/file"));
    project.configure(&format!("checks = ['! grep work a/file || {request}']\n[sandbox]\n{sandbox_settings}"));
    project.commit("Configure");
    project
}

#[test]
fn promise_5_run_reaches_no_host_service_and_reports_setting() {
    for mode in BOTH_MODES {
        let server = HostServer::start();
        let project = SandboxProject::new(create_project(&server, ""), mode);
        project.run_task().exits(4).says(&format!("`host_ports = [{}]`", server.port));
        assert_eq!(server.get_requests(), [""; 0]);
    }
}

#[test]
fn reported_setting_makes_run_pass() {
    for mode in BOTH_MODES {
        let server = HostServer::start();
        let project = create_project(&server, &format!("host_ports = [{}]", server.port));
        SandboxProject::new(project, mode).run_task().exits(0);
        assert!(server.get_requests().len() >= 2, "{:?}", server.get_requests());
    }
}

#[test]
fn worker_reaches_model_server_and_check_does_not() {
    for mode in BOTH_MODES {
        let server = HostServer::start();
        let mut project = Project::new();
        project.env.insert("OPENAI_BASE_URL".into(), server.get_url());
        project.worker("curl --silent $OPENAI_BASE_URL/worker && echo work > a/file");
        project.configure("checks = ['! curl --silent $OPENAI_BASE_URL/check']").commit("Configure");
        SandboxProject::new(project, mode).run_task().exits(0);
        let requests = server.get_requests();
        assert!(requests.len() == 1 && requests[0].starts_with("GET /worker "), "{requests:?}");
    }
}

#[test]
fn plan_and_doctor_describe_mode_and_open_ports() {
    for (mode, expected) in [
        (SandboxMode::Namespaces, "each job has its own loopback"),
        (SandboxMode::LandlockOnly, "jobs share your loopback"),
    ] {
        let mut project = Project::new();
        project.env.insert("PIP_INDEX_URL".into(), "http://localhost:3141/simple".into());
        project.env.insert("OLLAMA_HOST".into(), "0.0.0.0".into());
        let project = SandboxProject::new(project, mode);
        for command in ["takim plan ../plan.toml", "takim doctor"] {
            let output = project.run_shell(command).says(expected);
            output.says("3141 (your proxies and package mirrors)").says("11434 (your agents' settings");
        }
    }
}
