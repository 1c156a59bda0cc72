//! A cell's table: one text column, and partitions that are projected from the day and the hour.

use chrono::{NaiveDate, TimeDelta};
use dlqx_model::{Error, Result, Time, TimeRange};
use serde::Deserialize;

use super::Client;

pub struct Table {
    pub client: Client,
    pub name: TableName,
    pub layout: Layout,
    pub first_day: NaiveDate,
    /// The statement that creates it.
    pub ddl: String,
    /// The engine passes over an object in cold storage without a word. The source's listing names those as unlisted.
    pub skips_cold_objects: bool,
}

/// From the outermost part to the table's own, each of which is safe in SQL.
pub struct TableName(Vec<String>);

impl TableName {
    /// Dashes become underscores and capitals small, so that a cell's name can be part of a table's.
    pub fn plain(name: &str) -> String {
        name.to_lowercase().replace('-', "_")
    }

    /// Reads a dotted name of so many parts. `form` tells the user how the `table` key is written.
    pub fn parse(name: &str, part_count: usize, form: &str) -> Result<Self> {
        let parts: Vec<_> = name.split('.').map(Self::plain).collect();
        let is_plain =
            |part: &String| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if parts.len() != part_count || !parts.iter().all(is_plain) {
            return Err(Error::invalid(format!(
                "{name:?} cannot be a table. `table` is {form}, in letters, digits and underscores."
            )));
        }
        Ok(Self(parts))
    }

    /// With each part between two of these.
    pub fn quoted(&self, quote: char) -> String {
        self.0.iter().map(|part| format!("{quote}{part}{quote}")).collect::<Vec<_>>().join(".")
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// `dt=2026-12-01/hour=10/`
    #[default]
    Hive,
    /// `2026/12/01/10/`
    Firehose,
}

/// How a layout writes the folders of an hour.
pub struct FolderFormat {
    pub day_for_java: &'static str,
    pub day_for_chrono: &'static str,
    pub before_day: &'static str,
    pub before_hour: &'static str,
}

impl Layout {
    pub fn format(self) -> FolderFormat {
        match self {
            Self::Hive => FolderFormat {
                day_for_java: "yyyy-MM-dd",
                day_for_chrono: "%Y-%m-%d",
                before_day: "dt=",
                before_hour: "hour=",
            },
            Self::Firehose => {
                FolderFormat { day_for_java: "yyyy/MM/dd", day_for_chrono: "%Y/%m/%d", before_day: "", before_hour: "" }
            }
        }
    }
}

impl Table {
    pub fn folder_of(&self, time: Time) -> String {
        let FolderFormat { day_for_chrono, before_day, before_hour, .. } = self.layout.format();
        format!("{before_day}{}/{before_hour}{}/", time.format(day_for_chrono), time.format("%H"))
    }

    /// The hour that an object is filed under, if the projection reaches it.
    pub fn hour_of(&self, object: &str) -> Option<TimeRange> {
        let FolderFormat { day_for_chrono, before_day, before_hour, .. } = self.layout.format();
        let day_format = format!("{before_day}{day_for_chrono}/{before_hour}");
        let (day, rest) = NaiveDate::parse_and_remainder(object, &day_format).ok()?;
        let start = day.and_hms_opt(rest.get(..2)?.parse().ok()?, 0, 0)?.and_utc();
        // Parsing also takes spellings that the projection does not.
        if day < self.first_day || !object.starts_with(&self.folder_of(start)) {
            return None;
        }
        TimeRange::new(start, start + TimeDelta::hours(1)).ok()
    }

    /// A row's object, relative to the table's location.
    pub fn object_in_sql(&self) -> String {
        let FolderFormat { before_day, before_hour, .. } = self.layout.format();
        format!(
            "substr(\"$path\", strpos(\"$path\", concat('/{before_day}', dt, '/{before_hour}', \"hour\", '/')) + 1)"
        )
    }

    /// The condition that prunes to the hours which the range touches.
    pub fn partitions(&self, range: TimeRange) -> String {
        let clamped = |time: Time| time.clamp(TimeRange::EVER.from(), TimeRange::EVER.to() - TimeDelta::seconds(1));
        let start = clamped(range.from());
        let end = clamped(range.to() - TimeDelta::microseconds(1));
        let day = self.layout.format().day_for_chrono;
        format!(
            "dt BETWEEN '{first}' AND '{last}' AND (dt > '{first}' OR \"hour\" >= '{from}') AND (dt < '{last}' OR \"hour\" <= '{to}')",
            first = start.format(day),
            last = end.format(day),
            from = start.format("%H"),
            to = end.format("%H"),
        )
    }
}
