//! What a job's environment is: the approving client's, less what would let it act as the owner.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::tools::CACHES;
use crate::engine::Environment;
use crate::secret::{self, Mask};
use crate::{agent, files, git};

pub type Variables = BTreeMap<String, String>;

/// A secret is a forge's token if its name has one of these words and says so, or its value one of these starts.
const FORGES: [&str; 5] = ["GH", "GITHUB", "GITLAB", "GLAB", "GITEA"];
const FORGE_TOKENS: [&str; 6] = ["ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "glpat-"];
/// Unless its name says that it is for installing packages, which both forges also serve.
const REGISTRIES: [&str; 4] = ["NPM", "NODE", "REGISTRY", "PACKAGES"];

/// Agents that hold keys, the owner's terminal and desktop, and a calling agent's own session.
const WITHHELD: [&str; 15] = [
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "SSH_TTY",
    "GPG_TTY",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "DBUS_SESSION_BUS_ADDRESS",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SSE_PORT",
    "CODEX_THREAD_ID",
    "OLDPWD",
    "PWD",
    "_",
];

/// Other places that hold the owner's commands, named in the same way.
const SETTINGS: [(&str, &str); 7] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("RUSTUP_HOME", ".rustup"),
    ("GIT_CONFIG_GLOBAL", ".gitconfig"),
    ("", ".ssh"),
    ("", ".agents"),
    ("", ".local/lib"),
    ("", ".local/share/systemd"),
];

/// What the journal may keep of a client's variables, and the secrets that it may not.
pub fn split(variables: &Variables) -> (Environment, Variables) {
    let tokens = Mask::of_all(variables.iter().filter(|(name, value)| is_forge_token(name, value))).distinctive();
    let passed = variables.iter().filter(|(name, value)| {
        !(WITHHELD.contains(&name.as_str())
            || git::misleads_git(name)
            || is_forge_token(name, value)
            || tokens.name_in(value).is_some())
    });
    // A variable with a harmless name may quote another that is a secret.
    let mask = Mask::of(variables).distinctive();
    let (secrets, public): (Variables, Variables) = passed
        .map(|(name, value)| (name.clone(), value.clone()))
        .partition(|(name, value)| secret::is_secret(name, value) || mask.name_in(value).is_some());
    (Environment { public, secrets: secrets.keys().cloned().collect() }, secrets)
}

fn is_forge_token(name: &str, value: &str) -> bool {
    let has = |words: &[&str]| name.split('_').any(|word| words.iter().any(|it| it.eq_ignore_ascii_case(word)));
    let looks_so =
        (has(&FORGES) && has(&["TOKEN", "PAT"])) || FORGE_TOKENS.iter().any(|start| value.starts_with(start));
    looks_so && !has(&REGISTRIES) && secret::is_secret(name, value)
}

/// What in `folder`, or around it, the owner's own programs run or obey. A job that could write there would not stay
/// confined.
pub fn runs_unconfined_in(folder: &Path, variables: &Variables) -> Option<PathBuf> {
    let set = |name: &str| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = |name: &str, usual: &str| set(name).or_else(|| Some(set("HOME")?.join(usual)));
    let programs = variables.get("PATH").into_iter().flat_map(std::env::split_paths).filter(|it| it.is_absolute());
    // Models and data sets have their places under `.cache`, so a part of that may be named.
    let held = programs.chain(std::env::current_exe()).chain(usual(CACHES[0].0, CACHES[0].1));
    let owners = CACHES[1..].iter().chain(&SETTINGS).filter_map(|(name, folder)| usual(name, folder));
    let mut owners = owners.chain(agent::owners_homes(variables)).map(|path| files::resolve(&path));
    let found = held.map(|path| files::resolve(&path)).find(|path| path.starts_with(folder));
    found.or_else(|| owners.find(|path| path.starts_with(folder) || folder.starts_with(path)))
}
