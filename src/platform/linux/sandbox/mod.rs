//! The job sandbox: one policy, enforced with namespaces and Landlock, or with Landlock alone.

mod metadata_watch;
mod mounts;
mod namespaces;
mod policy;
mod probe;
mod ruleset;

use std::path::PathBuf;

pub use metadata_watch::MetadataSnapshot;
pub use policy::{SandboxMode, SandboxPolicy};
pub use probe::{PROBE_SUBCOMMAND, SandboxSupport, detect_mode, detect_support, run_probe};

use crate::error::Result;

/// Confines this process, and all that it starts, to `policy`. It can then write only under `writable_paths`.
///
/// The process must have one thread, and must set its working directory afterwards. Fails if `policy.mode` cannot be
/// enforced: it never falls back to a weaker mode.
pub fn enter_sandbox(policy: &SandboxPolicy, writable_paths: &[PathBuf]) -> Result<()> {
    let path_rules = policy.resolve_path_rules(writable_paths)?;
    if policy.mode == SandboxMode::Namespaces {
        namespaces::enter_namespaces()?;
        // Until its `exec`, the process has every capability over namespaces that it creates from here on.
        mounts::apply_mounts(&path_rules)?;
    }
    // Last, because Landlock forbids `mount`.
    ruleset::apply_ruleset(policy, &path_rules)
}
