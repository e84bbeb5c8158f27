//! What a job may read and reach, independent of the mechanism that enforces it.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engine::NetworkMode;
use crate::error::{Context, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    /// User and mount namespaces, together with Landlock.
    Namespaces,
    /// For machines that forbid unprivileged user namespaces.
    #[default]
    LandlockOnly,
}

/// Where `hidden` and `readable` paths are nested, the longest path decides.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxPolicy {
    pub mode: SandboxMode,
    /// Files and directories whose contents the job cannot read. They need not exist.
    pub hidden: Vec<PathBuf>,
    /// Exceptions to `hidden`. Writable paths are readable without being listed.
    pub readable: Vec<PathBuf>,
    /// Paths that are checked, with their direct children, for changes of metadata that `mode` cannot prevent.
    pub watched: Vec<PathBuf>,
    pub network: NetworkMode,
    /// The ports of the owner's loopback services that the job may reach.
    pub host_ports: Vec<u16>,
}

/// Of two rules for one path, the greater one decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PathAccess {
    Hidden,
    Readable,
    Writable,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PathRule {
    /// Canonical, and existed when the rule was resolved.
    pub path: PathBuf,
    pub access: PathAccess,
    /// The path as the policy gives it, which may lead through symbolic links.
    pub requested_path: PathBuf,
}

impl SandboxPolicy {
    /// Returns one rule for each path that exists, parents before their children. Fails if a writable path is missing.
    pub(super) fn resolve_path_rules(&self, writable_paths: &[PathBuf]) -> Result<Vec<PathRule>> {
        let mut rules = Vec::new();
        rules.extend(self.hidden.iter().filter_map(|path| resolve_rule(path, PathAccess::Hidden).ok()));
        rules.extend(self.readable.iter().filter_map(|path| resolve_rule(path, PathAccess::Readable).ok()));
        for path in writable_paths {
            let rule = resolve_rule(path, PathAccess::Writable)
                .cannot(format_args!("let the job write to {}", path.display()))
                .map_err(|error| error.hint("Create it, or take it out of `writable`."))?;
            rules.push(rule);
        }
        rules.sort();
        rules.reverse();
        rules.dedup_by(|weaker, stronger| weaker.path == stronger.path);
        rules.reverse();
        Ok(rules)
    }
}

fn resolve_rule(path: &Path, access: PathAccess) -> std::io::Result<PathRule> {
    // Most hidden paths do not exist, which one system call shows. `canonicalize` makes one for each component.
    let file_type = path.metadata()?.file_type();
    // A credential file is often disabled with a link to /dev/null, which must stay readable.
    if access == PathAccess::Hidden && file_type.is_char_device() {
        return Err(std::io::ErrorKind::InvalidInput.into());
    }
    Ok(PathRule { path: path.canonicalize()?, access, requested_path: path.to_owned() })
}
