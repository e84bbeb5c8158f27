//! A program on a pseudo-terminal, and the screen that it draws.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::project::*;

/// The test holds the only end of the terminal, and reads it only while it waits for something.
pub struct Console {
    pub terminal: File,
    pub child: Child,
    pub screen: vt100::Parser,
    pub sent: Vec<u8>,
    /// What the terminal says to a question about graphics.
    pub graphics: &'static str,
    /// Takes all that is written, as SSH does, and lets through so many bytes at each look.
    pub link: usize,
    pub queued: Vec<u8>,
}

impl Console {
    pub fn open(project: &Project) -> Self {
        Self::open_with(project, &["--ctty"])
    }

    /// Without `--ctty` the terminal is not the console's own, so closing it sends no signal.
    pub fn open_with(project: &Project, setsid: &[&str]) -> Self {
        Self::running(project, &[setsid, &[TAKIM]].concat())
    }

    /// `argv` are the arguments of `setsid`.
    pub fn running(project: &Project, argv: &[&str]) -> Self {
        let terminal = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&terminal).unwrap();
        termios::tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        rustix::io::ioctl_fionbio(&terminal, true).unwrap();
        let path = pty::ptsname(&terminal, Vec::new()).unwrap();
        let end = || rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let mut command = project.command("setsid");
        let child = command.args(argv).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let screen = vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0);
        Self {
            terminal: terminal.into(),
            child,
            screen,
            sent: Vec::new(),
            graphics: "\x1b[?62c",
            link: usize::MAX,
            queued: Vec::new(),
        }
    }

    pub fn read(&mut self) {
        let _ = self.terminal.read_to_end(&mut self.queued);
        let before = self.sent.len();
        self.sent.extend(self.queued.drain(..self.link.min(self.queued.len())));
        self.screen.process(&self.sent[before..]);
        for (question, answer) in [("\x1b[16t", self.graphics), ("\x1b[5n", "\x1b[0n")] {
            if String::from_utf8_lossy(&self.sent[before.saturating_sub(question.len() - 1)..]).contains(question) {
                let _ = self.terminal.write_all(answer.as_bytes());
            }
        }
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> &mut Self {
        let mut last = String::new();
        eventually(what, || {
            self.read();
            if last != self.text() {
                last = self.text();
                println!("{last}\n");
            }
            holds(self).then_some(())
        });
        self
    }

    pub fn text(&self) -> String {
        self.screen.screen().contents()
    }

    pub fn has_sent(&self, bytes: &str) -> bool {
        String::from_utf8_lossy(&self.sent).contains(bytes)
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(text, |console| console.text().contains(text))
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        self.terminal.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn is_as_it_was(&self) -> bool {
        let (screen, modes) = (self.screen.screen(), termios::tcgetattr(&self.terminal).unwrap().local_modes);
        let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        modes.contains(LocalModes::ICANON | LocalModes::ECHO)
            && !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || has_mouse)
    }

    pub fn ends_well(&mut self) {
        self.until("the terminal is restored", Self::is_as_it_was);
        assert!(eventually("the console ends", || self.child.try_wait().unwrap()).success());
    }
}
