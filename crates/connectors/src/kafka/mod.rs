//! Kafka through librdkafka: the settings that reading and sending share, and the wording of its errors.

mod config;
mod discovery;
mod limits;
mod registry;
mod sender;
mod topic;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use dlqx_model::{Error, Result};
use rdkafka::{
    ClientConfig, ClientContext,
    client::Client,
    consumer::ConsumerContext,
    error::{KafkaError, RDKafkaErrorCode},
};

pub use config::CONNECTOR;
use config::KafkaConfig;

const PATIENCE: Duration = Duration::from_secs(10);

/// The user's `properties` may change the `usual` settings, but not the `fixed` ones, which the guarantees rest on.
fn settings(config: &KafkaConfig, usual: &[(&str, &str)], fixed: &[(&str, &str)]) -> Result<ClientConfig> {
    let mut settings = ClientConfig::new();
    let protocol = match (&config.tls, &config.sasl) {
        (None, None) => "plaintext",
        (Some(_), None) => "ssl",
        (None, Some(_)) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    };
    settings
        .set("bootstrap.servers", &config.brokers)
        .set("security.protocol", protocol)
        .set("client.id", "dlq-explorer");
    settings.set("enable.metrics.push", "false");
    if let Some(tls) = &config.tls {
        // A packaged OpenSSL does not know where this system keeps its authorities.
        if cfg!(all(target_os = "linux", feature = "self-contained")) {
            settings.set("ssl.ca.location", "probe");
        }
        let files = [
            ("ssl.ca.location", &tls.ca_file),
            ("ssl.certificate.location", &tls.cert_file),
            ("ssl.key.location", &tls.key_file),
        ];
        settings.extend(
            files.into_iter().filter_map(|(key, path)| Some((key.to_owned(), path.as_ref()?.display().to_string()))),
        );
    }
    if let Some(sasl) = &config.sasl {
        settings.set("sasl.mechanism", sasl.mechanism.to_uppercase());
        settings.set("sasl.username", &sasl.username).set("sasl.password", &sasl.password);
    }
    for (key, value) in usual.iter() {
        settings.set(*key, *value);
    }
    settings.extend(config.properties.clone());
    for (key, value) in fixed.iter().chain(&[("allow.auto.create.topics", "false")]) {
        if config.properties.get(*key).is_some_and(|own| own != value) {
            return Err(Error::invalid(format!("The Kafka property {key} is always {value}. Remove it.")));
        }
        settings.set(*key, *value);
    }
    // Its error quotes the value, which may be a secret.
    settings.create_native_config().map_err(|error| match error {
        KafkaError::ClientConfig(_, cause, key, _) => {
            Error::invalid(format!("The Kafka property {key} is not valid: {cause}."))
        }
        other => Error::invalid(other.to_string()),
    })?;
    Ok(settings)
}

/// Keeps why the last connection failed. A request itself only says that it timed out.
#[derive(Clone, Default)]
struct LastError(Arc<Mutex<Option<String>>>);

impl ClientContext for LastError {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.0.lock().expect("nothing panics under this lock") = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for LastError {}

impl LastError {
    fn explain(&self, label: &str, error: &KafkaError) -> Error {
        let cause = self.0.lock().expect("nothing panics under this lock").clone().unwrap_or_else(|| error.to_string());
        Error::unavailable(format!("{label}: {cause}. Check `brokers`, `tls` and `sasl`."))
    }
}

/// Blocks. The outer error is the connection's, and the inner one the topic's.
fn partitions_of(client: &Client<impl ClientContext>, topic: &str) -> Result<Result<Vec<i32>>, KafkaError> {
    let metadata = client.fetch_metadata(Some(topic), PATIENCE)?;
    let found = metadata.topics().first();
    Ok(match found.and_then(|found| found.error()).map(RDKafkaErrorCode::from) {
        Some(RDKafkaErrorCode::TopicAuthorizationFailed) => Err(Error::forbidden(format!(
            "This login needs Describe on the topic {topic}, with Read to look and Write to replay."
        ))),
        Some(code) => Err(Error::not_found(format!("The topic {topic} cannot be used: {code}."))),
        None => Ok(found.iter().flat_map(|found| found.partitions()).map(|partition| partition.id()).collect()),
    })
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::unavailable(error.to_string()))?
}
