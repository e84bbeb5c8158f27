//! The tasks of an unattended run, side by side: starting them within the caps, signing them off, mending failures.

use std::collections::HashSet;

use super::flow::*;
use super::worker::Call;
use super::*;

impl<'a> Context<'a> {
    /// Takes every task as far as the merge queue. Passes once none has anything to do. `order` are those that may
    /// begin now, best first.
    pub fn crew(&self, shift: &Shift, order: &[&'a Task]) -> Flow<()> {
        let (run, mut all) = (self.run, Together::default());
        let is_fix = |task: &Task| matches!(&task.stage, Stage::Open(round) if round.role == "fixer");
        let takes_seat = |task: &Task| !task.plan.is_chore() || is_fix(task);
        let seated = |fixers: bool| {
            let at_work =
                |task: &&Task| if matches!(task.stage, Stage::Open(_)) { run.has_begun(task) } else { task.is_seated };
            run.tasks.iter().filter(at_work).filter(|task| takes_seat(task) && is_fix(task) == fixers).count()
        };
        let has_room = [seated(false) < shift.implementers, seated(true) < shift.fixers];

        for task in run.tasks.iter().filter(|task| !task.steps.is_empty() || task.plan.is_chore()) {
            let has_seat = !takes_seat(task) || run.has_begun(task) || has_room[usize::from(is_fix(task))];
            all.add(self.for_task(task, self.next_stage(task, has_seat)))?;
        }
        if has_room[0]
            && let Some(task) = self.first_free(order)
        {
            all.add(self.for_task(task, self.next_stage(task, true)))?;
        }
        all.finish()
    }

    /// The first whose dependencies have landed, and whose files no task under way expects to touch.
    fn first_free(&self, order: &[&'a Task]) -> Option<&'a Task> {
        let tasks = || self.run.tasks.iter();
        let landed: HashSet<&TaskId> = tasks().filter(|task| task.landed).map(Task::id).collect();
        let taken: HashSet<&String> = tasks()
            .filter(|task| task.is_under_way())
            .filter_map(|task| task.plan.spec())
            .flat_map(|spec| &spec.files)
            .collect();
        let is_free = |spec: &SpecTask| {
            spec.waits_for.iter().all(|id| landed.contains(id)) && !spec.files.iter().any(|file| taken.contains(file))
        };
        order.iter().copied().find(|task| task.is_unstarted() && task.plan.spec().is_none_or(is_free))
    }

    fn next_stage(&self, task: &'a Task, has_seat: bool) -> Flow<Option<Stage>> {
        let run = self.run;
        let is_late = run.is_out_of_time(task);
        let is_running = run.steps_of(task).any(Step::is_running);
        let unfinished = |why: &str| Ok(Some(Stage::Left(why.to_owned())));
        match &task.stage {
            Stage::Open(round) if round.hands != Hands::Worker => self.assigned_round(task, round).map(Some),
            Stage::Open(_) if is_late => self.put_aside(task).map(Some),
            Stage::Open(round) if has_seat => self.assigned_round(task, round).map(Some),
            // Whoever has the seat is waited for.
            Stage::Open(_) => Ok(None),
            _ if is_running && (is_late || !matches!(task.stage, Stage::Ready | Stage::Failed(_))) => Err(Halt::busy()),
            // The next task gets the worktree, and with it a warm build cache.
            _ if task.is_seated && !is_running => Err(self.begin(Action::Vacate { task: task.id().clone() })),
            _ if task.is_seated => Err(Halt::busy()),
            Stage::Ready if task.plan.is_chore() => self.survey(task).map(|()| Some(Stage::Queued)),
            Stage::Ready if is_late && run.plan.pull_requests().is_some() && run.review(task).is_some() => {
                unfinished("its work is reviewed, but did not pass CI in time")
            }
            Stage::Ready if is_late => unfinished("its work is finished, but was not signed off in time"),
            Stage::Ready => match self.measure_task_tests(task)? {
                None => self.review_and_qa(task).and_then(|stage| self.with_ci(task, stage)).map(Some),
                failed => Ok(failed),
            },
            Stage::Queued
                if let Some(lost) =
                    run.list_unlanded_prerequisites(task).iter().find(|other| !other.is_under_way()) =>
            {
                unfinished(&format!("it builds on {}, which came off the run branch", lost.id()))
            }
            // A requeued task had landed in time.
            Stage::Queued if is_late && !task.plan.is_chore() && !task.is_requeued && !run.is_landing() => {
                unfinished("its work is signed off, but was not verified in time")
            }
            Stage::Failed(cause) if is_late => Ok(Some(Stage::Held(cause.clone()))),
            Stage::Failed(cause) => self.mend(task, cause).map(Some),
            _ => Ok(None),
        }
    }

    /// Commits what a stopped worker left to the task's branch, where the next run finds it.
    fn put_aside(&self, task: &'a Task) -> Flow<Stage> {
        let steps = || self.run.steps_of(task).filter(|step| step.id >= task.since);
        let is_collect = |step: &&Step| matches!(step.action, Action::Collect { .. });
        if self.run.steps_of(task).any(|step| step.is_running() && !is_collect(&step)) {
            return Err(Halt::busy());
        }
        if let Some(footing) =
            task.footing.as_ref().filter(|_| task.is_seated && steps().any(|step| step.turn().is_some()))
        {
            let collect = || Action::Collect { task: task.id().clone(), footing: footing.clone() };
            if let (_, Outcome::Rejected { violations, .. }) = self.need(steps().filter(is_collect), collect)? {
                return Ok(Stage::Held(Cause::Rejected(violations.clone())));
            }
        }
        Ok(Stage::Left("auto-stopped at the end of the run".into()))
    }

    /// The specs as an architect left them become tasks at once, and their files land with the next candidate.
    fn survey(&self, task: &'a Task) -> Flow<()> {
        let Some(commit) = task.commit.clone().filter(|_| task.plan.role == "architect") else { return Ok(()) };
        let action = Action::Survey { task: task.id().clone(), commit };
        let earlier = self.run.steps_of(task).filter(|step| step.id >= task.since && step.action == action);
        self.need(earlier, || action.clone()).map(drop)
    }

    /// Before the queue and not after it: a review costs minutes, and a verification may cost hours of the one GPU.
    pub fn sign_off(&self, task: &'a Task, role: &'a str) -> Flow<Stage> {
        let Some(commit) = &task.commit else { return Ok(Stage::Left("it has no commit".into())) };
        let unless_accepted =
            |cause: Cause, stage: fn(Cause) -> Stage| (!self.run.has_accepted(task, &cause)).then(|| stage(cause));
        let duty = Duty::Review { task: task.id().clone(), commit: commit.clone() };
        let is_review = |step: &&Step| {
            step.turn().is_some_and(|turn| turn.role == role && matches!(turn.duty, Duty::Review { .. }))
        };
        let counts = |step: &&Step| step.id >= task.retried && step.turn().is_some_and(|turn| turn.duty == duty);
        let (turns, before) = self.run.steps_of(task).filter(is_review).partition(counts);
        let objection = match self.judge(role, duty.clone(), turns, before)? {
            None => unless_accepted(Cause::NoReviewer, Stage::Held),
            Some(turn) => match turn.result().and_then(|result| result.report.verdict) {
                Some(Verdict::Pass) => None,
                Some(Verdict::Warn) if role != "reviewer" => None,
                Some(Verdict::Fail | Verdict::Warn | Verdict::Partial) => {
                    unless_accepted(Cause::Verdict(turn.id), Stage::Failed)
                }
                // A fixer could do nothing with silence, and `blocked` asks for the owner.
                Some(Verdict::Blocked) | None => unless_accepted(Cause::Verdict(turn.id), Stage::Held),
            },
        };
        let weakenings = self.run.get_weakenings(task);
        let weakens =
            || unless_accepted(Cause::Weakened(weakenings.to_vec()), Stage::Held).filter(|_| !weakenings.is_empty());
        Ok(objection.or_else(weakens).unwrap_or(Stage::Queued))
    }

    /// Finds the cause, asks the architect if the failure repeats, and then picks a fixer or the owner.
    fn mend(&self, task: &'a Task, cause: &'a Cause) -> Flow<Stage> {
        let (run, held) = (self.run, Ok(Stage::Held(cause.clone())));
        let Some(commit) = task.commit.clone().filter(|_| !task.plan.is_chore()) else { return held };
        let duty = Duty::Consult { task: task.id().clone(), commit: commit.clone(), failure: Box::new(cause.clone()) };
        if matches!(cause, Cause::Checks(_) | Cause::Hardware(_)) {
            let role = "gate-failure-reviewer";
            self.consult(task, &duty, role, self.judges(role).next().unwrap_or(&task.plan.agent))?;
        }

        let signatures: Vec<Option<String>> = task.failures.iter().map(|failure| run.signature(failure)).collect();
        let times =
            signatures.iter().filter(|signature| signature.is_some() && Some(*signature) == signatures.last()).count();
        let architect = run.plan.overnight().filter(|rules| rules.architect).map(|rules| &rules.shift.agent);
        let is_hopeless = match (times, architect) {
            (..=1, _) => false,
            _ if run.plan.night().is_some() => false,
            (2, Some(default)) => {
                let agent = run.role("architect").ok().and_then(|role| role.agent.as_ref()).unwrap_or(default);
                let advice = self.consult(task, &duty, "architect", agent)?.and_then(|turn| run.step(turn).result());
                advice.is_none_or(|advice| advice.report.verdict == Some(Verdict::Blocked))
            }
            _ => true,
        };
        if is_hopeless || task.failures.len() > run.plan.limits.fixes as usize || run.is_beyond_a_fixer(cause) {
            return held;
        }
        Ok(Stage::Open(Round::new("fixer", Start::Merge(commit), Some(cause))))
    }

    /// Advice is not evidence, so it may come from a model that wrote the work, and the task goes on without it.
    fn consult(&self, task: &'a Task, duty: &Duty, role: &'a str, agent: &'a str) -> Flow<Option<StepId>> {
        let is_own = |step: &&Step| step.id >= task.since && step.turn().is_some_and(|turn| turn.duty == *duty);
        let (turns, before) = self.run.thread_of(task, role).partition(is_own);
        let fallback = self.run.role(role).ok().and_then(|role| role.fallback.as_deref());
        optional(self.finish(Call {
            duty: duty.clone(),
            role,
            agents: [agent].into_iter().chain(fallback).collect(),
            turns,
            before,
        }))
    }
}

impl Run {
    /// Whether the task's present stage has a step yet.
    pub(super) fn has_begun(&self, task: &Task) -> bool {
        task.steps.last().is_some_and(|step| *step >= task.since)
    }

    /// The turns whose thread a turn in `role` on `task` may take up. The architect has one for the whole night.
    pub(super) fn thread_of<'a>(&'a self, task: &'a Task, role: &'a str) -> impl Iterator<Item = &'a Step> {
        let keeps_one_thread = self.plan.shift().is_some() && matches!(role, "architect" | "docs-scribe");
        let (all, own) = if keeps_one_thread { (&self.steps[..], &[][..]) } else { (&[][..], &task.steps[..]) };
        all.iter()
            .chain(own.iter().map(|id| self.step(*id)))
            .filter(move |step| step.turn().is_some_and(|turn| turn.role == role))
    }

    /// What two failures share if they are the same one. Times, counts and addresses differ from run to run.
    fn signature(&self, cause: &Cause) -> Option<String> {
        let said = |step: StepId| self.step(step).result().map(|result| result.report.summary.clone());
        let text = match cause {
            Cause::Verdict(step) | Cause::Hardware(HardwareHold { look: Some(step), .. }) => said(*step)?,
            Cause::Checks(step) | Cause::Hardware(HardwareHold { gate: step, .. }) => {
                let evidence = self.step(*step).evidence()?;
                format!("{:?} {}", evidence.failure, evidence.tail)
            }
            Cause::Ci(step) => {
                self.step(*step).ci()?.failed.iter().map(|(name, log)| format!("{name} {log} ")).collect()
            }
            _ => return None,
        };
        Some(
            text.split_whitespace()
                .filter(|word| !word.contains(|c: char| c.is_ascii_digit()) && !word.contains("takim-"))
                .collect(),
        )
    }

    /// A gate that the base fails too is not the task's to fix, and new references are for the owner to judge.
    fn is_beyond_a_fixer(&self, cause: &Cause) -> bool {
        let Cause::Hardware(hold) = cause else { return false };
        let evidence = |step: StepId| self.step(step).evidence();
        hold.on_base.and_then(evidence).is_some_and(|base| base.failure.is_some())
            || evidence(hold.gate).is_some_and(|gate| !gate.changed_references.is_empty())
    }
}
