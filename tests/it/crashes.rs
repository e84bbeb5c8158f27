//! One process dies at a known moment, the machine reboots, or the binary is replaced.

use rustix::process::Signal;

use crate::probe::*;
use crate::project::*;

const SECRET: &str = "hunter2-of-the-night";

/// Its worker notes each start, leaves work, and waits to be let go.
fn waiting() -> Project {
    let work = "echo $TAKIM_ATTEMPT >> $SHARED/starts; echo $TAKIM_ATTEMPT >> a/file; cat > $SHARED/prompt";
    Project::set_up("", &format!("{work}; {RENDEZVOUS}"))
}

fn with_secret(mut project: Project) -> Project {
    project.env.insert("DEPLOY_TOKEN".into(), SECRET.into());
    project.configure("[sandbox]\nsecrets = ['DEPLOY_TOKEN']").commit("Pass the secret");
    project.judge(&format!("echo $DEPLOY_TOKEN | tee $SHARED/secret | wc -c; {PASS}"));
    project
}

#[test]
fn promise_7_a_live_job_is_adopted_and_the_secrets_outlive_the_supervisor_and_the_keeper() {
    let mut project = with_secret(waiting());
    let id = project.started(&[("A", "a")]);
    project.env.remove("DEPLOY_TOKEN");
    project.sign("here");
    for victim in [SUPERVISOR, KEEPER, SUPERVISOR] {
        project.kill_and_see_replaced(victim);
    }
    project.give_sign("go");
    // With nobody attached.
    project.comes_to_rest();
    assert_eq!(project.status(&id)["state"], "verified");
    assert_eq!((project.sign("starts"), project.sign("secret")), ("1\n".into(), format!("{SECRET}\n")));
    assert_eq!(project.sh(&format!("grep -rla {SECRET} $TAKIM_HOME .git || test $? = 1")), "");
}

#[test]
fn promise_7_a_job_that_ends_while_no_supervisor_lives_is_not_run_again() {
    let project = waiting();
    let id = project.started(&[("A", "a")]);
    project.sign("here");
    let keeper = project.pid(KEEPER);
    send(keeper, Signal::STOP);
    send(project.pid(SUPERVISOR), Signal::KILL);
    project.give_sign("go");
    eventually("the job ends", || project.pids(WRAPPER).is_empty().then_some(()));
    send(keeper, Signal::CONT);
    project.see_merged(&id);
    assert_eq!(project.sign("starts"), "1\n");
}

#[test]
fn promise_8_a_killed_job_is_swept_before_it_goes_on_and_a_bystander_lives() {
    for victim in [WRAPPER, "sh "] {
        let project = waiting();
        project.worker(&format!(
            r#"echo $TAKIM_ATTEMPT >> a/file; cat > $SHARED/prompt
            [ $TAKIM_ATTEMPT = 1 ] || exec flock -n $SHARED/leftover true
            exec 9> $SHARED/leftover; flock 9
            (cd /; setsid env -i TAKIM_HOME=$TAKIM_HOME sleep 600 &)
            {RENDEZVOUS}"#
        ));
        let id = project.started(&[("A", "a")]);
        project.sign("here");
        let worktree = project.status(&id)["tasks"][0]["worktree"].as_str().unwrap().to_owned();
        let mut bystander = project.command("sleep").arg("600").current_dir(worktree).spawn().unwrap();
        send(project.pid(victim), Signal::KILL);
        project.see_merged(&id);
        assert_eq!(project.sh("cat a/file"), "a\n1\n2");
        assert!(project.sign("prompt").contains("# Hand-over"));
        assert_eq!(project.pids("sleep 600"), [bystander.id() as i32]);
        bystander.kill().and_then(|()| bystander.wait()).unwrap();
    }
}

#[test]
fn promise_9_a_worker_that_is_killed_every_time_is_held_with_its_work() {
    let project = Project::set_up("", "echo $TAKIM_ATTEMPT > a/file; kill -9 $$");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(4).says("was killed").says("takim retry");
    assert_eq!(project.saved_file(&id, "a/file"), "6");
}

#[test]
fn promise_7_after_a_reboot_the_run_is_interrupted_and_its_jobs_wait_for_a_missing_secret() {
    let mut project = with_secret(waiting());
    let id = project.started(&[("A", "a")]);
    project.sign("here");
    project.kill_everything();
    project.give_sign("go");
    assert_eq!(project.status(&id)["state"], "interrupted");
    project.wait(&id).exits(4).says(&format!("takim resume {id}"));

    project.env.remove("DEPLOY_TOKEN");
    project.takim(&["resume", &id]);
    project.wait(&id).exits(4).says("missing: DEPLOY_TOKEN");
    assert_eq!(project.sign("starts"), "1\n");

    project.env.insert("DEPLOY_TOKEN".into(), SECRET.into());
    project.takim(&["resume", &id]).exits(0);
    project.see_merged(&id);
    assert_eq!((project.sh("cat a/file"), project.sign("secret")), ("a\n1\n2".into(), format!("{SECRET}\n")));
}

/// The machine goes down when git has written `a/file` and `a/link` in the owner's checkout, and not yet `a/slow`.
fn rebooted_in_the_merge() -> (Project, String) {
    let project = Project::set_up("", "echo work | tee a/file > a/slow; ln -s file a/link");
    project.write(".gitattributes", "slow filter=slow\n").commit("Filter");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0);
    project.write("b/file", "the owner's own\n").sh(&format!("git config filter.slow.smudge '{RENDEZVOUS}; cat'"));
    std::thread::scope(|scope| {
        scope.spawn(|| project.merge(&id));
        project.sign("here");
        project.cut_the_power();
    });
    project.give_sign("go");
    assert_eq!(project.sh("cat .git/index.lock a/link"), "work");
    (project, id)
}

#[test]
fn promise_7_a_merge_that_a_reboot_cut_short_in_the_owners_checkout_is_finished() {
    let (project, id) = rebooted_in_the_merge();
    project.takim(&["resume", &id]).exits(0);
    project.wait(&id).exits(0).says("Merged into main");
    assert_eq!(project.sh("git status --porcelain; cat a/slow b/file"), " M b/file\nwork\nthe owner's own");
}

#[test]
fn promise_6_finishing_a_merge_overwrites_nothing_that_the_owner_changed_since_the_reboot() {
    let (project, id) = rebooted_in_the_merge();
    project.write("a/file", "edited since\n").takim(&["resume", &id]);
    project.wait(&id).exits(4).says("main was not moved").says("a/file");
    assert_eq!(project.sh("cat a/file"), "edited since");
}

#[test]
fn a_merge_that_a_failing_filter_stopped_half_way_is_finished_by_the_next() {
    let project = Project::set_up("", "echo work | tee a/file > a/large");
    project.write(".gitattributes", "large filter=store\n").commit("Filter");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0);
    project.sh("git config filter.store.required true; git config filter.store.clean cat");
    project.merge(&id).exits(4).says("smudge filter store failed");
    project.sh("git config filter.store.smudge cat");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("git status --porcelain; cat a/file a/large"), "work\nwork");
}

#[test]
fn promise_7_a_git_that_is_killed_while_it_fills_a_worktree_or_merges_is_run_again() {
    let project = Project::set_up("", "echo work | tee a/file > a/slow");
    project.write(".gitattributes", "slow filter=slow\n").commit("Filter");
    project.sh(&format!("git config filter.slow.smudge '{RENDEZVOUS}; cat'"));
    let kill_git = || {
        project.sign("here");
        send(project.pid("git "), Signal::KILL);
        project.give_sign("go");
    };
    let id = project.started(&[("A", "a")]);
    kill_git();
    project.wait(&id).exits(0);
    project.sh("rm $SHARED/here $SHARED/go");
    std::thread::scope(|scope| {
        scope.spawn(kill_git);
        project.merge(&id).exits(0);
    });
    assert_eq!(project.sh("git status --porcelain; cat a/file a/slow"), "work\nwork");
}

#[test]
fn the_lock_of_a_git_that_the_owner_is_running_is_left_alone() {
    let (project, id) = rebooted_in_the_merge();
    project.sh("rm .git/index.lock $SHARED/here $SHARED/go");
    let mut commit =
        project.command("git").args(["commit", "-a"]).env("EDITOR", format!("{RENDEZVOUS} #")).spawn().unwrap();
    project.sign("here");
    project.takim(&["resume", &id]);
    project.wait(&id).exits(4).says("index.lock");
    assert!(project.repo.join(".git/index.lock").exists());
    project.give_sign("go");
    commit.wait().unwrap();
}

#[test]
fn resuming_all_takes_up_every_repositorys_interrupted_run_and_no_paused_one() {
    let (first, mut others) = (waiting(), [waiting(), waiting()]);
    others.iter_mut().for_each(|it| drop(it.env.insert("TAKIM_HOME".into(), first.env["TAKIM_HOME"].clone())));
    let projects = [&first, &others[0], &others[1]];
    let ids = projects.map(|project| project.started(&[("A", "a")]));
    projects.iter().for_each(|project| drop(project.sign("here")));
    projects[2].takim(&["pause", &ids[2]]).exits(0);
    first.kill_everything();
    projects.iter().for_each(|project| project.give_sign("go"));

    first.sh(&format!("cd /; {TAKIM} resume --all"));
    projects[0].see_merged(&ids[0]);
    projects[1].see_merged(&ids[1]);
    assert_eq!(projects[2].status(&ids[2])["state"], "paused");
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit_that_resumes_runs_at_boot() {
    let mut project = Project::new();
    project.env.insert("TAKIM_HOME".into(), format!("{}/100% \"odd\" yol", project.root.path().display()));
    let unit = project.takim(&["init", "--systemd", "--json"]).exits(0).json()["path"].as_str().unwrap().to_owned();
    assert_eq!(project.sh(&format!("XDG_RUNTIME_DIR=$SHARED systemd-analyze --user verify {unit} 2>&1")), "");
    assert!(std::fs::read_to_string(unit).unwrap().contains(&format!("\"{TAKIM}\" resume --all")));
}

#[test]
fn replacing_the_binary_during_a_run_loses_nothing() {
    let project = waiting();
    project.judge(&format!("takim --version && {PASS}"));
    let id = project.plan(&[("A", "a")]);
    project.comes_to_rest();
    // A watcher keeps the supervisor that it started, which is the copy.
    project.sh(&format!("cp {TAKIM} $HOME/takim; $HOME/takim watch {id} > /dev/null 2>&1 &"));
    project.pid(SUPERVISOR);
    project.start(&id);
    project.sign("here");
    project.pids(&project.env["HOME"]).into_iter().for_each(|watcher| send(watcher, Signal::KILL));
    project.sh(&format!("rm $HOME/takim; ln -s {TAKIM} $HOME/takim"));
    let program = std::fs::read_link(format!("/proc/{}/exe", project.pid(SUPERVISOR))).unwrap();
    assert!(program.to_str().unwrap().ends_with("(deleted)"));

    project.kill_and_see_replaced(KEEPER);
    project.kill_and_see_replaced(SUPERVISOR);
    project.give_sign("go");
    project.see_merged(&id);
    assert_eq!(project.sign("starts"), "1\n");
}

#[test]
fn promise_6_a_worktree_that_was_given_back_just_before_a_crash_still_names_its_saved_work() {
    let project = crate::overnight::specs(crate::overnight::ALONE, &[("pkg1", "")], "*) echo half > a/new; exit 1;;");
    let id = project.night(&[]);
    project.wait(&id).exits(4);
    project.comes_to_rest();
    let forget = r#"DELETE FROM events WHERE sequence > (SELECT sequence FROM events WHERE entry LIKE '%"vacate"%')"#;
    rusqlite::Connection::open(project.journal_file()).unwrap().execute_batch(forget).unwrap();
    project.takim(&["resume", &id]);
    project.wait(&id).exits(4);
    let mut outcomes = project.replayed(&id).steps.into_iter().filter_map(|step| step.outcome);
    assert!(outcomes.any(|outcome| matches!(outcome, takim::engine::Outcome::Released { saved } if saved.len() == 1)));
}
