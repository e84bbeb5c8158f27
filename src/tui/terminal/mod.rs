//! The terminal: taking it over, reading its keys, and giving it back whatever happens.

mod pace;
mod rows;
mod screen;
mod theme;

use std::io::{self, IsTerminal, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use crossterm::event::{self, Event};
use crossterm::{cursor, queue, style, terminal};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::stdio::stdin;
use rustix::termios;

use crate::error::{Context, Error, Result};
pub use pace::Pace;
pub use rows::Rows;
pub use screen::{Extras, Screen};
pub use theme::Theme;

/// Buttons and the wheel only. crossterm's own command also asks for every movement, which is a burden over SSH.
pub const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
pub const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
const PUSH_TITLE: &str = "\x1b[22;2t";
const POP_TITLE: &str = "\x1b]2;\x07\x1b[23;2t";

/// Restores the terminal when it is dropped.
pub struct Terminal {
    own_stdin: OwnedFd,
}

impl Terminal {
    pub fn take() -> Result<Self> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Err(Error::input("the console needs a terminal")
                .hint("Over SSH, use `ssh -t`. For a script: takim status --json"));
        }
        let this = Self { own_stdin: rustix::io::fcntl_dupfd_cloexec(stdin(), 3).cannot("read the terminal")? };
        // crossterm reads on until it has a whole key, so it gets a descriptor that never blocks. It is opened anew
        // because the shell shares the flags of the inherited one.
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = |path: &str| rustix::fs::open(path, flags, Mode::empty());
        open("/proc/self/fd/0")
            .or_else(|_| open("/dev/tty"))
            .and_then(rustix::stdio::dup2_stdin)
            .cannot("read the terminal")?;
        // `Theme` sees to NO_COLOR, and leaves images their colours.
        style::force_color_output(true);
        let (report, console) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == console {
                leave();
                report(panic);
            }
        }));
        enter().cannot("set up the terminal")?;
        Ok(this)
    }

    /// Gives the terminal, as the shell left it, to whatever `work` starts.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        leave();
        let own = rustix::io::fcntl_dupfd_cloexec(stdin(), 3)?;
        rustix::stdio::dup2_stdin(&self.own_stdin)?;
        let result = work();
        rustix::stdio::dup2_stdin(own)?;
        enter().map(|()| result)
    }

    /// Stops the process as Ctrl-Z would, and returns when it is continued.
    pub fn suspend(&self) -> io::Result<()> {
        leave();
        signal_hook::low_level::raise(signal_hook::consts::SIGSTOP)?;
        enter()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        leave();
        let _ = rustix::stdio::dup2_stdin(&self.own_stdin);
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    let mut out = Vec::from(PUSH_TITLE);
    queue!(out, terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide, event::EnableBracketedPaste)?;
    send(&out)
}

fn leave() {
    if !terminal::is_raw_mode_enabled().unwrap_or(false) {
        return;
    }
    let mut out = Vec::from([MOUSE_OFF, POP_TITLE].concat());
    let _ = queue!(out, event::DisableBracketedPaste, style::ResetColor, terminal::EnableLineWrap);
    let _ = queue!(out, terminal::LeaveAlternateScreen, cursor::Show);
    let _ = send(&out);
    let _ = terminal::disable_raw_mode();
}

pub fn send(mut bytes: &[u8]) -> io::Result<()> {
    // One write for a frame, where the standard library's would split it at each line break.
    let mut stdout = io::stdout().lock();
    stdout.flush()?;
    while !bytes.is_empty() {
        bytes = &bytes[rustix::io::retry_on_intr(|| rustix::io::write(&stdout, bytes))?..];
    }
    Ok(())
}

/// The events that have come, without waiting.
pub fn events() -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    while event::poll(Duration::ZERO)? {
        events.push(event::read()?);
    }
    // crossterm waits for an edge but reads one block for each. Setting the terminal's mode makes another edge.
    if rustix::io::ioctl_fionread(stdin())? > 0 {
        termios::tcsetattr(stdin(), termios::OptionalActions::Now, &termios::tcgetattr(stdin())?)?;
    }
    Ok(events)
}

/// Drops the next input, so that an answer of the terminal's that is on its way does not reach the shell.
pub fn await_answer() {
    let mut input = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
    let _ = rustix::event::poll(&mut input, Some(&Timespec { tv_sec: 1, tv_nsec: 0 }));
    let _ = termios::tcflush(stdin(), termios::QueueSelector::IFlush);
}

/// The console leaves by itself when its terminal closes, unless that happens in the middle of a read: crossterm
/// then reads the end of the file for ever.
pub fn exit_after_hangup() {
    std::thread::spawn(|| {
        let mut terminal = [PollFd::from_borrowed_fd(rustix::stdio::stdout(), PollFlags::empty())];
        if rustix::io::retry_on_intr(|| rustix::event::poll(&mut terminal, None)).is_ok() {
            std::thread::sleep(Duration::from_secs(1));
            std::process::exit(0);
        }
    });
}

#[cfg(test)]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    /// Runs itself again on a pseudo-terminal, to panic there.
    #[test]
    fn a_panic_is_reported_on_a_restored_terminal() {
        if std::env::var_os("PANIC_IN_THE_CONSOLE").is_some() {
            let _terminal = super::Terminal::take().unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_is_reported_on_a_restored_terminal", "--nocapture"]);
        command.env("PANIC_IN_THE_CONSOLE", "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut sent = Vec::new();
        let _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut sent);
        assert!(!child.wait().unwrap().success());
        let sent = String::from_utf8_lossy(&sent);
        let after_leaving = sent.rsplit_once("\x1b[?1049l").unwrap().1;
        assert!(after_leaving.contains("on purpose\r\n"), "{sent:?}");
    }
}
