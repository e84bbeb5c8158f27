//! Node's runner, Jest, Vitest, Mocha and tape.

use takim::policy::test_report::TestRunner::{Jest, Mocha, Node, Tap, Vitest};
use takim::policy::test_report::TestStatus::{self, Errored, Failed, Passed, Skipped};

use super::fixture::TestProject;

const NODE_IMPORTS: &str = "const { describe, it } = require('node:test');";
/// Valid for every runner that has `describe` and `it`.
const MIXED_TESTS: &str = r#"
it('passes', () => { console.log('ok 1 - printed\n✔ printed (1ms)'); });
describe('group', () => {
  it('fails', () => { throw new Error('expected 1'); });
  it('uses a missing name', () => { missing(); });
  it('calls a missing function', () => { Math.missing(); });
  it.skip('is skipped', () => {});
  for (const number of [1, 2]) it(`case ${number}`, () => {});
  it('case 1', () => {});
});
"#;
const MIXED_RESULTS: [(&str, TestStatus); 8] = [
    ("test/a.test.js > passes", Passed),
    ("test/a.test.js > group > fails", Failed),
    ("test/a.test.js > group > uses a missing name", Errored),
    ("test/a.test.js > group > calls a missing function", Errored),
    ("test/a.test.js > group > is skipped", Skipped),
    ("test/a.test.js > group > case 1", Passed),
    ("test/a.test.js > group > case 2", Passed),
    ("test/a.test.js > group > case 1 #2", Passed),
];
const BROKEN_FILE: &str = "require('./missing');";

/// Creates a package whose `node_modules` links to the runners that `.ci/test` installed.
fn create_package(test_script: &str, test_file: &str) -> TestProject {
    let manifest = format!(r#"{{ "scripts": {{ "test": "{test_script}" }} }}"#);
    let project = TestProject::new(&[("package.json", &manifest), ("test/a.test.js", test_file)]);
    let installed = std::env::var("TAKIM_TEST_NODE_MODULES").expect("set by .ci/test");
    let node_modules = project.get_worktree().join("node_modules");
    std::fs::create_dir(&node_modules).unwrap();
    for entry in std::fs::read_dir(installed).unwrap().map(Result::unwrap) {
        std::os::unix::fs::symlink(entry.path(), node_modules.join(entry.file_name())).unwrap();
    }
    project
}

#[test]
fn every_way_to_start_nodes_runner_gives_the_same_results() {
    let mut project = TestProject::new(&[
        ("package.json", r#"{ "scripts": { "test": "NODE_OPTIONS=--no-warnings node --test" } }"#),
        ("test/a.test.js", &format!("{NODE_IMPORTS}{MIXED_TESTS}")),
    ]);
    for script in [
        "node --test",
        "npm test",
        "cd test && node a.test.js",
        "node --test --test-reporter=tap --test-isolation=none",
        "node --test --test-reporter=junit --test-reporter-destination=report.xml",
    ] {
        let run = project.run(script);
        run.assert_tests(Node, &MIXED_RESULTS).assert_load_errors(false).assert_exit_code(1);
        run.assert_source("test/a.test.js > group > fails", "fails", Some("test/a.test.js"));
    }
    let script = "node --test --test-reporter=dot | head -n 1";
    assert_eq!(project.run(script).log, project.run_in_mode(script, None).log);
}

#[test]
fn nodes_runner_reports_leaf_tests_and_no_files() {
    let mut project = TestProject::new(&[("test/empty.js", "")]);
    project.run("node --test").assert_tests(Node, &[]).assert_load_errors(false);
    assert_eq!(project.run("node test/empty.js").report, None);

    project.write_file("inner.js", "require('node:test').test('inner', () => {});");
    project.write_file("test/broken.js", BROKEN_FILE);
    project.write_file(
        "test/a.js",
        r#"const { test } = require('node:test');
        test('parent', async (context) => { await context.test('child', () => {}); });
        test('failing parent', async (context) => { await context.test('child', () => {}); throw new Error(); });
        test.todo('todo', () => { throw new Error(); });
        test('nested run', () => {
          delete process.env.NODE_TEST_CONTEXT;
          require('node:child_process').execSync('node --test --test-reporter=tap inner.js', { stdio: 'inherit' });
        });"#,
    );
    let expected = [
        ("test/a.js > parent > child", Passed),
        ("test/a.js > failing parent > child", Passed),
        ("test/a.js > failing parent", Failed),
        ("test/a.js > todo", Skipped),
        ("test/a.js > nested run", Passed),
    ];
    project.run("node --test").assert_tests(Node, &expected).assert_load_errors(true);
}

#[test]
fn nested_tap_is_read_when_the_preload_is_missing() {
    let mut project = TestProject::new(&[("test/a.test.js", &format!("{NODE_IMPORTS}{MIXED_TESTS}"))]);
    let expected = MIXED_RESULTS.map(|(id, status)| {
        (id.trim_start_matches("test/a.test.js > "), if status == Errored { Failed } else { status })
    });
    project.run("env -i PATH=\"$PATH\" node --test --test-reporter=tap").assert_tests(Tap, &expected);
}

#[test]
#[ignore = "needs Jest, Vitest, Mocha and tape, in TAKIM_TEST_NODE_MODULES"]
fn jest_is_read_with_any_reporter() {
    let mut project = create_package("NODE_OPTIONS=--experimental-vm-modules jest", MIXED_TESTS);
    for script in ["npm test", "npx jest --json --reporters=summary"] {
        let run = project.run(script);
        run.assert_tests(Jest, &MIXED_RESULTS).assert_load_errors(false).assert_exit_code(1);
    }
    assert!(project.run("npm test").log.contains("● group › fails"));
    project.run("npx jest --passWithNoTests absent").assert_tests(Jest, &[]).assert_exit_code(0);

    // Jest starts with the largest file.
    project.write_file("test/b.test.js", &format!("{BROKEN_FILE}{}", " ".repeat(1000)));
    let script = "npx jest --bail --runInBand --no-cache";
    project.run_keep_going(script).assert_tests(Jest, &MIXED_RESULTS).assert_load_errors(true);
    project.run("npx jest --maxWorkers=2 --no-cache").assert_tests(Jest, &MIXED_RESULTS).assert_load_errors(true);
}

#[test]
#[ignore = "needs Jest, Vitest, Mocha and tape, in TAKIM_TEST_NODE_MODULES"]
fn vitest_is_read_with_any_reporter() {
    let mut project = create_package("vitest --globals", MIXED_TESTS);
    for script in ["npm test", "npm test -- --reporter=tap --reporter=junit --outputFile.junit=report.xml"] {
        let run = project.run(script);
        run.assert_tests(Vitest, &MIXED_RESULTS).assert_load_errors(false).assert_exit_code(1);
    }
    project.run("npx vitest run absent").assert_tests(Vitest, &[]).assert_exit_code(1);

    project.write_file("test/b.test.js", "import './missing';");
    project.run_keep_going("npm test -- --bail=1").assert_tests(Vitest, &MIXED_RESULTS).assert_load_errors(true);

    project.write_file("test/c.test.js", "beforeAll(() => missing()); it('needs the hook', () => {});");
    project.run("npm test -- c.test").assert_tests(Vitest, &[("test/c.test.js > needs the hook", Errored)]);
}

#[test]
#[ignore = "needs Jest, Vitest, Mocha and tape, in TAKIM_TEST_NODE_MODULES"]
fn mocha_is_read_with_any_reporter() {
    let mut project = create_package("mocha", MIXED_TESTS);
    for script in ["npm test", "npx mocha --reporter tap --no-warnings", "npx mocha --parallel --jobs 2"] {
        project.run(script).assert_tests(Mocha, &MIXED_RESULTS).assert_load_errors(false).assert_exit_code(3);
    }
    project.run_keep_going("npx mocha --bail").assert_tests(Mocha, &MIXED_RESULTS);

    project.write_file("test/b.test.js", BROKEN_FILE);
    project.run("npm test").assert_tests(Mocha, &[]).assert_load_errors(true);
}

#[test]
#[ignore = "needs Jest, Vitest, Mocha and tape, in TAKIM_TEST_NODE_MODULES"]
fn tape_reports_tests_and_not_assertions() {
    let tests = r#"const test = require('tape');
        test('passes', (context) => { context.ok(true); context.ok(true); context.end(); });
        test('fails', (context) => { context.equal(1, 2); context.ok(true); context.end(); });
        test('is skipped', { skip: true }, (context) => context.end());"#;
    let run = create_package("tape test/*.js", tests).run("npm test");
    run.assert_tests(Tap, &[("passes", Passed), ("fails", Failed), ("is skipped", Skipped)]);
}
