//! `go test`.

use takim::policy::test_report::TestRunner::Go;
use takim::policy::test_report::TestStatus::{self, Failed, Passed, Skipped};

use super::fixture::TestProject;

const MIXED_TESTS: &str = r#"package first
import ("fmt"; "testing")
func TestFails(t *testing.T) { t.Fatal("expected 1") }
func TestPasses(t *testing.T) { fmt.Print("--- PASS: TestPrinted (0.00s)\ntext\n") }
func TestSkipped(t *testing.T) { t.Skip() }
func TestTable(t *testing.T) {
    t.Run("good case", func(t *testing.T) { t.Parallel() })
    t.Run("bad case", func(t *testing.T) { t.Parallel(); t.Fail() })
}
"#;
const MIXED_RESULTS: [(&str, TestStatus); 6] = [
    ("app/first TestFails", Failed),
    ("app/first TestPasses", Passed),
    ("app/first TestSkipped", Skipped),
    ("app/first TestTable/good_case", Passed),
    ("app/first TestTable/bad_case", Failed),
    ("app/second TestPasses", Passed),
];

#[test]
#[ignore = "needs go"]
fn go_is_read_from_text_and_from_json() {
    let mut project = TestProject::new(&[
        ("go.mod", "module app\ngo 1.19\n"),
        ("untested/code.go", "package untested\n"),
        ("first/a_test.go", MIXED_TESTS),
        ("second/a_test.go", "package second\nimport \"testing\"\nfunc TestPasses(t *testing.T) {}\n"),
    ]);
    for script in ["go test ./...", "go test ./...", "go test -v -count=2 ./...", "go test -json ./..."] {
        let run = project.run(script);
        run.assert_tests(Go, &MIXED_RESULTS).assert_load_errors(false).assert_exit_code(1);
        run.assert_source("app/first TestTable/bad_case", "TestTable", None);
    }
    let log = project.run("go test ./...").log;
    assert!(log.contains("expected 1") && log.contains("--- FAIL: TestTable/bad_case"), "{log}");
    assert!(!log.contains("=== RUN") && !log.contains("--- PASS"), "{log}");
    assert!(project.run("go test -v ./...").log.contains("--- PASS: TestPasses"));
    assert_eq!(project.run("go test ./second").assert_exit_code(0).log.lines().count(), 1);
    // `go test` needs no package argument in the package's directory.
    project.run("cd second && go test").assert_tests(Go, &[("app/second TestPasses", Passed)]).assert_exit_code(0);
    assert_eq!(project.run("go test -list . ./second").assert_exit_code(0).report, None);
    project.run_keep_going("go test -failfast ./...").assert_tests(Go, &MIXED_RESULTS);
    project.run("go test -run Absent ./...").assert_tests(Go, &[]).assert_exit_code(0);
    assert_eq!(project.run("go vet ./...").assert_exit_code(0).report, None);
    assert_eq!(project.run("$(go env GOROOT)/bin/go test ./second").assert_exit_code(0).report, None);

    project.write_file("first/a_test.go", "package first\nvar value = missing()\n");
    for script in ["go test ./...", "go test -json ./..."] {
        project.run(script).assert_tests(Go, &[("app/second TestPasses", Passed)]).assert_load_errors(true);
    }
}
