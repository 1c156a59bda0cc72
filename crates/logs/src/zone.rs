use std::str::FromStr;

use chrono::{FixedOffset, Local, NaiveDateTime};
use dlqx_model::{Error, Time};

use crate::regex;

/// The zone of the times that a log writes without one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Zone {
    #[default]
    Utc,
    /// This machine's.
    Local,
    Offset(FixedOffset),
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_lowercase().as_str() {
            "utc" => Ok(Self::Utc),
            "local" => Ok(Self::Local),
            offset => offset.parse().map(Self::Offset).map_err(|_| {
                Error::invalid(format!("{text:?} is not a time zone. Write UTC, local, or an offset such as +02:00."))
            }),
        }
    }
}

/// When a record was written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LogTime {
    pub at: Time,
    /// The record names no zone.
    pub is_zone_assumed: bool,
}

impl LogTime {
    pub fn certain(at: Time) -> Self {
        Self { at, is_zone_assumed: false }
    }
}

impl Zone {
    /// The first date with a time of day in the text.
    pub(crate) fn time_in(self, text: &str) -> Option<LogTime> {
        let stamp =
            regex!(r"(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:[.,](\d{1,9}))?(?: ?(Z\b|UTC|[+-]\d\d:?\d\d))?");
        let parts = stamp.captures(text)?;
        let fraction = parts.get(5).map_or("0", |fraction| fraction.as_str());
        let written = format!("{}-{}-{}T{}.{fraction}", &parts[1], &parts[2], &parts[3], &parts[4]);
        let written: NaiveDateTime = written.parse().ok()?;
        let own_zone = parts.get(6).map(|zone| zone.as_str().parse().map_or(Self::Utc, Self::Offset));
        let at = match own_zone.unwrap_or(self) {
            Self::Utc => written.and_utc(),
            Self::Local => written.and_local_timezone(Local).earliest()?.to_utc(),
            Self::Offset(offset) => written.and_local_timezone(offset).earliest()?.to_utc(),
        };
        Some(LogTime { at, is_zone_assumed: own_zone.is_none() })
    }
}
