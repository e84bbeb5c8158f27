//! What the plan, `doctor` and a failure say about the sandbox.

use takim::platform::sandbox::SandboxMode;

use super::fixture::{BOTH_MODES, SandboxProject};
use crate::project::Project;
use crate::team::APPEND;

#[test]
fn the_plan_and_doctor_state_the_mode_and_its_gaps() {
    for mode in BOTH_MODES {
        let owner = SandboxProject::new(Project::new(), mode);
        let plan = owner.run_shell("takim plan ../plan.toml").exits(0).says("your credential stores").out;
        let doctor = owner.run_shell("takim doctor").says("refused a write").out;
        let is_landlock_only = mode == SandboxMode::LandlockOnly;
        assert_eq!(doctor.contains("namespaces work"), !is_landlock_only, "{doctor}");
        for report in [plan, doctor] {
            assert_eq!(report.contains("modes and timestamps"), is_landlock_only, "{report}");
        }
    }
}

#[test]
fn a_failure_names_the_hidden_path_and_the_line_that_allows_it() {
    for mode in BOTH_MODES {
        let project = Project::new();
        project.write("../home/.aws/config", "[default]\n");
        project.configure("setup = 'cat $HOME/.aws/config'").commit("Configure").worker(APPEND);
        let owner = SandboxProject::new(project, mode);
        owner.run_task().exits(4).says("The sandbox hides").says(r#"`readable = ["~/.aws"]`"#);
    }
}

#[test]
fn consent_shows_every_sandbox_setting() {
    let project = Project::new();
    let settings = "readable = ['~/.aws']\nsecrets = ['NPM_TOKEN']\nhost_ports = [5432]\nnetwork = 'host'";
    project.configure(&format!("[sandbox]\n{settings}")).commit("Configure");
    let run_id = project.plan(&[("A", "a")]);
    let prompt = project.typed(&["start", &run_id], "no").says("home/.aws, which does not exist");
    prompt.says("NPM_TOKEN").says("5432").says("all your local services");
}

#[test]
fn readable_cannot_name_the_state_directory() {
    let project = Project::new();
    project.configure("[sandbox]\nreadable = ['../takim']").commit("Configure");
    project.write("../plan.toml", "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Change a'\n");
    project.takim(&["plan", "../plan.toml"]).exits(2).says("holds the state of every run");
}
