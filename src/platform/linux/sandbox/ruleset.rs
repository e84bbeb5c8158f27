//! The Landlock ruleset: it restricts writes in both modes, and reads where no mount hides them.

use std::path::Path;

use landlock::{
    ABI, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};

use super::policy::{PathAccess, PathRule, SandboxMode, SandboxPolicy};
use crate::error::{Context, Error, Result};
use crate::files;

/// Below this, a job could truncate any of the owner's files.
const MINIMUM_ABI: ABI = ABI::V3;
const NEWEST_ABI: ABI = ABI::V9;

/// What ordinary programs open for writing, where the machine has it.
const DEVICES: [&str; 7] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

/// Restricts this thread, and all that it starts, to `path_rules` and the ordinary devices.
pub(super) fn apply_ruleset(policy: &SandboxPolicy, path_rules: &[PathRule]) -> Result<()> {
    let hidden_rules = path_rules.iter().filter(|rule| rule.access == PathAccess::Hidden);
    let hidden_paths = Vec::from_iter(hidden_rules.map(|rule| rule.path.as_path()));
    let restricts_reads = policy.mode == SandboxMode::LandlockOnly && !hidden_paths.is_empty();
    // `ReadDir` is not restricted: granting it on a parent, as `ls ~` needs, grants it on the hidden children too.
    let read_access = if restricts_reads { AccessFs::ReadFile.into() } else { BitFlags::empty() };
    let write_access = AccessFs::from_write(NEWEST_ABI) & !(AccessFs::MakeChar | AccessFs::MakeBlock);

    let (mut ruleset, _) = create_ruleset(read_access)?;
    for rule in path_rules.iter().filter(|rule| rule.access == PathAccess::Writable) {
        grant_path(&mut ruleset, &rule.path, write_access | read_access)?;
    }
    for device in DEVICES.iter().map(Path::new).filter(|device| device.exists()) {
        // Shared with every other program, so the sockets there stay out of reach.
        grant_path(&mut ruleset, device, write_access & !AccessFs::ResolveUnix)?;
    }
    if restricts_reads {
        let readable_rules = path_rules.iter().filter(|rule| rule.access == PathAccess::Readable);
        for root in readable_rules.map(|rule| rule.path.as_path()).chain([Path::new("/")]) {
            grant_reads(&mut ruleset, root, &hidden_paths)?;
        }
    }
    enforce_ruleset(ruleset).map(drop)
}

/// Returns a ruleset that handles writes and `read_access`, and the scopes that the kernel accepted for it.
///
/// Rights that this kernel does not know are left out. `enforce_ruleset` requires the minimum.
pub(super) fn create_ruleset(read_access: BitFlags<AccessFs>) -> Result<(RulesetCreated, BitFlags<Scope>)> {
    let create = |scopes: BitFlags<Scope>| -> std::result::Result<RulesetCreated, RulesetError> {
        let ruleset = Ruleset::default().handle_access(AccessFs::from_write(NEWEST_ABI) | read_access)?;
        if scopes.is_empty() { ruleset.create() } else { ruleset.scope(scopes)?.create() }
    };
    create_with_supported_scopes(create).map_err(|error| build_unsupported_error(&error.to_string()))
}

/// RHEL 9.7 reports ABI 6, but rejects the signal scope with `EINVAL`.
fn create_with_supported_scopes<T, E>(
    create: impl Fn(BitFlags<Scope>) -> std::result::Result<T, E>,
) -> std::result::Result<(T, BitFlags<Scope>), E> {
    let attempt = |scopes| create(scopes).map(|ruleset| (ruleset, scopes));
    attempt(Scope::Signal | Scope::AbstractUnixSocket)
        .or_else(|_| attempt(Scope::AbstractUnixSocket.into()))
        .or_else(|_| attempt(BitFlags::empty()))
}

/// Grants reading under `path`, except under `hidden_paths`.
///
/// Landlock has no deny rule, so a directory that leads to a hidden path is granted entry by entry.
fn grant_reads(ruleset: &mut RulesetCreated, path: &Path, hidden_paths: &[&Path]) -> Result<()> {
    let hidden_below = Vec::from_iter(hidden_paths.iter().copied().filter(|hidden| hidden.starts_with(path)));
    if hidden_below.is_empty() {
        // An entry may have been removed meanwhile, or be on a file system that takes no rules. It stays unreadable.
        let _ = grant_path(ruleset, path, AccessFs::ReadFile.into());
        return Ok(());
    }
    if hidden_below.contains(&path) {
        return Ok(());
    }
    // The target of a symbolic link is granted, or not, under its own path.
    let entries = files::entries(path).filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    let mut children = Vec::from_iter(entries.map(|entry| entry.path()));
    // A directory such as /home may be searchable without being listable.
    let ancestors = hidden_below.iter().flat_map(|hidden| hidden.ancestors());
    children.extend(ancestors.filter(|ancestor| ancestor.parent() == Some(path)).map(Path::to_owned));
    children.sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    children.dedup();
    children.iter().try_for_each(|child| grant_reads(ruleset, child, &hidden_below))
}

fn grant_path(ruleset: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>) -> Result<()> {
    let descriptor = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .cannot(format_args!("open {} for a Landlock rule", path.display()))?;
    let result = ruleset.add_rule(PathBeneath::new(descriptor, access));
    result.map(drop).cannot(format_args!("add a Landlock rule for {}", path.display()))
}

/// Restricts this thread, and returns the ABI in use. Fails below `MINIMUM_ABI`.
pub(super) fn enforce_ruleset(ruleset: RulesetCreated) -> Result<ABI> {
    let status = ruleset.restrict_self().map_err(|error| build_unsupported_error(&error.to_string()))?;
    let reason = match status.landlock {
        LandlockStatus::Available { effective_abi, .. } if effective_abi >= MINIMUM_ABI => return Ok(effective_abi),
        LandlockStatus::Available { effective_abi, .. } => {
            &format!("its Landlock is version {}, and takim needs {}", effective_abi as u32, MINIMUM_ABI as u32)
        }
        LandlockStatus::NotEnabled => "Landlock is switched off (it is missing from the `lsm=` boot option)",
        LandlockStatus::NotImplemented => "it has no Landlock, or a container's seccomp profile hides it",
    };
    Err(build_unsupported_error(reason))
}

pub(super) fn build_unsupported_error(reason: &str) -> Error {
    Error::failed(format!("this kernel cannot confine jobs: {reason}"))
        .hint("Use Linux 6.2 or later, with Landlock on.")
}

#[cfg(test)]
mod tests {
    use landlock::{BitFlags, Scope};
    use rustix::io::Errno;

    use super::create_with_supported_scopes;

    #[test]
    fn scopes_that_the_kernel_rejects_are_left_out() {
        let get_scopes = |rejected: BitFlags<Scope>| {
            let create = |scopes: BitFlags<Scope>| if scopes.intersects(rejected) { Err(Errno::INVAL) } else { Ok(()) };
            create_with_supported_scopes(create).unwrap().1
        };
        let all_scopes = Scope::Signal | Scope::AbstractUnixSocket;
        assert_eq!(get_scopes(BitFlags::empty()), all_scopes);
        assert_eq!(get_scopes(Scope::Signal.into()), Scope::AbstractUnixSocket);
        assert_eq!(get_scopes(all_scopes), BitFlags::empty());
        assert_eq!(create_with_supported_scopes(|_| Err::<(), _>(Errno::INVAL)), Err(Errno::INVAL));
    }
}
