//! One git command: its input, its time limit and its output.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::Git;
use crate::error::{Context, Error, Result};
use crate::files::{self, last_bytes};
use crate::process::{end_group, ends_within};
use crate::text;

/// In the error of a command that something else killed, which is worth running again.
pub const KILLED: &str = "git was killed";
/// How long a command may go on once its step has been told to stop: enough to save a worker's files.
const WHEN_STOPPED: Duration = Duration::from_secs(5);

pub struct Call<'a> {
    git: &'a Git,
    command: Command,
    input: Vec<u8>,
    limit: Duration,
}

pub struct Finished {
    pub code: Option<i32>,
    pub output: Vec<u8>,
    pub complaint: String,
}

impl<'a> Call<'a> {
    pub(super) fn new(git: &'a Git, command: Command) -> Self {
        Self { git, command, input: Vec::new(), limit: git.limit }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// As input for `-z --stdin`.
    pub fn paths<'p>(self, paths: impl Iterator<Item = &'p Path>) -> Self {
        self.input(paths.flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect::<Vec<u8>>())
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit: self.limit.min(limit), ..self }
    }

    /// Its output, if it exits 0.
    pub fn run(self) -> Result<Vec<u8>> {
        let verb = self.verb();
        match self.finish()? {
            Finished { code: Some(0), output, .. } => Ok(output),
            Finished { complaint, .. } => Err(Error::failed(format!("git {verb}: {complaint}"))),
        }
    }

    pub fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end_matches('\n').to_owned())
    }

    /// Its streams are files, not pipes, so that a daemon that it starts cannot keep us waiting.
    pub fn finish(mut self) -> Result<Finished> {
        let verb = self.verb();
        files::private_folder(&self.git.running)?;
        let mut finish = || -> std::io::Result<Option<Finished>> {
            let (mut input, output) = (memory()?, memory()?);
            input.write_all(&self.input)?;
            input.rewind()?;
            let errors = tempfile::NamedTempFile::new_in(&self.git.running)?;
            fs4::FileExt::lock(errors.as_file())?;
            let began = errors.as_file().metadata()?.modified()?;
            let mut child =
                self.command.stdin(input).stdout(output.try_clone()?).stderr(errors.as_file().try_clone()?).spawn()?;
            let named = self.git.running.join(child.id().to_string());
            let errors = errors.persist(&named)?;
            let in_time = self.sees_end(Pid::from_child(&child));
            if !in_time {
                end_group(Pid::from_child(&child));
            }
            let code = child.wait()?.code();
            if in_time && code.is_none() {
                self.git.clear_locks(began);
                return std::fs::remove_file(named).and(Err(std::io::Error::other(KILLED)));
            }
            std::fs::remove_file(named)?;
            let complaint = text::shorten(String::from_utf8_lossy(&last_bytes(&errors, u64::MAX)?).trim(), 4000);
            Ok(in_time.then_some(Finished { code, output: last_bytes(&output, u64::MAX)?, complaint }))
        };
        finish().cannot(format_args!("run git {verb}"))?.ok_or_else(|| {
            Error::failed(format!("git {verb} did not finish within {}", text::duration(self.limit)))
                .hint("A filter, a signer or a remote may be waiting for a password.")
        })
    }

    fn sees_end(&self, pid: Pid) -> bool {
        let start = Instant::now();
        while let Some(left) = self.limit.checked_sub(start.elapsed()) {
            if *self.git.stop.borrow() {
                return ends_within(pid, left.min(WHEN_STOPPED));
            } else if ends_within(pid, left.min(Duration::from_secs(1))) {
                return true;
            }
        }
        false
    }

    fn verb(&self) -> String {
        let words = self.command.get_args().filter_map(OsStr::to_str);
        words
            .into_iter()
            .find(|word| !word.starts_with(['-', '/']) && !word.contains('='))
            .unwrap_or_default()
            .to_owned()
    }
}

fn memory() -> std::io::Result<File> {
    Ok(rustix::fs::memfd_create("git", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

/// The fields of `-z` output.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn path_of(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}
