//! `docs/troubleshooting.md` quotes what takim prints.

use crate::project::*;
use crate::team::*;

/// These need another machine, or have tests of their own that are long, so they are only looked up in the source.
const NOT_PROVOKED: [&str; 5] = [
    "… is not logged in",
    "this kernel cannot confine jobs",
    "systemd ends your processes at logout",
    "paused: the disk is nearly full",
    "the supervisor does not answer",
];

fn before_a_run() -> String {
    let project = Project::new();
    project.plan(&[("A", "a")]);
    project.sh(&format!(
        "exec 2>&1; set +e; takim() {{ {TAKIM} \"$@\"; }}
        takim; takim start; TAKIM_TEAM_MODE=off takim start; takim plan ../plan.toml; takim start
        (cd ..; takim status); (unset HOME TAKIM_HOME; takim status); TAKIM_HOME=$PWD/in takim doctor
        echo '# Backlog' > BACKLOG.md; takim night
        rm takim.toml; takim doctor; git switch -q --detach; takim doctor
        mkdir ../damaged; for home in $TAKIM_HOME/*; do cp -r a ../damaged/${{home##*/}}; done
        for home in ../damaged/*; do seq 999 > $home/journal.sqlite; done; TAKIM_HOME=../damaged takim status; true"
    ))
}

fn in_a_run() -> String {
    let project = Project::new();
    project.worker("case $TAKIM_TASK in B) echo >> a/file;; C) exit 75;; esac");
    let stopped = project.wait(&project.started(&[("A", "a"), ("B", "b"), ("C", "c")])).out;

    let project = Project::new();
    project.configure("checks = ['touch $HOME/cache']").commit("Check").worker(APPEND);
    let refused = project.wait(&project.started(&[("A", "a")])).out;
    let hidden = project.write("../home/.aws/config", "").worker("cat $HOME/.aws/config").started(&[("A", "a")]);
    let refused = refused + &project.wait(&hidden).out;
    let id = project.worker(HOLD).started(&[("B", "b")]);
    await_hold(&project);
    project.kill_everything();
    [stopped, refused, project.wait(&id).out].concat()
}

fn at_the_merge() -> String {
    let project = Project::new();
    let id = verified(&project);
    let moved = project.write("new", "").commit("Move").merge(&id).out;
    project.wait(&id).exits(0);
    moved + &project.write("a/file", "mine").merge(&id).out
}

#[test]
fn each_message_on_the_troubleshooting_page_is_one_that_takim_prints() {
    let printed = [before_a_run(), in_a_run(), at_the_merge()].concat();
    let sources = takim::files::walk(concat!(env!("CARGO_MANIFEST_DIR"), "/src").as_ref());
    let source: String = sources.iter().filter_map(|path| std::fs::read_to_string(path).ok()).collect();
    let rows = include_str!("../../docs/troubleshooting.md").lines();
    let messages = Vec::from_iter(rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()));
    assert!(messages.len() > NOT_PROVOKED.len());
    for message in messages {
        let pattern = regex::Regex::new(&regex::escape(message).replace('…', ".+")).unwrap();
        let text = if NOT_PROVOKED.contains(&message) { &source } else { &printed };
        assert!(pattern.is_match(text), "no {message:?} in:\n{printed}");
    }
}
