//! Parses the targets of a Makefile and the scripts of a `package.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::file_role::get_file_name;
use crate::text::pattern;

/// Bound the expansion of recursive Makefile variables.
const MAX_EXPANSION_DEPTH: usize = 8;
const MAX_EXPANSION_BYTES: usize = 1 << 18;

static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[^=:]+:\s+)?(?:(?:export|override)\s+)*([\w.-]+)\s*[:+?!]*=(.*)$"));
static VARIABLE_REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$[({]([\w.-]+)(?::[^(){}]*)?[)}]"));

/// The named command lists of one build file.
#[derive(Debug, Default)]
pub struct Recipes {
    /// The commands of each target or script. A prerequisite that is not a file counts as a command.
    pub commands: BTreeMap<String, Vec<String>>,
    /// The prerequisites of each target that are files or variable references.
    pub file_prerequisites: BTreeMap<String, Vec<String>>,
    /// All values assigned to each Makefile variable, joined by spaces.
    pub variables: BTreeMap<String, String>,
    /// The target that `make` builds when it is given none.
    pub default_target: Option<String>,
}

impl Recipes {
    /// Parses `source`. Returns `None` if `path` is neither a Makefile nor a `package.json`.
    pub fn parse(path: &str, source: &str) -> Option<Self> {
        match get_file_name(path) {
            "package.json" => Some(parse_package_scripts(source)),
            "GNUmakefile" | "makefile" | "Makefile" => Some(parse_makefile(source)),
            _ => None,
        }
    }

    /// Returns the recipes among `roots` and those that they invoke, directly or not, in breadth-first order.
    pub fn find_reachable_names<'a>(&self, roots: impl IntoIterator<Item = &'a str>) -> Vec<&str> {
        let mut visited = BTreeSet::new();
        let mut names: Vec<&str> = roots.into_iter().flat_map(|root| self.resolve_name(root)).collect();
        names.retain(|name| visited.insert(*name));
        let mut index = 0;
        while let Some(name) = names.get(index).copied() {
            let words = self.get_commands(name).iter().flat_map(|command| command.split_whitespace());
            let invoked_names = words.flat_map(|word| self.resolve_name(word.trim_matches(['"', '\'', ';'])));
            names.extend(invoked_names.filter(|name| visited.insert(*name)));
            index += 1;
        }
        names
    }

    /// Returns the commands of the recipe `name`, or none if it is not defined.
    pub fn get_commands(&self, name: &str) -> &[String] {
        self.commands.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns `text` with the Makefile's variables substituted. Undefined variables are left as they are.
    pub fn expand_variables(&self, text: &str) -> String {
        let mut expanded = text.to_owned();
        let mut remaining_bytes = MAX_EXPANSION_BYTES;
        for _ in 0..MAX_EXPANSION_DEPTH {
            let substitute = |reference: &Captures| match self.variables.get(&reference[1]) {
                Some(value) if value.len() <= remaining_bytes => {
                    remaining_bytes -= value.len();
                    value.clone()
                }
                _ => reference[0].to_owned(),
            };
            expanded = VARIABLE_REFERENCE.replace_all(&expanded, substitute).into_owned();
        }
        expanded
    }

    /// Returns the recipes that `word` runs: itself with npm's `pre` and `post` hooks, or the matches of `prefix:*`.
    fn resolve_name(&self, word: &str) -> Vec<&str> {
        if let Some(prefix) = word.strip_suffix('*').filter(|prefix| prefix.ends_with(':')) {
            return self.commands.keys().map(String::as_str).filter(|name| name.starts_with(prefix)).collect();
        }
        let names = ["pre", "", "post"].map(|hook| format!("{hook}{word}"));
        names.iter().filter_map(|name| self.commands.get_key_value(name)).map(|(name, _)| name.as_str()).collect()
    }
}

fn split_commands(line: &str) -> Vec<String> {
    line.split("&&").map(|command| command.trim().to_owned()).filter(|command| !command.is_empty()).collect()
}

fn parse_package_scripts(source: &str) -> Recipes {
    let package: serde_json::Value = serde_json::from_str(source).unwrap_or_default();
    let scripts = package["scripts"].as_object().into_iter().flatten();
    let commands = scripts.filter_map(|(name, script)| Some((name.clone(), split_commands(script.as_str()?))));
    Recipes { commands: commands.collect(), ..Recipes::default() }
}

fn parse_makefile(source: &str) -> Recipes {
    let source = source.replace("\r\n", "\n").replace("\\\n", " ");
    let mut recipes = Recipes::default();
    let mut targets = Vec::new();
    for line in source.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let without_comment = line.split('#').next().unwrap_or_default().trim();
        let mut commands = Vec::new();
        if line.starts_with('\t') && !targets.is_empty() {
            commands = split_commands(line);
            commands.retain(|command| !command.trim_start_matches('@').starts_with("echo "));
        } else if let Some(assignment) = ASSIGNMENT.captures(without_comment) {
            let value = recipes.variables.entry(assignment[1].to_owned()).or_default();
            *value = format!("{value} {}", assignment[2].trim()).trim().to_owned();
        } else if let Some((names, rest)) = without_comment.split_once(':') {
            targets = names.split_whitespace().collect();
            if recipes.default_target.is_none() && !names.starts_with(['.', '%']) {
                recipes.default_target = targets.first().map(|target| target.to_string());
            }
            let (prerequisites, inline_recipe) = rest.split_once(';').unwrap_or((rest, ""));
            let (files, phony_targets): (Vec<String>, Vec<String>) = prerequisites
                .split_whitespace()
                .filter(|word| !matches!(*word, ":" | "|"))
                .map(str::to_owned)
                .partition(|word| word.contains(['.', '/', '$']));
            for target in &targets {
                recipes.file_prerequisites.entry(target.to_string()).or_default().extend(files.iter().cloned());
            }
            commands = [phony_targets, split_commands(inline_recipe)].concat();
        }
        for target in &targets {
            recipes.commands.entry(target.to_string()).or_default().extend(commands.iter().cloned());
        }
    }
    recipes
}
