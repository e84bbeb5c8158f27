//! Finds weakened scripts and recipes among those that the checks run.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::{ASSERTION, find_changed_threshold, list_code_lines, list_matching_lines, quote_code};
use super::{DiffFinding, FindingKind};
use crate::policy::test_sources::ChangedFile;
use crate::policy::test_sources::definitions::extract_definitions;
use crate::policy::test_sources::file_role::{get_file_name, is_fixture};
use crate::policy::test_sources::recipes::Recipes;
use crate::policy::test_sources::settings::extract_recipe_settings;
use crate::text::pattern;

const SUPPRESSED_FAILURE_REASON: &str = "a command of the checks may now fail unnoticed";
const NODE_PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
/// Programs that verify nothing, so that a recipe may drop them.
const FILE_UTILITIES: [&str; 9] = ["cd", "cp", "echo", "ln", "mkdir", "mv", "printf", "rm", "touch"];

static SUPPRESSED_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\|\| *(true\b|:|exit 0|echo\b)|; *(true|exit 0)\b|^exit 0\b|\bset \+e|--passWithNoTests|--exit-zero")
});
static CONTINUE_ON_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(continue-on-error|allow_failure): *true"));

/// The words of the command lines of the checks and the hardware gate.
pub struct CheckCommands<'a> {
    words: BTreeSet<&'a str>,
}

impl<'a> CheckCommands<'a> {
    pub fn new(commands: &[&'a str]) -> Self {
        let is_separator = |character: char| character.is_whitespace() || ";&|'\"()".contains(character);
        let words = commands.iter().flat_map(|command| command.split(is_separator));
        let paths = words.map(|word| word.trim_start_matches("./").trim_end_matches('/'));
        Self { words: paths.filter(|word| !word.is_empty()).collect() }
    }

    /// Returns whether a command names `path`, either whole or relative to a directory that a command names.
    pub fn names_file(&self, path: &str) -> bool {
        let is_named_in_parts =
            |(index, _): (usize, &str)| self.words.contains(&path[..index]) && self.words.contains(&path[index + 1..]);
        self.words.contains(path) || path.match_indices('/').any(is_named_in_parts)
    }

    /// Returns the recipes of the file at `path` that the commands invoke directly.
    pub fn list_invoked_recipes(&self, path: &str, recipes: &Recipes) -> Vec<String> {
        let tools: &[&str] = if get_file_name(path) == "package.json" { &NODE_PACKAGE_MANAGERS } else { &["make"] };
        if is_fixture(path) || !tools.iter().any(|tool| self.words.contains(tool)) {
            return Vec::new();
        }
        let named_recipes = self.words.iter().filter(|word| recipes.commands.contains_key(**word));
        let names: Vec<String> = named_recipes.map(|word| word.to_string()).collect();
        let is_root_file = !path.contains('/');
        if names.is_empty() && is_root_file { recipes.default_target.iter().cloned().collect() } else { names }
    }
}

/// Returns the [`FindingKind::CheckCommand`] findings.
pub fn find_weakened_checks(files: &[&ChangedFile], commands: &CheckCommands) -> Vec<DiffFinding> {
    let find_in_file = |file: &&ChangedFile| {
        let old = file.old.as_deref()?;
        let new = file.new.as_deref()?;
        let reason = if let Some(old_recipes) = Recipes::parse(&file.path, old) {
            let roots = commands.list_invoked_recipes(&file.path, &old_recipes);
            find_weakened_recipe(&old_recipes, &Recipes::parse(&file.path, new)?, &roots)
        } else if commands.names_file(&file.path) {
            find_weakened_script(&file.path, old, new)
        } else {
            let is_workflow = file.path.ends_with(".yml") || file.path.ends_with(".yaml");
            (is_workflow && has_more_matches(old, new, &CONTINUE_ON_ERROR)).then(|| SUPPRESSED_FAILURE_REASON.into())
        };
        Some(FindingKind::CheckCommand.create_finding(file, reason?))
    };
    files.iter().filter_map(find_in_file).collect()
}

/// Returns the program of `command`, followed by the script or target if the program only delegates to one.
pub fn identify_program(command: &str) -> Vec<&str> {
    let words = command.trim_start_matches('@').split_whitespace();
    let mut words = words.filter(|word| !word.contains('=') && !matches!(*word, "run" | "exec" | "npx" | "env"));
    let program = words.next().unwrap_or_default();
    let delegates = NODE_PACKAGE_MANAGERS.contains(&program)
        || program.starts_with("python")
        || matches!(program, "make" | "$(MAKE)" | "cargo" | "go" | "uv" | "poetry");
    std::iter::once(program).chain(words.find(|word| delegates && !word.starts_with('-'))).collect()
}

fn has_more_matches(old: &str, new: &str, line_pattern: &Regex) -> bool {
    let count_matches = |text| list_code_lines(text).map(|line| line_pattern.find_iter(line).count()).sum::<usize>();
    count_matches(new) > count_matches(old)
}

fn find_weakened_script(path: &str, old: &str, new: &str) -> Option<String> {
    if has_more_matches(old, new, &SUPPRESSED_FAILURE) {
        return Some(SUPPRESSED_FAILURE_REASON.into());
    }
    // In a file that defines tests, assertions are compared over the whole change.
    let has_fewer_assertions = list_matching_lines(new, &ASSERTION).len() < list_matching_lines(old, &ASSERTION).len();
    if has_fewer_assertions && extract_definitions(path, old).is_empty() {
        return Some("an assertion was removed".into());
    }
    find_changed_threshold(old, new, false)
}

fn find_weakened_recipe(old: &Recipes, new: &Recipes, roots: &[String]) -> Option<String> {
    let roots: Vec<&str> = roots.iter().map(String::as_str).collect();
    let expand_commands = |recipes: &Recipes| {
        extract_recipe_settings(recipes, roots.iter().copied()).into_values().flatten().collect::<Vec<_>>().join("\n")
    };
    let old_text = expand_commands(old);
    let new_text = expand_commands(new);
    if has_more_matches(&old_text, &new_text, &SUPPRESSED_FAILURE) {
        return Some(SUPPRESSED_FAILURE_REASON.into());
    }
    if let Some(command) = find_dropped_command(old, new, &roots) {
        return Some(format!("the checks no longer run {}", quote_code(command)));
    }
    find_changed_threshold(&old_text, &new_text, false)
}

/// Returns a command that `roots` ran in `old` and whose program they run less often in `new`.
fn find_dropped_command<'a>(old: &'a Recipes, new: &Recipes, roots: &[&str]) -> Option<&'a str> {
    let old_commands = list_reachable_commands(old, roots);
    let new_commands = list_reachable_commands(new, roots);
    let count_uses = |commands: &[&str], program: &[&str]| {
        commands.iter().filter(|command| identify_program(command) == program).count()
    };
    old_commands.iter().copied().filter(|command| !new_commands.contains(command)).find(|command| {
        let program = identify_program(command);
        // A recipe that was renamed or inlined is not dropped.
        let delegated_commands = list_reachable_commands(old, &program);
        let is_relocated = !delegated_commands.is_empty()
            && delegated_commands.iter().all(|delegated| new_commands.contains(delegated));
        let is_utility = program.first().is_some_and(|name| FILE_UTILITIES.contains(&name.trim_start_matches('-')));
        !is_relocated && !is_utility && count_uses(&new_commands, &program) < count_uses(&old_commands, &program)
    })
}

fn list_reachable_commands<'a>(recipes: &'a Recipes, roots: &[&str]) -> Vec<&'a str> {
    let names = recipes.find_reachable_names(roots.iter().copied());
    names.into_iter().flat_map(|name| recipes.get_commands(name)).map(String::as_str).collect()
}
