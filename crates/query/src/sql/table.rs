//! A cell's table: one text column, and partitions that are projected from the day and the hour.

use chrono::{NaiveDate, TimeDelta};
use dlqx_connectors::sql::{Client, quoted};
use dlqx_model::{Error, Result, Time, TimeRange};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Athena,
    Trino,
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

pub struct Table {
    pub(super) client: Client,
    dialect: Dialect,
    /// From the outermost part to the table's own.
    name: Vec<String>,
    layout: Layout,
    pub(super) first_day: NaiveDate,
}

impl Table {
    /// Dashes become underscores and capitals small, so that a cell's name can be part of a table's.
    pub fn plain_name(name: &str) -> String {
        name.to_lowercase().replace('-', "_")
    }

    pub fn new(client: Client, dialect: Dialect, name: &str, layout: Layout, first_day: NaiveDate) -> Result<Self> {
        let parts = Vec::from_iter(name.split('.').map(Self::plain_name));
        let is_plain =
            |part: &String| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let (length, form) = if dialect == Dialect::Athena { (2, "one name") } else { (3, "catalog.schema.table") };
        if parts.len() != length || !parts.iter().all(is_plain) {
            return Err(Error::invalid(format!(
                "{name:?} cannot be a table. `table` is {form}, in letters, digits and underscores."
            )));
        }
        Ok(Self { client, dialect, name: parts, layout, first_day })
    }

    pub(crate) fn is_metered(&self) -> bool {
        self.client.limits.usd_per_tb.is_some()
    }

    pub(super) fn label(&self) -> String {
        self.name.join(".")
    }

    pub(super) fn in_sql(&self) -> String {
        format!("\"{}\"", self.name.join("\".\""))
    }

    /// The day's format for Java and for chrono, and what precedes the day and the hour in a path.
    fn formats(&self) -> [&'static str; 4] {
        match self.layout {
            Layout::Hive => ["yyyy-MM-dd", "%Y-%m-%d", "dt=", "hour="],
            Layout::Firehose => ["yyyy/MM/dd", "%Y/%m/%d", "", ""],
        }
    }

    pub(super) fn folder_of(&self, time: Time) -> String {
        let [_, day, before_day, before_hour] = self.formats();
        format!("{before_day}{}/{before_hour}{}/", time.format(day), time.format("%H"))
    }

    /// A row's object, relative to the table's location.
    pub(super) fn object_in_sql(&self) -> String {
        let [.., before_day, before_hour] = self.formats();
        format!(
            "substr(\"$path\", strpos(\"$path\", concat('/{before_day}', dt, '/{before_hour}', \"hour\", '/')) + 1)"
        )
    }

    /// The condition that prunes to the hours which the range touches.
    pub(super) fn partitions(&self, range: TimeRange) -> String {
        let (earliest, latest) = (TimeRange::EVER.from(), TimeRange::EVER.to() - TimeDelta::seconds(1));
        let ends = [range.from(), range.to() - TimeDelta::microseconds(1)].map(|time| time.clamp(earliest, latest));
        let [(first, from), (last, to)] = ends.map(|time| (time.format(self.formats()[1]), time.format("%H")));
        format!(
            "dt BETWEEN '{first}' AND '{last}' AND (dt > '{first}' OR \"hour\" >= '{from}') AND (dt < '{last}' OR \"hour\" <= '{to}')"
        )
    }

    pub(crate) fn ddl(&self, location: &str) -> String {
        let [format, day, before_day, before_hour] = self.formats();
        let template = quoted(&format!("{location}/{before_day}${{dt}}/{before_hour}${{hour}}/"));
        let (first_day, location) = (self.first_day.format(day), quoted(location));
        match self.dialect {
            Dialect::Athena => format!(
                "CREATE EXTERNAL TABLE IF NOT EXISTS `{}` (line string)
PARTITIONED BY (dt string, `hour` string)
STORED AS TEXTFILE
LOCATION {location}
TBLPROPERTIES (
  'projection.enabled' = 'true',
  'projection.dt.type' = 'date',
  'projection.dt.format' = '{format}',
  'projection.dt.range' = '{first_day},NOW+1DAYS',
  'projection.dt.interval' = '1',
  'projection.dt.interval.unit' = 'DAYS',
  'projection.hour.type' = 'integer',
  'projection.hour.range' = '0,23',
  'projection.hour.digits' = '2',
  'storage.location.template' = {template}
)",
                self.name.join("`.`")
            ),
            Dialect::Trino => format!(
                "CREATE TABLE IF NOT EXISTS {} (
  line varchar,
  dt varchar WITH (
    partition_projection_type = 'date',
    partition_projection_format = '{format}',
    partition_projection_range = ARRAY['{first_day}', 'NOW+1DAYS'],
    partition_projection_interval = 1,
    partition_projection_interval_unit = 'DAYS'),
  \"hour\" varchar WITH (
    partition_projection_type = 'integer',
    partition_projection_range = ARRAY['0', '23'],
    partition_projection_digits = 2))
WITH (
  format = 'TEXTFILE',
  external_location = {location},
  partitioned_by = ARRAY['dt', 'hour'],
  partition_projection_enabled = true,
  partition_projection_location_template = {template})",
                self.in_sql()
            ),
        }
    }
}
