//! Submodules in a worktree are plain files, exported from the owner's own clones: nothing is fetched, and there is
//! no `.git` in them for a job to rewrite.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Worktree;
use super::call::{Call, fields, path_of};
use crate::engine::digest;
use crate::error::Result;
use crate::files;

struct Submodule {
    /// From the worktree's root.
    path: PathBuf,
    commit: String,
    /// `None` if the owner has not checked it out either.
    git_dir: Option<PathBuf>,
}

impl Worktree {
    pub(super) fn fill_submodules(&self, checkout: &Path) -> Result<()> {
        self.each_submodule(checkout, |submodule| {
            files::real_folder(&self.folder, &submodule.path)?;
            files::remove(&self.folder.join(&submodule.path).join(".git"))?;
            let Some(call) = self.inside(submodule)? else {
                files::remove(&self.folder.join(&submodule.path))?;
                return files::real_folder(&self.folder, &submodule.path);
            };
            let update =
                format!("Fetch its commit first: git submodule update --recursive {}", submodule.path.display());
            call.args(["read-tree", "--reset", "-u", &submodule.commit]).run().map_err(|error| error.hint(update))?;
            self.inside(submodule)?.into_iter().try_for_each(|call| call.args(["clean", "-ffdq"]).run().map(drop))
        })
    }

    pub(super) fn changes_in_submodules(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        let mut changed = Vec::new();
        self.each_submodule(checkout, |submodule| {
            let folder = self.folder.join(&submodule.path);
            if !files::is_real_folder(&self.folder, &submodule.path) {
                changed.push(submodule.path.clone());
            } else if let Some(call) = self.inside(submodule)? {
                let listed = call.args(["ls-files", "-z", "--modified", "--others", "--exclude-standard"]).run()?;
                changed.extend(fields(&listed).map(|path| submodule.path.join(path_of(path))));
            } else {
                changed.extend(
                    files::walk(&folder)
                        .iter()
                        .filter_map(|path| Some(path.strip_prefix(&self.folder).ok()?.to_owned())),
                );
            }
            Ok(())
        })?;
        Ok(changed)
    }

    /// Outer ones first.
    fn each_submodule(&self, checkout: &Path, mut visit: impl FnMut(&Submodule) -> Result<()>) -> Result<()> {
        if !checkout.join(".gitmodules").exists() && !self.folder.join(".gitmodules").exists() {
            return Ok(());
        }
        let mut waiting = self.submodules(self.git()?, Path::new(""), checkout)?;
        while let Some(submodule) = waiting.pop() {
            visit(&submodule)?;
            if files::is_real_folder(&self.folder, &submodule.path)
                && let Some(call) = self.inside(&submodule)?
            {
                waiting.extend(self.submodules(call, &submodule.path, checkout)?);
            }
        }
        Ok(())
    }

    fn submodules(&self, call: Call, within: &Path, checkout: &Path) -> Result<Vec<Submodule>> {
        let staged = call.args(["ls-files", "-z", "--stage"]).run()?;
        let submodule = |entry: &[u8]| {
            let (about, path) =
                entry.strip_prefix(b"160000 ")?.split_at(entry.iter().position(|byte| *byte == b'\t')? - 7);
            let path = within.join(path_of(&path[1..]));
            let own = Some(checkout.join(&path)).filter(|own| own.join(".git").exists());
            let git_dir = own.and_then(|own| self.git.at(&own).args(["rev-parse", "--absolute-git-dir"]).line().ok());
            let commit = String::from_utf8_lossy(about).split(' ').next()?.to_owned();
            Some(Submodule { path, commit, git_dir: git_dir.map(PathBuf::from) })
        };
        Ok(fields(&staged).filter_map(submodule).collect())
    }

    fn inside(&self, submodule: &Submodule) -> Result<Option<Call<'_>>> {
        let index =
            self.git_dir()?.join(format!("takim-{}.index", &digest(submodule.path.as_os_str().as_bytes())[..16]));
        let folder = self.folder.join(&submodule.path);
        let filters = self.git.filters_at_home()?;
        Ok(submodule
            .git_dir
            .as_ref()
            .map(|git_dir| self.git.within(git_dir, &folder).args(filters).env("GIT_INDEX_FILE", index)))
    }
}
