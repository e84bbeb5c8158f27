//! The environment of checks and hardware gates, which keeps what one of them leaves from reaching a clean one.

use std::path::{Path, PathBuf};

use super::Variables;
use crate::error::Result;
use crate::{files, git};

/// The directories under `XDG_CACHE_HOME` that hold downloads, or output that is keyed by the content of its inputs.
const CONTENT_STORES: [&str; 22] = [
    "go-build",
    "uv",
    "pip",
    "pypoetry",
    "pdm",
    "pipenv",
    "virtualenv",
    "pre-commit",
    "yarn",
    "pnpm",
    "node",
    "node-gyp",
    "deno",
    "composer",
    "ccache",
    "sccache",
    "zig",
    "ms-playwright",
    "puppeteer",
    "Cypress",
    "huggingface",
    "torch",
];
/// These would put the build outside the worktree, where a clean checkout does not remove it.
const BUILD_DIRECTORY_VARIABLES: [&str; 4] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "UV_PROJECT_ENVIRONMENT"];

pub(super) fn keep_builds_in_worktree(variables: &mut Variables) {
    variables.retain(|name, _| !BUILD_DIRECTORY_VARIABLES.contains(&name.as_str()));
    for name in ["POETRY_VIRTUALENVS_IN_PROJECT", "PIPENV_VENV_IN_PROJECT"] {
        variables.insert(name.to_owned(), "true".to_owned());
    }
}

/// Points `XDG_CACHE_HOME` at the cache directory of `worktree`, and returns that directory. The content stores in it
/// are links into the directory that the variable named before.
pub(super) fn redirect_cache_home(variables: &mut Variables, worktree: &Path) -> Result<PathBuf> {
    let own_directory = git::get_cache_directory(worktree);
    files::private_folder(&own_directory)?;
    let replaced = variables.insert("XDG_CACHE_HOME".to_owned(), own_directory.to_string_lossy().into_owned());
    if let Some(shared_directory) = replaced.map(PathBuf::from) {
        for name in CONTENT_STORES.into_iter().filter(|name| !own_directory.join(name).exists()) {
            files::private_folder(&shared_directory.join(name))?;
            files::link(&shared_directory.join(name), &own_directory.join(name))?;
        }
    }
    Ok(own_directory)
}
