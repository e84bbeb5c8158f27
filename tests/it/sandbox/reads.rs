//! What a job can and cannot read.

use super::fixture::{BOTH_MODES, SandboxProject};
use crate::project::Project;
use crate::team::APPEND;

const CREDENTIAL_FILES: [&str; 14] = [
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".config/gcloud/credentials.db",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".netrc",
    ".pypirc",
    ".cargo/credentials.toml",
    ".cache/huggingface/token",
    ".mozilla/firefox/profile/logins.json",
    ".local/share/keyrings/login.keyring",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".codex/auth.json.previous",
];

#[test]
fn promise_5_credentials_are_hidden_unless_readable_names_them() {
    for mode in BOTH_MODES {
        let project = Project::new();
        for path in CREDENTIAL_FILES {
            project.write(format!("../home/{path}"), "MARKER credential\n");
        }
        project.write("../dotfiles/kube/config", "MARKER behind a link\n").sh("ln -s ../dotfiles/kube $HOME/.kube");
        project.write("../home/.azure/token", "MARKER allowed\n").write("../home/notes", "MARKER ordinary\n");
        project.write("../home/.npmrc", "registry=https://mirror.invalid/\n//registry.npmjs.org/:_authToken=MARKER\n");
        project.write(".gitignore", ".env\n*.pem\n").write(".env", "MARKER=1\n");
        project.write("a/deploy.pem", "-----BEGIN PRIVATE KEY-----\nMARKER\n").write("ca.pem", "MARKER certificate\n");
        let search = format!("grep -Rhs MARKER $HOME/ $CARGO_HOME/ $TMPDIR/ {}/ | sort", project.repo.display());
        project.write("../search.sh", &search);
        let script = format!("sh {}/search.sh", project.root.path().display());
        project.configure(&format!("checks = ['{script} > $SHARED/check']\n[sandbox]\nreadable = ['~/.azure']"));
        project.commit("Configure");
        project.worker(&format!("{script} > $SHARED/worker; cp $NPM_CONFIG_USERCONFIG $SHARED/npmrc; {APPEND}"));
        let owner = SandboxProject::new(project, mode);
        owner.run_task().exits(0);
        for job in ["worker", "check"] {
            assert_eq!(owner.read_shared(job), "MARKER allowed\nMARKER certificate\nMARKER ordinary\n", "{mode:?}");
        }
        assert_eq!(owner.read_shared("npmrc"), "registry=https://mirror.invalid/\n");
    }
}

#[test]
fn promise_5_a_check_cannot_read_other_worktrees_or_other_state() {
    for mode in BOTH_MODES {
        let mut project = Project::new();
        project.write("../takim/other-0123abcd/runs/private/.env", "MARKER=other repository\n");
        project.write(".gitignore", "ignored\n");
        project.configure(
            "checks = ['echo MARKER own > ignored; grep -D skip -rahs ^MARKER $STATE | sort -u > $SHARED/found']",
        );
        project.commit("Configure").worker(&format!("echo MARKER worker | tee ignored; {APPEND}"));
        project.env.insert("STATE".into(), project.env["TAKIM_HOME"].clone());
        let owner = SandboxProject::new(project, mode);
        owner.run_task().exits(0);
        assert_eq!(owner.read_shared("found"), "MARKER own\n", "{mode:?}");
    }
}

#[test]
fn installed_browsers_and_models_are_found_and_others_can_be_added() {
    for mode in BOTH_MODES {
        let project = Project::new();
        let assets = ["ms-playwright/chromium-1/chrome", "huggingface/hub/models--a--b/refs/main"];
        for asset in assets {
            project.write(format!("../home/.cache/{asset}"), "installed\n");
        }
        let script = format!("(cd $XDG_CACHE_HOME && cat {} && mkdir -p ms-playwright/chromium-2)", assets.join(" "));
        project.configure(&format!("checks = ['{script} > $SHARED/check']")).commit("Configure");
        project.worker(&format!("{script} > $SHARED/worker && {APPEND}"));
        let owner = SandboxProject::new(project, mode);
        owner.run_task().exits(0);
        assert_eq!(owner.read_shared("worker") + &owner.read_shared("check"), "installed\n".repeat(4), "{mode:?}");
        assert_eq!(owner.run_shell("ls $HOME/.cache/ms-playwright").out, "chromium-1\n");
    }
}

#[test]
fn a_takeover_and_a_gpu_command_run_in_the_sandbox() {
    for mode in BOTH_MODES {
        let project = Project::new();
        project.write("../home/.ssh/key", "hidden\n").write("../home/notes", "ordinary\n");
        let read_files = "takim gpu run -- cat $HOME/.ssh/key $HOME/notes";
        project.worker(&format!("{read_files} > $SHARED/worker; exit 1"));
        let owner = SandboxProject::new(project, mode);
        owner.run_task().exits(4);
        let run_id = owner.run_shell("ls $TAKIM_HOME/*/runs").out.trim().to_owned();
        let input = format!("{read_files} > $SHARED/takeover; echo edit >> a/file; exit");
        owner.run_on_terminal(&format!("takim takeover {run_id} A"), "Opening", &input);
        owner.run_shell("takim wait").exits(0);
        assert_eq!(owner.read_shared("worker") + &owner.read_shared("takeover"), "ordinary\n".repeat(2), "{mode:?}");
    }
}
