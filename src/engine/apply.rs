//! Applying an event to its run. That only records facts; the rules are in `decide`, so that a later takim with other
//! rules still reads an old journal the same way.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::*;

impl Run {
    pub fn apply(&mut self, entry: &Entry) {
        let (at, next) = (entry.at, StepId(self.steps.len()));
        self.is_decided = matches!(entry.event, Event::Stands(_));
        match entry.event.clone() {
            Event::Planned(_) | Event::Publishing(_) => {}
            Event::Published(published) => self.published.push(published),
            Event::StandingPush => self.may_push = true,
            Event::AskedAgain(task) => self.make_ready(&task, at),
            Event::Started(environment) => (self.started, self.environment) = (Some(at), environment),
            Event::Began(action) => {
                if let Some(task) = action.task().and_then(|id| self.task_mut(id)) {
                    task.steps.push(next);
                    task.is_seated |= matches!(action, Action::Prepare { .. });
                }
                self.steps.push(Step { id: next, action, began: at, ended: None, outcome: None });
            }
            Event::Ended { step, outcome } => self.end(step, outcome, at),
            Event::Moved { task, stage } => {
                let is_team = self.plan.shift().is_none();
                if matches!(stage, Stage::ByHand | Stage::Dropped) || (is_team && stage == Stage::Ready) {
                    self.outdate();
                }
                // What lands after this is other work than the owner accepted.
                let has_landed = self.task(task.as_str()).is_ok_and(|task| task.landed);
                if stage == Stage::Dropped || (stage == Stage::ByHand && !has_landed) {
                    self.accepted.retain(|given| given.task != task);
                }
                self.enter(&task, stage);
            }
            Event::Said { task, text, .. } => {
                if let Some(Task { stage: Stage::Open(round), .. }) = self.task_mut(&task) {
                    round.note = Some(round.note.take().map_or(text.clone(), |note| format!("{note}\n\n{text}")));
                }
            }
            Event::Added { task, start } => self.tasks.push(Task::starting(task, start)),
            Event::Split(halves) => {
                halves.iter().flatten().for_each(|task| self.clear(task));
                self.suspects.splice(..0, halves);
                self.queue = next;
            }
            Event::Requeued(task_ids) => {
                for task_id in &task_ids {
                    self.enter(task_id, Stage::Queued);
                    if let Some(task) = self.task_mut(task_id) {
                        task.landed = false;
                        task.is_requeued = true;
                    }
                }
                self.requires_clean_queue = true;
                self.outdate();
            }
            Event::PassedAlone(task) => {
                self.clear(&task);
                self.task_mut(&task).into_iter().for_each(|task| task.passed_alone = true);
            }
            Event::TimeUp => self.time_up = Some(next),
            Event::Closed => self.closed = true,
            Event::StandingApproval => self.is_standing_given = true,
            Event::Merged => {
                self.outdate();
                self.tasks.iter_mut().for_each(|task| task.merged |= task.landed);
            }
            // Saving the worktrees needs nothing from the owner, so it never waits for them.
            Event::Paused(_) if self.ending.is_some() => {}
            Event::Paused(pause) => (self.pause, self.alarm) = (Some(pause), None),
            Event::Resumed { wait, budget_usd } => {
                (self.pause, self.budget_usd) = (None, budget_usd.or(self.budget_usd));
                self.resumed = if wait { self.resumed } else { Some(at) };
                self.limited.values_mut().for_each(|limited| limited.resume(wait));
                self.asked_again = next;
            }
            Event::Secrets { names, missing } => (self.environment.secrets, self.missing) = (names, missing),
            Event::Rechecked => {
                self.outdate();
                self.rechecked = next;
                // The verifier runs again, and the owner has not seen what it will say.
                self.accepted.retain(|given| given.waiver != Waiver::Verdict || given.base.is_none());
            }
            Event::Retried { task: id, round } => {
                // A candidate in the queue may be hours into its verification, and has nothing to do with this task.
                let (queue, is_late) = (self.queue, self.is_late(at));
                self.outdate();
                (self.queue, self.retried) = (queue, next);
                // What has landed by `kabul` stays on the run branch, and only the hardware gate is asked again.
                let has_landed = self.task(id.as_str()).is_ok_and(|task| task.landed);
                let stands = |given: &Acceptance| has_landed && given.waiver != Waiver::HardwareFailure;
                self.accepted.retain(|given| given.base.is_none() && (given.task != id || stands(given)));
                self.enter(&id, Stage::Open(round));
                if let Some(task) = self.task_mut(&id) {
                    (task.retried, task.failures, task.is_overtime) = (next, Vec::new(), is_late);
                }
            }
            // The move may be the run's own, and only that step's outcome can tell.
            Event::Outdated if self.running().any(|step| matches!(step.action, Action::Advance { .. })) => {}
            Event::Outdated => self.outdate(),
            Event::Approved { commit, base, is_standing } => {
                (self.approval, self.refusal) = (Some(Approval { commit, base, since: next, is_standing }), None);
            }
            Event::MergeRefused(why) => (self.approval, self.refusal) = (None, Some(why)),
            Event::Accepted(acceptance) => {
                if acceptance.base.is_none() {
                    self.make_ready(&acceptance.task, at);
                }
                self.accepted.push(acceptance);
            }
            Event::Ending { state, reason } => (self.ending, self.pause) = (Some((state, reason)), None),
            Event::Stands(standing) => {
                self.ended = standing.state.has_ended().then_some(at);
                self.standing = standing;
            }
            Event::Cleaned => {
                self.cleaned = true;
                self.tasks.iter_mut().for_each(|task| task.worktree = None);
            }
        }
    }

    fn end(&mut self, id: StepId, outcome: Outcome, at: Timestamp) {
        let Some(step) = self.steps.get_mut(id.0) else { return };
        for task in &mut self.tasks {
            if step.action.task() == Some(task.id()) {
                task.note(&outcome);
                task.is_seated &= !matches!(step.action, Action::Vacate { .. });
            }
            if let Outcome::Released { saved } = &outcome
                && let Some((_, saved)) = saved.iter().find(|(id, _)| id == task.id())
            {
                task.saved = Some(saved.clone());
            }
        }
        (step.ended, step.outcome) = (Some(at), Some(outcome));
        Limited::note(&mut self.limited, step, at);
        if step.alarm().is_some() {
            self.alarm = Some(id);
        }
        match (step.action.clone(), step.outcome.clone()) {
            (_, Some(Outcome::OpenUntil(end))) => self.end = Some(end),
            (_, Some(Outcome::Surveyed(specs))) => self.take_up(specs),
            (_, Some(Outcome::Logged(_))) => self.outdate(),
            (_, Some(Outcome::RemovedFromBase(tasks))) => {
                self.mark_removed_from_base(&tasks);
                self.outdate();
            }
            (Action::Land(landing), Some(Outcome::Done)) => {
                for id_landed in &landing.tasks {
                    let Some(task) = self.task_mut(id_landed).filter(|task| task.stage == Stage::Queued) else {
                        continue;
                    };
                    (task.landing, task.merged) = (Some(id), false);
                    self.enter(id_landed, Stage::Landed);
                }
                self.outdate();
            }
            _ => {}
        }
    }

    fn enter(&mut self, id: &TaskId, stage: Stage) {
        let next = StepId(self.steps.len());
        let is_waiting = self.task(id.as_str()).is_ok_and(|task| self.awaited_by(task).next().is_some());
        let Some(task) = self.task_mut(id) else { return };
        let was_queued = task.stage == Stage::Queued;
        task.enter(stage, next);
        task.was_waiting = is_waiting && task.steps.is_empty() && matches!(task.stage, Stage::Left(_));
        if was_queued && self.on_trial().contains(&id) {
            self.queue = next;
        }
        self.clear(id);
    }

    /// It is no suspect any more.
    fn clear(&mut self, id: &TaskId) {
        self.suspects.iter_mut().for_each(|suspects| suspects.retain(|suspect| suspect != id));
        self.suspects.retain(|suspects| !suspects.is_empty());
    }

    /// At the owner's word, so the night's end does not stop it.
    fn make_ready(&mut self, id: &TaskId, at: Timestamp) {
        let is_late = self.is_late(at);
        self.enter(id, Stage::Ready);
        self.task_mut(id).into_iter().for_each(|task| task.is_overtime = is_late);
    }

    /// Specs that have not begun become what the architect made of them, and new ones join them.
    fn take_up(&mut self, specs: Vec<TaskPlan>) {
        let is_untouched =
            |task: &Task| task.steps.is_empty() && task.plan.spec().is_some() && task.stage != Stage::Dropped;
        let mut fresh: BTreeMap<&TaskId, &TaskPlan> = specs.iter().map(|spec| (&spec.id, spec)).collect();
        for task in &mut self.tasks {
            match (fresh.remove(task.id()), is_untouched(task)) {
                (Some(spec), true) => *task = Task::new(spec.clone()),
                (None, true) => task.stage = Stage::Left("the architect closed its spec".into()),
                _ => {}
            }
        }
        self.tasks.extend(specs.iter().filter(|spec| fresh.contains_key(&spec.id)).cloned().map(Task::new));
    }

    fn is_late(&self, at: Timestamp) -> bool {
        self.closed || self.time_up.is_some() || self.hours().is_some_and(|(_, end)| at >= end)
    }

    fn outdate(&mut self) {
        (self.fresh, self.approval, self.refusal) = (StepId(self.steps.len()), None, None);
        self.queue = self.fresh;
    }

    fn task_mut(&mut self, id: &TaskId) -> Option<&mut Task> {
        self.tasks.iter_mut().find(|task| task.id() == id)
    }
}

impl Step {
    pub(super) fn alarm(&self) -> Option<Pause> {
        match &self.outcome {
            Some(Outcome::Turned { strayed, .. }) if !strayed.is_empty() => Some(Pause::Strayed(strayed.clone())),
            _ => (self.cut() == Some(Cut::DiskFull)).then_some(Pause::DiskFull),
        }
    }
}
