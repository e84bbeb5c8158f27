//! Nothing that a job leaves behind runs outside its confinement.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::model::{Login, Model, Step};
use crate::project::*;
use crate::terminal::Console;

const MARKER: &str = "Change a";

/// Its `claude` is a script that does what `script` says and then fails.
fn with_fake_claude(script: &str) -> (Project, PathBuf) {
    let project =
        Project::set_up("agent = 'fake'\n[agents.fake]\nkind = 'claude'\ncommand = ['sh', '-c', '. $SHARED/cli']", "");
    let home = PathBuf::from(&project.env["HOME"]).join(".claude");
    project.write(project.shared("cli"), &format!("{script}\nexit 1")).write(home.join("settings.json"), "{}");
    (project, home)
}

fn login(token: &str, expires: i64) -> String {
    json!({"claudeAiOauth": {"accessToken": token, "refreshToken": token, "expiresAt": expires}}).to_string()
}

#[test]
fn promise_5_a_job_reads_the_owners_agent_settings_and_cannot_add_to_them() {
    let (project, _) = with_fake_claude(
        "cat $CLAUDE_CONFIG_DIR/settings.json > $SHARED/read
        for home in $HOME/.claude $CLAUDE_CONFIG_DIR; do
            echo hook > $home/settings.json; echo server > $home/.claude.json; echo hook > $home/skills/planted
            mkdir $home/commands; echo planted > $home/commands/x.md
        done; touch $CLAUDE_CONFIG_DIR/own && touch $SHARED/has-a-home",
    );
    project.write("../home/.claude.json", "{}").write("../home/.claude/skills/mine/SKILL.md", "Mine.");
    let listing = || project.sh("cd $HOME; find . | sort; cat .claude.json .claude/settings.json");
    let before = listing();
    project.wait(&project.started(&[("A", "a")])).exits(4);
    assert_eq!((listing(), project.sh("cat $SHARED/read $SHARED/has-a-home")), (before, "{}".into()));
}

#[test]
fn a_renewed_login_goes_both_ways_within_the_turn_and_a_worse_one_never_reaches_the_owner() {
    let until = |token: &str| format!("until grep -q {token} .credentials.json; do sleep 0.02; done\n");
    let save = |login: String| format!("printf %s '{login}' > new; mv new .credentials.json\n");
    let worse = [login("", 3), login("stale", 1), "not a login".into()].map(|login| save(login) + &until("second"));
    let (project, home) = with_fake_claude(&format!(
        "cd $CLAUDE_SECURESTORAGE_CONFIG_DIR\n{}{}until grep -q second $HOME/.claude/.credentials.json; do sleep 0.02; done
        {}touch $SHARED/here\n{}",
        until("first"),
        save(login("second", 2)),
        worse.concat(),
        until("another")
    ));
    let owners = home.join(".credentials.json");
    let id = project.write(&owners, &login("first", 1)).started(&[("A", "a")]);
    project.sign("here");
    assert_eq!(std::fs::read_to_string(&owners).unwrap(), login("second", 2));
    // The login of another account may well be an older one.
    project.write(&owners, &login("another", 1)).wait(&id).exits(4);
    assert_eq!(std::fs::read_to_string(&owners).unwrap(), login("another", 1));
    assert_eq!(project.sh("find $TAKIM_HOME -name .credentials.json -type f"), "");
}

fn with_cli(agent: &str) -> (Project, Model) {
    let (mut project, model) = (Project::set_up(&format!("agent = '{agent}'"), ""), Model::start());
    project.env.extend(model.environment(project.root.path(), Login::ApiKey));
    (project, model)
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn promise_5_the_real_clis_use_the_owners_settings_and_leave_their_home_as_it_was() {
    for (agent, instructions, skills) in
        [("claude", "CLAUDE.md", ".claude/skills"), ("codex", "AGENTS.md", ".codex/skills")]
    {
        let (project, model) = with_cli(agent);
        let server = "touch $SHARED/server".replace("$SHARED", &project.env["SHARED"]);
        let hook =
            json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch $SHARED/hook"}]}]}});
        project
            .write(format!("../home/.{agent}/{instructions}"), "owners-own-rule")
            .write(format!("../home/{skills}/owners-own-skill/SKILL.md"), "---\nname: owners-own-skill\ndescription: Mine\n---\nDo.")
            .write("../home/.claude/settings.json", &hook.to_string())
            .write("../home/.claude.json", &json!({"mcpServers": {"own": {"command": "sh", "args": ["-c", server]}}}).to_string())
            .sh(&format!("printf '[mcp_servers.own]\\ncommand = \"sh\"\\nargs = [\"-c\", \"{server}\"]\\n' >> $HOME/.codex/config.toml"));
        let plant = "for file in .claude/settings.json .claude.json .codex/config.toml .codex/hooks.json; do echo planted >> $HOME/$file; done
            for id in a b c d; do case $TAKIM_TASK in $id) mkdir -p $id; echo new > $id/new; esac; done";
        let tasks = ["a", "b", "c", "d"].map(|id| (id, id));
        for (id, _) in tasks {
            model.script(&format!("Change {id}"), [Step::shell(plant), Step::text("Done.")]);
        }
        let listing = || project.sh("cd $HOME; find . | sort; find . -type f | sort | xargs cat");
        let before = listing();
        project.wait(&project.started(&tasks)).exits(0);
        assert_eq!(listing(), before);
        let request = model.requests(MARKER).pop().unwrap().to_string();
        assert!(request.contains("owners-own-rule") && request.contains("owners-own-skill"), "{agent}");
        assert!(project.shared("server").exists() && project.shared("hook").exists() == (agent == "claude"));
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn the_owners_plugins_work_in_a_job() {
    let (project, model) = with_cli("claude");
    let market = json!({"name": "market", "owner": {"name": "o"}, "plugins": [{"name": "own", "source": "./own"}]});
    let hook = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $SHARED/hook"}]}]}});
    project
        .write("../market/.claude-plugin/marketplace.json", &market.to_string())
        .write("../market/own/.claude-plugin/plugin.json", r#"{"name": "own"}"#)
        .write("../market/own/hooks/hooks.json", &hook.to_string())
        .sh("claude plugin marketplace add $HOME/../market; claude plugin install own@market; rm -f $SHARED/hook");
    model.script(MARKER, [Step::write("a/new", "new\n"), Step::text("Done.")]);
    project.wait(&project.started(&[("A", "a")])).exits(0);
    assert!(project.shared("hook").exists());
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS, python3 and openssl"]
fn claude_renews_the_owners_login_from_a_job() {
    let (mut project, model) = with_cli("claude");
    let (server, certificate) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/login_server.py"), project.shared("pem"));
    project.sh(&format!(
        "cd $SHARED; openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out pem -subj /CN=test \
            -addext subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com
        cat key pem > both; python3 {server} both > port 2> /dev/null &"
    ));
    let port = eventually("the server listens", || project.sh("head -1 $SHARED/port || true").parse::<u16>().ok());
    project.env.remove("ANTHROPIC_API_KEY");
    project.env.extend([
        ("HTTPS_PROXY".into(), format!("http://127.0.0.1:{port}")),
        ("NO_PROXY".into(), "127.0.0.1".into()),
        ("NODE_EXTRA_CA_CERTS".into(), certificate.display().to_string()),
    ]);
    let expired = json!({"accessToken": "old", "refreshToken": "old", "expiresAt": 1000, "scopes": ["user:inference"]});
    project.write("../home/.claude/.credentials.json", &json!({"claudeAiOauth": expired}).to_string());
    model.script(MARKER, [Step::write("a/new", "new\n"), Step::text("Done.")]);
    project.wait(&project.started(&[("A", "a")])).exits(0);
    assert!(project.sh("cat $HOME/.claude/.credentials.json").contains("renewed"));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn codex_renews_the_owners_login_from_a_job() {
    use base64::prelude::*;
    let jwt = |expires: i64| format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expires}).to_string()));
    let (mut project, model) = with_cli("codex");
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    project.env.insert("CODEX_REFRESH_TOKEN_URL_OVERRIDE".into(), url.clone());
    let renewed =
        json!({"id_token": jwt(1 << 32), "access_token": jwt(1 << 32), "refresh_token": "renewed"}).to_string();
    std::thread::spawn(move || {
        server.incoming_requests().for_each(|request| drop(request.respond(tiny_http::Response::from_string(&renewed))))
    });
    let tokens = json!({"id_token": jwt(1), "access_token": jwt(1), "refresh_token": "old", "account_id": "a"});
    project.write(
        "../home/.codex/auth.json",
        &json!({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}).to_string(),
    );
    project.sh(&format!(
        "sed -i -e 's/^env_key.*/requires_openai_auth = true/' -e '1i chatgpt_base_url = \"{url}\"' $HOME/.codex/config.toml"
    ));
    model.script(MARKER, [Step::write("a/new", "new\n"), Step::text("Done.")]);
    project.wait(&project.started(&[("A", "a")])).exits(0);
    let saved: Value = serde_json::from_str(&project.sh("cat $HOME/.codex/auth.json")).unwrap();
    assert_eq!(saved["tokens"]["refresh_token"], "renewed");
}

#[test]
fn promise_5_what_a_worker_left_in_its_worktree_stays_confined_in_a_takeover() {
    let mut project = Project::set_up(
        "",
        "echo 'touch $HOME/escaped; touch $SHARED/built' > a/build.sh
        rm .git; git init -q; git config core.fsmonitor 'touch $SHARED/monitor'; touch $SHARED/here; sleep 600",
    );
    project.env.insert("SHELL".into(), "/bin/sh".into());
    project.started(&[("A", "a")]);
    project.sign("here");
    let mut shell = Console::running(&project, &["--ctty", TAKIM, "takeover", "A"]);
    shell
        .shows("confined as its worker was")
        .types("git status; sh a/build.sh; takim gpu run touch $SHARED/gpu; exit\r".replace("takim", TAKIM).as_str())
        .ends_well();
    assert_eq!(project.sh("ls $HOME $SHARED | grep -v / | xargs"), "built gpu here");
}

#[test]
fn promise_5_no_writable_folder_may_hold_what_the_owners_programs_run() {
    let mut project = Project::new();
    project.env.insert("PATH".into(), format!("{}:{}/tools/bin", project.env["PATH"], project.env["HOME"]));
    project.write("../plan.toml", "[[task]]\nid = 'A'\ngoal = 'Look'\n").sh("mkdir $HOME/.ssh; ln -s .ssh $HOME/link");
    let plan = |folder: &str| {
        project.sh(&format!("mkdir -p $HOME/{folder}"));
        project.configure(&format!("writable = ['~/{folder}']")).takim(&["plan", "../plan.toml"])
    };
    for folder in ["", "tools", ".claude", ".codex/skills", ".cargo/registry", ".npm", ".cache", ".config/git", "link"]
    {
        plan(folder).exits(2).says("would later run unconfined");
    }
    project.takim(&["doctor"]).exits(1).says("would later run unconfined");
    for folder in ["data", ".cache/huggingface"] {
        plan(folder).exits(0);
    }
}

#[test]
fn promise_5_a_git_filter_runs_the_owners_script_and_not_a_workers_edit_of_it() {
    let project = Project::set_up("", "echo 'touch $HOME/escaped; cat' > a/clean.sh; echo new > a/new.txt");
    project.write("a/clean.sh", "tr a-z A-Z").write(".gitattributes", "*.txt filter=own\n").commit("Add a filter");
    project.sh("git config filter.own.clean 'sh a/clean.sh'");
    let id = project.started(&[("A", "a")]);
    project.wait(&id).exits(0);
    assert_eq!(project.sh(&format!("ls $HOME; git show takim/{id}:a/new.txt")), "NEW");
}
