//! A range of TCP ports that one job has to itself, where jobs share the host's loopback.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

pub const PORTS_PER_JOB: u16 = 32;
/// Above the kernel's default range of ephemeral ports.
const POOL: RangeInclusive<u16> = 61_440..=65_535;

/// An abstract socket is the lock: its name is shared by all users of the network, and is released at exit.
pub struct PortRangeReservation {
    pub ports: RangeInclusive<u16>,
    _lock: UnixDatagram,
}

impl PortRangeReservation {
    /// Reserves a range with none of `listening_ports`. Returns `None` if there is no such range left.
    pub fn acquire(listening_ports: &BTreeSet<u16>) -> Option<Self> {
        let ranges = POOL.step_by(PORTS_PER_JOB.into()).map(|first| first..=first + (PORTS_PER_JOB - 1));
        ranges.filter(|ports| listening_ports.range(ports.clone()).next().is_none()).find_map(|ports| {
            let name = SocketAddr::from_abstract_name(format!("takim-ports-{}", ports.start())).ok()?;
            Some(Self { ports, _lock: UnixDatagram::bind_addr(&name).ok()? })
        })
    }

    /// Returns the ports of all the other ranges.
    pub fn list_foreign_ports(&self) -> impl Iterator<Item = u16> {
        POOL.filter(|port| !self.ports.contains(port))
    }
}
