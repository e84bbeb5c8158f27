//! Partial work continues while it makes progress, and never lands.

use takim::engine::MAX_CONTINUATION_COUNT;

use crate::night::{holds as assert_contains, with_backlog};
use crate::overnight::{ALONE, report, specs};
use crate::project::Project;

const DEPENDENT_SPECS: [(&str, &str); 2] = [("pkg1", ""), ("pkg2", "**Depends on:** pkg1")];

/// Returns a command that replaces the Status of the spec `pkg1`.
fn build_status_edit(status: &str) -> String {
    format!(r"sed -i 's/Status:\*\*.*/Status:** {status}/' specs/pkg1-work.md")
}

/// Returns a project whose implementer of `pkg1` runs `script`. The spec `pkg2` depends on `pkg1`.
fn create_project(script: &str) -> Project {
    specs(ALONE, &DEPENDENT_SPECS, &format!("implementer:pkg1) {script};;"))
}

fn read_status_line(project: &Project, run_id: &str) -> String {
    project.sh(&format!("git show takim/{run_id}:specs/pkg1-work.md | grep Status"))
}

#[test]
fn partial_work_without_progress_is_held_and_frees_no_dependant() {
    let partial_reports = [
        report("partial", "Stage 2 remains."),
        report("warn", "Stage 2 remains.") + "; " + &build_status_edit("partial"),
        report("pass", "Finished.") + "; " + &build_status_edit("in progress"),
        build_status_edit("done, except stage 2"),
        r#"printf %s '{"summary": "Stage 2 remains.\nStatus: partial"}' > $TAKIM_REPORT"#.to_owned(),
        format!("if [ $TAKIM_ATTEMPT = 1 ]; then {}; fi", report("partial", "The next round reports nothing.")),
        r#"sed -i "s/Status:.*/Status:** partial $TAKIM_ATTEMPT/" specs/pkg1-work.md"#.to_owned(),
    ];
    for partial_report in partial_reports {
        let project = create_project(&format!("echo one > a/pkg1; {partial_report}"));
        let run_id = project.night(&[]);
        project
            .wait(&run_id)
            .exits(4)
            .says("pkg1: the work is partial, and its last round made no progress")
            .says(&format!("takim retry {run_id} pkg1"));
        assert_eq!(project.states(&run_id), "pkg1 held, pkg2 skipped", "{partial_report}");
        assert_eq!(project.turns(), ["implementer:pkg1", "implementer:pkg1"], "{partial_report}");
        assert_eq!(read_status_line(&project, &run_id), "**Status:** open");
        let task_branch = project.status(&run_id)["tasks"][0]["branch"].as_str().unwrap().to_owned();
        assert_eq!(project.stored(&task_branch, "a/pkg1"), "one");
    }
}

#[test]
fn partial_work_continues_in_its_worktree_and_spends_no_fix() {
    let script = format!(
        "echo $TAKIM_ATTEMPT >> a/pkg1; if [ $TAKIM_ATTEMPT -lt 3 ]; then {}; else {}; fi",
        report("partial", "A stage remains."),
        report("pass", "Every stage is built.")
    );
    let settings = format!("[limits]\nfixes = 0\n{ALONE}");
    let project = specs(&settings, &DEPENDENT_SPECS, &format!("implementer:pkg1) {script};;"));
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(0).says("2 landed").says("Every stage is built.");
    assert_eq!(project.stored(&format!("takim/{run_id}"), "a/pkg1"), "1\n2\n3");
    assert_eq!(project.turns_of("reviewer"), ["pkg1", "pkg2"]);
    let prompt = project.sh("cat $SHARED/implementer-pkg1.prompt");
    assert_contains(&prompt, "The last round left this task partial");
    assert_contains(&prompt, "A stage remains.");
}

#[test]
fn later_pass_supersedes_an_earlier_status_edit() {
    let status_edit = build_status_edit("in progress, stage 2 is open");
    let pass_report = report("pass", "Finished.");
    let later_rounds = [
        format!("echo two >> a/pkg1; {pass_report}"),
        pass_report,
        format!("echo two >> a/pkg1; {}", build_status_edit("open")),
    ];
    for later_round in later_rounds {
        let project = create_project(&format!(
            "if [ $TAKIM_ATTEMPT = 1 ]; then echo one > a/pkg1; {status_edit}; else {later_round}; fi"
        ));
        let run_id = project.night(&[]);
        project.wait(&run_id).exits(0).says("2 landed");
        assert_eq!(project.turns_of("implementer"), ["pkg1", "pkg1", "pkg2"]);
        assert_eq!(read_status_line(&project, &run_id), "**Status:** done");
    }
}

#[test]
fn next_night_continues_held_work_and_ignores_its_earlier_status_edit() {
    let script = format!("echo one > a/pkg1; {}", build_status_edit("partial"));
    let project = specs(ALONE, &[("pkg1", ""), ("pkg2", "")], &format!("implementer:pkg1) {script};;"));
    let first_run_id = project.night(&[]);
    project.wait(&first_run_id).exits(4).says("The worker set the spec's Status to:");
    project.merge(&first_run_id).exits(0);
    assert_contains(&project.stored("main", "specs/pkg1-work.md"), "**Status:** open");

    let second_run_id = project.works("implementer:pkg1) echo two >> a/pkg1;;").night(&[]);
    project.wait(&second_run_id).exits(0).says("1 landed");
    assert_eq!(project.stored(&format!("takim/{second_run_id}"), "a/pkg1"), "one\ntwo");
    assert_eq!(read_status_line(&project, &second_run_id), "**Status:** done");
}

#[test]
fn promise_9_partial_work_is_held_at_the_continuation_limit_and_can_be_retried() {
    let project = Project::new();
    let script = format!("echo $TAKIM_ATTEMPT >> a/file; {}", report("partial", "More remains."));
    let run_id = project.worker(&script).started(&[("A", "a")]);
    let round_count = MAX_CONTINUATION_COUNT + 1;
    project.wait(&run_id).exits(4).says(&format!("still partial after {round_count} rounds")).says("More remains.");
    assert_eq!(project.status(&run_id)["tasks"][0]["attempts"], round_count);
    project.merge(&run_id).exits(1);

    project.worker(&report("pass", "Nothing remains.")).takim(&["retry", &run_id, "A"]).exits(0);
    project.wait(&run_id).exits(0);
    assert_eq!(project.stored(&format!("takim/{run_id}"), "a/file").lines().count(), 1 + round_count);
}

#[test]
fn returning_to_an_earlier_rounds_files_is_not_progress() {
    let project = Project::new();
    let script = format!("echo $((TAKIM_ATTEMPT % 2)) > a/file; {}", report("partial", "Undecided."));
    let run_id = project.worker(&script).started(&[("A", "a")]);
    project.wait(&run_id).exits(4).says("made no progress");
    assert_eq!(project.status(&run_id)["tasks"][0]["attempts"], 3);
}

#[test]
fn partial_fixer_continues_with_the_original_failure() {
    let fixer = format!(
        "fixer:*) echo $TAKIM_ATTEMPT >> a/pkg1; if [ $TAKIM_ATTEMPT = 2 ]; then {}; fi;;",
        report("partial", "One objection remains.")
    );
    let project = specs(&format!("[limits]\nfixes = 1\n{ALONE}"), &[("pkg1", "")], &fixer);
    let review = format!("grep -q 3 a/pkg1 && {} || {}", report("pass", "Fine."), report("fail", "Off by one."));
    let run_id = project.judges(&format!("reviewer:*) {review};;")).night(&[]);
    project.wait(&run_id).exits(0).says("1 landed");
    assert_eq!(project.turns_of("fixer"), ["pkg1", "pkg1"]);
    assert_contains(&project.sh("cat $SHARED/fixer-pkg1.prompt"), "Off by one.");
}

#[test]
fn partial_backlog_item_stays_in_progress_until_a_later_night_completes_it() {
    let project = with_backlog("## Queue\n- [ ] Upload\n", "");
    project.specialist(&format!("echo one > a/upload; {}", report("partial", "Retries remain.")));
    let first_run_id = project.agent_night(&[], 4);
    project.merge(&first_run_id).exits(0);
    assert_contains(&project.section("main", "In Progress"), "Upload");
    assert!(!project.section("main", "Completed").contains("Upload"));
    assert_contains(&project.stored("agent/feat-upload", "agent-log.md"), "Retries remain.");

    project.specialist("echo two >> a/upload");
    let second_run_id = project.agent_night(&[], 0);
    assert_eq!(project.task_states(&second_run_id), "feat-upload built");
    assert_eq!(project.stored("agent/feat-upload", "a/upload"), "one\ntwo");
    assert_contains(&project.section(&format!("takim/{second_run_id}"), "Completed"), "Upload");
}

#[test]
fn judge_that_reports_partial_has_not_passed() {
    let partial_report = report("partial", "I read half of it.");
    let team_project = Project::new();
    let run_id = team_project.worker("echo more >> a/file").judge(&partial_report).started(&[("A", "a")]);
    team_project.wait(&run_id).exits(4).says("I read half of it.");
    team_project.merge(&run_id).exits(1);

    let overnight_project = specs(ALONE, &[("pkg1", "")], "");
    let run_id = overnight_project.judge(&partial_report).night(&[]);
    overnight_project.wait(&run_id).exits(4).says("I read half of it.");
    assert_eq!(overnight_project.states(&run_id), "pkg1 held");
}
