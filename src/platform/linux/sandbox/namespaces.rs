//! Entering new user and mount namespaces, with the same user and group ids.

use nix::sched::{CloneFlags, unshare};

use crate::error::{Context, Result};

/// Fails where namespaces are forbidden, and may then leave the process in a user namespace without an id mapping.
pub(super) fn enter_namespaces() -> Result<()> {
    let user_id = rustix::process::geteuid();
    let group_id = rustix::process::getegid();
    // In a user namespace that maps one id, root could not read other users' files, and `tar` could not `chown`.
    if user_id.is_root() && unshare(CloneFlags::CLONE_NEWNS).is_ok() {
        return Ok(());
    }
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS).cannot("create user and mount namespaces")?;
    write_process_file("setgroups", "deny")?;
    write_process_file("uid_map", &format!("{0} {0} 1", user_id.as_raw()))?;
    write_process_file("gid_map", &format!("{0} {0} 1", group_id.as_raw()))
}

fn write_process_file(name: &str, content: &str) -> Result<()> {
    let path = format!("/proc/self/{name}");
    std::fs::write(&path, content).cannot(format_args!("write {path}"))
}
