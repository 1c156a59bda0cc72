use std::{collections::BTreeMap, sync::Arc};

use dlqx_model::{BodyKind, Channel, Error, Lane, Purpose, Result};
use serde::Deserialize;
use url::Url;

use super::{KafkaConfig, SqsConfig, TlsConfig, public, take_parameter};
use crate::{Destination, http::Http, rabbitmq::Publisher, sqs::Sender};

/// Unknown keys are left to `kind`, which refuses them.
#[derive(Clone, Debug, Deserialize)]
pub struct DestinationConfig {
    #[serde(default)]
    pub body: BodyKind,
    channel: Option<Channel>,
    purpose: Option<Purpose>,
    #[serde(default)]
    lossy: bool,
    /// A replay waits while more messages than this do.
    pub max_backlog: Option<u64>,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Kind {
    Http(HttpConfig),
    Sqs(SqsConfig),
    Rabbitmq(RabbitDestinationConfig),
    Kafka(KafkaConfig),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpConfig {
    pub url: Url,
    /// Sent with every request, such as `Authorization`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub timeout: Option<String>,
}

/// With no queue, stream or exchange, each task goes straight to the queue that it died in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitDestinationConfig {
    pub url: Url,
    #[serde(default)]
    pub tls: TlsConfig,
    pub queue: Option<String>,
    pub stream: Option<String>,
    pub exchange: Option<String>,
    /// For the exchange. Without it, each task keeps its own.
    pub routing_key: Option<String>,
    /// The broker's `max_message_size`, which it does not tell.
    pub max_message_bytes: Option<usize>,
}

impl DestinationConfig {
    /// A URL that is no broker's takes HTTP POSTs.
    pub fn from_url(mut url: Url, profile: Option<String>) -> Self {
        let kind = if let Some(sqs) = SqsConfig::from_url(&url, profile) {
            Kind::Sqs(sqs)
        } else if let Some(kafka) = KafkaConfig::from_url(&url) {
            Kind::Kafka(kafka)
        } else if url.scheme().starts_with("amqp") {
            let [queue, stream, exchange, routing_key] =
                ["queue", "stream", "exchange", "routing_key"].map(|name| take_parameter(&mut url, name));
            let tls = TlsConfig::default();
            Kind::Rabbitmq(RabbitDestinationConfig {
                url,
                tls,
                queue,
                stream,
                exchange,
                routing_key,
                max_message_bytes: None,
            })
        } else {
            Kind::Http(HttpConfig { url, headers: BTreeMap::new(), timeout: None })
        };
        Self { body: BodyKind::Payload, channel: None, purpose: None, lossy: false, max_backlog: None, kind }
    }

    /// Sends each task back to the queue or topic that it died in, on the broker of a source's URL.
    pub fn back_to_origin(mut source: Url) -> Option<Self> {
        match source.scheme() {
            "kafka" | "kafkas" => source.set_path(""),
            "amqp" | "amqps" => _ = ["queue", "stream", "management_url"].map(|name| take_parameter(&mut source, name)),
            _ => return None,
        }
        Some(Self::from_url(source, None))
    }

    /// Makes no request yet.
    pub fn open(&self) -> Result<Arc<dyn Destination>> {
        let tells_backlog =
            matches!(self.kind, Kind::Sqs(_) | Kind::Rabbitmq(RabbitDestinationConfig { queue: Some(_), .. }));
        if self.max_backlog.is_some() && !tells_backlog {
            return Err(Error::invalid(
                "Only an SQS queue and a named RabbitMQ queue tell a backlog. Remove `max_backlog`.",
            ));
        }
        Ok(match &self.kind {
            Kind::Http(HttpConfig { url, .. }) | Kind::Sqs(SqsConfig { queue_url: url, .. })
                if !matches!(url.scheme(), "http" | "https") =>
            {
                return Err(Error::invalid("A destination's URL must start with http:// or https://."));
            }
            Kind::Http(config) => Arc::new(Http::new(config)?),
            Kind::Sqs(config) => Arc::new(Sender::new(config.clone())),
            Kind::Rabbitmq(config) => Arc::new(Publisher::new(config)?),
            #[cfg(feature = "kafka")]
            Kind::Kafka(config) => Arc::new(crate::kafka::Sender::new(config)?),
            #[cfg(not(feature = "kafka"))]
            Kind::Kafka(_) => return Err(super::without_kafka()),
        })
    }

    /// Safe to show and to journal.
    pub fn label(&self) -> String {
        match &self.kind {
            Kind::Http(config) => format!("HTTP {}", public(&config.url)),
            Kind::Sqs(config) => config.label(),
            Kind::Kafka(config) => config.label(),
            Kind::Rabbitmq(RabbitDestinationConfig { url, queue, stream, exchange, routing_key, .. }) => {
                let parts =
                    [("queue", queue), ("stream", stream), ("exchange", exchange), ("routing key", routing_key)];
                let named: String =
                    parts.iter().filter_map(|(what, name)| Some(format!(", {what} {}", name.as_ref()?))).collect();
                format!("RabbitMQ {}{}", public(url), if named.is_empty() { ", each task's own queue" } else { &named })
            }
        }
    }

    /// Whatever may have several readers counts as shared until its purpose is declared.
    pub fn lane(&self) -> Lane {
        let is_stream =
            matches!(self.kind, Kind::Kafka(_) | Kind::Rabbitmq(RabbitDestinationConfig { stream: Some(_), .. }));
        let channel = self.channel.unwrap_or(if is_stream { Channel::Stream } else { Channel::Queue });
        let fans_out = is_stream
            || channel == Channel::Stream
            || matches!(self.kind, Kind::Rabbitmq(RabbitDestinationConfig { exchange: Some(_), .. }));
        let purpose = self.purpose.unwrap_or(if fans_out { Purpose::Shared } else { Purpose::Write });
        Lane { channel, purpose, lossy: self.lossy }
    }
}
