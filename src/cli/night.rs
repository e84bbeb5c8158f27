//! `takim night`.

use std::process::ExitCode;

use super::Here;
use super::planning::GIT_LIMIT;
use crate::engine::Plan;
use crate::error::Result;
use crate::plan::{self, Config, night};

#[derive(clap::Args)]
pub struct Night {
    /// The hard stop: 06:00, 6am, 8h, 90s or RFC 3339. The default is stop_at in takim.toml, or 06:00
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Go on with further passes, until the hard stop or until nothing is left
    #[arg(long)]
    repeat: bool,
}

impl Here {
    pub fn night(&self, args: Night) -> Result<ExitCode> {
        let until = args.until.as_deref().map(plan::time::parse).transpose()?;
        self.propose_unattended(self.night_plan(&night::Wishes { until, repeat: args.repeat })?)
    }

    pub fn night_plan(&self, wishes: &night::Wishes) -> Result<Plan> {
        let project = self.project()?;
        let config = Config::load(&project.checkout)?;
        self.must_be_committed(&project, &config.night.backlog)?;
        let (git, _scratch) = self.git(GIT_LIMIT)?;
        night::plan(&git.unfiltered()?, wishes, &self.earlier_runs()?, &config, &project)
    }
}
