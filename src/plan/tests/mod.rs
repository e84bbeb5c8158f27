//! Planning from real files in a temporary checkout.

mod agents;
mod ask;
mod backlog;
mod brief;
mod config;
mod detection;
mod init;
mod limits;
mod pasted;
mod plans;
mod scopes;
mod specs;
mod unattended;

use std::fs;

use super::*;
use crate::error::{Error, Kind};

const TASK: &str = "[[task]]\nid = 'A'\nrole = 'implementer'\nscope = ['src/']\ngoal = 'Do it.'\n";
const BRIEF: &str =
    "Goal: g\nEvidence: e\nWrite scope: src/\nBoundaries: b\nDone when: d\nReturn format: r\nUser's words: u\n";

struct Checkout {
    root: tempfile::TempDir,
    project: Project,
}

impl Checkout {
    fn new() -> Self {
        Self::with_programs(&["claude", "codex", "sh"])
    }

    fn with_programs(programs: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let checkout = root.path().canonicalize().unwrap().join("work/repo");
        fs::create_dir_all(checkout.join(".git")).unwrap();
        fs::create_dir(root.path().join("bin")).unwrap();
        for program in programs {
            std::os::unix::fs::symlink("/bin/sh", root.path().join("bin").join(program)).unwrap();
        }
        Self { root, project: Project { checkout, base: "main".into() } }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.project.checkout.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    fn load(&self) -> Result<Config> {
        Config::load_with_path(&self.project.checkout, self.root.path().join("bin"))
    }

    fn config(&self, content: impl AsRef<[u8]>) -> Result<Config> {
        self.write("takim.toml", content);
        self.load()
    }

    fn plan(&self, content: impl AsRef<[u8]>) -> Result<Plan> {
        from_file(&self.write("plans/plan", content), &self.load()?, &self.project)
    }
}

#[track_caller]
fn bad_input<T: std::fmt::Debug>(result: Result<T>, words: &[&str]) -> Error {
    let error = result.expect_err(words[0]);
    assert_eq!(error.kind, Kind::Input, "{error}");
    for word in words {
        assert!(error.in_full().contains(word), "no {word:?} in: {}", error.in_full());
    }
    error
}

/// `text` as editors on other systems save it.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        format!("\u{feff}{text}").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.replace('\n', " \t\n").into(),
        format!("\n\n{}", text.replace('\n', "\n\n")).into(),
        text.trim_end().into(),
        unicode_normalization::UnicodeNormalization::nfd(text).collect::<String>().into(),
    ]
}
