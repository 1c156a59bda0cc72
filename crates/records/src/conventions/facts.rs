use std::sync::Arc;

use dlqx_model::{BrokerMessage, Header, MessageOrigin, Time, json};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{Failure, TimeBasis};

/// What the conventions find out, under the names of a record's keys.
#[derive(Default, Serialize)]
pub(crate) struct Facts {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Arc<RawValue>>,
    pub error_type: String,
    pub error_message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stack: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enqueued_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u64>,
    pub dead_at: Option<Time>,
    /// What `dead_at` is the time of, when that is not the death.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_at_basis: Option<TimeBasis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_group_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_id: Option<String>,
    /// In the topic that the task died in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_partition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    /// Where the task's data is, if the message only points to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload_notice: Option<String>,
    pub message: Option<BrokerMessage>,
    /// The whole body as JSON, which stays when a convention unwraps the payload from it.
    #[serde(skip)]
    pub body: Option<Arc<RawValue>>,
    #[serde(skip)]
    pub origin: MessageOrigin,
    /// Names the pattern of a message without an error.
    #[serde(skip)]
    pub reason: Option<&'static str>,
    #[serde(skip)]
    pub wraps_task: bool,
    /// A declared convention has read it.
    #[serde(skip)]
    pub is_declared: bool,
    #[serde(skip)]
    pub opened: Option<Opened>,
}

/// What was found inside a message's envelope. It is shown, but never stored.
#[derive(Default)]
pub(crate) struct Opened {
    /// The message's own, and those that the envelope holds.
    pub headers: Option<Vec<Header>>,
    /// As JSON text. Empty if it is no text.
    pub payload: Option<String>,
    /// The rest of a body that is JSON.
    pub envelope: Option<String>,
}

impl Facts {
    /// One line of JSON.
    pub fn into_record(mut self, message: BrokerMessage) -> String {
        let origin = std::mem::take(&mut self.origin);
        self.message = Some(BrokerMessage { origin, wraps_task: self.wraps_task, ..message });
        serde_json::to_string(&self).expect("a record is plain data")
    }

    pub fn set_failure(&mut self, Failure { error_type, message, stack }: Failure) {
        self.set_error(Some(error_type), Some(message), Some(stack));
    }
    pub fn set_error(&mut self, error_type: Option<String>, message: Option<String>, stack: Option<String>) {
        self.error_type = error_type.unwrap_or_default();
        self.error_message = message.unwrap_or_default();
        self.stack = stack.unwrap_or_default();
    }

    /// Takes the time, if there is one, for that of the death itself.
    pub fn set_death(&mut self, time: Option<Time>) {
        if time.is_some() {
            self.dead_at = time;
            self.dead_at_basis = None;
        }
    }

    /// The JSON text at a pointer into the body, unless that is null.
    pub fn json_in_body(&self, pointer: &str) -> Option<&str> {
        let found = json::values_at(self.body.as_ref()?.get(), &json::pointer_keys(pointer)?).pop()?;
        (found != "null").then_some(found)
    }

    pub fn text_in_body(&self, pointer: &str) -> Option<String> {
        Some(json::text(self.json_in_body(pointer)?).into_owned())
    }
}
