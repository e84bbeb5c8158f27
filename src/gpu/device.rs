//! The machine's GPUs, and which of them a command may have.

use std::path::PathBuf;

use nvml_wrapper::Nvml;

use crate::error::{Error, Result};
use crate::{files, text};

pub const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
/// Stands for whatever GPU the machine has, where NVML does not answer.
pub(super) const PSEUDO: &str = "default";

#[derive(Debug, Clone, PartialEq)]
pub struct Device {
    /// Its UUID, or its name in `TAKIM_GPUS`.
    pub id: String,
    pub model: Option<String>,
}

impl Device {
    fn named(id: &str) -> Self {
        Self { id: id.into(), model: None }
    }

    /// What `CUDA_VISIBLE_DEVICES` must be for its holder.
    pub fn visible(&self) -> Option<&str> {
        (self.id != PSEUDO).then_some(&self.id)
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{model} ({})", self.id),
            None => f.write_str(&self.id),
        }
    }
}

/// NVML may answer one contender and not another, so the pseudo-device could be any device.
pub(super) fn may_be_same(one: &str, other: &str) -> bool {
    one == other || one == PSEUDO || other == PSEUDO
}

/// An id becomes part of a file name, and is shown.
pub(super) fn is_id(id: &str) -> bool {
    (1..=96).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}

/// NVML is a shared library, and needs the machine's C library. A static binary has its own, and the two can crash it.
pub(super) fn nvml() -> Option<Nvml> {
    if cfg!(target_feature = "crt-static") { None } else { Nvml::init().ok() }
}

pub(super) fn all(nvml: Option<&Nvml>) -> Result<Vec<Device>> {
    let named = std::env::var("TAKIM_GPUS").unwrap_or_default();
    let mut devices = Vec::new();
    for id in named.split(',').map(str::trim).filter(|id| !id.is_empty()) {
        if !is_id(id) {
            return Err(Error::input(format!("TAKIM_GPUS holds {id:?}, which cannot name a device"))
                .hint("Separate the names with commas, and use only letters, digits and - _ . : in them."));
        }
        devices.push(Device::named(id));
    }
    if let Some(nvml) = nvml.filter(|_| devices.is_empty()) {
        let found = (0..nvml.device_count().unwrap_or(0)).filter_map(|index| nvml.device_by_index(index).ok());
        devices.extend(found.filter_map(|gpu| Some(Device { id: gpu.uuid().ok()?, model: gpu.name().ok() })));
    }
    if devices.is_empty() {
        devices.push(Device::named(PSEUDO));
    }
    Ok(devices)
}

/// The devices that every one of these values of `CUDA_VISIBLE_DEVICES` leaves visible.
pub fn allowed(visible: &[String]) -> Result<Vec<Device>> {
    narrow(&all(nvml().as_ref())?, visible)
}

fn narrow(all: &[Device], visible: &[String]) -> Result<Vec<Device>> {
    let lists = visible.iter().filter(|_| all != [Device::named(PSEUDO)]).map(|list| {
        // CUDA stops at the first entry that names no device.
        list.split(',').map_while(|entry| find(all, entry.trim())).collect::<Vec<_>>()
    });
    let both = |one: Vec<Device>, other: Vec<Device>| other.into_iter().filter(|it| one.contains(it)).collect();
    let devices = lists.reduce(both).unwrap_or_else(|| all.to_vec());
    if devices.is_empty() {
        let value = text::one_line(visible.last().map_or("", String::as_str), 100);
        return Err(Error::input(format!("{VISIBLE}={value:?} leaves no GPU to wait for"))
            .hint("Unset it, or name a device from `takim gpu status`."));
    }
    Ok(devices)
}

/// An entry is an id, an index as `nvidia-smi` counts, or the start of one UUID.
fn find(all: &[Device], entry: &str) -> Option<Device> {
    let abbreviated: Vec<_> = all.iter().filter(|it| entry.starts_with("GPU-") && it.id.starts_with(entry)).collect();
    let found = all.iter().find(|device| device.id == entry).or_else(|| all.get(entry.parse::<usize>().ok()?));
    match (found, &abbreviated[..]) {
        (Some(device), _) | (None, &[device]) => Some(device.clone()),
        // A MIG instance is a device of its own, which NVML does not count.
        _ => (entry.starts_with("MIG-") && is_id(entry)).then(|| Device::named(entry)),
    }
}

/// What a confined command needs in order to use a GPU.
pub fn device_files() -> Vec<PathBuf> {
    let nodes = files::entries("/dev".as_ref());
    let nvidia = nodes.filter(|node| node.file_name().as_encoded_bytes().starts_with(b"nvidia")).map(|it| it.path());
    // WSL2's device, the render nodes, AMD's compute device, and the socket of NVIDIA's daemon. CUDA names its threads
    // through /proc, and fails to start if it cannot.
    let others = ["/dev/dxg", "/dev/dri", "/dev/kfd", "/run/nvidia-persistenced/socket", "/proc"].map(PathBuf::from);
    nvidia.chain(others).filter(|path| path.exists()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(all: &[&str], visible: &[&str]) -> Option<String> {
        let all: Vec<_> = all.iter().map(|id| Device::named(id)).collect();
        let visible: Vec<_> = visible.iter().map(|list| list.to_string()).collect();
        Some(narrow(&all, &visible).ok()?.iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn the_callers_choice_is_read_as_cuda_reads_it() {
        let all = ["GPU-aa1", "GPU-aa2", "GPU-bb3"];
        assert_eq!(ids(&all, &[]).unwrap(), "GPU-aa1 GPU-aa2 GPU-bb3");
        assert_eq!(ids(&all, &["2, 0,-1,1"]).unwrap(), "GPU-bb3 GPU-aa1");
        assert_eq!(ids(&all, &["GPU-b,GPU-aa2"]).unwrap(), "GPU-bb3 GPU-aa2");
        assert_eq!(ids(&all, &["0,1", "1,2"]).unwrap(), "GPU-aa2");
        assert_eq!(ids(&all, &["MIG-1f"]).unwrap(), "MIG-1f");
        for none in ["", "-1", "3", "GPU-aa", "MIG-/../x"] {
            assert_eq!(ids(&all, &[none]), None, "{none}");
        }
        assert_eq!(ids(&[PSEUDO], &["3"]).unwrap(), PSEUDO);
    }
}
