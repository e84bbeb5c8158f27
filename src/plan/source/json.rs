//! A source as JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::error::Category;
use serde_json::value::RawValue;
use toml::Spanned;

use super::Source;
use crate::error::{Error, Result};
use crate::text;

/// A JSON object whose values still know their place in the source.
pub type Object<'a> = BTreeMap<String, &'a RawValue>;

impl Source {
    /// Parses `part`, which is a slice of `self.text`.
    pub fn json<'a, T: Deserialize<'a>>(&self, part: &'a str) -> Result<Spanned<T>> {
        let at = self.offset(part);
        let value = serde_json::from_str(part).map_err(|error| self.json_error(part, &error))?;
        Ok(Spanned::new(at..at + part.len(), value))
    }

    pub fn json_error(&self, part: &str, error: &serde_json::Error) -> Error {
        let lines_before: usize = part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let cause = cause.replace("key must be a string", "a trailing comma, or a key without double quotes");
        match error.classify() {
            Category::Data => self.error(self.offset(part) + lines_before, text::one_line(&cause, 300)),
            _ => self.syntax_error(self.offset(part) + lines_before, &format!("{cause}, so this is not JSON")),
        }
    }

    /// The value of `key`, in any letter case, unless it is absent or null.
    pub fn field<'a, T: Deserialize<'a>>(&self, object: &Object<'a>, key: &str) -> Result<Option<Spanned<T>>> {
        let found = object.iter().find(|(name, raw)| name.eq_ignore_ascii_case(key) && raw.get() != "null");
        let named = |error: Error| Error { message: format!("{} for `{key}`", error.message), ..error };
        found.map(|(_, raw)| self.json(raw.get()).map_err(named)).transpose()
    }

    pub fn required<'a, T: Deserialize<'a>>(&self, object: &Spanned<Object<'a>>, key: &str) -> Result<Spanned<T>> {
        let missing = || self.error(object.span().start, format_args!("missing key `{key}`"));
        self.field(object.get_ref(), key)?.ok_or_else(missing)
    }

    /// The items of the array under `key`, each with its place.
    pub fn list<'a, T: Deserialize<'a>>(&self, object: &Spanned<Object<'a>>, key: &str) -> Result<Vec<Spanned<T>>> {
        let items = self.field::<Vec<&RawValue>>(object.get_ref(), key)?.map_or(Vec::new(), Spanned::into_inner);
        items.into_iter().map(|item| self.json(item.get())).collect()
    }

    fn offset(&self, part: &str) -> usize {
        part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr())
    }
}
