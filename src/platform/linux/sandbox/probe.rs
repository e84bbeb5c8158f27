//! Finding out, by trying, which sandbox this machine supports.

use std::io::{ErrorKind, Write};
use std::process::{ExitCode, Stdio};
use std::sync::OnceLock;

use landlock::{ABI, BitFlags, Scope};
use serde::Serialize;

use super::policy::SandboxMode;
use super::{mounts, namespaces, ruleset};
use crate::error::{Context, Result};
use crate::process;

pub const PROBE_SUBCOMMAND: &str = "__probe_namespaces";
const PROBE_SUCCESS: &str = "namespaces work";

const LANDLOCK_ONLY_GAPS: [&str; 3] = [
    "a job can change your files' modes and timestamps; takim reports it for the top level of your checkout, home and credential stores",
    "a job can list the names in hidden directories, but cannot read the files",
    "a job shares /dev/shm with your other programs",
];

/// How well this machine confines a job.
#[derive(Debug, Clone, Serialize)]
pub struct SandboxSupport {
    pub mode: SandboxMode,
    /// Why `mode` is not `Namespaces`.
    pub namespace_error: Option<String>,
    /// The Landlock version in use.
    pub abi: u32,
    /// What a job can do here that it cannot on a current kernel with namespaces.
    pub gaps: Vec<&'static str>,
}

/// Returns the strongest mode that works here. The result is cached for the life of the process.
pub fn detect_mode() -> SandboxMode {
    if get_namespace_error().is_none() { SandboxMode::Namespaces } else { SandboxMode::LandlockOnly }
}

/// Probes in a child process: on Ubuntu 24.04 `unshare` succeeds and a later step fails, which cannot be undone.
fn get_namespace_error() -> Option<String> {
    static PROBE_OUTPUT: OnceLock<String> = OnceLock::new();
    let output = match PROBE_OUTPUT.get() {
        Some(output) => output,
        None => match process::hidden(process::OWN_PROGRAM, PROBE_SUBCOMMAND).stdin(Stdio::null()).output() {
            Ok(output) if output.stdout.is_empty() => return Some(format!("the probe ended with {}", output.status)),
            Ok(output) => PROBE_OUTPUT.get_or_init(|| String::from_utf8_lossy(&output.stdout).into_owned()),
            Err(error) => return Some(format!("cannot start the probe: {error}")),
        },
    };
    (output != PROBE_SUCCESS).then(|| output.clone())
}

/// The body of `PROBE_SUBCOMMAND`: enters the namespaces, and prints the result.
pub fn run_probe() -> ExitCode {
    let result = namespaces::enter_namespaces().and_then(|()| mounts::apply_mounts(&[]));
    let message = result.map_or_else(|error| error.message, |()| PROBE_SUCCESS.to_owned());
    let mut stdout = std::io::stdout();
    let written = stdout.write_all(message.as_bytes()).and_then(|()| stdout.flush());
    if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns what the sandbox enforces here. Fails, with the reason, if Landlock does not refuse a write.
pub fn detect_support() -> Result<SandboxSupport> {
    let (abi, scopes) = probe_landlock()?;
    let namespace_error = get_namespace_error();
    let lacks_scope = |scope: Scope| abi < ABI::V6 || !scopes.contains(scope);
    let kernel_gaps = [
        (abi < ABI::V5, "a job can control devices that it may only read (closed in Linux 6.10)"),
        (lacks_scope(Scope::Signal), "a job can signal your other processes (closed in Linux 6.12)"),
        (lacks_scope(Scope::AbstractUnixSocket), "a job can reach abstract sockets (closed in Linux 6.12)"),
        (abi < ABI::V9, "a job can reach any Unix socket, such as Docker's or tmux's (closed in Linux 7.1)"),
    ];
    let mut gaps = Vec::from_iter(kernel_gaps.into_iter().filter(|(is_open, _)| *is_open).map(|(_, gap)| gap));
    let mut mode = SandboxMode::Namespaces;
    if namespace_error.is_some() {
        mode = SandboxMode::LandlockOnly;
        gaps.extend(LANDLOCK_ONLY_GAPS);
    }
    Ok(SandboxSupport { mode, namespace_error, abi: abi as u32, gaps })
}

/// Confines a temporary thread, and checks that a write is refused.
fn probe_landlock() -> Result<(ABI, BitFlags<Scope>)> {
    let outside_file = tempfile::NamedTempFile::new().cannot("make a file to try confinement on")?;
    let attempt = || {
        let (empty_ruleset, scopes) = ruleset::create_ruleset(BitFlags::empty())?;
        let abi = ruleset::enforce_ruleset(empty_ruleset)?;
        match std::fs::write(outside_file.path(), "x") {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok((abi, scopes)),
            _ => Err(ruleset::build_unsupported_error(
                "Landlock accepted the rules, but did not refuse a write outside them",
            )),
        }
    };
    std::thread::scope(|scope| scope.spawn(attempt).join())
        .unwrap_or_else(|_| Err(ruleset::build_unsupported_error("the attempt crashed")))
}
