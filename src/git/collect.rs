//! From the files that a worker left to a tree. Each file is screened before git sees it, so a protected file or a
//! secret never becomes an object.

use std::cell::LazyCell;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::Worktree;
use super::byproduct::Byproducts;
use super::ignored::could_be_work;
use super::private_store::{Transfer, store_path};
use super::settled::Settled;
use super::worktree::is_folder;
use crate::engine::{CommitId, Footing, Protected, TreeId, Violation};
use crate::error::{Context, Result};
use crate::files;
use crate::secret::Mask;

const CHUNK: u64 = 8 << 20;
/// More than any secret's length, so none is cut in two.
const OVERLAP: usize = 8 << 10;

pub(super) const ASTRAY: &str = "a link that leads out of the repository or to a protected file";

pub struct Screen<'a> {
    /// `None` only saves, and finds no fault with the scope.
    pub scope: Option<&'a dyn Fn(&str) -> bool>,
    pub protected: &'a Protected,
    pub secrets: &'a Mask,
    pub checkout: &'a Path,
}

pub struct Snapshot {
    /// All that may be in git, whether or not it is within the scope.
    pub tree: TreeId,
    pub violations: Vec<Violation>,
    /// What may not be in git, and what only the owner's checkout ignores.
    pub private: Vec<PathBuf>,
    /// The files that look like work within the scope, and that git ignores.
    pub ignored: Vec<PathBuf>,
    pub head: Option<CommitId>,
}

impl Worktree {
    pub fn snapshot(&self, footing: &Footing, screen: &Screen) -> Result<Snapshot> {
        self.mend()?;
        if screen.scope.is_none()
            && let Some(Settled { tree, .. }) = self.settled()
        {
            return Ok(Snapshot {
                tree,
                violations: Vec::new(),
                private: Vec::new(),
                ignored: Vec::new(),
                head: self.head(),
            });
        }
        let since = self.unsettle();
        // Against the task's footing, whatever an unconfined worker has staged or committed meanwhile.
        self.git()?.args(["read-tree", "--reset", footing.tree.as_str()]).run()?;
        let survey = self.survey()?;
        let (mut violations, mut private) = (Vec::new(), Vec::new());
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        let mut object = |path: &Path, why: String| {
            violations.push(Violation { path: screen.secrets.apply(&path.to_string_lossy()).into_owned(), why })
        };

        let mut byproducts = Byproducts::new(self, &footing.tree);
        let mut new = self.untracked_files(&survey)?;
        // The worker may have dropped a rule that hid a cache or one of the owner's files, or the owner have added one.
        let is_in_scope = |path: &Path| screen.scope.is_none_or(|scope| scope(&path.to_string_lossy()));
        let is_old = |path: &Path| self.slot.sealed.is_some() && !self.was_edited(path);
        let doubtful = new.iter().filter(|it| !is_in_scope(it) || is_old(it));
        let mut hidden = self.ignored_in(screen.checkout, doubtful)?;
        if new.iter().any(|it| screen.checkout.join(it).exists()) {
            hidden.extend(self.git.included(screen.checkout)?);
        }
        let mut ignored = if screen.scope.is_some() { self.list_ignored_work(&survey) } else { Vec::new() };
        let hidden = Vec::from_iter(new.extract_if(.., |path| hidden.contains(path) && !self.is_seeded(path, true)));
        private
            .extend(hidden.iter().filter(|path| self.was_edited(path) && !byproducts.include(path, || true)).cloned());
        ignored.extend(private.clone());
        for path in survey.changed.iter().cloned().chain(new) {
            let name = path.to_string_lossy();
            let in_scope =
                screen.scope.is_none_or(|scope| scope(&name)) || footing.conflicts.iter().any(|file| *file == name);
            if self.is_seeded(&path, in_scope && screen.scope.is_some()) {
                private.extend(self.was_edited(&path).then_some(path));
                continue;
            }
            // An owner who has the same file, and has not committed it, does not want it in git.
            if byproducts.include(&path, || in_scope && !screen.checkout.join(&path).exists()) {
                continue;
            }
            let file = files::lstat_within(&self.folder, &path).filter(|file| !file.is_dir() || is_folder(&path));
            if let Some(why) = self.keeps_out_of_git(&path, file.as_ref(), footing, screen)? {
                object(&path, why);
                private.extend(file.map(|_| path));
                continue;
            }
            if !in_scope {
                object(&path, "outside the write scope".into());
            } else if file.as_ref().is_some_and(|file| file.is_symlink()) && self.leads_astray(&path, screen.protected)
            {
                object(&path, ASTRAY.into());
            }
            if file.is_some() { added.push(path) } else { removed.push(path) }
        }
        for path in self.changes_in_submodules(screen.checkout)? {
            object(&path, "inside a submodule".into());
            private.push(path);
        }
        for name in footing.conflicts.iter().filter(|name| self.has_markers(Path::new(name))) {
            object(Path::new(name), "still has conflict markers".into());
        }
        let has_extras =
            byproducts.are_there || !hidden.is_empty() || !survey.loose.is_empty() || !self.slot.seeded.is_empty();
        ignored.retain(|path| screen.scope.is_some() && is_in_scope(path) && could_be_work(path));

        for (paths, how) in [(removed, &["--force-remove"][..]), (added, &["--add", "--replace"])] {
            if !paths.is_empty() {
                self.git()?
                    .arg("update-index")
                    .args(how)
                    .args(["-z", "--stdin"])
                    .paths(paths.iter().map(PathBuf::as_path))
                    .run()?;
            }
        }
        let tree = TreeId::new(self.git()?.arg("write-tree").line()?);
        if let Some(since) = since.filter(|_| violations.is_empty() && private.is_empty() && !has_extras) {
            self.settle(since, &tree, survey.caches);
        }
        Ok(Snapshot { tree, violations, private, ignored, head: survey.head })
    }

    /// Puts the files of `snapshot` that are not in its tree into `store`, and leaves them in place for the worker.
    pub fn keep_privately(&self, snapshot: &Snapshot, store: &Path) -> Result<()> {
        for path in &snapshot.private {
            store_path(&self.folder, store, path, Transfer::Copy)?;
        }
        for path in &snapshot.ignored {
            store_path(&self.folder, store, path, Transfer::Link)?;
        }
        Ok(())
    }

    fn is_seeded(&self, path: &Path, is_asked_for: bool) -> bool {
        let name = path.to_string_lossy();
        match self.slot.seeded.get(name.as_ref()) {
            Some(digest) => digest.as_ref().is_none_or(|digest| *digest == self.digest(path)),
            // Tools go on writing in a folder that `setup` made, such as a virtual environment. But a new
            // file within the scope may be the very work, and the task must not land without it.
            None => {
                !is_asked_for && name.match_indices('/').any(|(end, _)| self.slot.seeded.contains_key(&name[..=end]))
            }
        }
    }

    pub(super) fn was_edited(&self, path: &Path) -> bool {
        let file = files::lstat_within(&self.folder, path);
        file.zip(self.slot.sealed).is_some_and(|(file, sealed)| files::changed(&file) > sealed)
    }

    fn keeps_out_of_git(
        &self,
        path: &Path,
        file: Option<&std::fs::Metadata>,
        footing: &Footing,
        screen: &Screen,
    ) -> Result<Option<String>> {
        let name = path.to_string_lossy();
        Ok(match file {
            _ if screen.protected.contains(&name) => Some("a protected file".into()),
            Some(file) if file.is_dir() => Some("another git repository".into()),
            Some(file) if !file.is_file() && !file.is_symlink() => Some("not a regular file".into()),
            Some(file) if !screen.protected.exempts(&name) => {
                let target = self.folder.join(path).read_link().unwrap_or_default();
                let is_old =
                    |_: &[u8]| self.git.repository.content(footing.tree.as_str(), path).is_ok_and(|old| old.is_some());
                let in_name = screen.secrets.find_new(format!("{name} {}", target.display()).as_bytes(), is_old);
                let within = if file.is_file() { self.secret_in(path, footing, screen.secrets)? } else { None };
                in_name.or(within).map(|what| format!("holds a secret: {what}"))
            }
            _ => None,
        })
    }

    fn secret_in(&self, path: &Path, footing: &Footing, secrets: &Mask) -> Result<Option<String>> {
        let old = LazyCell::new(|| {
            self.git.repository.content(footing.tree.as_str(), path).ok().flatten().unwrap_or_default()
        });
        // What is in git already, anywhere, is no leak. Of a private key, only the first line may have been found.
        let is_in_git = |found: &[u8]| {
            let grep =
                || self.git.plumbing().args(["grep", "-qF", "-f", "-", footing.tree.as_str()]).input(found).run();
            memchr::memmem::find(&old, found).is_some()
                || (!found.contains(&b'\n') && !found.starts_with(b"-----") && grep().is_ok())
        };
        let scan = || -> std::io::Result<Option<String>> {
            let (mut file, mut window) = (std::fs::File::open(self.folder.join(path))?, Vec::new());
            while (&mut file).take(CHUNK).read_to_end(&mut window)? > 0 {
                if let Some(what) = secrets.find_new(&window, is_in_git) {
                    return Ok(Some(what));
                }
                window.drain(..window.len().saturating_sub(OVERLAP));
            }
            Ok(None)
        };
        scan().cannot(format_args!("read {}", path.display()))
    }

    fn leads_astray(&self, link: &Path, protected: &Protected) -> bool {
        let target = std::fs::read_link(self.folder.join(link)).unwrap_or_default();
        leads_astray(link, &target, protected, |folder| files::is_real_folder(&self.folder, folder))
    }

    fn has_markers(&self, path: &Path) -> bool {
        let is_file = files::lstat_within(&self.folder, path).is_some_and(|file| file.is_file());
        let content = if is_file { std::fs::read(self.folder.join(path)).unwrap_or_default() } else { Vec::new() };
        [b"<<<<<<< ", b">>>>>>> "]
            .iter()
            .all(|marker| content.split(|byte| *byte == b'\n').any(|line| line.starts_with(*marker)))
    }
}

pub(super) fn leads_astray(link: &Path, target: &Path, protected: &Protected, is_real: impl Fn(&Path) -> bool) -> bool {
    let mut to = link.parent().map(Path::to_owned).unwrap_or_default();
    for part in target.components() {
        match part {
            Component::Normal(name) => to.push(name),
            Component::CurDir => {}
            // After another link, `..` would not lead where it seems to.
            Component::ParentDir if is_real(&to) && to.pop() => {}
            _ => return true,
        }
    }
    to.starts_with(".git") || protected.contains(&to.to_string_lossy())
}
