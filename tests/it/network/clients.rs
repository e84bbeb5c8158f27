//! Real clients download over HTTPS from behind an owner's proxy that asks for credentials.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use takim::platform::sandbox::SandboxMode;

use super::fixture::{BOTH_MODES, NetworkJob, REMOTE_HOST};
use crate::model::{Login, Model, Step};
use crate::project::Project;

const PROXY_SCRIPT: &str = include_str!("../../data/https_proxy.py");

/// Serves what `server_setup` creates as `$URL`, and runs `script` in a job in each of `modes`.
fn assert_client_downloads(modes: &[SandboxMode], server_setup: &str, script: &str) {
    let directory = tempfile::tempdir().unwrap();
    let setup = format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem \
         -subj /CN=test -addext subjectAltName=IP:{REMOTE_HOST}\n{server_setup}"
    );
    let mut command = Command::new("sh");
    command.args(["-ec", &setup]).current_dir(&directory).env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut command = Command::new("python3");
    command.args(["-c", PROXY_SCRIPT]).arg(directory.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut proxy = command.stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    for mode in modes {
        let mut job =
            NetworkJob::new(*mode, &format!("export HOME=$TMPDIR CERTIFICATE=$PWD/certificate.pem\n{script}"));
        let certificate = std::fs::read_to_string(directory.path().join("certificate.pem")).unwrap();
        job.write_file("worktree/certificate.pem", &certificate);
        job.set_variable("URL", &format!("https://{REMOTE_HOST}"));
        job.set_variable("HTTPS_PROXY", &format!("http://owner:p%40ss@127.0.0.1:{port}"));
        job.run_successfully();
    }
    drop(proxy.stdin.take());
    proxy.wait().unwrap();
}

#[test]
fn git_clones_over_https() {
    let server_setup = "git init -q source; cd source; echo content > file; git add file
        git -c user.name=a -c user.email=a@example.invalid commit -qm Start; git update-server-info";
    let script = "GIT_SSL_CAINFO=$CERTIFICATE git clone -q $URL/source/.git clone; grep content clone/file";
    assert_client_downloads(&BOTH_MODES, server_setup, script);
}

/// Without namespaces takim sets no variable, and Node and Java ignore `HTTPS_PROXY` as they do outside a job.
const NAMESPACES: [SandboxMode; 1] = [SandboxMode::Namespaces];

#[test]
#[ignore = "needs node"]
fn node_fetch_reaches_remote_server_and_own_loopback() {
    let script = r#"serve 3000; echo own > name
        NODE_EXTRA_CA_CERTS=$CERTIFICATE node -e '
        for (const url of [process.env.URL + "/name", "http://localhost:3000/name", "http://127.0.0.1:3000/name"])
            process.stdout.write(await (await fetch(url)).text())' > output
        test "$(echo $(cat output))" = "remote own own""#;
    assert_client_downloads(&NAMESPACES, "echo remote > name", script);
}

#[test]
#[ignore = "needs go"]
fn go_downloads_module() {
    let server_setup = r#"mkdir -p example.test/library/@v example.test/library@v1.0.0; versions=example.test/library/@v
        echo 'module example.test/library' | tee example.test/library@v1.0.0/go.mod > $versions/v1.0.0.mod
        echo '{"Version": "v1.0.0"}' > $versions/v1.0.0.info
        python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1], "w").write(sys.argv[2])' \
            $versions/v1.0.0.zip example.test/library@v1.0.0/go.mod"#;
    let script = "export SSL_CERT_FILE=$CERTIFICATE GOPROXY=$URL GOSUMDB=off GOFLAGS=-modcacherw
        go mod download example.test/library@v1.0.0; test -f \"$HOME/go/pkg/mod/example.test/library@v1.0.0/go.mod\"";
    assert_client_downloads(&BOTH_MODES, server_setup, script);
}

#[test]
#[ignore = "needs mvn and a JDK"]
fn maven_downloads_parent_pom() {
    let coordinates = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>";
    let header = "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>";
    let server_setup =
        format!("mkdir -p test/parent/1; echo '{header}{coordinates}</project>' > test/parent/1/parent-1.pom");
    let script = format!(
        r#"echo "{header}<artifactId>child</artifactId><parent>{coordinates}</parent>
            <repositories><repository><id>central</id><url>$URL</url></repository></repositories></project>" > pom.xml
        keytool -importcert -noprompt -file certificate.pem -keystore trusted -storepass password
        export MAVEN_OPTS="$MAVEN_OPTS -Djavax.net.ssl.trustStore=trusted -Djavax.net.ssl.trustStorePassword=password"
        mvn --batch-mode -Dmaven.repo.local=repository validate; test -f repository/test/parent/1/parent-1.pom"#
    );
    assert_client_downloads(&NAMESPACES, &server_setup, &script);
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS, and namespaces"]
fn agent_clis_reach_remote_model_through_owner_proxy() {
    let model = Model::start();
    let mut project = Project::new();
    project.env.extend(model.environment(project.root.path(), Login::ApiKey));
    // The model answers a proxy request as it does a direct one.
    let remote_url = format!("http://{REMOTE_HOST}");
    let model_url = project.env.insert("ANTHROPIC_BASE_URL".into(), remote_url.clone()).unwrap();
    project.sh(&format!("sed -i 's#{model_url}#{remote_url}#' $HOME/.codex/config.toml"));
    for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
        project.env.insert(name.into(), model_url.replace("//", "//owner:made-up-password@"));
    }
    project.takim(&["doctor"]).says("each job has its own loopback");
    let mut plan = String::new();
    for (task_id, agent) in [("a", "claude"), ("b", "codex")] {
        let goal = format!("goal-of-{task_id}");
        model.script(&goal, [Step::write(&format!("{task_id}/new"), "new\n"), Step::text("I added the file.")]);
        plan += &format!("[[task]]\nid = '{task_id}'\nrole = 'implementer'\nagent = '{agent}'\n");
        plan += &format!("scope = ['{task_id}']\ngoal = '{goal}'\n");
    }
    let run_id = project.plan_from(&plan);
    project.start(&run_id);
    project.wait(&run_id).exits(0).says("2 files changed");
}
