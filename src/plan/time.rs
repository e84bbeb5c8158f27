//! When a run ends, as people type it.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil;
use jiff::tz::TimeZone;
use regex::Regex;

use super::values::Time;
use crate::engine::Until;
use crate::error::{Context, Error, Result};
use crate::text::{self, pattern};

static CLOCK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([0-9]{1,2})(?:[:.]([0-9]{2})(?::([0-9]{2}))?)?\s*(?:([ap])(?:\.? ?m)?)?\.?$"));

pub fn parse(typed: &str) -> Result<Until> {
    let tidy = text::tidy(typed);
    let typed = tidy.trim();
    let lower = typed.to_lowercase().replace("midnight", "12am").replace("noon", "12pm");
    // First, since `07:00:00` is also a way to write seven hours.
    let until = if let Some(parts) = CLOCK.captures(&lower) {
        time_of_day(&parts).map(Until::TimeOfDay)
    } else if let Ok(at) = typed.parse() {
        Some(Until::At(at))
    } else {
        Time::try_from(toml::Value::from(typed)).ok().map(|time| Until::After(time.0))
    };
    until.ok_or_else(|| {
        Error::input(format!("`{}` is not a time", text::one_line(typed, 60))).hint(
            "Give a time of day (07:00, 7am), a length of up to 365 days (8h, 1h30m), or a date with its offset \
             (2027-01-05T07:00:00+03:00).",
        )
    })
}

fn time_of_day(parts: &regex::Captures) -> Option<civil::Time> {
    let number = |group| parts.get(group).and_then(|digits| digits.as_str().parse::<i8>().ok());
    let hour = match (number(1)?, number(2), parts.get(4).map(|half| half.as_str())) {
        (hour @ 1..=12, _, Some(half)) => hour % 12 + if half == "p" { 12 } else { 0 },
        (24, Some(0), None) => 0,
        (hour, Some(_), None) => hour,
        // A bare `7` could be seven o'clock or seven hours.
        _ => return None,
    };
    civil::Time::new(hour, number(2).unwrap_or(0), number(3).unwrap_or(0), 0).ok()
}

/// The moment after `start` that `until` means. `zone` is an IANA name, or `None` for the machine's.
pub fn resolve(until: &Until, zone: Option<&str>, start: Timestamp) -> Result<Timestamp> {
    let end = match *until {
        Until::At(at) => at,
        Until::After(length) => start.checked_add(length).cannot("work out when the run ends")?,
        Until::TimeOfDay(time) => {
            let zone = zone.map_or_else(|| Ok(TimeZone::system()), self::zone)?;
            next(time, &zone, start).cannot("work out when the run ends")?
        }
    };
    if end <= start {
        return Err(Error::input(format!("the run would end at {end}, which has passed")).hint("Give a later time."));
    }
    Ok(end)
}

/// A time that the clocks skip comes as much later as they jump. One that they repeat has two chances.
fn next(time: civil::Time, zone: &TimeZone, start: Timestamp) -> std::result::Result<Timestamp, jiff::Error> {
    let mut day = zone.to_datetime(start).date();
    loop {
        let on_day = || zone.to_ambiguous_timestamp(day.to_datetime(time));
        if let Some(end) = [on_day().compatible()?, on_day().later()?].into_iter().find(|end| *end > start) {
            return Ok(end);
        }
        day = day.tomorrow()?;
    }
}

pub(super) fn zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        Error::input(format!("this machine knows no time zone `{}`", text::one_line(name, 60)))
            .hint("Give its IANA name, such as Asia/Seoul or Europe/Istanbul, or leave it out for the machine's.")
    })
}
