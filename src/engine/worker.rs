//! Seeing an agent through to the end of a duty: through limits, lost jobs, server errors and the budget.

use jiff::SignedDuration;

use super::flow::*;
use super::*;

const MOST_SERVER_RETRIES: usize = 3;
const MOST_FRESH_THREADS: usize = 3;
const MAX_LOGIN_RETRY_COUNT: usize = 10;
const MOST_BUDGET_SHARES: usize = 20;

pub(super) struct Call<'a> {
    pub duty: Duty,
    pub role: &'a str,
    /// The agent, and then its fallback.
    pub agents: Vec<&'a str>,
    /// The turns taken for this call so far.
    pub turns: Vec<&'a Step>,
    /// Turns of earlier calls, whose thread may be taken up.
    pub before: Vec<&'a Step>,
}

impl<'a> Context<'a> {
    /// The turn that finished the duty.
    pub fn finish(&self, call: Call<'a>) -> Flow<&'a Step> {
        if let Some(last) = call.turns.last()
            && self.is_finished(last, &call.turns)?
        {
            return Ok(last);
        }
        let agent = self.free_agent(&call)?;
        let mut all: Vec<&Step> = call.before.iter().chain(&call.turns).copied().collect();
        all.sort_by_key(|step| step.id);
        // A thread takes one turn at a time.
        if all.iter().any(|step| step.is_running()) {
            return Err(Halt::busy());
        }
        let thread = all
            .iter()
            .rev()
            .filter(|step| step.turn().is_some_and(|turn| turn.agent == agent && turn.role == call.role))
            .filter_map(|step| step.result())
            .take_while(|result| result.end != TurnEnd::ThreadLost)
            .find_map(|result| result.thread.clone());
        Err(self.begin(Action::Turn(Turn {
            role: call.role.to_owned(),
            agent: agent.to_owned(),
            thread,
            attempt: all.len() + 1,
            continues: !call.turns.is_empty(),
            budget_usd: rules::require_budget_share(self, agent)?,
            duty: call.duty,
        })))
    }

    /// False if another turn is due now.
    fn is_finished(&self, last: &Step, turns: &[&Step]) -> Flow<bool> {
        let failed = || Halt::hold(Cause::Step(last.id));
        let end = match last.outcome.as_ref().ok_or_else(Halt::busy)? {
            Outcome::Turned { result, .. } => result.end.clone(),
            Outcome::Cut(cut) => TurnEnd::Cut(*cut),
            _ => return Err(failed()),
        };
        let alike = |step: &&&Step| match &end {
            TurnEnd::Cut(cut) => step.cut() == Some(*cut),
            _ => {
                step.result().is_some_and(|result| std::mem::discriminant(&result.end) == std::mem::discriminant(&end))
            }
        };
        let times = turns.iter().filter(alike).count();
        match end {
            TurnEnd::Finished => Ok(true),
            TurnEnd::Limit { .. } | TurnEnd::Overage { .. } | TurnEnd::Account(_) => Ok(false),
            TurnEnd::Cut(Cut::Stopped | Cut::DiskFull) => Ok(false),
            TurnEnd::Cut(Cut::Lost) if times <= MOST_LOSSES => Ok(false),
            TurnEnd::LoginRenewed if times <= MAX_LOGIN_RETRY_COUNT => Ok(false),
            TurnEnd::ThreadLost if times <= MOST_FRESH_THREADS => Ok(false),
            TurnEnd::Budget if times <= MOST_BUDGET_SHARES => Ok(false),
            TurnEnd::Server(_) if times <= MOST_SERVER_RETRIES => {
                let wait = SignedDuration::from_secs(10 << (2 * (times - 1)));
                match last.ended.and_then(|ended| ended.checked_add(wait).ok()) {
                    Some(due) if due > self.now && self.run.pause.is_none() => {
                        Err(Halt::Wait(Wait { busy: true, until: Some(due), holds: Vec::new() }))
                    }
                    _ => Ok(false),
                }
            }
            _ => Err(failed()),
        }
    }

    /// A fallback that has taken over keeps the duty for as long as it can work.
    fn free_agent(&self, call: &Call<'a>) -> Flow<&'a str> {
        let latest = call.turns.last().and_then(|step| step.turn()).map(|turn| turn.agent.as_str());
        let mut agents = call.agents.clone();
        agents.sort_by_key(|agent| Some(*agent) != latest);
        let mut wait = Wait::default();
        for agent in agents {
            let Some(cause) = limit::pause_of(self.state, self.run, agent, self.now) else { return Ok(agent) };
            if let Halt::Wait(paused) = Halt::hold(cause) {
                wait.join(paused);
            }
        }
        Err(match &self.run.pause {
            Some(pause) => Halt::hold(Cause::Paused(pause.clone())),
            None => Halt::Wait(wait),
        })
    }
}
