//! A job's view of the file system: read-only but for its writable paths, with the hidden paths empty.

use std::fs::{DirBuilder, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::{NixPath, libc};
use rustix::fs::{Mode, OFlags};

use super::policy::{PathAccess, PathRule};
use crate::error::{Context, Result};

const SHARED_MEMORY_DIRECTORY: &str = "/dev/shm";
const NO_DATA: Option<&str> = None;

/// A rule, and a descriptor that still reaches its path after a parent directory has been masked.
struct MountSource<'a> {
    rule: &'a PathRule,
    descriptor: OwnedFd,
    metadata: std::fs::Metadata,
}

/// Applies `rules`, which are sorted parents first, to the mount namespace of this process.
pub(super) fn apply_mounts(rules: &[PathRule]) -> Result<()> {
    // A slave still receives the host's automounts, and propagates nothing back.
    mount(NO_DATA, "/", NO_DATA, MsFlags::MS_REC | MsFlags::MS_SLAVE, NO_DATA).cannot("stop mount propagation")?;
    let sources = Vec::from_iter(rules.iter().filter_map(open_source));
    set_read_only(Path::new("/"), true, libc::AT_RECURSIVE).cannot("make the file system read-only")?;
    // Landlock decides what may be written in /proc.
    set_read_only(Path::new("/proc"), false, 0).cannot("make /proc writable")?;

    // Each directory that has been mounted over, and whether that mount masks its content.
    let mut mounted_directories: Vec<(PathBuf, bool)> = Vec::new();
    if let Ok(directory) = Path::new(SHARED_MEMORY_DIRECTORY).canonicalize() {
        mount_tmpfs(&directory, "mode=1777")?;
        mounted_directories.push((directory, true));
    }
    let mut mask_directories = Vec::new();
    for source in &sources {
        let path = &source.rule.path;
        let enclosing_mount = mounted_directories.iter().rfind(|(directory, _)| path.starts_with(directory));
        let is_masked = enclosing_mount.is_some_and(|(_, is_mask)| *is_mask);
        match source.rule.access {
            PathAccess::Hidden if is_masked => {}
            PathAccess::Hidden if source.metadata.is_dir() => {
                ignore_if_removed(mount_tmpfs(path, "mode=0700"), path)?;
                mounted_directories.push((path.clone(), true));
                mask_directories.push(path);
            }
            PathAccess::Hidden => ignore_if_removed(bind_mount(Path::new("/dev/null"), path), path)?,
            PathAccess::Readable | PathAccess::Writable => {
                if is_masked || needs_writable_mount(source) {
                    expose_source(source, is_masked)?;
                    mounted_directories.push((path.clone(), false));
                }
            }
        }
    }
    rules.iter().filter(|rule| rule.access != PathAccess::Hidden).for_each(restore_masked_symlink);
    for directory in mask_directories {
        let result = set_read_only(directory, true, 0).cannot(format_args!("make {} read-only", directory.display()));
        ignore_if_removed(result, directory)?;
    }
    Ok(())
}

/// Returns `None` if the path has been removed since its rule was resolved.
fn open_source(rule: &PathRule) -> Option<MountSource<'_>> {
    let file = File::from(rustix::fs::open(&rule.path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?);
    let metadata = file.metadata().ok()?;
    Some(MountSource { rule, descriptor: file.into(), metadata })
}

/// The owner's programs may remove a hidden path at any moment, as they do a lock file beside a login.
fn ignore_if_removed(result: Result<()>, path: &Path) -> Result<()> {
    result.or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
}

/// Devices, sockets and pipes can be written on a read-only mount.
fn needs_writable_mount(source: &MountSource) -> bool {
    let is_stored_data = source.metadata.is_dir() || source.metadata.is_file();
    source.rule.access == PathAccess::Writable && is_stored_data && source.rule.path != Path::new("/proc")
}

fn expose_source(source: &MountSource, is_masked: bool) -> Result<()> {
    let path = &source.rule.path;
    if is_masked {
        create_mount_point(path, source.metadata.is_dir())
            .cannot(format_args!("create the mount point {}", path.display()))?;
    }
    bind_mount(Path::new(&format!("/proc/self/fd/{}", source.descriptor.as_raw_fd())), path)?;
    if source.rule.access == PathAccess::Writable {
        // A mount that is read-only on the host stays so, which fails the recursive call as a whole.
        let result = set_read_only(path, false, libc::AT_RECURSIVE).or_else(|_| set_read_only(path, false, 0));
        if result != Err(nix::Error::EPERM) {
            result.cannot(format_args!("make {} writable", path.display()))?;
        }
    }
    Ok(())
}

fn create_mount_point(path: &Path, is_directory: bool) -> std::io::Result<()> {
    // takim, run in the job, requires its state directory to be private.
    let create_directories = |directory| DirBuilder::new().recursive(true).mode(0o700).create(directory);
    if is_directory {
        return create_directories(path);
    }
    path.parent().map(create_directories).transpose()?;
    File::create(path).map(drop)
}

/// Keeps the requested path of `rule` working if it led through a symbolic link in a masked directory.
fn restore_masked_symlink(rule: &PathRule) {
    if rule.requested_path != rule.path && !rule.requested_path.exists() {
        // On failure the job reports the missing path itself.
        let _ = rule.requested_path.parent().map(std::fs::create_dir_all);
        let _ = std::os::unix::fs::symlink(&rule.path, &rule.requested_path);
    }
}

fn mount_tmpfs(directory: &Path, options: &str) -> Result<()> {
    mount(Some("tmpfs"), directory, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some(options))
        .cannot(format_args!("mount a tmpfs on {}", directory.display()))
}

fn bind_mount(source: &Path, target: &Path) -> Result<()> {
    mount(Some(source), target, NO_DATA, MsFlags::MS_BIND | MsFlags::MS_REC, NO_DATA)
        .cannot(format_args!("bind-mount {}", target.display()))
}

/// Sets or clears the read-only attribute of the mount at `path`, and with `AT_RECURSIVE` of every mount under it.
#[expect(unsafe_code, reason = "neither rustix nor nix wraps mount_setattr")]
fn set_read_only(path: &Path, is_read_only: bool, flags: libc::c_int) -> nix::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: if is_read_only { libc::MOUNT_ATTR_RDONLY } else { 0 },
        attr_clr: if is_read_only { 0 } else { libc::MOUNT_ATTR_RDONLY },
        propagation: 0,
        userns_fd: 0,
    };
    let size = size_of_val(&attributes);
    // `mount(MS_REMOUNT)` changes one mount at a time, and cannot reach one that is covered or in an unreadable directory.
    // SAFETY: the kernel only reads the NUL-terminated `path` and `size` bytes of `attributes`, which outlive the call.
    let status = path.with_nix_path(|path| unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const attributes, size)
    })?;
    nix::Error::result(status).map(drop)
}
