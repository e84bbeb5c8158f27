//! The open console: the model, the terminal, and what passes between them.

mod errands;
mod serve;
mod signals;
mod watch;

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::errand::{Message, Post};
use super::images::{Gallery, Probe};
use super::model::Model;
use super::terminal::{self, Pace, Screen, Terminal, Theme};
use super::{Options, panes};
use crate::error::{Context, Result};
use crate::supervisor::Client;
use errands::Lanes;
use signals::Signals;

/// Enough for the first frame. The rest are read after it.
const FIRST_LISTINGS: u32 = 16;

struct Console {
    client: Client,
    model: Model,
    terminal: Terminal,
    screen: Screen,
    area: Rect,
    /// The moment of the model's `now`.
    drawn: Instant,
    pace: Pace,
    gallery: Gallery,
    /// To be sent with the next frame.
    out: Vec<u8>,
    /// The title and the mouse mode that the terminal has.
    modes: (String, bool),
    post: Post,
    lanes: Lanes,
}

pub fn run(client: Client, options: Options) -> Result<()> {
    let journal = client.journal()?;
    let (live, ended, after) = (client.live(&journal)?, journal.ended(FIRST_LISTINGS)?, journal.last_sequence()?);
    drop(journal);
    let mut model = Model::new(client.home.clone(), Theme::from_environment(), live, ended);
    (model.checkout, model.banner) = (panes::header::checkout(&client.checkout), options.banner);
    let here = std::env::current_dir().ok().filter(|here| here.starts_with(&client.checkout.folder));
    model.folder = here.unwrap_or_else(|| client.checkout.folder.clone());
    options.run.into_iter().for_each(|run| model.open(run));

    let ((woken, wake), (messages, inbox)) = (UnixStream::pair().cannot("open the console")?, mpsc::sync_channel(64));
    let signals = Signals::catch(&wake).cannot("open the console")?;
    let mut console = Console {
        client,
        model,
        terminal: Terminal::take()?,
        screen: Screen::default(),
        area: Rect::ZERO,
        drawn: Instant::now(),
        pace: Pace::default(),
        gallery: Gallery::new(options.graphics),
        out: Vec::new(),
        modes: Default::default(),
        post: Post { messages, wake: Arc::new(wake) },
        lanes: Default::default(),
    };
    let served = console.first_frame().and_then(|()| {
        terminal::exit_after_hangup();
        console.post.subscribe(&console.client, after);
        console.serve(&woken, &inbox, &signals)
    });
    match served {
        // The terminal has closed.
        Err(error) if error.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error()) => Ok(()),
        served => served.cannot("keep the console open"),
    }
}

impl Console {
    fn first_frame(&mut self) -> io::Result<()> {
        self.measure()?;
        self.model.glance();
        self.model.settle(self.area);
        self.draw()
    }

    /// Returns whether anything came but the answer that the pace waits for.
    fn read_input(&mut self) -> io::Result<bool> {
        let events = match &mut self.gallery.probe {
            Some(probe) => {
                let mut bytes = [0; 1024];
                let read = rustix::io::read(rustix::stdio::stdin(), &mut bytes).unwrap_or(0);
                probe.read(&bytes[..read]).into_iter().map(|key| Event::Key(key.into())).collect()
            }
            None => terminal::events()?,
        };
        let is_news = !events.is_empty() || self.gallery.probe.is_some() || self.gallery.is_reduced();
        if events.is_empty() {
            self.pace.answered();
        }
        events.into_iter().for_each(|event| self.model.input(event));
        Ok(is_news)
    }

    fn measure(&mut self) -> io::Result<()> {
        let (columns, rows) = crossterm::terminal::size()?;
        self.area = Rect::new(0, 0, columns.min(1000), rows.min(500));
        Ok(())
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::MayProbe => {
                let (probe, question) = Probe::start();
                self.gallery.probe = Some(probe);
                self.out.extend(question.bytes());
            }
            Message::Painted(painted) => self.gallery.hang(painted),
            message => self.model.receive(message),
        }
    }

    fn forget(&mut self) {
        self.screen.forget();
        self.gallery.forget();
        self.modes = (String::new(), !self.model.mouse);
    }

    /// Call before the terminal is given back.
    fn quieten(&mut self) {
        if self.pace.awaits_answer() || self.gallery.probe.is_some() {
            terminal::await_answer();
            self.pace.answered();
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        self.model.fill();
        self.gallery.want(self.model.pictures(), self.pace.rate().filter(|_| !self.model.full_size), &self.post);
        let mut frame = self.screen.frame(self.area, |buffer| panes::draw(&self.model, &self.gallery, buffer))?;
        let modes = (panes::header::title(&self.model), self.model.mouse);
        if modes != self.modes {
            let mouse = if modes.1 { terminal::MOUSE_ON } else { terminal::MOUSE_OFF };
            frame.extend(format!("\x1b]2;{}\x07{mouse}", modes.0).bytes());
            self.modes = modes;
        }
        self.send(frame)
    }

    /// When a log has grown, and nothing else has happened.
    fn draw_log(&mut self) -> io::Result<()> {
        self.model.fill();
        let follows = self.model.detail.pager().is_some_and(|pager| pager.follows());
        let rows = panes::detail::wide_text(&self.model).filter(|_| follows);
        match rows.and_then(|rows| self.screen.rows_alone(&rows)) {
            Some(frame) => self.send(frame?),
            None => self.draw(),
        }
    }

    fn send(&mut self, mut frame: Vec<u8>) -> io::Result<()> {
        frame.append(&mut self.out);
        // The probe ends at the same answer that the pace asks for.
        if !self.gallery.is_asking() {
            self.pace.sending(&mut frame, Instant::now());
        }
        terminal::send(&frame)?;
        self.screen.prepare();
        Ok(())
    }
}
