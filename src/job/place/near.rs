//! The supervisor's side of a job over ssh: choosing a host, and staying attached to the job there.

use std::fs::File;
use std::io::Write;
use std::path::{Component, Path};
use std::process::Stdio;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::hosts::{Seat, choose};
use super::ssh::Host;
use super::stream::{self, Attach, Note};
use super::{Notice, Order, RESULT, Subject, cut};
use crate::engine::{Cut, Ssh};
use crate::error::{Context, Error, Result};
use crate::job::log::Log;
use crate::job::{End, Job, Site};
use crate::{files, text, visual};

const MOST_CONNECTIONS: usize = 100;
/// How long a host has to end a job that is stopped. After that its own patience does.
const STOPPING: Duration = Duration::from_secs(30);
const MOST_IMAGE_BYTES: usize = 2 << 30;
const MOST_IMAGE_PARTS: usize = 20_000;

/// Written before the host hears of the job, so that a later supervisor goes to the same one.
#[derive(Serialize, Deserialize)]
pub struct Placed {
    host: String,
    log_from: u64,
}

struct Line<'a> {
    site: &'a Site,
    host: Host<'a>,
    job: &'a Job,
    subject: &'a Subject<'a>,
    attach: Attach,
    log: Log,
    notice: Notice,
    heard: Instant,
}

pub(super) async fn run(
    site: &Site,
    ssh: &Ssh,
    job: &Job,
    order: Order,
    subject: &Subject<'_>,
    mut notice: Notice,
) -> Result<End> {
    let record = job.folder.join("placed.json");
    let (placed, _seat) = match files::read_json::<Placed>(&record)? {
        Some(placed) => {
            let seat = Seat::on(&placed.host);
            (placed, seat)
        }
        None if !site.may_start => return cut(Cut::Stopped),
        None => {
            notice.show("looking for a host");
            let seat = tokio::select! {
                biased;
                () = site.stopped() => return cut(Cut::Stopped),
                seat = choose(site, ssh, subject) => seat?,
            };
            let placed =
                Placed { host: seat.host().to_owned(), log_from: job.log.metadata().map_or(0, |log| log.len()) };
            files::write_json(&record, &placed).map(|()| (placed, seat))?
        }
    };
    let end: Result<End> = match files::read_json(&job.folder.join(RESULT))? {
        Some(end) => end,
        None => {
            let offset = std::fs::read_to_string(job.folder.join("offset")).ok().and_then(|it| it.parse().ok());
            let attach = Attach { order, patience: ssh.patience, offset: offset.unwrap_or(0), is_stopped: false };
            let (host, log) =
                (Host::new(ssh, &placed.host, &site.variables), Log::open(&job.log, site.limits.log_bytes, 0)?);
            Line { site, host, job, subject, attach, log, notice, heard: Instant::now() }.follow().await
        }
    };
    let end = end.map_err(|error| Error { message: format!("on {}: {}", placed.host, error.message), ..error })?;
    Ok(End { host: Some(placed.host), log_from: placed.log_from, ..end })
}

pub(super) fn beat(patience: Duration) -> Duration {
    (patience / 20).clamp(Duration::from_millis(50), Duration::from_secs(10))
}

impl Line<'_> {
    async fn follow(mut self) -> Result<End> {
        let (site, patience) = (self.site, self.attach.patience);
        let stay = async {
            for _ in 0..MOST_CONNECTIONS {
                if let Some(end) = self.connect().await? {
                    return end;
                }
                let said = std::fs::read(self.job.folder.join("ssh.log")).unwrap_or_default();
                let said = text::one_line(&text::without_escapes(&said), 200);
                let line = format!("[takim: the connection to {} dropped. {said}]", self.host.name);
                self.log.write_line(&line).cannot("write the log")?;
                self.notice.show(&format!("no connection to {}", self.host.name));
                if self.heard.elapsed() >= patience {
                    break;
                }
                site.pause(beat(patience)).await;
            }
            cut(if site.is_stopped() { Cut::Stopped } else { Cut::Lost })
        };
        tokio::select! {
            end = stay => end,
            () = async { site.stopped().await; tokio::time::sleep(STOPPING).await } => cut(Cut::Stopped),
        }
    }

    /// `None` if the connection dropped before the job's end.
    async fn connect(&mut self) -> Result<Option<Result<End>>> {
        let site = self.site;
        self.attach.is_stopped = site.is_stopped();
        let complaints = File::create(self.job.folder.join("ssh.log")).cannot("keep what ssh says")?;
        let mut ssh = self.host.call(&format!("attach {}", self.subject.name()));
        let mut ssh = ssh.stdin(Stdio::piped()).stderr(complaints).spawn().cannot("run ssh")?;
        let (Some(mut to), Some(from)) = (ssh.stdin.take(), ssh.stdout.take()) else { return Ok(None) };
        let first = serde_json::to_string(&self.attach).cannot("write the order")? + "\n";
        let beat = beat(self.attach.patience);
        let speak = async {
            let mut said = to.write_all(first.as_bytes()).await;
            while said.is_ok() {
                site.pause(beat).await;
                said = to.write_all(&[if site.is_stopped() { stream::STOP } else { stream::ALIVE }]).await;
            }
            std::future::pending().await
        };
        let end = tokio::select! { end = self.listen(from) => end?, never = speak => never };
        let Some(end) = end else { return Ok(None) };
        files::write_json(&self.job.folder.join(RESULT), &end)?;
        let _ = to.write_all(&[stream::FORGET]).await;
        drop(to);
        let _ = tokio::time::timeout(Duration::from_secs(5), ssh.wait()).await;
        Ok(Some(end))
    }

    async fn listen(&mut self, from: tokio::process::ChildStdout) -> Result<Option<Result<End>>> {
        let (mut from, mut line, mut parts, mut size) = (BufReader::new(from), Vec::new(), 0, 0);
        let decode = |bytes: String| BASE64_STANDARD.decode(bytes).cannot("read what the host sent");
        let mut is_attached = false;
        loop {
            line.clear();
            let _ = (&mut from).take(stream::LONGEST_LINE).read_until(b'\n', &mut line).await;
            if is_attached {
                self.heard = Instant::now();
            }
            let Ok(note) = serde_json::from_slice(&line) else { return Ok(None) };
            match note {
                Note::Attached => {
                    is_attached = true;
                    self.notice.show(&format!("on {}", self.host.name));
                    // They are sent whole on each connection.
                    if let Some(folder) = &self.subject.artifacts {
                        files::remove(folder).and_then(|()| files::private_folder(folder))?;
                    }
                }
                Note::Log { bytes, offset } => {
                    self.log.write(&decode(bytes)?).cannot("write the log")?;
                    self.attach.offset = offset;
                    std::fs::write(self.job.folder.join("offset"), offset.to_string()).cannot("write the log")?;
                }
                Note::Image { path, bytes } => {
                    let bytes = decode(bytes)?;
                    (parts, size) = (parts + 1, size + bytes.len());
                    if parts > MOST_IMAGE_PARTS || size > MOST_IMAGE_BYTES {
                        return Err(Error::failed("the images are too many, or over 2 GiB together"));
                    }
                    self.subject.artifacts.iter().try_for_each(|folder| add_to_image(folder, &path, &bytes))?;
                }
                Note::Ended(end) => return Ok(Some(end)),
            }
        }
    }
}

/// The name is the host's word, so it may lead nowhere but down.
fn add_to_image(folder: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    let name = path.to_string_lossy();
    if !path.components().all(|part| matches!(part, Component::Normal(_))) || !visual::is_image(&name) {
        return Err(Error::failed(format!("`{}` is no name for an image", text::one_line(&name, 100))));
    }
    files::real_folder(folder, path.parent().unwrap_or(Path::new("")))?;
    super::lock_file(&folder.join(path))?.write_all(bytes).cannot("write an image")
}

#[cfg(test)]
mod tests {
    #[test]
    fn promise_10_a_host_can_write_only_images_and_only_among_the_artifacts() {
        let root = tempfile::tempdir().unwrap();
        let (folder, outside) = (root.path().join("artifacts"), root.path().join("sky.png"));
        std::fs::create_dir(&folder).unwrap();
        for name in ["../sky.png", "views/../../sky.png", outside.to_str().unwrap(), "run.sh", ""] {
            assert!(super::add_to_image(&folder, name.as_ref(), b"x").is_err(), "{name}");
        }
        [b"a", b"b"].iter().for_each(|part| super::add_to_image(&folder, "views/sky.png".as_ref(), *part).unwrap());
        assert_eq!(crate::files::walk(root.path()), [folder.join("views/sky.png")]);
        assert_eq!(std::fs::read(folder.join("views/sky.png")).unwrap(), b"ab");
    }
}
