//! Topics on the Kafka that `scripts/services` runs, or in the cluster that the `DLQX_TEST_KAFKA_*` variables give.
//! librdkafka's mock cluster serves where a test needs a whole cluster of its own, or a broker that misbehaves.

use std::time::Duration;

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, NewTopic, TopicReplication},
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::{Header, Headers, OwnedHeaders, OwnedMessage},
    mocking::MockCluster,
    producer::{DefaultProducerContext, FutureProducer, FutureRecord},
};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{mail::Mail, unique_name};

pub const PARTITIONS: i32 = 3;
const LOCAL: &str = "127.0.0.1:19092";
const PATIENCE: Duration = Duration::from_secs(30);

/// A test that kills the broker has it alone.
static BROKER: RwLock<()> = RwLock::const_new(());

#[derive(Default)]
pub struct Kafka {
    pub mock: Option<MockCluster<'static, DefaultProducerContext>>,
    pub brokers: String,
    properties: Vec<(String, String)>,
    _shared: Option<RwLockReadGuard<'static, ()>>,
    _sole: Option<RwLockWriteGuard<'static, ()>>,
}

impl Kafka {
    pub async fn new() -> Self {
        let brokers = std::env::var("DLQX_TEST_KAFKA_BROKERS").unwrap_or(LOCAL.to_owned());
        let listed = std::env::var("DLQX_TEST_KAFKA_PROPERTIES").unwrap_or_default();
        let properties = listed.split(',').filter_map(|pair| pair.split_once('='));
        let properties = properties.map(|(key, value)| (key.into(), value.into())).collect();
        Self { brokers, properties, _shared: Some(BROKER.read().await), ..Self::default() }
    }

    /// The local one, with its ports for TLS and SASL.
    pub async fn local() -> Self {
        Self { brokers: LOCAL.to_owned(), _shared: Some(BROKER.read().await), ..Self::default() }
    }

    pub async fn alone() -> Self {
        // It does not wait in line, which would stop a test between its first use of the broker and its second.
        loop {
            if let Ok(sole) = BROKER.try_write() {
                return Self { brokers: LOCAL.to_owned(), _sole: Some(sole), ..Self::default() };
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn mock() -> Self {
        let mock = MockCluster::new(1).unwrap();
        Self { brokers: mock.bootstrap_servers(), mock: Some(mock), ..Self::default() }
    }

    pub fn settings(&self) -> ClientConfig {
        let mut settings = ClientConfig::from_iter(self.properties.clone());
        settings.set("bootstrap.servers", &self.brokers).set("enable.metrics.push", "false");
        settings
    }

    pub async fn topic(&self) -> String {
        self.topic_with(&[]).await
    }

    pub async fn topic_with(&self, settings: &[(&str, &str)]) -> String {
        let name = format!("dlqx-test-{}", unique_name());
        self.create(&name, settings).await;
        name
    }

    pub async fn create(&self, name: &str, settings: &[(&str, &str)]) {
        if let Some(mock) = &self.mock {
            return mock.create_topic(name, PARTITIONS, 1).unwrap();
        }
        let admin: AdminClient<_> = self.settings().create().unwrap();
        let topic = NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(-1));
        let topic = settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value));
        admin.create_topics([&topic], &Default::default()).await.unwrap().remove(0).unwrap();
        // The controller answers before the broker leads the partitions.
        let consumer = self.consumer();
        let is_led = |partition| consumer.fetch_watermarks(name, partition, PATIENCE).is_ok();
        super::eventually(async || (0..PARTITIONS).all(is_led).then_some(())).await;
    }

    /// Its keys as a source or a destination. Without a topic, each task goes back to its own.
    pub fn keys(&self, topic: Option<&str>) -> String {
        let properties = Vec::from_iter(self.properties.iter().map(|(key, value)| format!("{key:?} = {value:?}")));
        let topic = topic.map(|topic| format!(", topic = '{topic}'")).unwrap_or_default();
        format!("kind = 'kafka', brokers = '{}', properties = {{ {} }}{topic}", self.brokers, properties.join(", "))
    }

    pub async fn produce(&self, records: impl IntoIterator<Item = FutureRecord<'_, [u8], [u8]>>) {
        let producer: FutureProducer = self.settings().set("message.max.bytes", "9000000").create().unwrap();
        for sent in Vec::from_iter(records.into_iter().map(|record| producer.send_result(record).unwrap())) {
            sent.await.unwrap().unwrap();
        }
    }

    pub async fn put(&self, topic: &str, mails: &[Mail]) {
        let records = mails.iter().zip((0..PARTITIONS).cycle()).map(|(mail, partition)| {
            let all = headers(mail.headers.iter().map(|(name, value)| (&**name, Some(&**value))));
            FutureRecord::to(topic).partition(partition).payload(&*mail.body).headers(all)
        });
        self.produce(records).await;
    }

    fn consumer(&self) -> BaseConsumer {
        self.consumer_in("dlq-explorer")
    }

    fn consumer_in(&self, group: &str) -> BaseConsumer {
        let mut settings = self.settings();
        settings.set("group.id", group).set("enable.auto.commit", "false").set("enable.partition.eof", "true");
        settings.create().unwrap()
    }

    pub fn records(&self, topic: &str) -> Vec<OwnedMessage> {
        let consumer = self.consumer();
        let mut records = Vec::new();
        let mut ended = 0;
        consumer.assign(&partitions(topic)).unwrap();
        while ended < PARTITIONS {
            match consumer.poll(PATIENCE).unwrap() {
                Err(KafkaError::PartitionEOF(_)) => ended += 1,
                record => records.push(record.unwrap().detach()),
            }
        }
        records
    }

    pub fn contents(&self, topic: &str) -> Vec<Mail> {
        let mail = |record: &OwnedMessage| {
            let headers = record.headers().into_iter().flat_map(Headers::iter);
            headers
                .fold(Mail::new(record.payload().unwrap()), |mail, header| mail.with(header.key, header.value.unwrap()))
        };
        self.records(topic).iter().map(mail).collect()
    }

    pub fn committed_by(&self, group: &str, topic: &str) -> Vec<Offset> {
        let found = self.consumer_in(group).committed_offsets(partitions(topic), PATIENCE).unwrap();
        found.elements().iter().map(|partition| partition.offset()).collect()
    }
}

pub fn headers<'a>(all: impl IntoIterator<Item = (&'a str, Option<&'a [u8]>)>) -> OwnedHeaders {
    all.into_iter().fold(OwnedHeaders::new(), |headers, (key, value)| headers.insert(Header { key, value }))
}

fn partitions(topic: &str) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for partition in 0..PARTITIONS {
        list.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
    }
    list
}
