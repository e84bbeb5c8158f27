//! The detail area's content, kept in step with its topic.

use ratatui::layout::Rect;
use ratatui::text::Line;
use regex::bytes::Regex;

use super::errand::Errand;
use super::images::Picture;
use super::layout::Areas;
use super::model::Model;
use super::text::{self, Compared, DIM, Diff, Log, Pager, Search, Text};
use super::topic::Topic;
use crate::error::Result;
use crate::standup::{Block, Page, Tone};

pub struct Detail {
    pub topic: Topic,
    pub pagers: Vec<Pager>,
    /// Without its lines, which the pager has.
    diff: Option<Diff>,
}

impl Default for Detail {
    fn default() -> Self {
        Self { topic: Topic::Renders, pagers: Vec::new(), diff: None }
    }
}

impl Detail {
    pub fn active(&self) -> usize {
        if let Topic::Logs(_, active) = self.topic { active } else { 0 }
    }

    pub fn pager(&self) -> Option<&Pager> {
        self.pagers.get(self.active())
    }

    pub fn pager_mut(&mut self) -> Option<&mut Pager> {
        let active = self.active();
        self.pagers.get_mut(active)
    }

    pub fn touch(&mut self) {
        self.pagers.iter_mut().for_each(Pager::touch);
    }

    pub fn has_images(&self) -> bool {
        matches!(&self.topic, Topic::Page(_, page) if page.0.iter().any(|block| matches!(block, Block::Image { .. })))
    }

    /// The rows that a page takes.
    pub fn height(&self, width: u16) -> u16 {
        let Some(Text::Lines(lines)) = self.pager().map(|pager| &pager.text) else { return u16::MAX };
        let rows = lines.iter().take(500).map(|line| text::wrap(line.clone(), width.into()).len());
        rows.sum::<usize>().try_into().unwrap_or(u16::MAX)
    }

    /// A pager with the same title keeps its place.
    fn show(&mut self, title: &str, lines: Vec<Line<'static>>) {
        match &mut self.pagers[..] {
            [Pager { title: old, text: Text::Lines(text), .. }] if old == title => *text = lines,
            _ => self.pagers = vec![Pager::new(title.to_owned(), Text::Lines(lines))],
        }
        self.touch();
    }
}

impl Model {
    /// Brings the detail area up to date with the selection.
    pub fn settle(&mut self, screen: Rect) {
        self.load_renders();
        if self.tiled {
            // How many logs are shown depends on the room.
            self.areas = Areas::of(self, screen);
        }
        let topic = self.topic();
        if topic != self.detail.topic {
            if std::mem::discriminant(&topic) != std::mem::discriminant(&self.detail.topic) {
                self.detail.pagers.clear();
            }
            match &topic {
                Topic::Logs(logs, active) => {
                    let mut old = std::mem::take(&mut self.detail.pagers);
                    for (index, (title, path)) in logs.iter().enumerate() {
                        let is_it =
                            |it: &Pager| it.title == *title && matches!(&it.text, Text::Log(log) if log.path == *path);
                        let new = || Pager::new(title.clone(), Text::Log(Log::at(path.clone())));
                        let mut pager = old.iter().position(is_it).map_or_else(new, |at| old.swap_remove(at));
                        if index == *active
                            && let Some(part) = self.part_of_log()
                        {
                            pager.part = part;
                        }
                        self.detail.pagers.push(pager);
                    }
                }
                Topic::Page(title, page) => self.detail.show(title, text::lines(page)),
                Topic::Diff(title, ..) => self.detail.show(title, vec![Line::styled("  Reading the diff…", DIM)]),
                Topic::Renders => {}
            }
            (self.detail.topic, self.detail.diff) = (topic, None);
            self.read_diff(0);
        }
        self.areas = Areas::of(self, screen);
    }

    /// Reads what the pagers show.
    pub fn fill(&mut self) {
        for (pager, area) in self.detail.pagers.iter_mut().zip(&self.areas.texts) {
            pager.fill(area.as_size(), &self.look);
        }
    }

    pub fn pictures(&self) -> Vec<Picture> {
        let close = self.detail.topic == Topic::Renders;
        let images = self.viewer.images(self.viewer.alone.filter(|_| close));
        let picture = |((_, path), area): ((_, Option<&std::path::PathBuf>), &Rect)| {
            let (zoom, centre) = if close { (self.viewer.zoom, self.viewer.centre) } else { (1, (0.5, 0.5)) };
            (!area.is_empty()).then_some(Picture { path: path?.clone(), area: *area, zoom, centre })
        };
        images.into_iter().zip(&self.areas.images).filter_map(picture).collect()
    }

    fn read_diff(&mut self, first: usize) {
        if let (Topic::Diff(_, _, compared), Some(run)) = (&self.detail.topic, self.run()) {
            self.errands.push(Errand::Diff { run: Box::new(run.clone()), compared: compared.clone(), first });
        }
    }

    /// A worker that prints has probably edited, too.
    pub fn reread_worktree(&mut self) {
        if let (Topic::Diff(_, _, Compared::Worktree(_)), Some(diff)) = (&self.detail.topic, &self.detail.diff) {
            self.read_diff(diff.first);
        }
    }

    pub fn diff_read(&mut self, compared: &Compared, diff: Result<Diff>) {
        let Topic::Diff(title, _, wanted) = self.detail.topic.clone() else { return };
        match diff {
            _ if wanted != *compared => {}
            Err(error) => self.detail.show(&title, text::lines(&Page(vec![Block::Line(Tone::Bad, error.in_full())]))),
            Ok(mut diff) => {
                self.detail.show(&title, std::mem::take(&mut diff.lines));
                if self.detail.diff.as_ref().is_some_and(|old| old.first != diff.first) {
                    self.detail.pagers[0].go_to(diff.starts.first().copied().unwrap_or(0));
                }
                self.detail.diff = Some(diff);
            }
        }
    }

    /// To the next or previous file, or to the one that a search marked in the list.
    pub fn step_file(&mut self, forwards: bool) {
        let (Some(diff), [pager]) = (&self.detail.diff, &mut self.detail.pagers[..]) else { return };
        let (at, after) = (pager.first(), diff.first + diff.starts.len());
        let listed = pager.mark.and_then(|line| (line as usize).checked_sub(1)).filter(|index| *index < diff.files);
        let next = match listed {
            Some(index) => index.checked_sub(diff.first).and_then(|held| diff.starts.get(held)),
            None if forwards => diff.starts.iter().find(|start| **start > at && pager.more),
            None => diff.starts.iter().rfind(|start| **start < at),
        };
        match (next, listed, diff.first) {
            (Some(start), ..) => pager.go_to(*start),
            (_, Some(index), _) => self.read_diff(index),
            _ if forwards && after < diff.files => self.read_diff(after),
            (_, _, first @ 1..) if !forwards => self.read_diff(first - 1),
            _ if !forwards => pager.go_to(0),
            _ => {}
        }
    }

    pub fn find(&mut self, pattern: Option<Regex>, forwards: bool) {
        let Some(pattern) = pattern else { return };
        if self.areas.body.is_empty() {
            return self.find_row(pattern, forwards);
        }
        let Some(pager) = self.detail.pager_mut() else { return };
        let from = match pager.mark {
            Some(mark) if forwards => pager.text.line(mark, false).1,
            Some(mark) => mark,
            None if forwards => pager.first(),
            None => pager.rows.back().map(|((last, _), _)| *last).map_or(0, |last| pager.text.line(last, false).1),
        };
        let search = Search { pattern, from, forwards, within: pager.part.clone() };
        match &pager.text {
            Text::Lines(lines) => {
                let found = search.in_lines(lines);
                self.found(found);
            }
            Text::Log(log) => {
                self.errands.push(Errand::Search(log.path.clone(), search));
                self.tell(Tone::Plain, "Searching… (esc stops)");
            }
        }
    }

    /// In a pane that fills the screen.
    fn find_row(&mut self, pattern: Regex, forwards: bool) {
        let (selected, len) = self.cursor(self.pane);
        let search = Search { pattern, from: selected as u64 + u64::from(forwards), forwards, within: 0..u64::MAX };
        match search.in_lines(&(self.pane.list().lines)(self, 0..len, u16::MAX)) {
            Some(row) => self.choose(row as usize),
            None => self.found(None),
        }
    }

    pub fn found(&mut self, offset: Option<u64>) {
        self.notice = offset.is_none().then(|| (Tone::Warning, "Nothing found.".into()));
        if let (Some(offset), Some(pager)) = (offset, self.detail.pager_mut().is_some().then(|| self.detail.active())) {
            self.detail.pagers[pager].point_at(offset, &self.look);
        }
    }
}
