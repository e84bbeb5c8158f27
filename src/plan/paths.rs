//! Paths as people type them: within the repository for scopes, and on the machine for `writable`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use toml::Spanned;

use super::source::Source;
use super::values::distinct;
use crate::engine::Scope;
use crate::error::{Error, Result};
use crate::{files, text};

const MAX_PATTERNS: usize = 200;
const MAX_WILDCARDS: usize = 1000;
const MAX_SCOPE_BYTES: usize = 20_000;
const MAX_PATH_BYTES: usize = 1000;

/// What people put round a path or a word.
pub const QUOTES: [char; 7] = ['`', '"', '\'', '“', '”', '‘', '’'];

pub fn everything() -> Scope {
    Scope::try_from(vec![".".to_owned()]).unwrap_or_default()
}

pub fn scope(typed: &[Spanned<String>], source: &Source) -> Result<Scope> {
    let mut patterns = Vec::new();
    for entry in typed {
        let mut pattern = in_repository(entry.get_ref()).map_err(|error| source.locate(entry, error))?;
        // Without its slash, a new folder such as `conf.d/` would be taken for a file when scopes are compared.
        if entry.get_ref().trim_end().ends_with(['/', '\\']) && Path::new(&pattern).extension().is_some() {
            pattern.push('/');
        }
        glob(&pattern).map_err(|error| source.locate(entry, error))?;
        patterns.push(pattern);
    }
    globs(patterns).map_err(|error| typed.iter().take(1).fold(error, |error, first| source.locate(first, error)))
}

/// `patterns` as a scope, unless they are past a limit.
pub fn globs(patterns: Vec<String>) -> Result<Scope> {
    let wildcards: usize = patterns.iter().map(|pattern| pattern.matches(['*', '?', '[', '{']).count()).sum();
    let fault = if patterns.len() > MAX_PATTERNS {
        format!("has more than {MAX_PATTERNS} paths")
    } else if patterns.concat().len() > MAX_SCOPE_BYTES {
        format!("is longer than {MAX_SCOPE_BYTES} bytes")
    } else if wildcards > MAX_WILDCARDS {
        format!("has more than {MAX_WILDCARDS} wildcards")
    } else {
        patterns.iter().try_for_each(|pattern| glob(pattern))?;
        match Scope::try_from(distinct(patterns)) {
            Ok(scope) if scope.compiles() => return Ok(scope),
            _ => "is too intricate to match paths with".into(),
        }
    };
    Err(Error::input(format!("this list {fault}")).hint("Name a few folders or simple globs instead."))
}

pub fn glob(pattern: &str) -> Result<()> {
    let refusal =
        |cause: &dyn Display| Error::input(format!("`{}` is not a glob: {cause}", text::one_line(pattern, 100)));
    if pattern.len() > MAX_PATH_BYTES {
        return Err(refusal(&format_args!("it is longer than {MAX_PATH_BYTES} bytes")));
    }
    Scope::try_from(vec![pattern.to_owned()]).map(drop).map_err(|error| refusal(error.kind()))
}

/// The entry of `folder` that has this name in any letter case, the exact one first.
pub fn in_any_case(folder: &Path, name: &str) -> Option<PathBuf> {
    let names = files::entries(folder).map(|entry| entry.file_name());
    let found =
        names.filter(|found| found.eq_ignore_ascii_case(name)).min_by_key(|found| (found != name, found.clone()));
    found.map(|found| folder.join(found))
}

/// `typed` with forward slashes, and without `./` or a trailing slash. The root is `.`.
pub fn in_repository(typed: &str) -> Result<String> {
    let path = typed.trim().replace('\\', "/");
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let fault = if path.is_empty() {
        "is empty"
    } else if path.len() > MAX_PATH_BYTES {
        &format!("is longer than {MAX_PATH_BYTES} bytes")
    } else if path.contains(text::is_control) {
        "holds a control character"
    } else if path.starts_with('/') || parts.first() == Some(&"~") || path.get(1..3) == Some(":/") {
        "is absolute"
    } else if parts.contains(&"..") {
        "holds `..`, which could leave the repository"
    } else if parts.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        "is within .git, which no task may touch"
    } else if path.starts_with('!') {
        "is an exclusion, and only inclusions can be listed"
    } else {
        return Ok(if parts.is_empty() { ".".into() } else { parts.join("/") });
    };
    Err(Error::input(format!("the path `{}` {fault}", text::one_line(typed, 100)))
        .hint("Name a folder, file or glob from the repository's root, such as src/ or tests/*.rs."))
}

/// `typed` with a leading `~` as the home folder.
pub fn expand(typed: &str) -> Result<PathBuf> {
    match Path::new(typed).strip_prefix("~") {
        _ if typed.len() > MAX_PATH_BYTES => Err(Error::input(format!(
            "the path `{}` is longer than {MAX_PATH_BYTES} bytes",
            text::one_line(typed, 100)
        ))),
        Ok(rest) => crate::home::of_user()
            .map(|home| home.join(rest))
            .ok_or_else(|| Error::input(format!("`{typed}` needs a home folder, and HOME is not set"))),
        Err(_) if typed.starts_with(['~', '$']) => {
            Err(Error::input(format!("`{typed}` cannot be expanded")).hint("Write the path out, or start it with ~/."))
        }
        Err(_) => Ok(typed.into()),
    }
}

/// The absolute path of a folder that jobs may write, unless that would open the checkout or git to them.
pub fn writable(typed: &str, checkout: &Path) -> Result<PathBuf> {
    let path = files::resolve(&checkout.join(expand(typed)?));
    let git = git_folder(checkout);
    let opened = if files::resolve(checkout).starts_with(&path) {
        "your checkout"
    } else if git.starts_with(&path) || path.starts_with(&git) || path == files::resolve(&checkout.join(".git")) {
        "the repository's .git"
    } else {
        return Ok(path);
    };
    Err(Error::input(format!("the writable folder `{typed}` would let jobs write to {opened}"))
        .hint("Name a narrower folder, such as the cache that the build needs."))
}

/// A linked worktree's `.git` is a file that leads to the folder which all worktrees share.
fn git_folder(checkout: &Path) -> PathBuf {
    let read = |file: PathBuf| std::fs::read_to_string(file).unwrap_or_default();
    let link = read(checkout.join(".git"));
    let own = checkout.join(link.trim_end().strip_prefix("gitdir: ").unwrap_or(".git"));
    files::resolve(&own.join(read(own.join("commondir")).trim_end()))
}
