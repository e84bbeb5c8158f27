//! The host's side of the bridge: threads that accept connections inside a job's network namespace and relay them.
//!
//! A socket stays in the namespace in which it was created. The job's first command therefore creates the listeners
//! and passes them here, and no process inside the namespace has to relay anything.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use super::connector::connect_to_endpoint;
use super::descriptor_channel::{DescriptorKind, receive_descriptors, send_descriptor};
use super::proxy::accept_proxy_request;
use super::refused_ports::RefusedPorts;
use super::{Endpoint, ProxySettings};

/// Each connection has two descriptors, and the usual limit for a process is 1024.
const MAX_CONNECTION_COUNT: usize = 400;
/// For each direction of a connection.
const BUFFER_BYTES: usize = 32 << 10;
const MAX_LOOKUP_THREAD_COUNT: usize = 16;
/// The delay after a failed `accept`, as when the process has no descriptor left.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// What the bridge does with the connections to one address in the namespace.
#[derive(Clone)]
pub enum Route {
    Forward(Endpoint),
    Proxy(Box<ProxySettings>),
}

/// Its threads end with the process.
pub struct Bridge {
    refused_ports: Arc<RefusedPorts>,
}

impl Bridge {
    /// Serves the commands that connect to `control_listener` through `enter_network_namespace`.
    pub fn start(control_listener: UnixListener, routes: BTreeMap<SocketAddr, Route>) -> io::Result<Self> {
        let refused_ports = Arc::<RefusedPorts>::default();
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = Arc::new(builder.enable_all().max_blocking_threads(MAX_LOOKUP_THREAD_COUNT).build()?);
        let mut server = ControlServer {
            runtime: Arc::clone(&runtime),
            routes,
            refused_ports: Arc::clone(&refused_ports),
            permits: Arc::new(Semaphore::new(MAX_CONNECTION_COUNT)),
            namespaces: Vec::new(),
        };
        std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        std::thread::Builder::new().spawn(move || {
            loop {
                // A command whose handshake fails reports that itself.
                if control_listener.accept().and_then(|(channel, _)| server.serve_command(&channel)).is_err() {
                    std::thread::sleep(ACCEPT_RETRY_DELAY);
                }
            }
        })?;
        Ok(Self { refused_ports })
    }

    /// Returns the ports at which the job's loopback or the proxy refused a connection since the previous call.
    pub fn take_refused_ports(&self) -> BTreeSet<u16> {
        self.refused_ports.take_ports()
    }
}

struct ControlServer {
    runtime: Arc<Runtime>,
    routes: BTreeMap<SocketAddr, Route>,
    refused_ports: Arc<RefusedPorts>,
    permits: Arc<Semaphore>,
    /// Empty until a command has created them. The user namespace is first.
    namespaces: Vec<(DescriptorKind, OwnedFd)>,
}

impl ControlServer {
    fn serve_command(&mut self, channel: &UnixStream) -> io::Result<()> {
        for (kind, namespace) in &self.namespaces {
            send_descriptor(channel, *kind, namespace)?;
        }
        channel.shutdown(Shutdown::Write)?;
        if !self.namespaces.is_empty() {
            return Ok(());
        }
        let descriptors = receive_descriptors(channel)?;
        // The network namespace is sent last, so a command without it failed or was killed.
        if descriptors.last().is_none_or(|(kind, _)| *kind != DescriptorKind::NetworkNamespace) {
            return Ok(());
        }
        for (kind, descriptor) in descriptors {
            match kind {
                DescriptorKind::Listener => self.spawn_accept_loop(descriptor.into())?,
                DescriptorKind::ResetMonitor => {
                    self.runtime.spawn(Arc::clone(&self.refused_ports).watch_monitor(descriptor));
                }
                DescriptorKind::UserNamespace | DescriptorKind::NetworkNamespace => {
                    self.namespaces.push((kind, descriptor));
                }
            }
        }
        Ok(())
    }

    fn spawn_accept_loop(&self, listener: std::net::TcpListener) -> io::Result<()> {
        let Some(route) = self.routes.get(&listener.local_addr()?) else { return Ok(()) };
        listener.set_nonblocking(true)?;
        let _runtime_context = self.runtime.enter();
        tokio::spawn(accept_connections(
            TcpListener::from_std(listener)?,
            Arc::new(route.clone()),
            Arc::clone(&self.permits),
            Arc::clone(&self.refused_ports),
        ));
        Ok(())
    }
}

async fn accept_connections(
    listener: TcpListener,
    route: Arc<Route>,
    permits: Arc<Semaphore>,
    refused_ports: Arc<RefusedPorts>,
) {
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let Ok(permit) = Arc::clone(&permits).acquire_owned().await else { return };
        let route = Arc::clone(&route);
        let refused_ports = Arc::clone(&refused_ports);
        tokio::spawn(async move {
            let _permit = permit;
            relay_connection(client, &route, &refused_ports).await
        });
    }
}

async fn relay_connection(mut client: TcpStream, route: &Route, refused_ports: &RefusedPorts) -> io::Result<()> {
    client.set_nodelay(true)?;
    let relay = async {
        let server = match route {
            Route::Forward(endpoint) => Some(connect_to_endpoint(endpoint).await?),
            Route::Proxy(settings) => accept_proxy_request(&mut client, settings, refused_ports).await?,
        };
        if let Some(mut server) = server {
            tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES).await?;
        }
        Ok::<(), io::Error>(())
    };
    let result = relay.await;
    if result.is_err() {
        // A reset, so that the client does not take a failure for the end of the response.
        socket2::SockRef::from(&client).set_linger(Some(Duration::ZERO))?;
    }
    result
}
