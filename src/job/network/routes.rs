//! Decides which addresses exist in a job's network namespace, and where the bridge sends their connections.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::discovery::discover_servers;
use super::proxy_variables::{get_owner_proxy, get_variable};
use crate::job::Variables;
use crate::platform::network::{BypassList, Endpoint, ProxySettings, Route, ServerUrl, UpstreamProxy};
use crate::platform::sandbox::SandboxPolicy;

/// DNS, HTTP and HTTPS.
pub const OUTBOUND_PORTS: [u16; 3] = [53, 80, 443];
/// Above the ephemeral ports, and no well-known service's.
const FIRST_PROXY_PORT: u16 = 61_080;
/// The names of remote proxies resolve to the loopback addresses after this one.
const ALIAS_BASE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 0);

pub struct RouteTable {
    pub routes: BTreeMap<SocketAddr, Route>,
    /// The address of the proxy that the standard variables name.
    pub proxy_address: SocketAddr,
    /// The lines to add to `/etc/hosts`.
    pub host_aliases: BTreeMap<String, IpAddr>,
}

impl RouteTable {
    pub fn build(policy: &SandboxPolicy, variables: &Variables) -> Self {
        let servers = discover_servers(policy, variables);
        let https_proxy = get_owner_proxy(variables, "https_proxy");
        let http_proxy = get_owner_proxy(variables, "http_proxy");
        let host_endpoints = policy.host_ports.iter().map(|port| Endpoint::new("localhost", *port));
        let loopback_services = servers.services.iter().filter(|endpoint| endpoint.is_loopback()).cloned();
        // Of two routes for one address the later one counts, so `host_ports` is last.
        let forwarded_endpoints: Vec<_> = loopback_services.chain(host_endpoints).collect();
        let settings = ProxySettings {
            https_upstream: https_proxy.clone().and_then(UpstreamProxy::from_url),
            http_upstream: http_proxy.clone().and_then(UpstreamProxy::from_url),
            bypass_list: BypassList(get_variable(variables, "no_proxy").unwrap_or_default().to_owned()),
            open_ports: policy.host_ports.iter().copied().collect(),
            open_endpoints: servers.services,
        };
        let proxy_address = (Ipv4Addr::LOCALHOST, FIRST_PROXY_PORT).into();
        let mut table = Self { routes: BTreeMap::new(), proxy_address, host_aliases: BTreeMap::new() };
        let needs_own_address = |url: &ServerUrl| {
            let is_loopback_http = url.scheme == "http" && url.endpoint.is_loopback();
            is_loopback_http || UpstreamProxy::from_url(url.clone()).is_none()
        };
        for url in https_proxy.into_iter().chain(http_proxy).filter(needs_own_address).chain(servers.tool_proxies) {
            table.add_route(&url.endpoint, &build_route_to_proxy(&url, &settings));
        }
        for endpoint in forwarded_endpoints {
            table.add_route(&endpoint, &Route::Forward(endpoint.clone()));
        }
        while table.routes.contains_key(&table.proxy_address) {
            table.proxy_address.set_port(table.proxy_address.port() - 1);
        }
        table.routes.insert(table.proxy_address, Route::Proxy(Box::new(settings)));
        table
    }

    /// Makes `endpoint` exist in the namespace under its own name and port.
    fn add_route(&mut self, endpoint: &Endpoint, route: &Route) {
        let addresses = match endpoint.get_ip_address().filter(|address| !address.is_unspecified()) {
            Some(address) => vec![address],
            None if endpoint.is_loopback() => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            None => {
                let alias = Ipv4Addr::from(ALIAS_BASE_ADDRESS.to_bits() + 1 + self.host_aliases.len() as u32);
                vec![*self.host_aliases.entry(endpoint.host.clone()).or_insert(alias.into())]
            }
        };
        self.routes.extend(addresses.into_iter().map(|address| ((address, endpoint.port).into(), route.clone())));
    }
}

/// An HTTP proxy is reached through the bridge's own, which keeps it from being a way to the host's loopback.
fn build_route_to_proxy(url: &ServerUrl, settings: &ProxySettings) -> Route {
    if url.scheme != "http" {
        return Route::Forward(url.endpoint.clone());
    }
    // The tool sends its own credentials.
    let upstream = Some(UpstreamProxy::Http(ServerUrl { credentials: None, ..url.clone() }));
    Route::Proxy(Box::new(ProxySettings {
        https_upstream: upstream.clone(),
        http_upstream: upstream,
        ..settings.clone()
    }))
}

/// Returns every proxy, mirror and model server that the owner has configured for a job under `policy`.
pub fn list_configured_endpoints(policy: &SandboxPolicy, variables: &Variables) -> BTreeSet<Endpoint> {
    let servers = discover_servers(policy, variables);
    let standard_proxies =
        ["https_proxy", "http_proxy"].into_iter().filter_map(|name| get_owner_proxy(variables, name));
    standard_proxies.chain(servers.tool_proxies).map(|url| url.endpoint).chain(servers.services).collect()
}

/// Returns the ports that Landlock must leave open. Its rules cannot tell this machine from another.
pub fn list_open_ports(policy: &SandboxPolicy, variables: &Variables) -> BTreeSet<u16> {
    let configured_ports = list_configured_endpoints(policy, variables).into_iter().map(|endpoint| endpoint.port);
    configured_ports.chain(OUTBOUND_PORTS).chain(policy.host_ports.iter().copied()).collect()
}
