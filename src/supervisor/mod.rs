//! The supervisor: one for each repository, the journal's only writer, and the one that carries actions out.

mod alarm;
mod carry;
mod client;
mod keeper;
mod launch;
mod missing_work;
mod notify;
mod protocol;
mod requests;
mod server;
mod socket;
mod startup;
mod storage;

use std::process::ExitCode;

pub use carry::{Errand, alone, live_diff};
pub use client::{Client, Subscription};
pub use launch::Login;
pub use protocol::{Done, Request};
pub use requests::{may_confine, may_work};
pub use socket::inside_a_job;

use crate::git::Repository;
use crate::home::Home;

/// Runs this process as the supervisor or its keeper, if its arguments say so.
pub fn hidden_main() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let subcommand = arguments.next()?;
    let (home, repository) = (Home::at(arguments.next()?.into()), Repository { git_dir: arguments.next()?.into() });
    let is_well = match subcommand.to_str()? {
        launch::SUBCOMMAND => startup::main(&home, &repository).is_ok(),
        keeper::SUBCOMMAND => keeper::main(&home, &repository).is_ok(),
        _ => return None,
    };
    Some(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
