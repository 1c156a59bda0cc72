//! How a topic is written, in the configuration and as a URL.

use std::{collections::BTreeMap, sync::Arc};

use dlqx_cell::{
    destination::Destination,
    source::{Errors, ReturnMark, TimeOfDeath},
};
use dlqx_model::{Error, Result};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{discovery, sender::Sender, topic::Topic};
use crate::{
    broker::BrokerKnowledge,
    connector::{Connector, DestinationConfig, SourceUrl, UrlSource, destination_kind, source_kind},
    stream::{Stream, StreamConfig, StreamSource},
    tls::TlsConfig,
    urls::decoded,
};

pub const CONNECTOR: Connector = Connector {
    sources: &[source_kind::<StreamSource<KafkaConfig>>("kafka")],
    destinations: &[destination_kind::<KafkaConfig>("kafka")],
    source_from_url,
    destination_from_url: |url, _| Some(Box::new(KafkaConfig::from_url(url)?)),
    discovery: discovery::open,
    ..Connector::NONE
};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaConfig {
    /// `host:port`, separated by commas.
    pub brokers: String,
    /// A destination without one sends each task to the topic that it died in.
    pub topic: Option<String>,
    pub tls: Option<TlsConfig>,
    pub sasl: Option<SaslConfig>,
    pub schema_registry: Option<Url>,
    /// For librdkafka.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SaslConfig {
    pub mechanism: String,
    pub username: String,
    pub password: String,
}

impl KafkaConfig {
    /// Reads `kafka://host:port/topic`, or `kafkas://` for TLS. A login in it is for SASL, by `?mechanism=` or else
    /// PLAIN. Other parameters than that and `schema_registry` are properties.
    pub fn from_url(url: &Url) -> Option<Self> {
        if !matches!(url.scheme(), "kafka" | "kafkas") {
            return None;
        }
        let mut properties: BTreeMap<_, _> = url.query_pairs().into_owned().collect();
        let mechanism = properties.remove("mechanism").unwrap_or("PLAIN".into());
        // One that is no URL stays among the properties, where it is refused by its name.
        let schema_registry = properties.get("schema_registry").and_then(|url| url.parse().ok());
        properties.retain(|key, _| key != "schema_registry" || schema_registry.is_none());
        let sasl = url.password().map(|password| SaslConfig {
            mechanism,
            username: decoded(url.username()),
            password: decoded(password),
        });
        let topic = url.path().trim_matches('/');
        Some(Self {
            brokers: format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(9092)),
            topic: (!topic.is_empty()).then(|| topic.to_owned()),
            tls: (url.scheme() == "kafkas").then(TlsConfig::default),
            sasl,
            schema_registry,
            properties,
        })
    }

    /// The destination that sends each task to the topic that it died in.
    pub fn way_back(&self) -> Self {
        Self { topic: None, schema_registry: None, ..self.clone() }
    }

    pub fn label(&self) -> String {
        match &self.topic {
            Some(topic) => format!("Kafka {}, topic {topic}", self.brokers),
            None => format!("Kafka {}, each task's own topic", self.brokers),
        }
    }
}

fn source_from_url(request: &SourceUrl) -> Result<Option<UrlSource>> {
    let Some(config) = KafkaConfig::from_url(request.url) else { return Ok(None) };
    let Some(name) = config.topic.clone() else { return Ok(None) };
    let way_back = Box::new(config.way_back());
    Ok(Some(UrlSource { name, config: Box::new(StreamSource::new(config)), way_back: Some(way_back) }))
}

impl StreamConfig for KafkaConfig {
    const KNOWS: BrokerKnowledge = BrokerKnowledge {
        time_of_death: TimeOfDeath::OfTheRecord,
        errors: Errors::Usually,
        return_mark: ReturnMark::OurHeader,
    };

    fn open(&self) -> Result<Arc<dyn Stream>> {
        let topic = self.topic.as_ref().ok_or_else(|| Error::invalid("A Kafka source needs a `topic`."))?;
        Ok(Arc::new(Topic::new(self, topic)?))
    }
}

impl DestinationConfig for KafkaConfig {
    fn open(&self) -> Result<Arc<dyn Destination>> {
        if self.schema_registry.is_some() {
            return Err(Error::invalid("A replay sends the original bytes, so only a source takes `schema_registry`."));
        }
        Ok(Arc::new(Sender::new(self)?))
    }
}
