//! A temporary place in which to run one job under the real wrapper.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use takim::job::{self, Command, End, Spec};

pub const TAKIM: &str = env!("CARGO_BIN_EXE_takim");
/// Reached only by a test that is failing.
pub const LONG: Duration = Duration::from_secs(120);

pub struct Site {
    root: tempfile::TempDir,
    pub folder: PathBuf,
    pub spec: Spec,
    pub env: BTreeMap<String, String>,
}

pub fn sh(script: &str) -> Command {
    Command { argv: vec!["sh".into(), "-c".into(), script.into()], ..Command::default() }
}

impl Site {
    pub fn new(script: &str) -> Self {
        let root = tempfile::Builder::new().prefix("takim ş!").tempdir().unwrap();
        let [worktree, temp, _] = ["worktree", "temp", "outside"].map(|name| {
            std::fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name)
        });
        let spec = Spec {
            listens: false,
            label: "R20270102-4f3a TASK-1".into(),
            writable: Some(vec![worktree.clone()]),
            sandbox: takim::platform::sandbox::SandboxPolicy::default(),
            worktree,
            temp,
            commands: vec![sh(script)],
            stdin: None,
            log: root.path().join("log"),
            events: None,
            wall: LONG,
            idle: LONG,
            log_bytes: 1 << 30,
            free_disk_bytes: 0,
        };
        let env = BTreeMap::from([("PATH".into(), "/usr/bin:/bin".into())]);
        Self { folder: root.path().join("job"), root, spec, env }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.spec.log).unwrap_or_default()
    }

    pub fn run(&self) -> End {
        self.run_until(std::future::pending())
    }

    pub fn run_until(&self, stop: impl Future<Output = ()>) -> End {
        block_on(job::run_as(Path::new(TAKIM), &self.folder, &self.spec, &self.env, stop)).unwrap()
    }

    /// Starts the job and walks away from it, as a killed supervisor does.
    pub fn start(&self) {
        let run = job::run_as(Path::new(TAKIM), &self.folder, &self.spec, &self.env, std::future::pending());
        let bin = self.folder.join("bin");
        block_on(async {
            tokio::select! {
                end = run => drop(end.unwrap()),
                () = appears(&bin) => {}
            }
        });
    }

    pub fn adopt(&self) -> End {
        block_on(job::adopt(&self.folder, std::future::pending())).unwrap().unwrap()
    }

    pub fn stop(&self) -> End {
        block_on(job::adopt(&self.folder, async {})).unwrap().unwrap()
    }

    pub fn touch(&self, name: &str) {
        std::fs::write(self.spec.worktree.join(name), "").unwrap();
    }

    /// Waits for the pid that the job writes to this file of its worktree.
    pub fn pid(&self, name: &str) -> u32 {
        pid_in(&self.spec.worktree.join(name))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = block_on(job::adopt(&self.folder, async {}));
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

pub async fn appears(path: &Path) {
    while !path.exists() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < LONG, "the condition never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn pid_in(path: &Path) -> u32 {
    let read = || std::fs::read_to_string(path).ok()?.strip_suffix('\n')?.parse().ok();
    until(|| read().is_some());
    read().unwrap()
}

pub fn is_alive(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z ") && !stat.contains(") X "))
}

pub fn kill(pid: u32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

pub fn codes(end: &End) -> Vec<Option<i32>> {
    end.exits.iter().map(|exit| exit.code).collect()
}
