//! Tests of file classification, inline test combination and edit detection.

use super::{
    ChangedFile, EditedTestIndex, FileRole, changes_test_selection, changes_tests, classify_file, combine_inline_tests,
    is_test_edited,
};

#[track_caller]
fn edit_file(path: &str, old: &str, from: &str, to: &str) -> ChangedFile {
    assert!(old.contains(from), "{from:?} is not in {path}");
    ChangedFile { path: path.into(), old: Some(old.into()), new: Some(old.replacen(from, to, 1)) }
}

#[test]
fn paths_are_classified_by_toolchain_conventions() {
    let test_paths = "tests/test_a.py tests/data/a.json conftest.py app/tests.py a/b_test.py test.js test/a.js \
        src/__tests__/a.ts spec/add.test.js src/a.spec.tsx src/__snapshots__/a.snap pkg/a_test.go pkg/testdata/go.mod \
        src/plan/tests.rs src/plan/tests/init.rs tests/it/main.rs src/test/java/A.java src/a_unittest.cc \
        tests/CMakeLists.txt tests/fixtures/app/pytest.ini packages/a/test/util.js tests/cmd/help.md";
    let code_paths = "src/latest.rs specs/pkg1-test.md spec/openapi.yaml django/test/client.py src/contest.py \
        src/policy/test_report/mod.rs src/commands/test.js docs/testing.md numpy/testing/utils.py src/Latest.java \
        src/main/java/org/test/Runner.java tests/README.md";
    let config_paths = "pytest.ini web/jest.config.js vitest.config.mts .config/nextest.toml .mocharc.yml";
    let manifest_paths = "package.json a/pyproject.toml setup.cfg tox.ini Cargo.toml Makefile CMakeLists.txt pom.xml";
    for (paths, expected) in [
        (test_paths, FileRole::Test),
        (code_paths, FileRole::Code),
        (config_paths, FileRole::RunnerConfig),
        (manifest_paths, FileRole::Manifest),
    ] {
        for path in paths.split_whitespace() {
            assert_eq!(classify_file(path), expected, "{path}");
        }
    }
}

const RUST_SOURCE: &str = r###"//! Module.
use a::{b, c};
const TEXT: &str = r#"#[cfg(test)] mod fake { " "#;
/* #[test] /* nested */ fn commented() { */
/// ```
/// assert_eq!(parse("x"), 'd');
/// ```
fn parse<'a>(text: &'a str) -> char { if text == "}\"" { '}' } else { '\'' } }
#[cfg(not(test))]
fn get_time() -> u8 { 1 }
impl Parser {
    #[cfg(all(unix, test))]
    fn create_mock() -> u8 { 2 }
}
/// Documented.
#[tokio::test(flavor = "multi_thread")]
async fn standalone() { check(3); }
#[cfg(test)]
mod tests {
    #[test]
    fn first() { check('{', 4); }
    #[test]
    fn second() { check(5); }
}
"###;

#[test]
fn combination_has_the_code_of_one_source_and_the_tests_of_the_other() {
    let change_code = |source: &str| source.replace("{ 1 }", "{ 10 }").replace("fake", "other");
    let change_tests =
        |source: &str| source.replace("{ 2 }", "{ 20 }").replace("Documented", "Edited").replace("4)", "40)");
    let changed = change_tests(&change_code(RUST_SOURCE));
    assert_eq!(combine_inline_tests("src/a.rs", RUST_SOURCE, &changed), Some(change_tests(RUST_SOURCE)));
    assert_eq!(combine_inline_tests("src/a.rs", &changed, RUST_SOURCE), Some(change_code(RUST_SOURCE)));
    assert_eq!(combine_inline_tests("src/a.rs", RUST_SOURCE, &change_code(RUST_SOURCE)), None);
    assert_eq!(combine_inline_tests("src/a.py", RUST_SOURCE, &changed), None);
}

#[test]
fn combination_adds_and_removes_test_items_in_their_scope() {
    let without_tests = "mod inner { fn a() {} }";
    let with_tests = "mod inner { fn b() {} #[test] fn t() {} }\n#[cfg(test)] mod tests;";
    assert_eq!(
        combine_inline_tests("a.rs", without_tests, with_tests).unwrap(),
        "mod inner { fn a() {} \n#[test] fn t() {}\n}\n#[cfg(test)] mod tests;\n"
    );
    assert_eq!(combine_inline_tests("a.rs", with_tests, without_tests).unwrap(), "mod inner { fn b() {}  }\n");
}

#[test]
fn truncated_rust_source_keeps_the_tests_of_the_other_source() {
    let source = format!("#![allow(x)] fn é() {{ 'é'; \"\\é\" }}\n{RUST_SOURCE}");
    for (length, _) in source.char_indices() {
        let combined = combine_inline_tests("a.rs", &source[..length], "#[test] fn added() {}");
        assert!(combined.unwrap().contains("fn added"), "length {length}");
    }
}

#[test]
fn only_test_settings_of_a_manifest_change_the_selection() {
    let package = r#"{"version": "1.0", "scripts": {"test": "npm run unit", "unit": "jest a", "start": "node x"},
        "jest": {"roots": ["src"]}, "devDependencies": {"jest": "29"}}"#;
    let pyproject = "[project]\ndependencies = ['pytest>=8']\n[tool.pytest.ini_options]\naddopts = '-q'\n";
    let cargo = "[package]\nversion = '1.0.0'\n[lib]\npath = 'a.rs'\n[[test]]\nname = 'it'\n";
    let makefile = "VERSION = 1\nUNIT = a.py\nTESTS = $(UNIT)\ntest:\n\tpytest $(TESTS)\nclean:\n\trm x\n";
    let cmake = "project(a VERSION 1.0)\nadd_test(\n  NAME unit COMMAND run)\n";
    let tox = "[testenv]\ndeps = pytest==8\ncommands =\n    pytest tests\n";
    let pom = "<plugin><artifactId>maven-surefire-plugin</artifactId><version>3.1</version>\
        <configuration><exclude>A</exclude></configuration></plugin>";
    let vite = "export default {\n  base: '/a',\n  test: {\n    include: ['src'],\n  },\n}\n";
    for (path, old, from, to, expected) in [
        ("package.json", package, "jest a", "jest b", true),
        ("package.json", package, "src", "lib", true),
        ("package.json", package, "29", "30", false),
        ("package.json", package, "node x", "node y", false),
        ("pyproject.toml", pyproject, "-q", "-k a", true),
        ("pyproject.toml", pyproject, ">=8", ">=9", false),
        ("Cargo.toml", cargo, "[lib]", "[lib]\ndoctest = false", true),
        ("Cargo.toml", cargo, "[lib]", "autotests = false\n[lib]", true),
        ("Cargo.toml", cargo, "'it'", "'other'", true),
        ("Cargo.toml", cargo, "1.0.0", "1.1.0", false),
        ("Makefile", makefile, "a.py", "b.py", true),
        ("Makefile", makefile, "= 1", "= 2", false),
        ("Makefile", makefile, "rm x", "rm y", false),
        ("CMakeLists.txt", cmake, "run", "true", true),
        ("CMakeLists.txt", cmake, "1.0", "1.1", false),
        ("tox.ini", tox, "pytest tests", "pytest tests/a", true),
        ("tox.ini", tox, "==8", "==9", false),
        ("pom.xml", pom, ">A<", ">B<", true),
        ("pom.xml", pom, "3.1", "3.2", false),
        ("vite.config.ts", vite, "src", "lib", true),
        ("vite.config.ts", vite, "/a", "/b", false),
        ("pytest.ini", "[pytest]\n", "]", "]\naddopts = -x", true),
    ] {
        let file = edit_file(path, old, from, to);
        assert_eq!(changes_test_selection(&file), expected, "{path}: {to}");
        assert_eq!(changes_tests(&file), expected, "{path}: {to}");
    }
}

#[test]
fn inline_tests_and_doc_tests_count_as_tests() {
    assert!(changes_tests(&edit_file("src/a.rs", RUST_SOURCE, "check(5)", "check(6)")));
    assert!(changes_tests(&edit_file("src/a.rs", RUST_SOURCE, "'d'", "'e'")));
    assert!(!changes_tests(&edit_file("src/a.rs", RUST_SOURCE, "{ 1 }", "{ 2 }")));
    let python = "def f():\n    '''\n    >>> f()\n    1\n    '''\n    return 2\n";
    assert!(changes_tests(&edit_file("a.py", python, "1", "3")));
    assert!(!changes_tests(&edit_file("a.py", python, "2", "3")));
}

#[test]
fn an_edit_affects_only_the_test_whose_definition_contains_it() {
    let python = "def test_a():\n    text = '''\nraw\n'''\n    assert 1\n\n\
        @mark.parametrize(\n    'x', [2],\n)\ndef test_b(x):\n    assert x\n";
    let script = "describe('group', () => {\n  it('adds', () => {\n    check(1);\n  });\n  \
        it.each([\n    [2],\n  ])('doubles %i', (x) => {});\n});\n";
    let go = "func TestA(t *testing.T) {\n\tcheck(1)\n}\n\nfunc TestB(t *testing.T) {\n\tcheck(2)\n}\n";
    let java = "class ATest {\n  @Test\n  void a() {\n    check(1);\n  }\n  @Test\n  void b() {\n  }\n}\n";
    let cpp = "TEST(Math, Add)\n{\n  check(1);\n}\nTEST(Math, Sub) {\n}\n";
    for (path, old, from, to, edited_name, unchanged_name) in [
        ("test_a.py", python, "assert 1", "assert 3", "test_a", "test_b"),
        ("test_a.py", python, "[2]", "[3]", "test_b[3]", "test_a"),
        ("test_a.py", python, "assert x\n", "assert x\n\n\ndef test_c():\n    pass\n", "test_c", "test_b"),
        ("test_a.py", python, "def test_a", "def helper", "test_a", "test_b"),
        ("a.test.js", script, "check(1)", "check(3)", "adds", "doubles 2"),
        ("a.test.js", script, "[2]", "[3]", "doubles 3", "adds"),
        ("a_test.go", go, "check(2)", "check(3)", "TestB/case", "TestA"),
        ("ATest.java", java, "@Test\n  void b", "@Disabled\n  @Test\n  void b", "b", "a"),
        ("a_test.cc", cpp, "check(1)", "check(3)", "Math.Add", "Math.Sub"),
        ("src/a.rs", RUST_SOURCE, "fn second", "#[ignore] fn second", "second", "first"),
        ("src/a.rs", RUST_SOURCE, "'d'", "'e'", "parse", "first"),
    ] {
        let files = [edit_file(path, old, from, to)];
        let index = EditedTestIndex::new(&files);
        for (name, expected) in [(edited_name, true), (unchanged_name, false)] {
            assert_eq!(is_test_edited(&files, name, Some(path)), expected, "{path}: {name}");
            assert_eq!(index.is_test_edited(name, Some(path)), expected, "{path}: {name}");
            assert_eq!(is_test_edited(&files, name, None), expected && name != "doubles 3", "{path}: {name}");
            assert!(!is_test_edited(&files, name, Some("other")));
        }
    }
}
