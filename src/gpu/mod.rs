//! The GPU lock: one holder for each device, machine-wide, served in order. `docs/gpu-lock.md` says how it works.

mod device;
mod folder;
mod queue;
mod status;
mod ticket;

pub use device::{Device, VISIBLE, allowed, device_files};
pub use folder::folder;
pub use queue::{Lease, Vacancy, Waiter};
pub use status::{Claim, DeviceStatus, Memory, Status, Trespasser, lock_status, release, status};
pub use ticket::Content as TicketContent;
