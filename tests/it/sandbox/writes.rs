//! Modes, timestamps and shared memory outside a job's directories.

use takim::platform::sandbox::SandboxMode;

use super::fixture::{BOTH_MODES, SandboxProject};
use crate::project::Project;
use crate::team::APPEND;

const PRINT_METADATA: &str = "stat -c '%n %a %Y' b b/file takim.toml .git/hooks $HOME/.ssh/key $HOME/.gitconfig";

fn create_project_that_changes_metadata(mode: SandboxMode) -> SandboxProject {
    let project = Project::new();
    project.write("../home/.ssh/key", "made-up key\n").sh("chmod 600 $HOME/.ssh/key");
    let checkout = project.repo.display().to_string();
    project.configure("checks = ['touch -c -d 2001-01-01 $HOME/.gitconfig; true']").commit("Configure");
    project.worker(&format!("chmod -R 777 {checkout}/b {checkout}/.git/hooks $HOME/.ssh; chmod 700 a && {APPEND}"));
    SandboxProject::new(project, mode)
}

#[test]
fn promise_5_modes_and_timestamps_cannot_change_with_namespaces() {
    let owner = create_project_that_changes_metadata(SandboxMode::Namespaces);
    let metadata_before = owner.run_shell(PRINT_METADATA).exits(0).out;
    let standup = owner.run_task().exits(0).out;
    assert_eq!(owner.run_shell(PRINT_METADATA).out, metadata_before);
    assert!(!standup.contains("Your files changed"), "{standup}");
}

#[test]
fn promise_5_changed_modes_and_timestamps_are_reported_without_namespaces() {
    let owner = create_project_that_changes_metadata(SandboxMode::LandlockOnly);
    owner.run_task().exits(0);
    let standup = owner.run_shell("takim standup").says("Your files changed while A ran");
    standup
        .says(".ssh/key (mode 600 became 777)")
        .says("repo/b (mode ")
        .says(".gitconfig (modification time set back)");
}

#[test]
fn promise_5_shared_memory_works_and_is_private_with_namespaces() {
    for mode in BOTH_MODES {
        let segment = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
        let path = segment.path().display();
        let project = Project::new();
        let use_own_segment = format!("echo own > {path}.job && cat {path}.job > $SHARED/own && rm {path}.job");
        project.worker(&format!("ls {path} > $SHARED/visible; {use_own_segment} && {APPEND}"));
        let owner = SandboxProject::new(project, mode);
        owner.run_task().exits(0);
        assert_eq!(owner.read_shared("own"), "own\n");
        assert_eq!(owner.read_shared("visible").is_empty(), mode == SandboxMode::Namespaces);
    }
}
