//! Telling secrets from other text: in the environment, in a worker's files and in logs.

mod credential_files;
mod env_file;
mod mask;
mod shapes;

use std::sync::LazyLock;

use regex::bytes::Regex;

pub use env_file::{env_files, is_env_file};
pub use mask::Mask;

/// Only shapes that their issuers document, since a false alarm holds a task for the night.
const SHAPES: [(&str, &str); 11] = [
    ("a private key", r"-----BEGIN (?:[A-Z0-9]+ )*PRIVATE KEY(?: BLOCK)?-----\s*\S{0,200}"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{30,255}|github_pat_\w{40,255})"),
    ("a GitLab token", r"\bglpat-[\w-]{20,255}"),
    ("an Anthropic key", r"\bsk-ant-[\w-]{20,255}"),
    ("an OpenAI key", r"\bsk-(?:(?:proj|svcacct|admin)-[\w-]{20,255}|[A-Za-z0-9]{32,255})"),
    ("a Slack token", r"\bxox[abprs]-[0-9]{6,20}-[\w-]{10,255}"),
    ("a Google key", r"\bAIza[\w-]{35}"),
    ("a Stripe key", r"\b[sr]k_live_[A-Za-z0-9]{20,255}"),
    ("a package registry token", r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,255})"),
    ("a Hugging Face token", r"\bhf_[A-Za-z]{34}\b"),
];

static KNOWN: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    SHAPES.iter().map(|(what, shape)| (*what, Regex::new(&format!("(?-u){shape}")).expect("a valid pattern"))).collect()
});

/// Whether a variable's value must stay out of the journal.
pub fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = ["KEY", "KEYS", "PASS", "PAT", "AUTH", "DSN", "COOKIE", "HEADERS", "PRIVATE"];
    let parts = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "WEBHOOK", "_PWD"];
    let by_name = name.split('_').any(|word| words.contains(&word)) || parts.iter().any(|part| name.contains(part));
    // `SSH_KEY_FILE=/etc/key` and `MAX_TOKENS=4096` are settings, and a run should not pause for the lack of one.
    let is_setting = (value.starts_with('/')
        && ["_FILE", "_PATH", "_DIR", "_SOCK"].iter().any(|end| name.ends_with(end)))
        || is_public(&name, value)
        || matches!(value, "" | "0" | "1" | "true" | "false")
        || (name.ends_with("TOKENS") && value.bytes().all(|byte| byte.is_ascii_digit()));
    let has_login = logins(value).next().is_some() || passwords(value).next().is_some();
    (by_name && !is_setting) || has_login || (value.len() >= 20 && has_known_shape(value))
}

/// `AUTH_URL` says where to log in, and anyone may see `STRIPE_PUBLIC_KEY`. A webhook's address is its secret.
fn is_public(name: &str, value: &str) -> bool {
    let is_address = ["_URL", "_URI", "_ENDPOINT", "_HOST", "_DOMAIN"].iter().any(|end| name.ends_with(end));
    let has_key = value.contains('?') || value.split(['/', '.']).any(|part| part.len() >= 16);
    let is_open = name.ends_with("_KEY") && name.split('_').any(|word| word == "PUBLIC" || word == "PUBLISHABLE");
    let is_closed = ["WEBHOOK", "SECRET", "PRIVATE", "PASS"].iter().any(|part| name.contains(part));
    (is_open || (is_address && !has_key)) && !is_closed
}

/// What stands before the `@` in URLs.
fn logins(value: &str) -> impl Iterator<Item = &str> {
    value.split("://").skip(1).filter_map(|rest| Some(rest.split('/').next()?.rsplit_once('@')?.0))
}

/// Those in URLs, and in settings such as `?token=…` and `;Password=…`.
fn passwords(value: &str) -> impl Iterator<Item = &str> {
    let settings = value.split(['?', '&', ';', ' ']).filter_map(|setting| setting.split_once('='));
    let ends = ["token", "password", "secret", "apikey", "api_key", "api-key", "accountkey"];
    let named = settings.filter(move |(name, _)| ends.iter().any(|end| name.to_ascii_lowercase().ends_with(end)));
    let in_urls = logins(value).filter_map(|login| login.split_once(':'));
    in_urls.chain(named).map(|(_, password)| password).filter(|password| !password.is_empty())
}

/// The starts spare nearly every command the cost of compiling the shapes.
fn has_known_shape(value: &str) -> bool {
    let starts = "-----BEGIN AKIA ASIA gh github_pat glpat sk- xox AIza sk_ rk_ npm_ pypi- hf_";
    let mut words = value.split([' ', '=', '"', '\'', ',']);
    words.any(|word| starts.split(' ').any(|start| word.starts_with(start)))
        && KNOWN.iter().any(|(_, shape)| shape.is_match(value.as_bytes()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn secrets_are_told_from_settings() {
        let token = format!("ghp_{}", "a1".repeat(18));
        let secrets = [
            ("ANTHROPIC_API_KEY", "x"),
            ("PGPASSWORD", "x"),
            ("PUBLIC_DB_PASSWORD", "x"),
            ("GITHUB_PUBLIC_TOKEN", "x"),
            ("AUTH_URL", "https://host/v2/0123456789abcdef"),
            ("SLACK_WEBHOOK_URL", "https://host/a/b"),
            ("AUTH_URL", "https://me:pw@host"),
            ("DB", "postgres://a:b@c/d"),
            ("X", &token),
            ("CURL_ARGS", &format!("-H 'Authorization: Bearer {token}'")),
            ("DB", "Server=a;Password=b"),
            ("AWS_SECRET_ACCESS_KEY", "/abc"),
        ];
        let settings = [
            ("PATH", "/bin"),
            ("PWD", "/a"),
            ("MAX_THINKING_TOKENS", "4096"),
            ("KEY_FILE", "/k"),
            ("AUTH_URL", "http://localhost:3000"),
            ("NEXT_PUBLIC_MAP_KEY", "x"),
            ("GIT_AUTHOR_NAME", "A"),
            ("U", "https://a/b@c"),
        ];
        assert!(secrets.iter().all(|(name, value)| is_secret(name, value)));
        assert_eq!(settings.iter().find(|(name, value)| is_secret(name, value)), None);
    }

    #[test]
    fn only_a_secret_that_was_not_there_before_is_found() {
        let mask = Mask::of(&BTreeMap::from([("MY_TOKEN".into(), "hunter2-hunter2".into())]));
        let key = format!("id = AKIA{}\n", "Q7".repeat(8));
        assert_eq!(mask.find_new(key.as_bytes(), |_| false).unwrap(), "an AWS access key");
        assert_eq!(mask.find_new(key.as_bytes(), |_| true), None);
        assert_eq!(mask.find_new(b"x hunter2-hunter2", |_| false).unwrap(), "the value of $MY_TOKEN");
        assert_eq!(mask.find_new(b"task-manager-for-all-the-things-you-do", |_| false), None);
        assert_eq!(mask.apply("a hunter2-hunter2 b"), "a [$MY_TOKEN] b");
    }
}
