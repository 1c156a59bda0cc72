//! Amazon Athena, which counts an archive in S3.

mod client;

use std::sync::Arc;

use dlqx_cell::sql::{Service, TableName};
use dlqx_model::{Error, Result};
use serde::Deserialize;

use crate::{
    archive::ArchiveConfig,
    connector::{Connector, source_kind},
    table::{EngineConfig, Projection, TableSource},
};
use client::Athena;

pub const CONNECTOR: Connector =
    Connector { sources: &[source_kind::<TableSource<AthenaConfig>>("athena")], ..Connector::NONE };

#[derive(Clone, Debug, Deserialize)]
struct AthenaConfig {
    database: String,
    table: Option<String>,
    workgroup: String,
    /// For a workgroup that names no result location.
    results: Option<String>,
    athena_endpoint: Option<String>,
}

impl EngineConfig for AthenaConfig {
    const USD_PER_TB: Option<f64> = Some(5.0);
    const SKIPS_COLD_OBJECTS: bool = true;

    fn label(&self) -> String {
        format!("Athena, workgroup {}", self.workgroup)
    }

    fn service(&self, archive: &ArchiveConfig) -> Result<Arc<dyn Service>> {
        if !archive.url.starts_with("s3://") {
            return Err(Error::invalid("Athena reads only S3. `location` must be s3://bucket/prefix."));
        }
        Ok(Arc::new(Athena::new(self.clone(), archive.clone())))
    }

    fn table_name(&self, cell: &str) -> Result<TableName> {
        let table = self.table.clone().unwrap_or_else(|| format!("dead_tasks_{cell}"));
        TableName::parse(&format!("{}.{table}", self.database), 2, "one name")
    }

    fn ddl(&self, name: &TableName, projection: &Projection) -> String {
        let Projection { location, location_template, day_format, first_day } = projection;
        format!(
            "CREATE EXTERNAL TABLE IF NOT EXISTS {} (line string)
PARTITIONED BY (dt string, `hour` string)
STORED AS TEXTFILE
LOCATION {location}
TBLPROPERTIES (
  'projection.enabled' = 'true',
  'projection.dt.type' = 'date',
  'projection.dt.format' = '{day_format}',
  'projection.dt.range' = '{first_day},NOW+1DAYS',
  'projection.dt.interval' = '1',
  'projection.dt.interval.unit' = 'DAYS',
  'projection.hour.type' = 'integer',
  'projection.hour.range' = '0,23',
  'projection.hour.digits' = '2',
  'storage.location.template' = {location_template}
)",
            name.quoted('`')
        )
    }
}
