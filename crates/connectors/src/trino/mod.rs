//! Trino, which counts an archive through its Hive connector.

mod client;

use std::sync::Arc;

use dlqx_cell::sql::{Service, TableName};
use dlqx_model::Result;
use serde::Deserialize;
use url::Url;

use crate::{
    archive::ArchiveConfig,
    connector::{Connector, source_kind},
    table::{EngineConfig, Projection, TableSource},
    urls,
};
use client::Trino;

pub const CONNECTOR: Connector =
    Connector { sources: &[source_kind::<TableSource<TrinoConfig>>("trino")], ..Connector::NONE };

#[derive(Debug, Deserialize)]
struct TrinoConfig {
    /// With its login, if it needs one.
    url: Url,
    table: String,
}

impl EngineConfig for TrinoConfig {
    const USD_PER_TB: Option<f64> = None;

    fn label(&self) -> String {
        format!("Trino {}", urls::public(&self.url))
    }

    fn service(&self, _: &ArchiveConfig) -> Result<Arc<dyn Service>> {
        Ok(Arc::new(Trino::new(self.url.clone())?))
    }

    fn table_name(&self, _cell: &str) -> Result<TableName> {
        TableName::parse(&self.table, 3, "catalog.schema.table")
    }

    fn ddl(&self, name: &TableName, projection: &Projection) -> String {
        let Projection { location, location_template, day_format, first_day } = projection;
        format!(
            "CREATE TABLE IF NOT EXISTS {} (
  line varchar,
  dt varchar WITH (
    partition_projection_type = 'date',
    partition_projection_format = '{day_format}',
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
  partition_projection_location_template = {location_template})",
            name.quoted('"')
        )
    }
}
