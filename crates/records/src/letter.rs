//! Turns a dead letter into the record of a dead task.

use std::sync::Arc;

use dlqx_model::{BrokerMessage, MessageOrigin, Time, WITHOUT_ERROR};

use serde_json::value::RawValue;

use crate::{
    Field, Mapping, Record, TimeBasis, body,
    conventions::{self, Declared, Facts},
    decode::time,
};

/// One message of a dead-letter queue or stream.
#[derive(Clone, Debug)]
pub struct Letter {
    pub message: BrokerMessage,
    pub body: Option<Vec<u8>>,
    /// The queue, stream or topic that it lies in.
    pub found_in: String,
    /// In a stream: its partition and offset.
    pub position: Option<(String, u64)>,
    /// Stands in for a time of death, with what it is the time of.
    pub other_time: Option<(Time, TimeBasis)>,
    pub receives: Option<u64>,
    pub is_redelivered: bool,
    pub expires_at: Option<Time>,
}

impl Letter {
    pub fn new(message: BrokerMessage, body: Option<Vec<u8>>, found_in: &str) -> Self {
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
    pub fn at(mut self, partition: &str, offset: u64) -> Self {
        let digest = xxhash_rust::xxh3::xxh3_64(self.body.as_deref().unwrap_or_default()) as u32;
        self.message.identity = format!("{partition}@{offset}-{digest:08x}");
        Self { position: Some((partition.to_owned(), offset)), ..self }
    }

    /// Appends the record as one line, and returns its `dead_at`. `now` stands in if the letter has no time at all.
    pub fn write_record(self, now: Time, conventions: &[Declared], lines: &mut Vec<u8>) -> Time {
        let mut facts = self.facts(conventions);
        if facts.dead_at.is_none() {
            facts.dead_at_basis = Some(TimeBasis::Collected);
        }
        let dead_at = *facts.dead_at.get_or_insert(now);
        lines.extend(facts.into_record(self.message).as_bytes());
        lines.push(b'\n');
        dead_at
    }

    pub fn origin(&self) -> MessageOrigin {
        self.facts(&[]).origin
    }

    pub fn has_time(&self) -> bool {
        self.other_time.is_some() || conventions::has_broker_death(&self.message) || self.facts(&[]).dead_at.is_some()
    }

    /// `own_conventions` are the user's.
    pub(crate) fn facts(&self, own_conventions: &[Declared]) -> Facts {
        let body: Option<Arc<_>> = self.body.as_deref().and_then(body::payload).map(Into::into);
        let mut facts = Facts {
            id: self.message.identity.clone(),
            payload: body.clone(),
            body,
            attempts: self.receives,
            expires_at: self.expires_at,
            message_group_id: self.message.group.clone(),
            origin: self.message.origin.clone(),
            ..Facts::default()
        };
        conventions::read_letter(self, own_conventions, &mut facts);
        (facts.stream_partition, facts.stream_offset) = self.position.clone().unzip();
        if !facts.dead_at.as_ref().is_some_and(time::is_possible) {
            (facts.dead_at, facts.dead_at_basis) = self.other_time.filter(|(time, _)| time::is_possible(time)).unzip();
        }

        let MessageOrigin { queue, topic, routing_key, .. } = &facts.origin;
        let place = queue.as_ref().or(topic.as_ref()).or(routing_key.as_ref()).unwrap_or(&self.found_in).clone();
        if [&facts.error_type, &facts.error_message, &facts.stack].iter().all(|text| text.is_empty()) {
            facts.error_type = format!("{WITHOUT_ERROR}{}", facts.reason.unwrap_or("Unexplained"));
            let event = facts.event.as_ref().filter(|event| **event != place).map(|event| format!(" as {event}"));
            let inner_payload = facts.opened.as_ref().and_then(|opened| opened.payload.as_deref());
            let shape =
                body::shape(self.body.as_deref(), inner_payload.or(facts.payload.as_deref().map(RawValue::get)));
            facts.error_message = format!("in {place}{}, {shape}", event.unwrap_or_default());
        }
        facts.event = facts.event.or(routing_key.clone()).or(Some(place.clone()));
        facts.task_group.get_or_insert(place);
        facts
    }

    /// A header's text. Frameworks cut long ones at any byte, so it need not be whole UTF-8.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        let bytes = self.message.header(name)?.bytes()?;
        (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The attempts of a task whose header of this name counts its retries.
    pub(crate) fn attempts(&self, retries_header: &str) -> Option<u64> {
        let retries: u64 = self.message.text(retries_header)?.parse().ok()?;
        Some(retries.saturating_add(1))
    }

    /// The time that the broker gave the message.
    pub(crate) fn broker_time(&self) -> Option<Time> {
        self.other_time.map(|(time, _)| time)
    }
}

/// Whether a record that `write_record` wrote yields its message again. Only then may the message leave its queue.
pub fn can_be_read_back(line: &[u8], mapping: &Mapping) -> bool {
    let has_message = |record: Record| serde_json::from_str::<BrokerMessage>(record.json(Field::Message)).is_ok();
    Record::parse(line, mapping).is_some_and(has_message)
}
