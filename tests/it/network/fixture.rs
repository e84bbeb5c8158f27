//! Jobs under the real wrapper as an unprivileged user, and loopback servers that stand in for the owner's.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use takim::job::{self, End};
use takim::platform::sandbox::SandboxMode;

use crate::job_site::{Site, TAKIM, block_on, codes};
pub use crate::sandbox::fixture::BOTH_MODES;

/// Reserved for documentation. Only stand-in proxies are ever asked for it, and they forward nothing.
pub const REMOTE_HOST: &str = "203.0.113.7";
const UNPRIVILEGED_ID: u32 = 54321;

/// Shell functions for every script.
const PRELUDE: &str = r#"set -e
get() { curl --silent --show-error --fail --max-time 60 "$@"; }
assert_fails() { if "$@"; then echo "expected a failure: $*"; exit 1; fi; }
wait_until() { attempt=0; until "$@"; do attempt=$((attempt + 1)); test $attempt -lt 3000; sleep 0.02; done; }
serve() { python3 -m http.server --bind 127.0.0.1 "$1" >/dev/null 2>&1 & wait_until get -o /dev/null "http://127.0.0.1:$1/" 2>/dev/null; }
"#;

pub struct NetworkJob {
    pub site: Site,
    /// A command prefix for the wrapper.
    launcher: String,
}

impl NetworkJob {
    pub fn new(mode: SandboxMode, script: &str) -> Self {
        let mut site = Site::new(&format!("{PRELUDE}{script}"));
        site.spec.sandbox.mode = mode;
        site.spec.sandbox.checkout = Some(site.path("checkout"));
        let mut job = Self { site, launcher: String::new() };
        job.set_variable("PATH", "/usr/local/bin:/usr/bin:/bin");
        job.set_variable("LANG", "C.UTF-8");
        job.set_variable("HOME", job.site.path("home").to_str().unwrap());
        job.set_variable("TAKIM_LOCK_DIR", job.site.path("locks").to_str().unwrap());
        job
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.site.env.insert(name.into(), value.into());
    }

    /// `path` starts with `home`, `checkout` or `worktree`.
    pub fn write_file(&self, path: &str, content: &str) {
        let path = self.site.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Runs the wrapper in a mount namespace in which each of `names` resolves to the host's loopback.
    pub fn add_loopback_names(&mut self, names: &str) {
        self.write_file("hosts", &format!("127.0.0.1 localhost {names}\n"));
        self.launcher =
            r#"unshare --map-root-user --mount sh -c 'mount --bind "$0" /etc/hosts && exec "$@"' "$root/hosts""#.into();
    }

    pub fn run(&self) -> End {
        self.run_until(std::future::pending()).unwrap()
    }

    /// Returns `None`, and leaves the job running as a killed supervisor does, if `abandon` resolves first.
    pub fn run_until(&self, abandon: impl Future<Output = ()>) -> Option<End> {
        // The build directory may be in root's home.
        let executable = self.site.path("takim");
        std::fs::hard_link(TAKIM, &executable).or_else(|_| std::fs::copy(TAKIM, &executable).map(drop)).unwrap();
        let drop_privileges = if rustix::process::geteuid().is_root() {
            format!(
                "find \"$root\" ! -name takim -exec chown {UNPRIVILEGED_ID}:{UNPRIVILEGED_ID} {{}} +\n\
                 exec setpriv --reuid={UNPRIVILEGED_ID} --regid={UNPRIVILEGED_ID} --clear-groups"
            )
        } else {
            "exec".to_owned()
        };
        let script =
            format!("#!/bin/sh\nroot=${{0%/*}}\nPATH=$root:$PATH\n{drop_privileges} {} takim \"$@\"\n", self.launcher);
        let launcher = self.site.path("launcher");
        write_executable(&launcher, &script);
        let Site { folder, spec, env, .. } = &self.site;
        block_on(async {
            tokio::select! {
                end = job::run_as(&launcher, folder, spec, env, std::future::pending()) => Some(end.unwrap()),
                () = abandon => None,
            }
        })
    }

    /// Runs the job, asserts that its commands exit 0, and returns its log.
    #[track_caller]
    pub fn run_successfully(&self) -> String {
        self.assert_succeeded(&self.run());
        self.site.log()
    }

    #[track_caller]
    pub fn assert_succeeded(&self, end: &End) {
        let expected = vec![Some(0); self.site.spec.commands.len()];
        assert_eq!(codes(end), expected, "{:?}: {end:?}\n{}", self.site.spec.sandbox.mode, self.site.log());
    }
}

/// A child process writes the file: a descriptor that another test's `fork` inherited would make `exec` fail.
fn write_executable(path: &Path, content: &str) {
    let mut command = std::process::Command::new("sh");
    assert!(command.args(["-c", r#"printf %s "$1" > "$0""#]).arg(path).arg(content).status().unwrap().success());
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// An HTTP server on the host's loopback. As a proxy it answers in the place of every destination.
pub struct HostServer {
    pub port: u16,
    request_heads: Arc<Mutex<Vec<String>>>,
}

impl HostServer {
    pub fn start() -> Self {
        Self::start_with_handshake(|_| String::new())
    }

    /// `handshake` runs first on each connection, and its result is recorded before the request.
    pub fn start_with_handshake(handshake: fn(&mut TcpStream) -> String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), request_heads: Arc::default() };
        let request_heads = Arc::clone(&server.request_heads);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let prefix = handshake(&mut stream);
                let mut head = read_head(&stream);
                if head.starts_with("CONNECT") {
                    let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                    head += &read_head(&stream);
                }
                request_heads.lock().unwrap().push(prefix + &head);
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhost\n");
            }
        });
        server
    }

    pub fn get_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Returns one entry for each connection.
    pub fn get_requests(&self) -> Vec<String> {
        self.request_heads.lock().unwrap().clone()
    }
}

fn read_head(stream: &TcpStream) -> String {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).map(|line| line + "\n").collect()
}
