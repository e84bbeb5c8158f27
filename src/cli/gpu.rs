//! `takim gpu`: the GPU lock from a shell.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use jiff::Timestamp;
use signal_hook::consts::SIGINT;

use super::{Output, output};
use crate::error::{Context, Error, Result};
use crate::gpu::{self, Claim, DeviceStatus, Status};
use crate::job::{self, GpuRun};
use crate::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show who holds each GPU and who waits
    Status,
    /// Wait for a GPU, run a command on it, and exit with the command's code
    Run {
        /// The program and its arguments, after --
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// End your own command that holds a GPU, after a confirmation
    Release {
        /// Which one, if several are held. The start of its id is enough
        device: Option<String>,
    },
}

pub fn run(command: Command, out: Output) -> Result<ExitCode> {
    match command {
        Command::Status => {
            let status = gpu::status()?;
            out.report(&status, || describe(&status));
        }
        Command::Run { command } => return run_locked(command, out),
        Command::Release { device } => release(device.as_deref().unwrap_or(""), out)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn run_locked(command: Vec<OsString>, out: Output) -> Result<ExitCode> {
    let queued = || {
        let devices = gpu::lock_status().unwrap_or_default().devices;
        let holders: Vec<_> = devices.iter().filter_map(|device| device.holder.as_ref()).map(claim).collect();
        if !holders.is_empty() {
            out.progress(&format!("Waiting for the GPU, held by {}…", holders.join(" and ")));
        }
    };
    Ok(match job::gpu_run(command, queued)? {
        GpuRun::Exited(status) => exit_code(status),
        GpuRun::Released(status) => {
            let _ = output::complain(&Error::failed("the command was ended, to release the GPU"));
            if status.success() { ExitCode::FAILURE } else { exit_code(status) }
        }
        GpuRun::CannotRun(error) => {
            let _ = output::complain(&error);
            ExitCode::from(127)
        }
    })
}

/// As a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    if status.signal() == Some(SIGINT) {
        // A shell leaves its loop on Ctrl-C only if its child dies of it.
        let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
    ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
}

fn release(prefix: &str, out: Output) -> Result<()> {
    if job::is_inside(std::process::id()) {
        return Err(Error::failed("a job cannot release the GPU").hint("Wait for it with `takim gpu run -- COMMAND`."));
    }
    let mut devices = gpu::status()?.devices;
    let exact = devices.iter().any(|device| device.id == prefix);
    devices.retain(|device| if exact { device.id == prefix } else { device.id.starts_with(prefix) });
    if devices.is_empty() {
        return Err(Error::input(format!("there is no GPU called {prefix}")).hint("`takim gpu status` lists them."));
    }
    let held: Vec<_> = devices.iter().filter_map(|device| Some((&device.id, device.holder.as_ref()?))).collect();
    for (id, holder) in &held {
        out.say(&format!("{id} is held by {}.", claim(holder)));
    }
    let own: Vec<_> = held.iter().filter(|(_, holder)| holder.own).collect();
    let holder = match (&own[..], &held[..]) {
        (_, []) => None,
        ([(_, holder)], _) => Some(holder),
        ([], _) => {
            return Err(Error::failed("only its own user can end that command")
                .hint("Ask them, or wait for the GPU with `takim gpu run -- COMMAND`."));
        }
        ([(id, _), ..], _) => {
            return Err(Error::input("you hold several GPUs").hint(format!("Name one: takim gpu release {id}")));
        }
    };
    if let Some(holder) = holder {
        out.say("End it? Type y or n.");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer).cannot("read the answer")?;
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            return Err(Error::failed("nothing was ended"));
        }
        gpu::release(holder)?;
    }
    let said = if holder.is_some() { "It has ended." } else { "Nothing holds the GPU." };
    out.report(&serde_json::json!({"released": holder}), || said.into());
    Ok(())
}

fn claim(claim: &Claim) -> String {
    let seconds = Timestamp::now().duration_since(claim.since).as_secs().max(0).cast_unsigned();
    let time = text::duration(std::time::Duration::from_secs(seconds));
    format!("{} ({}, pid {}, for {time})", text::shorten(&claim.label, 60), claim.user, claim.pid)
}

fn describe(status: &Status) -> String {
    let mut lines: Vec<String> = status.devices.iter().flat_map(describe_device).collect();
    if !status.queue.is_empty() {
        lines.push("Queue".into());
    }
    for (index, waiter) in status.queue.iter().enumerate() {
        let choosy = waiter.devices.len() < status.devices.len();
        let only = if choosy { format!(", only on {}", waiter.devices.join(" or ")) } else { String::new() };
        lines.push(format!("  {}. {}{only}", index + 1, claim(waiter)));
    }
    lines.join("\n")
}

fn describe_device(device: &DeviceStatus) -> Vec<String> {
    let memory = device.memory.map(|it| it.to_string());
    let load = device.load_percent.map(|percent| format!("{percent}% busy"));
    let title: Vec<_> = [Some(device.id.clone()), device.model.clone(), memory, load].into_iter().flatten().collect();
    let holder = device.holder.as_ref().map_or("  free".into(), |holder| format!("  held by {}", claim(holder)));
    let warnings = device.without_lock.iter();
    let warnings = warnings.map(|it| format!("  ! pid {} uses it without the lock  {}", it.pid, it.command));
    [title.join("  "), holder].into_iter().chain(warnings).collect()
}
