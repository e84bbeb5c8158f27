//! Prepares a command so that its test runners report their results, and reads the results once it has ended.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::OFlags;

use super::Spec;
use super::junit_files::find_new_xml_files;
use crate::policy::test_report::{self, ReportBuilder, TestCaptureMode, TestReport, hooks};
use crate::{files, process};

/// The most that is read of the log, of the records, and of all JUnit files together. More gives no report.
const MAX_INPUT_BYTES: u64 = 256 << 20;
/// The largest JSON encoding of all the reports of one job.
pub(super) const MAX_REPORTS_BYTES: u64 = 128 << 20;
/// A silent command that ends sooner is no test run, so the worktree is not searched for JUnit XML.
const MIN_SILENT_RUN_DURATION: Duration = Duration::from_millis(20);
const READ_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct TestCapture<'a> {
    spec: &'a Spec,
    hook_directory: PathBuf,
    /// The variables to add to the environment of the command.
    pub variables: Vec<(&'static str, OsString)>,
    /// Taken from a file, because the kernel stamps files with a coarser clock than `SystemTime::now`.
    start_time: SystemTime,
}

impl<'a> TestCapture<'a> {
    /// Writes the hooks to the job's temp directory. `search_path` is the `PATH` of the command.
    pub fn prepare(spec: &'a Spec, mode: TestCaptureMode, search_path: &OsString) -> io::Result<Self> {
        // The name is new, so no earlier command has put a link there, and hidden, so `rm -r $TMPDIR/*` keeps it.
        let hook_directory = tempfile::Builder::new().prefix(".takim-").tempdir_in(&spec.temp)?.keep();
        fs::create_dir(hook_directory.join(hooks::PYTHON_METADATA_DIRECTORY))?;
        for (path, content) in hooks::FILES {
            fs::write(hook_directory.join(path), content)?;
        }
        write_shims(&hook_directory, search_path)?;
        let start_time = hook_directory.metadata()?.modified()?;
        let variables = hooks::get_variables(&hook_directory, mode, |name| match name {
            "PATH" => Some(search_path.clone()),
            _ => std::env::var_os(name),
        });
        Ok(Self { spec, hook_directory, variables, start_time })
    }

    /// Returns the results of a command that wrote `log_range` of the log, or `None` if they are not recognised.
    pub fn read_report(&self, log_range: Range<u64>, duration: Duration) -> Option<TestReport> {
        let worktree = &self.spec.worktree;
        let to_string = |path: &Path| path.to_string_lossy().into_owned();
        let worktree_paths = vec![to_string(worktree), to_string(&files::resolve(worktree))];
        let mut builder = ReportBuilder::new(worktree_paths, to_string(&self.spec.temp));
        if let Some(records) = self.open_hook_output(hooks::RECORDS_FILE).ok()? {
            test_report::read_records(records, &mut builder);
        }
        if let Some(go_log) = self.open_hook_output(hooks::GO_LOG_FILE).ok()? {
            test_report::read_log(go_log, &mut builder);
        }
        let may_have_written_xml = !log_range.is_empty() || duration >= MIN_SILENT_RUN_DURATION;
        self.read_log(log_range, &mut builder).ok()?;
        if may_have_written_xml && !builder.is_incomplete() {
            self.read_junit_files(&mut builder).ok()?;
        }
        let mut report = builder.finish()?;
        remove_missing_source_paths(&mut report, worktree);
        Some(report)
    }

    /// Returns `None` if no hook wrote the file. Fails if it is too large or not a regular file.
    fn open_hook_output(&self, name: &str) -> io::Result<Option<BufReader<File>>> {
        let file = match files::open_regular(&self.hook_directory.join(name), OFlags::NOFOLLOW) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        check_input_size(file.metadata()?.len())?;
        Ok(Some(BufReader::with_capacity(READ_BUFFER_BYTES, file)))
    }

    fn read_log(&self, range: Range<u64>, builder: &mut ReportBuilder) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let byte_count = range.end - range.start;
        check_input_size(byte_count)?;
        let mut file = File::open(&self.spec.log)?;
        file.seek(SeekFrom::Start(range.start))?;
        test_report::read_log(BufReader::with_capacity(READ_BUFFER_BYTES, file.take(byte_count)), builder);
        Ok(())
    }

    fn read_junit_files(&self, builder: &mut ReportBuilder) -> io::Result<()> {
        let mut byte_count = 0;
        for relative_path in find_new_xml_files(&self.spec.worktree, self.start_time) {
            let Ok(file) = files::open_regular(&self.spec.worktree.join(&relative_path), OFlags::NOFOLLOW) else {
                continue;
            };
            // Other XML counts only up to its root element, where the reader stops.
            let mut input = BufReader::new(file).take(MAX_INPUT_BYTES + 1);
            test_report::read_junit(&mut input, &relative_path.to_string_lossy(), builder);
            byte_count += MAX_INPUT_BYTES + 1 - input.limit();
            check_input_size(byte_count)?;
        }
        Ok(())
    }
}

/// Appends `report` unless the job's reports would then exceed `MAX_REPORTS_BYTES`.
pub(super) fn add_report(reports: &mut Vec<(usize, TestReport)>, command_index: usize, report: TestReport) {
    reports.push((command_index, report));
    if !serde_json::to_vec(reports).is_ok_and(|json| json.len() as u64 <= MAX_REPORTS_BYTES) {
        reports.pop();
    }
}

fn check_input_size(byte_count: u64) -> io::Result<()> {
    if byte_count > MAX_INPUT_BYTES { Err(ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

/// Writes a shim for each installed program only, so that `command -v` gives the same answer with and without them.
fn write_shims(hook_directory: &Path, search_path: &OsString) -> io::Result<()> {
    let shim_directory = hook_directory.join(hooks::SHIM_DIRECTORY);
    let is_installed = |program: &&str| {
        std::env::split_paths(search_path).any(|directory| directory.is_absolute() && directory.join(program).is_file())
    };
    let mut shims = hooks::SHIMMED_PROGRAMS.into_iter().filter(is_installed).map(|name| shim_directory.join(name));
    let Some(first_shim) = shims.next() else { return Ok(()) };
    fs::create_dir(&shim_directory)?;
    // dash drops a variable with a name such as `INPUT_A-B`, and bash passes it on. With `-p` it ignores `BASH_ENV`.
    let interpreter = if Path::new("/bin/bash").exists() { "/bin/bash -p" } else { "/bin/sh" };
    fs::write(&first_shim, format!("#!{interpreter}\n{}", hooks::SHIM_SCRIPT))?;
    fs::set_permissions(&first_shim, PermissionsExt::from_mode(0o700))?;
    shims.try_for_each(|shim| fs::hard_link(&first_shim, shim))?;
    if shim_directory.join("go").exists() {
        let program = process::installed_program().map_err(io::Error::other)?;
        std::os::unix::fs::symlink(program, hook_directory.join(hooks::TAKIM_LINK))?;
    }
    Ok(())
}

/// Text output has paths relative to the runner's working directory, which is not always the worktree.
fn remove_missing_source_paths(report: &mut TestReport, worktree: &Path) {
    let mut exists_by_path: HashMap<String, bool> = HashMap::new();
    for test in report.tests.values_mut() {
        test.source_path.take_if(|path| {
            let is_in_worktree = || !path.split('/').any(|part| part == "..") && worktree.join(&*path).is_file();
            !*exists_by_path.entry(path.clone()).or_insert_with(is_in_worktree)
        });
    }
}
