//! Reads the time that a folder stands for from its path.

use chrono::{Datelike, Months, NaiveDate, TimeDelta};
use dlqx_model::TimeRange;

/// What the folder names so far have said about time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Partition {
    /// Year, month, day and hour, of which the first `known` are set.
    parts: [u32; 4],
    known: usize,
    /// Whether the last name was a bare number or date, so that a bare number may continue it.
    bare: bool,
}

impl Partition {
    pub fn enter(self, folder: &str) -> Self {
        let folder = folder.to_ascii_lowercase();
        let (key, value) = folder.split_once('=').unwrap_or(("", &folder));
        let bare = key.is_empty();
        let continues = |names: &[&str]| names.contains(&key) || (bare && self.bare && value.len() == 2);
        let date = || NaiveDate::parse_from_str(value, "%Y-%m-%d").or(NaiveDate::parse_from_str(value, "%Y%m%d")).ok();

        let entered = match (self.known, value.parse::<u32>().ok()) {
            (0..=2, _) if ["", "dt", "ds", "date", "day"].contains(&key) && value.len() >= 8 => date()
                .filter(|date| (2000..2100).contains(&date.year()))
                .map(|date| Self { parts: [date.year() as u32, date.month(), date.day(), 0], known: 3, bare }),
            (0, Some(year @ 2000..2100)) if bare || key == "year" => Some(self.with(year, bare)),
            (1, Some(month @ 1..=12)) if continues(&["month"]) => Some(self.with(month, bare)),
            (2, Some(day @ 1..=31)) if continues(&["day"]) => Some(self.with(day, bare)),
            (3, Some(hour @ 0..24)) if continues(&["hour", "hr", "h"]) => Some(self.with(hour, bare)),
            _ => None,
        };
        // A lone bare year with no month under it was just a number, such as a tenant's.
        entered.unwrap_or(if self.is_guess() { Self::default() } else { Self { bare: false, ..self } })
    }

    fn with(mut self, part: u32, bare: bool) -> Self {
        self.parts[self.known] = part;
        Self { known: self.known + 1, bare, ..self }
    }

    fn is_guess(&self) -> bool {
        self.known == 1 && self.bare
    }

    pub fn is_hour(&self) -> bool {
        self.known == 4
    }

    /// `None` when the folder may hold any time.
    pub fn span(&self) -> Option<TimeRange> {
        if self.known == 0 || self.is_guess() {
            return None;
        }
        let [year, month, day, hour] = self.parts;
        let from = NaiveDate::from_ymd_opt(year as i32, month.max(1), day.max(1))?.and_hms_opt(hour, 0, 0)?.and_utc();
        let to = match self.known {
            1 => from + Months::new(12),
            2 => from + Months::new(1),
            3 => from + TimeDelta::days(1),
            _ => from + TimeDelta::hours(1),
        };
        TimeRange::new(from, to).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(path: &str) -> Option<(String, i64)> {
        let span = path.split('/').fold(Partition::default(), Partition::enter).span()?;
        Some((span.from().format("%F %H").to_string(), span.length().num_hours()))
    }

    #[test]
    fn every_layout_gives_its_hour_or_day() {
        for path in ["dt=2026-12-01/hour=10", "2026/12/01/10", "eu/year=2026/month=12/day=1/hour=10/x", "2026-12-01/10"]
        {
            assert_eq!(span(path), Some(("2026-12-01 10".into(), 1)), "{path}");
        }
        for path in ["date=20261201", "2026/12/01", "dt=2026-12-01/07", "2026/12/01/shard/07", "2001/dt=2026-12-01"] {
            assert_eq!(span(path), Some(("2026-12-01 00".into(), 24)), "{path}");
        }
    }

    #[test]
    fn other_numbers_never_prune() {
        for path in ["2026", "2026/logs/12", "tenant=2026/12", "hour=10", "created=2026-12-01", "12345678"] {
            assert_eq!(span(path), None, "{path}");
        }
    }
}
