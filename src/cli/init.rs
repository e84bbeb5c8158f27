//! `takim init`: the project's configuration.

use std::process::ExitCode;

use super::Here;
use crate::error::{Context, Error, Result};
use crate::plan;

impl Here {
    pub fn init(&self) -> Result<ExitCode> {
        let checkout = &self.client.checkout.folder;
        let (path, template) = (checkout.join("takim.toml"), plan::init::template(checkout));
        if path.symlink_metadata().is_ok() {
            return Err(Error::failed(format!("{} exists, and was left as it is", path.display()))
                .hint("Check it: takim doctor"));
        }
        std::fs::write(&path, &template).cannot(format_args!("write {}", path.display()))?;
        let json = serde_json::json!({"path": path, "checks": plan::detect_commands(checkout).checks});
        self.out.report(&json, || {
            format!(
                "Wrote {}:\n\n{template}\nIt counts whether or not you commit it. Next: takim doctor --rehearse",
                path.display()
            )
        });
        Ok(ExitCode::SUCCESS)
    }
}
