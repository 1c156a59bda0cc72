//! Reads a topic by assigning its partitions. It joins no group and commits nothing.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use dlqx_model::{Broker, BrokerMessage, Error, Header, Result, Time};
use dlqx_records::{
    Letter, TimeBasis,
    conventions::{Schemas, schema_of},
};
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode},
    message::{BorrowedMessage, Headers},
};
use tokio::sync::Mutex;

use super::{
    KafkaConfig, LastError, PATIENCE, blocking, limits::TopicLimits, partitions_of, registry::Registry, settings,
};
use crate::stream::{Bounds, Retention, Stream};

type Reader = BaseConsumer<LastError>;

const LIMITS_KEPT: Duration = Duration::from_secs(30);

pub struct Topic {
    name: String,
    label: String,
    settings: ClientConfig,
    /// One partition is assigned at a time.
    reader: Arc<Mutex<Option<Reader>>>,
    admin_settings: ClientConfig,
    limits: Mutex<Option<(Instant, TopicLimits)>>,
    registry: Option<Arc<Registry>>,
}

impl Topic {
    pub fn new(config: &KafkaConfig, name: &str) -> Result<Self> {
        // librdkafka wants a group's name even to assign.
        let usual = [
            ("group.id", "dlq-explorer"),
            ("fetch.wait.max.ms", "50"),
            ("queued.min.messages", "5000"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        let fixed = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
        ];

        let registry = config.schema_registry.as_ref().map(|url| Registry::new(url, config.tls.as_ref()));
        Ok(Self {
            name: name.to_owned(),
            label: if config.topic.is_some() { config.label() } else { format!("Kafka {}", config.brokers) },
            settings: settings(config, &usual, &fixed)?,
            reader: Arc::default(),
            admin_settings: settings(config, &[], &[])?,
            limits: Mutex::default(),
            registry: registry.transpose()?.map(Arc::new),
        })
    }

    /// `work` is given the reader and the topic's name, and may block.
    async fn with_reader<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Reader, &str) -> Result<T, KafkaError> + Send + 'static,
    ) -> Result<T> {
        let mut kept = self.reader.clone().lock_owned().await;
        let name = self.name.clone();
        let label = self.label.clone();
        let settings = self.settings.clone();
        blocking(move || {
            let create = || {
                settings
                    .create_with_context(LastError::default())
                    .map_err(|error| Error::invalid(format!("{label}: {error}.")))
            };
            let reader: Reader = kept.take().map_or_else(create, Ok)?;
            let done = work(&reader, &name).map_err(|error| {
                // The causes wait in its queue, behind its log.
                for _ in 0..20 {
                    if reader.poll(Duration::from_millis(50)).is_none() {
                        break;
                    }
                }
                reader.context().explain(&label, &error)
            })?;
            *kept = Some(reader);
            Ok(done)
        })
        .await
    }

    /// The names of all of the cluster's topics that this login may see.
    pub async fn all_names(&self) -> Result<Vec<String>> {
        self.with_reader(|reader, _| {
            let metadata = reader.fetch_metadata(None, PATIENCE)?;
            Ok(metadata.topics().iter().map(|topic| topic.name().to_owned()).collect())
        })
        .await
    }

    fn number(&self, partition: &str) -> Result<i32> {
        let number = partition.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-')?.parse().ok());
        number.ok_or_else(|| Error::not_found(format!("{} has no partition {partition:?}.", self.label)))
    }
}

#[async_trait]
impl Stream for Topic {
    fn label(&self) -> String {
        self.label.clone()
    }

    async fn partitions(&self) -> Result<Vec<String>> {
        let numbers = self.with_reader(|reader, topic| partitions_of(reader.client(), topic)).await??;
        Ok(numbers.into_iter().map(|number| format!("{}-{number}", self.name)).collect())
    }

    async fn bounds(&self, partition: &str, since: Option<Time>) -> Result<Bounds> {
        let number = self.number(partition)?;
        self.with_reader(move |reader, topic| {
            let (first, end) = reader.fetch_watermarks(topic, number, PATIENCE)?;
            let first_from = |millis| {
                let found = reader.offsets_for_times(only(topic, number, millis)?, PATIENCE)?;
                match found.elements().first().map(|found| found.offset()) {
                    Some(Offset::Offset(offset)) => Ok::<_, KafkaError>(Some(offset)),
                    _ => Ok(None),
                }
            };
            let start = match since.filter(|_| first < end) {
                None => first,
                Some(since) => match first_from(since.timestamp_millis().max(0))? {
                    Some(offset) => offset.min(end),
                    // Nothing is that new. A broker that cannot search by time says so too, even of the year 1970.
                    None => first_from(0)?.map_or(first, |_| end),
                },
            };
            Ok(Bounds { offsets: first as u64..end as u64, since: start as u64 })
        })
        .await
    }

    async fn read(&self, partition: &str, offsets: Range<u64>) -> Result<Vec<Letter>> {
        let number = self.number(partition)?;
        let partition = partition.to_owned();
        let read = self.with_reader(move |reader, topic| {
            reader.assign(&only(topic, number, offsets.start as i64)?)?;
            let mut letters = Vec::new();
            let mut heard = Instant::now();
            loop {
                match reader.poll(Duration::from_millis(100)) {
                    Some(Ok(record)) => {
                        let offset = record.offset() as u64;
                        if offsets.contains(&offset) {
                            letters.push(letter(&record).at(&partition, offset));
                        }
                        heard = Instant::now();
                        if offset + 1 >= offsets.end {
                            break;
                        }
                    }
                    // Transactions and compaction leave gaps, so the last offset may never come.
                    Some(Err(KafkaError::PartitionEOF(_))) => break,
                    Some(Err(error))
                        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::TopicAuthorizationFailed) =>
                    {
                        return Err(error);
                    }
                    _ if heard.elapsed() > PATIENCE * 3 => {
                        return Err(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut));
                    }
                    // librdkafka connects again by itself.
                    _ => {}
                }
            }
            reader.unassign().map(|()| letters)
        });
        let letters = read.await?;
        if let Some(registry) = &self.registry {
            let ids = letters.iter().filter_map(|letter| schema_of(&letter.message, letter.body.as_ref()?));
            registry.learn(Vec::from_iter(ids)).await;
        }
        Ok(letters)
    }

    async fn retention(&self, _: &str) -> Retention {
        let mut known = self.limits.lock().await;
        match known.as_ref().filter(|(asked_at, _)| asked_at.elapsed() < LIMITS_KEPT) {
            Some((_, limits)) => limits.retention(),
            None => {
                known.insert((Instant::now(), TopicLimits::of(&self.name, &self.admin_settings).await)).1.retention()
            }
        }
    }

    fn schemas(&self) -> Option<Arc<dyn Schemas>> {
        Some(self.registry.clone()?)
    }

    async fn revision(&self) -> u64 {
        match &self.registry {
            Some(registry) => registry.recover().await,
            None => 0,
        }
    }
}

fn only(topic: &str, partition: i32, offset: i64) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, partition, Offset::Offset(offset)).map(|()| list)
}

fn letter(record: &BorrowedMessage) -> Letter {
    let headers = record
        .headers()
        .into_iter()
        .flat_map(Headers::iter)
        .map(|header| Header::new(header.key, "bytes", header.value));
    let message = BrokerMessage::new(Broker::Kafka, record.payload(), headers.collect()).with_key(record.key());
    let time = record.timestamp().to_millis().and_then(Time::from_timestamp_millis).unwrap_or_default();
    let mut letter = Letter::new(message, record.payload().map(Into::into), record.topic());
    letter.other_time = Some((time, TimeBasis::RecordTimestamp));
    letter
}
