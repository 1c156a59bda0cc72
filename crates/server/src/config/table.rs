//! The sources that a SQL engine reads: `athena` and `trino`.

use std::{collections::BTreeMap, time::Duration};

use chrono::{NaiveDate, TimeDelta};
use dlqx_connectors::sql::{AthenaConfig, Client, Limits, TrinoConfig};
use dlqx_model::{Error, Result, time::optional_duration};
use dlqx_query::{Archive, ArchiveConfig, Dialect, Layout, Table};
use serde::Deserialize;
use url::Url;

const MAX_SCAN_GB: f64 = 500.0;
const TIMEOUT: Duration = Duration::from_secs(600);
const ATHENA_USD_PER_TB: f64 = 5.0;
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tabled<Engine> {
    /// The archive that the table lies over.
    pub location: String,
    #[serde(default)]
    layout: Layout,
    first_day: Option<NaiveDate>,
    profile: Option<String>,
    region: Option<String>,
    role_arn: Option<String>,
    /// Of S3.
    endpoint: Option<String>,
    #[serde(default)]
    fields: BTreeMap<String, String>,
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

#[derive(Debug, Deserialize)]
pub(crate) struct Athena {
    database: String,
    table: Option<String>,
    workgroup: String,
    results: Option<String>,
    athena_endpoint: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Trino {
    url: Url,
    table: String,
}

impl Tabled<Athena> {
    pub fn open(self, cell: &str) -> Result<Archive> {
        if !self.location.starts_with("s3://") {
            return Err(Error::invalid("Athena reads only S3. `location` must be s3://bucket/prefix."));
        }
        let Athena { database, table, workgroup, results, athena_endpoint } = &self.engine;
        let name = format!("{database}.{}", table.clone().unwrap_or_else(|| format!("dead_tasks_{cell}")));
        let config = AthenaConfig {
            database: Table::plain_name(database),
            workgroup: workgroup.clone(),
            results: results.clone(),
            profile: self.profile.clone(),
            region: self.region.clone(),
            role_arn: self.role_arn.clone(),
            endpoint: athena_endpoint.clone(),
        };
        let client = Client::athena(config, self.limits(Some(ATHENA_USD_PER_TB))?);
        self.with_table(client, Dialect::Athena, &name)
    }
}

impl Tabled<Trino> {
    pub fn open(self) -> Result<Archive> {
        let client = Client::trino(TrinoConfig { url: self.engine.url.clone() }, self.limits(None)?)?;
        let name = self.engine.table.clone();
        self.with_table(client, Dialect::Trino, &name)
    }
}

impl<Engine> Tabled<Engine> {
    fn limits(&self, usual_price: Option<f64>) -> Result<Limits> {
        let bytes = (self.max_scan_gb.unwrap_or(MAX_SCAN_GB) * 1e9) as u64;
        let time = self.timeout.map_or(TIMEOUT, |time| time.to_std().unwrap_or_default());
        if bytes == 0 || time.is_zero() {
            return Err(Error::invalid("`max_scan_gb` and `timeout` must be above zero."));
        }
        Ok(Limits { bytes, time, usd_per_tb: self.usd_per_tb.or(usual_price).filter(|price| *price > 0.0) })
    }

    fn with_table(self, client: Client, dialect: Dialect, name: &str) -> Result<Archive> {
        let table = Table::new(client, dialect, name, self.layout, self.first_day.unwrap_or(FIRST_DAY))?;
        let Self { location: url, profile, region, role_arn, endpoint, fields, partition_margin, delivery_lag, .. } =
            self;
        let config = ArchiveConfig { url, profile, region, role_arn, endpoint, fields, partition_margin, delivery_lag };
        Archive::of_table(config, table)
    }
}
