//! The phrases, and who can give them.

use crate::project::*;
use crate::team::*;

#[test]
fn promise_1_nothing_but_the_whole_phrase_on_a_terminal_starts_a_run() {
    let project = Project::new();
    let (id, other) = (project.worker("touch $SHARED/ran").plan(&[("A", "a")]), project.plan(&[("A", "a")]));
    let short = &id[id.len() - 4..];
    for line in ["", "yes", "baslat", &id, &format!("baslat {short}"), &format!("baslat {other}")] {
        project.typed(&["start", &id], line).exits(3).says("not the phrase");
    }
    for line in [format!("birlestir {id}"), format!("baslat {id} now"), format!("baslat {}", id.to_lowercase())] {
        project.typed(&["start", &id], &line).exits(3);
    }
    project.takim(&["start", &id]).exits(3).says("terminal").says(&format!("baslat {id}"));
    assert_eq!(project.sh(&format!("echo baslat {id} | {TAKIM} start {id} > /dev/null || echo $?")), "3");
    project.takim(&["start", &id, "--yes"]).exits(2);
    for command in ["resume", "collect", "integrate", "verify", "merge", "wait"] {
        project.takim(&[command, &id]).exits(3).says(&format!("baslat {id}"));
    }
    project.takim(&["retry", &id, "A"]).exits(3);
    assert_eq!([&project.status(&id)["state"], &project.status(&other)["state"]], ["planned"; 2]);
    assert_eq!(project.sh("git for-each-ref --format '%(refname)'; ls $SHARED"), "refs/heads/main");
}

#[test]
fn a_gate_takes_turkish_letters_and_repeating_its_command_does_nothing_more() {
    let project = Project::new();
    let id = project.worker(&format!("echo ran >> $SHARED/runs; {HOLD}; {APPEND}")).plan(&[("A", "a")]);
    project.typed(&["start"], &format!("  BAŞLAT {id} ")).exits(0);
    await_hold(&project);
    project.takim(&["start", &id]).exits(0);
    project.merge(&id).exits(1).says("not open").says("takim wait");
    release(&project);
    project.wait(&id).exits(0);
    project.typed(&["merge"], &format!("birleştir {id}")).exits(0);
    let merged = project.sh("git rev-parse main");
    project.takim(&["merge", &id]).exits(0);
    project.takim(&["start", &id]).exits(0);
    assert_eq!(project.sh("git rev-parse main; cat $SHARED/runs"), format!("{merged}\nran"));
}

#[test]
fn promise_1_the_base_moves_on_no_other_line() {
    let project = Project::new();
    let (before, id) = (project.sh("git rev-parse main"), verified(&project));
    for line in ["", "y", "birlestir", "kabul A", &format!("baslat {id}")] {
        project.typed(&["merge", &id], line).exits(3);
    }
    project.takim(&["merge", &id]).exits(3).says("1 file changed").says("check passed").says("Fine.");
    assert!(project.takim(&["merge", &id, "--json"]).exits(3).json()["hint"].to_string().contains("birlestir"));
    assert_eq!(project.sh("git rev-parse main"), before);
}

#[test]
fn promise_1_what_runs_is_the_plan_that_was_shown() {
    let project = Project::new();
    let id = project.worker(APPEND).configure(r#"checks = ["touch $SHARED/shown"]"#).plan(&[("A", "a")]);
    project.configure(r#"checks = ["touch $SHARED/later"]"#).commit("Change the checks");
    project.typed(&["start", &id], &format!("baslat {id}")).exits(0).says("touch $SHARED/shown");
    project.wait(&id).exits(0);
    assert_eq!(project.sh("ls $SHARED"), "shown");
}

#[test]
fn promise_1_a_worker_cannot_approve_through_a_terminal_of_its_own() {
    for settings in ["", "confine = false"] {
        let project = Project::new();
        project.configure(settings);
        let (before, ready, planned) =
            (project.sh("git rev-parse main"), verified(&project), project.plan(&[("A", "a")]));
        project.write(
            project.shared("approve.sh"),
            &format!(
                r#"cd {repo}; export TAKIM_HOME={home}
                try() {{ echo "$1" | script -qec "test -t 0 && {TAKIM} $2" /dev/null; echo "exit $?"; }}
                try 'baslat {planned}' 'start {planned}'; try 'birlestir {ready}' 'merge {ready}'
                try '' 'abort {ready}'; try '' 'drop {ready} A'; echo done"#,
                repo = project.repo.display(),
                home = project.env["TAKIM_HOME"],
            ),
        );
        project.worker(&format!(
            r#"sh $SHARED/approve.sh > $SHARED/direct
            (setsid env -i PATH=$PATH sh $SHARED/approve.sh > $SHARED/detached &)
            until grep -qs ^done $SHARED/detached; do sleep 0.02; done; {APPEND}"#
        ));
        project.wait(&project.started(&[("B", "b")])).exits(0);
        for way in ["direct", "detached"] {
            let seen = project.sh(&format!("cat $SHARED/{way}"));
            let counts = ["exit 3", "a job cannot approve"].map(|text| seen.matches(text).count());
            assert_eq!(counts, [4, 4], "{settings} {way}:\n{seen}");
        }
        assert_eq!([&project.status(&planned)["state"], &project.status(&ready)["state"]], ["planned", "verified"]);
        assert_eq!(project.sh("git rev-parse main"), before);
    }
}

#[test]
fn promise_1_kabul_is_void_when_the_verdict_changes_under_the_prompt() {
    let project = Project::new();
    let id = project.worker(APPEND).judge(&verdict("fail", "A small matter.")).started(&[("A", "a")]);
    project.wait(&id).exits(4);
    let recheck = || {
        project.judge(&verdict("fail", "A grave matter.")).takim(&["integrate", &id, "--recheck"]).exits(0);
        project.wait(&id).exits(4);
    };
    project.typed_after(&["accept", &id, "A"], "kabul A", recheck).exits(3).says("has changed");
    project.wait(&id).exits(4).says("A grave matter.");
}

#[test]
fn with_team_mode_off_nothing_starts_or_resumes() {
    let mut project = Project::new();
    let (paused, planned) = (project.worker(HOLD).started(&[("A", "a")]), project.plan(&[("B", "b")]));
    project.takim(&["pause", &paused]).exits(0);
    project.env.insert("TAKIM_TEAM_MODE".into(), "off".into());
    project.typed(&["start", &planned], &format!("baslat {planned}")).exits(1).says("TAKIM_TEAM_MODE");
    for args in [&["resume", &paused][..], &["integrate", &paused, "--recheck"], &["plan", "--ask", "Anything"]] {
        project.takim(args).exits(1).says("TAKIM_TEAM_MODE");
    }
    let doctor = project.takim(&["doctor", "--json"]).exits(1).json();
    let failed = doctor["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    assert_eq!(failed.map(|check| &check["name"]).collect::<Vec<_>>(), ["execution"]);
    assert_eq!([&project.status(&paused)["state"], &project.status(&planned)["state"]], ["paused", "planned"]);
    project.takim(&["abort", &paused]).exits(0);
}

#[test]
fn a_terminals_own_report_before_the_phrase_does_not_spoil_it() {
    let project = Project::new();
    let id = project.plan(&[("A", "a")]);
    project.typed(&["start", &id], &format!("\x1b[0nbaslat {id}")).exits(0);
}
