//! What a new plan records and says about the sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::engine::Plan;
use crate::platform::sandbox;
use crate::{files, secret};

const SECRET_FILE_NAMES: [&str; 9] =
    ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".dev.vars"];
const SECRET_FILE_STEMS: [&str; 3] = ["secrets", ".secrets", "credentials"];
const SECRET_FILE_EXTENSIONS: [&str; 7] = ["key", "p12", "pfx", "jks", "keystore", "tfvars", "tfstate"];
const MAX_KEY_FILE_BYTES: u64 = 1 << 16;

/// Returns the files among `untracked_paths` that hold secrets, judging by their names, or for keys by their content.
pub fn select_secret_files(untracked_paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let secret_files = untracked_paths.filter(|path| is_secret_file(path) && path.is_file());
    BTreeSet::from_iter(secret_files).into_iter().collect()
}

fn is_secret_file(path: &Path) -> bool {
    let is_one_of =
        |part: Option<&std::ffi::OsStr>, names: &[&str]| names.iter().any(|name| part == Some(name.as_ref()));
    secret::is_env_file(path)
        || is_one_of(path.file_name(), &SECRET_FILE_NAMES)
        || is_one_of(path.file_stem(), &SECRET_FILE_STEMS)
        || is_one_of(path.extension(), &SECRET_FILE_EXTENSIONS)
        || (is_one_of(path.extension(), &["pem", "json"]) && contains_private_key(path))
}

fn contains_private_key(path: &Path) -> bool {
    let content =
        files::open_regular(path, OFlags::empty()).and_then(|file| files::last_bytes(&file, MAX_KEY_FILE_BYTES));
    content.is_ok_and(|bytes| memchr::memmem::find(&bytes, b"PRIVATE KEY-----").is_some())
}

/// Returns a warning for each `readable` path that is missing, and for each protection that this machine lacks.
pub fn list_sandbox_warnings(plan: &Plan) -> Vec<String> {
    let Some(support) = plan.confine.then(sandbox::detect_support).and_then(Result::ok) else { return Vec::new() };
    let missing_paths = plan.sandbox.readable.iter().filter(|path| !path.exists());
    let mut warnings = Vec::from_iter(
        missing_paths.map(|path| format!("takim.toml: `readable` names {}, which does not exist.", path.display())),
    );
    if support.namespace_error.is_some() {
        warnings
            .push("This machine forbids user namespaces, so the sandbox is Landlock alone. See: takim doctor".into());
    }
    warnings.extend(support.gaps.iter().map(|gap| format!("On this machine {gap}.")));
    warnings
}
