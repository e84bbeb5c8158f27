//! The usual locations of the owner's credentials.

use std::path::PathBuf;

use super::get_path_variable;
use crate::engine::SandboxSettings;
use crate::files;
use crate::job::Variables;

/// Credential stores under one base directory.
struct StoreGroup {
    /// The variable that moves the base directory.
    variable: &'static str,
    /// The base directory's default location in `$HOME`.
    default_directory: &'static str,
    paths: &'static [&'static str],
}

const STORE_GROUPS: [StoreGroup; 8] = [
    StoreGroup {
        variable: "HOME",
        default_directory: "",
        paths: &[
            ".ssh",
            ".gnupg",
            ".password-store",
            ".pki",
            ".netrc",
            ".git-credentials",
            ".git-credential-cache",
            ".aws",
            ".azure",
            ".kube",
            ".oci",
            ".boto",
            ".s3cfg",
            ".docker/config.json",
            ".vault-token",
            ".terraform.d/credentials.tfrc.json",
            ".pulumi/credentials.json",
            ".databrickscfg",
            ".kaggle",
            ".pgpass",
            ".my.cnf",
            ".pypirc",
            ".gem/credentials",
            ".m2/settings-security.xml",
            ".gradle/gradle.properties",
            ".composer/auth.json",
            ".huggingface/token",
            ".mozilla",
            ".thunderbird",
            "snap/firefox",
            "snap/chromium",
            ".var/app",
            ".claude.json",
            ".gemini/oauth_creds.json",
            ".gemini/mcp-oauth-tokens.json",
            ".gemini/.env",
            ".qwen/oauth_creds.json",
            ".qwen/.env",
            ".copilot",
        ],
    },
    StoreGroup {
        variable: "XDG_CONFIG_HOME",
        default_directory: ".config",
        paths: &[
            "anthropic",
            "takim/secrets",
            "git/credentials",
            "gh",
            "hub",
            "glab-cli",
            "tea",
            "gcloud",
            "doctl",
            "rclone",
            "op",
            "sops/age",
            "containers/auth.json",
            "pypoetry/auth.toml",
            "composer/auth.json",
            "google-chrome",
            "chromium",
            "BraveSoftware",
            "microsoft-edge",
            "vivaldi",
            "mozilla",
            "github-copilot",
            "cursor/auth.json",
        ],
    },
    StoreGroup {
        variable: "XDG_DATA_HOME",
        default_directory: ".local/share",
        paths: &["keyrings", "kwalletd", "python_keyring", "gem/credentials", "uv/credentials", "opencode/auth.json"],
    },
    StoreGroup {
        variable: "XDG_CACHE_HOME",
        default_directory: ".cache",
        paths: &["git/credential", "huggingface/token", "huggingface/stored_tokens"],
    },
    StoreGroup { variable: "HF_HOME", default_directory: ".cache/huggingface", paths: &["token", "stored_tokens"] },
    StoreGroup { variable: "CARGO_HOME", default_directory: ".cargo", paths: &["credentials", "credentials.toml"] },
    StoreGroup {
        variable: "CLAUDE_CONFIG_DIR",
        default_directory: ".claude",
        paths: &[".credentials.json", ".claude.json", "backups"],
    },
    StoreGroup {
        variable: "CODEX_HOME",
        default_directory: ".codex",
        paths: &["auth.json", ".credentials.json", ".env", "secrets"],
    },
];

/// The file names of the agent CLIs' logins. Backups beside them start with the same names.
const LOGIN_FILE_NAMES: [&str; 2] = [".credentials.json", "auth.json"];

/// Variables whose value is a credential store, or a list of them.
const STORE_VARIABLES: [&str; 14] = [
    "ANTHROPIC_CONFIG_DIR",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "GH_CONFIG_DIR",
    "GLAB_CONFIG_DIR",
    "GNUPGHOME",
    "PASSWORD_STORE_DIR",
    "NETRC",
    "PGPASSFILE",
    "HF_TOKEN_PATH",
];

/// Sockets in `XDG_RUNTIME_DIR` whose servers hold keys, or run commands outside the sandbox.
const RUNTIME_SOCKETS: [&str; 9] =
    ["bus", "systemd", "keyring", "gcr", "gnupg", "openssh_agent", "ssh-agent.socket", "docker.sock", "podman"];

/// Returns where the owner of `variables` may keep credentials. The paths need not exist.
///
/// A store that a variable names is left out if `settings.secrets` passes that variable to jobs.
pub fn list_credential_paths(variables: &Variables, settings: &SandboxSettings) -> Vec<PathBuf> {
    let home_directory = get_path_variable(variables, "HOME");
    let mut paths = Vec::new();
    for group in &STORE_GROUPS {
        let default_directory = home_directory.as_ref().map(|home| home.join(group.default_directory));
        for directory in default_directory.into_iter().chain(get_path_variable(variables, group.variable)) {
            paths.extend(group.paths.iter().map(|path| directory.join(path)));
        }
    }
    for entry in crate::agent::owners_homes(variables).iter().flat_map(|directory| files::entries(directory)) {
        let file_name = entry.file_name().to_string_lossy().into_owned();
        if LOGIN_FILE_NAMES.iter().any(|login_name| file_name.starts_with(login_name)) {
            paths.push(entry.path());
        }
    }
    let withheld_names = STORE_VARIABLES.iter().filter(|name| !settings.secrets.iter().any(|secret| secret == *name));
    let named_paths = withheld_names.filter_map(|name| variables.get(*name)).flat_map(std::env::split_paths);
    let contains_home = |path: &PathBuf| home_directory.as_ref().is_some_and(|home| home.starts_with(path));
    paths.extend(named_paths.filter(|path| path.is_absolute() && !contains_home(path)));
    paths.sort();
    paths.dedup();
    paths
}

/// Returns the usual sockets of services that would act for a job. Landlock closes them only from Linux 7.1 on.
pub(super) fn list_service_sockets(variables: &Variables) -> Vec<PathBuf> {
    let user_id = rustix::process::geteuid().as_raw();
    let runtime_directory =
        get_path_variable(variables, "XDG_RUNTIME_DIR").unwrap_or_else(|| format!("/run/user/{user_id}").into());
    let mut paths = Vec::from(RUNTIME_SOCKETS.map(|name| runtime_directory.join(name)));
    paths.extend(["/run/docker.sock".into(), format!("/tmp/tmux-{user_id}").into()]);
    paths
}
