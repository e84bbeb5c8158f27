//! The note in a job's log that names the port that the sandbox closed, and the setting that opens it.

use std::collections::BTreeSet;

const NOTE_PREFIX: &str = "The sandbox's network isolation";
const MAX_LISTED_PORT_COUNT: usize = 8;
/// How many lines before a permission error may show that it came from a connection, as in a traceback.
const CONTEXT_LINE_COUNT: usize = 4;
const CONNECTION_WORDS: [&str; 3] = ["connect", "dial tcp", "urlopen"];
const FAILURE_WORDS: [&str; 5] = ["denied", "eacces", "fail", "could", "error"];
const NO_ROUTE_MESSAGES: [&str; 6] = [
    "network is unreachable",
    "enetunreach",
    "temporary failure in name resolution",
    "eai_again",
    "could not resolve host",
    "unknownhostexception",
];

/// Returns the last note in `log`.
pub fn find_network_note(log: &str) -> Option<&str> {
    log.lines().rev().find_map(|line| Some(&line[line.find(NOTE_PREFIX)?..]))
}

/// Returns the note for connections that were refused at `ports`. `host_ports` is the current setting.
pub fn describe_closed_ports(ports: &BTreeSet<u16>, host_ports: &[u16]) -> Option<String> {
    let noun = if ports.len() == 1 { "port" } else { "ports" };
    let setting = join_ports(host_ports.iter().chain(ports));
    (!ports.is_empty()).then(|| {
        format!(
            "{NOTE_PREFIX} refused a connection to {noun} {}, where a service outside the job listens. If jobs need \
             it, set `host_ports = [{setting}]` under `[sandbox]` in takim.toml and plan again.",
            join_ports(ports)
        )
    })
}

/// Returns a note if `output` shows a connection that did not use the proxy.
pub fn diagnose_direct_connection(output: &str) -> Option<String> {
    let output = output.to_lowercase();
    NO_ROUTE_MESSAGES.iter().any(|message| output.contains(message)).then(|| {
        format!(
            "{NOTE_PREFIX} lets a program reach other machines only through `HTTPS_PROXY`. If jobs need DNS or direct \
             connections, set `network = \"host\"` under `[sandbox]` in takim.toml and plan again."
        )
    })
}

/// Returns a note if `output` shows that Landlock denied a connection. Its only trace is the program's own message.
pub fn diagnose_denied_connection(output: &str, closed_ports: &BTreeSet<u16>, host_ports: &[u16]) -> Option<String> {
    let output = output.to_lowercase();
    let lines: Vec<&str> = output.lines().collect();
    let mentions_connection = |line: &&str| CONNECTION_WORDS.iter().any(|word| line.contains(word));
    let mentions_failure = |line: &&str| FAILURE_WORDS.iter().any(|word| line.contains(word));
    let numbers = lines.iter().copied().filter(mentions_connection).filter(mentions_failure).flat_map(|line| {
        let words = line.split(|character: char| !character.is_ascii_alphanumeric() && character != '.');
        words.filter_map(|word| word.trim_end_matches('.').parse().ok())
    });
    let named_ports = numbers.filter(|port| closed_ports.contains(port)).collect();
    if let Some(note) = describe_closed_ports(&named_ports, host_ports) {
        return Some(note);
    }
    let is_denied_connection = |index: usize| {
        let is_denial = lines[index].contains("permission denied") || lines[index].contains("eacces");
        is_denial && lines[index.saturating_sub(CONTEXT_LINE_COUNT)..=index].iter().any(mentions_connection)
    };
    if !(0..lines.len()).any(is_denied_connection) {
        return None;
    }
    if closed_ports.len() <= 1 {
        return describe_closed_ports(closed_ports, host_ports);
    }
    let ellipsis = if closed_ports.len() > MAX_LISTED_PORT_COUNT { ", …" } else { "" };
    Some(format!(
        "{NOTE_PREFIX} may have refused a connection to one of the ports where a service outside the job listens \
         ({}{ellipsis}). If jobs need one, add it to `host_ports = [{}]` under `[sandbox]` in takim.toml and plan again.",
        join_ports(closed_ports.iter().take(MAX_LISTED_PORT_COUNT)),
        join_ports(host_ports)
    ))
}

pub fn join_ports<'a>(ports: impl IntoIterator<Item = &'a u16>) -> String {
    BTreeSet::from_iter(ports).into_iter().map(u16::to_string).collect::<Vec<_>>().join(", ")
}

/// Returns a note if `output` shows that a port was taken, where jobs share the host's loopback.
pub fn diagnose_port_conflict(output: &str) -> Option<String> {
    let output = output.to_lowercase();
    (output.contains("address already in use") || output.contains("eaddrinuse")).then(|| {
        format!(
            "{NOTE_PREFIX} gives a job no loopback of its own on this machine, so another process may hold its port. \
             Listen on a port from `$TAKIM_PORT_FIRST` to `$TAKIM_PORT_LAST`, which only this job uses."
        )
    })
}
