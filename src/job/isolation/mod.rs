//! Building a job's sandbox policy from the plan's settings and the owner's environment.

mod credential_paths;
mod git_settings;
mod installed_assets;
mod npmrc;
mod planning;

use std::path::{Path, PathBuf};

pub use credential_paths::list_credential_paths;
pub use planning::{list_sandbox_warnings, select_secret_files};

use super::{Job, Site, Variables};
use crate::engine::SandboxSettings;
use crate::error::Result;
use crate::home::Home;
use crate::platform::sandbox::{self, SandboxMode, SandboxPolicy};
use crate::{files, process};

/// Returns the policy of the confined `job`, and adds to `variables` what makes its tools work under that policy.
pub(super) fn prepare_sandbox(
    site: &Site,
    job: &Job,
    temp_directory: &Path,
    variables: &mut Variables,
) -> Result<SandboxPolicy> {
    let settings = &site.sandbox;
    let mode = sandbox::detect_mode();
    // A worker may have rewritten its worktree's `.git`. Only checks run without a checkout, in a restored worktree.
    let repository = git2::Repository::open(site.checkout.as_ref().unwrap_or(&job.worktree)).ok();
    let git_directory = repository.as_ref().map(|repository| repository.commondir().to_owned());

    let mut hidden = list_credential_paths(&site.variables, settings);
    if job.variables.contains_key("CLAUDE_CONFIG_DIR") {
        // Claude Code's own home links to it, for the owner's settings.
        hidden.retain(|path| !path.ends_with(".claude.json"));
    }
    hidden.extend(npmrc::redirect_user_config(variables, settings, temp_directory)?);
    hidden.extend(site.env_files.iter().chain(&settings.secret_files).cloned());
    if mode == SandboxMode::Namespaces {
        hidden.extend(credential_paths::list_service_sockets(&site.variables));
    }
    hidden.retain(|path| path.exists() && !is_readable(settings, path));

    let mut watched = Vec::new();
    if mode == SandboxMode::LandlockOnly {
        watched.extend(get_path_variable(&site.variables, "HOME"));
        watched.extend(site.checkout.iter().chain(&git_directory).chain(&hidden).cloned());
    }
    hidden.extend(list_state_directories(site));

    let mut readable = vec![job.folder.clone(), job.worktree.clone()];
    readable.extend(site.checkout.iter().chain(&git_directory).chain(&settings.readable).cloned());
    readable.extend(process::installed_program());

    git_settings::add_git_settings(variables, repository.as_ref(), &site.variables, settings, temp_directory);
    installed_assets::link_installed_assets(variables, &site.variables, settings, &site.caches.join(job.cache))?;
    let host_ports = settings.host_ports.clone();
    Ok(SandboxPolicy { mode, hidden, readable, watched, network: settings.network, host_ports })
}

/// Returns whether `[sandbox] readable` names `path` or a directory above it.
pub fn is_readable(settings: &SandboxSettings, path: &Path) -> bool {
    settings.readable.iter().any(|readable| files::resolve(path).starts_with(files::resolve(readable)))
}

/// Returns the absolute path that the variable `name` holds.
fn get_path_variable(variables: &Variables, name: &str) -> Option<PathBuf> {
    variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Returns the directories that hold the state of every repository's runs.
fn list_state_directories(site: &Site) -> Vec<PathBuf> {
    let home_directory = get_path_variable(&site.variables, "HOME");
    let default_root = home_directory.as_ref().map(|home| home.join(".local/state/takim"));
    let mut directories = Vec::from_iter(site.caches.parent().map(Path::to_owned).into_iter().chain(default_root));
    let Ok(root) = Home::all() else { return directories };
    // `TAKIM_HOME` may name a directory that also holds the owner's toolchains, such as a scratch volume.
    let program_directories = site.variables.get("PATH").into_iter().flat_map(std::env::split_paths);
    let mut owner_paths = program_directories.chain(home_directory).chain(site.checkout.clone());
    if owner_paths.any(|path| path.starts_with(&root)) {
        directories.extend(files::entries(&root).map(|entry| entry.path()).filter(|path| is_state_directory(path)));
    } else {
        directories.push(root);
    }
    directories
}

fn is_state_directory(path: &Path) -> bool {
    path.ends_with("guests") || Home::at(path.to_owned()).journal().exists()
}
