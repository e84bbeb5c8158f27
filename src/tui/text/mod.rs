//! Text on its way to the screen: logs, pages and diffs, and the one pager that scrolls them all.

mod ansi;
mod diff;
mod log;
mod page;
mod pager;
mod row;
mod search;

pub use diff::{Compared, Diff};
pub use log::{Log, MASK};
pub use page::{BOLD, DIM, lines, style};
pub use pager::{Look, Pager, Text};
pub use row::{put, wrap};
pub use search::{Search, errors, literal};
