use std::{collections::BTreeMap, path::PathBuf};

use chrono::TimeDelta;
use dlqx_model::time::optional_duration;
use serde::Deserialize;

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
    /// A JSON Pointer, or `header:NAME`, for each field that records keep under another name.
    #[serde(default)]
    pub fields: BTreeMap<String, String>,
    /// How far from its own hour a record may be filed.
    pub partition_margin: Option<String>,
    /// How long a death may take to show in the archive.
    #[serde(default, deserialize_with = "optional_duration")]
    pub delivery_lag: Option<TimeDelta>,
}

impl ArchiveConfig {
    /// The folder or file, unless the archive is remote.
    pub fn local_path(&self) -> Option<PathBuf> {
        match url::Url::parse(&self.url) {
            Ok(url) if url.scheme() == "file" => url.to_file_path().ok(),
            _ => (!self.url.contains("://")).then(|| self.url.clone().into()),
        }
    }
}
