//! Calling takim on a host through the owner's own `ssh`, and sending it a commit.

use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::{SUBCOMMAND, Subject, VERSION, Variables};
use crate::engine::Ssh;
use crate::error::{Context, Error, Result};
use crate::git::{Git, SUBMODULE};

/// Nobody is there to answer a prompt, a dead line must be noticed, and a job gets no way back to this machine.
const OPTIONS: &str = "-a -x -T -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=15 \
    -o ServerAliveCountMax=4 -o ClearAllForwardings=yes -o ControlMaster=no -o RemoteCommand=none \
    -o GSSAPIDelegateCredentials=no";

pub struct Host<'a> {
    place: &'a Ssh,
    pub name: &'a str,
    variables: Variables,
}

/// What a host says of itself.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub git: Result<String>,
    pub landlock: Result<u32>,
    pub devices: usize,
    /// Those that takim runs there for other machines, or else the GPU lock's holders and queue, if they are more.
    pub jobs: usize,
}

impl Hello {
    pub fn described(self) -> Result<String> {
        let confined = self.landlock.map_or_else(|error| error.message, |abi| format!("Landlock {abi}"));
        Ok(crate::text::one_line(&format!("takim {VERSION}, {}, {confined}", self.git?), 300))
    }
}

impl<'a> Host<'a> {
    pub fn new(place: &'a Ssh, name: &'a str, variables: &Variables) -> Self {
        Self { place, name, variables: super::public(variables) }
    }

    fn far(&self, words: &str) -> String {
        format!("{} {SUBCOMMAND} {VERSION} {words}", self.place.takim)
    }

    pub fn call(&self, words: &str) -> tokio::process::Command {
        let mut ssh = tokio::process::Command::new("ssh");
        ssh.env_clear().envs(&self.variables).args(OPTIONS.split_whitespace()).args([
            "--",
            self.name,
            &self.far(words),
        ]);
        ssh.stdout(Stdio::piped()).kill_on_drop(true);
        ssh
    }

    /// It is asked from now on, so that several hosts answer side by side.
    pub fn hello(&self) -> impl Future<Output = Result<Hello>> + use<> {
        let (mut call, name, takim) = (self.call("hello"), self.name.to_owned(), self.place.takim.clone());
        let asked = tokio::spawn(async move { super::output(&mut call).await });
        async move {
            let said = asked.await.cannot("run ssh").flatten();
            let hello = said.and_then(|said| serde_json::from_str(&said).cannot("read its answer"));
            hello.cannot(format_args!("use {name}")).map_err(|error| {
                error.hint(format!(
                    "With no prompt and no SSH agent, `ssh {name} {takim} --version` must print {VERSION}."
                ))
            })
        }
    }

    /// git sends only what the host lacks.
    pub async fn send(&self, subject: &Subject<'_>, limit: std::time::Duration) -> Result<()> {
        let mut git = Git::new(subject.git.repository.clone(), subject.home.folder(), &self.variables, limit);
        git.stop = subject.git.stop.clone();
        let format = if subject.commit.as_str().len() == 64 { "sha256" } else { "sha1" };
        let words = [
            format!("--receive-pack={}", self.far(&format!("receive {format}"))),
            format!("{}:{}", self.name, subject.name()),
            format!("+{}:refs/takim/{}", subject.commit, subject.holder.run),
        ];
        let push = move || {
            let push = git.plumbing().env("GIT_SSH_COMMAND", format!("ssh {OPTIONS}")).env("GIT_SSH_VARIANT", "ssh");
            push.args("push --quiet --no-follow-tags --no-signed --no-recurse-submodules".split(' ')).args(words).run()
        };
        let pushed = tokio::task::spawn_blocking(push).await.cannot("send the commit")?;
        pushed.map(drop).cannot(format_args!("send the commit to {}", self.name))
    }
}

impl Subject<'_> {
    /// What a host calls this repository.
    pub(super) fn name(&self) -> String {
        format!("repo-{}", self.home.folder().file_name().unwrap_or_default().display())
    }

    /// Pointers and empty folders in place of its files would be another tree than the one that lands.
    pub(super) fn can_travel(&self) -> Result<()> {
        let (repository, commit) = (&self.git.repository, self.commit.as_str());
        for blob in repository.blobs(commit)? {
            let attributes = blob.path.ends_with(".gitattributes").then(|| repository.content(commit, &blob.path));
            let attributes = attributes.transpose()?.flatten().unwrap_or_default();
            if blob.mode == SUBMODULE || memchr::memmem::find(&attributes, b"filter=lfs").is_some() {
                let cause = format!("submodules and LFS files cannot be sent over ssh (see {})", blob.path.display());
                return Err(Error::failed(cause).hint("Run takim on that host itself, or take it out of [places]."));
            }
        }
        Ok(())
    }
}
