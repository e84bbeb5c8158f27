//! takim conducts teams of coding agents on a git repository. `docs/architecture.md` is the map.

pub mod agent;
pub mod cli;
pub mod engine;
pub mod error;
pub mod files;
pub mod forge;
pub mod git;
pub mod gpu;
pub mod home;
pub mod job;
pub mod journal;
pub mod plan;
pub mod platform;
pub mod policy;
pub mod process;
pub mod secret;
pub mod standup;
pub mod supervisor;
pub mod text;
pub mod tui;
pub mod visual;
