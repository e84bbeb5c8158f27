//! What must hold for any bytes in the output of a test runner.

use takim::policy::test_report::{ReportBuilder, TestReport, read_junit, read_log, read_records};

pub const OUTPUTS: &[&str] = &[
    "     Running unittests src/lib.rs (target/debug/build/app/50c5/out/app-50c5)\nrunning 2 tests\ntest a ... ok\n\
     test b - should panic ... FAILED\nfailures:\n---- b stdout ----\nfailures:\n    b\n\
     test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured\n   Doc-tests app\nrunning 1 test\n\
     test src/lib.rs - f (line 7) - compile ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n",
    "    Starting 2 tests across 1 binary\n        PASS [   0.033s] (1/2) app a\n  TRY 2 FAIL [   0.246s] (2/2) app b\n     \
     Summary [   0.292s] 2 tests run: 1 passed, 1 failed\n",
    "a.py::test_a[ş - x] FAILED [ 50%]\n[gw0] [100%] PASSED a.py::test_b\n=== FAILURES ===\n\
     FAILED a.py::test_a[ş - x] - NameError: x\n=== 1 failed, 1 passed in 0.02s ===\n",
    "=== RUN   TestA\n=== RUN   TestA/b\n--- PASS: TestA (0.00s)\n    --- PASS: TestA/b (0.00s)\nok  \tapp\t0.01s\n\
     FAIL\tapp/b [build failed]\n{\"Time\":\"\",\"Action\":\"run\",\"Package\":\"app\",\"Test\":\"TestC\"}\n",
    "Test project /worktree/build\n1/2 Test #1: a ....   Passed    0.01 sec\n2/2 Test #2: A.b/0 ....***Failed    0.01 sec\n\
     50% tests passed, 1 tests failed out of 2\n",
    "TAP version 13\n# Subtest: a\n    not ok 1 - b # TODO\n      ---\n      ...\nok 1 - a\n# c\nok 2 equal\n1..2\n",
    r#"<testsuites><testsuite name="A"><testcase name="a &amp; b[1]" file="/worktree/a.py">
    <error type="ImportError" message="x"/></testcase><testcase name="c"><skipped/></testcase></testsuite></testsuites>"#,
    r#"{"event":"test","runner":"jest","path":"/worktree/a.js","names":["a","b"],"status":"failed","message":"E: x"}"#,
];

fn read_report(read: impl Fn(&mut ReportBuilder)) -> Option<TestReport> {
    let mut builder = ReportBuilder::new(vec!["/worktree".into()], "/temp".into());
    read(&mut builder);
    builder.finish()
}

pub fn check_readers(bytes: &[u8]) {
    let read_all = || {
        [
            read_report(|builder| read_log(bytes, builder)),
            read_report(|builder| read_records(bytes, builder)),
            read_report(|builder| read_junit(bytes, "report.xml", builder)),
        ]
    };
    let reports = read_all();
    assert_eq!(reports, read_all());
    for (id, test) in reports.iter().flatten().flat_map(|report| &report.tests) {
        assert!(!id.contains("/worktree"), "{id}");
        assert!(!test.source_name.contains("/worktree"), "{id}");
    }
}
