//! How brokers and destinations are written in the configuration.

mod destination;
mod source;

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use url::Url;

pub use destination::DestinationConfig;
pub(crate) use destination::{HttpConfig, RabbitDestinationConfig};
pub use source::{QueueConfig, RabbitQueueConfig, RabbitStreamConfig, StreamConfig};

/// PEM files. Without `ca_file` the system's authorities are trusted.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsConfig {
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqsConfig {
    pub queue_url: Url,
    pub profile: Option<String>,
    /// Assumed with the credentials that are found.
    pub role_arn: Option<String>,
    pub region: Option<String>,
    pub endpoint: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaConfig {
    /// `host:port`, separated by commas.
    pub brokers: String,
    /// A destination without one sends each task to the topic that it died in.
    pub topic: Option<String>,
    pub tls: Option<TlsConfig>,
    pub sasl: Option<SaslConfig>,
    /// For librdkafka.
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SaslConfig {
    pub mechanism: String,
    pub username: String,
    pub password: String,
}

impl SqsConfig {
    /// Nothing unless the URL's path is an account number and a name.
    pub fn from_url(url: &Url, profile: Option<String>) -> Option<Self> {
        let is_account = |part: &str| part.len() == 12 && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_queue = matches!(url.path().split('/').collect::<Vec<_>>()[..], ["", account, _] if is_account(account));
        (is_queue && url.scheme().starts_with("http")).then(|| Self {
            queue_url: url.clone(),
            profile,
            role_arn: None,
            region: None,
            endpoint: None,
        })
    }

    pub(crate) fn label(&self) -> String {
        format!("SQS {}", public(&self.queue_url))
    }
}

impl KafkaConfig {
    /// `kafka://host:port/topic`, or `kafkas://` for TLS. A login in it is for SASL, by `?mechanism=` or else PLAIN.
    /// Other parameters are properties.
    pub fn from_url(url: &Url) -> Option<Self> {
        let mut properties = BTreeMap::from_iter(url.query_pairs().into_owned());
        let mechanism = properties.remove("mechanism").unwrap_or("PLAIN".into());
        let sasl = url.password().map(|password| SaslConfig {
            mechanism,
            username: decoded(url.username()),
            password: decoded(password),
        });
        matches!(url.scheme(), "kafka" | "kafkas").then(|| Self {
            brokers: format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(9092)),
            topic: Some(url.path().trim_matches('/').to_owned()).filter(|topic| !topic.is_empty()),
            tls: (url.scheme() == "kafkas").then(TlsConfig::default),
            sasl,
            properties,
        })
    }

    pub(crate) fn label(&self) -> String {
        match &self.topic {
            Some(topic) => format!("Kafka {}, topic {topic}", self.brokers),
            None => format!("Kafka {}, each task's own topic", self.brokers),
        }
    }
}

/// Safe to show and to journal: without the login and the query, which may hold a token.
pub(crate) fn public(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

pub(crate) fn decoded(part_of_url: &str) -> String {
    percent_encoding::percent_decode_str(part_of_url).decode_utf8_lossy().into_owned()
}

/// Takes one of our own keys out of a broker's URL.
fn take_parameter(url: &mut Url, name: &str) -> Option<String> {
    let (found, rest): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(key, _)| key == name);
    url.set_query(None);
    if !rest.is_empty() {
        url.query_pairs_mut().extend_pairs(rest);
    }
    found.into_iter().next().map(|(_, value)| value)
}

#[cfg(not(feature = "kafka"))]
fn without_kafka() -> dlqx_model::Error {
    dlqx_model::Error::invalid("This build has no Kafka. Build it with the `kafka` feature, which is on by default.")
}
