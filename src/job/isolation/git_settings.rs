//! The git configuration of a job: no credentials, and no push to the repository's remotes.

use std::path::Path;

use super::{get_path_variable, is_readable};
use crate::engine::SandboxSettings;
use crate::job::Variables;

/// Replaces a remote's URL in a push. Git then fails with "protocol '…' is not supported".
const REFUSED_URL_PREFIX: &str = "takim jobs cannot push to the remotes of the repository://";

type GitSetting = (String, String);

/// Adds the settings to `variables` as `GIT_CONFIG_*`, which take precedence over every configuration file.
pub(super) fn add_git_settings(
    variables: &mut Variables,
    repository: Option<&git2::Repository>,
    owner_variables: &Variables,
    settings: &SandboxSettings,
    temp_directory: &Path,
) {
    // The repository is read-only to a job, and LFS writes there even for `git diff`.
    let mut git_settings = vec![("lfs.storage".to_owned(), temp_directory.join("lfs").to_string_lossy().into_owned())];
    let entries = repository.map(read_config_entries).unwrap_or_default();
    git_settings.extend(build_push_rewrites(&entries));
    if !are_git_credentials_readable(owner_variables, settings) {
        // An empty value resets the list, including the helpers of single URLs.
        git_settings.extend(["credential.helper", "core.askPass"].map(|key| (key.to_owned(), String::new())));
        let header_keys = entries.iter().map(|(key, _)| key).filter(|key| key.ends_with(".extraheader"));
        git_settings.extend(header_keys.map(|key| (key.clone(), String::new())));
    }
    // The signing key is hidden, so a test suite could not commit in its own repositories.
    let signing_keys = entries.iter().map(|(key, _)| key).filter(|key| key.ends_with(".gpgsign"));
    git_settings.extend(signing_keys.map(|key| (key.clone(), "false".to_owned())));

    variables.remove("SSH_ASKPASS");
    variables.insert("GIT_TERMINAL_PROMPT".into(), "0".into());
    variables.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
    variables.insert("GIT_CONFIG_COUNT".into(), git_settings.len().to_string());
    for (index, (key, value)) in git_settings.into_iter().enumerate() {
        variables.insert(format!("GIT_CONFIG_KEY_{index}"), key);
        variables.insert(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
}

/// Returns whether the owner has opened a store that a credential helper reads, as private dependencies need.
fn are_git_credentials_readable(owner_variables: &Variables, settings: &SandboxSettings) -> bool {
    let stores = [".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli"];
    let home_directory = get_path_variable(owner_variables, "HOME");
    home_directory.is_some_and(|home| stores.iter().any(|store| is_readable(settings, &home.join(store))))
}

/// Returns the entries of every configuration level, with section and variable names in lower case.
fn read_config_entries(repository: &git2::Repository) -> Vec<GitSetting> {
    let mut entries = Vec::new();
    let result = repository.config().and_then(|config| {
        config.entries(None)?.for_each(|entry| {
            let value = if entry.has_value() { entry.value_bytes() } else { b"true" };
            let key = String::from_utf8_lossy(entry.name_bytes()).into_owned();
            entries.push((key, String::from_utf8_lossy(value).into_owned()));
        })
    });
    if let Err(error) = result {
        tracing::warn!("cannot read the git configuration for a job's sandbox: {error}");
    }
    entries
}

/// Returns the settings that make a push to any remote in `entries` fail, by name or by URL.
///
/// They match URLs and not names, so that a test suite can push to an `origin` of its own.
fn build_push_rewrites(entries: &[GitSetting]) -> Vec<GitSetting> {
    let mut rewrites = Vec::new();
    for (key, url) in entries.iter().filter(|(key, _)| key.starts_with("remote.")) {
        // A relative path would also match a test suite's own remotes. The write rules protect its target.
        if !url.contains(':') && !url.starts_with('/') {
            continue;
        }
        if key.ends_with(".url") {
            rewrites.push((format!("url.{REFUSED_URL_PREFIX}.pushInsteadOf"), url.clone()));
        } else if key.ends_with(".pushurl") {
            // Git does not apply `pushInsteadOf` to an explicit push URL.
            rewrites.push((format!("url.{REFUSED_URL_PREFIX}.insteadOf"), url.clone()));
        }
    }
    rewrites
}
