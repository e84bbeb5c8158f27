//! The job's side of the bridge. A job's first command creates the network namespace, and the others join it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use serde::{Deserialize, Serialize};
use socket2::Domain;

use super::descriptor_channel::{DescriptorKind, receive_descriptors, send_descriptor};
use super::loopback_interface::{add_loopback_address, enable_loopback};
use super::refused_ports::open_reset_monitor;
use crate::platform::sandbox::unshare_namespaces;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NamespaceLayout {
    /// The addresses inside the namespace at which the bridge accepts connections.
    pub listen_addresses: BTreeSet<SocketAddr>,
    /// Replaces `/etc/hosts`, so that the name of a remote proxy resolves to one of `listen_addresses`.
    pub hosts_file: Option<PathBuf>,
}

/// Moves this single-threaded process into the job's network namespace, and the user namespace that owns it.
///
/// `channel` is connected to the job's bridge, and must be closed afterwards.
pub fn enter_network_namespace(channel: &UnixStream, layout: &NamespaceLayout) -> io::Result<()> {
    let namespaces = receive_descriptors(channel)?;
    if namespaces.is_empty() {
        create_network_namespace()?;
        send_namespace_descriptors(channel, layout)?;
    }
    for (kind, namespace) in namespaces {
        let namespace = File::from(namespace);
        if kind == DescriptorKind::NetworkNamespace {
            setns(&namespace, CloneFlags::CLONE_NEWNET)?;
        } else if namespace.metadata()?.ino() != std::fs::metadata("/proc/self/ns/user")?.ino() {
            // Root creates no user namespace, and joining one's own is an error.
            setns(&namespace, CloneFlags::CLONE_NEWUSER)?;
        }
    }
    layout.hosts_file.as_deref().map_or(Ok(()), replace_hosts_file)
}

/// Moves this process into a new network namespace with a working loopback. Fails where that is forbidden.
pub fn create_network_namespace() -> io::Result<()> {
    unshare_namespaces(CloneFlags::CLONE_NEWNET).map_err(|error| io::Error::other(error.message))?;
    enable_loopback()
}

fn send_namespace_descriptors(channel: &UnixStream, layout: &NamespaceLayout) -> io::Result<()> {
    // The command has no capabilities, and these ports are the job's own. A container may mount /proc/sys read-only.
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    for address in &layout.listen_addresses {
        match bind_listener(*address) {
            Ok(listener) => send_descriptor(channel, DescriptorKind::Listener, listener)?,
            // The kernel may have no IPv6.
            Err(_) if address.is_ipv6() => {}
            Err(error) => return Err(io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))),
        }
    }
    // A monitor only improves error messages, and a security module may forbid raw sockets.
    for monitor in [Domain::IPV4, Domain::IPV6].into_iter().flat_map(open_reset_monitor) {
        send_descriptor(channel, DescriptorKind::ResetMonitor, monitor)?;
    }
    send_descriptor(channel, DescriptorKind::UserNamespace, File::open("/proc/self/ns/user")?)?;
    send_descriptor(channel, DescriptorKind::NetworkNamespace, File::open("/proc/self/ns/net")?)
}

fn bind_listener(address: SocketAddr) -> io::Result<TcpListener> {
    if !address.ip().is_loopback() {
        add_loopback_address(address.ip())?;
    }
    let listener = TcpListener::bind(address)?;
    // Connections beyond the bridge's limit wait in the backlog.
    rustix::net::listen(&listener, 4096)?;
    Ok(listener)
}

fn replace_hosts_file(hosts_file: &Path) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    let no_data: Option<&str> = None;
    mount(no_data, "/", no_data, MsFlags::MS_REC | MsFlags::MS_SLAVE, no_data)?;
    Ok(mount(Some(hosts_file), "/etc/hosts", no_data, MsFlags::MS_BIND, no_data)?)
}
