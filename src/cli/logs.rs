//! `takim logs`: a worker's log, made harmless for a terminal and with secrets masked.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::args::OfTask;
use super::{Here, output};
use crate::engine::*;
use crate::error::{Context, Error, Result};
use crate::job;
use crate::journal::Record;
use crate::secret::Mask;
use crate::text::Screen;

/// An unfinished line is held back, so that a secret is never cut in two, but only up to this size.
const LONGEST_LINE: usize = 1 << 20;

impl Here {
    pub fn logs(&self, of: OfTask, follow: bool, raw: bool) -> Result<ExitCode> {
        let (of, name) = of.split();
        let id = self.find(of, |run| run.started.is_some())?.id;
        let (mut run, sequence) = self.client.run(&id)?;
        let name = if TaskId::RESERVED.contains(&name.as_str()) { name } else { run.task(&name)?.id().to_string() };
        let mut printer = Printer {
            mask: self.client.mask(),
            screen: (!raw || io::stdout().is_terminal() || self.out.json).then(Screen::default),
            json: self.out.json,
            unfinished: Vec::new(),
            offsets: HashMap::new(),
        };
        let mut changes = (follow && is_at_work(&run, &name)).then(|| Changes::new(self, sequence)).transpose()?;
        loop {
            let files = self.sources(&run, &name, raw);
            changes.iter().for_each(|changes| changes.watch(&files));
            for file in &files {
                printer.print_new(file).cannot(format_args!("read {}", file.display()))?;
            }
            let Some(changes) = changes.as_mut().filter(|_| is_at_work(&run, &name) && output::is_read()) else {
                break;
            };
            for record in changes.next()?.iter().filter(|record| record.entry.run == id) {
                run.apply(&record.entry);
                if matches!(record.entry.event, Event::Started(_) | Event::Resumed { .. }) {
                    printer.mask = self.client.mask();
                }
            }
        }
        printer.print(b"", 0);
        if printer.offsets.is_empty() {
            self.out
                .progress(&format!("{name} has no log: it has not started, or its run ended more than 30 days ago."));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn sources(&self, run: &Run, name: &str, raw: bool) -> Vec<PathBuf> {
        let has_events =
            |step: &&Step| step.turn().and_then(|turn| run.agent(&turn.agent).ok()).is_some_and(|it| it.kind.is_cli());
        let turns = run.steps.iter().filter(|step| raw && step.action.log() == Some(name)).filter(has_events);
        let events: Vec<PathBuf> = turns.map(|step| self.client.home.job(&run.id, step.id).join(job::RAW)).collect();
        if events.is_empty() { vec![self.client.home.log(&run.id, name)] } else { events }
    }
}

fn is_at_work(run: &Run, name: &str) -> bool {
    let mut steps = run.steps.iter().filter(|step| step.action.log() == Some(name));
    let is_due = run.task(name).map_or(steps.clone().next().is_none(), |task| matches!(task.stage, Stage::Open(_)));
    (run.goes_on() || run.state() == RunState::Planned) && (is_due || steps.any(Step::is_running))
}

struct Printer {
    mask: Mask,
    /// `None` passes the bytes on as they are.
    screen: Option<Screen>,
    json: bool,
    unfinished: Vec<u8>,
    offsets: HashMap<PathBuf, u64>,
}

impl Printer {
    fn print_new(&mut self, path: &Path) -> io::Result<()> {
        let Ok(mut file) = File::open(path) else { return Ok(()) };
        // A log that has lost its middle is shorter than what was printed of it.
        let mut offset = self.offsets.get(path).copied().unwrap_or(0).min(file.metadata()?.len());
        file.seek(SeekFrom::Start(offset))?;
        let mut chunk = vec![0; 256 << 10];
        while output::is_read()
            && let read @ 1.. = file.read(&mut chunk)?
        {
            offset += read as u64;
            self.print(&chunk[..read], LONGEST_LINE);
        }
        self.offsets.insert(path.to_owned(), offset);
        Ok(())
    }

    fn print(&mut self, bytes: &[u8], hold_back: usize) {
        let ready = match &mut self.screen {
            Some(screen) => {
                screen.feed(bytes);
                screen.take_lines(hold_back).into_bytes()
            }
            None => {
                self.unfinished.extend_from_slice(bytes);
                let whole = memchr::memrchr(b'\n', &self.unfinished).map_or(0, |end| end + 1);
                let end = if self.unfinished.len() - whole > hold_back { self.unfinished.len() } else { whole };
                self.unfinished.drain(..end).collect()
            }
        };
        let text = String::from_utf8_lossy(&ready);
        match self.mask.apply(&text) {
            masked if self.json => {
                let lines = masked.lines().map(|line| format!("{}\n", serde_json::json!({"line": line})));
                output::print(lines.collect::<String>().as_bytes());
            }
            Cow::Owned(masked) => output::print(masked.as_bytes()),
            Cow::Borrowed(_) => output::print(&ready),
        }
    }
}

/// Wakes when a file grows or the run changes.
struct Changes {
    inotify: Arc<File>,
    woken: mpsc::Receiver<Result<Vec<Record>>>,
}

impl Changes {
    fn new(here: &Here, sequence: i64) -> Result<Self> {
        let inotify = Arc::new(File::from(inotify::init(CreateFlags::CLOEXEC).cannot("watch the log")?));
        let (wake, woken) = mpsc::sync_channel(1);
        let (files, wake_too, mut events) = (inotify.clone(), wake.clone(), here.client.subscribe(sequence));
        std::thread::spawn(
            move || while (&*files).read(&mut [0; 4096]).is_ok() && wake.send(Ok(Vec::new())).is_ok() {},
        );
        std::thread::spawn(move || while wake_too.send(events.next_batch()).is_ok() {});
        Ok(Self { inotify, woken })
    }

    /// A file's folder may not be there yet, so the folders above it are watched too, outermost first.
    fn watch(&self, files: &[PathBuf]) {
        for file in files {
            for folder in file.ancestors().skip(1).take(5).collect::<Vec<_>>().into_iter().rev() {
                let grows = if Some(folder) == file.parent() { WatchFlags::MODIFY } else { WatchFlags::empty() };
                let _ = inotify::add_watch(&*self.inotify, folder, WatchFlags::CREATE | grows);
            }
        }
    }

    fn next(&mut self) -> Result<Vec<Record>> {
        self.woken.recv().map_err(|_| Error::failed("cannot follow the log any longer"))?
    }
}
