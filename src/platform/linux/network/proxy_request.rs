//! The head of an HTTP proxy request: reading it, and writing it again for the next hop.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Endpoint, ServerUrl};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADER_COUNT: usize = 256;

pub struct ProxyRequest {
    pub destination: Endpoint,
    method: String,
    target: String,
    minor_version: u8,
    headers: Vec<(String, Vec<u8>)>,
    /// What the client sent after the head.
    pub buffered_body: Vec<u8>,
}

pub enum NextHop {
    Origin,
    /// `authorization` replaces the client's own `Proxy-Authorization`.
    Proxy {
        authorization: Option<String>,
    },
}

impl ProxyRequest {
    /// Fails unless `client` sends a `CONNECT` or a request for an absolute `http` URL within `MAX_HEAD_BYTES`.
    pub async fn read_from(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut buffer = Vec::with_capacity(4096);
        while buffer.len() < MAX_HEAD_BYTES {
            if client.read_buf(&mut buffer).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if let Some(request) = Self::parse(&buffer)? {
                return Ok(request);
            }
        }
        Err(io::Error::other(format!("the request head is longer than {MAX_HEAD_BYTES} bytes")))
    }

    fn parse(buffer: &[u8]) -> io::Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADER_COUNT];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(head_length) = request.parse(buffer).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let method = request.method.unwrap_or_default();
        let target = request.path.unwrap_or_default();
        let destination = if method == "CONNECT" {
            Endpoint::parse(target, None)
        } else {
            let url = ServerUrl::parse(target).filter(|url| matches!(url.scheme.as_str(), "http" | "ws"));
            url.filter(|_| target.contains("://")).map(|url| url.endpoint)
        };
        Ok(Some(Self {
            destination: destination
                .ok_or_else(|| io::Error::other("expected `CONNECT host:port` or an absolute http:// URL"))?,
            method: method.to_owned(),
            target: target.to_owned(),
            minor_version: request.version.unwrap_or(1),
            headers: request.headers.iter().map(|header| (header.name.to_owned(), header.value.to_vec())).collect(),
            buffered_body: buffer[head_length..].to_vec(),
        }))
    }

    pub fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    /// Returns the head for `next_hop`. It asks for the connection to be closed after the response, because the
    /// client's next request may have another destination.
    pub fn format_head(&self, next_hop: &NextHop) -> Vec<u8> {
        let (target, authorization) = match next_hop {
            NextHop::Origin => (self.get_origin_form(), None),
            NextHop::Proxy { authorization } => (self.target.clone(), authorization.as_ref()),
        };
        let keeps_authorization = matches!(next_hop, NextHop::Proxy { authorization: None });
        let is_upgrade = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("upgrade"));
        let keeps_connection = self.is_tunnel() || is_upgrade;
        let mut head = format!("{} {target} HTTP/1.{}\r\n", self.method, self.minor_version).into_bytes();
        for (name, value) in &self.headers {
            let is_forwarded = match name.to_ascii_lowercase().as_str() {
                "proxy-authorization" => keeps_authorization,
                "connection" => keeps_connection,
                "proxy-connection" | "keep-alive" => false,
                _ => true,
            };
            if is_forwarded {
                head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
            }
        }
        if let Some(authorization) = authorization {
            head.extend(format!("Proxy-Authorization: {authorization}\r\n").bytes());
        }
        if !keeps_connection {
            head.extend(b"Connection: close\r\n");
        }
        head.extend(b"\r\n");
        head
    }

    fn get_origin_form(&self) -> String {
        let after_scheme = self.target.split_once("://").map_or("", |(_, remainder)| remainder);
        let path = after_scheme.find(['/', '?']).map_or("", |index| &after_scheme[index..]);
        if path.starts_with('/') { path.to_owned() } else { format!("/{path}") }
    }
}

#[cfg(test)]
mod tests {
    use super::{NextHop, ProxyRequest};

    fn rewrite_head(head: &str, next_hop: &NextHop) -> String {
        let request = ProxyRequest::parse(head.as_bytes()).expect("a valid head").expect("a complete head");
        String::from_utf8(request.format_head(next_hop)).expect("UTF-8")
    }

    #[test]
    fn origin_gets_path_and_no_proxy_credentials() {
        let head = "GET http://a.example?q=/1 HTTP/1.1\r\nHost: a.example\r\nProxy-Authorization: Basic eA==\r\n\
                    Connection: keep-alive\r\n\r\n";
        let expected = "GET /?q=/1 HTTP/1.1\r\nHost: a.example\r\nConnection: close\r\n\r\n";
        assert_eq!(rewrite_head(head, &NextHop::Origin), expected);
    }

    #[test]
    fn upgrade_request_keeps_its_connection_header() {
        let head = "GET http://a.example/ws HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
        assert_eq!(rewrite_head(head, &NextHop::Origin), head.replace("http://a.example", ""));
    }

    #[test]
    fn request_without_destination_is_rejected() {
        for line in ["GET /path", "GET host:80", "CONNECT host", "GET https://a.example/", "CONNECT :1"] {
            assert!(ProxyRequest::parse(format!("{line} HTTP/1.1\r\n\r\n").as_bytes()).is_err(), "{line}");
        }
    }
}
