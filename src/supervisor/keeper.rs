//! The keeper: a small process that restarts the supervisor while a run is active, and meanwhile holds the run's
//! secrets, which are on no disk. Each sees the other die as the end of their connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::protocol::{KEEPER, line};
use super::{launch, notify};
use crate::engine::RunId;
use crate::files::at_socket;
use crate::git::Repository;
use crate::home::Home;
use crate::job::{self, Variables};
use crate::process;

pub const SUBCOMMAND: &str = "__keeper";

const PATIENCE: Duration = Duration::from_secs(5);
/// After this many supervisors in a row that did not live for `PATIENCE`, the keeper gives up and tells the owner.
const MOST_RESTARTS: u32 = 40;

pub type Secrets = BTreeMap<RunId, Kept>;

#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Kept {
    pub for_jobs: Variables,
    /// The owner's whole environment, if the run opens pull requests.
    pub login: Option<Variables>,
}

/// The supervisor's end.
pub struct Keeper {
    link: tokio::net::UnixStream,
    writer: UnixStream,
    kept: Option<Secrets>,
}

impl Keeper {
    /// The keeper of a supervisor that died, and the secrets that it holds.
    pub fn find(home: &Home) -> io::Result<(Self, Secrets)> {
        let mut writer = at_socket(home.folder(), KEEPER, |path| UnixStream::connect(path))?;
        writer.set_read_timeout(Some(PATIENCE))?;
        writer.write_all(b"\n")?;
        let mut answer = String::new();
        BufReader::new(&writer).read_line(&mut answer)?;
        let secrets = serde_json::from_str(&answer)?;
        let link = writer.try_clone()?;
        link.set_nonblocking(true)?;
        Ok((Self { link: tokio::net::UnixStream::from_std(link)?, writer, kept: None }, secrets))
    }

    pub fn start(home: &Home, repository: &Repository) -> io::Result<Self> {
        let _ = std::fs::remove_file(home.folder().join(KEEPER));
        let listener = at_socket(home.folder(), KEEPER, |path| UnixListener::bind(path))?;
        let mut command = process::hidden(process::OWN_PROGRAM, SUBCOMMAND);
        command.arg(home.folder()).arg(&repository.git_dir).stdin(OwnedFd::from(listener)).stdout(Stdio::null());
        tokio::process::Command::from(command).spawn()?;
        Ok(Self::find(home)?.0)
    }

    pub async fn keeping(mut self, secrets: &Secrets) -> io::Result<Self> {
        if self.kept.as_ref() != Some(secrets) {
            tokio::io::AsyncWriteExt::write_all(&mut self.link, &line(&Some(secrets))?).await?;
            self.kept = Some(secrets.clone());
        }
        Ok(self)
    }

    pub fn dismiss(mut self, home: &Home) {
        let _ = std::fs::remove_file(home.folder().join(KEEPER));
        let _ = self.writer.write_all(b"null\n");
    }

    pub async fn died(&mut self) {
        let _ = tokio::io::AsyncReadExt::read(&mut self.link, &mut [0]).await;
    }
}

pub fn main(home: &Home, repository: &Repository) -> io::Result<()> {
    let _ = rustix::process::setsid();
    let _ = rustix::thread::set_name(c"takim-keeper");
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut secrets, mut restarts) = (Secrets::new(), 0);
    while restarts < MOST_RESTARTS && home.journal().exists() {
        let since = Instant::now();
        let supervisor = next_supervisor(&listener)?;
        if let Some(supervisor) = &supervisor {
            let _ = (&*supervisor).write_all(&line(&secrets)?);
            for note in BufReader::new(supervisor).lines().map_while(Result::ok) {
                match serde_json::from_str::<Option<Secrets>>(&note) {
                    Ok(Some(newer)) => secrets = newer,
                    Ok(None) => return Ok(()),
                    Err(_) => break,
                }
            }
        }
        restarts = if supervisor.is_some() && since.elapsed() > PATIENCE { 0 } else { restarts + 1 };
        std::thread::sleep(Duration::from_millis(20) * restarts);
        // Not waited for: the new supervisor asks for the secrets before it says that it is ready.
        let (home, repository) = (home.clone(), repository.clone());
        std::thread::spawn(move || home.journal().exists() && launch::supervisor(&home, &repository).is_ok());
    }
    notify::abandoned(home, &secrets);
    Ok(())
}

/// Clients connect too, only to see whether a keeper is there. They say nothing.
fn next_supervisor(listener: &UnixListener) -> io::Result<Option<UnixStream>> {
    let start = Instant::now();
    while let Some(left) = PATIENCE.checked_sub(start.elapsed()) {
        let mut waiting = [PollFd::new(listener, PollFlags::IN)];
        process::poll(&mut waiting, Some(left));
        if waiting[0].revents().is_empty() {
            continue;
        }
        let (mut peer, _) = listener.accept()?;
        peer.set_read_timeout(Some(PATIENCE))?;
        let is_owner = rustix::net::sockopt::socket_peercred(&peer).is_ok_and(|peer| {
            peer.uid == rustix::process::geteuid() && !job::is_inside(peer.pid.as_raw_pid().unsigned_abs())
        });
        if is_owner && io::Read::read_exact(&mut peer, &mut [0]).is_ok() {
            peer.set_read_timeout(None)?;
            return Ok(Some(peer));
        }
    }
    Ok(None)
}
