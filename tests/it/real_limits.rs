//! Whole runs in which the real Claude Code and Codex, confined, meet limits and kills on the scripted model.

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;

use crate::model::{INPUT_TOKENS, Login, Model, Step};
use crate::probe::*;
use crate::project::*;

const BOTH: [&str; 2] = ["claude", "codex"];
/// The goal of the one task.
const MARKER: &str = "Change a";

fn started(agent: &str, login: Login, settings: &str, steps: Vec<Step>) -> (Project, Model, String) {
    println!("{agent}");
    let (mut project, model) = (Project::set_up(&format!("agent = '{agent}'\n{settings}"), ""), Model::start());
    project.env.extend(model.environment(project.root.path(), login));
    model.script(MARKER, steps);
    let id = project.started(&[("A", "a")]);
    (project, model, id)
}

/// Only a thread that saw the command's output knows the number.
fn work() -> Step {
    Step::shell("echo $((6 * 7))-earlier; echo first >> a/file")
}

fn finish(model: &Model) {
    model.script(MARKER, [Step::shell("echo second >> a/file"), Step::verdict("pass", "Done.")]);
}

fn later() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(3)
}

fn last_request(model: &Model) -> String {
    model.requests(MARKER).pop().unwrap().to_string()
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn after_a_limit_the_same_thread_goes_on_and_each_request_is_counted_once() {
    for agent in BOTH {
        let (project, model, id) = started(agent, Login::Subscription, "", vec![work(), Step::Limit(later())]);
        project.wait(&id).exits(4).says(&format!("{agent} hit a usage limit, back at"));
        let first = project.status(&id)["spent"]["usd"].as_f64();
        finish(&model);
        project.takim(&["resume", &id]).exits(0);
        project.see_merged(&id);
        assert!(last_request(&model).contains("42-earlier"));
        assert_eq!(project.sh("cat a/file"), "a\nfirst\nsecond");
        let status = project.status(&id);
        assert_eq!(status["spent"]["input_tokens"], 3 * INPUT_TOKENS);
        assert_eq!(status["spent"], status["tasks"][0]["spent"]);
        match agent {
            "claude" => assert!((status["spent"]["usd"].as_f64().unwrap() / first.unwrap() - 3.0).abs() < 1e-6),
            _ => drop(project.takim(&["standup", &id]).says("no cost reported for turns of codex")),
        }
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn promise_7_the_same_thread_goes_on_after_the_cli_its_wrapper_or_the_machine_is_killed() {
    for (agent, victim) in BOTH.into_iter().flat_map(|agent| ["cli", "wrapper", "machine"].map(|it| (agent, it))) {
        let (project, model, id) = started(agent, Login::Subscription, "", vec![work(), Step::Hang]);
        model.wait_for(MARKER, 2);
        // The CLIs write their session files a little after they send the request.
        let saved = "grep -rqs --include='*.jsonl' 42-earlier $TAKIM_HOME && echo yes || true";
        eventually("the thread is on disk", || (project.sh(saved) == "yes").then_some(()));
        finish(&model);
        let wrapper = project.pid(WRAPPER);
        match victim {
            "cli" => send(project.sh(&format!("cat /proc/{wrapper}/task/*/children")).parse().unwrap(), Signal::KILL),
            "wrapper" => send(wrapper, Signal::KILL),
            _ => {
                project.kill_everything();
                project.takim(&["resume", &id]).exits(0);
            }
        }
        project.see_merged(&id);
        assert!(last_request(&model).contains("42-earlier"), "{victim}");
        assert_eq!(project.sh("cat a/file"), "a\nfirst\nsecond");
        project.comes_to_rest();
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_lost_thread_is_replaced_by_a_fresh_one_with_a_hand_over() {
    for agent in BOTH {
        let (project, model, id) = started(agent, Login::Subscription, "", vec![work(), Step::Limit(later())]);
        project.wait(&id).exits(4);
        project.sh("find $TAKIM_HOME -name '*.jsonl' -delete");
        finish(&model);
        project.takim(&["resume", &id]).exits(0);
        project.see_merged(&id);
        assert!(last_request(&model).contains("# Hand-over") && !last_request(&model).contains("42-earlier"));
        assert_eq!(project.sh("cat a/file"), "a\nfirst\nsecond");
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_failed_login_is_an_action_item_at_once() {
    for agent in BOTH {
        let refusal = Step::error(401, "authentication_error", "invalid x-api-key");
        let (project, model, id) = started(agent, Login::ApiKey, "", vec![refusal]);
        project.wait(&id).exits(4).says("its login or its credit needs you");
        assert_eq!(project.status(&id)["tasks"][0]["attempts"], 1);
        finish(&model);
        project.takim(&["resume", &id]).exits(0);
        project.see_merged(&id);
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_passing_server_error_is_retried_without_the_owner() {
    let steps = vec![work(), Step::error(500, "api_error", "Internal server error"), Step::text("Done.")];
    for (project, model, id) in BOTH.map(|agent| started(agent, Login::ApiKey, "", steps.clone())) {
        project.wait(&id).exits(0);
        assert!(last_request(&model).contains("42-earlier"));
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn paid_overage_pauses_claude_unless_the_owner_allowed_it() {
    let paid = |step| Step::Overage(later(), Box::new(step));
    let (project, _model, id) = started("claude", Login::Subscription, "", vec![paid(work()), Step::Hang]);
    project.wait(&id).exits(4).says("went into paid overage").says("overage = true");

    let steps = vec![paid(work()), paid(Step::text("Done."))];
    let (project, _model, id) = started("claude", Login::Subscription, "[agents.claude]\noverage = true", steps);
    project.wait(&id).exits(0);
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn the_budget_stops_a_worker_that_would_never_end_until_it_is_raised() {
    let (project, model, id) = started("claude", Login::ApiKey, "[limits]\nbudget_usd = 0.02", vec![work()]);
    project.wait(&id).exits(4).says("the budget of $0.02 is spent").says("--budget");
    let (usd, requests) = (project.status(&id)["spent"]["usd"].as_f64().unwrap(), model.requests(MARKER).len());
    assert!(usd >= 0.02 && usd - usd / (requests as f64) < 0.02, "{usd} for {requests} requests");
    finish(&model);
    project.takim(&["resume", &id, "--budget", "5"]).exits(0);
    project.see_merged(&id);
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_rehearsal_takes_a_turn_of_each_cli() {
    let (mut project, model) = (Project::set_up("agent = 'claude'\nreviewer = 'codex'", ""), Model::start());
    project.env.extend(model.environment(project.root.path(), Login::ApiKey));
    let turn = [Step::shell("git rev-parse HEAD"), Step::text("ready")];
    model.script("This is a rehearsal", std::iter::repeat_n(turn, 10).flatten());
    project.agree(&["doctor", "--rehearse"]).exits(0).says("a turn of claude worked").says("a turn of codex worked");
    model.script("This is a rehearsal", [Step::text("ready")]);
    project
        .agree(&["doctor", "--rehearse", "--quick"])
        .exits(1)
        .says("claude answered, but could not run a shell command");
    model.script("This is a rehearsal", [Step::error(401, "authentication_error", "invalid x-api-key")]);
    project.agree(&["doctor", "--rehearse", "--quick"]).exits(1).says("claude failed").says("codex failed");
}
