//! Isolates the network of one job: `JobNetwork` runs in its wrapper, and `enter_job_network` in each trampoline.

use std::collections::BTreeSet;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::diagnosis;
use super::proxy_variables::build_proxy_variables;
use super::routes::{RouteTable, list_open_ports};
use crate::engine::NetworkMode;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::job::folder::Folder;
use crate::job::{Spec, Variables};
use crate::platform::network::{
    Bridge, NamespaceLayout, PortRangeReservation, PortRules, enter_network_namespace, list_listening_ports,
    supports_port_rules,
};
use crate::platform::sandbox::SandboxMode;

const CONTROL_SOCKET: &str = "network.socket";
const SETUP_FILE: &str = "network.setup";
const HOSTS_FILE: &str = "network.hosts";

/// Passed from the wrapper to the trampolines that it starts, which are the same executable.
#[derive(Serialize, Deserialize)]
enum NetworkSetup {
    Namespace(NamespaceLayout),
    /// `None` if the kernel has no TCP rules.
    Ports(Option<PortRules>),
}

pub struct JobNetwork {
    directory: Folder,
    host_ports: Vec<u16>,
    mechanism: Mechanism,
    /// What each command gets in addition to the job's environment.
    pub variables: Variables,
}

enum Mechanism {
    None,
    Namespace(Bridge),
    Ports {
        open_ports: BTreeSet<u16>,
        /// The ports that other processes listened on when the current command started, and that are not open.
        closed_ports: BTreeSet<u16>,
        reservation: Option<PortRangeReservation>,
    },
}

impl JobNetwork {
    /// Starts the bridge or reserves a port range, as `spec` asks. `variables` is the job's environment.
    pub fn start(directory: &Folder, spec: &Spec, variables: &Variables) -> Result<Self> {
        let policy = &spec.sandbox;
        let mut network = Self {
            directory: directory.clone(),
            host_ports: policy.host_ports.clone(),
            mechanism: Mechanism::None,
            variables: Variables::new(),
        };
        match policy.mode {
            _ if !is_isolated(spec) => {}
            SandboxMode::Namespaces => network.start_bridge(RouteTable::build(policy, variables), variables)?,
            SandboxMode::LandlockOnly => network.reserve_ports(list_open_ports(policy, variables)),
        }
        Ok(network)
    }

    fn start_bridge(&mut self, table: RouteTable, variables: &Variables) -> Result<()> {
        let listen_addresses = table.routes.keys().copied().collect();
        let layout = NamespaceLayout { listen_addresses, hosts_file: self.write_hosts_file(&table)? };
        write_setup(&self.directory, &NetworkSetup::Namespace(layout))?;
        // An earlier takeover may have left one.
        files::remove(&self.directory.path().join(CONTROL_SOCKET))?;
        let listener = files::at_socket(self.directory.path(), CONTROL_SOCKET, |path| UnixListener::bind(path));
        let bridge = listener.and_then(|listener| Bridge::start(listener, table.routes));
        self.mechanism = Mechanism::Namespace(bridge.cannot("start the job's network bridge")?);
        self.variables = build_proxy_variables(variables, table.proxy_address);
        Ok(())
    }

    fn write_hosts_file(&self, table: &RouteTable) -> Result<Option<PathBuf>> {
        if table.host_aliases.is_empty() {
            return Ok(None);
        }
        let Ok(system_hosts) = std::fs::read_to_string("/etc/hosts") else { return Ok(None) };
        let aliases: String = table.host_aliases.iter().map(|(name, address)| format!("{address} {name}\n")).collect();
        let path = self.directory.path().join(HOSTS_FILE);
        std::fs::write(&path, aliases + &system_hosts).cannot(format_args!("write {}", path.display()))?;
        Ok(Some(path))
    }

    fn reserve_ports(&mut self, open_ports: BTreeSet<u16>) {
        let reservation = PortRangeReservation::acquire(&list_listening_ports());
        if let Some(PortRangeReservation { ports, .. }) = &reservation {
            self.variables.insert("TAKIM_PORT_FIRST".into(), ports.start().to_string());
            self.variables.insert("TAKIM_PORT_LAST".into(), ports.end().to_string());
        }
        self.mechanism = Mechanism::Ports { open_ports, closed_ports: BTreeSet::new(), reservation };
    }

    /// Must be called before each command, while the job has no process: no listener is then the job's own.
    pub fn prepare_command(&mut self) -> Result<()> {
        let Mechanism::Ports { open_ports, closed_ports, reservation } = &mut self.mechanism else { return Ok(()) };
        if !supports_port_rules() {
            return write_setup(&self.directory, &NetworkSetup::Ports(None));
        }
        *closed_ports = &list_listening_ports() - open_ports;
        let foreign_ports = reservation.iter().flat_map(PortRangeReservation::list_foreign_ports);
        let foreign_ports = foreign_ports.filter(|port| !open_ports.contains(port));
        let rules = PortRules::close_ports(closed_ports.iter().copied().chain(foreign_ports));
        write_setup(&self.directory, &NetworkSetup::Ports(Some(rules)))
    }

    /// Returns a note if the isolation may be why the last command failed. `failure_output` is the end of its output,
    /// or `None` if it succeeded.
    pub fn diagnose_command(&self, failure_output: Option<&str>) -> Option<String> {
        match &self.mechanism {
            Mechanism::None => None,
            Mechanism::Namespace(bridge) => {
                let refused_ports = bridge.take_refused_ports();
                let output = failure_output?;
                let closed_ports = &refused_ports & &list_listening_ports();
                diagnosis::describe_closed_ports(&closed_ports, &self.host_ports)
                    .or_else(|| diagnosis::diagnose_direct_connection(output))
            }
            Mechanism::Ports { closed_ports, .. } => {
                let output = failure_output?;
                diagnosis::diagnose_port_conflict(output)
                    .or_else(|| diagnosis::diagnose_denied_connection(output, closed_ports, &self.host_ports))
            }
        }
    }
}

/// Moves this process into the job's network namespace, if it has one. Returns the rules to apply instead, if any.
pub fn enter_job_network(directory: &Folder, spec: &Spec) -> Result<Option<PortRules>> {
    if !is_isolated(spec) {
        return Ok(None);
    }
    match files::read_json(&directory.path().join(SETUP_FILE))? {
        Some(NetworkSetup::Ports(rules)) => Ok(rules),
        Some(NetworkSetup::Namespace(layout)) => {
            let channel = files::at_socket(directory.path(), CONTROL_SOCKET, |path| UnixStream::connect(path));
            let result = channel.and_then(|channel| enter_network_namespace(&channel, &layout));
            result.map(|()| None).cannot("enter the job's network namespace").map_err(|error| {
                error.hint("Set `network = \"host\"` under `[sandbox]` in takim.toml to run jobs without one.")
            })
        }
        None => Err(Error::failed(format!("{} has no {SETUP_FILE}", directory.path().display()))),
    }
}

fn is_isolated(spec: &Spec) -> bool {
    spec.writable.is_some() && spec.sandbox.network == NetworkMode::Isolated
}

/// The file need not be atomic or durable: no trampoline runs meanwhile, and none outlives a reboot.
fn write_setup(directory: &Folder, setup: &NetworkSetup) -> Result<()> {
    let path = directory.path().join(SETUP_FILE);
    let json = serde_json::to_vec(setup).map_err(std::io::Error::from);
    json.and_then(|json| std::fs::write(&path, json)).cannot(format_args!("write {}", path.display()))
}
