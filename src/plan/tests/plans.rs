//! Plan files, in TOML and in AgentChef's JSON.

use super::*;
use crate::plan::brief::Brief;
use crate::plan::words::MUST_CHANGE;

const JSON: &str = r#"{"schemaVersion": 1, "workers": [
{"taskId": "TASK-1", "role": "qa_lead", "briefFile": "b.md", "writeScope": ["lib/"], "checks": ["x"], "dependsOn": []},
{"taskId": "TASK-2", "role": "code_mapper", "briefFile": "b.md", "checks": ["x", "y"], "coordinator": null}
]}
"#;

#[test]
fn a_goal_becomes_a_whole_brief_that_asks_for_a_change() {
    let plan = Checkout::new().plan(TASK).unwrap();
    let task = &plan.tasks[0];
    assert_eq!((&*plan.title, &*task.goal), ("Do it.", "Do it."));
    assert_eq!(Brief::parse(&task.brief).missing(), []);
    assert!(task.brief.ends_with(MUST_CHANGE));
}

#[test]
fn a_plan_may_name_only_a_playbook_that_takes_its_tasks() {
    let plan = |name| Checkout::new().plan(format!("playbook = '{name}'\n{TASK}"));
    assert_eq!(plan("Team").unwrap().playbook, Playbook::Team);
    bad_input(
        plan("overnight"),
        &["`overnight` is no playbook that takes its tasks from a plan file", "takim overnight"],
    );
}

#[test]
fn the_default_role_cannot_write_and_its_scope_says_where_to_look() {
    let mut plan = Checkout::new().plan(TASK.replace("role = 'implementer'", "")).unwrap();
    assert!(plan.warnings[0].starts_with("A names no role, so it only reads"));
    let task = plan.tasks.remove(0);
    assert_eq!(task.role, "researcher");
    assert!(task.scope.is_empty() && !task.brief.contains(MUST_CHANGE));
    assert!(task.brief.contains("Where to look:\n\n- `src`"));
}

#[test]
fn a_brief_is_looked_for_beside_the_plan_and_then_in_the_checkout() {
    let checkout = Checkout::new();
    let task =
        || checkout.plan(TASK.replace("goal = 'Do it.'", r"brief = 'briefs\b.md'")).map(|plan| plan.tasks[0].clone());
    bad_input(task(), &["line 5: there is no brief"]);
    checkout.write("briefs/b.md", BRIEF);
    assert_eq!(task().unwrap().brief, format!("{BRIEF}\n{MUST_CHANGE}"));
    checkout.write("plans/briefs/b.md", BRIEF.replace("Evidence: e", ""));
    bad_input(task(), &["line 5", "plans/briefs/b.md is missing: Evidence"]);
}

#[test]
fn checks_are_added_to_the_configured_or_else_the_detected() {
    let checkout = Checkout::new();
    checkout.write("Cargo.toml", "");
    let checks = || checkout.plan(format!("checks = ['a', 'b', 'a']\n{TASK}")).unwrap().checks;
    assert_eq!(checks(), ["cargo test", "a", "b"]);
    checkout.config("checks = ['b']").unwrap();
    assert_eq!(checks(), ["b", "a"]);
    checkout.config("checks = []").unwrap();
    assert!(checkout.plan(TASK).unwrap().checks.is_empty());
}

#[test]
fn each_fault_names_the_file_the_line_and_the_cause() {
    let checkout = Checkout::new();
    for (text, cause) in [
        (String::new(), "line 1: a plan has one to four tasks, and this has 0"),
        (TASK.repeat(5), "line 22: a plan has one to four tasks, and this has 5"),
        (TASK.replace("[[task]]", "[[tasks]]"), "line 1: unknown key `tasks`; the nearest is `task`"),
        (TASK.replace("id = 'A'", ""), "line 1: missing key `id`"),
        (format!("{TASK}{}", TASK.replace("'A'", "'a'")), "line 7: the id `a` is used twice"),
        (TASK.replace("'A'", "'Verifier'"), "line 2: the id `Verifier` is one that takim uses"),
        (
            TASK.replace("implementer", "implementor"),
            "line 3: unknown role `implementor`; the nearest is `implementer`",
        ),
        (TASK.replace("implementer", "verifier"), "line 3: takim calls on the role `verifier` itself"),
        (TASK.replace("['src/']", "[]"), "line 2: the task `A` has the writing role implementer, but no scope"),
        (TASK.replace("goal = 'Do it.'", ""), "line 2: the task `A` has neither"),
        (TASK.replace("Do it.", " "), "line 5: the text is empty"),
        (format!("{TASK}brief = 'b.md'"), "line 2: the task `A` has both"),
        (format!("{TASK}agent = 'x'"), "line 6: unknown agent `x`"),
    ] {
        bad_input(checkout.plan(text), &[&format!("plans/plan, {cause}")]);
    }
    for key in ["depends", "dependsOn", "needs", "after"] {
        bad_input(checkout.plan(format!("{TASK}{key} = ['B']")), &["line 6", "no task can depend on another"]);
    }
}

#[test]
fn an_id_must_stand_in_a_branch_a_file_name_and_a_command_line() {
    let checkout = Checkout::new();
    let plan = |id: &str| checkout.plan(TASK.replace("'A'", &format!("'{id}'")));
    for id in ["", "-rf", ".a", "a b", "a/b", "a..b", "a.", "a.lock", "a;b", "a@{1}", "$a", &"a".repeat(65)] {
        bad_input(plan(id), &["cannot stand in a branch name"]);
    }
    for id in ["pkg27a", "TASK-1.2_b", "görev-1"] {
        assert_eq!(plan(id).unwrap().tasks[0].id.as_str(), id);
    }
}

#[test]
fn a_plan_as_people_save_it_gives_the_same_plan() {
    let checkout = Checkout::new();
    checkout.write("b.md", BRIEF);
    let toml = format!("# Title\n{}", TASK.replace("[[task]]", "[[Task]]").replace("role = 'i", "ROLE = 'I"));
    let json = JSON.replace("taskId", "TaskID").replace("qa_lead", "QA_Lead");
    for (text, recased) in [(TASK, toml), (JSON, json)] {
        let clean = checkout.plan(text).unwrap();
        for saved in as_saved(text).into_iter().chain([recased.into()]) {
            assert_eq!(checkout.plan(saved).unwrap(), clean);
        }
    }
}

#[test]
fn tasks_keep_their_order_whatever_the_case_of_their_headers() {
    let text = TASK.replace("task", "Task") + "[[task]]\nid = 'B'\ngoal = 'b'";
    let tasks = Checkout::new().plan(text).unwrap().tasks;
    assert_eq!(Vec::from_iter(tasks.iter().map(|task| task.id.as_str())), ["A", "B"]);
}

#[test]
fn agentchef_roles_scopes_and_checks_carry_over() {
    let checkout = Checkout::new();
    checkout.write("b.md", BRIEF);
    let plan = checkout.plan(JSON).unwrap();
    assert_eq!(Vec::from_iter(plan.tasks.iter().map(|task| &task.role)), ["implementer", "researcher"]);
    assert_eq!(plan.tasks[0].scope.patterns(), ["lib"]);
    assert_eq!(plan.checks, ["x", "y"]);

    let scope =
        |value| checkout.plan(JSON.replace(r#"["lib/"]"#, value)).map(|plan| plan.tasks[0].scope.patterns().to_vec());
    assert_eq!(scope(r#""a, b/*.{c,h}""#).unwrap(), ["a", "b/*.{c,h}"]);
    assert_eq!(scope("null").unwrap(), ["src"]);
    checkout.write("b.md", BRIEF.replace("src/", "whatever it takes"));
    bad_input(scope("null"), &["line 2", "not a plain list of paths"]);
}

#[test]
fn a_fault_in_json_has_its_line() {
    let checkout = Checkout::new();
    checkout.write("b.md", BRIEF);
    for (from, to, cause) in [
        ("null}", "null,}", "line 3: a trailing comma"),
        ("workers", "tasks", "line 1: missing key `workers`"),
        (r#""taskId": "TASK-2","#, "", "line 3: missing key `taskId`"),
        (r#""TASK-2""#, "2", "line 3: invalid type: integer `2`, expected a string for `taskId`"),
        ("qa_lead", "qa_led", "line 2: unknown role `qa_led`; the nearest is `qa_lead`"),
        ("[]", r#"["TASK-2"]"#, "line 2: `dependsOn` is refused"),
        ("lib/", "../lib", "line 2: the path `../lib`"),
    ] {
        bad_input(checkout.plan(JSON.replace(from, to)), &[cause]);
    }
}
