//! The real agent CLIs and package managers, in both modes, with an empty `[sandbox]` and credentials to hide.

use super::fixture::{BOTH_MODES, SandboxProject};
use crate::model::{Login, Model, Step};
use crate::project::Project;
use crate::team::APPEND;

/// Files that tools read unasked, and that must not stop them when hidden.
fn write_made_up_credentials(project: &Project) {
    project.write("../home/.netrc", "machine forge.invalid login owner password made-up\n");
    project.write("../home/.npmrc", "//registry.invalid/:_authToken=made-up\n");
    project.write("../home/.cargo/credentials.toml", "[registry]\ntoken = 'made-up'\n");
    project.write("../home/.claude.json", "{}\n").write("../home/.aws/credentials", "[default]\n");
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn claude_code_and_codex_complete_a_run() {
    for mode in BOTH_MODES {
        for agent in ["claude", "codex"] {
            let mut project = Project::new();
            let model = Model::start();
            project.env.extend(model.environment(project.root.path(), Login::ApiKey));
            write_made_up_credentials(&project);
            project.configure(&format!("agent = '{agent}'\nchecks = ['test -e a/new']")).commit("Configure");
            model.script("Change a", [Step::shell("cat $HOME/.netrc > a/new; true"), Step::text("Done.")]);
            let owner = SandboxProject::new(project, mode);
            owner.run_task().exits(0);
            let new_file =
                owner.run_shell("git show $(git branch --list 'takim/*' --format='%(refname)' | head -1):a/new");
            assert_eq!(new_file.exits(0).out, "", "{mode:?} {agent}");
        }
    }
}

#[test]
#[ignore = "needs cargo, npm, Python with venv, and their registries"]
fn cargo_npm_and_pip_install_dependencies() {
    let build = "cargo fetch && cargo check && npm install --no-audit && /usr/bin/python3 -m venv .venv && .venv/bin/pip install six";
    let setting_names = ["CERT", "CA_BUNDLE", "CAINFO", "PROXY", "REGISTR", "INDEX_URL", "RUSTUP_"];
    let is_needed = |name: &str| name == "PATH" || setting_names.iter().any(|part| name.to_uppercase().contains(part));
    for mode in BOTH_MODES {
        let mut project = Project::new();
        let rustup_home = takim::home::of_user().unwrap().join(".rustup");
        project.env.insert("RUSTUP_HOME".into(), rustup_home.to_str().unwrap().into());
        project.env.extend(std::env::vars().filter(|(name, _)| is_needed(name)));
        write_made_up_credentials(&project);
        project.write("Cargo.toml", "[package]\nname = 'sample'\nedition = '2024'\n[dependencies]\nitoa = '1'\n");
        project
            .write("src/lib.rs", "pub use itoa::Buffer;\n")
            .write("package.json", r#"{"dependencies": {"ms": "2"}}"#);
        project.write(".gitignore", "target\nCargo.lock\nnode_modules\npackage-lock.json\n.venv\n");
        project.configure(&format!("checks = ['{build}']")).commit("Configure").worker(APPEND);
        SandboxProject::for_current_user(project, mode).run_task().exits(0);
    }
}
