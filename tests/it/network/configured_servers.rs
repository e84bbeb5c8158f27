//! Mirrors, proxies and model servers that the owner has configured stay reachable, and nothing else does.

use takim::platform::sandbox::SandboxMode;

use super::fixture::{BOTH_MODES, HostServer, NetworkJob, REMOTE_HOST};

/// Each setting is a variable or a file, and its content. `{url}` stands for a server of its own.
type Setting = (&'static str, &'static str);

const MIRRORS: [Setting; 15] = [
    ("PIP_INDEX_URL", "{url}/simple"),
    ("GOPROXY", "https://proxy.test,{url}|direct"),
    ("npm_config_registry", "{url}"),
    ("CARGO_REGISTRIES_OWN_INDEX", "sparse+{url}/"),
    ("UV_INDEX", "own={url}/simple"),
    ("home/.cargo/config.toml", "[source.mirror]\nregistry = \"sparse+{url}/index/\""),
    ("home/.npmrc", "@scope:registry={url}/"),
    ("checkout/.npmrc", "registry = {url}/"),
    ("home/.yarnrc.yml", "npmRegistryServer: \"{url}\""),
    ("home/.config/pip/pip.conf", "[global]\nextra-index-url =\n    https://index.test/simple\n    {url}/simple"),
    ("home/.config/uv/uv.toml", "[[index]]\nname = \"own\"\nurl = \"{url}/simple\""),
    ("checkout/requirements.txt", "--index-url {url}/simple\nsix"),
    ("home/.config/go/env", "GOPROXY={url}"),
    ("home/.gitconfig", "[url \"{url}/\"]\n\tinsteadOf = https://forge.test/"),
    ("home/.m2/settings.xml", "<settings><mirrors><mirror>\n<url> {url}/maven </url></mirror></mirrors></settings>"),
];

const MODEL_SERVERS: [Setting; 6] = [
    ("ANTHROPIC_BASE_URL", "{url}"),
    ("OPENAI_API_BASE", "{url}/v1"),
    ("OLLAMA_HOST", "{url}"),
    ("home/.claude/settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": "{url}"}}"#),
    ("home/.codex/config.toml", "[model_providers.own]\nbase_url = \"{url}/v1\""),
    ("home/.config/opencode/opencode.json", r#"{"provider": {"own": {"options": {"baseURL": "{url}/v1"}}}}"#),
];

const OTHER_SERVICES: [Setting; 10] = [
    ("DATABASE_URL", "{url}"),
    ("BASE_URL", "{url}"),
    ("AWS_ENDPOINT_URL", "{url}"),
    ("home/.npmrc", "# registry={url}"),
    ("worktree/.npmrc", "registry={url}"),
    ("checkout/pyproject.toml", "[tool.pytest.ini_options]\nbase_url = \"{url}\""),
    ("checkout/.git/config", "[remote \"mirror\"]\n\turl = {url}/repository.git"),
    (
        "home/.m2/settings.xml",
        "<!-- <mirror><url>{url}</url></mirror> --><mirror><url>{url}</url><blocked>true</blocked></mirror>",
    ),
    ("home/.claude/settings.json", r#"{"permissions": {"allow": ["Bash(curl {url})"]}}"#),
    ("home/.codex/config.toml", "[mcp_servers.database]\nurl = \"{url}\""),
];

/// Returns the names of the `settings` whose server a job reaches.
fn list_reached_settings(mode: SandboxMode, runs_agent: bool, settings: &[Setting]) -> Vec<&'static str> {
    let servers = Vec::from_iter(settings.iter().map(|_| HostServer::start()));
    let script = String::from_iter(servers.iter().map(|server| format!("get {} || true\n", server.get_url())));
    let mut job = NetworkJob::new(mode, &script);
    job.site.spec.sandbox.runs_agent = runs_agent;
    for ((name, content), server) in settings.iter().zip(&servers) {
        let content = content.replace("{url}", &server.get_url());
        if name.contains('/') {
            job.write_file(name, &content);
        } else {
            job.set_variable(name, &content);
        }
    }
    job.run_successfully();
    let reached = settings.iter().zip(&servers).filter(|(_, server)| !server.get_requests().is_empty());
    reached.map(|((name, _), _)| *name).collect()
}

#[test]
fn loopback_mirrors_are_reachable() {
    for mode in BOTH_MODES {
        assert_eq!(list_reached_settings(mode, false, &MIRRORS), MIRRORS.map(|(name, _)| name), "{mode:?}");
    }
}

#[test]
fn loopback_model_servers_are_reachable_for_agents_only() {
    for mode in BOTH_MODES {
        assert_eq!(list_reached_settings(mode, true, &MODEL_SERVERS), MODEL_SERVERS.map(|(name, _)| name), "{mode:?}");
        assert_eq!(list_reached_settings(mode, false, &MODEL_SERVERS), [""; 0], "{mode:?}");
    }
}

#[test]
fn other_loopback_urls_in_settings_stay_closed() {
    for mode in BOTH_MODES {
        assert_eq!(list_reached_settings(mode, true, &OTHER_SERVICES), [""; 0], "{mode:?}");
    }
}

#[test]
fn mirror_whose_name_resolves_to_loopback_is_reachable() {
    for mode in BOTH_MODES {
        let mirror = HostServer::start();
        let mut job = NetworkJob::new(mode, "get $PIP_INDEX_URL");
        job.add_loopback_names("mirror.test");
        job.set_variable("PIP_INDEX_URL", &format!("http://mirror.test:{}/simple", mirror.port));
        assert_eq!(job.run_successfully(), "host\n");
        assert!(mirror.get_requests()[0].starts_with("GET /simple "));
    }
}

#[test]
fn proxy_in_tool_configuration_is_reachable_by_name_or_address() {
    for mode in BOTH_MODES {
        for host in ["proxy.test", "127.0.0.1"] {
            let tool_proxy = HostServer::start();
            let script = format!("get http://{REMOTE_HOST}/; takim gpu run -- curl --silent http://{REMOTE_HOST}/");
            let mut job = NetworkJob::new(mode, &script);
            job.add_loopback_names("proxy.test");
            job.write_file("home/.curlrc", &format!("proxy = \"http://owner:p%40ss@{host}:{}\"", tool_proxy.port));
            assert_eq!(job.run_successfully(), "host\nhost\n");
            assert!(tool_proxy.get_requests()[1].contains("Proxy-Authorization: Basic b3duZXI6cEBzcw==\n"));
        }
    }
}

#[test]
fn proxy_in_tool_configuration_does_not_lead_to_host_service() {
    let tool_proxy = HostServer::start();
    let server = HostServer::start();
    let mut job = NetworkJob::new(
        SandboxMode::Namespaces,
        &format!("get --noproxy '' --proxy $CARGO_HTTP_PROXY {}", server.get_url()),
    );
    job.set_variable("CARGO_HTTP_PROXY", &tool_proxy.get_url());
    job.run();
    assert!(job.site.log().contains(&format!("`host_ports = [{}]`", server.port)), "{}", job.site.log());
    assert_eq!(tool_proxy.get_requests(), [""; 0]);
}
