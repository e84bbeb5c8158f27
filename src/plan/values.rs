//! Values as people type them. Each checks itself while it is parsed, so that its error has a line.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, de};

use crate::text;

/// Text that is not blank, without the spaces around it.
#[derive(Debug, Clone)]
pub struct Filled(pub String);

/// Through a visitor, since an error raised after one would point at the whole list and not at the item.
impl<'de> Deserialize<'de> for Filled {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(FilledVisitor)
    }
}

struct FilledVisitor;

impl de::Visitor<'_> for FilledVisitor {
    type Value = Filled;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Filled, E> {
        match text.trim() {
            "" => Err(E::custom("the text is empty")),
            text if text.contains('\0') => Err(E::custom("the text holds a NUL character")),
            text => Ok(Filled(text.to_owned())),
        }
    }
}

pub fn strings(list: Vec<Filled>) -> Vec<String> {
    list.into_iter().map(|text| text.0).collect()
}

/// The first of each, in order.
pub fn distinct(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// One of the words of the enum `T`, in any letter case.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Word<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Word<T> {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::deserialize(de::value::StringDeserializer::new(Filled::deserialize(from)?.0.to_lowercase())).map(Self)
    }
}

/// A length of time, such as `90s`, `1h30m` or `2 hours`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Time(pub Duration);

impl TryFrom<toml::Value> for Time {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let parsed = value.as_str().and_then(|typed| {
            let span: jiff::Span =
                text::tidy(typed).to_lowercase().replace(" and ", " ").trim().trim_end_matches('.').parse().ok()?;
            Duration::try_from(span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?).ok()
        });
        match parsed {
            Some(time) if !time.is_zero() && time <= Duration::from_hours(365 * 24) => Ok(Self(time)),
            Some(_) => Err(format!("{} is out of range: a time is above zero and at most 365 days", shown(&value))),
            None => Err(format!(r#"{} is not a length of time such as "90s", "1h30m" or "2 hours""#, shown(&value))),
        }
    }
}

/// A number of bytes, such as `10GB` or `512 MiB`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(pub u64);

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        // A bare `10` more likely means gigabytes than bytes, so it is not guessed at.
        let with_unit = value.as_str().filter(|typed| typed.contains(char::is_alphabetic));
        match with_unit.and_then(|typed| text::tidy(typed).trim().parse::<bytesize::ByteSize>().ok()) {
            Some(size) => Ok(Self(size.as_u64())),
            None => Err(format!(r#"{} is not a size such as "10GB" or "512 MiB""#, shown(&value))),
        }
    }
}

/// A finite number from 0 to `MAX`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct UpTo<const MAX: u32>(pub f64);

impl<const MAX: u32> TryFrom<toml::Value> for UpTo<MAX> {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let quoted = || value.as_str()?.trim().parse().ok();
        match value.as_float().or(value.as_integer().map(|whole| whole as f64)).or_else(quoted) {
            Some(number) if (0.0..=f64::from(MAX)).contains(&number) => Ok(Self(number)),
            _ => Err(format!("{} is not a number from 0 to {MAX}", shown(&value))),
        }
    }
}

fn shown(value: &toml::Value) -> String {
    text::one_line(&value.to_string(), 60)
}
