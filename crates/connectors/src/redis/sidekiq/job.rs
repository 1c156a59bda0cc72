//! A Sidekiq job. Its values stay JSON text, so that no number is rounded.

use std::borrow::Cow;

use dlqx_model::{
    Attempt, Time,
    json::{self, Entries},
};
use dlqx_records::Failure;
use dlqx_records::{conventions::inflate_backtrace, parse_time};
use serde_json::Value;

use crate::dead_set::JobRecord;

/// The keys that the record has fields for.
const SHOWN: [&str; 11] = [
    "jid",
    "class",
    "wrapped",
    "queue",
    "args",
    "error_class",
    "error_message",
    "error_backtrace",
    "created_at",
    "failed_at",
    "retry_count",
];
/// Each with the keys that tell of it.
const CAUTIONS: [(&[&str], &str); 2] = [
    (
        &["lock", "lock_digest", "unique_digest", "unique_for", "unique_token"],
        "under a uniqueness lock, which is not taken again, since no client middleware runs",
    ),
    (&["bid"], "part of a batch, which is not told of the retry"),
];
/// Sidekiq 8 writes its times in milliseconds, and earlier ones in seconds.
const LEAST_MILLISECONDS: f64 = 1e11;

pub struct Stored<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Stored<'a> {
    pub fn parse(member: &'a [u8]) -> Result<Self, String> {
        let Entries(entries) = serde_json::from_slice(member).map_err(|_| "it is not a JSON object")?;
        Some(Self(entries)).filter(|job| job.json("jid").is_some()).ok_or_else(|| "it has no jid".to_owned())
    }

    fn json(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(own, _)| own == key).map(|(_, value)| *value).filter(|value| *value != "null")
    }

    pub fn text(&self, key: &str) -> String {
        json::text(self.json(key).unwrap_or_default()).into_owned()
    }

    fn retry_count(&self) -> Option<i64> {
        self.json("retry_count")?.parse().ok()
    }

    pub fn to_record(&self) -> JobRecord {
        let time = |key| parse_time(&self.text(key));
        // Of the earlier attempts it keeps only when the first failed.
        let first_failure = time("failed_at").filter(|_| self.json("retried_at").is_some());
        let others = self.0.iter().filter(|(key, _)| !SHOWN.contains(&&**key));
        let cautions = CAUTIONS.into_iter().filter(|(keys, _)| keys.iter().any(|key| self.json(key).is_some()));
        JobRecord {
            event: self.text(if self.json("wrapped").is_some() { "wrapped" } else { "class" }),
            queue: self.text("queue"),
            arguments: self.json("args").unwrap_or("[]").to_owned(),
            failure: Failure {
                error_type: self.text("error_class"),
                message: self.text("error_message"),
                stack: self.stack(),
            },
            attempts: self.retry_count().and_then(|retries| u64::try_from(retries + 1).ok()),
            enqueued_at: time("created_at").or(time("enqueued_at")),
            earlier_attempts: Vec::from_iter(first_failure.map(|at| Attempt { at: Some(at), error: String::new() })),
            details: others.map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            cautions: cautions.map(|(_, caution)| caution).collect(),
        }
    }

    fn stack(&self) -> String {
        let stored = self.text("error_backtrace");
        let lines = inflate_backtrace(&stored).unwrap_or(stored);
        serde_json::from_str::<Vec<String>>(&lines).unwrap_or_default().join("\n")
    }

    /// Its queue, and its text with one retry given back, a new `enqueued_at` and any new arguments.
    pub fn retried(&self, now: Time, arguments: Option<&str>) -> Result<(String, String), String> {
        for (key, start) in [("queue", '"'), ("class", '"'), ("args", '[')] {
            if !self.json(key).is_some_and(|value| value.starts_with(start) && value != "\"\"") {
                return Err(format!("its `{key}` is missing or of another type"));
            }
        }
        let written = self.json("enqueued_at").or(self.json("created_at")).and_then(|time| time.parse::<f64>().ok());
        let enqueued_at = if written >= Some(LEAST_MILLISECONDS) {
            now.timestamp_millis().to_string()
        } else {
            format!("{}.{:06}", now.timestamp(), now.timestamp_subsec_micros())
        };
        let mut changes = vec![("enqueued_at", enqueued_at)];
        changes.extend(self.retry_count().map(|retries| ("retry_count", (retries - 1).to_string())));
        changes.extend(arguments.map(|arguments| ("args", arguments.to_owned())));
        let mut entries: Vec<(&str, &str)> = self.0.iter().map(|(key, value)| (&**key, *value)).collect();
        for (key, value) in &changes {
            match entries.iter_mut().rfind(|(own, _)| own == key) {
                Some(entry) => entry.1 = value,
                None => entries.push((key, value)),
            }
        }
        let members: Vec<_> = entries.into_iter().map(|(key, value)| format!("{}:{value}", Value::from(key))).collect();
        Ok((self.text("queue"), format!("{{{}}}", members.join(","))))
    }
}
