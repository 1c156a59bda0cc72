use std::sync::Arc;

use dlqx_model::{Cursor, Locator, TaskRow, Time};
use dlqx_patterns::PatternKey;
use xxhash_rust::xxh3::xxh3_128;

use crate::decode::{Field, Record};

/// One stored death of a task, without its payload and stack.
#[derive(Clone, Debug)]
pub struct Death {
    pub locator: Locator,
    pub id: String,
    pub dead_at: Time,
    pub event: Arc<str>,
    pub task_group: Arc<str>,
    pub workspace_id: Arc<str>,
    pub actor: String,
    pub message_group_id: Arc<str>,
    pub error_type: Arc<str>,
    pub pattern: PatternKey,
    /// Zero when the record has no payload.
    pub payload_bytes: usize,
    pub record_bytes: usize,
}

impl Death {
    /// What the id of a record without one starts with.
    pub const MADE_UP_ID: &str = "auto-";

    /// With the values of this record in place of those that were cached, which may be masked.
    pub(crate) fn with_values_of(self, record: &Record) -> Self {
        Self {
            event: record.text(Field::Event).into(),
            task_group: record.text(Field::TaskGroup).into(),
            workspace_id: record.text(Field::WorkspaceId).into(),
            actor: record.text(Field::Actor).into(),
            message_group_id: record.text(Field::MessageGroupId).into(),
            error_type: record.text(Field::ErrorType).into(),
            ..self
        }
    }

    /// Identifies the death within its cell. It survives moving, compacting and reformatting the archive,
    /// except for records without an id, whose made-up id depends on their bytes and their object's name.
    pub fn key(&self) -> String {
        format!("{:032x}", xxh3_128(format!("{} {}", self.dead_at.timestamp_micros(), self.id).as_bytes()))
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { dead_at: self.dead_at, locator: self.locator.clone() }
    }
}

impl From<Death> for TaskRow {
    fn from(death: Death) -> Self {
        Self {
            locator: death.locator,
            id: death.id,
            dead_at: death.dead_at,
            event: death.event.to_string(),
            workspace_id: death.workspace_id.to_string(),
            error_type: death.error_type.to_string(),
            pattern: death.pattern.id.to_string(),
            class: death.pattern.class,
            replays: Vec::new(),
        }
    }
}
