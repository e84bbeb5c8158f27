//! The default budget, the bound on tokens, and the stop after consecutive failures.

use crate::model::{Login, Model, Step};
use crate::overnight::{ALONE, NO_BAD, specs};
use crate::project::Project;

const EXIT_BLOCKED: i32 = 4;

/// Stands in for Claude Code. It logs its cap, and reports all of it as spent, or runs `$SHARED/turn.sh` instead.
const CLAUDE_STUB: &str = r#"#!/bin/sh
[ "$1" = auth ] && exec cat "$SHARED/login.json"
read -r prompt
cap=$(printf '%s\n' "$@" | sed -n 's/^--max-budget-usd=//p')
echo "${cap:-none}" >> "$SHARED/caps"
echo '{"type":"system","subtype":"init","session_id":"'$(cat /proc/sys/kernel/random/uuid)'"}'
[ -e "$SHARED/turn.sh" ] && . "$SHARED/turn.sh"
usage='"modelUsage":{"stub":{"inputTokens":1000}}'
if [ -n "$cap" ]; then
    echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":'$cap,$usage}
else
    echo work > a/file
    echo '{"type":"result","subtype":"success","is_error":false,"result":"Done.","total_cost_usd":500,'$usage}
fi
"#;

fn create_stub_project(settings: &str, auth_method: &str) -> Project {
    let mut project = Project::set_up(&format!("agent = 'claude'\n{settings}"), "");
    project.write("../bin/claude", CLAUDE_STUB).sh("chmod +x ../bin/claude");
    project.write(project.shared("login.json"), &format!(r#"{{"authMethod": "{auth_method}"}}"#));
    let search_path = format!("{}/bin:{}", project.root.path().display(), project.env["PATH"]);
    project.env.insert("PATH".into(), search_path);
    project
}

fn get_plan_text(project: &Project) -> String {
    project.plan(&[("A", "a")]);
    project.takim(&["plan", "../plan.toml"]).exits(0).out
}

#[test]
fn promise_9_metered_login_stops_at_the_default_budget() {
    let project = create_stub_project("", "api_key");
    let plan_text = get_plan_text(&project);
    assert!(plan_text.contains("$100.00 for metered logins, by default"), "{plan_text}");
    let run_id = project.started(&[("A", "a")]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("the budget of $100.00 is spent").says("--budget");
    assert_eq!(project.sign("caps"), "25\n25\n25\n25\n");
}

#[test]
fn subscription_and_opt_out_have_no_cap() {
    for (settings, auth_method, expected_text) in [
        ("", "claude.ai", "claude: bounded by the subscription's own limits"),
        ("[limits]\nbudget_usd = 'none'", "api_key", " none\n"),
    ] {
        let project = create_stub_project(settings, auth_method);
        let plan_text = get_plan_text(&project);
        assert!(plan_text.contains(expected_text), "{plan_text}");
        project.wait(&project.started(&[("A", "a")])).exits(0);
        assert_eq!(project.sign("caps"), "none\n");
    }
}

#[test]
fn subscription_is_capped_by_an_explicit_budget_paid_overage_or_an_api_key_at_the_start() {
    for (settings, has_api_key) in
        [("[limits]\nbudget_usd = 100", false), ("[agents.claude]\noverage = true", false), ("", true)]
    {
        let mut project = create_stub_project(settings, "claude.ai");
        let run_id = project.plan(&[("A", "a")]);
        project.env.extend(has_api_key.then(|| ("ANTHROPIC_API_KEY".into(), "made-up-key-0123456789".into())));
        project.start(&run_id);
        project.wait(&run_id).exits(EXIT_BLOCKED).says("the budget of $100.00 is spent");
    }
}

#[test]
fn promise_9_killed_turn_counts_toward_the_budget() {
    let project = create_stub_project("", "api_key");
    let message = r#"{"type":"assistant","message":{"id":"1","model":"stub","usage":{"input_tokens":120000000}}}"#;
    project.write(project.shared("turn.sh"), &format!("echo '{message}'; kill -KILL $$"));
    let run_id = project.started(&[("A", "a")]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("the budget of $100.00 is spent ($120.00)");
    assert_eq!(project.sign("caps"), "25\n");
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn promise_9_codex_turn_is_stopped_at_its_token_limit_and_resumes_with_a_larger_budget() {
    let mut project = Project::set_up("agent = 'codex'\n[limits]\nbudget_usd = 0.005", "");
    let model = Model::start();
    project.env.extend(model.environment(project.root.path(), Login::ApiKey));
    model.script("Change a", [Step::shell("echo work >> a/file")]);
    let plan_text = get_plan_text(&project);
    assert!(plan_text.contains("codex: no cost is reported, so tokens are bounded"), "{plan_text}");
    let run_id = project.started(&[("A", "a")]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("is spent").says("--budget");
    model.script("Change a", [Step::verdict("pass", "Done.")]);
    project.takim(&["resume", &run_id, "--budget", "5"]).exits(0);
    project.see_merged(&run_id);
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn plan_tells_a_subscription_of_the_real_cli_from_an_api_key() {
    for (login, is_subscription) in [(Login::Subscription, true), (Login::ApiKey, false)] {
        let mut project = Project::set_up("agent = 'claude'", "");
        let model = Model::start();
        project.env.extend(model.environment(project.root.path(), login));
        let plan_text = get_plan_text(&project);
        assert_eq!(plan_text.contains("claude: bounded by the subscription"), is_subscription, "{plan_text}");
    }
}

/// Each spec touches the same file, so that they run one at a time, in order.
fn create_failing_project(limits: &str, passing_spec: &str) -> Project {
    let spec_ids = ["pkg1", "pkg2", "pkg3", "pkg4", "pkg5"].map(|id| (id, "\n## Files\n\n- `a/file`"));
    let settings = format!("{NO_BAD}\n{ALONE}\n[limits]\nfixes = 1\n{limits}");
    let cases = format!("*:{passing_spec}) echo good > a/file;; *:pkg*) echo bad >> a/file;;");
    specs(&settings, &spec_ids, &cases)
}

#[test]
fn promise_9_three_consecutive_failures_stop_new_specs() {
    let project = create_failing_project("", "none");
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED);
    assert_eq!(project.turns_of("implementer"), ["pkg1", "pkg2", "pkg3"]);
    let action_item = &project.status(&run_id)["action_items"][0];
    assert_eq!(action_item["cause"], "3 tasks in a row were held after all their attempts, so no more were started");
    assert!(action_item["next"][0].as_str().unwrap().starts_with(&format!("takim retry {run_id} pkg1")));
    project.takim(&["standup", &run_id]).says("pkg4: not started, since 3 tasks in a row were held");
}

#[test]
fn landing_between_failures_or_a_zero_limit_lets_every_spec_start() {
    for (limits, passing_spec) in [("", "pkg3"), ("consecutive_failures = 0", "none")] {
        let project = create_failing_project(limits, passing_spec);
        project.wait(&project.night(&[])).exits(EXIT_BLOCKED);
        assert_eq!(project.turns_of("implementer").len(), 5, "limits={limits:?}");
    }
}
