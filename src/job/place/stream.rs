//! What passes over an attached job's `ssh`: a line of JSON at a time, with bytes in base64.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Order;
use crate::error::Result;
use crate::job::End;
use crate::job::test_capture::MAX_REPORTS_BYTES;

/// The most bytes of a log or an image in one note.
pub const CHUNK: u64 = 256 << 10;
/// The longest note is `Note::Ended` with the job's test reports.
pub const LONGEST_LINE: u64 = 4 * CHUNK + MAX_REPORTS_BYTES;

/// The caller's first line. After it come single bytes.
#[derive(Serialize, Deserialize)]
pub struct Attach {
    pub order: Order,
    pub patience: Duration,
    /// How much of the log the caller has.
    pub offset: u64,
    pub is_stopped: bool,
}

pub const ALIVE: u8 = b'a';
pub const STOP: u8 = b's';
/// The result is safe with the caller.
pub const FORGET: u8 = b'f';

/// What the host says.
#[derive(Serialize, Deserialize)]
pub enum Note {
    Attached,
    Log {
        bytes: String,
        offset: u64,
    },
    /// The next part of an image.
    Image {
        path: PathBuf,
        bytes: String,
    },
    Ended(Result<End>),
}

#[cfg(test)]
mod tests {
    use super::{End, LONGEST_LINE, Note};
    use crate::job::test_capture::add_report;
    use crate::policy::test_report::{TestReport, TestResult, TestStatus};

    #[test]
    fn a_report_of_100_000_tests_fits_in_one_line() {
        let source_path = format!("{}test_module.py", "directory/".repeat(10));
        let source_name = "test_".repeat(20);
        let tests = (0..100_000).map(|index| {
            let id = format!("{source_path}::{source_name}[{index}]");
            let source_path = Some(source_path.clone());
            (id, TestResult { status: TestStatus::Passed, source_name: source_name.clone(), source_path })
        });
        let mut end = End::default();
        add_report(&mut end.test_reports, 0, TestReport { tests: tests.collect(), ..TestReport::default() });
        assert_eq!(end.test_reports.len(), 1);
        assert!((serde_json::to_vec(&Note::Ended(Ok(end))).unwrap().len() as u64) < LONGEST_LINE);
    }
}
