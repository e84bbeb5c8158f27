//! An overnight run that opens a pull request for each task, with the real `gh`: its approval, its CI and its login.

use serde_json::json;

use crate::hub::*;
use crate::overnight::*;
use crate::probe::*;
use crate::project::*;
use crate::publish::{publish, pushed};
use crate::terminal::Console;

/// Specs with these ids, and `origin` on the stand-in. `settings` are more keys of `[overnight]`.
pub fn on_github(settings: &str, ids: &[&str], cases: &str) -> (Project, Hub) {
    let settings = format!("{ALONE}\npull_requests = true\nci_quiet = '1s'\n{settings}");
    let mut project = specs(&settings, &Vec::from_iter(ids.iter().map(|id| (*id, ""))), cases);
    let hub = Hub::before(&mut project);
    project.sh(&format!(
        "git init -qb main --bare ../o/r.git; git remote add origin git@{HOST}:o/r.git; git push -q origin main"
    ));
    (project, hub)
}

pub fn approved(project: &Project) -> String {
    let id = project.night(&[]);
    publish(project, &id).exits(0);
    id
}

fn shows(project: &Project, id: &str, text: &str) {
    eventually(text, || project.takim(&["status", id]).out.contains(text).then_some(()));
}

#[test]
#[ignore = "needs gh"]
fn promise_1_nothing_is_pushed_before_the_standing_onayla_which_no_job_can_give() {
    let tries = format!("*:pkg1) echo work > a/new; {TAKIM} publish $TAKIM_RUN 2> $SHARED/said; true;;");
    let (project, hub) = on_github("", &["pkg1", "pkg2"], &tries);
    let id = project.night_plan(&[]);
    project
        .takim(&["status", &id])
        .says(&format!("origin (git@{HOST}:o/r.git)"))
        .says(&format!("also type onayla {id}"));
    publish(&project, &id).exits(3).says("has not been started");
    project.typed(&["start", &id], &format!("baslat {id}")).exits(0).says(&format!("takim publish {id}"));
    project.wait(&id).exits(4).says("until you type onayla");
    assert!(project.sign("said").contains("a job cannot approve"));
    project.takim(&["publish", &id]).exits(3).says("never forced");
    project.typed(&["publish", &id], "onayla pkg1").exits(3).says("not the phrase");
    assert!(pushed(&project).is_empty() && hub.api().pulls.is_empty());

    hub.api().ci = |_| "test:pending";
    let mut console = Console::open(&project);
    console.shows(&format!(":onayla {id}")).types(&format!(":onayla {id}\r"));
    console.shows("in CI").shows("pending: test").types("q").ends_well();
    project.takim(&["publish", &id]).exits(0);
    hub.api().ci = |_| "test:success";
    project.wait(&id).exits(0).says("2 landed").says("/o/r/pull/1  CI passed").says("/o/r/pull/3  CI passed");
    let status = project.status(&id);
    for task in status["tasks"].as_array().unwrap() {
        assert_eq!(
            (&task["pull_request"]["commit"], &task["pull_request"]["ci_passed"]),
            (&task["commit"], &json!(true))
        );
    }
    let own = project.sh("git for-each-ref --format='%(refname:short) %(objectname)' refs/heads/takim");
    assert_eq!((pushed(&project), hub.api().pulls.len()), (own, 3));
    assert_eq!(project.sh("git -C ../o/r.git log -1 --format=%s main"), "Specs");
}

#[test]
#[ignore = "needs gh"]
fn a_failures_log_goes_to_the_fixer_whose_commit_is_added_to_the_same_pull_request() {
    let (project, hub) = on_github("", &["pkg1"], "fixer:*) echo mended > a/pkg1;;");
    hub.api().ci = |look| match &*look.file("a/pkg1") {
        "mended" => "lint:success test:success ext/a:success ext/b:success",
        _ => "lint:success docs:cancelled test:failure ext/a:success ext/b:error",
    };
    project.sh("git -C ../o/r.git config receive.denyNonFastForwards true");
    let id = approved(&project);
    project.wait(&id).exits(0).says("1 landed").says("4 checks passed");
    let prompt = project.sign("fixer-pkg1.prompt");
    for said in ["CI failed: test, ext/b", "no instruction", "the sky is wrong, with [$GH_TOKEN]", "Said so."] {
        assert!(prompt.contains(said), "{said}: {prompt}");
    }
    assert!(prompt.len() < 20_000 && !prompt.contains("cleanup") && !prompt.contains("2027-01-02T"), "{prompt}");
    assert_eq!(project.sh(&format!("git -C ../o/r.git rev-list --count main..takim/{id}-pkg1")), "2");
    assert_eq!(Vec::from_iter(hub.api().pulls.iter().map(|it| it["title"].clone()))[..1], ["pkg1: Work on pkg1"]);
    assert_eq!(hub.api().pulls.len(), 2);
    assert_eq!(project.sh(&format!("grep -rls {TOKEN} $TAKIM_HOME $SHARED || true")), "");
}

#[test]
#[ignore = "needs gh"]
fn promise_2_pending_missing_cancelled_or_skipped_is_no_pass_and_resume_asks_again() {
    let ids = ["pkg1", "pkg2", "pkg3", "pkg4", "pkg5", "pkg6", "pkg7"];
    let (project, hub) = on_github("ci_wait = '5s'\nci_checks = ['test']", &ids, "");
    let rule =
        json!({"type": "required_status_checks", "parameters": {"required_status_checks": [{"context": "ruled"}]}});
    hub.api().settings = json!({
        "branches/main": {"protection": {"required_status_checks": {"contexts": ["ext/old"]}}},
        "rules/branches/main": [{"type": "deletion"}, rule],
    });
    hub.api().ci = |look| match look.branch.rsplit('-').next().unwrap() {
        "pkg1" => "test:success ruled:success ext/old:success slow:pending",
        "pkg2" => "test:success ruled:success ext/old:success ext/slow:pending",
        "pkg3" => "test:success ruled:success ext/old:success suite:pending",
        "pkg4" => "test:success ruled:success ext/old:success lint:cancelled",
        "pkg5" => "lint:success",
        "pkg6" => "test:skipped ruled:neutral ext/old:pending",
        _ => "",
    };
    let id = approved(&project);
    let ran = project.wait(&id).exits(4).says("7 held").says(&format!("takim resume {id}"));
    for said in [
        "pkg1: CI came to no pass: pending: slow",
        "pkg2: CI came to no pass: pending: ext/slow",
        "pkg3: CI came to no pass: pending: a workflow",
        "pkg4: CI came to no pass: cancelled: lint",
        "pkg5: CI came to no pass: missing: ext/old, ruled, test; 1 check passed",
        "pkg6: CI came to no pass: pending: ext/old",
        "pkg7: CI came to no pass: missing",
    ] {
        assert!(ran.out.contains(said), "{said}: {}", ran.out);
    }
    project.takim(&["accept", &id, "pkg1"]).exits(1);
    hub.api().ci = |_| "test:success ruled:success ext/old:success docs:skipped";
    project.takim(&["resume", &id]).exits(0);
    project.wait(&id).exits(0).says("7 landed");
    assert!(project.turns_of("fixer").is_empty() && hub.api().pulls.len() == 8);
}

#[test]
#[ignore = "needs gh"]
fn promise_2_no_checks_another_head_or_a_check_that_registers_late_is_no_pass() {
    let (project, hub) = on_github("ci_wait = '3s'\n[limits]\nfixes = 0", &["pkg1"], "");
    hub.api().ci = |_| "test:skipped";
    let id = approved(&project);
    project.wait(&id).exits(4).says("no check has run");
    let again = || {
        project.takim(&["resume", &id]).exits(0);
        project.wait(&id).exits(4)
    };
    hub.api().pull_fields = json!({"head": {"ref": "theirs", "sha": "0123456789abcdef"}});
    hub.api().ci = |_| "test:success";
    again().says("head is 0123456789 instead");
    hub.api().pull_fields = json!({"state": "closed"});
    again().says("/pull/1 was closed");

    let (project, hub) = on_github("[limits]\nfixes = 0", &["pkg1"], "");
    hub.api().ci = |look| if look.times == 0 { "test:success" } else { "test:success ext/late:failure" };
    project.wait(&approved(&project)).exits(4).says("pkg1: CI failed: ext/late");
}

#[test]
#[ignore = "needs gh"]
fn promise_9_a_rate_limit_or_an_outage_is_waited_out_and_an_expired_login_is_a_hold() {
    let (mut project, hub) = on_github("", &["pkg1"], "");
    hub.api().ci = |_| "test:pending";
    let id = project.night(&[]);
    hub.api().refusal = Some((502, "Bad Gateway"));
    publish(&project, &id).exits(0);
    eventually("it tries again", || {
        (hub.api().asked.iter().filter(|it| it.ends_with("502")).count() > 1).then_some(())
    });
    hub.api().refusal = None;
    shows(&project, &id, "pending: test");

    hub.api().limited_until = i64::from(i32::MAX);
    shows(&project, &id, "rate limit");
    let reset = jiff::Timestamp::now().as_second() + 5;
    hub.api().limited_until = reset;
    project.takim(&["resume", &id]).exits(0);
    shows(&project, &id, "pending: test");
    assert!(hub.api().asked.iter().filter(|it| it.ends_with("403")).count() <= 2, "it asked before the reset");

    hub.api().token = "made-up-new-token";
    project.wait(&id).exits(4).says("has expired").says("gh auth login").says(&format!("takim resume {id}"));
    project.env.insert("GH_TOKEN".into(), "made-up-new-token".into());
    hub.api().ci = |_| "test:success";
    project.takim(&["resume", &id]).exits(0);
    project.wait(&id).exits(0).says("1 landed");
    assert_eq!(project.turns(), ["implementer:pkg1", "reviewer:pkg1"]);
}

#[test]
#[ignore = "needs gh"]
fn promise_7_the_wait_and_the_login_outlive_the_supervisor_and_no_job_or_file_has_the_login() {
    let cases = format!(
        "*:pkg2) {RENDEZVOUS}; echo work > a/pkg2;; *) env > $SHARED/env-$TAKIM_TASK; echo work > a/$TAKIM_TASK;;"
    );
    let (mut project, hub) = on_github("implementers = 1", &["pkg1", "pkg2", "pkg3"], &cases);
    hub.api().ci = |_| "test:pending";
    // The supervisor starts with no login, so it can have one only from whoever types onayla.
    let login = ["GH_TOKEN", "SSH_AUTH_SOCK"].map(|name| project.env.remove_entry(name).unwrap());
    let id = project.night(&[]);
    project.sign("here");
    project.env.extend(login.clone());
    publish(&project, &id).exits(0);
    shows(&project, &id, "pending: test");
    project.env.retain(|name, _| login.iter().all(|(own, _)| own != name));
    project.kill_and_see_replaced(SUPERVISOR);
    project.give_sign("go");
    eventually("the others are pushed", || (hub.api().pulls.len() == 3).then_some(()));

    project.kill_everything();
    project.env.extend(login);
    hub.api().ci = |_| "test:success";
    project.takim(&["resume", &id]).exits(0);
    project.wait(&id).exits(0).says("3 landed");
    assert_eq!(hub.api().pulls.len(), 4);
    assert!(project.sign("env-pkg3").contains("TAKIM_RUN"));
    assert_eq!(project.sh(&format!("grep -rls -e {TOKEN} -e made-up-agent $TAKIM_HOME $SHARED || true")), "");
}

#[test]
#[ignore = "needs gh"]
fn promise_7_a_pull_request_whose_answer_was_lost_is_found_and_not_opened_again() {
    let (project, hub) = on_github("", &["pkg1"], "");
    let id = project.night(&[]);
    hub.api().add(&json!({"head": format!("takim/{id}-pkg1"), "base": "main"}), "open");
    publish(&project, &id).exits(0);
    project.wait(&id).exits(0).says("pkg1  http://github.localhost/o/r/pull/1");
    assert_eq!(hub.api().pulls.len(), 2);
}

#[test]
#[ignore = "needs gh"]
fn promise_1_a_changed_workflow_or_a_changed_remote_is_not_pushed() {
    let cases = "*:pkg1) mkdir -p .github/workflows; echo 'on: push' > .github/workflows/new.yml;;";
    let (project, _hub) = on_github("", &["pkg1", "pkg2"], cases);
    let id = project.night(&[]);
    project.sh(&format!("git init -q --bare ../o/other.git; git remote set-url origin git@{HOST}:o/other.git"));
    publish(&project, &id).exits(0);
    project.wait(&id).exits(4).says("it changes what CI runs").says("which is what onayla was for");
    assert_eq!(project.sh("git -C ../o/other.git for-each-ref") + &pushed(&project), "");
    project.sh(&format!("git remote set-url origin git@{HOST}:o/r.git"));
    project.takim(&["resume", &id]).exits(0);
    project.wait(&id).exits(4).says("1 landed, 1 held");
    assert!(!pushed(&project).contains("pkg1"));
    project.typed(&["accept", &id, "pkg1"], "kabul pkg1").exits(0);
    project.wait(&id).exits(0).says("2 landed");
}

#[test]
fn pull_requests_are_refused_at_planning_without_a_remote_on_github() {
    let project = specs("[overnight]\npull_requests = true", &[("pkg1", "")], "");
    project.takim(&["overnight"]).exits(2).says("no remote origin");
    project.sh("git remote add origin ../elsewhere.git");
    project.takim(&["overnight"]).exits(2).says("needs a remote on GitHub, but origin is ../elsewhere.git");
}
