//! The files and environment variables that make runners report their results, with the command unchanged.

use std::ffi::OsString;
use std::path::Path;

use super::TestCaptureMode;

/// The file in the hook directory to which every hook appends JSON lines.
pub const RECORDS_FILE: &str = "records";
/// The file in the hook directory to which the shim of `go` appends the verbose output of `go test`.
pub const GO_LOG_FILE: &str = "go.log";
/// The link in the hook directory through which that shim starts takim.
pub const TAKIM_LINK: &str = "takim";
/// The subdirectory of the hook directory that is first on `PATH`.
pub const SHIM_DIRECTORY: &str = "bin";
/// The programs that get a shim, if they are installed.
pub const SHIMMED_PROGRAMS: [&str; 4] = ["cargo", "go", "ctest", "node"];
/// POSIX shell code, without an interpreter line.
pub const SHIM_SCRIPT: &str = include_str!("shim.sh");

/// pytest finds the plugin through this entry point. Unlike with `-p`, a Python that ignores `PYTHONPATH` still runs.
pub const PYTHON_METADATA_DIRECTORY: &str = "takim-0.dist-info";
const PRELOAD_FILE: &str = "takim-preload.cjs";

/// The base environment has another name in each of tox's configuration formats.
const TOX_OVERRIDES: &str = "testenv.pass_env+=PYTEST_ADDOPTS;env_run_base.pass_env+=PYTEST_ADDOPTS;\
                             tool.tox.env_run_base.pass_env+=PYTEST_ADDOPTS";

/// Each file in the hook directory, with its content. The JavaScript hooks share one file and one scope.
pub const FILES: [(&str, &str); 4] = [
    ("takim-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: takim\nVersion: 0\n"),
    ("takim-0.dist-info/entry_points.txt", "[pytest11]\ntakim = takim_pytest_plugin\n"),
    ("takim_pytest_plugin.py", include_str!("pytest_plugin.py")),
    (
        PRELOAD_FILE,
        concat!(
            include_str!("preload.cjs"),
            include_str!("node.cjs"),
            include_str!("jest.cjs"),
            include_str!("vitest.cjs"),
            include_str!("mocha.cjs"),
        ),
    ),
];

/// Returns the variables to set for a command. `get_variable` returns the values that it would have without them.
pub fn get_variables(
    hook_directory: &Path,
    mode: TestCaptureMode,
    get_variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, OsString)> {
    let get_nonempty = |name| get_variable(name).filter(|value| !value.is_empty());
    let append =
        |name, separator, addition: OsString| (name, join_values([get_nonempty(name), Some(addition)], separator));
    let preload_path = hook_directory.join(PRELOAD_FILE).to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    let node_option = OsString::from(format!("--require=\"{preload_path}\""));
    // Without the plugin, this prints a line for each test. The plugin recognises the value `01` and resets it.
    let (mode_name, pytest_options) = match mode {
        TestCaptureMode::Verdict => ("verdict", "--override-ini=verbosity_test_cases=01"),
        TestCaptureMode::KeepGoing => {
            ("keep_going", "--override-ini=verbosity_test_cases=01 --continue-on-collection-errors --maxfail=0")
        }
    };
    let shim_directory = hook_directory.join(SHIM_DIRECTORY).into_os_string();
    vec![
        ("TAKIM_TEST_CAPTURE", mode_name.into()),
        ("TAKIM_NODE_OPTION", node_option.clone()),
        ("PATH", join_values([Some(shim_directory), get_nonempty("PATH")], ":")),
        append("PYTHONPATH", ":", hook_directory.into()),
        append("PYTEST_ADDOPTS", " ", pytest_options.into()),
        append("TOX_OVERRIDE", ";", TOX_OVERRIDES.into()),
        append("NODE_OPTIONS", " ", node_option),
        ("NEXTEST_STATUS_LEVEL", get_nonempty("NEXTEST_STATUS_LEVEL").unwrap_or_else(|| "skip".into())),
    ]
}

fn join_values(values: [Option<OsString>; 2], separator: &str) -> OsString {
    Vec::from_iter(values.into_iter().flatten()).join(separator.as_ref())
}
