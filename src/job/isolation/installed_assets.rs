//! Making the browsers and models that the owner has installed visible in a job's own cache directory.

use std::path::Path;

use super::{get_path_variable, is_readable};
use crate::engine::SandboxSettings;
use crate::error::Result;
use crate::files;
use crate::job::Variables;

/// The directories under `XDG_CACHE_HOME` in which each entry is one installed asset.
const ASSET_DIRECTORIES: [&str; 9] = [
    "ms-playwright",
    "ms-playwright-go",
    "Cypress",
    "huggingface/hub",
    "torch/hub",
    "torch/hub/checkpoints",
    "torch/sentence_transformers",
    "whisper",
    "clip",
];

/// Links each of the owner's assets into the job's `XDG_CACHE_HOME`, which is under `cache_directory`.
///
/// The directories that hold the links stay writable, so that a job can install other versions beside them.
pub(super) fn link_installed_assets(
    variables: &mut Variables,
    owner_variables: &Variables,
    settings: &SandboxSettings,
    cache_directory: &Path,
) -> Result<()> {
    let default_cache = || Some(get_path_variable(owner_variables, "HOME")?.join(".cache"));
    let owner_cache = get_path_variable(owner_variables, "XDG_CACHE_HOME").or_else(default_cache);
    let Some((owner_cache, job_cache)) = owner_cache.zip(get_path_variable(variables, "XDG_CACHE_HOME")) else {
        return Ok(());
    };
    let Ok(relative_cache) = job_cache.strip_prefix(cache_directory) else { return Ok(()) };
    for directory in ASSET_DIRECTORIES.iter().filter(|directory| owner_cache.join(directory).is_dir()) {
        // A job may have replaced a directory on the way with a link. Another job may be creating it right now.
        let create_directory = || files::real_folder(cache_directory, &relative_cache.join(directory));
        create_directory().or_else(|_| create_directory())?;
        link_entries(&owner_cache.join(directory), &job_cache.join(directory));
    }

    // huggingface_hub fails on a token file that exists and cannot be read.
    let hub_directory = get_path_variable(owner_variables, "HF_HOME").unwrap_or(owner_cache.join("huggingface"));
    let token_path = get_path_variable(owner_variables, "HF_TOKEN_PATH").unwrap_or(hub_directory.join("token"));
    if token_path.exists() {
        let is_allowed = is_readable(settings, &token_path) || settings.secrets.contains(&"HF_TOKEN_PATH".into());
        let path = if is_allowed { token_path } else { job_cache.join("huggingface/token") };
        variables.insert("HF_TOKEN_PATH".into(), path.to_string_lossy().into_owned());
    }
    Ok(())
}

/// Failures are ignored: the job then downloads that asset itself.
fn link_entries(owner_directory: &Path, job_directory: &Path) {
    for entry in files::entries(job_directory) {
        let is_uninstalled = |target: &Path| target.starts_with(owner_directory) && !target.exists();
        if entry.path().read_link().is_ok_and(|target| is_uninstalled(&target)) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
    for entry in files::entries(owner_directory) {
        let name = entry.file_name();
        // Lock files and indexes must stay the job's own, since it writes them.
        let is_bookkeeping = name.as_encoded_bytes().starts_with(b".")
            || ["__dirlock", "checkpoints", "trusted_list", "version.txt"].iter().any(|written| name == *written);
        if !is_bookkeeping {
            let _ = std::os::unix::fs::symlink(entry.path(), job_directory.join(name));
        }
    }
}
