//! Waiting for files to change, without polling.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct Watch {
    pub events: OwnedFd,
    flags: WatchFlags,
    paths: Vec<PathBuf>,
    watches: Vec<i32>,
    /// Those that are still to be removed, which takes longer than a frame should wait.
    old: Vec<i32>,
    /// Whether some path does not exist yet, so that a folder above it is watched in its place.
    waits: bool,
}

impl Watch {
    pub fn new(flags: WatchFlags) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { events, flags, paths: Vec::new(), watches: Vec::new(), old: Vec::new(), waits: false })
    }

    /// Returns whether they are other paths than before. They may have changed just before they were watched.
    pub fn set(&mut self, paths: Vec<PathBuf>) -> bool {
        let differs = paths != self.paths;
        if differs {
            self.paths = paths;
            self.arm();
        }
        differs
    }

    /// Forgets the changes so far, and says whether any was to these paths. Read the files after this.
    pub fn clear(&mut self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 32 << 10];
        let (mut events, mut is_news) = (inotify::Reader::new(&self.events, &mut buffer), false);
        while let Ok(event) = events.next() {
            is_news |= self.watches.contains(&event.wd()) || event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            // One read, since a flood never runs dry. What is left only causes another look.
            if events.is_buffer_empty() {
                break;
            }
        }
        if self.waits {
            self.arm();
            self.drop_old();
        }
        is_news
    }

    pub fn drop_old(&mut self) {
        for watch in self.old.drain(..).filter(|watch| !self.watches.contains(watch)) {
            let _ = inotify::remove_watch(&self.events, watch);
        }
    }

    fn arm(&mut self) {
        self.old.append(&mut self.watches);
        self.waits = false;
        for path in &self.paths {
            // From the top down, so that what is made meanwhile is either seen here or reported.
            let missing = path.ancestors().take_while(|above| !above.exists()).count();
            let chain: Vec<_> = path.ancestors().take(missing + 1).collect();
            let added = chain.iter().rev().map_while(|step| {
                let flags = if step == path { self.flags } else { WatchFlags::CREATE | WatchFlags::MOVED_TO };
                inotify::add_watch(&self.events, *step, flags).ok()
            });
            self.watches.extend(added);
            self.waits |= missing > 0;
        }
    }
}
