//! Serves an agent's credentials while its job runs: passes a renewed login between the job and the owner before the
//! other's CLI tries the void one, and answers the job's calls to credential helpers.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::Variables;
use crate::agent::{self, HelperRelay, Login};
use crate::engine::AgentKind;

const LOCK_REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// A named pipe raises no event while its reader waits in `open`.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long after one CLI was refused the one that won the race may take to save its login.
const RENEWAL_GRACE_PERIOD: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Credentials {
    pub login: Option<Login>,
    pub relays: Vec<HelperRelay>,
    /// The owner's credential files that are hidden from every other job.
    pub readable_paths: Vec<PathBuf>,
}

/// Awaits `job` and then gives its login back. Returns its result, and what the credential helpers printed.
pub async fn serve_credentials<T>(credentials: Credentials, job: impl Future<Output = T>) -> (T, Vec<String>) {
    let Some(login) = credentials.login else { return (job.await, Vec::new()) };
    let watcher = async {
        let Err(error) = watch_login(&login).await;
        tracing::warn!("cannot watch for a renewed login: {error}");
        std::future::pending().await
    };
    let mut helper_outputs = Vec::new();
    let result = tokio::select! {
        biased;
        never = watcher => never,
        never = serve_relays(&credentials.relays, &mut helper_outputs) => match never {},
        result = job => result,
    };
    let _ = login.give_back().inspect_err(|error| tracing::warn!("{error}"));
    (result, helper_outputs)
}

/// Returns whether the owner's login is, or soon becomes, another than `previous_version`.
pub async fn wait_for_renewal(kind: AgentKind, variables: &Variables, previous_version: &str) -> bool {
    let renewal = async {
        while agent::read_login_version(kind, variables).is_none_or(|version| version == previous_version) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::time::timeout(RENEWAL_GRACE_PERIOD, renewal).await.is_ok()
}

async fn watch_login(login: &Login) -> io::Result<Infallible> {
    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE | WatchFlags::DELETE;
    for folder in login.folders() {
        inotify::add_watch(&events, folder, flags)?;
    }
    let mut events = Receiver::from_owned_fd_unchecked(events)?;
    let mut buffer = [0; 4096];
    loop {
        let holds_lock = login.synchronize().inspect_err(|error| tracing::warn!("{error}")).unwrap_or(false);
        tokio::select! {
            byte_count = events.read(&mut buffer) => drop(byte_count?),
            () = tokio::time::sleep(LOCK_REFRESH_INTERVAL), if holds_lock => {}
        }
    }
}

async fn serve_relays(relays: &[HelperRelay], outputs: &mut Vec<String>) -> Infallible {
    while !relays.is_empty() {
        for relay in relays {
            let Some(pipe) = relay.accept_request() else { continue };
            let relay = relay.clone();
            match tokio::task::spawn_blocking(move || relay.answer_request(pipe)).await {
                Ok(Ok(output)) => outputs.push(output),
                Ok(Err(error)) => tracing::warn!("{error}"),
                Err(error) => tracing::warn!("a credential helper's relay failed: {error}"),
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    std::future::pending().await
}
