use std::sync::Arc;

use dlqx_model::{Cursor, Locator, ReplayId, Status, TaskRow, Time};
use dlqx_patterns::PatternKey;
use dlqx_records::{Field, Record};
use xxhash_rust::xxh3::xxh3_128;

/// One stored death of a task, without its payload and stack.
#[derive(Clone, Debug)]
pub struct Death {
    pub locator: Locator,
    pub id: String,
    pub dead_at: Time,
    pub enqueued_at: Option<Time>,
    pub status: Status,
    pub origin: Arc<Origin>,
    pub event: Arc<str>,
    pub task_group: Arc<str>,
    pub workspace_id: Arc<str>,
    pub actor: String,
    pub message_group_id: String,
    pub error_type: Arc<str>,
    pub pattern: PatternKey,
    /// Zero when the record has no payload.
    pub payload_bytes: usize,
    pub record_bytes: usize,
}

/// How a task came to its death, as far as its record tells. Most tasks of an object share one.
#[derive(Debug)]
pub struct Origin {
    /// As the record names it, which may not be where it was found.
    pub cell: String,
    /// The replay that the task died in.
    pub replay: Option<ReplayId>,
    pub attempts: Option<u32>,
    pub partition: String,
    pub offset: Option<u64>,
    /// For a task that came from a broker.
    pub message: Option<Provenance>,
}

#[derive(Debug)]
pub struct Provenance {
    pub identity: String,
    /// Whether it was taken out of its queue when it was collected.
    pub moved: bool,
}

impl Origin {
    pub(crate) const FIELDS: [Field; 5] =
        [Field::Cell, Field::ReplayId, Field::Attempts, Field::Partition, Field::Offset];

    pub(crate) fn of(record: &Record, message: Option<Provenance>) -> Self {
        let [cell, replay, attempts, partition, offset] = Self::FIELDS.map(|field| record.text(field));
        Self {
            cell: cell.into(),
            // A bare number is some other system's.
            replay: replay.starts_with("R-").then(|| replay.parse().ok()).flatten(),
            attempts: attempts.parse().ok(),
            partition: partition.into(),
            offset: offset.parse().ok(),
            message,
        }
    }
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

    /// Names its pattern.
    pub fn label(&self) -> String {
        if self.error_type.is_empty() { self.pattern.id.to_string() } else { self.error_type.to_string() }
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
            status: death.status,
            replays: Vec::new(),
        }
    }
}
