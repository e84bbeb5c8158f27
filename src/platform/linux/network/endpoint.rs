//! A server's host and port, and the parts of a URL that name one.

use std::fmt;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// A lowercase name without a trailing dot, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase(), port }
    }

    /// Parses `host` or `host:port`. Returns `None` if either part is invalid, or there is no port and no default.
    pub fn parse(authority: &str, default_port: Option<u16>) -> Option<Self> {
        let endpoint = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => Self::new(host, port.parse().ok()?),
            _ => Self::new(authority, default_port?),
        };
        let is_name = endpoint.host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        let is_valid_host = !endpoint.host.is_empty() && (is_name || endpoint.get_ip_address().is_some());
        (is_valid_host && endpoint.port != 0).then_some(endpoint)
    }

    pub fn get_ip_address(&self) -> Option<IpAddr> {
        self.host.parse::<IpAddr>().ok().map(|address| address.to_canonical())
    }

    /// Returns whether `host` means the loopback interface without a DNS lookup.
    pub fn is_loopback(&self) -> bool {
        match self.get_ip_address() {
            Some(address) => address.is_loopback() || address.is_unspecified(),
            None => self.host == "localhost" || self.host.ends_with(".localhost"),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.host.contains(':') {
            write!(formatter, "[{}]:{}", self.host, self.port)
        } else {
            write!(formatter, "{}:{}", self.host, self.port)
        }
    }
}

/// Has no `Debug`, so that `credentials` cannot reach a log.
#[derive(Clone)]
pub struct ServerUrl {
    /// Lowercase, and without a prefix such as Cargo's `sparse+`.
    pub scheme: String,
    /// The decoded user name and password.
    pub credentials: Option<(String, String)>,
    pub endpoint: Endpoint,
}

impl ServerUrl {
    /// Parses the start of `url`, whose scheme defaults to `http`. Returns `None` if it names no TCP server.
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, remainder) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
        let scheme = scheme.rsplit('+').next()?.to_ascii_lowercase();
        let default_port = match scheme.as_str() {
            "http" | "ws" => Some(80),
            "https" | "wss" => Some(443),
            "socks" | "socks4" | "socks4a" | "socks5" | "socks5h" => Some(1080),
            _ => None,
        };
        let authority = remainder.split(['/', '?', '#']).next()?;
        let (user_info, host_and_port) = authority.rsplit_once('@').unwrap_or(("", authority));
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        let credentials = (!user_info.is_empty()).then(|| (decode(user), decode(password)));
        Some(Self { scheme, credentials, endpoint: Endpoint::parse(host_and_port, default_port)? })
    }
}

#[cfg(test)]
mod tests {
    use super::ServerUrl;

    #[test]
    fn url_yields_endpoint_with_default_port() {
        for (url, expected) in [
            ("https://Example.COM./path:1", Some("example.com:443")),
            ("sparse+http://localhost:8081/index/", Some("localhost:8081")),
            ("proxy.example:3128", Some("proxy.example:3128")),
            ("http://[::1]/", Some("[::1]:80")),
            ("socks5h://user:secret@[::1]:9050", Some("[::1]:9050")),
            ("file:///var/mirror", None),
            ("http://host:99999", None),
            ("http://${HOST}:80", None),
            ("", None),
        ] {
            assert_eq!(ServerUrl::parse(url).map(|url| url.endpoint.to_string()).as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn credentials_are_percent_decoded() {
        let credentials = ServerUrl::parse("http://corp%5Cuser:p%40ss:word@proxy:1").and_then(|url| url.credentials);
        assert_eq!(credentials, Some(("corp\\user".into(), "p@ss:word".into())));
    }
}
