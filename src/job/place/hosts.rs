//! Choosing among the hosts of a pool.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::Subject;
use super::near::beat;
use super::ssh::{Hello, Host};
use crate::engine::Ssh;
use crate::error::{Error, Result};
use crate::job::Site;

/// A host's name for each job that this supervisor has given it. The host itself counts one only once it has arrived.
static SEATS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// One job's share of a host, for as long as this lives.
pub struct Seat(String);

fn seats() -> MutexGuard<'static, Vec<String>> {
    SEATS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Seat {
    pub fn on(host: &str) -> Self {
        seats().push(host.to_owned());
        Self(host.to_owned())
    }

    pub fn host(&self) -> &str {
        &self.0
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seats = seats();
        if let Some(own) = seats.iter().position(|host| *host == self.0) {
            seats.swap_remove(own);
        }
    }
}

fn load((host, hello): &(Host, Hello)) -> usize {
    hello.jobs.max(seats().iter().filter(|name| *name == host.name).count()) / hello.devices.max(1)
}

/// The least busy host that takes the commit. Of equals it is the first, whose worktree is the warmest.
pub async fn choose(site: &Site, ssh: &Ssh, subject: &Subject<'_>) -> Result<Seat> {
    subject.can_travel()?;
    let start = Instant::now();
    loop {
        let (mut able, mut troubles) = (Vec::new(), Vec::new());
        let hosts = ssh.hosts.iter().map(|name| Host::new(ssh, name, &site.variables));
        for (hello, host) in Vec::from_iter(hosts.map(|host| (host.hello(), host))) {
            match hello.await {
                Ok(hello) if site.confine && hello.landlock.is_err() => {
                    troubles.push(format!("{} cannot confine jobs", host.name))
                }
                Ok(hello) => able.push((host, hello)),
                Err(error) => troubles.push(error.message),
            }
        }
        while let Some(best) = (0..able.len()).min_by_key(|index| load(&able[*index])) {
            let host = able.remove(best).0;
            let seat = Seat::on(host.name);
            match host.send(subject, site.limits.git).await {
                Ok(()) => return Ok(seat),
                Err(error) => troubles.push(error.message),
            }
        }
        if start.elapsed() >= ssh.patience {
            return Err(Error::failed(troubles.join("; ")).hint("Check the hosts: takim doctor"));
        }
        site.pause(beat(ssh.patience)).await;
    }
}
