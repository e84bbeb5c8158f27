//! Runs whose `takim.toml` has no `checks`.

use crate::overnight::{ALONE, specs};
use crate::project::Project;

fn remove_checks_key(project: &Project) {
    project.sh("sed -i /^checks/d takim.toml");
    project.commit("Use the detected checks");
}

#[test]
fn an_unattended_plan_without_checks_is_refused_unless_the_list_is_explicitly_empty() {
    let project = specs(ALONE, &[("pkg1", "")], "");
    project.write("BACKLOG.md", "## Bugs\n- [ ] Fix it\n");
    remove_checks_key(&project);
    for playbook in ["overnight", "night"] {
        project.takim(&[playbook]).exits(2).says("an unattended run needs checks").says("checks = []");
    }
    project.configure("checks = []").commit("Allow unchecked work");
    for playbook in ["overnight", "night"] {
        project.takim(&[playbook]).exits(0).says("No checks will run");
    }
}

#[test]
fn a_change_that_breaks_a_nested_project_fails_its_detected_check() {
    let project = Project::set_up("", "echo broken > a/file");
    project.write("a/Makefile", "test:\n\t! grep broken file\n");
    remove_checks_key(&project);
    project.wait(&project.started(&[("A", "a")])).exits(4).says("`(cd a && make test)` exited with 2");
}

#[test]
fn a_detected_venv_does_not_see_the_user_site_packages() {
    let project = Project::new();
    project.write("tests/test_app.py", "").commit("Add a test");
    project.sh("site=$(python3 -m site --user-site); mkdir -p $site; touch $site/undeclared.py");
    project.sh("python3 -c 'import undeclared'");
    let setup = takim::plan::detect_commands(&project.repo).setup.unwrap();
    // The installation of pytest needs a package index, so only the venv is created.
    let (create_venv, _) = setup.split_once(" && ").unwrap();
    project.sh(&format!("{create_venv} --without-pip"));
    let output = project.sh(".venv/bin/python -c 'import undeclared' 2>&1 || true");
    assert!(output.contains("ModuleNotFoundError"), "{output}");
}
