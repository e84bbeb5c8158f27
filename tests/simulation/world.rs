//! What an action does to the model, and the outcome that comes of it. Git steps are safe to repeat.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use takim::engine::*;

use crate::checks::{CHECK_FLAWS, GATE_FLAWS};
use crate::faults::{Fault, Faults};
use crate::plans::REFERENCE;
use crate::repository::*;

pub struct World {
    pub faults: Faults,
    pub git: Repository,
    pub base: CommitId,
    pub branches: BTreeMap<RunId, CommitId>,
    pub worktrees: BTreeMap<(RunId, TaskId), Worktree>,
    /// The files that each task has changed on its run branch.
    pub landed: BTreeMap<(RunId, TaskId), BTreeSet<String>>,
    /// Each move of the base by a run: the run, the old tip and the new.
    pub merges: Vec<(RunId, CommitId, CommitId)>,
    /// How long an action takes. A benchmark puts its own here.
    pub takes: fn(&Action, &mut Faults) -> SignedDuration,
    /// How each agent's next turns end, before any fault has a say.
    pub script: BTreeMap<&'static str, VecDeque<TurnEnd>>,
    /// An agent, and when its turns end in a usage limit.
    pub outage: Option<(&'static str, std::ops::Range<Timestamp>)>,
    /// The files that each task changes in a candidate of the merge queue.
    pub candidates: BTreeMap<CommitId, Vec<(TaskId, BTreeSet<String>)>>,
    pub backlog: crate::backlog::Backlog,
    pub forge: crate::forge::Forge,
    pub reached: BTreeSet<String>,
    edits: usize,
}

pub struct Worktree {
    pub footing: Files,
    pub files: Files,
    /// Whether it holds work that is on no ref.
    pub is_dirty: bool,
    /// Once it has been given back, what was saved of it.
    pub vacated: Option<Option<Saved>>,
}

fn seeded_time(action: &Action, faults: &mut Faults) -> SignedDuration {
    SignedDuration::from_secs(faults.dice.i64(if action.log().is_some() { 1..1800 } else { 1..60 }))
}

impl World {
    pub fn new(faults: Faults) -> Self {
        let mut git = Repository::default();
        let base = git.commit([(REFERENCE.to_owned(), "first".to_owned())].into(), &[]);
        let (branches, worktrees, landed, merges, script, outage, candidates, reached) = Default::default();
        Self {
            faults,
            git,
            base,
            branches,
            worktrees,
            landed,
            merges,
            takes: seeded_time,
            script,
            outage,
            candidates,
            backlog: Default::default(),
            forge: Default::default(),
            reached,
            edits: 0,
        }
    }

    pub fn reach(&mut self, state: &str) {
        self.reached.insert(state.to_owned());
    }

    /// Content that no file has had yet.
    pub fn content(&mut self, quality: &str) -> String {
        self.edits += 1;
        format!("{quality} {}", self.edits)
    }

    pub fn edit(&mut self, commit: CommitId, path: &str) -> CommitId {
        let mut files = self.git.files(&commit).clone();
        files.insert(path.to_owned(), self.content("fine"));
        self.git.commit(files, &[commit])
    }

    pub fn commit_to_base(&mut self, path: &str) {
        self.base = self.edit(self.base.clone(), path);
    }

    pub fn commit_to_branch(&mut self, run: &RunId, path: &str) {
        let Some(tip) = self.branches.get(run).cloned() else { return };
        let tip = self.edit(tip, path);
        self.branches.insert(run.clone(), tip);
    }

    pub fn has_moved(&self, run: &RunId, commit: &CommitId, base: &CommitId) -> bool {
        self.base != *base || self.branches[run] != *commit
    }

    /// `cut` is set where the job is ended from outside.
    pub fn carry_out(&mut self, run: &Run, action: &Action, cut: Option<Cut>, now: Timestamp) -> Outcome {
        let cuts = [(Fault::LostJob, Cut::Lost), (Fault::Stall, Cut::Stalled), (Fault::DiskFull, Cut::DiskFull)];
        let mut own_cut = || cuts.into_iter().find(|(fault, _)| self.faults.strikes(*fault)).map(|(_, cut)| cut);
        let cut = action.log().and_then(|_| cut.or_else(&mut own_cut));
        match (action, cut) {
            (Action::Turn(turn), _) => self.turn(run, turn, cut, now),
            (_, Some(cut)) => Outcome::Cut(cut),
            (Action::Advance { merge, .. }, _) if self.git.contains(&self.base, merge) => Outcome::Done,
            (Action::Collect { task, footing }, _) => self.collect(run, task, footing),
            (Action::Propose { .. } | Action::Poll { .. }, _) => self.ask_github(action, now),
            (Action::Vacate { task }, _) if self.is_vacated(run, task) => self.vacate(run, task),
            _ if self.faults.strikes(Fault::GitError) => Outcome::Error("git failed\nat length".into()),
            (Action::Open, _) => {
                self.branches.entry(run.id.clone()).or_insert(self.base.clone());
                match run.plan.shift().map(|shift| shift.until) {
                    Some(Until::After(span)) => Outcome::OpenUntil(run.started.unwrap() + span),
                    _ => Outcome::Done,
                }
            }
            (Action::Prepare { task, start }, _) => self.prepare(run, task, start),
            (Action::Integrate { land, without, with_base, .. }, _) => self.integrate(run, land, without, *with_base),
            (Action::Check { .. }, _) => self.run_checks(action),
            (Action::CompareTests(request), _) => self.compare_tests(run, request),
            (Action::Hardware { commit, base, clean, .. }, _) => self.render(commit, base, *clean),
            (Action::Compose { commit, base, .. }, _) if self.has_moved(&run.id, &commit.id, base) => Outcome::Outdated,
            (Action::Compose { commit, base, .. }, _) => {
                let files = self.git.files(&commit.id).clone();
                Outcome::Composed { merge: self.git.commit(files, &[base.clone(), commit.id.clone()]) }
            }
            (Action::Advance { base, merge }, _) => self.advance(run, base, merge),
            (Action::Assemble { land, .. }, _) => self.assemble(run, land),
            (Action::Land(landing), _) => self.land(run, landing),
            (Action::Vacate { task }, _) => self.vacate(run, task),
            (Action::Read { failure, taken, .. }, _) => self.read(run, *failure, taken),
            (Action::Adopt { commit, merges, .. }, _) => self.adopt(run, commit, *merges),
            (Action::Log { tasks }, _) => self.keep_books(run, tasks),
            (Action::Survey { .. }, _) => self.survey(run),
            (Action::Precondition { command }, _) => {
                Outcome::Tested(self.run_command(&self.base.clone(), command, CHECK_FLAWS, Fault::FlakyCheck, false))
            }
            (Action::Release, _) => {
                let saved = |task: &Task| Some((task.id().clone(), self.save(run, task.id())?));
                Outcome::Released { saved: run.tasks.iter().filter_map(saved).collect() }
            }
        }
    }

    pub fn save(&mut self, run: &Run, task: &TaskId) -> Option<Saved> {
        let worktree = self.worktrees.get_mut(&(run.id.clone(), task.clone())).filter(|worktree| worktree.is_dirty)?;
        worktree.is_dirty = false;
        let commit = self.git.commit(worktree.files.clone(), &[self.branches[&run.id].clone()]);
        Some(Saved { reference: format!("refs/takim/saved/{commit}"), commit, private: None })
    }

    fn prepare(&mut self, run: &Run, task: &TaskId, start: &Start) -> Outcome {
        let (key, tip) = ((run.id.clone(), task.clone()), self.branches[&run.id].clone());
        let ((files, conflicts), parents) = match start {
            Start::Tip => ((self.git.files(&tip).clone(), Vec::new()), vec![tip]),
            Start::Merge(other) => (self.git.blend(&tip, other), vec![tip, other.clone()]),
            Start::Keep { footing, saved } => {
                let was_vacated = self.worktrees.get_mut(&key).unwrap().vacated.take().is_some();
                let worktree = &self.worktrees[&key];
                if !worktree.is_dirty
                    && TreeId::new(hash(&worktree.footing)) == footing.tree
                    && (was_vacated || self.faults.strikes(Fault::LostWorktree))
                {
                    let restored = saved.as_ref().map_or(&worktree.footing, |saved| self.git.files(saved));
                    assert_eq!(*restored, worktree.files, "promise 6: a lost worktree comes back with other work");
                    self.reach("restored-worktree");
                }
                return Outcome::Prepared { worktree: task.as_str().into(), footing: footing.clone() };
            }
        };
        let footing = Footing { parents, tree: TreeId::new(hash(&files)), conflicts };
        self.worktrees.insert(key, Worktree { footing: files.clone(), files, is_dirty: false, vacated: None });
        Outcome::Prepared { worktree: task.as_str().into(), footing }
    }

    fn collect(&mut self, run: &Run, task: &TaskId, footing: &Footing) -> Outcome {
        let worktree = self.worktrees.get_mut(&(run.id.clone(), task.clone())).unwrap();
        if self.faults.strikes(Fault::GitError) {
            // A ref whose outcome was lost in a crash is one that the run knows nothing of.
            worktree.is_dirty = true;
            return Outcome::Error("git failed".into());
        }
        let changes = changes(&worktree.footing, &worktree.files);
        if worktree.files.contains_key(".env") {
            worktree.is_dirty = true;
            let violations = vec![Violation { path: ".env".into(), why: "protected".into() }];
            return Outcome::Rejected { violations, saved: self.save(run, task).unwrap() };
        }
        if changes.is_empty() && footing.parents.len() == 1 {
            return Outcome::Unchanged;
        }
        worktree.is_dirty = false;
        let weakens = run.plan.shift().is_some() && self.faults.strikes(Fault::Weakens);
        Outcome::Collected {
            ignored: None,
            tree: Some(TreeId::new(hash(&worktree.files))),
            changes_tests: self.faults.strikes(Fault::ChangesTests),
            progress: WorkProgress {
                digest: (!changes.is_empty()).then(|| hash(&worktree.files)),
                incomplete_status: None,
            },
            commit: self.git.commit(worktree.files.clone(), &footing.parents),
            changes,
            weakens: Vec::from_iter(weakens.then(|| Violation { path: "test".into(), why: "looser".into() })),
        }
    }

    fn integrate(&mut self, run: &Run, land: &[(TaskId, CommitId)], without: &[TaskId], with_base: bool) -> Outcome {
        let (mut tip, base) = (self.branches[&run.id].clone(), self.base.clone());
        for paths in without.iter().filter_map(|task| self.landed.remove(&(run.id.clone(), task.clone()))) {
            let mut files = self.git.files(&tip).clone();
            paths.iter().for_each(|path| copy(path, self.git.fork(&tip, &base), &mut files));
            tip = self.git.commit(files, &[tip]);
        }
        let mut conflicts = Vec::new();
        for (task, commit) in land {
            match self.git.merge(&tip, commit) {
                Ok(merged) => {
                    let paths = changed(self.git.files(&tip), self.git.files(&merged));
                    self.landed.entry((run.id.clone(), task.clone())).or_default().extend(paths);
                    tip = merged;
                }
                Err(files) => conflicts.push((task.clone(), files)),
            }
        }
        let merged = if with_base { self.git.merge(&tip, &base) } else { Ok(tip.clone()) };
        let base_conflicts = merged.map(|merged| tip = merged).err().unwrap_or_default();
        self.branches.insert(run.id.clone(), tip.clone());
        let candidate = Candidate {
            changes: changes(
                if with_base { self.git.files(&base) } else { self.git.fork(&tip, &base) },
                self.git.files(&tip),
            ),
            hardware: run.plan.hardware.as_ref().and_then(|_| self.git.hardware_key(&tip, &base)),
            commit: Commit { tree: self.git.tree(&tip), id: tip },
            has_owner_commits: false,
            base_tree: Some(self.git.tree(&base)),
            base,
        };
        Outcome::Integrated(Integration { conflicts, base_conflicts, candidate })
    }

    fn render(&mut self, commit: &CommitId, base: &CommitId, clean: bool) -> Outcome {
        let image = Render {
            name: "a.png".into(),
            candidate: None,
            reference: None,
            difference: None,
            numbers: None,
            fault: None,
        };
        let is_changed = self.git.files(commit).get(REFERENCE) != self.git.files(base).get(REFERENCE);
        Outcome::Tested(Evidence {
            changed_references: Vec::from_iter(is_changed.then(|| image.clone())),
            renders: vec![image],
            ..self.run_command(commit, "render", GATE_FLAWS, Fault::FlakyGate, clean)
        })
    }

    fn advance(&mut self, run: &Run, base: &CommitId, merge: &CommitId) -> Outcome {
        if self.base != *base || !self.git.contains(merge, &self.branches[&run.id]) {
            return Outcome::Outdated;
        }
        if self.faults.strikes(Fault::MergeRefused) {
            return Outcome::Error("your changes to b.rs would be overwritten".into());
        }
        self.merges.push((run.id.clone(), base.clone(), merge.clone()));
        self.base = merge.clone();
        Outcome::Done
    }
}
