//! `say` and `takeover`.

use crate::model::{Login, Model, Step};
use crate::probe::*;
use crate::project::*;
use crate::terminal::Console;

const MARKER: &str = "Change a";
const WORDS: &str = "Use the table, not pow.";
/// Its first turn never ends.
const STUCK: &str = r#"cat > $SHARED/prompt-$TAKIM_ATTEMPT; echo "turn $TAKIM_ATTEMPT" | tee -a a/file
    [ $TAKIM_ATTEMPT != 1 ] || { touch $SHARED/here; sleep 600; }"#;

fn stuck(settings: &str) -> (Project, String) {
    let mut project = Project::set_up(settings, STUCK);
    project.env.insert("SHELL".into(), "/bin/sh".into());
    let id = project.started(&[("A", "a")]);
    project.sign("here");
    (project, id)
}

/// The CLI is in the middle of a command that waits for `$SHARED/go`.
fn in_a_command(agent: &str) -> (Project, Model, String) {
    let (mut project, model) = (Project::set_up(&format!("agent = '{agent}'"), ""), Model::start());
    project.env.extend(model.environment(project.root.path(), Login::ApiKey));
    project.env.insert("TERM".into(), "xterm-256color".into());
    let steps =
        [Step::shell("echo $((6 * 7))-earlier; echo new >> a/file"), Step::shell(RENDEZVOUS), Step::text("Done.")];
    model.script(MARKER, steps);
    let id = project.started(&[("A", "a")]);
    project.sign("here");
    (project, model, id)
}

#[test]
fn a_command_is_run_again_with_the_owners_words_and_keeps_its_work() {
    let (project, id) = stuck("");
    project.takim(&["say", &id, "A", WORDS]).exits(0).says("run again with your words");
    project.see_merged(&id);
    assert!(project.sign("prompt-2").contains(WORDS) && !project.sign("prompt-1").contains(WORDS));
    assert_eq!(project.sh("cat a/file"), "a\nturn 1\nturn 2");
}

#[test]
fn words_for_a_task_with_no_worker_are_refused_and_not_dropped() {
    let project = Project::set_up("", "echo new >> a/file");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0);
    project.takim(&["say", "A", WORDS]).exits(1).says("it is landed").says("--note");
    project.takim(&["takeover", "A"]).exits(1).says("needs a terminal");
    assert_eq!(project.status(&id)["state"], "verified");
}

#[test]
fn words_for_a_paused_worker_wait_for_its_next_turn() {
    let (project, id) = stuck("");
    project.takim(&["pause"]).exits(0);
    project.takim(&["say", "A", WORDS]).exits(0).says("when its next turn starts");
    project.takim(&["resume"]).exits(0);
    assert!(project.wait(&id).code == 0 && project.sign("prompt-2").contains(WORDS));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn claude_hears_the_owner_within_its_turn_even_through_a_new_supervisor() {
    let (project, model, id) = in_a_command("claude");
    project.kill_and_see_replaced(SUPERVISOR);
    project.takim(&["say", &id, "A", WORDS]).exits(0).says("within its turn");
    project.give_sign("go");
    project.wait(&id).exits(0);
    assert!(model.requests(MARKER).pop().unwrap().to_string().contains(WORDS));
    assert_eq!(project.status(&id)["tasks"][0]["attempts"], 1);
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn codex_hears_the_owner_in_its_resumed_thread() {
    let (project, model, id) = in_a_command("codex");
    project.takim(&["say", &id, "A", WORDS]).exits(0).says("its thread resumed");
    project.wait(&id).exits(0);
    let last = model.requests(MARKER).pop().unwrap().to_string();
    assert!(last.contains(WORDS) && last.contains("42-earlier"));
    assert_eq!(project.status(&id)["tasks"][0]["attempts"], 2);
}

#[test]
fn a_takeover_from_the_console_returns_to_it_and_the_work_is_checked() {
    let (project, id) = stuck(r#"checks = ["grep 'by hand' a/file"]"#);
    let mut console = Console::open(&project);
    console.shows("\nturn 1").types(":takeover A\r").shows("confined as its worker was");
    assert_eq!(project.status(&id)["tasks"][0]["state"], "taken over");
    assert!(project.pids("sleep 600").is_empty());
    // A shell that is still starting has no handler for Ctrl-C.
    console.types("echo ready-$((6 * 7))\r").shows("ready-42");
    console
        .types("\x03")
        .shows("^C\n")
        .types("echo by hand >> a/file; exit\r")
        .shows(&format!(":birlestir {id}"))
        .types("q")
        .ends_well();
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file"), "a\nturn 1\nby hand");
}

#[test]
fn promise_5_the_owners_own_edits_are_screened_like_a_workers() {
    let (project, id) = stuck("");
    let mut shell = Console::running(&project, &["--ctty", TAKIM, "takeover", "A"]);
    shell.shows("confined as its worker was").types("echo more >> b/file; exit\r").ends_well();
    project.wait(&id).exits(4).says("b/file: outside the write scope");
}

#[test]
fn a_cut_connection_leaves_the_task_with_the_owner() {
    let (project, id) = stuck("");
    let mut shell = Console::running(&project, &["--ctty", TAKIM, "takeover", "A"]);
    shell
        .shows("confined as its worker was")
        .types("echo half >> a/file; echo $((6 * 7)) is written\r")
        .shows("42 is written");
    let Console { terminal, mut child, .. } = shell;
    drop(terminal);
    eventually("the takeover ends", || child.try_wait().unwrap());
    project.wait(&id).exits(4).says("you have taken it over").says("--done");
    project.takim(&["takeover", "A", "--done"]).exits(0);
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file"), "a\nturn 1\nhalf");
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_takeover_opens_the_thread_in_each_clis_own_interface() {
    for agent in ["claude", "codex"] {
        let (project, _model, id) = in_a_command(agent);
        let worktree = project.status(&id)["tasks"][0]["worktree"].as_str().unwrap().to_owned();
        // As for an owner who has used Claude Code before.
        let key = project.env["ANTHROPIC_API_KEY"].clone();
        let settings = serde_json::json!({
            "hasCompletedOnboarding": true,
            "customApiKeyResponses": {"approved": [key[key.len().saturating_sub(20)..]]},
            "projects": {&worktree: {"hasTrustDialogAccepted": true}, project.repo.to_str().unwrap(): {"hasTrustDialogAccepted": true}},
        });
        let home = project.env.get("CLAUDE_CONFIG_DIR").unwrap_or(&project.env["HOME"]).clone();
        project.write(format!("{home}/.claude.json"), &settings.to_string());
        let mut interface = Console::running(&project, &["--ctty", TAKIM, "takeover", "A"]);
        eventually("the thread is shown", || {
            interface.read();
            // Codex asks before it opens a folder whose settings it is not to trust, and ignores a key that comes at once.
            if interface.text().contains("Open restricted") {
                interface.types("\r");
            }
            ["Your verdict is", "42-earlier"].iter().any(|said| interface.text().contains(said)).then_some(())
        });
    }
}
