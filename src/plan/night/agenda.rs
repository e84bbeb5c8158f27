//! The work that the backlog and the branches hold, as tasks.

use super::branch::Branch;
use super::log;
use crate::engine::*;
use crate::error::Result;
use crate::git::{BaseHistory, Git};
use crate::plan::backlog::{Backlog, Item, Section};
use crate::plan::paths;
use crate::plan::slug::slug;
use crate::text;

const FEATURES: &str = "agent/feat-";
const FIXES: &str = "fix/";
const CHECKS_BRANCH: &str = "fix/failing-checks";
const MOST_REVIEWS: usize = 20;
const MOST_LOG_BYTES: usize = 12_000;

pub struct Reader<'a> {
    pub git: &'a Git,
    pub history: &'a BaseHistory,
    pub plan: &'a Plan,
    pub night: &'a Night,
    /// The run branch.
    pub tip: &'a CommitId,
    /// Branches that no task may have, and why.
    pub taken: &'a [(String, String)],
    /// Those that are in use.
    pub ids: &'a [TaskId],
}

/// A task, or why there is none.
type Found = std::result::Result<TaskPlan, String>;

impl Reader<'_> {
    /// While the checks fail, no other work could pass them.
    pub fn for_failure(&self, evidence: &Evidence) -> Result<Agenda> {
        let output = format!("{}\n{}", evidence.failure.as_deref().unwrap_or_default(), evidence.tail);
        let ask = "The project's checks fail. Find the cause, and fix it. They said";
        let branch = self.branch(CHECKS_BRANCH)?;
        let title = "Make the failing checks pass";
        let mut agenda = Agenda::default();
        match self.task(Purpose::Fix, CHECKS_BRANCH, branch.as_ref(), None, [title, ask, &output])? {
            Ok(task) => agenda.bug = Some(task),
            Err(why) => agenda.skipped.push((title.into(), why)),
        }
        Ok(agenda)
    }

    /// `tree` holds the backlog.
    pub fn agenda(&self, tree: &TreeId) -> Result<Agenda> {
        let backlog = super::backlog(&self.git.repository, tree, &self.night.backlog)?;
        let mut branches = Vec::new();
        for name in self.git.repository.branches(FEATURES)? {
            branches.extend(self.branch(&name)?);
        }
        let open = |section| backlog.items(section).into_iter().filter(|item| !item.checked);
        let mut agenda = Agenda::default();
        for item in open(Section::Bugs) {
            match self.bug(&item, &backlog, &branches)? {
                Ok(task) => {
                    agenda.bug = Some(task);
                    break;
                }
                Err(why) => agenda.skipped.push((item.title, why)),
            }
        }
        for branch in branches.iter().filter(|branch| !branch.has_landed) {
            match self.review(branch, &backlog)? {
                Ok(task) if agenda.reviews.len() >= MOST_REVIEWS => drop(task),
                Ok(mut task) => {
                    task.id = self.free_id(task.id.as_str(), &agenda.reviews);
                    agenda.reviews.push(task);
                }
                Err(why) => agenda.skipped.push((branch.git.name.clone(), why)),
            }
        }
        let begun = open(Section::InProgress).map(|item| (item, true));
        for (item, is_begun) in begun.chain(open(Section::Queue).map(|item| (item, false))) {
            match self.feature(&item, is_begun, &backlog, &branches)? {
                Ok(task) => {
                    agenda.feature = Some(task);
                    break;
                }
                Err(why) => agenda.skipped.push((item.title, why)),
            }
        }
        Ok(agenda)
    }

    fn bug(&self, item: &Item, backlog: &Backlog, features: &[Branch]) -> Result<Found> {
        let words = item.text.split(|c: char| c.is_whitespace() || "`'\"(),:;*".contains(c));
        let names: Vec<&str> = words.map(|word| word.trim_end_matches('.')).collect();
        let named = names.iter().find_map(|name| features.iter().find(|it| it.git.name == *name && !it.has_landed));
        let (own_name, own) = self.branch_for(FIXES, item, backlog)?;
        let (purpose, name, branch) = match named {
            Some(feature) => (Purpose::Amend, &feature.git.name, Some(feature)),
            None => (Purpose::Fix, &own_name, own.as_ref()),
        };
        if branch.is_some_and(|branch| branch.is_blocked_on(item)) {
            return Ok(Err(blocked(name)));
        }
        let ask = "Fix this bug from the backlog, with a test that fails without the fix";
        self.task(purpose, name, branch, Some(item), [&item.title, ask, &item.text])
    }

    fn review(&self, branch: &Branch, backlog: &Backlog) -> Result<Found> {
        let (name, code) = (&branch.git.name, &branch.git.code);
        if branch.is(&[Rest::Blocked, Rest::Held, Rest::Stopped]) {
            return Ok(Err(format!("it is {}, so it is not reviewed", branch.status().unwrap_or_default().0)));
        }
        if self.history.is_removed(&code.commit.id) {
            return Ok(Err(describe_removed_branch(&code.commit.id, &self.plan.base)));
        }
        if let Some(verdict) = branch.standing_verdict(self.git)? {
            return Ok(Err(format!("its code has a review, with the verdict {}", text::one_line(verdict, 60))));
        }
        let items = [Section::Completed, Section::InProgress, Section::Queue].map(|section| backlog.items(section));
        let is_its = |item: &&Item| match branch.items().next() {
            Some(_) => branch.entries.iter().any(|it| it.heading != log::FIX && it.field(log::ITEM) == Some(&item.key)),
            None => name.strip_prefix(FEATURES) == Some(&item.slug),
        };
        let item = items.iter().flatten().find(is_its);
        let subject = code.message.lines().next().unwrap_or_default();
        let (title, about) = item.map_or((subject, code.message.as_str()), |item| (&item.title, &item.text));
        let ask = format!("The branch {name} is to land. It should do this");
        self.task(Purpose::Review, name, Some(branch), item, [title, &ask, about])
    }

    fn feature(&self, item: &Item, is_begun: bool, backlog: &Backlog, features: &[Branch]) -> Result<Found> {
        let (by_slug, found) = self.branch_for(FEATURES, item, backlog)?;
        let by_key = features.iter().find(|branch| branch.items().any(|key| key == item.key));
        let branch = by_key.or(found.as_ref());
        let name = branch.map_or(&by_slug, |branch| &branch.git.name);
        let is_unfinished = branch.is_some_and(|branch| branch.is(&[Rest::Held, Rest::Stopped]));
        if branch.is_some_and(|branch| branch.is_blocked_on(item)) {
            return Ok(Err(blocked(name)));
        } else if is_begun && !is_unfinished {
            return Ok(Err("it is in progress, but not by takim. Move it to the queue to have it built".into()));
        } else if by_key.is_some_and(|branch| !branch.has_landed) && !is_unfinished {
            return Ok(Err(format!("it is built, on {name}")));
        }
        let ask = "Build this item of the backlog, with its tests";
        self.task(Purpose::Feature, name, branch, Some(item), [&item.title, ask, &item.text])
    }

    /// The branch of the item's slug, unless that is another item's.
    fn branch_for(&self, prefix: &str, item: &Item, backlog: &Backlog) -> Result<(String, Option<Branch>)> {
        let name = format!("{prefix}{}", item.slug);
        let branch = self.branch(&name)?;
        let first = branch.as_ref().and_then(|branch| branch.items().next());
        if name != CHECKS_BRANCH && first.is_none_or(|key| key == item.key || backlog.find(key).is_none()) {
            return Ok((name, branch));
        }
        let name = format!("{name}-{}", &item.key[..6]);
        self.branch(&name).map(|branch| (name, branch))
    }

    fn branch(&self, name: &str) -> Result<Option<Branch>> {
        Branch::read(self.git, name, self.tip)
    }

    fn task(
        &self,
        purpose: Purpose,
        name: &str,
        branch: Option<&Branch>,
        item: Option<&Item>,
        [title, ask, about]: [&str; 3],
    ) -> Result<Found> {
        let taken = self.taken.iter().find(|(taken, _)| taken == name).map(|(_, why)| why.clone());
        let is_base = (name == self.plan.base).then(|| "it is the base".to_owned());
        if let Some(why) = taken.or(is_base).or(self.git.in_use(name)?) {
            return Ok(Err(why));
        }
        let seen = branch.map(|branch| branch.git.code.commit.id.clone());
        let from = seen.clone().filter(|_| branch.is_some_and(|branch| !branch.has_landed));
        let authors = from.as_ref().map(|code| self.git.authors(self.tip, code)).transpose()?.unwrap_or_default();
        let (role, why) = match purpose {
            Purpose::Review => ("reviewer".into(), "its present code has no review".into()),
            _ => self.night.routes.choose(about),
        };

        let mut brief = format!("{ask}:\n\n{about}\n\n");
        if let Some(branch) = branch.filter(|branch| purpose != Purpose::Review && !branch.has_landed) {
            let log = branch.git.log.as_deref().unwrap_or_default();
            let log = text::decode(&log[log.len().saturating_sub(MOST_LOG_BYTES)..]);
            brief += &format!(
                "The worktree holds what {name} has so far: read `git diff HEAD`, and go on. The end of its log:\n\n{log}\n\n"
            );
        }
        brief += &format!(
            "takim keeps {}, {BRANCH_LOG} and {CARDS}: a change to one of them voids the work. If a dependency or a key is \
             missing, or what is asked is unclear, say why, and end your report with the line `Status: blocked`.",
            self.night.backlog
        );
        let kind = match purpose {
            Purpose::Fix | Purpose::Amend => "fix",
            Purpose::Review => "review",
            Purpose::Feature => "feat",
        };
        let short = name.strip_prefix(FEATURES).or(name.strip_prefix(FIXES)).unwrap_or(name);
        let writer = if purpose == Purpose::Review { "fixer" } else { &role };
        let agent = self.plan.roles.get(writer).and_then(|role| role.agent.as_ref()).unwrap_or(&self.night.shift.agent);
        let (branch, item) = (name.to_owned(), item.map(|item| item.key.clone()));
        Ok(Ok(TaskPlan {
            id: self.free_id(&slug(&format!("{kind} {short}")), &[]),
            agent: agent.clone(),
            role,
            scope: paths::everything(),
            goal: text::one_line(title, 200),
            brief,
            origin: Origin::Pass(Box::new(Assignment { purpose, branch, item, why, seen, from, authors })),
        }))
    }

    fn free_id(&self, wanted: &str, beside: &[TaskPlan]) -> TaskId {
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        let mut ids = [wanted.to_owned()].into_iter().chain(numbered).map(TaskId::new);
        ids.find(|id| !self.ids.contains(id) && beside.iter().all(|task| task.id != *id)).unwrap_or(TaskId::new(wanted))
    }
}

/// Returns why a branch whose last commit of code is `commit` is not reviewed, when `commit` was removed from `base`.
pub fn describe_removed_branch(commit: &CommitId, base: &str) -> String {
    format!(
        "its last commit {} was removed from {base}. Delete the branch, or cherry-pick its work onto a new one",
        commit.short()
    )
}

fn blocked(branch: &str) -> String {
    format!("it is blocked until its text changes; {BRANCH_LOG} on {branch} says why")
}
