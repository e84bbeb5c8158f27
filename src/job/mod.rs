//! Jobs: supervised process trees.

mod agent_inspection;
mod by_hand;
mod call;
mod check_environment;
mod environment;
mod folder;
mod go_test_filter;
mod gpu_run;
mod imports;
mod inbox;
mod inside;
mod isolation;
mod junit_files;
mod limits;
mod log;
mod login;
mod network;
mod output;
mod place;
mod secret_access;
mod site;
mod spec;
mod start;
mod tail;
mod temp;
mod tenant;
mod tenants;
mod test_capture;
mod token_limit;
mod tools;
mod trampoline;
mod wrapper;

use std::process::ExitCode;

use crate::platform::sandbox;
pub use agent_inspection::inspect_agent;
pub use environment::{Variables, runs_unconfined_in, split};
pub use folder::{Launch, RAW, STDERR, log_start};
pub use gpu_run::{GpuRun, gpu_run};
pub use inbox::deliver;
pub use inside::is_inside;
pub use isolation::{is_readable, list_credential_paths, list_sandbox_warnings, select_secret_files};
pub use limits::free_disk;
pub use network::{describe_network, find_network_note};
pub use place::{Attach, Placed, Subject, Work, elsewhere, inspect};
pub use secret_access::{filter_secrets, resolve_secret_access};
pub use site::{Ask, CHECKS_CACHE, Job, Site};
pub use spec::*;
pub use start::{adopt, run, run_as};
pub use tail::{failure_and_tail, tail};

/// Runs this process as a hidden subcommand, if its arguments name one. They skip the argument parser, to start fast.
pub fn hidden_main() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next()?.to_str()? {
        wrapper::SUBCOMMAND => Some(wrapper::main(&folder::Folder::new(arguments.next()?))),
        trampoline::SUBCOMMAND => trampoline::main(arguments),
        sandbox::PROBE_SUBCOMMAND => Some(sandbox::run_probe()),
        tenant::SUBCOMMAND => tenant::main(arguments.next().map(folder::Folder::new)),
        go_test_filter::SUBCOMMAND => go_test_filter::main(arguments),
        place::SUBCOMMAND => Some(place::main(arguments)),
        _ => None,
    }
}
