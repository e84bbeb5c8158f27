//! takim as a user who is not root. Where the tests do not run as root, all the others show that too.

use crate::project::*;
use crate::team::APPEND;
use crate::terminal::Console;

/// This user has no entry in /etc/passwd, as in many containers.
const AS_USER: [&str; 4] = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"];

struct Unprivileged(Project);

impl Unprivileged {
    fn owning(project: Project) -> Self {
        project.write("../plan.toml", "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Change a'\n");
        // The build folder may lie in root's home.
        project.sh(&format!("install -D {TAKIM} ../bin/takim; chown -R 54321:54321 .."));
        Self(project)
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.0.sh(&format!("PATH=$PWD/../bin:$PATH timeout 180 {} sh -ec '{script}'", AS_USER.join(" ")))
    }

    fn pass(&self, command: &str, phrase: &str) {
        let mut terminal = Console::running(&self.0, &[&["--ctty"], &AS_USER[..], &["../bin/takim", command]].concat());
        terminal.shows(&format!("type:  {phrase}")).types(&format!("{phrase}\n"));
        let status = eventually("the gate's command ends", || {
            terminal.read();
            terminal.child.try_wait().unwrap()
        });
        assert!(status.success(), "{}", terminal.text());
    }

    fn merge_a_run(&self) {
        let run: serde_json::Value = serde_json::from_str(&self.sh("takim plan ../plan.toml --json")).unwrap();
        let id = run["id"].as_str().unwrap();
        self.pass("start", &format!("baslat {id}"));
        self.sh("takim wait");
        self.pass("merge", &format!("birlestir {id}"));
    }
}

#[test]
#[ignore = "needs root, to become another user"]
fn a_user_without_privileges_gets_from_init_to_the_merge() {
    let project = Project::new();
    project.worker(&format!("id -u > $SHARED/uid; touch $HOME/strayed; {APPEND}"));
    let user = Unprivileged::owning(project);
    user.sh("rm takim.toml; takim init; git checkout takim.toml; takim doctor");
    user.merge_a_run();
    assert_eq!(user.sh("git show main:a/file; cat $SHARED/uid"), "a\nA\n54321");
    user.sh("takim cleanup; takim gpu run true; test ! -e $HOME/strayed");
    assert_eq!(user.0.sh("find .. ! -uid 54321"), "");
}

#[test]
#[ignore = "needs root, to become another user"]
fn read_only_folders_that_jobs_leave_stop_neither_the_next_run_nor_the_cleanup() {
    let project = Project::new();
    let leave = "for in in out $TMPDIR; do mkdir -p $in/ro; touch $in/ro/left; chmod 555 $in/ro; done";
    project.configure(&format!("checks = ['{leave}', 'echo $TMPDIR >> $SHARED/temps']")).commit("Check");
    project.worker(&format!("{APPEND}; chmod 555 a"));
    let user = Unprivileged::owning(project);
    user.merge_a_run();
    user.merge_a_run();
    assert_eq!(user.sh("takim cleanup > /dev/null; cat a/file; find $TAKIM_HOME -name left"), "a\nA\nA");
    user.sh("test -s $SHARED/temps; for temp in $(cat $SHARED/temps); do test ! -e $temp; done");
}
