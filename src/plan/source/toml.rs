//! A source as TOML.

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Source, unknown};
use crate::error::{Error, Result};

const MAX_ENTRIES: usize = 1000;

/// The parser's words, and plainer ones.
const WORDINGS: [(&str, &str); 5] = [
    ("expected a sequence", "expected a list in square brackets"),
    ("expected i64", "expected a whole number, without quotes"),
    ("expected a boolean", "expected true or false, without quotes"),
    ("missing field", "missing key"),
    ("cannot recurse further; max recursion depth met", "this is nested deeper than the limit of 80 levels"),
];

impl Source {
    /// Keys may be in any letter case. `refuse` may give a better error for a key that `T` does not know.
    pub fn toml<T: DeserializeOwned>(&self, refuse: impl Fn(&str) -> Option<Error>) -> Result<T> {
        let table = DeTable::parse(&self.text);
        if let Some(at) = table.as_ref().ok().and_then(|table| crowded(table.get_ref())) {
            return Err(self.error(at, format_args!("a list or a table has more than {MAX_ENTRIES} entries")));
        }
        let parsed = table.and_then(|mut table| {
            lower_keys(table.get_mut(), false);
            T::deserialize(toml::de::Deserializer::from(table))
        });
        parsed.map_err(|error| {
            let place = Spanned::new(error.span().unwrap_or_default(), ());
            // serde words it "unknown field `a`, expected one of `b`, `c`".
            if let Some((key, known)) = error.message().strip_prefix("unknown field `").and_then(|m| m.split_once("`,"))
            {
                let known: Vec<_> = known.split('`').skip(1).step_by(2).collect();
                let fault = refuse(key).or_else(|| misplaced::<T>(key));
                return self.locate(&place, fault.unwrap_or_else(|| unknown("key", key, &known)));
            }
            let cause = WORDINGS.iter().fold(error.message().to_owned(), |cause, (old, new)| cause.replace(old, new));
            self.syntax_error(place.span().start, &cause)
        })
    }
}

/// A line that is added at the end of a file falls into its last table.
fn misplaced<T: DeserializeOwned>(key: &str) -> Option<Error> {
    let alone = toml::Table::from_iter([(key.to_owned(), false.into())]).try_into::<T>();
    alone.err().is_none_or(|error| !error.message().starts_with("unknown field")).then(|| {
        Error::input(format!("`{key}` is a top-level key, and here it is in a table"))
            .hint("Move it above the first [table].")
    })
}

/// The place of the first entry that is past the limit.
fn crowded(table: &DeTable) -> Option<usize> {
    fn within(value: &Spanned<DeValue>) -> Option<usize> {
        match value.get_ref() {
            DeValue::Table(table) => crowded(table),
            DeValue::Array(items) => {
                items.get(MAX_ENTRIES).map(|item| item.span().start).or_else(|| items.iter().find_map(within))
            }
            _ => None,
        }
    }
    table.keys().nth(MAX_ENTRIES).map(|key| key.span().start).or_else(|| table.values().find_map(within))
}

/// `names` says that the keys are the owner's own names. A key that would collide is left, to be reported as unknown.
fn lower_keys(table: &mut DeTable, names: bool) {
    let keys: Vec<_> = table.keys().filter(|_| !names).cloned().collect();
    for key in keys {
        let lower = Spanned::new(key.span(), key.get_ref().to_ascii_lowercase().into());
        let Some(mut value) = table.remove(&key) else { continue };
        match (table.get_mut(&lower).map(Spanned::get_mut), value.get_mut()) {
            (None, _) => drop(table.insert(lower, value)),
            (Some(DeValue::Table(kept)), DeValue::Table(more)) if !more.keys().any(|key| kept.contains_key(key)) => {
                kept.extend(std::mem::take(more));
            }
            (Some(DeValue::Array(kept)), DeValue::Array(more)) if more.iter().all(|item| item.get_ref().is_table()) => {
                more.iter().for_each(|item| kept.push(item.clone()));
            }
            _ => drop(table.insert(key, value)),
        }
    }
    for (key, value) in table.iter_mut() {
        match value.get_mut() {
            DeValue::Table(inner) => lower_keys(inner, !names && matches!(&**key.get_ref(), "agents" | "images")),
            DeValue::Array(items) => {
                // Tables that were joined above go back into the file's order.
                items.sort_by_key(|item| item.span().start);
                for item in items.iter_mut() {
                    if let DeValue::Table(inner) = item.get_mut() {
                        lower_keys(inner, false);
                    }
                }
            }
            _ => {}
        }
    }
}
