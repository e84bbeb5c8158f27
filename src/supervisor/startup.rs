//! The supervisor as a process: the repository's lock, its socket and its own log.

use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use tokio::net::UnixListener;
use tracing_appender::rolling::{RollingFileAppender, Rotation};

use super::protocol::{SUPERVISOR, line};
use super::server::Supervisor;
use super::{socket, storage};
use crate::error::{Context, Error, Result};
use crate::files::at_socket;
use crate::git::Repository;
use crate::home::Home;
use crate::{job, process};

/// How long a supervisor that is leaving, or one that is starting, may take.
const PATIENCE: Duration = Duration::from_secs(30);
const DAYS_OF_OWN_LOG: usize = 7;

pub fn main(home: &Home, repository: &Repository) -> Result<()> {
    let _ = rustix::process::setsid();
    let _ = rustix::thread::set_name(c"takim-super");
    process::event_loop()?.block_on(async {
        let started = start(home, repository).await;
        // Whoever started us reads this one line.
        let ready = started.as_ref().map(drop).map_err(Error::clone);
        let _ = line(&ready).and_then(|ready| std::io::stdout().write_all(&ready));
        let _ = File::options().write(true).open("/dev/null").map(rustix::stdio::dup2_stdout);
        let Some((lock, supervisor, listener)) = started? else { return Ok(()) };
        let served = supervisor.serve(listener).await.inspect_err(|error| tracing::error!("{}", error.in_full()));
        drop(lock);
        served.and_then(|()| storage::prune(home, jiff::Timestamp::now()))
    })
}

/// `None` if another supervisor is serving.
async fn start(home: &Home, repository: &Repository) -> Result<Option<(File, Supervisor, UnixListener)>> {
    if job::is_inside(std::process::id()) {
        return Err(socket::inside_a_job());
    }
    let lock = File::create(home.folder().join("supervisor.lock")).cannot("open the supervisor's lock")?;
    let since = Instant::now();
    while fs4::FileExt::try_lock(&lock).is_err() {
        if at_socket(home.folder(), SUPERVISOR, |path| UnixStream::connect(path)).is_ok() {
            return Ok(None);
        }
        if since.elapsed() > PATIENCE {
            return Err(Error::failed("another supervisor holds this repository's lock, and does not answer"));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let log = RollingFileAppender::builder().rotation(Rotation::DAILY).filename_prefix("takim").filename_suffix("log");
    if let Ok(log) = log.max_log_files(DAYS_OF_OWN_LOG).build(home.folder().join("log")) {
        tracing_subscriber::fmt().with_writer(log).with_target(false).init();
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    }
    let supervisor = Supervisor::recover(home.clone(), repository.clone()).await?;
    let _ = std::fs::remove_file(home.folder().join(SUPERVISOR));
    let listener =
        at_socket(home.folder(), SUPERVISOR, |path| UnixListener::bind(path)).cannot("open the supervisor's socket")?;
    Ok(Some((lock, supervisor, listener)))
}
