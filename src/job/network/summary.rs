//! What the plan and `doctor` say about jobs' network access.

use std::collections::BTreeSet;

use super::diagnosis::join_ports;
use super::routes::{OUTBOUND_PORTS, list_configured_endpoints};
use crate::engine::{NetworkMode, Plan};
use crate::job::Variables;
use crate::platform::network::{PORTS_PER_JOB, supports_port_rules};
use crate::platform::sandbox::{SandboxMode, SandboxPolicy, detect_mode};

pub struct NetworkSummary {
    /// Whether each job has its own loopback.
    pub is_isolated: bool,
    pub lines: Vec<String>,
}

/// Describes what holds on this machine for the jobs of `plan`, or under the default settings without one.
pub fn describe_network(plan: Option<&Plan>, variables: &Variables) -> NetworkSummary {
    let settings = plan.map(|plan| plan.sandbox.clone()).unwrap_or_default();
    let describe_shared = |reason: &str| NetworkSummary {
        is_isolated: false,
        lines: vec![format!("jobs share your network and can reach all your local services ({reason})")],
    };
    if plan.is_some_and(|plan| !plan.confine) {
        return describe_shared("confine = false");
    }
    if settings.network == NetworkMode::Host {
        return describe_shared("network = \"host\"");
    }
    let mode = detect_mode();
    let mut lines = match mode {
        SandboxMode::Namespaces => {
            vec!["each job has its own loopback, and reaches other machines through takim's proxy".to_owned()]
        }
        SandboxMode::LandlockOnly if supports_port_rules() => vec![
            format!("jobs share your loopback, and each has {PORTS_PER_JOB} ports of its own from $TAKIM_PORT_FIRST"),
            format!(
                "a TCP port is closed if it is in use when a command starts, except {}",
                join_ports(&OUTBOUND_PORTS)
            ),
            "UDP, and a service that starts later, stay reachable".to_owned(),
        ],
        SandboxMode::LandlockOnly => return describe_shared("closing ports needs namespaces or Linux 6.7"),
    };
    let policy = SandboxPolicy { checkout: plan.map(|plan| plan.checkout.clone()), ..SandboxPolicy::default() };
    let list_ports = |runs_agent| -> BTreeSet<u16> {
        let endpoints = list_configured_endpoints(&SandboxPolicy { runs_agent, ..policy.clone() }, variables);
        // Landlock opens a port on every machine or on none.
        let is_local_port_open = |is_loopback| is_loopback || mode == SandboxMode::LandlockOnly;
        let local_endpoints = endpoints.iter().filter(|endpoint| is_local_port_open(endpoint.is_loopback()));
        local_endpoints.map(|endpoint| endpoint.port).collect()
    };
    let tool_ports = list_ports(false);
    let model_ports = &list_ports(true) - &tool_ports;
    for (ports, reason) in [
        (BTreeSet::from_iter(settings.host_ports), "host_ports"),
        (tool_ports, "your proxies and package mirrors"),
        (model_ports, "your agents' settings, for agents only"),
    ] {
        lines.extend((!ports.is_empty()).then(|| format!("open ports: {} ({reason})", join_ports(&ports))));
    }
    NetworkSummary { is_isolated: mode == SandboxMode::Namespaces, lines }
}
