//! Telling the owner. The notifier is their own command: it is not confined, and nothing depends on how it ends.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::keeper::Secrets;
use crate::engine::*;
use crate::error::{Context, Error, Result};
use crate::home::Home;
use crate::job::{self, Job, Site, Variables};
use crate::journal::Journal;
use crate::secret::Mask;
use crate::{files, text};
use crate::{process, standup};

const LIMIT: Duration = Duration::from_secs(30);

/// All that the owner should have been told of, as the run stands. A message goes out when this gains a line.
pub fn news(run: &Run) -> Vec<String> {
    if run.started.is_none() || run.plan.notify.is_none() {
        return Vec::new();
    }
    let items = standup::items(run)
        .into_iter()
        .filter(|item| !matches!(item.hold.cause, Cause::Paused(Pause::Owner) | Cause::TakenOver));
    let ended = run.state().has_ended().then(|| run.state().name().to_owned());
    items.map(|item| item.title).chain(run.awaited()).chain(ended).collect()
}

/// Noted before news is journalled, and forgotten once it is sent, so that a crash between the two loses no message.
pub fn note_untold(home: &Home, run: &RunId, told: &[String]) -> Result<()> {
    let note = home.untold().join(run.as_str());
    if note.exists() {
        Ok(())
    } else {
        files::private_folder(&home.untold()).and_then(|()| files::write_json(&note, &told))
    }
}

/// The runs whose messages a crash cut off, each with what the owner had been told before.
pub fn untold(home: &Home) -> Vec<(RunId, Vec<String>)> {
    let read = |note: &PathBuf| Some((RunId::new(note.file_name()?.to_str()?), files::read_json(note).ok()??));
    files::walk(&home.untold()).iter().filter_map(read).collect()
}

pub fn message(run: &Run, copy: Option<&Path>) -> String {
    let copy = copy.map(|copy| format!("The standup: {}\n", copy.display())).unwrap_or_default();
    format!("takim {}\n{copy}", standup::brief(run).to_text())
}

/// Saves today's copy of the standup as Markdown and as HTML, and names the latter.
pub fn save_standup(home: &Home, run: &Run) -> Result<PathBuf> {
    let now = Timestamp::now();
    let day = now.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d").to_string();
    let [markdown, html] = ["md", "html"].map(|kind| home.standups().join(format!("{day}-{}.{kind}", run.id)));
    files::private_folder(&home.standups())?;
    files::write(&markdown, standup::standup(run, now).to_markdown().as_bytes())?;
    files::write(&html, standup::html(run, now).as_bytes()).map(|()| html)
}

pub async fn send(home: &Home, plan: &Plan, variables: Variables, message: &str) -> Result<()> {
    let Some(notify) = &plan.notify else { return Ok(()) };
    let folder =
        tempfile::Builder::new().prefix("notify-").tempdir_in(home.folder()).cannot("make the notifier's folder")?;
    let (input, log) = (folder.path().join("message"), folder.path().join("log"));
    let mask = Mask::with_files(&variables, &plan.env_files);
    files::write(&input, mask.apply(message).as_bytes())?;
    // That the disk is full is news too.
    let limits = Limits { checks: LIMIT, log_bytes: 1 << 20, free_disk_bytes: Some(0), ..Limits::default() };
    let policy = SecretPolicy::from_plan(plan);
    let passed_variables = job::filter_secrets(&variables, |name| policy.is_passed_to_notifier(name));
    let site = Site { confine: false, limits, ..Site::new(home, plan, variables) };
    let worktree = if plan.checkout.is_dir() { plan.checkout.clone() } else { folder.path().to_owned() };
    let (folder, label) = (folder.path().to_owned(), "notify".to_owned());
    let job =
        Job { folder, label, worktree, log: log.clone(), cache: "", writable: Vec::new(), variables: passed_variables };
    let end =
        site.commands(job, vec![job::Command { banner: None, ..job::Command::shell(notify) }], Some(input)).await?;
    match (end.cut, end.exits.last().and_then(|exit| exit.code)) {
        (None, Some(0)) => Ok(()),
        (Some(_), _) => Err(Error::failed(format!("the notifier did not finish within {}", text::duration(LIMIT)))),
        (None, _) => Err(Error::failed(format!(
            "the notifier failed: {}",
            mask.apply(&end.fault.clone().unwrap_or_else(|| job::tail(&log, &end)))
        ))),
    }
}

/// For a keeper that gives up: every run that would have gone on is now interrupted.
pub fn abandoned(home: &Home, secrets: &Secrets) {
    let runs = Journal::open(&home.journal()).and_then(|journal| journal.live()).unwrap_or_default();
    let Ok(runtime) = process::event_loop() else { return };
    for mut run in runs.into_iter().filter(Run::goes_on) {
        run.find_abandoned();
        let message = message(&run, save_standup(home, &run).ok().as_deref());
        let _ = runtime.block_on(send(home, &run.plan, super::server::job_variables(&run, secrets), &message));
    }
}
