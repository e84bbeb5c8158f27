//! Reads the secret values in the owner's credential files, so that they can be redacted and kept out of commits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use rustix::fs::OFlags;

use super::passwords;
use crate::{files, text};

const MAX_FILE_BYTES: u64 = 256 << 10;

/// Relative to the home directory. Of a directory, the files directly in it are read.
const CREDENTIAL_PATHS: [&str; 32] = [
    ".aws/cli/cache",
    ".aws/credentials",
    ".aws/sso/cache",
    ".azure/msal_token_cache.json",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/.credentials.json",
    ".codex/auth.json",
    ".config/anthropic/credentials",
    ".config/containers/auth.json",
    ".config/gcloud/application_default_credentials.json",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".config/glab-cli/config.yml",
    ".config/pip/pip.conf",
    ".config/takim/secrets",
    ".docker/config.json",
    ".gem/credentials",
    ".git-credentials",
    ".gradle/gradle.properties",
    ".kube/config",
    ".m2/settings.xml",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
];

/// Each variable, and the prefix of `CREDENTIAL_PATHS` that it relocates.
const RELOCATIONS: [(&str, &str); 9] = [
    ("ANTHROPIC_CONFIG_DIR", ".config/anthropic"),
    ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ("CARGO_HOME", ".cargo"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("GH_CONFIG_DIR", ".config/gh"),
    ("KUBECONFIG", ".kube/config"),
    ("NETRC", ".netrc"),
    ("XDG_CONFIG_HOME", ".config"),
];

/// A secret's key and its value in INI, TOML, YAML, JSON or XML. The key ends with the word, unlike `token_type`.
static SECRET_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r#"(?i-u:token|secret|password|passphrase|auth|(?:api|access|secret)[_-]?key|key-data)"?[ \t]*[=:>][ \t]*["']?([^ \t\r\n"'<]+)"#,
    )
});

/// Returns each secret value with the label of its file, such as `~/.netrc`. `variables` locate the files.
pub fn read_credential_values(variables: &BTreeMap<String, String>) -> Vec<(String, String)> {
    let get_path = |name: &str| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut values = Vec::new();
    for relative_path in CREDENTIAL_PATHS {
        let relocated_paths = RELOCATIONS.iter().filter_map(|(name, prefix)| {
            let suffix = Path::new(relative_path).strip_prefix(prefix).ok()?;
            Some(get_path(name)?.components().chain(suffix.components()).collect::<PathBuf>())
        });
        let paths = get_path("HOME").map(|home| home.join(relative_path)).into_iter().chain(relocated_paths);
        for path in paths.flat_map(|path| files::entries(&path).map(|entry| entry.path()).chain([path])) {
            let bytes = files::open_regular(&path, OFlags::empty());
            let Ok(bytes) = bytes.and_then(|file| files::last_bytes(&file, MAX_FILE_BYTES)) else { continue };
            let content = String::from_utf8_lossy(&bytes);
            let parsed = parse_values(relative_path, &content);
            values.extend(parsed.into_iter().map(|value| (format!("~/{relative_path}"), value.to_owned())));
        }
    }
    values
}

fn parse_values<'a>(relative_path: &str, content: &'a str) -> Vec<&'a str> {
    let mut values: Vec<&str> = match relative_path {
        ".ssh" => return parse_key_lines(content),
        ".netrc" => {
            let words: Vec<&str> = content.split_whitespace().collect();
            words.windows(2).filter(|pair| pair[0] == "password").map(|pair| pair[1].trim_matches('"')).collect()
        }
        ".pgpass" => content.lines().filter_map(|line| line.splitn(5, ':').nth(4)).collect(),
        ".vault-token" | ".cache/huggingface/token" => vec![content.trim()],
        _ => {
            let settings = SECRET_SETTING.captures_iter(content).filter_map(|captures| captures.get(1));
            let settings = settings.map(|value| value.as_str()).filter(|value| !value.contains("://"));
            settings.chain(content.lines().filter(|line| line.contains("://")).flat_map(passwords)).collect()
        }
    };
    // `${NPM_TOKEN}` refers to a variable.
    values.retain(|value| !value.starts_with('$'));
    values
}

/// Returns the body of a private key without its first line, which all keys of one type may share.
fn parse_key_lines(content: &str) -> Vec<&str> {
    if !content.contains("PRIVATE KEY-----") {
        return Vec::new();
    }
    content.lines().filter(|line| line.len() >= 32 && !line.contains([' ', '-'])).skip(1).collect()
}

#[cfg(test)]
mod tests {
    use super::parse_values;

    #[test]
    fn each_format_yields_its_secrets_and_no_other_setting() {
        let cases = [
            (".netrc", "machine a.invalid login owner password value-1\n"),
            (".pgpass", "host:5432:app:owner:value-1\n"),
            (".git-credentials", "https://owner:value-1@git.invalid\n"),
            (".aws/credentials", "[default]\nregion = eu-west-1\naws_secret_access_key = value-1\n"),
            (".npmrc", "//a.invalid/:_authToken=value-1\n//b.invalid/:_authToken=${NPM_TOKEN}\n"),
            (".codex/auth.json", r#"{"token_type":"Bearer","auth_mode":"chatgpt","refresh_token":"value-1"}"#),
            (".m2/settings.xml", "<username>owner</username><password>value-1</password>"),
            (".kube/config", "server: https://a.invalid\nuser:\n  client-key-data: value-1\n"),
        ];
        for (relative_path, content) in cases {
            assert_eq!(parse_values(relative_path, content), ["value-1"], "{relative_path}");
        }
    }
}
