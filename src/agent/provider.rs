//! What a CLI needs for the owner's model provider besides its own login file. Only that agent's jobs get it.

use std::path::PathBuf;

use super::{Env, cli};
use crate::engine::AgentKind;

const AWS_VARIABLES: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
];

#[derive(Debug, Default)]
pub struct Provider {
    /// The names of the secret variables that it logs in with.
    pub variables: Vec<String>,
    pub readable_paths: Vec<PathBuf>,
    /// Where it saves renewed tokens.
    pub writable_paths: Vec<PathBuf>,
    /// The owner's helper commands, each with the name of its setting.
    pub(super) helpers: Vec<(&'static str, String)>,
    /// Set if it logs in to AWS.
    pub(super) aws_config: Option<PathBuf>,
    pub(super) aws_profile: Option<String>,
    /// A directory within `writable_paths` whose files are logins, and are backed up before a job starts.
    pub(super) login_directory: Option<PathBuf>,
}

/// Returns the provider that `env` and the owner's settings select. All its paths exist.
pub fn find_provider(kind: AgentKind, env: &Env) -> Provider {
    let mut provider = cli(kind).map(|cli| (cli.find_provider)(env)).unwrap_or_default();
    provider.readable_paths.retain(|path| path.exists());
    provider.writable_paths.retain(|path| path.is_dir());
    provider
}

/// Returns the absolute path in the variable `name`, or else `default_path` within the home directory.
pub(super) fn resolve_path(env: &Env, name: &str, default_path: &str) -> Option<PathBuf> {
    let get_path = |name: &str| env.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    get_path(name).or_else(|| Some(get_path("HOME")?.join(default_path)))
}

impl Provider {
    pub(super) fn add_aws(&mut self, env: &Env) {
        self.variables.extend(AWS_VARIABLES.map(String::from));
        self.aws_config = resolve_path(env, "AWS_CONFIG_FILE", ".aws/config");
        self.readable_paths.extend(self.aws_config.clone());
        self.readable_paths.extend(resolve_path(env, "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"));
        self.readable_paths.extend(resolve_path(env, "AWS_WEB_IDENTITY_TOKEN_FILE", ".aws/web-identity"));
        if let Some(directory) = resolve_path(env, "", ".aws") {
            self.writable_paths.extend(["sso/cache", "login/cache"].map(|cache| directory.join(cache)));
        }
    }
}
