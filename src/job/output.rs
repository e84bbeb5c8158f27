//! From a command's pipes to the job's files.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

use super::Spec;
use super::folder::{Folder, RAW, STDERR};
use super::log::{Log, LogPosition};
use crate::agent::{Reader, Signal};
use crate::error::Result;

/// It fits a core's cache, and a flood gives the core up after each fill. With a megabyte, keys wait ten times as long.
const PIPE_BYTES: usize = 256 << 10;
/// A command can grow its pipe to this.
const MOST_PIPE_BYTES: usize = 1 << 20;
/// A longer line is kept in its stream's file, and never held in memory.
const LONGEST_LINE: usize = 16 << 20;

pub struct Output {
    log: Log,
    events: Option<Events>,
    /// Standard output, then standard error if that is kept apart. The write ends stay open, so none ever hangs up.
    pipes: Vec<(PipeReader, PipeWriter)>,
}

struct Events {
    reader: Reader,
    signal: Signal,
    streams: [Stream; 2],
}

/// One of an agent's two streams, kept as it came and split into lines.
struct Stream {
    file: Log,
    line: Vec<u8>,
    too_long: bool,
}

impl Output {
    pub fn open(folder: &Folder, spec: &Spec) -> Result<Self> {
        let stream = |name| -> Result<Stream> {
            let file = Log::open(&folder.path().join(name), spec.log_bytes, LONGEST_LINE as u64)?;
            Ok(Stream { file, line: Vec::new(), too_long: false })
        };
        let events = spec.events.as_ref().map(|agent| -> Result<Events> {
            Ok(Events {
                reader: Reader::new(agent).within(&spec.worktree),
                signal: Signal::Going,
                streams: [stream(RAW)?, stream(STDERR)?],
            })
        });
        Ok(Self { log: Log::open(&spec.log, spec.log_bytes, 0)?, events: events.transpose()?, pipes: Vec::new() })
    }

    /// Standard output and standard error for the next command.
    pub fn new_pipes(&mut self) -> io::Result<[PipeWriter; 2]> {
        self.pipes = vec![pipe()?];
        if self.events.is_some() {
            self.pipes.push(pipe()?);
        }
        Ok([self.pipes[0].1.try_clone()?, self.pipes[self.pipes.len() - 1].1.try_clone()?])
    }

    pub fn pipes(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.pipes.iter().map(|(pipe, _)| pipe.as_fd())
    }

    pub fn say(&mut self, line: &str) -> io::Result<()> {
        self.log.write_line(line)
    }

    pub fn get_log_position(&self) -> io::Result<LogPosition> {
        self.log.get_position()
    }

    pub fn signal(&self) -> Signal {
        self.events.as_ref().map_or(Signal::Going, |events| events.signal)
    }

    /// Moves some of what is waiting, and says how many bytes.
    pub fn pump(&mut self) -> io::Result<usize> {
        let mut moved = 0;
        for (index, (pipe, _)) in self.pipes.iter_mut().enumerate() {
            let result = match &mut self.events {
                Some(events) => events.read(index, pipe, &mut self.log),
                None => self.log.splice(pipe, PIPE_BYTES),
            };
            match result {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => moved += result?,
            }
        }
        Ok(moved)
    }

    /// Moves what an ended command left in its pipes, down to a last line with no line break.
    pub fn drain(&mut self) -> io::Result<()> {
        // Bounded, since a process outside the job may have been handed a pipe and write on.
        let mut left = 2 * MOST_PIPE_BYTES;
        while let (moved @ 1.., 1..) = (self.pump()?, left) {
            left = left.saturating_sub(moved);
        }
        self.close_pipes();
        let Some(events) = &mut self.events else { return Ok(()) };
        for index in 0..events.streams.len() {
            if !events.streams[index].line.is_empty() {
                self.log.write(&events.translate(index, b"\n"))?;
            }
        }
        Ok(())
    }

    pub fn close_pipes(&mut self) {
        self.pipes.clear();
    }
}

fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    // A user past the quota on pipes keeps the usual size, which is only slower.
    let _ = rustix::pipe::fcntl_setpipe_size(&reader, PIPE_BYTES);
    Ok((reader, writer))
}

impl Events {
    fn read(&mut self, index: usize, pipe: &mut PipeReader, log: &mut Log) -> io::Result<usize> {
        let mut buffer = [0; 64 << 10];
        let read = pipe.read(&mut buffer)?;
        self.streams[index].file.write(&buffer[..read])?;
        log.write(&self.translate(index, &buffer[..read]))?;
        Ok(read)
    }

    /// What the log gets for the lines that `bytes` completes.
    fn translate(&mut self, index: usize, bytes: &[u8]) -> Vec<u8> {
        let mut readable = Vec::new();
        let stream = &mut self.streams[index];
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            stream.too_long |= stream.line.len() + piece.len() > LONGEST_LINE;
            if stream.too_long {
                stream.line = Vec::new();
            } else {
                stream.line.extend_from_slice(piece);
            }
            if !piece.ends_with(b"\n") {
                break;
            }
            let line = std::mem::take(&mut stream.line);
            if std::mem::take(&mut stream.too_long) {
                readable.extend(format!("[takim: left out a line of over {} MiB]\n", LONGEST_LINE >> 20).bytes());
            } else if index == 0 {
                self.signal = self.reader.read(&line[..line.len() - 1], &mut readable);
            } else {
                readable.extend(line);
            }
        }
        readable
    }
}
