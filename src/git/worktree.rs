//! One worktree of the pool: looking at what is in it, and resetting it for the next use.
//!
//! A job may have left anything here, so its `.git` is never believed and no link in it is followed.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::aftermath::work_tree_of;
use super::call::{Call, fields, path_of};
use super::ignored::is_compiled;
use super::{CheckoutMode, Git, Repository, Slot, Use};
use crate::engine::{CommitId, Footing, StepId};
use crate::error::{Context, Error, Result};
use crate::files;

#[derive(Clone)]
pub struct Worktree {
    pub git: Git,
    pub folder: PathBuf,
    pub slot: Slot,
}

/// How the files differ from the index. A folder's path ends with a slash.
#[derive(Default)]
pub struct Survey {
    pub head: Option<CommitId>,
    /// Tracked files that were changed or deleted.
    pub changed: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    /// Ignored files that are no build cache.
    pub loose: Vec<PathBuf>,
    pub caches: BTreeSet<PathBuf>,
    /// Whether it is known that there is not even an empty folder, which git does not report.
    pub is_complete: bool,
}

impl Survey {
    /// Of `status --porcelain=v2 -z --branch`.
    pub(super) fn parse(output: &[u8]) -> Self {
        let mut survey = Self::default();
        for field in fields(output) {
            let after =
                |words: usize| path_of(field.splitn(words + 1, |byte| *byte == b' ').last().unwrap_or_default());
            match field {
                [b'1', _, _, b'.', ..] => {}
                [b'1', ..] => survey.changed.push(after(8)),
                [b'u', ..] => survey.changed.push(after(10)),
                [b'?', ..] => survey.untracked.push(after(1)),
                [b'!', .., last] if *last != b'/' && !is_compiled(&after(1)) => survey.loose.push(after(1)),
                [b'!', ..] => drop(survey.caches.insert(after(1))),
                _ if field.starts_with(b"# branch.oid ") => {
                    survey.head = Some(CommitId::new(after(2).to_string_lossy()))
                }
                _ => {}
            }
        }
        survey
    }
}

fn pointer_to(git_dir: &Path) -> Vec<u8> {
    [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat()
}

pub(super) fn is_folder(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}

impl Worktree {
    pub fn is_for(&self, kind: Use) -> bool {
        self.folder.file_name().is_some_and(|name| name.as_bytes().starts_with(kind.name().as_bytes()))
    }

    /// Whether it is still a real folder, and git still knows it as this very one. A free one was mended when it was
    /// given back, so any other `.git` there is the owner's doing.
    pub fn is_whole(&self) -> bool {
        self.folder.symlink_metadata().is_ok_and(|folder| folder.is_dir())
            && (!self.slot.is_free || self.git_dir().is_ok_and(|git_dir| self.points_to(git_dir)))
            && self
                .slot
                .git_dir
                .as_deref()
                .and_then(work_tree_of)
                .is_some_and(|known| self.folder.canonicalize().is_ok_and(|own| own == known))
    }

    pub fn record(&self) -> Result<()> {
        files::write_json(&self.folder.with_extension("json"), &self.slot)
    }

    pub(super) fn git_dir(&self) -> Result<&Path> {
        self.slot.git_dir.as_deref().ok_or_else(|| Error::failed(format!("{} was never made", self.folder.display())))
    }

    pub fn git(&self) -> Result<Call<'_>> {
        Ok(self.git.within(self.git_dir()?, &self.folder).args(self.git.filters_at_home()?))
    }

    /// Puts back the `.git` pointer, so that git run here by anyone else finds the right repository, and clears the
    /// lock of a git that was killed.
    pub fn mend(&self) -> Result<()> {
        let (git_dir, pointer) = (self.git_dir()?, self.folder.join(".git"));
        let _ = std::fs::remove_file(git_dir.join("index.lock"));
        if self.points_to(git_dir) {
            return Ok(());
        }
        if pointer.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            // It may be the only copy of someone's history.
            let aside = self.folder.with_extension(format!("git-{:08x}", fastrand::u32(..)));
            std::fs::rename(&pointer, &aside).cannot(format_args!("move {} aside", pointer.display()))?;
            tracing::warn!("moved the repository in {} to {}", self.folder.display(), aside.display());
        }
        files::remove(&pointer).and_then(|()| files::write(&pointer, &pointer_to(git_dir)))
    }

    fn points_to(&self, git_dir: &Path) -> bool {
        let (pointer, content) = (self.folder.join(".git"), pointer_to(git_dir));
        pointer.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == content.len() as u64)
            && std::fs::read(&pointer).is_ok_and(|found| found == content)
    }

    pub(super) fn head(&self) -> Option<CommitId> {
        Some(Repository { git_dir: self.slot.git_dir.clone()? }.reference("HEAD").ok()??.id)
    }

    pub fn survey(&self) -> Result<Survey> {
        if let Some(settled) = self.settled() {
            return Ok(Survey { head: self.head(), caches: settled.caches, is_complete: true, ..Survey::default() });
        }
        // With submodules looked into, git would obey whatever `.git` a job had put in one.
        let status = "status --porcelain=v2 -z --branch --no-ahead-behind --no-renames -unormal --ignored --ignore-submodules=all";
        Ok(Survey::parse(&self.git()?.args(status.split(' ')).run()?))
    }

    /// Leaves the files of `footing` and what `mode` keeps, and nothing else. With a branch, it is moved and checked out.
    pub fn reset(
        &mut self,
        step: StepId,
        footing: &Footing,
        branch: Option<&str>,
        checkout: &Path,
        mut survey: Option<Survey>,
        mode: CheckoutMode,
    ) -> Result<()> {
        self.mend()?;
        if mode == CheckoutMode::Clean || (self.runs_checks() && self.changes_attributes(&footing.tree)) {
            self.remove_all_files()?;
            survey = None;
        }
        let head = footing.parents.first().ok_or_else(|| Error::failed("there is no commit to start from"))?;
        // The refs are synced to disk, which need not keep the files waiting.
        let holds_no_output = std::thread::scope(|scope| {
            let refs = scope.spawn(|| self.point_at(head, branch));
            let filled = self.fill(footing, survey).or_else(|_| {
                files::make_writable(&self.folder);
                self.fill(footing, None)
            });
            refs.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(filled)
        })?;
        self.fill_submodules(checkout)?;
        self.copy_included_files(checkout, &footing.tree, mode)?;
        self.slot.is_clean = holds_no_output && mode != CheckoutMode::Reuse;
        (self.slot.reset, self.slot.head) = (Some((step, footing.clone())), Some(head.clone()));
        (self.slot.seeded, self.slot.sealed) = Default::default();
        self.record()
    }

    /// Returns whether the worktree is known to hold no output of an earlier job.
    fn fill(&self, footing: &Footing, survey: Option<Survey>) -> Result<bool> {
        // A worktree that holds only its `.git` has nothing to look at.
        let has_files = self.folder.read_dir().map_or(true, |mut entries| entries.nth(1).is_some());
        let survey = if has_files { Some(survey.map_or_else(|| self.survey(), Ok)?) } else { None };
        survey.iter().flat_map(|survey| &survey.loose).try_for_each(|path| files::remove(&self.folder.join(path)))?;
        let holds_no_output = match &survey {
            Some(survey) => self.runs_checks() && self.remove_disposable_caches(survey)?,
            None => true,
        };
        // A reset would look at every file again. A merge looks only at those that it replaces, and refuses in doubt.
        let is_as_indexed = survey.as_ref().is_some_and(|survey| survey.changed.is_empty());
        let read_tree = |how| self.git()?.args(["read-tree", how, "-u", footing.tree.as_str()]).run();
        if !is_as_indexed || read_tree("-m").is_err() {
            read_tree("--reset")?;
        }
        match &survey {
            // The survey does not list an ignored directory that is empty.
            Some(_) if holds_no_output => drop(self.git()?.args(["clean", "-ffdxq"]).run()?),
            // These files may no longer ignore a cache.
            Some(Survey { is_complete: true, caches, .. }) if caches.is_empty() => {}
            Some(Survey { is_complete: true, caches, .. }) if caches.len() < 100 => {
                self.git()?.args(["clean", "-ffdq", "--"]).args(caches).run()?;
            }
            Some(_) => drop(self.git()?.args(["clean", "-ffdq"]).run()?),
            None => {}
        }
        Ok(holds_no_output)
    }

    fn point_at(&self, head: &CommitId, branch: Option<&str>) -> Result<()> {
        let Some(name) = branch.map(|branch| format!("refs/heads/{branch}")) else { return self.detach(head) };
        self.git.set_ref(&name, head)?;
        self.git()?.args(["symbolic-ref", "HEAD", &name]).run().map(drop)
    }

    fn detach(&self, at: &CommitId) -> Result<()> {
        self.git()?.args(["update-ref", "--no-deref", "HEAD", at.as_str()]).run().map(drop)
    }

    /// Gives it back to the pool, with its files as they are and its branch free to be checked out elsewhere.
    pub fn release(&mut self) -> Result<()> {
        if self.is_whole() {
            self.mend()?;
        }
        if self.is_for(Use::Work) && self.is_whole() {
            self.slot.head = self.head().or(self.slot.head.take());
            self.slot.head.iter().try_for_each(|head| self.detach(head))?;
        }
        self.slot.is_free = true;
        self.record()
    }

    /// Notes what `.worktreeinclude` and `setup` left, so that it is never taken for a worker's change. Then brings back
    /// the files of `restore`, which are one.
    pub fn seal(&mut self, anything_ran: bool, restore: Option<CommitId>) -> Result<()> {
        let survey = if anything_ran { self.survey()? } else { Survey::default() };
        let name = |path: &PathBuf| path.to_string_lossy().into_owned();
        let changed = survey.changed.iter().map(|path| (name(path), Some(self.digest(path))));
        let made =
            survey.untracked.iter().cloned().chain(self.untracked_files(&survey)?).map(|path| (name(&path), None));
        self.slot.seeded = changed.chain(made).collect();
        if anything_ran {
            self.record()?;
        }
        if let Some(saved) = restore {
            self.git()?.args(["read-tree", "--reset", "-u", saved.as_str()]).run()?;
        }
        self.slot.sealed = Some(self.recorded()?);
        self.record()
    }

    /// Whether a job has touched any of `paths` since the reset. It is much quicker than `rewritten`.
    pub fn is_touched(&self, paths: &[PathBuf]) -> Result<bool> {
        let reset = self.recorded()?;
        Ok(!paths
            .iter()
            .all(|path| self.folder.join(path).symlink_metadata().is_ok_and(|it| files::changed(&it) < reset)))
    }

    /// The tracked files whose content a job has changed.
    pub fn rewritten(&self) -> Result<Vec<PathBuf>> {
        let status = "-c core.fileMode=false status --porcelain=v2 -z --no-renames -uno --ignore-submodules=all";
        Ok(Survey::parse(&self.git()?.args(status.split(' ')).run()?).changed)
    }

    /// When the record was last written, by the file system's own clock, which is coarser than the system's.
    pub(super) fn recorded(&self) -> Result<i64> {
        Ok(files::modified(&self.folder.with_extension("json").metadata().cannot("read the worktree's record")?))
    }

    pub(super) fn digest(&self, path: &Path) -> String {
        let path = self.folder.join(path);
        let is_file = path.symlink_metadata().is_ok_and(|file| file.is_file());
        crate::engine::digest(&if is_file { std::fs::read(path).unwrap_or_default() } else { Vec::new() })
    }

    /// Each untracked file by itself. A repository inside the worktree stays a folder.
    pub(super) fn untracked_files(&self, survey: &Survey) -> Result<Vec<PathBuf>> {
        if !survey.untracked.iter().any(|path| is_folder(path)) {
            return Ok(survey.untracked.clone());
        }
        Ok(fields(&self.git()?.args(["ls-files", "-z", "--others", "--exclude-standard"]).run()?)
            .map(path_of)
            .collect())
    }
}
