//! Reading the repository: refs, history and trees, with git2. Nothing here writes or looks at a work tree.

use std::path::{Path, PathBuf};

use git2::{DiffOptions, ErrorCode};

use crate::engine::{Commit, CommitId, TreeId};
use crate::error::{Context, Error, Result};

/// Larger files are counted and shown as binary.
pub(super) const LARGEST_TEXT: i64 = 8 << 20;
const MAX_DOCUMENTS: usize = 5000;
const MAX_DOCUMENTS_MIB: usize = 64;

pub(super) type Read<T> = std::result::Result<T, git2::Error>;

#[derive(Debug, Clone)]
pub struct Repository {
    /// Shared by all its work trees.
    pub git_dir: PathBuf,
}

/// The work tree that a command was run in.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub repository: Repository,
    pub folder: PathBuf,
    /// `None` if HEAD is detached.
    pub branch: Option<String>,
}

pub struct Logged {
    pub commit: Commit,
    pub parents: Vec<CommitId>,
    pub message: String,
    pub is_signed: bool,
    /// Name, address and date, as git takes them.
    pub author: [String; 3],
}

pub const FOLDER: i32 = 0o040000;
pub const LINK: i32 = 0o120000;
pub const SUBMODULE: i32 = 0o160000;

/// A file in a tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Blob {
    pub path: PathBuf,
    pub id: String,
    pub mode: i32,
}

impl Checkout {
    pub fn discover(from: &Path) -> Result<Self> {
        let git = git2::Repository::discover(from).map_err(|cause| match cause.code() {
            ErrorCode::NotFound => Error::failed(format!("{} is not in a git repository", from.display()))
                .hint("Go to your project, or make one with `git init`. To look around first: takim demo"),
            _ => Error::failed(format!("cannot open the git repository: {}", cause.message())),
        })?;
        let real = |path: &Path| path.canonicalize().cannot(format_args!("find {}", path.display()));
        let folder = git
            .workdir()
            .ok_or_else(|| Error::failed("this repository is bare").hint("Run takim in a clone of it."))?;
        let head = git.find_reference("HEAD").cannot("read HEAD")?;
        let target = head.symbolic_target_bytes().map(String::from_utf8_lossy);
        let branch = target.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
        Ok(Self { repository: Repository { git_dir: real(git.commondir())? }, folder: real(folder)?, branch })
    }
}

impl Repository {
    pub(super) fn read<T>(&self, read: impl FnOnce(&git2::Repository) -> Read<T>) -> Result<T> {
        // `open_bare` would not see where a shallow clone's history ends.
        let how = git2::RepositoryOpenFlags::NO_SEARCH | git2::RepositoryOpenFlags::BARE;
        let git = git2::Repository::open_ext(&self.git_dir, how, [""; 0]);
        git.and_then(|git| read(&git)).map_err(|cause| cause.message().to_owned()).cannot("read the repository")
    }

    pub fn main_work_tree(&self) -> Option<PathBuf> {
        git2::Repository::open(&self.git_dir).ok()?.workdir().map(Path::to_owned)
    }

    pub fn branch(&self, name: &str) -> Result<Option<Commit>> {
        self.reference(&format!("refs/heads/{name}"))
    }

    pub fn reference(&self, name: &str) -> Result<Option<Commit>> {
        self.read(|git| match git.find_reference(name) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            found => Ok(Some(named(&found?.peel_to_commit()?))),
        })
    }

    /// The names that begin with `prefix`, in order.
    pub fn branches(&self, prefix: &str) -> Result<Vec<String>> {
        self.read(|git| {
            let found = git.references_glob(&format!("refs/heads/{prefix}*"))?.flatten();
            let mut names = Vec::from_iter(found.filter_map(|it| String::from_utf8(it.shorthand_bytes().into()).ok()));
            names.sort();
            Ok(names)
        })
    }

    pub fn tip(&self, branch: &str) -> Result<Commit> {
        self.branch(branch)?.ok_or_else(|| Error::failed(format!("there is no branch {branch}")))
    }

    pub fn commit(&self, id: &CommitId) -> Result<Logged> {
        self.read(|git| Ok(logged(&commit(git, id)?)))
    }

    /// Whether `ancestor` is `of`, or in its history.
    pub fn contains(&self, of: &CommitId, ancestor: &CommitId) -> Result<bool> {
        Ok(of == ancestor
            || self.read(|git| git.graph_descendant_of(commit(git, of)?.id(), commit(git, ancestor)?.id()))?)
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<CommitId> {
        self.read(|git| Ok(CommitId::new(git.merge_base(commit(git, a)?.id(), commit(git, b)?.id())?.to_string())))
    }

    /// What `tip` has and none of `bases` has, parents before children.
    pub fn log(&self, bases: &[&CommitId], tip: &CommitId) -> Result<Vec<Logged>> {
        self.read(|git| {
            let mut walk = git.revwalk()?;
            walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
            walk.push(commit(git, tip)?.id())?;
            bases.iter().try_for_each(|base| walk.hide(commit(git, base)?.id()))?;
            walk.map(|id| Ok(logged(&git.find_commit(id?)?))).collect()
        })
    }

    /// Returns the first-parent history of `tip` that none of `bases` has, oldest first.
    pub fn list_first_parents(&self, bases: &[&CommitId], tip: &CommitId) -> Result<Vec<Logged>> {
        let mut commits = Vec::new();
        let mut next = Some(tip.clone());
        for logged in self.log(bases, tip)?.into_iter().rev() {
            if next.as_ref() == Some(&logged.commit.id) {
                next = logged.parents.first().cloned();
                commits.push(logged);
            }
        }
        commits.reverse();
        Ok(commits)
    }

    /// Every file and submodule of a commit or tree.
    pub fn blobs(&self, of: &str) -> Result<Vec<Blob>> {
        self.read(|git| {
            let diff = git.diff_tree_to_tree(None, Some(&tree(git, of)?), None)?;
            let blob = |delta: git2::DiffDelta| Blob {
                path: path_of(&delta),
                id: delta.new_file().id().to_string(),
                mode: delta.new_file().mode().into(),
            };
            Ok(diff.deltas().map(blob).collect())
        })
    }

    /// The Markdown files under `folder` in a commit, by their path from the root.
    pub fn documents(&self, of: &CommitId, folder: &str) -> Result<Vec<(String, Vec<u8>)>> {
        self.read(|git| {
            let mut options = DiffOptions::new();
            options.disable_pathspec_match(true).pathspec(folder)?;
            let diff = git.diff_tree_to_tree(None, Some(&tree(git, of.as_str())?), Some(&mut options))?;
            let is_markdown =
                |delta: &git2::DiffDelta| path_of(delta).extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
            let is_file = |delta: &git2::DiffDelta| matches!(i32::from(delta.new_file().mode()), 0o100644 | 0o100755);
            let (files, objects) = (Vec::from_iter(diff.deltas().filter(is_markdown).filter(is_file)), git.odb()?);
            let mut sizes = files.iter().map(|delta| objects.read_header(delta.new_file().id()));
            if files.len() > MAX_DOCUMENTS
                || sizes.try_fold(0, |sum, header| header.map(|(size, _)| sum + size))? > MAX_DOCUMENTS_MIB << 20
            {
                return Ok(None);
            }
            let read = |delta: &git2::DiffDelta| {
                let blob = git.find_blob(delta.new_file().id())?;
                Ok((path_of(delta).to_string_lossy().into_owned(), blob.content().to_vec()))
            };
            files.iter().map(read).collect::<Read<_>>().map(Some)
        })?
        .ok_or_else(|| {
            Error::input(format!(
                "{folder}/ holds more than {MAX_DOCUMENTS} Markdown files, or more than {MAX_DOCUMENTS_MIB} MiB of them"
            ))
            .hint("Move old ones out of it.")
        })
    }

    /// The branch's upstream, and how many of its commits the branch lacks.
    pub fn behind_upstream(&self, branch: &str) -> Result<Option<(String, usize)>> {
        self.read(|git| {
            let own = git.find_branch(branch, git2::BranchType::Local)?;
            let Ok(upstream) = own.upstream() else { return Ok(None) };
            let (_, behind) =
                git.graph_ahead_behind(own.get().peel_to_commit()?.id(), upstream.get().peel_to_commit()?.id())?;
            Ok(Some((String::from_utf8_lossy(upstream.get().shorthand_bytes()).into_owned(), behind)))
        })
    }

    pub fn mode(&self, of: &str, path: &Path) -> Result<Option<i32>> {
        self.read(|git| Ok(tree(git, of)?.get_path(path).ok().map(|entry| entry.filemode())))
    }

    /// A file's size, without loading it.
    pub fn size(&self, of: &str, path: &Path) -> Result<Option<usize>> {
        self.read(|git| {
            let Ok(entry) = tree(git, of)?.get_path(path) else { return Ok(None) };
            Ok(git.odb()?.read_header(entry.id()).ok().map(|(size, _)| size))
        })
    }

    /// What is directly in a tree, folders included.
    pub fn entries(&self, of: &str) -> Result<Vec<Blob>> {
        self.read(|git| entries_of(git, of))
    }

    /// A file as it is stored, or `None` if `of` has no such file.
    pub fn content(&self, of: &str, path: &Path) -> Result<Option<Vec<u8>>> {
        self.read(|git| {
            let blob = tree(git, of)?.get_path(path).and_then(|entry| git.find_blob(entry.id()));
            Ok(blob.ok().map(|blob| blob.content().to_vec()))
        })
    }
}

fn commit<'a>(git: &'a git2::Repository, id: &CommitId) -> Read<git2::Commit<'a>> {
    git.revparse_single(id.as_str())?.peel_to_commit()
}

pub(super) fn tree<'a>(git: &'a git2::Repository, of: &str) -> Read<git2::Tree<'a>> {
    git.revparse_single(of)?.peel_to_tree()
}

pub(super) fn entries_of(git: &git2::Repository, of: &str) -> Read<Vec<Blob>> {
    let entry = |it: git2::TreeEntry| Blob {
        path: super::path_of(it.name_bytes()),
        id: it.id().to_string(),
        mode: it.filemode(),
    };
    Ok(tree(git, of)?.iter().map(entry).collect())
}

pub(super) fn path_of(delta: &git2::DiffDelta) -> PathBuf {
    delta.new_file().path().or(delta.old_file().path()).map(Path::to_owned).unwrap_or_default()
}

fn named(commit: &git2::Commit) -> Commit {
    Commit { id: CommitId::new(commit.id().to_string()), tree: TreeId::new(commit.tree_id().to_string()) }
}

pub(super) fn logged(commit: &git2::Commit) -> Logged {
    let (author, text) = (commit.author(), |bytes| String::from_utf8_lossy(bytes).into_owned());
    let (when, offset) = (author.when(), author.when().offset_minutes().abs());
    let date = format!("@{} {}{:02}{:02}", when.seconds(), when.sign(), offset / 60, offset % 60);
    Logged {
        author: [text(author.name_bytes()), text(author.email_bytes()), date],
        commit: named(commit),
        parents: commit.parent_ids().map(|id| CommitId::new(id.to_string())).collect(),
        message: String::from_utf8_lossy(commit.message_raw_bytes()).into_owned(),
        is_signed: ["gpgsig", "gpgsig-sha256"].iter().any(|field| commit.header_field_bytes(*field).is_ok()),
    }
}
