//! Finding one's way in the console: among attempts, and among the tasks of a long night.

use base64::prelude::*;

use crate::project::*;
use crate::terminal::Console;

impl Console {
    #[track_caller]
    fn shows_only(&mut self, text: &str, not: &[&str]) -> &mut Self {
        self.until(text, |it| it.text().contains(text) && not.iter().all(|other| !it.text().contains(other)))
    }
}

/// Plans a night of `count` specs in the console, and starts it.
fn night(project: &Project, count: usize, settings: &str) -> (Console, String) {
    for n in 1..=count {
        project.write(format!("specs/pkg{n}-x.md"), &format!("# Package {n}\n\n**Status:** open\n"));
    }
    project.configure(settings).commit("Add specs");
    let mut console = Console::open(project);
    console.shows("No runs yet").types(":overnight --until 2h\r").shows(":baslat R").shows("● planned");
    let id = project.takim(&["status", "--json"]).json()["runs"][0]["id"].as_str().unwrap().to_owned();
    console.types(&format!(":baslat {id}\r")).shows("[Log]");
    (console, id)
}

#[test]
fn promise_10_a_line_that_imitates_an_attempts_start_is_not_stepped_to() {
    let project = Project::new();
    let imitation = "echo '── implementer worker, attempt 7 ──'; echo '$ true'";
    project.worker(&format!("echo start-$TAKIM_ATTEMPT; {imitation}; printf end-$TAKIM_ATTEMPT; exit 1"));
    let id = project.started(&[("A", "a")]);
    let mut console = Console::open(&project);
    for attempt in 2..=3 {
        project.wait(&id).exits(4);
        console.shows("✗ held").types(":retry A\r").shows(&format!("end-{attempt}"));
    }
    console.types("z").shows("start-1").types(",").shows("job 2/3 of A").shows("end-2");
    console.shows_only("start-2", &["end-1", "start-3"]).types("/start-3\r").shows("Nothing found");
    console.types(",").shows("job 1/3 of A").shows_only("end-1", &["start-2"]).types("y");
    let copied = BASE64_STANDARD.encode("start-1\n── implementer worker, attempt 7 ──\n$ true\nend-1");
    console.until("the lines are copied", |it| it.has_sent(&format!("\x1b]52;c;{copied}\x07")));
    console.types(",").shows("No earlier job").types("..").shows_only("start-3", &["end-2"]);
    console.types(".").shows_only("start-1", &["job "]);
}

#[test]
fn an_action_items_log_is_the_job_that_failed_and_not_a_later_one() {
    let project = Project::new();
    let worker = "[ $TAKIM_TASK = pkg2 ] && until [ -e $SHARED/go ]; do sleep 0.05; done; echo x > $TAKIM_TASK.txt";
    project.worker(&format!("[ $TAKIM_ROLE = implementer ] || exit 0; {worker}"));
    let checks = "checks = ['ls pkg* | sed s/^/saw-/; ! test -e pkg1.txt']\n[limits]\nfixes = 0";
    let (mut console, id) = night(&project, 2, checks);
    console.shows("✗ pkg1: ");
    project.write(project.shared("go"), "").wait(&id).exits(4);
    assert!(project.takim(&["logs", &id, "checks"]).out.contains("saw-pkg2"));
    console
        .shows(":birlestir")
        .shows("▶ pkg1 ")
        .types("!L")
        .shows("of checks")
        .shows_only("\nsaw-pkg1.txt", &["saw-pkg2"]);
}

#[test]
fn a_long_night_shows_who_works_first_and_its_standing_approval_says_what_it_is() {
    let project = Project::new();
    let stalls = "case $TAKIM_TASK in pkg[78]) sleep 600; esac";
    project
        .worker(&format!("[ $TAKIM_ROLE = implementer ] || exit 0; echo on-$TAKIM_TASK; {stalls}; echo > $TAKIM_TASK"));
    let (mut console, id) = night(&project, 120, "[overnight]\nmerge = 'auto'");
    console.shows("Merge each task into main as it lands").types(&format!(":birlestir {id}\r"));
    console.shows("▶ pkg7 ").shows("\non-pkg7").shows("on-pkg8");
    eventually("the first ones are merged", || project.repo.join("pkg6").exists().then_some(()));

    console.types("?").shows("Help").types("?t").shows("─ pkg7 ").shows("\non-pkg7").types("t");
    console
        .types("Z/pkg99\r")
        .shows("▶ pkg99 ")
        .types("g")
        .shows("▶ pkg7 ")
        .types(" ")
        .shows_only("Workers", &["pkg7 "]);
    console.types("Z<j").shows("▶ pkg8 ").types(":drop pkg7\r").shows_only("▶ pkg8 ", &["on-pkg7"]).shows("pkg10 ");
    console.shows("\non-pkg8").types(">").shows("pkg7 ").shows("dropped");
}
