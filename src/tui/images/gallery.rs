//! The pictures on the screen: asking the terminal when the first is wanted, and keeping the painted ones.

use std::sync::{Arc, Mutex};

use super::{Display, Graphics, Painted, Painter, Picture, Probe};
use crate::tui::errand::{Lane, Message, Post};

#[derive(Default)]
enum Known {
    #[default]
    Nothing,
    Asking,
    Display(Display),
}

#[derive(Default)]
pub struct Gallery {
    chosen: Graphics,
    known: Known,
    /// While this is set, the terminal's input goes to it.
    pub probe: Option<Probe>,
    wanted: Vec<Picture>,
    /// What they were allowed to take together.
    bytes: usize,
    pub painted: Vec<(Picture, Painted)>,
    painter: Arc<Mutex<Painter>>,
    lane: Lane,
}

impl Gallery {
    pub fn new(chosen: Graphics) -> Self {
        Self { chosen, ..Self::default() }
    }

    /// The terminal may be another one, or have lost its images.
    pub fn forget(&mut self) {
        if let Known::Display(_) = self.known {
            self.known = Known::Nothing;
        }
        (self.wanted, self.painted) = (Vec::new(), Vec::new());
    }

    pub fn is_asking(&self) -> bool {
        matches!(self.known, Known::Asking)
    }

    pub fn is_in_pixels(&self) -> bool {
        matches!(self.known, Known::Display(Display { graphics: Graphics::Sixel | Graphics::Iterm2, .. }))
    }

    pub fn is_reduced(&self) -> bool {
        self.painted.iter().any(|(_, painted)| painted.as_ref().is_ok_and(|it| it.is_reduced))
    }

    /// No key is answered while an image is on its way, so together they take at most `bytes`. Once the link turns
    /// out to carry much more, they are painted again.
    pub fn want(&mut self, pictures: Vec<Picture>, bytes: Option<usize>, post: &Post) {
        let allowed = bytes.unwrap_or(usize::MAX);
        if let Some(probe) = self.probe.take_if(|probe| probe.is_over()) {
            self.known = Known::Display(probe.conclude(self.chosen));
        }
        // A picture stays until the next one in its place is ready, so that flipping does not blink.
        self.painted.retain(|(old, _)| pictures.iter().any(|new| new.area == old.area));
        match self.known {
            _ if pictures == self.wanted && !(self.is_reduced() && allowed / 2 >= self.bytes) => {}
            _ if pictures.is_empty() => (self.wanted, self.painter) = (pictures, Arc::default()),
            Known::Nothing if self.chosen == Graphics::Blocks => {
                self.known = Known::Display(Display::BLOCKS);
                self.want(pictures, bytes, post);
            }
            Known::Nothing => {
                self.known = Known::Asking;
                post.spawn(|| {
                    Probe::let_through_tmux();
                    Some(Message::MayProbe)
                });
            }
            Known::Asking => {}
            Known::Display(display) => {
                (self.wanted, self.bytes) = (pictures.clone(), allowed);
                let (painter, each) = (self.painter.clone(), allowed / pictures.len());
                self.lane.send(post, move || {
                    let mut painter = painter.lock().ok()?;
                    let paint = |(slot, it): (usize, Picture)| (it.clone(), painter.paint(&it, slot, display, each));
                    Some(Message::Painted(pictures.into_iter().enumerate().map(paint).collect()))
                });
            }
        }
    }

    pub fn hang(&mut self, painted: Vec<(Picture, Painted)>) {
        if painted.iter().map(|(picture, _)| picture).eq(&self.wanted) {
            self.painted = painted;
        }
    }
}
