//! What takim knows about toolchains and test suites, independent of git and of jobs.

pub mod ecosystem;
pub mod test_comparison;
pub mod test_report;
pub mod test_sources;
pub mod test_weakening;
