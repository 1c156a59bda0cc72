//! A BullMQ job's hash.

use dlqx_records::conventions::bullmq;
use redis::Value;

use super::time_of;
use crate::dead_set::JobRecord;

/// The values of `FIELDS`. A missing one is empty.
pub struct Stored([String; Self::FIELDS.len()]);

impl Stored {
    pub const FIELDS: [&str; 10] = [
        "finishedOn",
        "name",
        "data",
        "opts",
        "failedReason",
        "stacktrace",
        "atm",
        "attemptsMade",
        "timestamp",
        "parentKey",
    ];

    pub fn from_hash(hash: Value) -> Result<Self, String> {
        let values = match hash {
            Value::Array(values) => values,
            Value::ServerError(error) => return Err(error.to_string()),
            _ => Vec::new(),
        };
        if values.iter().all(|value| *value == Value::Nil) {
            return Err("its hash is missing".to_owned());
        }
        let mut values = values.into_iter();
        Ok(Self(Self::FIELDS.map(|_| match values.next() {
            Some(Value::BulkString(bytes)) => String::from_utf8_lossy(&bytes).into_owned(),
            _ => String::new(),
        })))
    }

    pub fn finished_on(&self) -> Option<f64> {
        self.0[0].parse().ok()
    }

    pub fn into_record(self, queue: &str) -> JobRecord {
        let [_, name, data, options, reason, stacks, attempts, attempts_before_5, enqueued, parent] = self.0;
        let attempts = attempts.parse().or(attempts_before_5.parse()).ok();
        let (failure, earlier) = bullmq::failures(&reason, &stacks, attempts);
        let details = [("opts", options), ("parentKey", parent)].into_iter().filter(|(_, value)| !value.is_empty());
        JobRecord {
            event: name,
            queue: queue.to_owned(),
            arguments: if data.is_empty() { "{}".to_owned() } else { data },
            failure,
            attempts,
            enqueued_at: enqueued.parse().ok().map(time_of),
            earlier_attempts: earlier.iter().map(|failure| failure.as_attempt(None)).collect(),
            details: details.map(|(key, value)| (key.to_owned(), value)).collect(),
            cautions: Vec::new(),
        }
    }
}
