//! Reads JUnit XML, as Maven, Gradle and many other runners write it.

use std::collections::HashSet;
use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::failure::classify_failure;
use super::{ReportBuilder, TestResult, TestRunner, TestStatus};

/// The first of these directories in the path of a report ends the path of its subproject.
const OUTPUT_DIRECTORIES: [&str; 2] = ["target", "build"];

#[derive(Default)]
struct JunitFile {
    is_junit: bool,
    suite_names: Vec<String>,
    cases: Vec<TestCase>,
    is_inside_case: bool,
}

struct TestCase {
    class_name: String,
    name: String,
    file: Option<String>,
    status: TestStatus,
}

/// Adds the tests in `xml`, the file at `relative_path` in the worktree. Call it after the other readers.
///
/// Other XML is ignored, and so is a file that repeats their results. Damaged JUnit XML makes the report incomplete.
pub fn read_junit(xml: impl BufRead, relative_path: &str, builder: &mut ReportBuilder) {
    let mut file = JunitFile::default();
    let is_complete = file.parse(xml, builder);
    if !file.is_junit || repeats_native_results(&file.cases, builder) {
        return;
    }
    if !is_complete {
        builder.mark_incomplete();
    }
    builder.add_runner(TestRunner::Junit);
    let subproject = get_subproject(relative_path);
    for case in file.cases {
        // Maven and Gradle report a class that cannot be loaded as a test.
        if case.status != TestStatus::Passed && matches!(case.name.as_str(), "" | "initializationError") {
            builder.add_load_error(TestRunner::Junit);
            continue;
        }
        let source_path = case.file.as_deref().and_then(|path| builder.to_relative_path(path)).map(str::to_owned);
        let parts = [subproject.as_str(), &case.class_name, &case.name];
        let id = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" > ");
        let source_name = strip_parameters(&case.name).to_owned();
        builder.add_test(&id, TestResult { status: case.status, source_name, source_path });
    }
}

impl JunitFile {
    /// Returns whether the root element was read to its end.
    fn parse(&mut self, xml: impl BufRead, builder: &mut ReportBuilder) -> bool {
        let mut reader = Reader::from_reader(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        let mut depth = 0_usize;
        while !builder.is_incomplete() {
            buffer.clear();
            match reader.read_event_into(&mut buffer) {
                Ok(Event::Start(element)) => {
                    self.is_junit |= matches!(element.name().as_ref(), "testsuite" | "testsuites");
                    if !self.is_junit {
                        return false;
                    }
                    depth += 1;
                    self.read_element(&element, builder);
                }
                Ok(Event::End(element)) => {
                    match element.name().as_ref() {
                        "testsuite" => drop(self.suite_names.pop()),
                        "testcase" => self.is_inside_case = false,
                        _ => {}
                    }
                    depth = depth.saturating_sub(1);
                    if depth == 0 {
                        return true;
                    }
                }
                Ok(Event::Eof) | Err(_) => return false,
                Ok(_) => {}
            }
        }
        false
    }

    fn read_element(&mut self, element: &BytesStart, builder: &mut ReportBuilder) {
        let get = |name| get_attribute(element, name);
        let current_case = self.cases.last_mut().filter(|_| self.is_inside_case);
        match (element.name().as_ref(), current_case) {
            ("testsuite", _) => {
                builder.count_memory(element.len());
                self.suite_names.push(get("name").unwrap_or_default());
            }
            ("testcase", _) => {
                let class_name = get("classname").or_else(|| self.suite_names.last().cloned()).unwrap_or_default();
                builder.count_memory(element.len() + class_name.len());
                // GoogleTest marks a disabled test only with this attribute.
                let is_disabled = matches!(get("status").as_deref(), Some("notrun" | "disabled"));
                let status = if is_disabled { TestStatus::Skipped } else { TestStatus::Passed };
                self.cases.push(TestCase {
                    class_name,
                    name: get("name").unwrap_or_default(),
                    file: get("file"),
                    status,
                });
                self.is_inside_case = true;
            }
            ("skipped", Some(case)) if case.status == TestStatus::Passed => case.status = TestStatus::Skipped,
            ("failure" | "error", Some(case)) => {
                let message = get("message").unwrap_or_default();
                let prefix = get("type").map(|exception_type| format!("{exception_type}: ")).unwrap_or_default();
                case.status = classify_failure(&format!("{prefix}{message}"));
                // This is how pytest reports a file that it cannot import.
                if message == "collection failure" {
                    case.name.clear();
                }
            }
            _ => {}
        }
    }
}

fn get_attribute(element: &BytesStart, name: &str) -> Option<String> {
    let attribute = element.try_get_attribute(name).ok()??;
    let value = attribute.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?;
    Some(value.into_owned()).filter(|value| !value.is_empty())
}

/// Returns whether another reader has reported at least half of `cases`, as with `pytest --junitxml`.
fn repeats_native_results(cases: &[TestCase], builder: &mut ReportBuilder) -> bool {
    let has_native_runner = builder.has_any_runner() && !builder.has_runner(TestRunner::Junit);
    let native_names = builder.get_native_names();
    if native_names.is_empty() {
        return has_native_runner && cases.iter().all(|case| case.status != TestStatus::Passed);
    }
    cases.iter().filter(|case| is_native_name(&case.name, native_names)).count() * 2 >= cases.len()
}

/// Reporters put suite names or a module path before the source name, and parameters or a subtest after it.
fn is_native_name(name: &str, native_names: &HashSet<String>) -> bool {
    const MAX_PREFIX_WORDS: usize = 64;
    let suffixes = name.match_indices([' ', ':', '.']).take(MAX_PREFIX_WORDS).map(|(index, _)| &name[index + 1..]);
    let first_segment = name.split('/').next().unwrap_or_default();
    suffixes.chain([name, strip_parameters(name), first_segment]).any(|candidate| native_names.contains(candidate))
}

/// Returns `adds` for `adds(int, int)[2]`. A title with spaces before the bracket is unchanged.
fn strip_parameters(name: &str) -> &str {
    let function_name = name.split(['(', '[', '{']).next().unwrap_or_default();
    if function_name.is_empty() || function_name.contains(' ') { name } else { function_name }
}

/// Returns `server` for `server/target/surefire-reports/TEST-A.xml`. Other directory names can hold a timestamp.
fn get_subproject(relative_path: &str) -> String {
    let components: Vec<&str> = relative_path.split('/').collect();
    let end = components.iter().position(|component| OUTPUT_DIRECTORIES.contains(component));
    components[..end.unwrap_or(0)].join("/")
}
