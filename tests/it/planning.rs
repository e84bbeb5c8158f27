//! `takim plan`, from a file or a request, and what bad input gets.

use crate::project::*;

pub const ANSWER: &str = r#"{"title": "Tidy", "tasks": [{"id": "T-1", "role": "implementer", "scope": ["a"], "goal": "Tidy a.",
    "evidence": "a/file", "boundaries": "Not b.", "done_when": "It is tidy."}]}"#;

fn task(id: &str, more: &str) -> String {
    format!("[[task]]\nid = \"{id}\"\ngoal = \"Change it\"\n{more}\n")
}

#[track_caller]
fn assert_nothing_was_made(project: &Project) {
    assert_eq!(project.sh("test ! -e $TAKIM_HOME; git branch --list 'takim/*'"), "");
}

#[test]
fn a_plan_shows_its_workers_every_command_the_verifier_the_limits_and_the_phrase() {
    let project = Project::new();
    project.configure(
        "setup = 'the-setup'\nnotify = 'the-notifier'\n[hardware]\nbuild = 'the-build'\ncommand = 'the-render'",
    );
    let tasks = [task("A", "role = 'implementer'\nscope = ['a/']"), task("R", "")].concat();
    project.write("../plan.toml", &format!("checks = ['the-check']\n{tasks}"));
    let shown = project.takim(&["plan", "--plan-file", "../plan.toml"]).exits(0).out;
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let commands = ["the-setup", "the-notifier", "the-build", "the-render", "the-check", "worker.sh", "judge.sh"];
    let rest = ["A implementer worker a", "R researcher worker read-only", "verifier judge", "idle", "baslat R"];
    for part in commands.iter().chain(&rest) {
        assert!(words.contains(part), "no {part:?} in:\n{shown}");
    }
}

#[test]
fn a_bad_plan_brief_or_configuration_is_exit_2_with_its_line_and_creates_nothing() {
    let project = Project::new();
    let writer = |id: &str, scope: &str| task(id, &format!("role = 'implementer'\nscope = ['{scope}']"));
    project.write("../brief.md", "Goal: Change it\n");
    for (plan, place, cause) in [
        ("[[task]\n".into(), "plan.toml, line 1", "]"),
        (String::new(), "plan.toml", "task"),
        (["A", "B", "C", "D", "E"].map(|id| task(id, "")).concat(), "plan.toml, line", "four"),
        (task("A", "role = 'wizard'"), "plan.toml, line 4", "wizard"),
        (task("A", "scoep = ['a']"), "plan.toml, line 4", "scope"),
        (task("A", "depends = ['B']"), "plan.toml, line 4", "depends"),
        (task("../A", ""), "plan.toml, line 2", "../A"),
        (writer("A", "../elsewhere"), "plan.toml, line 5", ".."),
        (writer("A", "a") + &writer("B", "**/file"), "plan.toml, line", "a/file"),
        ("[[task]]\nid = 'A'\nbrief = 'brief.md'\n".into(), "brief.md", "Done when"),
        ("{\"workers\": [\n{]}".into(), "plan.toml, line 2", "key"),
    ] {
        project.write("../plan.toml", &plan).takim(&["plan", "../plan.toml"]).exits(2).says(place).says(cause);
    }
    project.takim(&["plan", "missing.toml"]).exits(2).says("missing.toml");
    project.takim(&["brief-check", "../brief.md"]).exits(2).says("Evidence").says("User's words");
    project.write("../plan.toml", &task("A", "")).write("takim.toml", "\nchekcs = []\n");
    let error =
        project.takim(&["plan", "../plan.toml", "--json"]).exits(2).says("takim.toml, line 2").says("`checks`").json();
    assert!(error["error"].is_string());
    assert_nothing_was_made(&project);
}

#[test]
fn no_repository_no_commit_or_no_agent_gets_one_message_and_the_next_command() {
    let project = Project::new();
    let plan = || project.takim(&["plan", "../plan.toml"]).exits(1);
    project.write("../plan.toml", &task("A", "agent = 'codex'"));
    plan().says("not installed").says("npm install");
    project.write("../plan.toml", &task("A", "")).sh("git switch -q --detach");
    plan().says("git switch");
    project.sh("rm -r .git; git init -q");
    plan().says("no commit yet").says("git commit");
    project.takim(&["status"]).exits(0);
    assert_nothing_was_made(&project);
    project.sh("rm -r .git");
    plan().says("git init");
    project.takim(&["doctor"]).exits(1).says("git init");
}

#[test]
fn a_read_only_agent_splits_a_request_and_gets_a_second_try() {
    let project = Project::new();
    project.agree(&["plan", "--ask", "Tidy"]).exits(2);
    project.write(project.shared("answer"), ANSWER).worker(
        r#"(echo x > a/file) 2> /dev/null && exit 1
        if grep -q 'It was refused'; then cat $SHARED/answer; else sed s/implementer/wizard/ $SHARED/answer; fi"#,
    );
    let run = project.takim(&["plan", "--ask", "Tidy $(it) up, lütfen", "--json"]).exits(0).json();
    assert_eq!([&run["state"], &run["title"], &run["tasks"][0]["id"]], ["planned", "Tidy", "T-1"]);
    let id = run["id"].as_str().unwrap();
    project.worker("grep -F 'Tidy $(it) up, lütfen' > a/file").start(id);
    project.wait(id).exits(0);
}

#[test]
fn a_planner_that_fails_or_gives_no_plan_leaves_no_run() {
    let project = Project::new();
    project.worker("echo no idea").agree(&["plan", "--ask", "Tidy"]).exits(2).says("planner's answer");
    project.worker("echo no licence; exit 3").takim(&["plan", "--ask", "Tidy"]).exits(1).says("no licence");
    project.takim(&["plan", "--ask", " "]).exits(2);
    project.takim(&["status"]).exits(0).says("no runs yet");
}

#[test]
fn an_agentchef_plan_runs_with_its_turkish_brief_and_its_checks() {
    let project = Project::new();
    let fields =
        ["Hedef", "Kanıt", "Yazma kapsamı", "Sınırlar", "Bitti kriteri", "Dönüş biçimi", "Kullanıcının özgün cümlesi"];
    project.write("../brief.md", &fields.map(|field| format!("## {field}\r\nbellek\r\n")).concat());
    project.takim(&["brief-check", "../brief.md"]).exits(0);
    let id = project.worker("grep bellek > a/file").plan_from(
        r#"{"workers": [{"taskId": "T-1", "role": "root_cause_debugger", "briefFile": "brief.md", "writeScope": ["a"],
            "checks": ["grep bellek a/file"]}]}"#,
    );
    project.start(&id);
    project.wait(&id).exits(0).says("grep bellek a/file");
}

#[test]
fn where_the_kernel_cannot_confine_a_run_is_refused_unless_the_owner_opts_out() {
    use landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
    let project = Project::new();
    let id = project.plan(&[("A", "a")]);
    // The kernel stacks only so many rule sets on a thread and what it starts. These forbid nothing.
    let add_layer = || {
        let rules = Ruleset::default().handle_access(AccessFs::Refer)?.create()?;
        rules.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?.restrict_self()
    };
    eventually("the supervisor leaves", || project.processes().is_empty().then_some(()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!((0..100).any(|_| add_layer().is_err()));
            project.typed(&["start", &id], &format!("baslat {id}")).exits(1).says("cannot confine");
            project.takim(&["plan", "../plan.toml"]).exits(1).says("cannot confine").says("confine = false");
            project.takim(&["doctor"]).exits(1).says("cannot confine");
            crate::team::verified(project.configure("confine = false"));
        });
    });
}

#[test]
fn a_writable_folder_may_not_hold_the_checkout_or_takims_own_files() {
    let project = Project::new();
    project.write("../plan.toml", &task("A", "")).sh("mkdir $TAKIM_HOME");
    for folder in [".", "..", ".git/hooks", "../takim", "../missing"] {
        project.configure(&format!("writable = ['{folder}']"));
        project.takim(&["plan", "../plan.toml"]).exits(2).says("writable");
    }
}
