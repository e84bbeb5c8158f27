//! Name resolution and outbound TCP connections, each with a timeout.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Endpoint;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address is tried alone before the next is tried too (RFC 8305).
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

pub async fn resolve_endpoint(endpoint: &Endpoint) -> io::Result<Vec<SocketAddr>> {
    if let Some(address) = endpoint.get_ip_address() {
        return Ok(vec![(address, endpoint.port).into()]);
    }
    if endpoint.is_loopback() {
        return Ok(vec![(Ipv4Addr::LOCALHOST, endpoint.port).into(), (Ipv6Addr::LOCALHOST, endpoint.port).into()]);
    }
    let lookup = tokio::net::lookup_host((endpoint.host.as_str(), endpoint.port));
    Ok(timeout(CONNECT_TIMEOUT, lookup).await??.collect())
}

pub async fn connect_to_endpoint(endpoint: &Endpoint) -> io::Result<TcpStream> {
    connect_to_any(resolve_endpoint(endpoint).await?).await
}

/// Returns the first connection that succeeds, so that an unreachable IPv6 address does not delay an IPv4 one.
pub async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut remaining_addresses = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut last_error = io::Error::new(ErrorKind::NotFound, "the name has no address");
    loop {
        if let Some(address) = remaining_addresses.next() {
            attempts.spawn(async move { timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await? });
        }
        let delay = if remaining_addresses.len() > 0 { ATTEMPT_DELAY } else { CONNECT_TIMEOUT };
        let Ok(attempt) = timeout(delay, attempts.join_next()).await else { continue };
        match attempt.transpose()? {
            Some(Ok(stream)) => return stream.set_nodelay(true).map(|()| stream),
            Some(Err(error)) => last_error = error,
            None => return Err(last_error),
        }
    }
}
