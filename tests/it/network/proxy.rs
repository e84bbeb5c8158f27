//! The bridge's proxy: what it refuses, and how it chains to the owner's proxy.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use takim::platform::sandbox::SandboxMode;

use super::fixture::{BOTH_MODES, HostServer, NetworkJob, REMOTE_HOST};
use crate::job_site::appears;

/// Prints the status with which the proxy answers the request line `$1`.
const GET_STATUS: &str = r#"get_status() { python3 -c '
import os, socket, sys
connection = socket.create_connection(os.environ["HTTPS_PROXY"].removeprefix("http://").split(":"))
connection.sendall(sys.argv[1].encode() + b" HTTP/1.1\r\n\r\n")
print(connection.makefile().readline().split()[1])' "$1"; }
"#;

#[test]
fn promise_5_proxy_refuses_host_service_by_any_name_or_address() {
    let interface_addresses = std::process::Command::new("hostname").arg("-I").output().unwrap().stdout;
    let interface_addresses = String::from_utf8(interface_addresses).unwrap();
    let mut hosts = Vec::from(
        ["127.0.0.1", "127.9.9.9", "0.0.0.0", "[::1]", "[::]", "[::ffff:127.0.0.1]", "LOCALHOST.", "app.localhost"]
            .map(str::to_owned),
    );
    hosts.extend(["127.1", "2130706433", "database.test"].map(str::to_owned));
    hosts.extend(interface_addresses.split_whitespace().map(|address| format!("[{address}]")));
    for is_behind_proxy in [false, true] {
        let server = HostServer::start();
        let owner_proxy = HostServer::start();
        let port = server.port;
        let requests = hosts.iter().map(|host| format!("get_status 'CONNECT {host}:{port}'\n"));
        let script =
            format!("{GET_STATUS}{}get_status 'GET http://database.test:{port}/'", String::from_iter(requests));
        let mut job = NetworkJob::new(SandboxMode::Namespaces, &script);
        job.add_loopback_names("database.test");
        if is_behind_proxy {
            job.set_variable("ALL_PROXY", &owner_proxy.get_url());
        }
        assert_eq!(job.run_successfully(), "403\n".repeat(hosts.len() + 1), "{hosts:?}");
        assert_eq!(server.get_requests(), [""; 0]);
        assert_eq!(owner_proxy.get_requests(), [""; 0]);
    }
}

#[test]
fn malformed_requests_get_status_400() {
    let script = format!(
        "{GET_STATUS}get_status 'GET /'; get_status 'CONNECT a'; get_status \"GET http://$(printf %0100000d 0)\""
    );
    assert_eq!(NetworkJob::new(SandboxMode::Namespaces, &script).run_successfully(), "400\n400\n400\n");
}

#[test]
fn owner_proxy_gets_requests_and_tunnels_with_credentials() {
    for mode in BOTH_MODES {
        let owner_proxy = HostServer::start();
        let script = format!("get http://{REMOTE_HOST}/plain; get --proxytunnel http://{REMOTE_HOST}:8443/tunnelled");
        let mut job = NetworkJob::new(mode, &script);
        for name in ["http_proxy", "HTTPS_PROXY"] {
            job.set_variable(name, &format!("http://owner:p%40ss@127.0.0.1:{}", owner_proxy.port));
        }
        assert_eq!(job.run_successfully(), "host\nhost\n");
        let requests = owner_proxy.get_requests();
        assert!(requests[0].starts_with(&format!("GET http://{REMOTE_HOST}/plain ")), "{requests:?}");
        assert!(requests[1].starts_with(&format!("CONNECT {REMOTE_HOST}:8443 ")), "{requests:?}");
        assert!(requests.iter().all(|head| head.contains("Proxy-Authorization: Basic b3duZXI6cEBzcw==\n")));
    }
}

#[test]
fn owner_no_proxy_list_bypasses_owner_proxy() {
    let owner_proxy = HostServer::start();
    // Without an interface, a direct connection to a link-local address fails before any packet is sent.
    let script = format!("{GET_STATUS}get_status 'CONNECT [fe80::7]:443'; get_status 'CONNECT [fe80::8]:443'");
    let mut job = NetworkJob::new(SandboxMode::Namespaces, &script);
    job.set_variable("HTTPS_PROXY", &owner_proxy.get_url());
    job.set_variable("NO_PROXY", "corp.test,fe80::7");
    assert_eq!(job.run_successfully(), "502\n200\n");
}

/// Accepts a SOCKS5 client without authentication, and returns its IPv4 destination.
fn accept_socks5(stream: &mut TcpStream) -> String {
    let mut greeting = [0; 2];
    stream.read_exact(&mut greeting).unwrap();
    stream.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
    stream.write_all(&[5, 0]).unwrap();
    let mut request = [0; 10];
    stream.read_exact(&mut request).unwrap();
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    format!("{:?} ", &request[3..])
}

#[test]
fn owner_socks_proxy_gets_requests() {
    for mode in BOTH_MODES {
        let owner_proxy = HostServer::start_with_handshake(accept_socks5);
        let mut job = NetworkJob::new(mode, &format!("get http://{REMOTE_HOST}/path"));
        job.set_variable("ALL_PROXY", &format!("socks5h://127.0.0.1:{}", owner_proxy.port));
        assert_eq!(job.run_successfully(), "host\n");
        assert!(owner_proxy.get_requests()[0].starts_with("[1, 203, 0, 113, 7, 0, 80] GET /path "));
    }
}

#[test]
fn bridge_memory_is_bounded_with_many_connections_and_slow_reader() {
    const TRANSFER_BYTES: usize = 200 << 20;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        std::io::copy(&mut std::io::repeat(7).take(TRANSFER_BYTES as u64), &mut stream).unwrap();
    });
    let script = format!(
        r#"python3 -c '
import os, socket
download = socket.create_connection(("127.0.0.1", {port}))
byte_count = len(download.recv(1))
proxy_address = os.environ["HTTPS_PROXY"].removeprefix("http://").split(":")
idle_connections = [socket.create_connection(proxy_address) for _ in range(900)]
while chunk := download.recv(4096):
    byte_count += len(chunk)
print(byte_count)'
        echo $PPID > wrapper; wait_until test -e go"#
    );
    let mut job = NetworkJob::new(SandboxMode::Namespaces, &script);
    job.site.spec.sandbox.host_ports = vec![port];
    assert!(job.run_until(appears(&job.site.path("worktree/wrapper"))).is_none(), "{}", job.site.log());
    let status = std::fs::read_to_string(format!("/proc/{}/status", job.site.pid("wrapper"))).unwrap();
    let peak_line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    let peak_kibibytes: usize = peak_line.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(peak_kibibytes < 64 << 10, "{peak_line}");
    assert_eq!(job.site.log(), format!("{TRANSFER_BYTES}\n"));
}
