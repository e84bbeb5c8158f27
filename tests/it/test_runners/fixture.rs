//! A generated project whose test command runs under the real, confined wrapper.

use std::collections::BTreeMap;
use std::path::Path;

use takim::job::Command;
use takim::policy::test_report::{TestCaptureMode, TestReport, TestRunner, TestStatus};

use crate::job_site::{Site, sh};

pub struct TestProject {
    pub site: Site,
}

pub struct CapturedRun {
    pub exit_code: Option<i32>,
    pub log: String,
    pub report: Option<TestReport>,
}

impl TestProject {
    /// Creates a worktree with `files`, each a relative path and its content.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let mut site = Site::new("true");
        let home = std::env::var("HOME").unwrap();
        let rustup_home = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{home}/.rustup"));
        let temp = site.spec.temp.to_str().unwrap().to_owned();
        site.env.insert("PATH".into(), std::env::var("PATH").unwrap());
        site.env.insert("RUSTUP_HOME".into(), rustup_home);
        site.env.insert("HOME".into(), temp);
        site.env.insert("LC_ALL".into(), "C.UTF-8".into());
        site.env.insert("CI".into(), "true".into());
        let project = Self { site };
        for (path, content) in files {
            project.write_file(path, content);
        }
        project
    }

    pub fn get_worktree(&self) -> &Path {
        &self.site.spec.worktree
    }

    pub fn write_file(&self, relative_path: &str, content: &str) {
        let path = self.get_worktree().join(relative_path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn run(&mut self, script: &str) -> CapturedRun {
        self.run_in_mode(script, Some(TestCaptureMode::Verdict))
    }

    pub fn run_keep_going(&mut self, script: &str) -> CapturedRun {
        self.run_in_mode(script, Some(TestCaptureMode::KeepGoing))
    }

    /// Runs `script` as a new job, which appends to the log of the earlier ones.
    pub fn run_in_mode(&mut self, script: &str, test_capture: Option<TestCaptureMode>) -> CapturedRun {
        self.site.folder.as_mut_os_string().push("+");
        self.site.spec.commands = vec![Command { test_capture, ..sh(script) }];
        let mut end = self.site.run();
        assert_eq!(end.fault, None);
        let log = self.site.log().split_off(end.log_from.try_into().unwrap());
        CapturedRun { exit_code: end.exits[0].code, log, report: end.test_reports.pop().map(|(_, report)| report) }
    }
}

impl CapturedRun {
    #[track_caller]
    pub fn get_report(&self) -> &TestReport {
        self.report.as_ref().unwrap_or_else(|| panic!("no report for this log:\n{}", self.log))
    }

    /// Asserts that `runner` alone reported exactly the `expected` ids and statuses.
    #[track_caller]
    pub fn assert_tests(&self, runner: TestRunner, expected: &[(&str, TestStatus)]) -> &Self {
        let report = self.get_report();
        let actual: BTreeMap<_, _> = report.tests.iter().map(|(id, test)| (id.as_str(), test.status)).collect();
        assert_eq!(actual, BTreeMap::from_iter(expected.iter().copied()), "{}", self.log);
        assert_eq!(Vec::from_iter(&report.runners), [&runner], "{}", self.log);
        self
    }

    #[track_caller]
    pub fn assert_load_errors(&self, expected: bool) -> &Self {
        assert_eq!(self.get_report().has_load_errors, expected, "{}", self.log);
        self
    }

    #[track_caller]
    pub fn assert_exit_code(&self, expected: i32) -> &Self {
        assert_eq!(self.exit_code, Some(expected), "{}", self.log);
        self
    }

    #[track_caller]
    pub fn assert_source(&self, id: &str, expected_name: &str, expected_path: Option<&str>) -> &Self {
        let test = &self.get_report().tests[id];
        assert_eq!(test.source_name, expected_name);
        assert_eq!(test.source_path.as_deref(), expected_path);
        self
    }
}
