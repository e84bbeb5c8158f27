//! What `ssh` starts on a host. Each of these lives only as long as its connection.

use std::fs::File;
use std::io::{BufRead, Read, Seek, SeekFrom, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ssh::Hello;
use super::stream::{self, Attach, Note};
use super::{ORDER, RESULT, SUBCOMMAND, VERSION, lock_file};
use crate::error::{Context, Error, Result};
use crate::home::Home;
use crate::secret::Mask;
use crate::{files, git, gpu, process, visual};

/// In a job's folder: touched whenever the caller is heard, made when it says stop, and locked by the job's runner.
pub const HEARD: &str = "heard";
pub const STOP: &str = "stop";
const RUNNING: &str = "running";
pub const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A runner that is started again adopts the job of one that was killed.
const MOST_RUNNERS: usize = 3;
/// How long the result of a job is kept for a caller that has not come back.
const KEPT: Duration = Duration::from_hours(7 * 24);

fn guests() -> Result<PathBuf> {
    Ok(Home::all()?.join("guests"))
}

/// What this machine keeps for another's repository.
pub fn guest_folder(name: &str) -> Result<PathBuf> {
    within(&guests()?, name)
}

pub fn job_folder(name: &str, key: &str) -> Result<PathBuf> {
    within(&guest_folder(name)?.join("jobs"), key)
}

fn within(folder: &Path, name: &str) -> Result<PathBuf> {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_plain.then(|| folder.join(name)).ok_or_else(|| Error::input(format!("{name:?} cannot name a folder")))
}

/// The lock of a job that has no runner.
fn if_idle(folder: &Path) -> Option<File> {
    lock_file(&folder.join(RUNNING)).ok().filter(|file| fs4::FileExt::try_lock(file).is_ok())
}

fn say(what: &impl serde::Serialize) -> Result<()> {
    let line = serde_json::to_string(what).cannot("answer")?;
    writeln!(std::io::stdout(), "{line}").cannot("answer")
}

pub fn hello() -> Result<()> {
    let entries = |folder: PathBuf| files::entries(&folder).map(|entry| entry.path());
    let mut running = 0;
    for folder in entries(guests()?).flat_map(|guest| entries(guest.join("jobs"))) {
        match if_idle(&folder) {
            None => running += 1,
            Some(_) if super::age(&folder) > KEPT => files::remove(&folder)?,
            Some(_) => {}
        }
    }
    let lock = gpu::lock_status()?;
    let claims = lock.devices.iter().filter(|device| device.holder.is_some()).count() + lock.queue.len();
    say(&Hello {
        git: git::version(),
        landlock: crate::platform::sandbox::detect_support().map(|found| found.abi),
        devices: gpu::allowed(&[])?.len(),
        jobs: claims.max(running),
    })
}

/// Stands in for `git receive-pack`, and makes the repository if this is its first commit.
pub fn receive(format: &str, name: &str) -> Result<()> {
    let repository = guest_folder(name)?.join("repository.git");
    files::private_folder(&repository)?;
    let mut init = Command::new("git");
    init.args(["init", "--quiet", "--bare", "--template=", &format!("--object-format={format}")]).arg(&repository);
    // If it fails, it and the next command both say why.
    init.stdin(Stdio::null()).stdout(Stdio::null()).status().cannot("run git")?;
    let settings = ["receive.shallowUpdate=true", "receive.autogc=false", "core.hooksPath=/dev/null"];
    let settings = settings.iter().flat_map(|setting| ["-c", setting]);
    Err(Command::new("git").args(settings).arg("receive-pack").arg(&repository).exec()).cannot("run git")
}

/// Starts the job unless it has been started, and sends its log, its images and its end.
pub fn attach(name: &str) -> Result<()> {
    let mut first = String::new();
    std::io::stdin().lock().read_line(&mut first).cannot("read the order")?;
    let attach: Attach = serde_json::from_str(&first).cannot("read the order")?;
    let folder = job_folder(name, &attach.order.key())?;
    files::private_folder(&folder)?;
    files::write(&folder.join(HEARD), b"")?;
    files::write_json(&folder.join(ORDER), &attach)?;
    if attach.is_stopped {
        files::write(&folder.join(STOP), b"")?;
    }
    let (listened, patience) = (folder.clone(), attach.patience);
    let caller = std::thread::spawn(move || listen(&listened, patience));
    say(&Note::Attached)?;

    // The caller does not know this host's secrets, so they must not reach it.
    let mask = Mask::with_files(&process::variables(), &[]).distinctive();
    let (mut offset, mut runners) = (attach.offset, Vec::new());
    while !caller.is_finished() {
        // Looked at in this order, a runner that has gone has left its result, and a job that has ended its whole log.
        let idle = if_idle(&folder);
        let end = files::read_json(&folder.join(RESULT))?;
        send_log(&folder.join("log"), &mut offset, &mask, end.is_some())?;
        let end = match (end, idle) {
            (Some(end), _) => end,
            (None, Some(_)) if runners.len() >= MOST_RUNNERS => super::cut(crate::engine::Cut::Lost),
            (None, idle) => {
                if let Some(lock) = idle {
                    let mut command = process::hidden(process::OWN_PROGRAM, SUBCOMMAND);
                    command.args([VERSION, "guest", name, &attach.order.key()]).stdin(lock);
                    runners.push(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().cannot("start the job")?);
                }
                std::thread::sleep(LOOK_EVERY);
                continue;
            }
        };
        send_images(&folder.join("artifacts"))?;
        say(&Note::Ended(end))?;
        break;
    }
    if caller.join().is_ok_and(|may_forget| may_forget) && folder.join(RESULT).exists() {
        files::remove(&folder)?;
    }
    Ok(())
}

/// Returns when the caller has gone or fallen silent, with whether it has the result.
fn listen(folder: &Path, patience: Duration) -> bool {
    let (pass, words) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        std::io::stdin().lock().bytes().map_while(std::io::Result::ok).try_for_each(|word| pass.send(word))
    });
    while let Ok(word) = words.recv_timeout(patience) {
        if word == stream::FORGET {
            return true;
        }
        let _ = std::fs::write(folder.join(if word == stream::STOP { STOP } else { HEARD }), [word]);
    }
    false
}

/// Empty at the end of `file`.
fn next_part(file: &File) -> Result<Vec<u8>> {
    let mut part = Vec::new();
    file.take(stream::CHUNK).read_to_end(&mut part).cannot("read the job's output").map(|_| part)
}

fn send_log(log: &Path, offset: &mut u64, mask: &Mask, has_ended: bool) -> Result<()> {
    let Ok(mut log) = File::open(log) else { return Ok(()) };
    let length = log.metadata().cannot("read the log")?.len();
    // It has lost its middle, and its newest lines have moved.
    if length < *offset {
        *offset = length.saturating_sub(stream::CHUNK);
    }
    loop {
        log.seek(SeekFrom::Start(*offset)).cannot("read the log")?;
        let mut part = next_part(&log)?;
        let settled = mask.scrub_piece(&mut part);
        if !has_ended || *offset + (part.len() as u64) < length {
            part.truncate(settled);
        }
        if part.is_empty() {
            return Ok(());
        }
        *offset += part.len() as u64;
        say(&Note::Log { bytes: BASE64_STANDARD.encode(part), offset: *offset })?;
    }
}

/// Only plain files: a link would bring back whatever the job pointed it at.
fn send_images(folder: &Path) -> Result<()> {
    for file in files::walk(folder) {
        let path = file.strip_prefix(folder).unwrap_or(&file);
        if path.to_str().is_some_and(visual::is_image)
            && let Ok(image) = files::open_regular(&file, rustix::fs::OFlags::NOFOLLOW)
        {
            // An empty file must arrive too, to be judged unreadable.
            say(&Note::Image { path: path.to_owned(), bytes: String::new() })?;
            while let part @ [_, ..] = &next_part(&image)?[..] {
                say(&Note::Image { path: path.to_owned(), bytes: BASE64_STANDARD.encode(part) })?;
            }
        }
    }
    Ok(())
}
