//! git: read with git2, written with the `git` program.

mod aftermath;
mod branch;
mod byproduct;
mod call;
mod changes;
mod clean_checkout;
mod collect;
mod commit;
mod filters;
mod ignored;
mod included_files;
mod landing;
mod lasting;
mod overlay;
mod patch;
mod pool;
mod program;
mod remote;
mod repository;
mod settled;
mod submodule;
mod worktree;

pub use call::{KILLED, fields, path_of};
pub use clean_checkout::{CheckoutMode, get_cache_directory};
pub use collect::{Screen, Snapshot};
pub use commit::Merged;
pub use landing::{Branch, base_ref, task_message};
pub use lasting::{Lasting, author_trailers};
pub use overlay::FileEdit;
pub use pool::{Holder, Pool, Slot, Use};
pub use program::{Git, misleads_git, version};
pub use remote::Remote;
pub use repository::*;
pub use settled::Settled;
pub use worktree::{Survey, Worktree};
