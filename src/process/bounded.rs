//! Waiting for a program with a time limit, and ending it when that has passed.

use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, PidfdFlags, Signal};

use crate::files::last_bytes;

/// Between SIGTERM, on which git removes its lock files, and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// The last `most` bytes of each stream, or `TimedOut`. The streams are files, since a pipe would stay open for as
/// long as any process that the program leaves behind.
pub fn output_within(mut command: Command, input: &[u8], limit: Duration, most: u64) -> io::Result<Output> {
    let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input).and_then(|()| stdin.rewind())?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
    let mut child = command.spawn()?;
    if !ends_within(Pid::from_child(&child), limit) {
        end_group(Pid::from_child(&child));
        return child.wait().and(Err(io::ErrorKind::TimedOut.into()));
    }
    Ok(Output { status: child.wait()?, stdout: last_bytes(&stdout, most)?, stderr: last_bytes(&stderr, most)? })
}

pub fn ends_within(pid: Pid, limit: Duration) -> bool {
    let Ok(handle) = rustix::process::pidfd_open(pid, PidfdFlags::empty()) else { return true };
    let (start, mut watched) = (Instant::now(), [PollFd::new(&handle, PollFlags::IN)]);
    while watched[0].revents().is_empty() && start.elapsed() < limit {
        super::poll(&mut watched, Some(limit.saturating_sub(start.elapsed())));
    }
    !watched[0].revents().is_empty()
}

pub fn end_group(leader: Pid) {
    let _ = rustix::process::kill_process_group(leader, Signal::TERM);
    ends_within(leader, GRACE);
    let _ = rustix::process::kill_process_group(leader, Signal::KILL);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str, limit: Duration) -> io::Result<Output> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        output_within(command, b"0123456789", limit, 4)
    }

    #[test]
    fn promise_9_a_program_that_does_not_end_is_ended() {
        assert_eq!(run("sleep 600", Duration::from_millis(50)).unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[test]
    fn the_end_of_each_stream_is_kept() {
        let output = run("cat; printf no >&2; exit 3", Duration::from_mins(3)).unwrap();
        assert_eq!((output.status.code(), &*output.stdout, &*output.stderr), (Some(3), &b"6789"[..], &b"no"[..]));
    }
}
