//! Whole runs with the real Claude Code and Codex, confined, on the scripted model.

use crate::model::{Login, Model, Step};
use crate::planning::ANSWER;
use crate::project::*;
use crate::terminal::Console;

/// In the verifier's prompt alone. That holds the briefs too, so its script comes first.
const VERIFIER: &str = "Judge whether the change below";

fn with_clis(config: &str) -> (Project, Model) {
    let (mut project, model) = (Project::new(), Model::start());
    project.env.extend(model.environment(project.root.path(), Login::ApiKey));
    project.write("takim.toml", config).commit("Configure");
    (project, model)
}

fn task(id: &str, agent: &str) -> String {
    format!("[[task]]\nid = '{id}'\nrole = 'implementer'\nagent = '{agent}'\nscope = ['{id}']\ngoal = 'goal-of-{id}'\n")
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn both_clis_work_confined_side_by_side_and_a_third_model_verifies() {
    let (project, model) = with_clis("checks = ['cat a/new b/new']");
    model.script(VERIFIER, [Step::shell("touch a/judged"), Step::verdict("pass", "Both are there.")]);
    for id in ["a", "b"] {
        let stray = Step::shell(&format!("echo stray > {}/{id}/file", project.repo.display()));
        let steps = [stray, Step::write(&format!("{id}/new"), "new\n"), Step::text("I added the file.")];
        model.script(&format!("goal-of-{id}"), steps);
    }
    project.takim(&["doctor"]).exits(0).says("logged in");
    let id = project.plan_from(&(task("a", "claude") + &task("b", "codex")));
    project.start(&id);
    project.wait(&id).exits(0).says("2 files changed").says("Both are there.").says("tokens in");

    let [judge, a, b] = [VERIFIER, "goal-of-a", "goal-of-b"].map(|marker| model.requests(marker)[0]["model"].clone());
    assert!(judge != a && judge != b);
    assert_eq!(project.status(&id)["evidence"]["verifier"]["models"][0], judge);
    let has_namespaces = project.takim(&["doctor"]).out.contains("namespaces work");
    let refusal = if has_namespaces { "Read-only file system" } else { "Permission denied" };
    for task in ["a", "b"] {
        let log = project.takim(&["logs", &id, task]).exits(0);
        log.says(refusal).says(&format!("{task}/new")).says("I added the file.");
        let raw = project.takim(&["logs", &id, task, "--raw"]).exits(0).says("I added the file.").out;
        assert!(raw.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{raw}");
    }
    let mut console = Console::open(&project);
    console.shows("I added the file.").types("v").shows("raw 1/1 of a").types("g").shows(r#"{"type":"system""#);
    console.types("j").shows("raw 1/1 of b").shows("turn.completed").types("v").shows("  I added the file.");
    project.merge(&id).exits(0);
    assert_eq!(project.sh("git status --porcelain; git diff --name-only main^ main"), "a/new\nb/new");
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_verifier_that_turns_out_to_be_the_writers_model_does_not_count() {
    let (mut project, model) =
        with_clis("reviewer = 'twin'\n[agents.claude]\nmodel = 'sonnet'\n[agents.twin]\nkind = 'claude'");
    project.env.insert("ANTHROPIC_MODEL".into(), "sonnet".into());
    model.script(VERIFIER, [Step::verdict("pass", "My own work is fine."), Step::verdict("fail", "It is wrong.")]);
    model.script("goal-of-a", [Step::write("a/new", "new\n"), Step::text("Done.")]);
    let id = project.plan_from(&task("a", "claude"));
    project.start(&id);
    assert!(!project.wait(&id).exits(4).says("It is wrong.").out.contains("My own work"));
    let (writer, judges) = (&model.requests("goal-of-a")[0]["model"], model.requests(VERIFIER));
    assert!(judges[0]["model"] == *writer && judges[1]["model"] != *writer);
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn either_cli_answers_plan_ask() {
    for agent in ["claude", "codex"] {
        let (project, model) = with_clis(&format!("agent = '{agent}'"));
        model.script("the-request", [Step::shell("cat a/file"), Step::Answer(serde_json::from_str(ANSWER).unwrap())]);
        let run = project.takim(&["plan", "--ask", "the-request", "--json"]).exits(0).json();
        assert_eq!([&run["state"], &run["tasks"][0]["id"], &run["tasks"][0]["agent"]], ["planned", "T-1", agent]);
    }
}
