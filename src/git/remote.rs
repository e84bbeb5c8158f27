//! Pushing one commit to one branch of a remote, and nothing else.

use std::path::Path;

use super::Git;
use super::call::Call;
use crate::engine::CommitId;
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Remote {
    pub name: String,
    /// Where a push goes, after git's own rewriting, and with no login in it.
    pub url: String,
}

impl Git {
    /// The remote of that name, or else the one that git would push `base` to.
    pub fn remote(&self, named: Option<&str>, base: &str) -> Result<Remote> {
        let keys = [format!("branch.{base}.pushRemote"), "remote.pushDefault".into(), format!("branch.{base}.remote")];
        let configured = || keys.iter().find_map(|key| self.plumbing().args(["config", "--get", key]).line().ok());
        let name = named.map(str::to_owned).or_else(configured).unwrap_or_else(|| "origin".into());
        let urls =
            self.plumbing().args(["remote", "get-url", "--push", "--all", "--", &name]).line().map_err(|_| {
                Error::failed(format!("this repository has no remote {name}"))
                    .hint("Name one with --remote, or add it: git remote add NAME URL")
            })?;
        if urls.contains('\n') {
            return Err(Error::failed(format!("{name} pushes to several addresses"))
                .hint("Name a remote that has one, with --remote."));
        }
        Ok(Remote { name, url: without_login(&urls) })
    }

    /// How many commits a push would send, going by the last fetch.
    pub fn unknown_to(&self, remote: &Remote, commit: &CommitId) -> Result<usize> {
        let known = format!("--remotes={}", remote.name);
        Ok(self.plumbing().args(["rev-list", commit.as_str(), "--not", &known]).line()?.lines().count())
    }

    /// `checkout` is where a remote's relative path starts from.
    pub fn push(&self, checkout: &Path, remote: &Remote, branch: &str, commit: &CommitId) -> Result<()> {
        // Git LFS uploads from a hook, and no hook runs.
        let uses_lfs = ["grep", "--quiet", "filter=lfs", commit.as_str(), "--", ":(glob)**/.gitattributes"];
        if self.at(checkout).env("GIT_LITERAL_PATHSPECS", "0").args(uses_lfs).run().is_ok() {
            self.unprompted(checkout).args(["lfs", "push", "--", &remote.name, commit.as_str()]).run()?;
        }
        let pushed = self.pushing(checkout, remote, &[], branch, commit).finish()?;
        if pushed.code == Some(0) {
            return Ok(());
        }
        let (report, name) = (String::from_utf8_lossy(&pushed.output), &remote.name);
        let refusal = report.lines().find(|line| line.starts_with('!')).and_then(|line| line.rsplit('\t').next());
        Err(match refusal {
            Some(why) if why.starts_with("[rejected]") => {
                Error::failed(format!("{branch} on {name} has commits that {} lacks", commit.short()))
                    .hint("takim never forces. Delete or rename that branch there, and publish again.")
            }
            Some(why) => Error::failed(format!("{name} refused {branch}: {why}\n{}", pushed.complaint)),
            None => Error::failed(format!("cannot push to {name}: {}", pushed.complaint)).hint(
                "takim answers no prompt. If a login is wanted, put it in an SSH agent or a git credential helper.",
            ),
        })
    }

    /// Whether the remote's branch is at `commit` now. It sends nothing.
    pub fn is_pushed(&self, checkout: &Path, remote: &Remote, branch: &str, commit: &CommitId) -> bool {
        let report = self.pushing(checkout, remote, &["--dry-run"], branch, commit).line();
        report.is_ok_and(|report| report.lines().any(|line| line.starts_with("=\t")))
    }

    fn pushing(&self, checkout: &Path, remote: &Remote, options: &[&str], branch: &str, commit: &CommitId) -> Call<'_> {
        self.unprompted(checkout)
            .args(["-c", &format!("remote.{}.mirror=false", remote.name)])
            .args(["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"])
            .args(options)
            .args(["--", &remote.name, &format!("{commit}:refs/heads/{branch}")])
    }

    /// Left to itself, ssh would ask on the terminal.
    fn unprompted(&self, checkout: &Path) -> Call<'_> {
        self.at(checkout)
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env("GCM_INTERACTIVE", "never")
    }
}

/// Over HTTP even the user's name may be a token.
fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or_default();
    match authority.rfind('@').filter(|at| scheme != "ssh" || authority[..*at].contains(':')) {
        Some(at) => format!("{scheme}://{}", &rest[at + 1..]),
        None => url.to_owned(),
    }
}
