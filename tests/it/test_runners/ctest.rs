//! `ctest`.

use takim::policy::test_report::TestRunner::Ctest;
use takim::policy::test_report::TestStatus::{Errored, Failed, Passed, Skipped};

use super::fixture::TestProject;

const CMAKE_LISTS: &str = r#"
cmake_minimum_required(VERSION 3.20)
project(app NONE)
enable_testing()
add_test(NAME fails COMMAND sh -c "echo '2/9 Test #9: printed ....   Passed    0.01 sec'; exit 1")
add_test(NAME Suite.Passes COMMAND true)
add_test(NAME "has spaces" COMMAND true)
add_test(NAME crashes COMMAND sh -c "kill -SEGV $$")
add_test(NAME killed COMMAND sh -c "kill -KILL $$")
add_test(NAME missing COMMAND /missing/program)
add_test(NAME skipped COMMAND sh -c "exit 77")
add_test(NAME disabled COMMAND true)
set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(disabled PROPERTIES DISABLED TRUE)
"#;

#[test]
#[ignore = "needs cmake and make"]
fn ctest_is_read_in_any_order_and_with_retries() {
    let mut project = TestProject::new(&[("CMakeLists.txt", CMAKE_LISTS)]);
    assert_eq!(project.run("cmake -B build").assert_exit_code(0).report, None);
    let expected = [
        ("build fails", Failed),
        ("build Suite.Passes", Passed),
        ("build has spaces", Passed),
        ("build crashes", Failed),
        ("build killed", Failed),
        ("build missing", Errored),
        ("build skipped", Skipped),
        ("build disabled", Skipped),
    ];
    for script in [
        "ctest --test-dir build --output-on-failure",
        "ctest --test-dir build -j 3 --repeat until-pass:2 --output-junit junit.xml",
        "ctest --test-dir build -V",
        "make -C build test",
    ] {
        project.run(script).assert_tests(Ctest, &expected).assert_source("build Suite.Passes", "Passes", None);
    }
    project.run_keep_going("ctest --test-dir build --stop-on-failure").assert_tests(Ctest, &expected);
    project.run("ctest --test-dir build -R absent").assert_tests(Ctest, &[]);
    assert_eq!(project.run("ctest --test-dir build --show-only").report, None);
}
