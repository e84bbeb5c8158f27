//! Tracks which cases of a schema the golden values cover, and builds values for the remaining cases.
//!
//! The cases are each enum variant, and each field both set and empty. Empty means null, omitted, `false`, zero or
//! without elements.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::schema::{Node, ROOT, Schema};

const SET: &str = "set";
const EMPTY: &str = "empty";

#[derive(Clone)]
pub struct Coverage<'a> {
    schema: &'a Schema,
    /// Pairs of a location and either a variant's name, `SET` or `EMPTY`.
    missing_cases: BTreeSet<(String, &'static str)>,
    /// Makes the scalars of a built value distinct.
    scalar_count: u64,
}

impl<'a> Coverage<'a> {
    /// Returns a coverage in which every case of `schema` is missing.
    pub fn new(schema: &'a Schema) -> Self {
        let mut missing_cases = BTreeSet::new();
        for (location, node) in schema {
            let is_map_key = location.ends_with("{}");
            let is_required_value = location.ends_with('?') || location.ends_with("[]") || location == ROOT;
            let cases: &[&str] = match node {
                _ if is_map_key => &[],
                Node::Unit | Node::Tuple(_) | Node::Struct(_) | Node::Reference(_) => &[],
                Node::Enum(variants) => variants,
                Node::Text(_) | Node::Float => &[SET],
                Node::Integer if is_required_value => &[SET],
                Node::Boolean | Node::Integer | Node::Option | Node::Sequence | Node::Map => &[SET, EMPTY],
            };
            missing_cases.extend(cases.iter().map(|case| (location.clone(), *case)));
        }
        Self { schema, missing_cases, scalar_count: 0 }
    }

    pub fn list_missing_cases(&self) -> Vec<String> {
        self.missing_cases.iter().map(|(location, case)| format!("{location}: {case}")).collect()
    }

    /// Marks the cases that occur in the serialized `value` as covered.
    pub fn add_value(&mut self, value: &Value) {
        self.cover_location(ROOT, value);
    }

    /// Returns a small value that has at least one missing case, or `None` if no case is missing.
    pub fn build_missing_value(&self) -> Option<Value> {
        self.has_missing_case(ROOT).then(|| self.clone().build_value(ROOT))
    }

    fn cover_case(&mut self, location: &str, case: &'static str) -> bool {
        self.missing_cases.remove(&(location.to_owned(), case))
    }

    /// `value` is null where a key is omitted.
    fn cover_location(&mut self, location: &str, value: &Value) {
        let empty_values = [Value::Null, json!(false), json!(0), json!([]), json!({})];
        match self.schema[location] {
            Node::Reference(name) => self.cover_location(name, value),
            Node::Struct(fields) => {
                for field in fields {
                    self.cover_location(&format!("{location}.{field}"), &value[field]);
                }
            }
            Node::Tuple(length) => {
                for index in 0..length {
                    self.cover_location(&format!("{location}.{index}"), &value[index]);
                }
            }
            Node::Enum(variants) => {
                if let Some(variant) =
                    variants.iter().find(|variant| value == **variant || value.get(variant).is_some())
                {
                    self.cover_case(location, variant);
                    self.cover_location(&format!("{location}::{variant}"), &value[variant]);
                }
            }
            Node::Option if !value.is_null() => {
                self.cover_case(location, SET);
                self.cover_location(&format!("{location}?"), value);
            }
            _ if empty_values.contains(value) => {
                self.cover_case(location, EMPTY);
            }
            _ => {
                self.cover_case(location, SET);
                let elements = value.as_array().into_iter().flatten();
                let map_values = value.as_object().into_iter().flat_map(Map::values);
                for element in elements.chain(map_values) {
                    self.cover_location(&format!("{location}[]"), element);
                }
            }
        }
    }

    fn is_missing(&self, location: &str, case: &'static str) -> bool {
        self.missing_cases.contains(&(location.to_owned(), case))
    }

    /// Returns whether a case is missing at `location` or below it.
    fn has_missing_case(&self, location: &str) -> bool {
        let has_missing_child = |suffix: String| self.has_missing_case(&format!("{location}{suffix}"));
        let is_missing_below = match self.schema[location] {
            Node::Reference(name) => self.has_missing_case(name),
            Node::Struct(fields) => fields.iter().any(|field| has_missing_child(format!(".{field}"))),
            Node::Tuple(length) => (0..length).any(|index| has_missing_child(format!(".{index}"))),
            Node::Enum(variants) => self.find_incomplete_variant(location, variants).is_some(),
            Node::Option => has_missing_child("?".to_owned()),
            Node::Sequence | Node::Map => has_missing_child("[]".to_owned()),
            _ => false,
        };
        is_missing_below || self.is_missing(location, SET) || self.is_missing(location, EMPTY)
    }

    fn find_incomplete_variant(&self, location: &str, variants: &[&'static str]) -> Option<&'static str> {
        let is_incomplete = |variant: &&'static str| {
            self.is_missing(location, variant) || self.has_missing_case(&format!("{location}::{variant}"))
        };
        variants.iter().copied().find(is_incomplete)
    }

    /// Chooses between the set and the empty case. It is set while that case, or one under `child_suffix`, is missing.
    fn choose_set_case(&mut self, location: &str, child_suffix: Option<&str>) -> bool {
        let has_missing_child =
            child_suffix.is_some_and(|suffix| self.has_missing_case(&format!("{location}{suffix}")));
        let is_set = self.cover_case(location, SET) || has_missing_child;
        if !is_set {
            self.cover_case(location, EMPTY);
        }
        is_set
    }

    fn build_value(&mut self, location: &str) -> Value {
        match self.schema[location] {
            Node::Reference(name) => self.build_value(name),
            Node::Struct(fields) => {
                fields.iter().map(|field| (*field, self.build_value(&format!("{location}.{field}")))).collect()
            }
            Node::Tuple(length) => (0..length).map(|index| self.build_value(&format!("{location}.{index}"))).collect(),
            Node::Enum(variants) => {
                let variant = self.find_incomplete_variant(location, variants).unwrap_or(variants[variants.len() - 1]);
                self.cover_case(location, variant);
                let content_location = format!("{location}::{variant}");
                match self.schema[&content_location] {
                    Node::Unit => json!(variant),
                    _ => json!({variant: self.build_value(&content_location)}),
                }
            }
            Node::Option => {
                let is_set = self.choose_set_case(location, Some("?"));
                if is_set { self.build_value(&format!("{location}?")) } else { Value::Null }
            }
            Node::Sequence => {
                let is_set = self.choose_set_case(location, Some("[]"));
                is_set.then(|| self.build_value(&format!("{location}[]"))).into_iter().collect()
            }
            Node::Map => {
                if !self.choose_set_case(location, Some("[]")) {
                    return json!({});
                }
                let key = self.build_value(&format!("{location}{{}}"));
                let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                json!({key: self.build_value(&format!("{location}[]"))})
            }
            _ => self.build_scalar(location),
        }
    }

    fn build_scalar(&mut self, location: &str) -> Value {
        let is_set = self.choose_set_case(location, None);
        self.scalar_count += 1;
        match self.schema[location] {
            Node::Boolean => json!(is_set),
            Node::Integer => json!(if is_set { self.scalar_count } else { 0 }),
            Node::Float => json!(self.scalar_count as f64 + 0.5),
            Node::Text(Some(valid_value)) => json!(valid_value),
            Node::Text(None) => {
                let field = location.rsplit(['.', ':']).next().unwrap().trim_end_matches(['?', '[', ']', '{', '}']);
                json!(format!("{field}-{}", self.scalar_count))
            }
            _ => Value::Null,
        }
    }
}
