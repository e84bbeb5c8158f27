//! The test and setup commands of each toolchain, derived from the files of one project directory.

mod build_systems;
mod node;
mod python;

/// Read access to one directory of a repository.
pub trait ProjectDirectory {
    /// Returns the path relative to the repository root, which is empty for the root.
    fn get_path(&self) -> &str;
    /// Returns whether the file `name` exists in this directory.
    fn has_file(&self, name: &str) -> bool;
    /// Returns the content of the file `name`, or an empty string if it cannot be read.
    fn read_file(&self, name: &str) -> String;
    /// Returns the names of the entries of the subdirectory `name`.
    fn list_entries(&self, name: &str) -> Vec<String>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Toolchain {
    Rust,
    Node,
    Python,
    Go,
    /// Gradle, Maven, CMake or make.
    BuildSystem,
}

/// A command, and the directory that it runs in, relative to the repository root.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DirectoryCommand {
    pub directory: String,
    pub command: String,
}

/// The commands of one toolchain in one directory.
#[derive(Debug, Clone)]
pub struct DetectedProject {
    pub toolchain: Toolchain,
    pub test: Option<DirectoryCommand>,
    pub setup: Option<DirectoryCommand>,
}

/// A directory above the one being examined, with what was detected in it.
pub struct Ancestor<'a> {
    pub directory: &'a dyn ProjectDirectory,
    pub projects: &'a [DetectedProject],
}

/// A subdirectory is examined only if one of these is committed in it.
pub const PROJECT_MARKERS: [&str; 16] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
    "tox.ini",
    "go.mod",
    "build.gradle",
    "build.gradle.kts",
    "pom.xml",
    "CMakeLists.txt",
    "GNUmakefile",
    "makefile",
    "Makefile",
];

/// Returns the projects in `directory` that the test command of none of its `ancestors` covers.
pub fn detect_projects(directory: &dyn ProjectDirectory, ancestors: &[Ancestor]) -> Vec<DetectedProject> {
    // A build system's test target is the owner's entry point for everything below it.
    if ancestors.iter().any(|ancestor| ancestor.has_test_command(Toolchain::BuildSystem)) {
        return Vec::new();
    }
    let mut projects = Vec::from_iter(detect_rust_project(directory, ancestors));
    projects.extend(node::detect_project(directory, ancestors));
    let has_other_language = projects.iter().any(|project| project.test.is_some());
    projects.extend(python::detect_project(directory, ancestors, has_other_language));
    if directory.has_file("go.mod") {
        projects.push(DetectedProject::new(Toolchain::Go, directory, "go test ./..."));
    }
    // Beside or below a language's own tool, a build system mostly calls that tool or is called by it.
    let mut enclosing_projects = ancestors.iter().flat_map(|ancestor| ancestor.projects).chain(&projects);
    if enclosing_projects.all(|project| project.test.is_none()) {
        let command = build_systems::detect_test_command(directory, ancestors);
        projects.extend(command.map(|command| DetectedProject::new(Toolchain::BuildSystem, directory, command)));
    }
    projects
}

fn detect_rust_project(directory: &dyn ProjectDirectory, ancestors: &[Ancestor]) -> Option<DetectedProject> {
    let is_workspace = |directory: &dyn ProjectDirectory| {
        directory.read_file("Cargo.toml").lines().any(|line| line.starts_with("[workspace"))
    };
    // Cargo requires a package below a workspace to be a member, or to be left out on purpose.
    if !directory.has_file("Cargo.toml") || ancestors.iter().any(|ancestor| is_workspace(ancestor.directory)) {
        return None;
    }
    let command = if is_workspace(directory) { "cargo test --workspace" } else { "cargo test" };
    Some(DetectedProject::new(Toolchain::Rust, directory, command))
}

impl DirectoryCommand {
    fn new(directory: &dyn ProjectDirectory, command: &str) -> Self {
        Self { directory: directory.get_path().to_owned(), command: command.to_owned() }
    }
}

impl DetectedProject {
    fn new(toolchain: Toolchain, directory: &dyn ProjectDirectory, test_command: &str) -> Self {
        Self { toolchain, test: Some(DirectoryCommand::new(directory, test_command)), setup: None }
    }
}

impl Ancestor<'_> {
    fn has_test_command(&self, toolchain: Toolchain) -> bool {
        self.projects.iter().any(|project| project.toolchain == toolchain && project.test.is_some())
    }
}
