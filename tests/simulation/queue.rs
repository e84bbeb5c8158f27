//! What the steps of an unattended run do to the model.

use takim::engine::*;

use crate::faults::Fault;
use crate::plans;
use crate::repository::{changed, changes, copy};
use crate::world::World;

impl World {
    pub fn assemble(&mut self, run: &Run, land: &[(TaskId, CommitId)]) -> Outcome {
        let base = self.branches[&run.id].clone();
        let (mut tip, mut conflicts, mut parts) = (base.clone(), Vec::new(), Vec::new());
        for (task, commit) in land {
            let is_requeued = run.task(task.as_str()).unwrap().is_requeued;
            match if is_requeued { Ok(self.pick_work(run, task, &tip)) } else { self.git.merge(&tip, commit) } {
                Ok(merged) => {
                    let mut files = self.git.files(&merged).clone();
                    files.extend(
                        run.task(task.as_str()).unwrap().plan.spec().map(|it| (it.path.clone(), "done".into())),
                    );
                    parts.push((task.clone(), changed(self.git.files(&tip), &files)));
                    tip = self.git.commit(files, &[merged]);
                }
                Err(files) => conflicts.push((task.clone(), files)),
            }
        }
        self.candidates.insert(tip.clone(), parts);
        let candidate = Candidate {
            changes: changes(self.git.files(&base), self.git.files(&tip)),
            hardware: run.plan.hardware.as_ref().and_then(|_| self.git.hardware_key(&tip, &base)),
            commit: Commit { tree: self.git.tree(&tip), id: tip },
            has_owner_commits: false,
            base_tree: Some(self.git.tree(&base)),
            base,
        };
        Outcome::Integrated(Integration { conflicts, base_conflicts: Vec::new(), candidate })
    }

    /// Returns `tip` with the files of a task that came off the run branch, whose history still has its commit.
    fn pick_work(&mut self, run: &Run, task: &TaskId, tip: &CommitId) -> CommitId {
        let task = run.task(task.as_str()).unwrap();
        let mut files = self.git.files(tip).clone();
        for change in &task.changes {
            copy(&change.path, self.git.files(task.commit.as_ref().unwrap()), &mut files);
        }
        self.git.commit(files, std::slice::from_ref(tip))
    }

    pub fn land(&mut self, run: &Run, landing: &Landing) -> Outcome {
        if self.git.contains(&self.branches[&run.id], &landing.to) {
            return Outcome::Done;
        }
        if self.branches[&run.id] != landing.from {
            return Outcome::Outdated;
        }
        self.branches.insert(run.id.clone(), landing.to.clone());
        for (task, paths) in self.candidates[&landing.to].clone() {
            self.landed.entry((run.id.clone(), task)).or_default().extend(paths);
        }
        Outcome::Done
    }

    /// A repeat then runs no git, and so meets no fault of git's.
    pub fn is_vacated(&self, run: &Run, task: &TaskId) -> bool {
        self.worktrees.get(&(run.id.clone(), task.clone())).is_some_and(|worktree| worktree.vacated.is_some())
    }

    pub fn vacate(&mut self, run: &Run, task: &TaskId) -> Outcome {
        let saved = self.save(run, task);
        let worktree = self.worktrees.get_mut(&(run.id.clone(), task.clone()));
        let saved = worktree.and_then(|worktree| worktree.vacated.get_or_insert(saved).clone());
        Outcome::Released { saved: Vec::from_iter(saved.map(|saved| (task.clone(), saved))) }
    }

    /// The architect may have added a spec.
    pub fn survey(&mut self, run: &Run) -> Outcome {
        let mut specs =
            Vec::from_iter(run.tasks.iter().map(|task| task.plan.clone()).filter(|plan| plan.spec().is_some()));
        if self.faults.strikes(Fault::NewSpec) {
            let (number, after) = (specs.len() + 1, self.faults.dice.usize(1..=specs.len()));
            specs.push(plans::spec(number, &format!("new{number}.rs"), &[after]));
            self.reach("new-spec");
        }
        Outcome::Surveyed(specs)
    }
}
