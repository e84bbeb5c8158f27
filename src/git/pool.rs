//! The worktrees that takim keeps for a repository. They are reused, so that build caches stay warm.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::aftermath::work_tree_of;
use super::{Git, Worktree};
use crate::engine::{CommitId, Footing, RunId, StepId, is_default};
use crate::error::{Context, Result};
use crate::files;

/// Taking a worktree is a look and a write, and `git worktree add` is not safe beside another.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A worktree serves one use for good, so no check ever runs where an agent has written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Use {
    Work,
    Checks,
    Hardware,
    Judge,
}

impl Use {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub run: RunId,
    /// A task's id, or the step of a job that belongs to the run.
    pub name: String,
}

/// What takim knows of a worktree. It lies beside the folder, where no job can write.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Slot {
    /// The last one, if it is free.
    pub holder: Holder,
    pub is_free: bool,
    /// `None` until git has made the worktree.
    pub git_dir: Option<PathBuf>,
    /// The step that it was reset for, and to what.
    pub reset: Option<(StepId, Footing)>,
    pub head: Option<CommitId>,
    /// What `.worktreeinclude` and `setup` left, by path: a tracked file's digest, or `None` for a new file or folder.
    pub seeded: BTreeMap<String, Option<String>>,
    /// When they had left it, in nanoseconds since 1970.
    pub sealed: Option<i64>,
    /// Whether the last reset left nothing from an earlier commit or check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_clean: bool,
}

pub struct Pool {
    pub git: Git,
    pub folder: PathBuf,
}

impl Pool {
    pub fn all(&self) -> Result<Vec<Worktree>> {
        let mut all = Vec::new();
        for entry in files::entries(&self.folder) {
            if entry.path().extension().is_some_and(|extension| extension == "json") {
                let slot = files::read_json(&entry.path())?;
                all.extend(slot.map(|slot| Worktree {
                    git: self.git.clone(),
                    folder: entry.path().with_extension(""),
                    slot,
                }));
            }
        }
        all.sort_by(|a, b| a.folder.cmp(&b.folder));
        Ok(all)
    }

    /// The worktree that `holder` has, if it is still there.
    pub fn held_by(&self, holder: &Holder) -> Result<Option<Worktree>> {
        Ok(self.all()?.into_iter().find(|it| !it.slot.is_free && it.slot.holder == *holder && it.is_whole()))
    }

    /// The holder's own, or a free one, or a new one. `leave` saves what is in a free one before it changes hands.
    pub fn take(
        &self,
        kind: Use,
        holder: &Holder,
        at: &CommitId,
        mut leave: impl FnMut(&Worktree) -> Result<()>,
    ) -> Result<Worktree> {
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let all: Vec<Worktree> = self.all()?.into_iter().filter(|it| it.is_for(kind)).collect();
        if let Some(own) = all.iter().find(|it| !it.slot.is_free && it.slot.holder == *holder && it.is_whole()) {
            return Ok(own.clone());
        }
        for mut free in all.iter().filter(|it| it.slot.is_free && it.is_whole()).cloned() {
            match leave(&free) {
                Ok(()) => {
                    (free.slot.holder, free.slot.is_free, free.slot.reset) = (holder.clone(), false, None);
                    return free.record().map(|()| free);
                }
                Err(error) => tracing::warn!("passing over {}: {error}", free.folder.display()),
            }
        }
        self.recover()?;
        // A folder that git no longer knows may still hold work, so its number is never used again.
        let folders = (1..).map(|number| self.folder.join(format!("{}-{number}", kind.name())));
        let folder = folders.into_iter().find(|folder| folder.symlink_metadata().is_err()).unwrap_or_default();
        self.add(&folder, holder, at)
    }

    fn add(&self, folder: &Path, holder: &Holder, at: &CommitId) -> Result<Worktree> {
        files::private_folder(&self.folder)?;
        let slot = Slot {
            holder: holder.clone(),
            is_free: false,
            git_dir: None,
            reset: None,
            head: None,
            seeded: BTreeMap::new(),
            sealed: None,
            is_clean: false,
        };
        let mut worktree = Worktree { git: self.git.clone(), folder: folder.to_owned(), slot };
        worktree.record()?;
        let add =
            ["-c", "core.sparseCheckout=false", "worktree", "add", "--quiet", "--force", "--detach", "--no-checkout"];
        self.git.plumbing().args(add).arg(folder).arg(at.as_str()).run()?;
        worktree.slot.git_dir = Some(self.git.at(folder).args(["rev-parse", "--absolute-git-dir"]).line()?.into());
        worktree.record().map(|()| worktree)
    }

    /// Undoes each `add` that was cut short. Such a worktree never had a file, and git can choke on its entry.
    pub fn recover(&self) -> Result<()> {
        for Worktree { folder, .. } in self.all()?.into_iter().filter(|it| it.slot.git_dir.is_none()) {
            let entries = files::entries(&self.git.repository.git_dir.join("worktrees"));
            let is_its = |entry: &PathBuf| {
                work_tree_of(entry).is_some_and(|known| folder.canonicalize().is_ok_and(|own| own == known))
            };
            entries.map(|entry| entry.path()).filter(is_its).try_for_each(|entry| files::remove(&entry))?;
            let _ = std::fs::remove_file(folder.join(".git"));
            let _ = std::fs::remove_dir(&folder);
            files::remove(&folder.with_extension("json"))?;
        }
        Ok(())
    }

    /// Removes a worktree, unless another holder has taken it. `preserve` saves its content first, while no one can
    /// take it. If that fails or git refuses, it stays.
    pub fn remove(&self, worktree: &Worktree, preserve: impl FnOnce() -> Result<()>) -> Result<()> {
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let record = worktree.folder.with_extension("json");
        if files::read_json::<Slot>(&record)?.is_some_and(|now| now.holder != worktree.slot.holder) {
            return Ok(());
        }
        if worktree.is_whole() {
            worktree.mend()?;
            preserve()?;
            files::make_writable(&worktree.folder);
            self.git.plumbing().args(["worktree", "remove", "--force"]).arg(&worktree.folder).run()?;
        }
        files::remove(&worktree.note())?;
        files::remove(&super::get_cache_directory(&worktree.folder))?;
        std::fs::remove_file(&record).cannot(format_args!("remove {}", record.display()))
    }
}
