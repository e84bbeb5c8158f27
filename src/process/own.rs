//! This process: its program, its environment and its event loop.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Context, Result};

/// The running binary, even after an upgrade has replaced its file.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

/// Where takim is installed. After an upgrade that is the new binary.
pub fn installed_program() -> Result<PathBuf> {
    let program = std::env::current_exe().cannot("find takim")?;
    Ok(program.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from).unwrap_or(program))
}

/// One of takim's hidden subcommands.
pub fn hidden(program: impl AsRef<Path>, subcommand: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.arg0("takim").arg(subcommand);
    command
}

/// Variables that are not Unicode are left out.
pub fn variables() -> BTreeMap<String, String> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}

pub fn event_loop() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start the event loop")
}
