//! Detects the test commands of Gradle, Maven, CMake and make.

use super::{Ancestor, ProjectDirectory};
use crate::policy::test_sources::recipes::Recipes;

/// Returns the test command of the first build system that `directory` uses.
pub fn detect_test_command(directory: &dyn ProjectDirectory, ancestors: &[Ancestor]) -> Option<&'static str> {
    let cmake_source = directory.read_file("CMakeLists.txt").to_lowercase().replace(' ', "");
    let enables_ctest = cmake_source.contains("enable_testing(") || cmake_source.contains("include(ctest)");
    let is_cmake_subdirectory = ancestors.iter().any(|ancestor| ancestor.directory.has_file("CMakeLists.txt"));
    if directory.has_file("gradlew") {
        Some("./gradlew test")
    } else if directory.has_file("build.gradle") || directory.has_file("build.gradle.kts") {
        Some("gradle test")
    } else if directory.has_file("pom.xml") {
        Some(if directory.has_file("mvnw") { "./mvnw -B test" } else { "mvn -B test" })
    } else if enables_ctest && !is_cmake_subdirectory {
        // CMake precedes make because a Makefile beside it may be generated, and then no worktree has it.
        Some("cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure")
    } else if has_make_target(directory, "test") {
        Some("make test")
    } else {
        has_make_target(directory, "check").then_some("make check")
    }
}

fn has_make_target(directory: &dyn ProjectDirectory, target: &str) -> bool {
    ["GNUmakefile", "makefile", "Makefile"]
        .iter()
        .filter_map(|name| Recipes::parse(name, &directory.read_file(name)))
        .any(|recipes| recipes.commands.contains_key(target))
}
