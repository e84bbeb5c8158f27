//! When a moving log may be drawn again: at once when idle, at a capped rate under load, and never faster than the
//! link carries it. SSH buffers megabytes before a write blocks, so the terminal is asked to answer when it has caught up.

use std::time::{Duration, Instant};

const FRAME: Duration = Duration::from_millis(16);
/// Device Status Report. crossterm drops the answer, which is how it is told from a key.
const QUESTION: &[u8] = b"\x1b[5n";
const ASK_AFTER: usize = 1 << 10;
const MOST_IN_FLIGHT: usize = 3 << 10;
/// An answer that arrives together with a key goes unseen.
const PATIENCE: Duration = Duration::from_millis(1500);
/// A frame of this size that takes this long shows the link's rate. Any other may only show the delay.
const TELLING: (usize, Duration) = (8 << 10, Duration::from_millis(500));
const SLOWEST: usize = 24_000;

#[derive(Default)]
pub struct Pace {
    drawn: Option<Instant>,
    /// Bytes not yet known to have arrived.
    in_flight: usize,
    /// When the open question was asked, and how many bytes went before it.
    asked: Option<(Instant, usize)>,
    /// The size and time of the largest frame since the last question, and of the largest one before it.
    largest: Option<(usize, Instant)>,
    timed: Option<(usize, Instant)>,
    answers: bool,
    /// Bytes a second, which the link carries at least.
    rate: usize,
}

impl Pace {
    /// Counts a frame, and adds the question to it if one is due.
    pub fn sending(&mut self, frame: &mut Vec<u8>, now: Instant) {
        if let Some((at, arrived)) = self.asked.take_if(|(at, _)| now >= *at + PATIENCE) {
            self.time(at, now);
            self.in_flight -= arrived;
        }
        self.in_flight += frame.len();
        self.largest = self.largest.max(Some((frame.len(), now)));
        if self.asked.is_none() && self.in_flight >= ASK_AFTER {
            frame.extend(QUESTION);
            (self.asked, self.timed) = (Some((now, self.in_flight)), self.largest.take());
        }
    }

    pub fn answered(&mut self) {
        if let Some((at, arrived)) = self.asked.take() {
            self.time(at, Instant::now());
            (self.in_flight, self.answers) = (self.in_flight - arrived, true);
        }
    }

    fn time(&mut self, asked: Instant, now: Instant) {
        let Some((bytes, sent)) = self.timed else { return };
        let rate = (bytes as f64 / (now - sent).as_secs_f64()) as usize;
        let is_telling = sent == asked && bytes >= TELLING.0 && now - sent >= TELLING.1;
        self.rate = if is_telling { rate } else { self.rate.max(rate) };
    }

    /// What can be sent in a second, if the terminal answers.
    pub fn rate(&self) -> Option<usize> {
        self.answers.then_some(self.rate.max(SLOWEST))
    }

    pub fn awaits_answer(&self) -> bool {
        self.answers && self.asked.is_some_and(|(at, _)| at.elapsed() < PATIENCE)
    }

    pub fn log_drawn(&mut self, now: Instant) {
        self.drawn = Some(now);
    }

    /// The time before which no moving log is drawn.
    pub fn held_until(&self) -> Option<Instant> {
        let behind = self.asked.filter(|_| self.answers && self.in_flight >= MOST_IN_FLIGHT);
        behind.map(|(at, _)| at + PATIENCE).max(self.drawn.map(|at| at + FRAME))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_wait_for_a_terminal_that_answers_and_never_for_one_that_does_not() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        pace.sending(&mut vec![0; 5000], now);
        assert_eq!(pace.held_until(), None);
        pace.answered();
        pace.sending(&mut vec![0; 5000], now);
        assert_eq!(pace.held_until(), Some(now + PATIENCE));
        pace.answered();
        assert_eq!(pace.held_until(), None);
    }

    #[test]
    fn the_rate_rises_with_any_frame_and_falls_only_with_a_large_one() {
        let mut pace = Pace::default();
        let mut rate_after = |frames: &[usize], seconds| {
            let sent = Instant::now() - Duration::from_secs(seconds);
            frames.iter().zip(0..).for_each(|(bytes, n)| pace.sending(&mut vec![0; *bytes], sent + FRAME * n));
            pace.answered();
            pace.rate().unwrap()
        };
        assert_eq!(rate_after(&[2000, 50_000_000], 10), SLOWEST);
        let fast = rate_after(&[0], 0);
        assert!(fast > 200_000 && rate_after(&[2000], 10) == fast);
        assert!(rate_after(&[1_000_000], 10) <= 100_000);
    }
}
