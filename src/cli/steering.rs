//! The commands that change a run's course.

use std::process::ExitCode;

use super::args::{OfRun, OfTask};
use super::{Here, Output, output};
use crate::engine::*;
use crate::error::Result;
use crate::files;
use crate::home::Home;
use crate::journal::Journal;
use crate::supervisor::Client;

impl Here {
    pub fn pause(&self, of: OfRun) -> Result<ExitCode> {
        let id = self.find(of, Run::goes_on)?.id;
        self.client.command(&id, Command::Pause)?;
        self.until(&id, |run| run.pause.is_none())?;
        self.report_briefly(&id)
    }

    pub fn resume(&self, of: OfRun, wait: bool, budget_usd: Option<f64>, without_secrets: bool) -> Result<ExitCode> {
        let id = self.find(of, |run| run.holds().iter().any(|hold| hold.cause.is_pause()))?.id;
        self.client.command(&id, Command::Resume { wait, budget_usd, without_secrets })?;
        let is_waiting =
            |run: &Run| run.standing.holds.iter().any(|hold| matches!(hold.cause, Cause::Agent { waits: true, .. }));
        if wait && is_waiting(&self.client.run(&id)?.0) {
            self.out.progress("Waiting for the reset. The run goes on then, even if you leave now.");
        }
        let run = self.until(&id, |run| !wait || !is_waiting(run))?;
        let _ = self.report_briefly(&id)?;
        Ok(if run.goes_on() { ExitCode::SUCCESS } else { super::here::exit_code(&run) })
    }

    pub fn abort(&self, of: OfRun, reason: Option<String>) -> Result<ExitCode> {
        let id = self.find(of, |_| true)?.id;
        self.client.command(&id, Command::Abort { reason })?;
        self.report(&self.until(&id, |_| false)?);
        Ok(ExitCode::SUCCESS)
    }

    pub fn on_task(&self, of: OfTask, command: impl FnOnce(String) -> Command) -> Result<ExitCode> {
        let (of, task) = of.split();
        let id = self.find(of, |run| run.started.is_some() && run.task(&task).is_ok())?.id;
        self.client.command(&id, command(task))?;
        self.report_briefly(&id)
    }
}

/// One repository's trouble keeps no other's runs from resuming. Usage limits are still waited out.
pub fn resume_all(without_secrets: bool, out: Output) -> Result<ExitCode> {
    let (mut resumed, mut code) = (Vec::new(), ExitCode::SUCCESS);
    for home in files::entries(&Home::all()?).map(|entry| Home::at(entry.path())) {
        let mut resume = || -> Result<()> {
            home.keep_private()?;
            for run in Journal::open(&home.journal())?
                .live()?
                .iter()
                .filter(|run| run.goes_on() || run.state() == RunState::Interrupted)
            {
                let client = Client::at(&run.plan.checkout)?;
                if client.run(&run.id)?.0.state() == RunState::Interrupted {
                    client.command(&run.id, Command::Resume { wait: true, budget_usd: None, without_secrets })?;
                    resumed.push(run.id.clone());
                }
            }
            Ok(())
        };
        if let Err(error) = resume() {
            code = output::complain(&error);
        }
    }
    let ids: Vec<&str> = resumed.iter().map(RunId::as_str).collect();
    out.report(&serde_json::json!({"resumed": ids}), || {
        if ids.is_empty() { "No run is interrupted.".into() } else { format!("Resumed {}.", ids.join(", ")) }
    });
    Ok(code)
}
