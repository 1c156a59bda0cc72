use std::{path::PathBuf, sync::Arc};

use chrono::TimeDelta;
use dlqx_cell::source::{
    Abilities, Addressing, AfterReplay, DeliveryLag, Errors, Freshness, Knowledge, ReturnMark, Source, Store,
    TimeOfDeath,
};
use dlqx_model::{
    Error, Result,
    time::{optional_duration, parse_duration},
};
use dlqx_records::{Fields, Mapping, PayloadEncoding, conventions::Declared};
use serde::Deserialize;

use super::Archive;
use crate::SourceConfig;

const USUAL_MARGIN: TimeDelta = TimeDelta::hours(1);
/// The longest that Firehose buffers.
const BUCKET_LAG: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArchiveConfig {
    /// `s3://bucket/prefix`, or the path of a folder or file.
    pub url: String,
    pub profile: Option<String>,
    pub region: Option<String>,
    /// Assumed with the credentials that are found.
    pub role_arn: Option<String>,
    pub endpoint: Option<String>,
    #[serde(default)]
    pub requester_pays: bool,
    /// Where records keep the fields that they have under another name.
    #[serde(default)]
    pub fields: Fields,
    /// A JSON Pointer to the array of records inside each top-level value.
    pub records: Option<String>,
    pub payload_encoding: Option<PayloadEncoding>,
    /// For the records that hold a broker's messages.
    #[serde(default)]
    pub conventions: Vec<Declared>,
    /// Its listing names the objects in Glacier as unlisted, for an engine that would pass over them.
    #[serde(skip)]
    pub leaves_out_cold_objects: bool,
    /// How far from its own hour a record may be filed.
    pub partition_margin: Option<String>,
    /// How long a death may take to show in the archive.
    #[serde(default, deserialize_with = "optional_duration")]
    pub delivery_lag: Option<TimeDelta>,
}

impl ArchiveConfig {
    /// For a location that was typed in. A path must exist, and is made absolute.
    pub(crate) fn at(location: &str, aws_profile: Option<&str>) -> Result<Self> {
        let url = location.trim_end_matches('/').to_owned();
        let mut config = Self { url, profile: aws_profile.map(Into::into), ..Self::default() };
        if let Some(path) = config.local_path() {
            let path = path.canonicalize().map_err(|error| {
                Error::invalid(format!("Cannot read {location}: {error}. Check the path.")).with_source(error)
            })?;
            config.url = path.display().to_string();
        }
        Archive::new(config.clone())?;
        Ok(config)
    }

    /// A source of our own records in this store, read as the configuration says.
    pub fn source_on(&self, store: Arc<dyn Store>) -> Result<Source> {
        let usual_lag = if self.local_path().is_some() { DeliveryLag::BRIEF } else { BUCKET_LAG };
        let mut mapping = Mapping::of_archive(&self.fields, self.records.as_deref(), self.payload_encoding)?;
        mapping.conventions = self.conventions.clone();
        Ok(Source {
            label: self.url.clone(),
            store,
            filing_margin: self.partition_margin.as_deref().map_or(Ok(USUAL_MARGIN), parse_duration)?,
            mapping: Arc::new(mapping),
            addressing: Addressing::TextOffset,
            knowledge: Knowledge {
                time_of_death: TimeOfDeath::Exact,
                errors: Errors::Always,
                return_mark: ReturnMark::IdOrReplayId,
                freshness: Freshness::Listing,
                delivery_lag: self.delivery_lag.map_or(DeliveryLag::AtLeast(usual_lag), DeliveryLag::Known),
                after_replay: AfterReplay::Stays,
                shows_success: false,
                is_snapshot: None,
            },
            abilities: Abilities::default(),
        })
    }

    pub(crate) fn not_an_archive(&self) -> Error {
        Error::invalid(format!(
            "{:?} is not an archive. Give a folder, a file or s3://bucket/prefix, or check the URL's scheme.",
            self.url
        ))
    }

    /// The folder or file, unless the archive is remote.
    pub fn local_path(&self) -> Option<PathBuf> {
        match url::Url::parse(&self.url) {
            Ok(url) if url.scheme() == "file" => url.to_file_path().ok(),
            _ => (!self.url.contains("://")).then(|| self.url.clone().into()),
        }
    }
}

impl SourceConfig for ArchiveConfig {
    fn open(&self, _cell: &str) -> Result<Source> {
        self.source_on(Archive::new(self.clone())?)
    }

    fn archive_url(&mut self) -> Option<&mut String> {
        Some(&mut self.url)
    }
}
