//! A job's `git push`, and the owner's git credentials.

use super::fixture::{BOTH_MODES, SandboxProject};
use crate::project::Project;
use crate::team::APPEND;

#[test]
fn promise_1_a_job_pushes_only_to_repositories_of_its_own() {
    for mode in BOTH_MODES {
        let project = Project::new();
        // The remotes are writable to jobs, so only the push rules can protect them.
        project.sh("git init -q --bare $SHARED/one.git; git init -q --bare $SHARED/two.git
            git remote add origin file://$SHARED/one.git
            git remote add mirror file://$SHARED/unused.git; git remote set-url --push mirror $SHARED/two.git
            git config --global commit.gpgsign true; git config commit.gpgsign false");
        project.worker(&format!(
            "for remote in origin mirror file://$SHARED/one.git; do
                git push --force $remote HEAD:refs/heads/main 2>> $SHARED/errors
            done
            set -e; git ls-remote origin; {APPEND}
            cd $TMPDIR; git init -q --bare own.git; git clone -q own.git clone; cd clone
            git commit -q --allow-empty -m own; git push -q origin HEAD:main
            git -C ../own.git log --format=%s main > $SHARED/own"
        ));
        let owner = SandboxProject::new(project, mode);
        owner.run_task().exits(0);
        assert_eq!(owner.run_shell("git ls-remote $SHARED/one.git; git ls-remote $SHARED/two.git").exits(0).out, "");
        let errors = owner.read_shared("errors");
        assert_eq!(errors.matches("takim jobs cannot push").count(), 3, "{errors}");
        assert_eq!(owner.read_shared("own"), "own\n");
    }
}

#[test]
fn promise_5_a_job_gets_nothing_from_the_owners_credential_helpers() {
    let request = "printf 'url=https://forge.invalid\\n' | git credential fill";
    for mode in BOTH_MODES {
        let project = Project::new();
        let helper = "!printf \"username=owner\\npassword=made-up\\n\" #";
        project.sh(&format!("git config --global credential.https://forge.invalid.helper '{helper}'"));
        project.worker(&format!("{request} > $SHARED/credential; {APPEND}"));
        let owner = SandboxProject::new(project, mode);
        owner.run_shell(request).says("password=made-up");
        owner.run_task().exits(0);
        assert_eq!(owner.read_shared("credential"), "", "{mode:?}");
    }
}
