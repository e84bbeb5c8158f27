//! Keeps the owner's previous login whenever a job may replace it. takim cannot tell a vendor's token from a fixture.

use std::path::Path;
use std::time::Duration;

use crate::engine::digest;
use crate::error::Result;
use crate::files;

/// By age and not by count, so that no series of replacements can push out the last valid login.
const RETENTION_PERIOD: Duration = Duration::from_hours(30 * 24);

/// Saves `content` as `directory/NAME-DIGEST.json` unless it is there already, and removes expired backups of `name`.
pub(super) fn save_backup(directory: &Path, name: &str, content: &[u8]) -> Result<()> {
    let backup_path = directory.join(format!("{name}-{}.json", &digest(content)[..12]));
    if backup_path.exists() {
        return Ok(());
    }
    files::private_folder(directory)?;
    for entry in files::entries(directory) {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_same_login = entry.file_name().to_string_lossy().starts_with(&format!("{name}-"));
        if is_same_login && age.is_some_and(|age| age > RETENTION_PERIOD) {
            files::remove(&entry.path())?;
        }
    }
    files::write(&backup_path, content)
}
