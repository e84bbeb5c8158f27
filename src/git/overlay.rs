//! Building a commit from one tree with some files of another, without a work tree.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Blob, Git};
use crate::engine::{Commit, TreeId};
use crate::error::{Context, Result};

pub enum FileEdit {
    Put(Blob),
    /// A regular file with this content.
    Write(PathBuf, String),
    Remove(Blob),
}

impl Git {
    /// Returns a commit on top of `parent` with `edits` applied. No ref points to it.
    pub fn commit_overlay(&self, parent: &Commit, edits: Vec<FileEdit>, message: &str) -> Result<Commit> {
        if edits.is_empty() {
            return Ok(parent.clone());
        }
        let mut index_info = Vec::new();
        for edit in edits {
            let Blob { path, id, mode } = match edit {
                FileEdit::Put(blob) => blob,
                FileEdit::Remove(blob) => Blob { mode: 0, ..blob },
                FileEdit::Write(path, content) => {
                    let write = self.plumbing().args(["hash-object", "-w", "--no-filters", "--stdin"]);
                    Blob { path, id: write.input(content).line()?, mode: 0o100644 }
                }
            };
            index_info.extend(format!("{mode:o} {id}\t").bytes());
            index_info.extend(path.as_os_str().as_bytes());
            index_info.push(0);
        }
        let directory = tempfile::tempdir().cannot("create a directory for a temporary git index")?;
        let with_index = || {
            let call = self.plumbing().args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
            call.env("GIT_INDEX_FILE", directory.path().join("index"))
        };
        with_index().args(["read-tree", parent.tree.as_str()]).run()?;
        with_index().args(["update-index", "--replace", "-z", "--index-info"]).input(index_info).run()?;
        let tree = TreeId::new(with_index().args(["write-tree", "--missing-ok"]).line()?);
        self.unsigned(&tree, std::slice::from_ref(&parent.id), message)
    }
}
