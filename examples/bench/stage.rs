//! Four workers under takim or a peer, the first of them on the screen. They obey shell commands sent through pipes.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode};
use rustix::time::ClockId;
use takim::engine::RunId;

use crate::lab::{Lab, eventually};
use crate::table::ms_since;
use crate::terminal::Terminal;
use crate::{Result, processes};

/// Each worker's lines start with its own. They differ in every cell, so even a diffing renderer sends them whole.
pub const TAGS: [&str; 4] = ["AaAaAaAa", "BbBbBbBb", "CcCcCcCc", "DdDdDdDd"];
pub const END: &str = "#=#=#=#=";
pub const EMIT: &str = "__emit";
/// Of 100 bytes each.
pub const FLOOD_LINES: usize = 500_000;
const LONGEST_FLOOD: Duration = Duration::from_mins(2);
const WORDS: &str = "compiling test passed running src lib main error warning note fn let match result worker reading \
                     editing cargo build ok the a of file line commit branch diff";

#[derive(Clone, Copy, PartialEq)]
pub enum Console {
    Takim,
    /// takim, with workers that print Claude Code's events.
    TakimOnJson,
    Tmux,
    Mprocs,
    Pueue,
}

pub struct Stage {
    pub console: Console,
    pub terminal: Terminal,
    pub logs: Vec<PathBuf>,
    pipes: Vec<File>,
    workers: Vec<i32>,
    pub lab: Lab,
}

/// Varied lines of 100 bytes, the same in every run.
pub fn lines(worker: usize, count: usize) -> String {
    let (mut random, words) = (fastrand::Rng::with_seed(worker as u64), Vec::from_iter(WORDS.split(' ')));
    let text = |_| Vec::from_iter((0..50).map(|_| words[random.usize(..words.len())])).join(" ")[..82].to_owned();
    let texts: Vec<String> = (0..997).map(text).collect();
    (0..count).map(|n| format!("{} {n:07} {}\n", TAGS[worker], texts[n % 997])).collect()
}

/// An assistant's message, as Claude Code prints it.
pub fn event(block: serde_json::Value) -> String {
    let usage = serde_json::json!({"input_tokens": 12, "cache_read_input_tokens": 40210, "output_tokens": 87});
    let message =
        serde_json::json!({"id": "msg_01", "role": "assistant", "model": "m", "content": [block], "usage": usage});
    format!("{}\n", serde_json::json!({"type": "assistant", "message": message, "session_id": "s"}))
}

/// The clock that all processes share.
pub fn micros() -> i64 {
    let now = rustix::time::clock_gettime(ClockId::Monotonic);
    now.tv_sec * 1_000_000 + now.tv_nsec / 1000
}

/// In a worker: lines of 100 bytes, `gap` ms apart on average, each with the time at which it was printed.
pub fn emit(gap: u64, count: usize) -> Result<()> {
    let start = Instant::now();
    for (n, line) in lines(0, count).lines().chain([END]).enumerate() {
        // Uneven, so that no console's own rhythm falls into step.
        let due = Duration::from_micros((n as u64 + 1) * gap * 1000 + fastrand::u64(..gap * 100));
        std::thread::sleep(due.saturating_sub(start.elapsed()));
        let line = line.get(17..).map_or(format!("{END}\n"), |rest| format!("@{:014}@ {rest}\n", micros()));
        std::io::stdout().write_all(line.as_bytes())?;
    }
    Ok(())
}

impl Stage {
    pub fn open(console: Console) -> Result<Self> {
        Self::open_in(Lab::new()?, console)
    }

    pub fn open_in(lab: Lab, console: Console) -> Result<Self> {
        let (root, mut pipes) = (lab.root().to_string(), Vec::new());
        for n in 0..4 {
            let pipe = lab.at(&format!("shared/pipe{n}"));
            rustix::fs::mkfifoat(CWD, &pipe, Mode::RUSR | Mode::WUSR)?;
            pipes.push(File::options().read(true).write(true).open(pipe)?);
            let head = lines(n, 60);
            let as_event = || event(serde_json::json!({"type": "text", "text": head}));
            lab.write(&format!("head{n}"), if console == Console::TakimOnJson { as_event() } else { head.clone() })?;
            let obey = format!("while read -r order <&3; do eval \"$order\"; done 3<$S/pipe{n}");
            lab.write(&format!("w{n}"), format!("S={root}/shared; cat {root}/head{n}; echo $$ >$S/pid{n}\n{obey}"))?;
        }
        let workers = [0, 1, 2, 3].map(|n| format!("exec sh {root}/w{n}"));
        let mut logs = Vec::from_iter((0..4).map(|n| lab.at(&format!("w{n}.log"))));
        let argv: Vec<String> = match console {
            Console::Takim | Console::TakimOnJson => {
                lab.write("worker.sh", format!("exec sh {root}/$TAKIM_TASK"))?;
                lab.configure(if console == Console::Takim { "" } else { "kind = 'claude'" })?;
                let (id, home) = (RunId::new(lab.start_team()?), lab.home()?);
                logs = (0..4).map(|n| home.log(&id, &format!("w{n}"))).collect();
                vec!["takim".into()]
            }
            Console::Tmux => {
                let window = |n: usize| {
                    let verb = if n == 0 { "new-session" } else { "new-window" };
                    format!("; {verb} '{}' ; pipe-pane 'exec cat >{root}/w{n}.log'", workers[n])
                };
                let windows: String = (0..4).map(|n| window(n) + " ").collect();
                let line =
                    format!("tmux -S {root}/tmux -f /dev/null bind -n j next-window {windows}; select-window -t 0");
                shlex::split(&line).ok_or("cannot split tmux's arguments")?
            }
            Console::Mprocs => ["mprocs".to_owned()].into_iter().chain(workers).collect(),
            Console::Pueue => {
                lab.pueue(4)?;
                workers.iter().try_for_each(|worker| lab.run(&["pueue", "add", "--immediate", worker]).map(drop))?;
                logs = (0..4).map(|n| lab.at(&format!(".local/share/pueue/task_logs/{n}.log"))).collect();
                ["pueue", "follow", "0"].map(String::from).into()
            }
        };
        let mut terminal = Terminal::open(&lab, &Vec::from_iter(argv.iter().map(String::as_str)))?;
        terminal.gets(TAGS[0])?;
        let pid = |n| std::fs::read_to_string(lab.at(&format!("shared/pid{n}"))).ok()?.trim().parse().ok();
        eventually("the workers start", || (0..4).all(|n| pid(n).is_some()))?;
        Ok(Self { console, terminal, logs, pipes, workers: (0..4).filter_map(pid).collect(), lab })
    }

    pub fn tell(&mut self, worker: usize, order: &str) -> Result<()> {
        Ok(writeln!(self.pipes[worker], "{order}")?)
    }

    /// Everything but the workers: consoles, daemons, keepers, wrappers and what writes the logs.
    pub fn processes(&self) -> Vec<i32> {
        processes::descendants(&self.workers)
    }

    pub fn cpu_ms(&self) -> f64 {
        processes::cpu_ms(&self.processes())
    }

    /// Gives each worker its order. Returns the milliseconds until all are done and the first one's end is on the
    /// screen. `meanwhile` is called about every 50 ms.
    pub fn flood(&mut self, order: impl Fn(usize) -> String, mut meanwhile: impl FnMut(&Self)) -> Result<f64> {
        let as_event = event(serde_json::json!({"type": "text", "text": END}));
        let end = if self.console == Console::TakimOnJson { as_event.trim_end() } else { END };
        let done = [0, 1, 2, 3].map(|n| self.lab.at(&format!("shared/done{n}")));
        done.iter().try_for_each(|file| takim::files::remove(file))?;
        let (start, mut looked, mut is_shown) = (Instant::now(), Instant::now(), false);
        for n in 0..4 {
            let end = if n == 0 { format!("echo '{end}';") } else { String::new() };
            self.tell(n, &format!("{}; {end} : >$S/done{n}", order(n)))?;
        }
        while !(is_shown && done.iter().all(|file| file.exists())) {
            is_shown |= self.terminal.read(Duration::from_millis(2), (!is_shown).then_some(END))?;
            if start.elapsed() > LONGEST_FLOOD {
                return Err("the flood did not end in time".into());
            } else if looked.elapsed() > Duration::from_millis(50) {
                meanwhile(self);
                looked = Instant::now();
            }
        }
        Ok(ms_since(start))
    }

    /// Scrolls the last end off the screen, so that the next one is news.
    pub fn clear(&mut self) -> Result<()> {
        self.tell(0, &format!("cat {}/head0", self.lab.root()))?;
        self.terminal.drain(1100)
    }

    /// The milliseconds from `j` to the next worker's text, for rounds of four keys for as long as `goes_on`.
    pub fn keys(&mut self, goes_on: impl Fn(usize) -> bool) -> Result<Vec<f64>> {
        let mut samples = Vec::new();
        for n in 0.. {
            let (counts, start) = (goes_on(n), Instant::now());
            if !counts && n % 4 == 0 {
                break;
            }
            self.terminal.types("j")?;
            self.terminal.gets(TAGS[(n + 1) % 4])?;
            samples.extend(counts.then(|| ms_since(start)));
            self.terminal.drain(fastrand::u64(5..15))?;
        }
        Ok(samples)
    }
}
