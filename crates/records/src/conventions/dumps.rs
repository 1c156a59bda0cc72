//! A broker's message, as the broker's own tools print one.

use dlqx_model::{Broker, BrokerMessage, Header, json};

use super::json_headers;
use crate::{
    Letter, PayloadEncoding, TimeBasis,
    decode::{
        pointer::{Entry, find},
        time,
    },
};

fn text(entries: &[Entry], pointer: &str) -> Option<String> {
    Some(json::text(find(entries, pointer)?).into_owned())
}

fn children<'a>(entries: &[Entry<'a>], pointer: &str) -> Vec<Entry<'a>> {
    find(entries, pointer).and_then(json::children).unwrap_or_default()
}

pub(super) fn sqs(dump: &[Entry], encoding: Option<PayloadEncoding>) -> Option<Letter> {
    let attribute = |(name, value): Entry| {
        let value = json::children(value)?;
        let bytes = match find(&value, "/StringValue") {
            Some(string) => PayloadEncoding::Text.body(string),
            None => PayloadEncoding::Base64.body(find(&value, "/BinaryValue")?),
        };
        Some(Header::new(&name, text(&value, "/DataType").unwrap_or("String".into()), Some(&bytes?)))
    };
    let headers = children(dump, "/MessageAttributes").into_iter().filter_map(attribute).collect();
    let body = encoding.unwrap_or(PayloadEncoding::Text).body(find(dump, "/Body")?)?;
    let name_in = |pointer| Some(text(dump, pointer)?.rsplit(':').next()?.to_owned());
    let mut message = BrokerMessage::new(Broker::Sqs, Some(&body), headers);
    message.identity = text(dump, "/MessageId")?;
    message.group = text(dump, "/Attributes/MessageGroupId");
    message.origin.queue = name_in("/Attributes/DeadLetterQueueSourceArn");
    message.properties.extend(text(dump, "/Attributes/AWSTraceHeader").map(|trace| ("AWSTraceHeader".into(), trace)));

    let mut letter = Letter::new(message, Some(body), &name_in("/eventSourceARN").unwrap_or("SQS".into()));
    let sent_at = find(dump, "/Attributes/SentTimestamp").and_then(time::from_json);
    let is_fifo = find(dump, "/Attributes/SequenceNumber").is_some();
    letter.other_time =
        sent_at.map(|time| (time, if is_fifo { TimeBasis::EnteredQueue } else { TimeBasis::FirstSent }));
    let receives = text(dump, "/Attributes/ApproximateReceiveCount").and_then(|count| count.parse::<u64>().ok());
    // Less the one that made the dump.
    letter.receives = receives.map(|count| count.saturating_sub(1)).filter(|count| *count > 0);
    Some(letter)
}

/// A value that is left out stands for null, unless some other key could be holding it.
pub(super) fn tells_kafka_value(dump: &[Entry]) -> bool {
    const OTHER_KEYS: [&str; 8] =
        ["topic", "partition", "offset", "timestamp", "timestampType", "ts", "key", "headers"];
    dump.iter().any(|(key, _)| key == "value" || key == "payload")
        || dump.iter().all(|(key, _)| OTHER_KEYS.contains(&&**key))
}

pub(super) fn kafka(dump: &[Entry], encoding: Option<PayloadEncoding>) -> Option<Letter> {
    // A Lambda function's event has this key, and its keys and values in base64.
    let usual = if find(dump, "/timestampType").is_some() { PayloadEncoding::Base64 } else { PayloadEncoding::Text };
    let body = match find(dump, "/value").or(find(dump, "/payload")) {
        Some(written) => Some(encoding.unwrap_or(usual).body(written)?),
        None => None,
    };
    let key = find(dump, "/key").and_then(|key| usual.body(key));
    let headers = find(dump, "/headers").map(json_headers::of_kafka).unwrap_or_default();
    let message = BrokerMessage::new(Broker::Kafka, body.as_deref(), headers).with_key(key.as_deref());
    let topic = text(dump, "/topic")?;
    let mut letter = Letter::new(message, body, &topic);
    let time = find(dump, "/ts").or(find(dump, "/timestamp")).and_then(time::from_json);
    letter.other_time = time.map(|time| (time, TimeBasis::RecordTimestamp));
    Some(letter.at(&format!("{topic}-{}", text(dump, "/partition")?), text(dump, "/offset")?.parse().ok()?))
}

/// Nothing for a body that the dump has cut short, which must never be sent.
pub(super) fn rabbitmq(dump: &[Entry], _: Option<PayloadEncoding>) -> Option<Letter> {
    let is_base64 = text(dump, "/payload_encoding")? == "base64";
    let encoding = if is_base64 { PayloadEncoding::Base64 } else { PayloadEncoding::Text };
    let body = encoding.body(find(dump, "/payload")?)?;
    if text(dump, "/payload_bytes").is_some_and(|size| size != body.len().to_string()) {
        return None;
    }
    let headers = find(dump, "/properties/headers").map(json_headers::of_amqp).unwrap_or_default();
    let mut message = BrokerMessage::new(Broker::Rabbitmq, Some(&body), headers);
    message.properties = find(dump, "/properties").map(json_headers::amqp_properties).unwrap_or_default();
    let published_at = message.properties.get("timestamp").and_then(|written| time::parse(written));
    let mut letter = Letter::new(message, Some(body), &text(dump, "/routing_key")?);
    letter.other_time = published_at.map(|time| (time, TimeBasis::Enqueued));
    Some(letter)
}
