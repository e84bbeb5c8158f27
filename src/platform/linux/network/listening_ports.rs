//! The TCP ports on which some process in this network namespace listens.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};

const LISTEN_STATE: &str = "0A";

pub fn list_listening_ports() -> BTreeSet<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    // The kernel lists the listeners first, so the connections need not be read.
    let read_ports = |table| {
        let rows = BufReader::new(table).lines().map_while(Result::ok).skip(1);
        rows.map_while(|row| parse_listening_port(&row))
    };
    tables.flat_map(read_ports).collect()
}

fn parse_listening_port(row: &str) -> Option<u16> {
    let mut columns = row.split_whitespace();
    let (_, port) = columns.nth(1)?.rsplit_once(':')?;
    u16::from_str_radix(port, 16).ok().filter(|_| columns.nth(1) == Some(LISTEN_STATE))
}
