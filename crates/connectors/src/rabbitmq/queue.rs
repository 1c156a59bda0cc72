//! Receives from a classic or quorum queue. Closing the channel gives the messages back in their order.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use dlqx_cell::{
    destination::{Destination, Message},
    source::{Hold, Queue, Receipt, Received, RemovableHold, Remove},
};
use dlqx_model::{BrokerMessage, Depth, Error, ErrorKind, Header, Result};
use lapin::{
    Channel,
    options::BasicAckOptions,
    types::{AMQPValue, FieldTable},
};
use serde_json::Value;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_128;

use super::{Link, Use, config::RabbitQueueConfig, management::Management, publisher::Publisher, short, values};

/// Under the broker's default acknowledgement timeout of 30 minutes.
const LONGEST_HOLD: Duration = Duration::from_secs(25 * 60);
/// The management API has a new queue's delivery limit only after its first statistics.
const STATISTICS_DELAY: Duration = Duration::from_secs(12);
/// A quorum queue's client keeps back acknowledgements past 32, and would lose them with its channel.
const ACKS_IN_A_ROW: usize = 16;

#[derive(Clone)]
pub struct DeadLetters {
    link: Arc<Link>,
    publisher: Arc<Publisher>,
    name: String,
    management: Option<Arc<Management>>,
}

impl DeadLetters {
    pub fn new(config: &RabbitQueueConfig) -> Result<Self> {
        let RabbitQueueConfig { url, tls, queue, management_url } = config;
        let link = Link::shared(url, tls, Use::Asking)?;
        Ok(Self {
            publisher: Arc::new(Publisher::to_queue(Link::shared(url, tls, Use::Publishing)?, queue)),
            name: queue.clone(),
            management: management_url.as_ref().map(|url| Management::shared(url, &link)).transpose()?,
            link,
        })
    }

    fn management(&self) -> Result<&Management> {
        self.management.as_deref().ok_or_else(|| {
            Error::conflict(format!(
                "{} may be a quorum queue, which drops a message that is looked at too often. \
                 Add `management_url`, so that its type and delivery limit can be read, or move its messages instead.",
                self.label()
            ))
        })
    }

    /// By what the management API says of the queue. False while that does not tell its delivery limit.
    async fn is_look_safe(&self, queue: &Value) -> Result<bool> {
        match (queue["type"].as_str(), &queue["delivery_limit"]) {
            (Some("classic"), _) => Ok(true),
            (Some("stream"), _) => Err(Error::invalid(format!(
                "{} is a stream. Use kind = \"rabbitmq-stream\", or ?stream= in a URL.",
                self.label()
            ))),
            (_, Value::Null) if self.management()?.major_version(&self.link).await == Some(3) => {
                self.is_look_safe_in_3(queue)
            }
            (_, limit) if limit.is_u64() => Err(self.unsafe_look(
                &format!("is a quorum queue with a delivery limit of {limit}"),
                &self.policy_without_limit(),
            )),
            // Where statistics are off, no limit shows as -1.
            (_, limit) => Ok(limit == "unlimited" || limit.is_i64()),
        }
    }

    /// RabbitMQ 3 has no limit unless one is set, tells none but in the queue's settings, and takes no -1.
    fn is_look_safe_in_3(&self, queue: &Value) -> Result<bool> {
        let policy = &queue["effective_policy_definition"];
        match [&queue["arguments"]["x-delivery-limit"], &policy["delivery-limit"]]
            .into_iter()
            .find(|limit| !limit.is_null())
        {
            Some(limit) => Err(self.unsafe_look(
                &format!("is a quorum queue with a delivery limit of {limit}"),
                ": take delivery-limit out of its policy, or declare it anew without x-delivery-limit.",
            )),
            None => Ok(!policy.is_null()),
        }
    }

    /// `remedy` goes on from "lift the limit".
    fn unsafe_look(&self, why: &str, remedy: &str) -> Error {
        Error::conflict(format!(
            "{} {why}. Each look counts as a delivery, and a message past the limit is dropped.\n\
             Move its messages instead, or lift the limit{remedy}",
            self.label(),
        ))
    }

    fn policy_without_limit(&self) -> String {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let pattern: String = self
            .name
            .chars()
            .flat_map(|c| (c.is_ascii_punctuation() && c != '_' && c != '-').then_some('\\').into_iter().chain([c]))
            .collect();
        format!(
            " (only one policy applies to a queue, so add the key to any that it has):\n\
             rabbitmqctl set_policy --vhost {} --apply-to quorum_queues dead-letters {} '{{\"delivery-limit\":-1}}'",
            quoted(&self.link.uri.vhost),
            quoted(&format!("^{pattern}$")),
        )
    }
}

#[async_trait]
impl Queue for DeadLetters {
    fn label(&self) -> String {
        format!("{}, queue {}", self.link.label, self.name)
    }

    fn name(&self) -> String {
        format!("{} in {}", self.name, self.link.uri.vhost)
    }

    fn has_ids(&self) -> bool {
        false
    }

    async fn depth(&self) -> Result<Depth> {
        let found = self.link.look_up(&self.name).await?;
        let waiting = found.message_count().into();
        let consumers = found.consumer_count().into();
        Ok(Depth { waiting, in_progress: 0, consumers, retention_seconds: None })
    }

    async fn check_look_is_safe(&self) -> Result<()> {
        let started = Instant::now();
        while !self.is_look_safe(&self.management()?.get(&self.link, "queues", &[&self.name]).await?).await? {
            if started.elapsed() > STATISTICS_DELAY {
                return Err(
                    self.unsafe_look("is a quorum queue whose delivery limit is unknown", &self.policy_without_limit())
                );
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    async fn foresee_look_is_safe(&self) -> Result<()> {
        let queues = self.management()?.recent_queues(&self.link).await?;
        match queues.get(&self.name) {
            Some(queue) if self.is_look_safe(queue).await? => Ok(()),
            _ => self.check_look_is_safe().await,
        }
    }

    async fn check_may_read(&self) -> Result<()> {
        self.check_rights().await
    }

    /// The broker checks the right to read before it refuses the argument, so no consumer starts.
    async fn check_rights(&self) -> Result<()> {
        let channel = self.link.channel().await?;
        let mut arguments = FieldTable::default();
        arguments.insert("x-priority".into(), AMQPValue::LongString("none".into()));
        match self.link.ask(channel.basic_consume(short(&self.name)?, "".into(), Default::default(), arguments)).await {
            Err(error) if error.kind != ErrorKind::Conflict => Err(error),
            _ => Ok(()),
        }
    }

    async fn hold(&self) -> Result<Box<dyn Hold>> {
        Ok(self.hold_to_remove().await?)
    }
}

#[async_trait]
impl Remove for DeadLetters {
    async fn hold_to_remove(&self) -> Result<Box<dyn RemovableHold>> {
        let link = self.link.another();
        Ok(Box::new(Held { channel: link.channel().await?, link, queue: self.clone(), tags: BTreeSet::new() }))
    }

    async fn put_back(&self, messages: Vec<BrokerMessage>) -> Vec<Result<Option<String>>> {
        let message = |mut original: BrokerMessage| {
            original.headers.retain(is_lasting);
            original.properties.remove("user_id");
            Message {
                body: original.body_bytes().unwrap_or_default().into(),
                original: Some(original),
                ..Message::default()
            }
        };
        let messages = Vec::from_iter(messages.into_iter().map(message));
        let deliveries = self.publisher.send(&Vec::from_iter(&messages)).await.into_iter();
        deliveries.map(|delivery| delivery.into_result().map(|()| None)).collect()
    }
}

/// The others change with each delivery, or would route copies if the message were put back.
fn is_lasting(header: &Header) -> bool {
    !matches!(&*header.name, "x-delivery-count" | "x-acquired-count" | "CC" | "BCC")
}

fn content_hash(message: &BrokerMessage) -> String {
    let headers = Vec::from_iter(message.headers.iter().filter(|header| is_lasting(header)));
    let properties = Vec::from_iter(message.properties.iter().filter(|(name, _)| *name != "user_id"));
    let content = serde_json::to_vec(&(&message.body, headers, properties)).expect("a message is plain data");
    format!("{:024x}", xxh3_128(&content) >> 32)
}

struct Held {
    queue: DeadLetters,
    /// Its own, so that a message which breaks the connection ends no other queue's pass.
    link: Link,
    channel: Channel,
    /// Those that are not acknowledged.
    tags: BTreeSet<u64>,
}

#[async_trait]
impl Hold for Held {
    fn longest(&self) -> Duration {
        LONGEST_HOLD
    }

    /// By `basic.get`, which says when the queue is empty and fetches nothing ahead.
    async fn take(&mut self, most: usize) -> Result<Vec<Received>> {
        let name = short(&self.queue.name)?;
        let mut taken = Vec::new();
        let mut bytes = 0;
        while taken.len() < most
            && bytes < 32 << 20
            && let Some(got) = self.link.ask(self.channel.basic_get(name.clone(), Default::default())).await?
        {
            let receipt = Receipt(got.delivery_tag);
            bytes += got.data.len();
            self.tags.insert(receipt.0);
            let mut letter = values::letter(got.delivery, &self.queue.name);
            letter.message.identity = content_hash(&letter.message);
            taken.push(Received { receipt, letter });
        }
        Ok(taken)
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.link.ask(self.channel.close(200, "Released".into())).await
    }
}

#[async_trait]
impl RemovableHold for Held {
    async fn remove(&mut self, receipts: &[Receipt]) -> Result<()> {
        let link = &self.link;
        let mut tags = Vec::from_iter(receipts.iter().map(|receipt| receipt.0));
        for tag in tags.iter() {
            self.tags.remove(tag);
        }
        let multiple = self.tags.is_empty();
        if multiple {
            tags = Vec::from_iter(tags.into_iter().max());
        }
        for tags in tags.chunks(ACKS_IN_A_ROW) {
            for tag in tags {
                link.ask(self.channel.basic_ack(*tag, BasicAckOptions { multiple })).await?;
            }
            // An acknowledgement has no answer, but a question that follows it has.
            link.find(&self.channel, &self.queue.name).await?;
        }
        Ok(())
    }
}
