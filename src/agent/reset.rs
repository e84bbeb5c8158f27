//! Reads when a usage limit lifts from the sentence that announces it.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

use super::Env;
use crate::text::pattern;

/// The CLIs drop the seconds, so the limit lifts up to this long after the time that they name.
const ROUNDING: SignedDuration = SignedDuration::from_mins(1);
/// A time of day this recently past is a limit that has not lifted on time, not one that lifts tomorrow.
const JUST_PAST: SignedDuration = SignedDuration::from_mins(15);

/// In English, Portuguese and Spanish.
const MONTHS: [&str; 12] = [
    "jan ene",
    "feb fev",
    "mar",
    "apr abr",
    "may mai",
    "jun",
    "jul",
    "aug ago",
    "sep set",
    "oct out",
    "nov",
    "dec dez dic",
];

static SPELLINGS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u)
        \| (?<epoch>\d{10}) \b
      | \b (?:resets? | try\ again) \ (?:
            in\  (?: (?<days>\d{1,3})\ days?,?\ ? )? (?: (?<hours>\d{1,4})\ hours?,?\ ? )?
                 (?: (?<minutes>\d{1,5})\ minutes?,?\ ? )? (?: (?<seconds>\d{1,6})\ seconds? )?
          | (?: (?:at|after|on)\  )?
            (?: (?: (?<month>[a-z]{3})[a-z]*\.?\ (?<day>\d\d?)(?:st|nd|rd|th)?
                  | (?<day_first>\d\d?)\ (?:de\ )?(?<month_second>[a-z]{3})[a-z]*\.? )
                (?: ,?\ (?:de\ )?(?<year>\d{4}) )? ,?\ (?:at\ )? )?
            (?<hour>\d\d?) (?: :(?<minute>\d\d) )? (?: \ ?(?<half>[ap])m\b )?
            (?: \ \( (?<zone>[\w/+-]+) \) )? )",
    )
});

/// `message` is one line with single spaces, and `then` is when and where it was written. The answer is after that.
pub fn read(message: &str, then: &ZonedDateTime) -> Option<Timestamp> {
    let at = SPELLINGS.captures_iter(message).find_map(|found| match number(&found, "epoch") {
        Some(epoch) => Timestamp::from_second(epoch).ok(),
        None => relative(&found, then).or_else(|| on_the_clock(&found, then))?.checked_add(ROUNDING).ok(),
    });
    at.filter(|at| *at > then.timestamp())
}

/// The zone in which a job with this environment tells the time.
pub fn zone(env: &Env) -> TimeZone {
    let from_file = |path: &str| TimeZone::tzif("Local", &std::fs::read(path).ok()?).ok();
    let zone = match env.get("TZ").map(|name| name.trim_start_matches(':')) {
        Some(name) if name.starts_with('/') => from_file(name),
        Some(name) => TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok(),
        None => from_file("/etc/localtime"),
    };
    zone.unwrap_or(TimeZone::UTC)
}

fn number<T: std::str::FromStr>(found: &Captures, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

fn relative(found: &Captures, then: &ZonedDateTime) -> Option<Timestamp> {
    let seconds = [("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1)]
        .into_iter()
        .filter_map(|(unit, length)| Some(number::<i64>(found, unit)? * length))
        .reduce(|a, b| a + b)?;
    then.timestamp().checked_add(SignedDuration::from_secs(seconds)).ok()
}

fn on_the_clock(found: &Captures, then: &ZonedDateTime) -> Option<Timestamp> {
    let (hour, minute) = (number::<i8>(found, "hour")?, number(found, "minute"));
    let hour = match found.name("half").map(|half| half.as_str()) {
        Some(_) if hour > 12 => return None,
        Some("p" | "P") => hour % 12 + 12,
        Some(_) => hour % 12,
        None => minute.and(Some(hour))?,
    };
    let time = Time::new(hour, minute.unwrap_or(0), 0, 0).ok()?;
    let zone = found.name("zone").map_or(Ok(then.time_zone().clone()), |zone| TimeZone::get(zone.as_str())).ok()?;
    let today = zone.to_datetime(then.timestamp()).date();
    // Of an hour that comes twice, the second: that is never too early.
    let on = |date: Date| zone.to_ambiguous_timestamp(date.to_datetime(time)).later().ok();
    let ahead = |at: &Timestamp| at.duration_since(then.timestamp());

    let Some(month) = found.name("month").or(found.name("month_second")) else {
        let days = [today.yesterday().ok()?, today, today.tomorrow().ok()?];
        return days.into_iter().filter_map(on).find(|at| ahead(at) > -JUST_PAST);
    };
    let month = month.as_str().to_lowercase();
    let (month, _) = (1..).zip(MONTHS).find(|(_, names)| names.contains(&month))?;
    let day = number(found, "day").or(number(found, "day_first"))?;
    let years = number(found, "year").map_or(today.year() - 1..=today.year() + 1, |year| year..=year);
    years.filter_map(|year| on(Date::new(year, month, day).ok()?)).min_by_key(|at| ahead(at).abs())
}
