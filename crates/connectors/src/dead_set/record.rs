//! A dead job as one of our records. The same death must always give the same bytes, since locators hold their digest.

use bytes::Bytes;
use dlqx_model::{Attempt, Time, time::from_micros};
use dlqx_records::{Failure, Record};
use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::Entry;

pub struct Job {
    /// One line of JSON.
    pub record: Bytes,
    pub is_readable: bool,
    /// What to know before it is retried. Each follows "3 jobs:".
    pub cautions: Vec<&'static str>,
}

#[derive(Default, Serialize)]
pub struct JobRecord {
    pub event: String,
    #[serde(rename = "task_group")]
    pub queue: String,
    /// As it is stored.
    #[serde(skip)]
    pub arguments: String,
    #[serde(flatten)]
    pub failure: Failure,
    pub attempts: Option<u64>,
    pub enqueued_at: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_attempts: Vec<Attempt>,
    /// The framework's other keys that are worth showing, as JSON text.
    #[serde(skip)]
    pub details: Vec<(String, String)>,
    #[serde(skip)]
    pub cautions: Vec<&'static str>,
}

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    dead_at: Time,
    payload: Box<RawValue>,
    #[serde(flatten)]
    record: &'a JobRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<Box<RawValue>>,
}

impl JobRecord {
    pub fn into_job(self, entry: &Entry) -> Job {
        let members: Vec<_> =
            self.details.iter().map(|(key, value)| format!("{}:{}", json!(key), on_one_line(value))).collect();
        let line = Line {
            id: &entry.id,
            dead_at: from_micros(entry.dead_at),
            payload: on_one_line(&self.arguments),
            record: &self,
            job: (!members.is_empty()).then(|| on_one_line(&format!("{{{}}}", members.join(",")))),
        };
        let record = serde_json::to_vec(&line).expect("a record is plain data").into();
        Job { record, is_readable: true, cautions: self.cautions }
    }
}

impl Job {
    /// A scan counts it among the records that it could not read, and names the cause.
    pub fn unreadable(cause: String) -> Self {
        let record = json!({Record::UNREADABLE: cause}).to_string().into();
        Self { record, is_readable: false, cautions: Vec::new() }
    }
}

/// Valid JSON keeps its numbers and keys as they are, and any other text becomes a string.
fn on_one_line(text: &str) -> Box<RawValue> {
    let is_json = serde_json::from_str::<&RawValue>(text).is_ok();
    let json = if is_json { text.replace(['\n', '\r'], " ") } else { json!(text).to_string() };
    RawValue::from_string(json).expect("a line break in JSON is only white space")
}
