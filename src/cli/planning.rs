//! What planning is for every playbook: finding the project, checking that the plan is safe, and recording it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Here;
use crate::engine::{Plan, Run};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::plan::Project;
use crate::secret::{self, Mask};
use crate::supervisor::{self, Request};
use crate::{files, job, process, standup, text};

/// For a git command while planning.
pub const GIT_LIMIT: Duration = Duration::from_mins(2);

impl Here {
    pub fn project(&self) -> Result<Project> {
        let checkout = &self.client.checkout;
        let base = checkout.branch.clone().ok_or_else(|| {
            Error::failed("HEAD is detached, so there is no branch to merge into")
                .hint("Switch to one: git switch BRANCH")
        })?;
        if checkout.repository.branch(&base)?.is_none() {
            return Err(
                Error::failed(format!("{base} has no commit yet")).hint("Make the first one: git add . && git commit")
            );
        }
        let home = files::resolve(&Home::all()?);
        if checkout.folder.starts_with(files::resolve(&self.client.home.worktrees())) {
            return Err(Error::failed("this is one of takim's own worktrees").hint("Plan in your own checkout."));
        }
        if home.starts_with(&checkout.folder) {
            return Err(Error::failed(format!("takim's folder {} is inside this checkout", home.display()))
                .hint("Worktrees must lie outside it. Set TAKIM_HOME to another folder."));
        }
        Ok(Project { checkout: checkout.folder.clone(), base })
    }

    pub fn propose(&self, mut plan: Plan) -> Result<Run> {
        self.is_safe(&plan)?;
        self.look_around(&mut plan)?;
        crate::plan::exempt_subscription_agents(&mut plan, &process::variables());
        let mask = Mask::with_files(&process::variables(), &plan.env_files).distinctive();
        if let Some(name) = mask.name_in(&standup::to_consent_to(&plan).to_text()) {
            if name.starts_with('~') {
                return Err(Error::input(format!("a command of the plan holds a secret from {name}"))
                    .hint("Put it in a variable that `[sandbox] secrets` names: the journal keeps commands."));
            }
            return Err(Error::input(format!("a command of the plan holds the value of ${name}, which is a secret"))
                .hint(format!(
                    "Write \"${name}\" in its place: the journal keeps commands. Jobs get the secret variables that `[sandbox] secrets` names."
                )));
        }
        job::resolve_secret_access(&mut plan, &process::variables());
        let of_tasks = plan.tasks.iter_mut().flat_map(|task| [&mut task.goal, &mut task.brief]);
        let of_roles = plan.roles.values_mut().map(|role| &mut role.prompt);
        for words in of_tasks.chain(of_roles).chain(&mut plan.warnings).chain([&mut plan.title]) {
            *words = mask.apply(words).into_owned();
        }
        let id = self.client.request(&Request::Plan(Box::new(plan)))?.run;
        Ok(self.client.run(&id)?.0)
    }

    /// Returns the files such as `.env` in `checkout` that are not in git.
    pub fn find_env_files(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        self.list_untracked_paths(checkout).map(select_env_files)
    }

    fn list_untracked_paths(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        let (git, _scratch) = self.git(GIT_LIMIT)?;
        // An ignored folder may be huge, so only its own files are looked at.
        let untracked = [git.untracked(checkout, &["--directory"])?, git.included(checkout)?].concat();
        let within = |path: PathBuf| files::entries(&path).map(|entry| entry.path()).chain([path]);
        Ok(untracked.iter().flat_map(|path| within(checkout.join(path))).collect())
    }

    /// Adds what the plan must say of the checkout and the base as they are.
    fn look_around(&self, plan: &mut Plan) -> Result<()> {
        let (git, _scratch) = self.git(GIT_LIMIT)?;
        let untracked_paths = self.list_untracked_paths(&plan.checkout)?;
        plan.sandbox.secret_files = job::select_secret_files(untracked_paths.iter().cloned());
        plan.warnings.extend(job::list_sandbox_warnings(plan));
        plan.env_files = select_env_files(untracked_paths);

        let mut dirty = self.uncommitted(&plan.checkout, &["-uno"])?;
        dirty.retain(|path| path != "takim.toml");
        if let Some(first) = dirty.first() {
            let files = text::count(dirty.len(), "uncommitted file");
            plan.warnings.push(format!(
                "The base is not clean: the run will not see {files}, such as {first}. Commit or stash first."
            ));
        }
        let base_tree = git.repository.tip(&plan.base)?.tree;
        let build_output = git.classify_included_files(&plan.checkout, &base_tree)?.build_output;
        if let Some(first) = build_output.first().filter(|_| !plan.reuse_build) {
            plan.warnings.push(format!(
                ".worktreeinclude names {} of build output, such as {}. The checks do not get such files: let `setup` create them.",
                text::count(build_output.len(), "file"),
                first.display()
            ));
        }
        if let Some(hardware) = &plan.hardware {
            let blobs = git.repository.blobs(git.repository.tip(&plan.base)?.id.as_str())?;
            let in_base = Vec::from_iter(blobs.iter().map(|blob| blob.path.to_string_lossy().into_owned()));
            plan.warnings.extend(crate::plan::hardware_doubts(hardware, &in_base, &plan.checkout)?);
        }
        Ok(())
    }

    pub fn uncommitted(&self, checkout: &Path, options: &[&str]) -> Result<Vec<String>> {
        let (git, _scratch) = self.git(GIT_LIMIT)?;
        let paths = git.unfiltered()?.uncommitted(checkout, options)?;
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    pub fn is_safe(&self, plan: &Plan) -> Result<()> {
        self.may_write(plan).and_then(|()| crate::git::version()).and_then(|_| supervisor::may_confine(plan.confine))
    }

    /// Whether jobs may have the plan's `writable` folders.
    pub fn may_write(&self, plan: &Plan) -> Result<()> {
        let own = [Home::all()?, crate::gpu::folder(), self.client.checkout.repository.git_dir.clone()]
            .map(|folder| files::resolve(&folder));
        for folder in &plan.writable {
            if !folder.exists() {
                return Err(Error::input(format!(
                    "takim.toml: `writable` names {}, which does not exist",
                    folder.display()
                ))
                .hint("Create it."));
            }
            if let Some(own) = own
                .iter()
                .find(|own| own.starts_with(files::resolve(folder)) || files::resolve(folder).starts_with(own))
            {
                return Err(Error::input(format!(
                    "takim.toml: `writable` names {}, which would let jobs write in {}",
                    folder.display(),
                    own.display()
                ))
                .hint("Name a narrower folder."));
            }
            if let Some(yours) = job::runs_unconfined_in(&files::resolve(folder), &process::variables()) {
                return Err(Error::input(format!(
                    "takim.toml: `writable` names {}, and what a job left in {} would later run unconfined",
                    folder.display(),
                    yours.display()
                ))
                .hint("Name a narrower folder, or none: jobs have their own caches and their own homes for agents."));
            }
        }
        Ok(())
    }
}

fn select_env_files(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let env_files = paths.into_iter().filter(|path| secret::is_env_file(path) && path.is_file());
    BTreeSet::from_iter(env_files).into_iter().collect()
}
