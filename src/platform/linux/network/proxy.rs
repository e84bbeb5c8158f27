//! The HTTP proxy on the host's side of the bridge. It refuses this machine's own addresses.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::connector::{connect_to_any, connect_to_endpoint, resolve_endpoint};
use super::local_address::is_local_address;
use super::proxy_request::{NextHop, ProxyRequest};
use super::refused_ports::RefusedPorts;
use super::upstream::{connect_through_socks5, format_basic_authorization};
use super::{BypassList, Endpoint, UpstreamProxy};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Behind a proxy there may be no DNS server that answers for public names.
const OPTIONAL_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct ProxySettings {
    /// The next hop for `CONNECT`.
    pub https_upstream: Option<UpstreamProxy>,
    /// The next hop for plain HTTP.
    pub http_upstream: Option<UpstreamProxy>,
    pub bypass_list: BypassList,
    /// The ports that may be reached at any of this machine's addresses.
    pub open_ports: BTreeSet<u16>,
    /// The servers that may be reached by this exact name, even if it resolves to this machine.
    pub open_endpoints: BTreeSet<Endpoint>,
}

enum ProxyError {
    ClosedPort,
    Unreachable(io::Error),
}

impl From<io::Error> for ProxyError {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

/// Handles the request of `client`. Returns the connection to relay it to, or `None` after an error response.
pub async fn accept_proxy_request(
    client: &mut TcpStream,
    settings: &ProxySettings,
    refused_ports: &RefusedPorts,
) -> io::Result<Option<TcpStream>> {
    let request = match timeout(REQUEST_TIMEOUT, ProxyRequest::read_from(client)).await? {
        Ok(request) => request,
        Err(error) => return send_error(client, "400 Bad Request", &error.to_string()).await,
    };
    let destination = &request.destination;
    let (mut server, next_hop) = match connect_to_next_hop(&request, settings).await {
        Ok(connection) => connection,
        Err(ProxyError::ClosedPort) => {
            refused_ports.insert(destination.port);
            let message = format!(
                "{destination} is on the host, and port {0} is closed to jobs. `host_ports = [{0}]` under \
                 `[sandbox]` in takim.toml allows it",
                destination.port
            );
            return send_error(client, "403 Forbidden", &message).await;
        }
        Err(ProxyError::Unreachable(error)) => {
            return send_error(client, "502 Bad Gateway", &format!("cannot reach {destination}: {error}")).await;
        }
    };
    if request.is_tunnel() && matches!(next_hop, NextHop::Origin) {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    } else {
        server.write_all(&request.format_head(&next_hop)).await?;
    }
    server.write_all(&request.buffered_body).await?;
    Ok(Some(server))
}

async fn connect_to_next_hop(
    request: &ProxyRequest,
    settings: &ProxySettings,
) -> Result<(TcpStream, NextHop), ProxyError> {
    let destination = &request.destination;
    let upstream = if request.is_tunnel() { &settings.https_upstream } else { &settings.http_upstream };
    let upstream = upstream.as_ref().filter(|_| !settings.bypass_list.contains(destination));
    let addresses = match upstream {
        Some(upstream) => resolve_behind_upstream(destination, upstream).await,
        None => resolve_endpoint(destination).await?,
    };
    let is_local = contains_local_address(&addresses);
    let is_open = settings.open_ports.contains(&destination.port) || settings.open_endpoints.contains(destination);
    if is_local && !is_open {
        return Err(ProxyError::ClosedPort);
    }
    Ok(match upstream.filter(|_| !is_local) {
        // These are the addresses that were checked: a second lookup could return others.
        None => (connect_to_any(addresses).await?, NextHop::Origin),
        Some(UpstreamProxy::Socks5(url)) => (connect_through_socks5(url, destination).await?, NextHop::Origin),
        Some(UpstreamProxy::Http(url)) => {
            let next_hop = NextHop::Proxy { authorization: format_basic_authorization(url) };
            (connect_to_endpoint(&url.endpoint).await?, next_hop)
        }
    })
}

/// Returns the addresses of `destination`, as far as they matter: only a proxy on this machine can reach its loopback.
async fn resolve_behind_upstream(destination: &Endpoint, upstream: &UpstreamProxy) -> Vec<SocketAddr> {
    let needs_lookup = destination.get_ip_address().is_none() && !destination.is_loopback();
    if needs_lookup && !contains_local_address(&resolve_endpoint(upstream.get_endpoint()).await.unwrap_or_default()) {
        return Vec::new();
    }
    timeout(OPTIONAL_LOOKUP_TIMEOUT, resolve_endpoint(destination)).await.ok().and_then(Result::ok).unwrap_or_default()
}

fn contains_local_address(addresses: &[SocketAddr]) -> bool {
    addresses.iter().any(|address| is_local_address(address.ip()))
}

async fn send_error(client: &mut TcpStream, status: &str, message: &str) -> io::Result<Option<TcpStream>> {
    let body = format!("takim's proxy: {message}\n");
    let headers = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", body.len());
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes()).await?;
    client.shutdown().await?;
    // Closing with unread input would reset the connection, and the client could lose the response.
    timeout(REQUEST_TIMEOUT, tokio::io::copy(client, &mut tokio::io::sink())).await??;
    Ok(None)
}
