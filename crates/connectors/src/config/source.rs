use std::sync::Arc;

use dlqx_model::{Error, Result};
use serde::Deserialize;
use url::Url;

use super::{KafkaConfig, SqsConfig, TlsConfig, take_parameter};
use crate::{Queue, Stream, rabbitmq, sqs};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitStreamConfig {
    pub url: Url,
    #[serde(default)]
    pub tls: TlsConfig,
    /// Or a super stream.
    pub stream: String,
    /// With its login. It tells the retention, and a super stream's partitions when they are not numbered.
    pub management_url: Option<Url>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitQueueConfig {
    pub url: Url,
    #[serde(default)]
    pub tls: TlsConfig,
    pub queue: String,
    /// With its login. It tells whether a copy is safe.
    pub management_url: Option<Url>,
}

pub enum StreamConfig {
    Rabbitmq(RabbitStreamConfig),
    Kafka(KafkaConfig),
}

pub enum QueueConfig {
    Rabbitmq(RabbitQueueConfig),
    /// With how long a received message stays hidden, if that is configured.
    Sqs(SqsConfig, Option<chrono::TimeDelta>),
}

impl RabbitStreamConfig {
    /// `amqp://host/vhost?stream=NAME`, and optionally `&management_url=URL`.
    pub fn from_url(url: &Url) -> Option<Self> {
        let (url, stream, management_url) = split_url(url, "stream")?;
        Some(Self { url, tls: TlsConfig::default(), stream, management_url })
    }
}

impl RabbitQueueConfig {
    /// `amqp://host/vhost?queue=NAME`, and optionally `&management_url=URL`.
    pub fn from_url(url: &Url) -> Option<Self> {
        let (url, queue, management_url) = split_url(url, "queue")?;
        Some(Self { url, tls: TlsConfig::default(), queue, management_url })
    }
}

fn split_url(url: &Url, name_key: &str) -> Option<(Url, String, Option<Url>)> {
    let mut url = Some(url.clone()).filter(|url| url.scheme().starts_with("amqp"))?;
    let name = take_parameter(&mut url, name_key)?;
    let management_url = take_parameter(&mut url, "management_url").map(|text| text.parse()).transpose().ok()?;
    Some((url, name, management_url))
}

impl StreamConfig {
    /// Makes no request yet.
    pub fn open(&self) -> Result<Arc<dyn Stream>> {
        Ok(match self {
            Self::Rabbitmq(config) => Arc::new(rabbitmq::Reader::new(config)?),
            Self::Kafka(KafkaConfig { topic: None, .. }) => {
                return Err(Error::invalid("A Kafka source needs a `topic`."));
            }
            #[cfg(feature = "kafka")]
            Self::Kafka(config) => Arc::new(crate::kafka::Topic::new(config)?),
            #[cfg(not(feature = "kafka"))]
            Self::Kafka(_) => return Err(super::without_kafka()),
        })
    }
}

impl QueueConfig {
    /// Makes no request yet.
    pub fn open(&self) -> Result<Arc<dyn Queue>> {
        Ok(match self {
            Self::Rabbitmq(config) => Arc::new(rabbitmq::DeadLetters::new(config)?),
            Self::Sqs(config, hold) => Arc::new(sqs::DeadLetters::new(config.clone(), *hold)?),
        })
    }
}
