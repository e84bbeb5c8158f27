//! JUnit XML files in the worktree.

use takim::policy::test_report::TestRunner::Junit;
use takim::policy::test_report::TestStatus::{Errored, Failed, Passed, Skipped};

use super::fixture::TestProject;

const PASSING_REPORT: &str = r#"<testsuite name="A"><testcase classname="app.A" name="works"/></testsuite>"#;

const JAVA_TESTS: &str = r#"
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AppTest {
    @Test void passes() { System.out.println("<testcase name='printed'/>"); }
    @Test void fails() { Assertions.assertEquals(1, 2); }
    @Test void raises() { throw new IllegalStateException(); }
    @Test void usesMissingClass() throws Exception { Class.forName("Missing"); }
    @Test @Disabled void disabled() {}
    @ParameterizedTest @ValueSource(ints = {1, 2}) void adds(int number) {}
}
"#;

#[test]
#[ignore = "needs a JDK and Debian's junit5"]
fn the_report_of_junit_5_is_read() {
    let script = r#"
        CLASSPATH=.$(printf ':%s' /usr/share/java/junit-jupiter-*[a-z].jar /usr/share/java/junit-platform-*[a-z].jar \
            /usr/share/java/opentest4j*.jar /usr/share/java/apiguardian-api.jar /usr/share/java/picocli.jar \
            /usr/share/java/univocity-parsers.jar)
        export CLASSPATH
        javac AppTest.java &&
            java org.junit.platform.console.ConsoleLauncher --select-class AppTest --reports-dir build/test-results"#;
    let expected = [
        ("AppTest > passes()", Passed),
        ("AppTest > fails()", Failed),
        ("AppTest > raises()", Failed),
        ("AppTest > usesMissingClass()", Errored),
        ("AppTest > disabled()", Skipped),
        ("AppTest > adds(int)[1]", Passed),
        ("AppTest > adds(int)[2]", Passed),
    ];
    let run = TestProject::new(&[("AppTest.java", JAVA_TESTS)]).run(script);
    run.assert_tests(Junit, &expected).assert_source("AppTest > adds(int)[2]", "adds", None);
}

#[test]
fn only_new_reports_outside_dependencies_and_links_are_read() {
    let mut project = TestProject::new(&[("stale.xml", PASSING_REPORT), ("old.xml", PASSING_REPORT)]);
    let script = r#"
        sleep 0.05
        mv old.xml moved.xml
        echo '<project><testsuite/></project>' > pom.xml
        for directory in api/target/surefire-reports web/build/test-results/test node_modules/a target/debug "$TMPDIR/a"
        do mkdir -p "$directory" && cat stale.xml > "$directory/TEST-A.xml"; done
        ln -s "$TMPDIR/a" linked && ln -s "$TMPDIR/a/TEST-A.xml" linked.xml && mkfifo pipe.xml"#;
    project.run(script).assert_tests(Junit, &[("api > app.A > works", Passed), ("web > app.A > works", Passed)]);
    assert_eq!(project.run("echo no tests").report, None);
}

#[test]
fn a_truncated_report_gives_no_partial_results() {
    let mut project = TestProject::new(&[("source.txt", PASSING_REPORT)]);
    assert_eq!(project.run("sleep 0.05; cat source.txt > a.xml; head -c 64 source.txt > b.xml").report, None);
}
