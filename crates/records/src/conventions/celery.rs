//! Celery's tasks, on any broker. Protocol 2 has the task in headers, and protocol 1 in the body. Neither has an error.

use dlqx_model::{BrokerMessage, json};

use super::{Convention, Deadline, Facts, Letter};
use crate::{Field, Record, body::Compression};

/// The items of a body in protocol 2.
const BODY_PARTS: [&str; 3] = ["args", "kwargs", "embed"];

pub(super) const TASK: Convention = Convention {
    read: Some(read),
    deadline: Some(Deadline { framework: "Celery", header: "expires", marker: "task" }),
    ..Convention::NONE
};

struct Task {
    id: String,
    name: String,
    attempts: Option<u64>,
}

fn read(letter: &Letter, facts: &mut Facts) {
    if let Some(task) = in_headers(letter).or_else(|| in_body(facts.payload.as_ref()?.get())) {
        facts.event = Some(task.name);
        facts.attempts = task.attempts;
    }
}

fn in_headers(letter: &Letter) -> Option<Task> {
    Some(Task { id: letter.text("id")?, name: letter.text("task")?, attempts: letter.attempts("retries") })
}

fn in_body(body: &str) -> Option<Task> {
    if !body.contains("\"kwargs\"") {
        return None;
    }
    let entries = json::children(body)?;
    let field = |name| entries.iter().find(|(key, _)| key == name).map(|(_, value)| json::text(value).into_owned());
    let retries = field("retries").and_then(|retries| retries.parse::<u64>().ok());
    Some(Task { id: field("id")?, name: field("task")?, attempts: retries.map(|retries| retries.saturating_add(1)) })
}

fn is_protocol_2(message: &BrokerMessage) -> bool {
    message.text("task").is_some() && message.text("id").is_some()
}

/// The id that Celery gave the task in a broker's message. It is for people: statuses go by the record's own id.
pub fn framework_id(record: &Record) -> Option<String> {
    let stored = record.json(Field::Message);
    // Most messages are not Celery's, and this spares parsing them.
    if stored.contains(r#""task""#)
        && let Some(message) = record.message().filter(is_protocol_2)
    {
        return message.text("id").map(Into::into);
    }
    Some(in_body(record.json(Field::Payload))?.id)
}

pub fn payload_names(message: &BrokerMessage) -> &'static [&'static str] {
    if is_protocol_2(message) { &BODY_PARTS } else { &[] }
}

pub(crate) fn compression_of(message: &BrokerMessage) -> Option<Compression> {
    match message.text("compression")? {
        // Whatever its name says, Kombu writes a zlib stream.
        "application/x-gzip" => Some(Compression::Zlib),
        "application/x-bz2" => Some(Compression::Bzip2),
        "application/zstd" => Some(Compression::Zstd),
        _ => None,
    }
}

/// A worker counts these against `max_retries`, so the task may get no retry at all.
pub fn has_spent_retries(message: &BrokerMessage) -> bool {
    is_protocol_2(message) && message.text("retries").is_some_and(|retries| retries != "0")
}

pub fn reset_retries(message: &mut BrokerMessage) {
    if has_spent_retries(message) {
        for header in message.headers.iter_mut().filter(|header| header.name == "retries") {
            header.value = Some("0".to_owned());
        }
    }
}
