//! Stopping a turn whose tokens have used up its share of the budget.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use super::folder::Folder;
use crate::agent::TokenMeter;

const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Awaits `job`, which runs in `job_directory`, and stops it once `meter` shows that its budget is exhausted.
pub async fn enforce_token_limit<T>(
    meter: Option<TokenMeter>,
    job_directory: &Path,
    job: impl Future<Output = T>,
) -> T {
    let Some(meter) = meter else { return job.await };
    tokio::select! {
        output = job => output,
        never = watch_tokens(meter, job_directory) => match never {},
    }
}

async fn watch_tokens(meter: TokenMeter, job_directory: &Path) -> Infallible {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let meter = meter.clone();
        let is_exhausted = move || meter.read_usage().is_some_and(|usage| meter.exhausts_budget(usage));
        if tokio::task::spawn_blocking(is_exhausted).await.unwrap_or(false) {
            tracing::info!("stopping the turn in {}: its tokens exceed its budget", job_directory.display());
            if let Err(error) = request_stop(job_directory) {
                tracing::warn!("cannot stop the turn in {}: {error}", job_directory.display());
            }
        }
    }
}

fn request_stop(job_directory: &Path) -> rustix::io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let stop_pipe = rustix::fs::open(Folder::new(job_directory).stop_pipe(), flags, Mode::empty())?;
    rustix::io::write(&stop_pipe, b"\n").map(drop)
}
