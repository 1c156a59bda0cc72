//! What a connector's folder offers: its kinds of source and destination, and the URLs that it understands.

use std::{fmt::Debug, path::Path, sync::Arc};

use dlqx_cell::{
    destination::Destination,
    source::{ErrorSource, Source},
};
use dlqx_model::Result;
use serde::de::DeserializeOwned;
use toml::Table;
use url::Url;

use crate::{BrokerConfig, Discover, ErrorsConfig};

pub struct Connector {
    pub sources: &'static [Kind<dyn SourceConfig>],
    pub destinations: &'static [Kind<dyn DestinationConfig>],
    /// Reads a URL that was given in place of a configuration.
    pub source_from_url: fn(&SourceUrl) -> IfOwn<UrlSource>,
    /// The same for `--destination`, with the AWS profile if one was chosen.
    pub destination_from_url: fn(&Url, Option<&str>) -> UrlDestination,
    /// The same for the URL of a whole broker. It makes no request yet.
    pub discovery: fn(&BrokerConfig) -> IfOwn<Box<dyn Discover>>,
    /// The same for a source's `errors`.
    pub errors: fn(&ErrorsConfig) -> IfOwn<Arc<dyn ErrorSource>>,
}

/// `None` for a URL that is another connector's.
type IfOwn<T> = Result<Option<T>>;

pub type UrlDestination = Option<Box<dyn DestinationConfig>>;

impl Connector {
    pub const NONE: Self = Self {
        sources: &[],
        destinations: &[],
        source_from_url: |_| Ok(None),
        destination_from_url: |_, _| None,
        discovery: |_| Ok(None),
        errors: |_| Ok(None),
    };
}

/// One value of `kind` in the configuration, and how the keys beside it are read.
pub struct Kind<Config: ?Sized> {
    pub name: &'static str,
    pub read: fn(Table) -> Result<Box<Config>, toml::de::Error>,
}

pub const fn source_kind<C: SourceConfig + DeserializeOwned + 'static>(name: &'static str) -> Kind<dyn SourceConfig> {
    Kind { name, read: |keys| Ok(Box::new(keys.try_into::<C>()?)) }
}

pub const fn destination_kind<C: DestinationConfig + DeserializeOwned + 'static>(
    name: &'static str,
) -> Kind<dyn DestinationConfig> {
    Kind { name, read: |keys| Ok(Box::new(keys.try_into::<C>()?)) }
}

pub trait SourceConfig: Debug + Send + Sync {
    /// Checks the keys. It makes no request yet, so that one cell that is down cannot stop the others.
    fn open(&self, cell: &str) -> Result<Source>;

    /// The folder or URL of its archive, if it has one. A relative path is resolved through this.
    fn archive_url(&mut self) -> Option<&mut String> {
        None
    }

    /// The folder or URL of the archive that it writes to, which no other source may.
    fn collects_into(&self) -> Option<&str> {
        None
    }
}

pub trait DestinationConfig: Debug + Send + Sync {
    /// Checks the keys, and makes no request yet.
    fn open(&self) -> Result<Arc<dyn Destination>>;
}

#[cfg_attr(not(feature = "sqs"), allow(dead_code, reason = "only the brokers read it, and only SQS all of it"))]
pub struct SourceUrl<'a> {
    pub url: &'a Url,
    pub aws_profile: Option<&'a str>,
    /// The folder to collect into, if it turns out to be a queue.
    pub archive: &'a Path,
}

pub struct UrlSource {
    /// Of its queue, stream or topic. The cell is named after it.
    pub name: String,
    pub config: Box<dyn SourceConfig>,
    /// Sends each task back to where it died, if the URL is enough for that.
    pub way_back: UrlDestination,
}
