//! Who holds each device, who waits, and what the driver says. Reading it changes nothing.

use bytesize::ByteSize;
use jiff::Timestamp;
use rustix::process::Signal;
use serde::Serialize;

use super::folder::Folder;
use super::ticket::{HELD, Ticket, WAITING};
use super::{device, queue};
use crate::error::{Error, Result};
use crate::process::{Process, Tag};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Status {
    pub devices: Vec<DeviceStatus>,
    /// In the order in which they came.
    pub queue: Vec<Claim>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct DeviceStatus {
    pub id: String,
    pub model: Option<String>,
    pub holder: Option<Claim>,
    pub memory: Option<Memory>,
    pub load_percent: Option<u32>,
    /// Compute processes on the device that are not its holder's.
    pub without_lock: Vec<Trespasser>,
}

/// A holder or a waiter. Its text is safe to print.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Claim {
    pub label: String,
    pub user: String,
    /// Whether it is this user's.
    pub own: bool,
    pub pid: u32,
    pub since: Timestamp,
    /// The one it holds, or those it waits for any one of.
    pub devices: Vec<String>,
    #[serde(skip)]
    tag: Tag,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Memory {
    pub used_bytes: u64,
    pub total_bytes: u64,
}

impl std::fmt::Display for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", ByteSize(self.used_bytes), ByteSize(self.total_bytes))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Trespasser {
    pub pid: u32,
    /// Empty if the process cannot be seen from here.
    pub command: String,
}

/// Every device. It starts NVML, which can take seconds.
pub fn status() -> Result<Status> {
    let nvml = device::nvml();
    let devices = device::all(nvml.as_ref())?.into_iter();
    let mut status =
        read(devices.map(|it| DeviceStatus { id: it.id, model: it.model, ..Default::default() }).collect())?;
    for device in &mut status.devices {
        let Some(gpu) = nvml.as_ref().and_then(|nvml| nvml.device_by_uuid(device.id.as_str()).ok()) else { continue };
        device.memory = gpu.memory_info().ok().map(|it| Memory { used_bytes: it.used, total_bytes: it.total });
        device.load_percent = gpu.utilization_rates().ok().map(|rates| rates.gpu);
        let users = gpu.running_compute_processes().unwrap_or_default();
        device.without_lock = users.iter().filter_map(|user| trespasser(user.pid, device.holder.as_ref())).collect();
    }
    Ok(status)
}

/// The lock alone, without NVML: the queue, and the devices that are held or waited for.
pub fn lock_status() -> Result<Status> {
    read(Vec::new())
}

fn read(devices: Vec<DeviceStatus>) -> Result<Status> {
    let mut status = Status { devices, queue: Vec::new() };
    let Some(folder) = Folder::open()? else { return Ok(status) };
    // Waiters first: one that is served meanwhile is then seen twice, rather than not at all.
    status.queue = Ticket::all(&folder, WAITING)?.filter(Ticket::is_live).map(claim).collect();
    let held = Ticket::all(&folder, HELD)?.filter(|held| held.is_live() || !held.content.tag.others().is_empty());
    let holders: Vec<Claim> = held.map(claim).collect();
    status.queue.retain(|waiter| holders.iter().all(|holder| holder.tag != waiter.tag));
    if !holders.is_empty() {
        // Others may see real devices where this process cannot, as in a job.
        status.devices.retain(|device| device.id != device::PSEUDO);
    }
    for id in holders.iter().chain(&status.queue).flat_map(|claim| &claim.devices) {
        if status.devices.iter().all(|device| device.id != *id) {
            status.devices.push(DeviceStatus { id: id.clone(), ..Default::default() });
        }
    }
    for device in &mut status.devices {
        device.holder = holders.iter().find(|holder| holder.devices.contains(&device.id)).cloned();
    }
    Ok(status)
}

fn claim(ticket: Ticket) -> Claim {
    let (user, own, content) = (user_name(ticket.uid), ticket.is_own(), ticket.content);
    let label = text::one_line(&content.label, 200);
    Claim { label, user, own, pid: content.pid, since: content.since, devices: content.devices, tag: content.tag }
}

fn user_name(uid: u32) -> String {
    let (uid, users) = (uid.to_string(), std::fs::read_to_string("/etc/passwd").unwrap_or_default());
    let entry = users.lines().find(|entry| entry.split(':').nth(2) == Some(&uid));
    entry.and_then(|entry| entry.split(':').next()).unwrap_or(&uid).to_owned()
}

fn trespasser(pid: u32, holder: Option<&Claim>) -> Option<Trespasser> {
    let process = Process::read(pid);
    // In a container NVML gives the host's pids, so one that cannot be seen may well be the holder's.
    if holder.is_some_and(|holder| process.is_none_or(|it| it.lineage().any(|it| holder.tag.is_on(it.pid)))) {
        return None;
    }
    let command = process.map(Process::arguments).unwrap_or_default().join(" ".as_ref());
    Some(Trespasser { pid, command: text::one_line(&command.to_string_lossy(), 80) })
}

/// Ends the processes of `holder`, and returns when they are gone. Whoever has the device by now is left alone.
pub fn release(holder: &Claim) -> Result<()> {
    let Some(folder) = Folder::open()? else { return Ok(()) };
    let Some(held) = Ticket::all(&folder, HELD)?.find(|held| held.content.tag == holder.tag) else { return Ok(()) };
    if !held.is_own() {
        return Err(Error::failed(format!("the GPU is held by {}, and only they can release it", holder.user))
            .hint("Ask them, or wait for it with `takim gpu run`."));
    }
    if let Some(tenant) = Process::read(held.content.tenant).filter(|tenant| holder.tag.is_on(tenant.pid)) {
        tenant.signal(Signal::TERM);
        tenant.signal(Signal::CONT);
    }
    held.outlast()?;
    holder.tag.end()?;
    queue::clear(&folder, &held)
}
