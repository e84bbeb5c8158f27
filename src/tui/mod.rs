//! The console. `docs/console.md` describes it for its users.
//!
//! One thread owns the terminal and the `Model`, and waits in `poll`. What may block is an `Errand` for another thread,
//! and comes back as a `Message`.

mod act;
mod console;
mod detail;
mod errand;
mod history;
mod images;
mod input;
mod keymap;
mod layout;
mod logs;
mod model;
mod panes;
mod prompt;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod topic;
mod update;
mod verbs;

use crate::engine::RunId;
use crate::error::Result;
use crate::supervisor::Client;
pub use images::Graphics;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The run to open on.
    pub run: Option<RunId>,
    pub graphics: Graphics,
    /// A line that stays under the header.
    pub banner: Option<String>,
}

/// Returns when the owner leaves, or the terminal closes. Neither changes any run.
pub fn run(client: Client, options: Options) -> Result<()> {
    console::run(client, options)
}
