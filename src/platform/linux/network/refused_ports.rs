//! The ports at which a job's connections were refused. A client's own error message often omits the port.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use socket2::{Domain, Protocol, SockFilter, Socket, Type};
use tokio::io::Interest;
use tokio::net::UdpSocket;

/// Opens a raw socket that receives only the TCP segments that refuse a connection: RST and ACK, with sequence number 0.
///
/// Needs `CAP_NET_RAW` in the current network namespace.
pub fn open_reset_monitor(domain: Domain) -> io::Result<OwnedFd> {
    // An IPv6 raw socket receives no IP header.
    let load_header_length =
        if domain == Domain::IPV4 { SockFilter::new(0xb1, 0, 0, 0) } else { SockFilter::new(0x01, 0, 0, 0) };
    let program = [
        load_header_length,              // x = length of the IP header
        SockFilter::new(0x50, 0, 0, 13), // a = TCP flags
        SockFilter::new(0x15, 0, 3, 20), // drop unless a == RST | ACK
        SockFilter::new(0x40, 0, 0, 4),  // a = sequence number
        SockFilter::new(0x15, 0, 1, 0),  // drop unless a == 0
        SockFilter::new(0x06, 0, 0, 64), // accept 64 bytes
        SockFilter::new(0x06, 0, 0, 0),  // drop
    ];
    let socket = Socket::new(domain, Type::RAW.nonblocking(), Some(Protocol::TCP))?;
    socket.attach_filter(&program)?;
    Ok(socket.into())
}

#[derive(Default)]
pub struct RefusedPorts(Mutex<RefusedPortsState>);

#[derive(Default)]
struct RefusedPortsState {
    ports: BTreeSet<u16>,
    monitors: Vec<OwnedFd>,
}

impl RefusedPorts {
    pub fn insert(&self, port: u16) {
        self.read_monitors().ports.insert(port);
    }

    /// Returns the ports that were refused since the previous call.
    pub fn take_ports(&self) -> BTreeSet<u16> {
        std::mem::take(&mut self.read_monitors().ports)
    }

    /// Registers `monitor`, and returns the task that keeps its receive buffer from overflowing.
    pub fn watch_monitor(self: Arc<Self>, monitor: OwnedFd) -> impl Future<Output = io::Result<()>> {
        let duplicate = monitor.try_clone();
        self.read_monitors().monitors.push(monitor);
        async move {
            // tokio has no type for a raw socket, and this one serves only to wait for a datagram.
            let socket = UdpSocket::from_std(duplicate?.into())?;
            let read_until_empty = || {
                drop(self.read_monitors());
                Err(io::ErrorKind::WouldBlock.into())
            };
            socket.async_io(Interest::READABLE, read_until_empty).await
        }
    }

    /// Locks the state, and adds the segments that have arrived to it.
    fn read_monitors(&self) -> MutexGuard<'_, RefusedPortsState> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let RefusedPortsState { ports, monitors } = &mut *state;
        for monitor in monitors {
            let has_ip_header = socket2::SockRef::from(&*monitor).domain().is_ok_and(|domain| domain == Domain::IPV4);
            let mut packet = [0; 64];
            while rustix::io::read(&*monitor, &mut packet).is_ok() {
                let offset = if has_ip_header { usize::from(packet[0] & 0x0f) * 4 } else { 0 };
                ports.insert(u16::from_be_bytes([packet[offset], packet[offset + 1]]));
            }
        }
        state
    }
}
