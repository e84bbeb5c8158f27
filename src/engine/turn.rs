//! What comes back from one turn of an agent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnResult {
    pub end: TurnEnd,
    /// Set once the CLI has a conversation that can be resumed.
    pub thread: Option<Thread>,
    /// The models that really answered, as the CLI names them. Empty for a command, or if none did.
    pub models: Vec<String>,
    /// This turn's share alone.
    pub spent: Usage,
    pub report: Report,
    /// The owner's files whose mode or timestamp changed meanwhile, where the sandbox cannot prevent that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_metadata: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnd {
    Finished,
    /// A usage limit, from the CLI's own error event.
    Limit {
        resets: Option<Timestamp>,
        message: String,
    },
    /// The CLI went on into paid overage, which the owner has not allowed.
    Overage {
        resets: Option<Timestamp>,
    },
    /// A failed login or empty credit: only the owner can mend it.
    Account(String),
    /// A server error that may pass.
    Server(String),
    /// The thread is gone, or too long to go on with.
    ThreadLost,
    /// The CLI reached the cap on cost that it was given.
    Budget,
    Failed(String),
    Cut(Cut),
    /// The login was refused, and another process has renewed it since the turn began.
    LoginRenewed,
}

/// Why a job ended before its program did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    /// takim was asked to stop it.
    Stopped,
    /// Its wrapper or its agent was killed, or the machine went down.
    Lost,
    TimedOut,
    /// It neither printed nor used the processor for the idle limit.
    Stalled,
    DiskFull,
}

impl TurnEnd {
    /// The rest of a sentence about the agent, unless it finished.
    pub fn trouble(&self) -> Option<String> {
        Some(match self {
            Self::Finished => return None,
            Self::Failed(why) | Self::Server(why) | Self::Account(why) => format!("failed: {why}"),
            Self::Limit { .. } => "hit a usage limit".into(),
            Self::Overage { .. } => "went into paid overage".into(),
            Self::ThreadLost => "lost or overflowed its thread".into(),
            Self::LoginRenewed => "lost a race to renew its login".into(),
            Self::Budget => "used up its share of the budget".into(),
            Self::Cut(cut) => cut.trouble().into(),
        })
    }
}

impl Cut {
    pub fn trouble(self) -> &'static str {
        match self {
            Self::Stopped => "was stopped",
            Self::Lost => "was killed",
            Self::TimedOut => "ran past its time limit",
            Self::Stalled => "stalled: no output and no processor use for the idle limit",
            Self::DiskFull => "ran out of disk space",
        }
    }
}

/// A conversation that can be resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    /// The CLI's running totals for it, which the next turn's are measured from.
    pub total: Usage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// `None` where the CLI reports no cost.
    pub usd: Option<f64>,
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(turns: I) -> Self {
        turns.fold(Self::default(), |sum, turn| Self {
            usd: sum.usd.into_iter().chain(turn.usd).reduce(|a, b| a + b),
            input_tokens: sum.input_tokens.saturating_add(turn.input_tokens),
            output_tokens: sum.output_tokens.saturating_add(turn.output_tokens),
        })
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.usd, self.input_tokens.saturating_add(self.output_tokens)) {
            (Some(usd), _) => write!(f, "${usd:.2}"),
            (None, 0) => Ok(()),
            (None, tokens @ ..10_000) => write!(f, "{tokens} tokens"),
            (None, tokens) => write!(f, "{}k tokens", tokens / 1000),
        }
    }
}

/// What an agent says about its turn. It is shown, and is never evidence about the agent's own work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub verdict: Option<Verdict>,
    pub summary: String,
    /// What the owner must answer. Only a `blocked` report has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Why the agent's report could not be parsed. Such a report has no verdict, but unlike silence it is not a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parse_error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Pass,
    Warn,
    Fail,
    Blocked,
    /// Part of a writer's task remains to be done. From a judge, it is not a pass.
    Partial,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
