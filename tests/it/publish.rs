//! `takim publish`, to a real bare repository.

use crate::project::*;
use crate::terminal::Console;

/// A verified run, and `origin` with `main` on it.
pub fn verified(project: &Project) -> String {
    project.sh("git init -q --bare ../o/r.git; git remote add origin ../o/r.git; git push -q origin main");
    let id = project.worker("echo new >> a/file").started(&[("A", "a")]);
    project.wait(&id).exits(0);
    id
}

pub fn publish(project: &Project, id: &str) -> Ran {
    project.typed(&["publish", id], &format!("onayla {id}"))
}

/// All that the remote has besides `main`.
pub fn pushed(project: &Project) -> String {
    project.sh("git -C ../o/r.git for-each-ref --format='%(refname:short) %(objectname)' | sed '/^main /d'")
}

#[test]
fn promise_1_only_onayla_pushes_and_only_what_was_shown() {
    let project = Project::new();
    let id = verified(&project);
    let commit = project.sh(&format!("git rev-parse takim/{id}"));
    let sent = project.sh(&format!("git rev-list --count main..{commit}"));
    project.write(".git/hooks/pre-push", "#!/bin/sh\ntouch $SHARED/hooked");
    project.sh("chmod +x .git/hooks/pre-push; git tag -am v v1; git config push.followTags true");
    project.sh("git init -q --bare ../other.git; git config remote.origin.mirror true");

    project
        .takim(&["publish", &id])
        .exits(3)
        .says("origin (../o/r.git)")
        .says(&commit)
        .says(&format!("sends {sent} commit"));
    for wrong in ["yes", "onayla", "onayla A", &format!("birlestir {id}")] {
        project.typed(&["publish", &id], wrong).exits(3).says("not the phrase");
    }
    let redirect = || drop(project.sh("git remote set-url origin ../other.git"));
    project.typed_after(&["publish", &id], &format!("onayla {id}"), redirect).exits(3).says("has changed");
    assert_eq!(project.sh("git -C ../other.git for-each-ref; git remote set-url origin ../o/r.git"), "");
    assert_eq!(pushed(&project), "");

    publish(&project, &id).exits(0).says("Pushing…").says("was pushed");
    assert_eq!(pushed(&project), format!("takim/{id} {commit}"));
    assert!(!project.shared("hooked").exists());
    assert_eq!(project.takim(&["publish", &id, "--json"]).exits(0).json()["state"], "verified");

    project.sh(&format!("git -C ../o/r.git branch -D takim/{id}"));
    project.takim(&["publish", &id]).exits(3);
    assert_eq!(pushed(&project), "");
}

#[test]
fn promise_1_a_job_cannot_publish_and_has_no_login_to_do_it_with() {
    let mut project = Project::new();
    project.env.extend(["GH_TOKEN", "SSH_AUTH_SOCK"].map(|name| (name.into(), "made-up-login".into())));
    let id = verified(&project);
    let repo = project.repo.display();
    project.worker(&format!("env > $SHARED/env; cd {repo}; {TAKIM} publish {id} 2> $SHARED/said; true"));
    project.wait(&project.started(&[("B", "b")]));
    assert!(project.sh("cat $SHARED/said").contains("a job cannot approve"));
    assert!(!project.sh("cat $SHARED/env").contains("made-up-login"));
    assert_eq!(pushed(&project), "");
}

#[test]
fn a_task_of_an_ended_run_is_published_from_the_console() {
    let project = Project::new();
    let id = verified(&project);
    project.takim(&["abort", &id]).exits(0);
    project.wait(&id).exits(1);
    let mut console = Console::open(&project);
    console.shows(&id[10..]).types(":publish A\r").shows("To approve, type:  onayla A");
    assert_eq!(pushed(&project), "");
    console.types("ONAYLA A\r").shows("publish: done").types("q").ends_well();
    let status = project.status(&id);
    assert_eq!(pushed(&project), format!("takim/{id}-A {}", status["tasks"][0]["commit"].as_str().unwrap()));
    assert_eq!(status["state"], "aborted");
    assert_eq!(status["published"][0]["publication"]["task"], "A");
}

#[test]
fn a_remote_that_has_other_commits_or_refuses_is_left_as_it_is() {
    let project = Project::new();
    let id = verified(&project);
    project.sh(&format!("git push -q origin $(git commit-tree -m Theirs main^{{tree}}):refs/heads/takim/{id}"));
    project.sh("git config remote.origin.push '+refs/heads/*:refs/heads/*'");
    let theirs = pushed(&project);
    publish(&project, &id).exits(1).says("never forces");
    project.write("../o/r.git/hooks/pre-receive", "#!/bin/sh\necho Frozen; exit 1").sh("chmod +x ../o/r.git/hooks/*");
    project.typed(&["publish", &id, "A"], "onayla A").exits(1).says("origin refused").says("Frozen");
    assert_eq!(pushed(&project), theirs);
    project.takim(&["publish", &id, "--remote", "nowhere"]).exits(1).says("no remote nowhere");
}

#[test]
fn promise_9_a_remote_that_wants_a_password_ends_the_push_and_a_login_is_never_kept() {
    let project = Project::new();
    let id = verified(&project);
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = server.server_addr();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let challenge: tiny_http::Header = "WWW-Authenticate: Basic realm=\"git\"".parse().unwrap();
            let _ = request.respond(tiny_http::Response::empty(401).with_header(challenge));
        }
    });
    for login in ["", "owner:made-up-password@"] {
        project.sh(&format!("git remote set-url origin http://{login}{address}/r.git"));
        let ran = publish(&project, &id).exits(1).says("takim answers no prompt");
        assert!(!ran.out.contains("made-up-password"));
    }
    assert_eq!(project.sh("grep -rls made-up-password $TAKIM_HOME || true"), "");
}

#[test]
#[ignore = "needs sshd"]
fn promise_9_a_remote_that_wants_an_ssh_password_ends_the_push_with_no_prompt() {
    let project = Project::new();
    let id = verified(&project);
    let _server =
        crate::ssh::Server::with(&project, "Match All\nPasswordAuthentication yes\nPubkeyAuthentication no\n");
    // Left to itself, this ssh would ask on the terminal where the phrase is typed.
    project.sh("sed -i /BatchMode/d ../ssh_config; git remote set-url origin box:r.git
         git config core.sshCommand \"ssh -F $(realpath ../ssh_config)\"");
    let ran = publish(&project, &id).exits(1).says("Permission denied (password)").says("takim answers no prompt");
    assert!(!ran.out.contains("password:"), "{}", ran.out);
}

#[test]
#[ignore = "needs git-lfs"]
fn large_files_go_with_the_commit() {
    let project = Project::new();
    project.sh("git lfs install --skip-repo; git init -q --bare ../o/r.git; git remote add origin file://$(realpath ../o/r.git)");
    project.write("b/.gitattributes", "*.bin filter=lfs -text\n").write("b/big.bin", "big").commit("Add a large file");
    let id = project.worker("echo new >> a/file").started(&[("A", "a")]);
    project.wait(&id).exits(0);
    publish(&project, &id).exits(0);
    assert_eq!(project.sh("find ../o/r.git/lfs/objects -type f -exec cat {} +"), "big");
}

#[test]
fn promise_9_a_remote_that_never_answers_is_given_up() {
    let project = Project::new();
    let id = verified(project.configure("[limits]\ngit = '20s'").commit("Limit git"));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    project.sh(&format!("git remote set-url origin git://{}/r.git", silent.local_addr().unwrap()));
    publish(&project, &id).exits(1).says("git push did not finish");
}
