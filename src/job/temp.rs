//! A job's temp folder, which a link in its own folder names.

use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files;

/// Its path is short, since sockets go in it.
pub fn make(folder: &Path) -> Result<PathBuf> {
    if let Some(known) = own(folder) {
        return Ok(known);
    }
    let parent = Some(std::env::temp_dir())
        .filter(|usual| usual.as_os_str().len() <= 40 && usual.is_dir())
        .unwrap_or("/tmp".into());
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let temp = tempfile::Builder::new()
        .prefix("takim-")
        .permissions(private)
        .tempdir_in(parent)
        .cannot("make a temp folder")?
        .keep();
    files::remove(&folder.join("temp"))?;
    std::os::unix::fs::symlink(&temp, folder.join("temp")).cannot("note the temp folder")?;
    Ok(temp)
}

/// After a reboot the name may be anyone's.
fn own(folder: &Path) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let temp = folder.join("temp").read_link().ok()?;
    temp.symlink_metadata()
        .is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw())
        .then_some(temp)
}

pub fn remove(folder: &Path) {
    for path in own(folder).into_iter().chain([folder.join("temp")]) {
        let _ = files::remove(&path).inspect_err(|error| tracing::warn!("{error}"));
    }
}
