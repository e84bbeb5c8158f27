//! The demo: a sample project in a temporary folder, with scripted workers, and the ray tracer that renders it.

mod scene;
pub mod tracer;
mod vector;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use super::{Here, Output};
use crate::engine::{Plan, Until};
use crate::error::{Context, Result};
use crate::git::{Git, Repository};
use crate::plan::{self, Config};
use crate::supervisor::Client;
use crate::{files, process, text, tui};

macro_rules! assets {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../../assets/demo/", $path)))),*] };
}

const ASSETS: &[(&str, &str)] = &assets![
    "worker.sh",
    "settings.toml",
    "team.toml",
    "project/README.md",
    "project/render.sh",
    "project/test.sh",
    "project/scene/camera.txt",
    "project/scene/lights.txt",
    "project/scene/materials.txt",
    "project/scene/objects.txt",
    "project/scene/sky.txt",
];

const OVERNIGHT: &[(&str, &str)] = &assets![
    "overnight/settings.toml",
    "overnight/STATUS.md",
    "overnight/specs/pkg1-scene.md",
    "overnight/specs/pkg2-views.md",
    "overnight/specs/pkg3-gold.md",
    "overnight/specs/pkg4-shadows.md",
    "overnight/specs/pkg5-sky.md",
    "overnight/specs/pkg6-tour.md",
    "overnight/specs/pkg7-dusk.md",
];
const NIGHT: &[(&str, &str)] = &assets!["night/BACKLOG.md"];
const NIGHT_LENGTH: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Playbook {
    Team,
    Overnight,
    Night,
}

pub fn run(playbook: Playbook, graphics: tui::Graphics, out: Output) -> Result<ExitCode> {
    out.progress("Making the sample project and its reference renders…");
    let folder = tempfile::Builder::new().prefix("takim-demo-").tempdir().cannot("make a temporary folder")?;
    let project = make_project(folder.path(), playbook)?;
    let here = Here { client: Client::at(&project)?, out, named: None };
    let (config, at) = (Config::load(&project)?, here.project()?);
    let mut plan = match playbook {
        Playbook::Team => plan::from_file(&folder.path().join("team.toml"), &config, &at)?,
        Playbook::Overnight => {
            let wishes =
                plan::overnight::Wishes { until: Until::After(NIGHT_LENGTH), only: Vec::new(), skip: Vec::new() };
            Plan { title: "Demo with scripted workers: a night in a minute".into(), ..here.overnight_plan(&wishes)? }
        }
        Playbook::Night => {
            let wishes = plan::night::Wishes { until: Some(Until::After(Duration::from_mins(10))), repeat: true };
            Plan { title: "Demo with scripted workers: pass after pass".into(), ..here.night_plan(&wishes)? }
        }
    };
    // The demo never calls on a real agent, whichever are installed.
    plan.reviewers.retain(|name| name == "scripted-judge");
    plan.agents.retain(|name, _| name.starts_with("scripted"));
    let run = here.propose(plan)?;
    let _ = folder.keep();

    let go_there =
        format!("The demo is in {0}. To open it: cd {0} && takim", text::shell_word(&project.to_string_lossy()));
    if out.json || !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return here.report_with(&run.id, ("checkout", project.to_string_lossy().into()), || {
            format!("{}\n\n{go_there}", crate::standup::standup(&run, jiff::Timestamp::now()).to_text())
        });
    }
    let banner = Some("Demo: the workers are scripted. Git, the checks and the renders are real.".into());
    tui::run(here.client, tui::Options { run: Some(run.id), graphics, banner })?;
    out.say(&go_there);
    Ok(ExitCode::SUCCESS)
}

fn make_project(folder: &Path, playbook: Playbook) -> Result<std::path::PathBuf> {
    let (project, worker) = (folder.join("spheres"), serde_json::json!(folder.join("worker.sh")).to_string());
    // A night runs the hardware gate many times within its minute, so its renders are smaller.
    let (own, (width, height)) = match playbook {
        Playbook::Team => (&[][..], (480, 270)),
        Playbook::Overnight => (OVERNIGHT, (192, 108)),
        Playbook::Night => (NIGHT, (480, 270)),
    };
    let mut contents: BTreeMap<std::path::PathBuf, String> = BTreeMap::new();
    for (name, content) in ASSETS.iter().chain(own) {
        let path = match name.split_once('/') {
            _ if name.ends_with("settings.toml") => project.join("takim.toml"),
            Some((_, path)) => project.join(path),
            None => folder.join(name),
        };
        let content =
            content.replace("\"{worker}\"", &worker).replace("size=480x270", &format!("size={width}x{height}"));
        contents.entry(path).or_default().push_str(&content);
    }
    for (path, content) in contents {
        path.parent().map(files::private_folder).transpose()?;
        files::write(&path, content.as_bytes())?;
    }
    tracer::render_views(&project.join("scene"), (width, height), &project.join("reference"))?;

    let repository = Repository { git_dir: project.join(".git") };
    let git = Git::new(repository, &folder.join("takim"), &process::variables(), Duration::from_mins(1));
    let steps: [&[&str]; 6] = [
        &["init", "--quiet", "--initial-branch=main"],
        &["config", "user.name", "takim demo"],
        &["config", "user.email", "demo@localhost"],
        &["config", "commit.gpgsign", "false"],
        &["add", "--force", "."],
        &["commit", "--quiet", "--message", "Add a scene of spheres"],
    ];
    steps.iter().try_for_each(|step| git.at(&project).args(*step).run().map(drop))?;
    files::remove(&folder.join("takim")).map(|()| project)
}
