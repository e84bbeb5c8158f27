//! The console's loop: wait for something to happen, take it in, draw once.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::WatchFlags;

use super::watch::Watch;
use super::{Console, Signals};
use crate::gpu;
use crate::tui::errand::{Errand, Message};
use crate::tui::panes;
use crate::tui::topic::Topic;

const GLANCE_EVERY: Duration = Duration::from_secs(1);
/// NVML tells of no change, so memory and load are a clock.
const NVML_EVERY: Duration = Duration::from_secs(5);

struct Watches {
    /// The logs on the screen.
    shown: Watch,
    /// All the run's logs, and when they were last glanced at.
    logs: Watch,
    glanced: Instant,
    /// The GPU lock's folder, and when its status was last asked for.
    locks: Watch,
    asked: Instant,
}

/// Why the console woke.
struct Woken {
    typed: bool,
    posted: bool,
    grown: bool,
    printed: bool,
    locked: bool,
    ticked: bool,
}

impl Console {
    pub(super) fn serve(
        &mut self,
        mut wake: &UnixStream,
        inbox: &Receiver<Message>,
        signals: &Signals,
    ) -> io::Result<()> {
        let mut watches = Watches {
            shown: Watch::new(WatchFlags::MODIFY)?,
            logs: Watch::new(WatchFlags::MODIFY)?,
            glanced: Instant::now(),
            locks: Watch::new(WatchFlags::MOVED_TO | WatchFlags::DELETE | WatchFlags::CLOSE_WRITE)?,
            asked: Instant::now(),
        };
        watches.locks.set(vec![gpu::folder(), self.client.home.places()]);
        self.ask_gpu();
        let client = self.client.clone();
        self.post.spawn(move || client.journal().and_then(|it| it.ended(u32::MAX)).ok().map(Message::Listings));

        let (mut has_changed, mut has_grown) = (true, false);
        while !signals.leave.load(Relaxed) && !signals.interrupt.load(Relaxed) {
            if has_changed {
                (self.model.now, self.drawn) = (Timestamp::now(), Instant::now());
                self.model.settle(self.area);
                if !self.run_errands(signals)? {
                    break;
                }
                self.watch(&mut watches);
                self.draw()?;
                watches.shown.drop_old();
            } else if has_grown {
                self.draw_log()?;
            }
            let Woken { typed, posted, grown, printed, locked, ticked } = self.wait(wake, &watches)?;
            // Keys come before news, so that a phrase answers what was on the screen.
            has_changed = (typed && self.read_input()?) || posted || printed || ticked;
            has_grown = grown && watches.shown.clear();
            if posted {
                let _ = wake.read(&mut [0; 256])?;
                self.model.errands.extend(signals.suspend.swap(false, Relaxed).then_some(Errand::Suspend));
                if signals.redraw.swap(false, Relaxed) {
                    self.measure()?;
                    self.forget();
                }
                inbox.try_iter().for_each(|message| self.receive(message));
            }
            if has_grown {
                self.model.detail.touch();
                self.pace.log_drawn(Instant::now());
            }
            if printed {
                watches.logs.clear();
                watches.glanced = Instant::now();
                self.model.glance();
                self.model.reread_worktree();
            }
            if locked {
                watches.locks.clear();
                watches.asked = Instant::now();
                self.ask_gpu();
            }
        }
        self.quieten();
        Ok(())
    }

    fn watch(&mut self, watches: &mut Watches) {
        let logs = if let Topic::Logs(logs, _) = &self.model.detail.topic { &logs[..] } else { &[] };
        if watches.shown.set(logs.iter().map(|(_, path)| path.clone()).collect()) {
            self.model.detail.touch();
        }
        if watches.logs.set(Vec::from_iter(self.model.selected.iter().map(|run| self.model.home.logs(run)))) {
            watches.logs.drop_old();
            self.model.glance();
        }
    }

    /// A source that has been heard too recently is not listened to, so a flood wakes the console once a frame.
    fn wait(&self, wake: &UnixStream, watches: &Watches) -> io::Result<Woken> {
        let now = Instant::now();
        let [held, resting] =
            [self.pace.held_until(), Some(watches.glanced + GLANCE_EVERY)].map(|until| until.filter(|at| *at > now));
        let probe = self.gallery.probe.as_ref().map(|probe| probe.deadline);
        let tick = panes::next_tick(&self.model).map(|wait| self.drawn + wait).into_iter().chain(probe).min();
        let nvml = panes::gpu::shows_load(&self.model).then(|| watches.asked + NVML_EVERY);
        let deadline = [held, resting, tick, nvml].into_iter().flatten().min();
        let timeout = deadline.and_then(|at| Timespec::try_from(at.saturating_duration_since(now)).ok());

        let source =
            |(fd, is_heard)| PollFd::from_borrowed_fd(fd, if is_heard { PollFlags::IN } else { PollFlags::empty() });
        let mut sources = [
            (rustix::stdio::stdin(), true),
            (wake.as_fd(), true),
            (watches.shown.events.as_fd(), held.is_none()),
            (watches.logs.events.as_fd(), resting.is_none()),
            (watches.locks.events.as_fd(), true),
        ]
        .map(source);
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, timeout.as_ref()))?;
        if sources[0].revents().intersects(PollFlags::HUP | PollFlags::ERR) {
            return Err(rustix::io::Errno::IO.into());
        }
        let [typed, posted, grown, printed, locked] = sources.map(|source| !source.revents().is_empty());
        let [ticked, is_nvml_due] = [tick, nvml].map(|due| due.is_some_and(|due| due <= Instant::now()));
        Ok(Woken { typed, posted, grown, printed, locked: locked || is_nvml_due, ticked })
    }
}
