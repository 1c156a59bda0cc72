//! Produces with acknowledgements from all replicas, keeping each record's key, partition and headers.

use std::collections::HashMap;

use async_trait::async_trait;
use dlqx_cell::destination::{Delivery, Destination, Health, Limits, Message, Unsendable};
use dlqx_model::{Broker, BrokerMessage, Channel, Error, ErrorKind, Header, Lane, Purpose, Result, SendFailure};
use rdkafka::{
    ClientConfig,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{self, OwnedHeaders},
    producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer},
};
use tokio::sync::Mutex;

use super::{KafkaConfig, LastError, PATIENCE, blocking, limits::TopicLimits, partitions_of, settings};

/// Room for a record's key and framing, and for its batch's.
const OVERHEAD: usize = 512;
/// The client's own limit is above any usual topic's, so that the topic decides.
const LARGEST_MESSAGE: &str = "67108864";

struct BatchTooLarge;

pub struct Sender {
    topic: Option<String>,
    label: String,
    settings: ClientConfig,
    last_error: LastError,
    producer: Mutex<Option<FutureProducer<LastError>>>,
}

impl Sender {
    pub fn new(config: &KafkaConfig) -> Result<Self> {
        // Java's partitioner, which is not librdkafka's default.
        let usual = [
            ("partitioner", "murmur2_random"),
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "30000"),
            ("linger.ms", "2"),
            ("message.max.bytes", LARGEST_MESSAGE),
        ];
        let settings = settings(config, &usual, &[("acks", "all"), ("request.required.acks", "all")])?;
        Ok(Self {
            topic: config.topic.clone(),
            label: config.label(),
            settings,
            last_error: LastError::default(),
            producer: Mutex::default(),
        })
    }

    async fn producer(&self) -> Result<FutureProducer<LastError>> {
        let mut kept = self.producer.lock().await;
        let create = || self.settings.create_with_context(self.last_error.clone());
        // An idempotent producer is of no use after a fatal error.
        let producer = kept.take().filter(|producer| producer.client().fatal_error().is_none()).map_or_else(create, Ok);
        Ok(kept.insert(producer.map_err(|error| Error::invalid(format!("{}: {error}.", self.label)))?).clone())
    }

    /// Fails if the brokers do not answer, or the topic is missing.
    async fn reach(&self, topic: Option<String>) -> Result<()> {
        let producer = self.producer().await?;
        let last_error = self.last_error.clone();
        let label = self.label.clone();
        blocking(move || {
            let answer = match &topic {
                Some(topic) => partitions_of(producer.client(), topic).map(|found| found.map(drop)),
                None => producer.client().fetch_metadata(None, PATIENCE).map(|_| Ok(())),
            };
            answer.map_err(|error| last_error.explain(&label, &error))?
        })
        .await
    }

    fn topic<'a>(&'a self, original: Option<&'a BrokerMessage>) -> Result<&'a str, Unsendable> {
        let topic = self.topic.as_deref().or(original.and_then(|original| original.origin.topic.as_deref()));
        topic.ok_or(Unsendable::NoAddress { unknown: "the topic that it died in", key: "topic" })
    }

    fn enqueue(&self, producer: &FutureProducer<LastError>, message: &Message) -> Result<DeliveryFuture, Delivery> {
        let original = message.original.as_ref();
        let topic = self.topic(original).map_err(|why| Delivery::Refused(why.into()))?;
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

    async fn answer(&self, enqueued: Result<DeliveryFuture, Delivery>) -> Result<Delivery, BatchTooLarge> {
        let report = match enqueued {
            Ok(report) => report.await,
            Err(failure) => return Ok(failure),
        };
        match report {
            Ok(Ok(_)) => Ok(Delivery::Confirmed),
            Ok(Err((error, _))) => match error.rdkafka_error_code() {
                Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => Err(BatchTooLarge),
                _ => Ok(self.judge(&error, Delivery::InDoubt)),
            },
            Err(_) => Ok(Delivery::InDoubt(SendFailure::new("The producer closed before it answered"))),
        }
    }

    fn judge(&self, error: &KafkaError, otherwise: fn(SendFailure) -> Delivery) -> Delivery {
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
            ) => Delivery::Refused(SendFailure::new(code.to_string())),
            _ => otherwise(self.last_error.explain(&self.label, error).into()),
        }
    }
}

#[async_trait]
impl Destination for Sender {
    fn label(&self) -> String {
        self.label.clone()
    }

    /// `properties` may name other brokers than the label does.
    fn unlabelled_address(&self) -> String {
        ["bootstrap.servers", "metadata.broker.list"].map(|key| self.settings.get(key).unwrap_or_default()).join(" ")
    }

    fn usual_lane(&self) -> Lane {
        Lane { channel: Channel::Stream, purpose: Purpose::Shared, lossy: false }
    }

    fn usual_limits(&self) -> Limits {
        let most: usize = self.settings.get("message.max.bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(0);
        Limits { message_bytes: most.saturating_sub(OVERHEAD), ..Limits::NONE }
    }

    async fn probe(&self) -> Result<Health> {
        self.reach(self.topic.clone()).await?;
        let mut limits = self.usual_limits();
        // Its limit is on what is compressed.
        let is_compressed =
            ["compression.type", "compression.codec"].iter().any(|key| self.settings.get(key).is_some());
        if let Some(topic) = self.topic.as_ref().filter(|_| !is_compressed)
            && let Some(largest) = TopicLimits::of(topic, &self.settings).await.largest_batch()
        {
            limits.message_bytes = limits.message_bytes.min(largest.saturating_sub(OVERHEAD));
        }
        Ok(limits.into())
    }

    fn address(&self, original: Option<&BrokerMessage>) -> Result<Option<String>, Unsendable> {
        if self.topic.is_some() { Ok(None) } else { Ok(Some(self.topic(original)?.to_owned())) }
    }

    async fn probe_address(&self, topic: &str) -> Result<()> {
        self.reach(Some(topic.to_owned())).await
    }

    fn remark_on(&self, original: &BrokerMessage) -> Option<&'static str> {
        (original.broker == Broker::Kafka)
            .then_some("will get a new timestamp, which matters to a consumer that goes by event time")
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
            Err(error) => return vec![Delivery::Refused(error.into()); batch.len()],
        };
        // A record that times out in librdkafka's queue looks like one that got no answer, so this is asked first.
        let mut reached = HashMap::new();
        let mut pending = Vec::new();
        for message in batch {
            let topic = self.topic(message.original.as_ref()).ok();
            if let Some(topic) = topic.filter(|topic| !reached.contains_key(topic)) {
                reached.insert(topic, self.reach(Some(topic.to_owned())).await);
            }
            pending.push(match topic.map(|topic| reached[topic].clone()) {
                Some(Err(error)) if error.kind == ErrorKind::Unavailable => Err(Delivery::TryAgain(error.into())),
                Some(Err(error)) => Err(Delivery::Refused(error.into())),
                _ => self.enqueue(&producer, message),
            });
        }
        let mut answers = Vec::new();
        for enqueued in pending {
            answers.push(self.answer(enqueued).await);
        }
        let mut deliveries = Vec::new();
        for (message, mut answer) in batch.iter().zip(answers) {
            // A topic's limit is on a whole batch, which librdkafka does not split. Each record then goes alone.
            if answer.is_err() && batch.len() > 1 {
                answer = self.answer(self.enqueue(&producer, message)).await;
            }
            let too_large = || SendFailure::new("The record is over the topic's max.message.bytes");
            deliveries.push(answer.unwrap_or_else(|BatchTooLarge| Delivery::Refused(too_large())));
        }
        deliveries
    }
}
