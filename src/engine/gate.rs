//! Gates: stops that only a typed phrase opens.

use serde::{Deserialize, Serialize};

use super::*;
use crate::error::Error;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub kind: GateKind,
    /// What is shown with it. An approval carries this, and is void if it is no longer the same.
    pub subject: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateKind {
    Start(RunId),
    Merge(RunId),
    Accept(TaskId),
    /// The standing `onayla`.
    Publish(RunId),
}

impl GateKind {
    /// Reads a typed line. The word may be in either case and have its Turkish letters; the id must be exact.
    pub fn parse(line: &str) -> Option<Self> {
        let (word, id) = words(line)?;
        match word.as_str() {
            "baslat" => Some(Self::Start(RunId::new(id))),
            "birlestir" => Some(Self::Merge(RunId::new(id))),
            "onayla" => Some(Self::Publish(RunId::new(id))),
            "kabul" => Some(Self::Accept(TaskId::new(id))),
            _ => None,
        }
    }

    pub fn phrase(&self) -> String {
        match self {
            Self::Start(run) => format!("baslat {run}"),
            Self::Merge(run) => format!("birlestir {run}"),
            Self::Accept(task) => format!("kabul {task}"),
            Self::Publish(run) => format!("onayla {run}"),
        }
    }
}

/// A typed phrase's word, in lower case and without Turkish marks, and its id.
pub(super) fn words(line: &str) -> Option<(String, &str)> {
    let mut words = line.split_whitespace();
    let (word, id, None) = (words.next()?, words.next()?, words.next()) else { return None };
    // `İ` lowers to `i` and a combining dot, and some keyboards send `ş` as `s` and a combining cedilla.
    let word = word.to_lowercase().replace(['\u{307}', '\u{327}'], "").replace('ş', "s").replace('ı', "i");
    Some((word, id))
}

pub fn not_the_phrase(phrase: &str) -> Error {
    Error::gate("that is not the phrase, so nothing was done").hint(format!("It is: {phrase}"))
}

pub fn void_approval() -> Error {
    Error::gate("what you were shown has changed since").hint("Look at it again, then type the phrase again.")
}

impl Run {
    /// The gates that are open to their phrase now.
    pub fn gates(&self) -> Vec<Gate> {
        if self.ending.is_some() || self.approval.is_some() {
            return Vec::new();
        }
        if self.started.is_none() {
            return vec![Gate { kind: GateKind::Start(self.id.clone()), subject: self.plan.hash() }];
        }
        let merge = |subject| Gate { kind: GateKind::Merge(self.id.clone()), subject };
        let publish = || Gate { kind: GateKind::Publish(self.id.clone()), subject: self.plan.hash() };
        let mut gates = Vec::from_iter(self.awaits_standing_push().then(publish));
        match self.candidate() {
            _ if self.awaits_standing_approval() => gates.push(merge(self.plan.hash())),
            Some(candidate) if self.standing.reached == Milestone::Verified && self.pause.is_none() => {
                gates.push(merge(format!("{} onto {}", candidate.commit.id, candidate.base)));
            }
            _ => {}
        }
        let accept = |offer: Acceptance| Gate { subject: format!("{offer:?}"), kind: GateKind::Accept(offer.task) };
        gates.into_iter().chain(self.offers().into_iter().map(accept)).collect()
    }

    /// Whether `birlestir` would now approve ahead whatever the run fully verifies.
    pub fn awaits_standing_approval(&self) -> bool {
        self.is_on_shift() && !self.is_standing_given && self.plan.shift().is_some_and(|shift| shift.auto_merge)
    }

    /// What `kabul` would accept, for each task that it can release.
    pub(super) fn offers(&self) -> Vec<Acceptance> {
        let offer = |cause: &Cause, task: &TaskId| {
            let held = self.task(task.as_str()).ok().filter(|task| matches!(task.stage, Stage::Held(_)));
            let (commit, base) = match held {
                Some(task) => (task.commit.clone()?, None),
                None => self.candidate().map(|it| (it.commit.id.clone(), Some(it.base.clone())))?,
            };
            Some(Acceptance { task: task.clone(), waiver: cause.waiver()?, verdict: cause.verdict(), commit, base })
        };
        self.holds().iter().flat_map(|hold| hold.tasks.iter().filter_map(|task| offer(&hold.cause, task))).collect()
    }

    pub fn gate(&self, kind: &GateKind) -> Option<Gate> {
        self.gates().into_iter().find(|gate| gate.kind == *kind)
    }

    /// The start, standing or merge phrase that is awaited.
    pub fn awaited(&self) -> Option<String> {
        self.gates().iter().find(|gate| !matches!(gate.kind, GateKind::Accept(_))).map(|gate| gate.kind.phrase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_word_is_forgiving_and_the_id_is_not() {
        let merge = Some(GateKind::Merge(RunId::new("R20270102-4f3a")));
        for word in ["birlestir", "birleştir", "BİRLEŞTİR", "BIRLESTIR", "  Birles\u{327}tir "] {
            assert_eq!(GateKind::parse(&format!("{word} R20270102-4f3a \r\n")), merge, "{word}");
        }
        for line in ["birlestir", "birlestir 4f3a", "birlestir R20270102-4f3a now", "merge R20270102-4f3a", "yes", ""] {
            assert_ne!(GateKind::parse(line), merge, "{line}");
        }
    }
}
