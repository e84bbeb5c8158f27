//! Every command that a plan would run, and what it lets them access.

use super::{Page, Tone};
use crate::engine::*;
use crate::text;

pub fn commands(plan: &Plan) -> Page {
    let mut page = Page::default();
    plan.overnight()
        .iter()
        .flat_map(|rules| &rules.precondition)
        .for_each(|command| page.field("first", format!("{command}   (in your checkout, read-only)")));
    plan.setup.iter().for_each(|setup| page.field("setup", setup));
    for agent in plan.agents.values().filter(|agent| !agent.is_stock()) {
        page.field(
            "agent",
            format!(
                "{}: {}",
                agent.name,
                agent.command.iter().map(|word| text::shell_word(word)).collect::<Vec<_>>().join(" ")
            ),
        );
    }
    plan.checks.iter().for_each(|check| page.field("check", check));
    for (paths, checks) in plan.night().iter().flat_map(|night| &night.targeted) {
        let paths = paths.patterns().join(" ");
        checks.iter().for_each(|check| page.field("targeted", format!("{check}   (for changes to {paths})")));
    }
    plan.docs_checks.iter().for_each(|check| page.field("docs check", check));
    if let Some(hardware) = &plan.hardware {
        hardware.build.iter().for_each(|build| page.field("build", build));
        page.field("on the GPU", &hardware.command);
    }
    for (name, place) in plan.places.named() {
        let how = match place {
            Place::Ssh(ssh) => {
                format!(
                    "{} over ssh, which is sent the commit and its history, and runs {}",
                    ssh.hosts.join(" or "),
                    ssh.takim
                )
            }
            Place::Slurm(slurm) => format!("Slurm, with sbatch {}", slurm.options().join(" ")),
        };
        page.field("place", format!("{name}: {how}"));
    }
    let Spare { checks, hardware } = plan.places.spare;
    if plan.overnight().is_some() && checks + hardware > 0 {
        page.field("at once", format!("{} for the checks, {} for the hardware gate", checks + 1, hardware + 1));
    }
    plan.notify.iter().for_each(|notify| page.field("notify", format!("{notify}   (not confined)")));
    page
}

/// The commands, and what would let them out of their confinement.
pub fn to_consent_to(plan: &Plan) -> Page {
    let mut page = commands(plan);
    grants(plan, &mut page);
    super::secrets::add_configured_secrets(plan, &mut page);
    page
}

/// What the sandbox enforces on every machine. The plan's warnings say what this machine lacks.
pub(super) fn describe_sandbox(plan: &Plan, page: &mut Page) {
    if plan.confine {
        page.field("sandbox", "jobs write only in their own directories, and cannot push to your remotes");
        let secret_files = match plan.sandbox.secret_files.len() {
            0 => String::new(),
            file_count => format!(", and {} in your checkout", text::count(file_count, "secret file")),
        };
        page.field("hidden", format!("your credential stores, other jobs' files{secret_files}"));
    }
}

pub(super) fn grants(plan: &Plan, page: &mut Page) {
    plan.writable.iter().for_each(|folder| page.field("writable", folder.to_string_lossy()));
    let settings = &plan.sandbox;
    settings.readable.iter().for_each(|path| page.field("readable", path.to_string_lossy()));
    settings.secrets.iter().for_each(|name| page.field("secret", format!("{name}   (passed to every job)")));
    settings.host_ports.iter().for_each(|port| page.field("host port", port.to_string()));
    if settings.network == NetworkMode::Host {
        page.field("network", "host   (jobs can reach all your local services)");
    }
    if !plan.confine {
        page.line(Tone::Warning, "Jobs are NOT confined (confine = false): they can write wherever you can.");
    }
}
