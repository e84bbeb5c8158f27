//! The commands that report on runs, now or once they get somewhere.

use std::process::ExitCode;

use jiff::Timestamp;
use serde_json::value::RawValue;

use super::args::{Format, OfRun};
use super::here::{exit_code, timed};
use super::{Here, output};
use crate::engine::*;
use crate::error::{Context, Result};
use crate::journal::Listing;
use crate::standup::{self, Page, Tone};

const LISTED: u32 = 15;

impl Here {
    pub fn status(&self, of: OfRun) -> Result<ExitCode> {
        if of.run.is_some() || self.named.is_some() {
            self.report(&self.as_of_now(self.find(of, |_| true)?));
            return Ok(ExitCode::SUCCESS);
        }
        let journal = self.client.journal()?;
        let live = Vec::from_iter(self.client.live(&journal)?.into_iter().map(|run| self.as_of_now(run)));
        if self.out.json {
            let render_view = |run: &Run| standup::view(run, &self.client.home).to_string();
            let views = live.iter().map(render_view).chain(journal.ended_views(&render_view)?);
            let runs =
                views.map(RawValue::from_string).collect::<std::result::Result<Vec<_>, _>>().cannot("read the runs")?;
            #[derive(serde::Serialize)]
            struct All {
                supervisor: Option<i32>,
                runs: Vec<Box<RawValue>>,
            }
            self.out.report(&All { supervisor: self.client.supervisor(), runs }, String::new);
        } else {
            self.out.say(&list(&live, journal.ended(LISTED)?).to_text());
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn wait(&self, of: OfRun) -> Result<ExitCode> {
        let run = self.as_of_now(self.until(&self.find(of, Run::goes_on)?.id, |_| false)?);
        self.report(&run);
        Ok(exit_code(&run))
    }

    /// `collect`, `integrate` and `verify`. The run moves by itself, so all they do is wait.
    pub fn reach(&self, of: OfRun, milestone: Milestone, first: Option<Command>) -> Result<ExitCode> {
        let run = self.find(of, |run| run.started.is_some())?;
        match first {
            _ if run.state() == RunState::Planned => return Err(not_started(&run)),
            Some(command) => drop(self.client.command(&run.id, command)?),
            None if milestone == Milestone::Verified && run.state() == RunState::Verified => {
                drop(self.client.refresh(&run.id)?)
            }
            None => {}
        }
        let run = self.until(&run.id, |run| run.standing.reached >= milestone)?;
        self.report(&run);
        let is_reached =
            run.standing.reached >= milestone && !matches!(run.state(), RunState::Aborted | RunState::Failed);
        Ok(if is_reached { ExitCode::SUCCESS } else { exit_code(&run) })
    }

    /// From the run's first event until it needs the owner or ends. A planned run is watched through its start.
    pub fn watch(&self, of: OfRun) -> Result<ExitCode> {
        let id = self.find(of, Run::goes_on)?.id;
        let journal = self.client.journal()?;
        let (mut entries, mut events) = (journal.entries(&id)?, self.client.subscribe(journal.last_sequence()?));
        drop(journal);
        let Some(mut run) = Run::replay(entries.first()) else { return Ok(ExitCode::FAILURE) };
        loop {
            for entry in entries.iter().filter(|entry| entry.run == id) {
                run.apply(entry);
                let Some(text) = standup::story(&run, &entry.event) else { continue };
                let json = serde_json::json!({"at": entry.at, "run": id, "state": run.state(), "text": text});
                self.out.report(&json, || timed(entry, &text));
            }
            if !run.goes_on() && run.state() != RunState::Planned || !output::is_read() {
                self.out.say(&standup::brief(&run).to_text());
                return Ok(ExitCode::SUCCESS);
            }
            entries = events.next_batch()?.into_iter().map(|record| record.entry).collect();
        }
    }

    pub fn standup(&self, of: OfRun, format: Format) -> Result<ExitCode> {
        let run = self.as_of_now(self.find(of, |run| run.started.is_some())?);
        let page = standup::standup(&run, Timestamp::now());
        self.report_as(&run, || match format {
            Format::Md => page.to_markdown(),
            Format::Html => standup::html(&run, Timestamp::now()),
        });
        Ok(ExitCode::SUCCESS)
    }

    fn as_of_now(&self, mut run: Run) -> Run {
        self.client.find_outdated(&mut run);
        run
    }
}

fn list(live: &[Run], ended: Vec<Listing>) -> Page {
    let mut page = Page::default();
    if live.is_empty() && ended.is_empty() {
        page.line(Tone::Plain, "This repository has no runs yet.");
        page.next("takim plan FILE", "or: takim plan --ask \"REQUEST\"");
        return page;
    }
    let row = |run: Listing| {
        [
            run.id.to_string(),
            run.playbook,
            run.state.name().to_owned(),
            format!("{}/{}", run.landed, run.tasks),
            run.title,
        ]
    };
    page.table(["run", "playbook", "state", "landed", "title"], live.iter().map(Listing::of).chain(ended).map(row));
    live.iter().for_each(|run| page.append(standup::brief(run)));
    page
}
