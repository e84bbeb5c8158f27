//! Moving branches without touching anyone's uncommitted work.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Git;
use super::call::{Finished, fields, path_of};
use super::checkout_backup::CheckoutBackup;
use crate::engine::{CommitId, digest};
use crate::error::{Error, Result};
use crate::files;

impl Git {
    pub fn set_ref(&self, name: &str, to: &CommitId) -> Result<()> {
        self.plumbing().args(["update-ref", "-m", "takim", name, to.as_str()]).run().map(drop)
    }

    pub fn delete_ref(&self, name: &str, at: &CommitId) -> Result<()> {
        self.plumbing().args(["update-ref", "-d", name, at.as_str()]).run().map(drop)
    }

    /// Compare-and-swap. Where the branch is checked out, its files follow, or nothing moves.
    pub fn move_branch(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        if self.is_being_rebased(&name) {
            return Err(
                Error::failed(format!("{branch} is in the middle of a rebase")).hint("Finish or abort the rebase.")
            );
        }
        match self.checkout_of(branch)? {
            None => drop(self.plumbing().args(["update-ref", "-m", "takim", &name, to.as_str(), from.as_str()]).run()?),
            Some(folder) if self.repository.contains(to, from)? => self.fast_forward(&folder, branch, from, to)?,
            Some(folder) => {
                return Err(Error::failed(format!(
                    "{branch} has to be rebuilt, but it is checked out in {}",
                    folder.display()
                ))
                .hint("Switch to another branch there."));
            }
        };
        if !self.repository.contains(&self.repository.tip(branch)?.id, to)? {
            return Err(Error::failed(format!("git reported no error, but {branch} does not hold {}", to.short())));
        }
        Ok(())
    }

    /// Undoes a fast-forward of `branch` that a crash interrupted, if there was one.
    pub fn restore_interrupted_checkout(&self, branch: &str) -> Result<()> {
        match self.checkout_of(branch)? {
            Some(checkout) => CheckoutBackup::new(self, &checkout, branch).restore(),
            None => Ok(()),
        }
    }

    /// Moves `branch` and the files of `checkout` from `from` to `to`. On failure the files and the index are restored.
    fn fast_forward(&self, checkout: &Path, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        // An older takim left this marker, and no backup, when a fast-forward was interrupted.
        let marker = self.moving.join(digest(&[checkout.as_os_str().as_bytes(), from.as_str().as_bytes()].concat()));
        if marker.exists() {
            self.take_up_move(checkout, from, to)?;
            files::remove(&marker)?;
        }
        let backup = CheckoutBackup::new(self, checkout, branch);
        backup.restore()?;
        backup.save(from, to)?;
        let Err(error) = self.run_fast_forward(checkout, branch, from, to) else { return backup.discard() };
        let directory = checkout.display();
        Err(match backup.restore() {
            Ok(()) => {
                let advice = error.hint.clone().unwrap_or_default();
                error.hint(format!("{directory} is as it was. {advice}").trim_end())
            }
            Err(restore_error) => error
                .hint(format!("{directory} could not be restored: {restore_error}\nThe next merge restores it first.")),
        })
    }

    fn run_fast_forward(&self, checkout: &Path, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        // git would also fast-forward another branch, or one that was just reset to an ancestor of `from`.
        let head = self.at(checkout).args(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]).line()?;
        if head != format!("{from}\nrefs/heads/{branch}") {
            return Err(Error::failed(format!("{} is no longer on {branch} at {}", checkout.display(), from.short())));
        }
        // A true merge would overwrite ignored files without asking.
        let merge = ["merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--quiet"];
        let Finished { code, complaint, .. } = self.at(checkout).args(merge).arg(to.as_str()).finish()?;
        let error = Error::failed(format!("git merge: {complaint}"));
        match code {
            Some(0) => Ok(()),
            Some(1) if !complaint.contains("unable to") => Err(error.hint("Commit, stash or move those files.")),
            _ => Err(error),
        }
    }

    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        // From within the git folder and without `--git-dir`, so that git names the main work tree rightly.
        let list = self.at(&self.repository.git_dir).args(["worktree", "list", "--porcelain", "-z"]).run()?;
        let (wanted, mut folder) = (format!("branch refs/heads/{branch}"), None);
        for field in fields(&list) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                folder = Some(path_of(path));
            } else if field == wanted.as_bytes() && folder.as_ref().is_some_and(|folder| folder.exists()) {
                // git names a main work tree whose git folder lies elsewhere, as a submodule's does, by that folder.
                let is_git_dir = folder.as_ref() == Some(&self.repository.git_dir);
                return Ok(if is_git_dir { self.repository.main_work_tree() } else { folder });
            }
        }
        Ok(None)
    }

    /// The files of one of the owner's checkouts that differ from its commit. `options` are those of `git status`.
    pub fn uncommitted(&self, checkout: &Path, options: &[&str]) -> Result<Vec<PathBuf>> {
        let listed = self.at(checkout).args(["status", "--porcelain", "-z", "--no-renames"]).args(options).run()?;
        Ok(fields(&listed).filter_map(|entry| entry.get(3..)).map(path_of).collect())
    }

    /// The untracked files that `.worktreeinclude` names.
    pub fn included(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        if !checkout.join(".worktreeinclude").is_file() {
            return Ok(Vec::new());
        }
        let listed = self.untracked(checkout, &["--ignored", "--exclude-from=.worktreeinclude"])?;
        Ok(listed.into_iter().filter(|path| !super::worktree::is_folder(path)).collect())
    }

    /// What is not in git, ignored files too unless `options` say otherwise.
    pub fn untracked(&self, checkout: &Path, options: &[&str]) -> Result<Vec<PathBuf>> {
        let listed = self.at(checkout).args(["ls-files", "-z", "--others"]).args(options).run()?;
        Ok(fields(&listed).map(path_of).collect())
    }

    fn is_being_rebased(&self, name: &str) -> bool {
        let linked = files::entries(&self.repository.git_dir.join("worktrees"));
        linked.map(|entry| entry.path()).chain([self.repository.git_dir.clone()]).any(|git_dir| {
            let heads = ["rebase-merge/head-name", "rebase-apply/head-name"];
            heads.iter().any(|head| std::fs::read_to_string(git_dir.join(head)).is_ok_and(|head| head.trim() == name))
        })
    }
}
