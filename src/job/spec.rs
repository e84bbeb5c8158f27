//! What a job is asked to do, and how it ended. Both are files in the job's folder.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::{Agent, Cut};
use crate::platform::sandbox::SandboxPolicy;
use crate::policy::test_report::{TestCaptureMode, TestReport};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spec {
    /// How the GPU queue names it, such as `R20270102-4f3a TASK-1`.
    pub label: String,
    pub worktree: PathBuf,
    /// Private to the job and its `TMPDIR`. It exists before the job starts, and whoever made it removes it.
    pub temp: PathBuf,
    /// Run in order, until one does not exit 0.
    pub commands: Vec<Command>,
    /// Read by each command. `None` is `/dev/null`.
    pub stdin: Option<PathBuf>,
    /// Whether the input stays open after `stdin`, for messages, until the agent's final event.
    pub listens: bool,
    /// Appended to: a task's jobs share one log.
    pub log: PathBuf,
    /// Set where the output is this agent's event stream, which is kept in the job's folder and logged readably.
    pub events: Option<Agent>,
    /// What the job may write besides `temp`. `None` runs it unconfined.
    pub writable: Option<Vec<PathBuf>>,
    /// What a confined job may read and reach.
    #[serde(default, skip_serializing_if = "crate::engine::is_default")]
    pub sandbox: SandboxPolicy,
    /// For all the commands that have no limit of their own, together.
    pub wall: Duration,
    pub idle: Duration,
    pub log_bytes: u64,
    /// The job is cut when the disk of its log or its worktree has less free.
    pub free_disk_bytes: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<String>,
    /// A line for the log, before the command's output.
    pub banner: Option<String>,
    /// Queue for a device and hold it until the command's processes have ended.
    pub gpu: bool,
    /// A file to hold locked meanwhile, so that such commands run one at a time.
    pub one_at_a_time: Option<PathBuf>,
    pub wall: Option<Duration>,
    /// Set to read the results of the tests that the command runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_capture: Option<TestCaptureMode>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// One for each command that was started.
    pub exits: Vec<Exit>,
    pub cut: Option<Cut>,
    /// Why the wrapper itself could not go on, such as a program that does not exist.
    pub fault: Option<String>,
    /// Where this job's part of the log starts.
    pub log_from: u64,
    /// The device that the last `gpu` command ran on, such as `NVIDIA H100 (GPU-8932f937-…)`.
    pub device: Option<String>,
    /// Where it ran, if that was another machine.
    #[serde(default)]
    pub host: Option<String>,
    /// The tracked files that checks on an ssh host changed.
    #[serde(default)]
    pub rewritten: Vec<PathBuf>,
    /// Whether the worktree on an ssh host held nothing from an earlier commit or check.
    #[serde(default, skip_serializing_if = "crate::engine::is_default")]
    pub is_clean: bool,
    /// Time spent waiting for a device or a lock, which counts toward no limit.
    pub queued: Duration,
    /// The recognised test results, each with the index of its command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test_reports: Vec<(usize, TestReport)>,
    /// The owner's files whose mode or timestamp changed meanwhile, where the sandbox cannot prevent that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_metadata: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub took: Duration,
}
