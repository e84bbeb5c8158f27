//! Reading files that a job could have replaced with anything.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Result};
use std::path::Path;

use rustix::fs::OFlags;

use crate::files;

const LONGEST_LINE: u64 = 64 << 20;

pub fn open(path: &Path) -> Result<File> {
    files::open_regular(path, OFlags::NOFOLLOW)
}

/// Visits each line in bounded memory. A line past the bound comes in pieces, none of which parses.
pub fn each_line(path: &Path, mut visit: impl FnMut(&[u8])) -> Result<()> {
    let mut file = BufReader::with_capacity(1 << 16, open(path)?);
    let mut line = Vec::new();
    while file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        visit(&line);
        line.clear();
    }
    Ok(())
}
