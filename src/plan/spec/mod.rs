//! A folder of specs: which are still to do, in what order, and why some cannot run.

mod fields;
mod files;
mod ids;
mod order;
mod read;
mod status;

use std::collections::{BTreeMap, HashSet};

use super::document::Document;
use crate::engine::{Scope, TaskId};
use crate::text;
use fields::Fields;
use ids::Ids;
use read::Read;
pub use status::{find_incomplete_status_edit, remove_status_line};

/// How many files or ids one reason lists.
const LISTED: usize = 6;

#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    pub id: TaskId,
    /// From the repository's root.
    pub path: String,
    pub title: String,
    pub status: Status,
    /// As written.
    pub depends: Vec<String>,
    /// What it expects to touch, from the repository's root. These are hints.
    pub files: Vec<String>,
    /// From its `Write scope:` line.
    pub scope: Option<Scope>,
    /// Empty if it is too large.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Open,
    Done,
    /// As written, and empty if it is missing.
    Other(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Surveyed {
    pub spec: Spec,
    /// Its dependencies that are not done.
    pub waits_for: Vec<TaskId>,
    /// Why it cannot run.
    pub obstacle: Option<String>,
}

/// Every spec that is not done, in dependency order and otherwise in natural order, with one entry for each id.
pub fn survey(files: &[(String, Vec<u8>)]) -> Vec<Surveyed> {
    let read = distinct(without_notes(files.iter().filter_map(|(path, bytes)| Read::of(path, bytes)).collect()));
    let ids = Ids::new(&Vec::from_iter(read.iter().map(|read| read.spec.id.as_str())));

    let (mut all, mut needs) = (Vec::new(), Vec::new());
    for Read { spec, dependency_lines, obstacle, .. } in &read {
        let lines = dependency_lines.iter().filter(|_| spec.status != Status::Done);
        let mut depends = super::values::distinct(lines.flat_map(|line| ids.named_in(line)));
        if depends.len() > 1 {
            // Beside others, its own id is prose: "pkg3, which pkg4 extends".
            depends.retain(|id| ids.find(id) != ids.find(spec.id.as_str()));
        }
        let unknown = depends.iter().find(|id| ids.find(id).is_none());
        let unknown = unknown.map(|id| format!("it depends on {}, and no spec has that id", text::one_line(id, 80)));
        let mut open: Vec<usize> = depends.iter().filter_map(|id| ids.find(id)).collect();
        open.retain(|need| read[*need].spec.status != Status::Done);
        open.sort_unstable();
        open.dedup();
        let waits_for = open.iter().map(|need| read[*need].spec.id.clone()).collect();
        all.push(Surveyed {
            spec: Spec { depends, ..spec.clone() },
            waits_for,
            obstacle: obstacle.clone().or(unknown),
        });
        needs.push(open);
    }

    let order = order::order(&needs);
    for cycle in &order.cycles {
        for (place, node) in cycle.iter().enumerate() {
            let round = (0..=cycle.len()).map(|step| read[cycle[(place + step) % cycle.len()]].spec.id.as_str());
            all[*node].obstacle.get_or_insert(format!("its dependencies form a cycle: {}", listed(round, " → ")));
        }
    }
    for node in order.nodes.iter().copied() {
        if let Some(stuck) = needs[node].iter().find(|need| all[**need].obstacle.is_some()) {
            all[node].obstacle.get_or_insert(format!("it depends on {}, which cannot run", read[*stuck].spec.id));
        }
    }
    let mut all: Vec<_> = all.into_iter().map(Some).collect();
    order.nodes.iter().filter_map(|node| all[*node].take()).filter(|one| one.spec.status != Status::Done).collect()
}

/// The file with `word` in place of its status's first word, or `None` if it has no status. A status that
/// describes partial work is replaced whole, since the rest of it would contradict `word`.
pub fn with_status(bytes: &[u8], word: &str) -> Option<Vec<u8>> {
    let document = Document::new(bytes.to_vec());
    let fields = Fields::of(&document);
    let is_partial = fields.status() != Some(Status::Open) && status::is_incomplete(&fields);
    let range = if is_partial { fields.status_place() } else { fields.status_word() };
    document.saved.with_word(range?, word)
}

/// A file with no Status line is a spec only if it is numbered like the specs, and shares its id with none of them.
fn without_notes(mut read: Vec<Read>) -> Vec<Read> {
    let stated = || read.iter().filter(|read| read.has_status).map(|read| read.spec.id.as_str());
    let taken: HashSet<String> = stated().map(str::to_lowercase).collect();
    let series: HashSet<String> = stated().filter_map(ids::numbered).map(ids::series).collect();
    read.retain(|Read { spec, has_status, .. }| {
        let fits = |id| taken.is_empty() || series.contains(&ids::series(id));
        let id = spec.id.as_str();
        *has_status || (ids::numbered(id).is_some_and(fits) && !taken.contains(&id.to_lowercase()))
    });
    read
}

/// One for each id, in natural order. An id that several files have is done only if all are.
fn distinct(read: Vec<Read>) -> Vec<Read> {
    let mut by_id = BTreeMap::<_, Vec<Read>>::new();
    for one in read {
        let id = one.spec.id.as_str();
        by_id.entry((ids::natural(id), id.to_lowercase())).or_default().push(one);
    }
    let merged = by_id.into_values().filter_map(|mut same| {
        same.sort_by(|a, b| a.spec.path.cmp(&b.spec.path));
        let paths = listed(same.iter().map(|one| one.spec.path.as_str()), " and ");
        let duplicate = (same.len() > 1).then(|| format!("its id is a duplicate, in {paths}; rename all but one"));
        let first = same.into_iter().min_by_key(|one| one.spec.status == Status::Done)?;
        Some(Read { obstacle: duplicate.or(first.obstacle), ..first })
    });
    merged.collect()
}

fn listed<'a>(names: impl Iterator<Item = &'a str>, between: &str) -> String {
    let shown = names.take(LISTED + 1).enumerate().map(|(place, name)| if place < LISTED { name } else { "…" });
    text::plain(&Vec::from_iter(shown).join(between))
}
