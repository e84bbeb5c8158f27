//! takim's own bookkeeping after a pass: each branch's log, and one commit with the backlog and the cards.

use std::path::Path;

use super::Carrier;
use super::run_branch::{check_landed_work, open_run_branch};
use crate::engine::*;
use crate::error::{Error, Result};
use crate::git::{self, BOOKKEEPING};
use crate::plan::backlog::{Backlog, Section};
use crate::plan::night::{self, LANDED};
use crate::standup::{card, pass};
use crate::text;

/// A trailer that names the stage of a task that a commit logs, so that a repeat after a crash logs nothing twice.
const LOGS: &str = "Takim-Logs";

impl Carrier {
    pub(super) fn keep_books(&self, step: StepId, tasks: &[TaskId]) -> Result<Outcome> {
        let (run, rules, repository) = (&*self.run, self.night()?, &self.git.repository);
        let date = night::date(rules, run.step(step).began);
        let mut branch = open_run_branch(self)?;
        branch.remove(&[])?;
        if let Some(outcome) = check_landed_work(self, &branch.tip.id, &[])? {
            return Ok(outcome);
        }
        // With the owner's latest edits taken in first, the backlog's lines do not conflict with them later.
        branch.take_in_base()?;
        let (from, earlier) = (branch.tip.clone(), repository.log(&[&branch.base.id], &branch.tip.id)?);

        let mut backlog = night::backlog(repository, &from.tree, &rules.backlog);
        let mut cards = repository.content(from.tree.as_str(), Path::new(CARDS))?;
        let (mut gaps, mut trailers, mut subjects) = (Vec::new(), String::new(), Vec::new());
        for task in tasks.iter().map(|id| run.task(id.as_str())) {
            let task = task?;
            let (Some(assignment), Some(rest)) = (task.plan.assignment(), run.rest_of(task)) else { continue };
            let mark = format!("{} {} {}", run.id, task.id(), task.since);
            if earlier.iter().any(|commit| commit.trailers(LOGS).any(|it| it == mark)) {
                continue;
            }
            let mut card = pass::card(run, task, assignment, rest, &date);
            let mut entry = pass::log_entry(run, task, assignment, rest, &date);
            let said = card.verdicts.iter_mut().chain(&mut entry.quotes).map(|(_, said)| said);
            said.for_each(|said| *said = self.without_secrets(said));
            let logged = self.log_on_branch(task, &entry, &mark, &branch.base);
            let edited = match &mut backlog {
                Ok(backlog) => self.edit(backlog, task, assignment, rest, &date).map_err(|error| error.message),
                Err(error) => Err(error.message.clone()),
            };
            let logged = match logged {
                Err(error) if error.message.contains(git::KILLED) || *self.site.stop.borrow() => return Err(error),
                logged => logged.map_err(|error: Error| error.message),
            };
            for (file, why) in [(BRANCH_LOG, logged.err()), (&rules.backlog, edited.err())] {
                let Some(gap) = why.map(|why| format!("{file} was not updated: {why}")) else { continue };
                card.verdicts.push(("takim".into(), gap.clone()));
                gaps.push((task.id().clone(), gap));
            }
            cards = Some(card::add(cards.as_deref(), &card));

            trailers += &format!("{LOGS}: {mark}\n");
            if let Some(code) = run.code_of(task).filter(|_| rest == Rest::Landed) {
                trailers += &format!("{LANDED}: {code}\n");
            }
            subjects.push(format!("{} ({})", task.id(), rest.name()));
        }

        if !subjects.is_empty() {
            let backlog = backlog.ok().map(|backlog| backlog.to_bytes());
            let files = [(Path::new(&rules.backlog), backlog.as_deref()), (Path::new(CARDS), cards.as_deref())];
            let subject = text::one_line(&format!("docs(agent): update log after {}", subjects.join(", ")), 120);
            let message = git::task_message(&run.id, &TaskId::new(BOOKKEEPING), &subject) + &trailers;
            branch.rewrite(&Vec::from_iter(files.into_iter().filter(|(_, bytes)| bytes.is_some())), &message)?;
        }
        branch.publish()?;
        Ok(Outcome::Logged(Books { from: from.tree, to: branch.tip, gaps }))
    }

    /// An agent's words go into git here, and no screen comes after.
    fn without_secrets(&self, said: &str) -> String {
        let (mask, never) = (self.mask(), |_: &[u8]| false);
        let said = mask.apply(said);
        mask.find_new(said.as_bytes(), never)
            .map_or(said.into_owned(), |what| format!("(left out, since it holds {what})"))
    }

    /// A branch that never got any code begins at `start`.
    fn log_on_branch(&self, task: &Task, entry: &night::log::Entry, mark: &str, start: &Commit) -> Result<()> {
        let name = self.run.branch_of(task);
        let branch = self.git.lasting(&name)?;
        match &branch {
            Some(it) if self.git.repository.commit(&it.tip.id)?.trailers(LOGS).any(|it| it == mark) => return Ok(()),
            None if self.run.code_of(task).is_some() => return Err(Error::failed(format!("{name} was deleted"))),
            _ => {}
        }
        let mut log = branch.as_ref().and_then(|it| it.log.clone()).unwrap_or_else(|| b"# Agent log\n".to_vec());
        log.extend(entry.to_markdown().as_bytes());
        let subject = format!("docs(agent): log {}", task.id());
        let message = format!("{}{LOGS}: {mark}\n", git::task_message(&self.run.id, task.id(), &subject));
        self.git.put_log(&name, branch.as_ref(), start, &log, &message)
    }

    fn edit(&self, backlog: &mut Backlog, task: &Task, assignment: &Assignment, rest: Rest, date: &str) -> Result<()> {
        let (branch, purpose) = (&assignment.branch, assignment.purpose);
        let why = self.without_secrets(&pass::reason(&self.run, task));
        if rest == Rest::ChangesRequested {
            return backlog.add(Section::Bugs, &format!("Changes requested on {branch}\n{why}")).map(drop);
        }
        let Some(key) = &assignment.item else { return Ok(()) };
        let code = self.run.code_of(task).map_or("", CommitId::short);
        let home = if purpose == Purpose::Feature { Section::Queue } else { Section::Bugs };
        let (to, note) = match (rest, purpose) {
            (Rest::Landed, _) => (Section::Completed, format!("{branch}, {date}, {code}, landed")),
            (Rest::Built, Purpose::Amend) => (Section::Completed, format!("{branch}, {date}, {code}")),
            (Rest::Built, _) => (Section::Completed, format!("{branch}, {date}, {code}, awaits review")),
            (_, Purpose::Review) if task.stage == Stage::Dropped => {
                (Section::Queue, format!("{branch}, {date}, blocked: {why}"))
            }
            (_, Purpose::Review) => return Ok(()),
            (Rest::Blocked, _) => (home, format!("{branch}, {date}, blocked: {}", text::one_line(&why, 200))),
            (_, Purpose::Feature) => (Section::InProgress, format!("{branch}, {date}, {}", rest.name())),
            _ => (home, format!("{branch}, {date}, {}", rest.name())),
        };
        backlog.move_item(key, to, to == home, Some(&note))
    }
}
