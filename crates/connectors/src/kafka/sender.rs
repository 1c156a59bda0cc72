//! Produces with acknowledgements from all replicas, keeping each record's key, partition and headers.

use async_trait::async_trait;
use dlqx_model::{Broker, BrokerMessage, Error, Header, Result};
use rdkafka::{
    ClientConfig,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{self, OwnedHeaders},
    producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer},
};
use tokio::sync::Mutex;

use super::{PATIENCE, Trouble, blocking, partitions_of, settings};
use crate::{Delivery, Destination, Health, KafkaConfig, Limits, Message};

/// Room for a record's key and framing within `message.max.bytes`.
const OVERHEAD: usize = 512;

pub struct Sender {
    topic: Option<String>,
    label: String,
    settings: ClientConfig,
    trouble: Trouble,
    producer: Mutex<Option<FutureProducer<Trouble>>>,
}

impl Sender {
    pub fn new(config: &KafkaConfig) -> Result<Self> {
        // Java's partitioner, which is not librdkafka's default.
        let usual = [
            ("partitioner", "murmur2_random"),
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "30000"),
            ("linger.ms", "2"),
        ];
        let settings = settings(config, &usual, &[("acks", "all"), ("request.required.acks", "all")])?;
        Ok(Self {
            topic: config.topic.clone(),
            label: config.label(),
            settings,
            trouble: Trouble::default(),
            producer: Mutex::default(),
        })
    }

    async fn producer(&self) -> Result<FutureProducer<Trouble>> {
        let mut kept = self.producer.lock().await;
        let create = || self.settings.create_with_context(self.trouble.clone());
        // An idempotent producer is of no use after a fatal error.
        let producer = kept.take().filter(|producer| producer.client().fatal_error().is_none()).map_or_else(create, Ok);
        Ok(kept.insert(producer.map_err(|error| Error::invalid(format!("{}: {error}.", self.label)))?).clone())
    }

    /// Fails if the brokers do not answer, or the topic is missing.
    async fn reach(&self, topic: Option<String>) -> Result<()> {
        let (producer, trouble, label) = (self.producer().await?, self.trouble.clone(), self.label.clone());
        blocking(move || {
            let answer = match &topic {
                Some(topic) => partitions_of(producer.client(), topic).map(|found| found.map(drop)),
                None => producer.client().fetch_metadata(None, PATIENCE).map(|_| Ok(())),
            };
            answer.map_err(|error| trouble.explain(&label, &error))?
        })
        .await
    }

    fn topic<'a>(&'a self, original: Option<&'a BrokerMessage>) -> Result<&'a str, String> {
        let topic = self.topic.as_deref().or(original.and_then(|original| original.origin.topic.as_deref()));
        topic.ok_or_else(|| {
            "The task does not tell the topic that it died in. Give the destination a `topic`".to_owned()
        })
    }

    fn enqueue(&self, producer: &FutureProducer<Trouble>, message: &Message) -> Result<DeliveryFuture, Delivery> {
        let original = message.original.as_ref();
        let topic = self.topic(original).map_err(Delivery::Refused)?;
        let mut headers = OwnedHeaders::new();
        for header in message.headers() {
            headers = headers.insert(message::Header { key: &header.name, value: header.bytes().as_deref() });
        }
        for (name, value) in message.attributes.iter() {
            headers = headers.insert(message::Header { key: &self.header_name(name), value: Some(value) });
        }
        let key = match original.filter(|original| original.broker == Broker::Kafka) {
            Some(original) => original.key_bytes(),
            None => Some(message.group.clone().into_bytes()),
        };
        let origin = original.map(|original| &original.origin).filter(|origin| origin.topic.as_deref() == Some(topic));
        // On a compacted topic a null value deletes its key, and an empty one does not.
        let is_null = message.body.is_empty() && original.is_some_and(|original| original.body.is_none());
        let record = FutureRecord {
            topic,
            partition: origin.and_then(|origin| origin.partition),
            payload: (!is_null).then_some(&message.body[..]),
            key: key.as_deref(),
            timestamp: None,
            headers: Some(headers),
        };
        producer.send_result(record).map_err(|(error, _)| self.judge(&error, Delivery::TryAgain))
    }

    fn judge(&self, error: &KafkaError, otherwise: fn(String) -> Delivery) -> Delivery {
        use Code::*;
        match error.rdkafka_error_code() {
            Some(
                code @ (UnknownTopic
                | UnknownPartition
                | UnknownTopicOrPartition
                | InvalidTopic
                | TopicAuthorizationFailed
                | ClusterAuthorizationFailed
                | MessageSizeTooLarge
                | InvalidRecord
                | PolicyViolation),
            ) => Delivery::Refused(code.to_string()),
            _ => otherwise(self.trouble.explain(&self.label, error).message),
        }
    }
}

#[async_trait]
impl Destination for Sender {
    fn usual_limits(&self) -> Limits {
        let most =
            self.settings.get("message.max.bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(1_000_000_usize);
        Limits { message_bytes: most.saturating_sub(OVERHEAD), ..Limits::NONE }
    }

    async fn probe(&self) -> Result<Health> {
        self.reach(self.topic.clone()).await.map(|()| self.usual_limits().into())
    }

    fn address(&self, original: Option<&BrokerMessage>) -> Result<Option<String>, String> {
        Ok(Some(self.topic(original)?.to_owned()).filter(|_| self.topic.is_none()))
    }

    async fn probe_address(&self, topic: &str) -> Result<()> {
        self.reach(Some(topic.to_owned())).await
    }

    fn carries(&self, header: &Header) -> bool {
        header.items.is_none() && !header.name.contains('\0')
    }

    fn carries_property(&self, _: Broker, _: &str) -> bool {
        false
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        let producer = match self.producer().await {
            Ok(producer) => producer,
            Err(error) => return vec![Delivery::Refused(error.message); batch.len()],
        };
        // A record that times out in librdkafka's queue looks like one that got no answer, so this is asked first.
        let (mut reached, mut pending) = (std::collections::HashMap::new(), Vec::new());
        for message in batch {
            let topic = self.topic(message.original.as_ref()).ok();
            if let Some(topic) = topic.filter(|topic| !reached.contains_key(topic)) {
                reached.insert(topic, self.reach(Some(topic.to_owned())).await);
            }
            pending.push(match topic.map(|topic| reached[topic].clone()) {
                Some(Err(error)) if error.kind == dlqx_model::ErrorKind::Unavailable => {
                    Err(Delivery::TryAgain(error.message))
                }
                Some(Err(error)) => Err(Delivery::Refused(error.message)),
                _ => self.enqueue(&producer, message),
            });
        }
        let mut deliveries = Vec::new();
        for enqueued in pending {
            deliveries.push(match enqueued {
                Err(failure) => failure,
                Ok(report) => match report.await {
                    Ok(Ok(_)) => Delivery::Confirmed,
                    Ok(Err((error, _))) => self.judge(&error, Delivery::InDoubt),
                    Err(_) => Delivery::InDoubt("The producer closed before it answered".to_owned()),
                },
            });
        }
        deliveries
    }
}
