//! Making commits and merged trees without a work tree.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::call::{Call, Finished, fields};
use super::{Blob, FOLDER, Git, Logged, SUBMODULE};
use crate::engine::{Commit, CommitId, TreeId};
use crate::error::{Error, Result};

/// Long enough for a hardware key to be touched. Nobody is there to type a passphrase.
const SIGNER_LIMIT: Duration = Duration::from_secs(20);

/// What git's configuration said when it was first asked. Each command of the owner's has it asked again.
#[derive(Default)]
pub(super) struct Committer {
    signs: OnceLock<bool>,
    has_name: OnceLock<bool>,
    signer_failed: AtomicBool,
}

pub struct Merged {
    /// With conflict markers in it, if there are conflicts.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

impl Git {
    /// Signed if the owner signs commits. If the signer fails, this commit and the next ones wait for `sign_history`.
    pub fn commit(&self, tree: &TreeId, parents: &[CommitId], message: &str) -> Result<Commit> {
        self.create_commit(tree, || self.commit_tree(tree, parents, message))
    }

    /// Returns a new commit with the message, author and author date of `original`, signed as by `commit`.
    pub fn copy_commit(&self, original: &Logged, tree: &TreeId, parents: &[CommitId]) -> Result<Commit> {
        self.create_commit(tree, || Ok(self.commit_tree(tree, parents, &original.message)?.by(&original.author)))
    }

    fn create_commit<'a>(&'a self, tree: &TreeId, build_call: impl Fn() -> Result<Call<'a>>) -> Result<Commit> {
        if !self.committer.signer_failed.load(Ordering::Relaxed) && self.signs()? {
            match self.signed(build_call()?, tree) {
                Ok(commit) => return Ok(commit),
                Err(error) => tracing::warn!("committing unsigned: {error}"),
            }
            self.committer.signer_failed.store(true, Ordering::Relaxed);
        }
        let id = build_call()?.arg("--no-gpg-sign").line()?;
        Ok(Commit { id: CommitId::new(id), tree: tree.clone() })
    }

    pub fn unsigned(&self, tree: &TreeId, parents: &[CommitId], message: &str) -> Result<Commit> {
        let id = self.commit_tree(tree, parents, message)?.arg("--no-gpg-sign").line()?;
        Ok(Commit { id: CommitId::new(id), tree: tree.clone() })
    }

    /// The commit that merges `tip` into `base`, with exactly the tree of `tip`.
    pub fn compose(&self, base: &CommitId, tip: &Commit, message: &str) -> Result<Commit> {
        if !self.signs()? {
            return self.unsigned(&tip.tree, &[base.clone(), tip.id.clone()], message);
        }
        let parents = [base.clone(), self.sign_history(base, &tip.id)?];
        self.signed(self.commit_tree(&tip.tree, &parents, message)?, &tip.tree)
    }

    /// The same trees, messages and authors, with every commit signed.
    fn sign_history(&self, base: &CommitId, tip: &CommitId) -> Result<CommitId> {
        let mut signed: HashMap<CommitId, CommitId> = HashMap::new();
        for Logged { commit, parents, message, is_signed, author } in self.repository.log(&[base], tip)? {
            let renewed: Vec<CommitId> =
                parents.iter().map(|parent| signed.get(parent).unwrap_or(parent).clone()).collect();
            if !is_signed || renewed != parents {
                let call = self.commit_tree(&commit.tree, &renewed, &message)?.by(&author);
                signed.insert(commit.id, self.signed(call, &commit.tree)?.id);
            }
        }
        Ok(signed.get(tip).unwrap_or(tip).clone())
    }

    fn signs(&self) -> Result<bool> {
        self.ask_once(&self.committer.signs, &["config", "--type=bool", "commit.gpgsign"], |it| it.output == b"true\n")
    }

    fn ask_once(&self, known: &OnceLock<bool>, question: &[&str], is_yes: fn(Finished) -> bool) -> Result<bool> {
        let ask = || self.plumbing().args(question).finish().map(|answer| *known.get_or_init(|| is_yes(answer)));
        known.get().copied().map_or_else(ask, Ok)
    }

    fn signed(&self, call: Call, tree: &TreeId) -> Result<Commit> {
        let id = call.arg("-S").within(SIGNER_LIMIT).line().map_err(|error| {
            Error::failed(format!("cannot sign the commit: {error}"))
                .hint("Unlock your signing key in its agent, and try again.")
        })?;
        Ok(Commit { id: CommitId::new(id), tree: tree.clone() })
    }

    fn commit_tree(&self, tree: &TreeId, parents: &[CommitId], message: &str) -> Result<Call<'_>> {
        let mut call = self.plumbing();
        if !self.ask_once(&self.committer.has_name, &["var", "GIT_COMMITTER_IDENT"], |it| it.code == Some(0))? {
            call = call.args(["-c", "user.name=takim", "-c", "user.email=takim@localhost"]);
        }
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        Ok(call.args(["commit-tree", tree.as_str()]).args(parents).input(message.replace('\0', "")))
    }

    /// `tree` with new content for some files, stored byte for byte, or with `None` without them.
    pub fn tree_with(&self, tree: &TreeId, files: &[(&Path, Option<&[u8]>)]) -> Result<TreeId> {
        let mut tree = tree.to_string();
        for (path, content) in files {
            let write = |content| self.plumbing().args(["hash-object", "-w", "--no-filters", "--stdin"]).input(content);
            let blob = content.map(|content| write(content).line()).transpose()?;
            tree = self.tree_with_blob(Some(&tree), path, blob)?.map_or_else(|| self.tree_of(Vec::new()), Ok)?;
        }
        Ok(TreeId::new(tree))
    }

    /// Only the folders on the way to `path` are written, where an index would hold every file. `None` is no folder.
    fn tree_with_blob(&self, tree: Option<&str>, path: &Path, blob: Option<String>) -> Result<Option<String>> {
        let mut parts = path.components();
        let name = PathBuf::from(parts.next().ok_or_else(|| Error::failed("a file has no name"))?.as_os_str());
        let mut entries = tree.map_or(Ok(Vec::new()), |tree| self.repository.entries(tree))?;
        let old = entries.iter().position(|entry| entry.path == name).map(|index| entries.swap_remove(index));
        let kept = |mode| old.as_ref().filter(|old| old.mode == mode);
        let (id, mode) = match parts.as_path() {
            rest if rest == Path::new("") => (blob, kept(0o100755).map_or(0o100644, |old| old.mode)),
            rest => (self.tree_with_blob(kept(FOLDER).map(|old| &*old.id), rest, blob)?, FOLDER),
        };
        entries.extend(id.map(|id| Blob { path: name, id, mode }));
        (!entries.is_empty()).then(|| self.tree_of(entries)).transpose()
    }

    fn tree_of(&self, entries: Vec<Blob>) -> Result<String> {
        let line = |Blob { path, id, mode }| {
            let kind =
                [(FOLDER, "tree"), (SUBMODULE, "commit")].iter().find(|it| it.0 == mode).map_or("blob", |it| it.1);
            [format!("{mode:o} {kind} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        // A partial clone lacks some of the objects.
        let input: Vec<u8> = entries.into_iter().flat_map(line).collect();
        self.plumbing().args(["mktree", "-z", "--missing"]).input(input).line()
    }

    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
        let call = self.plumbing().env("GIT_ATTR_SOURCE", ours.as_str());
        let merge =
            ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.as_str(), theirs.as_str()];
        let finished = call.args(merge).finish()?;
        let mut fields = fields(&finished.output).map(|field| String::from_utf8_lossy(field).into_owned());
        let (Some(code @ (0 | 1)), Some(tree)) = (finished.code, fields.next()) else {
            return Err(Error::failed(format!("git merge-tree: {}", finished.complaint)));
        };
        let mut conflicts: Vec<String> = fields.collect();
        // Some conflicts, such as a folder renamed two ways, belong to no file.
        if code == 1 && conflicts.is_empty() {
            conflicts.push("(renamed folders)".into());
        }
        Ok(Merged { tree: TreeId::new(tree), conflicts })
    }

    /// Returns `theirs` merged into `ours`, without the changes of `excluded_commits` and their ancestors.
    pub fn merge_excluding(&self, ours: &CommitId, theirs: &CommitId, excluded_commits: &[CommitId]) -> Result<Merged> {
        if excluded_commits.is_empty() {
            return self.merge(ours, theirs);
        }
        // Before 2.40 git cannot be told the merge base, so the tree of `ours` is given a history that implies it.
        let parents: Vec<CommitId> = [ours].into_iter().chain(excluded_commits).cloned().collect();
        let stand_in = self.unsigned(&self.repository.commit(ours)?.commit.tree, &parents, "stand-in")?;
        self.merge(&stand_in.id, theirs)
    }
}

impl Call<'_> {
    fn by(self, [name, email, date]: &[String; 3]) -> Self {
        self.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", email).env("GIT_AUTHOR_DATE", date)
    }
}
