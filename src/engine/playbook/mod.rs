//! A playbook decides which tasks exist, and which steps apply to what.

mod night;
mod overnight;
mod team;

use serde::{Deserialize, Serialize};

use super::flow::{Context, Flow};
use super::{Night, Overnight, Plan, Shift};

/// One without settings takes its tasks from a plan file, which names it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Playbook {
    #[default]
    Team,
    Overnight(Box<Overnight>),
    Night(Box<Night>),
}

trait Rules {
    /// Passes when the merge gate is open.
    fn play(&self, cx: &Context) -> Flow<()>;

    /// Its hours, if nobody attends it.
    fn shift(&self) -> Option<&Shift> {
        None
    }
}

impl Playbook {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    fn rules(&self) -> &dyn Rules {
        match self {
            Self::Team => &team::Team,
            Self::Overnight(rules) => &**rules,
            Self::Night(rules) => &**rules,
        }
    }
}

impl Plan {
    pub fn shift(&self) -> Option<&Shift> {
        self.playbook.rules().shift()
    }
}

pub(super) fn play(cx: &Context) -> Flow<()> {
    cx.run.plan.playbook.rules().play(cx)
}
