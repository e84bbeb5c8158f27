//! A file that a job's output is added to, and that loses its middle when it grows past its cap.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use rustix::pipe::SpliceFlags;

use crate::error::{Context, Result};

/// The most that is kept of the end at a cut, so that a cut of a huge log is quick.
const MOST_MOVED: u64 = 64 << 20;
const BLOCK: u64 = 64 << 10;

pub struct Log {
    /// Not opened for appending, which `splice` refuses.
    file: File,
    /// Where this job's part starts. What lies before is never touched.
    from: u64,
    cap: u64,
    /// A line is kept whole at a cut if it ends within this many bytes.
    reach: u64,
    cut_past: u64,
    /// Where the kept start ends, and where the newest lines begin, once there has been a cut.
    gap: Option<(u64, u64)>,
    lost: u64,
}

pub struct LogPosition {
    pub offset: u64,
    pub cut_bytes: u64,
}

impl Log {
    /// Keeps lines up to `longest_line` whole, even if that takes more than the cap.
    pub fn open(path: &Path, cap: u64, longest_line: u64) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
            let from = file.metadata()?.len();
            let reach = longest_line.max(BLOCK.min(cap / 8));
            Ok(Self { file, from, cap, reach, cut_past: from.saturating_add(cap), gap: None, lost: 0 })
        };
        open().cannot(format_args!("open {}", path.display()))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let len = self.len()?;
        self.file.write_all_at(bytes, len)?;
        self.keep_to_cap(len + bytes.len() as u64)
    }

    /// Writes `text` on a line of its own.
    pub fn write_line(&mut self, text: &str) -> io::Result<()> {
        let start = self.line_break_at(self.len()?)?;
        self.write(format!("{start}{text}\n").as_bytes())
    }

    /// Moves what is waiting in `pipe`, without copying it through this process.
    pub fn splice(&mut self, pipe: impl AsFd, most: usize) -> io::Result<usize> {
        let mut len = self.len()?;
        let moved = rustix::pipe::splice(pipe, None, &self.file, Some(&mut len), most, SpliceFlags::NONBLOCK)?;
        self.keep_to_cap(len)?;
        Ok(moved)
    }

    /// Returns the length of the file, and the number of bytes that were cut from it.
    pub fn get_position(&self) -> io::Result<LogPosition> {
        Ok(LogPosition { offset: self.len()?, cut_bytes: self.lost })
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// What a new line at `offset` must start with.
    fn line_break_at(&self, offset: u64) -> io::Result<&'static str> {
        let mut before = *b"\n";
        if offset > 0 {
            self.file.read_exact_at(&mut before, offset - 1)?;
        }
        Ok(if before == *b"\n" { "" } else { "\n" })
    }

    fn keep_to_cap(&mut self, len: u64) -> io::Result<()> {
        if len <= self.cut_past {
            return Ok(());
        }
        let quarter = self.cap / 4;
        let (start_ends, rest_begins) = match self.gap {
            Some(gap) => gap,
            None => self.line_start_after(self.from + quarter, len).map(|offset| (offset, offset))?,
        };
        let newest = self.line_start_before(len - quarter.min(MOST_MOVED), rest_begins)?;
        let lost = self.lost + newest.saturating_sub(rest_begins);
        let marker = format!("{}[takim: {lost} bytes were cut here]\n", self.line_break_at(start_ends)?);
        let moved_to = start_ends + marker.len() as u64;
        if newest > moved_to {
            self.file.write_all_at(marker.as_bytes(), start_ends)?;
            for offset in (newest..len).step_by(BLOCK as usize) {
                self.file.write_all_at(&self.block(offset, len)?, moved_to + (offset - newest))?;
            }
            self.file.set_len(moved_to + (len - newest))?;
            (self.gap, self.lost) = (Some((start_ends, moved_to)), lost);
        }
        self.cut_past = self.from.saturating_add(self.cap).max(self.len()? + quarter);
        Ok(())
    }

    fn block(&self, offset: u64, end: u64) -> io::Result<Vec<u8>> {
        let mut block = vec![0; BLOCK.min(end - offset) as usize];
        self.file.read_exact_at(&mut block, offset)?;
        Ok(block)
    }

    /// The first line start past `offset`, or `offset` if none is within reach.
    fn line_start_after(&self, offset: u64, len: u64) -> io::Result<u64> {
        let end = len.min(offset + self.reach);
        for at in (offset..end).step_by(BLOCK as usize) {
            if let Some(found) = memchr::memchr(b'\n', &self.block(at, end)?) {
                return Ok(at + found as u64 + 1);
            }
        }
        Ok(if len - offset < self.reach { len } else { offset })
    }

    /// The last line start between `floor` and `offset`, or `offset` if none is within reach.
    fn line_start_before(&self, offset: u64, floor: u64) -> io::Result<u64> {
        let start = floor.max(offset.saturating_sub(self.reach));
        let mut end = offset;
        while end > start {
            let at = start.max(end.saturating_sub(BLOCK));
            if let Some(found) = memchr::memrchr(b'\n', &self.block(at, end)?) {
                return Ok(at + found as u64 + 1);
            }
            end = at;
        }
        Ok(if start == floor { floor } else { offset })
    }
}
