//! A plan: everything that `baslat` approves, frozen when it is made.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    Agent, Origin, Places, Playbook, Role, SandboxSettings, Scope, SecretAccess, SpendingPolicy, TaskId, is_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub playbook: Playbook,
    pub title: String,
    /// The owner's branch, without `refs/heads/`.
    pub base: String,
    /// The work tree that the plan was made in. `.worktreeinclude` files are copied from it.
    pub checkout: PathBuf,
    pub tasks: Vec<TaskPlan>,
    /// Every agent that the tasks, the roles and `reviewers` name.
    pub agents: BTreeMap<String, Agent>,
    /// Every role that the run can call on.
    pub roles: BTreeMap<String, Role>,
    /// Who may judge, best first. The first that wrote none of the work does.
    pub reviewers: Vec<String>,
    pub checks: Vec<String>,
    /// Stand in for `checks` when only documentation changed, unless empty.
    pub docs_checks: Vec<String>,
    pub setup: Option<String>,
    /// Absolute paths.
    pub writable: Vec<PathBuf>,
    /// The owner's patterns, on top of the built-in ones.
    pub protected: Vec<String>,
    /// Files such as `.env` in the checkout that are not in git. Their secrets are treated as the environment's are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_files: Vec<PathBuf>,
    pub notify: Option<String>,
    /// False only where the owner opted out.
    pub confine: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sandbox: SandboxSettings,
    /// `None` in a plan from before `[sandbox] secrets` existed, whose jobs get every secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_access: Option<SecretAccess>,
    /// Whether a result from a worktree with earlier build output may open the merge gate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reuse_build: bool,
    pub limits: Limits,
    pub hardware: Option<Hardware>,
    #[serde(default, skip_serializing_if = "Places::are_default")]
    pub places: Places,
    /// What was amiss when it was made, each with how to mend it.
    pub warnings: Vec<String>,
}

impl Plan {
    /// What a start approval is bound to.
    pub fn hash(&self) -> String {
        digest(&serde_json::to_vec(self).unwrap_or_default())
    }
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskPlan {
    pub id: TaskId,
    pub role: String,
    pub agent: String,
    /// Empty for a role that cannot write.
    pub scope: Scope,
    pub goal: String,
    /// The whole brief, as the worker gets it.
    pub brief: String,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// For one turn of an agent.
    pub worker: Duration,
    /// For a job that neither prints nor uses the processor.
    pub idle: Duration,
    /// For `setup`, and for the checks together.
    pub checks: Duration,
    /// For one git command.
    pub git: Duration,
    pub fixes: u32,
    pub budget_usd: Option<f64>,
    /// The most that one job may keep in its log.
    pub log_bytes: u64,
    /// A run pauses below this much free space. `None` is 512 MiB, or a twentieth of a smaller disk.
    pub free_disk_bytes: Option<u64>,
    /// For running one change's tests against the base's code, and the reverse, together. `None` is the default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub test_comparison: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spending: SpendingPolicy,
    /// An unattended run starts no new task after this many in a row are held. `None` is no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub consecutive_failures: Option<usize>,
}

impl Limits {
    pub fn get_test_comparison_timeout(&self) -> Duration {
        self.test_comparison.unwrap_or(Duration::from_mins(20))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            worker: Duration::from_mins(60),
            idle: Duration::from_mins(30),
            checks: Duration::from_mins(120),
            git: Duration::from_mins(10),
            fixes: 2,
            budget_usd: None,
            log_bytes: 10_000_000_000,
            free_disk_bytes: None,
            test_comparison: None,
            spending: SpendingPolicy::default(),
            consecutive_failures: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hardware {
    pub build: Option<String>,
    pub command: String,
    /// `None` is every file that is not documentation.
    pub paths: Option<Scope>,
    /// A folder of the repository, without a trailing slash.
    pub references: Option<String>,
    pub thresholds: Thresholds,
    /// By image name, without its extension.
    pub image_thresholds: BTreeMap<String, Thresholds>,
    pub look: bool,
    /// For `command`, not counting its time in the queue.
    pub limit: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    /// The lowest SSIM that passes.
    pub ssim: f64,
    /// The highest mean ΔE2000 that passes.
    pub delta_e: Option<f64>,
    /// How far each channel's mean ratio may be from 1.
    pub gain: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { ssim: 0.95, delta_e: None, gain: 0.05 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    At(jiff::Timestamp),
    After(Duration),
    TimeOfDay(jiff::civil::Time),
}
