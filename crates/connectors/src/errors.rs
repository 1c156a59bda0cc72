//! A source's `errors`: where the errors of tasks that carry none are.

use std::sync::Arc;

use dlqx_cell::source::ErrorSource;
use dlqx_logs::Zone;
use dlqx_model::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use toml::Value;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    archive::ArchiveConfig,
    log_files::LogFiles,
    registry::{self, CONNECTORS},
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorsConfig {
    /// A file, a folder, `s3://bucket/prefix`, `cloudwatch://REGION/GROUP` or `redis://host`.
    pub url: String,
    /// Fields of a log record in which even a short or a shared id counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub id_fields: Vec<String>,
    /// Of the times that the logs write without one.
    pub time_zone: Option<String>,
    pub profile: Option<String>,
    pub region: Option<String>,
    pub role_arn: Option<String>,
    pub endpoint: Option<String>,
}

impl ErrorsConfig {
    /// For a location that was typed in. A path must exist, and is made absolute.
    pub fn at(location: &str, profile: Option<String>) -> Result<Self> {
        let url = match (ArchiveConfig { url: location.into(), ..ArchiveConfig::default() }).local_path() {
            Some(_) => ArchiveConfig::at(location, None)?.url,
            None => location.to_owned(),
        };
        Ok(Self { url, profile, ..Self::default() })
    }

    /// Checks the keys, and makes no request yet.
    pub fn open(&self) -> Result<Arc<dyn ErrorSource>> {
        if self.url.is_empty() || self.id_fields.iter().any(String::is_empty) {
            return Err(Error::invalid("`errors` has an empty value. Give it one, or leave the key out."));
        }
        if let Ok(url) = Url::parse(&self.url) {
            registry::check_url_is_built(&url)?;
        }
        let taken = CONNECTORS.iter().find_map(|connector| (connector.errors)(self).transpose());
        taken.unwrap_or_else(|| Ok(Arc::new(LogFiles::new(self.clone())?)))
    }

    pub(crate) fn key(&self) -> u64 {
        xxh3_64(format!("{self:?}").as_bytes())
    }

    pub(crate) fn zone(&self) -> Result<Zone> {
        self.time_zone.as_deref().map_or(Ok(Zone::default()), str::parse)
    }
}

/// Reads a location, a table with more keys, or a list of either.
pub fn one_or_more_errors<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<ErrorsConfig>, D::Error> {
    let entries = match Value::deserialize(deserializer)? {
        Value::Array(entries) => entries,
        only => vec![only],
    };
    let read = |entry| match entry {
        Value::String(url) => Ok(ErrorsConfig { url, ..ErrorsConfig::default() }),
        table => ErrorsConfig::deserialize(table)
            .map_err(|error| D::Error::custom(format!("in `errors`: {}", error.message()))),
    };
    entries.into_iter().map(read).collect()
}
