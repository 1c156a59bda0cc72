//! A cell's `source`: where its dead tasks lie.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use chrono::TimeDelta;
use dlqx_connectors::{
    KafkaConfig, Queue, QueueConfig, RabbitQueueConfig, RabbitStreamConfig, SqsConfig, StreamConfig,
};
use dlqx_model::{Error, Result, time::optional_duration};
use dlqx_query::{Archive, ArchiveConfig, Start};
use serde::Deserialize;
use url::Url;

use super::table::{Athena, Tabled, Trino};

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum SourceConfig {
    Archive(ArchiveConfig),
    Athena(Tabled<Athena>),
    Trino(Tabled<Trino>),
    RabbitmqStream(Streamed<RabbitStreamConfig>),
    Kafka(Streamed<KafkaConfig>),
    RabbitmqQueue(Collected<RabbitQueueConfig>),
    Sqs(Collected<SqsConfig>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Streamed<Broker> {
    #[serde(default)]
    start: Start,
    #[serde(default)]
    fields: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "optional_duration")]
    delivery_lag: Option<TimeDelta>,
    #[serde(flatten)]
    broker: Broker,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Collected<Broker> {
    /// A folder or `s3://bucket/prefix`, for this queue alone.
    archive: String,
    archive_profile: Option<String>,
    archive_region: Option<String>,
    archive_role_arn: Option<String>,
    archive_endpoint: Option<String>,
    #[serde(default)]
    fields: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "optional_duration")]
    delivery_lag: Option<TimeDelta>,
    #[serde(default, deserialize_with = "optional_duration")]
    move_every: Option<TimeDelta>,
    /// How long SQS hides a message that was received.
    #[serde(default, deserialize_with = "optional_duration")]
    hold: Option<TimeDelta>,
    #[serde(flatten)]
    broker: Broker,
}

pub(crate) struct Source {
    pub archive: Archive,
    pub is_broker: bool,
    pub queue: Option<Arc<dyn Queue>>,
    pub move_every: Option<TimeDelta>,
}

impl SourceConfig {
    /// Nothing for a URL that is no broker's. Also returns the name of the queue, stream or topic.
    pub fn from_url(url: &Url, profile: Option<String>, archive: &Path) -> Result<Option<(Self, String)>> {
        let archive = archive.display().to_string();
        Ok(Some(if let Some(broker) = RabbitStreamConfig::from_url(url) {
            let name = broker.stream.clone();
            (Self::RabbitmqStream(Streamed::new(broker)), name)
        } else if let Some(broker) = RabbitQueueConfig::from_url(url) {
            let name = broker.queue.clone();
            (Self::RabbitmqQueue(Collected::new(broker, archive)), name)
        } else if let Some(broker) = KafkaConfig::from_url(url) {
            let name =
                broker.topic.clone().ok_or_else(|| Error::invalid("Name the topic: kafka://host:9092/topic."))?;
            (Self::Kafka(Streamed::new(broker)), name)
        } else if let Some(broker) = SqsConfig::from_url(url, profile) {
            (Self::Sqs(Collected::new(broker, archive)), url.path().rsplit('/').next().unwrap_or_default().to_owned())
        } else if url.query_pairs().any(|(key, value)| key == "management_url" && Url::parse(&value).is_err()) {
            return Err(Error::invalid("`management_url` must start with https:// or http://."));
        } else if url.scheme().starts_with("amqp") {
            return Err(Error::invalid(
                "Name the stream or the queue: amqp://host?stream=NAME, or amqp://host?queue=NAME&management_url=http://host:15672.",
            ));
        } else {
            return Ok(None);
        }))
    }

    /// The folder or URL of its archive, if it has one.
    pub fn archive_url(&mut self) -> Option<&mut String> {
        match self {
            Self::Archive(ArchiveConfig { url, .. })
            | Self::Athena(Tabled { location: url, .. })
            | Self::Trino(Tabled { location: url, .. })
            | Self::RabbitmqQueue(Collected { archive: url, .. })
            | Self::Sqs(Collected { archive: url, .. }) => Some(url),
            Self::RabbitmqStream(_) | Self::Kafka(_) => None,
        }
    }

    pub fn is_queue(&self) -> bool {
        matches!(self, Self::RabbitmqQueue(_) | Self::Sqs(_))
    }

    /// Makes no request yet.
    pub fn open(self, cell: &str) -> Result<Source> {
        let plain = |archive| Source { archive, is_broker: false, queue: None, move_every: None };
        match self {
            Self::Archive(config) => Archive::new(config).map(plain),
            Self::Athena(config) => config.open(cell).map(plain),
            Self::Trino(config) => config.open().map(plain),
            Self::RabbitmqStream(config) => config.open(StreamConfig::Rabbitmq),
            Self::Kafka(config) => config.open(StreamConfig::Kafka),
            Self::RabbitmqQueue(Collected { hold: Some(_), .. }) => {
                Err(Error::invalid("Only an SQS source takes `hold`."))
            }
            Self::RabbitmqQueue(config) => config.open(QueueConfig::Rabbitmq),
            Self::Sqs(mut config) => {
                let hold = config.hold;
                config.archive_profile = config.archive_profile.or(config.broker.profile.clone());
                config.archive_role_arn = config.archive_role_arn.or(config.broker.role_arn.clone());
                config.open(|broker| QueueConfig::Sqs(broker, hold))
            }
        }
    }
}

impl<Broker> Streamed<Broker> {
    fn new(broker: Broker) -> Self {
        Self { start: Start::default(), fields: BTreeMap::new(), delivery_lag: None, broker }
    }

    fn open(self, kind: impl FnOnce(Broker) -> StreamConfig) -> Result<Source> {
        let archive =
            Archive::of_stream(kind(self.broker).open()?, self.start, reading(self.fields, self.delivery_lag)?)?;
        Ok(Source { archive, is_broker: true, queue: None, move_every: None })
    }
}

impl<Broker> Collected<Broker> {
    fn new(broker: Broker, archive: String) -> Self {
        let (archive_profile, archive_region, archive_endpoint, fields, delivery_lag, move_every, hold) =
            Default::default();
        Self {
            archive,
            archive_profile,
            archive_region,
            archive_role_arn: None,
            archive_endpoint,
            fields,
            delivery_lag,
            move_every,
            hold,
            broker,
        }
    }

    fn open(self, kind: impl FnOnce(Broker) -> QueueConfig) -> Result<Source> {
        if self.move_every.is_some_and(|pause| pause <= TimeDelta::zero()) {
            return Err(Error::invalid("`move_every` must be above zero. To stop moving, remove it."));
        }
        let (url, profile, region, endpoint) =
            (self.archive, self.archive_profile, self.archive_region, self.archive_endpoint);
        let archive = Archive::of_queue(ArchiveConfig {
            url,
            profile,
            region,
            role_arn: self.archive_role_arn,
            endpoint,
            ..reading(self.fields, self.delivery_lag)?
        })?;
        Ok(Source { archive, is_broker: true, queue: Some(kind(self.broker).open()?), move_every: self.move_every })
    }
}

/// A broker's records are filed by their time, and sent by their message.
fn reading(fields: BTreeMap<String, String>, delivery_lag: Option<TimeDelta>) -> Result<ArchiveConfig> {
    match ["dead_at", "payload", "message", "stream_offset"].into_iter().find(|field| fields.contains_key(*field)) {
        Some(field) => Err(Error::invalid(format!("`fields.{field}` cannot be mapped for a broker. Remove it."))),
        None => Ok(ArchiveConfig { fields, delivery_lag, ..ArchiveConfig::default() }),
    }
}
