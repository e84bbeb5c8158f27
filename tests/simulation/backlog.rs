//! A model of the backlog and of the branches that outlive a run, and what the night playbook's steps do to them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use takim::engine::*;

use crate::faults::Fault;
use crate::plans;
use crate::repository::changes;
use crate::world::World;

#[derive(Default)]
pub struct Backlog {
    pub items: Vec<Item>,
    /// Each task, at each stage that was logged.
    logged: BTreeSet<(RunId, TaskId, StepId)>,
}

pub struct Item {
    /// The file that its work changes, which also names its branch.
    pub file: &'static str,
    /// `None` once there is nothing more to do for it.
    pub due: Option<Purpose>,
    pub code: Option<CommitId>,
    pub authors: Authors,
}

impl Item {
    pub fn new(file: &'static str, due: Purpose) -> Self {
        Self { file, due: Some(due), code: None, authors: Authors::default() }
    }

    fn task(&self, number: usize) -> Option<TaskPlan> {
        let (purpose, from) = (self.due?, self.code.clone());
        let (branch, authors) = (self.file.to_owned(), self.authors.clone());
        let assignment =
            Assignment { purpose, branch, item: None, why: String::new(), seen: from.clone(), from, authors };
        Some(TaskPlan {
            id: TaskId::new(format!("T{number}")),
            role: if purpose == Purpose::Review { "reviewer" } else { "implementer" }.into(),
            origin: Origin::Pass(Box::new(assignment)),
            ..plans::team(&[self.file]).tasks.remove(0)
        })
    }
}

impl World {
    pub fn read(&mut self, run: &Run, failure: Option<StepId>, taken: &[(String, String)]) -> Outcome {
        let red = [Item::new("red.rs", Purpose::Fix)];
        let items = if failure.is_some() { &red[..] } else { &self.backlog.items };
        let of = |purposes: &[Purpose]| {
            let is_free = |item: &&Item| taken.iter().all(|(branch, _)| branch != item.file);
            let due = items.iter().filter(is_free).filter(|item| item.due.is_some_and(|due| purposes.contains(&due)));
            Vec::from_iter(due.zip(run.tasks.len() + 1..).filter_map(|(item, number)| item.task(number)))
        };
        Outcome::Read(Box::new(Agenda {
            bug: of(&[Purpose::Fix, Purpose::Amend]).into_iter().next(),
            reviews: of(&[Purpose::Review]),
            feature: of(&[Purpose::Feature]).into_iter().next(),
            skipped: Vec::new(),
        }))
    }

    pub fn adopt(&mut self, run: &Run, commit: &CommitId, merges: bool) -> Outcome {
        let tip = self.branches[&run.id].clone();
        if self.git.history(commit).any(|files| files.contains_key(".env")) {
            let saved = Saved { reference: "its branch".into(), commit: commit.clone(), private: None };
            let violations = vec![Violation { path: ".env".into(), why: "protected".into() }];
            return Outcome::Rejected { violations, saved };
        }
        match self.git.blend(&tip, commit) {
            _ if !merges => Outcome::Done,
            (_, conflicts) if !conflicts.is_empty() => Outcome::Conflicted(conflicts),
            (files, _) if files == *self.git.files(&tip) => Outcome::Unchanged,
            (files, _) => Outcome::Collected {
                tree: None,
                changes_tests: self.faults.strikes(Fault::ChangesTests),
                progress: WorkProgress::default(),
                ignored: None,
                changes: changes(self.git.files(&tip), &files),
                commit: self.git.commit(files, &[tip, commit.clone()]),
                weakens: Vec::from_iter(
                    self.faults
                        .strikes(Fault::Weakens)
                        .then(|| Violation { path: "test".into(), why: "looser".into() }),
                ),
            },
        }
    }

    pub fn keep_books(&mut self, run: &Run, tasks: &[TaskId]) -> Outcome {
        let mut tip = self.branches[&run.id].clone();
        let from = self.git.tree(&tip);
        for task in tasks.iter().map(|id| run.task(id.as_str()).unwrap()) {
            let Some(rest) = run.rest_of(task) else { continue };
            if !self.backlog.logged.insert((run.id.clone(), task.id().clone(), task.since)) {
                continue;
            }
            tip = self.edit(tip, "BACKLOG.md");
            self.reach(&format!("logged-{}", rest.name()));
            let Some(item) = self.backlog.items.iter_mut().find(|item| item.file == run.branch_of(task)) else {
                continue;
            };
            let Carried { agents, models, .. } = run.carried(task, tip.clone());
            (item.code, item.authors) = (run.code_of(task).cloned(), Authors { agents, models });
            item.due = match rest {
                Rest::Built => Some(Purpose::Review),
                Rest::ChangesRequested => Some(Purpose::Amend),
                Rest::Held | Rest::Stopped => item.due,
                Rest::Landed | Rest::Blocked | Rest::NeedsDiscussion => None,
            };
        }
        self.branches.insert(run.id.clone(), tip.clone());
        Outcome::Logged(Books { from, to: Commit { tree: self.git.tree(&tip), id: tip }, gaps: Vec::new() })
    }

    pub fn is_logged(&self, run: &Run, task: &Task) -> bool {
        self.backlog.logged.contains(&(run.id.clone(), task.id().clone(), task.since))
    }
}

/// The night playbook's own rules.
pub fn may_begin(run: &Run, action: &Action, now: Timestamp) {
    let Some(night) = run.plan.night() else { return };
    match action {
        Action::Read { .. } => {
            assert!(now < run.end.unwrap() && !run.closed, "a pass began after the hard stop");
            assert!(night.repeat || run.tasks.is_empty(), "a second pass began without --repeat");
            assert!(!run.tasks.iter().any(Task::is_under_way), "a pass began before the last one ended");
        }
        Action::Land(landing) => {
            let [id] = &landing.tasks[..] else { panic!("several tasks share one QA") };
            let task = run.task(id.as_str()).unwrap();
            assert!(!task.plan.stays_on_branch() || task.landed, "a feature lands before its code review");
            let has_qa = run.judgement(task, "test-engineer").is_some_and(Step::passes);
            assert!(has_qa || run.accepted.iter().any(|given| given.task == *id), "it lands with no test-engineer");
        }
        _ => {}
    }
}

/// `run` has the event applied.
pub fn note(run: &Run, event: &Event, world: &World) {
    if run.plan.night().is_some() && run.ending.is_none() && matches!(event, Event::Approved { .. } | Event::Closed) {
        let mut begun = run.tasks.iter().filter(|task| !task.steps.is_empty());
        assert!(begun.all(|task| world.is_logged(run, task)), "the night is over, and a task is not in the books");
    }
}
