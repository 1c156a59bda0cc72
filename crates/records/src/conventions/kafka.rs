//! A Kafka record's key, and Kafka Connect's dead-letter topics.

use dlqx_model::Broker;

use super::{Convention, Facts, Letter};
use crate::TimeBasis;

pub(super) const KEY: Convention = Convention { broker: Some(Broker::Kafka), read: Some(read_key), ..Convention::NONE };

pub(super) const CONNECT: Convention = Convention {
    broker: Some(Broker::Kafka),
    read: Some(read_connect),
    death_headers: &["__connect.errors.*"],
    ..Convention::NONE
};

/// A key that is not text stays base64.
fn read_key(letter: &Letter, facts: &mut Facts) {
    let as_text = letter.message.key_bytes().and_then(|key| String::from_utf8(key).ok());
    facts.message_group_id = as_text.or_else(|| letter.message.key.clone());
}

fn read_connect(letter: &Letter, facts: &mut Facts) {
    let header = |name: &str| letter.text(&format!("__connect.errors.{name}"));
    let Some(topic) = header("topic") else { return };
    facts.set_error(header("exception.class.name"), header("exception.message"), header("exception.stacktrace"));
    facts.origin.topic = Some(topic);
    facts.origin.partition = header("partition").and_then(|partition| partition.parse().ok());
    facts.partition = facts.origin.partition;
    facts.offset = header("offset").and_then(|offset| offset.parse().ok());
    facts.event = header("connector.name");
    facts.dead_at = letter.broker_time();
    facts.dead_at_basis = Some(TimeBasis::CopiedTimestamp);
}
