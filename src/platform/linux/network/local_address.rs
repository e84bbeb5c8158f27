//! Whether an IP address belongs to this machine.

use std::net::{IpAddr, UdpSocket};

/// Returns whether a connection to `address` would reach this machine. Sends no packet.
pub fn is_local_address(address: IpAddr) -> bool {
    let address = address.to_canonical();
    if address.is_loopback() || address.is_unspecified() {
        return true;
    }
    let Ok(socket) = UdpSocket::bind((address, 0)) else { return false };
    // With `ip_nonlocal_bind` every address can be bound, but only a local one has a route from itself.
    match address {
        IpAddr::V4(_) => socket.connect((address, 9)).is_ok(),
        IpAddr::V6(_) => !allows_nonlocal_ipv6_bind() || get_source_address(address) == Some(address),
    }
}

fn allows_nonlocal_ipv6_bind() -> bool {
    std::fs::read_to_string("/proc/sys/net/ipv6/ip_nonlocal_bind").is_ok_and(|value| value.trim() == "1")
}

fn get_source_address(destination: IpAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind("[::]:0").ok()?;
    socket.connect((destination, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
