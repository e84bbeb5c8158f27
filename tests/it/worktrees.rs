//! Worktrees: reusing them, seeding them, building in them under confinement, and removing them.

use crate::project::*;

fn worktree(project: &Project, id: &str) -> String {
    project.status(id)["tasks"][0]["worktree"].as_str().unwrap().to_owned()
}

#[test]
fn a_reused_worktree_keeps_its_build_cache_and_nothing_else_of_the_last_task() {
    let leave = "mkdir build; echo warm > build/cache; echo x | tee a/file a/new b/stray notes.log; rm b/file; exit 1";
    let project = Project::set_up("", leave);
    project.write(".gitignore", "build/\n*.log\n").commit("Ignore");
    let first = project.started(&[("A", "a")]);
    project.wait(&first).exits(4);
    project.takim(&["abort", &first]).exits(0);

    project.worker("(git status --porcelain --ignored; cat build/cache a/file b/file) > $SHARED/seen; echo y > a/file");
    let second = project.started(&[("B", "a")]);
    project.wait(&second).exits(0);
    assert_eq!(worktree(&project, &first), worktree(&project, &second));
    assert_eq!(project.sign("seen"), "!! build/\nwarm\na\nb\n");
    assert_eq!(project.saved_file(&first, "b/stray"), "x");
}

#[test]
fn promise_6_what_the_owner_does_in_a_released_worktree_is_saved_before_reuse_or_cleanup() {
    for is_reused in [true, false] {
        let project = Project::set_up("", "echo $TAKIM_RUN > a/file");
        let id = project.started(&[("A", "a")]);
        project.see_merged(&id);
        let folder = worktree(&project, &id);
        project.sh(&format!("cd {folder}; echo committed > b/file; git commit -qam Mine; echo loose > b/new"));
        if is_reused {
            project.see_merged(&project.started(&[("A", "a")]));
        } else {
            project.takim(&["cleanup", &id]).exits(0);
        }
        assert!(!std::fs::exists(format!("{folder}/b/new")).unwrap());
        assert_eq!(project.sh("git log --glob=refs/takim/saved --format=%s --grep Mine"), "Mine");
        project.sh("git grep -q loose $(git for-each-ref --format='%(refname)' refs/takim/saved)");
    }
}

#[test]
fn a_reused_worktree_has_the_tasks_files_even_if_a_look_at_it_finds_nothing_changed() {
    let owners = ["touch -d yesterday a/file", "echo mine > b/app.db; git commit -qam Mine"];
    for in_the_worktree in owners {
        let project = Project::set_up("", "cat a/file b/app.db > $SHARED/seen; echo $TAKIM_RUN > a/file");
        project.write("b/app.db", "data\n").commit("Data");
        let id = project.started(&[("A", "a")]);
        project.see_merged(&id);
        project.sh(&format!("cd {}; {in_the_worktree}", worktree(&project, &id)));
        project.write("a/file", "newer\n").commit("Go on");
        project.wait(&project.started(&[("A", "a")])).exits(0);
        assert_eq!(project.sign("seen"), "newer\ndata\n");
    }
}

#[test]
fn promise_6_an_edit_in_a_released_worktree_is_seen_though_it_keeps_its_size_and_date() {
    let project = Project::set_up("", "cat b/file > $SHARED/seen; echo $TAKIM_RUN > a/file");
    let id = project.started(&[("A", "a")]);
    project.see_merged(&id);
    let folder = worktree(&project, &id);
    project.sh(&format!("grep -q tree {folder}.settled"));
    project.sh(&format!("cd {folder}; touch -r b/file ../date; echo x 1<> b/file; touch -r ../date b/file"));
    project.see_merged(&project.started(&[("A", "a")]));
    assert_eq!(project.sign("seen"), "b\n");
    assert_eq!(project.sh("git show $(git for-each-ref --format='%(refname)' refs/takim/saved):b/file"), "x");
}

#[test]
fn an_untouched_worktree_passes_on_no_empty_folder_and_no_cache_that_is_ignored_no_more() {
    for (leaves, ignored) in [("mkdir b/empty", "build/\n"), ("true", "")] {
        let project = Project::set_up("", &format!("mkdir build; echo warm > build/cache; {leaves}; echo x > a/file"));
        project.write(".gitignore", "build/\n").commit("Ignore");
        project.see_merged(&project.started(&[("A", "a")]));
        project.write(".gitignore", ignored).write("b/more", "").commit("Go on");
        project.worker("echo b/* $(ls -d build) > $SHARED/seen; echo y > a/file");
        project.wait(&project.started(&[("A", "a")])).exits(0);
        assert_eq!(project.sign("seen"), if ignored.is_empty() { "b/file b/more\n" } else { "b/file b/more build\n" });
    }
}

#[test]
fn promise_6_cleanup_follows_no_link_and_leaves_the_owners_worktrees() {
    let project = Project::set_up("", "echo work > a/file");
    project.sh("git worktree add -q ../own");
    let id = project.started(&[("A", "a")]);
    project.see_merged(&id);
    project.sh(&format!("rm -r {0}; ln -s $PWD {0}", worktree(&project, &id)));
    project.takim(&["cleanup", &id]).exits(0).says("no longer the worktree that takim made");
    assert_eq!(project.sh("git status --porcelain; cat a/file ../own/a/file"), "work\na");
}

#[test]
fn nothing_of_a_checkout_that_was_cut_short_reaches_the_next_runs_checks() {
    let project = Project::set_up("checks = ['test ! -e a/first']", "echo work | tee a/first > a/slow");
    project.write(".gitattributes", "slow filter=slow\n").commit("Filter");
    project.sh("git config filter.slow.smudge 'touch $SHARED/here; sleep 600'");
    let first = project.started(&[("A", "a")]);
    project.sign("here");
    project.cut_the_power();
    project.sh("git config --unset filter.slow.smudge");
    project.takim(&["abort", &first]).exits(0);
    project.worker("echo work > a/file").see_merged(&project.started(&[("A", "a")]));
    assert_eq!(project.sh("git worktree list | grep -c /checks-"), "1");
}

#[test]
fn included_files_and_what_setup_makes_are_there_for_jobs_and_never_committed() {
    let settings =
        "setup = 'cp a/local a/made; mkdir -p deps; echo x > deps/one'\nchecks = ['cat .env a/local a/made']";
    let project = Project::set_up(settings, "cat .env a/made > /dev/null && echo work | tee deps/two > a/file");
    project.write(".gitignore", ".env\n").write(".worktreeinclude", ".env\na/local\n").commit("Include");
    project.write(".env", "MODE=dev\n").write("a/local", "local\n");
    project.see_merged(&project.started(&[("A", "a")]));
    assert_eq!(project.sh("git diff --name-only main^ main"), "a/file");
    assert_eq!(project.sh("git log --all --oneline -- .env a/local a/made deps"), "");
}

#[test]
fn promise_5_a_refused_write_is_reported_with_its_path_and_the_key_that_allows_it() {
    let (write, idle) = ("echo x > $HOME/outside", "echo work > a/file");
    for (settings, worker) in
        [(String::new(), write), (format!("setup = '{write}'"), idle), (format!("checks = ['{write}']"), idle)]
    {
        let project = Project::set_up(&settings, worker);
        let outside = format!("{}/outside", project.env["HOME"]);
        let id = project.started(&[("A", "a")]);
        project.wait(&id).exits(4).says(&format!("refused a write to {outside}")).says("`writable`");
        assert!(!std::fs::exists(outside).unwrap());
    }
}

fn reach_registries(project: &mut Project) {
    let about = ["CERT", "CA_BUNDLE", "CAINFO", "PROXY", "REGISTR", "INDEX_URL"];
    project.env.extend(std::env::vars().filter(|(name, _)| about.iter().any(|it| name.to_uppercase().contains(it))));
}

/// The worker and the checks both run `build`, with this machine's tools and its way to the registries.
fn builds(files: &[(&str, &str)], build: &str) {
    let mut project =
        Project::set_up(&format!("writable = []\nchecks = [\"{build}\"]"), &format!("{build} && echo work > a/file"));
    reach_registries(&mut project);
    project.env.extend(std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("RUSTUP_")));
    let home = takim::home::of_user().unwrap();
    project.env.entry("RUSTUP_HOME".into()).or_insert(home.join(".rustup").to_str().unwrap().into());
    files.iter().fold(&project, |project, (path, content)| project.write(path, content)).commit("Project");
    project.see_merged(&project.started(&[("A", "a")]));
}

#[test]
#[ignore = "needs cargo and crates.io"]
fn cargo_builds_with_a_dependency_under_confinement() {
    let manifest = "[package]\nname = 'sample'\nedition = '2021'\n[dependencies]\nitoa = '1'\n";
    let main = "fn main() { println!(\"{}\", itoa::Buffer::new().format(1)); }";
    builds(&[("Cargo.toml", manifest), ("src/main.rs", main), (".gitignore", "target\nCargo.lock\n")], "cargo run");
}

#[test]
#[ignore = "needs npm and its registry"]
fn npm_installs_a_dependency_under_confinement() {
    let manifest = r#"{"dependencies": {"ms": "2"}, "scripts": {"test": "node -r ms -e 0"}}"#;
    let files = [("package.json", manifest), (".gitignore", "node_modules\npackage-lock.json\n")];
    builds(&files, "npm install --no-audit && npm test");
}

#[test]
#[ignore = "needs npm and its registry"]
fn pnpm_installs_a_dependency_under_confinement() {
    let files =
        [("package.json", r#"{"dependencies": {"ms": "2"}}"#), (".gitignore", "node_modules\npnpm-lock.yaml\n")];
    builds(&files, "npx --yes pnpm@12.31.0 install && node -r ms -e 0");
}

#[test]
#[ignore = "needs Python with venv, and PyPI"]
fn pip_installs_a_dependency_under_confinement() {
    let build = "/usr/bin/python3 -m venv .venv && .venv/bin/pip install six && .venv/bin/python -c 'import six'";
    builds(&[(".gitignore", ".venv\n")], build);
}

#[test]
#[ignore = "needs Python with venv, and PyPI"]
fn uv_installs_a_dependency_under_confinement() {
    let install_uv = "/usr/bin/python3 -m venv .venv && .venv/bin/pip install uv";
    let build = format!("{install_uv} && .venv/bin/uv pip install six && .venv/bin/python -c 'import six'");
    builds(&[(".gitignore", ".venv\n")], &build);
}

#[test]
fn a_job_finds_the_owners_go_tools_in_a_gopath_of_its_own() {
    let project =
        Project::set_up("checks = ['sh $GOPATH/bin/lint && mkdir -p $GOPATH/pkg/sumdb']", "echo work > a/file");
    project.write("../home/go/bin/lint", "true").see_merged(&project.started(&[("A", "a")]));
    assert_eq!(project.sh("ls $HOME/go"), "bin");
}

#[test]
fn a_workers_file_in_a_folder_that_setup_made_lands_without_the_rest() {
    let project = Project::set_up("setup = 'mkdir a/gen; echo made > a/gen/made'", "echo own > a/gen/own");
    project.see_merged(&project.started(&[("A", "a")]));
    assert_eq!(project.sh("git ls-files a"), "a/file\na/gen/own");
}

#[test]
#[ignore = "needs Python with venv, and PyPI"]
fn promise_2_the_checks_import_the_code_under_test_though_the_checkout_is_installed() {
    // setuptools installs the first with a path file, and the second with an import hook.
    for (folder, install) in [("src", "pip install -qe ."), (".", "pip install -qe ."), ("lib", "true")] {
        let settings = "checks = ['cd b && python3 -c \"import sample\"']";
        let mut project = Project::set_up(settings, &format!("echo 'raise Broken' > {folder}/sample/__init__.py"));
        reach_registries(&mut project);
        let found = format!("[tool.setuptools.packages.find]\nwhere = ['{folder}']\ninclude = ['sample']");
        project.write("pyproject.toml", &format!("[project]\nname = 'sample'\nversion = '1'\n{found}"));
        project.write(format!("{folder}/sample/__init__.py"), "").write(".gitignore", ".venv\n*.egg-info\n");
        project.commit("Package").sh("/usr/bin/python3 -m venv .venv");
        let checkout = project.repo.display().to_string();
        project.env.insert("PATH".into(), format!("{checkout}/.venv/bin:{}", project.env["PATH"]));
        project.env.extend((folder == "lib").then(|| ("PYTHONPATH".into(), format!("{checkout}/lib"))));
        project.sh(&format!("{install}; cd b; python3 -Bc 'import sample'"));
        project.wait(&project.started(&[("A", &format!("{folder}/sample"))])).exits(4).says("Broken");
    }
}
