//! What clients and the supervisor say to each other: one JSON value a line, over a socket in the repository's home.

use std::io;

use serde::{Deserialize, Serialize};

use super::Errand;
use crate::engine::{Command, Plan, Publication, Published, RunId};
use crate::error::Result;
use crate::job::Variables;
use crate::journal::Sequence;

pub const SUPERVISOR: &str = "supervisor.sock";
pub const KEEPER: &str = "keeper.sock";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Plan(Box<Plan>),
    Command {
        run: RunId,
        command: Command,
        variables: Variables,
    },
    /// Verify again if the base or the run branch has moved.
    Refresh {
        run: RunId,
        variables: Variables,
    },
    Cleanup {
        run: RunId,
    },
    /// Once this is granted, the client pushes.
    Publish {
        run: RunId,
        shown: Publication,
        typed: String,
    },
    Published {
        run: RunId,
        published: Published,
    },
    /// Its answer is the one note. It ends if the client goes away.
    Errand {
        plan: Box<Plan>,
        errand: Errand,
        variables: Variables,
    },
    /// The one note holds the secrets of the live runs, so that a shell without them can still mask their logs.
    Secrets,
    /// Answered with a list of `Record`s a line: first those after `after`, then each transaction.
    Subscribe {
        after: Sequence,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Done {
    pub run: RunId,
    /// What was done, where the run itself does not tell.
    pub notes: Vec<String>,
}

pub type Reply = Result<Done>;

pub fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}
