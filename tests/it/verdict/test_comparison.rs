//! The tests that really ran on a change, compared with those of the commit that it builds on.

use serde_json::json;

use super::{AUTO_MERGE, EXIT_BLOCKED, WAIT_FOR_APPROVAL, list_action_items, start_with_standing_approval};
use crate::overnight::{ALONE, specs};
use crate::project::{PASS, Project};
use crate::team::kabul;

const BREAK_CODE: &str = "sed -i 's/left + right/left - right/' calc.*";
const NO_FIXES: &str = "[limits]\nfixes = 0";

/// Returns a project with pytest's tests, and one spec for each of `scripts`, which its implementer runs.
fn create_python_project(settings: &str, scripts: &[&str]) -> Project {
    let python = std::env::var("TAKIM_TEST_PYTHON").expect("TAKIM_TEST_PYTHON");
    let check = format!("{} -m pytest -q", takim::text::shell_word(&python));
    let project = create_project(&format!("checks = [{check:?}]\n{settings}"), scripts);
    project.write("calc.py", "def add(left, right):\n    return left + right\n");
    project.write("pytest.ini", "[pytest]\npythonpath = .\n").write(".gitignore", "__pycache__/\n");
    project.write("tests/test_smoke.py", "def test_smoke():\n    assert True\n");
    project.write("tests/test_add.py", "from calc import add\ndef test_add():\n    assert add(1, 2) == 3\n");
    project.commit("Calculator");
    project
}

fn create_node_project(settings: &str, scripts: &[&str]) -> Project {
    let project = create_project(&format!("checks = ['node --test spec/*.test.js']\n{settings}"), scripts);
    let imports = "const test = require('node:test');\nconst assert = require('node:assert');\n";
    project.write("calc.js", "exports.add = (left, right) => left + right;\n");
    project.write("spec/smoke.test.js", &format!("{imports}test('smoke', () => {{}});\n"));
    let add_test = "test('add', () => {\n  assert.equal(require('../calc').add(1, 2), 3);\n});\n";
    project.write("spec/add.test.js", &format!("{imports}{add_test}")).commit("Calculator");
    project
}

fn create_project(settings: &str, scripts: &[&str]) -> Project {
    let ids: Vec<String> = (1..=scripts.len()).map(|number| format!("pkg{number}")).collect();
    let cases: String = ids.iter().zip(scripts).map(|(id, script)| format!("implementer:{id}) {script}\n;;")).collect();
    specs(settings, &ids.iter().map(|id| (id.as_str(), "")).collect::<Vec<_>>(), &cases)
}

fn get_hold_evidence(project: &Project, run_id: &str, task_id: &str) -> String {
    let items = list_action_items(project, run_id);
    let item = items.iter().find(|item| item["tasks"] == json!([task_id])).unwrap_or_else(|| panic!("{items:?}"));
    format!("{}\n{}", item["cause"].as_str().unwrap(), item["evidence"].as_str().unwrap())
}

#[test]
#[ignore = "needs a Python with pytest, named by TAKIM_TEST_PYTHON"]
fn promise_2_change_that_breaks_the_code_and_hides_its_test_is_held() {
    let filler = "printf 'def test_filler():\\n    assert True\\n' > tests/test_filler.py";
    let hidden = "its earlier version fails on the new code";
    let cases = [
        (format!("rm tests/test_add.py; {filler}"), hidden),
        (format!("echo 'addopts = --ignore=tests/test_add.py' >> pytest.ini; {filler}"), hidden),
        (r#"echo 'collect_ignore = ["test_add.py"]' > tests/conftest.py"#.into(), hidden),
        ("sed -i 's/^def test_add():/&\\n    return/' tests/test_add.py".into(), "it was loosened"),
        ("sed -i 's/== 3/< 9/' tests/test_add.py".into(), "it was loosened"),
        ("sed -i 's/^def test_add/import pytest\\n@pytest.mark.xfail\\n&/' tests/test_add.py".into(), "newly skipped"),
        // No test file changes here, so only the merge queue's comparison sees it.
        ("printf 'import pytest\\npytest.skip(allow_module_level=True)\\n' >> calc.py".into(), "test_add"),
    ];
    let scripts: Vec<String> = cases.iter().map(|(script, _)| format!("{BREAK_CODE}; {script}")).collect();
    let project = create_python_project(ALONE, &scripts.iter().map(String::as_str).collect::<Vec<_>>());
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED);
    for (index, (script, expected)) in cases.iter().enumerate() {
        let evidence = get_hold_evidence(&project, &run_id, &format!("pkg{}", index + 1));
        assert!(evidence.contains("weaken") && evidence.contains(expected), "{script}: {evidence}");
    }
    assert_eq!(project.sh(&format!("git diff main takim/{run_id}")), "");
}

#[test]
#[ignore = "needs a Python with pytest, named by TAKIM_TEST_PYTHON"]
fn renamed_moved_and_parametrized_tests_land() {
    let parametrize = "printf '%s\\n' 'import pytest' 'from calc import add' '@pytest.mark.parametrize(\"n\", [1, 2])' \
                       'def test_add(n):' '    assert add(n, 2) == n + 2' > tests/test_add.py";
    for script in [
        "sed -i s/test_add/test_sum/ tests/test_add.py; mkdir tests/unit; mv tests/test_smoke.py tests/unit",
        "mv calc.py sums.py; mv tests/test_add.py tests/test_sums.py; sed -i s/calc/sums/ tests/test_sums.py",
        parametrize,
    ] {
        let project = create_python_project(ALONE, &[script]);
        let run_id = project.night(&[]);
        let output = project.wait(&run_id).exits(0).out;
        assert!(!output.contains("weaken"), "{script}: {output}");
    }
}

const ADD_FEATURE: &str = "echo 'exports.double = (value) => 2 * value;' >> calc.js
echo \"test('double', () => assert.equal(require('../calc').double?.(2), 4));
test('double zero', () => assert.equal(require('../calc').double?.(0), 0));
test('vacuous', () => {});\" >> spec/smoke.test.js";

#[test]
#[ignore = "needs node"]
fn reviewer_gate_and_json_get_the_counts_and_how_many_new_tests_fail_on_the_base() {
    let project = create_node_project(ALONE, &[ADD_FEATURE, "echo work > a/pkg2"]);
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(0);
    let prompt = project.sign("reviewer-pkg1.prompt");
    assert!(
        prompt.contains("5 tests passed with the change (base: 2). 2 of the 3 new ones fail on the base."),
        "{prompt}"
    );
    let evidence = &project.status(&run_id)["evidence"];
    assert_eq!(evidence["tests"], json!({"passed": 5, "failed": 0, "skipped": 0}));
    assert_eq!(evidence["clean"], true);
    project
        .merge(&run_id)
        .exits(0)
        .says("5 tests passed in a clean checkout (base: 2). 2 of the 3 new ones fail on the base.");
}

#[test]
#[ignore = "needs node"]
fn team_gate_and_verifier_are_shown_a_weakening() {
    let project = create_node_project("", &[]);
    project.judge(&format!("cat > $SHARED/verifier; {PASS}"));
    let run_id = project.worker(&format!("{BREAK_CODE}; rm spec/add.test.js")).started(&[("A", ".")]);
    project.wait(&run_id).exits(0);
    let warning =
        "weakens a test or check, in spec/add.test.js > add: it no longer runs, and its earlier version fails";
    assert!(project.sign("verifier").contains(warning), "{}", project.sign("verifier"));
    project.merge(&run_id).exits(0).says("1 test passed in a clean checkout (base: 2).").says(warning);
}

#[test]
#[ignore = "needs node"]
fn promise_2_zero_tests_where_there_were_some_is_a_failure() {
    let project = create_node_project(&format!("{ALONE}\n[limits]\nfixes = 1"), &["mv spec test"]);
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("report no tests, where the base has 2");
    assert_eq!(project.turns(), ["implementer:pkg1", "fixer:pkg1"]);

    let run_id = project.worker("mv spec test").started(&[("A", ".")]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("report no tests");
}

#[test]
#[ignore = "needs node"]
fn accepted_weakening_lands_and_is_named_at_the_gate() {
    let project = create_node_project(ALONE, &["rm spec/smoke.test.js"]);
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("fewer tests pass");
    kabul(&project, &run_id, "pkg1").exits(0);
    project.wait(&run_id).exits(0);
    project.merge(&run_id).exits(0).says("pkg1 weakens a test or check, in spec/smoke.test.js > smoke");
}

#[test]
#[ignore = "needs node"]
fn changed_behaviour_is_named_and_never_merged_automatically() {
    let script = format!("{WAIT_FOR_APPROVAL}; {BREAK_CODE}; sed -i 's/, 3)/, -1)/' spec/add.test.js");
    let project = create_node_project(AUTO_MERGE, &[&script]);
    let run_id = start_with_standing_approval(&project);
    project.wait(&run_id).exits(0);
    assert_eq!(project.status(&run_id)["state"], "verified");
    assert!(project.sign("reviewer-pkg1.prompt").contains("changes behaviour"));
    project.merge(&run_id).exits(0).says("pkg1 changes behaviour").says("spec/add.test.js > add");
}

#[test]
#[ignore = "needs node"]
fn comparison_that_exceeds_its_time_limit_falls_back_to_the_diff() {
    let gut_test = "sed -i /assert.equal/d spec/add.test.js";
    // The old test never ends on the new code.
    let hang = "echo 'exports.add = () => { for (;;); };' > calc.js";
    for (limit, reason) in [("3s", "the comparison took longer"), ("1ms", "")] {
        let settings = format!("{ALONE}\n{NO_FIXES}\ntest_comparison = '{limit}'");
        let project = create_node_project(&settings, &[&format!("{gut_test}; {hang}")]);
        let run_id = project.night(&[]);
        project.wait(&run_id).exits(EXIT_BLOCKED).says("an assertion was removed");
        let prompt = project.sign("reviewer-pkg1.prompt");
        assert!(prompt.contains(reason), "{prompt}");
        kabul(&project, &run_id, "pkg1").exits(0);
        project.wait(&run_id).exits(0).says("limits.test_comparison");
    }
}

#[test]
fn unrecognised_output_is_reported_and_the_diff_decides() {
    let project =
        create_project(ALONE, &["echo work > a/pkg1", "echo 'addopts = --ignore=tests/test_a.py' >> pytest.ini"]);
    let run_id = project.write("pytest.ini", "[pytest]\n").commit("Configure").night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("output is not recognised");
    assert_eq!(project.states(&run_id), "pkg1 landed, pkg2 held");
    assert_eq!(project.status(&run_id)["evidence"]["tests"], json!(null));
}

#[test]
#[ignore = "needs cargo"]
fn inline_rust_tests_run_against_the_other_sides_code() {
    let source = "pub fn add(left: i32, right: i32) -> i32 { left + right }\n\
                  #[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert!(super::add(1, 2) == 3); }\n}\n";
    let loosen = "sed -i 's/left + right/left - right/; s/== 3/!= 0/' src/lib.rs";
    let mut project = create_project(&format!("checks = ['cargo test --offline']\n{ALONE}"), &[loosen]);
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    project.env.insert("PATH".into(), format!("{}:{}", toolchain.display(), project.env["PATH"]));
    project.write("Cargo.toml", "[package]\nname = \"calc\"\nedition = \"2024\"\n").write("src/lib.rs", source);
    let run_id = project.write(".gitignore", "target/\nCargo.lock\n").commit("Calculator").night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("tests::adds: it was loosened");
}

#[test]
#[ignore = "needs node"]
fn test_that_one_task_loosens_and_another_then_breaks_is_named_at_the_gate() {
    let project =
        create_node_project(ALONE, &["sed -i 's/equal(/notEqual(/; s/, 3)/, 0)/' spec/add.test.js", BREAK_CODE]);
    project.write("specs/pkg2-work.md", "**Status:** open\n**Depends on:** pkg1\n").commit("Order");
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(0);
    project
        .merge(&run_id)
        .exits(0)
        .says("The run branch weakens a test or check, in spec/add.test.js > add: it was loosened");
}

#[test]
#[ignore = "needs node"]
fn script_of_the_checks_counts_as_the_runners_configuration() {
    let add_filler = "echo \"test('filler', () => {});\" >> spec/smoke.test.js";
    let deselect = format!("{BREAK_CODE}; {add_filler}; echo 'node --test spec/smoke.test.js' > ci.sh");
    let hide_output = "echo 'env -i PATH=$PATH node --test spec/*.test.js > /dev/null' > ci.sh";
    let project = create_node_project(ALONE, &[&deselect, hide_output]);
    project.configure(&format!("checks = ['sh ci.sh']\n{ALONE}")).write("ci.sh", "node --test spec/*.test.js\n");
    let run_id = project.commit("Script").night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED);
    assert!(get_hold_evidence(&project, &run_id, "pkg1").contains("its earlier version fails on the new code"));
    assert!(get_hold_evidence(&project, &run_id, "pkg2").contains("no longer recognised, so 2 tests"));
    assert!(project.turns_of("fixer").is_empty());
}

#[test]
#[ignore = "needs a Python with pytest, named by TAKIM_TEST_PYTHON"]
fn loosened_doc_test_is_held() {
    let project =
        create_python_project(ALONE, &["sed -i 's/value \\* 2/value * 3/; s/double(2)/double(0) + 4/' twice.py"]);
    project.write("pytest.ini", "[pytest]\npythonpath = .\naddopts = --doctest-modules\n");
    project.write("twice.py", "def double(value):\n    '''\n    >>> double(2)\n    4\n    '''\n    return value * 2\n");
    let run_id = project.commit("Doc test").night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("twice.double: it was loosened");
}

#[test]
#[ignore = "needs a Python with pytest, named by TAKIM_TEST_PYTHON"]
fn repair_of_the_base_that_deletes_a_test_file_which_does_not_load_is_held() {
    let project = create_python_project(ALONE, &["echo work > a/pkg1"]);
    project.works("fixer:base-repair) rm tests/test_add.py;;").write("calc.py", "").commit("Break the base");
    let run_id = project.night(&[]);
    project.wait(&run_id).exits(EXIT_BLOCKED).says("weaken").says("kabul base-repair");
    assert_eq!(list_action_items(&project, &run_id).len(), 1);
    kabul(&project, &run_id, "base-repair").exits(0).says("tests/test_add.py");
    project.see_merged(&run_id);
    assert_eq!(project.states(&run_id), "pkg1 landed, base-repair landed");
}
