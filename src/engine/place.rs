//! Where the checks and the hardware gate run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// `None` is the supervisor's own machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    pub checks: Option<Place>,
    pub hardware: Option<Place>,
    #[serde(default)]
    pub spare: Spare,
}

/// How many of a run's jobs of each kind may run beside the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spare {
    pub checks: usize,
    pub hardware: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Ssh(Ssh),
    Slurm(Slurm),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ssh {
    /// As the owner's `ssh` knows them.
    pub hosts: Vec<String>,
    /// The program on those hosts.
    pub takim: String,
    /// How long either side goes on without hearing from the other.
    pub patience: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slurm {
    pub partition: Option<String>,
    pub gres: Option<String>,
    pub time: Duration,
}

impl Places {
    pub fn are_default(&self) -> bool {
        *self == Self::default()
    }

    /// Those that are not local, each with what runs there.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &Place)> {
        let both = [("checks", &self.checks), ("hardware", &self.hardware)];
        both.into_iter().filter_map(|(name, place)| Some((name, place.as_ref()?)))
    }
}

impl Slurm {
    /// For `sbatch`.
    pub fn options(&self) -> Vec<String> {
        let time = Some(self.time.as_secs().div_ceil(60).max(1).to_string());
        let options = [("partition", &self.partition), ("gres", &self.gres), ("time", &time)];
        options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))).collect()
    }
}
