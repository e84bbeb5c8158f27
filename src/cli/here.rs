//! What every command on a run starts from: the repository, the run that is meant, and how to report it.

use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use super::args::OfRun;
use super::{Output, PARTIAL};
use crate::engine::{Entry, Run, RunId, RunState};
use crate::error::{Context, Error, Result};
use crate::git::Git;
use crate::supervisor::Client;
use crate::{process, standup};

pub struct Here {
    pub client: Client,
    pub out: Output,
    /// From `--run`.
    pub named: Option<String>,
}

impl Here {
    pub fn new(named: Option<String>, out: Output) -> Result<Self> {
        Ok(Self { client: Client::at(&std::env::current_dir().cannot("find the current folder")?)?, out, named })
    }

    /// git for this process, good while the folder is kept. That is not in takim's home, where a supervisor that starts
    /// meanwhile would take the command for a leftover of its own.
    pub fn git(&self, limit: Duration) -> Result<(Git, TempDir)> {
        let scratch = tempfile::tempdir().cannot("make a temporary folder")?;
        let repository = self.client.checkout.repository.clone();
        Ok((Git::new(repository, scratch.path(), &process::variables(), limit), scratch))
    }

    /// The run that was named, or the only live one that `fits`, or the only live one, or else the latest.
    pub fn find(&self, of: OfRun, fits: impl Fn(&Run) -> bool) -> Result<Run> {
        // The sandbox hides the journal, and "no such run" would mislead.
        let is_job = process::Tag::job_of(std::process::id()).is_some();
        if is_job && std::fs::File::open(self.client.home.journal()).is_err() {
            return Err(crate::supervisor::inside_a_job());
        }
        let journal = self.client.journal()?;
        if let Some((one, other)) = of.run.as_ref().zip(self.named.as_ref()).filter(|(one, other)| one != other) {
            return Err(Error::input(format!("two runs are named: {one} and {other}")).hint("Name one."));
        }
        let named = of.run.or(self.named.clone());
        let ids: Vec<RunId> = match &named {
            Some(suffix) if suffix.trim().is_empty() => Vec::new(),
            Some(suffix) => journal.ids_ending_with(suffix.trim())?,
            None => {
                let (fitting, others): (Vec<Run>, Vec<Run>) = self.client.live(&journal)?.into_iter().partition(fits);
                match if fitting.is_empty() { others } else { fitting } {
                    live if live.is_empty() => journal.ended(1)?.into_iter().map(|run| run.id).collect(),
                    live => live.into_iter().map(|run| run.id).collect(),
                }
            }
        };
        match (&ids[..], named) {
            ([id], _) => Ok(self.client.run(id)?.0),
            ([], Some(name)) => {
                Err(Error::failed(format!("this repository has no run {name}")).hint("List its runs: takim status"))
            }
            ([], None) => Err(Error::failed("this repository has no runs yet").hint("Plan one: takim plan FILE")),
            (several, _) => {
                let some: Vec<&str> = several.iter().take(10).map(RunId::as_str).collect();
                Err(Error::failed(format!("{} runs fit: {}", several.len(), some.join(", ")))
                    .hint("Name one. To list them: takim status"))
            }
        }
    }

    /// The run, once it is as `is_enough` wants or nothing in it can go on without the owner.
    pub fn until(&self, id: &RunId, is_enough: impl Fn(&Run) -> bool) -> Result<Run> {
        let (mut run, sequence) = self.client.run(id)?;
        let mut events = self.client.subscribe(sequence);
        let must_wait = |run: &Run| run.goes_on() && !is_enough(run);
        if must_wait(&run) {
            self.out.progress(&format!("Waiting for {id}. {}", standup::headline(&run)));
        }
        while must_wait(&run) {
            for entry in events.next_batch()?.iter().map(|record| &record.entry).filter(|entry| entry.run == *id) {
                run.apply(entry);
                if let Some(story) = standup::story(&run, &entry.event) {
                    self.out.progress(&timed(entry, &story));
                }
            }
        }
        Ok(run)
    }

    pub fn report(&self, run: &Run) {
        self.report_as(run, || standup::standup(run, Timestamp::now()).without_images().to_text());
    }

    pub fn report_briefly(&self, id: &RunId) -> Result<ExitCode> {
        let run = self.client.run(id)?.0;
        self.report_as(&run, || standup::brief(&run).to_text());
        Ok(ExitCode::SUCCESS)
    }

    /// A script gets the whole run, whatever a person is told of it.
    pub fn report_as(&self, run: &Run, text: impl FnOnce() -> String) {
        self.out.report(&standup::view(run, &self.client.home), text);
    }

    /// The same, with one more field for the script.
    pub fn report_with(
        &self,
        id: &RunId,
        (name, value): (&str, Value),
        text: impl FnOnce() -> String,
    ) -> Result<ExitCode> {
        let mut view = standup::view(&self.client.run(id)?.0, &self.client.home);
        view[name] = value;
        self.out.report(&view, text);
        Ok(ExitCode::SUCCESS)
    }
}

/// An event's story, after the time of day.
pub fn timed(entry: &Entry, story: &str) -> String {
    format!("{}  {story}", entry.at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%H:%M:%S"))
}

/// For a run that has come to rest.
pub fn exit_code(run: &Run) -> ExitCode {
    ExitCode::from(match run.state() {
        RunState::Aborted | RunState::Failed => 1,
        RunState::Planned => 3,
        RunState::Blocked | RunState::Paused | RunState::Interrupted => PARTIAL,
        _ => 0,
    })
}
