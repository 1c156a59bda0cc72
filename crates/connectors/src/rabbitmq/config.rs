//! How a queue, a stream and a destination are written, in the configuration and as a URL.

use std::sync::Arc;

use chrono::TimeDelta;
use dlqx_cell::{
    destination::Destination,
    source::{Errors, ReturnMark, TimeOfDeath},
};
use dlqx_model::{Error, Result};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{discovery, publisher::Publisher, queue::DeadLetters, stream::Reader};
use crate::{
    SourceConfig,
    broker::BrokerKnowledge,
    connector::{Connector, DestinationConfig, SourceUrl, UrlSource, destination_kind, source_kind},
    queue::{QueueConfig, QueueSource},
    stream::{Stream, StreamConfig, StreamSource},
    tls::TlsConfig,
};

pub const CONNECTOR: Connector = Connector {
    sources: &[
        source_kind::<StreamSource<RabbitStreamConfig>>("rabbitmq-stream"),
        source_kind::<QueueSource<RabbitQueueConfig>>("rabbitmq-queue"),
    ],
    destinations: &[destination_kind::<RabbitDestinationConfig>("rabbitmq")],
    source_from_url,
    destination_from_url: |url, _| if is_amqp(url) { Some(destination_at(url.clone())) } else { None },
    discovery: discovery::open,
    ..Connector::NONE
};

const KNOWS: BrokerKnowledge = BrokerKnowledge {
    time_of_death: TimeOfDeath::ToTheSecond,
    errors: Errors::IfAFrameworkWroteOne,
    return_mark: ReturnMark::OurHeader,
};

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitStreamConfig {
    pub url: Url,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub tls: TlsConfig,
    /// Or a super stream.
    pub stream: String,
    /// With its login. It tells the retention, and a super stream's partitions when they are not numbered.
    pub management_url: Option<Url>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitQueueConfig {
    pub url: Url,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub tls: TlsConfig,
    pub queue: String,
    /// With its login. It tells whether a copy is safe.
    pub management_url: Option<Url>,
}

/// With no queue, stream or exchange, each task goes straight to the queue that it died in.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitDestinationConfig {
    pub url: Url,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub tls: TlsConfig,
    pub queue: Option<String>,
    pub stream: Option<String>,
    pub exchange: Option<String>,
    /// For the exchange. Without it, each task keeps its own.
    pub routing_key: Option<String>,
    /// The broker's `max_message_size`, which it does not tell.
    pub max_message_bytes: Option<usize>,
}

impl StreamConfig for RabbitStreamConfig {
    const KNOWS: BrokerKnowledge = KNOWS;

    fn open(&self) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(Reader::new(self)?))
    }
}

impl QueueConfig for RabbitQueueConfig {
    type Queue = DeadLetters;
    const KNOWS: BrokerKnowledge = KNOWS;

    fn open(&self, hold: Option<TimeDelta>) -> Result<DeadLetters> {
        if hold.is_some() {
            return Err(Error::invalid("Only an SQS source takes `hold`."));
        }
        DeadLetters::new(self)
    }
}

impl DestinationConfig for RabbitDestinationConfig {
    fn open(&self) -> Result<Arc<dyn Destination>> {
        Ok(Arc::new(Publisher::new(self)?))
    }
}

/// Reads `amqp://host/vhost?stream=NAME` or `?queue=NAME`, and optionally `&management_url=URL`.
fn source_from_url(request: &SourceUrl) -> Result<Option<UrlSource>> {
    if !is_amqp(request.url) {
        return Ok(None);
    }
    let mut url = request.url.clone();
    let tls = TlsConfig::default();
    let management_url = take_management_url(&mut url)?;
    let (name, config): (_, Box<dyn SourceConfig>) = if let Some(stream) = take_parameter(&mut url, "stream") {
        let config = RabbitStreamConfig { url: url.clone(), tls, stream: stream.clone(), management_url };
        (stream, Box::new(StreamSource::new(config)))
    } else if let Some(queue) = take_parameter(&mut url, "queue") {
        let management_url = management_url.or_else(|| usual_management_url(&url));
        let config = RabbitQueueConfig { url: url.clone(), tls, queue: queue.clone(), management_url };
        (queue, Box::new(QueueSource::new(config, request.archive)))
    } else {
        return Ok(None);
    };
    Ok(Some(UrlSource { name, config, way_back: Some(destination_at(url)) }))
}

fn destination_at(mut url: Url) -> Box<dyn DestinationConfig> {
    Box::new(RabbitDestinationConfig {
        queue: take_parameter(&mut url, "queue"),
        stream: take_parameter(&mut url, "stream"),
        exchange: take_parameter(&mut url, "exchange"),
        routing_key: take_parameter(&mut url, "routing_key"),
        url,
        tls: TlsConfig::default(),
        max_message_bytes: None,
    })
}

fn is_unset(tls: &TlsConfig) -> bool {
    *tls == TlsConfig::default()
}

pub(super) fn take_management_url(url: &mut Url) -> Result<Option<Url>> {
    let parsed = take_parameter(url, "management_url").map(|text| text.parse()).transpose();
    parsed.map_err(|error| Error::invalid("`management_url` must start with https:// or http://.").with_source(error))
}

/// Over TLS if the broker's URL is, since it gets the same login.
pub(super) fn usual_management_url(url: &Url) -> Option<Url> {
    let (scheme, port) = if url.scheme() == "amqps" { ("https", 15671) } else { ("http", 15672) };
    format!("{scheme}://{}:{port}", url.host_str()?).parse().ok()
}

pub(super) fn is_amqp(url: &Url) -> bool {
    url.scheme().starts_with("amqp")
}

/// Takes one of our own keys out of the URL, which leaves the client's.
fn take_parameter(url: &mut Url, name: &str) -> Option<String> {
    let (found, rest): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(key, _)| key == name);
    url.set_query(None);
    if !rest.is_empty() {
        url.query_pairs_mut().extend_pairs(rest);
    }
    found.into_iter().next().map(|(_, value)| value)
}
