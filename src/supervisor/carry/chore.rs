//! What the architect and the scribe are told about the night so far.

use std::fmt::Write;
use std::path::PathBuf;

use super::Carrier;
use crate::engine::*;
use crate::standup;

const RECENT_STANDUPS: usize = 3;

impl Carrier {
    pub(super) fn chore_brief(&self, chore: Chore) -> String {
        let Some(rules) = self.run.plan.overnight() else { return String::new() };
        let (specs, pages) = (&rules.specs, rules.status_pages.join(", "));
        let how = format!(
            "A spec is one Markdown file in {specs}/ whose name starts with a new id, in the style of the others, with \
             `**Status:** open`, `**Depends on:**`, its acceptance criteria and the files that it will touch. Leave alone \
             the specs that are being worked on, and those left out by --only, --skip or an earlier run."
        );
        let mut text = match chore {
            Chore::Survey => format!(
                "Read the project's status pages ({}), its roadmap, the specs and the recent standups. Pick the two to four \
                 most valuable packages that can run now, best first. You may write or refresh specs and research notes; new \
                 open specs run tonight{}. {how} Changing nothing is fine. End your report with one line: `Picks: ID, ID`.",
                if pages.is_empty() { "if it has any" } else { &pages },
                if rules.only.is_empty() { "" } else { " only if the owner named them" },
            ),
            Chore::FollowUps => format!(
                "It is last call. Write a spec for each follow-up that tonight's work calls for, and for what kept a task \
                 from landing. They run on a later night. {how} Changing nothing is fine."
            ),
            Chore::Scribe => {
                format!("Bring {pages} up to date with the tasks that landed, and no others. Changing nothing is fine.")
            }
        };
        text.push_str("\n\nThe specs that are not done, and where each stands:\n");
        for task in self.run.tasks_of_work() {
            let why = match &task.stage {
                Stage::Left(why) => format!(": {why}"),
                Stage::Held(cause) => format!(": {}", standup::explain(&self.run, cause).0),
                _ => String::new(),
            };
            let _ = writeln!(text, "- {} ({}) is {}{why}", task.id(), task.plan.goal, self.run.task_state(task));
        }
        for path in self.list_recent_standups() {
            let _ = write!(text, "\nA recent standup: {}", path.display());
        }
        text
    }

    /// Returns the files outside the worktree that the prompt of `duty` tells the agent to read.
    pub(super) fn list_referenced_paths(&self, duty: &Duty) -> Vec<PathBuf> {
        let Duty::Work { task, .. } = duty else { return Vec::new() };
        let is_chore = self.run.task(task.as_str()).is_ok_and(|task| matches!(task.plan.origin, Origin::Chore(_)));
        if is_chore { self.list_recent_standups() } else { Vec::new() }
    }

    /// Returns the newest saved Markdown standups, newest first.
    fn list_recent_standups(&self) -> Vec<PathBuf> {
        let mut standups = crate::files::walk(&self.home.standups());
        standups.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        standups.sort();
        standups.into_iter().rev().take(RECENT_STANDUPS).collect()
    }
}
