//! From the backlog and the feature branches to a plan of the night playbook.

mod agenda;
mod branch;
pub mod log;

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use agenda::{Reader, describe_removed_branch};
pub use branch::LANDED;

use super::backlog::Backlog;
use super::{Config, Project, roles, time};
use crate::engine::*;
use crate::error::{Error, Result};
use crate::git::{self, BaseHistory, Git, Repository};

pub struct Wishes {
    /// `None` is `stop_at`.
    pub until: Option<Until>,
    pub repeat: bool,
}

/// `earlier` are this repository's other runs, newest first.
pub fn plan(git: &Git, wishes: &Wishes, earlier: &[Run], config: &Config, project: &Project) -> Result<Plan> {
    let (settings, repository) = (&config.night, &git.repository);
    let until = wishes.until.unwrap_or(settings.stop_at);
    time::resolve(&until, settings.timezone.as_deref(), Timestamp::now())?;
    let base = repository.tip(&project.base)?;
    let backlog = backlog(repository, &base.tree, &settings.backlog)?;
    let backlog_digest = digest(&backlog.to_bytes());

    let specialists = settings.routes.roles(config, &project.checkout)?;
    let mut names = vec!["researcher", "reviewer", "test-engineer", "gate-failure-reviewer"];
    names.extend(specialists.iter().map(|role| role.name.as_str()).filter(|name| roles::find(name).is_ok()));
    let title = format!("Bugs, reviews and features from {}", settings.backlog);
    let mut plan = super::assemble(title, Vec::new(), Vec::new(), &names, config, project)?;
    super::checks::require_checks(&plan, config)?;
    plan.roles.extend(specialists.into_iter().map(|role| (role.name.clone(), role)));
    let agent = config.agents.default()?;
    plan.agents.insert(agent.name.clone(), agent.clone());

    let live = || earlier.iter().filter(|run| run.ending.is_none());
    let last = live().find(|run| run.plan.night().is_some() && run.plan.base == project.base && !run.tasks.is_empty());
    let history = BaseHistory::load(git, &project.base, None)?;
    let (mut builds_on, mut tip, mut tree) = (Vec::new(), base.id.clone(), base.tree);
    if let Some(last) = last
        && let Some(theirs) = repository.branch(&last.id.branch())?
        && !repository.contains(&base.id, &theirs.id)?
    {
        require_landed_work(git, last, &theirs.id)?;
        let earlier_history = BaseHistory::load(git, &project.base, Some(&last.id))?;
        let removed_commits = earlier_history.find_removed_ancestors(git, &base.id, &theirs.id)?;
        let merged = git.merge_excluding(&base.id, &theirs.id, &removed_commits)?;
        if !merged.conflicts.is_empty() {
            let (id, base, files) = (&last.id, &project.base, merged.conflicts.join(", "));
            let repair = match removed_commits.last() {
                Some(removed) => format!("Run `git rebase --onto {base} {removed} {}`", id.branch()),
                None => format!("Merge {base} into {} by hand", id.branch()),
            };
            return Err(Error::failed(format!("tonight builds on {id}, which conflicts with {base} in {files}"))
                .hint(format!("{repair}, or give that run up: takim abort {id}")));
        }
        let before = last.plan.night().into_iter().flat_map(|night| &night.builds_on);
        builds_on =
            [&last.id].into_iter().chain(before).filter(|id| live().any(|run| run.id == **id)).cloned().collect();
        (tip, tree) = (theirs.id, merged.tree);
    }

    let mut night = Night {
        shift: Shift {
            until,
            timezone: settings.timezone.clone(),
            last_call: Duration::ZERO,
            auto_merge: false,
            implementers: 1,
            fixers: 1,
            agent: agent.name,
        },
        backlog: settings.backlog.clone(),
        backlog_digest,
        repeat: wishes.repeat,
        targeted: settings.targeted.clone(),
        routes: settings.routes.clone(),
        builds_on,
        expected: Agenda::default(),
    };
    let taken: Vec<_> = live().flat_map(Run::taken_branches).collect();
    night.expected = Reader { git, history: &history, plan: &plan, night: &night, tip: &tip, taken: &taken, ids: &[] }
        .agenda(&tree)?;
    plan.playbook = Playbook::Night(Box::new(night));
    plan.warnings.extend(backlog.doubts());
    Ok(plan)
}

/// Fails if `tip`, the branch of the unmerged night `earlier`, lacks the work of a task that landed on it.
fn require_landed_work(git: &Git, earlier: &Run, tip: &CommitId) -> Result<()> {
    let Some(missing) = git::find_missing_work(git, earlier, Some(tip), &[])? else { return Ok(()) };
    let id = &earlier.id;
    let tasks: Vec<&str> = missing.tasks.iter().map(TaskId::as_str).collect();
    let message = format!("tonight builds on {id}, whose branch no longer has the work of {}", tasks.join(", "));
    let restore = missing.last_tip.as_ref().map(|commit| missing.format_restore_command(id, commit));
    let restore = restore.map(|command| format!("Restore it: {command}\n")).unwrap_or_default();
    Err(Error::failed(message).hint(format!("{restore}To go on without a task: takim drop {id} TASK")))
}

pub fn backlog(repository: &Repository, tree: &TreeId, path: &str) -> Result<Backlog> {
    if repository.mode(tree.as_str(), Path::new(path))? == Some(crate::git::LINK) {
        return Err(Error::failed(format!("{path} is a link"))
            .hint("Set `backlog` under [night] in takim.toml to the file that it leads to."));
    }
    Backlog::check_size(repository.size(tree.as_str(), Path::new(path))?.unwrap_or(0))?;
    let bytes = repository.content(tree.as_str(), Path::new(path))?.ok_or_else(|| {
        Error::failed(format!("there is no {path} in git")).hint(
            "Write one like this and commit it, or set `backlog` under [night] in takim.toml:\n  \
             ## Bugs\n\n  ## Queue\n  - [ ] The first thing to build",
        )
    })?;
    Backlog::parse(&bytes)
}

/// The day of `at`, where the owner is.
pub fn date(night: &Night, at: Timestamp) -> String {
    let zone = night.shift.timezone.as_deref().and_then(|name| time::zone(name).ok());
    zone.unwrap_or_else(TimeZone::system).to_datetime(at).date().to_string()
}
