//! GitHub, through the owner's own `gh` and its login.

mod checks;
mod gh;
mod proposal;
mod protection;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::engine::CommitId;
use crate::error::Error;
use gh::Gh;
pub use gh::{Answer, Refusal, Why};
pub use proposal::Proposal;

/// One repository there.
#[derive(PartialEq)]
pub struct GitHub {
    gh: Gh,
    owner: String,
    name: String,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    state: String,
    head: End,
    base: End,
    merged_at: Option<String>,
    #[serde(default)]
    draft: bool,
    mergeable_state: Option<String>,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: CommitId,
}

impl GitHub {
    /// `None` unless `url` is on github.com or on `enterprise`. No other host is asked, since asking sends a token.
    pub fn of(url: &str, enterprise: Option<&str>, variables: &BTreeMap<String, String>) -> Option<Self> {
        let (authority, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => url.split_once(':')?,
        };
        let host = authority.rsplit('@').next()?.split(':').next()?.to_lowercase();
        let host = match host.as_str() {
            "github.com" | "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
            _ => enterprise.filter(|enterprise| enterprise.eq_ignore_ascii_case(&host))?.to_lowercase(),
        };
        let path = path.trim_matches('/');
        let (owner, name) = path.strip_suffix(".git").unwrap_or(path).split_once('/')?;
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        (is_name(owner) && is_name(name)).then(|| Self {
            gh: Gh { host, variables: variables.clone() },
            owner: owner.into(),
            name: name.into(),
        })
    }

    pub fn host(&self) -> &str {
        &self.gh.host
    }

    fn path(&self, rest: &str) -> String {
        format!("repos/{}/{}/{rest}", self.owner, self.name)
    }

    /// One that is closed or merged already stays as it is.
    pub fn close(&self, number: u64) -> Answer<()> {
        let path = self.path(&format!("pulls/{number}"));
        if self.gh.get::<Pull>(&path)?.state == "open" {
            self.gh.send::<Pull>("PATCH", &path, &json!({"state": "closed"}))?;
        }
        Ok(())
    }

    /// The number and address of the one pull request of `branch`, which is opened or brought up to date.
    pub fn propose(&self, branch: &str, commit: &CommitId, proposal: &Proposal) -> Answer<(u64, String)> {
        let Proposal { title, body, base } = proposal;
        let pulls = self.path("pulls");
        let filter = [format!("head={}:{branch}", self.owner), "state=all".into()];
        let mut known: Vec<Pull> = self.gh.list(&pulls, "", &filter)?;
        known.retain(|it| it.head.branch == branch);
        // One that the owner has pointed at another base is still this branch's.
        known.sort_by_key(|it| it.base.branch != *base);
        let pull: Pull = if let Some(open) = known.iter().find(|it| it.state == "open") {
            self.gh.send("PATCH", &format!("{pulls}/{}", open.number), &json!({"body": body}))?
        } else if let Some(closed) = known.iter().find(|it| it.head.sha == *commit) {
            return Err(Error::failed(format!("the pull request for this commit is closed: {}", closed.html_url))
                .hint("takim opens no second one. Reopen it there if you want it.")
                .into());
        } else {
            self.gh.send("POST", &pulls, &json!({"title": title, "body": body, "head": branch, "base": base}))?
        };
        Ok((pull.number, pull.html_url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn github_is_told_by_its_host_alone() {
        let of = |url, enterprise| {
            GitHub::of(url, enterprise, &BTreeMap::new()).map(|it| format!("{} {}", it.host(), it.path("")))
        };
        for url in ["git@github.com:o/r.rs.git", "https://GitHub.com/o/r.rs/", "ssh://git@ssh.github.com:443/o/r.rs"] {
            assert_eq!(of(url, None).unwrap(), "github.com repos/o/r.rs/", "{url}");
        }
        for url in ["https://github.com.example/o/r", "git@example.org:github.com/r", "/srv/github.com/o/r", "../r"] {
            assert_eq!(of(url, Some("git.example")), None, "{url}");
        }
        assert_eq!(of("git@git.example:o/r", Some("git.example")).unwrap(), "git.example repos/o/r/");
    }
}
