//! An archive as a source that a SQL engine counts, through a table over it.

use std::{sync::Arc, time::Duration};

use chrono::{NaiveDate, TimeDelta};
use dlqx_cell::{
    source::{Abilities, Addressing, Source},
    sql::{Client, FolderFormat, Layout, Limits, Service, Table, TableName, quoted},
};
use dlqx_model::{Error, Result, time::optional_duration};
use dlqx_records::Fields;
use serde::{Deserialize, de::IgnoredAny};

use crate::{SourceConfig, archive::ArchiveConfig};

const MAX_SCAN_GB: f64 = 500.0;
const TIMEOUT: Duration = Duration::from_secs(600);

const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();

/// A SQL engine's own keys.
pub trait EngineConfig: std::fmt::Debug + Send + Sync {
    /// What scanning costs, unless the configuration says.
    const USD_PER_TB: Option<f64>;
    /// Whether it passes over an object in Glacier without a word.
    const SKIPS_COLD_OBJECTS: bool = false;

    /// Safe to show.
    fn label(&self) -> String;

    /// Makes no request yet.
    fn service(&self, archive: &ArchiveConfig) -> Result<Arc<dyn Service>>;

    fn table_name(&self, cell: &str) -> Result<TableName>;

    fn ddl(&self, name: &TableName, projection: &Projection) -> String;
}

/// What a table's DDL says about its partitions, as SQL text.
pub struct Projection {
    pub location: String,
    pub location_template: String,
    pub day_format: &'static str,
    pub first_day: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableSource<Engine> {
    /// The archive that the table lies over.
    location: String,
    #[serde(default)]
    layout: Layout,
    first_day: Option<NaiveDate>,
    profile: Option<String>,
    region: Option<String>,
    role_arn: Option<String>,
    /// Of S3.
    endpoint: Option<String>,
    #[serde(default)]
    fields: Fields,
    /// These two are read only to be refused with a reason.
    records: Option<IgnoredAny>,
    payload_encoding: Option<IgnoredAny>,
    partition_margin: Option<String>,
    #[serde(default, deserialize_with = "optional_duration")]
    delivery_lag: Option<TimeDelta>,
    max_scan_gb: Option<f64>,
    #[serde(default, deserialize_with = "optional_duration")]
    timeout: Option<TimeDelta>,
    usd_per_tb: Option<f64>,
    #[serde(flatten)]
    engine: Engine,
}

impl<Engine: EngineConfig> TableSource<Engine> {
    fn archive(&self) -> ArchiveConfig {
        ArchiveConfig {
            url: self.location.clone(),
            profile: self.profile.clone(),
            region: self.region.clone(),
            role_arn: self.role_arn.clone(),
            endpoint: self.endpoint.clone(),
            fields: self.fields.clone(),
            partition_margin: self.partition_margin.clone(),
            delivery_lag: self.delivery_lag,
            leaves_out_cold_objects: Engine::SKIPS_COLD_OBJECTS,
            ..ArchiveConfig::default()
        }
    }

    fn limits(&self) -> Result<Limits> {
        let bytes = (self.max_scan_gb.unwrap_or(MAX_SCAN_GB) * 1e9) as u64;
        let time = self.timeout.map_or(TIMEOUT, |time| time.to_std().unwrap_or_default());
        if bytes == 0 || time.is_zero() {
            return Err(Error::invalid("`max_scan_gb` and `timeout` must be above zero."));
        }
        Ok(Limits { bytes, time, usd_per_tb: self.usd_per_tb.or(Engine::USD_PER_TB).filter(|price| *price > 0.0) })
    }

    fn table(&self, cell: &str, archive: &ArchiveConfig) -> Result<Table> {
        let client = Client::new(self.engine.service(archive)?, self.engine.label(), self.limits()?);
        let name = self.engine.table_name(cell)?;
        let first_day = self.first_day.unwrap_or(FIRST_DAY);
        let ddl = self.engine.ddl(&name, &Projection::new(archive, self.layout, first_day));
        Ok(Table { client, name, layout: self.layout, first_day, ddl, skips_cold_objects: Engine::SKIPS_COLD_OBJECTS })
    }
}

impl<Engine: EngineConfig> SourceConfig for TableSource<Engine> {
    fn open(&self, cell: &str) -> Result<Source> {
        let archive = self.archive();
        let table = self.table(cell, &archive)?;
        let source = archive.open(cell)?;
        if !source.mapping.is_one_pointer_each() {
            return Err(Error::invalid("A SQL source cannot map a field to a header or a list. Use one JSON Pointer."));
        }
        if self.records.is_some() || self.payload_encoding.is_some() {
            return Err(Error::invalid(
                "SQL reads one plain record a line, so it takes no `records` or `payload_encoding`. Use kind = \"archive\".",
            ));
        }
        let abilities = Abilities { count_in_sql: Some(table), ..Abilities::default() };
        // SQL does not tell where a line lies in its object.
        Ok(Source { addressing: Addressing::TaskId, abilities, ..source })
    }

    fn archive_url(&mut self) -> Option<&mut String> {
        Some(&mut self.location)
    }
}

impl Projection {
    fn new(archive: &ArchiveConfig, layout: Layout, first_day: NaiveDate) -> Self {
        let url = match archive.local_path().and_then(|path| std::path::absolute(path).ok()) {
            Some(path) => format!("file://{}", path.display()),
            None => archive.url.clone(),
        };
        let url = url.trim_end_matches('/');
        let FolderFormat { day_for_java, day_for_chrono, before_day, before_hour } = layout.format();
        Self {
            location: quoted(url),
            location_template: quoted(&format!("{url}/{before_day}${{dt}}/{before_hour}${{hour}}/")),
            day_format: day_for_java,
            first_day: first_day.format(day_for_chrono).to_string(),
        }
    }
}
