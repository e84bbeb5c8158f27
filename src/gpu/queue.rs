//! Taking the lock. Tickets give the order, and the lock on the device's file keeps two holders apart.

use std::fs::File;
use std::sync::Arc;

use jiff::Timestamp;

use super::Device;
use super::folder::Folder;
use super::ticket::{self, Content, HELD, Ticket, WAITING};
use crate::error::Result;
use crate::process::Tag;
use crate::text;

/// Its ticket is given up when it is dropped or its process dies.
pub struct Waiter {
    folder: Arc<Folder>,
    ticket: Ticket,
}

/// A device that is free for a waiter to take. Dropping it passes the device on.
pub struct Vacancy {
    device: Device,
    lock: File,
}

/// A device, held.
///
/// If this is dropped without [`Lease::release`], or its process dies, the ticket stays, and nobody gets the device
/// until the processes that carry its tag have ended.
pub struct Lease {
    folder: Arc<Folder>,
    ticket: Ticket,
    vacancy: Vacancy,
}

impl Waiter {
    /// Queues for any one of `devices`, on behalf of the process `pid`.
    pub fn join(label: &str, pid: u32, devices: &[Device]) -> Result<Self> {
        let folder = Arc::new(Folder::make()?);
        let content = Content {
            label: text::one_line(label, 200),
            pid,
            tenant: std::process::id(),
            tag: Tag::for_lease(),
            devices: devices.iter().map(|device| device.id.clone()).collect(),
            since: Timestamp::now(),
        };
        Ok(Self { ticket: Ticket::issue(&folder, WAITING, content)?, folder })
    }

    /// `None` if it would mean waiting.
    pub fn vacancy(&self, device: &Device) -> Result<Option<Vacancy>> {
        if next_ahead(&self.folder, &self.ticket.name, device)?.is_some() {
            return Ok(None);
        }
        let lock = self.folder.device_file(&device.id)?;
        let free = fs4::FileExt::try_lock(&lock).is_ok()
            && !Ticket::all(&self.folder, HELD)?.any(|held| held.is_for(&device.id));
        Ok(free.then(|| Vacancy { device: device.clone(), lock }))
    }

    /// Work that blocks until `device` is this waiter's to take. Run one for each device, and take the first.
    pub fn await_vacancy(&self, device: Device) -> impl FnOnce() -> Result<Vacancy> + use<> {
        let (folder, name) = (Arc::clone(&self.folder), self.ticket.name.clone());
        move || {
            // Each waits on the one just ahead, so a hand-over wakes two processes however long the queue is.
            while let Some(ahead) = next_ahead(&folder, &name, &device)? {
                ahead.outlast()?;
            }
            let lock = folder.device_file(&device.id)?;
            ticket::lock(|| fs4::FileExt::lock(&lock))?;
            for held in Ticket::all(&folder, HELD)?.filter(|held| held.is_for(&device.id)) {
                clear(&folder, &held)?;
            }
            Ok(Vacancy { device, lock })
        }
    }

    /// Tags this process, so that all it starts from now on belongs to the lease.
    pub fn take(self, vacancy: Vacancy) -> Result<Lease> {
        let devices = vec![vacancy.device.id.clone()];
        let content = Content { devices, since: Timestamp::now(), ..self.ticket.content.clone() };
        content.tag.wear()?;
        Ok(Lease { ticket: Ticket::issue(&self.folder, HELD, content)?, folder: Arc::clone(&self.folder), vacancy })
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.folder.remove(&self.ticket.name);
    }
}

impl Lease {
    pub fn device(&self) -> &Device {
        &self.vacancy.device
    }

    pub fn tag(&self) -> Tag {
        self.ticket.content.tag
    }

    /// For when all its processes have ended.
    pub fn release(self) {
        self.folder.remove(&self.ticket.name);
        drop(self.vacancy.lock);
    }
}

/// The last live waiter for `device` that came before the ticket called `name`.
fn next_ahead(folder: &Folder, name: &str, device: &Device) -> Result<Option<Ticket>> {
    for ticket in Ticket::before(folder, WAITING, name)?.rev() {
        if !ticket.is_live() {
            folder.remove(&ticket.name);
        } else if ticket.is_for(&device.id) {
            return Ok(Some(ticket));
        }
    }
    Ok(None)
}

/// Returns when nothing is left of a holder that did not release its lease.
pub(super) fn clear(folder: &Folder, held: &Ticket) -> Result<()> {
    held.outlast()?;
    // Another user's ticket could name any tag, so it is no reason to signal anything.
    if !held.is_own() || held.content.tag.end().is_err() {
        held.content.tag.outlast();
    }
    folder.remove(&held.name);
    Ok(())
}
