//! `takim overnight`.

use std::process::ExitCode;

use super::Here;
use super::publish::github;
use crate::engine::{CiRules, Plan, Playbook, PullRequests};
use crate::error::{Error, Result};
use crate::plan::{self, Config, overnight};
use crate::process;
use crate::secret::Mask;

#[derive(clap::Args)]
pub struct Overnight {
    /// When the run ends: 07:00, 7am, 8h, 90s or RFC 3339
    #[arg(long, value_name = "TIME", default_value = "07:00")]
    until: String,
    /// Run only these specs
    #[arg(long, value_name = "IDS", value_delimiter = ',', num_args = 1..)]
    only: Vec<String>,
    /// Leave these specs out
    #[arg(long, value_name = "IDS", value_delimiter = ',', num_args = 1..)]
    skip: Vec<String>,
}

impl Here {
    pub fn overnight(&self, args: Overnight) -> Result<ExitCode> {
        let words = |ids: Vec<String>| ids.iter().flat_map(|ids| ids.split_whitespace()).map(str::to_owned).collect();
        let wishes = overnight::Wishes {
            until: plan::time::parse(&args.until)?,
            only: words(args.only),
            skip: words(args.skip),
        };
        self.propose_unattended(self.overnight_plan(&wishes)?)
    }

    pub fn overnight_plan(&self, wishes: &overnight::Wishes) -> Result<Plan> {
        let (project, repository) = (self.project()?, &self.client.checkout.repository);
        let config = Config::load(&project.checkout)?;
        plan::time::resolve(&wishes.until, None, jiff::Timestamp::now())?;
        let specs = &config.overnight.specs;
        self.must_be_committed(&project, specs)?;
        let files = repository.documents(&repository.tip(&project.base)?.id, specs)?;
        if files.is_empty() {
            return Err(Error::failed(format!("{} has no Markdown file in {specs}/", project.base)).hint(format!(
                "Commit a spec such as {specs}/pkg1-first.md with a line `**Status:** open`, or set `specs` under [overnight] in takim.toml."
            )));
        }
        let mut plan = overnight::plan(&files, wishes, &self.earlier_runs()?, &config, &project)?;
        config.overnight.ci.map(|ci| self.add_pull_requests(&mut plan, ci)).transpose()?;
        Ok(plan)
    }

    /// Fixes in the plan where its pull requests go, and warns of what GitHub would refuse later.
    fn add_pull_requests(&self, plan: &mut Plan, ci: CiRules) -> Result<()> {
        let (git, _scratch) = self.git(plan.limits.git)?;
        let refuse = |why: String| {
            Error::input(format!("takim.toml: pull_requests needs a remote on GitHub, but {why}"))
                .hint("Set remote.pushDefault in git to one that is, or GH_HOST for a server of your own.")
        };
        let remote = git.remote(None, &plan.base).map_err(|error| refuse(error.message))?;
        let github = github(&remote).ok_or_else(|| refuse(format!("{} is {}", remote.name, remote.url)))?;
        self.out.progress(&format!("Asking {} about {}…", github.host(), plan.base));
        plan.warnings.extend(match github.obstacle(&plan.base) {
            Ok(obstacle) => {
                obstacle.map(|why| format!("{why}, so you will have to merge the run's pull request there."))
            }
            Err(refusal) => Some(
                Mask::with_files(&process::variables(), &self.find_env_files(&plan.checkout)?)
                    .apply_with_shapes(&format!("GitHub cannot be read: {}", refusal.error.in_full())),
            ),
        });
        if let Playbook::Overnight(rules) = &mut plan.playbook {
            rules.pull_requests =
                Some(PullRequests { remote: remote.name, url: remote.url, host: github.host().into(), ci });
        }
        Ok(())
    }
}
