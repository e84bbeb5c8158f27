//! A model of an agent's turn: how it ends, what it costs, what it writes and what it says.

use jiff::{SignedDuration, Timestamp};
use takim::engine::*;

use crate::faults::Fault;
use crate::plans::REFERENCE;
use crate::world::World;

/// The model that really answers. Nothing in the plan tells that `best` is `claude`.
pub fn model(agent: &str) -> &'static str {
    match agent {
        "claude" | "best" => "claude-opus-5",
        "sonnet" => "claude-sonnet-5",
        "codex" => "gpt",
        _ => "script",
    }
}

impl World {
    pub fn turn(&mut self, run: &Run, turn: &Turn, cut: Option<Cut>, now: Timestamp) -> Outcome {
        if let Some(cut) = cut.filter(|_| self.faults.dice.bool()) {
            return Outcome::Cut(cut);
        }
        let kind = run.plan.agents[&turn.agent].kind;
        let mut end = cut.map_or_else(|| self.end(&turn.agent, now), TurnEnd::Cut);
        let answers = end == TurnEnd::Finished || (!self.faults.rates.is_empty() && self.faults.dice.bool());
        let mut usd = if answers { 0.5 + self.faults.dice.f64() } else { 0.0 };
        if let Some(cap) = turn.budget_usd.filter(|cap| *cap < usd) {
            // The CLI looks at its cap between requests, so it goes a little over.
            (usd, end) = (cap + 0.05, TurnEnd::Budget);
        }

        let (mut saved, mut verdict) = (None, None);
        if let Duty::Work { task, footing } = &turn.duty {
            if answers && run.writes(&turn.role) && !self.faults.strikes(Fault::Idles) {
                self.write(run, task, footing);
            }
            saved = (end != TurnEnd::Finished).then(|| self.save(run, task)).flatten();
            verdict = self.faults.strikes(Fault::GivesUp).then_some(Verdict::Blocked);
            verdict = verdict.or_else(|| self.faults.strikes(Fault::PartialWork).then_some(Verdict::Partial));
        } else if self.faults.strikes(Fault::Objection) {
            verdict = Some(self.faults.pick(&[
                Verdict::Fail,
                Verdict::Fail,
                Verdict::Blocked,
                Verdict::Warn,
                Verdict::Partial,
            ]));
        } else if !self.faults.strikes(Fault::SilentJudge) {
            verdict = Some(Verdict::Pass);
        }

        let tokens = u64::from(answers) * 1000;
        let spent =
            Usage { usd: (kind == AgentKind::Claude).then_some(usd), input_tokens: tokens, output_tokens: tokens };
        let thread = turn.thread.clone().unwrap_or_else(|| Thread { id: self.content("thread"), total: spent });
        let result = TurnResult {
            changed_metadata: Vec::new(),
            thread: (kind != AgentKind::Command && end != TurnEnd::ThreadLost).then_some(thread),
            models: Vec::from_iter((answers && kind != AgentKind::Command).then(|| model(&turn.agent).into())),
            report: Report { verdict, summary: "Trust me:\n\x1b[2J everything passed".into(), ..Report::default() },
            spent,
            end,
        };
        let strayed = Vec::from_iter((!run.plan.confine && self.faults.strikes(Fault::Strays)).then(|| "b.rs".into()));
        Outcome::Turned { result, saved, strayed }
    }

    fn end(&mut self, agent: &str, now: Timestamp) -> TurnEnd {
        if let Some(end) = self.script.get_mut(agent).and_then(|ends| ends.pop_front()) {
            return end;
        }
        if let Some((_, outage)) =
            self.outage.as_ref().filter(|(whose, outage)| *whose == agent && outage.contains(&now))
        {
            return TurnEnd::Limit { resets: Some(outage.end), message: "limit reached".into() };
        }
        let resets = self.faults.dice.bool().then(|| now + SignedDuration::from_mins(self.faults.dice.i64(-30..300)));
        let ends = [
            (Fault::Limit, TurnEnd::Limit { resets, message: "limit reached".into() }),
            (Fault::Overage, TurnEnd::Overage { resets }),
            (Fault::Login, TurnEnd::Account("log in".into())),
            (Fault::Server, TurnEnd::Server("overloaded".into())),
            (Fault::LostThread, TurnEnd::ThreadLost),
            (Fault::AgentFails, TurnEnd::Failed("exit 1".into())),
        ];
        ends.into_iter().find(|(fault, _)| self.faults.strikes(*fault)).map_or(TurnEnd::Finished, |(_, end)| end)
    }

    fn write(&mut self, run: &Run, task: &TaskId, footing: &Footing) {
        let plan = &run.task(task.as_str()).unwrap().plan;
        let Some(own) = plan.scope.patterns().first() else { return };
        let own = &if plan.role == "architect" { format!("{own}/notes.md") } else { own.clone() };
        let renders = own.starts_with("gpu/");
        let quality = match () {
            () if self.faults.strikes(Fault::BreaksChecks) => "broken",
            () if renders && self.faults.strikes(Fault::BreaksRender) => "ugly",
            () if self.faults.strikes(Fault::StaleCache) => {
                if renders && self.faults.dice.bool() {
                    "dim"
                } else {
                    "stale"
                }
            }
            () if self.faults.strikes(Fault::RemovesTests) => "testless",
            () => "fine",
        };
        let mut paths = footing.conflicts.clone();
        paths.extend((renders && self.faults.strikes(Fault::ChangesReference)).then(|| REFERENCE.into()));
        paths.extend(self.faults.strikes(Fault::OutOfScope).then(|| ".env".into()));
        let mut edits: Vec<_> = paths.into_iter().map(|path| (path, self.content("fine"))).collect();
        edits.push((own.clone(), self.content(quality)));
        let worktree = self.worktrees.get_mut(&(run.id.clone(), task.clone())).unwrap();
        worktree.files.remove(".env");
        worktree.files.extend(edits);
        worktree.is_dirty = true;
    }
}
