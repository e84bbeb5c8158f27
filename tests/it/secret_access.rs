//! Which jobs get which secret variables, and the redaction of credential files and token shapes. All values are made up.

use takim::engine::{Agent, AgentKind, SecretPolicy};

use crate::probe::RENDEZVOUS;
use crate::project::{PASS, Project, eventually};

const SECRET_NAMES: [&str; 6] =
    ["ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "NPM_TOKEN", "OPENAI_API_KEY", "OWN_MODEL_KEY"];

fn add_secrets(project: &mut Project) {
    project.env.extend(SECRET_NAMES.map(|name| (name.into(), format!("made-up-1-{}", name.to_lowercase()))));
}

/// Returns the names of `SECRET_NAMES` in the environment that a job saved as `file_name`.
fn read_received_names(project: &Project, file_name: &str) -> Vec<&'static str> {
    let environment = project.sign(file_name);
    SECRET_NAMES.into_iter().filter(|name| environment.contains(&format!("{name}="))).collect()
}

#[test]
fn promise_5_each_job_gets_only_the_named_secrets_and_its_own_key() {
    let settings = "agent = 'claude-stub'\nchecks = ['env > $SHARED/check']\nnotify = 'env > $SHARED/notify'
        [sandbox]\nsecrets = ['NPM_TOKEN']
        [agents.claude-stub]\nkind = 'claude'\ncommand = ['sh', '-c', 'env > $SHARED/claude; exit 1']
        [agents.own]\ncommand = ['sh', '-c', 'env > $SHARED/own; echo work > b/file']\nsecrets = ['OWN_MODEL_KEY']";
    let mut project = Project::set_up(settings, "");
    project.judge(&format!("env > $SHARED/judge; {PASS}"));
    add_secrets(&mut project);
    let proxy = "http://owner:made-up-password-1@proxy.invalid";
    project.env.insert("PIP_INDEX_URL".into(), proxy.into());
    let run_id = project.plan_from(
        "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Change a'\n\
         [[task]]\nid = 'B'\nrole = 'implementer'\nagent = 'own'\nscope = ['b']\ngoal = 'Change b'\n",
    );
    let plan = project.typed(&["start", &run_id], &format!("baslat {run_id}")).exits(0);
    plan.says("NPM_TOKEN PIP_INDEX_URL")
        .says("own: OWN_MODEL_KEY")
        .says("AWS_SECRET_ACCESS_KEY OPENAI_API_KEY GH_TOKEN");
    project.wait(&run_id).exits(4);
    project.takim(&["drop", &run_id, "A"]).exits(0);
    project.wait(&run_id).exits(0);
    project.comes_to_rest();

    assert_eq!(read_received_names(&project, "claude"), ["ANTHROPIC_API_KEY", "NPM_TOKEN"]);
    assert_eq!(read_received_names(&project, "own"), ["NPM_TOKEN", "OWN_MODEL_KEY"]);
    assert_eq!(read_received_names(&project, "judge"), ["NPM_TOKEN"]);
    assert_eq!(read_received_names(&project, "check"), ["NPM_TOKEN"]);
    assert_eq!(read_received_names(&project, "notify"), ["AWS_SECRET_ACCESS_KEY", "NPM_TOKEN"]);
    assert!(project.sign("check").contains(proxy));
}

#[test]
fn failure_names_the_withheld_variable_and_the_line_that_passes_it() {
    let settings = "checks = ['sh a/check.sh']\n[sandbox]\nsecrets = ['OWN_MODEL_KEY']\n[limits]\nfixes = 0";
    let mut project = Project::set_up(settings, "echo work > a/file");
    project.write("a/check.sh", "set -u; echo $NPM_TOKEN").commit("Add a check");
    add_secrets(&mut project);
    let setting = r#"secrets = ["OWN_MODEL_KEY", "NPM_TOKEN"]"#;
    project.agree(&["doctor", "--rehearse"]).exits(1).says(setting);
    project.wait(&project.started(&[("A", "a")])).exits(4).says("Withheld from jobs: NPM_TOKEN").says(setting);
}

#[test]
fn promise_7_missing_secret_that_no_job_gets_holds_nothing_up() {
    let mut project = Project::set_up("", &format!("echo work > a/file; {RENDEZVOUS}"));
    add_secrets(&mut project);
    let run_id = project.started(&[("A", "a")]);
    project.sign("here");
    project.kill_everything();
    project.give_sign("go");
    project.env.retain(|name, _| !SECRET_NAMES.contains(&name.as_str()));
    project.takim(&["resume", &run_id]).exits(0);
    project.wait(&run_id).exits(0);
}

#[test]
fn plan_without_secret_access_passes_every_secret_as_it_was_approved() {
    let agent: Agent =
        serde_json::from_str(r#"{"name": "own", "kind": "command", "command": ["sh"], "overage": false}"#).unwrap();
    assert_eq!(agent.kind, AgentKind::Command);
    assert!(SecretPolicy::default().is_passed_to_agent("OPENAI_API_KEY", &agent));
    let policy = SecretPolicy { shared: Some(Vec::new()), ..SecretPolicy::default() };
    assert!(!policy.is_passed_to_agent("OPENAI_API_KEY", &agent));
}

#[test]
fn promise_5_credential_file_values_and_token_shapes_are_redacted_and_never_land() {
    let password = "made-up-netrc-password-4821";
    let token = format!("ghp_{}", "z9".repeat(18));
    let project = Project::set_up("", &format!("echo {password} {token}; echo {password} > a/file"));
    project.write("../home/.netrc", &format!("machine api.invalid login owner password {password}\n"));
    let run_id = project.started(&[("A", "a")]);
    project.wait(&run_id).exits(4).says("holds a secret: a value from ~/.netrc");
    project.takim(&["logs", &run_id, "A"]).says("[~/.netrc]").says("[a GitHub token]");
    project
        .sh(&format!("! grep -r -e {password} -e {token} $TAKIM_HOME --exclude-dir=worktrees --exclude-dir=private"));
    assert!(!project.sh("git log --all -p").contains(password));
}

#[test]
fn plan_ask_masks_a_value_from_the_env_file() {
    let project = Project::set_up("", "cat > $SHARED/asked; cat $SHARED/answer");
    project.write(".gitignore", ".env\n").commit("Ignore").write(".env", "DB_PASSWORD=made-up-password-2210\n");
    project.write(project.shared("answer"), crate::planning::ANSWER);
    project.agree(&["plan", "--ask", "Login fails for made-up-password-2210"]).exits(0);
    let prompt = eventually("the planner is asked", || std::fs::read_to_string(project.shared("asked")).ok());
    assert!(prompt.contains("Login fails for [$DB_PASSWORD]"), "{prompt}");
}
