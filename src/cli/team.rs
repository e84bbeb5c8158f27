//! `takim plan`: a team run, from a file or a request.

use std::path::Path;
use std::process::ExitCode;

use super::{Here, consent};
use crate::engine::Plan;
use crate::error::{Error, Kind, Result};
use crate::plan::{self, Config};
use crate::secret::Mask;
use crate::supervisor::{self, Errand};
use crate::{process, text};

impl Here {
    pub fn plan_file(&self, file: &Path) -> Result<ExitCode> {
        let (project, typed) = (self.project()?, file.to_string_lossy());
        if typed.contains(' ') && file.extension().is_none() && !file.exists() {
            let ask = format!("To have an agent plan it: takim plan --ask {}", text::shell_word(&typed));
            return Err(Error::input(format!("there is no plan file `{typed}`")).hint(ask));
        }
        self.report(&self.propose(plan::from_file(file, &Config::load(&project.checkout)?, &project)?)?);
        Ok(ExitCode::SUCCESS)
    }

    pub fn plan_request(&self, request: &str) -> Result<ExitCode> {
        let project = self.project()?;
        let config = Config::load(&project.checkout)?;
        let env_files = self.find_env_files(&project.checkout)?;
        let request = &*Mask::with_files(&process::variables(), &env_files).distinctive().apply(request);
        let (question, settings) =
            (plan::ask::question(request, &config, &project)?, plan::for_rehearsal(&config, &project)?);
        self.is_safe(&settings)?;
        let agents = [(question.agent.name.clone(), question.agent.clone())].into();
        // Claude Code and Codex need no more folders to read a repository.
        let writable = if question.agent.is_stock() { Vec::new() } else { settings.writable.clone() };
        let settings = Plan { agents, writable, env_files, confine: settings.confine, ..consent::bare(&settings) };
        supervisor::may_work(&process::variables())?;
        self.consent(&settings, "asking the planner")?;
        self.out.progress(&format!("Asking {} to read the project and split the request…", question.agent.name));
        let ask = |prompt: String| {
            let (agent, role, schema) =
                (Box::new(question.agent.clone()), question.role.clone(), Some(question.schema.to_owned()));
            self.client.errand(&settings, Errand::Ask { agent, role, prompt, schema })
        };
        let answer = ask(question.prompt.clone())?;
        let plan = match plan::ask::from_answer(&answer, request, &config, &project) {
            Err(fault) if fault.kind == Kind::Input => {
                self.out.progress(&format!("Its plan has a fault, so it gets a second try: {fault}"));
                let again = format!(
                    "{}\n\nYour last answer was:\n{answer}\n\nIt was refused: {}",
                    question.prompt,
                    fault.in_full()
                );
                plan::ask::from_answer(&ask(again)?, request, &config, &project)?
            }
            plan => plan?,
        };
        self.report(&self.propose(plan)?);
        Ok(ExitCode::SUCCESS)
    }
}
