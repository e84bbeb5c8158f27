//! What the tests showed: their counts, their comparison with the base, and the flaky ones.

use std::collections::BTreeMap;

use super::{Page, Tone};
use crate::engine::{Candidate, Run, Stage, Step, StepId, Task, TestComparison};
use crate::text;

const MAX_LISTED_TEST_COUNT: usize = 10;
const MAX_EXCERPT_LINE_COUNT: usize = 3;

/// Returns the result of the checks on `candidate` in a few lines. It is empty unless they have passed.
pub(super) fn describe_candidate_tests(run: &Run, candidate: &Candidate) -> Page {
    let mut page = Page::default();
    let Some(check) = run.find_check_result(candidate).filter(|check| check.is_good()) else { return page };
    let (tone, checkout) = match (check.is_clean(), run.plan.reuse_build) {
        (true, _) => (Tone::Good, "in a clean checkout"),
        (false, true) => (Tone::Warning, "in a worktree with earlier build output (reuse_build = true)"),
        (false, false) => (Tone::Plain, "in a worktree with earlier build output"),
    };
    let comparison = run.find_comparison(candidate);
    match run.find_full_check(&candidate.commit.tree) {
        Some(full_check) if full_check.get_test_counts().is_some() => {
            page.line(tone, summarize_tests(run, full_check, comparison, checkout));
        }
        Some(_) => {
            page.line(tone, format!("The checks passed {checkout}."));
            page.line(
                Tone::Plain,
                "Their output is not recognised, so tests were not counted and only the diff was inspected.",
            );
        }
        None => page.line(tone, format!("The checks for documentation passed {checkout}.")),
    }
    if !check.is_clean() && !run.plan.reuse_build && !run.state().has_ended() {
        page.line(Tone::Plain, "The checks run in a clean checkout before anything is merged.");
    }
    page
}

/// Returns the comparison of the task's own change, for its reviewer. It is empty if there is none.
pub fn describe_task_tests(run: &Run, task: &Task) -> Page {
    let mut page = Page::default();
    if let Some(step) = run.find_task_comparison(task)
        && let Some(request) = step.get_comparison_request()
    {
        page.line(Tone::Plain, summarize_tests(run, run.step(request.check), Some(step), "with the change"));
        step.get_comparison().into_iter().for_each(|comparison| add_findings(comparison, "The change", &mut page));
    }
    page
}

/// Returns a line such as `412 tests passed in a clean checkout (base: 405). 6 of the 7 new ones fail on the base.`
fn summarize_tests(run: &Run, check: &Step, comparison_step: Option<&Step>, checkout: &str) -> String {
    let counts = check.get_test_counts().unwrap_or_default();
    let baseline = comparison_step.and_then(Step::get_comparison_request).map(|request| run.step(request.baseline));
    let baseline = baseline.and_then(Step::get_test_counts).map(|base| format!(" (base: {})", base.passed));
    let mut sentences =
        vec![format!("{} passed {checkout}{}.", text::count(counts.passed, "test"), baseline.unwrap_or_default())];
    sentences.extend(comparison_step.and_then(Step::get_comparison).and_then(summarize_new_tests));
    if counts.skipped > 0 {
        sentences.push(format!("Skipped: {}.", counts.skipped));
    }
    if counts.failed > 0 {
        sentences.push(format!("Failed, though the checks exit 0: {}.", counts.failed));
    }
    sentences.join(" ")
}

fn summarize_new_tests(comparison: &TestComparison) -> Option<String> {
    let sentence = match (comparison.new_test_count, comparison.new_failing_count) {
        (0, _) => return None,
        (1, None) => "The new one was not run on the base".to_owned(),
        (1, Some(0)) => "The new one does not fail on the base".to_owned(),
        (1, Some(_)) => "The new one fails on the base".to_owned(),
        (new_count, None) => format!("The {new_count} new ones were not run on the base"),
        (new_count, Some(1)) => format!("1 of the {new_count} new ones fails on the base"),
        (new_count, Some(failing_count)) => format!("{failing_count} of the {new_count} new ones fail on the base"),
    };
    Some(match comparison.new_unloadable_count {
        0 => format!("{sentence}."),
        unloadable_count => format!("{sentence}. Failing because they use code that it lacks: {unloadable_count}."),
    })
}

fn add_findings(comparison: &TestComparison, subject: &str, page: &mut Page) {
    for weakening in comparison.weakenings.iter().take(MAX_LISTED_TEST_COUNT) {
        page.line(
            Tone::Warning,
            format!("{subject} weakens a test or check, in {}: {}.", weakening.path, weakening.why),
        );
    }
    if comparison.behaviour_change_count > 0 {
        let listed = &comparison.behaviour_changes[..comparison.behaviour_changes.len().min(MAX_LISTED_TEST_COUNT)];
        page.line(
            Tone::Warning,
            format!(
                "{subject} changes behaviour, so it is never merged automatically. The old and new versions of {} each \
                 fail on the other's code:",
                text::count(comparison.behaviour_change_count, "test")
            ),
        );
        page.quote(&listed.join("\n"));
    }
    if let Some(reason) = &comparison.fallback_reason {
        page.line(Tone::Plain, format!("{subject} was also judged by its diff, because {reason}."));
    }
}

/// Returns what the owner should know about the tests before merging: weakenings, changed behaviour and flaky tests.
pub fn describe_test_warnings(run: &Run) -> Page {
    let mut page = Page::default();
    let finished_tasks = || run.tasks.iter().filter(|task| task.landed || task.stage == Stage::Built);
    for task in finished_tasks() {
        if let Some(comparison) = run.find_task_comparison(task).and_then(Step::get_comparison) {
            add_findings(comparison, task.id().as_str(), &mut page);
        }
    }
    let branch_comparison = run.candidate().and_then(|candidate| run.find_comparison(candidate));
    // With one task, the run branch may be the very tree that was compared before its review.
    let branch_comparison = branch_comparison.filter(|step| step.action.task().is_none());
    if let Some(comparison) = branch_comparison.and_then(Step::get_comparison) {
        add_findings(comparison, "The run branch", &mut page);
    }
    if run.is_suite_too_slow() && finished_tasks().any(|task| task.changes_tests) {
        let timeout = text::duration(run.plan.limits.get_test_comparison_timeout());
        page.line(
            Tone::Plain,
            format!(
                "The suite is too slow for limits.test_comparison ({timeout}), so changed tests were judged by the diff \
                 and were not run against the base's code."
            ),
        );
    }
    add_flaky_tests(run, &mut page);
    page
}

fn add_flaky_tests(run: &Run, page: &mut Page) {
    // By name: whether every flake of it was known without the change, and the last check that it failed.
    let mut flakes: BTreeMap<&str, (bool, Option<StepId>)> = BTreeMap::new();
    for step in &run.steps {
        for test in step.evidence().into_iter().flat_map(|evidence| &evidence.flaky_tests) {
            let is_preexisting = test.is_preexisting && flakes.get(test.name.as_str()).is_none_or(|(known, _)| *known);
            flakes.insert(&test.name, (is_preexisting, step.get_repeated_check()));
        }
    }
    for (name, (is_preexisting, failed_check)) in flakes {
        let attribution = if is_preexisting {
            "It is flaky without this run's changes too."
        } else {
            "The change may have added a race, so it is not merged automatically."
        };
        page.line(Tone::Warning, format!("Flaky: {name} failed, and then passed on the same tree. {attribution}"));
        // Where only the command is known, its output names the test.
        let failure = failed_check.and_then(|id| run.step(id).evidence());
        if let Some(failure) = failure.filter(|failure| failure.ran.last().is_some_and(|result| result.command == name))
        {
            let output = failure.tail.lines().filter(|line| !line.starts_with("$ "));
            page.quote(&output.take(MAX_EXCERPT_LINE_COUNT).collect::<Vec<_>>().join("\n"));
        }
    }
}
