//! Which secret variables a plan passes to which jobs. Only names are stored, never values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretAccess {
    /// For each agent's name, the secrets that it gets besides its vendor's keys and `[sandbox] secrets`.
    pub agents: BTreeMap<String, Vec<String>>,
    /// The secrets that were set in the shell that made the plan.
    pub present: Vec<String>,
    /// Those of `present` that are a forge's token, which no job gets under any setting.
    pub forge_tokens: Vec<String>,
}
