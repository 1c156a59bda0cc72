//! The one time zone that the whole page shows and reads times in.

use chrono::{DateTime, FixedOffset, Local, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Utc};
use dlqx_model::{Time, TimeRange, time::has_whole_year};

/// Within so many days of now, a date needs no year.
const DAYS_WITHOUT_YEAR: i64 = 180;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    Utc,
    /// With the zone's name.
    Local(&'static str),
}

impl Clock {
    pub fn label(self) -> &'static str {
        match self {
            Self::Utc => "UTC",
            Self::Local(name) => name,
        }
    }

    pub fn at(self, time: Time) -> DateTime<FixedOffset> {
        match self {
            Self::Utc => time.fixed_offset(),
            Self::Local(_) => time.with_timezone(&Local).fixed_offset(),
        }
    }

    /// None in the hour that daylight saving skips, and two in the hour that it repeats.
    pub fn instants(self, wall: NaiveDateTime) -> MappedLocalTime<Time> {
        let Self::Local(_) = self else { return MappedLocalTime::Single(wall.and_utc()) };
        // A browser answers with one instant whatever the truth, so try the offsets of the days on either side.
        let offsets = [-1, 1].map(|days| *self.at(wall.and_utc() + chrono::TimeDelta::days(days)).offset());
        let instants =
            offsets.map(|offset| Some((wall - offset).and_utc()).filter(|time| self.at(*time).naive_local() == wall));
        match instants {
            [Some(early), Some(late)] if early != late => MappedLocalTime::Ambiguous(early, late),
            [Some(only), _] | [_, Some(only)] => MappedLocalTime::Single(only),
            [None, None] => MappedLocalTime::None,
        }
    }

    pub fn format(self, time: Time, pattern: &str) -> String {
        self.at(time).format(pattern).to_string()
    }

    /// Such as "10 Mar 02:44:46 UTC".
    pub fn full(self, time: Time) -> String {
        format!("{} {}", self.format(time, "%-d %b %H:%M:%S"), self.label())
    }

    /// The time of day, with the date unless that is the date of `context`.
    pub fn near(self, time: Time, context: Time, time_pattern: &str) -> String {
        let is_recent = (Utc::now() - time).num_days().abs() < DAYS_WITHOUT_YEAR;
        let date = if self.same_day(time, context) {
            ""
        } else if is_recent {
            "%-d %b "
        } else {
            "%-d %b %Y "
        };
        self.format(time, &format!("{date}{time_pattern}"))
    }

    pub fn same_day(self, a: Time, b: Time) -> bool {
        self.at(a).date_naive() == self.at(b).date_naive()
    }

    /// Such as "9 Mar 21:20 – 10 Mar 03:20". Seconds show only in a short range that needs them.
    pub fn span(self, range: TimeRange, context: Option<Time>) -> String {
        let needs_seconds = range.length().num_minutes() < 60 && range.from().second() + range.to().second() > 0;
        let pattern = if needs_seconds { "%H:%M:%S" } else { "%H:%M" };
        let from = self.near(range.from(), context.unwrap_or(Time::UNIX_EPOCH), pattern);
        format!("{from} – {}", self.near(range.to(), range.from(), pattern))
    }

    /// As `parse` reads it back.
    pub fn editable(self, time: Time) -> String {
        let is_repeated = matches!(self.instants(self.at(time).naive_local()), MappedLocalTime::Ambiguous(..));
        self.format(time, if is_repeated { "%F %T%:z" } else { "%F %T" })
    }

    pub fn range(self, from: Time, to: Time) -> dlqx_model::Result<TimeRange> {
        TimeRange::with_times_spelt(from, to, |time| format!("{} {}", self.editable(time), self.label()))
    }

    pub fn parse(self, text: &str) -> Result<Time, String> {
        let text = text.trim();
        let not_a_time = || format!("“{text}” is not a time. Write it as 2026-12-01 10:05.");
        if !has_whole_year(text) {
            return Err(not_a_time());
        }
        if let Ok(with_zone) = text.parse::<Time>() {
            return Ok(with_zone);
        }
        let spaced = text.replace('T', " ");
        let wall = NaiveDateTime::parse_from_str(&spaced, "%F %T%.f")
            .or_else(|_| NaiveDateTime::parse_from_str(&spaced, "%F %R"))
            .or_else(|_| text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN)))
            .map_err(|_| not_a_time())?;
        match self.instants(wall) {
            MappedLocalTime::Single(time) => Ok(time),
            MappedLocalTime::None => Err(format!("{text} does not exist in {}: the clocks skip it.", self.label())),
            MappedLocalTime::Ambiguous(early, late) => Err(format!(
                "{text} happens twice in {}. Write {} or {}.",
                self.label(),
                self.editable(early),
                self.editable(late)
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        for text in ["2026-12-01", " 2026-12-01 00:00", "2026-12-01T00:00:00", "2026-12-01 01:00:00+01:00"] {
            assert_eq!(Clock::Utc.editable(Clock::Utc.parse(text).unwrap()), "2026-12-01 00:00:00", "{text}");
        }
        for text in ["01/12/2026", "26-12-26", "26-12-26 10:00", "26-12-26T10:00:00Z"] {
            assert!(Clock::Utc.parse(text).unwrap_err().contains("2026-12-01 10:05"), "{text}");
        }
    }
}
