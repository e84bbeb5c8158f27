//! A watched log behind a link of 256 kbit/s that buffers without bound, as SSH nearly does.

use std::io::Read;
use std::time::{Duration, Instant};

use memchr::memmem;

use crate::Result;
use crate::lab::has;
use crate::stage::{self, Console, EMIT, END, Stage, TAGS};
use crate::table::{Table, median, ms_since};
use crate::terminal::Terminal;

const BYTES_A_SECOND: f64 = 32_000.0;
/// Of 100 bytes, one each millisecond: about three times what the link carries.
const LINES: usize = 3000;
const ROUNDS: usize = 3;
const QUESTION: &[u8] = b"\x1b[5n";
const PATIENCE: Duration = Duration::from_mins(1);

struct Link<'a> {
    terminal: &'a mut Terminal,
    queued: Vec<u8>,
    /// The end of what has arrived, in which a question may have begun.
    tail: Vec<u8>,
    looked: Instant,
}

impl Link<'_> {
    /// Carries bytes until `is_done` with the screen. Returns the milliseconds that took.
    fn until(&mut self, mut is_done: impl FnMut(&str) -> bool) -> Result<f64> {
        let start = Instant::now();
        while !is_done(&self.terminal.screen.screen().contents()) {
            if start.elapsed() > PATIENCE {
                return Err(format!("the link did not catch up: {}", self.terminal.text()).into());
            }
            std::thread::sleep(Duration::from_millis(2));
            let _ = self.terminal.file.read_to_end(&mut self.queued);
            let room = std::mem::replace(&mut self.looked, Instant::now()).elapsed().as_secs_f64() * BYTES_A_SECOND;
            let arrived = Vec::from_iter(self.queued.drain(..self.queued.len().min(room.round() as usize)));
            self.terminal.screen.process(&arrived);
            self.tail.drain(..self.tail.len().saturating_sub(QUESTION.len() - 1));
            self.tail.extend(arrived);
            if memmem::find(&self.tail, QUESTION).is_some() {
                self.terminal.types("\x1b[0n")?;
            }
        }
        Ok(ms_since(start))
    }
}

pub fn measure(table: &mut Table) -> Result<()> {
    for (name, console) in [("takim", Console::Takim), ("tmux", Console::Tmux)] {
        if console == Console::Takim || has(name) {
            let rounds = (0..ROUNDS).map(|_| Ok([key(console)?, lag(console)?])).collect::<Result<Vec<_>>>()?;
            let [key, lag] = [0, 1].map(|at| median(&Vec::from_iter(rounds.iter().map(|round| round[at]))));
            table.note(&format!("256 kbit/s, 2 s into a log of 100 kB/s: key to screen, {name}"), "ms", key);
            table.note(&format!("The same, 3 s of it: the last line is on the screen after, {name}"), "ms", lag);
        }
    }
    Ok(())
}

/// Starts the log, and slows the link.
fn flooded(stage: &mut Stage) -> Result<Link<'_>> {
    stage.terminal.drain(300)?;
    stage.terminal.text();
    rustix::io::ioctl_fionbio(&stage.terminal.file, true)?;
    stage.tell(0, &format!("{} {EMIT} 1 {LINES}; : >$S/over", std::env::current_exe()?.display()))?;
    Ok(Link { terminal: &mut stage.terminal, queued: Vec::new(), tail: Vec::new(), looked: Instant::now() })
}

fn key(console: Console) -> Result<f64> {
    let mut stage = Stage::open(console)?;
    let (mut link, start) = (flooded(&mut stage)?, stage::micros());
    link.until(|_| stage::micros() - start > 2_000_000)?;
    link.terminal.types("j")?;
    // The Workers pane has the next worker's last line all along.
    link.until(|screen| screen.lines().any(|line| line.starts_with(TAGS[1])))
}

fn lag(console: Console) -> Result<f64> {
    let mut stage = Stage::open(console)?;
    let over = stage.lab.at("shared/over");
    let mut link = flooded(&mut stage)?;
    link.until(|_| over.exists())?;
    link.until(|screen| screen.lines().any(|line| line.starts_with(END)))
}
