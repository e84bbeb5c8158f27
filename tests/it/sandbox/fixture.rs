//! A project whose owner is not root, on a machine that allows or forbids namespaces.

use takim::platform::sandbox::SandboxMode;

use crate::project::{Project, Ran, TAKIM, eventually};
use crate::terminal::Console;

pub const BOTH_MODES: [SandboxMode; 2] = [SandboxMode::Namespaces, SandboxMode::LandlockOnly];
/// The owner's id where the tests run as root.
const USER_ID: u32 = 54321;

/// Runs its arguments in a user namespace that may create no other, with the same ids and no capabilities.
const FORBID_NAMESPACES: &str = r#"exec unshare --map-current-user --keep-caps sh -ec '
    echo 0 > /proc/sys/user/max_user_namespaces
    echo 0 > /proc/sys/user/max_mnt_namespaces
    exec setpriv --ambient-caps=-all --inh-caps=-all "$@"' sh "$@""#;

pub struct SandboxProject {
    pub project: Project,
    /// The arguments that run a command as the owner.
    launcher: Vec<String>,
}

impl SandboxProject {
    /// Hands every file of `project` to the owner. Afterwards, change them only through `run_shell`.
    pub fn new(project: Project, mode: SandboxMode) -> Self {
        Self::create(project, mode, rustix::process::geteuid().is_root())
    }

    /// For tools that are installed in the home of the user who runs the tests.
    pub fn for_current_user(project: Project, mode: SandboxMode) -> Self {
        Self::create(project, mode, false)
    }

    fn create(project: Project, mode: SandboxMode, changes_user: bool) -> Self {
        // The build directory may be in root's home.
        project.sh(&format!("install -D {TAKIM} ../bin/takim"));
        project.write("../forbid-namespaces.sh", FORBID_NAMESPACES);
        let task = "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['a']\ngoal = 'Change a'\n";
        project.write("../plan.toml", task);
        let root = project.root.path().display();
        let mut launcher = Vec::new();
        if changes_user {
            project.sh(&format!("chown -R {USER_ID}:{USER_ID} .."));
            launcher.extend([format!("--reuid={USER_ID}"), format!("--regid={USER_ID}"), "--clear-groups".into()]);
        }
        launcher.extend(["env".into(), format!("PATH={root}/bin:{}", project.env["PATH"])]);
        if mode == SandboxMode::LandlockOnly {
            launcher.extend(["sh".into(), format!("{root}/forbid-namespaces.sh")]);
        }
        Self { project, launcher }
    }

    pub fn run_shell(&self, script: &str) -> Ran {
        let mut command = self.project.command("timeout");
        command.args(["180", "setsid", "--wait", "setpriv"]).args(&self.launcher).args(["sh", "-ec", script]);
        Project::run(command)
    }

    /// Runs `script` as the owner on a terminal, and types `input` once the terminal shows `prompt`.
    pub fn run_on_terminal(&self, script: &str, prompt: &str, input: &str) {
        let mut arguments = vec!["--ctty", "setpriv"];
        arguments.extend(self.launcher.iter().map(String::as_str));
        arguments.extend(["sh", "-ec", script]);
        let mut terminal = Console::running(&self.project, &arguments);
        terminal.shows(prompt).types(&format!("{input}\n"));
        let status = eventually("the command exits", || {
            terminal.read();
            terminal.child.try_wait().unwrap()
        });
        assert!(status.success(), "{}", terminal.text());
    }

    /// Plans and starts a run of one task, and returns the result of `takim wait`.
    pub fn run_task(&self) -> Ran {
        let plan = self.run_shell("takim plan ../plan.toml --json").exits(0).json();
        let phrase = format!("baslat {}", plan["id"].as_str().unwrap());
        self.run_on_terminal("takim start", &format!("type:  {phrase}"), &phrase);
        self.run_shell("takim wait")
    }

    /// Returns the content of a file that a job wrote in `$SHARED`.
    pub fn read_shared(&self, name: &str) -> String {
        std::fs::read_to_string(self.project.shared(name)).unwrap()
    }
}
