//! Spring Kafka's dead-letter and retry topics, and Kafka Connect's.

use dlqx_model::Time;

use super::{Facts, Letter};

pub fn read(letter: &Letter, facts: &mut Facts) {
    facts.message_group_id = letter
        .message
        .key_bytes()
        .map(|key| String::from_utf8(key).unwrap_or_else(|_| letter.message.key.clone().unwrap_or_default()));
    ["kafka_", "kafka_dlt-"].into_iter().for_each(|prefix| spring(letter, prefix, facts));
    connect(letter, facts);
    facts.partition = facts.origin.partition;
}

fn spring(letter: &Letter, prefix: &str, facts: &mut Facts) {
    // Each failure appends its own place, so the first is where the task began.
    let first =
        |name: &str| letter.message.headers.iter().find(|header| header.name.strip_prefix(prefix) == Some(name));
    let number = |name| big_endian(&first(name)?.bytes()?);
    let Some(topic) = first("original-topic") else { return };
    if facts.origin.topic.is_none() {
        facts.origin.topic = topic.value.clone();
        facts.origin.partition = number("original-partition").and_then(|partition| partition.try_into().ok());
        facts.offset = number("original-offset");
        facts.enqueued_at = number("original-timestamp").and_then(Time::from_timestamp_millis);
    }
    let either = |name: &str| {
        letter
            .text(&format!("{prefix}exception-{name}"))
            .or_else(|| letter.text(&format!("{prefix}key-exception-{name}")))
    };
    facts.set_spring_error(either("cause-fqcn").or(either("fqcn")), either("message"), either("stacktrace"));
    let attempts = letter.message.header("retry_topic-attempts").and_then(|header| big_endian(&header.bytes()?));
    facts.attempts = attempts.and_then(|attempts| attempts.try_into().ok());
    // The recoverer writes the record when it gives up.
    facts.set_death(letter.other_time.map(|(time, _)| time));
}

fn connect(letter: &Letter, facts: &mut Facts) {
    let header = |name: &str| letter.text(&format!("__connect.errors.{name}"));
    let Some(topic) = header("topic") else { return };
    facts.set_error(header("exception.class.name"), header("exception.message"), header("exception.stacktrace"));
    facts.origin.topic = Some(topic);
    facts.origin.partition = header("partition").and_then(|partition| partition.parse().ok());
    facts.offset = header("offset").and_then(|offset| offset.parse().ok());
    facts.event = header("connector.name");
    facts.dead_at = letter.other_time.map(|(time, _)| time);
    facts.dead_at_basis = Some("the original record's timestamp, which Kafka Connect copies");
}

fn big_endian(bytes: &[u8]) -> Option<i64> {
    (1..=8).contains(&bytes.len()).then(|| bytes.iter().fold(0, |number, byte| number << 8 | i64::from(*byte)))
}
