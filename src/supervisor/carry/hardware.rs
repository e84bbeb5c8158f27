//! The hardware gate: build the exact commit, run its command under the GPU lock, and compare the images it left.

use std::path::Path;

use super::Carrier;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::git::{Blob, Use, Worktree};
use crate::home::Home;
use crate::{files, job, visual};

impl Carrier {
    pub(super) async fn hardware(
        &self,
        step: StepId,
        commit: CommitId,
        base: CommitId,
        is_clean_required: bool,
    ) -> Result<Outcome> {
        let settings = self.run.plan.hardware.clone().ok_or_else(|| Error::failed("the plan has no hardware gate"))?;
        let mode = self.get_checkout_mode(is_clean_required);
        let worktree = self.check_out(Use::Hardware, self.step_holder(step), step, commit.clone(), mode).await?;
        let folder = self.home.evidence(&self.run.id, step);
        let artifacts = folder.join("artifacts");
        files::private_folder(&artifacts)?;

        let mut job = self.check_job(step, &worktree.folder);
        job.writable.push(artifacts.clone());
        job.variables.insert("TAKIM_ARTIFACTS".into(), artifacts.to_string_lossy().into_owned());
        let one_at_a_time = Some(Home::all()?.join("build.lock"));
        let mut commands = self.setup();
        commands.extend(
            settings
                .build
                .iter()
                .map(|build| job::Command { one_at_a_time: one_at_a_time.clone(), ..job::Command::shell(build) }),
        );
        commands.push(job::Command { gpu: true, wall: Some(settings.limit), ..job::Command::shell(&settings.command) });
        let end = self.run_in_place(job, commands, &worktree, mode, Some(artifacts)).await;
        let (end, worktree) = self.unless_failed(end, worktree).await?;

        // Starting it again at once would take the GPU back from whoever freed it.
        if end.cut == Some(Cut::Stopped) && end.device.is_some() && !*self.site.stop.borrow() {
            self.give_back(worktree).await?;
            return Err(Error::failed("it was ended by `takim gpu release`"));
        }

        self.blocking(move |it| {
            let mut worktree = worktree;
            let scripts: Vec<String> = settings.build.iter().chain([&settings.command]).cloned().collect();
            let outcome =
                it.evidence(step, it.run.plan.setup.as_slice(), &scripts, end).and_then(|evidence| match evidence {
                    Ok(evidence) => {
                        it.compare(evidence, &worktree, [&base, &commit], &folder, &settings).map(Outcome::Tested)
                    }
                    Err(cut) => Ok(Outcome::Cut(cut)),
                });
            worktree.release().and(outcome)
        })
        .await
    }

    fn compare(
        &self,
        mut evidence: Evidence,
        worktree: &Worktree,
        [base, commit]: [&CommitId; 2],
        folder: &Path,
        settings: &Hardware,
    ) -> Result<Evidence> {
        // References come from the base, so that a worker cannot pass by replacing one.
        self.export(worktree, &self.references(base)?, &folder.join("references"))?;
        evidence.renders =
            visual::judge(&folder.join("artifacts"), &folder.join("references"), &folder.join("renders"), settings)?;
        if evidence.failure.is_some() {
            // That a failed command left no image says nothing new.
            evidence.renders.retain(|render| render.candidate.is_some());
        }
        let mut faults =
            evidence.renders.iter().filter_map(|render| Some(format!("{}: {}", render.name, render.fault.as_ref()?)));
        let first = faults.next().map(|first| match faults.count() {
            0 => first,
            more => format!("{first}, and {more} more"),
        });
        evidence.failure = evidence.failure.or(first);

        let (before, after): (Vec<_>, Vec<_>) =
            self.git.repository.changed_blobs(base.as_str(), commit.as_str())?.into_iter().unzip();
        for (blobs, name) in [(before, "before"), (after, "after")] {
            let references: Vec<Blob> = blobs.into_iter().flatten().filter(|blob| self.is_reference(blob)).collect();
            self.export(worktree, &references, &folder.join(name))?;
        }
        evidence.changed_references =
            visual::judge(&folder.join("after"), &folder.join("before"), &folder.join("changed"), settings)?;
        Ok(evidence)
    }

    pub(super) fn references(&self, commit: &CommitId) -> Result<Vec<Blob>> {
        Ok(self.git.repository.blobs(commit.as_str())?.into_iter().filter(|blob| self.is_reference(blob)).collect())
    }

    fn is_reference(&self, blob: &Blob) -> bool {
        let path = blob.path.to_string_lossy();
        visual::is_image(&path) && self.run.plan.hardware.as_ref().is_some_and(|hardware| hardware.is_reference(&path))
    }

    /// Through git's filters, since an image may be stored as an LFS pointer.
    fn export(&self, worktree: &Worktree, references: &[Blob], to: &Path) -> Result<()> {
        let within =
            self.run.plan.hardware.as_ref().and_then(|hardware| hardware.references.as_deref()).unwrap_or_default();
        files::private_folder(to)?;
        for blob in references {
            let file = to.join(blob.path.strip_prefix(within).unwrap_or(&blob.path));
            file.parent().map(files::private_folder).transpose()?;
            files::write(
                &file,
                &worktree.git()?.args(["cat-file", "--filters", "--path"]).arg(&blob.path).arg(&blob.id).run()?,
            )?;
        }
        Ok(())
    }
}
