//! Turns a dead letter into the record of a dead task.

mod amqp;
mod aws;
mod body;
mod frameworks;
mod kafka;
mod stale;

use dlqx_model::{Broker, BrokerMessage, MessageOrigin, Time, WITHOUT_ERROR};
use serde::Serialize;
use serde_json::value::RawValue;

pub(crate) use stale::{describes_a_death, headers_of_last_replay};

/// One message of a dead-letter queue or stream.
#[derive(Clone, Debug)]
pub struct Letter {
    pub message: BrokerMessage,
    pub(crate) body: Option<Vec<u8>>,
    /// The queue, stream or topic that it lies in.
    pub(crate) found_in: String,
    /// In a stream: its partition and offset.
    pub position: Option<(String, u64)>,
    /// Stands in for a time of death, with what it is the time of.
    pub(crate) other_time: Option<(Time, &'static str)>,
    pub(crate) receives: Option<u64>,
    pub is_redelivered: bool,
    pub expires_at: Option<Time>,
}

/// What the conventions find out, under the names of a record's keys.
#[derive(Default, Serialize)]
struct Facts {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workspace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Box<RawValue>>,
    error_type: String,
    error_message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    stack: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    enqueued_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<u64>,
    dead_at: Option<Time>,
    /// What `dead_at` is the time of, when that is not the death.
    #[serde(skip_serializing_if = "Option::is_none")]
    dead_at_basis: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_group_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay_id: Option<String>,
    /// In the topic that the task died in.
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_partition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
    message: Option<BrokerMessage>,
    #[serde(skip)]
    origin: MessageOrigin,
    /// Names the pattern of a message without an error.
    #[serde(skip)]
    reason: Option<&'static str>,
    #[serde(skip)]
    wraps_task: bool,
}

impl Letter {
    pub(crate) fn new(message: BrokerMessage, body: Option<Vec<u8>>, found_in: &str) -> Self {
        let found_in = found_in.to_owned();
        Self {
            message,
            body,
            found_in,
            position: None,
            other_time: None,
            receives: None,
            is_redelivered: false,
            expires_at: None,
        }
    }

    /// A stream that is deleted and made again uses its offsets again, so the body is part of the identity.
    pub(crate) fn at(mut self, partition: &str, offset: u64) -> Self {
        let digest = xxhash_rust::xxh3::xxh3_64(self.body.as_deref().unwrap_or_default()) as u32;
        self.message.identity = format!("{partition}@{offset}-{digest:08x}");
        Self { position: Some((partition.to_owned(), offset)), ..self }
    }

    /// Appends the record as one line, and returns its `dead_at`. `now` stands in if the letter has no time at all.
    pub fn write_record(self, now: Time, lines: &mut Vec<u8>) -> Time {
        let mut facts = self.facts();
        if facts.dead_at.is_none() {
            let (time, basis) = self.other_time.unwrap_or((now, "when it was collected"));
            (facts.dead_at, facts.dead_at_basis) = (Some(time), Some(basis));
        }
        let (origin, dead_at) = (std::mem::take(&mut facts.origin), facts.dead_at.unwrap_or(now));
        (facts.stream_partition, facts.stream_offset) = self.position.unzip();
        facts.message = Some(BrokerMessage { origin, wraps_task: facts.wraps_task, ..self.message });
        serde_json::to_writer(&mut *lines, &facts).expect("a record is plain data");
        lines.push(b'\n');
        dead_at
    }

    pub(crate) fn has_time(&self) -> bool {
        self.other_time.is_some() || self.message.header("x-death").is_some() || self.facts().dead_at.is_some()
    }

    fn facts(&self) -> Facts {
        let mut facts = Facts {
            id: self.message.identity.clone(),
            payload: self.body.as_deref().and_then(body::payload),
            attempts: self.receives,
            expires_at: self.expires_at,
            message_group_id: self.message.group.clone(),
            origin: self.message.origin.clone(),
            ..Facts::default()
        };
        match self.message.broker {
            Broker::Rabbitmq => amqp::read(self, &mut facts),
            Broker::Sqs => aws::read(self, &mut facts),
            Broker::Kafka => kafka::read(self, &mut facts),
        }
        frameworks::read(self, &mut facts);
        self.read_our_headers(&mut facts);

        let MessageOrigin { queue, topic, routing_key, .. } = &facts.origin;
        let place = queue.as_ref().or(topic.as_ref()).or(routing_key.as_ref()).unwrap_or(&self.found_in).clone();
        if [&facts.error_type, &facts.error_message, &facts.stack].iter().all(|text| text.is_empty()) {
            facts.error_type = format!("{WITHOUT_ERROR}{}", facts.reason.unwrap_or("Unexplained"));
            let event = facts.event.as_ref().filter(|event| **event != place).map(|event| format!(" as {event}"));
            let shape = body::shape(self.body.as_deref(), facts.payload.as_deref());
            facts.error_message = format!("in {place}{}, {shape}", event.unwrap_or_default());
        }
        facts.event = facts.event.or(routing_key.clone()).or(Some(place.clone()));
        facts.task_group.get_or_insert(place);
        facts
    }

    /// A task that died in one of our replays is still the same task.
    fn read_our_headers(&self, facts: &mut Facts) {
        let has_bare_names = self.message.broker == Broker::Sqs;
        if has_bare_names && headers_of_last_replay(&self.message).is_empty() {
            return;
        }
        let ours = |bare, prefixed| self.text(if has_bare_names { bare } else { prefixed });
        ours("task_id", "dlqx-task-id").into_iter().for_each(|id| facts.id = id);
        facts.replay_id = ours("replay_id", "dlqx-replay-id");
        facts.event = ours("event", "dlqx-event").or(facts.event.take());
        facts.origin.routing_key = ours("routing_key", "dlqx-routing-key").or(facts.origin.routing_key.take());
        facts.task_group = ours("task_group", "dlqx-task-group");
        facts.workspace_id = ours("workspace_id", "dlqx-workspace-id");
        facts.actor = ours("actor", "dlqx-actor");
    }

    /// A header's text. Frameworks cut long ones at any byte, so it need not be whole UTF-8.
    fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.message.header(name)?.bytes()?).into_owned()).filter(|text| !text.is_empty())
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.message.text(name)?.parse().ok()
    }
}

impl Facts {
    fn set_error(&mut self, error_type: Option<String>, message: Option<String>, stack: Option<String>) {
        [self.error_type, self.error_message, self.stack] = [error_type, message, stack].map(Option::unwrap_or_default);
    }

    fn set_death(&mut self, time: Option<Time>) {
        if time.is_some() {
            (self.dead_at, self.dead_at_basis) = (time, None);
        }
    }

    /// Spring wraps whatever a listener throws. The real error is the first cause that is no such wrapper.
    fn set_spring_error(&mut self, error_type: Option<String>, message: Option<String>, stack: Option<String>) {
        let is_wrapper = |stack: &str| {
            let name = stack.split([':', '\r', '\n']).next().unwrap_or_default();
            name.starts_with("org.springframework.")
                && ["ListenerExecutionFailedException", "TimestampedException"].iter().any(|end| name.ends_with(end))
        };
        let mut rest = stack.as_deref().unwrap_or_default();
        while let Some((_, cause)) = rest.split_once("\nCaused by: ").filter(|_| is_wrapper(rest)) {
            rest = cause;
        }
        let Some(heading) = rest.lines().next() else { return self.set_error(error_type, message, None) };
        let (name, said) = heading.split_once(": ").unwrap_or((heading, ""));
        self.set_error(Some(name.into()), Some(said.into()), Some(rest.into()));
    }
}
