//! Branches that outlive a run, and that the owner or other tools may write too. They only ever gain commits.
//!
//! Their `agent-log.md` is in commits of its own, on top of the code. Work goes on from the code, and a commit with two
//! parents then joins it to the log, so what takim lands of its own never had the log even as history.

use std::path::Path;

use super::collect::{ASTRAY, leads_astray};
use super::{BaseHistory, Blob, Git, LINK, Logged, Merged, path_of};
use crate::engine::*;
use crate::error::{Error, Result};
use crate::secret::Mask;

/// Trailers that say who wrote a commit.
const AGENT: &str = "Takim-Agent";
const MODEL: &str = "Takim-Model";

pub struct Lasting {
    pub name: String,
    pub tip: Commit,
    /// The last commit that changed anything but the log.
    pub code: Logged,
    pub log: Option<Vec<u8>>,
}

pub fn author_trailers(agents: &[Agent], models: &[String]) -> String {
    let agent = |it: &Agent| format!("{AGENT}: {}\n", serde_json::json!([it.name, it.kind, it.model]));
    let model = |it: &String| format!("{MODEL}: {}\n", crate::text::one_line(it, 200));
    std::collections::BTreeSet::from_iter(agents.iter().map(agent).chain(models.iter().map(model)))
        .into_iter()
        .collect()
}

impl Logged {
    pub fn trailers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.message.lines().skip(1).filter_map(move |line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

impl Git {
    pub fn lasting(&self, name: &str) -> Result<Option<Lasting>> {
        let repository = &self.repository;
        let Some(tip) = repository.branch(name)? else { return Ok(None) };
        let mut code = repository.commit(&tip.id)?;
        while let Some(parent) = code.parents.first() {
            let changed = repository.changed_blobs(parent.as_str(), code.commit.id.as_str())?;
            if changed.iter().flat_map(|(old, new)| [old, new]).flatten().any(|it| it.path != Path::new(BRANCH_LOG)) {
                break;
            }
            code = repository.commit(parent)?;
        }
        let log = repository.content(tip.id.as_str(), Path::new(BRANCH_LOG))?;
        Ok(Some(Lasting { name: name.to_owned(), tip, code, log }))
    }

    /// Who wrote what `commit` has and `tip` has not. A commit that names nobody is a person's.
    pub fn authors(&self, tip: &CommitId, commit: &CommitId) -> Result<Authors> {
        let mut authors = Authors::default();
        for logged in self.repository.log(&[tip], commit)? {
            for (name, kind, model) in logged.trailers(AGENT).filter_map(|it| serde_json::from_str(it).ok()) {
                authors.agents.push(Agent { name, kind, model, command: Vec::new(), effort: None, overage: false });
            }
            authors.models.extend(logged.trailers(MODEL).map(str::to_owned));
        }
        Ok(authors)
    }

    /// What may not land among the commits that `commit` has and `tip` has not, even if a later one took it out again.
    /// Commits that were removed from the base are skipped, since they never land.
    pub fn screen(
        &self,
        history: &BaseHistory,
        tip: &CommitId,
        commit: &CommitId,
        protected: &Protected,
        mask: &Mask,
    ) -> Result<Vec<Violation>> {
        let (repository, mut found) = (&self.repository, Vec::new());
        for Logged { commit, parents, .. } in repository.log(&[tip], commit)? {
            if history.is_removed(&commit.id) {
                continue;
            }
            let (id, first) = (commit.id.as_str(), parents.first().unwrap_or(tip).as_str());
            for (old, new) in repository.changed_blobs(first, id)? {
                let Some(Blob { path, .. }) = new.as_ref().or(old.as_ref()) else { continue };
                let (name, content) = (path.to_string_lossy(), repository.content(id, path)?);
                let before = parents.iter().map(|parent| repository.content(parent.as_str(), path));
                let before = before.collect::<Result<Vec<_>>>()?;
                let was_there =
                    |text: &[u8]| before.iter().flatten().any(|old| memchr::memmem::find(old, text).is_some());
                let is_no_blob = |part: &Path| {
                    part.as_os_str().is_empty() || repository.content(id, part).is_ok_and(|it| it.is_none())
                };
                let is_astray = |target: &[u8]| {
                    leads_astray(path, &path_of(target), protected, |to| to.ancestors().all(is_no_blob))
                };
                let why = match &content {
                    // A merge only brought it along.
                    _ if parents.len() > 1 && before.contains(&content) => None,
                    _ if protected.contains(&name) => Some("a protected file".to_owned()),
                    Some(target) if new.as_ref().is_some_and(|new| new.mode == LINK) && is_astray(target) => {
                        Some(ASTRAY.to_owned())
                    }
                    Some(content) if !protected.exempts(&name) => mask
                        .find_new(name.as_bytes(), |_| old.is_some())
                        .or(mask.find_new(content, was_there))
                        .map(|what| format!("holds a secret: {what}")),
                    _ => None,
                };
                let short = commit.id.short();
                found.extend(
                    why.map(|why| Violation {
                        path: mask.apply(&name).into_owned(),
                        why: format!("{why}, in {short}"),
                    }),
                );
            }
        }
        Ok(found)
    }

    /// `tip` with the work of `commit`, but for its log.
    pub fn merge_without_log(&self, history: &BaseHistory, tip: &CommitId, commit: &CommitId) -> Result<Merged> {
        let Merged { tree, mut conflicts } = history.merge_work(self, tip, commit)?;
        let log = Path::new(BRANCH_LOG);
        conflicts.retain(|file| file != BRANCH_LOG);
        let own = self.repository.content(tip.as_str(), log)?;
        Ok(Merged { tree: self.tree_with(&tree, &[(log, own.as_deref())])?, conflicts })
    }

    /// Makes `work` the branch's code. `known` is the code that it was made to replace.
    pub fn put_work(&self, name: &str, work: &Commit, known: Option<&CommitId>, message: &str) -> Result<()> {
        let (repository, branch) = (&self.repository, self.lasting(name)?);
        let Some(Lasting { tip, code, log, .. }) = &branch else { return self.extend(name, None, &work.id) };
        if repository.contains(&tip.id, &work.id)? {
            return Ok(());
        }
        if Some(&code.commit.id) != known && !repository.contains(&work.id, &code.commit.id)? {
            return Err(Error::failed(format!("{name} has gained other commits since this work began"))
                .hint("The branch is left as it is, and the next night goes on from it."));
        }
        if log.is_none() && repository.contains(&work.id, &tip.id)? {
            return self.extend(name, Some(&tip.id), &work.id);
        }
        let tree = self.tree_with(&work.tree, &[(Path::new(BRANCH_LOG), log.as_deref())])?;
        self.extend(name, Some(&tip.id), &self.commit(&tree, &[work.id.clone(), tip.id.clone()], message)?.id)
    }

    /// Commits `log` on top of `branch`, or makes the branch with it on top of `start`.
    pub fn put_log(
        &self,
        name: &str,
        branch: Option<&Lasting>,
        start: &Commit,
        log: &[u8],
        message: &str,
    ) -> Result<()> {
        let parent = branch.map_or(start, |branch| &branch.tip);
        let tree = self.tree_with(&parent.tree, &[(Path::new(BRANCH_LOG), Some(log))])?;
        let commit = self.commit(&tree, std::slice::from_ref(&parent.id), message)?;
        self.extend(name, branch.map(|_| &parent.id), &commit.id)
    }

    /// Why the branch may not move now.
    pub fn in_use(&self, name: &str) -> Result<Option<String>> {
        let Some(folder) = self.checkout_of(name)? else { return Ok(None) };
        let changed = self.uncommitted(&folder, &["-uno"])?;
        Ok((!changed.is_empty())
            .then(|| format!("it is checked out in {}, with uncommitted changes", folder.display())))
    }

    /// Compare-and-swap, to a commit that holds `from`.
    fn extend(&self, name: &str, from: Option<&CommitId>, to: &CommitId) -> Result<()> {
        if let Some(why) = self.in_use(name)? {
            return Err(Error::failed(format!("{name} cannot move: {why}")).hint("Commit or stash them."));
        }
        let Some(from) = from else {
            let name = format!("refs/heads/{name}");
            return self.plumbing().args(["update-ref", "-m", "takim", &name, to.as_str(), ""]).run().map(drop);
        };
        self.move_branch(name, from, to)
    }
}
