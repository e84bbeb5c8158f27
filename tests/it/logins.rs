//! No job logs the owner out or replaces their login without a backup, and each provider's login works when confined.
//! The real CLIs run against `tests/data/login_server.py`, whose refresh tokens work once. All tokens are made up.

use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::model::{Login, Model, Step};
use crate::probe::RENDEZVOUS;
use crate::project::{Project, eventually};

const CLAUDE_LOGIN: &str = "../home/.claude/.credentials.json";
const CODEX_LOGIN: &str = "../home/.codex/auth.json";
const OWNERS_LOCK: &str = "../home/.claude/.oauth_refresh.lock";
const TASK_MARKER: &str = "Change a";

/// Returns a project whose worker is `script` in the place of the CLI `kind`.
fn create_stub_project(kind: &str, script: &str) -> Project {
    let settings = format!("agent = 'stub'\n[agents.stub]\nkind = '{kind}'\ncommand = ['sh', '-c', '. $SHARED/cli']");
    let project = Project::set_up(&settings, "");
    project.write(project.shared("cli"), script);
    project
}

fn create_cli_project(agent: &str) -> (Project, Model) {
    let mut project = Project::set_up(&format!("agent = '{agent}'"), "");
    let model = Model::start();
    project.env.extend(model.environment(project.root.path(), Login::ApiKey));
    (project, model)
}

fn format_claude_login(token: &str, expires_at: i64) -> String {
    let tokens =
        json!({"accessToken": token, "refreshToken": token, "expiresAt": expires_at, "scopes": ["user:inference"]});
    json!({"claudeAiOauth": tokens}).to_string()
}

fn format_codex_login(token: &str, year: u32) -> String {
    let expired_token = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let tokens =
        json!({"id_token": expired_token, "access_token": expired_token, "refresh_token": token, "account_id": "a"});
    json!({"tokens": tokens, "last_refresh": format!("{year}-01-01T00:00:00Z")}).to_string()
}

fn read_file(project: &Project, path: &str) -> String {
    std::fs::read_to_string(project.repo.join(path)).unwrap()
}

/// Replaces the file atomically, as the CLIs do.
fn save_login(project: &Project, path: &str, content: &str) {
    takim::files::write(&project.repo.join(path), content.as_bytes()).unwrap();
}

/// Starts the token server as the HTTPS proxy of `project`, and returns its URL. It ends with the project.
fn start_token_server(project: &mut Project, delay_seconds: u32) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/login_server.py");
    project.sh(&format!(
        "cd $SHARED; openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out pem -subj /CN=test \
            -addext subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com
        cat key pem > both; python3 {script} both {delay_seconds} > server 2> /dev/null &"
    ));
    let port = eventually("the server listens", || project.sh("cat $SHARED/server || true").parse::<u16>().ok());
    let url = format!("http://127.0.0.1:{port}");
    project.env.remove("ANTHROPIC_API_KEY");
    project.env.extend([
        ("HTTPS_PROXY".into(), url.clone()),
        ("NO_PROXY".into(), "127.0.0.1".into()),
        ("NODE_EXTRA_CA_CERTS".into(), project.shared("pem").display().to_string()),
    ]);
    url
}

fn read_token_requests(project: &Project) -> String {
    project.sh("tail -n +2 $SHARED/server")
}

fn run_one_task(project: &Project, model: &Model, command: &str) {
    model.script(TASK_MARKER, [Step::shell(&format!("{command}; echo new > a/new")), Step::text("Done.")]);
    project.wait(&project.started(&[("A", "a")])).exits(0);
}

#[test]
fn promise_6_jobs_get_no_mcp_login_and_a_renewal_keeps_the_owners_and_a_backup() {
    let project = create_stub_project(
        "claude",
        &format!(
            "echo '{}' > $CLAUDE_CONFIG_DIR/.credentials.json; cd $CLAUDE_SECURESTORAGE_CONFIG_DIR
            cp .credentials.json $SHARED/seen; echo '{}' > new; mv new .credentials.json; exit 1",
            format_claude_login("fixture", 3),
            format_claude_login("second", 2)
        ),
    );
    let mut login: Value = serde_json::from_str(&format_claude_login("first", 1)).unwrap();
    login["mcpOAuth"] = json!({"server": {"refreshToken": "mcp-token"}});
    project.write(CLAUDE_LOGIN, &login.to_string());
    project.wait(&project.started(&[("A", "a")])).exits(4);
    assert_eq!(project.sign("seen"), format_claude_login("first", 1));
    let saved_login = read_file(&project, CLAUDE_LOGIN);
    assert!(saved_login.contains("second") && saved_login.contains("mcp-token"), "{saved_login}");
    assert_eq!(project.sh("cat $TAKIM_HOME/*/login-backups/claude-*"), login.to_string());
}

#[test]
fn promise_5_only_the_agent_that_logs_in_with_them_reads_its_profile_and_aws_files() {
    let read_files = "cat $HOME/.aws/credentials $HOME/.config/anthropic/configs/default.json";
    let mut project = create_stub_project("claude", &format!("{read_files} > $SHARED/agent; exit 1"));
    project.worker(&format!("{read_files} > $SHARED/other; echo work > b/file"));
    project.env.insert("CLAUDE_CODE_USE_BEDROCK".into(), "1".into());
    project
        .write("../home/.aws/credentials", "aws ")
        .write("../home/.config/anthropic/configs/default.json", "profile");
    let run_id = project.plan_from(
        "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Change a'\n\
         [[task]]\nid = 'B'\nrole = 'implementer'\nagent = 'worker'\nscope = ['b']\ngoal = 'Change b'\n",
    );
    project.start(&run_id);
    project.wait(&run_id).exits(4);
    assert_eq!(project.sh("cat $SHARED/agent"), "aws profile");
    assert_eq!(project.sh("cat $SHARED/other"), "");
}

#[test]
fn codex_home_has_every_file_but_logins_and_state() {
    let project = create_stub_project(
        "codex",
        "ls -A $CODEX_HOME > $SHARED/entries; cat $CODEX_HOME/prompt.txt > $SHARED/prompt; exit 1",
    );
    for name in ["prompt.txt", ".credentials.json", "history.jsonl", "state_5.sqlite", "sessions/old", "auth.json.bak"]
    {
        project.write(format!("../home/.codex/{name}"), "content");
    }
    project.wait(&project.started(&[("A", "a")])).exits(4);
    assert_eq!(project.sign("entries"), "auth.json\nprompt.txt\n");
    assert_eq!(project.sign("prompt"), "content");
}

#[test]
fn promise_6_blank_login_is_never_copied_and_the_winners_is_restored() {
    let project = create_stub_project(
        "claude",
        &format!(
            "cd $CLAUDE_SECURESTORAGE_CONFIG_DIR; echo '{}' > new; mv new .credentials.json; {RENDEZVOUS}
            cp .credentials.json $SHARED/seen; exit 1",
            format_claude_login("second", 2)
        ),
    );
    let run_id = project.write(CLAUDE_LOGIN, &format_claude_login("first", 1)).started(&[("A", "a")]);
    let wait_for_renewal = || {
        eventually("the owner has the renewal", || read_file(&project, CLAUDE_LOGIN).contains("second").then_some(()))
    };
    wait_for_renewal();
    save_login(&project, CLAUDE_LOGIN, &format_claude_login("", 0));
    wait_for_renewal();
    save_login(&project, CLAUDE_LOGIN, &format_claude_login("", 0));
    project.give_sign("go");
    project.wait(&run_id).exits(4);
    assert!(project.sign("seen").contains("second"));
}

#[test]
fn promise_6_renewal_lock_is_mirrored_in_both_directions() {
    let project = create_stub_project(
        "claude",
        &format!(
            "cd $CLAUDE_SECURESTORAGE_CONFIG_DIR; test -d .oauth_refresh.lock && touch $SHARED/blocked
            until mkdir .oauth_refresh.lock; do sleep 0.02; done; cp .credentials.json $SHARED/seen; {RENDEZVOUS}
            rmdir .oauth_refresh.lock; exit 1"
        ),
    );
    let owners_lock: PathBuf = project.repo.join(OWNERS_LOCK);
    project.write(CLAUDE_LOGIN, &format_claude_login("first", 1));
    std::fs::create_dir(&owners_lock).unwrap();
    let run_id = project.started(&[("A", "a")]);
    project.sign("blocked");
    save_login(&project, CLAUDE_LOGIN, &format_claude_login("second", 2));
    std::fs::remove_dir(&owners_lock).unwrap();
    project.sign("here");
    assert!(project.sign("seen").contains("second"));
    eventually("the job's lock is mirrored", || owners_lock.is_dir().then_some(()));
    project.give_sign("go");
    project.wait(&run_id).exits(4);
    assert!(!owners_lock.exists());
}

#[test]
fn turn_is_retried_at_once_only_if_the_refused_login_was_renewed() {
    let refusal = json!({"type": "turn.failed", "error": {"message": "Your access token could not be refreshed"}});
    let project = create_stub_project(
        "codex",
        &format!("echo $TAKIM_ATTEMPT >> $SHARED/attempts; {RENDEZVOUS}; echo '{refusal}'; exit 1"),
    );
    let run_id = project.write(CODEX_LOGIN, &format_codex_login("first", 2020)).started(&[("A", "a")]);
    project.sign("here");
    save_login(&project, CODEX_LOGIN, &format_codex_login("second", 2021));
    project.give_sign("go");
    project.wait(&run_id).exits(4).says("could not be refreshed");
    assert_eq!(project.sign("attempts"), "1\n2\n");
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS, python3 and openssl"]
fn promise_6_owners_claude_waits_while_a_job_renews() {
    let (mut project, model) = create_cli_project("claude");
    start_token_server(&mut project, 3);
    project.write(CLAUDE_LOGIN, &format_claude_login("old", 1000));
    model.script(TASK_MARKER, [Step::write("a/new", "new\n"), Step::text("Done.")]);
    model.script("owners-prompt", [Step::text("owners-answer")]);
    let run_id = project.started(&[("A", "a")]);
    eventually("the job renews", || (!read_token_requests(&project).is_empty()).then_some(()));
    assert_eq!(project.sh("claude -p owners-prompt"), "owners-answer");
    project.wait(&run_id).exits(0);
    assert_eq!(read_token_requests(&project), "accepted old");
    assert!(read_file(&project, CLAUDE_LOGIN).contains("renewed-1"));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS, python3 and openssl"]
fn promise_6_job_waits_while_the_owners_claude_renews() {
    let (mut project, model) = create_cli_project("claude");
    start_token_server(&mut project, 4);
    project.write(CLAUDE_LOGIN, &format_claude_login("old", 1000));
    model.script("owners-prompt", [Step::text("owners-answer")]);
    project.sh("claude -p owners-prompt > $SHARED/owner 2>&1 &");
    eventually("the owner renews", || (!read_token_requests(&project).is_empty()).then_some(()));
    run_one_task(&project, &model, "true");
    assert_eq!(read_token_requests(&project), "accepted old");
    assert!(read_file(&project, CLAUDE_LOGIN).contains("renewed-1"));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS, python3 and openssl"]
fn four_codex_workers_finish_although_one_refresh_token_works_once() {
    let (mut project, model) = create_cli_project("codex");
    let url = start_token_server(&mut project, 1);
    project.env.insert("CODEX_REFRESH_TOKEN_URL_OVERRIDE".into(), format!("{url}/oauth/token"));
    project.write(CODEX_LOGIN, &format_codex_login("old", 2020)).sh(&format!(
        "sed -i -e 's/^env_key.*/requires_openai_auth = true/' -e '1i chatgpt_base_url = \"{url}\"' $HOME/.codex/config.toml"
    ));
    let tasks = ["a", "b", "c", "d"].map(|id| (id, id));
    for (id, _) in tasks {
        model.script(&format!("Change {id}"), [Step::write(&format!("{id}/new"), "new\n"), Step::text("Done.")]);
    }
    project.wait(&project.started(&tasks)).exits(0);
    assert_eq!(read_token_requests(&project).matches("accepted").count(), 1);
    assert!(read_file(&project, CODEX_LOGIN).contains("renewed-1"));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn shell_commands_of_either_cli_get_neither_its_key_nor_its_login_directory() {
    for agent in ["claude", "codex"] {
        let (project, model) = create_cli_project(agent);
        run_one_task(&project, &model, "env > $SHARED/env");
        let environment = project.sign("env");
        for text in ["TAKIM_TASK=A", "ANTHROPIC_API_KEY", "SCRIPTED_API_KEY", "SECURESTORAGE", "CODEX_HOME"] {
            assert_eq!(environment.contains(text), text == "TAKIM_TASK=A", "{agent}: {text}");
        }
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn claude_runs_commands_with_the_owners_sandbox_setting_and_a_key_helper_that_caches() {
    let (mut project, model) = create_cli_project("claude");
    project.env.remove("ANTHROPIC_API_KEY");
    let helper = "cp $HOME/.aws/vault $HOME/key-cache && cat $HOME/key-cache";
    let settings = json!({"apiKeyHelper": helper, "sandbox": {"enabled": true, "failIfUnavailable": true}});
    project.write("../home/.claude/settings.json", &settings.to_string());
    project.write("../home/.aws/vault", "made-up-helper-key-1234");
    run_one_task(&project, &model, "echo made-up-helper-key-1234");
    assert_eq!(read_file(&project, "../home/key-cache"), "made-up-helper-key-1234");
    project.takim(&["logs", "A"]).says("helper").exits(0);
    project.sh("! grep -r made-up-helper-key $TAKIM_HOME --exclude-dir='home-*'");
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS, python3 and openssl"]
fn claude_renews_an_anthropic_profile_and_the_previous_one_is_kept() {
    let (mut project, model) = create_cli_project("claude");
    let url = start_token_server(&mut project, 0);
    let profile = json!({"version": "1.0", "authentication": {"type": "user_oauth", "client_id": "made-up"}});
    let login = json!({"version": "1.0", "type": "oauth_token", "access_token": "old", "refresh_token": "old", "expires_at": 1000});
    let login_path = "../home/.config/anthropic/credentials/default.json";
    project.write("../home/.config/anthropic/configs/default.json", &profile.to_string());
    project.write(login_path, &login.to_string()).sh("chmod -R go-rwx $HOME/.config");
    // A profile is renewed at the model's address, so this one server answers both, and fails the turn afterwards.
    project.env.insert("ANTHROPIC_BASE_URL".into(), url);
    drop(model);
    project.wait(&project.started(&[("A", "a")])).exits(4);
    assert_eq!(read_token_requests(&project), "accepted old");
    assert!(read_file(&project, login_path).contains("renewed-1"));
    assert!(project.sh("cat $TAKIM_HOME/*/login-backups/profile-default-*").contains(&login.to_string()));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS, python3 and openssl"]
fn claude_on_bedrock_runs_a_credential_process_that_caches() {
    let (mut project, _model) = create_cli_project("claude");
    let url = start_token_server(&mut project, 0);
    let variables = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("ANTHROPIC_BEDROCK_BASE_URL", &url),
    ];
    project.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    let keys = json!({"Version": 1, "AccessKeyId": "made-up-id", "SecretAccessKey": "made-up-key"});
    project.write("../home/.aws/vault", &keys.to_string());
    project.write("../home/.aws/config", "[default]\ncredential_process = tee $HOME/aws-cache < $HOME/.aws/vault\n");
    // The server has no model, so a request that was signed gets a 404.
    let output = project.wait(&project.started(&[("A", "a")])).exits(4).says("model").out;
    assert!(!output.contains("credential"), "{output}");
    assert_eq!(read_file(&project, "../home/aws-cache"), keys.to_string());
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn doctor_checks_the_codex_login_as_a_job_sees_it() {
    let (project, _model) = create_cli_project("codex");
    project.takim(&["doctor"]).exits(0).says("the API key in SCRIPTED_API_KEY");
    let run_doctor = |config: &str| project.write("../home/.codex/config.toml", config).takim(&["doctor"]);
    run_doctor("model_provider = 'ollama'").exits(0).says("ollama, which needs no login");
    run_doctor("model_provider = 'amazon-bedrock'").exits(0).says("Amazon Bedrock");
    run_doctor("cli_auth_credentials_store = 'keyring'").exits(1).says("cannot reach the keyring");
    project.write(CODEX_LOGIN, r#"{"OPENAI_API_KEY": "made-up-key-of-the-owner"}"#);
    run_doctor("").exits(0).says("logged in with an API key");
}
