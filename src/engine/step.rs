//! A step is an action, journalled before it is carried out, and the outcome that came of it.

use jiff::Timestamp;

use super::*;

#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub id: StepId,
    pub action: Action,
    pub began: Timestamp,
    pub ended: Option<Timestamp>,
    pub outcome: Option<Outcome>,
}

impl Step {
    /// Its turn, if that is a worker's on a task and not a judge's.
    pub fn work(&self) -> Option<&Turn> {
        self.turn().filter(|turn| matches!(turn.duty, Duty::Work { .. }))
    }

    pub fn is_running(&self) -> bool {
        self.outcome.is_none()
    }

    pub fn turn(&self) -> Option<&Turn> {
        if let Action::Turn(turn) = &self.action { Some(turn) } else { None }
    }

    pub fn result(&self) -> Option<&TurnResult> {
        if let Some(Outcome::Turned { result, .. }) = &self.outcome { Some(result) } else { None }
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        if let Some(Outcome::Tested(evidence)) = &self.outcome { Some(evidence) } else { None }
    }

    pub fn cut(&self) -> Option<Cut> {
        match self.outcome.as_ref()? {
            Outcome::Cut(cut) | Outcome::Turned { result: TurnResult { end: TurnEnd::Cut(cut), .. }, .. } => Some(*cut),
            _ => None,
        }
    }

    /// A judge's verdict. Silence is failure.
    pub fn verdict(&self) -> Option<Verdict> {
        let result = self.result().filter(|result| result.end == TurnEnd::Finished)?;
        Some(result.report.verdict.unwrap_or(Verdict::Fail))
    }

    /// What went wrong in it, as a sentence.
    pub fn trouble(&self) -> String {
        let what = match &self.outcome {
            Some(Outcome::Cut(cut)) => cut.trouble().to_owned(),
            Some(Outcome::Error(message)) => format!("failed: {message}"),
            Some(Outcome::Turned { result, .. })
                if result.end == TurnEnd::Finished
                    && let Some(parse_error) = &result.report.parse_error =>
            {
                format!("left a report that cannot be parsed: {parse_error}")
            }
            Some(Outcome::Turned { result, .. }) => result
                .end
                .trouble()
                .unwrap_or_else(|| format!("reported {}", self.verdict().unwrap_or(Verdict::Fail).name())),
            _ => "failed".into(),
        };
        format!("{} {what}", self.action.name())
    }
}
