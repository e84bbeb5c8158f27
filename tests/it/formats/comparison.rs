//! Compares a golden JSON value with a current one. The current value may always have more keys.

use std::mem::discriminant;

use serde_json::{Value, json};

/// `--json` keys whose text, or list of texts, is written for people and may be reworded.
const PROSE_KEYS: [&str; 14] = [
    "cause", "ci", "cleanup", "detail", "error", "evidence", "faults", "hint", "page", "reason", "script", "text",
    "warnings", "why",
];
/// `--json` keys whose list may gain elements.
const EXTENSIBLE_LIST_KEYS: [&str; 2] = ["next", "paths"];
/// Image metrics are sums of floats, whose last digits depend on the processor.
const FLOAT_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    /// Every value is equal.
    Exact,
    /// Every value is equal, except for prose, the last digits of floats and new elements of extensible lists.
    Output,
    /// Every key exists, and has the same type wherever neither value is null.
    Types,
}

/// Returns a description of each golden key or value that `actual` has lost.
pub fn find_differences(golden: &Value, actual: &Value, comparison: Comparison) -> Vec<String> {
    compare_values("$", golden, actual, comparison)
}

fn compare_values(path: &str, golden: &Value, actual: &Value, comparison: Comparison) -> Vec<String> {
    match (golden, actual) {
        (Value::Object(golden_fields), Value::Object(actual_fields)) => {
            let compare_key = |(key, golden_field): (&String, &Value)| match actual_fields.get(key) {
                Some(actual_field) => compare_field(path, key, golden_field, actual_field, comparison),
                None => vec![format!("{path}.{key} is missing")],
            };
            golden_fields.iter().flat_map(compare_key).collect()
        }
        (Value::Array(golden_elements), Value::Array(actual_elements))
            if comparison == Comparison::Types || golden_elements.len() == actual_elements.len() =>
        {
            let compare_element = |(index, (golden_element, actual_element))| {
                compare_values(&format!("{path}[{index}]"), golden_element, actual_element, comparison)
            };
            golden_elements.iter().zip(actual_elements).enumerate().flat_map(compare_element).collect()
        }
        _ if is_matching_scalar(golden, actual, comparison) => Vec::new(),
        _ => vec![format!("{path}: expected {golden}, got {actual}")],
    }
}

fn compare_field(parent_path: &str, key: &str, golden: &Value, actual: &Value, comparison: Comparison) -> Vec<String> {
    let path = format!("{parent_path}.{key}");
    if comparison != Comparison::Output {
        return compare_values(&path, golden, actual, comparison);
    }
    let is_text = golden.is_string() || golden.is_array();
    if is_text && PROSE_KEYS.contains(&key) && !actual.is_null() {
        return compare_values(&path, golden, actual, Comparison::Types);
    }
    match (golden.as_array(), actual.as_array()) {
        (Some(golden_elements), Some(actual_elements)) if EXTENSIBLE_LIST_KEYS.contains(&key) => {
            let lost_elements = golden_elements.iter().filter(|element| !actual_elements.contains(element));
            lost_elements.map(|element| format!("{path} lacks {element}")).collect()
        }
        _ => compare_values(&path, golden, actual, comparison),
    }
}

fn is_matching_scalar(golden: &Value, actual: &Value, comparison: Comparison) -> bool {
    match comparison {
        Comparison::Types => golden.is_null() || actual.is_null() || discriminant(golden) == discriminant(actual),
        Comparison::Output if golden.is_f64() && actual.is_f64() => {
            (golden.as_f64().unwrap() - actual.as_f64().unwrap()).abs() < FLOAT_TOLERANCE
        }
        Comparison::Output | Comparison::Exact => golden == actual,
    }
}

#[test]
fn comparison_reports_lost_keys_and_values_but_not_additions_or_rewording() {
    let golden = json!({"state": "held", "gate": null, "cause": "old", "next": ["a"], "evidence": {"tree": "1"}});
    let extended = json!({"state": "held", "gate": null, "cause": "new", "next": ["b", "a"], "evidence": {"tree": "1", "clean": true}});
    assert_eq!(find_differences(&golden, &extended, Comparison::Output), [""; 0]);
    assert_eq!(find_differences(&golden, &extended, Comparison::Exact).len(), 2);

    let broken = json!({"state": "blocked", "cause": null, "next": ["b"], "evidence": {"tree": 1}});
    assert_eq!(find_differences(&golden, &broken, Comparison::Output).len(), 5);
    let type_differences = find_differences(&golden, &broken, Comparison::Types);
    assert_eq!(type_differences, [r#"$.evidence.tree: expected "1", got 1"#, "$.gate is missing"]);
}
