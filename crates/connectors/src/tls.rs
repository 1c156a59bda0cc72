use std::path::PathBuf;

use dlqx_model::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::BrokerConfig;

/// PEM files. Without `ca_file` the system's authorities are trusted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct TlsConfig {
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl TlsConfig {
    pub fn of(broker: &BrokerConfig) -> Result<Option<Self>> {
        let read = broker.tls.clone().map(toml::Table::try_into).transpose();
        read.map_err(|error| Error::invalid(format!("`tls` is not valid: {}", error.message())))
    }
}
