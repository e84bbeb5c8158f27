//! The `[sandbox]` table of `takim.toml`.

use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::paths;
use super::source::Source;
use super::values::{Filled, strings};
use crate::engine::{NetworkMode, SandboxSettings};
use crate::error::{Error, Result};
use crate::files;
use crate::home::Home;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the table [sandbox]")]
pub(super) struct SandboxTable {
    secrets: Vec<Filled>,
    readable: Vec<Spanned<Filled>>,
    host_ports: Vec<u16>,
    network: NetworkMode,
}

impl SandboxTable {
    /// Returns the settings, with relative paths resolved against `checkout`.
    pub fn validate(self, source: &Source, checkout: &Path) -> Result<SandboxSettings> {
        let resolve_path = |typed: &Spanned<Filled>| {
            let path = paths::expand(&typed.get_ref().0).map_err(|error| source.locate(typed, error))?;
            let path = checkout.join(path);
            if Home::all().is_ok_and(|state_directory| files::resolve(&path) == files::resolve(&state_directory)) {
                let error =
                    Error::input(format!("`readable` names {}, which holds the state of every run", path.display()));
                return Err(source.locate(typed, error.hint("Name the one file or directory in it that jobs need.")));
            }
            Ok(path)
        };
        Ok(SandboxSettings {
            secrets: strings(self.secrets),
            readable: self.readable.iter().map(resolve_path).collect::<Result<_>>()?,
            host_ports: self.host_ports,
            network: self.network,
            secret_files: Vec::new(),
        })
    }
}
