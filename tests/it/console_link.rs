//! The console behind a link of 256 kbit/s. Each bound is on bytes, so a slow machine only makes the link slower.

use crate::project::*;
use crate::terminal::Console;

/// A look comes every 10 ms at best.
const BYTES_A_LOOK: usize = 320;
const BYTES_A_SECOND: usize = 100 * BYTES_A_LOOK;

impl Console {
    fn lets_through(&mut self, bytes: usize) -> &mut Self {
        let until = self.sent.len() + bytes;
        self.until("the link has carried more", |console| console.sent.len() >= until)
    }

    /// How many bytes went ahead of `text` from now on.
    fn bytes_until(&mut self, text: &str) -> usize {
        let before = self.sent.len();
        self.shows(text).sent.len() - before
    }
}

#[test]
fn a_flood_on_a_slow_link_queues_little_ahead_of_a_key_or_of_its_last_line() {
    let project = Project::new();
    let burst = "[ -e $SHARED/calm ] && break; head -c 2000 /dev/urandom | base64; sleep 0.005";
    let flood = format!("for n in $(seq 30000); do {burst}; done; echo 'the last line'; touch $SHARED/over; sleep 600");
    project.worker(&flood).started(&[("A", "a")]);
    let mut console = Console::open(&project);
    console.link = BYTES_A_LOOK;
    console.shows("following").types("z");
    for _ in 0..2 {
        let ahead = console.lets_through(2 * BYTES_A_SECOND).types("?").bytes_until("Help");
        assert!(ahead < BYTES_A_SECOND / 2, "{ahead} bytes went ahead of a key's answer");
        console.types("?");
    }
    console.lets_through(2 * BYTES_A_SECOND);
    project.write(project.shared("calm"), "");
    console.until("the flood is over", |_| project.shared("over").exists());
    let ahead = console.bytes_until("the last line");
    assert!(ahead < BYTES_A_SECOND / 2, "{ahead} bytes went ahead of the last line");
}

#[test]
fn images_are_kept_small_on_a_slow_link_until_the_owner_asks_or_it_is_fast() {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(1));
    std::fs::create_dir(project.repo.join("reference")).unwrap();
    for path in [project.repo.join("reference/sky.png"), project.shared("sky.png")] {
        image::RgbImage::from_fn(260, 260, |_, _| [(); 3].map(|()| random.u8(..)).into()).save(path).unwrap();
    }
    let hardware =
        "[hardware]\ncommand = 'cp $SHARED/sky.png $TAKIM_ARTIFACTS'\nreferences = 'reference'\nlook = false";
    project.configure(hardware).commit("Add a gate").worker("echo new >> a/file");
    project.wait(&project.started(&[("A", "a")])).exits(4);
    let images = |console: &Console| String::from_utf8_lossy(&console.sent).matches("\x1bP").count();
    let is_whole = |console: &Console| console.sent.len() + console.queued.len() > 8 * BYTES_A_SECOND;

    let mut console = Console::running(&project, &["--ctty", TAKIM, "--graphics", "sixel"]);
    console.link = BYTES_A_LOOK;
    console.until("its status is asked", |console| console.has_sent("\x1b[5n")).shows(":kabul A").types("Rz");
    console.until("an image begins", |console| images(console) > 0);
    let ahead = console.types("?").bytes_until("Help");
    assert!(ahead < BYTES_A_SECOND * 3 / 2, "{ahead} bytes went ahead of a key's answer");
    console.types("?").shows("small: press F").sent.clear();
    console.types("F").until("the images are sent whole", is_whole);

    let mut console = Console::running(&project, &["--ctty", TAKIM, "--graphics", "sixel"]);
    console.shows(":kabul A").types("Rz");
    // One late answer from a busy machine looks like a slow link. Drawing anew measures it again.
    let mut looks = 0;
    eventually("one drawing sends the images whole", || {
        looks += 1;
        if looks % 500 == 0 {
            console.types("\x0c").sent.clear();
        }
        console.read();
        is_whole(&console).then_some(())
    });
}
