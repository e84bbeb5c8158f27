//! What came of a CLI's turn, from its saved events and its own file on the thread.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::event::{Ending, Event};
use super::report::{self, Fields};
use super::{Cli, Saved, Turn, reset, untrusted};
use crate::engine::{Cut, Report, RoleKind, Thread, TurnEnd, TurnResult, Usage};
use crate::{files, text};

/// A final event that reports an error. Nothing in it was written by a model or a tool.
pub struct Failure<'a> {
    pub message: String,
    codes: &'a [String],
    /// When the limit lifts, if the failure is one.
    pub resets: Option<Timestamp>,
}

impl Failure<'_> {
    pub fn is(&self, codes: &[&str]) -> bool {
        self.codes.iter().any(|code| codes.contains(&code.as_str()))
    }

    pub fn limit(&self) -> TurnEnd {
        TurnEnd::Limit { resets: self.resets, message: self.message.clone() }
    }
}

/// A turn's events, folded.
#[derive(Default)]
struct Seen {
    thread: Option<String>,
    models: BTreeSet<String>,
    /// Of the messages seen. It falls short on output, which is counted before a message is complete.
    tokens: Usage,
    last_message: String,
    worked: bool,
    said: String,
    resets: Option<Timestamp>,
    paying: bool,
    error: Option<String>,
    ending: Option<Ending>,
    total: Option<Usage>,
}

impl Seen {
    fn note(&mut self, event: Event) {
        match event {
            // The id goes into file names and command lines.
            Event::Started { thread } if uuid::Uuid::try_parse(thread).is_ok() => {
                self.thread = Some(thread.to_owned());
                self.ending = None;
            }
            Event::Answered { message, model, usage } => {
                if message != self.last_message {
                    message.clone_into(&mut self.last_message);
                    self.tokens = [self.tokens, usage].into_iter().sum();
                }
                self.models.insert(model.to_owned());
                self.error = None;
            }
            Event::Said { text, by_sub_agent: false } => {
                text.clone_into(&mut self.said);
                self.worked = true;
            }
            Event::Called { .. } => self.worked = true,
            Event::UsedUp { resets, paying } => {
                self.resets = resets;
                self.paying |= paying;
            }
            Event::Erred(code) => self.error = Some(code.to_owned()),
            Event::Ended(mut ending) => {
                ending.codes.extend(self.error.take());
                // A CLI that fails before it has loaded the thread reports zeros.
                self.total = ending.total.filter(|total| total.input_tokens > 0).or(self.total);
                self.ending = Some(ending);
            }
            _ => {}
        }
    }
}

pub fn conclude(cli: &Cli, turn: &Turn, exit: Option<i32>, cut: Option<Cut>, now: Timestamp) -> TurnResult {
    let raw = turn.folder.join("raw");
    let mut seen = Seen::default();
    // A job that died early left no file, and so no events.
    let _ = untrusted::each_line(&raw, |line| (cli.parse)(line, &mut |event| seen.note(event)));
    let saved = seen.thread.as_ref().and_then(|id| (cli.recall)(&cli.home(turn.env).ok()?, id));
    let resumed = turn.thread.filter(|thread| seen.thread.as_ref().is_none_or(|id| *id == thread.id));

    // "Resets 3am" is read from when it was said, which may be hours before a supervisor came back to read it.
    let written = raw.metadata().and_then(|raw| raw.modified()).ok().and_then(|at| Timestamp::try_from(at).ok());
    let then = written.map_or(now, |written| written.min(now));
    let resets = seen.resets.or(saved.as_ref().and_then(|saved| saved.resets)).filter(|resets| *resets > then);

    let end = match &seen.ending {
        _ if turn.thread.is_some() && resumed.is_none() => TurnEnd::ThreadLost,
        Some(ending) if !ending.failed => TurnEnd::Finished,
        _ if seen.paying && !turn.agent.overage => TurnEnd::Overage { resets },
        Some(ending) => {
            let message = text::one_line(ending.text.as_ref().unwrap_or(&ending.codes.join(", ")), 500);
            let resets = resets.or_else(|| reset::read(&message, &then.to_zoned_datetime(reset::zone(turn.env))));
            (cli.failure)(&Failure { message, codes: &ending.codes, resets })
        }
        None if cut.is_some() => TurnEnd::Cut(Cut::Lost),
        None => without_ending(cli, turn, exit, seen.thread.is_some()),
    };
    let end = match (end, cut) {
        (TurnEnd::Cut(_), Some(cut)) => TurnEnd::Cut(cut),
        (end, _) => end,
    };

    let before = resumed.map(|thread| thread.total).unwrap_or_default();
    let total = seen.total.filter(|_| seen.ending.is_some()).or(saved.as_ref().and_then(|saved| saved.total));
    let total = total.or(seen.total).unwrap_or(before);
    let thread = match (&seen.thread, &saved) {
        _ if end == TurnEnd::ThreadLost => None,
        (Some(id), Some(_)) => Some(Thread { id: id.clone(), total }),
        (Some(_), None) => None,
        (None, _) => resumed.cloned(),
    };
    TurnResult {
        changed_metadata: Vec::new(),
        thread,
        models: models(turn, &seen, saved),
        // A CLI that is killed outright forgets the turn, and its messages are all there is to count.
        spent: if total == before { seen.tokens } else { share(total, before) },
        report: report(turn, &seen),
        end,
    }
}

fn without_ending(cli: &Cli, turn: &Turn, exit: Option<i32>, started: bool) -> TurnEnd {
    // A launcher passes on SIGHUP, SIGINT, SIGKILL and SIGTERM as these.
    let Some(code) = exit.filter(|code| ![129, 130, 137, 143].contains(code)) else { return TurnEnd::Cut(Cut::Lost) };
    let stderr = untrusted::open(&turn.folder.join("stderr")).and_then(|file| files::last_bytes(&file, 16 << 10));
    let stderr = String::from_utf8_lossy(&stderr.unwrap_or_default()).into_owned();
    (cli.silence)(code, &stderr, started).unwrap_or_else(|| {
        let complaint = stderr.lines().rfind(|line| line.to_lowercase().starts_with("error"));
        TurnEnd::Failed(match complaint.or(stderr.trim().lines().next_back()) {
            Some(why) => format!("exited with {code}: {}", text::one_line(why, 500)),
            None => format!("exited with {code} and no result"),
        })
    })
}

fn share(total: Usage, before: Usage) -> Usage {
    // Totals that fell were started afresh.
    if total.input_tokens < before.input_tokens {
        return total;
    }
    Usage {
        usd: total.usd.map(|usd| (usd - before.usd.unwrap_or(0.0)).max(0.0)),
        input_tokens: total.input_tokens - before.input_tokens,
        output_tokens: total.output_tokens.saturating_sub(before.output_tokens),
    }
}

fn models(turn: &Turn, seen: &Seen, saved: Option<Saved>) -> Vec<String> {
    let mut names: Vec<String> = seen.models.iter().cloned().collect();
    if seen.worked {
        names.extend(saved.into_iter().flat_map(|saved| saved.models));
        if names.is_empty() {
            names.extend(turn.agent.model.clone());
        }
    }
    names.iter().map(|name| model_name(name)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// One spelling for each model, whatever its context size, snapshot date or reseller.
pub fn model_name(name: &str) -> String {
    static TRIMMINGS: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"^.*(/|anthropic\.)|([-@]\d{4}-?\d\d-?\d\d)?(-v\d+:\d+)?(\[\w+\])?$"));
    text::one_line(&TRIMMINGS.replace_all(&name.to_lowercase(), ""), 100)
}

fn report(turn: &Turn, seen: &Seen) -> Report {
    let Some(ending) = seen.ending.as_ref().filter(|ending| !ending.failed) else { return report::said(&seen.said) };
    let answer = ending.structured.as_ref().or(ending.text.as_ref()).unwrap_or(&seen.said);
    match (turn.schema, turn.role.kind) {
        (Some(_), _) => report::said(report::unfenced(answer)),
        (None, RoleKind::Judges) => {
            Fields::parse(report::unfenced(answer)).map_or_else(|_| report::said(answer), |fields| fields.report())
        }
        (None, RoleKind::Writes) => report::parse_writer_answer(answer),
        (None, RoleKind::Reads) => report::said(answer),
    }
}
