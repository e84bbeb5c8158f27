//! What news from the supervisor and from errands does to the model.

use super::errand::{Answer, Errand, Message};
use super::model::{Model, holds_for_owner};
use super::prompt::Prompt;
use super::text::{Log, Text};
use crate::engine::{Event, Run};
use crate::journal::{Listing, Record};
use crate::standup::{Block, Page, Tone};

impl Model {
    pub fn receive(&mut self, message: Message) {
        match message {
            Message::Batch(records) => self.apply(&records),
            Message::Loaded(run) if Some(&run.id) == self.selected.as_ref() => {
                // A run that was planned meanwhile has come by the bus, which keeps it up to date.
                if run.state().has_ended() {
                    self.runs.entry(run.id.clone()).or_insert(*run);
                }
                self.derive();
            }
            Message::Listings(ended) => {
                let known: std::collections::BTreeSet<_> = self.listings.iter().map(|run| run.id.clone()).collect();
                self.listings.extend(ended.into_iter().filter(|run| !known.contains(&run.id)));
            }
            Message::Diff(compared, diff) => self.diff_read(&compared, diff),
            Message::Found(path, offset) => match self.detail.pager().map(|pager| &pager.text) {
                Some(Text::Log(log)) if log.path == path => self.found(offset),
                _ => {}
            },
            Message::Gpu(status) => self.gpu = status,
            Message::Elsewhere(lines) => self.elsewhere = lines,
            Message::Answered(verb, answer) => {
                self.busy.iter().position(|busy| *busy == verb).map(|at| self.busy.remove(at));
                match answer {
                    // A command that is being typed must stay with the run that it was begun for.
                    Ok(Answer::Planned(run)) if self.prompt.is_some() => {
                        self.tell(Tone::Good, format!("{run} is planned"))
                    }
                    Ok(Answer::Planned(run)) => self.open(run),
                    Ok(Answer::Done) => self.tell(Tone::Good, format!("{verb}: done")),
                    Ok(Answer::Told(text)) => self.tell(Tone::Good, text),
                    Ok(Answer::Said(text)) => self.sheet = Some((verb, Page(vec![Block::Quote(text)]))),
                    Err(error) => self.fail(&error),
                }
            }
            Message::Failed(error) => self.fail(&error),
            Message::Loaded(_) | Message::Painted(..) | Message::MayProbe => {}
        }
    }

    fn apply(&mut self, records: &[Record]) {
        let (aimed, needs) = (self.aimed().cloned(), self.needs());
        let mut opened = None;
        for Record { entry, .. } in records {
            if let Some(run) = self.runs.get_mut(&entry.run) {
                run.apply(entry);
            } else if let Some(run) = Run::replay([entry]) {
                self.listings.insert(0, Listing::of(&run));
                self.runs.insert(run.id.clone(), run);
            }
            let is_selected = Some(&entry.run) == self.selected.as_ref();
            if self.selected.is_none() || is_selected && matches!(entry.event, Event::Planned(_) | Event::Started(_)) {
                opened = Some(entry.run.clone());
            }
        }
        for listing in &mut self.listings {
            self.runs.get(&listing.id).into_iter().for_each(|run| *listing = Listing::of(run));
        }
        opened.into_iter().for_each(|run| self.open(run));
        self.derive();
        if self.aimed() != aimed.as_ref() && self.prompt.as_ref().is_some_and(|it| !it.input.value().is_empty()) {
            self.prompt = Some(Prompt::default());
            self.tell(Tone::Warning, "What the gate approves has changed, so the line was cleared.");
        }
        if self.needs().iter().any(|need| !needs.contains(need)) {
            self.errands.push(Errand::Bell);
        }
    }

    /// Each open gate and each hold, in a form that tells a new one from an old one.
    fn needs(&self) -> Vec<String> {
        let holds = |run: &Run| holds_for_owner(run).map(|hold| format!("{} {hold:?}", run.id)).collect::<Vec<_>>();
        self.gates.iter().map(|gate| format!("{gate:?}")).chain(self.runs.values().flat_map(holds)).collect()
    }

    /// Reads what each working worker last did.
    pub fn glance(&mut self) {
        let Some(run) = &self.selected else { return };
        let working = self.workers.iter().filter(|worker| worker.since.is_some());
        self.doing =
            working.filter_map(|it| Some((it.name.clone(), Log::newest(&self.home.log(run, &it.name))?))).collect();
    }
}
