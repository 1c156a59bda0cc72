//! The history's filter, as it is typed.

use chrono::{NaiveDate, TimeDelta};
use dlqx_model::{
    Error, HistoryFilter, Result, Time,
    time::{has_whole_year, parse_duration, start_of},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Actor,
    Cell,
    Event,
    When,
    Text,
}

impl Field {
    /// With their keys in a link.
    pub const ALL: [(Self, &str); 5] = [
        (Self::Actor, "by"),
        (Self::Cell, "in_cell"),
        (Self::Event, "of_event"),
        (Self::When, "when"),
        (Self::Text, "reason"),
    ];
}

/// By `Field`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries(pub [String; 5]);

impl Entries {
    pub fn filter(&self, now: Time) -> Result<HistoryFilter> {
        let [actor, cell, event_prefix, when, text] =
            self.0.clone().map(|typed| Some(typed).filter(|typed| !typed.is_empty()));
        let not_a_time = || {
            Error::invalid(
                "For the time, write a length such as 24h, a UTC day such as 2026-12-01, or two days or times with .. between.",
            )
        };
        let (from, to) = when.map_or(Some((None, None)), |when| period(&when, now)).ok_or_else(not_a_time)?;
        Ok(HistoryFilter { actor, cell, event_prefix, text, from, to, ..HistoryFilter::default() })
    }
}

fn period(text: &str, now: Time) -> Option<(Option<Time>, Option<Time>)> {
    if let Ok(length) = parse_duration(text) {
        return Some((now.checked_sub_signed(length), None));
    }
    let time = |text: &str, days: i64| {
        let text = Some(text.trim()).filter(|text| has_whole_year(text))?;
        let day = text.parse::<NaiveDate>().ok().map(|day| start_of(day) + TimeDelta::days(days));
        day.or(text.parse().ok())
    };
    let (from, to) = text.split_once("..").unwrap_or((text, text));
    Some((time(from, 0), time(to, 1))).filter(|(from, to)| from.is_some() && from < to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_length_a_day_or_a_span_of_whole_days() {
        let at = |text: &str| Some(format!("2026-12-{text}:00:00Z").parse::<Time>().unwrap());
        let read = |text| period(text, at("05T12").unwrap());
        assert_eq!(read("24h"), Some((at("04T12"), None)));
        assert_eq!(read("2026-12-01"), Some((at("01T00"), at("02T00"))));
        assert_eq!(read("2026-12-01T10:00:00Z .. 2026-12-03"), Some((at("01T10"), at("04T00"))));
        assert_eq!([read("yesterday"), read("2026-12-03..2026-12-01"), read("26-12-26")], [None; 3]);
    }
}
