//! Instants, ranges and the buckets of a histogram.

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub type Time = DateTime<Utc>;

/// From `from` up to, but not including, `to`. Never empty or reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "Ends")]
pub struct TimeRange {
    from: Time,
    to: Time,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Ends {
    from: Time,
    to: Time,
}

impl TryFrom<Ends> for TimeRange {
    type Error = Error;

    fn try_from(ends: Ends) -> Result<Self> {
        Self::new(ends.from, ends.to)
    }
}

impl TimeRange {
    /// Every time that a record can have.
    pub const EVER: Self = Self { from: Time::UNIX_EPOCH, to: Time::from_timestamp_secs(253_402_300_800).unwrap() };

    pub fn new(from: Time, to: Time) -> Result<Self> {
        Self::with_times_spelt(from, to, rfc3339)
    }

    /// `spell` writes the times in the error.
    pub fn with_times_spelt(from: Time, to: Time, spell: impl Fn(Time) -> String) -> Result<Self> {
        if from < to {
            return Ok(Self { from, to });
        }
        Err(Error::invalid(if from == to {
            format!("The time range is empty: it starts and ends at {}. Choose a later end.", spell(from))
        } else {
            format!("The time range is reversed: from ({}) is after to ({}). Swap the two.", spell(from), spell(to))
        }))
    }

    pub fn ending_at(to: Time, length: TimeDelta) -> Result<Self> {
        let from = to.checked_sub_signed(length).ok_or_else(|| Error::invalid("The time range is too long."))?;
        Self::new(from, to)
    }

    pub fn from(&self) -> Time {
        self.from
    }

    pub fn to(&self) -> Time {
        self.to
    }

    pub fn length(&self) -> TimeDelta {
        self.to - self.from
    }

    pub fn micros(&self) -> std::ops::Range<i64> {
        self.from.timestamp_micros()..self.to.timestamp_micros()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.from < other.to && other.from < self.to
    }

    pub fn overlap(&self, other: &Self) -> Option<Self> {
        self.overlaps(other).then(|| Self { from: self.from.max(other.from), to: self.to.min(other.to) })
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.from <= other.from && other.to <= self.to
    }

    /// Zero for a time inside the range.
    pub fn distance_to(&self, time: Time) -> TimeDelta {
        (self.from - time).max(time - self.to).max(TimeDelta::zero())
    }

    pub fn widened(&self, margin: TimeDelta) -> Self {
        Self {
            from: self.from.checked_sub_signed(margin).unwrap_or(Time::MIN_UTC),
            to: self.to.checked_add_signed(margin).unwrap_or(Time::MAX_UTC),
        }
    }
}

/// A range cut into equal buckets on round UTC times. The first and last may be partial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buckets {
    range: TimeRange,
    width_micros: i64,
    first: i64,
}

impl Buckets {
    /// Enough for a week by the hour.
    const MOST: i64 = 200;
    const DAY: i64 = 86_400;
    const WIDTHS_IN_SECONDS: [i64; 12] = [1, 5, 15, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, Self::DAY];

    pub fn of(range: TimeRange) -> Self {
        let least = range.length().num_seconds() / Self::MOST;
        let round = Self::WIDTHS_IN_SECONDS.into_iter().find(|&width| width >= least);
        let width_micros = round.unwrap_or((least / Self::DAY + 1) * Self::DAY) * 1_000_000;
        Self { range, width_micros, first: range.micros().start.div_euclid(width_micros) }
    }

    pub fn seconds(&self) -> i64 {
        self.width_micros / 1_000_000
    }

    pub fn count(&self) -> usize {
        self.index(self.range.micros().end - 1) + 1
    }

    /// The bucket of an instant inside the range.
    pub fn index(&self, micros: i64) -> usize {
        (micros.div_euclid(self.width_micros) - self.first).max(0) as usize
    }

    pub fn start(&self, index: usize) -> Time {
        from_micros((self.first + index as i64) * self.width_micros).clamp(self.range.from, self.range.to)
    }
}

pub fn from_micros(micros: i64) -> Time {
    Time::from_timestamp_micros(micros).unwrap_or(if micros < 0 { Time::MIN_UTC } else { Time::MAX_UTC })
}

/// In UTC.
pub fn start_of(day: NaiveDate) -> Time {
    day.and_time(NaiveTime::MIN).and_utc()
}

/// Whether a typed date starts with a whole year. Its parser would take `26-12-26` for one in the year 26.
pub fn has_whole_year(text: &str) -> bool {
    text.trim_start().bytes().take_while(u8::is_ascii_digit).count() == 4
}

pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

/// For a configuration key whose value is a length of time.
pub fn optional_duration<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<TimeDelta>, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

/// Reads a length of time such as `90m`, `6h` or `7d`.
pub fn parse_duration(text: &str) -> Result<TimeDelta> {
    humantime::parse_duration(text.trim()).ok().and_then(|length| TimeDelta::from_std(length).ok()).ok_or_else(|| {
        Error::invalid(format!("{text:?} is not a length of time. Write a number and a unit, such as 30m, 6h or 7d."))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(from: &str, to: &str) -> Result<TimeRange> {
        TimeRange::new(from.parse().unwrap(), to.parse().unwrap())
    }

    #[test]
    fn a_reversed_range_names_the_cause_and_the_fix() {
        let message = range("2026-12-02T00:00:00Z", "2026-12-01T00:00:00Z").unwrap_err().message;
        assert!(message.contains("reversed") && message.contains("Swap"), "{message}");
    }

    #[test]
    fn a_week_is_cut_into_hours() {
        let buckets = Buckets::of(range("2026-12-01T00:00:00Z", "2026-12-08T00:00:00Z").unwrap());
        assert_eq!((buckets.seconds(), buckets.count()), (3600, 168));
    }

    #[test]
    fn the_outer_buckets_stop_at_the_ends_of_the_range() {
        let range = range("2026-12-01T10:07:00Z", "2026-12-01T16:07:00Z").unwrap();
        let buckets = Buckets::of(range);
        assert_eq!(buckets.start(0), range.from());
        assert_eq!(rfc3339(buckets.start(1)), "2026-12-01T10:10:00Z");
        assert_eq!(buckets.start(buckets.count()), range.to());
    }

    #[test]
    fn a_range_of_millennia_still_has_few_buckets() {
        assert!(Buckets::of(range("0001-01-01T00:00:00Z", "9999-01-01T00:00:00Z").unwrap()).count() <= 202);
    }
}
