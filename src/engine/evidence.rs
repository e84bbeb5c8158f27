//! Which steps count as evidence for a candidate. The rules and the reports both ask here.

use super::*;

impl Run {
    pub fn checks_for(&self, candidate: &Candidate) -> Vec<String> {
        let only_docs = candidate.changes.iter().all(|change| is_documentation(&change.path));
        if only_docs && !self.plan.docs_checks.is_empty() {
            self.plan.docs_checks.clone()
        } else {
            self.plan.full_checks(&candidate.changes)
        }
    }

    pub fn check_steps<'a>(&'a self, candidate: &Candidate) -> impl DoubleEndedIterator<Item = &'a Step> {
        // The queue runs `docs_checks` only on top of a tree that passed, so there a pass of either kind will do.
        let is_queued = self.plan.shift().is_some();
        let (due, full) = (self.checks_for(candidate), self.plan.full_checks(&candidate.changes));
        self.steps[self.rechecked.0..].iter().filter(move |step| {
            matches!(&step.action, Action::Check { commit, commands, .. } if commit.tree == candidate.commit.tree
                && (*commands == due || (is_queued && (step.is_good() || *commands == full))))
        })
    }

    /// A failure counts until the diff changes or the owner retries. Only what came to no verdict yields to a recheck.
    pub fn gate_steps<'a>(&'a self, key: &HardwareKey) -> impl DoubleEndedIterator<Item = &'a Step> {
        self.gate_steps_since(key, self.retried)
    }

    pub(super) fn gate_steps_since<'a>(
        &'a self,
        key: &HardwareKey,
        retried: StepId,
    ) -> impl DoubleEndedIterator<Item = &'a Step> {
        let gates = self.steps.iter().filter_map(|step| match &step.action {
            Action::Hardware { key: Some(tested), .. } => Some((step, tested)),
            _ => None,
        });
        let failed = |gate: &Step| self.has_failed(gate);
        let stuck = gates.clone().rfind(|(step, tested)| {
            step.id >= retried && (tested.tree == key.tree || tested.diff == key.diff) && failed(step)
        });
        let counts = move |(step, tested): &(&Step, &HardwareKey)| match (stuck, step.evidence()) {
            (Some((stuck, _)), _) => step.id == stuck.id,
            (None, Some(_)) => tested.tree == key.tree && !failed(step),
            (None, None) => tested.tree == key.tree && step.id >= self.rechecked.max(retried),
        };
        gates.filter(counts).map(|(step, _)| step)
    }

    /// Whether it is a candidate's hardware gate, and its command, its numbers or a look failed it.
    pub(super) fn has_failed(&self, gate: &Step) -> bool {
        matches!(gate.action, Action::Hardware { key: Some(_), .. })
            && gate.evidence().is_some_and(|evidence| evidence.failure.is_some() || self.objection(gate).is_some())
    }

    /// A look that failed the gate's renders. It stands whoever gave it: asking on until a judge agrees is a retry.
    pub(super) fn objection(&self, gate: &Step) -> Option<&Step> {
        let duty = Duty::Look { gate: gate.id };
        self.steps[gate.id.0..].iter().find(|step| step.objects() && step.turn().is_some_and(|turn| turn.duty == duty))
    }

    /// The judges' turns on a hardware gate, less a model's approval of its own work.
    pub fn turns_on<'a>(&'a self, duty: &Duty) -> impl DoubleEndedIterator<Item = &'a Step> {
        self.all_turns_on(duty).filter(|step| step.objects() || self.is_independent(step))
    }

    /// A verdict on a hardware gate stands for good.
    pub(super) fn all_turns_on<'a>(&'a self, duty: &Duty) -> impl DoubleEndedIterator<Item = &'a Step> {
        self.steps.iter().filter(move |step| {
            step.turn().is_some_and(|turn| turn.duty == *duty)
                && (step.verdict().is_some() || step.is_running() || step.id >= self.rechecked.max(self.retried))
        })
    }

    /// Those of a model that wrote some of the work are left out.
    pub fn verifier_steps<'a>(&'a self, candidate: &Candidate) -> impl DoubleEndedIterator<Item = &'a Step> {
        self.all_verifier_steps(candidate).filter(|step| self.is_independent(step))
    }

    pub(super) fn all_verifier_steps<'a>(&'a self, candidate: &Candidate) -> impl DoubleEndedIterator<Item = &'a Step> {
        self.steps[self.rechecked.max(self.retried).0..].iter().filter(move |step| {
            matches!(step.turn(), Some(Turn { duty: Duty::Verify { commit, base }, .. })
                if commit.tree == candidate.commit.tree && *base == candidate.base)
        })
    }
}

impl Step {
    fn objects(&self) -> bool {
        self.verdict().is_some() && !self.passes()
    }
}
