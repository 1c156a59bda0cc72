//! A source or a destination as the user gave it, in the configuration or as a URL, handed to its connector.

use std::path::PathBuf;

use dlqx_cell::{Target, TargetOptions, source::Source};
use dlqx_model::{BodyKind, Channel, Error, Purpose, Result};
use serde::{Deserialize, Deserializer, de::Error as _};
use toml::Table;
use url::Url;

use crate::{
    ErrorsConfig,
    archive::ArchiveConfig,
    connector::{DestinationConfig, Kind, SourceConfig, SourceUrl},
    one_or_more_errors,
    registry::{self, CONNECTORS},
    urls,
};

/// The keys that every source takes. The others are left to its kind, which refuses unknown ones.
#[derive(Debug, Deserialize)]
pub struct SourceSpec {
    pub snapshot: Option<bool>,
    #[serde(default, deserialize_with = "one_or_more_errors")]
    pub errors: Vec<ErrorsConfig>,
    #[serde(flatten, deserialize_with = "source_of_any_kind")]
    pub config: Box<dyn SourceConfig>,
}

/// The keys that every destination takes. The others are left to its kind, which refuses unknown ones.
#[derive(Debug, Deserialize)]
pub struct DestinationSpec {
    #[serde(default)]
    body: BodyKind,
    channel: Option<Channel>,
    purpose: Option<Purpose>,
    #[serde(default)]
    lossy: bool,
    max_backlog: Option<u64>,
    #[serde(default)]
    strip_headers: Vec<String>,
    #[serde(flatten, deserialize_with = "destination_of_any_kind")]
    config: Box<dyn DestinationConfig>,
}

/// A source that was given as a path or a URL.
pub struct AdHocSource {
    pub name: String,
    /// The same for every spelling of its location.
    pub place: String,
    pub is_in_broker: bool,
    pub source: SourceSpec,
    pub way_back: Option<DestinationSpec>,
}

impl SourceSpec {
    fn undeclared(config: Box<dyn SourceConfig>) -> Self {
        Self { snapshot: None, errors: Vec::new(), config }
    }

    pub fn open(&self, cell: &str) -> Result<Source> {
        let mut source = self.config.open(cell)?;
        source.knowledge.is_snapshot = self.snapshot;
        if !self.errors.is_empty() && source.abilities.count_in_sql.is_some() {
            return Err(Error::invalid(
                "A source that is counted in SQL cannot take its errors from elsewhere. Remove `errors`.",
            ));
        }
        source.abilities.find_errors = self.errors.iter().map(ErrorsConfig::open).collect::<Result<_>>()?;
        Ok(source)
    }
}

impl AdHocSource {
    /// One, or one for each queue that a URL names. What no connector takes is an archive.
    /// `archive_for` gives the folder into which a queue at a place is collected.
    pub fn all_at(
        location: &str,
        aws_profile: Option<&str>,
        archive_for: impl Fn(&str) -> PathBuf,
    ) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for url in Url::parse(location.trim()).iter().flat_map(urls::one_for_each_name) {
            sources.extend(Self::in_broker(&url, aws_profile, &archive_for)?);
        }
        if sources.is_empty() {
            sources.push(Self::in_archive(location, aws_profile)?);
        }
        Ok(sources)
    }

    fn in_broker(url: &Url, aws_profile: Option<&str>, archive_for: impl Fn(&str) -> PathBuf) -> Result<Option<Self>> {
        registry::check_url_is_built(url)?;
        let place = urls::place_of(url);
        let request = SourceUrl { url, aws_profile, archive: &archive_for(&place) };
        let found = CONNECTORS.iter().find_map(|connector| (connector.source_from_url)(&request).transpose());
        Ok(found.transpose()?.map(|found| Self {
            name: found.name,
            place,
            is_in_broker: true,
            source: SourceSpec::undeclared(found.config),
            way_back: found.way_back.map(DestinationSpec::undeclared),
        }))
    }

    fn in_archive(location: &str, aws_profile: Option<&str>) -> Result<Self> {
        let archive = ArchiveConfig::at(location, aws_profile)?;
        let name = archive.url.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
        Ok(Self {
            name,
            place: archive.url.clone(),
            is_in_broker: false,
            source: SourceSpec::undeclared(Box::new(archive)),
            way_back: None,
        })
    }
}

impl DestinationSpec {
    pub fn from_url(url: &Url, aws_profile: Option<&str>) -> Result<Self> {
        registry::check_url_is_built(url)?;
        let config = CONNECTORS.iter().find_map(|connector| (connector.destination_from_url)(url, aws_profile));
        config.map(Self::undeclared).ok_or_else(|| registry::not_built("HTTP"))
    }

    fn undeclared(config: Box<dyn DestinationConfig>) -> Self {
        Self {
            body: BodyKind::Payload,
            channel: None,
            purpose: None,
            lossy: false,
            max_backlog: None,
            strip_headers: Vec::new(),
            config,
        }
    }

    /// Makes no request yet.
    pub fn open(&self) -> Result<Target> {
        let Self { body, channel, purpose, lossy, max_backlog, .. } = *self;
        let destination = self.config.open()?;
        if max_backlog.is_some() && !destination.tells_backlog() {
            return Err(Error::invalid(
                "Only an SQS queue and a named RabbitMQ queue tell a backlog. Remove `max_backlog`.",
            ));
        }
        if let Some(name) = self.strip_headers.iter().find(|name| name.trim_end_matches('*').contains('*')) {
            return Err(Error::invalid(format!("In `strip_headers`, {name:?} may have a * only at its end.")));
        }
        let strip_headers = self.strip_headers.clone();
        Ok(Target::new(destination, TargetOptions { body, channel, purpose, lossy, max_backlog, strip_headers }))
    }
}

fn source_of_any_kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<dyn SourceConfig>, D::Error> {
    let kinds: Vec<_> = CONNECTORS.iter().flat_map(|connector| connector.sources).collect();
    read_by_kind(deserializer, &kinds)
}

fn destination_of_any_kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<dyn DestinationConfig>, D::Error> {
    let kinds: Vec<_> = CONNECTORS.iter().flat_map(|connector| connector.destinations).collect();
    read_by_kind(deserializer, &kinds)
}

fn read_by_kind<'de, D: Deserializer<'de>, Config: ?Sized>(
    deserializer: D,
    kinds: &[&Kind<Config>],
) -> Result<Box<Config>, D::Error> {
    let mut keys = Table::deserialize(deserializer)?;
    let name = keys.remove("kind").ok_or_else(|| D::Error::missing_field("kind"))?;
    let name = String::deserialize(name).map_err(D::Error::custom)?;
    let Some(kind) = kinds.iter().find(|kind| kind.name == name) else {
        registry::check_kind_is_built(&name).map_err(D::Error::custom)?;
        let known: Vec<_> = kinds.iter().map(|kind| format!("`{}`", kind.name)).collect();
        return Err(D::Error::custom(format!("unknown variant `{name}`, expected one of {}", known.join(", "))));
    };
    (kind.read)(keys).map_err(|error| D::Error::custom(error.to_string().trim_end()))
}
