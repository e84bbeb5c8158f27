//! A real repository in a temporary folder, with takim run on it as its owner would: a cleared environment, a home of
//! its own, and gates typed on a pseudo-terminal.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize};
use serde_json::Value;

pub const TAKIM: &str = env!("CARGO_BIN_EXE_takim");
/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_mins(3);

pub const PASS: &str = r#"echo '{"verdict": "pass", "summary": "Fine."}' > "$TAKIM_REPORT""#;

pub struct Project {
    pub root: tempfile::TempDir,
    pub repo: PathBuf,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in:\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "never came true: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Project {
    /// One commit on `main`, with `a/file`, `b/file` and a `takim.toml` whose `worker` does nothing and whose `judge` passes.
    pub fn new() -> Self {
        Self::made_by("repo", "git init -qb main")
    }

    pub fn made_by(name: &str, init: &str) -> Self {
        let root = tempfile::Builder::new().prefix("takim-test-").tempdir().unwrap();
        let at = |name: &str| root.path().join(name).to_str().unwrap().to_owned();
        let env = [
            ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
            ("LANG", "C.UTF-8".into()),
            ("HOME", at("home")),
            ("TAKIM_HOME", at("takim")),
            ("TAKIM_LOCK_DIR", at("locks")),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // Jobs may write here, so that a test and its scripts can signal each other.
            ("SHARED", at("shared")),
        ];
        let project =
            Self { repo: root.path().join(name), env: env.map(|(name, value)| (name.to_owned(), value)).into(), root };
        project.write("../home/.gitconfig", "[user]\nname = Owner\nemail = owner@example.invalid\n");
        std::fs::create_dir(project.shared("")).unwrap();
        project.sh(init);
        project.write("a/file", "a\n").write("b/file", "b\n").worker("").judge(PASS).configure("").commit("Start");
        project
    }

    /// `settings` may begin with top-level keys and go on with tables.
    pub fn configure(&self, settings: &str) -> &Self {
        let root = self.root.path().display();
        let own = [
            ("agent", "\"worker\"".into()),
            ("reviewer", "\"judge\"".into()),
            ("checks", "[\"true\"]".into()),
            ("writable", format!("[\"{root}/shared\"]")),
        ];
        let unset = own.iter().filter(|(key, _)| !settings.lines().any(|line| line.starts_with(&format!("{key} ="))));
        let top: String = unset.map(|(key, value)| format!("{key} = {value}\n")).collect();
        let agents =
            ["worker", "judge"].map(|name| format!("[agents.{name}]\ncommand = [\"sh\", \"{root}/{name}.sh\"]\n"));
        self.write("takim.toml", &format!("{top}{settings}\n{}", agents.concat()))
    }

    pub fn worker(&self, script: &str) -> &Self {
        self.write(self.root.path().join("worker.sh"), script)
    }

    pub fn judge(&self, script: &str) -> &Self {
        self.write(self.root.path().join("judge.sh"), script)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: &str) -> &Self {
        std::fs::create_dir_all(&self.repo).unwrap();
        let path = self.repo.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.sh(&format!("git add -A && git commit -qm '{message}'"));
        self
    }

    pub fn shared(&self, name: &str) -> PathBuf {
        self.root.path().join("shared").join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    pub fn run(mut command: Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
    }

    /// What a script that must succeed printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut command = self.command("sh");
        command.args(["-ec", script]);
        Self::run(command).exits(0).out.trim_end().to_owned()
    }

    pub fn takim(&self, args: &[&str]) -> Ran {
        let mut command = self.command("timeout");
        command.arg(PATIENCE.as_secs().to_string()).arg(TAKIM).args(args);
        Self::run(command)
    }

    /// On a pseudo-terminal, typing `line` once takim asks for a phrase.
    pub fn typed(&self, args: &[&str], line: &str) -> Ran {
        self.typed_after(args, line, || {})
    }

    /// Says yes where takim asks whether to run what `takim.toml` names.
    pub fn agree(&self, args: &[&str]) -> Ran {
        self.typed(args, "yes")
    }

    /// `meanwhile` happens between the question and the answer.
    pub fn typed_after(&self, args: &[&str], line: &str, meanwhile: impl FnOnce()) -> Ran {
        let pty = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new("timeout");
        command.args(["--foreground", &PATIENCE.as_secs().to_string(), TAKIM].iter().chain(args));
        command.cwd(&self.repo);
        command.env_clear();
        self.env.iter().for_each(|(name, value)| command.env(name, value));
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let (mut screen, mut keys) = (pty.master.try_clone_reader().unwrap(), pty.master.take_writer().unwrap());
        let (mut seen, mut chunk, mut meanwhile) = (Vec::new(), [0; 4096], Some(meanwhile));
        while let Ok(read @ 1..) = screen.read(&mut chunk) {
            seen.extend_from_slice(&chunk[..read]);
            if let Some(meanwhile) = meanwhile.take_if(|_| String::from_utf8_lossy(&seen).contains("To approve, type:"))
            {
                meanwhile();
                writeln!(keys, "{line}").unwrap();
            }
        }
        Ran {
            code: child.wait().unwrap().exit_code() as i32,
            out: String::from_utf8_lossy(&seen).into_owned(),
            err: String::new(),
        }
    }

    /// A run of one implementer for each id and scope.
    #[track_caller]
    pub fn plan(&self, tasks: &[(&str, &str)]) -> String {
        let task = |(id, scope): &(&str, &str)| {
            format!(
                "[[task]]\nid = \"{id}\"\nrole = \"implementer\"\nscope = [\"{scope}\"]\ngoal = \"Change {scope}\"\n"
            )
        };
        self.plan_from(&tasks.iter().map(task).collect::<String>())
    }

    #[track_caller]
    pub fn plan_from(&self, plan: &str) -> String {
        let file = self.root.path().join("plan.toml");
        self.write(&file, plan);
        self.takim(&["plan", file.to_str().unwrap(), "--json"]).exits(0).json()["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn start(&self, id: &str) {
        self.typed(&["start", id], &format!("baslat {id}")).exits(0);
    }

    #[track_caller]
    pub fn started(&self, tasks: &[(&str, &str)]) -> String {
        let id = self.plan(tasks);
        self.start(&id);
        id
    }

    pub fn wait(&self, id: &str) -> Ran {
        self.takim(&["wait", id])
    }

    pub fn merge(&self, id: &str) -> Ran {
        self.typed(&["merge", id], &format!("birlestir {id}"))
    }

    #[track_caller]
    pub fn status(&self, id: &str) -> Value {
        self.takim(&["status", id, "--json"]).exits(0).json()
    }

    /// The processes that this project's takim started, found by the environment that only they can have.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let mark = format!("TAKIM_HOME={}\0", self.env["TAKIM_HOME"]);
        let read = |pid: i32, name: &str| {
            Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{name}")).ok()?).into_owned())
        };
        let pids =
            std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|pid| read(*pid, "environ").is_some_and(|env| env.contains(&mark)))
            .filter_map(|pid| Some((pid, read(pid, "cmdline")?.replace('\0', " "))))
            .collect()
    }

    /// As a power cut would.
    pub fn kill_everything(&self) {
        eventually("every process ends", || {
            let processes = self.processes();
            for signal in [rustix::process::Signal::STOP, rustix::process::Signal::KILL] {
                processes.iter().for_each(|(pid, _)| send(*pid, signal));
            }
            processes.is_empty().then_some(())
        });
    }
}

pub fn send(pid: i32, signal: rustix::process::Signal) {
    let _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), signal);
}

impl Drop for Project {
    fn drop(&mut self) {
        self.kill_everything();
    }
}
