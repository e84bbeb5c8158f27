//! The GPU lock is machine-wide, so the current version must respect the tickets and locks of a released one.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use takim::gpu::{DeviceStatus, Memory, Status, Trespasser};

use super::comparison::{Comparison, find_differences};
use super::{get_fixture_path, read_fixture};
use crate::project::{Project, eventually};

fn create_project() -> Project {
    let mut project = Project::new();
    project.env.insert("TAKIM_GPUS".to_owned(), "gpu0".to_owned());
    std::fs::create_dir(&project.env["TAKIM_LOCK_DIR"]).unwrap();
    project
}

/// Copies the released lock files whose name starts with `prefix`, and locks them as their writer did.
fn lock_released_files(project: &Project, prefix: &str) -> Vec<File> {
    let mut locked_files = Vec::new();
    for entry in takim::files::entries(&get_fixture_path(1, "gpu/locks")) {
        if entry.file_name().to_str().unwrap().starts_with(prefix) {
            let path = Path::new(&project.env["TAKIM_LOCK_DIR"]).join(entry.file_name());
            std::fs::copy(entry.path(), &path).unwrap();
            let file = File::open(path).unwrap();
            file.lock().unwrap();
            locked_files.push(file);
        }
    }
    assert!(!locked_files.is_empty(), "no released lock file starts with {prefix:?}");
    locked_files
}

/// Returns the names of the lock files in `directory`, with each number replaced by `N`.
fn list_name_patterns(directory: &Path) -> BTreeSet<String> {
    let ticket_suffix = regex::Regex::new(r"-\d{12}\.\d{9}-\d+$").unwrap();
    let names = takim::files::entries(directory).map(|entry| entry.file_name().into_string().unwrap());
    names.map(|name| ticket_suffix.replace(&name, "-N.N-N").into_owned()).collect()
}

#[test]
fn status_reports_released_holder_and_waiter() {
    let project = create_project();
    let _locks = lock_released_files(&project, "");
    let actual = project.takim(&["gpu", "status", "--json"]).exits(0).json();

    let mut golden: Value = serde_json::from_str(&read_fixture(1, "gpu/status.json")).unwrap();
    // A ticket's user is the owner of its file.
    let user = json!(project.sh("id -un 2> /dev/null || true"));
    golden["devices"][0]["holder"]["user"] = user.clone();
    golden["queue"][0]["user"] = user;
    assert_eq!(find_differences(&golden, &actual, Comparison::Exact), [""; 0]);
}

#[test]
fn command_waits_for_released_holder_and_writes_released_file_names() {
    let project = create_project();
    let device_lock = lock_released_files(&project, "device-");
    let ticket_lock = lock_released_files(&project, "held-");
    let mut command = project.command(crate::project::TAKIM);
    command.args(["gpu", "run", "--", "sh", "-c", "ls $TAKIM_LOCK_DIR > $SHARED/names"]).stderr(Stdio::null());
    let mut waiter = command.spawn().unwrap();

    let released_patterns = list_name_patterns(&get_fixture_path(1, "gpu/locks"));
    let lock_directory = Path::new(&project.env["TAKIM_LOCK_DIR"]);
    eventually("the command is queued", || (list_name_patterns(lock_directory) == released_patterns).then_some(()));
    let status = project.takim(&["gpu", "status", "--json"]).exits(0).json();
    assert_eq!(status["queue"].as_array().unwrap().len(), 1);
    assert!(!project.shared("names").exists());

    drop(ticket_lock);
    drop(device_lock);
    assert!(waiter.wait().unwrap().success());
    assert!(project.sign("names").lines().any(|name| name.starts_with("held-")));
}

#[test]
fn status_keeps_released_nvml_keys() {
    let device = DeviceStatus {
        id: "GPU-1".to_owned(),
        model: Some("H100".to_owned()),
        holder: None,
        memory: Some(Memory { used_bytes: 1, total_bytes: 2 }),
        load_percent: Some(3),
        without_lock: vec![Trespasser { pid: 4, command: "python".to_owned() }],
    };
    let actual = serde_json::to_value(Status { devices: vec![device], queue: Vec::new() }).unwrap();
    let golden = serde_json::from_str(&read_fixture(1, "gpu/status-with-nvml.json")).unwrap();
    assert_eq!(find_differences(&golden, &actual, Comparison::Exact), [""; 0]);
}
