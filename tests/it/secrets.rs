//! Secrets from the environment stay out of all that takim keeps, shows, sends and starts.

use crate::probe::*;
use crate::project::*;

/// In every secret, and in nothing else.
const CORE: &str = "7qZ4xv9";
const TOKEN: &str = "tok-7qZ4xv9-0123456789";
const SECRETS: [(&str, &str); 5] = [
    ("DEPLOY_TOKEN", TOKEN),
    ("DATABASE", "postgres://me:pw-7qZ4xv9@db/app"),
    ("SIGNING_KEY", "-----BEGIN KEY-----\nMIIEvQIBADANBgkq7qZ4xv9hkiG9w0\n-----END KEY-----"),
    ("ODD_PASSWORD", r#"a"b\7qZ4xv9"#),
    ("CURL_FLAGS", "--user me:tok-7qZ4xv9-0123456789"),
];
/// Prints each whole, and the parts that a program might.
const SPILL: &str = r#"spill() { env; echo "$DATABASE" | cut -d: -f3 | cut -d@ -f1; }"#;

fn with_secrets(project: &mut Project) {
    project.env.extend(SECRETS.map(|(name, value)| (name.into(), value.into())));
}

#[track_caller]
fn is_clean(what: &str, text: &str) {
    assert_eq!(text.lines().find(|line| line.contains(CORE)), None, "in {what}");
}

/// From a shell that has none of the secrets.
#[track_caller]
fn nothing_shows(project: &Project, id: &str) {
    project.processes().iter().for_each(|(_, line)| is_clean("a command line", line));
    let reports =
        ["status", "status --json", "status RUN", "status RUN --json", "standup RUN", "standup RUN --format html"];
    let logs = ["A", "B", "C", "checks"].map(|log| ["", " --raw", " --json"].map(|how| format!("logs RUN {log}{how}")));
    for line in reports.into_iter().chain(logs.iter().flatten().map(String::as_str)).chain(["gpu status"]) {
        let mut command = project.command(TAKIM);
        command.args(line.replace("RUN", id).split(' '));
        for (name, _) in SECRETS {
            command.env_remove(name);
        }
        let ran = Project::run(command).exits(0);
        is_clean(line, &(ran.out + &ran.err));
    }
}

#[test]
fn a_secret_that_is_spilt_everywhere_shows_nowhere() {
    let settings =
        "checks = ['. $SHARED/spill; spill; false']\nnotify = 'cat >> $SHARED/told; echo $DEPLOY_TOKEN; false'
        [sandbox]\nsecrets = ['DEPLOY_TOKEN', 'DATABASE', 'SIGNING_KEY', 'ODD_PASSWORD', 'CURL_FLAGS']
        [limits]\nfixes = 0\n[agents.cli]\nkind = 'claude'\ncommand = ['sh', '-c', '. $SHARED/cli']";
    let worker = format!(
        r#". $SHARED/spill; spill; cat; echo "{{\"summary\": \"I used $DEPLOY_TOKEN\"}}" > $TAKIM_REPORT
        case $TAKIM_TASK in
            A) until [ -e $SHARED/spilt ]; do sleep 0.02; done; {RENDEZVOUS}; echo new > a/file;;
            B) echo $DEPLOY_TOKEN > b/file; touch b/$DEPLOY_TOKEN; ln -s $DEPLOY_TOKEN b/link; touch $SHARED/spilt;;
        esac"#
    );
    let mut project = Project::set_up(settings, &worker);
    let said =
        serde_json::json!({"type": "result", "is_error": true, "result": SECRETS.map(|(_, value)| value).join(" ")});
    project
        .write(project.shared("spill"), SPILL)
        .write(project.shared("cli"), &format!("env >&2; cat <<'END'\n{said}\nEND"));
    with_secrets(&mut project);
    let task = |id: &str, agent: &str| {
        format!(
            "[[task]]\nid = '{id}'\nrole = 'implementer'\nagent = '{agent}'\nscope = ['{}']\ngoal = 'Use {TOKEN}'\n",
            id.to_lowercase()
        )
    };
    let id = project.plan_from(&(task("A", "worker") + &task("B", "worker") + &task("C", "cli")));
    project.start(&id);
    project.sign("here");
    nothing_shows(&project, &id);
    project.takim(&["logs", &id, "A"]).says("DEPLOY_TOKEN=[$DEPLOY_TOKEN]\n");

    project.takim(&["say", &id, "A", &format!("Try {TOKEN}")]).exits(0);
    project.give_sign("go");
    project
        .wait(&id)
        .exits(4)
        .says("b/file: holds a secret")
        .says("b/link: holds a secret")
        .says("b/[$DEPLOY_TOKEN]: holds");
    project.takim(&["retry", &id, "B", "--note", &format!("Leave {TOKEN} out")]).exits(0);
    project.wait(&id).exits(4);
    nothing_shows(&project, &id);
    ["B", "C"].iter().for_each(|task| drop(project.takim(&["drop", &id, task]).exits(0)));
    project.wait(&id).exits(4).says("exited with 1");
    nothing_shows(&project, &id);
    project.takim(&["abort", &id, "--reason", &format!("{TOKEN} leaked")]).exits(0).says("[$DEPLOY_TOKEN] leaked");

    project.write(project.shared("answer"), crate::planning::ANSWER).worker("cat > $SHARED/asked; cat $SHARED/answer");
    project.agree(&["plan", "--ask", &format!("Rotate {TOKEN}")]).exits(0);
    project.comes_to_rest();
    nothing_shows(&project, &id);
    is_clean("what was sent", &(project.sign("told") + &project.sign("asked")));
    is_clean("git", &project.sh("git cat-file --batch-all-objects --batch"));
    // What a worker wrote is kept where only the owner reads it.
    let kept = format!("grep -rl {CORE} $TAKIM_HOME --exclude-dir=private --exclude-dir=worktrees || true");
    assert_eq!(project.sh(&kept), "");
    project.sh("grep -q 'notifier failed' $TAKIM_HOME/*/log/*");
}

#[test]
fn a_command_that_holds_a_secret_is_refused_before_the_journal_gets_it() {
    let mut project = Project::set_up(&format!("notify = 'curl host/{TOKEN}'"), "");
    with_secrets(&mut project);
    project.write("../plan.toml", "[[task]]\nid = 'A'\ngoal = 'Look'\n");
    let ran = project.takim(&["plan", "../plan.toml"]).exits(2).says("Write \"$DEPLOY_TOKEN\"");
    is_clean("the refusal", &(ran.out + &ran.err));
}

#[test]
fn the_gpu_ticket_that_all_users_read_holds_no_secret() {
    let mut project = Project::new();
    with_secrets(&mut project);
    let ticket = project.takim(&["gpu", "run", "--", "sh", "-c", "cat $TAKIM_LOCK_DIR/held-*", TOKEN]).exits(0);
    is_clean("the ticket", &ticket.says("[$DEPLOY_TOKEN]").out);
}

#[test]
fn the_nights_logs_in_the_repository_hold_no_secret() {
    let mut project = crate::night::with_backlog("## Queue\n- One\n", "[sandbox]\nsecrets = ['DEPLOY_TOKEN']");
    with_secrets(&mut project);
    let says = r#"echo "{\"verdict\": \"pass\", \"summary\": \"I used $DEPLOY_TOKEN\"}" > $TAKIM_REPORT"#;
    project.specialist(&format!("echo new > a/new; {says}")).judged_by(says);
    let id = project.agent_night(&["--repeat"], 0);
    assert!(project.stored(&format!("takim/{id}"), "agent-log.html").contains("DEPLOY_TOKEN"));
    is_clean("git", &project.sh("git cat-file --batch-all-objects --batch"));
}

#[test]
fn promise_5_the_secrets_of_an_env_file_never_land_and_show_nowhere() {
    let worker = format!("cat b/.env; . b/.env; {RENDEZVOUS}; echo $DB_PASSWORD $MODE > a/file");
    let project = Project::set_up("", &worker);
    project.write(".gitignore", ".env\n").write(".worktreeinclude", ".env\n").commit("Include");
    let id = project.write("b/.env", &format!("MODE=development\nDB_PASSWORD='{TOKEN}'\n")).started(&[("A", "a")]);
    project.sign("here");
    project.takim(&["logs", &id, "A"]).says("MODE=development\nDB_PASSWORD='[$DB_PASSWORD]'");
    project.give_sign("go");
    project.wait(&id).exits(4).says("holds a secret: the value of $DB_PASSWORD");
    project.sh(&format!("! grep -r {CORE} $TAKIM_HOME --exclude-dir=worktrees --exclude-dir=private"));
    is_clean("git", &project.sh("git log --all -p"));
}

#[test]
fn no_job_gets_a_forges_token_under_any_name() {
    let mut project = Project::set_up(
        "[sandbox]\nsecrets = ['GH_TOKEN', 'MY_COPY', 'MY_GITLAB_TOKEN', 'BOT_TOKEN', 'NODE_AUTH_TOKEN']",
        "env > $SHARED/env; echo work > a/file",
    );
    let other = "another-7qZ4xv9-token";
    let set = [
        ("GH_TOKEN", TOKEN),
        ("MY_COPY", TOKEN),
        ("MY_GITLAB_TOKEN", other),
        ("BOT_TOKEN", "glpat-7qZ4xv9"),
        ("GITHUB_ACTOR", "octo"),
        ("NODE_AUTH_TOKEN", "ghp_reads"),
    ];
    project.env.extend(set.map(|(name, value)| (name.into(), value.into())));
    project.wait(&project.started(&[("A", "a")])).exits(0);
    is_clean("a job's environment", &project.sign("env"));
    assert!(["GITHUB_ACTOR=octo", "NODE_AUTH_TOKEN=ghp_reads"].iter().all(|it| project.sign("env").contains(it)));
}

#[test]
fn a_value_that_git_has_already_is_no_leak_and_one_in_an_ignored_folder_is() {
    for (value, exit) in [("dev-password-1", 0), (TOKEN, 4)] {
        let project = Project::set_up("", &format!("echo {value} > a/new"));
        project.write(".gitignore", "local/\n").write("compose.yml", "password: dev-password-1\n").commit("Compose");
        project.write("local/prod.env", &format!("DEV_PASSWORD=dev-password-1\nPASSWORD={TOKEN}\n"));
        project.wait(&project.started(&[("A", "a")])).exits(exit);
    }
}

#[test]
fn promise_5_a_key_among_the_tests_excuses_no_other() {
    let key = |body| format!("KEY = ('-----BEGIN PRIVATE {0}-----\\n'\n    '{body}')\n", "KEY");
    let project = Project::set_up("", "cp $SHARED/key a/prod.py");
    project.write("b/fixture.py", &key("made-up")).commit("Fixture").write(project.shared("key"), &key("real"));
    project.wait(&project.started(&[("A", "a")])).exits(4).says("holds a secret: a private key");
}
