//! The ways in which records write a time.

use chrono::{DateTime, Datelike, NaiveDateTime};
use dlqx_model::Time;

/// RFC 3339 and its looser forms (a space, no zone for UTC), or a count since 1970.
pub fn parse(text: &str) -> Option<Time> {
    let text = text.trim();
    let time = DateTime::parse_from_rfc3339(text)
        .or_else(|_| text.parse())
        .map(|time| time.to_utc())
        .or_else(|_| text.replacen(' ', "T", 1).parse::<NaiveDateTime>().map(|time| time.and_utc()))
        .ok()
        .or_else(|| from_epoch(text.parse().ok()?))?;
    Some(time).filter(is_possible)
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
        ] {
            assert_eq!(parse(text), Some("2026-12-01T10:05:00.250Z".parse().unwrap()), "{text}");
        }
    }

    #[test]
    fn ambiguous_dates_are_refused() {
        assert_eq!(["01/02/2026 10:00", "20261201", "NaN", ""].map(parse), [None; 4]);
    }
}
