//! Agents and roles as a plan freezes them, and all that the rules know of any one CLI.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub kind: AgentKind,
    /// The program and its first arguments: `["claude"]`, or a command agent's whole command line.
    pub command: Vec<String>,
    /// `None` leaves the choice to the CLI.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Whether it may go on into paid overage.
    pub overage: bool,
}

impl Agent {
    /// Whether it is a CLI from the owner's `PATH`, and so no command of the project's choosing.
    pub fn is_stock(&self) -> bool {
        self.kind.is_cli() && self.command == [self.kind.name()]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentKind {
    Claude,
    Codex,
    Command,
}

impl AgentKind {
    /// As `kind` spells it in `takim.toml`. A CLI's program has this name too.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A CLI has events, threads and models. A plain command has none.
    pub fn is_cli(self) -> bool {
        self != Self::Command
    }

    /// Whether it reports its cost, and stops at a cap on it.
    pub fn reports_cost(self) -> bool {
        self == Self::Claude
    }

    /// Returns the variables that make the CLI use a metered key instead of its stored login.
    pub fn list_api_key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Self::Codex => &["CODEX_API_KEY"],
            Self::Command => &[],
        }
    }

    /// The one CLI that reads this secret, if it is a model vendor's key.
    pub fn reading(secret: &str) -> Option<Self> {
        match secret.split('_').next()? {
            "ANTHROPIC" | "CLAUDE" => Some(Self::Claude),
            "OPENAI" | "CODEX" => Some(Self::Codex),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub name: String,
    pub kind: RoleKind,
    pub prompt: String,
    /// The agent that the owner chose for this role.
    pub agent: Option<String>,
    /// Takes over while the role's agent is paused.
    pub fallback: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RoleKind {
    Writes,
    Reads,
    Judges,
}
