//! The owner's own proxy, and the `NO_PROXY` list of the destinations that bypass it.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ipnet::IpNet;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_socks::tcp::Socks5Stream;

use super::connector::{CONNECT_TIMEOUT, connect_to_endpoint};
use super::{Endpoint, ServerUrl};

#[derive(Clone)]
pub enum UpstreamProxy {
    Http(ServerUrl),
    Socks5(ServerUrl),
}

impl UpstreamProxy {
    /// Returns `None` for a protocol that the bridge does not implement, such as TLS to the proxy.
    pub fn from_url(url: ServerUrl) -> Option<Self> {
        match url.scheme.as_str() {
            "http" => Some(Self::Http(url)),
            "socks" | "socks5" | "socks5h" => Some(Self::Socks5(url)),
            _ => None,
        }
    }

    pub fn get_endpoint(&self) -> &Endpoint {
        let (Self::Http(url) | Self::Socks5(url)) = self;
        &url.endpoint
    }
}

/// Returns the value of `Proxy-Authorization` for the credentials in `url`.
pub fn format_basic_authorization(url: &ServerUrl) -> Option<String> {
    let (user, password) = url.credentials.as_ref()?;
    Some(format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
}

/// Opens a connection to `destination`, whose name the SOCKS5 proxy at `url` resolves.
pub async fn connect_through_socks5(url: &ServerUrl, destination: &Endpoint) -> io::Result<TcpStream> {
    let stream = connect_to_endpoint(&url.endpoint).await?;
    let target = (destination.host.as_str(), destination.port);
    let handshake = async {
        match &url.credentials {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user, password).await
            }
            None => Socks5Stream::connect_with_socket(stream, target).await,
        }
    };
    Ok(timeout(CONNECT_TIMEOUT, handshake).await?.map_err(io::Error::other)?.into_inner())
}

/// The value of `NO_PROXY`: `*`, domains, IP addresses and CIDR blocks. A domain or an address may have a port.
#[derive(Clone, Default)]
pub struct BypassList(pub String);

impl BypassList {
    pub fn contains(&self, destination: &Endpoint) -> bool {
        self.0.split([',', ' ']).any(|entry| matches_entry(entry, destination))
    }
}

fn matches_entry(entry: &str, destination: &Endpoint) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<std::net::IpAddr>().map(IpNet::from)) {
        return destination.get_ip_address().is_some_and(|address| network.contains(&address));
    }
    let Some(pattern) = Endpoint::parse(entry.trim_start_matches(['*', '.']), Some(destination.port)) else {
        return false;
    };
    let subdomain = destination.host.strip_suffix(&pattern.host);
    pattern.port == destination.port && subdomain.is_some_and(|labels| labels.is_empty() || labels.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::{BypassList, Endpoint};

    #[test]
    fn bypass_list_matches_domains_ports_and_networks() {
        let list = BypassList("corp.example, *.lab.example,.test,git.example:8443,10.0.0.0/8,fd00::1".into());
        for (host, port, expected) in [
            ("corp.example", 443, true),
            ("nexus.corp.example", 80, true),
            ("notcorp.example", 443, false),
            ("a.lab.example", 443, true),
            ("mirror.test", 443, true),
            ("git.example", 8443, true),
            ("git.example", 443, false),
            ("10.2.3.4", 443, true),
            ("11.2.3.4", 443, false),
            ("fd00::1", 443, true),
        ] {
            assert_eq!(list.contains(&Endpoint::new(host, port)), expected, "{host}:{port}");
        }
        assert!(BypassList("*".into()).contains(&Endpoint::new("any.example", 1)));
        assert!(!BypassList::default().contains(&Endpoint::new("any.example", 1)));
    }
}
