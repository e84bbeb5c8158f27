//! A job's folder: all that a later supervisor needs in order to adopt the job.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{End, Spec};
use crate::engine::Cut;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{self, Tag};

/// The file that keeps an agent's event stream.
pub const RAW: &str = "raw";
/// The file that keeps an agent's standard error.
pub const STDERR: &str = "stderr";
const SOCKET: &str = "socket";

/// Set on the stop pipe when the end cannot be written, since changing a mode needs no space.
const DISK_FULL_BIT: u32 = 0o100;

/// Written before the wrapper starts.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub spec: Spec,
    pub tag: Tag,
    pub log_from: u64,
}

/// Where the job in `folder` began to write its log, here or on another machine. `None` until it is started.
pub fn log_start(folder: &Path) -> Option<u64> {
    let read = |record| files::read_json::<serde_json::Value>(&folder.join(record)).ok()??["log_from"].as_u64();
    read("job.json").or_else(|| read("placed.json"))
}

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A named pipe that is the wrapper's standard input. It has a reader for exactly as long as the wrapper lives, so
    /// no pid is needed to wait for one. A byte written to it stops the job.
    pub fn stop_pipe(&self) -> PathBuf {
        self.0.join("stop")
    }

    /// Where `takim gpu run` reaches the wrapper.
    pub fn socket(&self) -> PathBuf {
        self.0.join(SOCKET)
    }

    /// Calls `open` with a path to the socket that fits an address, however deep the folder is.
    pub fn at_socket<T>(&self, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
        files::at_socket(&self.0, SOCKET, |path| open(path.to_owned()))
    }

    /// Where the trampoline that `parent` started says why it could not run its command.
    pub fn fault(&self, parent: u32) -> PathBuf {
        self.0.join(format!("fault-{parent}"))
    }

    /// This process's `PATH`, led by a new folder in which `takim` is this program.
    pub fn path_with_takim(&self) -> Result<OsString> {
        let (doing, bin) = ("put takim on the job's PATH", self.0.join("bin"));
        files::private_folder(&bin)?;
        std::os::unix::fs::symlink(process::installed_program()?, bin.join("takim")).cannot(doing)?;
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        std::env::join_paths([bin].into_iter().chain(std::env::split_paths(&path))).cannot(doing)
    }

    pub fn launch(&self) -> Result<Option<Launch>> {
        files::read_json(&self.0.join("job.json"))
    }

    pub fn launched(&self) -> Result<Launch> {
        self.launch()?.ok_or_else(|| Error::failed(format!("there is no job in {}", self.0.display())))
    }

    pub fn record_launch(&self, launch: &Launch) -> Result<()> {
        files::write_json(&self.0.join("job.json"), launch)
    }

    pub fn end(&self) -> Result<Option<End>> {
        files::read_json(&self.0.join("end.json"))
    }

    pub fn record_end(&self, end: &End) -> Result<()> {
        files::write_json(&self.0.join("end.json"), end)
    }

    pub fn mark_disk_full(&self) {
        let _ = std::fs::set_permissions(self.stop_pipe(), PermissionsExt::from_mode(0o600 | DISK_FULL_BIT));
    }

    /// Why a wrapper that has gone left no end.
    pub fn cut_without_end(&self) -> Cut {
        let marked = self.stop_pipe().metadata().is_ok_and(|pipe| pipe.permissions().mode() & DISK_FULL_BIT != 0);
        if marked { Cut::DiskFull } else { Cut::Lost }
    }
}
