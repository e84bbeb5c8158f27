//! The `[sandbox]` table as a plan freezes it: what jobs get that they would not get by default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxSettings {
    /// The names of the secret variables that every job gets.
    pub secrets: Vec<String>,
    /// Absolute paths that jobs may read although they are hidden by default.
    pub readable: Vec<PathBuf>,
    /// The ports of the owner's loopback services that jobs may reach.
    pub host_ports: Vec<u16>,
    pub network: NetworkMode,
    /// The untracked files in the checkout that hold secrets, found when the plan is made. Jobs cannot read them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret_files: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkMode {
    /// Each job has its own loopback interface.
    #[default]
    Isolated,
    Host,
}
