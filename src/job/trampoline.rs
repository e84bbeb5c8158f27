//! The step before a job's command: a process that confines itself and then becomes the command.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use rustix::process::Signal;

use super::call::Call;
use super::folder::Folder;
use crate::error::{Context, Error, Result};
use crate::platform::sandbox;
use crate::{gpu, process};

pub const SUBCOMMAND: &str = "__confine";

/// Carries the command's variables past the trampoline, on which one such as `LD_PRELOAD` would act unconfined.
const PREFIX: &str = "TAKIM_PASS_";

/// Starts `call` under the rules of the job in `folder`.
pub fn command(folder: &Folder, call: &Call, with_gpu: bool) -> Command {
    let mut command = build_foreground_command(folder, call, with_gpu);
    // A group of its own, so that a script's `kill 0` does not reach takim.
    command.process_group(0);
    command
}

/// As [`command`], but in the caller's process group, so that it can read the caller's terminal.
pub fn build_foreground_command(folder: &Folder, call: &Call, with_gpu: bool) -> Command {
    let mut command = process::hidden(process::OWN_PROGRAM, SUBCOMMAND);
    command.arg(folder.path()).args([std::process::id().to_string(), with_gpu.to_string()]);
    command.arg(&call.cwd).args(&call.argv);
    command.envs(call.env.iter().map(|(name, value)| ([OsStr::new(PREFIX), name].join(OsStr::new("")), value)));
    command
}

/// Why the command that this process started last could not be run, if it could not.
pub fn fault(folder: &Folder) -> Option<Error> {
    let path = folder.fault(std::process::id());
    let fault = std::fs::read_to_string(&path).ok()?;
    let _ = std::fs::remove_file(path);
    (!fault.is_empty()).then(|| Error::failed(fault))
}

/// `None` if the arguments are not those of [`command`].
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> Option<ExitCode> {
    let folder = Folder::new(arguments.next()?);
    let parent = arguments.next()?.to_str()?.parse().ok()?;
    let with_gpu = arguments.next()?.to_str()?.parse().ok()?;
    let cwd = arguments.next()?.into();
    let env = std::env::vars_os().filter_map(|(name, value)| {
        Some((OsStr::from_bytes(name.as_bytes().strip_prefix(PREFIX.as_bytes())?).to_owned(), value))
    });
    let call = Call { argv: arguments.collect(), cwd, env: env.collect() };
    // Opened first, since the job may not write there, and closed by the exec.
    let fault = File::create(folder.fault(parent));
    let Err(error) = become_command(&folder, parent, with_gpu, call);
    let _ = fault.and_then(|mut fault| fault.write_all(error.in_full().as_bytes()));
    Some(ExitCode::from(127))
}

fn become_command(folder: &Folder, parent: u32, with_gpu: bool, call: Call) -> Result<Infallible> {
    rustix::process::set_parent_process_death_signal(Some(Signal::TERM)).cannot("tie the job to its wrapper")?;
    if std::os::unix::process::parent_id() != parent {
        return Err(Error::failed("the job's wrapper has gone"));
    }
    let spec = folder.launched()?.spec;
    if let Some(mut writable) = spec.writable {
        writable.push(spec.temp);
        // A takeover has no wrapper, and so no socket.
        writable.extend(Some(folder.socket()).filter(|socket| socket.exists()));
        if with_gpu {
            writable.extend(gpu::device_files());
        }
        sandbox::enter_sandbox(&spec.sandbox, &writable)?;
    }
    std::env::set_current_dir(&call.cwd).cannot(format_args!("enter {}", call.cwd.display()))?;
    let mut command = process::command(&call.argv)?;
    Err(command.env_clear().envs(call.env).exec()).cannot(format_args!("run {}", command.get_program().display()))
}
