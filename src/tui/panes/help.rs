//! The help: the keys of the mode that the owner is in, then the others, then the commands.

use crate::standup::{Page, Tone};
use crate::tui::keymap::{BINDINGS, Mode};
use crate::tui::model::Model;
use crate::tui::verbs::VERBS;

pub fn page(model: &Model) -> Page {
    let (mut page, here) = (Page::default(), model.modes());
    let mut modes = vec![here[usize::from(here[0] == Mode::Task && model.item().is_none())], Mode::Anywhere];
    modes.extend(here.into_iter().chain(Mode::ALL));
    for (index, mode) in modes.iter().enumerate().filter(|(index, mode)| !modes[..*index].contains(mode)) {
        page.heading(mode.name());
        for binding in BINDINGS.iter().filter(|binding| binding.mode == modes[index]) {
            page.field(&format!("{:<22}", binding.label(str::to_owned)), binding.does);
        }
    }
    page.heading("Commands, after :");
    for verb in VERBS {
        page.field(&format!("{:<37}", format!("{} {}", verb.name, verb.usage)), verb.does);
    }
    page.line(Tone::Plain, "Tab completes and up recalls, but never a gate's phrase: that is typed or pasted whole.");
    page
}
