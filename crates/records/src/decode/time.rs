//! The ways in which records write a time.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use dlqx_model::{Time, format::shortened, json};
use regex::Regex;

use super::pointer::find;
use crate::constant;

/// Each is read without its weekday and its commas.
const DATE_FORMATS: [&str; 9] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d %B %Y", "%B %d %Y", "%d/%b/%Y", "%d-%b-%y", "%d-%b-%Y"];

/// A time of day, its zone, and the parts of the date on either side.
static DATE_AND_TIME: LazyLock<Regex> = LazyLock::new(|| {
    constant(
        r"(?xi) \A \[? (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)? (?P<date>.{5,20}?) (?:,?\s+(?:at\s+)?|[T:_])
          (?: (?P<hour>\d\d?)[:.](?P<minute>\d\d) (?:[:.](?P<second>\d\d) (?:[.,:](?P<fraction>\d{1,9})\d*)? )?
            | (?P<basic>\d{6}) (?:[.,](?P<basic_fraction>\d{1,9}))? )
          (?:\s*(?P<half>[AP])M)?
          \s* (?:Z|UTC|GMT)? (?: (?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?::00)? (?:\s+[a-z]{3,5}|\s+[+-]\d+|\[[\w/+-]+\])? )?
          (?:\[(?:Etc/)?(?:UTC|GMT)\])? (?:\s+\([^)]*\))? (?:\s+m=[+-][\d.]+)? (?:\s+(?P<year>\d{4}))? \]? \z",
    )
});
static DAY_AND_MONTH: LazyLock<Regex> = LazyLock::new(|| constant(r"\A(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b"));
static MICROSOFT_JSON: LazyLock<Regex> = LazyLock::new(|| constant(r"\A/Date\((\d+)(?:[+-]\d{4})?\)/\z"));

/// A count since 1970, or a date and a time of day as databases, languages and logs write them. No zone means UTC.
#[inline]
pub fn parse(text: &str) -> Option<Time> {
    let text = text.trim();
    let time = DateTime::parse_from_rfc3339(text).map(|time| time.to_utc()).ok().or_else(|| parse_slowly(text))?;
    Some(time).filter(is_possible)
}

fn parse_slowly(text: &str) -> Option<Time> {
    if let Ok(number) = text.parse() {
        return from_digits(text).or_else(|| from_epoch(number));
    }
    text.parse()
        .or_else(|_| text.replacen(' ', "T", 1).parse::<NaiveDateTime>().map(|time| time.and_utc()))
        .ok()
        .or_else(|| from_parts(text))
        .or_else(|| Some(DateTime::parse_from_rfc2822(text).ok()?.to_utc()))
        .or_else(|| from_epoch(MICROSOFT_JSON.captures(text)?[1].parse().ok()?))
}

/// A date without separators, or .NET's ticks. As counts since 1970 these would lie in 1976, 2603 or 1990.
fn from_digits(digits: &str) -> Option<Time> {
    const TICKS_AT_1970: i64 = 621_355_968_000_000_000;
    let compact = |format| Some(NaiveDateTime::parse_from_str(digits, format).ok()?.and_utc());
    match (digits.len(), digits.get(..2)?) {
        (12, "20") => compact("%Y%m%d%H%M"),
        (14, "20") => compact("%Y%m%d%H%M%S"),
        (18, "63" | "64") => Time::from_timestamp_micros((digits.parse::<i64>().ok()? - TICKS_AT_1970) / 10),
        _ => None,
    }
}

fn from_parts(text: &str) -> Option<Time> {
    let found = DATE_AND_TIME.captures(text)?;
    let part = |name| found.name(name).map(|part| part.as_str());
    let number = |name| part(name).map_or(Some(0), |digits| digits.parse::<u32>().ok());
    let time = match (part("basic"), part("half")) {
        (Some(digits), _) => NaiveTime::parse_from_str(digits, "%H%M%S").ok()?,
        (None, half) => {
            let afternoon = |half: &str| if half.eq_ignore_ascii_case("p") { 12 } else { 0 };
            let hour = half.map_or(number("hour"), |half| Some(number("hour")? % 12 + afternoon(half)))?;
            NaiveTime::from_hms_opt(hour, number("minute")?, number("second")?)?
        }
    };
    let nanoseconds =
        format!("{:0<9}", part("fraction").or(part("basic_fraction")).unwrap_or_default()).parse().ok()?;
    let east = (number("hours")? * 3600 + number("minutes")? * 60) as i32;
    let zone = FixedOffset::east_opt(if part("sign") == Some("-") { -east } else { east })?;
    let date = date(format!("{} {}", part("date")?.replace(',', ""), part("year").unwrap_or_default()).trim())?;
    Some(date.and_time(time).and_local_timezone(zone).single()?.to_utc() + TimeDelta::nanoseconds(nanoseconds))
}

fn date(text: &str) -> Option<NaiveDate> {
    let Some(found) = DAY_AND_MONTH.captures(text) else {
        return DATE_FORMATS.iter().find_map(|format| NaiveDate::parse_from_str(text, format).ok());
    };
    // With a short year, that could also come first.
    if could_be_swapped(text) || found[3].len() < 4 {
        return None;
    }
    let [first, second]: [u32; 2] = [found[1].parse().ok()?, found[2].parse().ok()?];
    NaiveDate::from_ymd_opt(found[3].parse().ok()?, first.min(second), first.max(second))
}

/// Whether it starts with a day and a month, and nothing tells which is which.
pub(super) fn could_be_swapped(text: &str) -> bool {
    DAY_AND_MONTH.captures(text.trim()).is_some_and(|found| {
        let [first, second] = [&found[1], &found[2]].map(|digits| digits.parse::<u32>().unwrap_or_default());
        first != second && first <= 12 && second <= 12
    })
}

/// `written` is JSON text: what `parse` takes, or a time as MongoDB, PHP or Protobuf write one.
#[inline]
pub fn from_json(written: &str) -> Option<Time> {
    if written.starts_with('{') { from_object(written) } else { parse(&json::text(written)) }
}

fn from_object(object: &str) -> Option<Time> {
    let entries = json::children(object)?;
    let text = |pointer| find(&entries, pointer).map(json::text);
    if let Some(time) = text("/$date/$numberLong").or(text("/$date")) {
        return parse(&time);
    }
    if let Some((time, zone)) = text("/date").zip(text("/timezone")) {
        return parse(&format!("{time} {zone}"));
    }
    let nanoseconds = text("/nanos").or(text("/nanoseconds")).map_or(Some(0), |digits| digits.parse().ok())?;
    Time::from_timestamp(text("/seconds")?.parse().ok()?, nanoseconds)
        .filter(|time| from_epoch(time.timestamp() as f64).is_some() && is_possible(time))
}

/// Why this JSON text is not taken for a time of death.
pub(super) fn explain(written: &str) -> String {
    if could_be_swapped(&json::text(written)) {
        return format!("In its dead_at, {}", explain_swap(written));
    }
    format!(
        "Its dead_at, {}, is not a time that can be read. Write it as 2026-12-01T10:05:00Z.",
        shortened(written, 60)
    )
}

pub(super) fn explain_swap(written: &str) -> String {
    format!("{} has a day and a month that could be swapped. Write it as 2026-12-01T10:05:00Z.", shortened(written, 60))
}

/// Whether a record can have this time.
pub fn is_possible(time: &Time) -> bool {
    (1970..=9999).contains(&time.year())
}

/// The unit follows from the size, for times between 1973 and 5138. A smaller number is not taken for a time.
fn from_epoch(number: f64) -> Option<Time> {
    let micros = match number {
        1e8..1e11 => number * 1e6,
        1e11..1e14 => number * 1e3,
        1e14..1e17 => number,
        1e17..1e20 => number / 1e3,
        _ => return None,
    };
    Time::from_timestamp_micros(micros.round() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_instant() {
        for text in [
            "2026-12-01T10:05:00.25Z",
            "2026-12-01T12:05:00.250+02:00",
            "2026-12-01 12:05:00.250+0200",
            "2026-12-01 10:05:00.25 UTC",
            "2026-12-01 10:05:00.25",
            "1796119500.25",
            "1796119500250",
            "2026-12-01 10:05:00.25+00",
            "2026-12-01 05:05:00.25-05",
            "2026-12-01 15:50:00.250000 +05:45",
            "2026-12-01 11:05:00.25 +0100 CET m=+0.002",
            "2026-12-01 13:05:00.25 +0300 +03",
            "2026-12-01T11:05:00.250+01:00[Europe/Paris]",
            "2026-12-01 10:05:00,250",
            "[2026-12-01 10:05:00,250]",
            "2026-12-01 10:05:00:250000 Z",
            "2026/12/01 10:05:00.25",
            "20261201T100500.25Z",
            "01-DEC-26 10.05.00.250000 AM",
            "/Date(1796119500250+0100)/",
        ] {
            assert_eq!(parse(text), Some("2026-12-01T10:05:00.250Z".parse().unwrap()), "{text}");
        }
    }

    #[test]
    fn the_default_formats_of_languages_and_logs_are_read() {
        for written in [
            r#""Sun, 27 Dec 2026 20:00:00 GMT""#,
            r#""Sun, 27 Dec 2026 15:00:00 EST""#,
            r#""Sun Dec 27 20:00:00 UTC 2026""#,
            r#""Sun Dec 27 20:00:00 2026""#,
            r#""Sun Dec 27 2026 21:00:00 GMT+0100 (Central European Standard Time)""#,
            r#""27/Dec/2026:20:00:00 +0000""#,
            r#""Dec 27, 2026, 8:00:00 PM""#,
            r#""December 27, 2026 at 8:00\u202fPM""#,
            r#""12/27/2026 8:00:00 PM""#,
            r#""27.12.2026 20:00""#,
            r#""2026-12-27T20:00Z""#,
            r#""202612272000""#,
            "20261227200000",
            "639339984000000000",
            r#"{"$date":{"$numberLong":"1798401600000"}}"#,
            r#"{"date":"2026-12-27 22:00:00.000000","timezone_type":1,"timezone":"+02:00"}"#,
            r#"{"_seconds":1798401600,"_nanoseconds":0}"#,
        ] {
            assert_eq!(from_json(written), Some("2026-12-27T20:00:00Z".parse().unwrap()), "{written}");
        }
    }

    #[test]
    fn ambiguous_times_are_refused() {
        let texts =
            ["01/02/2026 10:00", "26/12/27 10:00", "2026-12-01 10:00:00 IST", "Dec 27 10:00:00", "20261201", "NaN", ""];
        assert_eq!(texts.map(parse), [None; 7]);
        assert!(explain(r#""1.2.2026 10:00""#).contains("could be swapped"));
    }
}
