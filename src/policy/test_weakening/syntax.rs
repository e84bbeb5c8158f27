//! Recognises assertions, skips and thresholds in single lines of any supported language.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::policy::test_sources::definitions::is_comment;
use crate::text::{one_line, pattern};

const MAX_QUOTED_CHARACTER_COUNT: usize = 100;

pub static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(?-u:\b)(assert | expect\(.*\)\.(to|not|resolves|rejects) | (EXPECT|ASSERT)_ | REQUIRE\b | CHECK\b | t\.(Error|Fatal) | pytest\.(raises|warns)
        | t\.(is|true|false|ok|throws|equal|deepEqual)\( | require\.[A-Z])",
    )
});
pub static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)\#\[ignore | \#\[cfg_attr\(.*\bignore\b | \#!?\[cfg\((any\(\)|false)\) | \bxfail\b | mark\.skip
        | pytest\.(importor)?skip | unittest\.(skip|expectedFailure) | \b[sS]kipTest\b | __test__\s*=\s*False
        | \b(it|test|describe|suite|t|this)\.(skip|skipIf|only|todo|fails|failing)\b | \bx(it|test|describe)\(
        | [{,]\s*(skip|todo|only)\s*:\s*(true|['\x22]) | @(Disabled|Ignore) | \bt\.Skip | GTEST_SKIP | DISABLED_",
    )
});
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)[^-=]> | < | \s-(lt|le|gt|ge)\s | tol | thresh | eps | approx | almost | near | close | delta | ssim
        | psnr | min | max | limit | less | greater | fail.under",
    )
});
pub static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b[0-9][0-9_.]*([eE][-+]?[0-9]+)?"));

/// Returns the trimmed lines of `text` that are neither blank nor comments.
pub fn list_code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_comment(line))
}

/// Returns the code lines of `text` that match `line_pattern`.
pub fn list_matching_lines<'a>(text: &'a str, line_pattern: &Regex) -> Vec<&'a str> {
    list_code_lines(text).filter(|line| line_pattern.is_match(line)).collect()
}

/// Returns the elements of `left` that remain after removing one occurrence for each element of `right`.
pub fn subtract_multiset<'a>(left: &[&'a str], right: &[&str]) -> Vec<&'a str> {
    let mut counts = HashMap::<&str, usize>::new();
    for element in right {
        *counts.entry(element).or_default() += 1;
    }
    let is_remaining = |element: &&str| match counts.get_mut(*element).filter(|count| **count > 0) {
        Some(count) => {
            *count -= 1;
            false
        }
        None => true,
    };
    left.iter().copied().filter(is_remaining).collect()
}

/// Returns the reason for a finding if a comparison in `old` differs from a line of `new` only in its numbers.
///
/// With `assertions_only`, comparisons outside assertions are not considered.
pub fn find_changed_threshold(old: &str, new: &str, assertions_only: bool) -> Option<String> {
    let is_threshold = |line: &&str| {
        let is_loop = line.starts_with("for") || line.starts_with("while");
        (ASSERTION.is_match(line) || (!assertions_only && !is_loop)) && COMPARISON.is_match(line)
    };
    let old_lines: Vec<&str> = list_code_lines(old).filter(is_threshold).collect();
    if old_lines.is_empty() {
        return None;
    }
    let new_lines: Vec<&str> = list_code_lines(new).filter(is_threshold).collect();
    let erase_numbers = |line: &str| NUMBER.replace_all(line, "0").into_owned();
    let added_shapes: HashSet<String> =
        subtract_multiset(&new_lines, &old_lines).into_iter().map(erase_numbers).collect();
    let removed_lines = subtract_multiset(&old_lines, &new_lines);
    let changed_line = removed_lines.into_iter().find(|line| added_shapes.contains(&erase_numbers(line)))?;
    Some(format!("a threshold was changed in {}", quote_code(changed_line)))
}

/// Returns `code` on one bounded line, in backticks.
pub fn quote_code(code: &str) -> String {
    format!("`{}`", one_line(code, MAX_QUOTED_CHARACTER_COUNT))
}
