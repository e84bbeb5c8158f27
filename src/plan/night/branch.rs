//! A feature's or a fix's branch, and what its log says of it.

use std::path::Path;

use super::log::{self, Entry};
use crate::engine::{BRANCH_LOG, CommitId, Rest};
use crate::error::Result;
use crate::git::{Git, Lasting};
use crate::plan::backlog::Item;

/// A trailer of the bookkeeping, for code that has landed. Ancestry cannot tell once commits are picked or signed anew.
pub const LANDED: &str = "Takim-Landed";

pub struct Branch {
    pub git: Lasting,
    pub entries: Vec<Entry>,
    pub has_landed: bool,
}

impl Branch {
    /// `tip` is the run branch's.
    pub fn read(git: &Git, name: &str, tip: &CommitId) -> Result<Option<Self>> {
        let Some(lasting) = git.lasting(name)? else { return Ok(None) };
        let (repository, code) = (&git.repository, &lasting.code.commit.id);
        let has_landed = repository.contains(tip, code)?
            || repository.log(&[code], tip)?.iter().any(|it| it.trailers(LANDED).any(|it| it == code.as_str()));
        Ok(Some(Self { entries: log::entries(lasting.log.as_deref().unwrap_or_default()), git: lasting, has_landed }))
    }

    /// The verdict of a review that still counts for its code.
    pub fn standing_verdict(&self, git: &Git) -> Result<Option<&str>> {
        let Some(review) = self.entries.iter().rfind(|entry| entry.is_review()) else { return Ok(None) };
        let (code, verdict) = (&self.git.code, review.field(log::VERDICT).unwrap_or("none"));
        let reviews = |entries: &[Entry]| entries.iter().filter(|entry| entry.is_review()).count();
        let stands = match (review.field(log::CODE), code.parents.first()) {
            // An approval in a file is no evidence, so what has yet to land is reviewed again.
            (Some(reviewed), _) => reviewed == code.commit.id.as_str() && verdict != log::APPROVE,
            // Someone else's, which counts if no code came after it.
            (None, Some(parent)) if !code.is_by_takim() => {
                let before = git.repository.content(parent.as_str(), Path::new(BRANCH_LOG))?;
                reviews(&self.entries) > reviews(&log::entries(&before.unwrap_or_default()))
            }
            (None, _) => false,
        };
        Ok(stands.then_some(verdict))
    }

    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(|entry| entry.field(log::ITEM))
    }

    /// The last status, and the item that it is about. It lapses when a person commits code.
    pub fn status(&self) -> Option<(String, Option<&str>)> {
        let entry = self.entries.iter().rfind(|entry| entry.field(log::STATUS).is_some())?;
        let code = &self.git.code;
        let has_lapsed = entry.field(log::CODE).is_some_and(|it| it != code.commit.id.as_str()) && !code.is_by_takim();
        let word = entry.field(log::STATUS)?.split([' ', ',', ':', '.']).next()?.to_lowercase();
        (!has_lapsed).then_some((word, entry.field(log::ITEM)))
    }

    pub fn is(&self, rests: &[Rest]) -> bool {
        self.status().is_some_and(|(status, _)| rests.iter().any(|rest| rest.name() == status))
    }

    pub fn is_blocked_on(&self, item: &Item) -> bool {
        self.is(&[Rest::Blocked]) && self.status().is_some_and(|(_, key)| key == Some(&item.key))
    }
}
