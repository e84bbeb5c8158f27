//! Which files differ between two trees. libgit2's own diff reads every folder of both, and the owner's index; this
//! reads only the folders that differ.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::repository::{LARGEST_TEXT, Read, entries_of};
use super::{Blob, FOLDER, Repository};
use crate::engine::Change;
use crate::error::Result;

/// A file as it was and as it is.
type Pair = (Option<Blob>, Option<Blob>);

impl Repository {
    /// `from` and `to` name commits or trees. The files are in git's order.
    pub fn changed_blobs(&self, from: &str, to: &str) -> Result<Vec<Pair>> {
        let mut pairs = self.read(|git| differing(git, [Some(from), Some(to)], Path::new("")))?;
        pairs.sort_by(|a, b| path(a).as_os_str().as_bytes().cmp(path(b).as_os_str().as_bytes()));
        Ok(pairs)
    }

    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let pairs = self.changed_blobs(from, to)?;
        let change =
            |git: &_, pair| Change { path: path(pair).to_string_lossy().into_owned(), lines: lines(git, pair) };
        self.read(|git| Ok(pairs.iter().map(|pair| change(git, pair)).collect()))
    }
}

fn path((old, new): &Pair) -> &Path {
    old.iter().chain(new).next().map_or(Path::new(""), |blob| &blob.path)
}

fn differing(git: &git2::Repository, trees: [Option<&str>; 2], folder: &Path) -> Read<Vec<Pair>> {
    // A folder and a file of one name have nothing to do with each other.
    let mut named = BTreeMap::<(PathBuf, bool), [Option<Blob>; 2]>::new();
    for (side, tree) in trees.into_iter().enumerate() {
        for entry in tree.map_or(Ok(Vec::new()), |tree| entries_of(git, tree))? {
            let entry = Blob { path: folder.join(&entry.path), ..entry };
            let sides = named.entry((entry.path.clone(), entry.mode == FOLDER)).or_default();
            sides[side] = Some(entry);
        }
    }
    let mut pairs = Vec::new();
    for ((path, is_folder), [old, new]) in named.into_iter().filter(|(_, [old, new])| old != new) {
        if is_folder {
            pairs.extend(differing(git, [&old, &new].map(|it| it.as_ref().map(|tree| tree.id.as_str())), &path)?);
        } else {
            pairs.push((old, new));
        }
    }
    Ok(pairs)
}

/// `None` for a binary or huge file, a submodule, or a blob that a partial clone never fetched.
fn lines(git: &git2::Repository, (old, new): &Pair) -> Option<(usize, usize)> {
    let text = |blob: &Option<Blob>| {
        let Some(blob) = blob else { return Some(Vec::new()) };
        let id = git2::Oid::from_str_ext(&blob.id, git.object_format()).ok()?;
        let (size, _) = git.odb().ok()?.read_header(id).ok()?;
        let blob = (size as i64 <= LARGEST_TEXT).then(|| git.find_blob(id).ok())??;
        (!blob.is_binary()).then(|| blob.content().to_vec())
    };
    let (old, new) = (text(old)?, text(new)?);
    let (_, added, removed) = git2::Patch::from_buffers(&old, None, &new, None, None).ok()?.line_stats().ok()?;
    Some((added, removed))
}
