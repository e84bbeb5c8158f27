//! Pull requests, with the real `gh` and a stand-in for GitHub's API on loopback.

use serde_json::json;

use crate::hub::*;
use crate::project::*;
use crate::publish::{publish, pushed, verified};

/// A verified run whose `origin` has a GitHub address, behind which is the bare repository.
fn on_github(project: &mut Project) -> (String, Hub) {
    let (hub, id) = (Hub::before(project), verified(project));
    project.sh(&format!("git remote set-url origin git@{HOST}:o/r.git"));
    (id, hub)
}

#[test]
#[ignore = "needs gh"]
fn one_pull_request_carries_the_evidence_and_is_found_again_on_a_later_page() {
    let mut project = Project::new();
    project.judge(&PASS.replace("Fine.", &format!("Thanks @ann, fixes #7. {TOKEN}")));
    let (id, hub) = on_github(&mut project);
    for _ in 0..2 {
        hub.api().add(&json!({"head": format!("takim/{id}"), "base": "main"}), "closed");
    }
    publish(&project, &id).exits(0).says("/o/r/pull/3");
    let pull = hub.api().pulls[2].clone();
    let body = pull["body"].as_str().unwrap();
    assert!(body.contains("check passed") && body.contains("verifier (judge): pass") && body.contains("Thanks"));
    assert!(!body.contains("@ann") && !body.contains("#7") && !body.contains(TOKEN), "{body}");
    assert_eq!((&pull["title"], &pull["base"]["ref"]), (&json!("Change a"), &json!("main")));
    project.takim(&["publish", &id]).exits(0).says("/o/r/pull/3");

    project.judge(&PASS.replace("Fine.", "Second look.")).takim(&["retry", &id, "A"]).exits(0);
    project.wait(&id).exits(0);
    project.takim(&["publish", &id]).exits(3);
    publish(&project, &id).exits(0).says("/o/r/pull/3");
    assert_eq!(pushed(&project), format!("takim/{id} {}", project.sh(&format!("git rev-parse takim/{id}"))));
    let pulls = &hub.api().pulls;
    assert!(pulls.len() == 3 && pulls[2]["body"].as_str().unwrap().contains("Second look."));
}

#[test]
#[ignore = "needs gh"]
fn promise_9_an_expired_login_or_a_rate_limit_says_what_was_done_and_what_is_next() {
    let mut project = Project::new();
    let (id, hub) = on_github(&mut project);
    for (status, message, advice) in [
        (401, "Bad credentials", "gh auth login"),
        (403, "API rate limit exceeded for user ID 1.", "Wait for it to reset"),
        (429, "Too Many Requests", "Wait for it to reset"),
        (404, "Not Found", "HTTP 404"),
    ] {
        hub.api().refusal = Some((status, message));
        publish(&project, &id).exits(1).says("was pushed, but").says(advice).says(&format!("Then: takim publish {id}"));
    }
    hub.api().refusal = None;
    project.takim(&["publish", &id]).exits(3);
    publish(&project, &id).exits(0).says("/o/r/pull/1");
    assert_eq!(project.sh(&format!("grep -rls {TOKEN} $TAKIM_HOME || true")), "");
}

#[test]
#[ignore = "needs gh"]
fn a_pull_request_that_was_closed_gets_no_second_one() {
    let mut project = Project::new();
    let (id, hub) = on_github(&mut project);
    hub.api().add(&json!({"head": format!("takim/{id}"), "base": "main"}), "closed");
    hub.api().pulls[0]["head"]["sha"] = project.sh(&format!("git rev-parse takim/{id}")).into();
    publish(&project, &id).exits(1).says("is closed");
    assert_eq!(hub.api().pulls.len(), 1);
}
