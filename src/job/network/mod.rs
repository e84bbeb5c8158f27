//! A job's network: which of the owner's services it reaches, and how its commands are put into it.

mod configuration_files;
mod diagnosis;
mod discovery;
mod isolation;
mod proxy_variables;
mod routes;
mod summary;

pub use diagnosis::find_network_note;
pub use isolation::{JobNetwork, enter_job_network};
pub use summary::describe_network;
