//! A 160×48 pseudo-terminal that is read as fast as it is written. Its screen is worked out only when asked for.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::time::{Duration, Instant};

use memchr::memmem;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

use crate::Result;
use crate::lab::Lab;
use crate::table::ms_since;

const ROWS: u16 = 48;
const COLUMNS: u16 = 160;
const PATIENCE: Duration = Duration::from_secs(30);
const ANSWERS: [(&str, &str); 4] =
    [("\x1b[c", "\x1b[?62;22c"), ("\x1b[>c", "\x1b[>1;10;0c"), ("\x1b[6n", "\x1b[1;1R"), ("\x1b[5n", "\x1b[0n")];

pub struct Terminal {
    pub file: File,
    child: Child,
    pub opened: Instant,
    /// All the bytes that it has got.
    pub sent: usize,
    /// What came and when, unless it is too much to keep.
    pub chunks: Option<Vec<(Instant, Vec<u8>)>>,
    tail: Vec<u8>,
    pub screen: vt100::Parser,
}

impl Terminal {
    pub fn open(lab: &Lab, argv: &[&str]) -> Result<Self> {
        let own = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        pty::unlockpt(&own)?;
        termios::tcsetwinsize(&own, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 })?;
        let path = pty::ptsname(&own, Vec::new())?;
        let end = || rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty());
        let screen = vt100::Parser::new(ROWS.try_into()?, COLUMNS.try_into()?, 0);
        let mut command = lab.command(&[&["setsid", "--ctty"], argv].concat());
        command.stdin(end()?).stdout(end()?).stderr(end()?);
        let (opened, child) = (Instant::now(), command.spawn()?);
        Ok(Self { file: own.into(), child, opened, sent: 0, chunks: Some(Vec::new()), tail: Vec::new(), screen })
    }

    pub fn types(&mut self, keys: &str) -> Result<()> {
        Ok(self.file.write_all(keys.as_bytes())?)
    }

    /// Reads until `needle` comes, or for `time`. Returns whether it came.
    pub fn read(&mut self, time: Duration, needle: Option<&str>) -> Result<bool> {
        let (deadline, mut chunk) = (Instant::now() + time, vec![0; 1 << 16]);
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if rustix::event::poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&Timespec::try_from(left)?))?
                == 0
            {
                break;
            }
            let read = self.file.read(&mut chunk).map_err(|_| format!("the program has ended: {}", self.text()))?;
            let chunk = &chunk[..read];
            self.sent += read;
            self.chunks.iter_mut().for_each(|chunks| chunks.push((Instant::now(), chunk.to_vec())));
            self.tail.drain(..self.tail.len().saturating_sub(32));
            self.tail.extend(chunk);
            for (_, answer) in ANSWERS.iter().filter(|(asked, _)| memmem::find(chunk, asked.as_bytes()).is_some()) {
                self.types(answer)?;
            }
            if needle.is_some_and(|needle| memmem::find(&self.tail, needle.as_bytes()).is_some()) {
                self.tail.clear();
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn drain(&mut self, ms: u64) -> Result<()> {
        self.read(Duration::from_millis(ms), None)?;
        self.tail.clear();
        Ok(())
    }

    /// For text that is sent whole, as it is when it differs in every cell from what it replaces.
    pub fn gets(&mut self, needle: &str) -> Result<()> {
        if self.read(PATIENCE, Some(needle))? { Ok(()) } else { Err(format!("no {needle} in: {}", self.text()).into()) }
    }

    /// The milliseconds from `keys` until `text` is on the screen.
    pub fn shows(&mut self, keys: &str, text: &str) -> Result<f64> {
        if self.text().contains(text) {
            return Err(format!("{text} is on the screen already").into());
        }
        let start = Instant::now();
        self.types(keys)?;
        while start.elapsed() < PATIENCE {
            self.read(PATIENCE, Some(""))?;
            let took = ms_since(start);
            if self.text().contains(text) {
                return Ok(took);
            }
        }
        Err(format!("no {text} in: {}", self.text()).into())
    }

    /// Each screen since the last look, with when it came.
    pub fn screens(&mut self) -> impl Iterator<Item = (Instant, String)> {
        self.chunks.iter_mut().flat_map(std::mem::take).map(|(at, chunk)| {
            self.screen.process(&chunk);
            (at, self.screen.screen().contents())
        })
    }

    pub fn text(&mut self) -> String {
        self.chunks.iter_mut().flat_map(std::mem::take).for_each(|(_, chunk)| self.screen.process(&chunk));
        self.screen.screen().contents()
    }

    pub fn ends(mut self) -> Result<()> {
        if self.read(PATIENCE, None).is_err() && self.child.wait()?.success() {
            return Ok(());
        }
        Err(format!("it did not end well: {}", self.text()).into())
    }

    pub fn close(&mut self) -> Result<()> {
        self.child.kill()?;
        Ok(self.child.wait().map(drop)?)
    }
}
