//! Reads a topic by assigning its partitions. It joins no group and commits nothing.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use dlqx_model::{Broker, BrokerMessage, Error, Header, Result, Time};
use dlqx_records::{Letter, TimeBasis};
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode},
    message::{BorrowedMessage, Headers},
};
use tokio::sync::Mutex;

use super::{KafkaConfig, LastError, PATIENCE, blocking, partitions_of, settings};
use crate::stream::{Bounds, Retention, Stream};

type Reader = BaseConsumer<LastError>;

pub struct Topic {
    name: String,
    label: String,
    settings: ClientConfig,
    /// One partition is assigned at a time.
    reader: Arc<Mutex<Option<Reader>>>,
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

        let settings = settings(config, &usual, &fixed)?;
        let label = if config.topic.is_some() { config.label() } else { format!("Kafka {}", config.brokers) };
        Ok(Self { name: name.to_owned(), label, settings, reader: Arc::default() })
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
            let mut start = first;
            if let Some(since) = since
                && first < end
            {
                let found =
                    reader.offsets_for_times(only(topic, number, since.timestamp_millis().max(0))?, PATIENCE)?;
                // A broker that cannot search by time answers like one that found nothing, so only an offset is trusted.
                if let Some(Offset::Offset(offset)) = found.elements().first().map(|found| found.offset()) {
                    start = offset;
                }
            }
            Ok(Bounds { offsets: first as u64..end as u64, since: start as u64 })
        })
        .await
    }

    async fn read(&self, partition: &str, offsets: Range<u64>) -> Result<Vec<Letter>> {
        let number = self.number(partition)?;
        let partition = partition.to_owned();
        self.with_reader(move |reader, topic| {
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
        })
        .await
    }

    async fn retention(&self, _: &str) -> Retention {
        Retention { max_age: None, in_words: "As the topic's retention.ms and retention.bytes say".to_owned() }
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
