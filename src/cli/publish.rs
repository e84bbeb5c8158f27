//! `takim publish`. The supervisor records the approval and this process pushes, so the owner's logins go nowhere else.
//! For a run that opens its own pull requests, it is where the standing `onayla` is typed.

use std::process::ExitCode;

use super::Here;
use super::args::OfRun;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::forge::{GitHub, Proposal, Refusal};
use crate::git::{Git, Remote};
use crate::secret::Mask;
use crate::standup::{self, Page, Tone};
use crate::supervisor::{self, Request};
use crate::{job, process, text};

#[derive(clap::Args)]
pub struct Publish {
    /// The run, or the end of its id
    run: Option<String>,
    /// Publish this task's own branch instead of the run branch
    task: Option<String>,
    /// The default is the remote that git would push the base to
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
}

/// All that is shown at the gate.
#[derive(PartialEq)]
struct Offer {
    publication: Publication,
    remote: Remote,
    pull_request: Option<(GitHub, Proposal)>,
}

impl Here {
    pub fn publish(&self, args: Publish) -> Result<ExitCode> {
        if job::is_inside(std::process::id()) {
            return Err(supervisor::inside_a_job());
        }
        let run = self
            .find(OfRun { run: args.run.clone() }, |run| run.awaits_standing_push() || run.publishable(None).is_ok())?;
        let is_standing = run.plan.pull_requests().is_some() && run.ending.is_none();
        if is_standing && args.task.is_none() && args.remote.is_none() {
            if !run.may_push {
                self.pass(&run, GateKind::Publish(run.id.clone()))?;
            }
            return self.report_briefly(&run.id);
        }
        let (git, _scratch) = self.git(run.plan.limits.git)?;
        let mask = Mask::with_files(&process::variables(), &run.plan.env_files);
        let published = self.publish_once(&run, &args, &git, &mask);
        let published = published.map_err(|error| Error { message: mask.apply(&error.message).into(), ..error })?;
        self.report_with(&run.id, ("pull_request", published.pull_request.clone().into()), || {
            standup::published(&published)
        })
    }

    fn publish_once(&self, run: &Run, args: &Publish, git: &Git, mask: &Mask) -> Result<Published> {
        let (id, checkout, shown) = (&run.id, &self.client.checkout.folder, offer(run, args, git, mask)?);
        let Publication { branch, commit, .. } = &shown.publication;
        if let Some(done) = run.published.iter().rfind(|done| done.publication == shown.publication)
            && git.is_pushed(checkout, &shown.remote, branch, commit)
        {
            return Ok(done.clone());
        }
        let typed = self.ask(&page(run, &shown, git)?, &shown.publication.phrase(id))?;
        if offer(&self.client.run(id)?.0, args, git, mask)? != shown {
            return Err(void_approval());
        }
        self.client.request(&Request::Publish { run: id.clone(), shown: shown.publication.clone(), typed })?;

        self.out.progress("Pushing…");
        git.push(checkout, &shown.remote, branch, commit)?;
        let pull_request = shown.pull_request.as_ref().map(|(github, text)| github.propose(branch, commit, text));
        let pull_request = pull_request.transpose().map_err(|Refusal { error, .. }| {
            let task = args.task.iter().map(|task| format!(" {task}")).collect::<String>();
            let remote = args.remote.iter().map(|name| format!(" --remote {name}")).collect::<String>();
            let hint = format!("{}\nThen: takim publish {id}{task}{remote}", error.hint.unwrap_or_default());
            Error::failed(format!("{branch} was pushed, but its pull request was not written: {}", error.message))
                .hint(hint.trim_start())
        })?;
        let published = Published { publication: shown.publication, pull_request: pull_request.map(|(_, url)| url) };
        self.client.request(&Request::Published { run: id.clone(), published: published.clone() })?;
        Ok(published)
    }
}

pub fn github(remote: &Remote) -> Option<GitHub> {
    let variables = process::variables();
    GitHub::of(&remote.url, variables.get("GH_HOST").map(String::as_str), &variables)
}

fn offer(run: &Run, args: &Publish, git: &Git, mask: &Mask) -> Result<Offer> {
    let task = args.task.as_ref().map(|task| run.task(task)).transpose()?;
    let (branch, commit) = run.publishable(task.map(Task::id))?;
    let remote = git.remote(args.remote.as_deref(), &run.plan.base)?;
    let pull_request = github(&remote).map(|github| {
        let title = task.map_or(&run.plan.title, |task| &task.plan.goal);
        (github, Proposal::new(title, &standup::published_evidence(run, task), &run.plan.base, mask))
    });
    let publication = Publication {
        task: task.map(|task| task.id().clone()),
        remote: remote.name.clone(),
        url: remote.url.clone(),
        branch,
        commit,
        proposal: pull_request.as_ref().map(|(_, proposal)| proposal.digest()),
    };
    Ok(Offer { publication, remote, pull_request })
}

fn page(run: &Run, Offer { publication, remote, pull_request }: &Offer, git: &Git) -> Result<Page> {
    let task = publication.task.as_ref().map(|task| run.task(task.as_str())).transpose()?;
    let mut page = standup::published_evidence(run, task);
    page.heading("Publish");
    page.field("Remote", format!("{} ({})", remote.name, remote.url));
    page.field("Branch", &publication.branch);
    page.field("Commit", publication.commit.as_str());
    let sent = text::count(git.unknown_to(remote, &publication.commit)?, "commit");
    page.line(Tone::Plain, format!("This sends {sent}, counting any of yours that {} lacks.", remote.name));
    if pull_request.is_some() {
        let base = &run.plan.base;
        page.line(Tone::Plain, format!("It opens or updates a pull request into {base}, with the evidence above."));
    }
    Ok(page)
}
