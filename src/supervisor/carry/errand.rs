//! Errands: single jobs outside any run, for `plan --ask` and `doctor --rehearse`. They go the way a run's jobs go.

use serde::{Deserialize, Serialize};

use super::Carrier;
use super::checks::{CheckJob, run_checks};
use crate::engine::*;
use crate::error::{Error, Result};
use crate::job::{self, Ask};
use crate::supervisor::notify;
use crate::{files, text};

const PREFIX: &str = "errand-";
const STEP: StepId = StepId(0);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// A worktree, `setup`, and these checks, on the base.
    Checks(Vec<String>),
    /// A read-only turn on the base. Its answer comes back.
    Ask {
        agent: Box<Agent>,
        role: Role,
        prompt: String,
        schema: Option<String>,
    },
    /// A read-only turn of a CLI, which fails unless its shell tool works.
    RunTool {
        agent: Box<Agent>,
        role: Role,
    },
    Notify,
}

/// A run that no journal holds, with the one step that its job belongs to.
pub fn stand_in(plan: Plan) -> Option<Run> {
    let run = RunId::new(format!("{PREFIX}{:08x}", fastrand::u32(..)));
    let nothing = Commit { id: CommitId::new(""), tree: TreeId::new("") };
    let events = [
        Event::Planned(Box::new(plan)),
        Event::Began(Action::Check {
            commit: nothing,
            commands: Vec::new(),
            alone: None,
            clean: true,
            parent: None,
            rerun_of: None,
        }),
    ];
    Run::replay(&events.map(|event| Entry { run: run.clone(), at: jiff::Timestamp::now(), event }))
}

impl Carrier {
    pub async fn errand(self, errand: Errand) -> Result<String> {
        let answer = self.attempt_errand(errand).await;
        self.blocking(|it| it.release(StepId::default(), None).and_then(|_| files::remove(&it.home.run(&it.run.id))))
            .await
            .and(answer)
    }

    async fn attempt_errand(&self, errand: Errand) -> Result<String> {
        let base = self.git.repository.tip(&self.run.plan.base)?.id;
        match errand {
            Errand::Checks(checks) => {
                let checks = if checks.is_empty() { vec!["true".to_owned()] } else { checks };
                let is_clean_required = !self.run.plan.reuse_build;
                let check =
                    CheckJob { commit: base, commands: checks, is_clean_required, parent: None, rerun_of: None };
                match run_checks(self, STEP, check).await? {
                    Outcome::Tested(Evidence { failure: None, .. }) => Ok(String::new()),
                    Outcome::Tested(Evidence { failure: Some(failure), tail, .. }) => {
                        let refused = crate::standup::refused_write(&tail, &self.run.plan).unwrap_or_default();
                        let withheld =
                            crate::standup::explain_withheld_secrets(&tail, &self.run.plan, &[]).unwrap_or_default();
                        Err(Error::failed(failure).hint(format!("{tail}\n{refused}\n{withheld}").trim()))
                    }
                    _ => Err(Error::failed("the job was cut short").hint("The disk may be full.")),
                }
            }
            Errand::Ask { agent, role, prompt, schema } => {
                let worktree = self.check_out_for_judge(STEP, base).await?;
                let mut job = self.job(STEP, &worktree.folder, "judge");
                let own = [("TAKIM_TASK", role.name.as_str()), ("TAKIM_ROLE", &role.name), ("TAKIM_ATTEMPT", "1")];
                job.variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
                let (schema, budget_usd, log) = (schema.as_deref(), self.run.budget_usd, job.log.clone());
                let ask = Ask {
                    agent: &agent,
                    role: &role,
                    prompt: &prompt,
                    thread: None,
                    images: &[],
                    referenced_paths: &[],
                    budget_usd,
                    schema,
                };
                let result = self.site.turn(job, ask, None).await?;
                if let Some(trouble) = result.end.trouble() {
                    let summary = text::shorten(&result.report.summary, 2000);
                    let withheld = crate::standup::explain_withheld_secrets(&summary, &self.run.plan, &[]);
                    let hint = format!("{summary}\n{}", withheld.unwrap_or_default());
                    return Err(Error::failed(format!("{} {trouble}", agent.name)).hint(hint.trim_end()));
                }
                // A command may simply print its answer.
                let printed = || std::fs::read(&log).map(|printed| text::decode(&printed)).unwrap_or_default();
                Ok(Some(result.report.summary).filter(|said| !said.is_empty()).unwrap_or_else(printed))
            }
            Errand::RunTool { agent, role } => {
                let agent_name = agent.name.clone();
                let prompt =
                    "This is a rehearsal. Run the shell command `git rev-parse HEAD`, and answer with its output.";
                let ask = Errand::Ask { agent, role, prompt: prompt.into(), schema: None };
                let answer = Box::pin(self.attempt_errand(ask)).await?;
                let events = std::fs::read(self.home.job(&self.run.id, STEP).join(job::RAW)).unwrap_or_default();
                // The prompt does not contain the commit's full id, so a tool has printed it.
                if text::decode(&events).contains(base.as_str()) {
                    return Ok(answer);
                }
                Err(Error::failed(format!("{agent_name} answered, but could not run a shell command"))
                    .hint(text::shorten(&answer, 2000)))
            }
            Errand::Notify => {
                let message = "takim: this is a rehearsal. Runs will tell you here when they need you.\n";
                notify::send(&self.home, &self.run.plan, self.site.variables.clone(), message)
                    .await
                    .map(|()| String::new())
            }
        }
    }
}

/// Returns whether `run_id` is the id of an errand, which is in no journal.
pub(super) fn is_errand(run_id: &RunId) -> bool {
    run_id.as_str().starts_with(PREFIX)
}

/// Ends the errands of a supervisor that died: nobody waits for their answers any more.
pub async fn abandon_errands(pool: crate::git::Pool, home: &crate::home::Home) -> Result<()> {
    for mut worktree in
        pool.all()?.into_iter().filter(|it| !it.slot.is_free && it.slot.holder.run.as_str().starts_with(PREFIX))
    {
        let run = worktree.slot.holder.run.clone();
        job::adopt(&home.job(&run, STEP), async {}).await?;
        worktree.release().and_then(|()| files::remove(&home.run(&run)))?;
    }
    Ok(())
}
