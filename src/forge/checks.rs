//! What CI says of one commit: its check runs, its statuses, and the workflows that have yet to make their checks.

use serde::Deserialize;

use super::gh::{Answer, Why};
use super::{GitHub, Pull};
use crate::engine::{CiReport, CommitId, PullRequest};
use crate::error::Error;
use crate::secret::Mask;
use crate::text;

const ACTIONS: &str = "github-actions";
const MOST_LOGS: usize = 3;
const LONGEST_LOG: usize = 6000;

/// A check run, or a suite of them.
#[derive(Deserialize)]
struct Check {
    id: u64,
    #[serde(default)]
    name: String,
    head_sha: CommitId,
    status: Option<String>,
    conclusion: Option<String>,
    app: Option<App>,
    #[serde(default)]
    output: Summary,
    #[serde(default)]
    latest_check_runs_count: u64,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Default, Deserialize)]
struct Summary {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl Check {
    fn is_of_actions(&self) -> bool {
        self.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some(ACTIONS))
    }

    fn state(&self) -> &str {
        self.conclusion.as_deref().filter(|_| self.status.as_deref() == Some("completed")).unwrap_or("pending")
    }
}

impl GitHub {
    /// `wanted` are checks that must be there, besides those that GitHub requires.
    pub fn ci(&self, pull: &PullRequest, commit: &CommitId, wanted: &[String], mask: &Mask) -> Answer<CiReport> {
        let now: Pull = self.gh.get(&self.path(&format!("pulls/{}", pull.number)))?;
        if now.state != "open" && now.merged_at.is_none() {
            return Err(Error::failed(format!("{} was closed", pull.url)).hint("Reopen it there.").into());
        }
        let mut report =
            CiReport { other_head: Some(now.head.sha).filter(|head| head != commit), ..CiReport::default() };
        let at = |what: &str| self.path(&format!("commits/{commit}/{what}"));
        // Suites first: one that ends meanwhile is then still pending, and none of its checks can be missed.
        let mut suites: Vec<Check> = self.gh.list(&at("check-suites"), "check_suites", &[])?;
        let runs: Vec<Check> = self.gh.list(&at("check-runs"), "check_runs", &["filter=latest".into()])?;
        let statuses: Vec<Status> = self.gh.list(&at("status"), "statuses", &[])?;

        // Every installed app gets a suite, which stays queued for good if the app has nothing to run.
        suites.retain(|suite| suite.is_of_actions() && suite.head_sha == *commit);
        for suite in suites.iter().filter(|suite| suite.state() == "pending" || suite.latest_check_runs_count == 0) {
            let said = "It failed before any job began, as when its file is not valid.";
            let state = if suite.state() == "success" { "skipped" } else { suite.state() };
            note(&mut report, "a workflow", state, || Ok(said.into()))?;
        }
        for run in runs.iter().filter(|run| run.head_sha == *commit) {
            note(&mut report, &mask.apply_with_shapes(&run.name), run.state(), || self.log(run, mask))?;
        }
        for Status { context, state, description, target_url } in &statuses {
            note(&mut report, &mask.apply_with_shapes(context), state, || {
                Ok(end(&lines([description, target_url]), mask))
            })?;
        }
        let names = || runs.iter().filter(|run| run.head_sha == *commit).map(|run| &run.name);
        let is_there = |name: &String| names().chain(statuses.iter().map(|it| &it.context)).any(|it| it == name);
        report.missing = pull.required.iter().chain(wanted).filter(|name| !is_there(name)).cloned().collect();
        for names in [&mut report.passed, &mut report.skipped, &mut report.cancelled, &mut report.missing] {
            names.sort();
        }
        report.missing.dedup();
        Ok(report)
    }

    /// The log of a job of GitHub Actions up to its last error, or else what the check says of itself.
    fn log(&self, run: &Check, mask: &Mask) -> Answer<String> {
        let Summary { title, summary, text } = &run.output;
        let log = run.is_of_actions().then(|| self.gh.log(&self.path(&format!("actions/jobs/{}/logs", run.id))));
        let log = match log {
            Some(Ok(log)) => log,
            Some(Err(refusal)) if matches!(refusal.why, Why::Passing(Some(_))) => return Err(refusal),
            Some(Err(refusal)) => {
                let lack = Some(format!("Its log could not be read: {}", refusal.error));
                return Ok(end(&lines([title, summary, text, &lack]), mask));
            }
            None => return Ok(end(&lines([title, summary, text]), mask)),
        };
        let lines: Vec<&str> = log.lines().map(without_time).collect();
        let last = lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(lines.len(), |at| at + 1);
        Ok(end(&lines[..last].join("\n"), mask))
    }
}

/// A state that GitHub adds later is no pass.
fn note(report: &mut CiReport, name: &str, state: &str, log: impl FnOnce() -> Answer<String>) -> Answer<()> {
    let name = text::one_line(name, 100);
    match state {
        "success" => report.passed.push(name),
        "skipped" | "neutral" => report.skipped.push(name),
        "pending" => report.pending.push(name),
        "failure" | "error" | "timed_out" | "startup_failure" => {
            let log = if report.failed.len() < MOST_LOGS { log()? } else { String::new() };
            report.failed.push((name, log));
        }
        _ => report.cancelled.push(name),
    }
    Ok(())
}

fn lines<const N: usize>(parts: [&Option<String>; N]) -> String {
    Vec::from_iter(parts.into_iter().filter_map(Option::as_deref)).join("\n")
}

fn without_time(line: &str) -> &str {
    line.split_once("Z ").filter(|(time, _)| time.len() < 32 && time.contains(':')).map_or(line, |(_, rest)| rest)
}

/// Masked before it is cut, so that no half of a secret is left.
fn end(log: &str, mask: &Mask) -> String {
    let log = text::plain(&mask.apply_with_shapes(log));
    log[log.char_indices().nth_back(LONGEST_LOG).map_or(0, |(at, _)| at)..].to_owned()
}
