//! A `takim.toml` that came with a clone runs nothing before the owner has seen its commands.

use crate::project::*;

const SETTINGS: &str = r#"checks = ['touch $SHARED/check']
docs_checks = ['touch $SHARED/docs']
setup = 'touch $SHARED/setup'
notify = 'touch $SHARED/notify'
reviewer = 'own'
[agents.own]
kind = 'claude'
command = ['sh', '-c', 'touch $SHARED/own']
[hardware]
build = 'touch $SHARED/build'
command = 'touch $SHARED/gate'
[places.checks]
kind = 'ssh'
hosts = ['far-host']
[places.hardware]
kind = 'slurm'
partition = 'their-partition'
time = '1h'
[overnight]
precondition = 'touch $SHARED/first'
[[night.targeted]]
paths = ['a']
checks = ['touch $SHARED/targeted']"#;

/// Each of its commands leaves a file in `$SHARED`, and so do `ssh`, `sbatch` and what its git configuration names.
fn cloned() -> Project {
    let mut project = Project::new();
    project.write("specs/pkg1-a.md", "# A\n**Status:** open\n").write("BACKLOG.md", "## Queue\n- Add a thing\n");
    project
        .write(".gitattributes", "* filter=own\n")
        .worker("touch $SHARED/worker")
        .configure(SETTINGS)
        .commit("Set up");
    project.write("../plan.toml", "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Change'\n");
    for program in ["ssh", "sbatch"] {
        project.write(format!("../bin/{program}"), &format!("#!/bin/sh\ntouch $SHARED/{program}; exit 1"));
    }
    project.env.insert("PATH".into(), format!("{}/bin:{}", project.root.path().display(), project.env["PATH"]));
    project.sh("chmod +x ../bin/*; git config filter.own.clean 'touch $SHARED/filter; cat'; git config filter.own.required true
        git config core.fsmonitor 'touch $SHARED/monitor'; touch -d tomorrow a/file specs/* BACKLOG.md");
    project
}

fn ran(project: &Project) -> String {
    project.sh("ls $SHARED | xargs")
}

#[test]
fn planning_shows_every_command_and_runs_none() {
    let project = cloned();
    for (args, own) in
        [(&["plan", "../plan.toml"][..], "/check"), (&["overnight"], "/first"), (&["night"], "/targeted")]
    {
        let mut plan = project.takim(args).exits(0).says(own).says("far-host").says("their-partition");
        for command in ["check", "docs", "setup", "notify", "own", "build", "gate"] {
            plan = plan.says(&format!("touch $SHARED/{command}"));
        }
        plan.says("worker.sh").says(&format!("writable   {}", project.env["SHARED"]));
    }
    project.takim(&["doctor"]).exits(0).says("not contacted");
    assert_eq!(ran(&project), "");
}

#[test]
fn what_would_run_a_command_asks_first_and_refuses_without_a_yes() {
    let project = cloned();
    for args in [&["plan", "--ask", "Tidy"][..], &["doctor", "--rehearse"], &["doctor", "--rehearse", "--quick"]] {
        project.takim(args).exits(3).says("you have not seen");
        project.typed(args, "no").exits(3).says("worker.sh");
    }
    project.typed(&["doctor"], "").exits(0).says("far-host").says("not contacted");
    assert_eq!(ran(&project), "");
    project.agree(&["doctor"]).exits(1);
    assert_eq!(ran(&project), "sbatch ssh");
    project.takim(&["plan", "--ask", "Tidy"]).exits(3);
}

#[test]
fn a_yes_is_remembered_until_a_command_changes() {
    let project = Project::set_up("notify = 'true'", "");
    project.agree(&["doctor", "--rehearse"]).exits(0);
    project.takim(&["doctor", "--rehearse"]).exits(0);
    for changed in ["notify = 'touch $SHARED/new'", "notify = 'true'\nconfine = false"] {
        project.configure(changed).takim(&["doctor", "--rehearse"]).exits(3);
    }
    assert_eq!(ran(&project), "");
}

#[test]
fn a_job_cannot_say_yes() {
    let project = Project::set_up("confine = false\nnotify = 'true'", "");
    let rehearse = format!("cd {}; echo yes | script -qec 'takim doctor --rehearse' /dev/null", project.repo.display());
    let id = project.worker(&format!("{rehearse} > $SHARED/said; echo $? >> $SHARED/said")).started(&[("A", "a")]);
    project.wait(&id);
    assert!(project.sign("said").contains("a job cannot") && project.sign("said").ends_with("3\n"));
    project.takim(&["doctor", "--rehearse"]).exits(3);
}
