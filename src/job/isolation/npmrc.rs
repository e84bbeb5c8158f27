//! The owner's `.npmrc`, which holds both mirror settings that jobs need and publishing tokens that they must not have.

use std::path::{Path, PathBuf};

use super::{get_path_variable, is_readable};
use crate::engine::SandboxSettings;
use crate::error::{Context, Result};
use crate::job::Variables;

const CONFIG_VARIABLES: [&str; 2] = ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"];
const CREDENTIAL_KEYS: [&str; 3] = ["_authToken", "_auth", "_password"];
/// A token for one of these is for publishing, or is a forge's.
const PUBLIC_REGISTRIES: [&str; 3] = ["registry.npmjs.org", "registry.yarnpkg.com", "npm.pkg.github.com"];

/// If the owner's `.npmrc` has publishing tokens, points `variables` at a copy without them and returns its path.
pub(super) fn redirect_user_config(
    variables: &mut Variables,
    settings: &SandboxSettings,
    temp_directory: &Path,
) -> Result<Option<PathBuf>> {
    let named_path = CONFIG_VARIABLES.iter().find_map(|name| get_path_variable(variables, name));
    let owner_path = named_path.or_else(|| Some(get_path_variable(variables, "HOME")?.join(".npmrc")));
    let Some(owner_path) = owner_path.filter(|path| path.is_file() && !is_readable(settings, path)) else {
        return Ok(None);
    };
    let content = String::from_utf8_lossy(&std::fs::read(&owner_path).unwrap_or_default()).into_owned();
    let filtered_content = remove_publishing_tokens(&content);
    if filtered_content == content {
        return Ok(None);
    }
    let copy_path = temp_directory.join("npmrc");
    // An earlier command of this job may have left a link there.
    crate::files::remove(&copy_path)?;
    std::fs::write(&copy_path, filtered_content).cannot(format_args!("write {}", copy_path.display()))?;
    variables.extend(CONFIG_VARIABLES.map(|name| (name.to_owned(), copy_path.to_string_lossy().into_owned())));
    Ok(Some(owner_path))
}

/// Keeps references to variables, and the credentials of private registries that `content` installs from.
fn remove_publishing_tokens(content: &str) -> String {
    let settings = content.lines().filter_map(|line| line.split_once('='));
    let registry_urls = settings.filter(|(key, _)| key.trim().ends_with("registry")).map(|(_, url)| url);
    let mirror_hosts =
        Vec::from_iter(registry_urls.filter_map(get_host).filter(|host| !PUBLIC_REGISTRIES.contains(host)));
    let is_publishing_token = |line: &str| {
        let Some((key, value)) = line.split_once('=') else { return false };
        let is_credential = CREDENTIAL_KEYS.iter().any(|suffix| key.trim().ends_with(suffix));
        let is_for_mirror = get_host(key).is_some_and(|host| mirror_hosts.contains(&host));
        is_credential && !is_for_mirror && !value.contains("${")
    };
    content.split_inclusive('\n').filter(|line| !is_publishing_token(line)).collect()
}

fn get_host(url: &str) -> Option<&str> {
    url.split_once("//")?.1.trim().split(['/', '"']).next()
}

#[cfg(test)]
mod tests {
    use super::remove_publishing_tokens;

    #[test]
    fn only_mirror_credentials_and_variable_references_are_kept() {
        let kept = "registry=https://mirror.invalid/npm/\n//mirror.invalid/npm/:_authToken=made-up-1\n\
                    @scope:registry=https://npm.pkg.github.com\n//other.invalid/:_authToken=${NPM_TOKEN}\n";
        let removed = "//registry.npmjs.org/:_authToken=made-up-2\n//npm.pkg.github.com/:_authToken = made-up-3\n\
                       //unused.invalid/:_password=made-up-4\n_auth=made-up-5";
        assert_eq!(remove_publishing_tokens(&format!("{kept}{removed}")), kept);
    }
}
