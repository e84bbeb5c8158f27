//! The time that the sandbox adds to a job, from starting its wrapper to its end.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use takim::engine::{NetworkMode, SandboxSettings};
use takim::job::{self, Command, Spec};
use takim::platform::sandbox::{SandboxMode, SandboxPolicy};

use crate::table::{Table, timed};
use crate::{Result, TAKIM};

const SAMPLE_COUNT: usize = 41;
const MAX_OVERHEAD_MS: f64 = 10.0;

pub fn measure(table: &mut Table) -> Result<()> {
    let root = tempfile::tempdir()?;
    let home_directory = root.path().join("home");
    let variables = BTreeMap::from([
        ("HOME".to_owned(), home_directory.display().to_string()),
        ("PATH".to_owned(), "/usr/bin:/bin".to_owned()),
    ]);
    let hidden = job::list_credential_paths(&variables, &SandboxSettings::default());
    let existing_stores = hidden.iter().step_by(3).cloned();
    for directory in (0..100).map(|index| home_directory.join(index.to_string())).chain(existing_stores) {
        std::fs::create_dir_all(directory)?;
    }

    let unconfined_ms = measure_job(root.path(), &variables, None)?;
    table.note("An unconfined job of `true`", "ms", unconfined_ms);
    for (label, mode, network) in [
        ("Added by namespaces and Landlock", SandboxMode::Namespaces, NetworkMode::Isolated),
        ("Added by Landlock alone", SandboxMode::LandlockOnly, NetworkMode::Isolated),
        ("Added by Landlock alone, with the host's network", SandboxMode::LandlockOnly, NetworkMode::Host),
    ] {
        let policy = SandboxPolicy { mode, network, hidden: hidden.clone(), ..SandboxPolicy::default() };
        table.at_most(
            label,
            "ms",
            measure_job(root.path(), &variables, Some(policy))? - unconfined_ms,
            MAX_OVERHEAD_MS,
        );
    }
    Ok(())
}

/// Returns the median time of a job, in milliseconds. With no `policy` it is unconfined.
fn measure_job(root: &Path, variables: &BTreeMap<String, String>, policy: Option<SandboxPolicy>) -> Result<f64> {
    let program = TAKIM.get().ok_or("the program under test is not set")?;
    let worktree = tempfile::tempdir_in(root)?;
    let temp = tempfile::tempdir_in(root)?;
    let spec = Spec {
        label: "bench".into(),
        worktree: worktree.path().to_owned(),
        temp: temp.path().to_owned(),
        commands: vec![Command::shell("true")],
        stdin: None,
        listens: false,
        log: root.join("log"),
        events: None,
        writable: policy.is_some().then(|| vec![worktree.path().to_owned()]),
        sandbox: policy.unwrap_or_default(),
        wall: Duration::from_mins(1),
        idle: Duration::from_mins(1),
        log_bytes: 1 << 20,
        free_disk_bytes: 0,
    };
    let runtime = takim::process::event_loop()?;
    timed(SAMPLE_COUNT, || {
        let job_directory = tempfile::tempdir_in(root)?.keep();
        let end = runtime.block_on(job::run_as(program, &job_directory, &spec, variables, std::future::pending()))?;
        match end.exits[..] {
            [exit] if exit.code == Some(0) => Ok(()),
            _ => Err(format!("the job failed: {end:?}").into()),
        }
    })
}
